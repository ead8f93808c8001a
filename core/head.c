#include "core/head.h"

#include <sys/stat.h>

bool hb_file_starts_like(const char *path, bool (*recognise)(const char *path, struct hb_str head))
{
	struct hb_error ignored;
	struct hb_input in;

	if (hb_input_open(&in, path, 0, &ignored) < 0)
		return false;

	bool is_like = recognise(path, hb_head_of(&in));
	hb_input_close(&in);
	return is_like;
}

bool hb_is_plain_file(const char *path)
{
	struct stat info;

	return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}
