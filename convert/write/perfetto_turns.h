/*
 * Gives out turns of a nanosecond on CPUs with no events, so that no two touch. They are asked for
 * in any order, and a trace of a few CPUs has them without end, so old ones are forgotten.
 */
#pragma once
#include "core/map.h"

/* Start zeroed. */
struct hb_pf_turns {
	struct hb_map recent;
	int64_t latest_ns;
	/* Turns up to this time lie between those that the forgotten ones could have had. */
	int64_t forgotten_ns;
	struct hb_map late;
};

/* Moves *@time_ns on to a free turn. Fewer are late if more threads' turns are remembered. */
int hb_pf_take_turn(struct hb_pf_turns *turns, int cpu, size_t nr_threads, int64_t *time_ns);
void hb_pf_turns_free(struct hb_pf_turns *turns);
