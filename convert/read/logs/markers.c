#include "convert/read/logs/markers.h"
#include "core/error.h"

#include <endian.h>

#define STRIDE_BYTES 4
#define PIECE_BYTES 5

/* The piece at @at, in the top bytes. @nr_readable is a constant, so that this is one load. */
static inline uint64_t piece_at(const char *at, size_t nr_readable)
{
	uint64_t word = 0;

	memcpy(&word, at, nr_readable);
	return le64toh(word) << (64 - 8 * PIECE_BYTES);
}

static inline uint64_t bit_of(uint64_t piece)
{
	return piece * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HB_MARKER_HASH_BITS);
}

static inline bool may_be_marker(const struct hb_markers *markers, uint64_t piece)
{
	uint64_t bit = bit_of(piece);

	return markers->bitmap[bit / 64] >> bit % 64 & 1;
}

int hb_markers_add(struct hb_markers *markers, struct hb_str marker, uint32_t id)
{
	if (marker.len < HB_MARKER_MIN_BYTES)
		return -EINVAL;
	for (uint32_t offset = 0; offset < STRIDE_BYTES; offset++) {
		uint64_t piece = piece_at(marker.text + offset, PIECE_BYTES);
		uint32_t last = hb_map_get(&markers->first_piece, piece);
		uint32_t added = (uint32_t)markers->pieces.nr;

		HB_TRY(HB_PUSH(&markers->pieces,
			       (struct hb_marker_piece){ marker, offset, id, HB_NONE }));
		markers->bitmap[bit_of(piece) / 64] |= UINT64_C(1) << bit_of(piece) % 64;
		if (last == HB_NONE) {
			HB_TRY(hb_map_put(&markers->first_piece, piece, added));
			continue;
		}
		while (markers->pieces.items[last].next != HB_NONE)
			last = markers->pieces.items[last].next;
		markers->pieces.items[last].next = added;
	}
	return 0;
}

void hb_markers_free(struct hb_markers *markers)
{
	hb_map_free(&markers->first_piece);
	HB_VEC_FREE(&markers->pieces);
}

static int visit_matches(const struct hb_markers *markers, struct hb_str line, size_t at,
			 hb_marker_visitor *visit, void *context)
{
	uint32_t next = hb_map_get(&markers->first_piece, piece_at(line.text + at, PIECE_BYTES));
	int status = 0;

	while (next != HB_NONE && status == 0) {
		const struct hb_marker_piece *piece = &markers->pieces.items[next];
		size_t start = at - piece->offset;

		if (at >= piece->offset && start + piece->marker.len <= line.len &&
		    memcmp(line.text + start, piece->marker.text, piece->marker.len) == 0)
			status = visit(context, piece->id, piece->marker, line.text + start);
		next = piece->next;
	}
	return status;
}

int hb_markers_find(const struct hb_markers *markers, struct hb_str line, hb_marker_visitor *visit,
		    void *context)
{
	size_t at = 0;

	for (; at + sizeof(uint64_t) <= line.len; at += STRIDE_BYTES) {
		if (__builtin_expect(
			    !may_be_marker(markers, piece_at(line.text + at, sizeof(uint64_t))), 1))
			continue;

		int nr_taken = visit_matches(markers, line, at, visit, context);
		HB_TRY(nr_taken);
		/* The marker began up to a stride before. */
		at += (size_t)hb_max(nr_taken - 2 * STRIDE_BYTES, 0);
	}
	if (at + PIECE_BYTES <= line.len &&
	    may_be_marker(markers, piece_at(line.text + at, PIECE_BYTES)))
		HB_TRY(visit_matches(markers, line, at, visit, context));
	return 0;
}
