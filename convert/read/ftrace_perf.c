#include "convert/read/ftrace_perf.h"
#include "convert/read/ftrace_payload.h"
#include "convert/read/ftrace_tidy.h"
#include "core/input.h"

#define MAX_LOOK_AHEAD_LINES 200000

/* Whether a switch shows the same thread by both ids. An exiting one is -1 in any namespace. */
static bool shows_both_ids(const struct hb_event *event)
{
	return event->tid >= 0 && event->prev.tid > 0;
}

/* A CPU's first switch tells who ran there before it, and whether the ids differ at all. */
static int look_ahead(struct hb_ftrace_perf *perf, struct hb_trace *trace, struct hb_error *err)
{
	const struct hb_ftrace_meaning meaning = { .kind = HB_EVENT_SWITCH };
	struct hb_input in;
	int status = hb_input_open(&in, trace->path, 0, err);

	for (int nr_lines = 0; status >= 0 && nr_lines < MAX_LOOK_AHEAD_LINES; nr_lines++) {
		struct hb_ftrace_header header;
		struct hb_event event = { 0 };
		struct hb_str line;
		bool is_whole;

		status = hb_input_line(&in, &line, &is_whole, err);
		if (status <= 0)
			break;
		hb_ftrace_tidy((char *)line.text, line.len);
		if (!hb_ftrace_parse_header(line.text, &header, &event) ||
		    !hb_str_is(header.event_name, "sched_switch") ||
		    hb_ftrace_parse_payload(trace, &meaning, header.payload, &event) <= 0)
			continue;
		if (!perf->current[event.cpu].is_known)
			perf->current[event.cpu].tid = event.prev.tid;
		perf->current[event.cpu].is_known = true;
		perf->in_container |= shows_both_ids(&event) && event.tid != event.prev.tid;
		if (shows_both_ids(&event) && !perf->in_container)
			break;
	}
	hb_input_close(&in);
	perf->has_looked_ahead = true;
	return (int)hb_min(status, 0);
}

/* perf now and then saves a sample twice. */
static bool is_repeat(const struct hb_ftrace_perf *perf, const struct hb_event *event)
{
	return perf->current[event->cpu].since_ns == event->time_ns &&
	       perf->current[event->cpu].tid == event->task.tid;
}

int hb_ftrace_perf_translate(struct hb_ftrace_perf *perf, struct hb_trace *trace,
			     struct hb_ftrace_header *header, struct hb_event *event,
			     struct hb_error *err)
{
	if (!perf->has_looked_ahead)
		HB_TRY(look_ahead(perf, trace, err));

	if (event->kind == HB_EVENT_LOSS) {
		perf->current[event->cpu].is_known = false;
	} else if (event->kind == HB_EVENT_SWITCH && is_repeat(perf, event)) {
		event->kind = HB_EVENT_ASIDE;
		event->tid = event->prev.tid;
	} else if (event->kind == HB_EVENT_SWITCH) {
		perf->in_container |= shows_both_ids(event) && event->tid != event->prev.tid;
		/* A task outside the container is 0 there. */
		if (perf->in_container && shows_both_ids(event) && event->tid > 0)
			HB_TRY(hb_map_put(&trace->ns_tid_by_tid, (uint32_t)event->prev.tid,
					  (uint32_t)event->tid));
		event->tid = event->prev.tid;
		perf->current[event->cpu].tid = event->task.tid;
		perf->current[event->cpu].since_ns = event->time_ns;
		perf->current[event->cpu].is_known = true;
	} else if (perf->in_container || event->tid < 0) {
		event->tid = perf->current[event->cpu].tid;
		header->name.len = 0;
		if (!perf->current[event->cpu].is_known)
			event->kind = HB_EVENT_ASIDE;
	}
	if (perf->in_container)
		header->pid = 0;
	return 0;
}
