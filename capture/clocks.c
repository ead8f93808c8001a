#include "capture/clocks.h"

#include <string.h>
#include <time.h>

#define FIRST_INTERVAL_NS (100 * HB_NS_PER_MS)
#define NR_ATTEMPTS 8

static int64_t now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * HB_NS_PER_S + now.tv_nsec;
}

int64_t hb_raw_now_ns(void)
{
	return now_ns(CLOCK_MONOTONIC_RAW);
}

/* An interrupt or a cold cache widens a bracket, so the tightest of several is kept. */
struct hb_clock_pair hb_clock_pair_now(void)
{
	struct hb_clock_pair best = { 0 };
	int64_t best_width_ns = INT64_MAX;

	for (int i = 0; i < NR_ATTEMPTS; i++) {
		int64_t before_ns = hb_raw_now_ns();
		int64_t realtime_ns = now_ns(CLOCK_REALTIME);
		int64_t width_ns = hb_raw_now_ns() - before_ns;

		if (width_ns < best_width_ns) {
			best_width_ns = width_ns;
			best = (struct hb_clock_pair){ before_ns + width_ns / 2, realtime_ns };
		}
	}
	return best;
}

bool hb_raw_clock_is_shifted(struct hb_host *host)
{
	/* The line is "monotonic SECONDS NANOSECONDS". */
	const char *offset =
		hb_line_value(hb_host_read(host, "/proc/self/timens_offsets"), "monotonic ");

	return offset && strspn(offset, "0 ") < strcspn(offset, "\n");
}

int hb_clock_log_add(struct hb_clock_log *log, struct hb_snapshot *snapshot,
		     struct hb_clock_pair pair)
{
	if (snapshot->clock_pairs.nr == HB_MAX_CLOCK_PAIRS) {
		snapshot->clock_pairs.nr /= 2;
		for (size_t i = 0; i < snapshot->clock_pairs.nr; i++)
			snapshot->clock_pairs.items[i] = snapshot->clock_pairs.items[2 * i];
		log->nr_thinnings++;
	}
	log->due_ns = pair.raw_ns + (FIRST_INTERVAL_NS << log->nr_thinnings);
	return HB_PUSH(&snapshot->clock_pairs, pair);
}

void hb_clock_log_forget(struct hb_snapshot *snapshot, int64_t before_ns)
{
	struct hb_clock_pair *pairs = snapshot->clock_pairs.items;
	size_t nr_old = HB_COUNT_BEFORE(snapshot->clock_pairs.nr, at, pairs[at].raw_ns < before_ns);

	if (nr_old < 2)
		return;
	snapshot->clock_pairs.nr -= nr_old - 1;
	memmove(pairs, pairs + nr_old - 1, snapshot->clock_pairs.nr * sizeof(*pairs));
}
