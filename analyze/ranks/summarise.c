#include "analyze/ranks/summarise.h"
#include "analyze/report/sentence.h"
#include "core/ranges.h"

/* What a member's kinds, calls, awaits and ties may take of a file. */
#define BUDGET_BYTES 900000
#define KIND_BYTES 110

typedef HB_VEC(struct hb_range) range_list;

struct summariser {
	const struct hb_device_report *device;
	struct hb_member *member;
	struct hb_names *strings;
	range_list work; /* sorted and disjoint */
	struct hb_map kind_by_hash;
	struct hb_map group_by_lane;
};

static int keep(struct hb_names *strings, const char *text, const char **out)
{
	*out = hb_names_keep(strings, text);
	return text && !*out ? -ENOMEM : 0;
}

static int keep_party(struct hb_names *strings, const struct hb_party *party,
		      struct hb_brief_party *out)
{
	*out = (struct hb_brief_party){ NULL, party->tid, party->ns_tid };
	return keep(strings, party->name, &out->name);
}

static int add_brief(struct summariser *summariser, const struct hb_finding *finding, size_t place)
{
	struct hb_names *strings = summariser->strings;

	HB_TRY(HB_PUSH(&summariser->member->findings,
		       (struct hb_brief){
			       .cause = finding->cause,
			       .count = finding->count,
			       .free_ns = finding->cost_ns,
			       .longest_ns = hb_range_ns(finding->worst),
			       .place = place,
			       .own_recoverable_ns = finding->gain.span_ns,
			       .variant = finding->variant ? finding->variant : HB_UNKNOWN,
		       }));

	struct hb_brief *brief = HB_LAST(&summariser->member->findings);
	HB_TRY(keep_party(strings, &finding->victim, &brief->victim));
	HB_TRY(keep_party(strings, &finding->culprit, &brief->culprit));
	HB_TRY(keep(strings, finding->op ? hb_label_of("%s", finding->op).text : NULL, &brief->op));
	HB_TRY(hb_cpuset_keep(&finding->cpus, strings, &brief->cpus));
	HB_TRY(keep(strings, hb_describe_event(HB_ENGLISH, finding).text, &brief->event));
	HB_TRY(keep(strings, finding->advice, &brief->advice));
	HB_EACH(line, &finding->commands) {
		struct hb_brief_command command;

		HB_TRY(keep(strings, *line, &command.line));
		HB_TRY(HB_PUSH(&brief->commands, command));
	}
	return 0;
}

/* The largest, but with room for all that have a variant: the job's own work would crowd them out.
 */
static int add_briefs(struct summariser *summariser, const struct hb_report *report)
{
	uint32_t device = (uint32_t)(summariser->device - report->devices.items);
	int nr_others = HB_MAX_BRIEFS;
	size_t place = 0;

	HB_EACH(finding, &report->findings)
		nr_others -= finding->device == device && finding->variant;
	HB_EACH(finding, &report->findings) {
		if (finding->device != device)
			continue;
		if (finding->variant || nr_others-- > 0)
			HB_TRY(add_brief(summariser, finding, place));
		place++;
	}
	return 0;
}

static int find_work(struct summariser *summariser)
{
	const struct hb_device_report *device = summariser->device;
	const struct hb_profile *profile = device->profile;
	int64_t nr_tasks = 0;

	HB_EACH(lane, &profile->lanes) {
		for (uint32_t i = 0; lane->device == device->device && i < lane->nr_spans; i++) {
			const struct hb_span *span = &profile->spans.items[lane->first_span + i];

			if (!hb_span_is_busy(span) || span->kind == HB_SPAN_COLLECTIVE)
				continue;
			HB_TRY(HB_PUSH(&summariser->work,
				       (struct hb_range){ span->start_ns, span->end_ns }));
			nr_tasks += device->nr_timed_steps == 0 ||
				    (span->start_ns >= device->timed_steps.start_ns &&
				     span->start_ns < device->timed_steps.end_ns);
		}
	}
	summariser->work.nr = hb_ranges_merge(summariser->work.items, summariser->work.nr);
	summariser->member->tasks_per_step =
		device->nr_timed_steps > 0
			? nr_tasks / device->nr_timed_steps
			: (int64_t)((double)nr_tasks * HB_NS_PER_S /
				    (double)hb_max(device->span_ns, HB_NS_PER_MS));
	return 0;
}

static int copy_groups(struct summariser *summariser)
{
	const struct hb_profile *profile = summariser->device->profile;
	struct hb_member *member = summariser->member;

	HB_EACH(group, &profile->groups) {
		HB_TRY(HB_PUSH(&member->groups, *group));
		HB_TRY(keep(summariser->strings, group->name, &HB_LAST(&member->groups)->name));
	}
	for (size_t i = 0; profile->devices.nr == 1 && i < profile->traffic.nr; i++) {
		HB_TRY(HB_PUSH(&member->traffic, profile->traffic.items[i]));
		HB_TRY(keep(summariser->strings, profile->traffic.items[i].medium,
			    &HB_LAST(&member->traffic)->medium));
	}
	return 0;
}

/* Each group has a stream of its own. Their numbers can differ between ranks, but not their order.
 */
static int add_unnamed_groups(struct summariser *summariser, const struct hb_collective *all,
			      size_t nr)
{
	const struct hb_profile *profile = summariser->device->profile;
	struct hb_member *member = summariser->member;
	struct hb_map *lanes = &summariser->group_by_lane; /* at first: whether it only sends */
	size_t counts[2] = { 0 };

	for (size_t i = 0; i < nr; i++) {
		uint32_t lane = profile->spans.items[all[i].span].lane;

		if (all[i].group == HB_NONE)
			HB_TRY(hb_map_put(lanes, lane,
					  hb_map_get(lanes, lane) &&
						  hb_is_point_to_point(all[i].pattern)));
	}
	for (uint32_t lane = 0; lane < profile->lanes.nr; lane++) {
		struct hb_group group = { NULL, HB_UNKNOWN, HB_UNKNOWN, HB_UNKNOWN, HB_UNKNOWN };
		uint32_t only_sends = hb_map_get(lanes, lane);

		if (only_sends == HB_NONE)
			continue;
		HB_TRY(keep(summariser->strings,
			    hb_label_of("%s%zu", only_sends ? HB_UNNAMED_SENDS : HB_UNNAMED_GROUP,
					++counts[only_sends])
				    .text,
			    &group.name));
		HB_TRY(hb_map_put(lanes, lane, (uint32_t)member->groups.nr));
		HB_TRY(HB_PUSH(&member->groups, group));
	}
	return 0;
}

/* Slices receive at their own pace, so their calls neither end together nor show who was last. */
static int find_dcn_group(struct summariser *summariser, int64_t *out)
{
	static const struct hb_group alone = { "DCN", 1, HB_UNKNOWN, HB_UNKNOWN, HB_UNKNOWN };
	struct hb_member *member = summariser->member;

	if (HB_LAST(&member->groups)->name != alone.name)
		HB_TRY(HB_PUSH(&member->groups, alone));
	*out = (int64_t)member->groups.nr - 1;
	return 0;
}

static int find_kind(struct summariser *summariser, const struct hb_collective *collective,
		     int64_t *out)
{
	const struct hb_span *span = &summariser->device->profile->spans.items[collective->span];
	struct hb_call_kind kind = {
		collective->pattern,
		collective->group != HB_NONE ? collective->group
					     : hb_map_get(&summariser->group_by_lane, span->lane),
		collective->bytes,
		collective->peer,
		collective->peer_place,
	};

	if (collective->is_dcn)
		HB_TRY(find_dcn_group(summariser, &kind.group));

	const int64_t key[] = { kind.pattern, kind.group, kind.bytes, kind.peer, kind.peer_place };
	uint64_t hash = hb_hash_bytes((const char *)key, sizeof(key));

	*out = hb_map_get(&summariser->kind_by_hash, hash);
	if (*out != HB_NONE)
		return 0;
	*out = (int64_t)summariser->member->kinds.nr;
	HB_TRY(HB_PUSH(&summariser->member->kinds, kind));
	return hb_map_put(&summariser->kind_by_hash, hash, (uint32_t)*out);
}

/* The first step from @from on that lasts until @span ends, or the number of steps. */
static size_t step_of(const struct hb_device_report *device, size_t from,
		      const struct hb_span *span)
{
	while (from < device->steps.nr && device->steps.items[from].done_ns < span->end_ns)
		from++;
	return from;
}

static int add_calls(struct summariser *summariser, const struct hb_collective *all, size_t nr)
{
	const struct hb_device_report *device = summariser->device;
	struct hb_member *member = summariser->member;
	int64_t origin_ns = device->extent.start_ns;
	int64_t first_step_ns =
		device->steps.nr > 0 ? device->steps.items[0].range.start_ns : origin_ns;
	int64_t since_ns = origin_ns;
	size_t step = 0;

	HB_TRY(HB_RESERVE(&member->calls, nr));
	for (size_t i = 0; i < nr; i++) {
		const struct hb_span *span = &device->profile->spans.items[all[i].span];
		const struct hb_collective_parts *parts = &all[i].parts;
		bool is_in_steps = span->start_ns >= first_step_ns;
		struct hb_range own = { is_in_steps ? hb_max(since_ns, first_step_ns) : since_ns,
					hb_max(span->end_ns, since_ns) };
		struct hb_call call = {
			.step = HB_UNKNOWN,
			.end_ns = own.end_ns - origin_ns,
			.duration_ns = span->end_ns - span->start_ns,
			.work_ns = hb_ranges_overlap_ns(summariser->work.items, summariser->work.nr,
							own),
			.free_ns = hb_free_in(device, own),
		};

		step = step_of(device, step, span);
		if (is_in_steps && step < device->steps.nr) {
			call.step = device->steps.items[step].number;
			if (call.step < 0 || call.step >= HB_MAX_STEP)
				call.step = (int64_t)step;
		}
		since_ns = own.end_ns;
		HB_TRY(find_kind(summariser, &all[i], &call.kind));
		HB_TRY(HB_PUSH(&member->calls, call));
		if (parts->awaited_place != HB_UNKNOWN) {
			int64_t wait_ns = hb_min(parts->peer_wait_ns, call.duration_ns);

			HB_TRY(HB_PUSH(&member->awaits,
				       (struct hb_await){ (int64_t)i, wait_ns, parts->awaited_place,
							  hb_min(parts->margin_ns, wait_ns) }));
		}
	}
	HB_EACH(tie, &device->ties)
		HB_TRY(HB_PUSH(&member->ties, *tie));
	return 0;
}

static int fill(struct summariser *summariser, const struct hb_job *job)
{
	const struct hb_device_report *device = summariser->device;
	const struct hb_profile *profile = device->profile;
	struct hb_member *member = summariser->member;
	const struct hb_collective *all;
	size_t nr = hb_collectives_on(profile, device->device, &all);

	*member = (struct hb_member){
		.rank = profile->rank,
		.device = profile->devices.items[device->device].id,
		.world_size = profile->world_size,
		.traced = device->is_traced,
		.span_ns = device->span_ns,
		.computing_ns = device->computing_ns,
		.communication_ns = device->communication_ns,
		.free_ns = device->free_ns,
		.step_ns = hb_step_ns(device, (struct hb_gain){ 0 }),
		.tasks_per_step = HB_UNKNOWN,
		.origin_wall_ns =
			profile->wall_offset_ns == HB_UNKNOWN
				? HB_UNKNOWN
				: hb_max(device->extent.start_ns + profile->wall_offset_ns, 0),
	};
	memcpy(member->causes.ns, device->causes_ns, sizeof(member->causes.ns));
	HB_TRY(keep(summariser->strings, hb_host_of(job, device), &member->host));
	HB_TRY(keep(summariser->strings, profile->path, &member->profile));
	if (nr == 0)
		return 0;
	HB_TRY(find_work(summariser));
	HB_TRY(hb_list_kernels(device, member));
	HB_TRY(copy_groups(summariser));
	HB_TRY(add_unnamed_groups(summariser, all, nr));
	HB_TRY(add_calls(summariser, all, nr));

	/* Only damaged times give these, and they would overflow sums. */
	if (hb_member_fault(member)) {
		member->cut_calls = (int64_t)nr;
		member->calls.nr = member->awaits.nr = member->ties.nr = 0;
	}
	return 0;
}

int hb_summarise(const struct hb_job *job, const struct hb_report *report, struct hb_summary *out)
{
	size_t first = out->members.nr;

	out->incomplete |= job->warnings.is_profile_incomplete;
	HB_TRY(HB_EXTEND(&out->members, first + report->devices.nr));
	for (size_t i = 0; i < report->devices.nr; i++) {
		struct summariser summariser = { .device = &report->devices.items[i],
						 .member = &out->members.items[first + i],
						 .strings = &out->strings };
		int status = fill(&summariser, job);

		status = status ? status : add_briefs(&summariser, report);
		free(summariser.work.items);
		hb_map_free(&summariser.kind_by_hash);
		hb_map_free(&summariser.group_by_lane);
		HB_TRY(status);
	}
	return 0;
}

/* As hb_fields_write() spells a packed row, or a little more. */
static int64_t row_bytes(const void *row, size_t size)
{
	int64_t bytes = 2;

	for (size_t i = 0; i < size / sizeof(int64_t); i++) {
		int64_t value = ((const int64_t *)row)[i];

		for (bytes += value < 0 ? 5 : 2; value >= 10; value /= 10)
			bytes++;
	}
	return bytes;
}

static void trim(struct hb_member *member)
{
	int64_t bytes = 0;
	size_t nr_kinds = 0;
	size_t nr_awaits = 0;
	size_t nr_ties = 0;
	size_t nr = 0;

	for (; nr < member->calls.nr && bytes < BUDGET_BYTES; nr++) {
		bytes += row_bytes(&member->calls.items[nr], sizeof(struct hb_call));
		for (; (int64_t)nr_kinds <= member->calls.items[nr].kind; nr_kinds++)
			bytes += KIND_BYTES;
		for (; nr_awaits < member->awaits.nr &&
		       member->awaits.items[nr_awaits].call == (int64_t)nr;
		     nr_awaits++)
			bytes += row_bytes(&member->awaits.items[nr_awaits],
					   sizeof(struct hb_await));
		for (; nr_ties < member->ties.nr && member->ties.items[nr_ties].to == (int64_t)nr;
		     nr_ties++)
			bytes += row_bytes(&member->ties.items[nr_ties], sizeof(struct hb_tie));
	}
	if (nr == member->calls.nr)
		return;
	member->cut_calls += (int64_t)(member->calls.nr - nr);
	member->calls.nr = nr;
	member->kinds.nr = nr_kinds;
	member->awaits.nr = nr_awaits;
	member->ties.nr = nr_ties;
}

int hb_summarise_for_file(const struct hb_job *job, const struct hb_report *report,
			  struct hb_summary *out)
{
	size_t first = out->members.nr;

	HB_TRY(hb_summarise(job, report, out));
	for (size_t i = first; i < out->members.nr; i++)
		trim(&out->members.items[i]);
	return 0;
}
