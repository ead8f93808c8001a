/* Ranks by steps. Where there are too many of either, a cell shows the largest of several. */
#include "analyze/report/html/sheet.h"

#include <inttypes.h>
#include <math.h>

#define MAX_BANDS 32 /* of ranks */
#define MAX_SLOW_ROWS 8
#define MAX_ROWS (MAX_BANDS + 2 * MAX_SLOW_ROWS) /* a slow rank may cut a band in two */
#define MAX_COLUMNS 32
#define NR_SHADES 6
/* A narrower shade would make noise look like a fault. */
#define LEAST_SHADE_POINTS 2

enum measure {
	FREE,
	COMPUTING,
};

struct map {
	const struct hb_sheet *sheet;
	enum measure measure;
	bool has_steps;	       /* else the columns are equal parts of each rank's span */
	HB_VEC(int64_t) steps; /* in order */
	size_t steps_a_column;
	struct row {
		uint32_t first; /* members */
		uint32_t last;
		bool is_slow;
		int percents[MAX_COLUMNS]; /* -1 without a sample */
	} rows[MAX_ROWS];
	size_t nr_rows;
};

typedef int take_sample(struct map *map, int64_t step, int64_t part_ns, int64_t whole_ns);

/* A step lasts from the end of the one before, so that the time between two is not lost. */
static int sample_device(struct map *map, const struct hb_device_report *device, int64_t shift,
			 take_sample *take)
{
	for (int i = 0; !map->has_steps && i < HB_NR_SLICES; i++) {
		struct hb_range slice = hb_slice_of(device, i);

		HB_TRY(take(map, i + 1, hb_free_in(device, slice), hb_range_ns(slice)));
	}
	HB_EACH(step, &device->steps) {
		bool has_number = step->number >= 0 && step->number < HB_MAX_STEP;
		struct hb_range range = step->range;

		if (hb_period_ns(device, step) != HB_UNKNOWN)
			range = (struct hb_range){ step[-1].done_ns, step->done_ns };
		else if (step->done_ns != HB_UNKNOWN)
			range.end_ns = step->done_ns;
		if (hb_range_ns(range) > 0)
			HB_TRY(take(
				map,
				shift + (has_number ? step->number : step - device->steps.items),
				hb_free_in(device, range), hb_range_ns(range)));
	}
	return 0;
}

static int64_t step_of(const struct map *map, const struct hb_member *member,
		       const struct hb_call *call, int64_t shift)
{
	if (map->has_steps)
		return call->step == HB_UNKNOWN ? HB_UNKNOWN : call->step + shift;
	return 1 + (int64_t)(HB_NR_SLICES * (double)call->end_ns /
			     ((double)HB_LAST(&member->calls)->end_ns + 1));
}

/* A summary knows only the time from one collective to the next. */
static int sample_calls(struct map *map, const struct hb_member *member, int64_t shift,
			take_sample *take)
{
	int64_t since_ns = 0;
	int64_t part_ns = 0;
	int64_t whole_ns = 0;

	HB_EACH(call, &member->calls) {
		int64_t step = step_of(map, member, call, shift);

		part_ns += map->measure == FREE ? call->free_ns : call->work_ns;
		/* The second leaves out what came before the first step. */
		whole_ns += hb_min(call->end_ns - since_ns,
				   call->work_ns + call->free_ns + call->duration_ns);
		since_ns = call->end_ns;
		if (call != HB_LAST(&member->calls) &&
		    step_of(map, member, call + 1, shift) == step)
			continue;
		if (step != HB_UNKNOWN)
			HB_TRY(take(map, step, part_ns, whole_ns));
		part_ns = whole_ns = 0;
	}
	return 0;
}

static int sample(struct map *map, uint32_t member, take_sample *take)
{
	const struct hb_html_advice *advice = map->sheet->advice;
	int64_t shift = advice->cluster->matching.seats.items[member].step_shift;

	if (map->measure == FREE && !advice->spans_hosts)
		return sample_device(map, &advice->report->devices.items[member], shift, take);
	return sample_calls(map, hb_member_at(map->sheet, member), shift, take);
}

static size_t place_of(const struct map *map, int64_t step)
{
	return HB_COUNT_BEFORE(map->steps.nr, at, map->steps.items[at] < step);
}

static int note_step(struct map *map, int64_t step, int64_t part_ns, int64_t whole_ns)
{
	(void)part_ns;
	return whole_ns > 0 ? HB_PUSH(&map->steps, step) : 0;
}

static int list_steps(struct map *map)
{
	const struct hb_cluster *cluster = map->sheet->advice->cluster;
	size_t nr = 0;

	HB_EACH(member, &cluster->summary->members)
		map->has_steps |= member->step_ns != HB_UNKNOWN;
	HB_EACH(member, &cluster->matching.order)
		HB_TRY(sample(map, *member, note_step));
	HB_SORT(&map->steps, hb_compare_int64);
	HB_EACH(step, &map->steps) {
		if (nr == 0 || *step != map->steps.items[nr - 1])
			map->steps.items[nr++] = *step;
	}
	map->steps.nr = nr;
	map->steps_a_column = (nr + MAX_COLUMNS - 1) / MAX_COLUMNS;
	return 0;
}

static int fill_cell(struct map *map, int64_t step, int64_t part_ns, int64_t whole_ns)
{
	if (whole_ns <= 0)
		return 0;

	int *cell =
		&map->rows[map->nr_rows - 1].percents[place_of(map, step) / map->steps_a_column];
	*cell = (int)hb_max(*cell, lround(100 * fmin((double)part_ns / (double)whole_ns, 1)));
	return 0;
}

static bool has_own_row(const struct hb_cluster *cluster, uint32_t member)
{
	for (size_t i = 0; i < cluster->slow.nr && i < MAX_SLOW_ROWS; i++) {
		if (cluster->slow.items[i].member == member)
			return true;
	}
	return false;
}

static int fill(struct map *map)
{
	const struct hb_cluster *cluster = map->sheet->advice->cluster;
	size_t nr_members = cluster->matching.order.nr;
	size_t members_a_band = 1;
	bool was_alone = false;

	/* Powers of two tend to keep a host's ranks together. */
	while (members_a_band * MAX_BANDS < nr_members)
		members_a_band *= 2;
	HB_TRY(list_steps(map));
	for (size_t i = 0; i < nr_members && map->steps.nr > 0; i++) {
		uint32_t member = cluster->matching.order.items[i];
		bool is_alone = members_a_band == 1 || has_own_row(cluster, member);

		if (i % members_a_band == 0 || is_alone || was_alone) {
			struct row *row = &map->rows[map->nr_rows++];

			row->first = member;
			row->is_slow = is_alone && hb_is_slow_member(cluster, member);
			memset(row->percents, -1, sizeof(row->percents));
		}
		map->rows[map->nr_rows - 1].last = member;
		was_alone = is_alone;
		HB_TRY(sample(map, member, fill_cell));
	}
	return 0;
}

struct scale {
	int lowest;
	int points_a_shade;
};

/* Computing is shaded from its median up, so that only an excess shows. */
static struct scale scale_of(const struct map *map, size_t nr_columns)
{
	size_t counts[101] = { 0 };
	size_t nr_cells = 0;
	int lowest = 0;
	int highest = 0;

	for (const struct row *row = map->rows; row < map->rows + map->nr_rows; row++) {
		for (const int *cell = row->percents; cell < row->percents + nr_columns; cell++) {
			if (*cell < 0)
				continue;
			counts[*cell]++;
			nr_cells++;
			highest = *cell > highest ? *cell : highest;
		}
	}
	for (size_t nr = counts[0]; map->measure == COMPUTING && 2 * nr < nr_cells;)
		nr += counts[++lowest];
	return (struct scale){ lowest, (int)hb_max((highest - lowest) / NR_SHADES + 1,
						   LEAST_SHADE_POINTS) };
}

static void put_row(const struct map *map, const struct row *row, size_t nr_columns,
		    struct scale scale)
{
	struct hb_html *html = map->sheet->html;
	const struct hb_member *last = hb_member_at(map->sheet, row->last);

	hb_put(html, "<tr%s><th>%s", row->is_slow ? " class=slow" : "",
	       hb_member_short_title(map->sheet->lang, hb_member_at(map->sheet, row->first)).text);
	if (row->last != row->first && last->rank != HB_UNKNOWN)
		hb_put(html, "&ndash;%" PRId64, last->rank);
	else if (row->last != row->first)
		hb_put(html, " &hellip;");
	if (row->is_slow)
		hb_put(html, " <span class=tag>%s</span>", hb_word(map->sheet->lang, "slow"));
	for (const int *cell = row->percents; cell < row->percents + nr_columns; cell++) {
		if (*cell < 0)
			hb_put(html, "<td>");
		else
			hb_put(html, "<td class=h%d>%d",
			       (int)hb_max(*cell - scale.lowest, 0) / scale.points_a_shade, *cell);
	}
	hb_put(html, "\n");
}

static void put_map(const struct map *map)
{
	struct hb_html *html = map->sheet->html;
	size_t nr_columns = (map->steps.nr + map->steps_a_column - 1) / map->steps_a_column;
	struct scale scale = scale_of(map, nr_columns);

	hb_put(html, "<h3>%s</h3>\n<div class=scrolls><table class=heat id=%s><thead><tr><th>%s",
	       map->measure == FREE ? hb_word(map->sheet->lang, "Free, in % of the time")
				    : hb_word(map->sheet->lang, "Computing, in % of the time"),
	       map->measure == FREE ? "free-map" : "computing-map",
	       map->has_steps ? "step" : hb_word(map->sheet->lang, "Part"));
	for (size_t i = 0; i < nr_columns; i++)
		hb_put(html, "<th>%" PRId64, map->steps.items[i * map->steps_a_column]);
	hb_put(html, "<tbody>\n");
	for (size_t i = 0; i < map->nr_rows; i++)
		put_row(map, &map->rows[i], nr_columns, scale);
	hb_put(html, "</table></div>\n<p class=scale aria-hidden=true><span class=h0>&lt;%d</span>",
	       scale.lowest + scale.points_a_shade);
	for (int i = 1; i < NR_SHADES; i++)
		hb_put(html, "<span class=h%d>%d+</span>", i,
		       scale.lowest + i * scale.points_a_shade);
	hb_put(html, "</p>\n");
	if (!map->has_steps)
		hb_put_note(
			html,
			"The profiles mark no steps, so the columns are equal parts of the span.");
	if (map->steps_a_column > 1)
		hb_put_note(html, "A column shows the largest of up to %zu steps.",
			    map->steps_a_column);
	if (map->nr_rows < hb_nr_members(map->sheet))
		hb_put_note(html, "A row of several ranks shows the largest of them.");
}

static int put_measure(const struct hb_sheet *sheet, enum measure measure)
{
	struct map map = { .sheet = sheet, .measure = measure };
	int status = fill(&map);

	if (status == 0 && map.steps.nr > 0)
		put_map(&map);
	else if (measure == FREE)
		hb_put_note(sheet->html,
			    "A summary has the steps of a rank only if it has collectives.");
	free(map.steps.items);
	return status;
}

int hb_put_heat_maps(const struct hb_sheet *sheet)
{
	/* A slow device has no more Free than the others. */
	HB_EACH(slow, &sheet->advice->cluster->slow) {
		if (slow->kind == HB_SLOW_DEVICE || slow->kind == HB_SLOW_WORK) {
			HB_TRY(put_measure(sheet, COMPUTING));
			break;
		}
	}
	return put_measure(sheet, FREE);
}
