#include "run.h"

#include <sys/mman.h>
#include <unistd.h>

void lab_run_free(struct lab_run *run)
{
	HB_EACH(fault, &run->faults) {
		if (fault->log)
			munmap(fault->log, lab_log_size(fault->log->capacity));
	}
	HB_VEC_FREE(&run->calls);
	HB_VEC_FREE(&run->steps);
	HB_VEC_FREE(&run->meetings);
	HB_VEC_FREE(&run->ranges);
	HB_VEC_FREE(&run->faults);
}

void lab_log_burst(const struct lab_fault *fault, struct lab_burst burst)
{
	struct lab_log *log = fault->log;

	if (log->nr_bursts < log->capacity)
		log->bursts[log->nr_bursts++] = burst;
}

struct hb_range lab_log_burst_since(const struct lab_fault *fault, int64_t start_ns,
				    int64_t meant_ns)
{
	struct hb_range time = { start_ns, lab_now_ns() };

	lab_log_burst(fault, (struct lab_burst){ gettid(), time, meant_ns,
						 hb_max(0, hb_range_ns(time) - meant_ns) });
	return time;
}

struct hb_range lab_compute_burst(const struct lab_fault *fault)
{
	int64_t start_ns = lab_now_ns();

	lab_compute(fault->burst_ns);
	return lab_log_burst_since(fault, start_ns, fault->burst_ns);
}

void lab_add_range(struct lab_run *run, struct lab_range range)
{
	if (run->ranges.nr < run->ranges.capacity)
		run->ranges.items[run->ranges.nr++] = range;
}

struct hb_range lab_bubble_before(const struct lab_run *run, const struct lab_call *call)
{
	int64_t idle_from_ns =
		call == run->calls.items ? call->task.start_ns : call[-1].task.end_ns;

	return (struct hb_range){ idle_from_ns, call->task.start_ns };
}

int64_t lab_stream_room_ns(const struct lab_run *run, const struct lab_call *call)
{
	if (!run->stream_depth || (size_t)(call - run->calls.items) < run->stream_depth)
		return 0;
	return (call - run->stream_depth)->task.end_ns;
}
