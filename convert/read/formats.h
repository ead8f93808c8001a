/* The profile formats that we read. A new accelerator is one reader, and one row in formats.c. */
#pragma once
#include "convert/read/directory.h"
#include "core/profile.h"
#include "core/text.h"

/* How the JSON that we write begins. It often lies beside the inputs, and is not one of them. */
#define HB_OWN_JSON_START "{\"otherData\":{\"writer\":\"hbtrace\""

struct hb_profile_format {
	/* @head is the file's first 256 KiB, unpacked, with a NUL after it. */
	bool (*recognise)(const char *path, struct hb_str head);
	/* Optional. Appends the files of the one profile that @directory is, if it is one. */
	int (*find)(const char *directory, struct hb_paths *files);
	/* Optional. Appends the small files around the profile at @path that are read with it. */
	int (*find_sidecars)(const char *path, struct hb_paths *files);
	/* Optional. A shell pattern for files in a directory that may each be a profile. */
	const char *loose_files;
	/* Optional. Whether such a file has a better form of the same run beside it. */
	bool (*is_copy)(const char *path);
	/*
	 * Reads @files as one profile. @for_drawing keeps arguments, counters and flows too.
	 * Release *@out with hb_profile_free().
	 */
	int (*read)(const struct hb_paths *files, bool for_drawing, struct hb_profile **out,
		    struct hb_warnings *warnings, struct hb_error *err);
};

/* Ends with a row that has no read(). */
extern const struct hb_profile_format hb_profile_formats[];

/* The first format that recognises the file, or NULL. */
const struct hb_profile_format *hb_profile_format_of(const char *path, struct hb_str head);

/* Whether @head starts an array or an object. */
bool hb_is_json(struct hb_str head);
