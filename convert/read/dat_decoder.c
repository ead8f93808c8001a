#include "convert/read/dat_layouts.h"

/* Every record starts with these, at offsets that are kernel ABI. */
struct common_fields {
	uint16_t type;
	uint8_t flags;
	uint8_t preempt_count;
	int32_t pid;
};

#define FLAG_HARDIRQ 0x08
#define FLAG_SOFTIRQ 0x10
#define FLAG_NMI 0x40

static void reverse(char *bytes, size_t size)
{
	for (size_t low = 0, high = size; low + 1 < high; low++) {
		char kept = bytes[--high];

		bytes[high] = bytes[low];
		bytes[low] = kept;
	}
}

/* Turns the numbers that we read into this machine's byte order, but for a stack's frames. */
static void swap_record(const struct hb_dat_decoder *decoder, char *record, uint32_t size)
{
	struct common_fields common;

	reverse(record + offsetof(struct common_fields, type), sizeof(common.type));
	reverse(record + offsetof(struct common_fields, pid), sizeof(common.pid));
	memcpy(&common, record, sizeof(common));

	const struct layout *layout = &decoder->layouts.items[decoder->types[common.type].layout];
	for (int role = 0; role < NR_ROLES && size >= layout->min_size; role++) {
		struct field field = layout->fields[role];

		if (field.is_dynamic || !is_text(role))
			reverse(record + field.offset, field.size);
	}
}

static inline uint64_t read_number(const char *record, struct field field)
{
	uint32_t narrow = 0;
	uint64_t wide;

	if (field.size == sizeof(wide)) {
		memcpy(&wide, record + field.offset, sizeof(wide));
		return wide;
	}
	if (field.size)
		memcpy(&narrow, record + field.offset, sizeof(narrow));
	return narrow;
}

static struct hb_str read_text(const char *record, uint32_t size, struct field field)
{
	if (!field.is_dynamic)
		return (struct hb_str){ record + field.offset, field.size };

	uint32_t location = (uint32_t)read_number(record, field);
	uint32_t offset = (location & 0xffff) + (field.is_relative ? field.offset + field.size : 0);
	uint32_t len = location >> 16;
	return offset + len <= size ? (struct hb_str){ record + offset, len } : hb_str_of("");
}

static inline bool read_task(const char *record, uint32_t size, const struct field *tid_comm_prio,
			     struct hb_event_task *task)
{
	struct field comm = tid_comm_prio[COMM - TID];

	if (comm.size == HB_COMM_SIZE) {
		memcpy(task->comm, record + comm.offset, HB_COMM_SIZE);
	} else {
		struct hb_str text = read_text(record, size, comm);

		hb_ftrace_set_comm(task, text.text, text.len);
	}
	task->tid = (int32_t)read_number(record, tid_comm_prio[0]);
	task->prio = (int32_t)read_number(record, tid_comm_prio[PRIO - TID]);
	return task->tid >= 0;
}

static inline uint32_t translate_state(const struct hb_dat_decoder *decoder, uint64_t raw)
{
	uint32_t state = 0;

	for (raw &= (1u << MAX_STATE_BITS) - 1; raw; raw &= raw - 1)
		state |= decoder->state_of_bit[__builtin_ctzll(raw)];
	return state;
}

static int add_type(struct hb_trace *trace, struct type *type)
{
	const char *name = type->name ? hb_names_text(&trace->names, type->name) : "unknown";

	type->has_index = true;
	return hb_trace_event_type(trace, hb_str_of(name), &type->index);
}

/* The format declares 8 frames, or none, however many the record holds. */
static int read_stack(struct hb_dat_decoder *decoder, const struct layout *layout, char *record,
		      uint32_t size, struct hb_wait_site *site)
{
	const struct field frame = { .size = decoder->long_bytes };
	uint64_t depth =
		layout->fields[NUMBER].size ? read_number(record, layout->fields[NUMBER]) : 0;

	*site = (struct hb_wait_site){ 0 };
	for (uint32_t at = layout->frames_offset; depth > 0 && at + frame.size <= size; depth--) {
		if (decoder->is_swapped)
			reverse(record + at, frame.size);
		HB_TRY(hb_dat_add_frame(&decoder->symbols, &decoder->trace->names,
					read_number(record + at, frame), site));
		at += frame.size;
	}
	return 1;
}

int hb_dat_decode(struct hb_dat_decoder *decoder, char *record, uint32_t size,
		  struct hb_event *event)
{
	struct common_fields common;

	if (size < sizeof(common))
		return 0;
	if (decoder->is_swapped)
		swap_record(decoder, record, size);
	memcpy(&common, record, sizeof(common));

	struct type *type = &decoder->types[common.type];
	const struct layout *layout = &decoder->layouts.items[type->layout];
	const struct field *fields = layout->fields;
	if (size < layout->min_size || common.pid < 0)
		return 0;
	if (!type->has_index)
		HB_TRY(add_type(decoder->trace, type));
	event->type = type->index;
	event->kind = layout->meaning.kind;
	event->tid = event->task.tid = common.pid;
	event->context = common.flags & (FLAG_HARDIRQ | FLAG_NMI) ? HB_CONTEXT_HARDIRQ
			 : common.flags & FLAG_SOFTIRQ		  ? HB_CONTEXT_SOFTIRQ
								  : HB_CONTEXT_TASK;

	switch (event->kind) {
	case HB_EVENT_SWITCH:
		event->prev_state =
			translate_state(decoder, read_number(record, fields[PREV_STATE]));
		if (!read_task(record, size, &fields[PREV_TID], &event->prev))
			return 0;
		hb_ftrace_settle_state(event);
		break;
	case HB_EVENT_WAKING:
	case HB_EVENT_WAKEUP:
	case HB_EVENT_WAKEUP_NEW:
	case HB_EVENT_MIGRATE:
		event->from_cpu = (int32_t)read_number(record, fields[FROM_CPU]);
		event->to_cpu =
			fields[TO_CPU].size ? (int32_t)read_number(record, fields[TO_CPU]) : -1;
		if (fields[SUCCESS].size && !read_number(record, fields[SUCCESS]))
			event->kind = HB_EVENT_OTHER;
		break;
	case HB_EVENT_BIRTH:
		event->born_as = !fields[NUMBER].size ? HB_BORN_UNKNOWN
				 : read_number(record, fields[NUMBER]) & HB_FTRACE_CLONE_THREAD
					 ? HB_BORN_THREAD
					 : HB_BORN_PROCESS;
		break;
	case HB_EVENT_RENAME:
		break;
	case HB_EVENT_INTERRUPT_ENTRY:
	case HB_EVENT_INTERRUPT_EXIT:
		HB_TRY(hb_trace_interrupt(decoder->trace, layout->meaning.interrupt_kind,
					  (int32_t)read_number(record, fields[NUMBER]),
					  fields[NAME].size ? read_text(record, size, fields[NAME])
							    : layout->meaning.vector_name,
					  &event->interrupt));
		return 1;
	case HB_EVENT_WORK:
		HB_TRY(hb_dat_name_function(&decoder->symbols, &decoder->trace->names,
					    read_number(record, fields[NUMBER]),
					    &event->work_function));
		return 1;
	case HB_EVENT_STALL_BEGIN:
		event->stall = layout->stall;
		return 1;
	case HB_EVENT_FUTEX_WAIT:
		if (!hb_ftrace_futex_waits(read_number(record, fields[NUMBER])))
			event->kind = HB_EVENT_FUTEX_OTHER;
		return 1;
	case HB_EVENT_STACK:
		return read_stack(decoder, layout, record, size, &event->site);
	default:
		return 1;
	}
	return read_task(record, size, &fields[TID], &event->task);
}
