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
