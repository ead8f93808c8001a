#include "core/triage.h"

#include <inttypes.h>

void hb_triage_free(struct hb_triage *triage)
{
	free(triage->culprits.items);
	free(triage->victims.items);
	free(triage->findings.items);
	free(triage->next_steps.items);
	hb_names_free(&triage->texts);
	*triage = (struct hb_triage){ 0 };
}

const char *hb_outcome_name(enum hb_outcome outcome)
{
	static const char *const names[] = { "unknown", "healthy", "slow", "hung", "failed" };

	return names[outcome];
}

const char *hb_error_class_name(enum hb_error_class error_class)
{
	static const char *const names[] = { NULL, "user", "platform", "infrastructure" };

	return names[error_class];
}

struct hb_label hb_signal_name(int64_t number)
{
	static const char *const names[] = { NULL,   "HUP",  "INT",  "QUIT", "ILL",  "TRAP",
					     "ABRT", "BUS",  "FPE",  "KILL", "USR1", "SEGV",
					     "USR2", "PIPE", "ALRM", "TERM" };

	if (number < 1 || number >= (int64_t)HB_COUNT(names))
		return hb_label_of("signal %" PRId64, number);
	return hb_label_of("SIG%s", names[number]);
}

struct hb_label hb_involved_title(const struct hb_involved *party)
{
	struct hb_label host =
		hb_label_of("%s%.64s", party->host ? " on " : "", party->host ? party->host : "");
	bool is_global = party->rank != HB_UNKNOWN;

	if (!is_global && party->local_rank == HB_UNKNOWN) {
		if (party->pid != HB_UNKNOWN)
			return hb_label_of("pid %" PRId64 "%s", party->pid, host.text);
		return party->host ? hb_label_of("host %s", party->host) : hb_label_of("a process");
	}

	struct hb_label title = hb_label_of("%srank %" PRId64 "%s", is_global ? "" : "local ",
					    is_global ? party->rank : party->local_rank, host.text);
	return party->pid == HB_UNKNOWN
		       ? title
		       : hb_label_of("%s (pid %" PRId64 ")", title.text, party->pid);
}

struct hb_label hb_ranks_label(const int64_t *ranks, size_t nr_ranks)
{
	enum {
		LONGEST_BYTES = 60
	};
	struct hb_label list = hb_label_of("%s", nr_ranks == 1 ? "rank" : "ranks");

	for (size_t first = 0, last = 0; first < nr_ranks; first = ++last) {
		if (strlen(list.text) > LONGEST_BYTES)
			return hb_label_of("%s, ... (%zu in all)", list.text, nr_ranks);
		while (last + 1 < nr_ranks && ranks[last + 1] <= ranks[last] + 1)
			last++;
		list = hb_label_of("%s%s %" PRId64, list.text, first ? "," : "", ranks[first]);
		if (ranks[last] > ranks[first])
			list = hb_label_of("%s-%" PRId64, list.text, ranks[last]);
	}
	return list;
}
