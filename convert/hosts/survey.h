/* What is known of each trace and profile before any job is loaded. */
#pragma once
#include "convert/load.h"
#include "convert/read/inputs.h"
#include "core/identity.h"

struct hb_traced_host {
	const char *path;
	const char *name; /* for the user: the snapshot's where that is unique, else from path */
	const char *own_name; /* this and the next are the snapshot's, or NULL */
	const char *boot_id;
	const char *directory; /* absolute, with a '/' at its end */
	struct hb_range wall;  /* when it was recorded; empty if unknown */
};

struct hb_stray_profile {
	const struct hb_profile_files *found;
	const char *host_name; /* or NULL */
	bool is_name_sure;     /* else it is from a path, which may name a worker instead */
	bool is_read;
	bool is_unreadable;
	bool needs_fit; /* neither name nor directory tells its host */
	int64_t rank;	/* this and the next may be HB_UNKNOWN */
	int64_t pid;
	uint32_t trace; /* index of its host's, or HB_NONE */
	uint32_t nr_fits;
};

/* Start zeroed, but for options. */
struct hb_survey {
	const struct hb_load_options *options;
	struct hb_inputs inputs;
	HB_VEC(struct hb_traced_host) traces;
	HB_VEC(struct hb_stray_profile) profiles;
	struct hb_names strings;
};

/* Fills traces from the inputs. Fails if two may be of one host. */
int hb_survey_traces(struct hb_survey *survey, struct hb_warnings *warnings, struct hb_error *err);

/* Fills profiles from the inputs, with the host names that can be had without reading them. */
int hb_survey_profiles(struct hb_survey *survey);

/*
 * Reads @stray and notes its host and ids. Gives the profile if @out is not NULL, and NULL for one
 * that cannot be read: loading its job will say why. Returns 0 or -ENOMEM.
 */
int hb_survey_read(struct hb_survey *survey, struct hb_stray_profile *stray,
		   struct hb_profile **out);

/* Sets the trace of each profile whose host is beyond doubt. Returns 0 or -ENOMEM. */
int hb_survey_assign(struct hb_survey *survey);

void hb_survey_free(struct hb_survey *survey);
