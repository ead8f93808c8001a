#include "analyze/delays.h"
#include "analyze/explain.h"
#include "analyze/findings.h"
#include "analyze/sleeps.h"

/* A delay is a finding from 0.5% of the time that its victim wanted a CPU. */
#define LEAST_SHARE_DIVISOR 200
/* Whoever ends a quarter of a launch thread's sleeps is feeding its queue. */
#define PRODUCER_WAKES_DIVISOR 4

/* With no known thread, everything on the host is a candidate. */
#define MAX_GUESSED_FINDINGS 20

struct search {
	const struct hb_job *job;
	struct hb_report *report;
	uint8_t *roles; /* enum hb_role, by thread */
	uint32_t *nr_wakes;
	HB_VEC(uint32_t) wakers; /* those with wakes */
	bool *is_of_command;
	int64_t least_cost_ns; /* with less, a finding would not be kept */
};

/* Needs no process ids, which a text trace lacks. */
static int mark_producers(struct search *search, uint32_t launcher)
{
	const struct hb_job *job = search->job;
	int64_t nr_sleeps = 0;

	search->wakers.nr = 0;
	for (int64_t time_ns = job->trace->range.end_ns; time_ns > job->trace->range.start_ns;) {
		struct hb_stint stint = hb_timeline_state(job->timeline, launcher, time_ns);

		nr_sleeps += hb_is_asleep(stint.state);
		if (stint.waker.kind == HB_WAKER_THREAD &&
		    search->nr_wakes[stint.waker.index]++ == 0)
			HB_TRY(HB_PUSH(&search->wakers, stint.waker.index));
		time_ns = stint.range.start_ns;
	}
	HB_EACH(waker, &search->wakers) {
		if (search->nr_wakes[*waker] > nr_sleeps / PRODUCER_WAKES_DIVISOR &&
		    *waker != HB_IDLE_THREAD && !search->roles[*waker] &&
		    !hb_is_kernel_thread(job->trace, *waker))
			search->roles[*waker] = HB_ROLE_PRODUCER;
		search->nr_wakes[*waker] = 0;
	}
	return 0;
}

static int mark_roles(struct search *search)
{
	const struct hb_trace *trace = search->job->trace;

	search->report->dispatchers_are_guessed = true;
	for (uint32_t i = HB_IDLE_THREAD + 1; i < trace->threads.nr; i++) {
		if (trace->threads.items[i].has_events)
			search->roles[i] = hb_role_by_name(hb_thread_name(trace, i));
	}
	for (uint32_t i = HB_IDLE_THREAD + 1; i < trace->threads.nr; i++) {
		const struct hb_thread *thread = &trace->threads.items[i];

		if (!thread->has_events ||
		    hb_role_by_name(hb_thread_name(trace, i)) == HB_ROLE_NONE)
			continue;
		search->report->dispatchers_are_guessed = false;

		uint32_t leader = hb_map_get(&trace->thread_by_tid, (uint32_t)thread->pid);
		if (thread->pid && leader != HB_NONE && leader != i)
			search->roles[leader] = HB_ROLE_MAIN;
		if (search->roles[i] == HB_ROLE_LAUNCH)
			HB_TRY(mark_producers(search, i));
	}
	return 0;
}

/* With a recorded command, only what it started; else every user thread. Ask in order. */
static bool may_be_the_job(struct search *search, uint32_t index)
{
	const struct hb_trace *trace = search->job->trace;
	const struct hb_thread *thread = &trace->threads.items[index];
	int64_t command_pid = trace->snapshot ? trace->snapshot->command_pid : HB_UNKNOWN;

	search->is_of_command[index] =
		command_pid == HB_UNKNOWN || thread->pid == command_pid ||
		(thread->creator != HB_NONE && search->is_of_command[thread->creator]);
	return search->is_of_command[index] && thread->has_events &&
	       !hb_is_kernel_thread(trace, index);
}

/* Every sleep costs a wake, so only a dispatch thread's churn is worth a word. */
static bool churns(const struct hb_job *job, uint32_t thread, enum hb_role role)
{
	return role != HB_ROLE_NONE &&
	       hb_sleeps_per_s(job, thread, job->trace->range) >= HB_CHURN_PER_S;
}

static int add_findings(const struct search *search, struct hb_ledger *ledger, uint32_t index)
{
	const struct hb_thread *thread = &ledger->job->trace->threads.items[index];
	int64_t least_ns =
		hb_max((thread->running_ns + thread->runnable_ns) / LEAST_SHARE_DIVISOR, 1);

	HB_TRY(hb_pool_accounts(ledger, least_ns));
	for (uint32_t i = 0; i < ledger->accounts.nr; i++) {
		const struct hb_account *account = &ledger->accounts.items[i];

		if (account->pool != i ||
		    hb_account_weight_ns(account) < hb_max(least_ns, search->least_cost_ns))
			continue;
		HB_TRY(hb_add_finding(ledger, i, HB_NONE, search->report));

		struct hb_finding *finding = HB_LAST(&search->report->findings);
		finding->victim.role = finding->chain[0].role = search->roles[index];
	}
	return 0;
}

static int add_delays(const struct search *search, uint32_t index)
{
	const struct hb_job *job = search->job;
	struct hb_actor actor = { HB_NONE, index };
	struct hb_ledger ledger = { .job = job };
	struct hb_walk walk = {
		.job = job,
		.sink = hb_ledger_sink(&ledger),
		.is_traced = true,
		.chain = { { actor }, 1 },
	};
	int status = hb_explain_delays(&walk, job->trace->range,
				       churns(job, index, search->roles[index]));

	if (status == 0)
		status = add_findings(search, &ledger, index);
	hb_ledger_free(&ledger);
	return status;
}

static void keep_costliest(struct search *search)
{
	struct hb_report *report = search->report;

	hb_sort_findings(report);
	while (report->findings.nr > MAX_GUESSED_FINDINGS) {
		hb_finding_free(&report->findings.items[--report->findings.nr]);
		search->least_cost_ns = HB_LAST(&report->findings)->cost_ns;
	}
}

static int search_threads(struct search *search)
{
	const struct hb_trace *trace = search->job->trace;
	struct hb_report *report = search->report;

	HB_TRY(mark_roles(search));
	for (uint32_t i = HB_IDLE_THREAD + 1; i < trace->threads.nr; i++) {
		const struct hb_thread *thread = &trace->threads.items[i];

		if (report->dispatchers_are_guessed ? !may_be_the_job(search, i)
						    : !search->roles[i])
			continue;

		struct hb_party party =
			hb_party_of(search->job, NULL, (struct hb_actor){ HB_NONE, i });
		party.role = search->roles[i];
		HB_TRY(HB_PUSH(&report->dispatchers, party));
		if (thread->running_ns + thread->runnable_ns >= search->least_cost_ns)
			HB_TRY(add_delays(search, i));
		if (report->dispatchers_are_guessed && report->findings.nr > MAX_GUESSED_FINDINGS)
			keep_costliest(search);
	}
	return 0;
}

int hb_find_delays(const struct hb_job *job, struct hb_report *report)
{
	size_t nr_threads = job->trace->threads.nr;
	struct search search = { .job = job,
				 .report = report,
				 .roles = calloc(nr_threads, 1),
				 .nr_wakes = calloc(nr_threads, sizeof(uint32_t)),
				 .is_of_command = calloc(nr_threads, sizeof(bool)) };
	int status = search.roles && search.nr_wakes && search.is_of_command
			     ? search_threads(&search)
			     : -ENOMEM;

	free(search.roles);
	free(search.nr_wakes);
	free(search.wakers.items);
	free(search.is_of_command);
	return status;
}
