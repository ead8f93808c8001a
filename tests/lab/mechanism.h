/* How each kind of fault is brought about. */
#pragma once
#include "job.h"

/* Who strikes, and when. */
enum lab_site {
	LAB_BETWEEN_OPS, /* the producer, before the call's op begins */
	LAB_IN_OP,	 /* the producer, as the op begins */
	LAB_IN_VICTIM,	 /* the victim, as its part of the call begins */
};

/* Every function is optional. All but strike() are called for a fixed fault too. */
struct lab_mechanism {
	/* Gives the @index-th call to put before the fault's op, or false. The first is struck. */
	bool (*add_call)(const struct lab_fault *fault, const struct lab_run *run, size_t index,
			 struct lab_call *out);
	size_t state_size; /* of fault->state, which starts zeroed; it calls for stop() */
	/* Before the job's threads exist. stop() follows, after a failure too. */
	int (*start)(struct lab_fault *fault, struct lab_run *run, struct hb_error *err);
	void (*begin_step)(struct lab_fault *fault, struct lab_job *job, struct lab_step *step);
	enum lab_site site;
	void (*strike)(struct lab_fault *fault, struct lab_job *job, struct lab_call *call);
	int (*stop)(struct lab_fault *fault, struct hb_error *err);
};

extern const struct lab_mechanism lab_intrusion;			/* intruder.c */
extern const struct lab_mechanism lab_loader, lab_chain;		/* loader.c */
extern const struct lab_mechanism lab_mutex, lab_gil;			/* lock.c */
extern const struct lab_mechanism lab_interrupts;			/* interrupts.c */
extern const struct lab_mechanism lab_disk;				/* disk.c */
extern const struct lab_mechanism lab_quota, lab_reclaim;		/* cgroup.c */
extern const struct lab_mechanism lab_poller;				/* poller.c */
extern const struct lab_mechanism lab_churn, lab_sync, lab_short_queue; /* pipeline.c */
/* pause.c */
extern const struct lab_mechanism lab_nothing, lab_slow_op, lab_gc, lab_sleep, lab_copy,
	lab_slow_start, lab_device_wait;
