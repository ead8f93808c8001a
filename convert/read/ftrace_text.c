#include "convert/read/ftrace_text.h"
#include "convert/read/ftrace_echoes.h"
#include "convert/read/ftrace_payload.h"
#include "convert/read/ftrace_perf.h"
#include "convert/read/ftrace_scan.h"
#include "convert/read/ftrace_stack.h"
#include "convert/read/ftrace_tidy.h"
#include "core/input.h"

#include <inttypes.h>
#include <sys/stat.h>

/* A payload has up to two names, and each byte of them may be a newline. */
#define MAX_PAYLOAD_LINES (2 * HB_COMM_SIZE)
#define MAX_JOINED_BYTES 512
#define NR_RECENT_TYPES 256

struct text_source {
	struct hb_event_source source;
	struct hb_trace *trace;
	struct hb_input in;
	struct hb_str line;
	int64_t line_number;
	bool is_whole;
	bool is_put_back;

	HB_VEC(struct hb_ftrace_meaning) meanings; /* by event type */
	struct recent_type {
		struct hb_str name;
		uint32_t type;
	} recent_types[NR_RECENT_TYPES]; /* by a hash that is quicker than the pool's */
	struct hb_ftrace_frames frames;
	struct hb_ftrace_perf perf;
	struct hb_event perf_switch; /* the last event, if it was one: a stack may follow */
	bool may_go_on;		     /* its payload, on the next lines */
	/* Short lines that are damage, unless they turn out to begin the next line's name. */
	size_t nr_stray_bytes;
	int64_t stray_line_number;

	int64_t last_ns;
	struct hb_cpuset cpus;	      /* that have had an event */
	struct hb_cpuset gapped_cpus; /* whose loss to a block of zeros is still to be given */
	bool has_gaps;

	bool may_echo; /* trace-cmd prints all instances together */
	struct hb_ftrace_echoes echoes;
	struct hb_map buffer_by_name;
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
		hb_ftrace_tidy(line, kept);
		/* The description that 'perf script --header' prints can outgrow the head. */
		if (hb_starts_with(line, "# tracer:") || hb_starts_with(line, "# perf version"))
			return true;
		/* A log's lines can pass for a header, but not for one with such an event. */
		if (hb_ftrace_parse_header(line, &header, &event) &&
		    ((!header.is_perf && header.time_kind == HB_FTRACE_SECONDS) ||
		     hb_ftrace_meaning(header.event_name).kind != HB_EVENT_OTHER))
			return true;
		head += len + (head[len] != '\0');
	}
	return false;
}

/* The zeros may cover any number of lines, of any CPU. */
static void drop_wiped_line(struct text_source *text)
{
	hb_trace_note_damage(text->trace, "line", text->line_number);
	text->line = hb_str_of("");
	text->gapped_cpus = text->cpus;
	text->has_gaps = true;
}

/* Returns as hb_input_line() does. */
static inline int next_line(struct text_source *text, struct hb_error *err)
{
	if (text->is_put_back) {
		text->is_put_back = false;
		return 1;
	}
	text->line_number++;

	int status = hb_input_line(&text->in, &text->line, &text->is_whole, err);
	if (status <= 0)
		return status;
	if (hb_may_be_wiped(text->line.text, text->line.len))
		drop_wiped_line(text);
	text->line.len = hb_ftrace_tidy((char *)text->line.text, text->line.len);
	return status;
}

static bool is_event(const char *line)
{
	struct hb_ftrace_header header;
	struct hb_event event;

	return hb_ftrace_parse_header(line, &header, &event) || hb_ftrace_parse_loss(line, &event);
}

static void declare_cpus(struct hb_trace *trace, const char *digits)
{
	trace->nr_declared_cpus =
		(int)hb_max(trace->nr_declared_cpus, hb_min(strtol(digits, NULL, 10), INT32_MAX));
}

/* "# entries-in-buffer/entries-written: 502/8512   #P:2", and the like from latency-format and perf
 */
static void read_comment(struct hb_trace *trace, const char *line)
{
	const char *entries = hb_text_after(
		line, hb_starts_with(line, "# latency:") ? " us, #" : "entries-written:");
	const char *cpus =
		hb_text_after(line, hb_starts_with(line, "# nrcpus avail") ? ":" : "#P:");

	if (entries) {
		char *slash;
		int64_t kept = strtoll(entries, &slash, 10);
		int64_t written = *slash == '/' ? strtoll(slash + 1, NULL, 10) : 0;

		if (kept >= 0 && written > kept) {
			trace->nr_lost_by_stats = written - kept;
			trace->lost_its_start = true;
		}
	}
	if (cpus)
		declare_cpus(trace, cpus);
}

/* "version = 6", "cpus=8", "b.dat: cpus=8" and "CPU 3 is empty" */
static bool read_report_preamble(struct text_source *text, const char *line)
{
	const char *cpus = hb_starts_with(line, "cpus=") ? hb_text_after(line, "=")
							 : hb_text_after(line, ": cpus=");

	if (cpus) {
		declare_cpus(text->trace, cpus);
		text->may_echo = true;
	}
	return cpus || hb_starts_with(line, "version = ") ||
	       (hb_starts_with(line, "CPU ") && strstr(line, " is empty"));
}

/* @name_end is the column where the name on the current line ends. */
static inline void settle_strays(struct text_source *text, size_t name_end)
{
	if (text->nr_stray_bytes > 0 && text->nr_stray_bytes + name_end > HB_COMM_SIZE)
		hb_trace_note_damage(text->trace, "line", text->stray_line_number);
	text->nr_stray_bytes = 0;
}

static void note_stray(struct text_source *text)
{
	if (text->nr_stray_bytes + text->line.len >= HB_COMM_SIZE)
		settle_strays(text, HB_COMM_SIZE);
	if (text->line.len >= HB_COMM_SIZE) {
		hb_trace_note_damage(text->trace, "line", text->line_number);
		return;
	}
	if (text->nr_stray_bytes == 0)
		text->stray_line_number = text->line_number;
	text->nr_stray_bytes += text->line.len + 1;
}

static int add_frame(struct text_source *text, struct hb_str symbol, struct hb_wait_site *site)
{
	uint32_t frame;

	HB_TRY(hb_ftrace_find_frame(&text->frames, &text->trace->names, symbol, &frame));
	hb_ftrace_add_frame(&text->frames, frame, site);
	return 0;
}

/* Reads a stack whose first frame may be in @first, and the others on the lines that follow. */
static int read_stack(struct text_source *text, const char *first, struct hb_wait_site *site,
		      struct hb_error *err)
{
	struct hb_str symbol;
	int status;

	*site = (struct hb_wait_site){ 0 };
	if (hb_ftrace_parse_frame(first, &symbol))
		HB_TRY(add_frame(text, symbol, site));
	while ((status = next_line(text, err)) > 0) {
		if (!hb_ftrace_parse_frame(text->line.text, &symbol) || is_event(text->line.text)) {
			text->is_put_back = true;
			break;
		}
		HB_TRY(add_frame(text, symbol, site));
	}
	return status < 0 ? status : 1;
}

/* A newline in a thread's name is printed as it is, so the payload may go on in the next lines. */
static int read_broken_payload(struct text_source *text, const struct hb_ftrace_meaning *meaning,
			       const char *payload, struct hb_event *event, struct hb_error *err)
{
	char joined[MAX_JOINED_BYTES];
	size_t len = strlen(payload);

	if (len >= sizeof(joined))
		return 0;
	memcpy(joined, payload, len + 1);
	for (int nr_lines = 1; nr_lines < MAX_PAYLOAD_LINES; nr_lines++) {
		int status = next_line(text, err);

		if (status <= 0)
			return status;
		if (len + 1 + text->line.len >= sizeof(joined) || is_event(text->line.text)) {
			text->is_put_back = true;
			return 0;
		}
		joined[len++] = '\n';
		memcpy(joined + len, text->line.text, text->line.len + 1);
		len += text->line.len;
		status = hb_ftrace_parse_payload(text->trace, meaning, joined, event);
		if (status != 0)
			return status;
	}
	return 0;
}

static int find_type(struct text_source *text, struct hb_str name, uint32_t *out)
{
	size_t slot =
		name.len * 8 + (unsigned char)name.text[0] + (unsigned char)name.text[name.len - 1];
	struct recent_type *recent = &text->recent_types[slot % NR_RECENT_TYPES];

	if (recent->name.len == name.len && memcmp(recent->name.text, name.text, name.len) == 0) {
		*out = recent->type;
		return 0;
	}
	HB_TRY(hb_trace_event_type(text->trace, name, out));
	recent->type = *out;
	recent->name = hb_str_of(
		hb_names_text(&text->trace->names, text->trace->event_types.items[*out].name));
	return *out < text->meanings.nr ? 0 : HB_PUSH(&text->meanings, hb_ftrace_meaning(name));
}

static int find_buffer(struct text_source *text, struct hb_str name, uint32_t *out)
{
	uint64_t key = hb_hash_bytes(name.text, name.len);

	*out = hb_map_get(&text->buffer_by_name, key);
	if (*out != HB_NONE)
		return 0;
	*out = (uint32_t)hb_min((int64_t)text->buffer_by_name.nr, HB_FTRACE_MAX_BUFFERS - 1);
	return hb_map_put(&text->buffer_by_name, key, *out);
}

static int note_hints(struct hb_trace *trace, const struct hb_ftrace_header *header, int32_t tid)
{
	hb_name name;

	if (header->pid > 0)
		HB_TRY(hb_map_put(&trace->pid_by_tid, (uint32_t)tid, (uint32_t)header->pid));
	if (header->name.len == 0 || hb_map_get(&trace->name_by_tid, (uint32_t)tid) != HB_NONE)
		return 0;
	HB_TRY(hb_names_intern(&trace->names, header->name.text, header->name.len, &name));
	return hb_map_put(&trace->name_by_tid, (uint32_t)tid, name);
}

/* A cut would name another event, CPU, task or interrupt. No priority has four digits. */
static bool may_have_lost_its_end(const struct hb_event *event, const char *payload)
{
	if (event->kind == HB_EVENT_SWITCH)
		return event->task.prio < 100;
	return event->kind != HB_EVENT_OTHER || !*payload;
}

/* Returns 1, 0 for a payload that is damaged, or a negative errno. May move on to later lines. */
static int read_payload(struct text_source *text, struct hb_ftrace_header *header,
			struct hb_event *event, struct hb_error *err)
{
	const struct hb_ftrace_meaning *meaning = &text->meanings.items[event->type];
	int status = hb_ftrace_parse_payload(text->trace, meaning, header->payload, event);

	if (status == 0) {
		header->name.len = 0; /* its line is about to go */
		status = read_broken_payload(text, meaning, header->payload, event, err);
	}
	if (status <= 0)
		return status;
	if (!text->is_whole && may_have_lost_its_end(event, header->payload))
		return 0;
	if (header->is_perf)
		HB_TRY(hb_ftrace_perf_translate(&text->perf, text->trace, header, event, err));
	HB_TRY(note_hints(text->trace, header, event->tid));
	/* 'trace-cmd report -R' prints a stack as bytes. */
	if (event->kind == HB_EVENT_STACK && hb_starts_with(header->payload, "size="))
		event->kind = HB_EVENT_ASIDE;
	if (event->kind == HB_EVENT_STACK)
		return read_stack(text, header->payload, &event->site, err);
	return 1;
}

/* Lines such as "PERF_RECORD_LOST lost 812", which are no samples. */
static int read_perf_record(struct text_source *text, struct hb_ftrace_header *header,
			    struct hb_event *event, struct hb_error *err)
{
	const char *count = hb_text_after(header->payload, "lost ");

	if (!hb_str_is(header->event_name, "PERF_RECORD_LOST"))
		return 0;
	event->kind = HB_EVENT_LOSS;
	event->nr_lost = count ? hb_max(strtoll(count, NULL, 10), 0) : 0;
	HB_TRY(hb_ftrace_perf_translate(&text->perf, text->trace, header, event, err));
	return 1;
}

static bool is_message(struct hb_str name)
{
	return hb_str_is(name, "print") || hb_str_is(name, "bprint") || hb_str_is(name, "bputs") ||
	       hb_str_is(name, "tracing_mark_write");
}

/* Whether a newline in a name may have ended a payload that we do not read. */
static bool ends_in_name(const char *payload)
{
	size_t len = strlen(payload);
	size_t tail = strlen("comm=") + HB_COMM_SIZE;

	return strstr(payload + (len > tail ? len - tail : 0), "comm=") != NULL;
}

/* Returns 1, 0 if the next line shows @time_ns to be wrong, or a negative errno. */
static int check_leap(struct text_source *text, int64_t time_ns, struct hb_error *err)
{
	struct hb_ftrace_header header;
	struct hb_event next = { 0 };
	int status = next_line(text, err);

	if (status <= 0)
		return status < 0 ? status : 1;
	text->is_put_back = true;
	return !hb_ftrace_parse_header(text->line.text, &header, &next) ||
	       !hb_ftrace_time_returns(text->last_ns, time_ns, next.time_ns);
}

/* This and the next return 1 with an event, 0 for a line that gives none, or a negative errno. */
static int read_event(struct text_source *text, struct hb_ftrace_header *header,
		      struct hb_event *event, struct hb_error *err)
{
	struct hb_trace *trace = text->trace;
	int64_t line_number = text->line_number;
	uint32_t buffer = 0;

	settle_strays(text, header->name_end);
	if (header->time_kind == HB_FTRACE_COUNTER && trace->event_types.nr == 0)
		return hb_fail(err, ENOTSUP,
			       "%s: line %" PRId64
			       ": its times are counts, not seconds, as with the "
			       "trace_clock x86-tsc, counter or uptime; record with 'hbtrace "
			       "record', or on the clock mono_raw",
			       trace->path, line_number);
	if (header->time_kind == HB_FTRACE_COUNTER || header->event_name.len == 0) {
		hb_trace_note_damage(trace, "line", line_number);
		return 0;
	}
	if (header->time_kind == HB_FTRACE_SINCE_START && trace->event_types.nr == 0)
		trace->clock = "time since the first event";
	text->perf_switch.kind = HB_EVENT_OTHER;
	if (header->is_perf && hb_starts_with(header->event_name.text, "PERF_RECORD_"))
		return read_perf_record(text, header, event, err);

	HB_TRY(find_type(text, header->event_name, &event->type));
	text->may_go_on = text->meanings.items[event->type].kind == HB_EVENT_OTHER &&
			  (is_message(header->event_name) || ends_in_name(header->payload));
	text->may_echo |= header->buffer.len > 0;
	if (text->may_echo)
		HB_TRY(find_buffer(text, header->buffer, &buffer));

	int status = read_payload(text, header, event, err);
	if (status > 0 && hb_ftrace_time_leaps(text->last_ns, event->time_ns))
		status = check_leap(text, event->time_ns, err);
	if (status == 0)
		hb_trace_note_damage(trace, "line", line_number);
	if (status <= 0)
		return status;
	text->last_ns = event->time_ns;
	hb_cpuset_add(&text->cpus, event->cpu);
	if (header->is_perf && event->kind == HB_EVENT_SWITCH)
		text->perf_switch = *event;
	status = text->may_echo ? hb_ftrace_is_echo(&text->echoes, buffer, event) : 0;
	return status < 0 ? status : !status;
}

static int read_line(struct text_source *text, struct hb_event *event, struct hb_error *err)
{
	const char *line = text->line.text;
	struct hb_ftrace_header header;
	struct hb_str symbol;

	memset(event, 0, sizeof(*event));
	if (hb_ftrace_parse_header(line, &header, event))
		return read_event(text, &header, event, err);
	if (hb_ftrace_parse_loss(line, event))
		return 1;
	if (hb_ftrace_parse_frame(line, &symbol)) {
		if (text->perf_switch.kind != HB_EVENT_SWITCH)
			return 0;
		*event = text->perf_switch;
		event->kind = HB_EVENT_CALL_CHAIN;
		text->perf_switch.kind = HB_EVENT_OTHER;
		return read_stack(text, line, &event->site, err);
	}

	const char *start = hb_skip_blanks(line);
	if (hb_ftrace_parse_late_start(start, event)) {
		text->trace->lost_its_start = true;
		return 1;
	}
	if (*start == '#')
		read_comment(text->trace, start);
	else if (*start && !text->may_go_on && !read_report_preamble(text, start))
		note_stray(text);
	return text->trace->nr_declared_cpus > HB_MAX_CPUS ? HB_TOO_MANY_CPUS : 0;
}

static bool give_gap(struct text_source *text, struct hb_event *event)
{
	int cpu = hb_cpuset_next(&text->gapped_cpus, 0);

	text->has_gaps = cpu >= 0;
	if (cpu >= 0) {
		hb_cpuset_remove(&text->gapped_cpus, cpu);
		*event = (struct hb_event){ .kind = HB_EVENT_LOSS, .cpu = cpu };
	}
	return cpu >= 0;
}

static int next_event(struct hb_event_source *source, struct hb_event *event, struct hb_error *err)
{
	struct text_source *text = (struct text_source *)source;
	int status;

	for (;;) {
		if (text->has_gaps && give_gap(text, event))
			return 1;
		status = next_line(text, err);
		if (status <= 0)
			break;
		status = read_line(text, event, err);
		if (status != 0)
			return status;
	}
	settle_strays(text, HB_COMM_SIZE);
	return status;
}

static void free_source(struct hb_event_source *source)
{
	struct text_source *text = (struct text_source *)source;

	hb_input_close(&text->in);
	free(text->meanings.items);
	hb_ftrace_frames_free(&text->frames);
	hb_ftrace_echoes_free(&text->echoes);
	hb_map_free(&text->buffer_by_name);
	free(text);
}

int hb_ftrace_text_open(struct hb_trace *trace, struct hb_error *err)
{
	struct text_source *text = calloc(1, sizeof(*text));
	struct stat info;

	if (!text)
		return -ENOMEM;
	text->source = (struct hb_event_source){ .next = next_event, .free = free_source };
	text->trace = trace;
	trace->source = &text->source;
	HB_TRY(hb_input_open(&text->in, trace->path, 0, err));
	text->source.total_bytes = fstat(text->in.fd, &info) == 0 ? info.st_size : 0;
	return 0;
}
