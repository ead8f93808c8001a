#include "convert/read/formats.h"
#include "convert/read/ascend.h"
#include "convert/read/kineto.h"
#include "convert/read/xprof.h"

bool hb_is_json(struct hb_str head)
{
	char first = head.text[strspn(head.text, " \t\r\n")];

	return first == '[' || first == '{';
}

static bool is_any_json(const char *path, struct hb_str head)
{
	(void)path;
	return hb_is_json(head);
}

const struct hb_profile_format hb_profile_formats[] = {
	{ .recognise = hb_xprof_is_space,
	  .loose_files = "*.xplane.pb*",
	  .read = hb_xprof_read_space },
	{ .recognise = hb_xprof_is_json,
	  .loose_files = "*.trace.json*",
	  .is_copy = hb_xprof_is_copy,
	  .read = hb_xprof_read_json },
	{ .recognise = hb_kineto_recognise,
	  .loose_files = "*.json*",
	  .is_copy = hb_kineto_is_copy,
	  .read = hb_kineto_read },
	{ .recognise = hb_ascend_is_database,
	  .loose_files = HB_ASCEND_DATABASES "*",
	  .find_sidecars = hb_ascend_find_sidecars,
	  .read = hb_ascend_read },
	/* Last: an Ascend timeline can begin with gigabytes of ops that do not name the vendor. */
	{ .recognise = is_any_json,
	  .find = hb_ascend_find,
	  .find_sidecars = hb_ascend_find_sidecars,
	  .read = hb_ascend_read },
	{ 0 },
};

const struct hb_profile_format *hb_profile_format_of(const char *path, struct hb_str head)
{
	if (hb_starts_with(head.text, HB_OWN_JSON_START))
		return NULL;
	for (const struct hb_profile_format *format = hb_profile_formats; format->read; format++) {
		if (format->recognise(path, head))
			return format;
	}
	return NULL;
}
