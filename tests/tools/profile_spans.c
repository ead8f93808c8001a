/* Prints the model that a reader makes of one profile, for tests to hold against the input. */
#include "convert/load.h"
#include "core/json_writer.h"

static const char *const kind_names[] = {
	[HB_SPAN_OTHER] = "other",
	[HB_SPAN_STEP] = "step",
	[HB_SPAN_FUNCTION] = "function",
	[HB_SPAN_OP] = "op",
	[HB_SPAN_API] = "api",
	[HB_SPAN_ENQUEUE] = "enqueue",
	[HB_SPAN_DEQUEUE] = "dequeue",
	[HB_SPAN_SYNC] = "sync",
	[HB_SPAN_BLOCKING_COPY] = "blocking_copy",
	[HB_SPAN_LOADER] = "loader",
	[HB_SPAN_GC] = "gc",
	[HB_SPAN_COMPUTE] = "compute",
	[HB_SPAN_COLLECTIVE] = "collective",
	[HB_SPAN_COPY] = "copy",
	[HB_SPAN_EVENT_WAIT] = "event_wait",
	[HB_SPAN_EVENT_RECORD] = "event_record",
	[HB_SPAN_CONTROL] = "control",
};

static void print_span(struct hb_json_writer *json, const struct hb_profile *profile,
		       uint32_t index)
{
	const struct hb_span *span = &profile->spans.items[index];

	hb_json_open_object(json, NULL);
	hb_json_put_string(json, "name", hb_span_name(profile, index));
	hb_json_put_string(json, "kind",
			   span->kind < HB_COUNT(kind_names) ? kind_names[span->kind] : NULL);
	hb_json_put_integer(json, "start_ns", span->start_ns);
	hb_json_put_integer(json, "end_ns", span->end_ns);
	hb_json_put_integer(json, "lane", span->lane);
	hb_json_put_integer(json, "in_graph", span->in_graph);
	hb_json_put_integer(json, "launch_ns",
			    hb_span_is_task(span) && span->link != HB_NONE
				    ? profile->launches.items[span->link].call.start_ns
				    : HB_UNKNOWN);
	hb_json_put_integer(json, "enqueue",
			    span->kind == HB_SPAN_DEQUEUE && span->link != HB_NONE ? span->link
										   : HB_UNKNOWN);
	hb_json_close_object(json);
}

static void print_profile(const struct hb_job *job, const struct hb_profile *profile)
{
	struct hb_json_writer json = { .file = stdout, .indented_depth = 2 };

	hb_json_open_object(&json, NULL);
	hb_json_put_string(&json, "host", profile->host_name);
	hb_json_put_integer(&json, "rank", profile->rank);
	hb_json_put_integer(&json, "pid", profile->pid);
	hb_json_open_array(&json, "lanes");
	HB_EACH(lane, &profile->lanes) {
		hb_json_open_object(&json, NULL);
		hb_json_put_string(&json, "name", hb_names_text(&profile->names, lane->name));
		hb_json_put_integer(&json, "tid", lane->tid);
		hb_json_put_integer(&json, "is_thread", lane->kind == HB_LANE_THREAD);
		hb_json_put_integer(&json, "launches", lane->launches);
		hb_json_close_object(&json);
	}
	hb_json_close_array(&json);
	hb_json_open_array(&json, "spans");
	for (uint32_t i = 0; i < profile->spans.nr; i++)
		print_span(&json, profile, i);
	hb_json_close_array(&json);
	hb_json_open_array(&json, "warnings");
	HB_EACH(line, &job->warnings.lines)
		hb_json_put_string(&json, NULL, *line);
	hb_json_close_array(&json);
	hb_json_close_object(&json);
}

int main(int argc, char **argv)
{
	const struct hb_load_options options = { .paths = argv + 1,
						 .nr_paths = 1,
						 .clock_offset_ns = HB_UNKNOWN };
	struct hb_error err = { "usage: profile-spans PROFILE" };
	struct hb_job job = { 0 };
	bool is_read = argc == 2 && hb_job_load(&options, &job, &err) == 0 && job.profiles.nr == 1;

	if (is_read)
		print_profile(&job, job.profiles.items[0]);
	else
		fprintf(stderr, "%s\n", err.message);
	hb_job_free(&job);
	return !is_read;
}
