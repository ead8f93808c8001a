/* Reads XProf profiles of TPU and GPU jobs: HOST.xplane.pb, and the poorer HOST.trace.json.gz. */
#pragma once
#include "convert/read/directory.h"
#include "core/profile.h"
#include "core/text.h"

/* These fill the rows of hb_profile_formats. */
bool hb_xprof_is_space(const char *path, struct hb_str head);
int hb_xprof_read_space(const struct hb_paths *files, bool for_drawing, struct hb_profile **out,
			struct hb_warnings *warnings, struct hb_error *err);

bool hb_xprof_is_json(const char *path, struct hb_str head);
/* Whether the JSON at @path has the XSpace that it was made from beside it. */
bool hb_xprof_is_copy(const char *path);
int hb_xprof_read_json(const struct hb_paths *files, bool for_drawing, struct hb_profile **out,
		       struct hb_warnings *warnings, struct hb_error *err);
