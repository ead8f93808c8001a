/*
 * A binding plan for one host: `advise` makes it and `bind` applies it. Integers that are not
 * known are HB_UNKNOWN, and strings NULL. Sets of CPUs are kernel lists. docs/bind.md has the keys.
 */
#pragma once
#include "core/cpuset.h"
#include "core/snapshot.h"

#define HB_PLAN_VERSION 1

enum hb_move_kind {
	HB_MOVE_INVALID,
	HB_MOVE_THREAD,
	HB_MOVE_PROCESS, /* all of its threads; moves of single ones come after it */
	HB_MOVE_IRQ,
	HB_MOVE_WORKQUEUE,
};

/* As JSON spells them. */
extern const char *const hb_move_kind_names[];

/* What the moved thing is to the job. */
enum hb_move_role {
	HB_AS_OTHER, /* a service, another tenant, or an IRQ that is no accelerator's */
	HB_AS_MAIN,
	HB_AS_LAUNCH,
	HB_AS_AUTOGRAD,
	HB_AS_RELEASE,
	HB_AS_WORKER, /* of the data loader */
	HB_AS_HELPER, /* any other thread of a rank */
	HB_AS_DRIVER, /* an accelerator's kernel thread, workqueue or IRQ */
};

/* Whether it belongs to a rank. */
static inline bool hb_is_in_job(enum hb_move_role part)
{
	return part != HB_AS_OTHER && part != HB_AS_DRIVER;
}

struct hb_move {
	enum hb_move_kind kind;
	const char *name;
	int64_t tid; /* of a process, its main thread's */
	int64_t irq;
	const char *cpus;
	const char *old_cpus;
	const char *reason;
	const char *compromise; /* what speaks against it, or NULL */
	enum hb_move_role role;
	int64_t rank;

	/* For finding it again. */
	int64_t pid;
	int64_t ns_tid;
	int64_t start_ticks;
	const char *accelerator; /* the PCI address of an IRQ's owner */
	int64_t ordinal;	 /* of an IRQ, among that owner's of its name */
	bool has_namesakes;	 /* which the plan does not move with it */
};

/* A process that moves or ranks refer to, and how to know it after a restart. */
struct hb_plan_process {
	int64_t pid;
	const char *name;
	int64_t ns_pid;
	int64_t pid_namespace;
	int64_t start_ticks;
	const char *cpus;	   /* of its main thread, as recorded */
	int64_t worker_of;	   /* the pid of its rank, if it is a loader worker */
	const char *rank_settings; /* as hb_rank_settings() gives them */
	const char *witness;	   /* the name of a thread that only such a process has */
	const char *cgroup;
	bool is_fork; /* has its parent's name */
	bool is_kernel;
};

/* One device, or a rank that was not profiled. */
struct hb_plan_rank {
	int64_t rank;
	int64_t pid;
	const char *device_kind; /* "NPU", "GPU" or "TPU" */
	int64_t device;		 /* as in the profile */
	int64_t visible_device;	 /* as its process counts */
	int64_t host_device;	 /* as the driver counts */
	const char *device_cpus;
	const char *old_cpus; /* of its dispatch threads together */
	const char *cpus;
	int64_t span_ns;
	int64_t free_ns;
	int64_t step_ns;
	int64_t predicted_span_ns;
	int64_t predicted_free_ns;
	int64_t predicted_step_ns;
	bool has_peers;
};

struct hb_plan_node {
	int64_t node;
	const char *cpus;
};

enum hb_note_kind {
	HB_NOTE_OTHER,
	HB_NOTE_ASSUMED,
	HB_NOTE_LEFT,
	/* Bad bindings. */
	HB_NOTE_SHARED_CORES,
	HB_NOTE_INHERITED_MASK,
	HB_NOTE_FAR,
	HB_NOTE_WANDERING,
	HB_NOTE_ISOLATED_RANGE,
};

extern const char *const hb_note_kind_names[];

struct hb_plan_note {
	enum hb_note_kind kind;
	int64_t rank;
	const char *text;
};

static inline bool hb_is_bad_binding(const struct hb_plan_note *note)
{
	return note->kind >= HB_NOTE_SHARED_CORES;
}

struct hb_plan_host {
	const char *name;
	const char *boot_id;
	const char *cpus; /* online */
	const char *isolated_cpus;
	int64_t last_start_ticks; /* no thread of the recording started later */
};

/* Start zeroed. */
struct hb_plan {
	int64_t schema;
	const char *format;
	struct hb_plan_host host;
	int64_t span_ns; /* these four are sums over the ranks */
	int64_t free_ns;
	int64_t predicted_span_ns;
	int64_t predicted_free_ns;
	HB_VEC(struct hb_move) moves; /* in the order in which to apply them */
	HB_VEC(struct hb_plan_note) notes;
	HB_VEC(struct hb_plan_rank) ranks;
	HB_VEC(struct hb_plan_process) processes;
	HB_VEC(struct hb_plan_node) nodes;

	struct hb_names strings; /* owns every string above but constants */
};

void hb_plan_free(struct hb_plan *plan);

/* Refuses to replace a file that is not a plan. */
int hb_plan_write(struct hb_plan *plan, const char *path, struct hb_error *err);
/* Each move then has a kind, a name, CPUs and its id. Free @plan on failure too. */
int hb_plan_read(const char *path, struct hb_plan *plan, struct hb_error *err);

/* NULL if the plan does not describe it. */
const struct hb_plan_process *hb_plan_process(const struct hb_plan *plan, int64_t pid);

static inline bool hb_moves_threads(const struct hb_move *move)
{
	return move->kind == HB_MOVE_THREAD || move->kind == HB_MOVE_PROCESS;
}

/* "thread acl_thread (185)", safe for a terminal. */
struct hb_label hb_move_title(const struct hb_move *move);

/* Whether it can stand for a directory under /sys. */
bool hb_is_workqueue_name(const char *name);
