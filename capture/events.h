/* Which events are recorded, and the kernel's descriptions of them. */
#pragma once
#include "capture/instance.h"
#include "core/snapshot.h"

enum hb_event_group {
	HB_RECORD_SCHED = 1 << 0, /* with births, kworkers' work and memory stalls */
	HB_RECORD_IRQ = 1 << 1,
	HB_RECORD_FUTEX = 1 << 2,
	HB_RECORD_STACKS = 1 << 3, /* only describes them: see hb_stacks_enable() */
};

struct hb_event_format {
	const char *system;
	char *text;
};

/* Start zeroed, and release with hb_formats_free(). */
struct hb_formats {
	char *header_page;
	char *header_event;
	char *kernel_stack;		       /* NULL without stacks */
	HB_VEC(struct hb_event_format) events; /* those of one system are adjacent */
};

/* Enables the events of @groups. Those that the kernel lacks go into @snapshot and @warnings. */
int hb_events_enable(struct hb_instance *instance, unsigned groups, struct hb_formats *formats,
		     struct hb_snapshot *snapshot, struct hb_warnings *warnings,
		     struct hb_error *err);
void hb_formats_free(struct hb_formats *formats);
