/*
 * Insight reads only M, X, C and flow events, and cuts a large file into parts by searching its
 * text. So there is no systemTraceEvents, and the scheduler is drawn as slices like all else.
 * Strings are not written with core/json_writer.h, whose \u escapes Perfetto shows undecoded.
 */
#include "convert/write/chrome.h"
#include "convert/read/formats.h"
#include "convert/write/decimal.h"
#include "convert/write/draw_profile.h"
#include "convert/write/draw_sched.h"
#include "convert/write/outlet.h"

#include <math.h>

/* Perfetto parses microseconds as a double, which beyond this cannot tell nanoseconds apart. */
#define LARGEST_EXACT_NS ((INT64_C(1) << 42) * HB_NS_PER_US)

#define COMFORTABLE_MB 1000

/* Of an event, but for its strings, each byte of which can become five. */
#define MAX_EVENT_BYTES 256
#define MAX_NOTE_BYTES 8
#define MAX_ESCAPE_BYTES 5

/* JSON has only processes and threads, so a child track is a thread with a made-up id. */
struct track {
	int32_t pid;
	int32_t tid;
	hb_name name;	/* of a thread or a counter */
	uint32_t order; /* a thread's children share its own */
	bool is_thread;
};

struct chrome {
	struct hb_canvas canvas;
	struct hb_relay relay;
	int64_t base_ns;
	bool has_events;
	HB_VEC(struct track) tracks; /* by id */
	struct hb_names names;
	struct hb_map named_pids;
};

static inline char *put(char *at, const char *text)
{
	return mempcpy(at, text, strlen(text));
}

static char *put_microseconds(char *at, int64_t time_ns)
{
	at = put(hb_put_digits(at, (uint64_t)time_ns / HB_NS_PER_US, 1), ".");
	return hb_put_digits(at, (uint64_t)time_ns % HB_NS_PER_US, 3);
}

/* Control characters and invalid UTF-8 are spelt \xNN. So is a last backslash: it fails the load.
 */
static char *put_string(char *at, const char *text)
{
	*at++ = '"';
	while (*text) {
		uint8_t byte = (uint8_t)*text;

		if (byte > '"' && byte < 0x7f && byte != '\\') {
			*at++ = *text++;
			continue;
		}

		size_t len = byte < 0x80 ? 1 : hb_utf8_len(text);
		if (len == 0 || byte < 0x20 || byte == 0x7f || (byte == '\\' && !text[1])) {
			at += snprintf(at, MAX_ESCAPE_BYTES + 1, "\\\\x%02x", byte);
			text++;
			continue;
		}
		if (byte == '"' || byte == '\\')
			*at++ = '\\';
		while (len-- > 0)
			*at++ = *text++;
	}
	*at++ = '"';
	return at;
}

static int reserve(struct chrome *chrome, size_t max_len, char **at)
{
	uint8_t *room;

	HB_TRY(hb_relay_reserve(&chrome->relay, max_len, &room));
	*at = (char *)room;
	return 0;
}

static void advance(struct chrome *chrome, const char *end)
{
	hb_relay_advance(&chrome->relay, (const uint8_t *)end);
}

/* Sets *@out to where the event goes on, with room for strings of @text_len bytes in all. */
static int open_event(struct chrome *chrome, const char *name, const struct track *track,
		      size_t text_len, char **out)
{
	char *at;

	HB_TRY(reserve(chrome, MAX_EVENT_BYTES + MAX_ESCAPE_BYTES * (strlen(name) + text_len),
		       &at));
	if (chrome->has_events)
		*at++ = ',';
	chrome->has_events = true;
	at = put_string(put(at, "\n{\"name\":"), name);
	at = hb_put_digits(put(at, ",\"pid\":"), (uint32_t)track->pid, 1);
	*out = hb_put_digits(put(at, ",\"tid\":"), (uint32_t)track->tid, 1);
	return 0;
}

static int64_t file_time_ns(const struct chrome *chrome, int64_t time_ns)
{
	return hb_max(time_ns - chrome->base_ns, 0);
}

static char *put_time(const struct chrome *chrome, char *at, int64_t time_ns)
{
	return put_microseconds(put(at, ",\"ts\":"), file_time_ns(chrome, time_ns));
}

/* Insight finds an event's end by counting braces from its "ph", even those inside strings. */
static void close_event(struct chrome *chrome, char *at, char phase)
{
	at = put(at, ",\"ph\":\"");
	*at++ = phase;
	advance(chrome, put(at, "\"}"));
}

/* Gives the name and the order of a process or a thread, under these two keys. */
static int describe(struct chrome *chrome, const struct track *track, const char *name,
		    const char *name_key, const char *order_key)
{
	char *at;

	HB_TRY(open_event(chrome, name_key, track, strlen(name), &at));
	at = put_string(put(at, ",\"args\":{\"name\":"), name);
	close_event(chrome, put(at, "}"), 'M');
	HB_TRY(open_event(chrome, order_key, track, 0, &at));
	at = hb_put_digits(put(at, ",\"args\":{\"sort_index\":"), track->order, 1);
	close_event(chrome, put(at, "}"), 'M');
	return 0;
}

static int name_process(struct chrome *chrome, const struct track *track, const char *name)
{
	if (hb_map_get(&chrome->named_pids, (uint32_t)track->pid) != HB_NONE)
		return 0;
	HB_TRY(describe(chrome, track, name, "process_name", "process_sort_index"));
	return hb_map_put(&chrome->named_pids, (uint32_t)track->pid, true);
}

static int add_track(struct hb_canvas *canvas, uint32_t id, const struct hb_canvas_track *source)
{
	struct chrome *chrome = (struct chrome *)canvas;
	const char *name = source->name;
	char joined[512];

	HB_TRY(HB_EXTEND(&chrome->tracks, id + 1));

	struct track *track = &chrome->tracks.items[id];
	const struct track *parent = &chrome->tracks.items[source->parent];
	*track = (struct track){ .pid = source->parent ? parent->pid : source->pid, .order = id };
	if (source->kind == HB_TRACK_PROCESS)
		return name_process(chrome, track, name);
	if (source->kind != HB_TRACK_CHILD)
		HB_TRY(hb_names_add(&chrome->names, name, &track->name));
	if (source->kind == HB_TRACK_COUNTER)
		return 0;

	track->is_thread = source->kind == HB_TRACK_THREAD;
	track->tid = track->is_thread ? source->tid : hb_canvas_make_up_id(canvas);
	if (track->is_thread && source->thread != HB_NONE)
		HB_TRY(name_process(chrome, track,
				    hb_process_title(canvas->job, source->thread).text));
	if (parent->is_thread) {
		snprintf(joined, sizeof(joined), "%s %d: %s",
			 hb_names_text(&chrome->names, parent->name), parent->tid, name);
		name = joined;
		track->order = parent->order;
	}
	return describe(chrome, track, name, "thread_name", "thread_sort_index");
}

static char *put_notes(char *at, const struct hb_stroke *stroke)
{
	const char *start = at;

	for (size_t i = 0; i < stroke->nr_notes; i++) {
		const struct hb_note *note = &stroke->notes[i];
		int64_t number;

		if (!note->value)
			continue;
		at = at == start ? put(at, ",\"args\":{") : put(at, ",");
		at = put(put_string(at, note->key), ":");
		at = hb_note_is_number(note, &number) ? put(at, note->value)
						      : put_string(at, note->value);
	}
	return at == start ? at : put(at, "}");
}

/* An arrow binds to the slice that is open at its time, so it must be written after that. */
static int write_arrows(struct chrome *chrome, const struct hb_stroke *stroke,
			struct hb_arrow_ends ends, bool is_arriving)
{
	for (size_t i = 0; i < ends.nr; i++) {
		char *at;

		HB_TRY(open_event(chrome, "arrow", &chrome->tracks.items[stroke->track], 0, &at));
		at = put(put_time(chrome, at, stroke->range.start_ns), ",\"cat\":\"arrow\"");
		if (is_arriving)
			at = put(at, ",\"bp\":\"e\"");
		at = hb_put_digits(put(at, ",\"id\":"), ends.ids[i], 1);
		close_event(chrome, at, is_arriving ? 'f' : 's');
	}
	return 0;
}

static int write_sample(struct chrome *chrome, const struct hb_stroke *stroke)
{
	const struct track *track = &chrome->tracks.items[stroke->track];
	char value[32];
	char *at;

	snprintf(value, sizeof(value), "%.15g", stroke->value);
	if (strtod(value, NULL) != stroke->value)
		snprintf(value, sizeof(value), "%.17g", stroke->value);
	HB_TRY(open_event(chrome, hb_names_text(&chrome->names, track->name), track, 0, &at));
	at = put(put_time(chrome, at, stroke->range.start_ns), ",\"args\":{\"value\":");
	close_event(chrome, put(put(at, value), "}"), 'C');
	return 0;
}

static int write_slice(struct chrome *chrome, const struct hb_stroke *stroke)
{
	size_t text_len = 0;
	char *at;

	for (size_t i = 0; i < stroke->nr_notes; i++) {
		const struct hb_note *note = &stroke->notes[i];

		if (note->value)
			text_len += MAX_NOTE_BYTES + strlen(note->key) + strlen(note->value);
	}
	HB_TRY(open_event(chrome, stroke->name, &chrome->tracks.items[stroke->track], text_len,
			  &at));
	at = put(put_time(chrome, at, stroke->range.start_ns), ",\"dur\":");
	at = put_microseconds(at, file_time_ns(chrome, stroke->range.end_ns) -
					  file_time_ns(chrome, stroke->range.start_ns));
	close_event(chrome, put_notes(at, stroke), 'X');
	HB_TRY(write_arrows(chrome, stroke, stroke->arriving, true));
	return write_arrows(chrome, stroke, stroke->leaving, false);
}

static int draw(struct hb_canvas *canvas, const struct hb_stroke *stroke)
{
	struct chrome *chrome = (struct chrome *)canvas;

	if (stroke->kind == HB_STROKE_SAMPLE)
		return isfinite(stroke->value) ? write_sample(chrome, stroke) : 0;
	return stroke->kind == HB_STROKE_END ? 0 : write_slice(chrome, stroke);
}

/* A whole number of seconds, with room before it for counters that start early. */
static int64_t choose_base_ns(const struct hb_job *job)
{
	struct hb_range extent = hb_job_extent(job);

	if (extent.end_ns < LARGEST_EXACT_NS)
		return 0;
	return hb_max(extent.start_ns / (1000 * HB_NS_PER_S) - 1, 0) * 1000 * HB_NS_PER_S;
}

static int draw_trace(void *canvas, struct hb_trace *trace, struct hb_error *err)
{
	return hb_draw_scheduler(canvas, trace, err);
}

static int write_all(struct chrome *chrome, const struct hb_report *report, struct hb_error *err)
{
	struct hb_job *job = chrome->canvas.job;
	char *at;

	HB_TRY(hb_job_scan_trace(job, err));
	chrome->base_ns = choose_base_ns(job);
	HB_TRY(reserve(chrome, MAX_EVENT_BYTES, &at));
	at = put(at, HB_OWN_JSON_START ",\"schema\":1},\"baseTimeNanoseconds\":");
	advance(chrome, put(hb_put_digits(at, (uint64_t)chrome->base_ns, 1), ",\"traceEvents\":["));
	HB_TRY(hb_draw_profiles(&chrome->canvas, report));
	if (job->trace)
		HB_TRY(hb_with_unread_trace(job, draw_trace, &chrome->canvas, err));
	HB_TRY(reserve(chrome, MAX_EVENT_BYTES, &at));
	advance(chrome, put(at, "\n]}\n"));
	return 0;
}

int hb_chrome_write(struct hb_job *job, const struct hb_report *report, const struct hb_cut *cut,
		    const char *path, struct hb_error *err)
{
	struct hb_output output;

	HB_TRY(hb_output_open(&output, path, 0666, err));

	struct chrome chrome = {
		.canvas = { .job = job, .cut = cut, .add_track = add_track, .draw = draw },
		.relay = { .consume = hb_write_block, .context = &output },
	};
	int status =
		hb_finish_writing(&chrome.relay, &output, write_all(&chrome, report, err), err);
	hb_canvas_free(&chrome.canvas);
	hb_names_free(&chrome.names);
	hb_map_free(&chrome.named_pids);
	free(chrome.tracks.items);
	HB_TRY(hb_close_output(&output, status, err));
	hb_warn_of_size(path, chrome.relay.nr_bytes, COMFORTABLE_MB, &job->warnings);
	return 0;
}
