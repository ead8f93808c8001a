/* The rows that come from a trace: states, and what ran on a CPU. */
#include "analyze/report/html/scene_builder.h"

static struct hb_range traced_window(const struct hb_scene_builder *builder)
{
	return hb_range_clip(hb_range_clip(builder->scene->window, builder->timeline->kept),
			     builder->job->trace->range);
}

/* Steps @piece, which starts as { .range.end_ns = INT64_MIN }, through the window. */
static bool next_piece(const struct hb_scene_builder *builder, struct hb_track *track,
		       struct hb_piece *piece)
{
	struct hb_range window = traced_window(builder);
	int64_t time_ns = hb_max(piece->range.end_ns, window.start_ns);

	if (time_ns >= window.end_ns)
		return false;
	*piece = hb_track_before(track, time_ns + 1);
	piece->range = hb_range_clip(hb_range_clip(piece->range, builder->timeline->kept),
				     builder->job->trace->range);
	return true;
}

#define EACH_PIECE(piece, builder, track)                           \
	for (struct hb_piece piece = { .range.end_ns = INT64_MIN }; \
	     next_piece(builder, track, &(piece));)

static struct hb_slice slice_of_stint(enum hb_lang lang, struct hb_stint stint)
{
	struct hb_slice slice = { .range = stint.range,
				  .class = "unknown",
				  .name = hb_word(lang, "not recorded") };

	if (stint.state == HB_STATE_RUNNING) {
		slice.class = "busy";
		slice.name = hb_word(lang, "running");
	} else if (hb_is_runnable(stint.state)) {
		slice.class = "runnable";
		slice.name = hb_word(lang, "waiting for a CPU");
	} else if (stint.state != HB_STATE_UNKNOWN) {
		slice.class = "asleep";
		slice.name = stint.state == HB_STATE_DEAD      ? hb_word(lang, "ended")
			     : stint.state == HB_STATE_BLOCKED ? hb_word(lang, "blocked")
							       : hb_word(lang, "asleep");
	}
	return slice;
}

int hb_scene_add_states(struct hb_scene_builder *builder, uint32_t thread)
{
	int64_t longest_ns = 0;
	int cpu = HB_UNKNOWN_CPU;

	EACH_PIECE(piece, builder, &builder->timeline->threads.items[thread].states)
	{
		struct hb_stint stint = hb_stint_of(piece);
		struct hb_slice slice = slice_of_stint(builder->lang, stint);
		int64_t ns = hb_range_ns(hb_range_clip(stint.range, builder->scene->focus));

		HB_EACH_BLAMED(hop, builder, slice.range)
		slice.is_culprit |=
			hop->thread == thread && !hb_is_collision(hop->cause) && !hb_blames_op(hop);
		if (stint.cpu != HB_UNKNOWN_CPU && ns > longest_ns) {
			longest_ns = ns;
			cpu = stint.cpu;
		}
		HB_TRY(hb_scene_add_slice(builder, slice));
	}
	hb_scene_choose_cpu(builder, cpu);
	return 0;
}

static bool is_blamed_on(const struct hb_scene_builder *builder, int cpu, enum hb_cause cause,
			 struct hb_range range)
{
	HB_EACH_BLAMED(hop, builder, range)
	{
		if (hop->cause == cause && hop->cpu == cpu)
			return true;
	}
	return false;
}

int hb_scene_add_cpu(struct hb_scene_builder *builder, int cpu)
{
	const struct hb_trace *trace = builder->job->trace;
	struct hb_cpu_tracks *tracks = &builder->timeline->cpus[cpu];

	HB_TRY(hb_scene_add_row(builder, hb_label_of("CPU %d", cpu), true));
	EACH_PIECE(run, builder, &tracks->runs)
	{
		struct hb_slice slice = { .range = run.range,
					  .class = "unknown",
					  .name = hb_word(builder->lang, "not recorded") };

		if (run.value == HB_IDLE_THREAD) {
			slice.class = "asleep";
			slice.name = hb_word(builder->lang, "idle");
		} else if (run.value != HB_NONE) {
			slice.class = "busy";
			slice.name = hb_thread_name(trace, run.value);
			slice.is_culprit =
				is_blamed_on(builder, cpu, HB_CAUSE_PREEMPTED, run.range);
		}
		HB_TRY(hb_scene_add_slice(builder, slice));
	}
	HB_TRY(hb_scene_add_row(builder, hb_label_of("%s", hb_word(builder->lang, "interrupts")),
				false));
	EACH_PIECE(piece, builder, &tracks->interrupts)
	{
		if (piece.value == HB_NONE)
			continue;

		const char *name =
			hb_names_text(&trace->names, trace->interrupts.items[piece.value].name);
		HB_TRY(hb_scene_add_slice(
			builder, (struct hb_slice){ .range = piece.range,
						    .class = "other",
						    .name = name,
						    .is_culprit = is_blamed_on(builder, cpu,
									       HB_CAUSE_INTERRUPT,
									       piece.range) }));
	}
	hb_scene_drop_row_if_empty(builder);
	return 0;
}
