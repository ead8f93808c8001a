#include "analyze/triage/kernel_ties.h"

#define SIGNAL_GAP_NS (120 * HB_NS_PER_S)

static bool has_word(const char *path, const char *word)
{
	for (const char *at = path; (at = strstr(at, word)); at++) {
		if ((at == path || strchr("/._-", at[-1])) && strchr("/._-", at[strlen(word)]))
			return true;
	}
	return false;
}

hb_name hb_host_in_path(const struct hb_evidence *evidence, uint32_t file)
{
	hb_name longest = evidence->files.items[file].host;

	if (longest)
		return longest;
	HB_EACH(process, &evidence->processes) {
		const char *host = hb_evidence_text(evidence, process->host);

		if (strlen(host) > strlen(hb_evidence_text(evidence, longest)) &&
		    has_word(hb_evidence_path(evidence, file), host))
			longest = process->host;
	}
	return longest;
}

static bool may_be_on(const struct hb_case *case_, uint32_t process, hb_name host)
{
	hb_name own = case_->evidence->processes.items[process].host;

	return !host || !own || own == host ||
	       strcmp(hb_evidence_text(case_->evidence, own), "localhost") == 0;
}

/* Finds the only process that fits. */
struct search {
	uint32_t found;
	int64_t count;
};

static void offer(struct search *search, uint32_t process)
{
	search->count += search->count == 0 || search->found != process;
	search->found = process;
}

uint32_t hb_process_by_pid(const struct hb_case *case_, int64_t pid, hb_name host)
{
	struct search search = { 0 };

	HB_EACH_PROCESS(process, case_) {
		if (pid != HB_UNKNOWN && case_->evidence->processes.items[process].pid == pid &&
		    may_be_on(case_, process, host))
			offer(&search, process);
	}
	return search.count == 1 ? search.found : HB_NONE;
}

uint32_t hb_process_by_device(const struct hb_case *case_, const struct hb_clue *event,
			      hb_name host)
{
	int64_t bus_id = hb_bus_id_parse(hb_evidence_text(case_->evidence, event->name));
	struct search search = { 0 };

	HB_EACH(member, &case_->evidence->members) {
		if (bus_id != HB_UNKNOWN && member->bus_id == bus_id &&
		    case_->standings[member->process].is_present &&
		    may_be_on(case_, member->process, host))
			offer(&search, member->process);
	}
	return search.count == 1 ? search.found : HB_NONE;
}

uint32_t hb_process_by_signal(const struct hb_case *case_, const struct hb_clue *event,
			      hb_name host)
{
	bool is_kill = event->sign == HB_SIGN_OOM_KILL || event->sign == HB_SIGN_CGROUP_OOM_KILL;
	int64_t code = is_kill ? -HB_SIGKILL : -HB_SIGSEGV;
	struct search search = { 0 };

	HB_EACH(fault, &case_->faults) {
		int64_t gap_ns = hb_stamp_gap_ns(event->time, fault->clue->time);

		if ((is_kill || event->sign == HB_SIGN_SEGFAULT) &&
		    fault->strength == HB_STRENGTH_SIGNAL && fault->clue->code == code &&
		    gap_ns != HB_UNKNOWN && imaxabs(gap_ns) < SIGNAL_GAP_NS &&
		    may_be_on(case_, fault->process, host))
			offer(&search, fault->process);
	}
	return search.count == 1 ? search.found : HB_NONE;
}

bool hb_is_jobs_host(const struct hb_case *case_, hb_name host)
{
	HB_EACH_PROCESS(process, case_) {
		if (case_->standings[process].is_named && may_be_on(case_, process, host))
			return true;
	}
	return false;
}
