/* The columns of each view, so that text, CSV and JSON cannot disagree. */
#include "analyze/report/collectives.h"

#include <inttypes.h>

/* "AllReduce_Sum_f32_RING_LL", or the pattern where one kernel serves several. */
static struct hb_label name_label(const void *record)
{
	const struct hb_collective_row *row = record;
	const char *kernel = row->kind == HB_KIND_NCCL ? strstr(row->name, "Kernel_") : NULL;

	if (!kernel)
		return hb_printable(row->name);
	if (strcmp(row->pattern, hb_pattern_names[hb_pattern_of(kernel)]) != 0)
		return hb_printable(row->pattern);
	return hb_printable(kernel + strlen("Kernel_"));
}

static struct hb_label whereabouts_label(struct hb_whereabouts place)
{
	if (place.rank != HB_UNKNOWN)
		return hb_label_of("rank %" PRId64, place.rank);
	if (place.device == HB_UNKNOWN)
		return hb_printable(place.host ?: "-");
	return hb_label_of("%s:%" PRId64, hb_printable(place.host ?: "device").text, place.device);
}

static struct hb_label place_label(const void *row)
{
	return whereabouts_label(((const struct hb_collective_row *)row)->place);
}

static struct hb_label last_label(const void *row)
{
	return whereabouts_label(((const struct hb_collective_row *)row)->last);
}

/* A peer without a profile may have come later still. */
static struct hb_label transfer_label(const void *record)
{
	const struct hb_collective_row *row = record;

	if (row->transfer_ns == HB_UNKNOWN)
		return hb_label_of("-");
	return hb_label_of("%s%s", row->nr_partial > 0 ? "<= " : "",
			   hb_duration(row->transfer_ns).text);
}

/* clang-format off */
#define ROW struct hb_collective_row
#define TEXT(key, heading, member) HB_COLUMN(TEXT, key, heading, member)
#define NUMBER(key, heading, member) HB_COLUMN(NUMBER, key, heading, member)
#define TIME(member, heading) HB_COLUMN(DURATION, #member, heading, member)
#define SHOWN_AS(kind, key, heading, member, label) \
	{ key, heading, HB_COLUMN_##kind, offsetof(ROW, member), label }

#define NAME NUMBER("id", "#", id), SHOWN_AS(TEXT, "name", "collective", name, name_label)
#define WHAT                                    \
	TEXT("kind", NULL, kind_name),          \
	TEXT("pattern", NULL, pattern),         \
	TEXT("module", NULL, module),           \
	TEXT("group", NULL, group),             \
	NUMBER("group_size", NULL, group_size)
#define OPS TEXT("op", NULL, op), TEXT("done_op", NULL, done_op)
#define PLACE                                                    \
	SHOWN_AS(TEXT, "host", "on", place.host, place_label),   \
	NUMBER("rank", NULL, place.rank),                        \
	NUMBER("device", NULL, place.device)
#define TIMES(slack, observed)                                                        \
	TIME(slack_ns, slack), TIME(stall_ns, "stall"), TIME(observed_ns, observed),  \
	TIME(done_ns, NULL)
#define TOTALS                                                         \
	NUMBER("occurrences", "count", occurrences),                   \
	TIME(total_stall_ns, "total stall"),                           \
	HB_COLUMN(MILLIONTHS, "stall_share", NULL, stall_ppm)
#define SIZES(sent, required)                                          \
	HB_COLUMN(BYTES, "buffer_bytes", NULL, buffer_bytes),          \
	HB_COLUMN(BYTES, "bytes", sent, bytes),                        \
	HB_COLUMN(MILLIONTHS, "required_gbps", required, required_kbps)
#define SPLIT(transfer, wait)                                                     \
	SHOWN_AS(DURATION, "transfer_ns", transfer, transfer_ns, transfer_label), \
	TIME(wait_ns, wait),                                                      \
	NUMBER("matched", NULL, nr_matched),                                      \
	NUMBER("partial", NULL, nr_partial)
#define ACHIEVED(heading) HB_COLUMN(MILLIONTHS, "achieved_gbps", heading, achieved_kbps)
#define LAST(heading)                                                  \
	SHOWN_AS(TEXT, "last_host", heading, last.host, last_label),   \
	NUMBER("last_rank", NULL, last.rank),                          \
	NUMBER("last_device", NULL, last.device)
#define HCCL TIME(hccl_transit_ns, NULL), TIME(hccl_wait_ns, NULL)

static const struct hb_column collective_columns[] = {
	NAME, WHAT, OPS, TIMES("slack", "observed"), TOTALS, SIZES("sent", "Gbit/s"),
	NUMBER("devices", NULL, nr_devices), NUMBER("instances", NULL, nr_instances),
	SPLIT(NULL, NULL), ACHIEVED(NULL), LAST(NULL), NUMBER("times_last", NULL, times_last), HCCL,
	{ 0 },
};
static const struct hb_column wait_columns[] = {
	NAME, HB_COLUMN(BYTES, "buffer_bytes", "buffer", buffer_bytes), SPLIT("transfer", "waiting"),
	ACHIEVED("at Gbit/s"), NUMBER("times_last", "times", times_last), LAST("last"), { 0 },
};
static const struct hb_column host_columns[] = {
	NAME, TEXT("host", "host", place.host), TIMES("slack", "observed"), TOTALS,
	SIZES(NULL, "Gbit/s"), NUMBER("devices", NULL, nr_devices), SPLIT(NULL, NULL),
	ACHIEVED(NULL), NUMBER("came_last", NULL, came_last), HCCL, { 0 },
};
static const struct hb_column device_columns[] = {
	NAME, PLACE, TIMES("slack", NULL), TOTALS, SIZES(NULL, NULL), SPLIT(NULL, "waiting"),
	ACHIEVED(NULL), NUMBER("came_last", "last", came_last), HCCL, { 0 },
};
static const struct hb_column instance_columns[] = {
	NUMBER("instance", "instance", instance), NAME, NUMBER("devices", "devices", nr_devices),
	TIME(observed_ns, NULL), SPLIT("transfer", "waiting"), TIME(margin_ns, "margin"),
	LAST("last"), { 0 },
};
static const struct hb_column call_columns[] = {
	NUMBER("instance", "instance", instance), NAME, OPS, PLACE, NUMBER("start_ns", NULL, start_ns),
	TIMES(NULL, "observed"), SIZES(NULL, NULL), SPLIT("transfer", "waiting"), LAST(NULL), HCCL,
	{ 0 },
};
/* clang-format on */

static const struct {
	const char *word;
	const char *key;
	const struct hb_column *columns;
} views[] = {
	[HB_PER_COLLECTIVE] = { "collective", "collectives", collective_columns },
	[HB_PER_HOST] = { "host", "hosts", host_columns },
	[HB_PER_DEVICE] = { "device", "devices", device_columns },
	[HB_PER_INSTANCE] = { "instance", "instances", instance_columns },
	[HB_PER_CALL] = { "call", "calls", call_columns },
};

bool hb_collective_view_named(const char *word, enum hb_collective_view *out)
{
	for (*out = 0; *out < HB_NR_COLLECTIVE_VIEWS; (*out)++) {
		if (strcmp(views[*out].word, word) == 0)
			return true;
	}
	return false;
}

struct hb_table hb_collective_table(const struct hb_collective_stats *stats,
				    enum hb_collective_view view)
{
	return (struct hb_table){ .key = views[view].key,
				  .columns = views[view].columns,
				  .rows = stats->views[view].items,
				  .row_size = sizeof(ROW),
				  .nr_rows = stats->views[view].nr };
}

struct hb_table hb_collective_wait_table(const struct hb_collective_stats *stats)
{
	struct hb_table table = hb_collective_table(stats, HB_PER_COLLECTIVE);

	table.columns = wait_columns;
	return table;
}
