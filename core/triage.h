/* The verdict on a job's logs. It borrows strings from the evidence, which must outlive it. */
#pragma once
#include "core/evidence.h"

enum hb_outcome {
	HB_OUTCOME_UNKNOWN,
	HB_OUTCOME_HEALTHY,
	HB_OUTCOME_SLOW,
	HB_OUTCOME_HUNG,
	HB_OUTCOME_FAILED,
};

/* TorchElastic's classes of error. */
enum hb_error_class {
	HB_CLASS_UNKNOWN,
	HB_CLASS_USER,		 /* bad launch arguments, or a worker's failure */
	HB_CLASS_PLATFORM,	 /* the agent's own */
	HB_CLASS_INFRASTRUCTURE, /* outside both */
};

/* A culprit or a victim. Numbers may be HB_UNKNOWN, and strings other than cause NULL. */
struct hb_involved {
	uint32_t process; /* or HB_NONE */
	int64_t rank;
	int64_t local_rank;
	const char *host;
	int64_t pid;
	const char *cause;
	int64_t exit_code;
	int64_t signal;
	const char *traceback;
	const char *stopped_in; /* a MindSpore phase */
	struct hb_place place;
	bool is_inferred; /* from what is missing from the logs, not from a line in them */
};

struct hb_log_finding {
	enum hb_weight {
		HB_WEIGHT_PROOF, /* of the verdict */
		HB_WEIGHT_WARNING,
		HB_WEIGHT_NOTE,
	} weight;
	const char *kind;
	const char *text;
	struct hb_place place;
	const char *quote; /* or NULL */
};

/* Start zeroed. Its text is as the logs have it: escape it for a terminal. */
struct hb_triage {
	enum hb_outcome outcome;
	enum hb_error_class error_class;
	const char *cause;
	const char *summary;
	int64_t attempt;
	HB_VEC(struct hb_involved) culprits;
	HB_VEC(struct hb_involved) victims;
	HB_VEC(struct hb_log_finding) findings; /* by weight */
	HB_VEC(const char *) next_steps;
	struct hb_names texts;
};

void hb_triage_free(struct hb_triage *triage);

const char *hb_outcome_name(enum hb_outcome outcome);
/* NULL if unknown. */
const char *hb_error_class_name(enum hb_error_class error_class);
/* "SIGKILL", by Linux's numbers, or "signal 40". */
struct hb_label hb_signal_name(int64_t number);
/* "rank 3 on node-a (pid 5277)", or as much of that as is known. */
struct hb_label hb_involved_title(const struct hb_involved *party);
/* @ranks are sorted: "rank 4", "ranks 0-3, 7". A long list ends in "...". */
struct hb_label hb_ranks_label(const int64_t *ranks, size_t nr_ranks);
