/* The mask of one thread, IRQ or workqueue of this host. */
#pragma once
#include "capture/host.h"
#include "core/plan.h"

struct hb_knob {
	enum hb_move_kind kind; /* never a process */
	const char *name;
	int64_t id; /* a tid or an IRQ number */
	int64_t pid;
	int64_t start_ticks;
	const char *old_cpus;
	const char *cpus;

	size_t move; /* in the plan; not saved */
};

typedef HB_VEC(struct hb_knob) hb_knobs;

/* The host as it is now. Start zeroed, and release with hb_live_close(). */
struct hb_live {
	struct hb_host host;
	struct hb_snapshot *snapshot; /* its threads are in the order of their tids */
	struct hb_cpuset online;
	int64_t opened_ticks; /* as a thread's start_ticks */
	bool has_host_ids;
};

/* Reads everything but the threads. */
int hb_live_open(struct hb_live *live, struct hb_error *err);
void hb_live_close(struct hb_live *live);
/* Reads the threads again, leaving out those that are exiting, and our own. */
int hb_live_list_threads(struct hb_live *live);
/* NULL if there is none. */
const struct hb_snapshot_thread *hb_live_thread(const struct hb_live *live, int64_t tid);

/* Whether a live name is the one that a JSON file has, where U+FFFD stands for a bad byte. */
bool hb_is_same_name(const char *live, const char *saved);

bool hb_is_same_knob(const struct hb_knob *a, const struct hb_knob *b);
struct hb_label hb_knob_title(const struct hb_knob *knob);

/* These fail with -ESRCH if it is gone, as it is when another has its id. */
int hb_knob_read(struct hb_live *live, const struct hb_knob *knob, struct hb_cpuset *out,
		 struct hb_error *err);
/* Sets the mask and reads it back. */
int hb_knob_set(struct hb_live *live, const struct hb_knob *knob, const char *cpus,
		struct hb_error *err);
