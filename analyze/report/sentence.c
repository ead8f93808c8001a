#include "analyze/report/sentence.h"

#include <inttypes.h>
#include <stdio.h>

struct hb_label hb_device_title(const struct hb_device_report *device)
{
	int64_t rank = device->profile->rank;
	int64_t id = device->profile->devices.items[device->device].id;
	struct hb_label label = { "Device" };

	if (rank != HB_UNKNOWN)
		snprintf(label.text, sizeof(label.text), "Rank %" PRId64, rank);
	else if (id != HB_UNKNOWN)
		snprintf(label.text, sizeof(label.text), "Device %" PRId64, id);
	return label;
}

struct hb_label hb_party_title(const struct hb_party *party)
{
	struct hb_label label = hb_printable(party->name ? party->name : "");
	bool is_thread = party->tid != HB_UNKNOWN;

	if (party->work)
		snprintf(label.text, sizeof(label.text), "kworker %s",
			 hb_printable(party->work).text);
	else if (party->irq != HB_UNKNOWN)
		snprintf(label.text, sizeof(label.text), "IRQ %" PRId64 " (%s)", party->irq,
			 hb_printable(party->name).text);
	else if (is_thread && (party->thread == HB_NONE || !label.text[0]))
		snprintf(label.text, sizeof(label.text), "%s%sthread %" PRId64,
			 party->role ? hb_role_name(party->role) : "", party->role ? " " : "",
			 party->tid);
	return label;
}

struct hb_label hb_culprit_title(const struct hb_finding *finding)
{
	struct hb_label label = hb_party_title(&finding->culprit);
	bool is_namesake = !strcmp(label.text, hb_party_title(&finding->victim).text);
	size_t len = strlen(label.text);

	if (finding->nr_other_culprits > 0)
		snprintf(label.text + len, sizeof(label.text) - len, " and %zu more",
			 finding->nr_other_culprits);
	else if (is_namesake)
		snprintf(label.text + len, sizeof(label.text) - len, " (tid %" PRId64 ")",
			 finding->culprit.tid);
	return label;
}

static struct hb_label describe_cpus(const struct hb_cpuset *cpus)
{
	enum {
		LONGEST_LIST = 24
	};
	char list[HB_CPULIST_SIZE];
	int count = hb_cpuset_count(cpus);
	struct hb_label label;

	if (strlen(hb_cpuset_format(cpus, list)) > LONGEST_LIST)
		snprintf(label.text, sizeof(label.text), "%d CPUs", count);
	else
		snprintf(label.text, sizeof(label.text), "CPU%s %s", count == 1 ? "" : "s", list);
	return label;
}

/* $v is the victim, $c the culprit, $p the CPUs, and $o " in OP" or " between ops". */
static const char *template_of(const struct hb_finding *finding)
{
	static const char *const templates[HB_NR_CAUSES] = {
		[HB_CAUSE_PREEMPTED] = "$v was kept off $p by $c",
		[HB_CAUSE_INTERRUPT] = "$v was interrupted on $p by $c",
		[HB_CAUSE_THROTTLED] = "$v ran out of cgroup CPU quota",
		[HB_CAUSE_WAKEUP] = "$v waited for idle $p to wake",
		[HB_CAUSE_LOCK] = "$v slept while $c ran",
		[HB_CAUSE_INPUT] = "$v waited for the data loader",
		[HB_CAUSE_IO] = "$v waited for disk or network$o",
		[HB_CAUSE_SLEEP] = "$v slept on a timer$o",
		[HB_CAUSE_SYNC] = "$v synchronised with the device$o",
		[HB_CAUSE_COPY] = "$v waited for a copy$o",
		[HB_CAUSE_GC] = "$v collected garbage",
		[HB_CAUSE_HOST_COMPUTE] = "$v was computing$o",
		[HB_CAUSE_LAUNCH] = "$v was launching a task$o",
		[HB_CAUSE_HOST] = "$v was late$o",
	};

	if (!finding->victim.name && finding->cause == HB_CAUSE_COPY)
		return "The device waited for a copy";
	if (!finding->victim.name && finding->cause == HB_CAUSE_LAUNCH)
		return "A launched task was still on its way to the device";
	return templates[finding->cause];
}

static struct hb_label expand(const struct hb_finding *finding, char key)
{
	struct hb_label label = { "" };

	if (key == 'v')
		return hb_party_title(&finding->victim);
	if (key == 'c')
		return hb_culprit_title(finding);
	if (key == 'p')
		return describe_cpus(&finding->cpus);
	if (finding->op)
		snprintf(label.text, sizeof(label.text), " in %s", hb_printable(finding->op).text);
	else if (finding->victim.role)
		snprintf(label.text, sizeof(label.text), " between ops");
	return label;
}

struct hb_sentence hb_describe_finding(const struct hb_finding *finding)
{
	struct hb_sentence sentence;
	struct hb_label times = { "once" };
	size_t used = 0;

	/* A template has at most three labels, so this cannot fill the sentence. */
	for (const char *at = template_of(finding); *at; at++) {
		if (*at == '$')
			used += (size_t)snprintf(sentence.text + used, sizeof(sentence.text) - used,
						 "%s", expand(finding, *++at).text);
		else
			sentence.text[used++] = *at;
	}
	if (finding->count != 1)
		snprintf(times.text, sizeof(times.text), "%" PRId64 " times", finding->count);
	snprintf(sentence.text + used, sizeof(sentence.text) - used,
		 finding->device == HB_NONE ? " %s, for %s in all." : " %s, costing %s.",
		 times.text, hb_duration(finding->cost_ns).text);
	return sentence;
}
