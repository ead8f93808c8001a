#include "convert/read/dat_decoder.h"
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
	NUMBER, /* an interrupt's, clone flags, or a work function's address */
	NAME,
	NR_ROLES,
};

/* The first of a role's names that the event has is taken. */
static const char *const field_names[NR_ROLES][5] = {
	[TID] = { "next_pid", "child_pid", "pid" },
	[COMM] = { "next_comm", "child_comm", "newcomm", "comm" },
	[PRIO] = { "next_prio", "prio" },
	[PREV_TID] = { "prev_pid" },
	[PREV_COMM] = { "prev_comm" },
	[PREV_PRIO] = { "prev_prio" },
	[PREV_STATE] = { "prev_state" },
	[FROM_CPU] = { "orig_cpu" },
	[TO_CPU] = { "target_cpu", "dest_cpu" },
	[NUMBER] = { "irq", "vec", "vector", "clone_flags", "function" },
	[NAME] = { "name" },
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
};

struct symbol {
	uint64_t address;
	const char *name; /* ends at a blank */
};

struct hb_dat_decoder {
	struct hb_trace *trace;
	struct tep_handle *tep;
	uint8_t layout_by_type[UINT16_MAX + 1]; /* layout 0 is for events of no use to us */
	HB_VEC(struct layout) layouts;
	hb_name name_by_type[UINT16_MAX + 1];
	uint32_t index_by_type[UINT16_MAX + 1]; /* in the trace's event types, plus 1 */
	uint32_t state_of_bit[MAX_STATE_BITS];
	char *kallsyms;
	HB_VEC(struct symbol) symbols;
	struct hb_map name_by_address;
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
	free(decoder->kallsyms);
	free(decoder->symbols.items);
	hb_map_free(&decoder->name_by_address);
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
		bool is_text = role == COMM || role == PREV_COMM || role == NAME;
		if (found->offset < 0 || found->offset > UINT16_MAX || found->size <= 0 ||
		    found->size > UINT8_MAX ||
		    ((is_dynamic || !is_text) && found->size != 4 && found->size != 8))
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
		return fields[NUMBER].size;
	default:
		return fields[TID].size;
	}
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
			&decoder->name_by_type[(uint16_t)strtoul(id + strlen("\nID:"), NULL, 10)]));
	if (layout.meaning.kind == HB_EVENT_OTHER)
		return 0;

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
	decoder->layout_by_type[event->id] = (uint8_t)decoder->layouts.nr;
	return HB_PUSH(&decoder->layouts, layout);
}

static int compare_symbols(const void *left, const void *right)
{
	uint64_t a = ((const struct symbol *)left)->address;
	uint64_t b = ((const struct symbol *)right)->address;

	return (a > b) - (a < b);
}

int hb_dat_decoder_adopt_symbols(struct hb_dat_decoder *decoder, char *kallsyms)
{
	decoder->kallsyms = kallsyms;
	/* "ffffffff8110a2b0 t vmstat_update" */
	for (char *line, *rest = kallsyms; (line = strsep(&rest, "\n"));) {
		char *end;
		uint64_t address = strtoull(line, &end, 16);

		if (address && end[0] == ' ' && end[1] && end[2] == ' ')
			HB_TRY(HB_PUSH(&decoder->symbols, (struct symbol){ address, end + 3 }));
	}
	HB_SORT(&decoder->symbols, compare_symbols);
	return 0;
}

/* A work item points at the very start of its function. */
static int name_function(struct hb_dat_decoder *decoder, uint64_t address, hb_name *out)
{
	const struct symbol wanted = { .address = address };

	*out = hb_map_get(&decoder->name_by_address, address);
	if (*out != HB_NONE)
		return 0;

	const struct symbol *symbol =
		decoder->symbols.nr ? bsearch(&wanted, decoder->symbols.items, decoder->symbols.nr,
					      sizeof(wanted), compare_symbols)
				    : NULL;
	*out = HB_NO_NAME;
	if (symbol)
		HB_TRY(hb_names_intern(&decoder->trace->names, symbol->name,
				       strcspn(symbol->name, " \t"), out));
	return hb_map_put(&decoder->name_by_address, address, *out);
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

static int add_type(struct hb_dat_decoder *decoder, uint16_t type)
{
	hb_name name = decoder->name_by_type[type];
	const char *text = name ? hb_names_text(&decoder->trace->names, name) : "unknown";

	HB_TRY(hb_trace_event_type(decoder->trace, hb_str_of(text), &decoder->index_by_type[type]));
	decoder->index_by_type[type]++;
	return 0;
}

int hb_dat_decode(struct hb_dat_decoder *decoder, const char *record, uint32_t size,
		  struct hb_event *event)
{
	struct common_fields common;

	if (size < sizeof(common))
		return 0;
	memcpy(&common, record, sizeof(common));

	const struct layout *layout = &decoder->layouts.items[decoder->layout_by_type[common.type]];
	const struct field *fields = layout->fields;
	if (size < layout->min_size || common.pid < 0)
		return 0;
	if (!decoder->index_by_type[common.type])
		HB_TRY(add_type(decoder, common.type));
	event->type = decoder->index_by_type[common.type] - 1;
	event->kind = layout->meaning.kind;
	event->tid = common.pid;
	event->context = common.flags & (FLAG_HARDIRQ | FLAG_NMI) ? HB_CONTEXT_HARDIRQ
			 : common.flags & FLAG_SOFTIRQ		  ? HB_CONTEXT_SOFTIRQ
								  : HB_CONTEXT_TASK;

	switch (event->kind) {
	case HB_EVENT_SWITCH:
		event->prev_state =
			translate_state(decoder, read_number(record, fields[PREV_STATE]));
		if (!read_task(record, size, &fields[PREV_TID], &event->prev))
			return 0;
		break;
	case HB_EVENT_WAKING:
	case HB_EVENT_WAKEUP:
	case HB_EVENT_WAKEUP_NEW:
	case HB_EVENT_MIGRATE:
		event->from_cpu = (int32_t)read_number(record, fields[FROM_CPU]);
		event->to_cpu =
			fields[TO_CPU].size ? (int32_t)read_number(record, fields[TO_CPU]) : -1;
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
		HB_TRY(name_function(decoder, read_number(record, fields[NUMBER]),
				     &event->work_function));
		return 1;
	default:
		return 1;
	}
	return read_task(record, size, &fields[TID], &event->task);
}
