/* Which hops are to blame, and which threads and CPUs get a row. */
#include "analyze/report/html/scene_builder.h"

bool hb_scene_same_name(const char *a, const char *b)
{
	return a == b || (a && b && strcmp(a, b) == 0);
}

bool hb_is_blamed(const struct hb_scene_builder *builder, const struct hb_hop *hop)
{
	const struct hb_bubble *bubble = builder->exhibit->bubble;

	if (!bubble)
		return true;
	return hop->cause == bubble->cause && hop->cause != HB_CAUSE_UNKNOWN &&
	       (bubble->culprit ? hb_scene_same_name(hop->culprit, bubble->culprit)
				: hb_scene_same_name(hop->op, bubble->op));
}

const struct hb_hop *hb_next_blamed(const struct hb_scene_builder *builder, struct hb_range range,
				    const struct hb_hop *previous)
{
	const struct hb_hop *hops = builder->hops;
	const struct hb_hop *hop =
		previous ? previous + 1
			 : hops + HB_COUNT_BEFORE(builder->nr_hops, at,
						  hops[at].range.end_ns <= range.start_ns);

	for (; hop < hops + builder->nr_hops && hop->range.start_ns < range.end_ns; hop++) {
		if (hb_is_blamed(builder, hop))
			return hop;
	}
	return NULL;
}

bool hb_blames_op(const struct hb_hop *hop)
{
	return hop->op && !hop->culprit &&
	       (hb_is_own_work(hop->cause) || hop->cause == HB_CAUSE_SYNC ||
		hop->cause == HB_CAUSE_COPY || hop->cause == HB_CAUSE_GC ||
		hop->cause == HB_CAUSE_INPUT);
}

static bool is_actor(struct hb_actor actor, uint32_t lane, uint32_t thread)
{
	return (lane != HB_NONE && actor.lane == lane) ||
	       (thread != HB_NONE && actor.thread == thread);
}

static void choose_thread(struct hb_scene_builder *builder, uint32_t lane, uint32_t thread)
{
	if (builder->profile && lane != HB_NONE && thread == HB_NONE)
		thread = builder->profile->lanes.items[lane].thread;
	if (lane == HB_NONE && thread == HB_NONE)
		return;
	for (size_t i = 0; i < builder->nr_threads; i++) {
		if (is_actor(builder->threads[i], lane, thread))
			return;
	}
	if (builder->nr_threads < HB_SCENE_MAX_THREADS)
		builder->threads[builder->nr_threads++] = (struct hb_actor){ lane, thread };
	else
		builder->scene->lacks_rows = true;
}

/* The thread that launched the task that ended the bubble, and the one that enqueued it. */
static void choose_dispatchers(struct hb_scene_builder *builder)
{
	const struct hb_profile *profile = builder->profile;
	const struct hb_span *spans = profile->spans.items;
	uint32_t task = builder->exhibit->bubble->ended_by;

	if (task == HB_NONE || spans[task].link == HB_NONE)
		return;

	const struct hb_launch *launch = &profile->launches.items[spans[task].link];
	if (launch->lane == HB_NONE)
		return;

	const struct hb_lane *lane = &profile->lanes.items[launch->lane];
	choose_thread(builder, launch->lane, HB_NONE);
	for (uint32_t i = hb_lane_seek(profile, launch->lane, launch->call.start_ns + 1);
	     lane->dequeues && i-- > lane->first_span;) {
		if (spans[i].kind != HB_SPAN_DEQUEUE)
			continue;
		if (spans[i].link != HB_NONE)
			choose_thread(builder, spans[spans[i].link].lane, HB_NONE);
		break;
	}
}

void hb_scene_choose_cpu(struct hb_scene_builder *builder, int cpu)
{
	for (size_t i = 0; i < builder->nr_cpus; i++) {
		if (builder->cpus[i] == cpu)
			return;
	}
	if (cpu == HB_UNKNOWN_CPU || !builder->timeline)
		return;
	if (builder->nr_cpus < HB_SCENE_MAX_CPUS)
		builder->cpus[builder->nr_cpus++] = cpu;
	else
		builder->scene->lacks_rows = true;
}

void hb_scene_choose_rows(struct hb_scene_builder *builder)
{
	if (builder->profile)
		choose_dispatchers(builder);
	HB_EACH_BLAMED(hop, builder, builder->scene->focus)
	{
		choose_thread(builder, hop->lane, hop->thread);
		hb_scene_choose_cpu(builder, hop->cpu);
	}
	for (size_t i = 0; i < builder->nr_hops; i++)
		choose_thread(builder, builder->hops[i].lane, builder->hops[i].thread);
}
