/* What the stages of the analysis share. */
#pragma once
#include "analyze/collectives/collectives.h"
#include "analyze/ranks/match.h"

struct hb_survey {
	struct hb_job *job;
	const struct hb_collective_options *options;
	struct hb_collective_stats *stats;
	struct hb_report report; /* its devices are the summary's members */
	struct hb_summary summary;
	struct hb_matching matching;
	struct hb_map id_by_key; /* until they are ranked, collectives are numbered as met */
};

/* Adds a row for each call of one device. */
int hb_measure_calls(struct hb_survey *survey, uint32_t member);
/* Fills in what its peers show of the call whose waiting op is the member's @index-th. */
void hb_meet_peers(const struct hb_survey *survey, uint32_t index, struct hb_collective_row *call);
/* Numbers the instances, in the order in which they ended. */
int hb_number_instances(struct hb_survey *survey);
/* Makes the other views from the calls, and ranks the collectives. */
int hb_tally_calls(struct hb_survey *survey);
int hb_diagnose_collectives(struct hb_survey *survey);

/* Times and sizes stay at or below HB_MAX_TIME_NS, whatever a damaged profile says. */
static inline int64_t hb_add_capped(int64_t a, int64_t b)
{
	return hb_min(a + b, HB_MAX_TIME_NS);
}

/* @part times @scale over @whole, or HB_UNKNOWN if either is, or @whole is zero. */
static inline int64_t hb_scaled_ratio(int64_t part, int64_t whole, double scale)
{
	if (part == HB_UNKNOWN || whole <= 0)
		return HB_UNKNOWN;

	double ratio = (double)part * scale / (double)whole + 0.5;
	return ratio < (double)HB_MAX_TIME_NS ? (int64_t)ratio : HB_MAX_TIME_NS;
}

static inline int64_t hb_kbps(int64_t bytes, int64_t ns)
{
	return hb_scaled_ratio(bytes, ns, 8e6);
}

/* Whether other work can run between its ops, and the transfer behind that. */
static inline bool hb_is_split(enum hb_collective_kind kind)
{
	return kind == HB_KIND_DCN || kind == HB_KIND_XLA_ASYNC;
}
