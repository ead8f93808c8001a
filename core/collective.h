/* What a profile says of its collectives, whichever library ran them. */
#pragma once
#include "core/limits.h"
#include "core/names.h"

/* How a name begins that may stand for several groups, such as one known only by its stream. */
#define HB_UNNAMED_GROUP "unnamed "

enum hb_pattern {
	HB_PATTERN_OTHER,
	HB_PATTERN_ALL_REDUCE,
	HB_PATTERN_ALL_GATHER,
	HB_PATTERN_REDUCE_SCATTER,
	HB_PATTERN_ALL_TO_ALL,
	HB_PATTERN_BROADCAST,
	HB_PATTERN_REDUCE,
	HB_PATTERN_SEND,
	HB_PATTERN_RECV,
	HB_PATTERN_SEND_RECV, /* a batch of both, which an all-to-all also looks like */
	HB_NR_PATTERNS,
};

/* As JSON spells them. Ends with NULL. */
extern const char *const hb_pattern_names[];

/* From any spelling inside @name: "ncclKernel_AllReduce_RING", "hcom_allReduce_", "all-reduce". */
enum hb_pattern hb_pattern_of(const char *name);

/* Of an element type as PyTorch or HCCL spells it, or HB_UNKNOWN. */
int64_t hb_element_bytes(const char *type);

/* Their product, or HB_UNKNOWN if either is or it is beyond any device. */
int64_t hb_buffer_bytes(int64_t count, int64_t each_bytes);

static inline bool hb_is_point_to_point(enum hb_pattern pattern)
{
	return pattern == HB_PATTERN_SEND || pattern == HB_PATTERN_RECV ||
	       pattern == HB_PATTERN_SEND_RECV;
}

/* A process group, or communicator. A place is a rank within it. Integers may be HB_UNKNOWN. */
struct hb_group {
	const char *name; /* the same on all its members */
	int64_t size;
	int64_t own_place;
	int64_t first_rank;
	int64_t stride; /* from one rank to the next, if that is constant */
};

/* The ranks of a group as a reader meets them, in order. Start zeroed. */
struct hb_rank_list {
	int64_t nr;
	int64_t first;
	int64_t stride;
	bool is_uneven;
};

void hb_rank_list_add(struct hb_rank_list *list, int64_t rank);
void hb_group_set_ranks(struct hb_group *group, const struct hb_rank_list *list, bool is_whole);

/* What the tasks inside a collective show. All is HB_UNKNOWN where a profile has none. */
struct hb_collective_parts {
	/* As the vendor counts them, on one plane. */
	int64_t transit_ns;
	int64_t wait_ns;
	/* On all planes, before any data moves. */
	int64_t peer_wait_ns;
	int64_t awaited_place; /* of the peer that came last */
	int64_t margin_ns;     /* by which it followed the others; HB_UNKNOWN if none is seen */
};

/* XLA splits a collective into ops, so that others can run between them. */
enum hb_phase {
	HB_PHASE_WHOLE,
	HB_PHASE_START,
	HB_PHASE_MIDDLE,
	HB_PHASE_DONE,	  /* the one that waits */
	HB_PHASE_UNKNOWN, /* a part, of which the profile does not say more */
};

/* Integers may be HB_UNKNOWN. */
struct hb_collective {
	uint32_t span;
	uint32_t device;
	uint32_t group; /* in the profile, or HB_NONE */
	enum hb_pattern pattern;
	int64_t bytes; /* of the whole buffer: an all-gather's output, a reduce-scatter's input */
	int64_t peer;  /* the rank at the other end of a send or a receive */
	int64_t peer_place;
	struct hb_collective_parts parts;
	enum hb_phase phase;
	bool is_dcn; /* between TPU slices */
	/* XLA's name for the collective, which its parts share, and its program; or HB_NO_NAME. */
	hb_name title;
	hb_name module;
	/* Until hb_list_collectives(), these stand for the span. */
	int64_t start_ns;
	hb_name name;
};

/* What went to or came from one peer, in payloads large enough to show the link's speed. */
struct hb_traffic {
	int64_t group;
	int64_t place;
	const char *medium; /* such as "HCCS" */
	int64_t bytes;
	int64_t busy_ns;
};

struct hb_profile;
struct hb_span;

/* All that @span alone says. A reader adds what it knows, and pushes it to the profile's list. */
struct hb_collective hb_collective_of(const struct hb_profile *profile, const struct hb_span *span);

/* Finds or adds the group called @name. Returns 0 or -ENOMEM. */
int hb_profile_group(struct hb_profile *profile, const char *name, uint32_t *out);

/*
 * Leaves one entry for each span of a collective, by device and then by end. Call it once the spans
 * are in their last order, and before their times are shifted.
 */
int hb_list_collectives(struct hb_profile *profile);

/* Those of one device. Sets *@first. */
size_t hb_collectives_on(const struct hb_profile *profile, uint32_t device,
			 const struct hb_collective **first);
