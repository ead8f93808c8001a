#include "core/feed.h"
#include "core/progress.h"
#include "core/relay.h"

/* In the place of an event's kind. */
#define IS_NEWS ((enum hb_event_kind)(HB_EVENT_LOSS + 1))

#define KINDS_WITH_A_NAME                                                          \
	(1U << HB_EVENT_WORK | 1U << HB_EVENT_STALL_BEGIN | 1U << HB_EVENT_STACK | \
	 1U << HB_EVENT_CALL_CHAIN)

/* An addition to the draft. It takes the place of an event. */
struct news {
	enum {
		NEW_NAME,
		NEW_TYPE,
		NEW_INTERRUPT,
		LOST_START
	} subject;
	struct hb_interrupt interrupt;
	const char *name; /* in the draft's pool, where it does not move */
};
_Static_assert(sizeof(struct news) <= sizeof(struct hb_event_task), "news go in an event's task");

struct sender {
	struct hb_relay relay;
	const struct hb_trace *draft;
	size_t nr_names;
	size_t nr_types;
	size_t nr_interrupt_changes;
	bool lost_its_start;
};

struct receiver {
	struct hb_trace *trace;
	int (*consume)(void *self, const struct hb_event *events, size_t nr);
	void *self;
	HB_VEC(hb_name) names; /* the trace's, by the draft's */
};

static int receive_news(struct receiver *receiver, const struct news *news)
{
	struct hb_trace *trace = receiver->trace;
	uint32_t index;

	switch (news->subject) {
	case NEW_NAME:
		HB_TRY(hb_names_add(&trace->names, news->name, &index));
		return HB_PUSH(&receiver->names, index);
	case NEW_TYPE:
		return hb_trace_event_type(trace, hb_str_of(news->name), &index);
	case NEW_INTERRUPT:
		return hb_trace_interrupt(trace, news->interrupt.kind, news->interrupt.number,
					  hb_str_of(news->name), &index);
	case LOST_START:
		trace->lost_its_start = true;
		break;
	}
	return 0;
}

static int receive_one(struct receiver *receiver, struct hb_event event)
{
	struct news news;

	if (event.kind == IS_NEWS) {
		memcpy(&news, &event.task, sizeof(news));
		return receive_news(receiver, &news);
	}

	hb_name *name = event.kind == HB_EVENT_WORK	     ? &event.work_function
			: event.kind == HB_EVENT_STALL_BEGIN ? &event.stall
							     : &event.site.function;
	*name = receiver->names.items[*name];
	return receiver->consume(receiver->self, &event, 1);
}

static int receive(void *context, const uint8_t *bytes, size_t len)
{
	struct receiver *receiver = context;
	const struct hb_event *first = (const void *)bytes;
	const struct hb_event *end = first + len / sizeof(*first);

	for (const struct hb_event *event = first; event < end; event++) {
		if (!((KINDS_WITH_A_NAME | 1U << IS_NEWS) >> event->kind & 1))
			continue;
		HB_TRY(receiver->consume(receiver->self, first, (size_t)(event - first)));
		HB_TRY(receive_one(receiver, *event));
		first = event + 1;
	}
	return receiver->consume(receiver->self, first, (size_t)(end - first));
}

static int send_event(struct sender *sender, const struct hb_event *event)
{
	uint8_t *at;

	HB_TRY(hb_relay_reserve(&sender->relay, sizeof(*event), &at));
	memcpy(at, event, sizeof(*event));
	hb_relay_advance(&sender->relay, at + sizeof(*event));
	return 0;
}

static int send_news(struct sender *sender, struct news news, hb_name name)
{
	struct hb_event event = { .kind = IS_NEWS };

	news.name = hb_names_text(&sender->draft->names, name);
	memcpy(&event.task, &news, sizeof(news));
	return send_event(sender, &event);
}

static inline bool has_news(const struct sender *sender)
{
	const struct hb_trace *draft = sender->draft;

	return sender->nr_names != draft->names.texts.nr ||
	       sender->nr_types != draft->event_types.nr ||
	       sender->nr_interrupt_changes != draft->interrupt_changes.nr ||
	       sender->lost_its_start != draft->lost_its_start;
}

/* Types and interrupts arrive in the draft's order, and so keep their indices. */
static int send_all_news(struct sender *sender)
{
	const struct hb_trace *draft = sender->draft;

	while (sender->nr_names < draft->names.texts.nr)
		HB_TRY(send_news(sender, (struct news){ .subject = NEW_NAME },
				 (hb_name)++sender->nr_names));
	while (sender->nr_types < draft->event_types.nr)
		HB_TRY(send_news(sender, (struct news){ .subject = NEW_TYPE },
				 draft->event_types.items[sender->nr_types++].name));
	while (sender->nr_interrupt_changes < draft->interrupt_changes.nr) {
		uint32_t index = draft->interrupt_changes.items[sender->nr_interrupt_changes++];
		struct news news = { NEW_INTERRUPT, .interrupt = draft->interrupts.items[index] };

		HB_TRY(send_news(sender, news, news.interrupt.name));
	}
	if (sender->lost_its_start == draft->lost_its_start)
		return 0;
	sender->lost_its_start = true;
	return send_news(sender, (struct news){ .subject = LOST_START }, HB_NO_NAME);
}

static int send_all(struct sender *sender, struct hb_error *err)
{
	struct hb_event_source *source = sender->draft->source;

	for (;;) {
		uint8_t *at;

		HB_TRY(hb_relay_reserve(&sender->relay, sizeof(struct hb_event), &at));
		if (sender->relay.block.nr == 0 && source->warm_up)
			source->warm_up(source);

		struct hb_event *event = (void *)at;
		int status = source->next(source, event, err);
		if (status <= 0)
			return status < 0 ? status : send_all_news(sender);
		if (has_news(sender)) {
			struct hb_event later = *event;

			HB_TRY(send_all_news(sender));
			HB_TRY(send_event(sender, &later));
		} else {
			hb_relay_advance(&sender->relay, at + sizeof(*event));
		}
	}
}

static int copy_hints(const struct hb_map *from, const hb_name *names, struct hb_map *to)
{
	for (size_t i = 0; i < from->capacity; i++) {
		struct hb_map_slot slot = from->slots[i];

		if (slot.value != HB_NONE)
			HB_TRY(hb_map_put(to, slot.key, names ? names[slot.value] : slot.value));
	}
	return 0;
}

/* What a header tells; a text tells it among its events. */
static void copy_facts(const struct hb_trace *draft, struct hb_trace *trace)
{
	trace->clock = draft->clock;
	trace->nr_declared_cpus = draft->nr_declared_cpus;
	trace->nr_lost_by_stats = draft->nr_lost_by_stats;
	trace->lost_its_start = draft->lost_its_start;
}

static int copy_findings(const struct receiver *receiver)
{
	struct hb_trace *trace = receiver->trace;
	const struct hb_trace *draft = trace->draft;

	copy_facts(draft, trace);
	for (int oddity = 0; oddity < HB_NR_ODDITIES; oddity++)
		trace->oddities[oddity] += draft->oddities[oddity];
	trace->first_damage = draft->first_damage;
	HB_TRY(copy_hints(&draft->name_by_tid, receiver->names.items, &trace->name_by_tid));
	HB_TRY(copy_hints(&draft->pid_by_tid, NULL, &trace->pid_by_tid));
	return copy_hints(&draft->ns_tid_by_tid, NULL, &trace->ns_tid_by_tid);
}

int hb_feed(struct hb_trace *trace,
	    int (*consume)(void *self, const struct hb_event *events, size_t nr), void *self,
	    struct hb_error *err)
{
	HB_PROGRESS("reading the trace", .total_bytes = trace->draft->source->total_bytes);
	struct receiver receiver = { .trace = trace, .consume = consume, .self = self };
	struct sender sender = { .relay = { .consume = receive, .context = &receiver },
				 .draft = trace->draft };
	struct hb_error unreadable = { "" }; /* the consumer may be writing to @err */

	HB_TRY(HB_PUSH(&receiver.names, HB_NO_NAME));

	int read_status = send_all(&sender, &unreadable);
	/* The consumer is behind the reader, so its failure came first. */
	int status = hb_relay_finish(&sender.relay);
	if (status == 0 && read_status < 0) {
		*err = unreadable;
		status = read_status;
	}
	if (status == 0)
		status = copy_findings(&receiver);
	free(receiver.names.items);
	return status;
}

struct hb_trace *hb_trace_from_draft(struct hb_trace *draft)
{
	struct hb_trace *trace = hb_trace_new(draft->path);

	if (!trace) {
		hb_trace_free(draft);
		return NULL;
	}
	trace->draft = draft;
	trace->snapshot = draft->snapshot;
	draft->snapshot = NULL;
	trace->has_futex_events = draft->has_futex_events;
	trace->has_stacks = draft->has_stacks;
	copy_facts(draft, trace);
	return trace;
}
