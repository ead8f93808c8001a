#include "core/track.h"
#include "core/error.h"

/* Farther than this, a signpost is nearer than the cursor. */
#define MAX_STEPS_FROM_CURSOR 8
/* Enough for the widest mark and the slack. */
#define MIN_GROWTH_BYTES 40

static struct hb_track_joint last_joint(const struct hb_track *track)
{
	return (struct hb_track_joint){ track->end_ns, track->bytes.nr };
}

/* The last one that follows a mark before @time_ns, or else the start of the track. */
static struct hb_track_joint find_signpost(const struct hb_track *track, int64_t time_ns)
{
	const struct hb_track_joint *posts = track->signposts.items;
	size_t nr = HB_COUNT_BEFORE(track->signposts.nr, at, posts[at].time_ns < time_ns);

	return nr > 0 ? posts[nr - 1] : (struct hb_track_joint){ 0 };
}

/* Returns whether *@joint got to the place that hb_track_seek() is after. */
static inline bool walk(const struct hb_track *track, struct hb_track_joint *joint, int64_t time_ns,
			size_t max_steps)
{
	for (; max_steps > 0; max_steps--) {
		struct hb_track_joint next;

		if (joint->offset > 0 && joint->time_ns >= time_ns)
			*joint = hb_track_joint_before(track, *joint);
		else if (joint->offset < track->bytes.nr &&
			 (next = hb_track_joint_after(track, *joint)).time_ns < time_ns)
			*joint = next;
		else
			return true;
	}
	return false;
}

static inline struct hb_track_joint seek(const struct hb_track *track, struct hb_track_joint joint,
					 int64_t time_ns)
{
	if (!walk(track, &joint, time_ns, MAX_STEPS_FROM_CURSOR)) {
		joint = find_signpost(track, time_ns);
		walk(track, &joint, time_ns, SIZE_MAX);
	}
	return joint;
}

void hb_track_seek(struct hb_track *track, int64_t time_ns)
{
	track->cursor = seek(track, track->cursor, time_ns);
}

struct hb_piece hb_track_from(struct hb_track *track, int64_t time_ns)
{
	if (time_ns == INT64_MAX)
		return (struct hb_piece){ { INT64_MAX, INT64_MAX }, HB_NONE };
	if (track->cursor.offset < track->bytes.nr) {
		struct hb_track_joint next = hb_track_joint_after(track, track->cursor);

		if (next.time_ns <= time_ns)
			track->cursor = next;
	}
	return hb_track_near_cursor(track, time_ns + 1);
}

/* Removes the packed marks at and after @time_ns. */
static void cut(struct hb_track *track, int64_t time_ns)
{
	struct hb_track_joint end = seek(track, last_joint(track), time_ns);

	track->bytes.nr = end.offset;
	track->end_ns = end.time_ns;
	track->end_form = track->bytes.items[end.offset] >> HB_TRACK_FORM_BITS;
	while (track->signposts.nr > 0 && HB_LAST(&track->signposts)->offset > end.offset)
		track->signposts.nr--;
	if (track->cursor.offset > end.offset)
		track->cursor = end;
}

static inline void put_number(uint8_t *at, uint64_t number)
{
	number = htole64(number);
	memcpy(at, &number, sizeof(number));
}

/* By less than a vector does: with thousands of tracks, unused room is resident too. */
static int grow(struct hb_track *track)
{
	size_t capacity = track->bytes.capacity + track->bytes.capacity / 5 + MIN_GROWTH_BYTES;
	uint8_t *moved = realloc(track->bytes.items, capacity);

	if (!moved)
		return -ENOMEM;
	track->bytes.items = moved;
	track->bytes.capacity = capacity;
	return 0;
}

static inline int pack_last_mark(struct hb_track *track)
{
	uint64_t step_ns = (uint64_t)track->last_ns - (uint64_t)track->end_ns;
	uint32_t number = track->last_value + 1; /* so that HB_NONE is short */
	unsigned form = 4U * ((step_ns >> 16 > 0) + (step_ns >> 24 > 0) + (step_ns >> 32 > 0)) +
			(number >> 8 > 0) + (number >> 16 > 0) + (number >> 24 > 0);
	size_t start = track->bytes.nr;
	size_t end = start + hb_form_bytes(form);

	if (end + HB_TRACK_SLACK_BYTES > track->bytes.capacity)
		HB_TRY(grow(track));
	if (start / HB_TRACK_BYTES_A_SIGNPOST != end / HB_TRACK_BYTES_A_SIGNPOST)
		HB_TRY(HB_PUSH(&track->signposts, (struct hb_track_joint){ track->last_ns, end }));

	uint8_t *bytes = track->bytes.items;
	/* Hundreds of tracks grow in turn, which defeats the hardware's prefetcher. */
	if (end + HB_CACHE_LINE_BYTES < track->bytes.capacity)
		__builtin_prefetch(bytes + end + HB_CACHE_LINE_BYTES, 1);
	bytes[start] = (uint8_t)(track->end_form << HB_TRACK_FORM_BITS | form);
	put_number(bytes + start + 1, step_ns);
	put_number(bytes + start + 1 + hb_form_time_bytes(form), number);
	bytes[end] = (uint8_t)(form << HB_TRACK_FORM_BITS);
	track->bytes.nr = end;
	track->end_ns = track->last_ns;
	track->end_form = (uint8_t)form;
	return 0;
}

int hb_track_set(struct hb_track *track, int64_t time_ns, uint32_t value)
{
	if (track->has_marks && time_ns > track->last_ns)
		HB_TRY(pack_last_mark(track));
	else if (track->bytes.nr > 0 && time_ns <= track->end_ns)
		cut(track, time_ns);
	track->has_marks = true;
	track->last_ns = time_ns;
	track->last_value = value;
	return 0;
}

int hb_track_change(struct hb_track *track, int64_t time_ns,
		    uint32_t (*change)(uint32_t value, uint32_t argument), uint32_t argument)
{
	struct hb_range rest = { time_ns, INT64_MAX };
	struct hb_track changed = { 0 };
	int status = 0;

	HB_EACH_PIECE(piece, track, rest) {
		if (status == 0 && piece.range.start_ns >= hb_max(time_ns, INT64_MIN + 1))
			status = hb_track_set(&changed, piece.range.start_ns,
					      change(piece.value, argument));
	}
	HB_EACH_PIECE(piece, &changed, rest) {
		if (status == 0 && piece.range.start_ns > INT64_MIN)
			status = hb_track_set(track, piece.range.start_ns, piece.value);
	}
	hb_track_free(&changed);
	return status;
}
