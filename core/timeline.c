#include "core/timeline.h"

#define MAX_WAKER_INDEX (UINT32_MAX >> HB_STATE_BITS >> HB_WAKER_KIND_BITS)
/* A site's mark holds its kind, and above it the function. */
#define WAIT_KIND_BITS 4
#define MAX_FUNCTION_NAME (UINT32_MAX >> WAIT_KIND_BITS)

/* Of the marks outside the kept range, only the nearest on each side stays. */
static inline int keep(const struct hb_timeline *timeline, struct hb_track *track, int64_t time_ns,
		       uint32_t value)
{
	if (time_ns <= timeline->kept.start_ns)
		hb_track_clear(track);
	else if (time_ns > timeline->kept.end_ns && track->has_marks &&
		 track->last_ns >= timeline->kept.end_ns && track->last_ns < time_ns)
		return 0;
	return hb_track_set(track, time_ns, value);
}

static int on_state(void *self, uint32_t thread, int64_t time_ns, enum hb_state state, int cpu)
{
	struct hb_timeline *timeline = self;
	uint32_t detail = hb_is_asleep(state) ? HB_WAKER_UNKNOWN : (uint32_t)cpu;

	HB_TRY(HB_EXTEND(&timeline->threads, thread + 1));
	return keep(timeline, &timeline->threads.items[thread].states, time_ns,
		    detail << HB_STATE_BITS | state);
}

static int on_wake(void *self, const struct hb_wake *wake)
{
	struct hb_timeline *timeline = self;

	if (wake->thread >= timeline->threads.nr || wake->waker.index > MAX_WAKER_INDEX)
		return 0;

	struct hb_track *states = &timeline->threads.items[wake->thread].states;
	uint32_t state = states->last_value & HB_STATE_MASK;
	uint32_t waker = wake->waker.index << HB_WAKER_KIND_BITS | wake->waker.kind;

	if (!states->has_marks || !hb_is_asleep(state))
		return 0;
	return hb_track_set(states, states->last_ns, waker << HB_STATE_BITS | state);
}

static int on_run(void *self, int cpu, int64_t time_ns, uint32_t thread)
{
	struct hb_timeline *timeline = self;

	return keep(timeline, &timeline->cpus[cpu].runs, time_ns, thread);
}

static int on_innermost(void *self, int cpu, int64_t time_ns, uint32_t interrupt)
{
	struct hb_timeline *timeline = self;

	return keep(timeline, &timeline->cpus[cpu].interrupts, time_ns, interrupt);
}

static uint32_t without_interrupt(uint32_t value, uint32_t interrupt)
{
	return value == interrupt ? HB_NONE : value;
}

/* An interrupt whose exit is missing may have been short: take it back. */
static int on_interrupted(void *self, int cpu, struct hb_range range, uint32_t interrupt,
			  bool is_paired)
{
	struct hb_track *track = &((struct hb_timeline *)self)->cpus[cpu].interrupts;

	return is_paired ? 0 : hb_track_change(track, range.start_ns, without_interrupt, interrupt);
}

static int on_work(void *self, uint32_t thread, int64_t time_ns, hb_name function)
{
	struct hb_timeline *timeline = self;

	HB_TRY(HB_EXTEND(&timeline->threads, thread + 1));
	return keep(timeline, &timeline->threads.items[thread].work, time_ns, function);
}

static int on_stall(void *self, uint32_t thread, int64_t time_ns, hb_name stall)
{
	struct hb_timeline *timeline = self;

	HB_TRY(HB_EXTEND(&timeline->threads, thread + 1));
	return keep(timeline, &timeline->threads.items[thread].memory, time_ns, stall);
}

static int on_blocked(void *self, uint32_t thread, int64_t time_ns, struct hb_wait_site site)
{
	struct hb_timeline *timeline = self;
	hb_name function = site.function <= MAX_FUNCTION_NAME ? site.function : HB_NO_NAME;

	HB_TRY(HB_EXTEND(&timeline->threads, thread + 1));
	return keep(timeline, &timeline->threads.items[thread].wait_sites, time_ns,
		    function << WAIT_KIND_BITS | site.kind);
}

struct hb_wait_site hb_timeline_wait_site(struct hb_timeline *timeline, uint32_t thread,
					  int64_t time_ns)
{
	struct hb_piece site =
		hb_track_before(&timeline->threads.items[thread].wait_sites, time_ns);

	if (site.value == HB_NONE)
		return (struct hb_wait_site){ 0 };

	/* A mark is never ended: it belongs to the one sleep that starts with it. */
	struct hb_stint stint = hb_timeline_state(timeline, thread, time_ns);
	if (!hb_is_asleep(stint.state) || stint.range.start_ns != site.range.start_ns)
		return (struct hb_wait_site){ 0 };
	return (struct hb_wait_site){ site.value & ((1u << WAIT_KIND_BITS) - 1),
				      site.value >> WAIT_KIND_BITS };
}

static uint32_t unknown_unless(uint32_t value, uint32_t state)
{
	return (value & HB_STATE_MASK) == state ? value : HB_STATE_UNKNOWN;
}

static inline void expect_mark(const struct hb_track *track)
{
	__builtin_prefetch(track);
	__builtin_prefetch(&track->bytes.capacity);
}

static void expect(void *self, struct hb_forecast forecast)
{
	const struct hb_timeline *timeline = self;

	if (forecast.current >= timeline->threads.nr || forecast.subject >= timeline->threads.nr)
		return;
	expect_mark(&timeline->threads.items[forecast.current].states);
	expect_mark(&timeline->threads.items[forecast.subject].states);
	expect_mark(&timeline->cpus[forecast.cpu].runs);
}

static int fill(struct hb_timeline *timeline, struct hb_trace *trace, struct hb_error *err)
{
	static const struct hb_sched_sink sink = {
		.state = on_state,
		.woke = on_wake,
		.run = on_run,
		.innermost = on_innermost,
		.interrupted = on_interrupted,
		.work = on_work,
		.stall = on_stall,
		.blocked = on_blocked,
		.expect = expect,
	};

	HB_TRY(hb_track_scheduler(trace, &sink, timeline, err));
	HB_TRY(hb_trace_require_switches(trace, err));
	HB_TRY(HB_EXTEND(&timeline->threads, trace->threads.nr));
	HB_EACH_CPU(cpu, &trace->cpus)
		HB_TRY(on_run(timeline, cpu, trace->range.end_ns, HB_NONE));
	timeline->kept = hb_range_clip(timeline->kept, trace->range);

	/* With misreported states, a sleep would pass for a wait and its neighbour be blamed. */
	if (trace->oddities[HB_ODD_IDLE_ASLEEP] > 0) {
		HB_EACH(thread, &timeline->threads)
			HB_TRY(hb_track_change(&thread->states, INT64_MIN, unknown_unless,
					       HB_STATE_RUNNING));
	}
	return 0;
}

int hb_timeline_build(struct hb_trace *trace, struct hb_range wanted, struct hb_timeline **out,
		      struct hb_error *err)
{
	struct hb_timeline *timeline = calloc(1, sizeof(*timeline));

	if (!timeline)
		return -ENOMEM;
	timeline->kept = wanted;

	int status = fill(timeline, trace, err);
	if (status < 0)
		hb_timeline_free(timeline);
	else
		*out = timeline;
	return status;
}

void hb_timeline_free(struct hb_timeline *timeline)
{
	if (!timeline)
		return;
	HB_EACH(thread, &timeline->threads) {
		hb_track_free(&thread->states);
		hb_track_free(&thread->work);
		hb_track_free(&thread->memory);
		hb_track_free(&thread->wait_sites);
	}
	for (size_t cpu = 0; cpu < HB_COUNT(timeline->cpus); cpu++) {
		hb_track_free(&timeline->cpus[cpu].runs);
		hb_track_free(&timeline->cpus[cpu].interrupts);
	}
	free(timeline->threads.items);
	free(timeline);
}
