/*
 * What each thread is called in the database. Insight joins lanes, switches and interrupts by the
 * text "name:id", so a thread has one for its whole life, whatever it was renamed from.
 */
#pragma once
#include "core/trace.h"

struct hb_insight_name {
	const char *label; /* "name:id" */
	const char *title; /* with both ids, in a container */
	const char *comm;
	const char *id; /* the container's, as in the profile, unless the label would be shared */
	const char *host_id;
	uint32_t lane; /* the first thread with this label: two lives of a tid never overlap */
};

/* Start zeroed. */
struct hb_insight_names {
	HB_VEC(struct hb_insight_name) threads;
	struct hb_names texts;
};

/* @trace has been read. Returns 0 or -ENOMEM. */
int hb_insight_name_threads(struct hb_insight_names *names, const struct hb_trace *trace);
/* Keeps a copy of @text that is valid UTF-8 with no control character. NULL without memory. */
const char *hb_insight_keep_text(struct hb_insight_names *names, const char *text);
void hb_insight_names_free(struct hb_insight_names *names);
