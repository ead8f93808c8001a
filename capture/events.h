/* Which events are recorded, and the kernel's descriptions of them. */
#pragma once
#include "capture/instance.h"
#include "core/snapshot.h"

struct hb_event_format {
	const char *system;
	char *text;
};

/* Start zeroed, and release with hb_formats_free(). */
struct hb_formats {
	char *header_page;
	char *header_event;
	HB_VEC(struct hb_event_format) events; /* those of one system are adjacent */
};

/* Enables the events. Those that the kernel lacks go into @snapshot and @warnings. */
int hb_events_enable(struct hb_instance *instance, struct hb_formats *formats,
		     struct hb_snapshot *snapshot, struct hb_warnings *warnings,
		     struct hb_error *err);
void hb_formats_free(struct hb_formats *formats);
