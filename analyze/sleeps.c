#include "analyze/sleeps.h"

/* A thread that runs for under a tenth of its nap and sleeps again only looked at a flag. */
#define GLANCE_DIVISOR 10
#define MAX_NAPS 64

uint32_t hb_dispatch_lane(const struct hb_profile *profile, uint32_t thread)
{
	for (uint32_t i = 0; i < profile->lanes.nr; i++) {
		if (profile->lanes.items[i].thread == thread &&
		    hb_lane_dispatches(&profile->lanes.items[i]))
			return i;
	}
	return HB_NONE;
}

int64_t hb_sleeps_per_s(const struct hb_job *job, uint32_t thread, struct hb_range range)
{
	const struct hb_thread *life = &job->trace->threads.items[thread];
	int64_t count = 0;

	range = hb_range_clip(range, job->trace->range);
	range = hb_range_clip(range, (struct hb_range){ life->born_ns, life->died_ns == HB_UNKNOWN
									       ? INT64_MAX
									       : life->died_ns });

	int64_t length_ns = hb_max(hb_range_ns(range), 1);
	struct hb_track *states = &job->timeline->threads.items[thread].states;

	HB_EACH_PIECE(piece, states, range)
		count += piece.range.start_ns >= range.start_ns &&
			 hb_is_asleep(hb_stint_of(piece).state);
	return (int64_t)((double)count * HB_NS_PER_S / (double)length_ns);
}

static bool ended_on_timer(const struct hb_trace *trace, const struct hb_stint *stint)
{
	return stint->waker.kind == HB_WAKER_INTERRUPT &&
	       hb_cause_of_wake(trace, stint->waker.index) == HB_CAUSE_SLEEP;
}

/* Moves @stint on to the thread's next sleep, unless it ran for over @most_ns before that. */
static bool sleeps_again(struct hb_timeline *timeline, uint32_t thread, struct hb_stint *stint,
			 int64_t most_ns)
{
	do {
		if (stint->range.end_ns == INT64_MAX)
			return false;
		*stint = hb_timeline_state(timeline, thread, stint->range.end_ns + 1);
		if (stint->state == HB_STATE_UNKNOWN || stint->range.end_ns == INT64_MAX)
			return false;
		most_ns -= stint->state == HB_STATE_RUNNING ? hb_range_ns(stint->range) : 0;
	} while (most_ns >= 0 && !hb_is_asleep(stint->state));
	return most_ns >= 0;
}

/*
 * CPython waits for the GIL 5 ms at a time, so a timer ends most of that wait. It is one wait if
 * the thread does nothing in between, and the thread that ends the last part was awake all along.
 */
static uint32_t find_holder(const struct hb_job *job, const struct hb_profile *profile,
			    struct hb_actor actor, const struct hb_stint *first)
{
	struct hb_range nap = hb_range_clip(first->range, job->trace->range);
	struct hb_stint stint = *first;

	for (int i = 0; i < MAX_NAPS && ended_on_timer(job->trace, &stint); i++) {
		if (!sleeps_again(job->timeline, actor.thread, &stint,
				  hb_range_ns(nap) / GLANCE_DIVISOR))
			return HB_NONE;
	}
	if (stint.waker.kind != HB_WAKER_THREAD ||
	    hb_is_kernel_thread(job->trace, stint.waker.index))
		return HB_NONE;
	if (actor.lane != HB_NONE &&
	    hb_lane_seek(profile, actor.lane, nap.end_ns) <
		    hb_lane_seek(profile, actor.lane, stint.range.start_ns))
		return HB_NONE;

	enum hb_state state = hb_timeline_state(job->timeline, stint.waker.index, nap.end_ns).state;
	return state == HB_STATE_RUNNING || hb_is_runnable(state) ? stint.waker.index : HB_NONE;
}

struct hb_sleep hb_read_sleep(const struct hb_job *job, const struct hb_profile *profile,
			      struct hb_actor actor, const struct hb_stint *stint)
{
	int64_t end_ns = stint->range.end_ns;
	struct hb_track *stalls = &job->timeline->threads.items[actor.thread].memory;
	enum hb_wait_kind site = hb_timeline_wait_site(job->timeline, actor.thread, end_ns).kind;
	bool has_waker = stint->waker.kind == HB_WAKER_THREAD;

	if (site == HB_WAIT_MEMORY || hb_track_before(stalls, end_ns).value != HB_NONE ||
	    (has_waker && hb_is_memory_daemon(job->trace, stint->waker.index)))
		return (struct hb_sleep){ HB_NONE, HB_CAUSE_MEMORY };
	if (site == HB_WAIT_DISK || site == HB_WAIT_NETWORK)
		return (struct hb_sleep){ has_waker ? stint->waker.index : HB_NONE, HB_CAUSE_IO };
	if (has_waker)
		return (struct hb_sleep){ stint->waker.index, HB_CAUSE_UNKNOWN };
	if (site == HB_WAIT_TIMER)
		return (struct hb_sleep){ HB_NONE, HB_CAUSE_SLEEP };
	if (ended_on_timer(job->trace, stint))
		return (struct hb_sleep){ find_holder(job, profile, actor, stint), HB_CAUSE_SLEEP };
	return (struct hb_sleep){ HB_NONE,
				  stint->waker.kind == HB_WAKER_INTERRUPT
					  ? hb_cause_of_wake(job->trace, stint->waker.index)
					  : HB_CAUSE_UNKNOWN };
}
