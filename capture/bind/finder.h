/* What find.c asks of recognise.c: which live thread a recorded one has become. */
#pragma once
#include "capture/bind/bind.h"
#include "capture/bind/knob.h"

struct hb_finder {
	struct hb_live *live;
	const struct hb_plan *plan;
	const struct hb_bind_options *options;
	bool has_rebooted;
	hb_knobs *knobs;
	struct hb_map knob_by_tid;
	size_t move;
	struct hb_warnings *warnings;
	struct hb_error *err;
};

/* What the plan knows of a thread. */
struct hb_description {
	const char *name;
	int64_t tid;
	int64_t ns_tid;
	int64_t pid_namespace;
	int64_t start_ticks;
};

/* The very thread, or the one that the user names for it. */
const struct hb_snapshot_thread *hb_find_same(const struct hb_finder *finder,
					      const struct hb_description *old);

/* Within one boot, whatever has the old id now has merely been given it again. */
bool hb_may_succeed(const struct hb_finder *finder, const struct hb_snapshot_thread *thread,
		    const struct hb_description *old);

bool hb_has_thread_named(const struct hb_finder *finder, int64_t pid, const char *name);

struct hb_description hb_describe_process(const struct hb_plan_process *process);

/* Sets *@out to its main thread, or to NULL if it has ended and nothing resembles it. */
int hb_find_process(const struct hb_finder *finder, const struct hb_plan_process *process,
		    const struct hb_snapshot_thread **out);

/* By its name, among the threads of @leader's process, or of the host if that is NULL. */
int hb_find_successor(const struct hb_finder *finder, const struct hb_description *old,
		      const struct hb_snapshot_thread *leader,
		      const struct hb_snapshot_thread **out);
