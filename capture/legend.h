/*
 * The tables that turn the ids and addresses in events into names. They hold only what the
 * recorded events refer to: all of kallsyms is megabytes, and the kernel's own list of task names
 * forgets all but the last few.
 */
#pragma once
#include "capture/events.h"
#include "capture/spool.h"

/* Each is text in the kernel's syntax. Start zeroed, and release with hb_legend_free(). */
struct hb_legend {
	char *kallsyms;	      /* workqueue functions, and those in stacks */
	char *printk_formats; /* the reasons of arm64's IPIs */
	char *cmdlines;	      /* "TID NAME" */
	int64_t nr_events;
	size_t nr_unnamed_functions;
};

struct hb_legend_sources {
	const struct hb_formats *formats;
	size_t page_size;
	const char *kallsyms_path;
	const char *printk_formats_path;
};

int hb_legend_build(struct hb_legend *legend, struct hb_spool *spool,
		    const struct hb_legend_sources *sources, struct hb_error *err);
void hb_legend_free(struct hb_legend *legend);
