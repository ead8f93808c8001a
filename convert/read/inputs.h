/* Finds out what the paths on a command line hold. */
#pragma once
#include "convert/read/directory.h"

/* Start zeroed. */
struct hb_inputs {
	char *trace_path;		  /* or NULL */
	HB_VEC(struct hb_paths) profiles; /* the timeline files of each */
};

/* Fails if one of @paths holds nothing usable, or if it is unclear which trace is meant. */
int hb_inputs_find(char *const *paths, size_t nr_paths, struct hb_inputs *inputs,
		   struct hb_warnings *warnings, struct hb_error *err);
void hb_inputs_free(struct hb_inputs *inputs);
