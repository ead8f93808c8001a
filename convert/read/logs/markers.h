/*
 * Finds any of a hundred or so strings anywhere in a line, at a cost that does not depend on how
 * many there are. It hashes five bytes at every fourth position. A marker has at least eight, so
 * one of its first four such pieces is met wherever it lies; a bitmap rejects nearly all else.
 */
#pragma once
#include "core/map.h"
#include "core/text.h"
#include "core/vec.h"

#define HB_MARKER_MIN_BYTES 8
#define HB_MARKER_HASH_BITS 17

/* Start zeroed. */
struct hb_markers {
	uint64_t bitmap[(1 << HB_MARKER_HASH_BITS) / 64];
	struct hb_map first_piece;
	HB_VEC(struct hb_marker_piece {
		struct hb_str marker;
		uint32_t offset;
		uint32_t id;
		uint32_t next;
	})
	pieces;
};

/*
 * Called for each marker found. Returns an error; 0 to be offered others that begin alike; or how
 * many bytes from @at on hold no other marker, at least 1.
 */
typedef int hb_marker_visitor(void *context, uint32_t id, struct hb_str marker, const char *at);

/* Borrows @marker. Those added first are offered first. Returns 0, -EINVAL or -ENOMEM. */
int hb_markers_add(struct hb_markers *markers, struct hb_str marker, uint32_t id);
void hb_markers_free(struct hb_markers *markers);

/* Returns 0, or the first error of @visit. */
int hb_markers_find(const struct hb_markers *markers, struct hb_str line, hb_marker_visitor *visit,
		    void *context);
