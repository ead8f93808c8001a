/* What the rules share while they judge one attempt of a job. */
#pragma once
#include "analyze/triage/triage.h"

#include <inttypes.h>

/* As Linux numbers them, whatever system reads the logs. */
enum {
	HB_SIGABRT = 6,
	HB_SIGKILL = 9,
	HB_SIGSEGV = 11,
	HB_SIGTERM = 15
};

enum hb_bearing {
	HB_BEARING_NONE,
	HB_BEARING_FAULT,      /* of the process itself */
	HB_BEARING_HOST_FAULT, /* of its host, whichever process reports it */
	HB_BEARING_WAIT,       /* for others, in vain */
	HB_BEARING_ECHO,       /* of trouble elsewhere */
};

struct hb_meaning {
	enum hb_bearing bearing;
	enum hb_error_class error_class;
	const char *cause;
	const char *what;   /* completes "rank 3 ..." */
	const char *advice; /* or NULL */
};

/* What one process's clues add up to. */
struct hb_standing {
	bool is_present; /* in the attempt being judged */
	bool is_named;	 /* else it stands for unattributed lines, or a launcher */
	bool is_culprit;
	bool is_ahead; /* waits in a collective that another has not reached */
	int64_t seat;  /* its rank; with one agent and no ranks, its local rank */
	size_t first_clue;
	size_t nr_clues;
	const struct hb_clue *wait; /* its first, or NULL */
	const struct hb_clue *exit;
	const struct hb_lifetime *lifetime;
	const struct hb_fault *fault; /* set once the case is decided */
};

/* Something that could have ended the job. */
struct hb_fault {
	enum hb_strength {
		HB_STRENGTH_KERNEL,
		HB_STRENGTH_SIGNAL,
		HB_STRENGTH_STATED,
		HB_STRENGTH_WEAK, /* an exit status, or a traceback that may have been survived */
	} strength;
	uint32_t process; /* or HB_NONE */
	hb_name host;
	struct hb_meaning meaning;
	const struct hb_clue *clue;
	struct hb_stamp local_time;
	struct hb_stamp epoch_time;
	bool is_inferred;
};

struct hb_case {
	const struct hb_evidence *evidence;
	struct hb_triage *triage;
	struct hb_stamp since;
	int64_t attempt;
	int status; /* turns -ENOMEM when an addition fails, so that rules need not check each */

	struct hb_standing *standings;		  /* by process */
	const struct hb_clue *first[HB_NR_SIGNS]; /* of this attempt, or NULL */
	int64_t nr_ranks;			  /* at least */
	struct hb_map process_by_seat;
	bool has_trouble;
	bool has_survivor; /* of a traceback */
	bool has_unattributed_wait;
	HB_VEC(struct hb_fault) faults;
};

typedef HB_VEC(int64_t) hb_ranks;

#define HB_EACH_PROCESS(process, case_)                                                  \
	for (uint32_t process = 0; process < (case_)->evidence->processes.nr; process++) \
		if ((case_)->standings[process].is_present)

/* Appends to a vector, or marks the case as out of memory. */
#define HB_CASE_PUSH(case_, vec, ...)              \
	do {                                       \
		if (HB_PUSH(vec, __VA_ARGS__) < 0) \
			(case_)->status = -ENOMEM; \
	} while (0)

/* meanings.c */
const struct hb_meaning *hb_meaning_of(enum hb_sign sign);
struct hb_meaning hb_meaning_of_exit(struct hb_case *case_, int64_t code);
/* Sets *@is_of_process if the pid on the line is the one at fault, and not a bystander's. */
struct hb_meaning hb_meaning_of_event(struct hb_case *case_, const struct hb_clue *event,
				      bool *is_of_process);

/* case.c */
int hb_case_open(struct hb_case *case_);
void hb_case_close(struct hb_case *case_);
/* Whether it shows a failure, wherever that began. A traceback alone does not. */
bool hb_is_trouble(const struct hb_clue *clue);
/* The clue of @process with @sign that says most, or NULL. */
const struct hb_clue *hb_clue_of(const struct hb_case *case_, uint32_t process, enum hb_sign sign);
/* A signal, a cancellation or a time limit that came from outside the job, or NULL. */
const struct hb_clue *hb_outside_stop(const struct hb_case *case_);
/* A clue that some process gave up waiting, or NULL. */
const struct hb_clue *hb_first_timeout(const struct hb_case *case_);
struct hb_involved hb_involved_as(const struct hb_case *case_, uint32_t process);
struct hb_label hb_title_of(const struct hb_case *case_, uint32_t process);
/* Sorts @ranks too. */
struct hb_label hb_ranks_text(hb_ranks *ranks);

/* words.c */
/* Text that lasts as long as the verdict. */
const char *hb_keep(struct hb_case *case_, const char *format, ...) HB_PRINTF(2, 3);
/* Gives true, for a rule to return. */
bool hb_decide(struct hb_case *case_, enum hb_outcome outcome, enum hb_error_class error_class,
	       const char *cause, const char *format, ...) HB_PRINTF(5, 6);
void hb_point_at(struct hb_case *case_, enum hb_weight weight, const char *kind,
		 struct hb_place place, const char *format, ...) HB_PRINTF(5, 6);
/* A finding that quotes the line of @clue. */
void hb_cite(struct hb_case *case_, enum hb_weight weight, const char *kind,
	     const struct hb_clue *clue, const char *format, ...) HB_PRINTF(5, 6);
/* NULL adds nothing. @step must outlive the verdict. */
void hb_advise_step(struct hb_case *case_, const char *step);
void hb_blame_party(struct hb_case *case_, struct hb_involved party, const char *cause,
		    struct hb_place place, bool is_inferred);
/* "rank 3 on node-a (pid 5277)" for one culprit, and "ranks 6-7" for several. */
struct hb_label hb_culprits_text(struct hb_case *case_);

/* Rules. Each returns whether it decided the case. */
/* Adds to the faults; it decides only where there are no logs but the kernel's. */
bool hb_weigh_kernel_events(struct hb_case *case_);
bool hb_judge_faults(struct hb_case *case_);
bool hb_judge_weak_faults(struct hb_case *case_);
bool hb_judge_network(struct hb_case *case_);
bool hb_judge_absentees(struct hb_case *case_);
bool hb_judge_lost_workers(struct hb_case *case_);
bool hb_judge_collectives(struct hb_case *case_);
bool hb_judge_outside_stop(struct hb_case *case_);
bool hb_judge_launcher(struct hb_case *case_);
bool hb_judge_waits(struct hb_case *case_);
bool hb_judge_missing_exits(struct hb_case *case_);
bool hb_judge_slow(struct hb_case *case_);

/* This comes before the rules. */
void hb_gather_faults(struct hb_case *case_);

/* These come after. */
void hb_list_victims(struct hb_case *case_);
void hb_cite_stops(struct hb_case *case_);
void hb_check_launcher(struct hb_case *case_);
void hb_check_transports(struct hb_case *case_);
void hb_check_fabrics(struct hb_case *case_);
void hb_advise_settings(struct hb_case *case_);

/* A helper process can log an init too, and has no phases. */
bool hb_is_working(const struct hb_case *case_, const struct hb_lifetime *lifetime);
/* Whether a dump shows a host of several devices with no links between them. */
bool hb_is_linkless_host(const struct hb_evidence *evidence);
/* Whether a library's path, such as "NVL" or "PIX", is over the devices' own links. */
bool hb_is_direct_path(const char *path);
/* The transport of @process if it uses a RoCE port in a job that otherwise uses InfiniBand. */
const struct hb_transport *hb_odd_port_of(const struct hb_case *case_, uint32_t process);
