#include "convert/write/perfetto_stream.h"
#include "core/text.h"

#define SEQUENCE_ID 1
#define NEEDS_INTERNED_STATE 2
#define PID_MAX_LIMIT (1 << 22)
#define PACKET_TAG 0x0a
#define MAX_FRAME_BYTES 11

enum table {
	EVENT_NAMES,
	ARG_KEYS,
	ARG_VALUES,
	NR_TABLES
};

/* The strings that a packet is the first to use. */
struct new_strings {
	Pf__InternedString entries[NR_TABLES][HB_PF_MAX_ARGS];
	Pf__InternedString *pointers[NR_TABLES][HB_PF_MAX_ARGS];
	size_t nr[NR_TABLES];
};

void hb_pf_free(struct hb_pf *pf)
{
	HB_VEC_FREE(&pf->packed);
	HB_VEC_FREE(&pf->tables_of_string);
	hb_names_free(&pf->strings);
}

int hb_pf_packet(struct hb_pf *pf, Pf__TracePacket *packet)
{
	packet->sequence_id = SEQUENCE_ID;

	size_t size = pf__trace_packet__get_packed_size(packet);
	HB_TRY(HB_RESERVE(&pf->packed, size + MAX_FRAME_BYTES));

	uint8_t *at = pf->packed.items;
	size_t rest = size;
	*at++ = PACKET_TAG;
	for (; rest > 0x7f; rest >>= 7)
		*at++ = (uint8_t)(rest | 0x80);
	*at++ = (uint8_t)rest;
	at += pf__trace_packet__pack(packet, at);
	fwrite(pf->packed.items, 1, (size_t)(at - pf->packed.items), pf->file);
	return 0;
}

int32_t hb_pf_make_up_id(struct hb_pf *pf)
{
	return PID_MAX_LIMIT + ++pf->nr_made_up_ids;
}

static int add_track(struct hb_pf *pf, Pf__TrackDescriptor *track, int64_t since_ns, uint64_t *uuid)
{
	Pf__TracePacket packet = PF__TRACE_PACKET__INIT;

	*uuid = track->uuid = ++pf->nr_tracks;
	packet.track_descriptor = track;
	packet.has_timestamp = since_ns != HB_UNKNOWN;
	packet.timestamp = (uint64_t)since_ns;
	return hb_pf_packet(pf, &packet);
}

int hb_pf_process_track(struct hb_pf *pf, int32_t pid, const char *name, uint64_t *uuid)
{
	Pf__TrackDescriptor track = PF__TRACK_DESCRIPTOR__INIT;
	Pf__ProcessDescriptor process = PF__PROCESS_DESCRIPTOR__INIT;

	process.pid = pid;
	process.process_name = (char *)name;
	track.process = &process;
	return add_track(pf, &track, HB_UNKNOWN, uuid);
}

int hb_pf_thread_track(struct hb_pf *pf, int32_t pid, int32_t tid, const char *name,
		       int64_t since_ns, uint64_t *uuid)
{
	Pf__TrackDescriptor track = PF__TRACK_DESCRIPTOR__INIT;
	Pf__ThreadDescriptor thread = PF__THREAD_DESCRIPTOR__INIT;

	thread.pid = pid;
	thread.tid = tid;
	thread.thread_name = (char *)name;
	track.thread = &thread;
	return add_track(pf, &track, since_ns, uuid);
}

static int add_child(struct hb_pf *pf, uint64_t parent, const char *name,
		     Pf__CounterDescriptor *counter, uint64_t *uuid)
{
	Pf__TrackDescriptor track = PF__TRACK_DESCRIPTOR__INIT;

	track.name = (char *)name;
	track.has_parent_uuid = true;
	track.parent_uuid = parent;
	track.counter = counter;
	return add_track(pf, &track, HB_UNKNOWN, uuid);
}

int hb_pf_child_track(struct hb_pf *pf, uint64_t parent, const char *name, uint64_t *uuid)
{
	return add_child(pf, parent, name, NULL, uuid);
}

int hb_pf_counter_track(struct hb_pf *pf, uint64_t parent, const char *name, uint64_t *uuid)
{
	Pf__CounterDescriptor counter = PF__COUNTER_DESCRIPTOR__INIT;

	return add_child(pf, parent, name, &counter, uuid);
}

static int intern(struct hb_pf *pf, struct new_strings *fresh, enum table table, const char *text,
		  uint64_t *iid)
{
	hb_name id;

	HB_TRY(hb_names_intern(&pf->strings, text, strlen(text), &id));
	HB_TRY(HB_EXTEND(&pf->tables_of_string, id + 1));
	*iid = id + 1; /* 0 is not an iid */
	if (pf->tables_of_string.items[id] & 1 << table)
		return 0;
	pf->tables_of_string.items[id] |= 1 << table;

	Pf__InternedString *entry = &fresh->entries[table][fresh->nr[table]];
	pf__interned_string__init(entry);
	entry->iid = *iid;
	entry->text = (char *)text;
	fresh->pointers[table][fresh->nr[table]++] = entry;
	return 0;
}

static int annotate(struct hb_pf *pf, struct new_strings *fresh, const struct hb_pf_arg *arg,
		    Pf__DebugAnnotation *annotation)
{
	pf__debug_annotation__init(annotation);
	annotation->has_int_value = hb_parse_integer(hb_str_of(arg->value), &annotation->int_value);
	annotation->has_string_value_iid = !annotation->has_int_value;
	if (annotation->has_string_value_iid)
		HB_TRY(intern(pf, fresh, ARG_VALUES, arg->value, &annotation->string_value_iid));
	return intern(pf, fresh, ARG_KEYS, arg->key, &annotation->name_iid);
}

int hb_pf_event(struct hb_pf *pf, const struct hb_pf_event *event)
{
	Pf__TracePacket packet = PF__TRACE_PACKET__INIT;
	Pf__TrackEvent message = PF__TRACK_EVENT__INIT;
	Pf__InternedData interned = PF__INTERNED_DATA__INIT;
	Pf__DebugAnnotation annotations[HB_PF_MAX_ARGS];
	Pf__DebugAnnotation *pointers[HB_PF_MAX_ARGS];
	struct new_strings fresh;

	memset(fresh.nr, 0, sizeof(fresh.nr));
	message.type = event->type;
	message.track_uuid = event->track;
	message.has_name_iid = event->name != NULL;
	if (event->name)
		HB_TRY(intern(pf, &fresh, EVENT_NAMES, event->name, &message.name_iid));
	message.has_double_counter_value = event->type == HB_PF_COUNTER;
	message.double_counter_value = event->value;
	message.flow_ids = event->flows;
	message.n_flow_ids = event->nr_flows;
	message.terminating_flow_ids = event->ending_flows;
	message.n_terminating_flow_ids = event->nr_ending_flows;
	message.debug_annotations = pointers;
	for (size_t i = 0; i < event->nr_args; i++) {
		if (!event->args[i].value)
			continue;
		HB_TRY(annotate(pf, &fresh, &event->args[i], &annotations[i]));
		pointers[message.n_debug_annotations++] = &annotations[i];
	}

	interned.event_names = fresh.pointers[EVENT_NAMES];
	interned.n_event_names = fresh.nr[EVENT_NAMES];
	interned.debug_annotation_names = fresh.pointers[ARG_KEYS];
	interned.n_debug_annotation_names = fresh.nr[ARG_KEYS];
	interned.debug_annotation_string_values = fresh.pointers[ARG_VALUES];
	interned.n_debug_annotation_string_values = fresh.nr[ARG_VALUES];
	if (fresh.nr[EVENT_NAMES] || fresh.nr[ARG_KEYS] || fresh.nr[ARG_VALUES])
		packet.interned_data = &interned;

	packet.has_timestamp = packet.has_sequence_flags = true;
	/* Perfetto drops what comes before zero, as a counter sample might once it is aligned. */
	packet.timestamp = (uint64_t)hb_max(event->time_ns, 0);
	packet.sequence_flags = NEEDS_INTERNED_STATE;
	packet.track_event = &message;
	return hb_pf_packet(pf, &packet);
}

int hb_pf_slice(struct hb_pf *pf, const struct hb_pf_event *begin, int64_t end_ns)
{
	const struct hb_pf_event end = { .type = HB_PF_END,
					 .track = begin->track,
					 .time_ns = end_ns };

	HB_TRY(hb_pf_event(pf, begin));
	return hb_pf_event(pf, &end);
}
