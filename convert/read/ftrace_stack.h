/* From the kernel stack of a thread that blocked to what it waited for. */
#pragma once
#include "core/error.h"
#include "core/event.h"
#include "core/text.h"

/* Start zeroed. */
struct hb_ftrace_frames {
	/* The function is HB_NO_NAME for one that many waits pass through. */
	HB_VEC(struct hb_wait_site) meanings;
	struct hb_map by_name;
};

/* Sets *@out to the index of what @symbol means. An offset or a compiler's suffix may follow it. */
int hb_ftrace_find_frame(struct hb_ftrace_frames *frames, struct hb_names *names,
			 struct hb_str symbol, uint32_t *out);

/* Adds a frame to @site, which starts zeroed. The innermost comes first. */
void hb_ftrace_add_frame(const struct hb_ftrace_frames *frames, uint32_t frame,
			 struct hb_wait_site *site);

void hb_ftrace_frames_free(struct hb_ftrace_frames *frames);
