#include "cli/cli.h"
#include "core/text.h"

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

void cli_print_warnings(const struct hb_warnings *warnings)
{
	HB_EACH(line, &warnings->lines)
		fprintf(stderr, "hbtrace: warning: %s\n", *line);
}
