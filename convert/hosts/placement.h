/*
 * Puts several hosts on one timeline, which is wall time: each by its own wall clock at first, and
 * then so that it ends its collectives when the others do.
 */
#pragma once
#include "core/job.h"

struct hb_placement {
	const char *name;
	struct hb_device_clock line; /* from its job's clock to the timeline */
	struct hb_range extent;	     /* on its job's clock */
	bool knows_wall_time;
	int64_t wall_bend_ns; /* how far its clock pairs stray from the line */

	/* Hosts that collectives connect have the same anchor, the first of them, which stays. */
	uint32_t anchor;
	size_t nr_ends;	  /* that placed it; 0 for an anchor */
	int64_t moved_ns; /* from where its wall clock put it */
	/* 95% of those ends are this close to the anchor's, counting each host on the way. */
	int64_t error_ns;
	bool is_by_sends;      /* whose two sides need not end together */
	bool may_be_steps_off; /* those ends may be of other steps, so error_ns is no bound */
};

/* When one device ended one collective. */
struct hb_shared_end {
	uint32_t host;
	uint32_t meeting; /* numbered from 0 */
	int64_t end_ns;	  /* on the clock of its host's job */
	enum hb_pattern pattern;
};

/* Start zeroed, and release with hb_placements_free(). */
struct hb_placements {
	HB_VEC(struct hb_placement) hosts;
	HB_VEC(struct hb_shared_end) ends;
};

/* Adds a host, placed by its wall clock. Its trace must have been read. Borrows @name. */
int hb_place_host(struct hb_placements *all, const char *name, const struct hb_job *job);

/* Once every host and end is there. Returns 0 or -ENOMEM. */
int hb_refine_placements(struct hb_placements *all);

/* What they cover on the timeline. */
struct hb_range hb_placed_extent(const struct hb_placement *host);
struct hb_range hb_placements_extent(const struct hb_placements *all);

/* How a host was placed and how well, as a phrase to follow its name. */
struct hb_placement_text {
	char text[384];
};
struct hb_placement_text hb_describe_placement(const struct hb_placements *all, size_t index);

void hb_placements_free(struct hb_placements *all);
