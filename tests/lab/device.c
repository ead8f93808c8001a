#include "device.h"

/* From the end of a launch to the start of its task on an idle device, as in real profiles. */
#define LATENCY_NS (4 * HB_NS_PER_US)

static void time_task(const struct lab_run *run, struct lab_call *call)
{
	int64_t arrival_ns =
		call->launch.end_ns + call->late_start_ns + lab_scaled_ns(run->options, LATENCY_NS);
	int64_t free_ns = call == run->calls.items ? 0 : call[-1].task.end_ns;

	call->task.start_ns = hb_max(arrival_ns, free_ns) + call->pause_ns;
	call->task.end_ns = call->task.start_ns + call->op.device_ns;
}

void lab_device_launch(struct lab_device *device)
{
	struct lab_call *call = &device->run->calls.items[device->nr_launched++];

	time_task(device->run, call);
	if (!call->meeting) {
		device->work_ns += call->pause_ns + call->op.device_ns;
		return;
	}
	lab_peers_post(device->peers, (struct lab_post){ call->task.start_ns, device->work_ns,
							 call->op.device_ns });
	device->work_ns = 0;
}

static void meet(struct lab_device *device, struct lab_call *call)
{
	struct lab_meeting *meeting = call->meeting;
	size_t number = meeting - device->run->meetings.items;
	int64_t resumed_ns = number ? meeting[-1].end_ns : 0, transfer_ns = 0;
	const struct lab_post *posts;

	device->status = lab_peers_await(device->peers, number, &posts, device->err);
	if (device->status < 0)
		return;
	for (int rank = 0; rank < device->run->options->nr_ranks; rank++) {
		meeting->arrivals_ns[rank] =
			hb_max(posts[rank].earliest_ns, resumed_ns + posts[rank].work_ns);
		if (meeting->arrivals_ns[rank] > meeting->arrivals_ns[meeting->last_rank])
			meeting->last_rank = rank;
		transfer_ns = hb_max(transfer_ns, posts[rank].transfer_ns);
	}
	call->task.end_ns = meeting->end_ns = lab_last_arrival_ns(meeting) + transfer_ns;
}

void lab_device_settle(struct lab_device *device, size_t nr_calls)
{
	for (; device->nr_settled < nr_calls; device->nr_settled++) {
		struct lab_call *call = &device->run->calls.items[device->nr_settled];

		time_task(device->run, call);
		if (call->meeting && device->status == 0)
			meet(device, call);
	}
}

int64_t lab_device_done_ns(struct lab_device *device)
{
	size_t nr_calls = device->nr_launched;

	lab_device_settle(device, nr_calls);
	return nr_calls ? device->run->calls.items[nr_calls - 1].task.end_ns : 0;
}
