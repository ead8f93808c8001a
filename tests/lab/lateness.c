#include "lateness.h"

/* Less than this is what wakeups and system calls ordinarily take. */
#define MIN_STALL_NS (300 * HB_NS_PER_US)

/* A stretch in which a thread could work, and the work it had. */
struct stint {
	struct hb_range time;
	int64_t work_ns;
};

enum stint_kind {
	RESUMING, /* the producer, after the step before */
	PRODUCING,
	HANDING_OVER,
	LAUNCHING,
	NR_STINT_KINDS,
};

static int64_t queue_room_ns(const struct lab_run *run, const struct lab_call *call)
{
	if (call->awaits_launch)
		return call->dequeue.end_ns;
	if ((size_t)(call - run->calls.items) < run->nr_queue_slots)
		return 0;
	return (call - run->nr_queue_slots)->dequeue.end_ns;
}

static struct stint stint_of(const struct lab_run *run, const struct lab_step *step,
			     const struct lab_call *call, enum stint_kind kind)
{
	bool is_first = call == run->calls.items;
	int64_t from_ns;

	switch (kind) {
	case RESUMING:
		if (is_first || call != step->calls)
			return (struct stint){ 0 };
		return (struct stint){ { call[-1].task.end_ns, step->host.start_ns }, 0 };
	case PRODUCING:
		from_ns = call == step->calls ? step->host.start_ns : call[-1].host.end_ns;
		return (struct stint){ { from_ns, call->api.start_ns }, call->op.host_ns };
	case HANDING_OVER:
		from_ns = hb_max(call->api.start_ns, queue_room_ns(run, call));
		return (struct stint){ { from_ns, call->host.end_ns }, 0 };
	default:
		from_ns = hb_max(call->enqueue.start_ns, is_first ? 0 : call[-1].dequeue.end_ns);
		from_ns = hb_max(from_ns, lab_stream_room_ns(run, call));
		return (struct stint){ { from_ns, call->dequeue.end_ns }, call->op.launch_ns };
	}
}

/* The part of @time in bursts: those of @tid, or with 0 of anyone. */
static int64_t planted_ns(const struct lab_run *run, struct hb_range time, int64_t tid)
{
	int64_t total_ns = 0;

	HB_EACH(fault, &run->faults) {
		LAB_EACH_BURST(burst, fault) {
			if (!tid || burst->tid == tid)
				total_ns +=
					hb_max(0, hb_range_ns(hb_range_clip(burst->time, time)));
		}
	}
	return total_ns;
}

/* Gives 0 for anything up to @least_ns, which spares most stints the search for bursts. */
static int64_t stall_ns(const struct lab_run *run, struct stint stint, int64_t tid,
			int64_t least_ns)
{
	int64_t late_ns = hb_range_ns(stint.time) - stint.work_ns;

	if (late_ns > least_ns)
		late_ns -= planted_ns(run, stint.time, tid);
	return late_ns > least_ns ? late_ns : 0;
}

int64_t lab_late_ns(const struct lab_run *run, enum lab_role role)
{
	int64_t late_ns = 0;

	HB_EACH(step, &run->steps) {
		LAB_EACH_CALL(call, step) {
			for (int kind = 0; kind < NR_STINT_KINDS; kind++) {
				if ((kind == LAUNCHING) == (role == LAB_LAUNCHER))
					late_ns += stall_ns(run, stint_of(run, step, call, kind),
							    run->threads[role].tid, 0);
			}
		}
	}
	return late_ns;
}

/* A stall can cost no more than the Free that follows it in its step. */
int64_t lab_disturbed_ns(const struct lab_run *run)
{
	int64_t least_ns = lab_scaled_ns(run->options, MIN_STALL_NS);
	int64_t disturbed_ns = 0;

	HB_EACH(step, &run->steps) {
		int64_t owed_ns = 0;

		LAB_EACH_CALL(call, step) {
			for (int kind = 0; kind < NR_STINT_KINDS; kind++)
				owed_ns +=
					stall_ns(run, stint_of(run, step, call, kind), 0, least_ns);

			int64_t paid_ns =
				hb_min(owed_ns, hb_range_ns(lab_bubble_before(run, call)));

			disturbed_ns += paid_ns;
			owed_ns -= paid_ns;
		}
	}
	return disturbed_ns;
}
