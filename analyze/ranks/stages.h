/* The stages of hb_compare_ranks(), in order, and what they share. */
#pragma once
#include "analyze/ranks/cluster.h"

/* Below this share of the job's time, a rank or a link is not called slow. */
#define HB_LEAST_COST 0.03
/* The same where one step is all there is to go by. */
#define HB_LEAST_TENTATIVE_COST 0.1

/* A member's calls from the end of one step to the end of the next. */
struct hb_round {
	int64_t label; /* the same on its whole island */
	uint32_t first_call;
	uint32_t last_call;
	bool is_first; /* it begins with the capture, or after a gap in it */
	int64_t work_ns;
	int64_t solo_ns; /* its length if the member never had to wait */
};

struct hb_runner {
	HB_VEC(struct hb_round) rounds;
	/* The calls between whose ends the job is timed. With from HB_NONE, it is the whole run. */
	uint32_t from;
	uint32_t to;
	uint32_t role;	 /* shared by those with the same work */
	size_t nr_twins; /* in its stage, with itself */
	bool is_in_pipeline;
	bool is_suspect;
	bool has_loose_rounds; /* they may be parts of one step */
	int64_t unseen_ns;     /* held in transfers that may really be waits for a missing peer */
	bool is_cut_off; /* most of its sends have no partner, so no replay shows what it holds up
			  */
};

/* What a replay changes on one member. */
struct hb_change {
	int variant;
	double trim;	  /* the share of its own time to take out */
	bool is_levelled; /* it keeps up with whichever group it is in */
};

struct hb_race {
	struct hb_cluster *cluster;
	const struct hb_member *members;
	const struct hb_matching *matching;
	struct hb_warnings *warnings;
	size_t nr_members;
	struct hb_runner *runners;
	struct hb_rerun *rerun;
};

int hb_find_missing(struct hb_race *race);
int hb_find_rounds(struct hb_race *race);
int hb_find_roles(struct hb_race *race);
/* hb_rerun_prepare() comes here. */
int hb_time_solos(struct hb_race *race);
int hb_follow_waits(struct hb_race *race);
/* These four add suspects, which the next prices, keeping those that cost enough. */
int hb_find_laggards(struct hb_race *race);
int hb_find_stage_faults(struct hb_race *race);
int hb_find_strangers(struct hb_race *race);
int hb_find_slow_links(struct hb_race *race);
int hb_price_suspects(struct hb_race *race);
int hb_price_fixes(struct hb_race *race);
int hb_check_coverage(struct hb_race *race);

/* What the peers of a member lose to one cause. */
struct hb_rivals {
	double mean_ns;
	double share_alike; /* of those that lose at least a third as much */
};

/* Its peers are those of its role, or else all of its island. */
struct hb_rivals hb_rivals_in(const struct hb_race *race, uint32_t member, enum hb_cause cause,
			      bool in_its_role);
/* Whether something got in the job's way, and more than once. */
bool hb_is_repeated_delay(const struct hb_brief *brief);
/* The finding behind the @extra_ns of Free that member @index has beyond its peers, or NULL. */
const struct hb_brief *hb_explain_lateness(const struct hb_race *race, uint32_t index,
					   double extra_ns);

static inline const struct hb_seat *hb_seat_of(const struct hb_race *race, size_t member)
{
	return &race->matching->seats.items[member];
}

/* NULL if no peer's call was found for it. */
static inline const struct hb_meeting *hb_meeting_of(const struct hb_race *race,
						     struct hb_arrival call)
{
	uint32_t meeting = hb_seat_of(race, call.member)->visits[call.call].meeting;

	return meeting == HB_NONE ? NULL : &race->matching->meetings.items[meeting];
}

static inline const struct hb_arrival *hb_arrivals_of(const struct hb_race *race,
						      const struct hb_meeting *meeting)
{
	return &race->matching->arrivals.items[meeting->first_arrival];
}

static inline const struct hb_call *hb_call_of(const struct hb_race *race,
					       struct hb_arrival arrival)
{
	return &race->members[arrival.member].calls.items[arrival.call];
}

static inline const struct hb_call_kind *hb_kind_of(const struct hb_race *race,
						    struct hb_arrival arrival)
{
	return &race->members[arrival.member].kinds.items[hb_call_of(race, arrival)->kind];
}

/* The part of a call with no work beside it. */
static inline int64_t hb_exposed_ns(const struct hb_race *race, struct hb_arrival arrival)
{
	const struct hb_call *call = hb_call_of(race, arrival);
	int64_t since_ns = arrival.call > 0 ? call[-1].end_ns : 0;

	return hb_min(hb_max(call->end_ns - since_ns - call->work_ns - call->free_ns, 0),
		      call->duration_ns);
}

static inline bool hb_is_matched(const struct hb_race *race, size_t member)
{
	return race->cluster->standings.items[member].nr_matched > 0;
}

static inline int hb_compare_doubles(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}
