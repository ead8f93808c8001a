/* Prints what the tracker makes of every thread in a trace, for tests to hold against an oracle. */
#include "convert/load.h"
#include "core/json_writer.h"

static const char *const wait_kinds[] = {
	[HB_WAIT_UNKNOWN] = "unknown", [HB_WAIT_FUTEX] = "futex",
	[HB_WAIT_TIMER] = "timer",     [HB_WAIT_POLL] = "poll",
	[HB_WAIT_DISK] = "disk",       [HB_WAIT_NETWORK] = "network",
	[HB_WAIT_MEMORY] = "memory",   [HB_WAIT_KERNEL_LOCK] = "kernel lock",
};

/* What the tracker says of a thread besides its state: a wait's site, a stall, or a work item. */
struct note {
	uint32_t thread;
	int64_t time_ns;
	const char *kind;
	hb_name name;
};

struct notes {
	HB_VEC(struct note) all;
};

static int add_note(struct notes *notes, struct note note)
{
	return HB_PUSH(&notes->all, note);
}

static int on_blocked(void *self, uint32_t thread, int64_t time_ns, struct hb_wait_site site)
{
	return add_note(self,
			(struct note){ thread, time_ns, wait_kinds[site.kind], site.function });
}

static int on_stall(void *self, uint32_t thread, int64_t time_ns, hb_name stall)
{
	if (stall == HB_NONE)
		return add_note(self, (struct note){ thread, time_ns, "stall end", HB_NO_NAME });
	return add_note(self, (struct note){ thread, time_ns, "stall", stall });
}

static int on_work(void *self, uint32_t thread, int64_t time_ns, hb_name function)
{
	return add_note(self, (struct note){ thread, time_ns, "work", function });
}

static void print_notes(struct hb_json_writer *json, const struct hb_trace *trace,
			const struct notes *notes, uint32_t thread)
{
	hb_json_open_array(json, "notes");
	HB_EACH(note, &notes->all) {
		if (note->thread != thread)
			continue;
		hb_json_open_array(json, NULL);
		hb_json_put_integer(json, NULL, note->time_ns);
		hb_json_put_string(json, NULL, note->kind);
		hb_json_put_string(json, NULL, hb_names_text(&trace->names, note->name));
		hb_json_close_array(json);
	}
	hb_json_close_array(json);
}

static void print_threads(const struct hb_trace *trace, const struct notes *notes)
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
		if (notes)
			print_notes(&json, trace, notes, i);
		hb_json_close_object(&json);
	}
	hb_json_close_array(&json);
}

int main(int argc, char **argv)
{
	const struct hb_sched_sink sink = { .blocked = on_blocked,
					    .stall = on_stall,
					    .work = on_work };
	bool wants_notes = argc == 3 && strcmp(argv[2], "--notes") == 0;
	struct notes notes = { 0 };
	struct hb_error err = { "usage: thread-times TRACE [--notes]" };
	struct hb_warnings warnings = { 0 };
	struct hb_trace *trace = NULL;
	bool is_read = argc == 2 + wants_notes &&
		       hb_trace_open(argv[1], &trace, &warnings, &err) == 0 &&
		       hb_track_scheduler(trace, &sink, &notes, &err) == 0;

	if (is_read)
		print_threads(trace, wants_notes ? &notes : NULL);
	else
		fprintf(stderr, "%s\n", err.message);
	free(notes.all.items);
	hb_trace_free(trace);
	hb_warnings_free(&warnings);
	return !is_read;
}
