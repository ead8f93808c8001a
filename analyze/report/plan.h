/* A plan, written out. It may come from a file, so all of its text is treated as foreign. */
#pragma once
#include "analyze/report/lang.h"
#include "core/plan.h"

#include <stdio.h>

/* The moves, the map, the prediction and the notes. */
void hb_plan_write_text(const struct hb_plan *plan, FILE *out);
/* Who uses each CPU, before and after. */
void hb_plan_write_map(const struct hb_plan *plan, FILE *out);
/* These two go at the end of a report. */
void hb_plan_write_bad_bindings(enum hb_lang lang, const struct hb_plan *plan, FILE *out);
void hb_plan_write_summary(enum hb_lang lang, const struct hb_plan *plan, const char *path,
			   FILE *out);

struct hb_label hb_plan_rank_title(enum hb_lang lang, const struct hb_plan_rank *rank);

/* A lasting form of a plan, for the next launch. */
struct hb_plan_form {
	const char *name;
	const char *summary;
	/* Returns whether it says anything about the plan's moves. Warns of those it leaves out. */
	bool (*write)(const struct hb_plan *plan, FILE *out, struct hb_warnings *warnings);
};

/* Ends with a NULL name. */
extern const struct hb_plan_form hb_plan_forms[];

/* plan_script.c has the first of them, and what the others borrow from it. */
bool hb_plan_write_script(const struct hb_plan *plan, FILE *out, struct hb_warnings *warnings);

/* The rank number, to a shell that a launcher started. */
#define HB_SHELL_RANK \
	"${RANK:-${RANK_ID:-${SLURM_PROCID:-${OMPI_COMM_WORLD_RANK:-${LOCAL_RANK:-}}}}}"
/* Prints the pattern for @rank in a `case` on that; or else a comment, and returns false. */
bool hb_plan_put_case(const struct hb_plan *plan, const struct hb_plan_rank *rank,
		      const char *indent, FILE *out);
