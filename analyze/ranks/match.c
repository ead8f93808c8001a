#include "analyze/ranks/meetings.h"

/* Some seconds of work. */
#define SEARCH_BUDGET 600000000

/* What a list of calls is with. */
enum company {
	WITH_GROUP,
	WITH_PEER,   /* sends to one rank, or receives from one */
	WITH_ANYONE, /* sends and receives that name no peer */
};

/* The calls of one member that share a key. */
struct series {
	uint64_t key;
	enum company company;
	uint32_t member;
	uint32_t order; /* of the member, by rank */
	HB_VEC(uint32_t) calls;
};

struct matcher {
	const struct hb_summary *summary;
	struct hb_matching *out;
	struct hb_warnings *warnings;
	HB_VEC(struct series) series;
	int64_t budget;
};

static int compare_texts(const char *a, const char *b)
{
	return strverscmp(a ? a : "", b ? b : "");
}

/* So that nothing depends on the order of the inputs. */
static int compare_members(const void *left, const void *right, void *members)
{
	const struct hb_member *a = (const struct hb_member *)members + *(const uint32_t *)left;
	const struct hb_member *b = (const struct hb_member *)members + *(const uint32_t *)right;
	int order = hb_compare(a->rank, b->rank);

	order = order ? order : compare_texts(a->host, b->host);
	order = order ? order : compare_texts(a->profile, b->profile);
	return order ? order : hb_compare(a->device, b->device);
}

static bool is_same_capture(const struct hb_member *a, const struct hb_member *b)
{
	return compare_texts(a->profile, b->profile) == 0 && compare_texts(a->host, b->host) == 0;
}

/* Of the members in @order that have the rank of the first, keeps those of the latest capture. */
static size_t choose_capture(struct matcher *matcher, const uint32_t *order, size_t nr)
{
	const struct hb_member *members = matcher->summary->members.items;
	const struct hb_member *latest = &members[order[0]];
	size_t end = 1;

	for (; end < nr && members[order[end]].rank == latest->rank; end++) {
		if (members[order[end]].origin_wall_ns > latest->origin_wall_ns)
			latest = &members[order[end]];
	}
	for (size_t i = 0; i < end; i++) {
		const struct hb_member *member = &members[order[i]];
		const struct hb_member *before = i > 0 ? &members[order[i - 1]] : NULL;
		bool is_repeat = before && is_same_capture(member, before) &&
				 member->device == before->device &&
				 member->origin_wall_ns == before->origin_wall_ns;

		if (!is_repeat && (member->rank == HB_UNKNOWN || is_same_capture(member, latest)))
			continue;
		matcher->out->seats.items[order[i]].is_left_out = true;
		if (member->calls.nr > 0)
			hb_warn(matcher->warnings, "some ranks were given more than once; only the "
						   "latest capture of each "
						   "is compared with its peers");
	}
	return end;
}

static struct series series_of(const struct hb_member *member, const struct hb_call_kind *kind)
{
	const struct hb_group *group = &member->groups.items[kind->group];
	bool has_rank = kind->peer != HB_UNKNOWN && member->rank != HB_UNKNOWN;
	int64_t own = has_rank ? member->rank : group->own_place;
	int64_t peer = has_rank ? kind->peer : kind->peer_place;
	int64_t key[] = { (int64_t)hb_hash_bytes(group->name, strlen(group->name)),
			  group->first_rank, WITH_GROUP, 0, 0 };

	if (hb_is_point_to_point(kind->pattern) && own != HB_UNKNOWN && peer != HB_UNKNOWN) {
		key[2] = WITH_PEER;
		key[3] = kind->pattern == HB_PATTERN_SEND ? own : peer;
		key[4] = kind->pattern == HB_PATTERN_SEND ? peer : own;
	} else if (hb_is_point_to_point(kind->pattern) &&
		   (!hb_is_unnamed(group) || hb_starts_with(group->name, HB_UNNAMED_SENDS))) {
		key[2] = WITH_ANYONE;
	}
	return (struct series){ .key = hb_hash_bytes((const char *)key, sizeof(key)),
				.company = key[2] };
}

static int split_calls(struct matcher *matcher, uint32_t index, uint32_t order,
		       struct hb_map *known)
{
	const struct hb_member *member = &matcher->summary->members.items[index];

	for (uint32_t i = 0; i < member->calls.nr; i++) {
		int64_t kind = member->calls.items[i].kind;
		uint32_t at = hb_map_get(known, (uint64_t)kind);

		if (hb_has_no_peer(member, &member->calls.items[i]))
			continue;
		if (at == HB_NONE) {
			struct series series = series_of(member, &member->kinds.items[kind]);

			series.member = index;
			series.order = order;
			at = hb_map_get(known, series.key);
			if (at == HB_NONE) {
				at = (uint32_t)matcher->series.nr;
				HB_TRY(HB_PUSH(&matcher->series, series));
				HB_TRY(hb_map_put(known, series.key, at));
			}
			HB_TRY(hb_map_put(known, (uint64_t)kind, at));
		}
		HB_TRY(HB_PUSH(&matcher->series.items[at].calls, i));
	}
	return 0;
}

static int seat_members(struct matcher *matcher)
{
	const struct hb_summary *summary = matcher->summary;
	struct hb_matching *out = matcher->out;

	HB_TRY(HB_EXTEND(&out->seats, summary->members.nr));
	for (uint32_t i = 0; i < summary->members.nr; i++) {
		struct hb_seat *seat = &out->seats.items[i];
		size_t nr_calls = summary->members.items[i].calls.nr;

		seat->island = i;
		seat->visits = calloc(nr_calls + 1, sizeof(*seat->visits));
		if (!seat->visits)
			return -ENOMEM;
		for (size_t call = 0; call < nr_calls; call++)
			seat->visits[call].meeting = HB_NONE;
		HB_TRY(HB_PUSH(&out->order, i));
	}
	if (out->order.nr > 1)
		qsort_r(out->order.items, out->order.nr, sizeof(uint32_t), compare_members,
			summary->members.items);
	for (size_t at = 0; at < out->order.nr;)
		at += choose_capture(matcher, &out->order.items[at], out->order.nr - at);
	for (uint32_t at = 0; at < out->order.nr; at++) {
		uint32_t index = out->order.items[at];
		struct hb_map known = { 0 }; /* by kind, and by key */
		int status = out->seats.items[index].is_left_out
				     ? 0
				     : split_calls(matcher, index, at, &known);

		hb_map_free(&known);
		HB_TRY(status);
	}
	return 0;
}

static int compare_series(const void *left, const void *right)
{
	const struct series *a = left;
	const struct series *b = right;

	return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
				: hb_compare(a->order, b->order);
}

static void swap(struct hb_attendance *a, struct hb_attendance *b)
{
	struct hb_attendance kept = *a;

	*a = *b;
	*b = kept;
}

/* The longest capture among those that reach the steps which most members have. */
static size_t choose_reference(const struct hb_attendance *all, size_t nr)
{
	int64_t step = HB_UNKNOWN;
	size_t lead = 0;
	size_t best = nr;

	for (size_t i = 0; i < nr; i++) {
		int64_t middle = hb_call_at(all[i].list, all[i].list.nr / 2)->step;

		step = lead == 0 ? middle : step;
		lead = middle == step ? lead + 1 : lead - 1;
	}
	for (size_t i = 0; i < nr; i++) {
		int64_t last = hb_call_at(all[i].list, all[i].list.nr - 1)->step;
		bool reaches = hb_call_at(all[i].list, 0)->step <= step &&
			       (last >= step || last == HB_UNKNOWN);

		if (reaches && (best == nr || all[i].list.nr > all[best].list.nr))
			best = i;
	}
	return best < nr ? best : 0;
}

/* Groups that work in step can pass for one. Then it must hold the whole of each. */
static bool follows(const struct hb_aligner *aligner, struct hb_call_list reference,
		    struct hb_call_list gathered, struct hb_attendance *late)
{
	int64_t spent = 0;

	hb_align_in_order(&(struct hb_aligner){ true, true, &spent }, gathered, late->list,
			  &late->alignment);
	*aligner->budget += spent - 1;
	if (late->alignment.nr_paired > 0)
		hb_align_in_order(&(struct hb_aligner){ true, false, aligner->budget }, reference,
				  late->list, &late->alignment);
	return late->alignment.nr_paired > 0;
}

/* Moves those that meet with one of them to the front, after it. Returns how many they are. */
static size_t gather(const struct hb_aligner *aligner, struct hb_attendance *all, size_t nr)
{
	size_t nr_gathered = 1;

	swap(&all[0], &all[choose_reference(all, nr)]);
	all[0].alignment = (struct hb_alignment){ .partners = all[0].alignment.partners };
	for (size_t i = 1; i < nr; i++) {
		hb_align_in_order(aligner, all[0].list, all[i].list, &all[i].alignment);
		if (all[i].alignment.nr_paired > 0)
			swap(&all[nr_gathered++], &all[i]);
	}
	for (size_t nr_asked = 1; aligner->is_strict && nr_asked < nr_gathered; nr_asked++) {
		for (size_t i = nr_gathered; *aligner->budget > 0 && i < nr; i++) {
			if (follows(aligner, all[0].list, all[nr_asked].list, &all[i]))
				swap(&all[nr_gathered++], &all[i]);
		}
	}
	return nr_gathered;
}

/* A name can stand for several groups: a stream's, or three digits of HCCL's id. */
static bool is_ambiguous(const struct hb_attendance *all, size_t nr)
{
	const struct hb_group *group =
		&all->list.member->groups.items[hb_kind_at(all->list, 0)->group];

	return hb_is_unnamed(group) || (group->size != HB_UNKNOWN && (int64_t)nr > group->size);
}

/* If it is strict, those that meet nobody stay at the front of @all, and *@nr counts them. */
static int form_teams(struct matcher *matcher, const struct hb_aligner *aligner,
		      struct hb_attendance *all, size_t *nr, bool is_pair)
{
	size_t nr_left = 0;

	for (size_t first = 0, nr_gathered; first < *nr; first += nr_gathered) {
		nr_gathered = gather(aligner, all + first, *nr - first);
		if (nr_gathered == 1 && aligner->is_strict)
			swap(&all[nr_left++], &all[first]);
		else
			HB_TRY(hb_add_team(matcher->out, all + first, nr_gathered, is_pair));
	}
	*nr = nr_left;
	return 0;
}

/* Across many hosts, even the ends of one group lie too far apart for a strict fit. */
static int match_group(struct matcher *matcher, struct hb_attendance *all, size_t nr, bool is_pair)
{
	struct hb_aligner aligner = { is_ambiguous(all, nr), is_ambiguous(all, nr),
				      &matcher->budget };

	if (aligner.is_strict)
		HB_TRY(form_teams(matcher, &aligner, all, &nr, is_pair));
	aligner.is_strict = false;
	return form_teams(matcher, &aligner, all, &nr, is_pair);
}

/* Leaves in @attendance only the calls that have no meeting yet. */
static void drop_matched(const struct matcher *matcher, struct series *series,
			 struct hb_attendance *attendance)
{
	const struct hb_visit *visits = matcher->out->seats.items[series->member].visits;
	size_t nr_kept = 0;

	HB_EACH(call, &series->calls) {
		if (visits[*call].meeting == HB_NONE)
			series->calls.items[nr_kept++] = *call;
	}
	attendance->list.nr = series->calls.nr = nr_kept;
}

/* A pipeline's stages follow the order of their ranks, and the last may send to the first. */
static int form_chain(struct matcher *matcher, struct series *series, struct hb_attendance *all,
		      size_t nr)
{
	const struct hb_aligner aligner = { true, true, &matcher->budget };

	for (size_t i = 0; i < (nr > 2 ? nr : nr - 1); i++) {
		size_t next = (i + 1) % nr;

		drop_matched(matcher, &series[i], &all[i]);
		drop_matched(matcher, &series[next], &all[next]);

		struct hb_attendance pair[] = { all[i], all[next] };
		if (pair[0].list.nr == 0 || pair[1].list.nr == 0)
			continue;
		pair[0].alignment = (struct hb_alignment){ 0 };
		hb_align_by_ends(&aligner, pair[0].list, pair[1].list, &pair[1].alignment);
		if (pair[1].alignment.nr_paired > 0)
			HB_TRY(hb_add_team(matcher->out, pair, 2, true));
	}
	return 0;
}

/* An all-to-all is a batch of sends too, but one that the whole group takes part in. */
static bool meet_as_one(struct matcher *matcher, struct hb_attendance *all, size_t nr)
{
	const struct hb_aligner aligner = { is_ambiguous(all, nr), false, &matcher->budget };

	for (size_t i = 1; i < nr; i++) {
		hb_align_in_order(&aligner, all[0].list, all[i].list, &all[i].alignment);
		if (all[i].alignment.nr_paired == 0)
			return false;
	}
	return true;
}

static int match_sends(struct matcher *matcher, struct series *series, struct hb_attendance *all,
		       size_t nr)
{
	const struct hb_group *group =
		&all->list.member->groups.items[hb_kind_at(all->list, 0)->group];

	if (meet_as_one(matcher, all, nr))
		return hb_add_team(matcher->out, all, nr, nr == 2);
	/* Without the group, nothing tells a neighbour from a rank that does the same in step. */
	return hb_is_unnamed(group) ? 0 : form_chain(matcher, series, all, nr);
}

static int match_series(struct matcher *matcher, struct series *series, size_t nr)
{
	struct hb_attendance *all = calloc(nr, sizeof(*all));
	size_t nr_calls = 0;

	for (size_t i = 0; i < nr; i++)
		nr_calls += series[i].calls.nr;

	uint32_t *partners = calloc(nr_calls, sizeof(*partners));
	int status = all && partners ? 0 : -ENOMEM;
	for (size_t i = 0, used = 0; status == 0 && i < nr; used += series[i++].calls.nr)
		all[i] = (struct hb_attendance){
			.member = series[i].member,
			.list = { &matcher->summary->members.items[series[i].member],
				  series[i].calls.items, series[i].calls.nr },
			.alignment.partners = partners + used,
		};
	if (status == 0)
		status = series->company == WITH_ANYONE
				 ? match_sends(matcher, series, all, nr)
				 : match_group(matcher, all, nr, series->company == WITH_PEER);
	free(all);
	free(partners);
	return status;
}

static int match_all(struct matcher *matcher)
{
	HB_TRY(seat_members(matcher));
	HB_SORT(&matcher->series, compare_series);
	for (size_t first = 0, end = 0; first < matcher->series.nr; first = end) {
		while (end < matcher->series.nr &&
		       matcher->series.items[end].key == matcher->series.items[first].key)
			end++;
		HB_TRY(match_series(matcher, &matcher->series.items[first], end - first));
	}
	hb_settle_islands(matcher->out);
	return 0;
}

int hb_match_calls(const struct hb_summary *summary, struct hb_matching *out,
		   struct hb_warnings *warnings)
{
	struct matcher matcher = {
		.summary = summary, .out = out, .warnings = warnings, .budget = SEARCH_BUDGET
	};

	out->summary = summary;

	int status = match_all(&matcher);
	HB_EACH(series, &matcher.series)
		free(series->calls.items);
	free(matcher.series.items);
	return status;
}

void hb_matching_free(struct hb_matching *matching)
{
	HB_EACH(seat, &matching->seats)
		free(seat->visits);
	HB_EACH(team, &matching->teams)
		free(team->members.items);
	free(matching->seats.items);
	free(matching->order.items);
	free(matching->teams.items);
	free(matching->meetings.items);
	free(matching->arrivals.items);
	*matching = (struct hb_matching){ 0 };
}
