#include "analyze/report/advice_json.h"
#include "analyze/report/cluster.h"

#include <math.h>

static int64_t ppm(double share)
{
	return share < 0 ? HB_UNKNOWN : llround(fmin(share, 1e6) * 1e6);
}

static void put_integers(struct hb_json_writer *json, const char *key, const int64_t *values,
			 size_t nr)
{
	hb_json_open_array(json, key);
	for (size_t i = 0; i < nr; i++)
		hb_json_put_integer(json, NULL, values[i]);
	hb_json_close_array(json);
}

static void put_identity(struct hb_json_writer *json, const struct hb_member *member)
{
	hb_json_put_string(json, "host", member->host);
	hb_json_put_integer(json, "rank", member->rank);
	hb_json_put_integer(json, "device", member->device);
}

static void put_toll(struct hb_json_writer *json, const struct hb_cluster *cluster,
		     struct hb_toll toll)
{
	hb_json_put_integer(json, "cost_ppm", ppm(toll.cost));
	hb_json_put_integer(json, "predicted_step_ns", hb_job_step_ns(cluster, toll.gain));
}

static void put_party(struct hb_json_writer *json, const char *key,
		      const struct hb_brief_party *party)
{
	if (!party || !party->name) {
		hb_json_put_null(json, key);
		return;
	}
	hb_json_open_object(json, key);
	hb_json_put_integer(json, "tid", party->tid);
	hb_json_put_string(json, "name", party->name);
	hb_json_put_integer(json, "ns_tid", party->ns_tid);
	hb_json_close_object(json);
}

static void put_slow_rank(struct hb_json_writer *json, const struct hb_cluster *cluster,
			  const struct hb_slow_rank *slow)
{
	const struct hb_member stranger = { .rank = slow->rank, .device = HB_UNKNOWN };
	bool is_timed = slow->kind != HB_SLOW_LINK && slow->kind != HB_SLOW_UNKNOWN;

	hb_json_open_object(json, NULL);
	put_identity(json, slow->member == HB_NONE
				   ? &stranger
				   : &cluster->summary->members.items[slow->member]);
	hb_json_put_string(json, "kind", hb_slowness_name(slow->kind));
	put_toll(json, cluster, slow->toll);
	hb_json_put_bool(json, "tentative", slow->is_tentative);
	hb_json_put_integer(json, "extra_computing_ns",
			    is_timed ? slow->extra_work_ns : HB_UNKNOWN);
	hb_json_put_integer(json, "extra_free_ns", is_timed ? slow->extra_free_ns : HB_UNKNOWN);
	hb_json_put_integer(json, "steps", is_timed ? slow->nr_steps : HB_UNKNOWN);
	hb_json_put_integer(json, "late_steps", is_timed ? slow->nr_late_steps : HB_UNKNOWN);
	hb_json_put_string(json, "cause", slow->why ? hb_cause_name(slow->why->cause) : NULL);
	put_party(json, "victim", slow->why ? &slow->why->victim : NULL);
	put_party(json, "culprit", slow->why ? &slow->why->culprit : NULL);
	hb_json_put_string(json, "summary", hb_describe_slow_rank(HB_ENGLISH, cluster, slow).text);
	hb_json_close_object(json);
}

static void put_slow_link(struct hb_json_writer *json, const struct hb_cluster *cluster,
			  const struct hb_slow_link *link)
{
	hb_json_open_object(json, NULL);
	hb_json_put_string(json, "group", cluster->matching.teams.items[link->team].name);
	hb_json_put_string(json, "medium", link->medium);
	put_integers(json, "ranks", link->ranks.items, link->ranks.nr);
	hb_json_put_integer(json, "culprit", link->culprit);
	hb_json_put_integer(json, "ratio_ppm", ppm(link->ratio));
	put_toll(json, cluster, link->toll);
	hb_json_put_string(json, "summary", hb_describe_slow_link(HB_ENGLISH, cluster, link).text);
	hb_json_close_object(json);
}

static void put_standing(struct hb_json_writer *json, const struct hb_cluster *cluster,
			 uint32_t index)
{
	const struct hb_member *member = &cluster->summary->members.items[index];
	const struct hb_standing *standing = &cluster->standings.items[index];
	bool is_matched = standing->nr_matched > 0;

	hb_json_open_object(json, NULL);
	put_identity(json, member);
	hb_json_put_integer(json, "free_ns", member->free_ns);
	hb_json_put_integer(json, "collectives",
			    (int64_t)member->calls.nr +
				    hb_min(hb_max(member->cut_calls, 0), HB_MAX_TIME_NS));
	hb_json_put_integer(json, "matched", standing->nr_matched);
	hb_json_put_integer(json, "times_last", is_matched ? standing->times_last : HB_UNKNOWN);
	hb_json_put_integer(json, "waited_ns", is_matched ? standing->waited_ns : HB_UNKNOWN);
	hb_json_put_integer(json, "caused_wait_ns", is_matched ? standing->caused_ns : HB_UNKNOWN);
	hb_json_close_object(json);
}

static void put_team(struct hb_json_writer *json, const struct hb_cluster *cluster,
		     const struct hb_team *team)
{
	hb_json_open_object(json, NULL);
	hb_json_put_string(json, "name", team->name);
	hb_json_put_integer(json, "size", team->size);
	hb_json_open_array(json, "ranks");
	HB_EACH(member, &team->members)
		hb_json_put_integer(json, NULL, cluster->summary->members.items[*member].rank);
	hb_json_close_array(json);
	hb_json_open_array(json, "last_ranks");
	for (uint32_t i = 0; i < team->nr_meetings; i++)
		hb_json_put_integer(
			json, NULL,
			cluster->matching.meetings.items[team->first_meeting + i].last_rank);
	hb_json_close_array(json);
	hb_json_close_object(json);
}

void hb_cluster_put_json(const struct hb_cluster *cluster, struct hb_json_writer *json)
{
	hb_json_open_array(json, "slow_ranks");
	HB_EACH(slow, &cluster->slow) {
		if (slow->rank != HB_UNKNOWN)
			hb_json_put_integer(json, NULL, slow->rank);
	}
	hb_json_close_array(json);
	if (!hb_has_meetings(cluster)) {
		hb_json_put_null(json, "cluster");
		return;
	}
	hb_json_open_object(json, "cluster");
	hb_json_put_integer(json, "steps",
			    cluster->step_ns == HB_UNKNOWN ? HB_UNKNOWN : cluster->nr_steps);
	hb_json_put_integer(json, "step_ns", cluster->step_ns);
	put_toll(json, cluster, (struct hb_toll){ cluster->gain, cluster->gain });
	hb_json_put_integer(json, "waiting_ppm", ppm(cluster->waiting));
	put_integers(json, "missing_ranks", cluster->missing_ranks.items,
		     cluster->missing_ranks.nr);
	hb_json_open_array(json, "slow");
	HB_EACH(slow, &cluster->slow)
		put_slow_rank(json, cluster, slow);
	hb_json_close_array(json);
	hb_json_open_array(json, "slow_links");
	HB_EACH(link, &cluster->slow_links)
		put_slow_link(json, cluster, link);
	hb_json_close_array(json);
	hb_json_open_array(json, "ranks");
	HB_EACH(member, &cluster->matching.order)
		put_standing(json, cluster, *member);
	hb_json_close_array(json);
	hb_json_open_array(json, "groups");
	HB_EACH(team, &cluster->matching.teams)
		put_team(json, cluster, team);
	hb_json_close_array(json);
	hb_json_close_object(json);
}

static void put_device(struct hb_json_writer *json, const struct hb_member *member)
{
	hb_json_open_object(json, NULL);
	put_identity(json, member);
	hb_json_put_string(json, "profile", member->profile);
	hb_json_put_integer(json, "span_ns", member->span_ns);
	hb_json_put_integer(json, "computing_ns", member->computing_ns);
	hb_json_put_integer(json, "communication_ns", member->communication_ns);
	hb_json_put_integer(json, "free_ns", member->free_ns);
	hb_json_open_object(json, "causes");
	for (int cause = 0; cause < HB_NR_CAUSES; cause++) {
		if (member->causes.ns[cause] > 0)
			hb_json_put_integer(json, hb_cause_name(cause), member->causes.ns[cause]);
	}
	hb_json_close_object(json);
	hb_json_put_integer(json, "step_ns", member->step_ns);
	hb_json_close_object(json);
}

static int put_finding(struct hb_json_writer *json, const struct hb_cluster *cluster,
		       const struct hb_job_finding *entry)
{
	const struct hb_brief *brief = entry->brief;
	struct hb_cpuset cpus = { 0 };
	HB_VEC(const char *) commands = { 0 };
	int status = 0;

	hb_json_open_object(json, NULL);
	hb_json_put_string(json, "cause", hb_cause_name(brief->cause));
	put_identity(json, &cluster->summary->members.items[entry->member]);
	put_party(json, "victim", &brief->victim);
	put_party(json, "culprit", &brief->culprit);
	hb_json_put_string(json, "op", brief->op);
	hb_json_open_array(json, "cpus");
	if (hb_cpuset_parse(brief->cpus, &cpus)) {
		HB_EACH_CPU(cpu, &cpus)
			hb_json_put_integer(json, NULL, cpu);
	}
	hb_json_close_array(json);
	hb_json_put_integer(json, "count", brief->count);
	hb_json_put_integer(json, "free_ns", brief->free_ns);
	hb_json_put_integer(json, "recoverable_ns", entry->gain.span_ns);
	hb_json_put_integer(json, "own_recoverable_ns", brief->own_recoverable_ns);
	hb_json_put_integer(json, "predicted_step_ns", hb_job_step_ns(cluster, entry->gain.share));
	hb_json_put_string(json, "summary", brief->event);
	HB_EACH(command, &brief->commands)
		status = status ? status : HB_PUSH(&commands, command->line);
	if (status == 0)
		status = hb_json_put_advice(json, brief->advice, commands.items, commands.nr);
	free(commands.items);
	hb_json_close_object(json);
	return status;
}

int hb_cluster_write_json(const struct hb_cluster *cluster, const struct hb_warnings *warnings,
			  FILE *out)
{
	struct hb_json_writer json = { .file = out, .indented_depth = 3 };

	hb_json_open_object(&json, NULL);
	hb_json_put_integer(&json, "schema", HB_REPORT_VERSION);
	hb_json_open_array(&json, "devices");
	HB_EACH(member, &cluster->matching.order)
		put_device(&json, &cluster->summary->members.items[*member]);
	hb_json_close_array(&json);
	hb_json_open_array(&json, "findings");
	HB_EACH(entry, &cluster->findings)
		HB_TRY(put_finding(&json, cluster, entry));
	hb_json_close_array(&json);
	hb_cluster_put_json(cluster, &json);
	hb_json_put_bool(&json, "incomplete", cluster->summary->incomplete);
	hb_json_put_warnings(&json, warnings);
	hb_json_close_object(&json);
	return 0;
}
