/* Packs one CPU's ftrace events into a bundle. */
#pragma once
#include "convert/write/perfetto_stream.h"

#define HB_PF_BUNDLE_EVENTS 1024

/* A compact event names no current task: Perfetto takes the one last switched in on the CPU. */
enum hb_pf_ftrace_kind {
	HB_PF_COMPACT_SWITCH,
	HB_PF_COMPACT_WAKING,
	HB_PF_SWITCH,
	HB_PF_WAKING,
	HB_PF_MIGRATE,
	HB_PF_FREE,
	HB_PF_IRQ_ENTRY,
	HB_PF_IRQ_EXIT,
	HB_PF_SOFTIRQ_ENTRY,
	HB_PF_SOFTIRQ_EXIT,
};

struct hb_pf_ftrace_event {
	int64_t time_ns;
	enum hb_pf_ftrace_kind kind;
	int32_t current_tid;
	int32_t id; /* of the task or interrupt that it is about */
	hb_name name;
	int32_t prio;
	union {
		struct {
			hb_name prev_name;
			int32_t prev_prio;
			int32_t prev_state;
		};
		struct {
			int32_t from_cpu;
			int32_t to_cpu;
			uint32_t flags; /* the kernel's common_flags */
		};
	};
};

/* Scratch space, which all CPUs share. Returns NULL without memory. */
struct hb_pf_bundler *hb_pf_bundler_new(struct hb_pf *pf, const struct hb_names *names);
void hb_pf_bundler_free(struct hb_pf_bundler *bundler);

/* Takes at most HB_PF_BUNDLE_EVENTS. The compact ones must be in time order. */
int hb_pf_bundle(struct hb_pf_bundler *bundler, int cpu, const struct hb_pf_ftrace_event *events,
		 size_t nr_events, bool lost_events);
