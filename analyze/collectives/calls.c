/* Slack, stall and observed time of each call on one device. */
#include "analyze/collectives/survey.h"
#include "core/ranges.h"

static const char *const kind_names[] = { "dcn", "xla_async", "xla_sync", "nccl", "hccl" };

/* A split collective whose done is still to come. */
struct pending {
	const struct hb_collective *start; /* NULL once it has come */
	int64_t stall_ns;
	int64_t blocked_before_ns;
};

struct meter {
	struct hb_survey *survey;
	uint32_t member;
	const struct hb_profile *profile;
	const struct hb_device_clock *clock;
	HB_VEC(struct hb_range) compute; /* sorted and disjoint */
	HB_VEC(struct pending) pendings;
	struct hb_map pending_by_title;
	/* So far, in the ops of any collective, and in those of DCN. */
	int64_t blocked_ns;
	int64_t dcn_blocked_ns;
};

static struct hb_range range_of(const struct meter *meter, const struct hb_collective *entry)
{
	const struct hb_span *span = &meter->profile->spans.items[entry->span];

	return (struct hb_range){ hb_device_own_ns(meter->clock, span->start_ns),
				  hb_device_own_ns(meter->clock, span->end_ns) };
}

static int find_compute(struct meter *meter, uint32_t device)
{
	HB_EACH(lane, &meter->profile->lanes) {
		for (uint32_t i = 0; lane->device == device && i < lane->nr_spans; i++) {
			const struct hb_span *span =
				&meter->profile->spans.items[lane->first_span + i];

			if (span->kind == HB_SPAN_COMPUTE)
				HB_TRY(HB_PUSH(
					&meter->compute,
					(struct hb_range){
						hb_device_own_ns(meter->clock, span->start_ns),
						hb_device_own_ns(meter->clock, span->end_ns) }));
		}
	}
	meter->compute.nr = hb_ranges_merge(meter->compute.items, meter->compute.nr);
	return 0;
}

/* What one device sends, by XProf's rules, which are those of a ring. */
static int64_t sent_bytes(enum hb_pattern pattern, int64_t buffer_bytes, int64_t group_size)
{
	bool is_shared_out = pattern == HB_PATTERN_ALL_REDUCE || pattern == HB_PATTERN_ALL_GATHER ||
			     pattern == HB_PATTERN_REDUCE_SCATTER ||
			     pattern == HB_PATTERN_ALL_TO_ALL;

	if (pattern == HB_PATTERN_OTHER || buffer_bytes == HB_UNKNOWN ||
	    (is_shared_out && group_size <= 0))
		return HB_UNKNOWN;
	if (!is_shared_out)
		return buffer_bytes;

	int64_t moved_bytes = pattern == HB_PATTERN_ALL_REDUCE ? 2 * buffer_bytes : buffer_bytes;
	return moved_bytes - (moved_bytes + group_size - 1) / group_size;
}

static enum hb_collective_kind kind_of(const struct meter *meter, const struct hb_collective *entry)
{
	const char *device = meter->profile->devices.items[entry->device].kind;

	if (entry->phase != HB_PHASE_WHOLE)
		return entry->is_dcn ? HB_KIND_DCN : HB_KIND_XLA_ASYNC;
	if (strcmp(device, "TPU") == 0)
		return HB_KIND_XLA_SYNC;
	return strcmp(device, "NPU") == 0 ? HB_KIND_HCCL : HB_KIND_NCCL;
}

static const char *text_of(const struct meter *meter, hb_name name)
{
	return name ? hb_names_text(&meter->profile->names, name) : NULL;
}

/* HCCL numbers each call in its name, and a kernel's name ends with its parameters. */
static struct hb_str stem_of(const char *op, enum hb_collective_kind kind)
{
	struct hb_str stem = { op, strcspn(op, "(") };

	while (kind == HB_KIND_HCCL && stem.len > 0 && strchr("_0123456789", op[stem.len - 1]))
		stem.len--;
	return stem.len > 0 ? stem : hb_str_of(op);
}

static int64_t hash_of(const char *text)
{
	return text ? (int64_t)hb_hash_bytes(text, strlen(text)) : 0;
}

/* Calls that no program names are one collective if they do the same in the same group. */
static int identify(struct meter *meter, const struct hb_collective *entry,
		    struct hb_collective_row *call)
{
	struct hb_survey *survey = meter->survey;
	struct hb_str name = entry->title ? hb_str_of(text_of(meter, entry->title))
					  : stem_of(call->op, call->kind);
	/* An all-to-all's size can differ from rank to rank, and from step to step. */
	bool is_sized = !entry->is_dcn && entry->pattern != HB_PATTERN_ALL_TO_ALL &&
			entry->pattern != HB_PATTERN_SEND_RECV;
	hb_name kept;

	HB_TRY(hb_names_intern(&survey->stats->strings, name.text, name.len, &kept));
	call->name = hb_names_text(&survey->stats->strings, kept);

	const int64_t parts[] = { call->kind,		kept,
				  entry->pattern,	hash_of(call->module),
				  hash_of(call->group), is_sized ? entry->bytes : 0 };
	uint64_t key = hb_hash_bytes((const char *)parts, sizeof(parts));

	call->id = hb_map_get(&survey->id_by_key, key);
	if (call->id != HB_NONE)
		return 0;
	call->id = (int64_t)survey->id_by_key.nr;
	return hb_map_put(&survey->id_by_key, key, (uint32_t)call->id);
}

/* @done is the @index-th entry of the device. It is also @start, for a whole collective. */
static int add_call(struct meter *meter, const struct hb_collective *start,
		    const struct hb_collective *done, uint32_t index, int64_t slack_ns,
		    int64_t stall_ns)
{
	struct hb_survey *survey = meter->survey;
	const struct hb_profile *profile = meter->profile;
	const struct hb_group *group =
		done->group == HB_NONE ? NULL : &profile->groups.items[done->group];
	struct hb_collective_row call = {
		.kind = kind_of(meter, done),
		.pattern = hb_pattern_names[done->pattern],
		.module = text_of(meter, done->module),
		.group = group && !done->title ? group->name : NULL,
		.op = hb_span_name(profile, start->span),
		.done_op = start == done ? NULL : hb_span_name(profile, done->span),
		.member = meter->member,
		.place = { profile->host_name, profile->rank,
			   profile->devices.items[done->device].id },
		.start_ns = range_of(meter, start).start_ns + profile->file_offset_ns,
		.occurrences = 1,
		.group_size = group ? group->size : HB_UNKNOWN,
		.buffer_bytes = done->bytes,
		.slack_ns = slack_ns,
		.stall_ns = stall_ns,
		.observed_ns = range_of(meter, done).end_ns - range_of(meter, start).start_ns,
		.done_ns = start == done ? HB_UNKNOWN : hb_range_ns(range_of(meter, done)),
		.hccl_transit_ns = done->parts.transit_ns,
		.hccl_wait_ns = done->parts.wait_ns,
	};

	call.kind_name = kind_names[call.kind];
	call.bytes = sent_bytes(done->pattern, call.buffer_bytes, call.group_size);
	call.required_kbps = hb_kbps(call.bytes, slack_ns);
	HB_TRY(identify(meter, done, &call));
	hb_meet_peers(survey, index, &call);
	return HB_PUSH(&survey->stats->views[HB_PER_CALL], call);
}

static int add_whole(struct meter *meter, const struct hb_collective *entry, uint32_t index)
{
	struct hb_range range = range_of(meter, entry);
	int64_t hidden_ns = hb_ranges_overlap_ns(meter->compute.items, meter->compute.nr, range);

	return add_call(meter, entry, entry, index, hidden_ns, hb_range_ns(range) - hidden_ns);
}

static int find_pending(struct meter *meter, const struct hb_collective *entry,
			struct pending **out)
{
	uint64_t key = (uint64_t)entry->module << 32 | entry->title;
	uint32_t index = hb_map_get(&meter->pending_by_title, key);

	if (index == HB_NONE) {
		index = (uint32_t)meter->pendings.nr;
		HB_TRY(hb_map_put(&meter->pending_by_title, key, index));
	}
	HB_TRY(HB_EXTEND(&meter->pendings, index + 1));
	*out = &meter->pendings.items[index];
	return 0;
}

/* Where a TPU dropped part of its trace, a done can follow the start of an earlier call. */
static bool is_recorded_between(const struct meter *meter, const struct hb_collective *start,
				const struct hb_collective *done)
{
	const struct hb_device *device = &meter->profile->devices.items[done->device];
	const struct hb_span *spans = meter->profile->spans.items;
	struct hb_range between = { spans[start->span].end_ns, spans[done->span].start_ns };

	return device->windows.nr == 0 ||
	       hb_ranges_overlap_ns(device->windows.items, device->windows.nr, between) >=
		       hb_range_ns(between);
}

/* A callback to the host is a send or a recv too, but has no transfer type and no other half. */
static void count_unfinished(struct meter *meter, const struct hb_collective *half)
{
	if (half && !(half->is_dcn && half->title && half->pattern == HB_PATTERN_OTHER))
		meter->survey->stats->nr_unfinished++;
}

/* The device does no work while it is in another collective's op, so that is no slack either. */
static int add_part(struct meter *meter, const struct hb_collective *entry, uint32_t index)
{
	int64_t blocked_ns = entry->is_dcn ? meter->dcn_blocked_ns : meter->blocked_ns;
	struct hb_range range = range_of(meter, entry);
	struct pending *pending;

	HB_TRY(find_pending(meter, entry, &pending));

	const struct hb_collective *start = pending->start;
	if (entry->phase == HB_PHASE_START) {
		count_unfinished(meter, start);
		*pending = (struct pending){ entry, 0, blocked_ns };
	}
	pending->stall_ns = hb_add_capped(pending->stall_ns, hb_range_ns(range));
	if (entry->phase != HB_PHASE_DONE)
		return 0;
	pending->start = NULL;
	if (!start || !is_recorded_between(meter, start, entry)) {
		count_unfinished(meter, start);
		count_unfinished(meter, entry);
		return 0;
	}

	int64_t gap_ns = range.start_ns - range_of(meter, start).start_ns;
	return add_call(meter, start, entry, index,
			hb_max(gap_ns - (blocked_ns - pending->blocked_before_ns), 0),
			pending->stall_ns);
}

static bool has_lower_dcn_core(const struct hb_profile *profile, uint32_t device)
{
	HB_EACH(entry, &profile->collectives) {
		if (entry->is_dcn &&
		    profile->devices.items[entry->device].id < profile->devices.items[device].id)
			return true;
	}
	return false;
}

static int measure(struct meter *meter, uint32_t device)
{
	struct hb_survey *survey = meter->survey;
	const struct hb_collective *all;
	size_t nr = hb_collectives_on(meter->profile, device, &all);
	bool skips_dcn =
		!survey->options->reads_all_cores && has_lower_dcn_core(meter->profile, device);
	const struct hb_collective *unknown = NULL;
	size_t nr_unknown = 0;

	if (nr > 0)
		HB_TRY(find_compute(meter, device));
	for (uint32_t i = 0; i < nr; i++) {
		const struct hb_collective *entry = &all[i];
		int64_t duration_ns = hb_range_ns(range_of(meter, entry));

		if (entry->phase == HB_PHASE_WHOLE)
			HB_TRY(add_whole(meter, entry, i));
		else if (entry->phase == HB_PHASE_UNKNOWN)
			unknown = nr_unknown++ == 0 ? entry : unknown;
		else if (!(entry->is_dcn && skips_dcn))
			HB_TRY(add_part(meter, entry, i));
		meter->blocked_ns = hb_add_capped(meter->blocked_ns, duration_ns);
		/* XProf passes over an op whose rendezvous it has not yet seen. */
		if (entry->is_dcn && entry->title)
			meter->dcn_blocked_ns = hb_add_capped(meter->dcn_blocked_ns, duration_ns);
	}
	HB_EACH(pending, &meter->pendings)
		count_unfinished(meter, pending->start);
	if (unknown)
		hb_warn(&survey->job->warnings,
			"%s: %zu ops, the first of them %s, were left out: it has neither their "
			"module "
			"nor their whole HLO text, and so cannot pair them; give the *.xplane.pb "
			"as XProf wrote it",
			meter->profile->path, nr_unknown,
			hb_printable(hb_span_name(meter->profile, unknown->span)).text);
	return 0;
}

int hb_measure_calls(struct hb_survey *survey, uint32_t member)
{
	const struct hb_device_report *device = &survey->report.devices.items[member];
	struct meter meter = { survey, member, device->profile, .clock = hb_clock_of(device) };
	int status = measure(&meter, device->device);

	free(meter.compute.items);
	free(meter.pendings.items);
	hb_map_free(&meter.pending_by_title);
	return status;
}
