/* What a timeline shows: the device, threads and CPUs around one bubble or delay. */
#pragma once
#include "analyze/report/html/sheet.h"

struct hb_slice {
	struct hb_range range;
	const char *class;	  /* in page.css */
	const char *name;	  /* NULL for a hop */
	const struct hb_hop *hop; /* or NULL */
	bool is_culprit;
};

struct hb_scene_row {
	struct hb_label title;
	bool starts_group;
	HB_VEC(struct hb_slice) slices; /* in order, and disjoint */
};

/* Start zeroed, and release with hb_scene_free(). It borrows the job and the report. */
struct hb_scene {
	struct hb_range focus;
	struct hb_range window; /* what can be scrolled to */
	HB_VEC(struct hb_scene_row) rows;
	bool lacks_rows; /* there were too many threads, CPUs or levels of ops */
};

int hb_scene_build(const struct hb_sheet *sheet, const struct hb_exhibit *exhibit,
		   struct hb_scene *scene);
void hb_scene_free(struct hb_scene *scene);

/* Merges short slices until it takes about @budget_bytes or less. */
void hb_put_timeline(const struct hb_sheet *sheet, const struct hb_exhibit *exhibit,
		     const struct hb_scene *scene, size_t budget_bytes);
