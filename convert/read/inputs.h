/* Finds out what the paths on a command line hold. */
#pragma once
#include "convert/read/formats.h"

struct hb_profile_files {
	const struct hb_profile_format *format;
	struct hb_paths files;
};

/* Start zeroed, but for a pid_mapping_path that an option gave. */
struct hb_inputs {
	const char *trace_path;	      /* the only one of traces, or NULL */
	const char *pid_mapping_path; /* borrowed, or NULL */
	bool draws_logs;	      /* set it to take MindSpore's logs as profiles */
	HB_VEC(struct hb_profile_files) profiles;
	struct hb_paths traces;	     /* named, or else at the top of a directory */
	struct hb_paths deep_traces; /* each trace.dat a little further down */
};

/* Fails if one of @paths holds nothing usable, or if it is unclear which trace is meant. */
int hb_inputs_find(char *const *paths, size_t nr_paths, struct hb_inputs *inputs,
		   struct hb_warnings *warnings, struct hb_error *err);
/* The same, but takes any number of traces, and leaves trace_path NULL. */
int hb_inputs_find_all(char *const *paths, size_t nr_paths, struct hb_inputs *inputs,
		       struct hb_warnings *warnings, struct hb_error *err);
void hb_inputs_free(struct hb_inputs *inputs);

/* By its first bytes, whatever its name. */
bool hb_is_dat_file(const char *path);
