#include "convert/write/insight_names.h"

#include <inttypes.h>
#include <stdio.h>

#define TEXT_SIZE 512
/* In place of the one host tid that lays claim to a label. */
#define CONTESTED (HB_NONE - 1)

const char *hb_insight_keep_text(struct hb_insight_names *names, const char *text)
{
	char safe[TEXT_SIZE];

	hb_text_escape(safe, sizeof(safe), text, false);
	return hb_names_keep(&names->texts, *safe ? safe : "unnamed");
}

static const char *keep_number(struct hb_insight_names *names, int64_t number)
{
	char text[32];

	snprintf(text, sizeof(text), "%" PRId64, number);
	return hb_names_keep(&names->texts, text);
}

static int64_t inner_id(const struct hb_thread *thread)
{
	return thread->ns_tid ?: thread->tid;
}

static uint64_t key_of(const struct hb_thread *thread, int64_t id)
{
	return (uint64_t)thread->name << 32 | (uint32_t)id;
}

static int claim(struct hb_map *claims, const struct hb_thread *thread, int64_t id)
{
	uint32_t owner = hb_map_get(claims, key_of(thread, id));
	uint32_t tid = (uint32_t)thread->tid & INT32_MAX;

	return hb_map_put(claims, key_of(thread, id),
			  owner == HB_NONE || owner == tid ? tid : CONTESTED);
}

static int name_thread(struct hb_insight_names *names, const struct hb_thread *thread,
		       const char *comm, int64_t id)
{
	struct hb_insight_name name = {
		.comm = hb_insight_keep_text(names, comm),
		.id = keep_number(names, id),
		.host_id = keep_number(names, thread->tid),
	};
	char text[2 * TEXT_SIZE];

	if (!name.comm || !name.id || !name.host_id)
		return -ENOMEM;

	size_t len = (size_t)snprintf(text, sizeof(text), "%s:%s", name.comm, name.id);
	name.label = hb_names_keep(&names->texts, text);
	if (id != thread->tid)
		snprintf(text + len, sizeof(text) - len, " (host %s)", name.host_id);
	else if (id != inner_id(thread))
		snprintf(text + len, sizeof(text) - len, " (container %" PRId64 ")",
			 inner_id(thread));
	name.title = hb_names_keep(&names->texts, text);
	return name.label && name.title ? HB_PUSH(&names->threads, name) : -ENOMEM;
}

static int name_threads(struct hb_insight_names *names, const struct hb_trace *trace,
			struct hb_map *claims, struct hb_map *lanes)
{
	HB_EACH(thread, &trace->threads) {
		if (!thread->has_events)
			continue;
		HB_TRY(claim(claims, thread, thread->tid));
		HB_TRY(claim(claims, thread, inner_id(thread)));
	}
	for (uint32_t i = 0; i < trace->threads.nr; i++) {
		const struct hb_thread *thread = &trace->threads.items[i];
		bool is_contested =
			hb_map_get(claims, key_of(thread, inner_id(thread))) == CONTESTED;
		int64_t id = is_contested ? thread->tid : inner_id(thread);

		HB_TRY(name_thread(names, thread,
				   i == HB_IDLE_THREAD ? "<idle>" : hb_thread_name(trace, i), id));
		if (hb_map_get(lanes, key_of(thread, id)) == HB_NONE)
			HB_TRY(hb_map_put(lanes, key_of(thread, id), i));
		HB_LAST(&names->threads)->lane = hb_map_get(lanes, key_of(thread, id));
	}
	return 0;
}

int hb_insight_name_threads(struct hb_insight_names *names, const struct hb_trace *trace)
{
	struct hb_map claims = { 0 };
	struct hb_map lanes = { 0 };
	int status = name_threads(names, trace, &claims, &lanes);

	hb_map_free(&claims);
	hb_map_free(&lanes);
	return status;
}

void hb_insight_names_free(struct hb_insight_names *names)
{
	free(names->threads.items);
	hb_names_free(&names->texts);
}
