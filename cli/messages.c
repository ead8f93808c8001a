#include "cli/cli.h"
#include "core/text.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

int cli_fail(int status, const struct hb_error *err)
{
	bool is_described = status != -ENOMEM && err->message[0];

	fprintf(stderr, "hbtrace: %s\n", is_described ? err->message : strerror(-status));
	return CLI_FAILED;
}

int cli_status_of(int status)
{
	return status < 0 ? cli_fail(status, &(struct hb_error){ "" }) : CLI_OK;
}

int cli_usage_error(const char *command, const char *format, ...)
{
	char raw[512];
	char safe[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	hb_text_escape(safe, sizeof(safe), raw, false);
	fprintf(stderr, "hbtrace: %s\nTry 'hbtrace %s%s--help'.\n", safe, command,
		*command ? " " : "");
	return CLI_USAGE;
}

int cli_option_error(const char *command, int option, char **argv)
{
	const char *word = argv[optind - 1];

	if (option == ':')
		return cli_usage_error(command, "%s needs a value", word);
	if (optopt && !hb_starts_with(word, "--"))
		return cli_usage_error(command, "unknown option -%c", optopt);
	return cli_usage_error(command, "unknown option %s", word);
}

void cli_print_warnings(const struct hb_warnings *warnings)
{
	HB_EACH(line, &warnings->lines)
		fprintf(stderr, "hbtrace: warning: %s\n", *line);
}
