#include "convert/read/ftrace_text.h"
#include "convert/read/ftrace_line.h"
#include "core/input.h"

struct text_source {
	struct hb_event_source source;
	struct hb_trace *trace;
	struct hb_input in;
	int64_t line_number;
};

bool hb_ftrace_text_recognise(const char *head)
{
	struct hb_ftrace_header header;
	struct hb_event event;
	char line[256];

	while (*head) {
		size_t len = strcspn(head, "\r\n");
		size_t kept = len < sizeof(line) ? len : sizeof(line) - 1;

		memcpy(line, head, kept);
		line[kept] = '\0';
		if (hb_starts_with(line, "# tracer:") ||
		    hb_ftrace_parse_header(line, &header, &event))
			return true;
		head += len + (head[len] != '\0');
	}
	return false;
}

/* "# entries-in-buffer/entries-written: 502/8512   #P:2" and "##### CPU 1 buffer started ####" */
static void read_comment(struct hb_trace *trace, const char *line)
{
	static const char entries_key[] = "entries-written:";
	const char *entries = strstr(line, entries_key);
	const char *cpus = strstr(line, "#P:");

	if (entries) {
		char *slash;
		int64_t kept = strtoll(entries + strlen(entries_key), &slash, 10);
		int64_t written = *slash == '/' ? strtoll(slash + 1, NULL, 10) : 0;

		if (kept >= 0 && written > kept) {
			trace->nr_lost_events = written - kept;
			trace->lost_its_start = true;
		}
	}
	if (cpus)
		trace->nr_declared_cpus =
			(int)hb_max(0, hb_min(strtol(cpus + strlen("#P:"), NULL, 10), HB_MAX_CPUS));
	if (strstr(line, "buffer started"))
		trace->lost_its_start = true;
}

static int note_hints(struct hb_trace *trace, const struct hb_ftrace_header *header, int32_t tid)
{
	hb_name name;

	if (header->pid > 0)
		HB_TRY(hb_map_put(&trace->pid_by_tid, (uint32_t)tid, (uint32_t)header->pid));
	if (header->name.text[0] == '<' ||
	    hb_map_get(&trace->name_by_tid, (uint32_t)tid) != HB_NONE)
		return 0;
	HB_TRY(hb_names_intern(&trace->names, header->name.text, header->name.len, &name));
	return hb_map_put(&trace->name_by_tid, (uint32_t)tid, name);
}

/* Returns 1 with an event, 0 for a line that holds none, or a negative errno. */
static int read_line(struct text_source *text, const char *line, bool is_whole,
		     struct hb_event *event)
{
	struct hb_trace *trace = text->trace;
	struct hb_ftrace_header header;
	const char *start = line + strspn(line, " \t");

	if (hb_ftrace_parse_header(line, &header, event)) {
		int status = hb_ftrace_parse_payload(trace, &header, event);

		/* A cut in the last number of these would name another CPU or task. */
		if (!is_whole && (event->kind == HB_EVENT_MIGRATE || event->kind == HB_EVENT_BIRTH))
			status = 0;
		if (status == 0)
			hb_trace_note_damage(trace, "line", text->line_number);
		if (status > 0)
			HB_TRY(note_hints(trace, &header, event->tid));
		return status;
	}
	if (hb_ftrace_parse_loss(line, event))
		return 1;
	if (*start == '#')
		read_comment(trace, start);
	else if (*start && !hb_starts_with(start, "=> ") && !hb_starts_with(start, "cpus="))
		hb_trace_note_damage(trace, "line", text->line_number);
	return 0;
}

static int next_event(struct hb_event_source *source, struct hb_event *event, struct hb_error *err)
{
	struct text_source *text = (struct text_source *)source;
	struct hb_str line;
	bool is_whole;
	int status;

	while ((status = hb_input_line(&text->in, &line, &is_whole, err)) > 0) {
		text->line_number++;
		status = read_line(text, line.text, is_whole, event);
		if (status != 0)
			break;
	}
	return status;
}

static void free_source(struct hb_event_source *source)
{
	struct text_source *text = (struct text_source *)source;

	hb_input_close(&text->in);
	free(text);
}

int hb_ftrace_text_open(struct hb_trace *trace, struct hb_error *err)
{
	struct text_source *text = calloc(1, sizeof(*text));

	if (!text)
		return -ENOMEM;
	text->source = (struct hb_event_source){ next_event, free_source };
	text->trace = trace;
	trace->source = &text->source;
	return hb_input_open(&text->in, trace->path, 0, err);
}
