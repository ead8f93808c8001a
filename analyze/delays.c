#include "analyze/delays.h"
#include "analyze/explain.h"
#include "analyze/findings.h"
#include "analyze/sleeps.h"

/* A delay is a finding from 0.5% of the time that its victim wanted a CPU. */
#define LEAST_SHARE_DIVISOR 200
/* Whoever ends a quarter of a launch thread's sleeps is feeding its queue. */
#define PRODUCER_WAKES_DIVISOR 4

struct search {
	const struct hb_job *job;
	uint8_t *roles; /* enum hb_role, by thread */
	uint32_t *nr_wakes;
};

/* Needs no process ids, which a text trace lacks. */
static void mark_producers(struct search *search, uint32_t launcher)
{
	const struct hb_job *job = search->job;
	int64_t nr_sleeps = 0;

	memset(search->nr_wakes, 0, job->trace->threads.nr * sizeof(*search->nr_wakes));
	for (int64_t time_ns = job->trace->range.end_ns; time_ns > job->trace->range.start_ns;) {
		struct hb_stint stint = hb_timeline_state(job->timeline, launcher, time_ns);

		nr_sleeps += hb_is_asleep(stint.state);
		if (stint.waker.kind == HB_WAKER_THREAD)
			search->nr_wakes[stint.waker.index]++;
		time_ns = stint.range.start_ns;
	}
	for (uint32_t i = HB_IDLE_THREAD + 1; i < job->trace->threads.nr; i++) {
		if (search->nr_wakes[i] > nr_sleeps / PRODUCER_WAKES_DIVISOR && !search->roles[i] &&
		    !hb_is_kernel_thread(job->trace, i))
			search->roles[i] = HB_ROLE_PRODUCER;
	}
}

/* Returns whether any thread has a name that we know. */
static bool mark_roles(struct search *search)
{
	const struct hb_trace *trace = search->job->trace;
	bool found = false;

	for (uint32_t i = HB_IDLE_THREAD + 1; i < trace->threads.nr; i++) {
		if (trace->threads.items[i].has_events)
			search->roles[i] = hb_role_by_name(hb_thread_name(trace, i));
	}
	for (uint32_t i = HB_IDLE_THREAD + 1; i < trace->threads.nr; i++) {
		const struct hb_thread *thread = &trace->threads.items[i];

		if (!thread->has_events ||
		    hb_role_by_name(hb_thread_name(trace, i)) == HB_ROLE_NONE)
			continue;
		found = true;

		uint32_t leader = hb_map_get(&trace->thread_by_tid, (uint32_t)thread->pid);
		if (thread->pid && leader != HB_NONE && leader != i)
			search->roles[leader] = HB_ROLE_MAIN;
		if (search->roles[i] == HB_ROLE_LAUNCH)
			mark_producers(search, i);
	}
	return found;
}

/* With a recorded command, only what it started; else every user thread. */
static bool may_be_the_job(const struct hb_trace *trace, uint32_t index)
{
	int64_t command_pid = trace->snapshot ? trace->snapshot->command_pid : HB_UNKNOWN;

	if (!trace->threads.items[index].has_events || hb_is_kernel_thread(trace, index))
		return false;
	while (command_pid != HB_UNKNOWN && index != HB_NONE &&
	       trace->threads.items[index].pid != command_pid)
		index = trace->threads.items[index].creator;
	return index != HB_NONE;
}

/* Every sleep costs a wake, so only a dispatch thread's churn is worth a word. */
static bool churns(const struct hb_job *job, uint32_t thread, enum hb_role role)
{
	return role != HB_ROLE_NONE &&
	       hb_sleeps_per_s(job, thread, job->trace->range) >= HB_CHURN_PER_S;
}

static int add_findings(struct hb_ledger *ledger, uint32_t index, enum hb_role role,
			struct hb_report *report)
{
	const struct hb_thread *thread = &ledger->job->trace->threads.items[index];
	int64_t least_ns =
		hb_max((thread->running_ns + thread->runnable_ns) / LEAST_SHARE_DIVISOR, 1);

	hb_pool_accounts(ledger, least_ns);
	for (uint32_t i = 0; i < ledger->accounts.nr; i++) {
		const struct hb_account *account = &ledger->accounts.items[i];

		if (account->pool != i || hb_account_weight_ns(account) < least_ns)
			continue;
		HB_TRY(hb_add_finding(ledger, i, HB_NONE, report));

		struct hb_finding *finding = HB_LAST(&report->findings);
		finding->victim.role = finding->chain[0].role = role;
	}
	return 0;
}

static int add_delays(const struct hb_job *job, uint32_t index, enum hb_role role,
		      struct hb_report *report)
{
	struct hb_actor actor = { HB_NONE, index };
	struct hb_ledger ledger = { .job = job };
	struct hb_walk walk = {
		.job = job,
		.sink = hb_ledger_sink(&ledger),
		.is_traced = true,
		.chain = { { actor }, 1 },
	};
	int status = hb_explain_delays(&walk, job->trace->range, churns(job, index, role));

	if (status == 0)
		status = add_findings(&ledger, index, role, report);
	hb_ledger_free(&ledger);
	HB_TRY(status);

	struct hb_party party = hb_party_of(job, NULL, actor);
	party.role = role;
	return HB_PUSH(&report->dispatchers, party);
}

int hb_find_delays(const struct hb_job *job, struct hb_report *report)
{
	size_t nr_threads = job->trace->threads.nr;
	struct search search = { job, calloc(nr_threads, 1), calloc(nr_threads, sizeof(uint32_t)) };
	int status = search.roles && search.nr_wakes ? 0 : -ENOMEM;

	report->dispatchers_are_guessed = status == 0 && !mark_roles(&search);
	for (uint32_t i = HB_IDLE_THREAD + 1; status == 0 && i < nr_threads; i++) {
		if (report->dispatchers_are_guessed ? may_be_the_job(job->trace, i)
						    : search.roles[i])
			status = add_delays(job, i, search.roles[i], report);
	}
	free(search.roles);
	free(search.nr_wakes);
	return status;
}
