#include "convert/write/insight_names.h"

#include <inttypes.h>
#include <stdio.h>

/* In place of the one host tid that lays claim to a label. */
#define CONTESTED (HB_NONE - 1)

const char *hb_insight_keep_text(struct hb_insight_names *names, const char *text)
{
	char safe[HB_INSIGHT_TEXT_SIZE];

	hb_text_escape(safe, sizeof(safe), text, false);
	return hb_names_keep(&names->texts, *safe ? safe : "unnamed");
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

struct hb_insight_title hb_insight_title(const struct hb_insight_name *name)
{
	struct hb_insight_title title;

	snprintf(title.text, sizeof(title.text),
		 name->inner_id == name->host_id ? "%s" : "%s (%s %d)", name->label,
		 name->has_inner_label ? "host" : "container",
		 name->has_inner_label ? name->host_id : name->inner_id);
	return title;
}

static int name_thread(struct hb_insight_names *names, const struct hb_thread *thread,
		       const char *comm, int64_t id)
{
	struct hb_insight_name name = {
		.comm = hb_insight_keep_text(names, comm),
		.host_id = thread->tid,
		.inner_id = (int32_t)inner_id(thread),
		.has_inner_label = id != thread->tid,
	};
	char label[HB_INSIGHT_TEXT_SIZE + 32];

	if (!name.comm)
		return -ENOMEM;
	snprintf(label, sizeof(label), "%s:%" PRId64, name.comm, id);
	name.label = hb_names_keep(&names->texts, label);
	return name.label ? HB_PUSH(&names->threads, name) : -ENOMEM;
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
