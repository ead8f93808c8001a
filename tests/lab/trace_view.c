/* The run as torch_npu 2.7 with CANN 9 would show it at Level1. */
#include "results.h"

#include <inttypes.h>
#include <stdarg.h>

#define STREAM 2
#define HCCL_STREAM 4
#define GROUP_ID 271	   /* the last digits of a communicator's id */
#define NR_REDUCED 2097152 /* FP32 values in an all-reduce */
#define HOST_DEVICE 31	   /* stands for the host in a lane's pid */
#define NO_MODEL UINT32_MAX
#define CORE_MHZ 1800

enum sort_index {
	SORT_PYTHON = 0,
	SORT_GC = 1,
	SORT_CANN = 7,
	SORT_HARDWARE = 13,
	SORT_FREQUENCY = 14,
	SORT_COMMUNICATION = 15,
	SORT_OVERLAP = 30,
};

enum overlap_tid {
	OVERLAP_COMMUNICATION,
	OVERLAP_NOT_OVERLAPPED,
	OVERLAP_COMPUTING,
	OVERLAP_FREE,
};

struct track {
	int64_t pid;
	int64_t tid;
};

struct view {
	struct hb_json_writer *json;
	const struct lab_run *run;
	int64_t offset_ns;
	int64_t last_connection_id;
	struct track python[LAB_NR_ROLES];
	struct track cann[LAB_NR_ROLES];
	struct track stream;
	struct track hccl_stream;
	struct track group; /* its planes follow, one for each peer */
};

struct name {
	char text[512];
};

HB_PRINTF(1, 2) static struct name name_of(const char *format, ...)
{
	struct name name;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(name.text, sizeof(name.text), format, arguments);
	va_end(arguments);
	return name;
}

static struct name microseconds(int64_t ns)
{
	return name_of("%" PRId64 ".%03" PRId64, ns / HB_NS_PER_US, ns % HB_NS_PER_US);
}

static int64_t lane_pid(const struct lab_run *run, enum sort_index index, int64_t device)
{
	return run->threads[LAB_PRODUCER].tid << 10 | index << 5 | device;
}

static void open_event(struct view *view, const char *phase, const char *name, struct track track)
{
	hb_json_open_object(view->json, NULL);
	hb_json_put_string(view->json, "ph", phase);
	hb_json_put_string(view->json, "name", name);
	hb_json_put_integer(view->json, "pid", track.pid);
	hb_json_put_integer(view->json, "tid", track.tid);
}

static void put_time(struct view *view, int64_t raw_ns)
{
	hb_json_put_string(view->json, "ts", microseconds(raw_ns + view->offset_ns).text);
}

/* Leaves "args" open, for close_args(). */
static void open_slice(struct view *view, const char *category, const char *name,
		       struct track track, struct hb_range time)
{
	open_event(view, "X", name, track);
	put_time(view, time.start_ns);
	/* The writer has no fractions. */
	fprintf(view->json->file, ", \"dur\": %s", microseconds(hb_range_ns(time)).text);
	if (category)
		hb_json_put_string(view->json, "cat", category);
	hb_json_open_object(view->json, "args");
}

static void close_args(struct view *view)
{
	hb_json_close_object(view->json);
	hb_json_close_object(view->json);
}

static void put_slice(struct view *view, const char *category, const char *name, struct track track,
		      struct hb_range time)
{
	open_slice(view, category, name, track, time);
	close_args(view);
}

struct flow_end {
	struct track track;
	int64_t at_ns;
};

static void put_flow(struct view *view, const char *category, const char *name, int64_t id,
		     struct flow_end from, struct flow_end to)
{
	/* The runtime's own flows have no name of their own, a string for an id, and a bare start.
	 */
	bool is_runtime = !name;
	struct name id_text = name_of("%" PRId64, id);
	struct name runtime_name = name_of("%s%s", category, id_text.text);

	for (int is_end = 0; is_end <= 1; is_end++) {
		struct flow_end end = is_end ? to : from;

		open_event(view, is_end ? "f" : "s", is_runtime ? runtime_name.text : name,
			   end.track);
		put_time(view, end.at_ns);
		hb_json_put_string(view->json, "cat", category);
		if (is_runtime)
			hb_json_put_string(view->json, "id", id_text.text);
		else
			hb_json_put_integer(view->json, "id", id);
		if (is_end || !is_runtime)
			hb_json_put_string(view->json, "bp", "e");
		hb_json_close_object(view->json);
	}
}

static void put_label(struct view *view, const char *name, struct track track, const char *key,
		      const char *text)
{
	open_event(view, "M", name, track);
	hb_json_open_object(view->json, "args");
	hb_json_put_string(view->json, key, text);
	close_args(view);
}

static void put_sort_index(struct view *view, const char *name, struct track track, int64_t index)
{
	open_event(view, "M", name, track);
	hb_json_open_object(view->json, "args");
	hb_json_put_integer(view->json, "sort_index", index);
	close_args(view);
}

static void name_lane(struct view *view, int64_t pid, const char *name, enum sort_index index)
{
	struct track lane = { pid, 0 };
	struct name device = name_of("NPU %" PRId64, view->run->options->device);

	put_label(view, "process_name", lane, "name", name);
	put_label(view, "process_labels", lane, "labels", index <= SORT_CANN ? "CPU" : device.text);
	put_sort_index(view, "process_sort_index", lane, index);
}

static void name_track(struct view *view, struct track track, const char *name)
{
	put_label(view, "thread_name", track, "name", name);
	put_sort_index(view, "thread_sort_index", track, track.tid);
}

static void name_host_lane(struct view *view, const struct track *tracks, const char *name,
			   enum sort_index index)
{
	name_lane(view, tracks[0].pid, name, index);
	for (int role = 0; role < LAB_NR_ROLES; role++)
		name_track(view, tracks[role], name_of("Thread %" PRId64, tracks[role].tid).text);
}

static void put_queue_slice(struct view *view, const char *category, const char *name,
			    struct track track, struct hb_range time, int64_t correlation_id)
{
	open_slice(view, category, name, track, time);
	hb_json_put_integer(view->json, "correlation_id", correlation_id);
	close_args(view);
}

static void put_python_lane(struct view *view)
{
	const struct lab_run *run = view->run;
	struct track producer = view->python[LAB_PRODUCER], launcher = view->python[LAB_LAUNCHER];

	HB_EACH(call, &run->calls) {
		int64_t id = call - run->calls.items + 1;

		/* Inner ops come first, as the profiler writes an op when it ends. */
		put_slice(view, "cpu_op", call->op.api, producer, call->api);
		put_slice(view, "cpu_op", call->op.name, producer, call->host);
		put_queue_slice(view, "dequeue", name_of("Dequeue@%s", call->op.api).text, launcher,
				call->dequeue, id);
		put_queue_slice(view, "enqueue", name_of("Enqueue@%s", call->op.api).text, producer,
				call->enqueue, id);
		put_flow(view, "async_task_queue", "enqueue_to_dequeue", id,
			 (struct flow_end){ producer, call->enqueue.start_ns },
			 (struct flow_end){ launcher, call->dequeue.start_ns });
	}
	HB_EACH(range, &run->ranges) {
		if (range->kind == LAB_RANGE_OP)
			put_slice(view, "cpu_op", range->op, producer, range->time);
	}
	HB_EACH(step, &run->steps)
		put_slice(view, "cpu_op", name_of("ProfilerStep#%td", step - run->steps.items).text,
			  producer, step->host);
	name_host_lane(view, view->python, "Python", SORT_PYTHON);
}

static void put_gc_lane(struct view *view)
{
	const struct lab_run *run = view->run;
	struct track track = { lane_pid(run, SORT_GC, run->options->device),
			       run->threads[LAB_PRODUCER].tid };
	bool has_collected = false;

	HB_EACH(range, &run->ranges) {
		if (range->kind == LAB_RANGE_GC) {
			put_slice(view, "GC", "GC", track, range->time);
			has_collected = true;
		}
	}
	if (has_collected) {
		name_lane(view, track.pid, "Python GC", SORT_GC);
		name_track(view, track, "Python GC");
	}
}

static void put_acl_call(struct view *view, enum lab_role role, const char *mode, const char *api,
			 struct hb_range time)
{
	open_slice(view, NULL, name_of("AscendCL@%s", api).text, view->cann[role], time);
	hb_json_put_integer(view->json, "Thread Id", view->cann[role].tid);
	hb_json_put_string(view->json, "Mode", mode);
	hb_json_put_string(view->json, "level", "acl");
	hb_json_put_string(view->json, "id", api);
	hb_json_put_integer(view->json, "connection_id", ++view->last_connection_id);
	close_args(view);
}

static void put_task(struct view *view, const struct lab_call *call, const char *name,
		     const char *type, struct track stream, struct hb_range time)
{
	open_slice(view, NULL, name, stream, time);
	hb_json_put_integer(view->json, "Model Id", NO_MODEL);
	hb_json_put_string(view->json, "Task Type", type);
	hb_json_put_integer(view->json, "Physic Stream Id", stream.tid);
	hb_json_put_integer(view->json, "Task Id", call - view->run->calls.items);
	hb_json_put_integer(view->json, "connection_id", view->last_connection_id);
	close_args(view);
}

/* At @called_ns the launch thread makes stream @to wait, for the time @wait, for stream @from. */
static void put_handover(struct view *view, const struct lab_call *call, int64_t called_ns,
			 struct track from, struct track to, struct hb_range wait)
{
	struct hb_range called = { called_ns, called_ns };

	put_acl_call(view, LAB_LAUNCHER, "ACL_RTS", "aclrtRecordEvent", called);
	put_task(view, call, "EVENT_RECORD", "EVENT_RECORD", from,
		 (struct hb_range){ wait.end_ns, wait.end_ns });
	put_acl_call(view, LAB_LAUNCHER, "ACL_RTS", "aclrtStreamWaitEvent", called);
	put_task(view, call, "EVENT_WAIT", "EVENT_WAIT", to, wait);
}

static struct track plane_of(const struct view *view, int peer)
{
	return (struct track){ view->group.pid, peer + (peer < view->run->options->rank) };
}

static void put_plane_task(struct view *view, const char *type, int peer, struct hb_range time,
			   int64_t nr_bytes)
{
	open_slice(view, NULL, type, plane_of(view, peer), time);
	hb_json_put_integer(view->json, "stream id", HCCL_STREAM);
	hb_json_put_string(view->json, "task type", type);
	hb_json_put_integer(view->json, "src rank", view->run->options->rank);
	hb_json_put_integer(view->json, "dst rank", peer);
	hb_json_put_string(view->json, "transport type", nr_bytes ? "SDMA" : "LOCAL");
	hb_json_put_integer(view->json, "size(Byte)", nr_bytes);
	hb_json_put_string(view->json, "link type", nr_bytes ? "HCCS" : "INVALID_TYPE");
	close_args(view);
}

static void put_collective(struct view *view, const struct lab_call *call)
{
	const struct lab_options *options = view->run->options;
	const struct lab_meeting *meeting = call->meeting;
	struct hb_range transfer = { lab_last_arrival_ns(meeting), meeting->end_ns };
	struct name name = name_of("%s_%d_%td_1", call->op.kernel, GROUP_ID,
				   meeting - view->run->meetings.items);

	open_slice(view, NULL, name.text, view->group, call->task);
	hb_json_put_integer(view->json, "connection_id", view->last_connection_id);
	hb_json_put_integer(view->json, "model id", NO_MODEL);
	hb_json_put_string(view->json, "data_type", "FP32");
	hb_json_put_string(view->json, "alg_type", "MESH-RING");
	hb_json_put_integer(view->json, "count", NR_REDUCED);
	close_args(view);

	for (int peer = 0; peer < options->nr_ranks; peer++) {
		struct hb_range wait = { call->task.start_ns,
					 hb_max(call->task.start_ns, meeting->arrivals_ns[peer]) };

		if (peer == options->rank)
			continue;
		put_plane_task(view, "Notify_Wait", peer, wait, 0);
		put_plane_task(view, "Reduce_Inline", peer, transfer,
			       NR_REDUCED * (int64_t)sizeof(float) / options->nr_ranks);
	}
}

static void put_launch_and_task(struct view *view, const struct lab_call *call)
{
	struct track launcher = view->cann[LAB_LAUNCHER];
	struct flow_end task = { call->meeting ? view->group : view->stream, call->task.start_ns };
	int64_t connection_id = ++view->last_connection_id;

	open_slice(view, NULL, "Node@launch", launcher, call->launch);
	hb_json_put_integer(view->json, "Thread Id", launcher.tid);
	hb_json_put_string(view->json, "Mode", "launch");
	hb_json_put_string(view->json, "level", "node");
	hb_json_put_string(view->json, "item_id", call->op.kernel);
	hb_json_put_integer(view->json, "connection_id", connection_id);
	close_args(view);

	if (call->meeting)
		put_collective(view, call);
	else
		put_task(view, call, call->op.kernel, call->op.task_type, view->stream, call->task);

	put_flow(view, "HostToDevice", NULL, connection_id << 32,
		 (struct flow_end){ launcher, call->launch.start_ns }, task);
	put_flow(view, "async_npu", "torch_to_npu", call->task.start_ns + view->offset_ns,
		 (struct flow_end){ view->python[LAB_PRODUCER], call->api.start_ns }, task);
}

/* A collective has a stream of its own, which events tie to the compute stream. */
static void put_call(struct view *view, const struct lab_call *call)
{
	put_acl_call(view, LAB_LAUNCHER, "ACL_NN", call->op.api, call->runtime);
	if (call->meeting) {
		int64_t free_ns =
			call->meeting == view->run->meetings.items ? 0 : call->meeting[-1].end_ns;
		int64_t from_ns = hb_max(call->runtime.start_ns, free_ns);

		put_handover(view, call, call->runtime.start_ns, view->stream, view->hccl_stream,
			     (struct hb_range){ from_ns, hb_max(from_ns, call[-1].task.end_ns) });
	}
	put_launch_and_task(view, call);
	if (call->meeting)
		put_handover(view, call, call->launch.end_ns, view->hccl_stream, view->stream,
			     call->task);
}

static void name_communication_tracks(struct view *view)
{
	name_track(view, view->hccl_stream, name_of("Stream %d", HCCL_STREAM).text);
	name_lane(view, view->group.pid, "Communication", SORT_COMMUNICATION);
	name_track(view, view->group, "Group 0 Communication");
	for (int plane = 0; plane < view->run->options->nr_ranks - 1; plane++)
		name_track(view, (struct track){ view->group.pid, plane + 1 },
			   name_of("Plane %d", plane).text);
}

static void put_runtime_lanes(struct view *view)
{
	const struct lab_run *run = view->run;

	HB_EACH(step, &run->steps) {
		LAB_EACH_CALL(call, step)
			put_call(view, call);
		put_acl_call(view, LAB_PRODUCER, "ACL_RTS", "aclrtSynchronizeDevice", step->sync);
	}
	HB_EACH(range, &run->ranges) {
		if (range->kind == LAB_RANGE_SYNC)
			put_acl_call(view, LAB_PRODUCER, "ACL_RTS", "aclrtSynchronizeStream",
				     range->time);
		else if (range->kind == LAB_RANGE_COPY)
			put_acl_call(view, LAB_PRODUCER, "ACL_RTS", "aclrtMemcpy", range->time);
	}
	name_host_lane(view, view->cann, "CANN", SORT_CANN);
	name_lane(view, view->stream.pid, "Ascend Hardware", SORT_HARDWARE);
	name_track(view, view->stream, name_of("Stream %d", STREAM).text);
	if (run->meetings.nr)
		name_communication_tracks(view);
}

static void put_frequency_lane(struct view *view)
{
	const struct lab_run *run = view->run;
	struct track lane = { lane_pid(run, SORT_FREQUENCY, run->options->device), 0 };
	const int64_t samples_ns[] = { run->begin.raw_ns, run->end.raw_ns };

	for (size_t i = 0; i < HB_COUNT(samples_ns); i++) {
		open_event(view, "C", "AI Core Freq", lane);
		put_time(view, samples_ns[i]);
		hb_json_open_object(view->json, "args");
		hb_json_put_integer(view->json, "MHz", CORE_MHZ);
		close_args(view);
	}
	name_lane(view, lane.pid, "AI Core Freq", SORT_FREQUENCY);
}

static void put_overlap_lane(struct view *view)
{
	const struct lab_run *run = view->run;
	int64_t pid = lane_pid(run, SORT_OVERLAP, run->options->device);
	struct track computing = { pid, OVERLAP_COMPUTING }, idle = { pid, OVERLAP_FREE };
	struct track communicating = { pid, OVERLAP_COMMUNICATION };
	struct track exposed = { pid, OVERLAP_NOT_OVERLAPPED };
	int64_t busy_from_ns = run->calls.items[0].task.start_ns;

	name_lane(view, pid, "Overlap Analysis", SORT_OVERLAP);
	name_track(view, communicating, "Communication");
	name_track(view, exposed, "Communication(Not Overlapped)");
	name_track(view, computing, "Computing");
	name_track(view, idle, "Free");
	HB_EACH(call, &run->calls) {
		struct hb_range bubble = lab_bubble_before(run, call);

		if (hb_range_ns(bubble) > 0) {
			put_slice(view, NULL, "Free", idle, bubble);
			busy_from_ns = call->task.start_ns;
		}
		if (call->meeting) {
			put_slice(view, NULL, "Communication", communicating, call->task);
			put_slice(view, NULL, "Communication(Not Overlapped)", exposed, call->task);
			busy_from_ns = call->task.end_ns;
		} else if (call == HB_LAST(&run->calls) || call[1].meeting ||
			   call[1].task.start_ns > call->task.end_ns) {
			put_slice(view, NULL, "Computing", computing,
				  (struct hb_range){ busy_from_ns, call->task.end_ns });
		}
	}
}

void lab_write_trace_view(struct hb_json_writer *json, const struct lab_run *run)
{
	struct view view = {
		.json = json,
		.run = run,
		.offset_ns = lab_profile_offset_ns(run),
		.stream = { lane_pid(run, SORT_HARDWARE, run->options->device), STREAM },
		.hccl_stream = { lane_pid(run, SORT_HARDWARE, run->options->device), HCCL_STREAM },
		.group = { lane_pid(run, SORT_COMMUNICATION, run->options->device), 0 },
	};

	for (int role = 0; role < LAB_NR_ROLES; role++) {
		int64_t tid = run->threads[role].tid;

		view.python[role] = (struct track){ run->threads[LAB_PRODUCER].tid, tid };
		view.cann[role] = (struct track){ lane_pid(run, SORT_CANN, HOST_DEVICE), tid };
	}
	hb_json_open_array(json, NULL);
	put_python_lane(&view);
	put_gc_lane(&view);
	put_runtime_lanes(&view);
	put_frequency_lane(&view);
	put_overlap_lane(&view);
	hb_json_close_array(json);
}
