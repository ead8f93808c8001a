/*
 * Insight reads only M, X, C and flow events, and cuts a large file into parts by searching its
 * text. So there is no systemTraceEvents, and the scheduler is drawn as slices like all else.
 * Strings are not written with core/json_writer.h, whose \u escapes Perfetto shows undecoded.
 */
#include "convert/write/chrome.h"
#include "convert/read/formats.h"
#include "convert/write/draw_profile.h"
#include "convert/write/draw_sched.h"
#include "core/output.h"

#include <math.h>

/* Perfetto parses microseconds as a double, which beyond this cannot tell nanoseconds apart. */
#define LARGEST_EXACT_NS ((INT64_C(1) << 42) * HB_NS_PER_US)

/* JSON has only processes and threads, so a child track is a thread with a made-up id. */
struct track {
	int32_t pid;
	int32_t tid;
	hb_name name;
	uint32_t order; /* a thread's children share its own */
	bool is_thread;
};

struct chrome {
	struct hb_canvas canvas;
	FILE *file;
	int64_t base_ns;
	bool has_events;
	HB_VEC(struct track) tracks; /* by id */
	struct hb_names names;
	struct hb_map named_pids;
};

static inline void put(struct chrome *chrome, const char *text)
{
	fwrite_unlocked(text, 1, strlen(text), chrome->file);
}

/* Writes @value divided by ten to the power of @nr_decimals. */
static void put_number(struct chrome *chrome, uint64_t value, int nr_decimals)
{
	char digits[24];
	char *at = digits + sizeof(digits);

	for (int place = -nr_decimals; value > 0 || place <= 0; place++, value /= 10) {
		if (place == 0 && nr_decimals > 0)
			*--at = '.';
		*--at = (char)('0' + value % 10);
	}
	fwrite_unlocked(at, 1, (size_t)(digits + sizeof(digits) - at), chrome->file);
}

/* Control characters and invalid UTF-8 are spelt \xNN. So is a last backslash: it fails the load.
 */
static void put_string(struct chrome *chrome, const char *text)
{
	putc_unlocked('"', chrome->file);
	while (*text) {
		uint8_t byte = (uint8_t)*text;
		size_t len = byte < 0x80 ? 1 : hb_utf8_len(text);

		if (len == 0 || byte < 0x20 || byte == 0x7f || (byte == '\\' && !text[1])) {
			fprintf(chrome->file, "\\\\x%02x", byte);
			text++;
			continue;
		}
		if (byte == '"' || byte == '\\')
			putc_unlocked('\\', chrome->file);
		while (len-- > 0)
			putc_unlocked(*text++, chrome->file);
	}
	putc_unlocked('"', chrome->file);
}

static void open_event(struct chrome *chrome, const char *name, const struct track *track)
{
	put(chrome, chrome->has_events ? ",\n{\"name\":" : "\n{\"name\":");
	chrome->has_events = true;
	put_string(chrome, name);
	put(chrome, ",\"pid\":");
	put_number(chrome, (uint32_t)track->pid, 0);
	put(chrome, ",\"tid\":");
	put_number(chrome, (uint32_t)track->tid, 0);
}

static int64_t file_time_ns(const struct chrome *chrome, int64_t time_ns)
{
	return hb_max(time_ns - chrome->base_ns, 0);
}

static void put_time(struct chrome *chrome, int64_t time_ns)
{
	put(chrome, ",\"ts\":");
	put_number(chrome, (uint64_t)file_time_ns(chrome, time_ns), 3);
}

/* Insight finds an event's end by counting braces from its "ph", even those inside strings. */
static void close_event(struct chrome *chrome, const char *phase)
{
	put(chrome, ",\"ph\":\"");
	put(chrome, phase);
	put(chrome, "\"}");
}

static void put_name(struct chrome *chrome, const char *what, const struct track *track,
		     const char *name)
{
	open_event(chrome, what, track);
	put(chrome, ",\"args\":{\"name\":");
	put_string(chrome, name);
	put(chrome, "}");
	close_event(chrome, "M");
}

static void put_order(struct chrome *chrome, const char *what, const struct track *track)
{
	open_event(chrome, what, track);
	put(chrome, ",\"args\":{\"sort_index\":");
	put_number(chrome, track->order, 0);
	put(chrome, "}");
	close_event(chrome, "M");
}

static int name_process(struct chrome *chrome, const struct track *track, const char *name)
{
	if (hb_map_get(&chrome->named_pids, (uint32_t)track->pid) != HB_NONE)
		return 0;
	put_name(chrome, "process_name", track, name);
	put_order(chrome, "process_sort_index", track);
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
	put_name(chrome, "thread_name", track, name);
	put_order(chrome, "thread_sort_index", track);
	return 0;
}

static void put_notes(struct chrome *chrome, const struct hb_stroke *stroke)
{
	bool has_any = false;

	for (size_t i = 0; i < stroke->nr_notes; i++) {
		const struct hb_note *note = &stroke->notes[i];
		int64_t number;

		if (!note->value)
			continue;
		put(chrome, has_any ? "," : ",\"args\":{");
		has_any = true;
		put_string(chrome, note->key);
		put(chrome, ":");
		if (hb_note_is_number(note, &number))
			put(chrome, note->value);
		else
			put_string(chrome, note->value);
	}
	if (has_any)
		put(chrome, "}");
}

/* An arrow binds to the slice that is open at its time, so it must be written after that. */
static void put_arrows(struct chrome *chrome, const struct hb_stroke *stroke,
		       struct hb_arrow_ends ends, bool is_arriving)
{
	for (size_t i = 0; i < ends.nr; i++) {
		open_event(chrome, "arrow", &chrome->tracks.items[stroke->track]);
		put_time(chrome, stroke->range.start_ns);
		put(chrome, is_arriving ? ",\"cat\":\"arrow\",\"bp\":\"e\",\"id\":"
					: ",\"cat\":\"arrow\",\"id\":");
		put_number(chrome, ends.ids[i], 0);
		close_event(chrome, is_arriving ? "f" : "s");
	}
}

static void put_sample(struct chrome *chrome, const struct track *track,
		       const struct hb_stroke *stroke)
{
	char value[32];

	snprintf(value, sizeof(value), "%.15g", stroke->value);
	if (strtod(value, NULL) != stroke->value)
		snprintf(value, sizeof(value), "%.17g", stroke->value);
	open_event(chrome, hb_names_text(&chrome->names, track->name), track);
	put_time(chrome, stroke->range.start_ns);
	fprintf(chrome->file, ",\"args\":{\"value\":%s}", value);
	close_event(chrome, "C");
}

static int draw(struct hb_canvas *canvas, const struct hb_stroke *stroke)
{
	struct chrome *chrome = (struct chrome *)canvas;
	const struct track *track = &chrome->tracks.items[stroke->track];

	if (stroke->kind == HB_STROKE_SAMPLE && isfinite(stroke->value))
		put_sample(chrome, track, stroke);
	if (stroke->kind == HB_STROKE_SAMPLE || stroke->kind == HB_STROKE_END)
		return 0;
	open_event(chrome, stroke->name, track);
	put_time(chrome, stroke->range.start_ns);
	put(chrome, ",\"dur\":");
	put_number(chrome,
		   (uint64_t)(file_time_ns(chrome, stroke->range.end_ns) -
			      file_time_ns(chrome, stroke->range.start_ns)),
		   3);
	put_notes(chrome, stroke);
	close_event(chrome, "X");
	put_arrows(chrome, stroke, stroke->arriving, true);
	put_arrows(chrome, stroke, stroke->leaving, false);
	return 0;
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

	HB_TRY(hb_job_scan_trace(job, err));
	chrome->base_ns = choose_base_ns(job);
	put(chrome, HB_OWN_JSON_START ",\"schema\":1},\"baseTimeNanoseconds\":");
	put_number(chrome, (uint64_t)chrome->base_ns, 0);
	put(chrome, ",\"traceEvents\":[");
	HB_TRY(hb_draw_profiles(&chrome->canvas, report));
	if (job->trace)
		HB_TRY(hb_with_unread_trace(job, draw_trace, &chrome->canvas, err));
	put(chrome, "\n]}\n");
	return 0;
}

int hb_chrome_write(struct hb_job *job, const struct hb_report *report, const struct hb_cut *cut,
		    const char *path, struct hb_error *err)
{
	struct hb_output output;

	HB_TRY(hb_output_open(&output, path, 0666, err));

	struct chrome chrome = {
		.canvas = { .job = job, .cut = cut, .add_track = add_track, .draw = draw },
		.file = output.file
	};
	int status = write_all(&chrome, report, err);
	hb_canvas_free(&chrome.canvas);
	hb_names_free(&chrome.names);
	hb_map_free(&chrome.named_pids);
	free(chrome.tracks.items);
	if (status == 0)
		return hb_output_commit(&output, err);
	hb_output_abandon(&output);
	return status;
}
