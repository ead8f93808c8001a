#include "analyze/ledger.h"

struct account {
	struct hb_charge_key key;
	int64_t total_ns;
	int64_t count;
	int64_t last_episode;
	struct hb_range episode_range; /* the run of adjoining charges that ends the account */
	struct hb_range worst;
	struct hb_chain worst_chain;
	struct hb_cpuset cpus;
	uint64_t bubble_number; /* of the bubble that bubble_ns is for */
	int64_t bubble_ns;
	uint32_t pooled_into; /* valid once count is 0 */
	size_t nr_pooled;
};

struct share {
	uint32_t account;
	uint32_t culprit;
	int64_t ns;
};

struct hb_ledger {
	const struct hb_job *job;
	const struct hb_profile *profile;
	HB_VEC(struct account) accounts;
	struct hb_map account_by_hash;
	HB_VEC(struct share) shares;
	struct hb_map share_by_key;

	uint64_t bubble_number;
	int64_t bubble_causes_ns[HB_NR_CAUSES];
	uint32_t bubble_leaders[HB_NR_CAUSES]; /* valid where the cause has time */
	struct hb_device_report *drawn;	       /* gets the hops; may be NULL */
	HB_VEC(struct hb_hop) hops;	       /* of the open bubble, latest first */
};

struct hb_ledger *hb_ledger_new(const struct hb_job *job, const struct hb_profile *profile)
{
	struct hb_ledger *ledger = calloc(1, sizeof(*ledger));

	if (ledger) {
		ledger->job = job;
		ledger->profile = profile;
	}
	return ledger;
}

void hb_ledger_free(struct hb_ledger *ledger)
{
	if (!ledger)
		return;
	free(ledger->accounts.items);
	free(ledger->shares.items);
	free(ledger->hops.items);
	hb_map_free(&ledger->account_by_hash);
	hb_map_free(&ledger->share_by_key);
	free(ledger);
}

static int find_account(struct hb_ledger *ledger, const struct hb_charge_key *key, uint32_t *out)
{
	_Static_assert(sizeof(*key) == 7 * sizeof(uint32_t), "keys are compared as bytes");
	uint64_t hash =
		hb_hash_u64(((uint64_t)key->cause << 32 | key->victim.thread) * 31 +
			    key->victim.lane) ^
		((uint64_t)(key->culprit_name ^ key->work ^ key->op) << 32 | key->interrupt);

	for (; (*out = hb_map_get(&ledger->account_by_hash, hash)) != HB_NONE; hash++) {
		if (memcmp(&ledger->accounts.items[*out].key, key, sizeof(*key)) == 0)
			return 0;
	}
	*out = (uint32_t)ledger->accounts.nr;
	HB_TRY(HB_PUSH(&ledger->accounts, (struct account){ .key = *key }));
	return hb_map_put(&ledger->account_by_hash, hash, *out);
}

static int add_share(struct hb_ledger *ledger, struct share share)
{
	uint64_t key = (uint64_t)share.account << 32 | share.culprit;
	uint32_t index = hb_map_get(&ledger->share_by_key, key);

	if (index != HB_NONE) {
		ledger->shares.items[index].ns += share.ns;
		return 0;
	}
	HB_TRY(HB_PUSH(&ledger->shares, share));
	return hb_map_put(&ledger->share_by_key, key, (uint32_t)ledger->shares.nr - 1);
}

static void add_to_bubble(struct hb_ledger *ledger, uint32_t index, int64_t ns)
{
	struct account *account = &ledger->accounts.items[index];
	enum hb_cause cause = account->key.cause;

	if (account->bubble_number != ledger->bubble_number)
		account->bubble_ns = 0;
	account->bubble_number = ledger->bubble_number;
	account->bubble_ns += ns;
	if (ledger->bubble_causes_ns[cause] == 0 ||
	    account->bubble_ns > ledger->accounts.items[ledger->bubble_leaders[cause]].bubble_ns)
		ledger->bubble_leaders[cause] = index;
	ledger->bubble_causes_ns[cause] += ns;
}

static const char *op_of(const struct hb_ledger *ledger, const struct hb_charge_key *key)
{
	return key->op ? hb_names_text(&ledger->profile->names, key->op) : NULL;
}

static const char *culprit_name_of(const struct hb_ledger *ledger, const struct hb_charge_key *key)
{
	const struct hb_trace *trace = ledger->job->trace;
	hb_name name = key->work ? key->work : key->culprit_name;

	if (key->interrupt != HB_NONE)
		name = trace->interrupts.items[key->interrupt].name;
	return name ? hb_names_text(&trace->names, name) : NULL;
}

void hb_ledger_keep_hops(struct hb_ledger *ledger, struct hb_device_report *device)
{
	ledger->drawn = device;
}

static int add_hop(struct hb_ledger *ledger, const struct hb_charge *charge,
		   const struct hb_chain *chain)
{
	const struct hb_charge_key *key = &charge->key;
	bool is_on_device = key->victim.lane == HB_NONE && key->victim.thread == HB_NONE;
	struct hb_actor holder = is_on_device ? key->victim : chain->actors[chain->length - 1];
	struct hb_hop *later = ledger->hops.nr > 0 ? HB_LAST(&ledger->hops) : NULL;
	struct hb_hop hop = { charge->range,
			      key->cause,
			      holder.lane,
			      holder.thread,
			      hb_party_of(ledger->job, ledger->profile, key->victim).name,
			      culprit_name_of(ledger, key),
			      op_of(ledger, key),
			      charge->cpu };

	if (later && later->cause == hop.cause && later->lane == hop.lane &&
	    later->thread == hop.thread && later->victim == hop.victim &&
	    later->culprit == hop.culprit && later->op == hop.op && later->cpu == hop.cpu) {
		later->range.start_ns = hop.range.start_ns;
		return 0;
	}
	/* So that closing the bubble cannot fail. */
	HB_TRY(HB_RESERVE(&ledger->drawn->hops, ledger->drawn->hops.nr + ledger->hops.nr + 1));
	return HB_PUSH(&ledger->hops, hop);
}

int hb_ledger_charge(struct hb_ledger *ledger, const struct hb_charge *charge,
		     const struct hb_chain *chain)
{
	int64_t ns = hb_range_ns(charge->range);
	uint32_t index;

	if (ns <= 0)
		return 0;
	if (ledger->drawn)
		HB_TRY(add_hop(ledger, charge, chain));
	HB_TRY(find_account(ledger, &charge->key, &index));

	struct account *account = &ledger->accounts.items[index];
	if (account->count == 0 || account->last_episode != charge->episode) {
		account->count++;
		account->episode_range = charge->range;
	} else if (account->episode_range.start_ns == charge->range.end_ns) {
		account->episode_range.start_ns = charge->range.start_ns;
	} else {
		account->episode_range = charge->range;
	}
	account->last_episode = charge->episode;
	account->total_ns += ns;
	if (hb_range_ns(account->episode_range) > hb_range_ns(account->worst)) {
		account->worst = account->episode_range;
		account->worst_chain = *chain;
	}
	if (charge->cpu != HB_UNKNOWN_CPU)
		hb_cpuset_add(&account->cpus, charge->cpu);
	add_to_bubble(ledger, index, ns);
	return charge->culprit == HB_NONE
		       ? 0
		       : add_share(ledger, (struct share){ index, charge->culprit, ns });
}

void hb_ledger_close_bubble(struct hb_ledger *ledger, struct hb_bubble *bubble,
			    int64_t causes_ns[HB_NR_CAUSES])
{
	bubble->first_hop = ledger->drawn ? (uint32_t)ledger->drawn->hops.nr : 0;
	bubble->nr_hops = (uint32_t)ledger->hops.nr;
	while (ledger->drawn && ledger->hops.nr > 0)
		ledger->drawn->hops.items[ledger->drawn->hops.nr++] =
			ledger->hops.items[--ledger->hops.nr];
	bubble->cause = HB_CAUSE_UNKNOWN;
	for (int cause = 0; cause < HB_NR_CAUSES; cause++) {
		int64_t ns = ledger->bubble_causes_ns[cause];

		if (ns > bubble->cause_ns) {
			bubble->cause = cause;
			bubble->cause_ns = ns;
		}
		causes_ns[cause] += ns;
		ledger->bubble_causes_ns[cause] = 0;
	}
	ledger->bubble_number++;
	if (bubble->cause_ns == 0)
		return;

	const struct hb_charge_key *key =
		&ledger->accounts.items[ledger->bubble_leaders[bubble->cause]].key;
	bubble->victim = hb_party_of(ledger->job, ledger->profile, key->victim).name;
	bubble->culprit = culprit_name_of(ledger, key);
	bubble->op = op_of(ledger, key);
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left;
	const struct share *b = right;

	if (a->account != b->account)
		return hb_compare(a->account, b->account);
	return a->ns != b->ns ? hb_compare(b->ns, a->ns) : hb_compare(a->culprit, b->culprit);
}

static struct hb_party culprit_of(const struct hb_ledger *ledger, const struct hb_charge_key *key,
				  uint32_t thread)
{
	struct hb_party party =
		hb_party_of(ledger->job, NULL, (struct hb_actor){ HB_NONE, thread });

	if (key->work)
		party.work = culprit_name_of(ledger, key);
	if (key->interrupt != HB_NONE) {
		const struct hb_trace *trace = ledger->job->trace;
		const struct hb_interrupt *interrupt = &trace->interrupts.items[key->interrupt];

		party.name = hb_names_text(&trace->names, interrupt->name);
		party.interrupt = key->interrupt;
		if (interrupt->kind == HB_INTERRUPT_DEVICE)
			party.irq = interrupt->number;
	}
	return party;
}

static int add_finding(const struct hb_ledger *ledger, const struct account *account,
		       uint32_t device, const struct share *shares, size_t nr_shares,
		       struct hb_report *report)
{
	const struct hb_charge_key *key = &account->key;

	HB_TRY(HB_PUSH(
		&report->findings,
		(struct hb_finding){
			.cause = key->cause,
			.device = device,
			.victim = hb_party_of(ledger->job, ledger->profile, key->victim),
			.culprit = culprit_of(ledger, key, nr_shares ? shares[0].culprit : HB_NONE),
			.nr_other_culprits = account->nr_pooled,
			.op = op_of(ledger, key),
			.cpus = account->cpus,
			.count = account->count,
			.cost_ns = account->total_ns,
			.worst = account->worst,
		}));

	struct hb_finding *finding = HB_LAST(&report->findings);
	for (size_t i = 0; finding->victim.name && i < account->worst_chain.length; i++) {
		struct hb_actor actor = account->worst_chain.actors[i];

		finding->chain[finding->chain_length++] =
			hb_party_of(ledger->job, ledger->profile, actor);
		if (actor.lane == key->victim.lane && actor.thread == key->victim.thread)
			break;
	}
	/* A pool's key is that of its first member, which may not be its costliest. */
	if (account->nr_pooled > 0)
		finding->culprit.work = NULL;
	for (size_t i = 0; i < nr_shares; i++)
		HB_TRY(HB_PUSH(&finding->culprit_threads, shares[i].culprit));
	return 0;
}

static bool is_small_preemption(const struct account *account, int64_t least_ns)
{
	return account->key.cause == HB_CAUSE_PREEMPTED && account->count > 0 &&
	       account->total_ns < least_ns;
}

static void pool(struct account *into, uint32_t into_index, struct account *small)
{
	into->total_ns += small->total_ns;
	into->count += small->count;
	into->cpus = hb_cpuset_or(&into->cpus, &small->cpus);
	into->nr_pooled += 1 + small->nr_pooled;
	if (hb_range_ns(small->worst) > hb_range_ns(into->worst)) {
		into->worst = small->worst;
		into->worst_chain = small->worst_chain;
	}
	small->total_ns = small->count = 0;
	small->pooled_into = into_index;
}

/* Sixteen driver threads can each cost a victim little, and together a lot. */
static int pool_small_preemptions(struct hb_ledger *ledger, int64_t least_ns)
{
	struct account *accounts = ledger->accounts.items;
	struct hb_map pool_by_victim = { 0 };
	int status = 0;

	for (uint32_t i = 0; status == 0 && i < ledger->accounts.nr; i++) {
		uint32_t into = hb_map_get(&pool_by_victim, accounts[i].key.victim.thread);

		if (!is_small_preemption(&accounts[i], least_ns))
			continue;
		if (into == HB_NONE)
			status = hb_map_put(&pool_by_victim, accounts[i].key.victim.thread, i);
		else
			pool(&accounts[into], into, &accounts[i]);
	}
	hb_map_free(&pool_by_victim);
	HB_EACH(share, &ledger->shares) {
		if (accounts[share->account].count == 0)
			share->account = accounts[share->account].pooled_into;
	}
	return status;
}

int hb_ledger_report(struct hb_ledger *ledger, uint32_t device, int64_t least_ns,
		     struct hb_report *report)
{
	size_t next_share = 0;

	HB_TRY(pool_small_preemptions(ledger, least_ns));
	HB_SORT(&ledger->shares, compare_shares);
	hb_map_free(&ledger->share_by_key);
	for (uint32_t i = 0; i < ledger->accounts.nr; i++) {
		const struct account *account = &ledger->accounts.items[i];
		size_t first_share = next_share;

		while (next_share < ledger->shares.nr &&
		       ledger->shares.items[next_share].account == i)
			next_share++;
		if (account->count > 0 && account->total_ns >= least_ns &&
		    hb_cause_has_remedy(account->key.cause))
			HB_TRY(add_finding(ledger, account, device,
					   next_share > first_share
						   ? &ledger->shares.items[first_share]
						   : NULL,
					   next_share - first_share, report));
	}
	return 0;
}

int64_t hb_ledger_largest_own_ns(const struct hb_ledger *ledger)
{
	int64_t largest_ns = 0;

	HB_EACH(account, &ledger->accounts) {
		if (account->key.cause == HB_CAUSE_HOST ||
		    account->key.cause == HB_CAUSE_HOST_COMPUTE)
			largest_ns = hb_max(largest_ns, account->total_ns);
	}
	return largest_ns > 0 ? largest_ns : INT64_MAX;
}
