#include "convert/read/dat_header.h"
#include "core/input.h"

#include <inttypes.h>
#include <sys/stat.h>

#define MIN_PAGE_BYTES 256
#define MAX_PAGE_BYTES (8 << 20)
#define SECTION_TAG_BYTES 10

enum option {
	OPTION_DONE = 0,
	OPTION_INSTANCE = 3,
	OPTION_CLOCK = 4,
};

struct parser {
	int fd;
	int64_t offset;
	struct hb_trace *trace;
	struct hb_dat_decoder *decoder;
	struct hb_dat_header *header;
	struct hb_error *err;
	bool names_clock;
	bool has_instance;
};

static int reject(const struct parser *parser, const char *problem)
{
	return hb_fail(parser->err, EBADMSG,
		       "%s: byte %" PRId64 ": %s; the trace.dat header is cut or damaged, so copy "
		       "the file again or record anew",
		       parser->trace->path, parser->offset, problem);
}

static int check_room(const struct parser *parser, uint64_t size)
{
	if (size > (uint64_t)(parser->header->file_bytes - parser->offset))
		return reject(parser, "a section runs past the end of the file");
	return 0;
}

static int take(struct parser *parser, void *out, size_t size)
{
	HB_TRY(check_room(parser, size));

	int64_t got = hb_read_at(parser->fd, out, size, parser->offset);
	if (got != (int64_t)size)
		return reject(parser, got < 0 ? strerror((int)-got) : "the file shrank");
	parser->offset += got;
	return 0;
}

static int take_string(struct parser *parser, char *out, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		HB_TRY(take(parser, &out[i], 1));
		if (out[i] == '\0')
			return 0;
	}
	return reject(parser, "a name has no end");
}

/* Reads a length of @width bytes and that much text, which the caller frees. @out may be NULL. */
static int take_block(struct parser *parser, size_t width, char **out)
{
	uint32_t narrow = 0;
	uint64_t size = 0;

	HB_TRY(take(parser, width == sizeof(narrow) ? (void *)&narrow : &size, width));
	size += narrow;
	HB_TRY(check_room(parser, size));
	if (!out) {
		parser->offset += (int64_t)size;
		return 0;
	}

	char *text = calloc(size + 1, 1);
	int status = text ? take(parser, text, size) : -ENOMEM;
	if (status < 0)
		free(text);
	else
		*out = text;
	return status;
}

static int read_preamble(struct parser *parser)
{
	const char *path = parser->trace->path;
	struct hb_dat_header *header = parser->header;
	char magic_and_version[32];
	uint8_t endian_and_long[2];

	HB_TRY(take_string(parser, magic_and_version, sizeof(magic_and_version)));
	if (!hb_starts_with(magic_and_version, HB_DAT_MAGIC))
		return reject(parser, "the magic number is wrong");

	const char *version = magic_and_version + strlen(HB_DAT_MAGIC);
	if (strcmp(version, "6") != 0)
		return hb_fail(parser->err, ENOTSUP,
			       "%s: is trace.dat version %s, and hbtrace reads version 6; run "
			       "'trace-cmd convert --file-version 6 --compression none -i FILE -o "
			       "v6.dat'",
			       path, version);
	HB_TRY(take(parser, endian_and_long, sizeof(endian_and_long)));
	if ((endian_and_long[0] != 0) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))
		return hb_fail(parser->err, ENOTSUP,
			       "%s: is from a machine of the other byte order; give hbtrace the "
			       "output of 'trace-cmd report -N -t' instead",
			       path);
	header->long_bytes = endian_and_long[1];
	HB_TRY(take(parser, &header->page_bytes, sizeof(header->page_bytes)));
	if (header->page_bytes < MIN_PAGE_BYTES || header->page_bytes > MAX_PAGE_BYTES)
		return reject(parser, "the page size is impossible");
	return 0;
}

/* The preamble gives the recorder's long, which can be narrower than the kernel's. */
static int read_page_layout(struct parser *parser)
{
	char name[16];
	char *text;

	HB_TRY(take_string(parser, name, sizeof(name)));
	HB_TRY(take_block(parser, sizeof(uint64_t), &text));

	const char *commit = strstr(text, "commit;");
	const char *size = commit ? strstr(commit, "size:") : NULL;
	if (size)
		parser->header->long_bytes = (uint32_t)strtoul(size + strlen("size:"), NULL, 10);
	free(text);
	if (parser->header->long_bytes != 4 && parser->header->long_bytes != 8)
		return reject(parser, "header_page gives an impossible size of long");

	HB_TRY(take_string(parser, name, sizeof(name)));
	return take_block(parser, sizeof(uint64_t), NULL);
}

static int read_formats(struct parser *parser)
{
	uint32_t nr_formats;

	HB_TRY(take(parser, &nr_formats, sizeof(nr_formats)));
	while (nr_formats-- > 0) {
		char *format;

		HB_TRY(take_block(parser, sizeof(uint64_t), &format));
		int status = hb_dat_decoder_add_format(parser->decoder, format);
		free(format);
		HB_TRY(status == -EBADMSG ? reject(parser, "an event's format cannot be used")
					  : status);
	}
	return 0;
}

static int read_all_formats(struct parser *parser)
{
	uint32_t nr_systems;
	char system[256];

	HB_TRY(read_formats(parser)); /* ftrace's own */
	HB_TRY(take(parser, &nr_systems, sizeof(nr_systems)));
	while (nr_systems-- > 0) {
		HB_TRY(take_string(parser, system, sizeof(system)));
		HB_TRY(read_formats(parser));
	}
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
		HB_TRY(hb_names_intern(&trace->names, end + 1, strlen(end + 1), &name));
		HB_TRY(hb_map_put(&trace->name_by_tid, tid, name));
	}
	return 0;
}

static int read_names(struct parser *parser)
{
	char *text;

	HB_TRY(take_block(parser, sizeof(uint32_t), &text));
	HB_TRY(hb_dat_decoder_adopt_symbols(parser->decoder, text));
	HB_TRY(take_block(parser, sizeof(uint32_t), NULL)); /* printk formats */
	HB_TRY(take_block(parser, sizeof(uint64_t), &text));

	int status = note_names(parser->trace, text);
	free(text);
	return status;
}

/* The text lists clocks, with the one in use in brackets. */
static int read_clock(struct parser *parser, size_t width)
{
	char *text;

	HB_TRY(take_block(parser, width, &text));

	char *name = strchr(text, '[');
	if (name) {
		name[strcspn(name, "]")] = '\0';
		parser->trace->clock = hb_names_keep(&parser->trace->names, name + 1);
	}
	free(text);
	return 0;
}

static int read_options(struct parser *parser)
{
	for (;;) {
		uint16_t option;

		HB_TRY(take(parser, &option, sizeof(option)));
		if (option == OPTION_DONE)
			return 0;
		parser->has_instance |= option == OPTION_INSTANCE;
		parser->names_clock |= option == OPTION_CLOCK;
		HB_TRY(option == OPTION_CLOCK ? read_clock(parser, sizeof(uint32_t))
					      : take_block(parser, sizeof(uint32_t), NULL));
	}
}

static int read_cpus(struct parser *parser)
{
	struct hb_dat_header *header = parser->header;
	char tag[SECTION_TAG_BYTES + 1] = "";
	uint32_t nr_cpus;

	HB_TRY(take(parser, &nr_cpus, sizeof(nr_cpus)));
	if (nr_cpus > HB_MAX_CPUS)
		return reject(parser, "the number of CPUs is impossible");
	HB_TRY(take(parser, tag, SECTION_TAG_BYTES));
	if (hb_starts_with(tag, "options")) {
		HB_TRY(read_options(parser));
		HB_TRY(take(parser, tag, SECTION_TAG_BYTES));
	}
	if (strcmp(tag, "flyrecord") != 0)
		return reject(parser, "there is no flyrecord section");

	parser->trace->nr_declared_cpus = (int)nr_cpus;
	HB_TRY(HB_EXTEND(&header->cpus, nr_cpus));
	HB_TRY(take(parser, header->cpus.items, nr_cpus * sizeof(*header->cpus.items)));
	if (parser->names_clock && !parser->trace->clock)
		HB_TRY(read_clock(parser, sizeof(uint64_t)));

	HB_EACH(cpu, &header->cpus) {
		if (cpu->bytes > 0)
			return 0;
	}
	if (!parser->has_instance)
		return 0;
	return hb_fail(parser->err, ENOTSUP,
		       "%s: its events are in a trace-cmd instance, which hbtrace does not read; "
		       "record with 'hbtrace record', or without -B",
		       parser->trace->path);
}

int hb_dat_read_header(int fd, struct hb_trace *trace, struct hb_dat_decoder *decoder,
		       struct hb_dat_header *header, struct hb_error *err)
{
	struct parser parser = {
		.fd = fd, .trace = trace, .decoder = decoder, .header = header, .err = err
	};
	struct stat info;

	if (fstat(fd, &info) != 0)
		return hb_fail(err, errno, "%s: %s", trace->path, strerror(errno));
	header->file_bytes = info.st_size;

	HB_TRY(read_preamble(&parser));
	HB_TRY(read_page_layout(&parser));
	HB_TRY(read_all_formats(&parser));
	HB_TRY(read_names(&parser));
	return read_cpus(&parser);
}
