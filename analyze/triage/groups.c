#include "analyze/triage/groups.h"

/* Old libraries print no id, but every rank creates its communicators in the same order. */
static uint64_t key_of(struct hb_case *case_, const struct hb_membership *member,
		       struct hb_map *counts)
{
	if (member->group || member->source != HB_SOURCE_LIBRARY)
		return hb_hash_pair(member->source, member->group);

	uint64_t owner = hb_hash_pair(hb_hash_pair(member->process, member->place.file),
				      (uint64_t)member->nr_ranks);
	uint32_t count = hb_map_get(counts, owner);
	count = count == HB_NONE ? 1 : count + 1;
	if (hb_map_put(counts, owner, count) < 0)
		case_->status = -ENOMEM;
	return hb_hash_pair(hb_hash_pair(member->source, (uint64_t)member->nr_ranks), count);
}

static int compare_seats(const void *left, const void *right)
{
	const struct hb_seated *a = left;
	const struct hb_seated *b = right;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	if (a->rank != b->rank)
		return hb_compare(a->rank, b->rank);
	if (a->process != b->process)
		return hb_compare(a->process, b->process);
	return a->member->nr_calls != b->member->nr_calls
		       ? hb_compare(b->member->nr_calls, a->member->nr_calls)
		       : hb_compare(b->member->stage, a->member->stage);
}

/* Two files can hold the same lines. Returns false if two processes claim one rank. */
static bool drop_copies(struct hb_communicator *group)
{
	size_t nr_kept = 1;

	for (size_t i = 1; i < group->nr_seats; i++) {
		const struct hb_seated *last = &group->seats[nr_kept - 1];
		uint32_t process = group->seats[i].process;
		bool is_same_rank = group->seats[i].rank == last->rank;

		if (is_same_rank && (process == last->process || process == HB_NONE))
			continue;
		if (is_same_rank && last->rank != HB_UNKNOWN)
			return false;
		group->seats[nr_kept++] = group->seats[i];
	}
	group->nr_seats = nr_kept;
	return group->nr_ranks == HB_UNKNOWN || (int64_t)nr_kept <= group->nr_ranks;
}

static void add_group(struct hb_case *case_, struct hb_groups *groups, size_t first, size_t end)
{
	const struct hb_membership *member = groups->seats.items[first].member;
	struct hb_communicator group = {
		.seats = groups->seats.items + first,
		.nr_seats = end - first,
		.source = member->source,
		.id = member->group,
		.nr_ranks = member->nr_ranks,
		.is_world = member->nr_ranks == HB_UNKNOWN || member->nr_ranks == case_->nr_ranks,
	};

	if (!drop_copies(&group))
		return;
	HB_EACH_SEAT(seat, &group) {
		if (seat->process != HB_NONE && case_->standings[seat->process].seat != seat->rank)
			group.is_world = false;
	}
	HB_CASE_PUSH(case_, &groups->list, group);
}

void hb_groups_find(struct hb_case *case_, struct hb_groups *groups)
{
	struct hb_map counts = { 0 };

	HB_EACH(member, &case_->evidence->members) {
		const struct hb_standing *standing = &case_->standings[member->process];
		struct hb_seated seat = { .rank = member->rank,
					  .process = member->process,
					  .member = member };

		if (!standing->is_present)
			continue;
		if (member->is_hearsay || !standing->is_named)
			seat.process = HB_NONE;
		if (seat.rank == HB_UNKNOWN && member->nr_ranks == case_->nr_ranks)
			seat.rank = standing->seat;
		seat.key = key_of(case_, member, &counts);
		HB_CASE_PUSH(case_, &groups->seats, seat);
	}
	hb_map_free(&counts);
	HB_SORT(&groups->seats, compare_seats);
	for (size_t first = 0, end = 0; first < groups->seats.nr; first = end) {
		while (end < groups->seats.nr &&
		       groups->seats.items[end].key == groups->seats.items[first].key)
			end++;
		add_group(case_, groups, first, end);
	}
}

void hb_groups_free(struct hb_groups *groups)
{
	free(groups->seats.items);
	free(groups->list.items);
}

struct hb_involved hb_group_party(const struct hb_case *case_, const struct hb_communicator *group,
				  int64_t rank)
{
	if (group->is_world && rank != HB_UNKNOWN) {
		struct hb_involved party =
			hb_involved_as(case_, hb_map_get(&case_->process_by_seat, (uint64_t)rank));

		if (party.process == HB_NONE)
			party.rank = rank;
		return party;
	}
	/* The library's own lines may tell who has that rank in the monitor's communicator. */
	HB_EACH(member, &case_->evidence->members) {
		if (group->id && member->group == group->id && member->rank == rank &&
		    !member->is_hearsay && case_->standings[member->process].is_present)
			return hb_involved_as(case_, member->process);
	}
	return hb_involved_as(case_, HB_NONE);
}

void hb_group_absentees(struct hb_case *case_, const struct hb_communicator *group, hb_ranks *ranks)
{
	int64_t next = 0;

	if (group->seats[0].rank == HB_UNKNOWN)
		return;
	for (size_t i = 0; i <= group->nr_seats; i++) {
		int64_t end = i < group->nr_seats ? group->seats[i].rank : group->nr_ranks;

		for (; next < end; next++)
			HB_CASE_PUSH(case_, ranks, next);
		next++;
	}
}

bool hb_is_in_step(const struct hb_case *case_, const struct hb_communicator *group)
{
	const struct hb_membership *first = group->seats[0].member;
	bool have_all_ended = true;
	bool have_one_count = first->op_count > 0;
	bool have_as_many_lines = true;

	if (group->source != HB_SOURCE_LIBRARY)
		return false;
	HB_EACH_SEAT(seat, group) {
		/* Older PyTorch aborts its communicators at a clean exit too. */
		have_all_ended &= seat->member->stage == HB_STAGE_DESTROYED ||
				  (seat->member->stage == HB_STAGE_ABORTED && !case_->has_trouble);
		have_one_count &= seat->member->op_count == first->op_count;
		have_as_many_lines &= seat->member->nr_calls == first->nr_calls;
	}
	return have_all_ended || case_->evidence->has_torn_calls ||
	       case_->first[HB_SIGN_JOB_FINISHED] || (have_one_count && !have_as_many_lines);
}
