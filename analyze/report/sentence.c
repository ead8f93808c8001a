#include "analyze/report/sentence.h"
#include "analyze/roles.h"

#include <inttypes.h>
#include <stdio.h>

static struct hb_label shorten(struct hb_sentence sentence)
{
	return hb_label_of("%s", sentence.text);
}

struct hb_label hb_rank_or_device(enum hb_lang lang, int64_t rank, int64_t device)
{
	if (rank != HB_UNKNOWN)
		return hb_label_of("Rank %" PRId64, rank);
	return shorten(device != HB_UNKNOWN ? hb_tr(lang, "Device %" PRId64, device)
					    : hb_tr(lang, "Device"));
}

struct hb_label hb_device_title(enum hb_lang lang, const struct hb_device_report *device)
{
	return hb_rank_or_device(lang, device->profile->rank,
				 device->profile->devices.items[device->device].id);
}

static struct hb_sentence describe_nameless(enum hb_lang lang, const struct hb_party *party)
{
	switch (party->role) {
	case HB_ROLE_MAIN:
		return hb_tr(lang, "main thread %" PRId64, party->tid);
	case HB_ROLE_PRODUCER:
		return hb_tr(lang, "producer thread %" PRId64, party->tid);
	case HB_ROLE_LAUNCH:
		return hb_tr(lang, "launch thread %" PRId64, party->tid);
	default:
		return hb_tr(lang, "thread %" PRId64, party->tid);
	}
}

struct hb_label hb_party_title(enum hb_lang lang, const struct hb_party *party)
{
	struct hb_label name = hb_printable(party->name ? party->name : "");

	if (party->work)
		return hb_label_of("kworker %s", hb_printable(party->work).text);
	if (party->irq != HB_UNKNOWN)
		return hb_label_of("IRQ %" PRId64 " (%s)", party->irq, name.text);
	if (party->tid != HB_UNKNOWN && (party->thread == HB_NONE || !name.text[0]))
		return shorten(describe_nameless(lang, party));
	return name;
}

static struct hb_label culprit_title(enum hb_lang lang, const struct hb_finding *finding)
{
	struct hb_label label = hb_party_title(lang, &finding->culprit);
	bool is_namesake = !strcmp(label.text, hb_party_title(lang, &finding->victim).text);

	if (finding->nr_other_culprits > 0)
		return shorten(
			hb_tr(lang, "%s and %zu more", label.text, finding->nr_other_culprits));
	if (is_namesake && finding->culprit.tid != HB_UNKNOWN)
		return hb_label_of("%s (tid %" PRId64 ")", label.text, finding->culprit.tid);
	return label;
}

static struct hb_label describe_cpus(enum hb_lang lang, const struct hb_cpuset *cpus)
{
	enum {
		LONGEST_LIST = 24
	};
	char list[HB_CPULIST_SIZE];
	int count = hb_cpuset_count(cpus);

	if (strlen(hb_cpuset_format(cpus, list)) > LONGEST_LIST)
		return shorten(hb_tr(lang, "%d CPUs", count));
	return count == 1 ? hb_label_of("CPU %s", list) : shorten(hb_tr(lang, "CPUs %s", list));
}

/* What a finding's sentence can name. */
struct cast {
	struct hb_label victim;
	struct hb_label culprit;
	struct hb_label cpus;
	struct hb_label place; /* " in OP", " between ops", or nothing */
};

static struct cast cast_of(enum hb_lang lang, const struct hb_finding *finding)
{
	struct cast cast = { .victim = hb_party_title(lang, &finding->victim),
			     .culprit = culprit_title(lang, finding),
			     .cpus = describe_cpus(lang, &finding->cpus) };

	if (finding->op)
		cast.place = shorten(hb_tr(lang, " in %s", hb_printable(finding->op).text));
	else if (finding->victim.role && !finding->has_many_ops)
		cast.place = shorten(hb_tr(lang, " between ops"));
	return cast;
}

static struct hb_sentence describe_full_queue(enum hb_lang lang, const struct hb_finding *finding,
					      const struct cast *cast)
{
	const char *victim = cast->victim.text;

	if (!finding->culprit.name)
		return finding->is_stream_full
			       ? hb_tr(lang, "%s found the device's launch queue full", victim)
			       : hb_tr(lang, "%s found the dispatch queue full", victim);
	if (finding->is_stream_full)
		return hb_tr(
			lang,
			"%s found the dispatch queue full, with %s waiting for room on the device",
			victim, cast->culprit.text);
	return hb_tr(lang, "%s found the dispatch queue full, with %s busy%s", victim,
		     cast->culprit.text, finding->is_replayed ? "" : cast->place.text);
}

/* What happened, but not how often. */
static struct hb_sentence describe(enum hb_lang lang, const struct hb_finding *finding)
{
	const struct cast cast = cast_of(lang, finding);
	const char *victim = cast.victim.text;
	const char *culprit = cast.culprit.text;
	const char *place = cast.place.text;
	bool is_on_device = !finding->victim.name;

	switch (finding->cause) {
	case HB_CAUSE_PREEMPTED:
		return hb_tr(lang, "%s was kept off %s by %s", victim, cast.cpus.text, culprit);
	case HB_CAUSE_INTERRUPT:
		return hb_tr(lang, "%s was interrupted on %s by %s", victim, cast.cpus.text,
			     culprit);
	case HB_CAUSE_THROTTLED:
		return hb_tr(lang, "%s ran out of cgroup CPU quota", victim);
	case HB_CAUSE_WAKEUP:
		return hb_cpuset_is_empty(&finding->cpus)
			       ? hb_tr(lang, "%s had to be woken", victim)
			       : hb_tr(lang, "%s waited for idle %s to wake", victim,
				       cast.cpus.text);
	case HB_CAUSE_LOCK:
		return hb_tr(lang, "%s slept while %s ran", victim, culprit);
	case HB_CAUSE_INPUT:
		return finding->culprit.name
			       ? hb_tr(lang, "%s waited for the data loader's worker %s", victim,
				       culprit)
			       : hb_tr(lang, "%s waited for the data loader", victim);
	case HB_CAUSE_IO:
		return hb_tr(lang, "%s waited for disk or network%s", victim, place);
	case HB_CAUSE_MEMORY:
		return hb_tr(lang, "%s stalled for memory reclaim or compaction%s", victim, place);
	case HB_CAUSE_QUEUE_FULL:
		return describe_full_queue(lang, finding, &cast);
	case HB_CAUSE_SLEEP:
		return hb_tr(lang, "%s slept on a timer%s", victim, place);
	case HB_CAUSE_SYNC:
		return hb_tr(lang, "%s synchronised with the device%s", victim, place);
	case HB_CAUSE_COPY:
		return is_on_device ? hb_tr(lang, "The device waited for a copy")
				    : hb_tr(lang, "%s waited for a copy%s", victim, place);
	case HB_CAUSE_GC:
		return hb_tr(lang, "%s collected garbage", victim);
	case HB_CAUSE_HOST_COMPUTE:
		return hb_tr(lang, "%s was computing%s", victim, place);
	case HB_CAUSE_LAUNCH:
		return is_on_device
			       ? hb_tr(lang, "A launched task was still on its way to the device")
			       : hb_tr(lang, "%s was launching a task%s", victim, place);
	case HB_CAUSE_HOST:
		return hb_tr(lang, "%s was late%s", victim, place);
	case HB_CAUSE_DEVICE_WAIT:
		return hb_tr(lang, "The device held back a task that it already had");
	default:
		return is_on_device
			       ? hb_tr(lang, "The inputs do not show what the device waited for")
			       : hb_tr(lang, "The inputs do not show what %s waited for", victim);
	}
}

struct hb_sentence hb_describe_event(enum hb_lang lang, const struct hb_finding *finding)
{
	struct hb_sentence event = describe(lang, finding);
	bool ends_in_aside = finding->cause == HB_CAUSE_QUEUE_FULL && finding->culprit.name;

	if (finding->count < 1)
		return event;
	if (finding->count == 1)
		return ends_in_aside ? hb_tr(lang, "%s, once", event.text)
				     : hb_tr(lang, "%s once", event.text);
	return ends_in_aside ? hb_tr(lang, "%s, %" PRId64 " times", event.text, finding->count)
			     : hb_tr(lang, "%s %" PRId64 " times", event.text, finding->count);
}

struct hb_sentence hb_describe_finding(enum hb_lang lang, const struct hb_finding *finding)
{
	struct hb_sentence sentence = hb_describe_event(lang, finding);

	if (finding->device == HB_NONE)
		sentence = hb_tr(lang, "%s, for %s in all.", sentence.text,
				 hb_duration(finding->cost_ns).text);
	else
		sentence = hb_tr(
			lang, "%s, costing %s.", sentence.text,
			hb_duration(hb_max(finding->gain.span_ns, finding->joint_gain_ns)).text);
	if (finding->sleeps_per_s == HB_UNKNOWN)
		return sentence;
	return hb_join(
		sentence.text,
		hb_tr(lang, "It sleeps %" PRId64 " times a second.", finding->sleeps_per_s).text);
}

struct hb_sentence hb_describe_chain(enum hb_lang lang, const struct hb_finding *finding)
{
	struct hb_sentence chain = { "" };
	struct hb_label culprit = culprit_title(lang, finding);

	if (finding->chain_length < 2 || hb_is_own_work(finding->cause))
		return chain;
	chain = hb_tr(lang, "%s waited for %s", hb_party_title(lang, &finding->chain[0]).text,
		      hb_party_title(lang, &finding->chain[1]).text);
	for (size_t i = 2; i < finding->chain_length; i++)
		chain = hb_tr(lang, "%s, which waited for %s", chain.text,
			      hb_party_title(lang, &finding->chain[i]).text);
	if (finding->cause == HB_CAUSE_PREEMPTED)
		chain = hb_tr(lang, "%s, which %s kept off %s", chain.text, culprit.text,
			      describe_cpus(lang, &finding->cpus).text);
	else if (finding->cause == HB_CAUSE_INTERRUPT)
		chain = hb_tr(lang, "%s, which %s interrupted", chain.text, culprit.text);
	else if (finding->culprit.name)
		chain = hb_tr(lang, "%s, which waited for %s", chain.text, culprit.text);
	return hb_tr(lang, "%s.", chain.text);
}

struct hb_sentence hb_describe_origin(enum hb_lang lang, const struct hb_finding *finding)
{
	size_t nr = finding->culprit_threads.nr;

	if (!finding->parent.name)
		return (struct hb_sentence){ "" };

	struct hb_label parent = hb_party_title(lang, &finding->parent);
	struct hb_sentence origin =
		nr == 1 ? hb_tr(lang, "%s (tid %" PRId64 ") started this 1 short-lived process",
				parent.text, finding->parent.tid)
			: hb_tr(lang,
				"%s (tid %" PRId64 ") started these %zu short-lived processes",
				parent.text, finding->parent.tid, nr);

	if (finding->cgroup)
		return hb_tr(lang, "%s, in cgroup %s.", origin.text,
			     hb_printable(finding->cgroup).text);
	return hb_tr(lang, "%s.", origin.text);
}

struct hb_sentence hb_finding_title(enum hb_lang lang, const struct hb_finding *finding)
{
	struct hb_label party = hb_party_title(lang, &finding->victim);
	const char *victim = finding->victim.name ? party.text : hb_word(lang, "the device");

	if (finding->culprit.name)
		return hb_tr(lang, "%s by %s", victim, culprit_title(lang, finding).text);
	if (finding->op)
		return hb_tr(lang, "%s in %s", victim, hb_printable(finding->op).text);
	return hb_tr(lang, "%s", victim);
}

struct hb_sentence hb_describe_hop(enum hb_lang lang, const struct hb_job *job,
				   const struct hb_device_report *device, const struct hb_hop *hop)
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
	if (hop->cause != HB_CAUSE_SYNC || device->profile->devices.nr == 1)
		return describe(lang, &part);

	const struct cast cast = cast_of(lang, &part);
	return hb_tr(lang, "%s synchronised with this or another device%s", cast.victim.text,
		     cast.place.text);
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

struct hb_sentence hb_describe_bubble(enum hb_lang lang, const struct hb_job *job,
				      const struct hb_device_report *device,
				      const struct hb_bubble *bubble)
{
	return hb_tr(lang, "Bubble %" PRId64 ": %s sat idle for %s, from %s. %s of it is '%s'.",
		     (int64_t)bubble->number, hb_device_title(lang, device).text,
		     hb_duration(hb_range_ns(bubble->range)).text,
		     hb_viewer_time(job, device, bubble->range.start_ns).text,
		     hb_percent(bubble->cause_ns, hb_range_ns(bubble->range)).text,
		     hb_cause_name(bubble->cause));
}

enum hb_cause hb_largest_cause(const int64_t causes_ns[HB_NR_CAUSES])
{
	int largest = 0;

	for (int cause = 0; cause < HB_NR_CAUSES; cause++)
		largest = causes_ns[cause] > causes_ns[largest] ? cause : largest;
	return largest;
}

static const char *const blind_spots[HB_NR_BLIND_SPOTS] = {
	[HB_BLIND_LOST_EVENTS] = HB_N("events were lost; record with a larger buffer"),
	[HB_BLIND_OUTSIDE_TRACE] = HB_N("it lies outside the trace; record for longer"),
	[HB_BLIND_OFF_RECORD] =
		HB_N("a thread ran where the trace does not show it; record all CPUs"),
	[HB_BLIND_UNMATCHED_THREAD] = HB_N("a thread of the profile is not in the trace"),
	[HB_BLIND_WAKER] = HB_N("the trace does not show what a sleep was for"),
	[HB_BLIND_KERNEL_THREAD] = HB_N("a thread waited for a kernel thread's work"),
	[HB_BLIND_IDLE_CPU] = HB_N("a thread was runnable beside an idle CPU, as under a quota"),
	[HB_BLIND_NO_LAUNCH] = HB_N("the profile has no launch for a task"),
	[HB_BLIND_NO_ENQUEUE] = HB_N("the profile has no enqueue for a dequeue"),
	[HB_BLIND_DEVICE_CLOCK] = HB_N("the device's clock may be off"),
	[HB_BLIND_GRAPH_GAP] =
		HB_N("graphs have long gaps, so the profile may lack some of their kernels"),
};

struct hb_sentence hb_describe_blind_spot(enum hb_lang lang, const struct hb_job *job,
					  enum hb_blind_spot spot)
{
	const char *reason = hb_word(lang, blind_spots[spot]);

	if ((spot == HB_BLIND_WAKER || spot == HB_BLIND_KERNEL_THREAD) && job->trace &&
	    !job->trace->has_stacks)
		return hb_tr(lang, "%s; record with --stacks", reason);
	return hb_tr(lang, "%s", reason);
}
