/* From --from, --to, --rank and --cpu, as users write them, to a cut of a job. */
#pragma once
#include "convert/write/cut.h"

struct hb_moment {
	int64_t ns;	  /* or HB_UNKNOWN */
	bool is_absolute; /* said to be a clock's reading, not a time since the start */
};

/* Start with both moments unknown and the rest zeroed; free() the ranks' items. */
struct hb_cut_request {
	struct hb_moment from;
	struct hb_moment to;
	bool keeps_to_profiles; /* their time only, unless a moment is given */
	bool has_cpus;
	struct hb_cpuset cpus;
	HB_VEC(struct hb_rank_range) ranks;
};

/* Takes "1.5", "1.5s", "20ms", "us", "ns", "00:01:02.345 678", each also after an '@'. */
bool hb_moment_parse(const char *text, struct hb_moment *out);

/* Adds a list such as "0,4-7". Returns 0, -EINVAL or -ENOMEM. */
int hb_cut_request_ranks(struct hb_cut_request *request, const char *list);

/* Fails, saying what the job has, if the cut would be empty. *@out borrows from @request. */
int hb_cut_resolve(struct hb_job *job, const struct hb_cut_request *request, struct hb_cut *out,
		   struct hb_error *err);

/* The parts of that, for several hosts. */
typedef HB_VEC(int64_t) hb_ranks;

/* Fails if --rank names one that is not among @ranks, which it sorts. They may be HB_UNKNOWN. */
int hb_cut_check_ranks(const struct hb_cut_request *request, hb_ranks *ranks, struct hb_error *err);

/* --from and --to, on a timeline that covers @extent, and is wall time less @wall_ns. */
struct hb_range hb_cut_window(const struct hb_cut_request *request, struct hb_range extent,
			      int64_t wall_ns);

/* The cut of a job that @line puts on the timeline of @window. */
int hb_cut_resolve_host(struct hb_job *job, const struct hb_cut_request *request,
			struct hb_range window, const struct hb_device_clock *line,
			struct hb_cut *out, struct hb_error *err);
