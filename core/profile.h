/* What an accelerator's profiler saw of one process, whoever the vendor is. */
#pragma once
#include "core/collective.h"

enum hb_span_kind {
	HB_SPAN_OTHER, /* drawn, never analysed */

	/* On a host thread. */
	HB_SPAN_STEP,
	HB_SPAN_FUNCTION, /* a Python call */
	HB_SPAN_OP,	  /* of the framework */
	HB_SPAN_API,	  /* of the runtime */
	HB_SPAN_ENQUEUE,
	HB_SPAN_DEQUEUE,
	HB_SPAN_SYNC,
	HB_SPAN_BLOCKING_COPY,
	HB_SPAN_LOADER,
	HB_SPAN_GC,

	/* On a device. The first two make it busy, and a copy may: see is_busy_copy. */
	HB_SPAN_COMPUTE,
	HB_SPAN_COLLECTIVE,
	HB_SPAN_COPY,
	HB_SPAN_EVENT_WAIT,
	HB_SPAN_EVENT_RECORD,
	HB_SPAN_CONTROL,
};

struct hb_span {
	int64_t start_ns;
	int64_t end_ns;
	hb_name name;
	uint32_t lane : 23;
	uint32_t in_graph : 1;	   /* replayed by the device, with no launch of its own */
	uint32_t is_busy_copy : 1; /* a GPU counts copies and memsets as work; an NPU does not */
	uint32_t kind : 7;
	uint32_t link; /* of a dequeue, its enqueue span; of a task, its launch; or HB_NONE */
	uint32_t args; /* the first of them, or HB_NONE */
};

/* A span's arguments follow each other, up to one with no key. */
struct hb_arg {
	hb_name key;
	hb_name value;
};

enum hb_lane_kind {
	HB_LANE_THREAD,
	HB_LANE_STREAM,
	HB_LANE_COLLECTIVES,
	HB_LANE_DETAIL, /* the vendor's own summaries and breakdowns */
};

struct hb_lane {
	enum hb_lane_kind kind;
	hb_name name;
	hb_name group;
	uint32_t device; /* index; HB_NONE on the host */
	int64_t tid; /* as the process saw it, or HB_UNKNOWN; on a device, the stream's number */
	uint32_t thread; /* in the trace, or HB_NONE */
	uint32_t first_span;
	uint32_t nr_spans;
	bool enqueues;
	bool dequeues;
	bool launches;
};

/* The host call that put a task on a device. The task was handed over somewhere inside it. */
struct hb_launch {
	struct hb_range call;
	uint32_t lane;
};

/* An arrow between two spans. */
struct hb_flow {
	uint32_t from; /* HB_NONE if no span holds its start */
	uint32_t to;
	uint32_t from_lane;
	int64_t from_ns;
};

struct hb_counter {
	hb_name group;
	hb_name name;
	uint32_t device;
};

struct hb_counter_sample {
	int64_t time_ns;
	double value;
	uint32_t counter;
};

/* A device's own time t is t + offset_ns + (t - origin_ns) * rate_ppb / 10^9 on the host. */
struct hb_device_clock {
	int64_t origin_ns;
	int64_t offset_ns;
	int64_t rate_ppb;
};

struct hb_device {
	struct hb_device_clock clock; /* already applied to its times; zero if it was sound */
	int64_t id;		      /* or HB_UNKNOWN */
	const char *kind;	      /* "NPU", "GPU" or "TPU" */
	const char *model;	      /* such as "TPU v4", or NULL */
	/* Where the vendor counts Free, sorted and disjoint. If none: first busy task to last. */
	HB_VEC(struct hb_range) windows;
};

/* Strings are in names, or NULL. Integers may be HB_UNKNOWN. */
struct hb_profile {
	const char *path;
	const char *host_name;
	int64_t rank;
	int64_t world_size;
	bool is_from_log; /* it is only drawn, and has no device */
	int64_t pid;	  /* as the process saw it */

	struct hb_range range;	    /* of the spans */
	int64_t raw_offset_ns;	    /* a time here, less this, is on CLOCK_MONOTONIC_RAW */
	int64_t started_raw_ns;	    /* when the profiler started */
	int64_t wall_offset_ns;	    /* a time here, plus this, is wall time */
	int64_t shifted_ns;	    /* what aligning with the trace took off every time */
	bool ticks_with_wall_clock; /* which NTP steers, so it drifts from the raw one */
	int64_t file_offset_ns; /* a time here, plus this, is as the file has it; always known */

	struct hb_names names;
	HB_VEC(struct hb_device) devices;
	HB_VEC(struct hb_lane) lanes;
	HB_VEC(struct hb_span) spans; /* by lane, then start; a parent before its children */
	HB_VEC(struct hb_launch) launches;

	HB_VEC(struct hb_collective) collectives;
	HB_VEC(struct hb_group) groups;
	struct hb_map group_by_name;
	HB_VEC(struct hb_traffic) traffic;

	/* Only for drawing: readers leave these empty unless asked. */
	HB_VEC(struct hb_flow) flows;
	HB_VEC(struct hb_arg) args;
	HB_VEC(struct hb_counter) counters;
	HB_VEC(struct hb_counter_sample) samples;
};

/* Returns an empty profile to release with hb_profile_free(), or NULL without memory. */
struct hb_profile *hb_profile_new(const char *path);
void hb_profile_free(struct hb_profile *profile);

/* Finds or adds the device with @id. Returns 0 or -ENOMEM. */
int hb_profile_device(struct hb_profile *profile, int64_t id, const char *kind, uint32_t *out);

/* Adds @sample to the counter @name of @device. The reader keeps @counters, zeroed at first. */
int hb_profile_add_sample(struct hb_profile *profile, struct hb_map *counters, uint32_t device,
			  const char *name, struct hb_counter_sample sample);

/* Orders the spans, before anything refers to them, and sets what the lanes say about them. */
int hb_profile_index(struct hb_profile *profile);

/* The index of the first span of @lane that starts at or after @time_ns, or of the lane's end. */
uint32_t hb_lane_seek(const struct hb_profile *profile, uint32_t lane, int64_t time_ns);

/* Subtracts @offset_ns from every time. */
void hb_profile_shift(struct hb_profile *profile, int64_t offset_ns);

int64_t hb_device_host_ns(const struct hb_device_clock *clock, int64_t own_ns);
/* The inverse, to within a nanosecond. */
int64_t hb_device_own_ns(const struct hb_device_clock *clock, int64_t host_ns);

/* How long @range took by the device's own clock, on which the vendor counts Free. */
static inline int64_t hb_device_elapsed_ns(const struct hb_device_clock *clock,
					   struct hb_range range)
{
	return hb_device_own_ns(clock, range.end_ns) - hb_device_own_ns(clock, range.start_ns);
}

static inline const char *hb_span_name(const struct hb_profile *profile, uint32_t span)
{
	return hb_names_text(&profile->names, profile->spans.items[span].name);
}

static inline bool hb_span_is_busy(const struct hb_span *span)
{
	return span->kind == HB_SPAN_COMPUTE || span->kind == HB_SPAN_COLLECTIVE ||
	       span->is_busy_copy;
}

/* Whether it is a call of the runtime, which may have launched a task. */
static inline bool hb_span_is_call(const struct hb_span *span)
{
	return span->kind == HB_SPAN_API || span->kind == HB_SPAN_SYNC ||
	       span->kind == HB_SPAN_BLOCKING_COPY;
}

static inline bool hb_span_is_task(const struct hb_span *span)
{
	return span->kind >= HB_SPAN_COMPUTE;
}

/* Whether the lane's thread takes part in getting work onto a device. */
static inline bool hb_lane_dispatches(const struct hb_lane *lane)
{
	return lane->enqueues || lane->dequeues || lane->launches;
}
