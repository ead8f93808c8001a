/* Compares the ranks of a job: who holds the others up, why, and at what cost. */
#pragma once
#include "analyze/ranks/match.h"

enum hb_slowness {
	HB_SLOW_HOST,	 /* its device sits idle more than its peers' */
	HB_SLOW_DEVICE,	 /* as many tasks take longer */
	HB_SLOW_WORK,	 /* it has more tasks than its peers */
	HB_SLOW_LINK,	 /* its transfers take longer */
	HB_SLOW_UNKNOWN, /* it has no profile */
};

/* As JSON spells it. */
const char *hb_slowness_name(enum hb_slowness kind);

/* What a replay of the whole job says of one fault. These are shares of the job's time. */
struct hb_toll {
	double cost; /* if it were the only fault */
	double gain; /* from putting right this one alone; negative if that was not replayed */
};

struct hb_slow_rank {
	enum hb_slowness kind;
	uint32_t member;  /* HB_NONE if it has no profile */
	uint32_t witness; /* itself, or a member that met it */
	int64_t rank;
	struct hb_toll toll;
	bool is_tentative; /* there are too few steps to show that it lasts */
	/* In a step, beyond its peers: means over the steps that were compared. */
	int64_t extra_work_ns;
	int64_t extra_free_ns;
	int64_t own_ns; /* its work and Free together */
	int64_t nr_steps;
	int64_t nr_late_steps;
	int64_t times_last;
	const struct hb_brief *why; /* of a slow host, or NULL */
};

struct hb_slow_link {
	uint32_t team;
	const char *medium;    /* or NULL */
	HB_VEC(int64_t) ranks; /* of the team, or at the link's two ends; in order */
	double ratio;	       /* of its time to that of its like */
	int64_t culprit; /* the one rank that it shares with other slow links, or HB_UNKNOWN */
	struct hb_toll toll;
};

/* What a fix on one member gives back once its peers have their say. */
struct hb_job_gain {
	int64_t span_ns;
	double share;	  /* of a step */
	bool is_replayed; /* else it is an upper bound */
};

struct hb_job_finding {
	uint32_t member;
	uint32_t order; /* by rank, then as the member has them */
	const struct hb_brief *brief;
	struct hb_job_gain gain;
};

struct hb_standing {
	int64_t nr_matched; /* of its calls */
	int64_t times_last;
	int64_t waited_ns;
	int64_t caused_ns; /* the waits of others that began with it, however they were passed on */
	int64_t margins_ns;			 /* by how much it was last, in all */
	struct hb_job_gain gains[HB_MAX_BRIEFS]; /* by finding */
	struct hb_job_gain all_fixed;		 /* with every member's fixes */
	int64_t joint_ns;			 /* what its own fixes add to that */
};

/* Start zeroed, and release with hb_cluster_free(). It borrows the summary. */
struct hb_cluster {
	const struct hb_summary *summary;
	struct hb_matching matching;
	HB_VEC(struct hb_standing) standings; /* by member */
	HB_VEC(struct hb_slow_rank) slow;     /* the costliest first */
	HB_VEC(struct hb_slow_link) slow_links;
	HB_VEC(struct hb_job_finding) findings; /* the largest gain first */
	HB_VEC(int64_t) missing_ranks;
	int64_t cheap_rank; /* one that stands out by far, but costs too little; or HB_UNKNOWN */
	int64_t step_ns;    /* or HB_UNKNOWN */
	int64_t nr_steps;   /* that all ranks captured; 0 if they are not marked */
	double gain;	    /* from putting right every slow rank and link */
	double fixes_gain;  /* from every finding of every rank */
	double waiting;	    /* the share of their time that ranks spend held up by each other */
};

int hb_compare_ranks(const struct hb_summary *summary, struct hb_cluster *out,
		     struct hb_warnings *warnings);
void hb_cluster_free(struct hb_cluster *cluster);

/* "ranks 2-7,9", from ranks in order; "3 devices" if they are not known. */
struct hb_label hb_describe_ranks(const int64_t *ranks, size_t nr);

/* Whether any ranks could be compared. */
static inline bool hb_has_meetings(const struct hb_cluster *cluster)
{
	return cluster->matching.meetings.nr > 0;
}

/* The job's step time after @gain, or HB_UNKNOWN. */
static inline int64_t hb_job_step_ns(const struct hb_cluster *cluster, double gain)
{
	return cluster->step_ns == HB_UNKNOWN || gain < 0
		       ? HB_UNKNOWN
		       : (int64_t)((double)cluster->step_ns * (1 - gain));
}

/* Makes the gains in @report, whose devices are the summary's members, those of the whole job. */
void hb_apply_job_gains(const struct hb_cluster *cluster, struct hb_report *report);
/* The same, from a report made for_peers, where nothing else is wanted of the comparison. */
int hb_price_among_peers(const struct hb_job *job, struct hb_report *report);
