#include "capture/tracedat.h"

#include <string.h>

#define MAGIC "\x17\x08\x44tracing6"
/* As the kernel's trace_clock file marks the one in use. */
#define CLOCK_TEXT "[" HB_TRACE_CLOCK "]"

enum option_id {
	OPTION_DONE = 0,
	OPTION_CPUSTAT = 2,
	OPTION_TRACECLOCK = 4,
	OPTION_UNAME = 5,
};

struct placement {
	const struct hb_spool *spool;
	int fd;
	int64_t cpu_starts[HB_MAX_CPUS];
};

/* Numbers are in the host's byte order, as the pages are. */
static void put_u16(FILE *file, uint16_t value)
{
	fwrite(&value, sizeof(value), 1, file);
}

static void put_u32(FILE *file, uint32_t value)
{
	fwrite(&value, sizeof(value), 1, file);
}

static void put_u64(FILE *file, uint64_t value)
{
	fwrite(&value, sizeof(value), 1, file);
}

static void put_terminated(FILE *file, const char *text)
{
	fwrite(text, strlen(text) + 1, 1, file);
}

static void put_sized32(FILE *file, const char *text)
{
	put_u32(file, (uint32_t)strlen(text));
	fputs(text, file);
}

static void put_sized64(FILE *file, const char *text)
{
	put_u64(file, strlen(text));
	fputs(text, file);
}

static void put_option(FILE *file, enum option_id id, const char *heading, const char *text)
{
	put_u16(file, id);
	put_u32(file, (uint32_t)(strlen(heading) + strlen(text) + 1));
	fputs(heading, file);
	put_terminated(file, text);
}

/* How many events, from @first on, are of its system. */
static size_t system_size(const struct hb_formats *formats, size_t first)
{
	const struct hb_event_format *events = formats->events.items;
	size_t end = first;

	while (end < formats->events.nr && strcmp(events[end].system, events[first].system) == 0)
		end++;
	return end - first;
}

static void put_formats(FILE *file, const struct hb_formats *formats)
{
	uint32_t nr_systems = 0;

	put_terminated(file, "header_page");
	put_sized64(file, formats->header_page);
	put_terminated(file, "header_event");
	put_sized64(file, formats->header_event);
	put_u32(file, formats->kernel_stack != NULL); /* ftrace's own events */
	if (formats->kernel_stack)
		put_sized64(file, formats->kernel_stack);

	for (size_t i = 0; i < formats->events.nr; i += system_size(formats, i))
		nr_systems++;
	put_u32(file, nr_systems);
	for (size_t i = 0; i < formats->events.nr;) {
		size_t nr_events = system_size(formats, i);

		put_terminated(file, formats->events.items[i].system);
		put_u32(file, (uint32_t)nr_events);
		while (nr_events--)
			put_sized64(file, formats->events.items[i++].text);
	}
}

static void put_options(FILE *file, const struct hb_tracedat *trace)
{
	char heading[32];

	put_terminated(file, "options  ");
	for (int cpu = 0; cpu < trace->nr_cpus; cpu++) {
		snprintf(heading, sizeof(heading), "CPU: %d\n", cpu);
		if (trace->cpu_stats && trace->cpu_stats[cpu])
			put_option(file, OPTION_CPUSTAT, heading, trace->cpu_stats[cpu]);
	}
	put_option(file, OPTION_TRACECLOCK, "", CLOCK_TEXT);
	put_option(file, OPTION_UNAME, "", trace->uname);
	put_u16(file, OPTION_DONE);
}

/* Decides where each CPU's pages go. Returns where the last ones end. */
static int64_t put_cpu_table(FILE *file, const struct hb_tracedat *trace, struct placement *place)
{
	int64_t page_size = (int64_t)trace->page_size;

	put_terminated(file, "flyrecord");

	size_t rest = (2 * (size_t)trace->nr_cpus + 1) * sizeof(uint64_t) + strlen(CLOCK_TEXT);
	int64_t offset = (ftello(file) + (int64_t)rest + page_size - 1) / page_size * page_size;
	for (int cpu = 0; cpu < trace->nr_cpus; cpu++) {
		place->cpu_starts[cpu] = offset;
		put_u64(file, (uint64_t)offset);
		put_u64(file, (uint64_t)place->spool->cpu_bytes[cpu]);
		offset += place->spool->cpu_bytes[cpu];
	}
	put_sized64(file, CLOCK_TEXT);
	return offset;
}

static int place_chunk(const struct hb_chunk *chunk, void *context, struct hb_error *err)
{
	const struct placement *place = context;

	return hb_spool_write_at(place->spool, place->fd, chunk->pages, chunk->size,
				 place->cpu_starts[chunk->cpu] + chunk->cpu_offset, err);
}

/* Returns where the pages end. */
static int64_t put_header(FILE *file, const struct hb_tracedat *trace, struct placement *place)
{
	put_terminated(file, MAGIC);
	fputc(__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__, file);
	fputc(sizeof(long), file);
	put_u32(file, (uint32_t)trace->page_size);
	put_formats(file, trace->formats);
	put_sized32(file, trace->legend->kallsyms);
	put_sized32(file, trace->legend->printk_formats);
	put_sized64(file, trace->legend->cmdlines);
	put_u32(file, (uint32_t)trace->nr_cpus);
	put_options(file, trace);
	return put_cpu_table(file, trace, place);
}

void hb_tracedat_write_header(const struct hb_tracedat *trace, const struct hb_spool *spool,
			      FILE *file)
{
	put_header(file, trace, &(struct placement){ .spool = spool });
}

int hb_tracedat_write(const struct hb_tracedat *trace, struct hb_spool *spool, FILE *file,
		      struct hb_error *err)
{
	struct placement place = { .spool = spool, .fd = fileno(file) };
	int64_t end = put_header(file, trace, &place);

	HB_TRY(hb_spool_visit(spool, true, place_chunk, &place, err));
	if (fseeko(file, end, SEEK_SET) != 0)
		return hb_fail(err, errno, "%s: cannot write: %s; choose another disk with -o",
			       spool->output_path, strerror(errno));
	return 0;
}
