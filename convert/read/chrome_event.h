/* Reads the events of a Chrome trace JSON file, one at a time, whichever profiler wrote it. */
#pragma once
#include "core/json_reader.h"
#include "core/profile.h"

/* Integers that the event lacks are HB_UNKNOWN, and names HB_NO_NAME. */
struct hb_chrome_event {
	char phase;
	hb_name name; /* not kept for the ends of a flow */
	hb_name category;
	int64_t pid;
	int64_t tid;
	hb_name pid_text; /* of a pid or tid that is no number, such as "stream 7" */
	hb_name tid_text;
	int64_t time_ns;
	int64_t duration_ns;
	uint64_t id; /* or a hash of its text, which can exceed 64 bits */
	bool has_id;
	HB_VEC(struct hb_arg) args; /* those wanted; a list is given as text */
	int64_t numbers[8];	    /* by position in hb_chrome_reader.number_args */
};

struct hb_chrome_reader {
	struct hb_names *names;
	struct hb_warnings *warnings;
	/* Arguments to put in numbers[], or else in args. Each list ends with NULL. */
	const char *const *number_args;
	const char *const *text_args;
	bool wants_all_args;
	const char *ignored_phases; /* such events are only checked for damage; may be NULL */
	/* Returns 0, -EBADMSG to count the event as damaged, or another errno to stop. */
	int (*on_event)(void *self, const struct hb_chrome_event *event);
	/*
	 * Optional: keys beside "traceEvents", before or after it, up to a NULL. on_top_key() gets
	 * the position of one, and reads its whole value. Returns 0, json->status or an errno.
	 */
	const char *const *top_keys;
	int (*on_top_key)(void *self, int key, struct hb_json *json);
	void *self;
};

/* Takes an array of events, bare or under "traceEvents". Damage is skipped with a warning. */
int hb_chrome_read(const struct hb_chrome_reader *reader, const char *path, struct hb_error *err);

/* Of an event with a duration. Returns false if it has no sound times. */
static inline bool hb_chrome_range(const struct hb_chrome_event *event, struct hb_range *out)
{
	if (event->time_ns == HB_UNKNOWN || event->duration_ns == HB_UNKNOWN)
		return false;
	*out = (struct hb_range){ event->time_ns, event->time_ns + event->duration_ns };
	return out->end_ns <= HB_MAX_TIME_NS;
}

/* The value of the argument called @key, or NULL. */
const char *hb_chrome_arg(const struct hb_names *names, const struct hb_chrome_event *event,
			  const char *key);

/* Copies the event's arguments to @profile, and sets *@first as hb_span.args wants it. */
int hb_chrome_keep_args(struct hb_profile *profile, const struct hb_chrome_event *event,
			uint32_t *first);
