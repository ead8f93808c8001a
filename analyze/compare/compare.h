/* Whether one run of a job is better than another, allowing for the noise between its steps. */
#pragma once
#include "core/job.h"
#include "core/report.h"

/* What a comparison needs of one device, from a report or from its JSON. */
struct hb_digest_device {
	const char *host;
	int64_t rank;
	int64_t device;
	int64_t span_ns;
	int64_t computing_ns;
	int64_t free_ns;
	int64_t step_ns;
	int64_t predicted_span_ns;
	int64_t predicted_free_ns;
	int64_t predicted_step_ns;
	struct hb_causes causes;
	HB_VEC(struct hb_digest_step { int64_t period_ns; }) steps;
	HB_VEC(struct hb_digest_slice {
		int64_t span_ns;
		int64_t free_ns;
	})
	slices;
};

/* Start zeroed, and release with hb_digest_free(). */
struct hb_digest {
	const char *path; /* borrowed */
	int64_t schema;
	bool incomplete;
	HB_VEC(struct hb_digest_device) devices;
	struct hb_names strings;
};

/* Whether the file is a saved `advise --json`, and not a profile or a trace. */
bool hb_is_saved_report(const char *path);
int hb_digest_read(const char *path, struct hb_digest *out, struct hb_error *err);
int hb_digest_report(const char *path, const struct hb_job *job, const struct hb_report *report,
		     struct hb_digest *out, struct hb_error *err);
/* Replaces the prediction for all fixes with that of @plan, which must be from the same run. */
int hb_digest_use_plan(struct hb_digest *digest, const struct hb_plan *plan, const char *plan_path,
		       struct hb_error *err);
void hb_digest_free(struct hb_digest *digest);
/* "Rank 4" */
struct hb_label hb_digest_title(const struct hb_digest_device *device);

enum hb_verdict {
	HB_VERDICT_SAME,
	HB_VERDICT_BETTER,
	HB_VERDICT_WORSE,
	HB_NR_VERDICTS,
};

const char *hb_verdict_name(enum hb_verdict verdict);

/* What a verdict rests on. */
enum hb_basis {
	HB_BASIS_STEPS,		/* their times */
	HB_BASIS_TYPICAL_STEPS, /* the same, without the longest and the shortest */
	HB_BASIS_FEW_STEPS,	/* their times, with no measure of their noise */
	HB_BASIS_SLICES,	/* Free, in equal parts of the span */
	HB_BASIS_TOTALS,	/* Free, with no measure of its noise */
};

static inline bool hb_is_by_steps(enum hb_basis basis)
{
	return basis != HB_BASIS_SLICES && basis != HB_BASIS_TOTALS;
}

struct hb_device_change {
	const struct hb_digest_device *before;
	const struct hb_digest_device *after;
	enum hb_verdict verdict;
	enum hb_basis basis;
	/* Of the step time, as a share of what it was; or of Free, as a share of the span. */
	double change;
	double noise;	    /* a change up to this is `same` */
	bool is_too_noisy;  /* the verdict stands although stalls blur the mean */
	bool is_unclear;    /* `same`, but noise or damage could hide a change that matters */
	bool is_incomplete; /* as in the comparison */
};

/* Start zeroed, and release with hb_comparison_free(). It points into the digests. */
struct hb_comparison {
	enum hb_verdict verdict; /* worse if any device is, else better if any is */
	bool is_unclear;	 /* `same`, and some device is unclear */
	bool is_incomplete;	 /* part of a profile is missing or damaged, so all is unclear */
	HB_VEC(struct hb_device_change) devices;
	size_t nr_missing; /* devices of the first run that the second lacks */
	bool has_plan;	   /* set by the caller: the prediction is a plan's */
	struct hb_warnings warnings;
};

int hb_compare_runs(const struct hb_digest *before, const struct hb_digest *after,
		    struct hb_comparison *out, struct hb_error *err);
void hb_comparison_free(struct hb_comparison *comparison);
