#include "analyze/report/sentence.h"
#include "analyze/roles.h"

#include <inttypes.h>
#include <stdarg.h>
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
	else if (is_namesake && finding->culprit.tid != HB_UNKNOWN)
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
		[HB_CAUSE_MEMORY] = "$v stalled for memory reclaim or compaction$o",
		[HB_CAUSE_QUEUE_FULL] = "$v found the dispatch queue full",
		[HB_CAUSE_SLEEP] = "$v slept on a timer$o",
		[HB_CAUSE_SYNC] = "$v synchronised with the device$o",
		[HB_CAUSE_COPY] = "$v waited for a copy$o",
		[HB_CAUSE_GC] = "$v collected garbage",
		[HB_CAUSE_HOST_COMPUTE] = "$v was computing$o",
		[HB_CAUSE_LAUNCH] = "$v was launching a task$o",
		[HB_CAUSE_HOST] = "$v was late$o",
		[HB_CAUSE_DEVICE_WAIT] = "The device held back a task that it already had",
		[HB_CAUSE_UNKNOWN] = "The inputs do not show what $v waited for",
	};

	if (!finding->victim.name && finding->cause == HB_CAUSE_COPY)
		return "The device waited for a copy";
	if (!finding->victim.name && finding->cause == HB_CAUSE_LAUNCH)
		return "A launched task was still on its way to the device";
	if (!finding->victim.name && finding->cause == HB_CAUSE_UNKNOWN)
		return "The inputs do not show what the device waited for";
	if (finding->culprit.name && finding->cause == HB_CAUSE_INPUT)
		return "$v waited for the data loader's worker $c";
	if (finding->is_stream_full)
		return finding->culprit.name ? "$v found the dispatch queue full, with $c waiting "
					       "for room on the device,"
					     : "$v found the device's launch queue full";
	if (finding->culprit.name && finding->cause == HB_CAUSE_QUEUE_FULL && finding->is_replayed)
		return "$v found the dispatch queue full, with $c busy,";
	if (finding->culprit.name && finding->cause == HB_CAUSE_QUEUE_FULL)
		return "$v found the dispatch queue full, with $c busy$o,";
	if (finding->cause == HB_CAUSE_WAKEUP && hb_cpuset_count(&finding->cpus) == 0)
		return "$v had to be woken";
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
	else if (finding->victim.role && !finding->has_many_ops)
		snprintf(label.text, sizeof(label.text), " between ops");
	return label;
}

HB_PRINTF(2, 3) static void append(struct hb_sentence *sentence, const char *format, ...)
{
	size_t len = strlen(sentence->text);
	va_list args;

	va_start(args, format);
	vsnprintf(sentence->text + len, sizeof(sentence->text) - len, format, args);
	va_end(args);
}

static struct hb_sentence fill_template(const char *template, const struct hb_finding *finding)
{
	struct hb_sentence sentence = { "" };

	for (const char *at = template; *at; at++) {
		if (*at == '$')
			append(&sentence, "%s", expand(finding, *++at).text);
		else
			append(&sentence, "%c", *at);
	}
	return sentence;
}

struct hb_sentence hb_describe_event(const struct hb_finding *finding)
{
	struct hb_sentence sentence = fill_template(template_of(finding), finding);

	if (finding->count == 1)
		append(&sentence, " once");
	else if (finding->count > 1)
		append(&sentence, " %" PRId64 " times", finding->count);
	return sentence;
}

struct hb_sentence hb_describe_finding(const struct hb_finding *finding)
{
	struct hb_sentence sentence = hb_describe_event(finding);

	if (finding->device == HB_NONE)
		append(&sentence, ", for %s in all.", hb_duration(finding->cost_ns).text);
	else
		append(&sentence, ", costing %s.",
		       hb_duration(hb_max(finding->gain.span_ns, finding->joint_gain_ns)).text);
	if (finding->sleeps_per_s != HB_UNKNOWN)
		append(&sentence, " It sleeps %" PRId64 " times a second.", finding->sleeps_per_s);
	return sentence;
}

struct hb_sentence hb_describe_chain(const struct hb_finding *finding)
{
	struct hb_sentence sentence = { "" };

	if (finding->chain_length < 2 || hb_is_own_work(finding->cause))
		return sentence;
	append(&sentence, "%s waited", hb_party_title(&finding->chain[0]).text);
	for (size_t i = 1; i < finding->chain_length; i++)
		append(&sentence, "%s for %s", i > 1 ? ", which waited" : "",
		       hb_party_title(&finding->chain[i]).text);
	if (finding->cause == HB_CAUSE_PREEMPTED)
		append(&sentence, ", which %s kept off %s", hb_culprit_title(finding).text,
		       describe_cpus(&finding->cpus).text);
	else if (finding->cause == HB_CAUSE_INTERRUPT)
		append(&sentence, ", which %s interrupted", hb_culprit_title(finding).text);
	else if (finding->culprit.name)
		append(&sentence, ", which waited for %s", hb_culprit_title(finding).text);
	append(&sentence, ".");
	return sentence;
}

struct hb_sentence hb_finding_title(const struct hb_finding *finding)
{
	struct hb_sentence sentence = { "" };

	append(&sentence, "%s",
	       finding->victim.name ? hb_party_title(&finding->victim).text : "the device");
	if (finding->culprit.name)
		append(&sentence, " by %s", hb_culprit_title(finding).text);
	else if (finding->op)
		append(&sentence, " in %s", hb_printable(finding->op).text);
	return sentence;
}

struct hb_sentence hb_describe_hop(const struct hb_job *job, const struct hb_device_report *device,
				   const struct hb_hop *hop)
{
	struct hb_party holder =
		hb_party_of(job, device->profile, (struct hb_actor){ hop->lane, hop->thread });
	struct hb_finding part = {
		.cause = hop->cause, .victim = holder, .culprit = HB_NOBODY, .op = hop->op
	};

	/* The time of a lock, a loader or a full queue lies on the culprit. */
	if (hop->victim != holder.name) {
		part.victim = HB_NOBODY;
		part.victim.name = hop->victim;
	}
	part.culprit.name = hop->culprit;
	if (hop->culprit == holder.name && hop->victim != holder.name)
		part.culprit = holder;
	if (hop->cpu != HB_UNKNOWN_CPU)
		hb_cpuset_add(&part.cpus, hop->cpu);

	bool has_siblings = hop->cause == HB_CAUSE_SYNC && device->profile->devices.nr > 1;
	struct hb_sentence sentence = fill_template(
		has_siblings ? "$v synchronised with this or another device$o" : template_of(&part),
		&part);
	if (hb_ends_with(sentence.text, ","))
		sentence.text[strlen(sentence.text) - 1] = '\0';
	return sentence;
}

int64_t hb_viewer_ns(const struct hb_job *job, const struct hb_device_report *device,
		     int64_t time_ns)
{
	/* A profile that the trace does not overlap has to be converted alone. */
	bool is_alone = device && !hb_is_on_timeline(job, device->profile);

	return time_ns - (is_alone ? device->profile->range : hb_job_extent(job)).start_ns;
}

struct hb_label hb_viewer_time(const struct hb_job *job, const struct hb_device_report *device,
			       int64_t time_ns)
{
	struct hb_label label;

	snprintf(label.text, sizeof(label.text), "%.6f s",
		 (double)hb_viewer_ns(job, device, time_ns) / HB_NS_PER_S);
	return label;
}

enum hb_cause hb_largest_cause(const int64_t causes_ns[HB_NR_CAUSES])
{
	int largest = 0;

	for (int cause = 0; cause < HB_NR_CAUSES; cause++)
		largest = causes_ns[cause] > causes_ns[largest] ? cause : largest;
	return largest;
}
