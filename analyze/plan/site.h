/* What the stages of planning share. plan.c runs them in the order in which they are listed. */
#pragma once
#include "analyze/plan/lists.h"
#include "analyze/plan/plan.h"

/* Loads are in percent of one CPU. */
#define HB_FULL_LOAD 100
#define HB_BUSY_LOAD 50
/* From this load, a thread competes for its CPUs. */
#define HB_ACTIVE_LOAD 5

struct hb_site_rank;

/* A thread, a whole process outside the job, an IRQ or a workqueue. */
struct hb_mover {
	enum hb_move_kind kind;
	enum hb_move_role role;
	const char *name;
	uint32_t thread; /* or HB_NONE */
	int64_t irq;
	const struct hb_snapshot_irq *irq_facts;
	struct hb_site_rank *rank; /* NULL outside the job */
	struct hb_mover *twin;	   /* that is planned for in its place, or NULL */

	struct hb_cpuset old_cpus;
	struct hb_cpuset cpus;	      /* as planned so far */
	struct hb_cpuset allowed;     /* by its cpuset */
	struct hb_cpuset device_cpus; /* of a driver's part; empty if not known */
	int load;		      /* running or runnable */
	int home_cpu;		      /* where it spent most of that */
	int nr_cpus_used;
	int nr_old_cpus; /* these two for the job's hot threads */
	int nr_old_near_cpus;
	int share;	 /* how many CPUs its rank was given, if the plan rehoused that */
	int64_t harm_ns; /* as a culprit */

	bool is_hot;	 /* a device waits when it does */
	bool is_leaf;	 /* starts nothing, so it may be pinned */
	bool is_fixed;	 /* cannot or must not move */
	bool is_barred;	 /* by an option */
	bool is_assumed; /* old_cpus is a guess */
	bool is_exiled;	 /* sent to CPUs that no hot thread has */
	bool is_in_conflict;

	uint32_t finding; /* that its move is for, or HB_NONE */
	const char *reason;
	uint32_t move; /* in the plan, or HB_NONE */
};

/* A process that feeds devices, with its loader workers. */
struct hb_site_rank {
	int64_t number;
	int32_t pid;	       /* 0 if not known */
	struct hb_mover *lead; /* its main thread, or else its first hot one */
	HB_VEC(struct hb_mover *) movers;
	/* From hb_find_twins() on. */
	HB_VEC(struct hb_mover *) distinct; /* those with no twin */
	HB_VEC(struct hb_mover *) hot;

	struct hb_cpuset device_cpus; /* empty if not known */
	bool is_struck;		      /* by a culprit */
	int64_t slow_ns; /* the Free of its own work, which a bad layout makes slower */
	int64_t span_ns;
};

enum hb_remedy {
	HB_REMEDY_NONE,		/* it would follow the victim */
	HB_REMEDY_OWN_OVERHEAD, /* the culprit is the recorder */
	HB_REMEDY_MOVE_CULPRIT,
	HB_REMEDY_MOVE_VICTIM,
	HB_REMEDY_SPREAD, /* both are the job's */
};

/* One culprit of a finding. */
struct hb_conflict {
	uint32_t number; /* keeps the order of equals */
	uint32_t finding;
	uint32_t thread; /* the culprit as the trace has it: one of these is HB_NONE */
	uint32_t interrupt;
	struct hb_mover *victim;
	struct hb_mover *culprit; /* decides where that runs; NULL for a softirq or the like */
	enum hb_remedy remedy;
	bool is_leading; /* the costliest of its finding */
	bool is_tried;
	bool is_by_parent; /* the culprit is short-lived, and inherits its mask */
};

/* What a row of the plan's ranks stands for. */
struct hb_site_row {
	struct hb_site_rank *rank;
	const struct hb_device_report *device; /* NULL if it was not profiled */
};

struct hb_past_mask {
	struct hb_mover *mover;
	struct hb_cpuset cpus;
	const char *reason;
	uint32_t finding;
	int home_cpu;
	int share;
};

struct hb_site_cpu {
	int node;
	int next_sibling; /* a ring through the CPUs of its core */
	int load;	  /* of what the job's ranges do not cover */
};

/* The CPUs that the job cannot give up, by how hard it is pressed. */
struct hb_needs {
	struct hb_cpuset spared_cores; /* if its ranges keep a reserve, and room for their load */
	struct hb_cpuset squeezed_cores;
	struct hb_cpuset squeezed_cpus;

	/* What they hold for. */
	uint64_t version;
	const void *leaver; /* the mover or rank that does not count, or NULL */
	bool is_optional;
};

struct hb_site {
	struct hb_job *job;
	const struct hb_trace *trace;
	struct hb_report *report;
	struct hb_plan *plan;
	const struct hb_plan_options *options;
	int status; /* -ENOMEM once text could not be kept */

	struct hb_range window;
	struct hb_cpuset online;
	size_t nr_cpu_words; /* a mover's masks have nothing beyond these */
	struct hb_cpuset isolated;
	struct hb_cpuset recorded;
	struct hb_cpuset busy;	  /* with other work than that of the job's ranges */
	struct hb_cpuset hostile; /* to hot threads: what lives there stays */
	struct hb_cpuset refuge;  /* set aside for other programs to share */
	struct hb_cpuset given;	  /* set aside for one driver thread or one device's IRQs */
	struct hb_site_cpu cpus[HB_MAX_CPUS];
	int64_t spent_ns[HB_MAX_CPUS];	     /* see hb_follow_thread() */
	struct hb_lists processes;	     /* threads by pid */
	struct hb_lists namesakes;	     /* threads by name; those that outlived the window */
	HB_VEC(struct hb_cpuset) fired_cpus; /* by interrupt; empty until it is needed */

	HB_VEC(struct hb_mover *) movers;
	struct hb_map mover_by_id;
	struct hb_map is_mixed_process; /* by leader: it cannot be moved whole */
	HB_VEC(struct hb_site_rank *) ranks;
	HB_VEC(struct hb_site_rank *) rank_of_device; /* by the report's devices; may be NULL */
	HB_VEC(struct hb_site_row) rows;
	HB_VEC(struct hb_conflict) conflicts;
	uint32_t finding;		     /* being worked on, or HB_NONE */
	HB_VEC(struct hb_past_mask) history; /* of the open trials */
	int nr_trials;
	/* Names the state of the job's masks. No number is used for two states. */
	uint64_t version;
	uint64_t nr_versions;
	struct hb_needs needs; /* the last that were worked out */
	int64_t effort;	       /* masks looked at so far, at some 20 ns each */
	bool is_cut_short;     /* by a bound on the work */
};

/* The stages. */
void hb_survey_cpus(struct hb_site *site);
int hb_survey_threads(struct hb_site *site);
int hb_survey_ranks(struct hb_site *site);
int hb_survey_devices(struct hb_site *site);
int hb_find_conflicts(struct hb_site *site);
int hb_find_twins(struct hb_site *site);
void hb_survey_load(struct hb_site *site);
int hb_mend_layout(struct hb_site *site);
int hb_settle_conflicts(struct hb_site *site);
void hb_spread_exiles(struct hb_site *site);
void hb_follow_twins(struct hb_site *site);
int hb_list_moves(struct hb_site *site);
int hb_advise_binding(struct hb_site *site);
int hb_predict_plan(struct hb_site *site);

/* site.c: CPUs and notes. */
/* @cpus and their SMT siblings. */
struct hb_cpuset hb_cores_of(const struct hb_site *site, const struct hb_cpuset *cpus);
struct hb_cpuset hb_node_of(const struct hb_site *site, int cpu);
/* Text that the plan owns. */
const char *hb_site_text(struct hb_site *site, const char *format, ...) HB_PRINTF(2, 3);
/* If not, the plan will say that it was cut short. */
bool hb_has_effort_left(struct hb_site *site, int64_t limit);
/* @rank may be NULL. */
void hb_add_note(struct hb_site *site, enum hb_note_kind kind, const struct hb_site_rank *rank,
		 const char *text);

/* movers.c. These find or add a mover. */
int hb_thread_mover(struct hb_site *site, uint32_t thread, struct hb_mover **out);
/* That of the whole process of an outsider's @thread, if all its threads have one mask. */
int hb_outsider_mover(struct hb_site *site, uint32_t thread, struct hb_mover **out);
int hb_irq_mover(struct hb_site *site, int64_t irq, const char *name, struct hb_mover **out);
int hb_workqueue_mover(struct hb_site *site, const char *name, struct hb_mover **out);
/* NULL if it has none yet. */
struct hb_mover *hb_find_mover_as(const struct hb_site *site, enum hb_move_kind kind,
				  uint32_t thread);

static inline struct hb_mover *hb_find_mover(const struct hb_site *site, uint32_t thread)
{
	return hb_find_mover_as(site, HB_MOVE_THREAD, thread);
}

/* The main thread of process @pid, or HB_NONE. */
uint32_t hb_leader_of(const struct hb_site *site, int32_t pid);

/* Where a thread ran or waited to. The site's spent_ns is valid for these CPUs. */
struct hb_trail {
	struct hb_cpuset cpus;
	int64_t total_ns;
	int64_t nr_node_changes;
};
struct hb_trail hb_follow_thread(struct hb_site *site, uint32_t thread);

/* ranks.c */
struct hb_label hb_rank_title(const struct hb_site_rank *rank);
/* The CPUs of its hot threads together. */
struct hb_cpuset hb_rank_cpus(const struct hb_site_rank *rank);
/* The same, with those of its workers, its leaves and its other active threads. */
struct hb_cpuset hb_rank_range(const struct hb_site_rank *rank);
/* How many CPUs its threads that are confined to @cpus can keep busy. */
int hb_rank_demand(const struct hb_site_rank *rank, const struct hb_cpuset *cpus);

/* devices.c: the CPUs next to the device that the driver calls @id, or that is at @address. */
struct hb_cpuset hb_cpus_by_driver_id(const struct hb_site *site, int64_t id);
struct hb_cpuset hb_cpus_by_address(const struct hb_site *site, const char *address);

/* layout.c */
bool hb_has_fixed_thread(const struct hb_site_rank *rank);
/* Fewer CPUs would make its hot threads collide, or pin its main thread, where they did not. */
int hb_fewest_for_rank(const struct hb_site_rank *rank);
/* Gives all its threads one range. A leaf thread that had a CPU of its own gets one again. */
void hb_rehouse(struct hb_site *site, struct hb_site_rank *rank, const struct hb_cpuset *cpus,
		const char *reason);
/* Adds CPUs to the mask of @crowded and its like. Returns whether each now has one. */
bool hb_widen_rank(struct hb_site *site, struct hb_mover *crowded, const char *reason);

/* sharing.c */
void hb_check_sharing(struct hb_site *site, const struct hb_site_rank *rank);
int hb_part_ranks(struct hb_site *site, struct hb_site_rank *victim, struct hb_site_rank *culprit);

/* conflicts.c */
/* Where the culprit will run. */
struct hb_cpuset hb_culprit_cpus(const struct hb_site *site, const struct hb_conflict *conflict);
bool hb_is_settled(const struct hb_site *site, const struct hb_conflict *conflict);

/* room.c */
/* What the CPUs are wanted for. */
struct hb_wish {
	const struct hb_mover *mover;
	int count;
	struct hb_cpuset avoided;
	bool is_for_rank;  /* the whole rank of the mover leaves its old CPUs */
	bool is_optional;  /* so no rule is bent, and no thread squeezed, for it */
	bool keeps_ranges; /* takes nothing from the job, and so changes nothing */
};

/* Up to count CPUs that no other hot thread has, once it has taken them out of their masks. */
struct hb_cpuset hb_find_room(struct hb_site *site, const struct hb_wish *wish);
/* The CPUs of all hot threads. */
struct hb_cpuset hb_hot_cpus(const struct hb_site *site);
/* Whether its main thread has no CPU next to its device. */
bool hb_is_far(const struct hb_site_rank *rank);
/*
 * The CPUs next to its device, or next to its rank if that is far: one thread should not leave the
 * rest. Empty if that is not known, or if its cpuset has none of them.
 */
struct hb_cpuset hb_near_cpus(const struct hb_site *site, const struct hb_mover *mover);
/* Whether @mover is of the job, and stays where it is while @wish is met. */
bool hb_is_in_the_way(const struct hb_wish *wish, const struct hb_mover *mover);
/* Gives a hot thread CPUs of its own. Returns whether it could. */
bool hb_set_apart(struct hb_site *site, struct hb_mover *mover, const struct hb_cpuset *avoided,
		  const char *reason);
/* The fewest CPUs that it may be left with: what it starts would inherit a pin. */
int hb_fewest_cpus(const struct hb_mover *mover);

/* needs.c: those of the threads in the way of @wish. Valid until the next call. */
const struct hb_needs *hb_find_needs(struct hb_site *site, const struct hb_wish *wish);

/* seats.c */
/* Keeps to its cpuset, and leaves a fixed mover alone. */
void hb_assign(struct hb_site *site, struct hb_mover *mover, const struct hb_cpuset *cpus,
	       const char *reason);
/* The same, for the threads of its rank that have its mask too. */
void hb_assign_alike(struct hb_site *site, struct hb_mover *mover, const struct hb_cpuset *cpus,
		     const char *reason);

/* As many hot threads as can be, each on a CPU of its own. */
struct hb_seating {
	struct hb_site *site;
	int nr_seated;
	struct hb_cpuset taken;
	struct hb_cpuset tried;
	const struct hb_mover *holders[HB_MAX_CPUS]; /* of the taken */
};

/* With a @wish, only those in its way. */
void hb_seat_all(struct hb_site *site, const struct hb_wish *wish, struct hb_seating *out);
/* Whether as many can be seated without @lost. */
bool hb_can_spare(struct hb_seating *seating, const struct hb_cpuset *lost);

struct hb_trial {
	size_t nr_changes;
	uint64_t version;
	int nr_seated;
};

struct hb_trial hb_begin_trial(struct hb_site *site);
/* Takes back the assignments since, unless it @has_worked and unseated nobody. Says which. */
bool hb_end_trial(struct hb_site *site, struct hb_trial trial, bool has_worked);

/* exile.c: sends a culprit away from all hot threads, and from @avoided. */
int hb_exile(struct hb_site *site, struct hb_mover *mover, const struct hb_cpuset *avoided,
	     const char *reason);
