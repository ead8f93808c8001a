/* What long work is busy with, for a display that asks now and then. Any thread may call these. */
#pragma once
#include "core/base.h"

/* Of the stages that are open, the one that began last is shown. */
struct hb_progress_stage {
	const char *doing;   /* a literal, such as "reading the trace" */
	int64_t total_bytes; /* that it will read, or 0 */
	size_t nr_items;     /* or 0 */

	int64_t bytes_before;
	size_t nr_items_done;
	struct hb_progress_stage *outer;
};

struct hb_progress {
	const char *doing;
	int64_t nr_bytes; /* read from files in this stage */
	int64_t total_bytes;
	size_t nr_items_done;
	size_t nr_items;
};

/* Opens a stage until the end of the enclosing block. Takes an initialiser for its first fields. */
#define HB_PROGRESS(...)                                                              \
	struct hb_progress_stage hb_stage_                                            \
		__attribute__((cleanup(hb_progress_end))) = { .doing = __VA_ARGS__ }; \
	hb_progress_begin(&hb_stage_)

void hb_progress_begin(struct hb_progress_stage *stage);
void hb_progress_end(struct hb_progress_stage *stage);

void hb_progress_add_bytes(int64_t nr_bytes);
/* Counts towards the latest stage that has items. */
void hb_progress_add_item(void);

/*
 * @listen hears when the first stage opens and when the last one ends. Nothing is printed while a
 * stage is open, so that is when a display may use the terminal. Call before any stage.
 */
void hb_progress_listen(void (*listen)(bool is_busy));

/* Returns false if no stage is open. */
bool hb_progress_now(struct hb_progress *out);
