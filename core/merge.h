/*
 * Picks the earliest of many streams. A tournament tree: unlike a heap's, its path does not depend
 * on the comparisons, which matters with hundreds of CPUs and a new winner at every event.
 */
#pragma once
#include "core/base.h"
#include "core/vec.h"

/* The time of a stream that has ended. */
#define HB_MERGE_ENDED (INT64_MAX - 1)

struct hb_merge {
	HB_VEC(struct hb_merge_entry {
		int64_t time_ns;
		size_t stream;
	})
	nodes; /* the root is at 1, and the second half are the streams */
};

/* Takes a zeroed @merge. All streams start as ended. Returns 0 or -ENOMEM. */
static inline int hb_merge_start(struct hb_merge *merge, size_t nr_streams)
{
	size_t nr_leaves = 1;

	while (nr_leaves < nr_streams)
		nr_leaves *= 2;
	if (HB_EXTEND(&merge->nodes, 2 * nr_leaves) < 0)
		return -ENOMEM;
	HB_EACH(node, &merge->nodes)
		node->time_ns = HB_MERGE_ENDED;
	return 0;
}

/* Sets the time of a stream's next item. */
static inline void hb_merge_set(struct hb_merge *merge, size_t stream, int64_t time_ns)
{
	struct hb_merge_entry *nodes = merge->nodes.items;
	size_t at = merge->nodes.nr / 2 + stream;

	for (; at > 1; at /= 2) {
		struct hb_merge_entry rival = nodes[at ^ 1];
		/* All ones if the rival wins, which on a tie the lower stream does. */
		uint64_t loses = -(uint64_t)(rival.time_ns < time_ns + (int64_t)(at & 1));

		nodes[at] = (struct hb_merge_entry){ time_ns, stream };
		time_ns ^= (time_ns ^ rival.time_ns) & (int64_t)loses;
		stream ^= (stream ^ rival.stream) & loses;
	}
	nodes[1] = (struct hb_merge_entry){ time_ns, stream };
}

static inline struct hb_merge_entry hb_merge_first(const struct hb_merge *merge)
{
	return merge->nodes.items[1];
}

static inline void hb_merge_free(struct hb_merge *merge)
{
	HB_VEC_FREE(&merge->nodes);
}
