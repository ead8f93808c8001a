#include "analyze/report/html/scene_builder.h"

#include <inttypes.h>

int hb_scene_add_row(struct hb_scene_builder *builder, struct hb_label title, bool starts_group)
{
	return HB_PUSH(&builder->scene->rows,
		       (struct hb_scene_row){ .title = title, .starts_group = starts_group });
}

void hb_scene_drop_row_if_empty(struct hb_scene_builder *builder)
{
	struct hb_scene_row *row = HB_LAST(&builder->scene->rows);

	if (row->slices.nr == 0) {
		free(row->slices.items);
		builder->scene->rows.nr--;
	}
}

bool hb_scene_is_in_window(const struct hb_scene_builder *builder, struct hb_range range)
{
	return hb_range_ns(hb_range_clip(range, builder->scene->window)) > 0;
}

int hb_scene_add_slice(struct hb_scene_builder *builder, struct hb_slice slice)
{
	if (!hb_scene_is_in_window(builder, slice.range))
		return 0;
	return HB_PUSH(&HB_LAST(&builder->scene->rows)->slices, slice);
}

static int add_hops(struct hb_scene_builder *builder)
{
	HB_TRY(hb_scene_add_row(builder, hb_label_of("%s", hb_word(builder->lang, "Held up by")),
				true));
	for (const struct hb_hop *hop = builder->hops; hop < builder->hops + builder->nr_hops;
	     hop++)
		HB_TRY(hb_scene_add_slice(
			builder, (struct hb_slice){
					 .range = hop->range,
					 .class = builder->sheet->palette.classes[hop->cause],
					 .hop = hop,
					 .is_culprit = hb_is_blamed(builder, hop),
				 }));
	return 0;
}

static struct hb_label title_of(const struct hb_scene_builder *builder, struct hb_actor actor)
{
	struct hb_party party = hb_party_of(builder->job, builder->profile, actor);

	if (party.thread == HB_NONE)
		return hb_party_title(builder->lang, &party);
	return hb_label_of("%s (%" PRId64 ")", hb_party_title(builder->lang, &party).text,
			   party.tid);
}

static const char *role_of(const struct hb_scene_builder *builder, struct hb_actor actor)
{
	const struct hb_lane *lane = &builder->profile->lanes.items[actor.lane];

	return lane->enqueues	? hb_word(builder->lang, "producer's ops")
	       : lane->launches ? hb_word(builder->lang, "launch thread's ops")
				: hb_word(builder->lang, "ops");
}

static int add_thread(struct hb_scene_builder *builder, struct hb_actor actor)
{
	bool has_states = builder->timeline && actor.thread != HB_NONE;

	if (has_states) {
		HB_TRY(hb_scene_add_row(builder, title_of(builder, actor), true));
		HB_TRY(hb_scene_add_states(builder, actor.thread));
	}
	if (actor.lane == HB_NONE)
		return 0;
	HB_TRY(hb_scene_add_row(builder,
				has_states ? hb_label_of("%s", role_of(builder, actor))
					   : title_of(builder, actor),
				!has_states));
	for (int depth = 1; depth < HB_SCENE_MAX_DEPTH; depth++)
		HB_TRY(hb_scene_add_row(builder, (struct hb_label){ "" }, false));
	HB_TRY(hb_scene_add_ops(builder, actor.lane));
	for (int depth = 1; depth < HB_SCENE_MAX_DEPTH; depth++)
		hb_scene_drop_row_if_empty(builder);
	return 0;
}

static void focus_on_bubble(struct hb_scene_builder *builder)
{
	const struct hb_device_report *device = builder->exhibit->device;
	const struct hb_bubble *bubble = builder->exhibit->bubble;

	builder->profile = device->profile;
	builder->timeline = device->is_traced ? builder->job->timeline : NULL;
	builder->hops = &device->hops.items[bubble->first_hop];
	builder->nr_hops = bubble->nr_hops;
	builder->scene->focus = bubble->range;
}

static void focus_on_delay(struct hb_scene_builder *builder)
{
	const struct hb_finding *finding = builder->exhibit->finding;
	uint32_t victim = finding->victim.thread;

	builder->timeline = builder->job->timeline;
	builder->delay = (struct hb_hop){
		.range = finding->worst,
		.cause = finding->cause,
		.lane = HB_NONE,
		.thread = victim,
		.cpu = hb_timeline_state(builder->timeline, victim, finding->worst.end_ns).cpu,
	};
	builder->hops = &builder->delay;
	builder->nr_hops = 1;
	builder->scene->focus = finding->worst;
}

int hb_scene_build(const struct hb_sheet *sheet, const struct hb_exhibit *exhibit,
		   struct hb_scene *scene)
{
	struct hb_scene_builder builder = { .sheet = sheet,
					    .lang = sheet->lang,
					    .job = sheet->advice->job,
					    .exhibit = exhibit,
					    .scene = scene };

	if (exhibit->bubble)
		focus_on_bubble(&builder);
	else
		focus_on_delay(&builder);

	/* Damaged times must not overflow. */
	int64_t margin_ns = hb_min(hb_range_ns(scene->focus), HB_MAX_TIME_NS / 4);
	scene->window = (struct hb_range){ scene->focus.start_ns - margin_ns,
					   scene->focus.end_ns + margin_ns };
	hb_scene_choose_rows(&builder);
	if (exhibit->bubble) {
		HB_TRY(add_hops(&builder));
		HB_TRY(hb_scene_add_device(&builder));
	}
	for (size_t i = 0; i < builder.nr_threads; i++)
		HB_TRY(add_thread(&builder, builder.threads[i]));
	for (size_t i = 0; i < builder.nr_cpus; i++)
		HB_TRY(hb_scene_add_cpu(&builder, builder.cpus[i]));
	return 0;
}

void hb_scene_free(struct hb_scene *scene)
{
	HB_EACH(row, &scene->rows)
		free(row->slices.items);
	HB_VEC_FREE(&scene->rows);
}
