/* The result of `hbtrace collectives`. docs/collectives.md defines each figure for each kind. */
#pragma once
#include "core/collective.h"

enum hb_collective_kind {
	HB_KIND_DCN,
	HB_KIND_XLA_ASYNC,
	HB_KIND_XLA_SYNC,
	HB_KIND_NCCL,
	HB_KIND_HCCL,
};

/* What a row covers. */
enum hb_collective_view {
	HB_PER_COLLECTIVE,
	HB_PER_HOST,	 /* one collective on one host */
	HB_PER_DEVICE,	 /* one collective on one device */
	HB_PER_INSTANCE, /* one run of it, on all the devices that met in it */
	HB_PER_CALL,	 /* one device's part in that */
	HB_NR_COLLECTIVE_VIEWS,
};

struct hb_whereabouts {
	const char *host;
	int64_t rank;
	int64_t device;
};

/* One call, or the means of many. Strings may be NULL, and integers HB_UNKNOWN. */
struct hb_collective_row {
	int64_t id; /* of its collective: 1 has the most stall */
	const char *name;
	enum hb_collective_kind kind;
	const char *kind_name;
	const char *pattern;
	const char *module;
	const char *group;
	const char *op; /* the first of a call's ops */
	const char *done_op;
	uint32_t member; /* the device's place among all */
	struct hb_whereabouts place;
	int64_t instance;
	int64_t start_ns; /* as the profile has it */

	int64_t occurrences;
	int64_t nr_devices;
	int64_t nr_instances;
	int64_t group_size;
	int64_t buffer_bytes;
	int64_t bytes; /* that one device sends */
	int64_t slack_ns;
	int64_t stall_ns;
	int64_t observed_ns;
	int64_t done_ns; /* of the op that waits */
	int64_t total_stall_ns;
	int64_t stall_ppm; /* of the span of its devices */
	int64_t required_kbps;

	/* Over the calls that were found among their peers'. */
	int64_t nr_matched;
	int64_t nr_partial; /* of those: a peer may be absent, and the wait for it pass for transfer
			     */
	int64_t transfer_ns;
	int64_t wait_ns;
	int64_t achieved_kbps;
	struct hb_whereabouts last; /* of those who came last, the one waited for longest */
	int64_t last_key;	    /* tells those apart */
	int64_t times_last;
	int64_t margin_ns;
	int64_t came_last; /* calls in which the row's own device did */

	int64_t hccl_transit_ns;
	int64_t hccl_wait_ns;
};

typedef HB_VEC(struct hb_collective_row) hb_collective_rows;

struct hb_collective_finding {
	const char *kind;
	int64_t id;
	const char *name;
	const char *host; /* or NULL */
	const char *text; /* safe for a terminal */
};

/* Start zeroed, and release with hb_collective_stats_free(). It borrows the job's strings. */
struct hb_collective_stats {
	hb_collective_rows views[HB_NR_COLLECTIVE_VIEWS];
	HB_VEC(struct hb_collective_finding) findings;
	int64_t nr_unfinished;	/* starts and dones whose other half is not in the profile */
	int64_t cores_per_host; /* HB_UNKNOWN without DCN collectives */
	bool are_cores_assumed;
	struct hb_names strings;
};

void hb_collective_stats_free(struct hb_collective_stats *stats);
