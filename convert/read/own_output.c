#include "convert/read/own_output.h"
#include "convert/read/dat.h"
#include "convert/read/database.h"
#include "convert/read/formats.h"
#include "core/input.h"

#include <stdio.h>
#include <sys/stat.h>

/* The mark of write/chrome.c, in any spacing. Inside a name its quotes would be escaped. */
bool hb_is_own_output(struct hb_str head)
{
	const char *data = hb_is_json(head) ? strstr(head.text, "\"otherData\"") : NULL;
	const char *writer = data ? strstr(data, "\"writer\"") : NULL;
	char name[16];

	return writer && sscanf(writer, "\"writer\" : \"%15[^\"]", name) == 1 &&
	       strcmp(name, "hbtrace") == 0;
}

bool hb_holds_own_output(const char *path)
{
	struct hb_error ignored;
	struct hb_input in;

	if (hb_input_open(&in, path, 0, &ignored) < 0)
		return false;

	bool is_own = hb_is_own_output((struct hb_str){ in.at, (size_t)(in.end - in.at) });
	hb_input_close(&in);
	return is_own;
}

static bool is_foreign_database(struct hb_str head)
{
	const size_t id_at = 68;

	return hb_is_database(head) &&
	       (head.len < id_at + 4 || memcmp(head.text + id_at, "hbtr", 4) != 0);
}

bool hb_holds_foreign_data(const char *path)
{
	struct hb_error ignored;
	struct hb_input in;
	struct stat info;

	if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) ||
	    hb_input_open(&in, path, 0, &ignored) < 0)
		return false;

	struct hb_str head = { in.at, (size_t)(in.end - in.at) };
	bool is_foreign = !hb_is_own_output(head) &&
			  (hb_is_json(head) || is_foreign_database(head) ||
			   hb_dat_recognise(head.text) || hb_profile_format_of(path, head));
	hb_input_close(&in);
	return is_foreign;
}
