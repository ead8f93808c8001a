/* Finds which calls of different devices are one collective. It needs no shared clock. */
#pragma once
#include "core/summary.h"

struct hb_arrival {
	uint32_t member;
	uint32_t call;
};

/* One collective, as two or more members saw it, or as one saw its peers. */
struct hb_meeting {
	uint32_t team;
	uint32_t first_arrival;
	uint32_t nr_arrivals;
	uint32_t last;	     /* the member that came last, or HB_NONE if that one has no profile */
	int64_t last_rank;   /* or HB_UNKNOWN */
	int64_t margin_ns;   /* by which it followed the one before */
	int64_t transfer_ns; /* from its arrival to the end */
};

/* The members that meet in one group, or the two ends of a stream of sends. */
struct hb_team {
	const char *name;   /* or NULL */
	int64_t size;	    /* with those that have no profile; or HB_UNKNOWN */
	int64_t first_rank; /* of its group; with the stride, it may be HB_UNKNOWN */
	int64_t stride;
	bool is_pair;
	HB_VEC(uint32_t) members;
	uint32_t first_meeting; /* its meetings follow each other, in order */
	uint32_t nr_meetings;
};

struct hb_visit {
	uint32_t meeting; /* HB_NONE if no peer's call was found for it */
	int64_t wait_ns;  /* for the last to arrive; the rest of the call is transfer */
};

/* A member, as matching sees it. */
struct hb_seat {
	struct hb_visit *visits; /* by call */
	bool is_left_out;	 /* another capture of its rank is used */
	/* Members that meetings connect share an island, its clock and its step numbers. */
	uint32_t island;
	int64_t clock_ns;   /* to add to the times of its calls */
	int64_t step_shift; /* to add to their steps */
};

/* Start zeroed, and release with hb_matching_free(). It borrows the summary. */
struct hb_matching {
	const struct hb_summary *summary;
	HB_VEC(struct hb_seat) seats; /* by member */
	HB_VEC(uint32_t) order;	      /* the members, by rank */
	HB_VEC(struct hb_team) teams;
	HB_VEC(struct hb_meeting) meetings;
	HB_VEC(struct hb_arrival) arrivals;
};

int hb_match_calls(const struct hb_summary *summary, struct hb_matching *out,
		   struct hb_warnings *warnings);
void hb_matching_free(struct hb_matching *matching);

/* The rank that has @place in the group of @team, or HB_UNKNOWN. */
int64_t hb_rank_at(const struct hb_team *team, int64_t place);
