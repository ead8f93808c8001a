#include "convert/read/dat_header.h"
#include "convert/read/dat_options.h"
#include "convert/read/ftrace_echoes.h"

#include <sys/stat.h>

#define MIN_PAGE_BYTES 256
#define MAX_PAGE_BYTES (8 << 20)
#define SECTION_TAG_BYTES 10
#define MAX_NAME_BYTES 256
/* trace-cmd writes three; a longer chain is a loop. */
#define MAX_OPTION_SECTIONS 1024

struct parser {
	struct hb_trace *trace;
	struct hb_dat_decoder *decoder;
	struct hb_dat_header *header;
	bool names_clocks;				  /* version 6: after each table of CPUs */
	uint64_t instance_offsets[HB_FTRACE_MAX_BUFFERS]; /* version 6, by buffer */
	uint64_t section_offsets[HB_DAT_NR_OPTIONS];	  /* version 7 */
};

static int take_page_size(struct hb_dat_cursor *at, uint32_t *out)
{
	uint64_t bytes;

	HB_TRY(hb_dat_take_number(at, sizeof(uint32_t), &bytes));
	if (bytes < MIN_PAGE_BYTES || bytes > MAX_PAGE_BYTES)
		return hb_dat_reject(at, "the page size is impossible");
	*out = (uint32_t)bytes;
	return 0;
}

static int skip_part(struct hb_dat_cursor *at, size_t width)
{
	struct hb_dat_cursor part;

	return hb_dat_take_part(at, width, &part);
}

/* The preamble gives the recorder's long, which can be narrower than the kernel's. */
static int read_page_layout(struct parser *parser, struct hb_dat_cursor *at)
{
	struct hb_dat_header *header = parser->header;
	char name[16];
	char *text;

	HB_TRY(hb_dat_take_string(at, name, sizeof(name)));
	HB_TRY(hb_dat_take_text(at, sizeof(uint64_t), &text));

	const char *commit = strstr(text, "commit;");
	const char *size = commit ? strstr(commit, "size:") : NULL;
	if (size)
		header->long_bytes = (uint32_t)strtoul(size + strlen("size:"), NULL, 10);
	free(text);
	if (header->long_bytes != 4 && header->long_bytes != 8)
		return hb_dat_reject(at, "header_page gives an impossible size of long");
	hb_dat_decoder_set_machine(parser->decoder, header->long_bytes, at->file->is_swapped);

	HB_TRY(hb_dat_take_string(at, name, sizeof(name)));
	return skip_part(at, sizeof(uint64_t));
}

static int read_formats(struct parser *parser, struct hb_dat_cursor *at)
{
	uint64_t nr_formats;

	HB_TRY(hb_dat_take_number(at, sizeof(uint32_t), &nr_formats));
	while (nr_formats-- > 0) {
		char *format;

		HB_TRY(hb_dat_take_text(at, sizeof(uint64_t), &format));
		int status = hb_dat_decoder_add_format(parser->decoder, format);
		free(format);
		HB_TRY(status == -EBADMSG ? hb_dat_reject(at, "an event's format cannot be used")
					  : status);
	}
	return 0;
}

static int read_systems(struct parser *parser, struct hb_dat_cursor *at)
{
	uint64_t nr_systems;
	char system[MAX_NAME_BYTES];

	HB_TRY(hb_dat_take_number(at, sizeof(uint32_t), &nr_systems));
	while (nr_systems-- > 0) {
		HB_TRY(hb_dat_take_string(at, system, sizeof(system)));
		HB_TRY(read_formats(parser, at));
	}
	return 0;
}

static int read_kallsyms(struct parser *parser, struct hb_dat_cursor *at)
{
	char *text;

	HB_TRY(hb_dat_take_text(at, sizeof(uint32_t), &text));
	hb_dat_decoder_adopt_symbols(parser->decoder, text);
	return 0;
}

/* Lines of "4100 feeder". */
static int note_names(struct hb_trace *trace, char *cmdlines)
{
	for (char *line; (line = strsep(&cmdlines, "\n"));) {
		char *end;
		uint32_t tid = (uint32_t)strtoul(line, &end, 10);
		hb_name name;

		if (*end != ' ' || end[1] == '<')
			continue;
		HB_TRY(hb_names_add(&trace->names, end + 1, &name));
		HB_TRY(hb_map_put(&trace->name_by_tid, tid, name));
	}
	return 0;
}

static int read_cmdlines(struct parser *parser, struct hb_dat_cursor *at)
{
	char *text;

	HB_TRY(hb_dat_take_text(at, sizeof(uint64_t), &text));

	int status = note_names(parser->trace, text);
	free(text);
	return status;
}

static int refuse_latency_text(const struct hb_dat_cursor *at)
{
	return hb_fail(at->err, ENOTSUP,
		       "%s: holds a latency tracer's text, not events; record with 'hbtrace "
		       "record', or without -p",
		       at->file->path);
}

static int add_buffer(struct parser *parser, const struct hb_dat_cursor *at, const char *name)
{
	struct hb_dat_buffer buffer = { .name = hb_names_keep(&parser->trace->names, name),
					.page_bytes = parser->header->page_bytes };

	if (parser->header->buffers.nr == HB_FTRACE_MAX_BUFFERS)
		return hb_fail(at->err, ENOTSUP, "%s: has more than %d instances; record fewer",
			       at->file->path, HB_FTRACE_MAX_BUFFERS - 1);
	return buffer.name ? HB_PUSH(&parser->header->buffers, buffer) : -ENOMEM;
}

static int read_extent(struct parser *parser, struct hb_dat_cursor *at, size_t buffer, uint64_t cpu)
{
	struct hb_dat_extent extent = { .buffer = (uint32_t)buffer, .cpu = (int32_t)cpu };

	if (cpu >= HB_MAX_CPUS)
		return HB_TOO_MANY_CPUS;
	HB_TRY(hb_dat_take_number(at, sizeof(uint64_t), &extent.offset));
	HB_TRY(hb_dat_take_number(at, sizeof(uint64_t), &extent.bytes));
	parser->header->buffers.items[buffer].bytes += extent.bytes;
	return extent.bytes > 0 ? HB_PUSH(&parser->header->extents, extent) : 0;
}

static int read_v6_options(struct parser *parser, struct hb_dat_cursor *at)
{
	for (;;) {
		struct hb_dat_cursor body;
		char name[MAX_NAME_BYTES];
		uint64_t id, offset;

		HB_TRY(hb_dat_take_number(at, sizeof(uint16_t), &id));
		if (id == HB_DAT_OPTION_DONE)
			return 0;
		HB_TRY(hb_dat_take_part(at, sizeof(uint32_t), &body));
		parser->names_clocks |= id == HB_DAT_OPTION_CLOCK;
		if (id != HB_DAT_OPTION_BUFFER) {
			HB_TRY(hb_dat_read_option(id, &body, parser->trace, parser->header));
			continue;
		}
		HB_TRY(hb_dat_take_number(&body, sizeof(uint64_t), &offset));
		HB_TRY(hb_dat_take_string(&body, name, sizeof(name)));
		HB_TRY(add_buffer(parser, at, name));
		parser->instance_offsets[parser->header->buffers.nr - 1] = offset;
	}
}

static int read_v6_buffer(struct parser *parser, struct hb_dat_cursor *at, size_t buffer,
			  uint64_t nr_cpus)
{
	char tag[SECTION_TAG_BYTES + 1] = "";
	struct hb_dat_cursor clocks;

	HB_TRY(hb_dat_take(at, tag, SECTION_TAG_BYTES));
	if (buffer == 0 && hb_starts_with(tag, "options")) {
		HB_TRY(read_v6_options(parser, at));
		HB_TRY(hb_dat_take(at, tag, SECTION_TAG_BYTES));
	}
	if (hb_starts_with(tag, "latency"))
		return refuse_latency_text(at);
	if (strcmp(tag, "flyrecord") != 0)
		return hb_dat_reject(at, "there is no flyrecord section");
	for (uint64_t cpu = 0; cpu < nr_cpus; cpu++)
		HB_TRY(read_extent(parser, at, buffer, cpu));

	const char **clock = &parser->header->buffers.items[buffer].clock;
	if (buffer == 0)
		*clock = parser->header->clock;
	if (!parser->names_clocks || *clock)
		return 0;
	HB_TRY(hb_dat_take_part(at, sizeof(uint64_t), &clocks));
	return hb_dat_read_clock(&clocks, parser->trace, clock);
}

static int read_v6(struct parser *parser, struct hb_dat_cursor *at)
{
	uint64_t nr_cpus;

	HB_TRY(read_page_layout(parser, at));
	HB_TRY(read_formats(parser, at)); /* ftrace's own */
	HB_TRY(read_systems(parser, at));
	HB_TRY(read_kallsyms(parser, at));
	HB_TRY(skip_part(at, sizeof(uint32_t))); /* printk formats */
	HB_TRY(read_cmdlines(parser, at));
	HB_TRY(hb_dat_take_number(at, sizeof(uint32_t), &nr_cpus));
	if (nr_cpus > HB_MAX_CPUS)
		return HB_TOO_MANY_CPUS;
	parser->trace->nr_declared_cpus = (int)nr_cpus;

	HB_TRY(add_buffer(parser, at, ""));
	HB_TRY(read_v6_buffer(parser, at, 0, nr_cpus));
	for (size_t buffer = 1; buffer < parser->header->buffers.nr; buffer++) {
		struct hb_dat_cursor instance;

		HB_TRY(hb_dat_seek(at, parser->instance_offsets[buffer], &instance));
		HB_TRY(read_v6_buffer(parser, &instance, buffer, nr_cpus));
	}
	return 0;
}

static int read_v7_buffer(struct parser *parser, struct hb_dat_cursor *at)
{
	struct hb_dat_cursor section, pages;
	char name[MAX_NAME_BYTES];
	uint64_t offset, nr_cpus, cpu;

	HB_TRY(hb_dat_take_number(at, sizeof(uint64_t), &offset));
	HB_TRY(hb_dat_take_string(at, name, sizeof(name)));
	HB_TRY(add_buffer(parser, at, name));

	struct hb_dat_buffer *buffer = HB_LAST(&parser->header->buffers);
	HB_TRY(hb_dat_take_string(at, name, sizeof(name)));
	buffer->clock = *name ? hb_names_keep(&parser->trace->names, name) : NULL;
	HB_TRY(take_page_size(at, &buffer->page_bytes));
	HB_TRY(hb_dat_take_number(at, sizeof(uint32_t), &nr_cpus));
	if (nr_cpus > HB_MAX_CPUS)
		return HB_TOO_MANY_CPUS;
	while (nr_cpus-- > 0) {
		HB_TRY(hb_dat_take_number(at, sizeof(uint32_t), &cpu));
		HB_TRY(read_extent(parser, at, parser->header->buffers.nr - 1, cpu));
	}
	HB_TRY(hb_dat_seek(at, offset, &section));
	return hb_dat_take_section(&section, HB_DAT_OPTION_BUFFER, &buffer->is_packed, &pages);
}

/* Sets *@next to the offset of the next such section, or 0. */
static int read_v7_options(struct parser *parser, struct hb_dat_cursor *at, uint64_t *next)
{
	for (;;) {
		struct hb_dat_cursor body;
		uint64_t id;

		HB_TRY(hb_dat_take_number(at, sizeof(uint16_t), &id));
		HB_TRY(hb_dat_take_part(at, sizeof(uint32_t), &body));
		if (id == HB_DAT_OPTION_DONE)
			return hb_dat_take_number(&body, sizeof(uint64_t), next);
		if (id == HB_DAT_OPTION_LATENCY_TEXT)
			return refuse_latency_text(at);
		if (id == HB_DAT_OPTION_BUFFER)
			HB_TRY(read_v7_buffer(parser, &body));
		else if (id >= HB_DAT_OPTION_PAGE_LAYOUT && id < HB_DAT_NR_OPTIONS)
			HB_TRY(hb_dat_take_number(&body, sizeof(uint64_t),
						  &parser->section_offsets[id]));
		else
			HB_TRY(hb_dat_read_option(id, &body, parser->trace, parser->header));
	}
}

static int read_v7(struct parser *parser, struct hb_dat_cursor *at)
{
	static const struct {
		enum hb_dat_option id;
		int (*read)(struct parser *parser, struct hb_dat_cursor *at);
	} sections[] = {
		{ HB_DAT_OPTION_PAGE_LAYOUT, read_page_layout },
		{ HB_DAT_OPTION_FTRACE_FORMATS, read_formats },
		{ HB_DAT_OPTION_EVENT_FORMATS, read_systems },
		{ HB_DAT_OPTION_KALLSYMS, read_kallsyms },
		{ HB_DAT_OPTION_CMDLINES, read_cmdlines },
	};
	struct hb_dat_cursor section;
	char name[MAX_NAME_BYTES];
	uint64_t offset;

	HB_TRY(hb_dat_take_string(at, name, sizeof(name)));
	if (!hb_dat_codec_choose(&at->file->codec, name))
		return hb_fail(at->err, ENOTSUP,
			       "%s: is compressed with '%s', and hbtrace knows zstd and zlib; run "
			       "'trace-cmd convert --compression none -i FILE -o plain.dat'",
			       at->file->path, name);
	HB_TRY(hb_dat_take_string(at, name, sizeof(name))); /* the library's version */
	HB_TRY(hb_dat_take_number(at, sizeof(uint64_t), &offset));
	for (int nr_sections = 0; offset != 0; nr_sections++) {
		if (nr_sections == MAX_OPTION_SECTIONS)
			return hb_dat_reject(at, "the chain of options has no end");
		HB_TRY(hb_dat_open_section(at, offset, HB_DAT_OPTION_DONE, &section));
		HB_TRY(read_v7_options(parser, &section, &offset));
	}
	if (!parser->section_offsets[HB_DAT_OPTION_PAGE_LAYOUT])
		return hb_dat_reject(at, "no option leads to header_page");

	for (size_t i = 0; i < HB_COUNT(sections); i++) {
		offset = parser->section_offsets[sections[i].id];
		if (offset == 0)
			continue;
		HB_TRY(hb_dat_open_section(at, offset, sections[i].id, &section));
		HB_TRY(sections[i].read(parser, &section));
	}
	return 0;
}

int hb_dat_read_header(struct hb_dat_file *file, struct hb_trace *trace,
		       struct hb_dat_decoder *decoder, struct hb_dat_header *header,
		       struct hb_error *err)
{
	struct parser parser = { .trace = trace, .decoder = decoder, .header = header };
	char magic_and_version[32];
	uint8_t endian_and_long[2];
	struct stat info;

	if (fstat(file->fd, &info) != 0)
		return hb_fail(err, errno, "%s: %s", file->path, strerror(errno));
	file->bytes = info.st_size;

	struct hb_dat_cursor at = { .file = file, .err = err, .end_offset = file->bytes };
	HB_TRY(hb_dat_take_string(&at, magic_and_version, sizeof(magic_and_version)));
	if (!hb_starts_with(magic_and_version, HB_DAT_MAGIC))
		return hb_dat_reject(&at, "the magic number is wrong");

	const char *version = magic_and_version + strlen(HB_DAT_MAGIC);
	bool is_v7 = strcmp(version, "7") == 0;
	if (!is_v7 && strcmp(version, "6") != 0)
		return hb_fail(err, ENOTSUP,
			       "%s: is trace.dat version %s, and hbtrace reads 6 and 7; run "
			       "'trace-cmd convert --file-version 7 -i FILE -o v7.dat'",
			       file->path, version);
	HB_TRY(hb_dat_take(&at, endian_and_long, sizeof(endian_and_long)));
	file->is_big_endian = endian_and_long[0] != 0;
	file->is_swapped = file->is_big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	header->long_bytes = endian_and_long[1];
	HB_TRY(take_page_size(&at, &header->page_bytes));
	return is_v7 ? read_v7(&parser, &at) : read_v6(&parser, &at);
}

void hb_dat_header_free(struct hb_dat_header *header)
{
	free(header->buffers.items);
	free(header->extents.items);
}
