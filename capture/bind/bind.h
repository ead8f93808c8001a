/* Applies a plan to this host, all of it or none, and takes it back. */
#pragma once
#include "core/plan.h"

struct hb_id_change {
	int64_t old_id;
	int64_t new_id;
};

struct hb_bind_options {
	const char *plan_path;
	const char *state_path;	 /* where the old masks are saved */
	bool trusts_host;	 /* for a plan that does not name its host */
	HB_VEC(int64_t) skipped; /* numbers of moves, from 1 */
	HB_VEC(struct hb_id_change) id_changes;
};

/* What became of one move. */
struct hb_move_outcome {
	enum {
		HB_OUTCOME_GONE,
		HB_OUTCOME_SKIPPED,
		HB_OUTCOME_DONE,
	} status;
	int64_t id; /* the tid or IRQ number that it has now */
};

/*
 * Call it before the plan is read, to apply or undo it. The lock is on the plan, as the state file
 * is replaced when it grows, and lasts until the process ends. No stranger's link is followed.
 */
int hb_bind_lock(const char *plan_path, struct hb_error *err);

/* @outcomes has room for one for each move. After a failure, the host is as it was. */
int hb_bind_apply(const struct hb_plan *plan, const struct hb_bind_options *options,
		  struct hb_move_outcome *outcomes, struct hb_warnings *warnings,
		  struct hb_error *err);

struct hb_undo_tally {
	int64_t nr_restored;
	int64_t nr_gone;
	int64_t nr_heirs; /* started since, with a planned mask */
};

/* Needs only the saved masks, and removes them once all are back. */
int hb_bind_undo(const struct hb_bind_options *options, struct hb_undo_tally *out,
		 struct hb_warnings *warnings, struct hb_error *err);
