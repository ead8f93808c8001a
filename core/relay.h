/*
 * Passes blocks of bytes to a consumer, in order: on a thread of its own if there is a CPU for one.
 * Where blocks end does not depend on that, so neither does the result.
 */
#pragma once
#include "core/error.h"

/* A block is passed on before it would grow beyond this, unless one piece is larger. */
#define HB_RELAY_BLOCK_BYTES ((size_t)256 * 1024)

typedef HB_VEC(uint8_t) hb_block;

/* Set the first two and zero the rest. End with hb_relay_finish(), on failure too. */
struct hb_relay {
	/* Returns 0 or a negative errno, after which it is not called again. */
	int (*consume)(void *context, const uint8_t *bytes, size_t len);
	void *context;

	hb_block block;	   /* being filled */
	uint64_t nr_bytes; /* in the blocks before it */
	int status;
	bool has_begun;
	struct hb_relay_worker *worker; /* or NULL */
};

/* Ends the block. Returns a failure of the consumer, perhaps some blocks late. */
int hb_relay_flush(struct hb_relay *relay);

/* Sets *@at to room for @max_len bytes. Say where they end with hb_relay_advance(). */
static inline int hb_relay_reserve(struct hb_relay *relay, size_t max_len, uint8_t **at)
{
	if (relay->block.nr + max_len > HB_RELAY_BLOCK_BYTES)
		HB_TRY(hb_relay_flush(relay));
	HB_TRY(HB_RESERVE(&relay->block, relay->block.nr + max_len));
	*at = relay->block.items + relay->block.nr;
	return 0;
}

static inline void hb_relay_advance(struct hb_relay *relay, const uint8_t *end)
{
	relay->block.nr = (size_t)(end - relay->block.items);
}

/* Waits until everything is consumed, and releases @relay. Returns the consumer's failure, or 0. */
int hb_relay_finish(struct hb_relay *relay);
