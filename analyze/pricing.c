#include "analyze/pricing.h"
#include "analyze/findings.h"
#include "analyze/queue.h"
#include "analyze/replay/replay.h"

/* A device always leaves small gaps between tasks. They are a finding from 5% of the span. */
#define DEVICE_WAIT_DIVISOR 20

#define SLOW_CALL_NS HB_NS_PER_MS

#define FEWEST_REPEATS 3
#define TIME_SLICE_NS (5 * HB_NS_PER_MS)

struct candidate {
	uint32_t account;
	struct hb_gain gain;
	int64_t joint_gain_ns;
};

struct pricer {
	struct hb_ledger *ledger;
	struct hb_activities *activities;
	struct hb_replay *replay;
	struct hb_report *report;
	struct hb_device_report *device;
	bool *is_fixed; /* by account */
	int64_t least_ns;
	HB_VEC(struct candidate) candidates;
};

/* Stray preemptions touch every run; below these shares of the span, blaming them would mislead. */
static int64_t least_gain_ns(const struct hb_device_report *device)
{
	return hb_max(device->span_ns / (hb_is_host_bound(device) ? 200 : 100), 1);
}

static void set_fixed(const struct pricer *pricer, const struct candidate *candidate, bool is_fixed)
{
	for (size_t i = 0; i < pricer->ledger->accounts.nr; i++) {
		if (pricer->ledger->accounts.items[i].pool == candidate->account)
			pricer->is_fixed[i] = is_fixed;
	}
}

static struct hb_gain replay(const struct pricer *pricer)
{
	struct hb_gain gain = hb_replay_run(pricer->replay, pricer->is_fixed);

	/* The window's start can move too, so that the rest seems to gain less than nothing. */
	gain.span_ns = hb_min(hb_max(gain.span_ns, 0), pricer->device->free_ns);
	gain.steps_ns = hb_max(gain.steps_ns, 0);
	return gain;
}

/* In a short capture, one time slice lost to a passer-by is a large share, yet means nothing. */
static bool is_stray(const struct pricer *pricer, const struct hb_account *account)
{
	int64_t count =
		hb_max(account->books[HB_BOOK_BUBBLES].count, account->books[HB_BOOK_PATH].count);

	return account->key.cause == HB_CAUSE_PREEMPTED &&
	       (count < FEWEST_REPEATS || account->nr_pooled * FEWEST_REPEATS >= (size_t)count) &&
	       hb_account_weight_ns(account) < hb_min(TIME_SLICE_NS, pricer->device->span_ns / 20);
}

static int try_alone(struct pricer *pricer)
{
	for (uint32_t i = 0; i < pricer->ledger->accounts.nr; i++) {
		const struct hb_account *account = &pricer->ledger->accounts.items[i];
		struct candidate candidate = { .account = i };

		if (account->pool != i || !hb_is_removable(&account->key) ||
		    is_stray(pricer, account) ||
		    (hb_account_weight_ns(account) < pricer->least_ns && !hb_holds_host(account)))
			continue;
		set_fixed(pricer, &candidate, true);
		candidate.gain = replay(pricer);
		set_fixed(pricer, &candidate, false);
		HB_TRY(HB_PUSH(&pricer->candidates, candidate));
	}
	return 0;
}

/* Two faults can hide each other, so that neither fix pays without the other. */
static void try_together(struct pricer *pricer)
{
	size_t nr_kept = 0;

	HB_EACH(candidate, &pricer->candidates)
		set_fixed(pricer, candidate, true);
	if (pricer->candidates.nr > 0)
		pricer->device->gain = replay(pricer);
	HB_EACH(candidate, &pricer->candidates) {
		if (candidate->gain.span_ns < pricer->least_ns) {
			set_fixed(pricer, candidate, false);

			struct hb_gain without = replay(pricer);
			candidate->joint_gain_ns = pricer->device->gain.span_ns - without.span_ns;
			if (candidate->joint_gain_ns < pricer->least_ns) {
				pricer->device->gain = without;
				continue;
			}
			set_fixed(pricer, candidate, true);
		}
		pricer->candidates.items[nr_kept++] = *candidate;
	}
	pricer->candidates.nr = nr_kept;
}

/* A fix that pays a little alone may still owe most of its worth to the others. */
static void find_hidden_gains(struct pricer *pricer)
{
	int64_t all_ns = pricer->device->gain.span_ns;

	HB_EACH(candidate, &pricer->candidates) {
		int64_t least_ns = HB_JOINT_GAIN_FACTOR * candidate->gain.span_ns;
		const struct hb_account *account =
			&pricer->ledger->accounts.items[candidate->account];

		if (candidate->joint_gain_ns > 0 ||
		    hb_min(all_ns, hb_account_weight_ns(account)) <= least_ns)
			continue;
		set_fixed(pricer, candidate, false);

		int64_t joint_ns = all_ns - replay(pricer).span_ns;
		set_fixed(pricer, candidate, true);
		if (joint_ns > least_ns)
			candidate->joint_gain_ns = joint_ns;
	}
}

/* The op is what the user wrote, but a long call of the runtime inside it says more. */
static void name_slow_call(const struct pricer *pricer, uint32_t lane, struct hb_finding *finding)
{
	int64_t least_ns = hb_max(SLOW_CALL_NS, hb_range_ns(finding->worst) / 3);

	for (struct hb_range rest = finding->worst; hb_range_ns(rest) >= least_ns;) {
		struct hb_piece call =
			hb_span_before(pricer->activities, lane, HB_TIER_API, rest.end_ns);
		struct hb_range part = hb_range_clip(call.range, rest);

		if (call.value != HB_NONE && hb_range_ns(part) >= least_ns) {
			finding->slow_call = hb_span_name(pricer->device->profile, call.value);
			finding->slow_call_ns = least_ns = hb_range_ns(part);
		}
		rest.end_ns = part.start_ns;
	}
	if (finding->slow_call == finding->op)
		finding->slow_call = NULL;
}

static int add_finding(const struct pricer *pricer, struct candidate candidate)
{
	struct hb_report *report = pricer->report;

	HB_TRY(hb_add_finding(pricer->ledger, candidate.account, (uint32_t)report->devices.nr - 1,
			      report));

	const struct hb_account *account = &pricer->ledger->accounts.items[candidate.account];
	struct hb_finding *finding = HB_LAST(&report->findings);
	finding->gain = candidate.gain;
	finding->joint_gain_ns = candidate.joint_gain_ns;
	finding->is_stream_full =
		account->key.caps_lead &&
		(account->culprit_lane == HB_NONE ||
		 hb_lags_behind_device(pricer->activities, account->culprit_lane));
	if (!finding->is_replayed && account->key.victim.lane != HB_NONE &&
	    account->key.cause != HB_CAUSE_QUEUE_FULL)
		name_slow_call(pricer, account->key.victim.lane, finding);
	return 0;
}

/*
 * Own work is priced at the Free charged to it. But a delay that eats the host's lead turns into
 * bubbles that look like own work, so no more is shared out than the other fixes leave.
 */
static struct hb_gain price_own_work(const struct pricer *pricer, const struct hb_account *account)
{
	const struct hb_device_report *device = pricer->device;
	int64_t left_ns = device->free_ns - device->gain.span_ns;
	int64_t own_ns = 0;
	struct hb_gain gain = { .span_ns = account->books[HB_BOOK_BUBBLES].total_ns };

	for (int cause = 0; cause < HB_NR_CAUSES; cause++)
		own_ns += hb_is_own_work(cause) ? device->causes_ns[cause] : 0;
	if (left_ns < own_ns)
		gain.span_ns = (int64_t)((double)gain.span_ns * (double)left_ns / (double)own_ns);
	gain.span_ns = hb_min(gain.span_ns, device->free_ns);
	if (device->steps.nr > 0)
		gain.steps_ns =
			(int64_t)((double)gain.span_ns * (double)hb_range_ns(device->timed_steps) /
				  (double)device->span_ns);
	return gain;
}

static int add_own_work(const struct pricer *pricer)
{
	struct candidate largest = { .account = HB_NONE };
	bool has_finding = pricer->candidates.nr > 0;

	for (uint32_t i = 0; i < pricer->ledger->accounts.nr; i++) {
		const struct hb_account *account = &pricer->ledger->accounts.items[i];

		if (!hb_is_own_work(account->key.cause) || hb_is_removable(&account->key) ||
		    (account->key.cause == HB_CAUSE_DEVICE_WAIT &&
		     hb_account_weight_ns(account) < pricer->device->span_ns / DEVICE_WAIT_DIVISOR))
			continue;

		struct candidate candidate = { .account = i,
					       .gain = price_own_work(pricer, account) };
		if (candidate.gain.span_ns >= pricer->least_ns) {
			HB_TRY(add_finding(pricer, candidate));
			has_finding = true;
		} else if (account->key.cause != HB_CAUSE_LAUNCH &&
			   candidate.gain.span_ns > largest.gain.span_ns) {
			largest = candidate;
		}
	}
	/* Free spread thinly over many ops still deserves its largest name. */
	if (!has_finding && largest.account != HB_NONE && hb_is_host_bound(pricer->device))
		return add_finding(pricer, largest);
	return 0;
}

/* For peers, the largest few fixes are each a variant. */
static int variant_of(const struct pricer *pricer, const struct candidate *candidate)
{
	int variant = HB_AS_RECORDED + 1;

	HB_EACH(other, &pricer->candidates)
		variant += other->gain.span_ns > candidate->gain.span_ns ||
			   (other->gain.span_ns == candidate->gain.span_ns && other < candidate);
	return variant < HB_ALL_FIXED ? variant : 0;
}

static int add_ties(struct pricer *pricer, const struct hb_walk *walk)
{
	hb_replay_free(pricer->replay);
	pricer->replay = NULL;
	HB_TRY(hb_replay_new(walk, pricer->device,
			     pricer->candidates.nr > 0 ? pricer->ledger : NULL, true,
			     &pricer->replay));

	/* That may have opened accounts, which belong to no finding. */
	free(pricer->is_fixed);
	pricer->is_fixed = calloc(pricer->ledger->accounts.nr + 1, sizeof(bool));
	if (!pricer->is_fixed)
		return -ENOMEM;
	for (int variant = HB_AS_RECORDED; variant <= HB_ALL_FIXED; variant++) {
		bool is_used = variant == HB_AS_RECORDED;

		HB_EACH(candidate, &pricer->candidates) {
			bool is_fixed = variant == HB_ALL_FIXED ||
					(variant != HB_AS_RECORDED &&
					 variant == variant_of(pricer, candidate));

			set_fixed(pricer, candidate, is_fixed);
			is_used |= is_fixed;
		}
		/* A lone fix is all of them. */
		if (is_used && (pricer->candidates.nr > 1 || variant % HB_ALL_FIXED == 0))
			HB_TRY(hb_replay_add_ties(pricer->replay, pricer->is_fixed, variant,
						  pricer->device));
	}
	return 0;
}

static int price(struct pricer *pricer)
{
	pricer->device->replayed_span_ns =
		pricer->device->span_ns - hb_replay_run(pricer->replay, pricer->is_fixed).span_ns;
	HB_TRY(hb_pool_accounts(pricer->ledger, pricer->least_ns));
	HB_TRY(try_alone(pricer));
	try_together(pricer);
	find_hidden_gains(pricer);
	HB_EACH(candidate, &pricer->candidates) {
		HB_TRY(add_finding(pricer, *candidate));
		HB_LAST(&pricer->report->findings)->variant =
			pricer->candidates.nr > 1 ? variant_of(pricer, candidate) : HB_ALL_FIXED;
	}
	return add_own_work(pricer);
}

static int price_cure(struct pricer *pricer, const struct hb_cure *cure)
{
	const struct hb_account *accounts = pricer->ledger->accounts.items;

	for (size_t i = 0; i < pricer->ledger->accounts.nr; i++) {
		const struct hb_charge_key *key = &accounts[i].key;

		pricer->is_fixed[i] =
			key->cause == HB_CAUSE_PREEMPTED ||
			(key->cause == HB_CAUSE_INTERRUPT &&
			 cure->ends(cure->context, key->victim.thread, HB_NONE, key->interrupt));
	}
	/* Threads of one name share an account, which goes only if all of them do. */
	HB_EACH(share, &pricer->ledger->culprits.rows) {
		const struct hb_charge_key *key = &accounts[share->account].key;

		if (key->cause == HB_CAUSE_PREEMPTED &&
		    !cure->ends(cure->context, key->victim.thread, share->holder, HB_NONE))
			pricer->is_fixed[share->account] = false;
	}
	pricer->device->gain = replay(pricer);
	return 0;
}

int hb_price_accounts(const struct hb_walk *walk, struct hb_ledger *ledger,
		      const struct hb_cure *cure, struct hb_report *report)
{
	struct hb_device_report *device = HB_LAST(&report->devices);
	struct pricer pricer = { .ledger = ledger,
				 .activities = walk->activities,
				 .report = report,
				 .device = device,
				 .least_ns = least_gain_ns(device) };

	HB_TRY(hb_replay_new(walk, device, ledger, false, &pricer.replay));
	pricer.is_fixed = calloc(ledger->accounts.nr + 1, sizeof(bool));

	int status = !pricer.is_fixed ? -ENOMEM : cure ? price_cure(&pricer, cure) : price(&pricer);
	if (status == 0 && report->for_peers && hb_has_peers(device))
		status = add_ties(&pricer, walk);
	free(pricer.is_fixed);
	hb_replay_free(pricer.replay);
	free(pricer.candidates.items);
	return status;
}
