/* The result of an analysis. Names point into the job, which must outlive the report. */
#pragma once
#include "core/job.h"
#include "core/plan.h"

/* Of its JSON. */
#define HB_REPORT_VERSION 1

enum hb_cause {
	HB_CAUSE_PREEMPTED,
	HB_CAUSE_INTERRUPT,
	HB_CAUSE_THROTTLED,
	HB_CAUSE_WAKEUP,
	HB_CAUSE_LOCK,
	HB_CAUSE_INPUT,
	HB_CAUSE_IO,
	HB_CAUSE_MEMORY,
	HB_CAUSE_SLEEP,
	HB_CAUSE_SYNC,
	HB_CAUSE_COPY,
	HB_CAUSE_QUEUE_FULL,
	HB_CAUSE_GC,
	HB_CAUSE_HOST_COMPUTE,
	HB_CAUSE_LAUNCH,
	HB_CAUSE_DEVICE_WAIT,
	HB_CAUSE_HOST,
	HB_CAUSE_UNKNOWN,
	HB_NR_CAUSES,
};

/* As JSON spells them. Ends with NULL. */
extern const char *const hb_cause_names[HB_NR_CAUSES + 1];

static inline const char *hb_cause_name(enum hb_cause cause)
{
	return hb_cause_names[cause];
}

/* Time by cause, where JSON holds it as one object. */
struct hb_causes {
	int64_t ns[HB_NR_CAUSES];
};

/* The work of the program and of its device, which no replay can take out. */
static inline bool hb_is_own_work(enum hb_cause cause)
{
	return cause == HB_CAUSE_HOST_COMPUTE || cause == HB_CAUSE_HOST ||
	       cause == HB_CAUSE_LAUNCH || cause == HB_CAUSE_QUEUE_FULL ||
	       cause == HB_CAUSE_DEVICE_WAIT;
}

/* Something else had the victim's CPU, which binding can change. */
static inline bool hb_is_collision(enum hb_cause cause)
{
	return cause == HB_CAUSE_PREEMPTED || cause == HB_CAUSE_INTERRUPT;
}

/* Why a part of Free is unknown. */
enum hb_blind_spot {
	HB_BLIND_LOST_EVENTS,
	HB_BLIND_OUTSIDE_TRACE,
	HB_BLIND_OFF_RECORD,
	HB_BLIND_UNMATCHED_THREAD,
	HB_BLIND_WAKER,
	HB_BLIND_KERNEL_THREAD,
	HB_BLIND_IDLE_CPU,
	HB_BLIND_NO_LAUNCH,
	HB_BLIND_NO_ENQUEUE,
	HB_BLIND_DEVICE_CLOCK,
	HB_BLIND_GRAPH_GAP,
	HB_NR_BLIND_SPOTS,
};

/* As JSON spells it. */
const char *hb_blind_spot_name(enum hb_blind_spot spot);

/* A thread's part in getting work onto a device. */
enum hb_role {
	HB_ROLE_NONE,
	HB_ROLE_MAIN,
	HB_ROLE_PRODUCER, /* enqueues, as autograd does */
	HB_ROLE_LAUNCH,
};

/* NULL for HB_ROLE_NONE. */
const char *hb_role_name(enum hb_role role);

/* A thread or an interrupt, as a report names it. Integers may be HB_UNKNOWN. */
struct hb_party {
	const char *name; /* NULL if there is no such party */
	enum hb_role role;
	const char *work; /* a kworker's function, or NULL */
	int64_t tid;
	int64_t ns_tid; /* known only in a container */
	int64_t irq;
	uint32_t thread;    /* in the trace, or HB_NONE */
	uint32_t interrupt; /* likewise */
};

#define HB_NOBODY                                 \
	((struct hb_party){ .tid = HB_UNKNOWN,    \
			    .ns_tid = HB_UNKNOWN, \
			    .irq = HB_UNKNOWN,    \
			    .thread = HB_NONE,    \
			    .interrupt = HB_NONE })

/* A part of a bubble, on the thread that held things up then. Names may be NULL. */
struct hb_hop {
	struct hb_range range;
	enum hb_cause cause;
	uint32_t lane;	 /* in the profile, or HB_NONE */
	uint32_t thread; /* in the trace, or HB_NONE; with neither, it is on the device */
	const char *victim;
	const char *culprit;
	const char *op;
	int cpu; /* or HB_UNKNOWN_CPU */
};

/* A stretch of Free, and the largest share of it. Names may be NULL. */
struct hb_bubble {
	struct hb_range range;
	uint32_t ended_by;     /* the task that starts at its end, or HB_NONE */
	uint32_t number;       /* in the whole report; 1 is the longest */
	bool is_clock_suspect; /* the time from launch to start cannot be trusted */
	enum hb_cause cause;
	int64_t cause_ns;
	const char *victim;
	const char *culprit;
	const char *op;
	uint32_t first_hop; /* its hops are in time order, and add up to it */
	uint32_t nr_hops;
};

struct hb_step {
	int64_t number;
	struct hb_range host;
	struct hb_range range; /* on the device */
	int64_t done_ns;       /* the end of its last busy task, or HB_UNKNOWN */
	int64_t free_ns;
};

/* How much shorter a run becomes. The device's work stays, so it comes out of Free or of waits. */
struct hb_gain {
	int64_t span_ns;
	int64_t steps_ns; /* in timed_steps */
	int64_t wait_ns;  /* how much longer it then waits for its peers; negative if less */
};

/* The runs that ties describe. Those between these two have one finding fixed. */
enum {
	HB_AS_RECORDED,
	HB_ALL_FIXED = 4,
};

/*
 * How a device's collectives depend on each other. One starts no more than slack_ns sooner than an
 * earlier one ends sooner. They are numbered as hb_collectives_on() gives them; the number after
 * the last is the end of the run. A variant has ties only for those where it differs from the
 * recording.
 */
struct hb_tie {
	int64_t to;
	int64_t back; /* how many collectives earlier; 0 for the start of the run */
	int64_t slack_ns;
	int64_t variant;
};

/* Computing, exposed communication and copies, and Free add up to the span; causes to Free. */
struct hb_device_report {
	const struct hb_profile *profile;
	uint32_t device; /* index in the profile */
	bool is_traced;
	bool is_among_peers;	/* its gains are those of a replay of the whole job */
	struct hb_range extent; /* from the start of its first window to the end of its last */
	int64_t span_ns;
	int64_t computing_ns;
	int64_t communication_ns;
	int64_t exposed_communication_ns; /* not overlapped by computing */
	int64_t exposed_copy_ns;	  /* on a GPU: overlapped by neither */
	int64_t free_ns;
	int64_t causes_ns[HB_NR_CAUSES];
	int64_t unknown_ns[HB_NR_BLIND_SPOTS]; /* these add up to that cause */
	int64_t replayed_span_ns;	       /* with nothing taken out: a check on the replay */
	struct hb_gain gain; /* from the fixes of all its findings but the program's own work */
	HB_VEC(struct hb_bubble) bubbles; /* in time order */
	HB_VEC(struct hb_hop) hops;	  /* only in a report for drawing */
	HB_VEC(struct hb_step) steps;
	struct hb_range timed_steps; /* this many whole steps, from which their mean is taken */
	int64_t nr_timed_steps;
	HB_VEC(struct hb_tie) ties; /* in order; only in a report for peers */
};

static inline const struct hb_device_clock *hb_clock_of(const struct hb_device_report *device)
{
	return &device->profile->devices.items[device->device].clock;
}

/* From 2% of the span, not counting gaps that the device leaves between tasks it already has. */
static inline bool hb_is_host_bound(const struct hb_device_report *device)
{
	return device->free_ns - device->causes_ns[HB_CAUSE_DEVICE_WAIT] > device->span_ns / 50;
}

/* Its peers have to keep up, so the gains of a device alone are upper bounds. */
static inline bool hb_has_peers(const struct hb_device_report *device)
{
	return device->communication_ns > 0;
}

/* Whether its gain for all fixes has something to show that may come from other ranks' fixes. */
static inline bool hb_gains_with_peers(const struct hb_device_report *device)
{
	return device->is_among_peers && (device->gain.span_ns > 0 || device->gain.steps_ns > 0);
}

static inline int64_t hb_free_after(const struct hb_device_report *device, struct hb_gain gain)
{
	return device->free_ns - gain.span_ns - gain.wait_ns;
}

/* The mean time of a step after @gain, or HB_UNKNOWN without steps. */
static inline int64_t hb_step_ns(const struct hb_device_report *device, struct hb_gain gain)
{
	if (device->steps.nr == 0)
		return HB_UNKNOWN;
	return (hb_range_ns(device->timed_steps) - gain.steps_ns) / device->nr_timed_steps;
}

/* From the end of the step before to that of @step, or HB_UNKNOWN. */
int64_t hb_period_ns(const struct hb_device_report *device, const struct hb_step *step);

/* Equal parts of a device's extent, which show how steady Free is where there are few steps. */
#define HB_NR_SLICES 16
struct hb_range hb_slice_of(const struct hb_device_report *device, int index);
int64_t hb_free_in(const struct hb_device_report *device, struct hb_range range);

/* The name of the host of @device, or NULL. */
const char *hb_host_of(const struct hb_job *job, const struct hb_device_report *device);

#define HB_MAX_CHAIN 8
#define HB_MAX_WORST_BUBBLES 3

/* What one finding was charged of one bubble. */
struct hb_bubble_share {
	uint32_t bubble; /* index in the device */
	int64_t ns;	 /* 0 in an unused entry */
};

/* What a fix adds to the others is reported when it is over so many times its gain alone. */
#define HB_JOINT_GAIN_FACTOR 2

struct hb_finding {
	enum hb_cause cause;
	uint32_t device; /* index in the report; HB_NONE without a profile */
	struct hb_party victim;
	struct hb_party culprit;	  /* of several with one name, the costliest */
	HB_VEC(uint32_t) culprit_threads; /* all of them, the costliest first */
	HB_VEC(uint32_t) culprit_interrupts;
	size_t nr_other_culprits; /* names that were too small to list alone */
	struct hb_party parent;	  /* what started short-lived culprits */
	const char *cgroup;	  /* the culprit's, or a throttled victim's; or NULL */
	const char *op;		  /* or NULL */
	const char *slow_call;	  /* a call of the runtime that fills much of worst, or NULL */
	int64_t slow_call_ns;
	bool has_many_ops; /* none has half of the time, so op is NULL */
	struct hb_cpuset cpus;
	int64_t count;
	int64_t cost_ns;       /* Free; without a profile, how long the victim was delayed */
	struct hb_gain gain;   /* from this fix alone; zero without a profile */
	bool is_replayed;      /* else its gain is only the Free charged to it */
	int variant;	       /* of its device's ties, that has it fixed; 0 if none does */
	bool is_stream_full;   /* of `queue_full`: launches were waiting for room on the device */
	int64_t joint_gain_ns; /* what it adds to the other fixes, if that is its main worth */
	int64_t sleeps_per_s;  /* of the victim of `wakeup`; else HB_UNKNOWN */
	struct hb_bubble_share worst_bubbles[HB_MAX_WORST_BUBBLES]; /* the largest first */
	struct hb_range worst;					    /* its longest single stretch */
	/* Who waited for whom there, from the thread that launches to the victim. */
	struct hb_party chain[HB_MAX_CHAIN];
	size_t chain_length;
	char *advice;
	/* Lines to paste into a shell: numbers and fixed words, never names from an input. */
	HB_VEC(char *) commands;
};

/* Start zeroed. */
struct hb_report {
	bool for_drawing; /* set by the caller, to have the hops */
	bool for_peers;	  /* likewise, to have the ties */
	HB_VEC(struct hb_device_report) devices;
	HB_VEC(struct hb_finding) findings;  /* the largest gain first */
	HB_VEC(struct hb_party) dispatchers; /* the job's threads in the trace */
	bool dispatchers_are_guessed;	     /* no profile, and no thread has a known name */
	struct hb_plan plan;		     /* empty without a trace */
};

/* The bubble with @number and its device, or NULL. */
const struct hb_bubble *hb_report_bubble(const struct hb_report *report, int64_t number,
					 const struct hb_device_report **device);

/* The largest gain first. */
void hb_sort_findings(struct hb_report *report);

void hb_finding_free(struct hb_finding *finding);
void hb_report_free(struct hb_report *report);
