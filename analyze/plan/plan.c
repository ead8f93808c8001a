#include "analyze/plan/site.h"

/* Unknown time matters from a quarter of Free, if that is also 2% of the span. */
static bool is_largely_unknown(const struct hb_device_report *device)
{
	return device->causes_ns[HB_CAUSE_UNKNOWN] >
	       hb_max(device->free_ns / 4, device->span_ns / 50);
}

/* A plan with no moves and no such note says that the host is healthy. */
static void note_blind_spots(struct hb_site *site)
{
	bool is_blind = site->job->warnings.is_profile_incomplete ||
			(site->report->devices.nr == 0 && site->trace->nr_loss_gaps > 0);

	HB_EACH(device, &site->report->devices)
		is_blind |= is_largely_unknown(device);
	if (is_blind)
		hb_add_note(site, HB_NOTE_LEFT, NULL,
			    "The inputs cannot explain part of the run, so moves may be missing. "
			    "The report of advise says what to record.");
}

static int run_stages(struct hb_site *site)
{
	hb_survey_cpus(site);
	if (site->report->dispatchers_are_guessed) {
		hb_add_note(site, HB_NOTE_LEFT, NULL,
			    "The trace does not show which threads feed a device, so nothing is "
			    "moved. Give advise the job's profile too.");
		return hb_list_moves(site);
	}
	HB_TRY(hb_survey_threads(site));
	HB_TRY(hb_survey_ranks(site));
	HB_TRY(hb_survey_devices(site));
	HB_TRY(hb_find_conflicts(site));
	HB_TRY(hb_find_twins(site));
	hb_survey_load(site);
	HB_TRY(hb_mend_layout(site));
	HB_TRY(hb_settle_conflicts(site));
	hb_spread_exiles(site);
	hb_follow_twins(site);
	if (site->is_cut_short)
		hb_add_note(site, HB_NOTE_LEFT, NULL,
			    hb_site_text(site, "There are too many collisions to weigh them all, "
					       "so the plan deals with the costliest. Apply it, "
					       "and record again for the rest."));
	note_blind_spots(site);
	HB_TRY(hb_list_moves(site));
	HB_TRY(hb_advise_binding(site));
	return site->options->predicts ? hb_predict_plan(site) : 0;
}

static void free_site(struct hb_site *site)
{
	HB_EACH(mover, &site->movers)
		free(*mover);
	HB_EACH(rank, &site->ranks) {
		free((*rank)->movers.items);
		free((*rank)->distinct.items);
		free((*rank)->hot.items);
		free(*rank);
	}
	free(site->movers.items);
	free(site->ranks.items);
	free(site->rank_of_device.items);
	free(site->rows.items);
	free(site->history.items);
	free(site->conflicts.items);
	hb_map_free(&site->mover_by_id);
	hb_map_free(&site->is_mixed_process);
	hb_lists_free(&site->processes);
	hb_lists_free(&site->namesakes);
	free(site->fired_cpus.items);
	free(site);
}

int hb_make_plan(struct hb_job *job, struct hb_report *report,
		 const struct hb_plan_options *options)
{
	struct hb_site *site = calloc(1, sizeof(*site));
	struct hb_plan *plan = &report->plan;

	if (!site)
		return -ENOMEM;
	site->job = job;
	site->trace = job->trace;
	site->report = report;
	site->plan = plan;
	site->options = options;
	site->finding = HB_NONE;
	site->version = site->nr_versions = 1;
	plan->span_ns = plan->free_ns = plan->predicted_span_ns = plan->predicted_free_ns =
		HB_UNKNOWN;

	int status = run_stages(site);
	free_site(site);
	return status;
}
