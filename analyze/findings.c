#include "analyze/findings.h"
#include "analyze/sleeps.h"
#include "analyze/spawner.h"

/* Each costs a replay, and a job may give every synchronise a name of its own. */
#define MAX_LONE_HOLDS 32

/* A quota stops all of the job's threads at once, and churn is two of them waking each other. */
static bool strikes_the_job(const struct hb_charge_key *key)
{
	return key->cause == HB_CAUSE_THROTTLED ||
	       (key->cause == HB_CAUSE_WAKEUP && key->victim.lane != HB_NONE);
}

/* Sixteen driver threads can each cost a victim little, and together a lot. */
static bool may_be_pooled(const struct hb_ledger *ledger, const struct hb_account *account,
			  int64_t least_ns)
{
	const struct hb_charge_key *key = &account->key;

	if (strikes_the_job(key))
		return true;
	return hb_account_weight_ns(account) < least_ns && hb_account_weight_ns(account) > 0 &&
	       (key->cause == HB_CAUSE_PREEMPTED ||
		(key->cause == HB_CAUSE_INTERRUPT &&
		 !hb_is_cpu_local(ledger->job->trace, key->interrupt)));
}

/* Equal for accounts that belong together. */
static uint64_t pool_key(const struct hb_charge_key *key)
{
	bool is_by_lane = key->victim.thread == HB_NONE;
	uint64_t victim =
		(uint64_t)is_by_lane << 32 | (is_by_lane ? key->victim.lane : key->victim.thread);

	return (uint64_t)key->cause << 33 | (strikes_the_job(key) ? HB_NONE : victim);
}

static void merge_bubble_share(struct hb_account *into, struct hb_bubble_share share)
{
	for (size_t i = 0; i < HB_MAX_WORST_BUBBLES; i++) {
		if (into->worst_bubbles[i].ns > 0 && into->worst_bubbles[i].bubble == share.bubble)
			return;
	}
	hb_note_bubble_share(into, share);
}

static void merge(struct hb_account *into, const struct hb_account *small)
{
	for (int book = 0; book < HB_NR_BOOKS; book++) {
		struct hb_tally *sum = &into->books[book];
		const struct hb_tally *part = &small->books[book];

		sum->total_ns += part->total_ns;
		sum->count += part->count;
		if (small->key.victim.thread == into->key.victim.thread &&
		    hb_range_ns(part->worst) > hb_range_ns(sum->worst)) {
			sum->worst = part->worst;
			sum->worst_chain = part->worst_chain;
		}
	}
	for (size_t i = 0; i < HB_MAX_WORST_BUBBLES; i++)
		merge_bubble_share(into, small->worst_bubbles[i]);
	into->cpus = hb_cpuset_or(&into->cpus, &small->cpus);
	into->nr_pooled += !strikes_the_job(&small->key);
}

static int compare_holders(const void *left, const void *right)
{
	const struct hb_share *a = left;
	const struct hb_share *b = right;

	return a->account != b->account ? hb_compare(a->account, b->account)
					: hb_compare(a->holder, b->holder);
}

static int compare_sizes(const void *left, const void *right)
{
	const struct hb_share *a = left;
	const struct hb_share *b = right;

	return a->ns != b->ns ? hb_compare(b->ns, a->ns) : compare_holders(a, b);
}

/* Leaves one row for each pool and holder, the largest first. */
static void pool_shares(const struct hb_ledger *ledger, struct hb_shares *shares)
{
	struct hb_share *rows = shares->rows.items;
	size_t nr_kept = 0;

	HB_EACH(row, &shares->rows)
		row->account = ledger->accounts.items[row->account].pool;
	HB_SORT(&shares->rows, compare_holders);
	HB_EACH(row, &shares->rows) {
		if (nr_kept > 0 && compare_holders(&rows[nr_kept - 1], row) == 0)
			rows[nr_kept - 1].ns += row->ns;
		else
			rows[nr_kept++] = *row;
	}
	shares->rows.nr = nr_kept;
	HB_SORT(&shares->rows, compare_sizes);
}

/* Points each marked account at the heaviest of those that it belongs with. */
static int choose_pools(struct hb_ledger *ledger, struct hb_map *heaviest_by_key)
{
	struct hb_account *accounts = ledger->accounts.items;

	for (uint32_t i = 0; i < ledger->accounts.nr; i++) {
		uint64_t key = pool_key(&accounts[i].key);
		uint32_t heaviest = hb_map_get(heaviest_by_key, key);

		if (accounts[i].pool == HB_NONE &&
		    (heaviest == HB_NONE || hb_account_weight_ns(&accounts[i]) >
						    hb_account_weight_ns(&accounts[heaviest])))
			HB_TRY(hb_map_put(heaviest_by_key, key, i));
	}
	HB_EACH(account, &ledger->accounts) {
		if (account->pool == HB_NONE)
			account->pool = hb_map_get(heaviest_by_key, pool_key(&account->key));
	}
	return 0;
}

static bool is_light_hold(const struct hb_account *account, int64_t least_ns)
{
	return hb_holds_host(account) && hb_account_weight_ns(account) < least_ns;
}

/* Marks for pooling all but those that held the host longest. */
static void thin_out_holds(struct hb_ledger *ledger, int64_t least_ns)
{
	HB_EACH(account, &ledger->accounts) {
		if (is_light_hold(account, least_ns))
			account->pool = HB_NONE;
	}
	for (int nr_lone = 0; nr_lone < MAX_LONE_HOLDS; nr_lone++) {
		struct hb_account *longest = NULL;

		HB_EACH(account, &ledger->accounts) {
			if (account->pool == HB_NONE &&
			    (!longest || account->books[HB_BOOK_HOLDS].total_ns >
						 longest->books[HB_BOOK_HOLDS].total_ns))
				longest = account;
		}
		if (!longest)
			return;
		longest->pool = (uint32_t)(longest - ledger->accounts.items);
	}
}

int hb_pool_accounts(struct hb_ledger *ledger, int64_t least_ns)
{
	struct hb_account *accounts = ledger->accounts.items;
	struct hb_map heaviest_by_key = { 0 };

	thin_out_holds(ledger, least_ns);
	HB_EACH(account, &ledger->accounts) {
		if (may_be_pooled(ledger, account, least_ns))
			account->pool = HB_NONE;
	}

	int status = choose_pools(ledger, &heaviest_by_key);
	hb_map_free(&heaviest_by_key);
	HB_TRY(status);
	for (uint32_t i = 0; i < ledger->accounts.nr; i++) {
		if (accounts[i].pool != i)
			merge(&accounts[accounts[i].pool], &accounts[i]);
	}
	pool_shares(ledger, &ledger->culprits);
	pool_shares(ledger, &ledger->ops);
	return 0;
}

static int name_culprit(const struct hb_ledger *ledger, uint32_t index, struct hb_finding *finding)
{
	const struct hb_account *account = &ledger->accounts.items[index];
	const struct hb_trace *trace = ledger->job->trace;
	struct hb_actor actor = { account->culprit_lane, HB_NONE };

	HB_EACH(share, &ledger->culprits.rows) {
		if (share->account == index)
			HB_TRY(HB_PUSH(&finding->culprit_threads, share->holder));
	}
	HB_EACH(member, &ledger->accounts) {
		if (member->pool == index && member->key.interrupt != HB_NONE)
			HB_TRY(HB_PUSH(&finding->culprit_interrupts, member->key.interrupt));
	}
	if (finding->culprit_threads.nr > 0)
		actor.thread = finding->culprit_threads.items[0];
	else if (actor.lane != HB_NONE)
		actor.thread = ledger->profile->lanes.items[actor.lane].thread;
	finding->culprit = hb_party_of(ledger->job, ledger->profile, actor);
	if (account->key.work && actor.thread != HB_NONE &&
	    hb_is_kernel_thread(trace, actor.thread))
		finding->culprit.work = hb_names_text(&trace->names, account->key.work);
	if (account->key.interrupt != HB_NONE) {
		const struct hb_interrupt *interrupt =
			&trace->interrupts.items[account->key.interrupt];

		finding->culprit.name = hb_names_text(&trace->names, interrupt->name);
		finding->culprit.interrupt = account->key.interrupt;
		if (interrupt->kind == HB_INTERRUPT_DEVICE)
			finding->culprit.irq = interrupt->number;
	}
	return 0;
}

static void name_op(const struct hb_ledger *ledger, uint32_t index, struct hb_finding *finding)
{
	struct hb_share largest = { .holder = ledger->accounts.items[index].key.op };
	int64_t total_ns = 0;

	HB_EACH(share, &ledger->ops.rows) {
		if (share->account == index && total_ns == 0)
			largest = *share;
		total_ns += share->account == index ? share->ns : 0;
	}
	finding->has_many_ops = largest.ns < total_ns / 2 ||
				(largest.holder && hb_holds_host(&ledger->accounts.items[index]) &&
				 ledger->accounts.items[index].nr_pooled > 0);
	if (largest.holder && !finding->has_many_ops)
		finding->op = hb_names_text(&ledger->profile->names, largest.holder);
}

/* It ends at the victim; a worker or lock holder beyond that is the culprit. */
static void name_chain(const struct hb_ledger *ledger, const struct hb_charge_key *key,
		       const struct hb_chain *chain, struct hb_finding *finding)
{
	for (size_t i = 0; i < chain->length; i++) {
		if (chain->actors[i].lane == key->victim.lane &&
		    chain->actors[i].thread == key->victim.thread) {
			finding->chain_length = i + 1;
			break;
		}
	}
	for (size_t i = 0; i < finding->chain_length; i++)
		finding->chain[i] = hb_party_of(ledger->job, ledger->profile, chain->actors[i]);
	if (finding->chain_length == 0 && finding->victim.name)
		finding->chain[finding->chain_length++] = finding->victim;
}

static void add_trace_facts(const struct hb_ledger *ledger, struct hb_finding *finding)
{
	const struct hb_job *job = ledger->job;
	uint32_t member = finding->cause == HB_CAUSE_THROTTLED ? finding->victim.thread
							       : finding->culprit.thread;

	if (member != HB_NONE && job->trace->threads.items[member].inherited)
		finding->cgroup = job->trace->threads.items[member].inherited->cgroup;
	if (finding->cause == HB_CAUSE_PREEMPTED && hb_is_short_lived(job->trace, finding))
		finding->parent = hb_party_of(
			job, NULL,
			(struct hb_actor){ HB_NONE, hb_find_spawner(job->trace, finding) });
	if (finding->cause == HB_CAUSE_WAKEUP && finding->victim.thread != HB_NONE)
		finding->sleeps_per_s = hb_sleeps_per_s(job, finding->victim.thread,
							ledger->profile ? ledger->profile->range
									: job->trace->range);
}

int hb_add_finding(const struct hb_ledger *ledger, uint32_t index, uint32_t device,
		   struct hb_report *report)
{
	const struct hb_account *account = &ledger->accounts.items[index];
	const struct hb_tally *bubbles = &account->books[HB_BOOK_BUBBLES];
	/* The critical path runs on the device while a queue is full, and misses those waits. */
	const struct hb_tally *path =
		&account->books[account->key.caps_lead && hb_holds_host(account) ? HB_BOOK_HOLDS
										 : HB_BOOK_PATH];
	/* A bubble is where the user will look, and its chain starts at the launching thread. */
	const struct hb_tally *shown =
		bubbles->count > 0 && !(account->key.caps_lead && path->count > 0) ? bubbles : path;

	HB_TRY(HB_PUSH(
		&report->findings,
		(struct hb_finding){
			.cause = account->key.cause,
			.device = device,
			.victim = hb_party_of(ledger->job, ledger->profile, account->key.victim),
			.nr_other_culprits = account->nr_pooled,
			.parent = HB_NOBODY,
			.is_replayed = device != HB_NONE && hb_is_removable(&account->key),
			.cpus = account->cpus,
			.count = hb_max(bubbles->count, path->count),
			.cost_ns = bubbles->total_ns,
			.sleeps_per_s = HB_UNKNOWN,
			.worst = shown->worst,
		}));

	struct hb_finding *finding = HB_LAST(&report->findings);
	memcpy(finding->worst_bubbles, account->worst_bubbles, sizeof(finding->worst_bubbles));
	HB_TRY(name_culprit(ledger, index, finding));
	name_op(ledger, index, finding);
	name_chain(ledger, &account->key, &shown->worst_chain, finding);
	if (ledger->job->trace)
		add_trace_facts(ledger, finding);
	return 0;
}
