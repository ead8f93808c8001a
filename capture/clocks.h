/* Pairs of readings that tie the trace's clock to the wall clock, which profilers use. */
#pragma once
#include "capture/host.h"
#include "core/snapshot.h"

/* At this many, every other pair goes. An hour keeps one every 0.8 s. */
#define HB_MAX_CLOCK_PAIRS 8192

/* Start zeroed. */
struct hb_clock_log {
	int64_t due_ns;
	int nr_thinnings;
};

int64_t hb_raw_now_ns(void);
struct hb_clock_pair hb_clock_pair_now(void);
/* Whether a time namespace shifts our raw clock away from the one that stamps the events. */
bool hb_raw_clock_is_shifted(struct hb_host *host);

/* Appends @pair and sets when the next is due. The first and the newest pair always stay. */
int hb_clock_log_add(struct hb_clock_log *log, struct hb_snapshot *snapshot,
		     struct hb_clock_pair pair);
/* Drops the pairs before @before_ns, but for the last of them. */
void hb_clock_log_forget(struct hb_snapshot *snapshot, int64_t before_ns);
