/* Sorts the members that logs speak of into their communicators. */
#pragma once
#include "analyze/triage/case.h"

struct hb_seated {
	uint64_t key;
	int64_t rank;	  /* in the group, or HB_UNKNOWN */
	uint32_t process; /* or HB_NONE */
	const struct hb_membership *member;
};

/* One entry a rank, as one source tells it. */
struct hb_communicator {
	struct hb_seated *seats;
	size_t nr_seats;
	enum hb_source source;
	uint64_t id;
	int64_t nr_ranks; /* or HB_UNKNOWN */
	bool is_world;	  /* its ranks are the global ones */
};

struct hb_groups {
	HB_VEC(struct hb_seated) seats;
	HB_VEC(struct hb_communicator) list;
};

#define HB_EACH_SEAT(seat, group)                           \
	for (const struct hb_seated *seat = (group)->seats; \
	     seat < (group)->seats + (group)->nr_seats; seat++)

/* Leaves out what cannot be one communicator. Release @groups with hb_groups_free(). */
void hb_groups_find(struct hb_case *case_, struct hb_groups *groups);
void hb_groups_free(struct hb_groups *groups);

/* Who holds @rank in @group. With no process and no rank, the logs do not tell. */
struct hb_involved hb_group_party(const struct hb_case *case_, const struct hb_communicator *group,
				  int64_t rank);
/* Appends the group's ranks that have no seat. */
void hb_group_absentees(struct hb_case *case_, const struct hb_communicator *group,
			hb_ranks *ranks);

/*
 * Our counts are of lines, and a torn line is lost. Ranks that the library itself counts alike, or
 * that have all finished, were in step whatever their lines say.
 */
bool hb_is_in_step(const struct hb_case *case_, const struct hb_communicator *group);

/* Returns whether it decided the case. */
bool hb_judge_mismatch(struct hb_case *case_, const struct hb_communicator *group);

static inline bool hb_is_identified(const struct hb_involved *party)
{
	return party->process != HB_NONE || party->rank != HB_UNKNOWN;
}

static inline bool hb_is_minority(size_t count, size_t total)
{
	return count * 2 < total;
}

static inline struct hb_place hb_place_of_call(const struct hb_membership *member, int64_t number)
{
	const struct hb_logged_call *call = hb_member_call(member, number);

	return call ? (struct hb_place){ member->place.file, call->line } : member->place;
}
