/* What each rank's findings would give back to the job, whose other ranks have to keep up. */
#include "analyze/ranks/rerun.h"

#include <math.h>

/* In calls and ties: about a second. */
#define WORK_BUDGET 100000000
#define FEWEST_RUNS 12

static int64_t own_gain_ns(const struct hb_member *member)
{
	return member->findings.nr > 0 ? member->findings.items[0].own_recoverable_ns : 0;
}

/* A member alone cannot gain more than the time by which it was last, and its time after that. */
static struct hb_job_gain bound(const struct hb_member *member, const struct hb_standing *standing,
				int64_t own_ns)
{
	int64_t tail_ns = hb_max(member->span_ns - HB_LAST(&member->calls)->end_ns, 0);

	return (struct hb_job_gain){ hb_min(own_ns, standing->margins_ns + tail_ns),
				     (double)hb_min(hb_min(own_ns, standing->margins_ns),
						    member->span_ns) /
					     (double)member->span_ns,
				     false };
}

static struct hb_job_gain read_gain(const struct hb_race *race, uint32_t member)
{
	return (struct hb_job_gain){ hb_rerun_span_gain_ns(race, member),
				     hb_rerun_gain(race, member), true };
}

static void fix_all(struct hb_race *race)
{
	hb_rerun_reset(race);
	for (size_t i = 0; i < race->nr_members; i++)
		race->rerun->changes[i].variant = HB_ALL_FIXED;
}

/* Returns the number of replays that it took. */
static int64_t price_member(struct hb_race *race, uint32_t index)
{
	const struct hb_member *member = &race->members[index];
	struct hb_standing *standing = &race->cluster->standings.items[index];
	size_t nr = (size_t)hb_min((int64_t)member->findings.nr, HB_MAX_BRIEFS);

	for (size_t i = 0; i < nr; i++) {
		const struct hb_brief *brief = &member->findings.items[i];
		struct hb_change *change = &race->rerun->changes[index];

		hb_rerun_reset(race);
		if (brief->variant != HB_UNKNOWN)
			change->variant = (int)brief->variant;
		else
			change->trim = fmin(
				(double)brief->own_recoverable_ns /
					(double)hb_max(member->computing_ns + member->free_ns, 1),
				1);
		hb_rerun(race);
		standing->gains[i] = read_gain(race, index);
		standing->gains[i].span_ns =
			hb_min(standing->gains[i].span_ns, brief->own_recoverable_ns);
	}
	fix_all(race);
	race->rerun->changes[index].variant = HB_AS_RECORDED;
	hb_rerun(race);
	standing->joint_ns =
		hb_max(standing->all_fixed.span_ns - hb_rerun_span_gain_ns(race, index), 0);
	return (int64_t)nr + 1;
}

struct turn {
	int64_t weight_ns;
	size_t order;
};

static int compare_turns(const void *left, const void *right)
{
	const struct turn *a = left;
	const struct turn *b = right;

	return a->weight_ns != b->weight_ns ? hb_compare(b->weight_ns, a->weight_ns)
					    : hb_compare((int64_t)a->order, (int64_t)b->order);
}

int hb_price_fixes(struct hb_race *race)
{
	struct hb_cluster *cluster = race->cluster;
	int64_t nr_runs = hb_max(WORK_BUDGET / (int64_t)race->rerun->work, FEWEST_RUNS);
	HB_VEC(struct turn) turns = { 0 };

	HB_TRY(HB_RESERVE(&turns, race->nr_members));
	fix_all(race);
	hb_rerun(race);
	for (size_t at = 0; at < race->nr_members; at++) {
		uint32_t index = race->matching->order.items[at];
		const struct hb_member *member = &race->members[index];
		struct hb_standing *standing = &cluster->standings.items[index];

		if (!hb_is_matched(race, index))
			continue;
		standing->all_fixed = read_gain(race, index);
		standing->joint_ns = standing->all_fixed.span_ns;
		cluster->fixes_gain = fmax(cluster->fixes_gain, standing->all_fixed.share);
		for (size_t i = 0; i < member->findings.nr && i < HB_MAX_BRIEFS; i++)
			standing->gains[i] = bound(member, standing,
						   member->findings.items[i].own_recoverable_ns);
		if (member->findings.nr > 0)
			turns.items[turns.nr++] =
				(struct turn){ bound(member, standing, own_gain_ns(member)).span_ns,
					       at };
	}
	HB_SORT(&turns, compare_turns);
	for (size_t i = 0; i < turns.nr && nr_runs > 0; i++)
		nr_runs -= price_member(race, race->matching->order.items[turns.items[i].order]);
	free(turns.items);
	return 0;
}

/* What the device's own replay took out of its Free is now partly spent waiting for peers. */
static void apply(struct hb_gain *gain, const struct hb_device_report *device,
		  struct hb_job_gain job)
{
	*gain = (struct hb_gain){ job.span_ns,
				  (int64_t)((double)hb_range_ns(device->timed_steps) * job.share),
				  gain->span_ns - job.span_ns };
}

void hb_apply_job_gains(const struct hb_cluster *cluster, struct hb_report *report)
{
	for (uint32_t i = 0; hb_has_meetings(cluster) && i < report->devices.nr; i++) {
		const struct hb_standing *standing = &cluster->standings.items[i];
		struct hb_device_report *device = &report->devices.items[i];
		const struct hb_member *member = &cluster->summary->members.items[i];
		size_t place = 0;
		size_t next = 0;

		if (standing->nr_matched == 0)
			continue;
		device->is_among_peers = true;
		apply(&device->gain, device, standing->all_fixed);
		HB_EACH(finding, &report->findings) {
			if (finding->device != i)
				continue;

			int64_t own_ns = hb_max(finding->gain.span_ns, finding->joint_gain_ns);
			bool has_brief = next < member->findings.nr &&
					 member->findings.items[next].place == place++;
			apply(&finding->gain, device,
			      has_brief ? standing->gains[next++]
					: bound(member, standing, finding->gain.span_ns));
			own_ns = finding->is_replayed ? hb_min(own_ns, standing->joint_ns) : 0;
			finding->joint_gain_ns =
				own_ns > HB_JOINT_GAIN_FACTOR * finding->gain.span_ns ? own_ns : 0;
		}
	}
	hb_sort_findings(report);
}
