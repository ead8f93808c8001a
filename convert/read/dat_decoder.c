#include "convert/read/dat_decoder.h"
#include "convert/read/dat_symbols.h"
#include "convert/read/ftrace_events.h"

#include <event-parse.h>
#include <stdio.h>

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
#define MAX_STATE_BITS 16

enum role {
	TID,
	COMM,
	PRIO,
	PREV_TID,
	PREV_COMM,
	PREV_PRIO,
	PREV_STATE,
	FROM_CPU,
	TO_CPU,
	NUMBER, /* an interrupt's, clone flags, a work function, a futex's op or a stack's depth */
	NAME,
	SUCCESS,
	NR_ROLES,
};

/* The first of a role's names that the event has is taken. */
static const char *const field_names[NR_ROLES][7] = {
	[TID] = { "next_pid", "child_pid", "pid" },
	[COMM] = { "next_comm", "child_comm", "newcomm", "comm" },
	[PRIO] = { "next_prio", "prio" },
	[PREV_TID] = { "prev_pid" },
	[PREV_COMM] = { "prev_comm" },
	[PREV_PRIO] = { "prev_prio" },
	[PREV_STATE] = { "prev_state" },
	[FROM_CPU] = { "orig_cpu" },
	[TO_CPU] = { "target_cpu", "dest_cpu" },
	[NUMBER] = { "irq", "vec", "vector", "clone_flags", "function", "op", "size" },
	[NAME] = { "name" },
	[SUCCESS] = { "success" },
};

struct field {
	uint16_t offset;
	uint16_t size; /* 0 if the event lacks it */
	bool is_dynamic;
	bool is_relative;
};

struct layout {
	struct hb_ftrace_meaning meaning;
	uint32_t min_size;
	struct field fields[NR_ROLES];
	uint16_t frames_offset;
	hb_name stall;
};

/* What a record's common_type stands for. */
struct type {
	hb_name name;
	uint32_t index; /* in the trace's event types, once one has occurred */
	bool has_index;
	uint8_t layout; /* 0 for an event of no use to us */
};

struct hb_dat_decoder {
	struct hb_trace *trace;
	struct tep_handle *tep;
	bool is_swapped;
	uint16_t long_bytes;
	HB_VEC(struct layout) layouts;
	uint32_t state_of_bit[MAX_STATE_BITS];
	struct hb_dat_symbols symbols;
	struct type types[UINT16_MAX + 1];
};

struct hb_dat_decoder *hb_dat_decoder_new(struct hb_trace *trace)
{
	struct hb_dat_decoder *decoder = calloc(1, sizeof(*decoder));

	if (!decoder)
		return NULL;
	decoder->trace = trace;
	decoder->tep = tep_alloc();
	if (!decoder->tep || HB_EXTEND(&decoder->layouts, 1) < 0) {
		hb_dat_decoder_free(decoder);
		return NULL;
	}
	return decoder;
}

void hb_dat_decoder_free(struct hb_dat_decoder *decoder)
{
	if (!decoder)
		return;
	if (decoder->tep)
		tep_free(decoder->tep);
	free(decoder->layouts.items);
	hb_dat_symbols_free(&decoder->symbols);
	free(decoder);
}

/*
 * The bits of prev_state differ between kernels, so take them from the table in the print format:
 * { 0x01, "S" }, { 0x02, "D" }, ... The bit above the table's last means preempted.
 */
static void read_state_bits(struct hb_dat_decoder *decoder, const char *print_format)
{
	int nr_listed = 0;

	for (const char *at = print_format; (at = strchr(at, '{')); at++) {
		char *end;
		unsigned long value = strtoul(at + 1, &end, 0);
		const char *letter = end + strspn(end, ", ");
		int bit = value ? __builtin_ctzl(value) : MAX_STATE_BITS;

		if (bit < MAX_STATE_BITS && letter[0] == '"' &&
		    hb_ftrace_parse_state((struct hb_str){ letter + 1, 1 },
					  &decoder->state_of_bit[bit]))
			nr_listed = (int)hb_max(nr_listed, bit + 1);
	}
	for (int bit = nr_listed; bit < MAX_STATE_BITS; bit++) {
		bool is_modern = nr_listed == 0 && 1 << bit < HB_LEFT_PREEMPTED;

		decoder->state_of_bit[bit] = is_modern ? 1u << bit : HB_LEFT_PREEMPTED;
	}
}

static bool is_text(enum role role)
{
	return role == COMM || role == PREV_COMM || role == NAME;
}

static bool find_fields(struct tep_event *event, struct layout *layout)
{
	for (int role = 0; role < NR_ROLES; role++) {
		struct tep_format_field *found = NULL;

		for (size_t i = 0; !found && i < HB_COUNT(field_names[0]) && field_names[role][i];
		     i++)
			found = tep_find_field(event, field_names[role][i]);
		if (!found)
			continue;

		bool is_dynamic = found->flags & TEP_FIELD_IS_DYNAMIC;
		if (found->offset < 0 || found->offset > UINT16_MAX || found->size <= 0 ||
		    found->size > UINT8_MAX ||
		    ((is_dynamic || !is_text(role)) && found->size != 4 && found->size != 8))
			return false;
		layout->fields[role] = (struct field){
			.offset = (uint16_t)found->offset,
			.size = (uint16_t)found->size,
			.is_dynamic = is_dynamic,
			.is_relative = found->type && hb_starts_with(found->type, "__rel_loc"),
		};
		layout->min_size = (uint32_t)hb_max(layout->min_size, found->offset + found->size);
	}
	return true;
}

static void find_frames(struct tep_event *event, struct layout *layout)
{
	const struct tep_format_field *frames = tep_find_field(event, "caller");

	if (frames && frames->offset > 0 && frames->offset <= UINT16_MAX)
		layout->frames_offset = (uint16_t)frames->offset;
	else
		layout->meaning.kind = HB_EVENT_ASIDE;
}

static bool has_needed_fields(const struct layout *layout)
{
	const struct field *fields = layout->fields;

	switch (layout->meaning.kind) {
	case HB_EVENT_SWITCH:
		return fields[TID].size && fields[PREV_TID].size && fields[PREV_STATE].size;
	case HB_EVENT_INTERRUPT_ENTRY:
	case HB_EVENT_INTERRUPT_EXIT:
		return fields[NUMBER].size || layout->meaning.interrupt_kind == HB_INTERRUPT_VECTOR;
	case HB_EVENT_WORK:
	case HB_EVENT_FUTEX_WAIT:
		return fields[NUMBER].size;
	case HB_EVENT_STACK:
	case HB_EVENT_FUTEX_EXIT:
	case HB_EVENT_STALL_BEGIN:
	case HB_EVENT_STALL_END:
	case HB_EVENT_ASIDE:
		return true;
	default:
		return fields[TID].size;
	}
}

/* libtraceevent 1.7 crashes on other bytes. */
static bool is_plain_text(const char *at, const char *end)
{
	while (at < end && ((*at >= ' ' && *at <= '~') || *at == '\t' || *at == '\n'))
		at++;
	return at == end;
}

int hb_dat_decoder_add_format(struct hb_dat_decoder *decoder, const char *format)
{
	static const char name_key[] = "name: ";
	const char *print_format = strstr(format, "print fmt:");
	struct tep_event *event = NULL;
	char *fields_only;

	if (!hb_starts_with(format, name_key) || !print_format)
		return 0;

	const char *name = format + strlen(name_key);
	struct layout layout = { .meaning = hb_ftrace_meaning(
					 (struct hb_str){ name, strcspn(name, "\n") }) };
	const char *id = strstr(format, "\nID:");
	if (id)
		HB_TRY(hb_names_intern(
			&decoder->trace->names, name, strcspn(name, "\n"),
			&decoder->types[(uint16_t)strtoul(id + strlen("\nID:"), NULL, 10)].name));
	if (layout.meaning.kind == HB_EVENT_OTHER)
		return 0;
	if (!is_plain_text(format, print_format))
		return -EBADMSG;

	/* We never print, and libtraceevent rejects the print formats of kernels newer than itself.
	 */
	int len = asprintf(&fields_only, "%.*sprint fmt: \"\"\n", (int)(print_format - format),
			   format);
	if (len < 0)
		return -ENOMEM;
	enum tep_errno failure =
		tep_parse_format(decoder->tep, &event, fields_only, len, "hbtrace");
	free(fields_only);
	if (failure || !event || event->id < 0 || event->id > UINT16_MAX ||
	    decoder->layouts.nr > UINT8_MAX || !find_fields(event, &layout))
		return -EBADMSG;
	/* Some kernels' task_rename has no pid; the next switch brings the name. */
	if (!has_needed_fields(&layout))
		return layout.meaning.kind == HB_EVENT_RENAME ? 0 : -EBADMSG;

	if (layout.meaning.kind == HB_EVENT_SWITCH)
		read_state_bits(decoder, print_format);
	if (layout.meaning.kind == HB_EVENT_STACK)
		find_frames(event, &layout);
	if (layout.meaning.stall)
		HB_TRY(hb_names_add(&decoder->trace->names, layout.meaning.stall, &layout.stall));
	decoder->types[event->id].layout = (uint8_t)decoder->layouts.nr;
	return HB_PUSH(&decoder->layouts, layout);
}

void hb_dat_decoder_set_machine(struct hb_dat_decoder *decoder, uint32_t long_bytes,
				bool is_swapped)
{
	decoder->long_bytes = (uint16_t)long_bytes;
	decoder->is_swapped = is_swapped;
}

void hb_dat_decoder_adopt_symbols(struct hb_dat_decoder *decoder, char *kallsyms)
{
	decoder->symbols.kallsyms = kallsyms;
}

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
