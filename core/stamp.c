#include "core/stamp.h"

#include <inttypes.h>
#include <time.h>

#define DAY_NS (86400 * HB_NS_PER_S)

static int64_t leap_years_before(int64_t year)
{
	return (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
}

/* Not timegm(), which takes a lock and reads the time zone for each of millions of lines. */
struct hb_stamp hb_stamp_of_date(int64_t year, int64_t month, int64_t day)
{
	static const int days_before[] = { 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334 };
	enum hb_stamp_kind kind = year == HB_UNKNOWN ? HB_STAMP_YEARLESS : HB_STAMP_DATED;

	if (year == HB_UNKNOWN)
		year = HB_STAND_IN_YEAR;
	if (year < 1970 || year > 2099 || month < 1 || month > 12 || day < 1 || day > 31)
		return (struct hb_stamp){ 0 };

	int64_t nr_leap_days = leap_years_before(year + (month > 2)) - leap_years_before(1970);
	int64_t nr_days = (year - 1970) * 365 + nr_leap_days + days_before[month - 1] + day - 1;
	return (struct hb_stamp){ kind, nr_days * DAY_NS };
}

static struct tm calendar_of(struct hb_stamp stamp)
{
	time_t seconds = stamp.ns / HB_NS_PER_S;
	struct tm calendar = { 0 };

	gmtime_r(&seconds, &calendar);
	return calendar;
}

/* Puts a yearless stamp in the year that brings it closest to @other. */
static int64_t nearest_ns(struct hb_stamp yearless, struct hb_stamp other)
{
	struct tm own = calendar_of(yearless);
	int middle_year = calendar_of(other).tm_year + 1900;
	int64_t best_ns = yearless.ns;

	for (int year = middle_year - 1; year <= middle_year + 1; year++) {
		int64_t ns = hb_stamp_of_date(year, own.tm_mon + 1, own.tm_mday).ns +
			     yearless.ns % DAY_NS;

		if (imaxabs(ns - other.ns) < imaxabs(best_ns - other.ns))
			best_ns = ns;
	}
	return best_ns;
}

int64_t hb_stamp_gap_ns(struct hb_stamp earlier, struct hb_stamp later)
{
	if (!hb_stamp_is_local(earlier) || !hb_stamp_is_local(later))
		return earlier.kind && earlier.kind == later.kind ? later.ns - earlier.ns
								  : HB_UNKNOWN;
	if (earlier.kind == HB_STAMP_YEARLESS)
		return later.ns - nearest_ns(earlier, later);
	if (later.kind == HB_STAMP_YEARLESS)
		return nearest_ns(later, earlier) - earlier.ns;
	return later.ns - earlier.ns;
}

struct hb_label hb_stamp_text(struct hb_stamp stamp)
{
	struct tm calendar = calendar_of(stamp);
	struct hb_label label = { "an unknown time" };

	if (stamp.kind == HB_STAMP_UPTIME)
		return hb_label_of("%" PRId64 " s after boot", stamp.ns / HB_NS_PER_S);
	if (stamp.kind == HB_STAMP_YEARLESS)
		strftime(label.text, sizeof(label.text), "%b %d %T", &calendar);
	else if (stamp.kind == HB_STAMP_DATED)
		strftime(label.text, sizeof(label.text), "%F %T", &calendar);
	else if (stamp.kind == HB_STAMP_EPOCH)
		strftime(label.text, sizeof(label.text), "%F %T UTC", &calendar);
	return label;
}
