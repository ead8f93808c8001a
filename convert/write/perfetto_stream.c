#include "convert/write/perfetto_stream.h"
#include "convert/write/perfetto_wire.h"

#define NEEDS_INTERNED_STATE 2
#define PACKET_SEQUENCE_ID 10
#define PACKET_MACHINE_ID 98

enum table {
	EVENT_NAMES,
	ARG_KEYS,
	ARG_VALUES,
	NR_TABLES
};

/* The strings that a packet is the first to use. */
struct new_strings {
	Pf__InternedString entries[NR_TABLES][HB_MAX_NOTES];
	Pf__InternedString *pointers[NR_TABLES][HB_MAX_NOTES];
	size_t nr[NR_TABLES];
};

uint8_t *hb_pf_put_origin(const struct hb_pf *pf, uint8_t *at)
{
	at = hb_pf_put_integer(at, PACKET_SEQUENCE_ID, 1 + (int64_t)pf->machine);
	return pf->machine ? hb_pf_put_integer(at, PACKET_MACHINE_ID, pf->machine) : at;
}

int hb_pf_packet(struct hb_pf *pf, const Pf__TracePacket *packet)
{
	uint8_t *at;

	HB_TRY(hb_relay_reserve(
		&pf->relay, pf__trace_packet__get_packed_size(packet) + 3 * HB_PF_MAX_HEADER_BYTES,
		&at));

	uint8_t *body = hb_pf_open(at, HB_PF_PACKET);
	at = hb_pf_put_origin(pf, body + pf__trace_packet__pack(packet, body));
	hb_relay_advance(&pf->relay, hb_pf_close(body, at));
	return 0;
}

int64_t hb_pf_life_start_ns(const struct hb_trace *trace, const struct hb_thread *thread)
{
	if (thread->earlier_life == HB_NONE)
		return HB_UNKNOWN;
	return thread->born_ns != HB_UNKNOWN
		       ? thread->born_ns
		       : trace->threads.items[thread->earlier_life].died_ns + 2;
}

struct hb_label hb_pf_process_name(const struct hb_pf *pf, const char *name)
{
	return pf->host_name ? hb_label_of("%.64s: %s", pf->host_name, name)
			     : hb_label_of("%s", name);
}

static int add_track(struct hb_canvas *canvas, uint32_t id, const struct hb_canvas_track *source)
{
	Pf__TracePacket packet = PF__TRACE_PACKET__INIT;
	Pf__TrackDescriptor track = PF__TRACK_DESCRIPTOR__INIT;
	Pf__ProcessDescriptor process = PF__PROCESS_DESCRIPTOR__INIT;
	Pf__ThreadDescriptor thread = PF__THREAD_DESCRIPTOR__INIT;
	Pf__CounterDescriptor counter = PF__COUNTER_DESCRIPTOR__INIT;
	const struct hb_trace *trace = canvas->job->trace;
	struct hb_pf *pf = (struct hb_pf *)canvas;
	int64_t since_ns = HB_UNKNOWN;
	struct hb_label title;

	if (source->kind == HB_TRACK_PROCESS) {
		process.pid = source->pid;
		title = hb_pf_process_name(pf, source->name);
		process.process_name = title.text;
		track.process = &process;
	} else if (source->kind == HB_TRACK_THREAD) {
		thread.pid = source->pid;
		thread.tid = source->tid;
		track.thread = &thread;
		if (source->thread == HB_NONE)
			thread.thread_name = (char *)source->name;
		else
			since_ns =
				hb_pf_life_start_ns(trace, &trace->threads.items[source->thread]);
	} else {
		track.name = (char *)source->name;
		track.has_parent_uuid = true;
		track.parent_uuid = source->parent;
		track.counter = source->kind == HB_TRACK_COUNTER ? &counter : NULL;
	}
	track.uuid = id;
	packet.track_descriptor = &track;
	packet.has_timestamp = since_ns != HB_UNKNOWN;
	packet.timestamp = packet.has_timestamp ? (uint64_t)hb_pf_time_ns(pf, since_ns) : 0;
	return hb_pf_packet(pf, &packet);
}

static int intern(struct hb_pf *pf, struct new_strings *fresh, enum table table, const char *text,
		  uint64_t *iid)
{
	hb_name id;

	HB_TRY(hb_names_add(&pf->strings, text, &id));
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

static int annotate(struct hb_pf *pf, struct new_strings *fresh, const struct hb_note *note,
		    Pf__DebugAnnotation *annotation)
{
	pf__debug_annotation__init(annotation);
	annotation->has_int_value = hb_note_is_number(note, &annotation->int_value);
	annotation->has_string_value_iid = !annotation->has_int_value;
	if (annotation->has_string_value_iid)
		HB_TRY(intern(pf, fresh, ARG_VALUES, note->value, &annotation->string_value_iid));
	return intern(pf, fresh, ARG_KEYS, note->key, &annotation->name_iid);
}

static int draw(struct hb_canvas *canvas, const struct hb_stroke *stroke)
{
	static const uint32_t types[] = { [HB_STROKE_BEGIN] = 1,
					  [HB_STROKE_END] = 2,
					  [HB_STROKE_INSTANT] = 3,
					  [HB_STROKE_SAMPLE] = 4 };
	struct hb_pf *pf = (struct hb_pf *)canvas;
	int64_t time_ns =
		stroke->kind == HB_STROKE_END ? stroke->range.end_ns : stroke->range.start_ns;
	Pf__TracePacket packet = PF__TRACE_PACKET__INIT;
	Pf__TrackEvent message = PF__TRACK_EVENT__INIT;
	Pf__InternedData interned = PF__INTERNED_DATA__INIT;
	Pf__DebugAnnotation annotations[HB_MAX_NOTES];
	Pf__DebugAnnotation *pointers[HB_MAX_NOTES];
	struct new_strings fresh;

	memset(fresh.nr, 0, sizeof(fresh.nr));
	message.type = types[stroke->kind];
	message.track_uuid = stroke->track;
	message.has_name_iid = stroke->name != NULL;
	if (stroke->name)
		HB_TRY(intern(pf, &fresh, EVENT_NAMES, stroke->name, &message.name_iid));
	message.has_double_counter_value = stroke->kind == HB_STROKE_SAMPLE;
	message.double_counter_value = stroke->value;
	message.flow_ids = stroke->leaving.ids;
	message.n_flow_ids = stroke->leaving.nr;
	message.terminating_flow_ids = stroke->arriving.ids;
	message.n_terminating_flow_ids = stroke->arriving.nr;
	message.debug_annotations = pointers;
	for (size_t i = 0; i < stroke->nr_notes; i++) {
		if (!stroke->notes[i].value)
			continue;
		HB_TRY(annotate(pf, &fresh, &stroke->notes[i], &annotations[i]));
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
	packet.timestamp = (uint64_t)hb_max(hb_pf_time_ns(pf, time_ns), 0);
	packet.sequence_flags = NEEDS_INTERNED_STATE;
	packet.track_event = &message;
	return hb_pf_packet(pf, &packet);
}

void hb_pf_start(struct hb_pf *pf, struct hb_job *job, const struct hb_cut *cut,
		 struct hb_output *output)
{
	*pf = (struct hb_pf){
		.canvas = { .job = job, .cut = cut, .add_track = add_track, .draw = draw },
		.relay = { .consume = hb_pf_pack, .context = &pf->packer },
		.packer.output = output,
	};
}

int hb_pf_finish(struct hb_pf *pf, int status, struct hb_error *err)
{
	status = hb_finish_writing(&pf->relay, pf->packer.output, status, err);
	hb_pf_packer_free(&pf->packer);
	hb_canvas_free(&pf->canvas);
	HB_VEC_FREE(&pf->tables_of_string);
	hb_names_free(&pf->strings);
	return status;
}
