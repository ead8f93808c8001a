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

/* Of the move at @first and of those like it that follow. Sets *@nr to how many that makes. */
struct hb_sentence hb_moves_title(enum hb_lang lang, const struct hb_plan *plan, size_t first,
				  size_t *nr);
/* In English, for hb_word(). */
const char *hb_plan_why_empty(const struct hb_plan *plan);

/* The map has a character for each CPU: one of these, a rank's, or a small letter for others. */
#define HB_MARK_IDLE '.'
#define HB_MARK_CLASH '*'
void hb_plan_draw(const struct hb_plan *plan, bool is_after, char marks[HB_MAX_CPUS]);
/* Gives @take the legend of two such maps. */
void hb_plan_list_marks(enum hb_lang lang, const struct hb_plan *plan, const char *before,
			const char *after,
			void (*take)(void *sink, const char *mark, const char *meaning),
			void *sink);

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
