#include "convert/read/own_output.h"
#include "convert/read/dat.h"
#include "convert/read/database.h"
#include "convert/read/formats.h"
#include "core/head.h"

#include <stdio.h>

/* The mark of write/chrome.c, in any spacing. Inside a name its quotes would be escaped. */
bool hb_is_own_output(const char *path, struct hb_str head)
{
	const char *data = hb_is_json(head) ? strstr(head.text, "\"otherData\"") : NULL;
	const char *writer = data ? strstr(data, "\"writer\"") : NULL;
	char name[16];

	(void)path;
	return writer && sscanf(writer, "\"writer\" : \"%15[^\"]", name) == 1 &&
	       strcmp(name, "hbtrace") == 0;
}

bool hb_holds_own_output(const char *path)
{
	return hb_is_plain_file(path) && hb_file_starts_like(path, hb_is_own_output);
}

static bool is_foreign_database(struct hb_str head)
{
	const size_t id_at = 68;

	return hb_is_database(head) &&
	       (head.len < id_at + 4 || memcmp(head.text + id_at, "hbtr", 4) != 0);
}

static bool is_foreign(const char *path, struct hb_str head)
{
	return !hb_is_own_output(path, head) &&
	       (hb_is_json(head) || is_foreign_database(head) || hb_dat_recognise(head.text) ||
		hb_profile_format_of(path, head));
}

bool hb_holds_foreign_data(const char *path)
{
	return hb_is_plain_file(path) && hb_file_starts_like(path, is_foreign);
}
