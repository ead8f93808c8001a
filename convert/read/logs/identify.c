#include "convert/read/logs/identify.h"
#include "convert/read/logs/form.h"

#include <inttypes.h>

#define CONFLICT (HB_UNKNOWN + 1)

struct keyed {
	uint64_t key;
	uint32_t speaker;
};

/* What the speakers of one scope agree on: HB_UNKNOWN, a value, or CONFLICT. */
struct scope_view {
	int64_t first_rank; /* the global rank of local rank 0 */
	int64_t rank;
	int64_t worker_pid;
	int64_t host;
	int64_t nr_local_ranks;
	bool has_prefixes;
	bool tells_local_ranks; /* in its own lines */
};

struct merger {
	struct hb_evidence *evidence;
	struct hb_process *speakers; /* a root holds what is known of the whole process */
	uint32_t nr_speakers;
	uint32_t *parents;
	struct keyed *order;
	struct scope_view *views;
	hb_name localhost;
};

/* Speakers with equal keys are one process; 0 is no key. */
typedef uint64_t key_maker(const struct merger *merger, const struct hb_process *own,
			   const struct hb_process *whole);

static uint32_t root_of(const struct merger *merger, uint32_t speaker)
{
	while (merger->parents[speaker] != speaker)
		speaker = merger->parents[speaker] = merger->parents[merger->parents[speaker]];
	return speaker;
}

static struct hb_process *whole_of(const struct merger *merger, uint32_t speaker)
{
	return &merger->speakers[root_of(merger, speaker)];
}

static bool agree(int64_t *known, int64_t value)
{
	if (value != HB_UNKNOWN)
		*known = *known == HB_UNKNOWN || *known == value ? value : CONFLICT;
	return *known != CONFLICT;
}

static bool is_real_host(const struct merger *merger, hb_name host)
{
	return host && host != merger->localhost &&
	       !hb_is_digit(hb_evidence_text(merger->evidence, host)[0]);
}

/* A worker's children print under its rank with pids of their own, and count as part of it. */
static bool absorb(const struct merger *merger, struct hb_process *whole,
		   const struct hb_process *part)
{
	bool whole_has_pid = whole->is_worker && whole->pid != HB_UNKNOWN;
	bool part_has_pid = part->is_worker && part->pid != HB_UNKNOWN;

	if ((whole_has_pid && part_has_pid && whole->pid != part->pid) ||
	    (is_real_host(merger, whole->host) && is_real_host(merger, part->host) &&
	     whole->host != part->host))
		return false;
	if (whole_has_pid && part_has_pid && whole->init_ns && part->init_ns &&
	    whole->init_ns != part->init_ns)
		return false;
	whole->init_ns = hb_max(whole->init_ns, part->init_ns);
	if (part_has_pid || whole->pid == HB_UNKNOWN)
		whole->pid = part->pid;
	if (!whole->host || is_real_host(merger, part->host))
		whole->host = part->host;
	whole->is_worker |= part->is_worker;
	return agree(&whole->rank, part->rank) && agree(&whole->local_rank, part->local_rank) &&
	       agree(&whole->attempt, part->attempt);
}

/* Returns false, and merges none, if they cannot all be one. */
static bool merge_run(struct merger *merger, const struct keyed *run, size_t nr)
{
	uint32_t root = root_of(merger, run[0].speaker);
	struct hb_process whole = merger->speakers[root];

	for (size_t i = 1; i < nr; i++) {
		if (!absorb(merger, &whole, whole_of(merger, run[i].speaker)))
			return false;
	}
	merger->speakers[root] = whole;
	for (size_t i = 1; i < nr; i++)
		merger->parents[root_of(merger, run[i].speaker)] = root;
	return true;
}

static int compare_keyed(const void *left, const void *right)
{
	const struct keyed *a = left;
	const struct keyed *b = right;

	return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
				: hb_compare(a->speaker, b->speaker);
}

/* Returns a speaker that could not be merged with the others of its key, or HB_NONE. */
static uint32_t merge_by(struct merger *merger, key_maker *key_of)
{
	uint32_t refused = HB_NONE;
	size_t nr = 0;

	for (uint32_t i = 0; i < merger->nr_speakers; i++) {
		const struct hb_process *own = &merger->speakers[i];
		uint64_t key = own->is_launcher ? 0 : key_of(merger, own, whole_of(merger, i));

		if (key)
			merger->order[nr++] = (struct keyed){ key, i };
	}
	qsort(merger->order, nr, sizeof(*merger->order), compare_keyed);
	for (size_t first = 0, end = 0; first < nr; first = end) {
		while (end < nr && merger->order[end].key == merger->order[first].key)
			end++;
		if (!merge_run(merger, merger->order + first, end - first))
			refused = merger->order[first].speaker;
	}
	return refused;
}

static uint64_t key_of_pair(int64_t a, int64_t b)
{
	return a == HB_UNKNOWN ? 0 : hb_hash_pair((uint64_t)a, (uint64_t)b) | 1;
}

static uint64_t by_pid_in_scope(const struct merger *merger, const struct hb_process *own,
				const struct hb_process *whole)
{
	(void)merger, (void)whole;
	return own->scope == HB_NONE ? 0 : key_of_pair(own->pid, own->scope);
}

static uint64_t by_pid_on_host(const struct merger *merger, const struct hb_process *own,
			       const struct hb_process *whole)
{
	(void)merger;
	return whole->host ? key_of_pair(own->pid, whole->host) : 0;
}

static uint64_t by_pid_and_init(const struct merger *merger, const struct hb_process *own,
				const struct hb_process *whole)
{
	(void)merger;
	return whole->init_ns ? key_of_pair(own->pid, whole->init_ns) : 0;
}

static uint64_t by_pid(const struct merger *merger, const struct hb_process *own,
		       const struct hb_process *whole)
{
	(void)merger, (void)whole;
	return key_of_pair(own->pid, 0);
}

static uint64_t by_local_rank(const struct merger *merger, const struct hb_process *own,
			      const struct hb_process *whole)
{
	(void)merger;
	return own->scope == HB_NONE
		       ? 0
		       : key_of_pair(own->local_rank, whole->attempt << 32 | own->scope);
}

static uint64_t by_rank(const struct merger *merger, const struct hb_process *own,
			const struct hb_process *whole)
{
	(void)merger, (void)own;
	return key_of_pair(whole->rank, whole->attempt);
}

/* A stream with no launcher and one worker is that worker's, bare lines and all. */
static bool is_one_process(const struct merger *merger, uint32_t scope)
{
	const struct scope_view *view = &merger->views[scope];
	const struct hb_scope *own = &merger->evidence->scopes.items[scope];
	/* A launcher's report in another file may have given the worker its local rank. */
	bool is_own_file = own->rank_hint != HB_UNKNOWN && own->rank_hint == view->rank &&
			   !view->tells_local_ranks;

	return !own->has_launcher && (view->nr_local_ranks == 0 || is_own_file) &&
	       view->rank != CONFLICT && view->worker_pid != CONFLICT && view->host != CONFLICT &&
	       (own->rank_hint != HB_UNKNOWN || (!view->has_prefixes && view->worker_pid >= 0));
}

static uint64_t by_scope(const struct merger *merger, const struct hb_process *own,
			 const struct hb_process *whole)
{
	(void)whole;
	return own->scope != HB_NONE && is_one_process(merger, own->scope)
		       ? key_of_pair(own->scope, 0)
		       : 0;
}

static void view_scopes(struct merger *merger)
{
	for (size_t i = 0; i < merger->evidence->scopes.nr; i++)
		merger->views[i] = (struct scope_view){ .first_rank = HB_UNKNOWN,
							.rank = HB_UNKNOWN,
							.worker_pid = HB_UNKNOWN,
							.host = HB_UNKNOWN };
	for (uint32_t i = 0; i < merger->nr_speakers; i++) {
		const struct hb_process *whole = whole_of(merger, i);
		const struct hb_process *own = &merger->speakers[i];

		if (own->scope == HB_NONE || own->is_launcher)
			continue;

		struct scope_view *view = &merger->views[own->scope];
		agree(&view->rank, whole->rank);
		agree(&view->worker_pid, whole->is_worker ? whole->pid : HB_UNKNOWN);
		agree(&view->host, is_real_host(merger, whole->host) ? whole->host : HB_UNKNOWN);
		view->tells_local_ranks |= own->local_rank != HB_UNKNOWN;
		view->has_prefixes |= own->prefixes_lines;
		view->nr_local_ranks =
			hb_max(view->nr_local_ranks, hb_max(whole->local_rank, -1) + 1);
		if (whole->local_rank != HB_UNKNOWN && whole->rank != HB_UNKNOWN)
			agree(&view->first_rank, whole->rank - whole->local_rank);
	}
}

/* A console that begins after a restart counts attempts from there, but ends as the folders do. */
static void align_attempts(struct merger *merger)
{
	struct hb_evidence *evidence = merger->evidence;

	HB_EACH(scope, &evidence->scopes) {
		if (scope->tree || scope->has_summary)
			evidence->last_attempt =
				hb_max(evidence->last_attempt, scope->last_attempt);
	}
	HB_EACH(speaker, &evidence->processes) {
		const struct hb_scope *scope =
			speaker->scope == HB_NONE ? NULL : &evidence->scopes.items[speaker->scope];

		if (scope && scope->has_summary && !scope->tree)
			speaker->attempt += evidence->last_attempt - scope->last_attempt;
	}
	HB_EACH(speaker, &evidence->processes)
		evidence->last_attempt = hb_max(evidence->last_attempt, speaker->attempt);
}

/* A summary names its agent's folder. Failing that, one folder and one agent belong together. */
static void place_tree(struct merger *merger, uint32_t tree)
{
	const struct hb_evidence *evidence = merger->evidence;
	const struct hb_scope *own = &evidence->scopes.items[tree];
	int64_t *first_rank = &merger->views[tree].first_rank;
	bool is_alone = true;
	bool is_unique = true;

	HB_EACH(other, &evidence->scopes) {
		is_alone &=
			other == own || !other->tree || other->last_attempt != own->last_attempt;
		is_unique &= other == own || other->tree != own->tree;
	}
	HB_EACH(entry, &evidence->processes) {
		if (is_unique && entry->tree == own->tree && entry->rank != HB_UNKNOWN &&
		    entry->local_rank != HB_UNKNOWN)
			agree(first_rank, entry->rank - entry->local_rank);
	}
	if (*first_rank != HB_UNKNOWN || !is_alone)
		return;
	for (size_t i = 0; i < evidence->scopes.nr; i++) {
		if (i != tree)
			agree(first_rank, merger->views[i].first_rank);
	}
}

static void rank_by_local_ranks(struct merger *merger)
{
	view_scopes(merger);
	for (uint32_t i = 0; i < merger->evidence->scopes.nr; i++) {
		if (merger->evidence->scopes.items[i].tree &&
		    merger->views[i].first_rank == HB_UNKNOWN)
			place_tree(merger, i);
	}
	for (uint32_t i = 0; i < merger->nr_speakers; i++) {
		const struct hb_process *own = &merger->speakers[i];
		struct hb_process *whole = whole_of(merger, i);

		if (own->scope != HB_NONE && whole->rank == HB_UNKNOWN &&
		    own->local_rank != HB_UNKNOWN && merger->views[own->scope].first_rank >= 0)
			whole->rank = merger->views[own->scope].first_rank + own->local_rank;
	}
}

static bool tells_rank(const struct hb_membership *member)
{
	return member->source <= HB_SOURCE_MONITOR && !member->is_split &&
	       member->rank != HB_UNKNOWN && member->rank < member->nr_ranks;
}

/* A communicator's ranks are global only if it is the largest, and no two workers share one. */
static int rank_by_communicators(struct merger *merger)
{
	struct hb_map holders = { 0 };
	int64_t nr_ranks = 0;
	bool are_unique = true;
	int status = 0;

	HB_EACH(member, &merger->evidence->members)
		nr_ranks = hb_max(nr_ranks, member->nr_ranks);
	HB_EACH(member, &merger->evidence->members) {
		if (status < 0 || !tells_rank(member) || member->nr_ranks != nr_ranks)
			continue;

		uint32_t root = root_of(merger, member->process);
		uint64_t key = key_of_pair(member->rank, merger->speakers[root].attempt);
		uint32_t holder = hb_map_get(&holders, key);
		are_unique &= holder == HB_NONE || holder == root;
		status = hb_map_put(&holders, key, root);
	}
	hb_map_free(&holders);
	HB_EACH(member, &merger->evidence->members) {
		if (are_unique && tells_rank(member) && member->nr_ranks == nr_ranks &&
		    whole_of(merger, member->process)->rank == HB_UNKNOWN)
			whole_of(merger, member->process)->rank = member->rank;
	}
	return status;
}

/*
 * msrun numbers its files from 0 on each host, so a number that two streams claim is no rank. Nor
 * is a task's, where tasks may be launchers.
 */
static int rank_by_hints(struct merger *merger)
{
	const struct hb_evidence *evidence = merger->evidence;
	struct hb_map pid_by_hint = { 0 };
	bool are_tasks_workers = true;
	bool are_unique = true;
	int status = 0;

	for (uint32_t i = 0; status == 0 && i < evidence->scopes.nr; i++) {
		uint64_t hint = (uint64_t)evidence->scopes.items[i].rank_hint;
		const struct scope_view *view = &merger->views[i];
		uint32_t pid = hb_map_get(&pid_by_hint, hint);

		are_tasks_workers &=
			!evidence->scopes.items[i].has_summary && view->nr_local_ranks == 0;
		if (evidence->scopes.items[i].rank_hint == HB_UNKNOWN)
			continue;
		are_unique &= view->rank == HB_UNKNOWN || view->rank == (int64_t)hint;
		if (view->worker_pid >= 0) {
			are_unique &= pid == HB_NONE || pid == view->worker_pid;
			status = hb_map_put(&pid_by_hint, hint, (uint32_t)view->worker_pid);
		}
	}
	hb_map_free(&pid_by_hint);
	for (uint32_t i = 0; i < merger->nr_speakers; i++) {
		struct hb_process *own = &merger->speakers[i];
		struct hb_process *whole = whole_of(merger, i);
		bool is_one = own->scope != HB_NONE && is_one_process(merger, own->scope);

		if (own->is_task && whole == own && whole->rank == HB_UNKNOWN &&
		    !(is_one && are_tasks_workers))
			own->is_launcher = true;
		if (is_one && are_unique && !own->is_launcher && whole->rank == HB_UNKNOWN)
			whole->rank = evidence->scopes.items[own->scope].rank_hint;
	}
	return status;
}

static int merge(struct merger *merger)
{
	struct hb_evidence *evidence = merger->evidence;

	align_attempts(merger);
	merge_by(merger, by_pid_in_scope);
	merge_by(merger, by_pid_on_host);
	merge_by(merger, by_pid_and_init);
	merge_by(merger, by_pid);
	for (uint32_t i = 0; i < merger->nr_speakers; i++) {
		if (whole_of(merger, i)->attempt == HB_UNKNOWN)
			whole_of(merger, i)->attempt = evidence->last_attempt;
	}
	merge_by(merger, by_local_rank);
	rank_by_local_ranks(merger);
	HB_TRY(rank_by_communicators(merger));
	view_scopes(merger);
	merge_by(merger, by_scope);
	HB_TRY(rank_by_hints(merger));

	uint32_t twin = merge_by(merger, by_rank);
	evidence->mixes_runs = twin != HB_NONE;
	if (evidence->mixes_runs)
		hb_warn(&evidence->warnings,
			"%s: rank %" PRId64
			" is more than one process, so these may be the logs of "
			"several runs; give those of one",
			hb_evidence_path(evidence, merger->speakers[twin].file),
			whole_of(merger, twin)->rank);
	return 0;
}

static void renumber(struct merger *merger)
{
	struct hb_evidence *evidence = merger->evidence;
	struct keyed *moved = merger->order;

	evidence->processes.nr = 0;
	for (uint32_t i = 0; i < merger->nr_speakers; i++) {
		if (root_of(merger, i) != i)
			continue;
		moved[i].speaker = (uint32_t)evidence->processes.nr;
		evidence->processes.items[evidence->processes.nr++] = merger->speakers[i];
	}
	HB_EACH(clue, &evidence->clues) {
		if (clue->process != HB_NONE)
			clue->process = moved[root_of(merger, clue->process)].speaker;
	}
	HB_EACH(member, &evidence->members)
		member->process = moved[root_of(merger, member->process)].speaker;
	HB_EACH(transport, &evidence->transports)
		transport->process = moved[root_of(merger, transport->process)].speaker;
	HB_EACH(lifetime, &evidence->lifetimes)
		lifetime->process = moved[root_of(merger, lifetime->process)].speaker;
}

int hb_identify(struct hb_evidence *evidence)
{
	size_t nr_speakers = evidence->processes.nr;
	struct merger merger = {
		.evidence = evidence,
		.speakers = evidence->processes.items,
		.nr_speakers = (uint32_t)nr_speakers,
		.parents = calloc(nr_speakers + 1, sizeof(*merger.parents)),
		.order = calloc(nr_speakers + 1, sizeof(*merger.order)),
		.views = calloc(evidence->scopes.nr + 1, sizeof(*merger.views)),
	};
	int status = merger.parents && merger.order && merger.views
			     ? hb_names_add(&evidence->names, "localhost", &merger.localhost)
			     : -ENOMEM;

	for (uint32_t i = 0; status == 0 && i < nr_speakers; i++)
		merger.parents[i] = i;
	if (status == 0)
		status = merge(&merger);
	if (status == 0) {
		renumber(&merger);
		hb_order_evidence(evidence);
	}
	free(merger.parents);
	free(merger.order);
	free(merger.views);
	return status;
}
