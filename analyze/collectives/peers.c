/* Splits a call into waiting for peers and transfer, and says which instance it is part of. */
#include "analyze/collectives/survey.h"

/* A call with no meeting is an instance of its own. Until instances are numbered, this says which.
 */
static int64_t lone_instance(uint32_t index)
{
	return -1 - (int64_t)index;
}

static bool may_lack_peers(const struct hb_survey *survey, const struct hb_meeting *meeting,
			   const struct hb_collective_row *call)
{
	int64_t size = survey->matching.teams.items[meeting->team].size;

	/* HCCL's own tasks show a wait for anyone. */
	if (call->hccl_wait_ns != HB_UNKNOWN)
		return false;
	if (size == HB_UNKNOWN)
		size = survey->summary.members.items[call->member].world_size;
	return size == HB_UNKNOWN || meeting->nr_arrivals < size;
}

static void name_last(const struct hb_survey *survey, const struct hb_meeting *meeting,
		      struct hb_collective_row *call)
{
	call->last.rank = meeting->last_rank;
	if (meeting->last == HB_NONE) {
		call->last_key =
			meeting->last_rank == HB_UNKNOWN ? HB_UNKNOWN : -1 - meeting->last_rank;
		return;
	}
	call->last.host = survey->report.devices.items[meeting->last].profile->host_name;
	call->last.device = survey->summary.members.items[meeting->last].device;
	call->last_key = meeting->last;
}

void hb_meet_peers(const struct hb_survey *survey, uint32_t index, struct hb_collective_row *call)
{
	struct hb_visit visit = { .meeting = HB_NONE };

	if (index < survey->summary.members.items[call->member].calls.nr)
		visit = survey->matching.seats.items[call->member].visits[index];
	call->instance = lone_instance(index);
	call->last = (struct hb_whereabouts){ NULL, HB_UNKNOWN, HB_UNKNOWN };
	call->last_key = call->margin_ns = call->came_last = HB_UNKNOWN;
	call->transfer_ns = call->wait_ns = HB_UNKNOWN;
	if (visit.meeting == HB_NONE)
		return;

	const struct hb_meeting *meeting = &survey->matching.meetings.items[visit.meeting];
	int64_t in_ops_ns = hb_is_split(call->kind) ? call->stall_ns : call->observed_ns;

	call->instance = visit.meeting;
	/* Slices need not finish together, so a longer recv-done may as well be a slower link. */
	if (call->kind == HB_KIND_DCN)
		return;
	call->nr_matched = 1;
	call->nr_partial = may_lack_peers(survey, meeting, call);
	call->wait_ns = hb_min(visit.wait_ns, in_ops_ns);
	call->transfer_ns = in_ops_ns - call->wait_ns;
	call->margin_ns = meeting->margin_ns;
	/* Of two that came together, neither was last. */
	if (meeting->margin_ns > 0 || meeting->last == HB_NONE)
		name_last(survey, meeting, call);
	call->came_last = call->last_key == call->member;
}

struct moment {
	int64_t end_ns; /* on its island's clock */
	uint32_t island;
	uint32_t row;
};

static struct moment moment_of(const struct hb_survey *survey, uint32_t row)
{
	const struct hb_collective_row *call = &survey->stats->views[HB_PER_CALL].items[row];
	const struct hb_matching *matching = &survey->matching;
	struct hb_arrival arrival = { call->member, (uint32_t)(-1 - call->instance) };

	if (call->instance >= 0)
		arrival = matching->arrivals
				  .items[matching->meetings.items[call->instance].first_arrival];

	const struct hb_member *member = &survey->summary.members.items[arrival.member];
	const struct hb_seat *seat = &matching->seats.items[arrival.member];
	return (struct moment){ arrival.call < member->calls.nr
					? member->calls.items[arrival.call].end_ns + seat->clock_ns
					: 0,
				seat->island, row };
}

static int compare_moments(const void *left, const void *right)
{
	const struct moment *a = left;
	const struct moment *b = right;

	if (a->island != b->island)
		return hb_compare(a->island, b->island);
	return a->end_ns != b->end_ns ? hb_compare(a->end_ns, b->end_ns)
				      : hb_compare(a->row, b->row);
}

int hb_number_instances(struct hb_survey *survey)
{
	hb_collective_rows *calls = &survey->stats->views[HB_PER_CALL];
	struct moment *moments = calloc(calls->nr + 1, sizeof(*moments));
	int64_t *by_meeting = calloc(survey->matching.meetings.nr + 1, sizeof(*by_meeting));
	int status = moments && by_meeting ? 0 : -ENOMEM;
	int64_t nr_instances = 0;

	for (uint32_t i = 0; status == 0 && i < calls->nr; i++)
		moments[i] = moment_of(survey, i);
	if (status == 0)
		qsort(moments, calls->nr, sizeof(*moments), compare_moments);
	for (size_t i = 0; status == 0 && i < calls->nr; i++) {
		int64_t *instance = &calls->items[moments[i].row].instance;

		if (*instance >= 0 && by_meeting[*instance] == 0)
			by_meeting[*instance] = ++nr_instances;
		*instance = *instance >= 0 ? by_meeting[*instance] : ++nr_instances;
	}
	free(moments);
	free(by_meeting);
	return status;
}
