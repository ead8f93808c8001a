#include "convert/read/dat_layouts.h"

#include <event-parse.h>
#include <stdio.h>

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
