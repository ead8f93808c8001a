#include "convert/write/canvas.h"

#include <inttypes.h>
#include <stdio.h>

#define LARGEST_EXACT_DOUBLE (INT64_C(1) << 53)

void hb_canvas_free(struct hb_canvas *canvas)
{
	hb_map_free(&canvas->track_by_thread);
}

int32_t hb_canvas_make_up_id(struct hb_canvas *canvas)
{
	return HB_PID_LIMIT + ++canvas->nr_made_up_ids;
}

int hb_canvas_add(struct hb_canvas *canvas, struct hb_canvas_track track, uint32_t *out)
{
	*out = ++canvas->nr_tracks;
	return canvas->add_track(canvas, *out, &track);
}

int hb_canvas_add_group(struct hb_canvas *canvas, const char *name, uint32_t *out)
{
	return hb_canvas_add(canvas,
			     (struct hb_canvas_track){ .kind = HB_TRACK_PROCESS,
						       .name = name,
						       .pid = hb_canvas_make_up_id(canvas) },
			     out);
}

int hb_canvas_add_child(struct hb_canvas *canvas, uint32_t parent, const char *name, uint32_t *out)
{
	return hb_canvas_add(
		canvas,
		(struct hb_canvas_track){ .kind = HB_TRACK_CHILD, .name = name, .parent = parent },
		out);
}

int hb_canvas_thread(struct hb_canvas *canvas, uint32_t thread, uint32_t *out)
{
	const struct hb_trace *trace = canvas->job->trace;
	const struct hb_thread *source = &trace->threads.items[thread];
	const struct hb_canvas_track track = {
		.kind = HB_TRACK_THREAD,
		.name = hb_thread_name(trace, thread),
		.pid = source->pid ? source->pid : source->tid,
		.tid = source->tid,
		.thread = thread,
	};

	*out = hb_map_get(&canvas->track_by_thread, thread);
	if (*out != HB_NONE)
		return 0;
	HB_TRY(hb_canvas_add(canvas, track, out));
	return hb_map_put(&canvas->track_by_thread, thread, *out);
}

int hb_canvas_slice(struct hb_canvas *canvas, const struct hb_stroke *begin)
{
	const struct hb_stroke end = { .kind = HB_STROKE_END,
				       .track = begin->track,
				       .range = begin->range };

	HB_TRY(canvas->draw(canvas, begin));
	return canvas->draw(canvas, &end);
}

struct hb_note hb_note_of_cut(const struct hb_cut *cut, struct hb_range whole)
{
	static const char *const ends[2][2] = { { NULL, "end" }, { "start", "start and end" } };

	return (struct hb_note){
		.key = "cut",
		.value =
			ends[whole.start_ns < cut->range.start_ns][whole.end_ns > cut->range.end_ns]
	};
}

bool hb_note_is_number(const struct hb_note *note, int64_t *out)
{
	const char *digits = note->value + (note->value[0] == '-');

	return !note->is_name && (digits[0] != '0' || !note->value[1]) &&
	       hb_parse_integer(hb_str_of(note->value), out) && *out >= -LARGEST_EXACT_DOUBLE &&
	       *out <= LARGEST_EXACT_DOUBLE;
}

static int64_t rank_of_process(const struct hb_job *job, int32_t pid)
{
	HB_EACH(profile, &job->profiles) {
		HB_EACH(lane, &(*profile)->lanes) {
			if (lane->thread == HB_NONE)
				continue;

			const struct hb_thread *thread = &job->trace->threads.items[lane->thread];
			if ((thread->pid ? thread->pid : thread->tid) == pid)
				return (*profile)->rank;
		}
	}
	return HB_UNKNOWN;
}

struct hb_label hb_process_title(const struct hb_job *job, uint32_t thread)
{
	const struct hb_thread *member = &job->trace->threads.items[thread];
	int32_t pid = member->pid ? member->pid : member->tid;
	uint32_t leader =
		pid == member->tid ? thread : hb_map_get(&job->trace->thread_by_tid, (uint32_t)pid);
	int64_t rank = rank_of_process(job, pid);
	struct hb_label title;

	snprintf(title.text, sizeof(title.text),
		 rank == HB_UNKNOWN ? "%s" : "%s (Rank %" PRId64 ")",
		 hb_thread_name(job->trace, leader == HB_NONE ? thread : leader), rank);
	return title;
}
