/* A thread that moves full pages from the kernel's buffers to the spool, and does nothing else. */
#pragma once
#include "capture/instance.h"
#include "capture/spool.h"

struct hb_drain_options {
	int64_t buffer_kb;
	/* If not 0, the spool is rotated, and keeps this much time or else history_bytes. */
	int64_t history_ns;
	int64_t history_bytes; /* 0 for no limit */
};

struct hb_drain;

/* Takes one descriptor for each of @cpus. Borrows @instance and @spool until hb_drain_free(). */
int hb_drain_start(struct hb_instance *instance, const struct hb_cpuset *cpus,
		   const struct hb_drain_options *options, struct hb_spool *spool,
		   struct hb_drain **out, struct hb_error *err);
int hb_drain_add_cpu(struct hb_drain *drain, int cpu, struct hb_error *err);
/* Confines the drain's thread and the calling one to @cpus, if the kernel allows. */
void hb_drain_move(struct hb_drain *drain, const struct hb_cpuset *cpus);

/*
 * Stops the spool's rotation until hb_drain_return_view(). Call it before choosing a span: tracefs
 * can keep the caller waiting for seconds, in which that span would be rotated away.
 */
void hb_drain_hold_history(struct hb_drain *drain);
/* After that: sets *@view to a spool with every event up to now, while the drain goes on. */
int hb_drain_borrow_view(struct hb_drain *drain, struct hb_spool **view, struct hb_error *err);
/* Takes a NULL @view. */
void hb_drain_return_view(struct hb_drain *drain, struct hb_spool *view);

/* Whether the spool is full, or the drain has failed. hb_drain_finish() describes a failure. */
bool hb_drain_has_stopped(const struct hb_drain *drain);
/* Ends the thread, after which the spool may be looked at. */
void hb_drain_stop(struct hb_drain *drain);
/* Once tracing is off and the thread has been stopped: takes what is left, partial pages too. */
int hb_drain_finish(struct hb_drain *drain, struct hb_error *err);
/* Takes NULL, and a drain that still runs. */
void hb_drain_free(struct hb_drain *drain);
