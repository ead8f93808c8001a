/* Instances that enable the same event each record it. This finds the second and later copies. */
#pragma once
#include "core/error.h"
#include "core/event.h"

#define HB_FTRACE_MAX_BUFFERS 64

/* Start zeroed. */
struct hb_ftrace_echoes {
	HB_VEC(struct hb_ftrace_heard {
		uint64_t hash;
		int64_t time_ns;
		uint64_t buffers; /* a bit for each that has given it */
	})
	latest;
	struct hb_map by_cpu_and_type;
};

/* @event was zeroed before it was decoded. Returns 1 for a copy, else 0, or -ENOMEM. */
int hb_ftrace_is_echo(struct hb_ftrace_echoes *echoes, uint32_t buffer,
		      const struct hb_event *event);
void hb_ftrace_echoes_free(struct hb_ftrace_echoes *echoes);
