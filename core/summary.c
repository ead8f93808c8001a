#include "core/summary.h"
#include "core/head.h"
#include "core/json_fields.h"

#define WHAT "a summary from 'hbtrace advise --summary'"
#define MARK "hbtrace_summary"
/* A fuzzer cannot mend a checksum, and would never get past it. */
#ifndef HB_IS_FUZZING
#define HB_IS_FUZZING false
#endif
/* Six days. Sums over a job's ranks and calls must not overflow. */
#define MAX_NS (INT64_C(1) << 49)

static const struct hb_field party_fields[] = {
	HB_FIELD(hb_brief_party, tid),
	HB_FIELD(hb_brief_party, name),
	HB_FIELD(hb_brief_party, ns_tid),
	{ 0 },
};

static const struct hb_field command_fields[] = {
	HB_FIELD(hb_brief_command, line),
	{ 0 },
};

static const struct hb_field brief_fields[] = {
	HB_STRICT_CHOICE_FIELD(hb_brief, cause, hb_cause_names),
	HB_OBJECT_FIELD(hb_brief, victim, party_fields),
	HB_OBJECT_FIELD(hb_brief, culprit, party_fields),
	HB_FIELD(hb_brief, op),
	HB_CPUS_FIELD(hb_brief, cpus),
	HB_FIELD(hb_brief, count),
	HB_FIELD(hb_brief, free_ns),
	HB_FIELD(hb_brief, longest_ns),
	HB_FIELD(hb_brief, own_recoverable_ns),
	HB_FIELD(hb_brief, variant),
	HB_FIELD(hb_brief, event),
	HB_FIELD(hb_brief, advice),
	HB_TABLE_FIELD(hb_brief, commands, command_fields),
	{ 0 },
};

static const struct hb_field group_fields[] = {
	HB_FIELD(hb_group, name),	HB_FIELD(hb_group, size),   HB_FIELD(hb_group, own_place),
	HB_FIELD(hb_group, first_rank), HB_FIELD(hb_group, stride), { 0 },
};

static const struct hb_field traffic_fields[] = {
	HB_FIELD(hb_traffic, group), HB_FIELD(hb_traffic, place),   HB_FIELD(hb_traffic, medium),
	HB_FIELD(hb_traffic, bytes), HB_FIELD(hb_traffic, busy_ns), { 0 },
};

static const struct hb_field kind_fields[] = {
	HB_CHOICE_FIELD(hb_call_kind, pattern, hb_pattern_names),
	HB_FIELD(hb_call_kind, group),
	HB_FIELD(hb_call_kind, bytes),
	HB_FIELD(hb_call_kind, peer),
	HB_FIELD(hb_call_kind, peer_place),
	{ 0 },
};

static const struct hb_field member_fields[] = {
	HB_FIELD(hb_member, host),
	HB_FIELD(hb_member, rank),
	HB_FIELD(hb_member, device),
	HB_FIELD(hb_member, profile),
	HB_FIELD(hb_member, world_size),
	HB_FIELD(hb_member, traced),
	HB_FIELD(hb_member, span_ns),
	HB_FIELD(hb_member, computing_ns),
	HB_FIELD(hb_member, communication_ns),
	HB_FIELD(hb_member, free_ns),
	HB_TALLY_FIELD(hb_member, causes, hb_cause_names),
	HB_FIELD(hb_member, step_ns),
	HB_FIELD(hb_member, tasks_per_step),
	HB_FIELD(hb_member, origin_wall_ns),
	HB_FIELD(hb_member, cut_calls),
	HB_STRICT_TABLE_FIELD(hb_member, findings, brief_fields),
	HB_STRICT_TABLE_FIELD(hb_member, groups, group_fields),
	HB_STRICT_TABLE_FIELD(hb_member, traffic, traffic_fields),
	HB_STRICT_TABLE_FIELD(hb_member, kinds, kind_fields),
	HB_PACKED_FIELD(hb_member, kernels),
	HB_PACKED_FIELD(hb_member, calls),
	HB_PACKED_FIELD(hb_member, awaits),
	HB_PACKED_FIELD(hb_member, ties),
	{ 0 },
};

static const struct hb_field warning_fields[] = {
	HB_FIELD(hb_summary_warning, text),
	{ 0 },
};

static const struct hb_field summary_fields[] = {
	HB_FIELD(hb_summary, hbtrace_summary),
	HB_FIELD(hb_summary, schema),
	HB_FIELD(hb_summary, incomplete),
	HB_FIELD(hb_summary, checksum),
	HB_STRICT_TABLE_FIELD(hb_summary, members, member_fields),
	HB_TABLE_FIELD(hb_summary, warnings, warning_fields),
	{ 0 },
};

void hb_summary_free(struct hb_summary *summary)
{
	hb_fields_free(summary_fields, summary);
	hb_names_free(&summary->strings);
}

static bool is_summary(const char *path, struct hb_str head)
{
	static const char key[] = "\"" MARK "\"";

	(void)path;
	/* A tool may have reordered the keys. */
	return head.text[strspn(head.text, " \t\r\n")] == '{' &&
	       memmem(head.text, head.len, key, strlen(key));
}

bool hb_holds_summary(const char *path)
{
	return hb_file_starts_like(path, is_summary);
}

static uint64_t mix(uint64_t sum, const void *numbers, size_t nr_bytes)
{
	for (size_t i = 0; i < nr_bytes / sizeof(int64_t); i++)
		sum = (sum + (uint64_t)((const int64_t *)numbers)[i] + 1) *
		      UINT64_C(0x9e3779b97f4a7c15);
	return sum;
}

#define MIX(sum, ...) \
	mix(sum, (const int64_t[]){ __VA_ARGS__ }, sizeof((const int64_t[]){ __VA_ARGS__ }))

/* One changed digit could name another rank. It has 48 bits, to survive a trip through doubles. */
static int64_t checksum_of(const struct hb_member *members, size_t nr)
{
	uint64_t sum = 0;

	for (const struct hb_member *member = members; nr > 0; member++, nr--) {
		sum = MIX(sum, member->rank, member->span_ns, member->free_ns);
		HB_EACH(brief, &member->findings)
			sum = MIX(sum, brief->free_ns, brief->own_recoverable_ns, brief->variant);
		HB_EACH(group, &member->groups)
			sum = MIX(sum, group->size, group->own_place, group->first_rank,
				  group->stride);
		HB_EACH(link, &member->traffic)
			sum = MIX(sum, link->group, link->place, link->bytes, link->busy_ns);
		HB_EACH(kind, &member->kinds)
			sum = MIX(sum, kind->group, kind->bytes, kind->peer, kind->peer_place);
		sum = mix(sum, member->kernels.items,
			  member->kernels.nr * sizeof(struct hb_kernel));
		sum = mix(sum, member->calls.items, member->calls.nr * sizeof(struct hb_call));
		sum = mix(sum, member->awaits.items, member->awaits.nr * sizeof(struct hb_await));
		sum = mix(sum, member->ties.items, member->ties.nr * sizeof(struct hb_tie));
	}
	return (int64_t)(sum >> 16);
}

static bool is_other_file(const char *path, struct hb_str head)
{
	return head.len > 0 && !is_summary(path, head);
}

/* A mistyped command line must not cost the user a profile or a trace. */
static int refuse_other_file(const char *path, struct hb_error *err)
{
	if (!hb_is_plain_file(path) || !hb_file_starts_like(path, is_other_file))
		return 0;
	return hb_fail(
		err, EEXIST,
		"%s: exists and is no summary; give --summary another name, or remove it first",
		path);
}

int hb_summary_write(struct hb_summary *summary, const struct hb_warnings *warnings,
		     const char *path, struct hb_error *err)
{
	const size_t most_warnings = 20;

	HB_TRY(refuse_other_file(path, err));
	summary->warnings.nr = 0;
	for (size_t i = 0; i < warnings->lines.nr && i < most_warnings; i++)
		HB_TRY(HB_PUSH(&summary->warnings,
			       (struct hb_summary_warning){ hb_names_keep(
				       &summary->strings, warnings->lines.items[i]) }));
	summary->hbtrace_summary = HB_SUMMARY_VERSION;
	summary->schema = HB_REPORT_VERSION;
	summary->checksum = checksum_of(summary->members.items, summary->members.nr);
	return hb_fields_write_file("--summary", path, summary_fields, summary, err);
}

static bool is_below(int64_t value, int64_t limit)
{
	return value >= 0 && value < limit;
}

static bool may_be_below(int64_t value, int64_t limit)
{
	return value == HB_UNKNOWN || is_below(value, limit);
}

static bool are_groups_sound(const struct hb_member *member)
{
	bool is_sound = true;

	HB_EACH(group, &member->groups)
		is_sound &= group->name && may_be_below(group->size, HB_MAX_RANKS + 1) &&
			    may_be_below(group->own_place, HB_MAX_RANKS) &&
			    may_be_below(group->first_rank, HB_MAX_RANKS) &&
			    may_be_below(group->stride, HB_MAX_RANKS);
	HB_EACH(link, &member->traffic)
		is_sound &= link->medium && is_below(link->group, (int64_t)member->groups.nr) &&
			    is_below(link->place, HB_MAX_RANKS) && link->bytes >= 0 &&
			    link->busy_ns >= 0;
	HB_EACH(kind, &member->kinds)
		is_sound &= is_below(kind->group, (int64_t)member->groups.nr) &&
			    may_be_below(kind->bytes, INT64_MAX) &&
			    may_be_below(kind->peer, HB_MAX_RANKS) &&
			    may_be_below(kind->peer_place, HB_MAX_RANKS);
	return is_sound;
}

static bool are_calls_sound(const struct hb_member *member)
{
	int64_t nr = (int64_t)member->calls.nr;
	int64_t end_ns = 0;
	bool is_sound = true;

	HB_EACH(call, &member->calls) {
		is_sound = is_sound && is_below(call->kind, (int64_t)member->kinds.nr) &&
			   may_be_below(call->step, HB_MAX_STEP) &&
			   is_below(call->end_ns, MAX_NS) && call->end_ns >= end_ns &&
			   is_below(call->duration_ns, MAX_NS) &&
			   is_below(call->work_ns, call->end_ns - end_ns + 1) &&
			   is_below(call->free_ns, call->end_ns - end_ns + 1);
		end_ns = call->end_ns;
	}
	HB_EACH(await, &member->awaits)
		is_sound = is_sound && is_below(await->call, nr) &&
			   (await == member->awaits.items || await->call > await[-1].call) &&
			   is_below(await->wait_ns,
				    member->calls.items[await->call].duration_ns + 1) &&
			   is_below(await->place, HB_MAX_RANKS) &&
			   may_be_below(await->margin_ns, await->wait_ns + 1);
	HB_EACH(tie, &member->ties)
		is_sound =
			is_sound && is_below(tie->to, nr + 1) && is_below(tie->back, tie->to + 1) &&
			(tie == member->ties.items || tie->to >= tie[-1].to) &&
			is_below(tie->slack_ns, MAX_NS) && is_below(tie->variant, HB_ALL_FIXED + 1);
	return is_sound;
}

const char *hb_member_fault(const struct hb_member *member)
{
	bool are_totals_sound = may_be_below(member->rank, HB_MAX_RANKS) &&
				may_be_below(member->world_size, HB_MAX_RANKS + 1) &&
				is_below(member->span_ns, MAX_NS) && member->span_ns > 0 &&
				is_below(member->free_ns, MAX_NS) &&
				is_below(member->computing_ns, MAX_NS) &&
				may_be_below(member->step_ns, MAX_NS) &&
				may_be_below(member->tasks_per_step, MAX_NS) &&
				may_be_below(member->origin_wall_ns, INT64_MAX) && member->profile;

	for (int cause = 0; cause < HB_NR_CAUSES; cause++)
		are_totals_sound &= is_below(member->causes.ns[cause], MAX_NS);
	HB_EACH(kernel, &member->kernels)
		are_totals_sound &= is_below(kernel->median_ns, MAX_NS);
	if (!are_totals_sound)
		return "rank or totals";
	HB_EACH(brief, &member->findings) {
		if (!brief->event || !is_below(brief->own_recoverable_ns, MAX_NS) ||
		    !is_below(brief->free_ns, MAX_NS) ||
		    !may_be_below(brief->variant, HB_ALL_FIXED + 1))
			return "findings";
	}
	if (!are_groups_sound(member))
		return "groups";
	return are_calls_sound(member) ? NULL : "collectives";
}

static int check(const char *path, const struct hb_summary *read, struct hb_error *err)
{
	HB_TRY(hb_check_format(path, "the summary", read->hbtrace_summary, HB_SUMMARY_VERSION,
			       err));
	if (read->members.nr == 0)
		return hb_fail(err, ENODATA, "%s: has no \"members\"; give " WHAT ", unchanged",
			       path);
	HB_EACH(member, &read->members) {
		const char *fault = hb_member_fault(member);

		if (fault)
			return hb_fail(
				err, EBADMSG,
				"%s: member %td has impossible %s; copy or write the summary again",
				path, member - read->members.items + 1, fault);
	}
	if (read->checksum != checksum_of(read->members.items, read->members.nr) && !HB_IS_FUZZING)
		return hb_fail(err, EBADMSG,
			       "%s: its figures do not match its checksum; copy or write the "
			       "summary again",
			       path);
	return 0;
}

static int take_over(struct hb_summary *all, struct hb_summary *read)
{
	HB_EACH(warning, &read->warnings) {
		if (warning->text)
			HB_TRY(HB_PUSH(&all->warnings, *warning));
	}
	HB_TRY(HB_RESERVE(&all->members, all->members.nr + read->members.nr));
	HB_EACH(member, &read->members)
		all->members.items[all->members.nr++] = *member;
	read->members.nr = 0;
	all->incomplete |= read->incomplete;
	return 0;
}

int hb_summary_read(const char *path, struct hb_summary *all, struct hb_error *err)
{
	struct hb_summary read = { 0 };
	struct hb_error ignored;
	int status = hb_fields_read_file(path, WHAT, &all->strings, summary_fields, &read, err);

	/* A later format may not even parse. */
	if (status == 0 ||
	    hb_check_format(path, "", read.hbtrace_summary, HB_SUMMARY_VERSION, &ignored) < 0)
		status = check(path, &read, err);
	if (status == 0)
		status = take_over(all, &read);
	hb_summary_free(&read);
	return status;
}
