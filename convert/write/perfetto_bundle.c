/* Nearly all of a trace goes through here, so it is encoded by hand: protobuf-c takes far longer.
 */
#include "convert/write/perfetto_bundle.h"
#include "convert/write/perfetto_wire.h"

/* Apart from names: of an event, or an interrupt's two; and of the frames around a bundle. */
#define MAX_EVENT_BYTES 128
#define MAX_FRAME_BYTES 256

enum field {
	PACKET_BUNDLE = 1,

	BUNDLE_CPU = 1,
	BUNDLE_EVENT = 2,
	BUNDLE_LOST_EVENTS = 3,
	BUNDLE_COMPACT = 4,

	SWITCH_TIMES = 1,
	SWITCH_PREV_STATES = 2,
	SWITCH_TIDS = 3,
	SWITCH_PRIOS = 4,
	COMPACT_NAMES = 5,
	SWITCH_NAMES = 6,
	WAKING_TIMES = 7,
	WAKING_TIDS = 8,
	WAKING_TARGET_CPUS = 9,
	WAKING_PRIOS = 10,
	WAKING_NAMES = 11,
	WAKING_FLAGS = 12,

	EVENT_TIME = 1,
	EVENT_TID = 2,
	EVENT_SWITCH = 4,
	EVENT_WAKING = 20,
	EVENT_SOFTIRQ_ENTRY = 24,
	EVENT_SOFTIRQ_EXIT = 25,
	EVENT_IRQ_ENTRY = 36,
	EVENT_IRQ_EXIT = 37,
	EVENT_FREE = 240,
	EVENT_MIGRATE = 491,

	/* A name, with the tid and the prio in the next two fields. */
	TASK = 1,
	SWITCH_PREV_STATE = 4,
	SWITCH_NEXT_TASK = 5,
	TASK_FROM_CPU = 4,
	TASK_TO_CPU = 5,

	INTERRUPT_NUMBER = 1,
	IRQ_NAME = 2,
	IRQ_HANDLED = 2,
};

/* The compact kinds have a list each, and the rest share one. */
#define FULL_EVENTS HB_PF_SWITCH

struct event_list {
	const struct hb_pf_ftrace_event *items[HB_PF_BUNDLE_EVENTS];
	size_t nr;
};

struct hb_pf_bundler {
	struct hb_pf *pf;
	const struct hb_names *names;
	uint64_t nr_bundles;
	HB_VEC(struct name_slot {
		struct hb_str text;
		uint64_t bundle; /* index is valid in this one */
		uint32_t index;
	})
	slots; /* by name */
	struct event_list lists[FULL_EVENTS + 1];
};

struct hb_pf_bundler *hb_pf_bundler_new(struct hb_pf *pf, const struct hb_names *names)
{
	struct hb_pf_bundler *bundler = calloc(1, sizeof(*bundler));

	if (bundler) {
		bundler->pf = pf;
		bundler->names = names;
	}
	return bundler;
}

void hb_pf_bundler_free(struct hb_pf_bundler *bundler)
{
	if (bundler)
		free(bundler->slots.items);
	free(bundler);
}

static inline int look_up(struct hb_pf_bundler *bundler, hb_name name, size_t *nr_bytes)
{
	if (name >= bundler->slots.nr || !bundler->slots.items[name].text.text) {
		HB_TRY(HB_EXTEND(&bundler->slots, (size_t)name + 1));
		bundler->slots.items[name].text = hb_str_of(hb_names_text(bundler->names, name));
	}
	*nr_bytes += bundler->slots.items[name].text.len;
	return 0;
}

static inline uint8_t *put_task(const struct hb_pf_bundler *bundler, uint8_t *at, unsigned field,
				hb_name name, int32_t tid, int32_t prio)
{
	at = hb_pf_put_string(at, field, bundler->slots.items[name].text);
	at = hb_pf_put_wide_integer(at, field + 1, tid);
	return hb_pf_put_integer(at, field + 2, prio);
}

/* The time comes last, so that deflate finds the rest in one piece. */
static inline uint8_t *close_event(uint8_t *body, uint8_t *at, int32_t tid, int64_t time_ns)
{
	at = hb_pf_put_wide_integer(at, EVENT_TID, (uint32_t)tid);
	return hb_pf_close(body, hb_pf_put_wide_integer(at, EVENT_TIME, time_ns));
}

static uint8_t *put_task_event(const struct hb_pf_bundler *bundler, uint8_t *at,
			       const struct hb_pf_ftrace_event *event)
{
	static const unsigned fields[] = { [HB_PF_SWITCH] = EVENT_SWITCH,
					   [HB_PF_WAKING] = EVENT_WAKING,
					   [HB_PF_MIGRATE] = EVENT_MIGRATE,
					   [HB_PF_FREE] = EVENT_FREE };
	uint8_t *body = hb_pf_open(at, BUNDLE_EVENT);
	uint8_t *payload = at = hb_pf_open(body, fields[event->kind]);

	if (event->kind == HB_PF_SWITCH) {
		at = put_task(bundler, at, TASK, event->prev_name, event->current_tid,
			      event->prev_prio);
		at = hb_pf_put_integer(at, SWITCH_PREV_STATE, event->prev_state);
	}
	at = put_task(bundler, at, event->kind == HB_PF_SWITCH ? SWITCH_NEXT_TASK : TASK,
		      event->name, event->id, event->prio);
	if (event->kind == HB_PF_MIGRATE)
		at = hb_pf_put_integer(at, TASK_FROM_CPU, event->from_cpu);
	if (event->kind == HB_PF_MIGRATE || event->kind == HB_PF_WAKING)
		at = hb_pf_put_integer(at, TASK_TO_CPU, event->to_cpu);
	return close_event(body, hb_pf_close(payload, at), event->current_tid, event->time_ns);
}

static inline uint8_t *put_interrupt(const struct hb_pf_bundler *bundler, uint8_t *at,
				     const struct hb_pf_ftrace_event *event, unsigned field)
{
	bool is_exit = field == EVENT_IRQ_EXIT || field == EVENT_SOFTIRQ_EXIT;
	uint8_t *body = hb_pf_open(at, BUNDLE_EVENT);
	uint8_t *payload = hb_pf_open(body, field);

	at = hb_pf_put_integer(payload, INTERRUPT_NUMBER, event->id);
	if (field == EVENT_IRQ_ENTRY)
		at = hb_pf_put_string(at, IRQ_NAME, bundler->slots.items[event->name].text);
	if (field == EVENT_IRQ_EXIT)
		at = hb_pf_put_integer(at, IRQ_HANDLED, 1);
	return close_event(body, hb_pf_close(payload, at), event->current_tid,
			   is_exit ? event->exit_ns : event->time_ns);
}

static uint8_t *put_full_events(const struct hb_pf_bundler *bundler, uint8_t *at)
{
	const struct event_list *list = &bundler->lists[FULL_EVENTS];

	for (size_t i = 0; i < list->nr; i++) {
		const struct hb_pf_ftrace_event *event = list->items[i];

		if (event->kind == HB_PF_IRQ) {
			at = put_interrupt(bundler, at, event, EVENT_IRQ_ENTRY);
			at = put_interrupt(bundler, at, event, EVENT_IRQ_EXIT);
		} else if (event->kind == HB_PF_SOFTIRQ) {
			at = put_interrupt(bundler, at, event, EVENT_SOFTIRQ_ENTRY);
			at = put_interrupt(bundler, at, event, EVENT_SOFTIRQ_EXIT);
		} else {
			at = put_task_event(bundler, at, event);
		}
	}
	return at;
}

static uint8_t *put_names(struct hb_pf_bundler *bundler, uint8_t *at)
{
	uint32_t nr_names = 0;

	bundler->nr_bundles++;
	for (const struct event_list *list = bundler->lists; list < bundler->lists + FULL_EVENTS;
	     list++) {
		for (size_t i = 0; i < list->nr; i++) {
			struct name_slot *slot = &bundler->slots.items[list->items[i]->name];

			if (slot->bundle == bundler->nr_bundles)
				continue;
			slot->bundle = bundler->nr_bundles;
			slot->index = nr_names++;
			at = hb_pf_put_string(at, COMPACT_NAMES, slot->text);
		}
	}
	return at;
}

/* A packed array of @value, which is an expression in event, for each of @list. */
#define PUT_COLUMN(at, field, list, put, value)                                    \
	do {                                                                       \
		uint8_t *body = (at) = hb_pf_open(at, field);                      \
		for (size_t i = 0, nr = (list)->nr; i < nr; i++) {                 \
			const struct hb_pf_ftrace_event *event = (list)->items[i]; \
			(at) = put(at, (uint64_t)(value));                         \
		}                                                                  \
		(at) = hb_pf_close(body, at);                                      \
	} while (0)

static inline int64_t take_delta(int64_t *last_ns, int64_t time_ns)
{
	int64_t delta_ns = time_ns - *last_ns;

	*last_ns = time_ns;
	return delta_ns;
}

static uint8_t *put_compact_events(struct hb_pf_bundler *bundler, uint8_t *at)
{
	const struct event_list *switches = &bundler->lists[HB_PF_COMPACT_SWITCH];
	const struct event_list *wakings = &bundler->lists[HB_PF_COMPACT_WAKING];
	const struct name_slot *slots = bundler->slots.items;
	int64_t switch_ns = 0;
	int64_t waking_ns = 0;

	if (switches->nr + wakings->nr == 0)
		return at;

	uint8_t *compact = hb_pf_open(at, BUNDLE_COMPACT);
	at = put_names(bundler, compact);
	PUT_COLUMN(at, SWITCH_TIMES, switches, hb_pf_put_wide,
		   take_delta(&switch_ns, event->time_ns));
	PUT_COLUMN(at, SWITCH_TIDS, switches, hb_pf_put_wide, event->id);
	PUT_COLUMN(at, SWITCH_PREV_STATES, switches, hb_pf_put_varint, event->prev_state);
	PUT_COLUMN(at, SWITCH_NAMES, switches, hb_pf_put_varint, slots[event->name].index);
	PUT_COLUMN(at, SWITCH_PRIOS, switches, hb_pf_put_varint, event->prio);
	PUT_COLUMN(at, WAKING_TIMES, wakings, hb_pf_put_wide,
		   take_delta(&waking_ns, event->time_ns));
	PUT_COLUMN(at, WAKING_TIDS, wakings, hb_pf_put_wide, event->id);
	PUT_COLUMN(at, WAKING_TARGET_CPUS, wakings, hb_pf_put_wide, event->to_cpu);
	PUT_COLUMN(at, WAKING_NAMES, wakings, hb_pf_put_varint, slots[event->name].index);
	PUT_COLUMN(at, WAKING_FLAGS, wakings, hb_pf_put_varint, event->flags);
	PUT_COLUMN(at, WAKING_PRIOS, wakings, hb_pf_put_varint, event->prio);
	return hb_pf_close(compact, at);
}

int hb_pf_bundle(struct hb_pf_bundler *bundler, int cpu, const struct hb_pf_ftrace_event *events,
		 size_t nr_events, bool lost_events)
{
	size_t max_len = MAX_FRAME_BYTES + nr_events * MAX_EVENT_BYTES;
	uint8_t *at;

	for (size_t i = 0; i < HB_COUNT(bundler->lists); i++)
		bundler->lists[i].nr = 0;
	for (size_t i = 0; i < nr_events; i++) {
		const struct hb_pf_ftrace_event *event = &events[i];
		struct event_list *list = &bundler->lists[hb_min(event->kind, FULL_EVENTS)];

		list->items[list->nr++] = event;
		HB_TRY(look_up(bundler, event->name, &max_len));
		if (event->kind == HB_PF_SWITCH)
			HB_TRY(look_up(bundler, event->prev_name, &max_len));
	}
	HB_TRY(hb_relay_reserve(&bundler->pf->relay, max_len, &at));

	uint8_t *packet = hb_pf_open(at, HB_PF_PACKET);
	uint8_t *bundle = hb_pf_open(hb_pf_put_origin(bundler->pf, packet), PACKET_BUNDLE);
	at = hb_pf_put_integer(bundle, BUNDLE_CPU, cpu);
	if (lost_events)
		at = hb_pf_put_integer(at, BUNDLE_LOST_EVENTS, true);
	at = put_compact_events(bundler, put_full_events(bundler, at));
	hb_relay_advance(&bundler->pf->relay, hb_pf_close(packet, hb_pf_close(bundle, at)));
	return 0;
}
