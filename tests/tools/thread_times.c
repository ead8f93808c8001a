/* Prints what the tracker makes of every thread in a trace, for tests to hold against an oracle. */
#include "convert/load.h"
#include "core/json_writer.h"

static void print_threads(const struct hb_trace *trace)
{
	struct hb_json_writer json = { .file = stdout, .indented_depth = 1 };

	hb_json_open_array(&json, NULL);
	for (uint32_t i = HB_IDLE_THREAD + 1; i < trace->threads.nr; i++) {
		const struct hb_thread *thread = &trace->threads.items[i];

		if (!thread->has_events)
			continue;
		hb_json_open_object(&json, NULL);
		hb_json_put_integer(&json, "tid", thread->tid);
		hb_json_put_integer(&json, "pid", thread->pid);
		hb_json_put_string(&json, "name", hb_thread_name(trace, i));
		hb_json_put_integer(&json, "running_ns", thread->running_ns);
		hb_json_put_integer(&json, "runnable_ns", thread->runnable_ns);
		hb_json_put_integer(&json, "sleeping_ns", thread->sleeping_ns);
		hb_json_close_object(&json);
	}
	hb_json_close_array(&json);
}

int main(int argc, char **argv)
{
	const struct hb_sched_sink no_sink = { 0 };
	struct hb_error err = { "usage: thread-times TRACE" };
	struct hb_warnings warnings = { 0 };
	struct hb_trace *trace = NULL;
	bool is_read = argc == 2 && hb_trace_open(argv[1], &trace, &warnings, &err) == 0 &&
		       hb_track_scheduler(trace, &no_sink, NULL, &err) == 0;

	if (is_read)
		print_threads(trace);
	else
		fprintf(stderr, "%s\n", err.message);
	hb_trace_free(trace);
	hb_warnings_free(&warnings);
	return !is_read;
}
