/* A thread that moves full pages from the kernel's buffers to the spool, and does nothing else. */
#pragma once
#include "capture/instance.h"
#include "capture/spool.h"

struct hb_drain;

/* Takes one descriptor for each of @cpus. Borrows @spool until hb_drain_free(). */
int hb_drain_start(struct hb_instance *instance, const struct hb_cpuset *cpus, int64_t buffer_kb,
		   struct hb_spool *spool, struct hb_drain **out, struct hb_error *err);
/* Whether the thread has given up. hb_drain_finish() says why. */
bool hb_drain_has_failed(const struct hb_drain *drain);
/* Once tracing is off: ends the thread and takes what is left, partial pages too. */
int hb_drain_finish(struct hb_drain *drain, struct hb_error *err);
/* Takes NULL, and a drain that still runs. */
void hb_drain_free(struct hb_drain *drain);
