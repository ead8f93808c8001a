#include "analyze/report/advice_json.h"

int hb_json_put_advice(struct hb_json_writer *json, const char *words, const char *const *commands,
		       size_t nr_commands)
{
	char *text = NULL;
	size_t len;
	FILE *stream = open_memstream(&text, &len);

	if (!stream)
		return -ENOMEM;
	fputs(words ? words : "", stream);
	for (size_t i = 0; i < nr_commands; i++)
		fprintf(stream, "%s%s", i == 0 ? " " : "; ", commands[i] ? commands[i] : "");

	int status = fclose(stream) == 0 ? 0 : -ENOMEM;
	hb_json_put_string(json, "advice", status == 0 ? text : NULL);
	free(text);
	return status;
}
