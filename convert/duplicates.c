#include "convert/duplicates.h"

#include <string.h>

/* The JSON of a run rounds durations, and its database does not. */
#define ROUNDING_NS 10

/* Two runs do not start and end their device's work in the same nanoseconds. */
struct digest {
	struct hb_profile *profile;
	struct hb_range busy;
	size_t nr_busy;
	bool has_ops;
	bool has_window;
};

static struct digest digest_of(struct hb_profile *profile)
{
	struct digest digest = { .profile = profile, .busy = { HB_MAX_TIME_NS, 0 } };

	HB_EACH(span, &profile->spans) {
		digest.has_ops |= span->kind == HB_SPAN_OP;
		if (!hb_span_is_busy(span))
			continue;
		digest.nr_busy++;
		digest.busy.start_ns = hb_min(digest.busy.start_ns, span->start_ns);
		digest.busy.end_ns = hb_max(digest.busy.end_ns, span->end_ns);
	}
	HB_EACH(device, &profile->devices)
		digest.has_window |= device->windows.nr > 0;
	return digest;
}

static bool differ(int64_t a, int64_t b)
{
	return a != HB_UNKNOWN && b != HB_UNKNOWN && a != b;
}

static bool is_same_run(const struct digest *left, const struct digest *right)
{
	const struct hb_profile *a = left->profile;
	const struct hb_profile *b = right->profile;

	return left->nr_busy > 0 && left->nr_busy == right->nr_busy &&
	       llabs(left->busy.start_ns - right->busy.start_ns) <= ROUNDING_NS &&
	       llabs(left->busy.end_ns - right->busy.end_ns) <= ROUNDING_NS &&
	       !differ(a->rank, b->rank) && !differ(a->pid, b->pid) &&
	       !(a->host_name && b->host_name && strcmp(a->host_name, b->host_name) != 0);
}

static bool is_fuller(const struct digest *a, const struct digest *b)
{
	if (a->has_ops != b->has_ops)
		return a->has_ops;
	if (a->has_window != b->has_window)
		return a->has_window;
	return a->profile->spans.nr > b->profile->spans.nr;
}

int hb_drop_duplicates(struct hb_job *job)
{
	HB_VEC(struct digest) runs = { 0 };

	if (job->profiles.nr < 2)
		return 0;
	HB_TRY(HB_RESERVE(&runs, job->profiles.nr));
	HB_EACH(profile, &job->profiles) {
		struct digest next = digest_of(*profile);
		size_t at = 0;

		while (at < runs.nr && !is_same_run(&runs.items[at], &next))
			at++;
		if (at == runs.nr) {
			runs.items[runs.nr++] = next;
			continue;
		}

		struct hb_profile *spare = next.profile;
		if (is_fuller(&next, &runs.items[at])) {
			spare = runs.items[at].profile;
			runs.items[at] = next;
		}
		hb_warn(&job->warnings, "%s: was left out: it is the same run as %s", spare->path,
			runs.items[at].profile->path);
		hb_profile_free(spare);
	}
	job->profiles.nr = runs.nr;
	for (size_t i = 0; i < runs.nr; i++)
		job->profiles.items[i] = runs.items[i].profile;
	free(runs.items);
	return 0;
}
