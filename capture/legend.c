#include "capture/legend.h"
#include "capture/symbols.h"

#include <event-parse.h>
#include <kbuffer.h>
#include <stdio.h>
#include <string.h>

#define COMM_BYTES 16

/* Where a field lies in the records of one event. */
struct field {
	int event_id; /* -1 if the kernel has no such event or field */
	int offset;
	int size;
};

struct task_name {
	int tid;
	uint64_t seen_ns;
	char comm[COMM_BYTES];
};

struct address_set {
	struct hb_map is_unnamed; /* 1 until a line is found for the address */
	size_t nr_named;
};

struct scan {
	struct kbuffer *page;
	size_t page_size;
	int long_bytes; /* the kernel's */
	struct field prev_pid, prev_comm, next_pid, next_comm, work_function, ipi_reason;
	struct field stack_depth, stack_frames;
	HB_VEC(struct task_name) names;
	struct hb_map name_by_tid;
	struct hb_symbol_wants symbols;
	struct address_set strings;
	int64_t nr_events;
};

static struct field find_field(struct tep_handle *tep, const char *event_name, const char *name)
{
	struct tep_event *event = tep_find_event_by_name(tep, NULL, event_name);
	const struct tep_format_field *field = event ? tep_find_field(event, name) : NULL;

	if (!field)
		return (struct field){ .event_id = -1 };
	return (struct field){ event->id, field->offset, field->size };
}

static int prepare(struct scan *scan, const struct hb_formats *formats)
{
	struct tep_handle *tep = tep_alloc();

	if (!tep)
		return -ENOMEM;
	tep_parse_header_page(tep, formats->header_page, strlen(formats->header_page),
			      sizeof(long));
	/* The fields load even where the library cannot parse an event's print format. */
	HB_EACH(format, &formats->events)
		tep_parse_event(tep, format->text, strlen(format->text), format->system);
	if (formats->kernel_stack)
		tep_parse_event(tep, formats->kernel_stack, strlen(formats->kernel_stack),
				"ftrace");
	scan->stack_depth = find_field(tep, "kernel_stack", "size");
	scan->stack_frames = find_field(tep, "kernel_stack", "caller");
	scan->prev_pid = find_field(tep, "sched_switch", "prev_pid");
	scan->prev_comm = find_field(tep, "sched_switch", "prev_comm");
	scan->next_pid = find_field(tep, "sched_switch", "next_pid");
	scan->next_comm = find_field(tep, "sched_switch", "next_comm");
	scan->work_function = find_field(tep, "workqueue_execute_start", "function");
	scan->ipi_reason = find_field(tep, "ipi_entry", "reason");
	scan->long_bytes = tep_get_header_page_size(tep) == 4 ? 4 : 8;
	scan->page = kbuffer_alloc(scan->long_bytes == 4 ? KBUFFER_LSIZE_4 : KBUFFER_LSIZE_8,
				   __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? KBUFFER_ENDIAN_BIG
									  : KBUFFER_ENDIAN_LITTLE);
	tep_free(tep);
	return scan->page ? 0 : -ENOMEM;
}

static uint64_t read_number(const char *record, struct field field)
{
	uint32_t narrow;
	uint64_t wide;

	if (field.size == sizeof(wide)) {
		memcpy(&wide, record + field.offset, sizeof(wide));
		return wide;
	}
	memcpy(&narrow, record + field.offset, sizeof(narrow));
	return narrow;
}

static int note_name(struct scan *scan, const char *record, struct field pid, struct field comm,
		     uint64_t time_ns)
{
	uint64_t tid = read_number(record, pid);

	if (tid == 0 || comm.size < COMM_BYTES)
		return 0;

	uint32_t index = hb_map_get(&scan->name_by_tid, tid);
	if (index == HB_NONE) {
		index = (uint32_t)scan->names.nr;
		HB_TRY(HB_PUSH(&scan->names, (struct task_name){ .tid = (int)tid }));
		HB_TRY(hb_map_put(&scan->name_by_tid, tid, index));
	}

	struct task_name *name = &scan->names.items[index];
	if (time_ns >= name->seen_ns) {
		name->seen_ns = time_ns;
		memcpy(name->comm, record + comm.offset, COMM_BYTES - 1);
	}
	return 0;
}

/* The format declares 8 frames, or none, however many the record holds. */
static int note_frames(struct scan *scan, const char *record)
{
	int word_bytes = scan->long_bytes;
	struct field frame = { .offset = scan->stack_frames.offset, .size = word_bytes };
	uint64_t end_mark = word_bytes == sizeof(uint64_t) ? UINT64_MAX : UINT32_MAX;
	uint64_t depth = read_number(record, scan->stack_depth);

	for (; depth > 0 && frame.offset + word_bytes <= kbuffer_event_size(scan->page); depth--) {
		uint64_t address = read_number(record, frame);

		if (address == end_mark)
			break;
		HB_TRY(hb_map_put(&scan->symbols.frames, address, 1));
		frame.offset += word_bytes;
	}
	return 0;
}

static int scan_record(struct scan *scan, const char *record, uint64_t time_ns)
{
	uint16_t event_id;

	memcpy(&event_id, record, sizeof(event_id));
	scan->nr_events++;
	if (event_id == scan->prev_pid.event_id) {
		HB_TRY(note_name(scan, record, scan->prev_pid, scan->prev_comm, time_ns));
		return note_name(scan, record, scan->next_pid, scan->next_comm, time_ns);
	}
	if (event_id == scan->stack_frames.event_id && event_id == scan->stack_depth.event_id)
		return note_frames(scan, record);
	if (event_id == scan->work_function.event_id)
		return hb_map_put(&scan->symbols.functions,
				  read_number(record, scan->work_function), 1);
	if (event_id == scan->ipi_reason.event_id)
		return hb_map_put(&scan->strings.is_unnamed, read_number(record, scan->ipi_reason),
				  1);
	return 0;
}

static int scan_chunk(const struct hb_chunk *chunk, void *context,
		      struct hb_error *err __attribute__((unused)))
{
	struct scan *scan = context;
	unsigned long long time_ns;

	for (size_t at = 0; at + scan->page_size <= chunk->size; at += scan->page_size) {
		kbuffer_load_subbuffer(scan->page, chunk->pages + at);
		for (const char *record = kbuffer_read_event(scan->page, &time_ns); record;
		     record = kbuffer_next_event(scan->page, &time_ns))
			HB_TRY(scan_record(scan, record, time_ns));
	}
	return 0;
}

/* Sets *@text to the first line of @path for each of @addresses. Lines start with one, in hex. */
static int pick_lines(const char *path, struct address_set *addresses, char **text)
{
	size_t size;
	FILE *out = open_memstream(text, &size);

	if (!out)
		return -ENOMEM;

	FILE *in = fopen(path, "re");
	char *line = NULL;
	size_t capacity = 0;
	while (in && addresses->nr_named < addresses->is_unnamed.nr &&
	       getline(&line, &capacity, in) > 0) {
		uint64_t address = strtoull(line, NULL, 16);
		struct hb_map_slot *slot = hb_map_probe(&addresses->is_unnamed, address);

		if (slot->value == 1) {
			slot->value = 0;
			addresses->nr_named++;
			fputs(line, out);
		}
	}
	free(line);
	if (in)
		fclose(in);
	return fclose(out) == 0 ? 0 : -ENOMEM;
}

static int list_names(struct scan *scan, char **text)
{
	size_t size;
	FILE *out = open_memstream(text, &size);

	if (!out)
		return -ENOMEM;
	HB_EACH(name, &scan->names) {
		/* Readers give up at a line without a name, and the table has no escapes. */
		for (char *at = name->comm; *at; at++) {
			if ((unsigned char)*at < ' ')
				*at = '?';
		}
		if (name->comm[strspn(name->comm, " ")])
			fprintf(out, "%d %s\n", name->tid, name->comm);
	}
	return fclose(out) == 0 ? 0 : -ENOMEM;
}

static int build(struct hb_legend *legend, struct scan *scan, struct hb_spool *spool,
		 const struct hb_legend_sources *sources, struct hb_error *err)
{
	HB_TRY(prepare(scan, sources->formats));
	HB_TRY(hb_spool_visit(spool, false, scan_chunk, scan, err));

	int64_t nr_unnamed =
		hb_symbols_pick(sources->kallsyms_path, &scan->symbols, &legend->kallsyms);
	if (nr_unnamed < 0)
		return (int)nr_unnamed;
	HB_TRY(pick_lines(sources->printk_formats_path, &scan->strings, &legend->printk_formats));
	legend->nr_events = scan->nr_events;
	legend->nr_unnamed_functions = (size_t)nr_unnamed;
	return list_names(scan, &legend->cmdlines);
}

int hb_legend_build(struct hb_legend *legend, struct hb_spool *spool,
		    const struct hb_legend_sources *sources, struct hb_error *err)
{
	struct scan scan = { .page_size = sources->page_size };
	int status = build(legend, &scan, spool, sources, err);

	if (scan.page)
		kbuffer_free(scan.page);
	HB_VEC_FREE(&scan.names);
	hb_map_free(&scan.name_by_tid);
	hb_map_free(&scan.symbols.functions);
	hb_map_free(&scan.symbols.frames);
	hb_map_free(&scan.strings.is_unnamed);
	return status;
}

void hb_legend_free(struct hb_legend *legend)
{
	free(legend->kallsyms);
	free(legend->printk_formats);
	free(legend->cmdlines);
	*legend = (struct hb_legend){ 0 };
}
