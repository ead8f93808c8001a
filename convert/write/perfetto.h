/* Writes a job, or the jobs of several hosts, as one Perfetto trace. */
#pragma once
#include "convert/hosts/placement.h"
#include "convert/write/writers.h"
#include "core/output.h"

hb_write_fn hb_perfetto_write;

/* A file of several hosts. */
struct hb_perfetto_file {
	struct hb_output output;
	const char *path;
	uint64_t nr_bytes; /* before compression */
	uint32_t nr_hosts;
	/* The ids that earlier hosts have used. */
	uint32_t nr_tracks;
	uint64_t nr_arrows;
	int32_t nr_made_up_ids;
};

/* Borrows @path. End with hb_perfetto_close(), on failure too. */
int hb_perfetto_open(struct hb_perfetto_file *file, const char *path, struct hb_error *err);
/* Gives the file its name if @status is 0, and otherwise removes it. Returns the outcome. */
int hb_perfetto_close(struct hb_perfetto_file *file, int status, struct hb_warnings *warnings,
		      struct hb_error *err);

/* Appends @job, which is host @index of @placements, as a machine of its own. */
int hb_perfetto_add_host(struct hb_perfetto_file *file, struct hb_job *job,
			 const struct hb_report *report, const struct hb_cut *cut,
			 const struct hb_placements *placements, size_t index,
			 struct hb_error *err);
