#include "convert/read/logs/stamps.h"
#include "convert/read/logs/form.h"
#include "convert/read/logs/logs.h"

#include <stdio.h>

#define CLOCK_BYTES 8 /* "09:40:20" */
#define DATE_BYTES 11 /* "2025-03-10 " */
#define MAX_KERNEL_PREFIX_BYTES 120

/* In @shape, '9' is any digit and '?' any character. */
static bool has_shape(const char *text, const char *shape)
{
	for (; *shape; shape++, text++) {
		if (*shape == '9' ? !hb_is_digit(*text) : *shape == '?' ? !*text : *shape != *text)
			return false;
	}
	return true;
}

static int64_t two_digits(const char *at)
{
	return (hb_is_digit(at[0]) ? at[0] - '0' : 0) * 10 + at[1] - '0';
}

/* MindSpore splits microseconds as ".507.092". Python's 44 ms is ".440.00", and its 44 us ".44.".
 */
static int64_t fraction_ns(const char *at)
{
	const char *start = at + 1;

	if (*at != '.' && *at != ',')
		return 0;
	at = start;

	int64_t value = hb_take_number(&at);
	ptrdiff_t nr_digits = at - start;
	if (nr_digits > 0 && nr_digits <= 3 && at[0] == '.' &&
	    (hb_is_digit(at[1]) || hb_starts_with(at, ". ["))) {
		for (at++; hb_is_digit(*at) && at < start + 7; at++)
			value = value * 10 + *at - '0';
		return value * HB_NS_PER_US;
	}
	if (nr_digits == 0 || nr_digits > 9)
		return 0;
	for (; nr_digits < 9; nr_digits++)
		value *= 10;
	return value;
}

static struct hb_stamp at_clock(struct hb_stamp date, const char *clock, int64_t part_ns)
{
	int64_t hours = two_digits(clock);
	int64_t minutes = two_digits(clock + 3);
	int64_t seconds = two_digits(clock + 6);

	if (!date.kind || hours > 23 || minutes > 59 || seconds > 60)
		return (struct hb_stamp){ 0 };
	date.ns += ((hours * 60 + minutes) * 60 + seconds) * HB_NS_PER_S + part_ns;
	return date;
}

struct hb_stamp hb_stamp_read(const char *text)
{
	if (!has_shape(text, "9999?99?99?99:99:99"))
		return (struct hb_stamp){ 0 };

	struct hb_stamp date = hb_stamp_of_date(two_digits(text) * 100 + two_digits(text + 2),
						two_digits(text + 5), two_digits(text + 8));
	return at_clock(date, text + DATE_BYTES, fraction_ns(text + DATE_BYTES + CLOCK_BYTES));
}

/* "E0325 " or "E218 ". The fraction is dropped: c10's is not of the second that it follows. */
static struct hb_stamp read_glog(const char *start, const char *clock)
{
	const char *digits = clock - 1;

	while (digits > start && hb_is_digit(digits[-1]))
		digits--;

	ptrdiff_t nr_digits = clock - 1 - digits;
	if (digits == start || !strchr("IWEFV", digits[-1]) || (nr_digits != 3 && nr_digits != 4))
		return (struct hb_stamp){ 0 };
	return at_clock(hb_stamp_of_date(HB_UNKNOWN, two_digits(clock - 5), two_digits(clock - 3)),
			clock, 0);
}

/* "Feb 14 05:03:41", and dmesg's year after it. */
static struct hb_stamp read_syslog(const char *start, const char *clock)
{
	static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
	const char *day = clock - 3;
	const char *after = clock + CLOCK_BYTES;

	if (clock - start < 7 || !hb_is_digit(day[1]))
		return (struct hb_stamp){ 0 };

	const char *month = memmem(months, strlen(months), day - 4, 3);
	if (!month || (month - months) % 3 != 0)
		return (struct hb_stamp){ 0 };

	int64_t year = has_shape(after, " 9999]") ? hb_number_after(after, " ") : HB_UNKNOWN;
	return at_clock(hb_stamp_of_date(year, (month - months) / 3 + 1, two_digits(day)), clock,
			fraction_ns(after));
}

static struct hb_stamp read_around(const char *start, const char *clock)
{
	struct hb_stamp stamp = { 0 };

	if (clock - start >= DATE_BYTES)
		stamp = hb_stamp_read(clock - DATE_BYTES);
	if (!stamp.kind && clock > start && clock[-1] == ' ')
		stamp = read_glog(start, clock);
	if (!stamp.kind && clock > start && clock[-1] == ' ')
		stamp = read_syslog(start, clock);
	return stamp;
}

/* "[74889.644138]", perhaps after "<4>" or "kern  :warn  : ", or "6,3973,227996636,-;" */
static struct hb_stamp read_uptime(const char *line)
{
	const int64_t max_seconds = 1000000000;
	const char *bracket = memchr(line, '[', strnlen(line, 20));
	struct hb_captures found;

	if (hb_form_match("{_},{_},{code},", line, &found) && strchr("-+c", *found.end) &&
	    found.code >= 0 && found.code / 1000000 < max_seconds)
		return (struct hb_stamp){ HB_STAMP_UPTIME, found.code * HB_NS_PER_US };
	if (!bracket)
		return (struct hb_stamp){ 0 };

	const char *at = bracket + 1 + strspn(bracket + 1, " ");
	int64_t seconds = hb_take_number(&at);
	if (seconds == HB_UNKNOWN || seconds >= max_seconds || !has_shape(at, ".999999]"))
		return (struct hb_stamp){ 0 };
	return (struct hb_stamp){ HB_STAMP_UPTIME, seconds * HB_NS_PER_S + fraction_ns(at) };
}

struct hb_stamp hb_stamp_find(struct hb_str head)
{
	for (size_t len = head.len; len > 2;) {
		const char *colon = memrchr(head.text + 2, ':', len - 2);

		if (!colon)
			break;
		if (has_shape(colon - 2, "99:99:99")) {
			struct hb_stamp stamp = read_around(head.text, colon - 2);

			if (stamp.kind)
				return stamp;
		}
		len = (size_t)(colon - head.text);
	}
	return read_uptime(head.text);
}

bool hb_is_kernel_line(const char *line, struct hb_str *host)
{
	static const char tag[] = " kernel: ";
	const char *end = memmem(line, strnlen(line, MAX_KERNEL_PREFIX_BYTES), tag, strlen(tag));
	const char *space = end ? memrchr(line, ' ', (size_t)(end - line)) : NULL;
	struct hb_captures found;

	*host = (struct hb_str){ "", 0 };
	/* The stamp stands right before the host, or is that word. */
	if (space && space > line && hb_is_digit(space[-1]) &&
	    hb_stamp_find((struct hb_str){ line, (size_t)(end - line) }).kind) {
		if (!memchr(space, ':', (size_t)(end - space)))
			*host = (struct hb_str){ space + 1, (size_t)(end - space - 1) };
		return true;
	}
	return read_uptime(line).kind || hb_starts_with(line, "kern  :") ||
	       has_shape(line, "[??? ??? ?9 99:99:99 9999] ") ||
	       has_shape(line, "9999-99-99T99:99:99,999999?99:99 ") ||
	       hb_form_match("[ +{_}.{_}] ", line, &found);
}

bool hb_logs_parse_time(const char *text, struct hb_stamp *out)
{
	static const char midnight[] = "0000-00-00 00:00:00";
	size_t len = strlen(text);
	char whole[sizeof(midnight)];

	if (len != DATE_BYTES - 1 && len != DATE_BYTES + 5 && len != DATE_BYTES + CLOCK_BYTES)
		return false;
	snprintf(whole, sizeof(whole), "%s%s", text, midnight + len);
	*out = hb_stamp_read(whole);
	return out->kind != HB_STAMP_NONE;
}
