#include "core/evidence.h"

#include <ctype.h>

void hb_lifetime_free(struct hb_lifetime *lifetime)
{
	HB_VEC_FREE(&lifetime->phases);
	HB_VEC_FREE(&lifetime->open);
	HB_VEC_FREE(&lifetime->runs);
}

void hb_fabric_free(struct hb_fabric *fabric)
{
	HB_VEC_FREE(&fabric->devices);
	HB_VEC_FREE(&fabric->links);
	HB_VEC_FREE(&fabric->graphs);
}

void hb_evidence_free(struct hb_evidence *evidence)
{
	HB_EACH(clue, &evidence->clues) {
		free(clue->quote);
		free(clue->traceback);
	}
	HB_EACH(member, &evidence->members)
		free(member->calls.items);
	HB_EACH(lifetime, &evidence->lifetimes)
		hb_lifetime_free(lifetime);
	HB_EACH(fabric, &evidence->fabrics)
		hb_fabric_free(fabric);
	free(evidence->files.items);
	free(evidence->scopes.items);
	free(evidence->processes.items);
	free(evidence->clues.items);
	free(evidence->members.items);
	free(evidence->transports.items);
	free(evidence->lifetimes.items);
	free(evidence->fabrics.items);
	hb_names_free(&evidence->names);
	hb_warnings_free(&evidence->warnings);
	*evidence = (struct hb_evidence){ 0 };
}

int64_t hb_bus_id_parse(const char *text)
{
	char digits[16];
	size_t nr_digits = 0;
	int nr_colons = 0;

	for (const char *at = text; *at; at++) {
		if (isxdigit((unsigned char)*at) && nr_digits < sizeof(digits) - 2)
			digits[nr_digits++] = *at;
		else if (*at == ':')
			nr_colons++;
		else if (*at != '.')
			return HB_UNKNOWN;
	}
	if (!strchr(text, '.'))
		digits[nr_digits++] = '0';
	digits[nr_digits] = '\0';
	return nr_colons == 2 ? strtoll(digits, NULL, 16) : HB_UNKNOWN;
}
