/*
 * Pairs the calls of two members. A collective ends on all its members together, so the time from
 * one end to the next is the same on each, whatever their clocks say.
 */
#pragma once
#include "core/summary.h"

/* Some of a member's calls, in order. */
struct hb_call_list {
	const struct hb_member *member;
	const uint32_t *calls;
	size_t nr;
};

struct hb_alignment {
	/* For each call of the second list, its place in the first, or HB_NONE. */
	uint32_t *partners;
	size_t nr_paired;
	/* To add to the second's times and steps, to get the first's. */
	int64_t clock_ns;
	int64_t step_shift;
};

struct hb_aligner {
	bool is_wary;	/* nothing else says that the two are in one group, so every gap must fit */
	bool is_strict; /* and as closely as it does within a host */
	int64_t *budget; /* of comparisons, for searches; once it is spent, only step numbers count
			  */
};

/* For lists that hold the same collectives, but for their ends and a few that were dropped. */
void hb_align_in_order(const struct hb_aligner *aligner, struct hb_call_list a,
		       struct hb_call_list b, struct hb_alignment *out);

/* For lists that have only some in common, as neighbours in a pipeline do. */
void hb_align_by_ends(const struct hb_aligner *aligner, struct hb_call_list a,
		      struct hb_call_list b, struct hb_alignment *out);

static inline const struct hb_call *hb_call_at(struct hb_call_list list, size_t at)
{
	return &list.member->calls.items[list.calls[at]];
}

static inline const struct hb_call_kind *hb_kind_at(struct hb_call_list list, size_t at)
{
	return &list.member->kinds.items[hb_call_at(list, at)->kind];
}
