/* Sums calls up into the rows of each view. */
#include "analyze/collectives/survey.h"

typedef const struct hb_collective_row *call_ref;

struct tally {
	struct hb_survey *survey;
	enum hb_collective_view view;
	call_ref *calls;      /* in the order of the view */
	uint32_t *order_of;   /* by member: its place by rank */
	const void **counted; /* by member: the first call of the last row that it was counted in */
	HB_VEC(call_ref) late; /* of one row */
};

/* The mean of one of a row's figures, over the calls that have it. */
static int64_t mean_at(const call_ref *calls, size_t nr, size_t offset, int64_t *sum)
{
	int64_t nr_known = 0;

	*sum = 0;
	for (size_t i = 0; i < nr; i++) {
		int64_t value = *(const int64_t *)((const char *)calls[i] + offset);

		if (value == HB_UNKNOWN)
			continue;
		*sum = hb_add_capped(*sum, value);
		nr_known++;
	}
	if (nr_known > 0)
		return (*sum + nr_known / 2) / nr_known;
	*sum = HB_UNKNOWN;
	return HB_UNKNOWN;
}

static void take_means(const call_ref *calls, size_t nr, struct hb_collective_row *row)
{
	int64_t slack_ns;
	int64_t unused;

#define MEAN(member, sum) \
	row->member = mean_at(calls, nr, offsetof(struct hb_collective_row, member), sum)
#define SUM(member) mean_at(calls, nr, offsetof(struct hb_collective_row, member), &row->member)
	MEAN(slack_ns, &slack_ns);
	MEAN(stall_ns, &row->total_stall_ns);
	MEAN(observed_ns, &unused);
	MEAN(done_ns, &unused);
	MEAN(buffer_bytes, &unused);
	MEAN(bytes, &unused);
	MEAN(transfer_ns, &unused);
	MEAN(wait_ns, &unused);
	MEAN(margin_ns, &unused);
	MEAN(hccl_transit_ns, &unused);
	MEAN(hccl_wait_ns, &unused);
	SUM(occurrences);
	SUM(nr_matched);
	SUM(nr_partial);
	SUM(came_last);
#undef MEAN
#undef SUM
	row->required_kbps = hb_scaled_ratio(row->bytes, slack_ns, 8e6 * (double)nr);
	row->achieved_kbps =
		hb_is_split(row->kind) ? HB_UNKNOWN : hb_kbps(row->bytes, row->transfer_ns);
}

static int compare_by_last(const void *left, const void *right)
{
	call_ref a = *(const call_ref *)left;
	call_ref b = *(const call_ref *)right;

	return a->last_key != b->last_key ? hb_compare(a->last_key, b->last_key)
					  : hb_compare(a->instance, b->instance);
}

static int find_last(struct tally *tally, const call_ref *calls, size_t nr,
		     struct hb_collective_row *row)
{
	int64_t most_ns = -1;
	int64_t waited_ns = 0;
	int64_t nr_times = 0;

	tally->late.nr = 0;
	row->times_last = HB_UNKNOWN;
	for (size_t i = 0; i < nr; i++) {
		if (calls[i]->last_key != HB_UNKNOWN)
			HB_TRY(HB_PUSH(&tally->late, calls[i]));
	}
	HB_SORT(&tally->late, compare_by_last);
	for (size_t i = 0; i < tally->late.nr; i++) {
		call_ref call = tally->late.items[i];
		call_ref before = i > 0 ? tally->late.items[i - 1] : NULL;

		if (!before || before->last_key != call->last_key)
			waited_ns = nr_times = 0;
		nr_times += nr_times == 0 || before->instance != call->instance;
		waited_ns = hb_add_capped(waited_ns, call->wait_ns);
		if (waited_ns < most_ns)
			continue;
		most_ns = waited_ns;
		row->last = call->last;
		row->last_key = call->last_key;
		row->times_last = nr_times;
	}
	return 0;
}

static int add_row(struct tally *tally, const call_ref *calls, size_t nr)
{
	struct hb_collective_row row = *calls[0];
	int64_t span_ns = 0;

	for (size_t i = 0; i < nr; i++) {
		uint32_t member = calls[i]->member;

		row.nr_instances += i == 0 || calls[i]->instance != calls[i - 1]->instance;
		if (tally->counted[member] == calls)
			continue;
		tally->counted[member] = calls;
		row.nr_devices++;
		span_ns =
			hb_add_capped(span_ns, tally->survey->report.devices.items[member].span_ns);
	}
	take_means(calls, nr, &row);
	row.stall_ppm = hb_scaled_ratio(row.total_stall_ns, span_ns, 1e6);
	HB_TRY(find_last(tally, calls, nr, &row));
	return HB_PUSH(&tally->survey->stats->views[tally->view], row);
}

/* Zero if both calls are in one row. */
static int compare_rows(const struct tally *tally, call_ref a, call_ref b)
{
	if (tally->view >= HB_PER_INSTANCE)
		return hb_compare(a->instance, b->instance);
	if (a->id != b->id || tally->view == HB_PER_COLLECTIVE)
		return hb_compare(a->id, b->id);
	if (tally->view == HB_PER_HOST)
		return strverscmp(a->place.host ?: "", b->place.host ?: "");
	return hb_compare(tally->order_of[a->member], tally->order_of[b->member]);
}

static int compare_calls(const void *left, const void *right, void *self)
{
	const struct tally *tally = self;
	call_ref a = left;
	call_ref b = right;
	int order = compare_rows(tally, a, b);

	order = order ? order : hb_compare(a->instance, b->instance);
	return order ? order : hb_compare(tally->order_of[a->member], tally->order_of[b->member]);
}

static int compare_refs(const void *left, const void *right, void *tally)
{
	return compare_calls(*(const call_ref *)left, *(const call_ref *)right, tally);
}

static int make_view(struct tally *tally, enum hb_collective_view view)
{
	size_t nr = tally->survey->stats->views[HB_PER_CALL].nr;

	tally->view = view;
	memset((void *)tally->counted, 0,
	       tally->survey->report.devices.nr * sizeof(*tally->counted));
	qsort_r((void *)tally->calls, nr, sizeof(call_ref), compare_refs, tally);
	for (size_t first = 0, end = 0; first < nr; first = end) {
		while (end < nr && compare_rows(tally, tally->calls[first], tally->calls[end]) == 0)
			end++;
		HB_TRY(add_row(tally, &tally->calls[first], end - first));
	}
	return 0;
}

static int compare_stalls(const void *left, const void *right)
{
	call_ref a = left;
	call_ref b = right;

	return a->total_stall_ns != b->total_stall_ns
		       ? hb_compare(b->total_stall_ns, a->total_stall_ns)
		       : hb_compare(a->id, b->id);
}

static int rank_collectives(struct hb_collective_stats *stats)
{
	hb_collective_rows *rows = &stats->views[HB_PER_COLLECTIVE];
	int64_t *new_ids = calloc(rows->nr + 1, sizeof(*new_ids));

	if (!new_ids)
		return -ENOMEM;
	HB_SORT(rows, compare_stalls);
	HB_EACH(row, rows)
		row->id = new_ids[row->id] = row - rows->items + 1;
	HB_EACH(call, &stats->views[HB_PER_CALL])
		call->id = new_ids[call->id];
	free(new_ids);
	return 0;
}

static int make_views(struct tally *tally)
{
	const struct hb_matching *matching = &tally->survey->matching;
	struct hb_collective_stats *stats = tally->survey->stats;
	hb_collective_rows *calls = &stats->views[HB_PER_CALL];

	for (uint32_t i = 0; i < matching->order.nr; i++)
		tally->order_of[matching->order.items[i]] = i;
	tally->view = HB_PER_CALL;
	qsort_r(calls->items, calls->nr, sizeof(*calls->items), compare_calls, tally);
	for (size_t i = 0; i < calls->nr; i++)
		tally->calls[i] = &calls->items[i];
	HB_TRY(make_view(tally, HB_PER_COLLECTIVE));
	HB_TRY(rank_collectives(stats));
	HB_TRY(make_view(tally, HB_PER_HOST));
	HB_TRY(make_view(tally, HB_PER_DEVICE));
	return make_view(tally, HB_PER_INSTANCE);
}

int hb_tally_calls(struct hb_survey *survey)
{
	size_t nr_members = survey->report.devices.nr;
	struct tally tally = {
		.survey = survey,
		.calls = calloc(survey->stats->views[HB_PER_CALL].nr + 1, sizeof(call_ref)),
		.order_of = calloc(nr_members + 1, sizeof(*tally.order_of)),
		.counted = calloc(nr_members + 1, sizeof(*tally.counted)),
	};
	int status = tally.calls && tally.order_of && tally.counted ? make_views(&tally) : -ENOMEM;

	free((void *)tally.calls);
	free(tally.order_of);
	free((void *)tally.counted);
	free((void *)tally.late.items);
	return status;
}
