#include "capture/census.h"
#include "capture/settings.h"
#include "capture/task.h"

#include <string.h>

#define READS_PER_S 2000
#define MAX_SPARE_READS 1000
/* Births further back than this are given up: most of such a crowd has gone again. */
#define MAX_BACKLOG 2048
/* Where the kernel goes on when tids run out: its RESERVED_PIDS. */
#define FIRST_REUSED_TID 300
#define YOUTH_NS (5 * HB_NS_PER_S)
#define ROUND_READS_PER_POLL 3
#define MIN_ROUND_NS HB_NS_PER_S
#define JOB_ROUND_NS HB_NS_PER_S
/* A large job's round leaves these for a burst of births, and for the slow round. */
#define RESERVED_READS (MAX_SPARE_READS / 2)
/* Beyond this many lives only the last walk adds more, so memory stays bounded. */
#define MAX_FOLLOWED_LIVES 500000

struct hb_census_life {
	struct hb_snapshot_thread row; /* with the ids of our own namespace */
	struct {
		int64_t tid, pid, parent_pid;
	} on_host;
	const char *settings;
	bool is_gone;
	int64_t gone_ns; /* when that was noticed */
	bool is_job; /* COMMAND, a process with tuning variables, or a thread or child of the job */
};

struct hb_census_visit {
	int tid;
	int64_t born_ns;
	int64_t due_ns;
};

/* The last field of loadavg is the tid that was given out most recently. */
static int64_t newest_tid(struct hb_host *host)
{
	const char *text = hb_host_read(host, "/proc/loadavg");
	const char *space = text ? strrchr(text, ' ') : NULL;

	return space ? hb_max(hb_leading_integer(space + 1), 0) : 0;
}

void hb_census_init(struct hb_census *census, struct hb_cgroups *cgroups)
{
	*census = (struct hb_census){ .host = cgroups->host,
				      .cgroups = cgroups,
				      .snapshot = cgroups->snapshot,
				      .last_tid = newest_tid(cgroups->host),
				      .spare_reads = MAX_SPARE_READS };
}

void hb_census_free(struct hb_census *census)
{
	HB_VEC_FREE(&census->lives);
	HB_VEC_FREE(&census->young);
	HB_VEC_FREE(&census->job_tids);
	hb_map_free(&census->latest_by_tid);
}

static struct hb_census_life *latest_life(struct hb_census *census, int tid)
{
	uint32_t index = hb_map_get(&census->latest_by_tid, (uint64_t)tid);

	return index == HB_NONE ? NULL : &census->lives.items[index];
}

static bool is_in_job(struct hb_census *census, int64_t pid)
{
	const struct hb_census_life *life = latest_life(census, (int)pid);

	return life && life->is_job && !life->is_gone;
}

/* Never undone: a worker stays the job's when its launcher has gone. */
static void note_if_job(struct hb_census *census, struct hb_census_life *life)
{
	life->is_job = life->is_job || (life->settings && *life->settings) ||
		       is_in_job(census, life->row.pid) || is_in_job(census, life->row.parent_pid);
}

static int64_t host_id(struct hb_census *census, int64_t tid)
{
	if (census->host_ids)
		return tid > 0 ? hb_host_ids_ask(census->host_ids, (int)tid) : HB_UNKNOWN;
	return census->snapshot->has_host_ids ? tid : HB_UNKNOWN;
}

/* Returns 1 if the thread is there, 0 if not, or -ENOMEM. */
static int visit(struct hb_census *census, int tid, bool is_young)
{
	struct hb_census_life *life = latest_life(census, tid);
	struct hb_snapshot_thread row;
	bool is_exiting;
	int found = hb_task_read(census->host, tid, &census->snapshot->strings, &row, &is_exiting);

	if (life && (found <= 0 || life->row.start_ticks != row.start_ticks)) {
		if (!life->is_gone)
			life->gone_ns = census->refilled_ns;
		life->is_gone = true;
		life = NULL;
	}
	if (found <= 0)
		return found;
	/* A zombie still shows its last name, mask and policy, but is no longer alive. */
	if (is_exiting && life)
		row.seen_ns = life->row.seen_ns;
	if (!life) {
		HB_TRY(HB_EXTEND(&census->lives, census->lives.nr + 1));
		HB_TRY(hb_map_put(&census->latest_by_tid, (uint64_t)tid,
				  (uint32_t)census->lives.nr - 1));
		life = HB_LAST(&census->lives);
		life->on_host.tid = host_id(census, tid);
		life->on_host.pid = row.pid == tid ? life->on_host.tid : host_id(census, row.pid);
	}
	if (!life->row.name || row.parent_pid != life->row.parent_pid)
		life->on_host.parent_pid = host_id(census, row.parent_pid);
	row.cgroup = life->row.cgroup;
	row.cpuset = life->row.cpuset;
	/* cgroup v1 shows every exiting thread in the root group. */
	if (!is_exiting)
		HB_TRY(hb_cgroups_note_thread(census->cgroups, &row));
	if (row.pid_namespace == HB_UNKNOWN && life->row.name)
		row.pid_namespace = life->row.pid_namespace;

	/* Reading an environment takes the job's mmap lock: do it only when an exec is likely. */
	if (row.pid == tid && !row.is_kernel && (is_young || row.name != life->row.name))
		HB_TRY(hb_settings_read(census->host, tid, census->snapshot, &life->settings));
	life->row = row;
	note_if_job(census, life);
	census->spare_reads--;
	return 1;
}

int hb_census_add_command(struct hb_census *census, int pid)
{
	int found = visit(census, pid, true);

	HB_TRY(found);
	if (found)
		latest_life(census, pid)->is_job = true;
	census->snapshot->command_pid = host_id(census, pid);
	return 0;
}

static int walk_process(struct hb_census *census, int pid)
{
	DIR *threads = hb_host_list(census->host, "/proc/%d/task", pid);
	int status = 0;

	if (!threads)
		return 0;
	for (int tid; status >= 0 && (tid = hb_next_numbered(threads, "")) >= 0;)
		status = visit(census, tid, false);
	closedir(threads);
	return status < 0 ? status : 0;
}

int hb_census_walk(struct hb_census *census)
{
	DIR *processes = hb_host_list(census->host, "/proc");
	int status = 0;

	if (!processes)
		return 0;
	hb_cgroups_forget_cpusets(census->cgroups);
	for (int pid; status == 0 && (pid = hb_next_numbered(processes, "")) >= 0;)
		status = walk_process(census, pid);
	closedir(processes);
	census->spare_reads = MAX_SPARE_READS;
	return status;
}

static int read_newborn(struct hb_census *census, int64_t now_ns)
{
	int64_t newest = newest_tid(census->host);

	if (newest < census->last_tid)
		census->last_tid = FIRST_REUSED_TID - 1;
	census->last_tid = hb_max(census->last_tid, newest - MAX_BACKLOG);
	while (census->last_tid < newest && census->spare_reads > 0 &&
	       census->lives.nr < MAX_FOLLOWED_LIVES) {
		struct hb_census_visit next = { .tid = (int)++census->last_tid,
						.born_ns = now_ns,
						.due_ns = now_ns + 1 };
		int found = visit(census, next.tid, true);

		HB_TRY(found);
		/* A tid is given out a moment before its thread appears in /proc. */
		if (found || next.tid == newest)
			HB_TRY(HB_PUSH(&census->young, next));
	}
	return 0;
}

static int revisit_young(struct hb_census *census, int64_t now_ns)
{
	for (size_t i = 0; i < census->young.nr && census->spare_reads > 0;) {
		struct hb_census_visit *next = &census->young.items[i];
		int64_t age_ns = now_ns - next->born_ns;

		if (now_ns < next->due_ns) {
			i++;
			continue;
		}

		int found = visit(census, next->tid, true);
		HB_TRY(found);
		next->due_ns = now_ns + 1 + age_ns / 2;
		if (!found || age_ns > YOUTH_NS)
			*next = census->young.items[--census->young.nr];
	}
	return 0;
}

static int begin_job_round(struct hb_census *census, int64_t now_ns)
{
	census->job_tids.nr = census->nr_job_reads = 0;
	census->job_round_ns = now_ns;
	HB_EACH(life, &census->lives) {
		if (life->is_gone)
			continue;
		/* Once pids have wrapped, a walk meets children before their parents. */
		note_if_job(census, life);
		if (life->is_job)
			HB_TRY(HB_PUSH(&census->job_tids, (int)life->row.tid));
	}
	return 0;
}

static int continue_job_round(struct hb_census *census, int64_t now_ns)
{
	if (census->nr_job_reads == census->job_tids.nr &&
	    now_ns - census->job_round_ns >= JOB_ROUND_NS)
		HB_TRY(begin_job_round(census, now_ns));

	/* Spread over the round, so that the recorder never holds a CPU for long. */
	int64_t elapsed_ns =
		hb_min(now_ns - census->job_round_ns + HB_CENSUS_POLL_NS, JOB_ROUND_NS);
	size_t nr_due = (size_t)((int64_t)census->job_tids.nr * elapsed_ns / JOB_ROUND_NS);

	while (census->nr_job_reads < nr_due && census->spare_reads > RESERVED_READS)
		HB_TRY(visit(census, census->job_tids.items[census->nr_job_reads++], false));
	return 0;
}

static int continue_round(struct hb_census *census, int64_t now_ns)
{
	if (census->round_at == 0 && now_ns >= census->next_round_ns) {
		census->round_at = census->lives.nr;
		census->next_round_ns = now_ns + MIN_ROUND_NS;
	}
	/* Newest first, as those are likelier to be the job's. */
	for (int nr_reads = 0; census->round_at > 0 && nr_reads < ROUND_READS_PER_POLL;) {
		const struct hb_census_life *life = &census->lives.items[--census->round_at];

		if (!life->is_gone && !life->is_job &&
		    (census->visits_all || !life->row.is_unmovable)) {
			HB_TRY(visit(census, (int)life->row.tid, false));
			nr_reads++;
		}
	}
	return 0;
}

int hb_census_poll(struct hb_census *census, int64_t now_ns)
{
	int64_t earned = (now_ns - census->refilled_ns) / (HB_NS_PER_S / READS_PER_S);

	census->spare_reads = hb_min(census->spare_reads + earned, MAX_SPARE_READS);
	census->refilled_ns = now_ns;
	HB_TRY(read_newborn(census, now_ns));
	HB_TRY(revisit_young(census, now_ns));
	HB_TRY(continue_job_round(census, now_ns));
	return census->spare_reads > 0 ? continue_round(census, now_ns) : 0;
}

struct hb_cpuset hb_census_spare_cpus(const struct hb_census *census, const struct hb_cpuset *cpus,
				      int own_pid)
{
	struct hb_cpuset spare = *cpus;
	struct hb_cpuset unpinned = *cpus;
	const char *previous = NULL; /* a process's threads mostly have one mask */

	HB_EACH(life, &census->lives) {
		if (!life->is_job || life->is_gone || life->row.pid == own_pid ||
		    life->row.cpus == previous)
			continue;
		previous = life->row.cpus;

		struct hb_cpuset mask = hb_cpuset_of(life->row.cpus);
		if (!hb_cpuset_within(cpus, &mask))
			spare = hb_cpuset_without(&spare, &mask);
		if (hb_cpuset_count(&mask) == 1)
			unpinned = hb_cpuset_without(&unpinned, &mask);
	}
	if (!hb_cpuset_is_empty(&spare))
		return spare;
	return hb_cpuset_is_empty(&unpinned) ? *cpus : unpinned;
}

int hb_census_forget(struct hb_census *census, int64_t before_ns)
{
	size_t nr_kept = 0;
	size_t round_at = 0;

	hb_map_free(&census->latest_by_tid);
	for (size_t i = 0; i < census->lives.nr; i++) {
		const struct hb_census_life life = census->lives.items[i];

		if (life.is_gone && life.gone_ns < before_ns)
			continue;
		HB_TRY(hb_map_put(&census->latest_by_tid, (uint64_t)life.row.tid,
				  (uint32_t)nr_kept));
		census->lives.items[nr_kept++] = life;
		round_at += i < census->round_at;
	}
	census->lives.nr = nr_kept;
	census->round_at = round_at;
	return 0;
}

int hb_census_keep_strings(struct hb_census *census)
{
	HB_EACH(life, &census->lives) {
		const char **texts[] = { &life->row.name, &life->row.cpus, &life->row.cgroup,
					 &life->row.cpuset, &life->settings };

		for (size_t i = 0; i < HB_COUNT(texts); i++) {
			if (!*texts[i])
				continue;
			*texts[i] = hb_names_keep(&census->snapshot->strings, *texts[i]);
			if (!*texts[i])
				return -ENOMEM;
		}
	}
	return 0;
}

int hb_census_finish(struct hb_census *census)
{
	HB_EACH(life, &census->lives) {
		struct hb_snapshot_thread row = life->row;

		row.has_unknown_settings = row.pid == row.tid && !row.is_kernel && !life->settings;
		row.tid = life->on_host.tid;
		row.pid = life->on_host.pid;
		row.parent_pid = life->on_host.parent_pid;
		HB_TRY(HB_PUSH(&census->snapshot->threads, row));
		HB_TRY(hb_settings_add(census->snapshot, &row, life->settings));
	}
	return 0;
}
