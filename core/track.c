#include "core/track.h"
#include "core/error.h"

/* Farther than this, a signpost is nearer than the cursor. */
#define MAX_STEPS_FROM_CURSOR 8

static struct hb_track_joint last_joint(const struct hb_track *track)
{
	return (struct hb_track_joint){ track->last_ns, track->bytes.nr };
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
	hb_track_seek(track, time_ns + 1);
	return hb_track_at_cursor(track);
}

/* Removes the marks at and after @time_ns. */
static void cut(struct hb_track *track, int64_t time_ns)
{
	struct hb_track_joint end = seek(track, last_joint(track), time_ns);

	track->bytes.nr = end.offset;
	track->last_ns = end.time_ns;
	if (end.offset > 0) {
		track->last_form = track->bytes.items[end.offset] >> HB_TRACK_FORM_BITS;
		track->last_value = hb_track_value_before(track, end);
	}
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

int hb_track_set(struct hb_track *track, int64_t time_ns, uint32_t value)
{
	if (time_ns <= track->last_ns && !hb_track_is_empty(track))
		cut(track, time_ns);

	uint64_t step_ns = (uint64_t)time_ns - (uint64_t)track->last_ns;
	uint32_t number = value + 1; /* so that HB_NONE is short */
	unsigned form = 4U * ((step_ns >> 16 > 0) + (step_ns >> 24 > 0) + (step_ns >> 32 > 0)) +
			(number >> 8 > 0) + (number >> 16 > 0) + (number >> 24 > 0);
	size_t start = track->bytes.nr;
	size_t end = start + hb_form_bytes(form);

	HB_TRY(HB_RESERVE(&track->bytes, end + HB_TRACK_SLACK_BYTES));
	if (start / HB_TRACK_BYTES_A_SIGNPOST != end / HB_TRACK_BYTES_A_SIGNPOST)
		HB_TRY(HB_PUSH(&track->signposts, (struct hb_track_joint){ time_ns, end }));

	uint8_t *bytes = track->bytes.items;
	/* Hundreds of tracks grow in turn, which defeats the hardware's prefetcher. */
	if (end + HB_CACHE_LINE_BYTES < track->bytes.capacity)
		__builtin_prefetch(bytes + end + HB_CACHE_LINE_BYTES, 1);
	bytes[start] = (uint8_t)(track->last_form << HB_TRACK_FORM_BITS | form);
	put_number(bytes + start + 1, step_ns);
	put_number(bytes + start + 1 + hb_form_time_bytes(form), number);
	bytes[end] = (uint8_t)(form << HB_TRACK_FORM_BITS);
	track->bytes.nr = end;
	track->last_ns = time_ns;
	track->last_value = value;
	track->last_form = (uint8_t)form;
	return 0;
}

/* Appends the marks of @from that follow @joint, changed by @change unless that is NULL. */
static int copy_marks(const struct hb_track *from, struct hb_track_joint joint, struct hb_track *to,
		      uint32_t (*change)(uint32_t value, uint32_t argument), uint32_t argument)
{
	while (joint.offset < from->bytes.nr) {
		joint = hb_track_joint_after(from, joint);

		uint32_t value = hb_track_value_before(from, joint);
		HB_TRY(hb_track_set(to, joint.time_ns, change ? change(value, argument) : value));
	}
	return 0;
}

int hb_track_change(struct hb_track *track, int64_t time_ns,
		    uint32_t (*change)(uint32_t value, uint32_t argument), uint32_t argument)
{
	struct hb_track tail = { 0 };
	int status =
		copy_marks(track, seek(track, last_joint(track), time_ns), &tail, change, argument);

	if (status == 0)
		status = copy_marks(&tail, (struct hb_track_joint){ 0 }, track, NULL, 0);
	hb_track_free(&tail);
	return status;
}
