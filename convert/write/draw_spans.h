/* A profile's spans as slices, with its flows as arrows. */
#pragma once
#include "convert/write/canvas.h"

/* Where a lane is drawn. */
struct hb_lane_place {
	uint32_t track;
	uint32_t overflow_parent; /* of further tracks, for spans that overlap without nesting */
	char overflow_name[128];
};

struct hb_span_arrow {
	uint32_t span;
	enum hb_arrow_end {
		HB_ARROW_LEAVES,
		HB_ARROW_ARRIVES
	} end;
	uint64_t id;
};

/* A profile as it is being drawn. */
struct hb_drawing {
	struct hb_canvas *canvas;
	const struct hb_profile *profile;
	HB_VEC(struct hb_lane_place) lanes;  /* one for each of the profile's */
	HB_VEC(struct hb_span_arrow) arrows; /* ends that lie on spans still to be drawn */
};

int hb_draw_spans(struct hb_drawing *drawing);
