/* Reads what Ascend's profilers (torch_npu's, MindSpore's and msprof) export: JSON or SQLite. */
#pragma once
#include "convert/read/directory.h"
#include "core/profile.h"
#include "core/text.h"

/* A framework's databases. Several in one directory are several ranks. */
#define HB_ASCEND_DATABASES "ascend_*_profiler*.db"

/* Whether the file is a profile's database, and not one of the others that lie beside it. */
bool hb_ascend_is_database(const char *path, struct hb_str head);

/* If @directory is one profile, appends its JSON timelines, and then its database. */
int hb_ascend_find(const char *directory, struct hb_paths *files);
/* Appends the small files around the timeline or database at @path that are read with it. */
int hb_ascend_find_sidecars(const char *path, struct hb_paths *files);

/*
 * Reads @files, and the small files around them, as one profile. @for_drawing keeps arguments,
 * counters and flows too. Release *@out with hb_profile_free().
 */
int hb_ascend_read(const struct hb_paths *files, bool for_drawing, struct hb_profile **out,
		   struct hb_warnings *warnings, struct hb_error *err);
