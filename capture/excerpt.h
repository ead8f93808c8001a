/*
 * Cuts a spool to a span of time, event by event. Whole pages would not do: a quiet CPU's page
 * covers minutes, and a reader takes a CPU that shows no switch to have had none.
 */
#pragma once
#include "capture/spool.h"

struct hb_excerpt {
	struct hb_range window;
	size_t page_size;
	size_t data_at; /* in a page; kbuffer_start_of_data() would skip a time at its start */
	struct kbuffer *page;
	/* Inside the window, by the pages' own marks. HB_UNKNOWN if one of those has no count. */
	int64_t nr_lost[HB_MAX_CPUS];
	int64_t nr_gaps;
};

/* @header_page is the kernel's description of a page. Release with hb_excerpt_free(). */
int hb_excerpt_new(const char *header_page, size_t page_size, struct hb_excerpt **out);
/* Takes NULL. */
void hb_excerpt_free(struct hb_excerpt *excerpt);

/* Makes @spool show only the events in @window. It borrows @excerpt from then on. */
int hb_excerpt_cut(struct hb_excerpt *excerpt, struct hb_spool *spool, struct hb_range window,
		   struct hb_error *err);

/* Moves the start or else the end of *@window inwards, so that @spool loses at least @bytes. */
int hb_excerpt_narrow(const struct hb_excerpt *excerpt, struct hb_spool *spool, int64_t bytes,
		      bool moves_start, struct hb_range *window, struct hb_error *err);
