/* What the parts of hb_scene_build() share. */
#pragma once
#include "analyze/report/html/scene.h"
#include "analyze/roles.h"

#define HB_SCENE_MAX_THREADS 5
#define HB_SCENE_MAX_CPUS 4
#define HB_SCENE_MAX_DEPTH 3

struct hb_scene_builder {
	const struct hb_sheet *sheet;
	enum hb_lang lang;
	const struct hb_job *job;
	const struct hb_exhibit *exhibit;
	const struct hb_profile *profile; /* or NULL */
	struct hb_timeline *timeline;	  /* NULL unless it covers the profile */
	struct hb_scene *scene;
	const struct hb_hop *hops;
	size_t nr_hops;
	struct hb_hop delay; /* the one hop of a trace alone */
	struct hb_actor threads[HB_SCENE_MAX_THREADS];
	size_t nr_threads;
	int cpus[HB_SCENE_MAX_CPUS];
	size_t nr_cpus;
};

/* scene.c */
int hb_scene_add_row(struct hb_scene_builder *builder, struct hb_label title, bool starts_group);
void hb_scene_drop_row_if_empty(struct hb_scene_builder *builder);
bool hb_scene_is_in_window(const struct hb_scene_builder *builder, struct hb_range range);
int hb_scene_add_slice(struct hb_scene_builder *builder, struct hb_slice slice);

/* scene_cast.c */
bool hb_scene_same_name(const char *a, const char *b);
/* Whether it is a part of what the bubble is named after. */
bool hb_is_blamed(const struct hb_scene_builder *builder, const struct hb_hop *hop);
/* The next blamed hop after @previous that overlaps @range, or NULL. */
const struct hb_hop *hb_next_blamed(const struct hb_scene_builder *builder, struct hb_range range,
				    const struct hb_hop *previous);
/* Whether the culprit of @hop is an op. If not, it is what had a CPU, or the state of a thread. */
bool hb_blames_op(const struct hb_hop *hop);
void hb_scene_choose_cpu(struct hb_scene_builder *builder, int cpu);
void hb_scene_choose_rows(struct hb_scene_builder *builder);

/* scene_profile.c */
int hb_scene_add_device(struct hb_scene_builder *builder);
/* Fills the last HB_SCENE_MAX_DEPTH rows. Python's frames would fill them with the same few. */
int hb_scene_add_ops(struct hb_scene_builder *builder, uint32_t index);

/* scene_trace.c */
/* Also chooses the CPU of the thread's longest turn in the bubble. */
int hb_scene_add_states(struct hb_scene_builder *builder, uint32_t thread);
int hb_scene_add_cpu(struct hb_scene_builder *builder, int cpu);

#define HB_EACH_BLAMED(hop, builder, range)                                        \
	for (const struct hb_hop *hop = hb_next_blamed(builder, range, NULL); hop; \
	     (hop) = hb_next_blamed(builder, range, hop))
