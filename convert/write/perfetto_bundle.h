/* Packs one CPU's ftrace events into a bundle. */
#pragma once
#include "convert/write/perfetto_stream.h"

#define HB_PF_BUNDLE_EVENTS 512
/* For an event that we make up. */
#define HB_PF_DEFAULT_PRIO 120

/* A compact event names no current task: Perfetto takes the one last switched in on the CPU. */
enum hb_pf_ftrace_kind {
	HB_PF_COMPACT_SWITCH,
	HB_PF_COMPACT_WAKING,
	HB_PF_SWITCH,
	HB_PF_WAKING,
	HB_PF_MIGRATE,
	HB_PF_FREE,
	HB_PF_IRQ, /* these two stand for an entry and its exit */
	HB_PF_SOFTIRQ,
};

/* Small, since a bundle of them waits for each CPU. */
struct hb_pf_ftrace_event {
	int64_t time_ns;
	int32_t current_tid;
	int32_t id; /* of the task or interrupt that it is about */
	hb_name name;
	int16_t prio;
	uint8_t kind;  /* enum hb_pf_ftrace_kind */
	uint8_t flags; /* of a waking: the kernel's common_flags */
	union {
		struct {
			hb_name prev_name;
			int16_t prev_prio;
			uint16_t prev_state;
		};
		struct {
			int32_t from_cpu;
			int32_t to_cpu;
		};
		int64_t exit_ns;
	};
};

/* Scratch space, which all CPUs share. Returns NULL without memory. */
struct hb_pf_bundler *hb_pf_bundler_new(struct hb_pf *pf, const struct hb_names *names);
void hb_pf_bundler_free(struct hb_pf_bundler *bundler);

/* Takes at most HB_PF_BUNDLE_EVENTS. The compact ones must be in time order. */
int hb_pf_bundle(struct hb_pf_bundler *bundler, int cpu, const struct hb_pf_ftrace_event *events,
		 size_t nr_events, bool lost_events);
