/* Finds out what the paths on a command line hold. */
#pragma once
#include "convert/read/formats.h"

struct hb_profile_files {
	const struct hb_profile_format *format;
	struct hb_paths files;
};

/* Start zeroed, but for a pid_mapping_path that an option gave. */
struct hb_inputs {
	char *trace_path;	      /* or NULL */
	const char *pid_mapping_path; /* borrowed, or NULL */
	HB_VEC(struct hb_profile_files) profiles;
};

/* Fails if one of @paths holds nothing usable, or if it is unclear which trace is meant. */
int hb_inputs_find(char *const *paths, size_t nr_paths, struct hb_inputs *inputs,
		   struct hb_warnings *warnings, struct hb_error *err);
void hb_inputs_free(struct hb_inputs *inputs);
