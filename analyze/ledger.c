#include "analyze/ledger.h"

static void free_shares(struct hb_shares *shares)
{
	free(shares->rows.items);
	hb_map_free(&shares->row_by_key);
}

void hb_ledger_free(struct hb_ledger *ledger)
{
	free(ledger->accounts.items);
	hb_map_free(&ledger->account_by_hash);
	free_shares(&ledger->culprits);
	free_shares(&ledger->ops);
	free(ledger->open_accounts.items);
	free(ledger->open_hops.items);
}

int hb_ledger_account(struct hb_ledger *ledger, const struct hb_charge_key *key, uint32_t *out)
{
	_Static_assert(sizeof(*key) == 8 * sizeof(uint32_t), "keys are compared as bytes");
	uint64_t hash =
		hb_hash_u64(((uint64_t)key->cause << 32 | key->victim.thread) * 31 +
			    key->victim.lane) ^
		((uint64_t)(key->culprit_name ^ key->work ^ key->op) << 32 | key->interrupt);

	for (; (*out = hb_map_get(&ledger->account_by_hash, hash)) != HB_NONE; hash++) {
		if (memcmp(&ledger->accounts.items[*out].key, key, sizeof(*key)) == 0)
			return 0;
	}
	*out = (uint32_t)ledger->accounts.nr;
	HB_TRY(HB_PUSH(&ledger->accounts,
		       (struct hb_account){ .key = *key, .culprit_lane = HB_NONE, .pool = *out }));
	return hb_map_put(&ledger->account_by_hash, hash, *out);
}

static int add_share(struct hb_shares *shares, struct hb_share share)
{
	uint64_t key = (uint64_t)share.account << 32 | share.holder;
	uint32_t index = hb_map_get(&shares->row_by_key, key);

	if (index != HB_NONE) {
		shares->rows.items[index].ns += share.ns;
		return 0;
	}
	HB_TRY(HB_PUSH(&shares->rows, share));
	return hb_map_put(&shares->row_by_key, key, (uint32_t)shares->rows.nr - 1);
}

static const char *op_of(const struct hb_ledger *ledger, const struct hb_charge *charge)
{
	return charge->op ? hb_names_text(&ledger->profile->names, charge->op) : NULL;
}

static const char *name_of(const struct hb_ledger *ledger, struct hb_actor actor)
{
	return hb_party_of(ledger->job, ledger->profile, actor).name;
}

static const char *culprit_of(const struct hb_ledger *ledger, const struct hb_charge *charge)
{
	const struct hb_trace *trace = ledger->job->trace;

	if (charge->key.interrupt != HB_NONE)
		return hb_names_text(&trace->names,
				     trace->interrupts.items[charge->key.interrupt].name);
	return charge->key.work ? hb_names_text(&trace->names, charge->key.work)
				: name_of(ledger, charge->culprit);
}

static int add_hop(struct hb_ledger *ledger, const struct hb_charge *charge,
		   const struct hb_chain *chain)
{
	const struct hb_charge_key *key = &charge->key;
	bool is_on_device = chain->length == 0 ||
			    (key->victim.lane == HB_NONE && key->victim.thread == HB_NONE);
	struct hb_actor holder = is_on_device ? HB_NO_ACTOR : chain->actors[chain->length - 1];
	struct hb_hop *later = ledger->open_hops.nr > 0 ? HB_LAST(&ledger->open_hops) : NULL;
	struct hb_hop hop = { .range = charge->range,
			      .cause = key->cause,
			      .lane = holder.lane,
			      .thread = holder.thread,
			      .victim = name_of(ledger, key->victim),
			      .culprit = culprit_of(ledger, charge),
			      .op = op_of(ledger, charge),
			      .cpu = charge->cpu };

	if (later && later->cause == hop.cause && later->lane == hop.lane &&
	    later->thread == hop.thread && later->victim == hop.victim &&
	    later->culprit == hop.culprit && later->op == hop.op && later->cpu == hop.cpu) {
		later->range.start_ns = hop.range.start_ns;
		return 0;
	}
	return HB_PUSH(&ledger->open_hops, hop);
}

static void add_to_tally(struct hb_tally *tally, const struct hb_charge *charge,
			 const struct hb_chain *chain)
{
	bool is_new = tally->count == 0 || tally->last_episode != charge->episode;

	if (!is_new && tally->episode_range.start_ns == charge->range.end_ns)
		tally->episode_range.start_ns = charge->range.start_ns;
	else
		tally->episode_range = charge->range;
	tally->count += is_new;
	tally->last_episode = charge->episode;
	tally->total_ns += hb_range_ns(charge->range);
	if (hb_range_ns(tally->episode_range) > hb_range_ns(tally->worst)) {
		tally->worst = tally->episode_range;
		tally->worst_chain = *chain;
	}
}

static int add_to_bubble(struct hb_ledger *ledger, uint32_t index, const struct hb_charge *charge)
{
	struct hb_account *account = &ledger->accounts.items[index];
	bool is_first = account->open_ns == 0;

	if (is_first || hb_range_ns(charge->range) > hb_range_ns(account->longest_open.range))
		account->longest_open = *charge;
	account->open_ns += hb_range_ns(charge->range);
	return is_first ? HB_PUSH(&ledger->open_accounts, index) : 0;
}

/* Delays on the way to a CPU have nothing to do with the op that they fall in. */
static bool has_op_shares(enum hb_cause cause)
{
	return cause >= HB_CAUSE_LOCK && cause <= HB_CAUSE_GC && !hb_is_split_by_op(cause);
}

int hb_ledger_charge(struct hb_ledger *ledger, enum hb_book book, const struct hb_charge *charge,
		     const struct hb_chain *chain)
{
	int64_t ns = hb_range_ns(charge->range);
	uint32_t index;

	HB_TRY(hb_ledger_account(ledger, &charge->key, &index));

	struct hb_account *account = &ledger->accounts.items[index];
	add_to_tally(&account->books[book], charge, chain);
	if (charge->cpu != HB_UNKNOWN_CPU)
		hb_cpuset_add(&account->cpus, charge->cpu);
	if (charge->culprit.lane != HB_NONE)
		account->culprit_lane = charge->culprit.lane;
	if (charge->culprit.thread != HB_NONE)
		HB_TRY(add_share(&ledger->culprits,
				 (struct hb_share){ index, charge->culprit.thread, ns }));
	if (has_op_shares(charge->key.cause))
		HB_TRY(add_share(&ledger->ops, (struct hb_share){ index, charge->op, ns }));
	if (book != HB_BOOK_BUBBLES)
		return 0;
	if (ledger->keeps_hops)
		HB_TRY(add_hop(ledger, charge, chain));
	return add_to_bubble(ledger, index, charge);
}

void hb_note_bubble_share(struct hb_account *account, struct hb_bubble_share share)
{
	for (size_t i = 0; i < HB_MAX_WORST_BUBBLES; i++) {
		struct hb_bubble_share held = account->worst_bubbles[i];

		if (share.ns > held.ns) {
			account->worst_bubbles[i] = share;
			share = held;
		}
	}
}

static void name_bubble(const struct hb_ledger *ledger, struct hb_bubble *bubble)
{
	int64_t causes_ns[HB_NR_CAUSES] = { 0 };
	const struct hb_account *leader = NULL;

	HB_EACH(index, &ledger->open_accounts)
		causes_ns[ledger->accounts.items[*index].key.cause] +=
			ledger->accounts.items[*index].open_ns;
	HB_EACH(index, &ledger->open_accounts) {
		const struct hb_account *account = &ledger->accounts.items[*index];
		enum hb_cause cause = account->key.cause;

		if (!leader || causes_ns[cause] > causes_ns[leader->key.cause] ||
		    (cause == leader->key.cause && account->open_ns > leader->open_ns))
			leader = account;
	}
	bubble->cause = leader ? leader->key.cause : HB_CAUSE_UNKNOWN;
	if (!leader)
		return;
	bubble->cause_ns = causes_ns[bubble->cause];
	bubble->victim = name_of(ledger, leader->key.victim);
	bubble->culprit = culprit_of(ledger, &leader->longest_open);
	bubble->op = op_of(ledger, &leader->longest_open);
}

int hb_ledger_close_bubble(struct hb_ledger *ledger, struct hb_device_report *device,
			   uint32_t bubble)
{
	name_bubble(ledger, &device->bubbles.items[bubble]);
	HB_EACH(index, &ledger->open_accounts) {
		struct hb_account *account = &ledger->accounts.items[*index];

		device->causes_ns[account->key.cause] += account->open_ns;
		if (account->key.cause == HB_CAUSE_UNKNOWN)
			device->unknown_ns[account->key.blind_spot] += account->open_ns;
		hb_note_bubble_share(account, (struct hb_bubble_share){ bubble, account->open_ns });
		account->open_ns = 0;
	}
	ledger->open_accounts.nr = 0;

	device->bubbles.items[bubble].first_hop = (uint32_t)device->hops.nr;
	device->bubbles.items[bubble].nr_hops = (uint32_t)ledger->open_hops.nr;
	for (; ledger->open_hops.nr > 0; ledger->open_hops.nr--)
		HB_TRY(HB_PUSH(&device->hops, *HB_LAST(&ledger->open_hops)));
	return 0;
}
