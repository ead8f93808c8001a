/*
 * What each thread is called in the database. Insight joins lanes, switches and interrupts by the
 * text "name:id", so a thread has one for its whole life, whatever it was renamed from.
 */
#pragma once
#include "core/trace.h"

struct hb_insight_name {
	const char *label; /* "name:id" */
	const char *comm;
	int32_t host_id;
	int32_t inner_id; /* the container's, as in the profile; the label has it, unless that would
			     be shared */
	uint32_t lane;	  /* the first thread with this label: two lives of a tid never overlap */
	bool has_inner_label;
};

#define HB_INSIGHT_TEXT_SIZE 512

/* The label, with both ids in a container. */
struct hb_insight_title {
	char text[HB_INSIGHT_TEXT_SIZE + 64];
};
struct hb_insight_title hb_insight_title(const struct hb_insight_name *name);

/* The id in the label. */
static inline const char *hb_insight_id(const struct hb_insight_name *name)
{
	return strrchr(name->label, ':') + 1;
}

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
