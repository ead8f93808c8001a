/* What the plan gives back: a replay without the collisions that it ends. */
#include "analyze/advise.h"
#include "analyze/plan/site.h"

static uint64_t key_of(uint32_t victim, uint32_t thread, uint32_t interrupt)
{
	return (uint64_t)victim << 32 | (thread != HB_NONE ? thread : ~interrupt - 1);
}

static bool is_cured(const void *context, uint32_t victim, uint32_t thread, uint32_t interrupt)
{
	return hb_map_get(context, key_of(victim, thread, interrupt)) == true;
}

/* A culprit with several conflicts, as a kworker has, is gone only when all are settled. */
static int list_cures(const struct hb_site *site, struct hb_map *cures, bool *is_left,
		      bool *is_touched)
{
	HB_EACH(conflict, &site->conflicts) {
		uint64_t key =
			key_of(conflict->victim->thread, conflict->thread, conflict->interrupt);
		bool is_settled = hb_is_settled(site, conflict);

		HB_TRY(hb_map_put(cures, key, is_settled && hb_map_get(cures, key) != false));
		is_left[conflict->finding] |= !is_settled;
		is_touched[conflict->finding] |= is_settled;
	}
	return 0;
}

/* The report has the gain already if the plan ends none, one or all of the device's findings. */
static bool look_up_gain(const struct hb_report *report, const struct hb_device_report *device,
			 const bool *is_left, const bool *is_touched, struct hb_gain *gain)
{
	size_t nr_replayed = 0;
	size_t nr_ended = 0;

	*gain = (struct hb_gain){ 0 };
	for (size_t i = 0; i < report->findings.nr; i++) {
		const struct hb_finding *finding = &report->findings.items[i];

		if (&report->devices.items[finding->device] != device)
			continue;
		if (is_touched[i] && is_left[i])
			return false;
		nr_replayed += finding->is_replayed;
		nr_ended += is_touched[i];
		*gain = is_touched[i] ? finding->gain : *gain;
	}
	if (nr_ended > 1)
		*gain = device->gain;
	return nr_ended <= 1 || nr_ended == nr_replayed;
}

static void add_to(int64_t *sum_ns, int64_t ns)
{
	*sum_ns = hb_max(*sum_ns, 0) + ns;
}

static int predict(struct hb_site *site, struct hb_map *cures, bool *is_left, bool *is_touched)
{
	struct hb_plan *plan = site->plan;

	HB_TRY(list_cures(site, cures, is_left, is_touched));
	for (size_t i = 0; i < site->rows.nr; i++) {
		const struct hb_device_report *device = site->rows.items[i].device;
		struct hb_plan_rank *row = &plan->ranks.items[i];
		struct hb_gain gain;

		if (!device)
			continue;
		if (!look_up_gain(site->report, device, is_left, is_touched, &gain))
			HB_TRY(hb_price_cure(site->job, device,
					     &(struct hb_cure){ is_cured, cures }, &gain));
		row->predicted_span_ns = device->span_ns - gain.span_ns;
		row->predicted_free_ns = device->free_ns - gain.span_ns;
		row->predicted_step_ns = hb_step_ns(device, gain);
		add_to(&plan->span_ns, row->span_ns);
		add_to(&plan->free_ns, row->free_ns);
		add_to(&plan->predicted_span_ns, row->predicted_span_ns);
		add_to(&plan->predicted_free_ns, row->predicted_free_ns);
	}
	return 0;
}

int hb_predict_plan(struct hb_site *site)
{
	size_t nr_findings = site->report->findings.nr;
	bool *flags = calloc(2 * nr_findings + 1, sizeof(bool));
	struct hb_map cures = { 0 };
	int status = flags ? predict(site, &cures, flags, flags + nr_findings) : -ENOMEM;

	hb_map_free(&cures);
	free(flags);
	return status;
}
