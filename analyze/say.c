#include "analyze/say.h"

#include <stdarg.h>
#include <stdio.h>

int hb_say(struct hb_finding *finding, const char *format, ...)
{
	char sentence[512];
	char *longer;
	va_list args;

	va_start(args, format);
	vsnprintf(sentence, sizeof(sentence), format, args);
	va_end(args);
	if (asprintf(&longer, "%s%s%s", finding->advice ? finding->advice : "",
		     finding->advice ? " " : "", sentence) < 0)
		return -ENOMEM;
	free(finding->advice);
	finding->advice = longer;
	return 0;
}

int hb_add_command(struct hb_finding *finding, const char *format, ...)
{
	char *command;
	va_list args;

	va_start(args, format);
	int len = vasprintf(&command, format, args);
	va_end(args);
	if (len < 0)
		return -ENOMEM;

	int status = HB_PUSH(&finding->commands, command);
	if (status < 0)
		free(command);
	return status;
}
