/* Which lines prove a verdict is known only at the end, so those few are read a second time. */
#include "convert/read/logs/logs.h"
#include "convert/read/logs/scan.h"

#define QUOTE_BYTES 600

static int compare_places(const void *left, const void *right)
{
	struct hb_place a = (*(struct hb_log_finding *const *)left)->place;
	struct hb_place b = (*(struct hb_log_finding *const *)right)->place;

	return a.file != b.file ? hb_compare(a.file, b.file) : hb_compare(a.line, b.line);
}

/* Moves from the start of line *@number to that of @wanted. Returns whether there is one. */
static bool seek_line(struct hb_input *in, int64_t *number, int64_t wanted)
{
	struct hb_error ignored;

	while (*number < wanted) {
		char *stop = memchr(in->at, in->line_end, (size_t)(in->end - in->at));

		in->at = stop ? stop + 1 : in->end;
		*number += stop != NULL;
		if (!stop && hb_input_fill(in, &ignored) <= 0)
			return false;
	}
	if (in->end - in->at < QUOTE_BYTES)
		hb_input_fill(in, &ignored);
	return true;
}

static int keep_line(const struct hb_input *in, struct hb_names *texts, const char **quote)
{
	char text[QUOTE_BYTES + 1];
	size_t len = (size_t)hb_min(in->end - in->at, QUOTE_BYTES);
	const char *stop = memchr(in->at, in->line_end, len);

	len = stop ? (size_t)(stop - in->at) : len;
	memcpy(text, in->at, len);
	for (len = hb_strip_controls(text, len); len > 0 && text[len - 1] == '\r';)
		len--;
	text[len] = '\0';
	*quote = hb_names_keep(texts, text + strspn(text, " \t"));
	return *quote ? 0 : -ENOMEM;
}

/* A file that has gone since leaves its findings without quotes, and no worse. */
static int quote_file(const char *path, struct hb_log_finding **findings, size_t nr_findings,
		      struct hb_names *texts)
{
	struct hb_input in;
	int64_t number = 1;
	int status = hb_input_open(&in, path, 0, &(struct hb_error){ "" });

	if (status == 0)
		hb_choose_line_end(&in);
	for (size_t i = 0;
	     status == 0 && i < nr_findings && seek_line(&in, &number, findings[i]->place.line);
	     i++)
		status = keep_line(&in, texts, &findings[i]->quote);
	hb_input_close(&in);
	return status == -ENOMEM ? status : 0;
}

int hb_logs_quote(const struct hb_evidence *evidence, struct hb_triage *triage)
{
	HB_VEC(struct hb_log_finding *) wanted = { 0 };
	int status = 0;

	HB_TRY(HB_RESERVE(&wanted, triage->findings.nr));
	HB_EACH(finding, &triage->findings) {
		if (!finding->quote && finding->place.line > 0 && finding->weight != HB_WEIGHT_NOTE)
			wanted.items[wanted.nr++] = finding;
	}
	HB_SORT(&wanted, compare_places);
	for (size_t first = 0, end = 0; status == 0 && first < wanted.nr; first = end) {
		uint32_t file = wanted.items[first]->place.file;

		while (end < wanted.nr && wanted.items[end]->place.file == file)
			end++;
		status = quote_file(hb_evidence_path(evidence, file), wanted.items + first,
				    end - first, &triage->texts);
	}
	free(wanted.items);
	return status;
}
