/* Chooses CPUs for binding fixes, so that the fixes of one report agree with each other. */
#pragma once
#include "core/job.h"
#include "core/report.h"

struct hb_placement;

/* Gives each of the report's dispatchers a CPU of its own. Returns NULL without memory. */
struct hb_placement *hb_placement_new(const struct hb_job *job, const struct hb_report *report);
void hb_placement_free(struct hb_placement *placement);

/* The CPU kept for @thread: the one it used most, if no other has it. Returns it, or -ENOMEM. */
int hb_placement_home(struct hb_placement *placement, uint32_t thread);

/* Moves the home of @thread to a quiet CPU outside @avoided, if there is one. */
int hb_placement_evacuate(struct hb_placement *placement, uint32_t thread,
			  const struct hb_cpuset *avoided);

/* The mask that @thread had; without a snapshot, its one CPU or else all. */
struct hb_cpuset hb_placement_mask(const struct hb_placement *placement, uint32_t thread);

/*
 * Where @thread (HB_NONE for an interrupt) can go to stay off @cpu: best the CPUs of that node
 * that share no core with a home. Sets *@is_crowded if only other threads' homes are left.
 */
struct hb_cpuset hb_placement_elsewhere(const struct hb_placement *placement, uint32_t thread,
					int cpu, bool *is_crowded);

/* The @count least busy of @cpus. */
struct hb_cpuset hb_placement_quietest(const struct hb_placement *placement, struct hb_cpuset cpus,
				       int count);
