/* Inputs from several hosts, as one job a host, so that only one need be in memory at a time. */
#pragma once
#include "convert/load.h"

struct hb_hosts;

/*
 * Finds the inputs and gives each profile to the trace of its host. Profiles that belong to no
 * trace make a job for each host that they name. With one trace or none there is one job, the one
 * that hb_job_load() gives, and with options->own_host there is always one.
 * Borrows @options. Release *@out with hb_hosts_free().
 */
int hb_hosts_find(const struct hb_load_options *options, struct hb_hosts **out,
		  struct hb_warnings *warnings, struct hb_error *err);

/*
 * Where there is no trace, makes a job for each host that the profiles name. Unless @is_thorough,
 * it does so only if their files' names and starts show several, which is quick to learn.
 */
int hb_hosts_split(struct hb_hosts *hosts, bool is_thorough);

/* At least 1. Those with a trace come first, in the natural order of their names. */
size_t hb_hosts_count(const struct hb_hosts *hosts);

/* The host's own name, else one made from its trace's path. NULL if nothing names it. */
const char *hb_hosts_name(const struct hb_hosts *hosts, size_t index);

/*
 * Fills @job, which the caller releases with hb_job_free() even on failure. It may have a trace
 * and no profile. Among several hosts, one whose trace is of no use is loaded without it, with a
 * warning.
 */
int hb_hosts_load(const struct hb_hosts *hosts, size_t index, struct hb_job *job,
		  struct hb_error *err);

/* Takes NULL. */
void hb_hosts_free(struct hb_hosts *hosts);
