#include "convert/write/perfetto_turns.h"
#include "core/cpuset.h"

#define TURN_NS 2 /* two switches */
#define STRIDE_NS (2 * TURN_NS)
#define RECENT_TURNS_A_THREAD 64
#define MAX_RECENT_TURNS (1 << 18)

int hb_pf_take_turn(struct hb_pf_turns *turns, int cpu, size_t nr_threads, int64_t *time_ns)
{
	if (turns->recent.nr >=
	    (size_t)hb_min(RECENT_TURNS_A_THREAD * (int64_t)nr_threads, MAX_RECENT_TURNS)) {
		hb_map_free(&turns->recent);
		turns->forgotten_ns = turns->latest_ns;
	}

	bool is_late = *time_ns <= turns->forgotten_ns;
	struct hb_map *taken = is_late ? &turns->late : &turns->recent;
	for (*time_ns += ((is_late ? TURN_NS : 0) - *time_ns) & (STRIDE_NS - 1);;
	     *time_ns += STRIDE_NS) {
		uint64_t key = (uint64_t)*time_ns * HB_MAX_CPUS + (uint64_t)cpu;

		if (hb_map_get(taken, key) == HB_NONE) {
			turns->latest_ns = hb_max(turns->latest_ns, *time_ns);
			return hb_map_put(taken, key, true);
		}
	}
}

void hb_pf_turns_free(struct hb_pf_turns *turns)
{
	hb_map_free(&turns->recent);
	hb_map_free(&turns->late);
}
