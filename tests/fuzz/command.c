/* Runs a command of hbtrace inside this process, and holds its output to what the manual says. */
#include "cli/cli.h"
#include "fuzz.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

#define MAX_WORDS 16

int hbtrace_main(int argc, char **argv);

struct stream {
	FILE *real;
	char *text;
	size_t len;
};

/* glibc's stdout and stderr are variables. Sanitizers write to descriptor 2, and are still seen. */
static void divert(FILE **file, struct stream *stream)
{
	stream->real = *file;
	*file = open_memstream(&stream->text, &stream->len);
	if (!*file)
		abort();
}

static void restore(FILE **file, const struct stream *stream)
{
	fclose(*file);
	*file = stream->real;
}

static void check_json(const char *words, const struct stream *out)
{
	yajl_handle parser = yajl_alloc(NULL, NULL, NULL);

	if (yajl_parse(parser, (const unsigned char *)out->text, out->len) != yajl_status_ok ||
	    yajl_complete_parse(parser) != yajl_status_ok)
		fuzz_fail("'%s' printed bad JSON: %s", words, yajl_get_error(parser, 0, NULL, 0));
	yajl_free(parser);
}

static void check_harmless(const char *words, const struct stream *stream)
{
	const char *escape = memchr(stream->text, '\033', stream->len);

	if (escape)
		fuzz_fail("'%s' printed a terminal's escape code, before '%.40s'", words,
			  escape + 1);
}

static int run_diverted(int argc, char **argv, struct stream *out, struct stream *err)
{
	optind = 0;
	divert(&stdout, out);
	divert(&stderr, err);

	int status = hbtrace_main(argc, argv);
	restore(&stdout, out);
	restore(&stderr, err);
	return status;
}

void fuzz_option(const char *command, const char *option, const char *value)
{
	char *argv[] = { "hbtrace", (char *)command, NULL, "--no-such-option", NULL };
	struct stream out;
	struct stream err;

	if (asprintf(&argv[2], "%s=%s", option, value) < 0)
		abort();
	if (run_diverted(HB_COUNT(argv) - 1, argv, &out, &err) != CLI_USAGE || err.len == 0)
		fuzz_fail("'%s %s' was no error of usage", command, argv[2]);
	free(argv[2]);
	free(out.text);
	free(err.text);
}

int fuzz_command(const char *words)
{
	char line[256];
	char *argv[MAX_WORDS + 1] = { 0 };
	int argc = 0;
	struct stream out;
	struct stream err;

	snprintf(line, sizeof(line), "hbtrace %s", words);
	for (char *rest = line; rest && argc < MAX_WORDS;)
		argv[argc++] = strsep(&rest, " ");

	int status = run_diverted(argc, argv, &out, &err);
	if (getenv("HBFUZZ_VERBOSE"))
		fprintf(stderr, "$ hbtrace %s\n%s%s", words, out.text, err.text);
	if (status != 0 && (status != 1 || err.len == 0))
		fuzz_fail("'%s' gave status %d, and said: %s", words, status, err.text);
	if (status == 0 && strstr(words, "--json"))
		check_json(words, &out);
	check_harmless(words, &out);
	check_harmless(words, &err);
	free(out.text);
	free(err.text);
	return status;
}
