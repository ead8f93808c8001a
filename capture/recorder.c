#include "capture/recorder.h"
#include "capture/drain.h"
#include "capture/observer.h"
#include "capture/pid_mapping.h"
#include "capture/series.h"
#include "capture/stacks.h"
#include "capture/topology.h"
#include "capture/tracefs_access.h"
#include "core/output.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define TOTAL_BUFFER_KB (384 * 1024)
#define MIN_BUFFER_KB 1024
#define MAX_BUFFER_KB 8192
#define MAX_EVEN_BUFFERS_KB (1024 * 1024)
#define UPKEEP_NS (200 * HB_NS_PER_MS)
/* All of a job's tasks see the same slow step, at nearly the same time. They get one file. */
#define GATHER_REQUESTS_NS (500 * HB_NS_PER_MS)
/* Kept beyond --last, for a request that has to wait. */
#define SPARE_HISTORY_NS HB_NS_PER_S
/* Reading more threads than this takes long enough for the instance to go first. */
#define MAX_QUICK_WALK 4096

struct hb_recorder {
	const struct hb_record_options *options;
	struct hb_supervisor *supervisor;
	struct hb_crew *crew;
	struct hb_warnings *warnings;
	struct hb_cpuset cpus;
	struct hb_cpuset awaited_cpus; /* wanted, and offline so far */
	struct hb_cpuset own_cpus;     /* where we would run but for the job */
	int64_t buffer_kb;
	int64_t start_ns;
	int64_t upkeep_due_ns;

	int tracefs_fd;
	struct hb_instance *instance;
	struct hb_formats formats;
	struct hb_drain *drain;
	struct hb_spool *spool;
	char *cpu_stats[HB_MAX_CPUS];
	struct hb_observer observer;
	struct hb_output output;
	struct hb_output pid_mapping;
	struct hb_series series;
};

int64_t hb_default_buffer_kb(int nr_cpus)
{
	return hb_max(MIN_BUFFER_KB, hb_min(TOTAL_BUFFER_KB / nr_cpus, MAX_BUFFER_KB));
}

int hb_recorder_nr_cpus(const struct hb_recorder *recorder)
{
	return hb_cpuset_count(&recorder->cpus);
}

static int choose_cpus(struct hb_recorder *recorder, const struct hb_cpuset *online,
		       struct hb_error *err)
{
	struct hb_cpuset possible = hb_cpuset_of(
		hb_host_read(&recorder->observer.host, "/sys/devices/system/cpu/possible"));
	const struct hb_cpuset *given = recorder->options->cpus;
	struct hb_cpuset absent = hb_cpuset_without(given ? given : &possible, online);
	char list[HB_CPULIST_SIZE];

	recorder->cpus = hb_cpuset_and(given ? given : online, online);
	recorder->awaited_cpus = hb_cpuset_and(&absent, &possible);
	if (!hb_recorder_nr_cpus(recorder))
		return hb_fail(err, ENODEV, "--cpu names no online CPU; choose from %s",
			       hb_cpuset_format(online, list));
	if (given && hb_cpuset_count(&absent))
		hb_warn(recorder->warnings,
			"not online, so not recorded unless that changes: CPU %s",
			hb_cpuset_format(&absent, list));
	recorder->buffer_kb = recorder->options->buffer_kb;
	if (!recorder->buffer_kb)
		recorder->buffer_kb = hb_default_buffer_kb(hb_recorder_nr_cpus(recorder));
	return 0;
}

/*
 * A CPU that comes online gets the others' buffer only if all have the same, and else two pages.
 * It cannot be given more then, as a resize stops all CPUs' tracing, with no mark.
 */
static const struct hb_cpuset *cpus_to_buffer(struct hb_recorder *recorder,
					      const struct hb_cpuset *online)
{
	int nr_cpus = hb_cpuset_count(online) + hb_cpuset_count(&recorder->awaited_cpus);

	if (hb_cpuset_is_empty(&recorder->awaited_cpus) || hb_cpuset_equal(&recorder->cpus, online))
		return &recorder->cpus;
	if (!recorder->options->buffer_kb)
		recorder->buffer_kb = hb_default_buffer_kb(nr_cpus);
	if (recorder->buffer_kb * nr_cpus <= MAX_EVEN_BUFFERS_KB)
		return online;
	hb_warn(recorder->warnings,
		"a CPU that comes online gets a buffer of two pages, and may lose events; to "
		"prevent that, give --buffer-kb %d or less",
		MAX_EVEN_BUFFERS_KB / nr_cpus);
	return &recorder->cpus;
}

static int open_output(struct hb_recorder *recorder, struct hb_output *output, const char *path,
		       struct hb_error *err)
{
	const struct hb_record_options *options = recorder->options;

	HB_TRY(hb_output_open_guarded(output, "-o", path, 0600, err));
	if (options->owner_uid != (uid_t)-1 &&
	    fchown(fileno(output->file), options->owner_uid, options->owner_gid) != 0)
		hb_warn(recorder->warnings, "%s: cannot give it to user %u: %s; read it with sudo",
			path, options->owner_uid, strerror(errno));
	return 0;
}

static int open_files(struct hb_recorder *recorder, struct hb_error *err)
{
	const struct hb_record_options *options = recorder->options;

	HB_TRY(open_output(recorder, &recorder->output, options->path, err));
	if (options->pid_mapping_path &&
	    open_output(recorder, &recorder->pid_mapping, options->pid_mapping_path, err) < 0)
		return hb_fail(err, EINVAL,
			       "%s: --NSpid cannot write it as a plain file; remove what has that "
			       "name, or start in a directory that you can write to",
			       options->pid_mapping_path);
	HB_TRY(hb_spool_new(options->path, recorder->output.directory_fd,
			    options->last_ns ? HB_SPOOL_MAX_SEGMENTS : 1, &recorder->spool, err));
	recorder->spool->max_bytes = options->last_ns ? 0 : options->max_bytes;
	return 0;
}

static int enable_events(struct hb_recorder *recorder, const struct hb_cpuset *online,
			 struct hb_error *err)
{
	unsigned groups = recorder->options->groups;

	if (groups & HB_RECORD_STACKS) {
		int works = hb_stacks_enable(recorder->instance, &recorder->cpus, online, err);

		HB_TRY(works);
		if (!works) {
			hb_warn(recorder->warnings,
				"this kernel cannot put stacks into a tracefs instance, which "
				"takes Linux 5.17 or a backport; recording without them");
			groups &= ~(unsigned)HB_RECORD_STACKS;
		}
	}
	return hb_events_enable(recorder->instance, groups, &recorder->formats,
				recorder->observer.snapshot, recorder->warnings, err);
}

static int64_t overhead_bytes(const struct hb_recorder *recorder)
{
	return hb_save_overhead_bytes(recorder->observer.snapshot,
				      recorder->observer.census.lives.nr);
}

static int check_room(struct hb_recorder *recorder, struct hb_error *err)
{
	const struct hb_record_options *options = recorder->options;
	int64_t least_bytes = overhead_bytes(recorder) +
			      (int64_t)2 * hb_recorder_nr_cpus(recorder) * sysconf(_SC_PAGESIZE);

	if (options->max_bytes && options->max_bytes < least_bytes)
		return hb_fail(err, EINVAL,
			       "%s: --max-size leaves no room for events beside this host's "
			       "description; give at least %" PRId64 "M",
			       options->path, (least_bytes >> 20) + 1);
	return hb_spool_reserve(recorder->spool, least_bytes, err);
}

static int start(struct hb_recorder *recorder, struct hb_error *err)
{
	const struct hb_record_options *options = recorder->options;
	struct hb_observer *observer = &recorder->observer;
	int64_t history_ns = options->last_ns ? options->last_ns + SPARE_HISTORY_NS : 0;
	struct hb_cpuset online;

	HB_TRY(hb_topology_online_cpus(&observer->host, &online, err));
	HB_TRY(choose_cpus(recorder, &online, err));
	recorder->tracefs_fd = hb_tracefs_open(&observer->host, err);
	HB_TRY(recorder->tracefs_fd);
	HB_TRY(open_files(recorder, err));
	hb_supervisor_avoid_cpus(recorder->supervisor, &recorder->cpus);
	recorder->own_cpus = hb_supervisor_own_cpus();

	const struct hb_cpuset *buffered = cpus_to_buffer(recorder, &online);
	HB_TRY(hb_instance_create(recorder->tracefs_fd, buffered, &online, recorder->buffer_kb,
				  &recorder->instance, err));
	HB_TRY(hb_observer_open(observer, recorder->tracefs_fd, &online, history_ns));
	HB_TRY(check_room(recorder, err));
	HB_TRY(enable_events(recorder, &online, err));

	/* So that a CPU's events are there from the moment it comes online. */
	struct hb_cpuset traced = hb_cpuset_or(&recorder->cpus, &recorder->awaited_cpus);
	HB_TRY(hb_instance_set_cpus(recorder->instance, &traced, err));

	struct hb_drain_options draining = { recorder->buffer_kb, history_ns, options->max_bytes };
	HB_TRY(hb_drain_start(recorder->instance, &recorder->cpus, &draining, recorder->spool,
			      &recorder->drain, err));
	HB_TRY(hb_observer_start(observer));
	HB_TRY(hb_crew_check_stop(recorder->crew, recorder->supervisor, err));
	HB_TRY(hb_instance_write(recorder->instance, "tracing_on", "1", err));
	recorder->start_ns = hb_raw_now_ns();
	return 0;
}

int hb_recorder_start(const struct hb_record_options *options, struct hb_supervisor *supervisor,
		      struct hb_crew *crew, struct hb_warnings *warnings, struct hb_recorder **out,
		      struct hb_error *err)
{
	struct hb_recorder *recorder = calloc(1, sizeof(*recorder));

	if (!recorder)
		return -ENOMEM;
	recorder->options = options;
	recorder->supervisor = supervisor;
	recorder->crew = crew;
	recorder->warnings = recorder->observer.warnings = warnings;
	recorder->tracefs_fd = -1;
	recorder->observer.host.root = "";
	recorder->series.output_path = options->path;
	recorder->series.nr_kept = (size_t)options->nr_kept_dumps;

	int status = start(recorder, err);
	if (status < 0)
		hb_recorder_free(recorder);
	else
		*out = recorder;
	return status;
}

static int follow_crew(struct hb_recorder *recorder)
{
	struct hb_crew *crew = recorder->crew;

	HB_TRY(hb_crew_serve(crew));
	while (crew->new_commands.nr > 0)
		HB_TRY(hb_census_add_command(&recorder->observer.census,
					     crew->new_commands.items[--crew->new_commands.nr]));
	/* No one command is the whole job. */
	if (crew->tasks.nr > 1)
		recorder->observer.snapshot->command_pid = HB_UNKNOWN;
	if (hb_supervisor_take_dump_request(recorder->supervisor) && !crew->dump_asked_ns)
		crew->dump_asked_ns = hb_raw_now_ns();
	return 0;
}

/* A CPU that goes offline needs nothing: its buffer stays, and fills again when it is back. */
static int admit_new_cpus(struct hb_recorder *recorder)
{
	struct hb_observer *observer = &recorder->observer;
	struct hb_cpuset online;
	struct hb_error why;

	if (hb_cpuset_is_empty(&recorder->awaited_cpus) ||
	    hb_topology_online_cpus(&observer->host, &online, &why) < 0)
		return 0;

	struct hb_cpuset arrived = hb_cpuset_and(&recorder->awaited_cpus, &online);
	if (hb_cpuset_is_empty(&arrived))
		return 0;
	HB_EACH_CPU(cpu, &arrived) {
		hb_cpuset_remove(&recorder->awaited_cpus, cpu);
		if (hb_drain_add_cpu(recorder->drain, cpu, &why) < 0)
			hb_warn(recorder->warnings, "CPU %d came online, but is not recorded: %s",
				cpu, why.message);
		else
			hb_cpuset_add(&recorder->cpus, cpu);
	}
	return hb_topology_add_cpus(&observer->host, &arrived, observer->snapshot);
}

static int keep_up(struct hb_recorder *recorder)
{
	struct hb_cpuset spare =
		hb_census_spare_cpus(&recorder->observer.census, &recorder->own_cpus, getpid());
	struct hb_error ignored;

	hb_drain_move(recorder->drain, &spare);
	/* If the disk is full, the drain finds out too. */
	hb_spool_reserve(recorder->spool, overhead_bytes(recorder), &ignored);
	return admit_new_cpus(recorder);
}

int hb_recorder_watch(struct hb_recorder *recorder, int64_t duration_ns)
{
	struct hb_crew *crew = recorder->crew;
	int64_t deadline_ns = duration_ns ? recorder->start_ns + duration_ns : INT64_MAX;

	for (;;) {
		int64_t now_ns = hb_raw_now_ns();

		HB_TRY(follow_crew(recorder));
		if (hb_drain_has_stopped(recorder->drain))
			return HB_RECORDER_MUST_FINISH;

		bool is_over = now_ns >= deadline_ns || hb_crew_is_done(crew) ||
			       recorder->supervisor->is_told_to_stop;
		if (recorder->options->last_ns && crew->dump_asked_ns &&
		    (is_over || crew->tasks.nr == 1 ||
		     now_ns >= crew->dump_asked_ns + GATHER_REQUESTS_NS))
			return HB_RECORDER_MUST_DUMP;
		if (is_over)
			return HB_RECORDER_MUST_FINISH;
		HB_TRY(hb_observer_poll(&recorder->observer, now_ns));
		if (now_ns >= recorder->upkeep_due_ns) {
			HB_TRY(keep_up(recorder));
			recorder->upkeep_due_ns = now_ns + UPKEEP_NS;
		}
		hb_supervisor_wait(recorder->supervisor,
				   hb_min(HB_CENSUS_POLL_NS, deadline_ns - now_ns));
	}
}

/* With --last, the span reaches that far back from @asked_ns, or as far as @spool does. */
static void set_span(struct hb_recorder *recorder, const struct hb_spool *spool, int64_t asked_ns,
		     int64_t stop_ns)
{
	struct hb_snapshot *snapshot = recorder->observer.snapshot;
	int64_t last_ns = recorder->options->last_ns;

	snapshot->start_ns = recorder->start_ns;
	snapshot->stop_ns = stop_ns;
	if (last_ns)
		snapshot->start_ns = hb_max(hb_max(recorder->start_ns, spool->segments[0].start_ns),
					    hb_min(asked_ns, stop_ns) - last_ns);
}

static int save(struct hb_recorder *recorder, struct hb_spool *spool, struct hb_output *output,
		struct hb_record_summary *summary, struct hb_error *err)
{
	const struct hb_record_options *options = recorder->options;
	struct hb_snapshot *snapshot = recorder->observer.snapshot;
	bool needs_cut = options->last_ns || hb_spool_is_full(spool);
	struct hb_save request = { .spool = spool,
				   .formats = &recorder->formats,
				   .snapshot = snapshot,
				   .cpus = &recorder->cpus,
				   .cpu_stats = needs_cut ? NULL : recorder->cpu_stats,
				   .tracefs_fd = recorder->tracefs_fd,
				   .max_bytes = options->max_bytes,
				   .keeps_newest = options->last_ns > 0 };
	int64_t span_ns = snapshot->stop_ns - snapshot->start_ns;
	bool has_lost_history =
		snapshot->start_ns > recorder->start_ns && span_ns < options->last_ns;

	if (spool->disk_errno)
		request.max_bytes = hb_min(hb_spool_room_bytes(spool),
					   options->max_bytes ? options->max_bytes : INT64_MAX);
	HB_TRY(hb_cpuset_keep(&recorder->cpus, &snapshot->strings, &snapshot->recorded_cpus));
	HB_TRY(hb_save(&request, output->file, &summary->saved, recorder->warnings, err));
	summary->buffer_kb = recorder->buffer_kb;
	summary->disk_errno = spool->disk_errno;
	summary->is_cut_short = hb_spool_is_full(spool) || summary->saved.duration_ns < span_ns ||
				(options->max_bytes && has_lost_history);
	return hb_output_commit(output, err);
}

static int dump_view(struct hb_recorder *recorder, struct hb_spool *view,
		     struct hb_record_summary *summary, struct hb_error *err)
{
	struct hb_output output = { 0 };

	HB_TRY(hb_observer_complete(&recorder->observer));
	HB_TRY(hb_series_advance(&recorder->series, err));
	HB_TRY(open_output(recorder, &output, recorder->series.path, err));
	summary->path = view->output_path = recorder->series.path;

	struct stat written = { 0 };
	fstat(fileno(output.file), &written);

	int status = save(recorder, view, &output, summary, err);
	hb_output_abandon(&output);
	return status < 0 ? status : hb_series_keep(&recorder->series, written.st_ino);
}

int hb_recorder_dump(struct hb_recorder *recorder, struct hb_record_summary *summary,
		     struct hb_error *err)
{
	hb_drain_hold_history(recorder->drain);

	int64_t stop_ns = hb_raw_now_ns();
	struct hb_spool *view = NULL;
	int status = hb_drain_borrow_view(recorder->drain, &view, err);

	if (status == 0) {
		set_span(recorder, view, recorder->crew->dump_asked_ns, stop_ns);
		status = dump_view(recorder, view, summary, err);
	}
	recorder->crew->dump_asked_ns = 0;
	hb_drain_return_view(recorder->drain, view);
	return status;
}

static void remove_instance(struct hb_recorder *recorder)
{
	hb_drain_free(recorder->drain);
	recorder->drain = NULL;
	hb_instance_remove(recorder->instance, recorder->warnings);
	recorder->instance = NULL;
}

static int empty_and_remove_instance(struct hb_recorder *recorder, struct hb_error *err)
{
	char file[64];

	HB_TRY(admit_new_cpus(recorder));
	HB_TRY(hb_drain_finish(recorder->drain, err));
	HB_EACH_CPU(cpu, &recorder->cpus) {
		snprintf(file, sizeof(file), "per_cpu/cpu%d/stats", cpu);
		recorder->cpu_stats[cpu] = hb_instance_read(recorder->instance, file);
	}
	remove_instance(recorder);
	return 0;
}

int hb_recorder_finish(struct hb_recorder *recorder, struct hb_record_summary *summary,
		       struct hb_error *err)
{
	struct hb_observer *observer = &recorder->observer;

	if (!recorder->crew->has_run && hb_crew_is_done(recorder->crew))
		return hb_fail(err, ECANCELED, "no task started its command; nothing was written");
	hb_drain_hold_history(recorder->drain);

	int64_t stop_ns = hb_raw_now_ns();
	HB_TRY(hb_instance_write(recorder->instance, "tracing_on", "0", err));
	hb_drain_stop(recorder->drain);
	set_span(recorder, recorder->spool, stop_ns, stop_ns);
	if (observer->census.lives.nr > MAX_QUICK_WALK)
		HB_TRY(empty_and_remove_instance(recorder, err));
	HB_TRY(hb_observer_complete(observer));
	if (recorder->instance)
		HB_TRY(empty_and_remove_instance(recorder, err));
	hb_observer_leave_kernel(observer);

	summary->path = recorder->options->path;
	HB_TRY(save(recorder, recorder->spool, &recorder->output, summary, err));
	if (!recorder->options->pid_mapping_path)
		return 0;
	hb_pid_mapping_write(observer->snapshot, recorder->pid_mapping.file);
	return hb_output_commit(&recorder->pid_mapping, err);
}

void hb_recorder_free(struct hb_recorder *recorder)
{
	if (!recorder)
		return;
	remove_instance(recorder);
	hb_observer_free(&recorder->observer);
	if (recorder->tracefs_fd >= 0)
		close(recorder->tracefs_fd);
	hb_output_abandon(&recorder->output);
	hb_output_abandon(&recorder->pid_mapping);
	hb_series_free(&recorder->series);
	hb_spool_free(recorder->spool);
	hb_formats_free(&recorder->formats);
	HB_EACH_CPU(cpu, &recorder->cpus)
		free(recorder->cpu_stats[cpu]);
	free(recorder);
}

void hb_recorder_clear_remains(void)
{
	struct hb_host host = { .root = "" };
	struct hb_error ignored;
	int tracefs_fd = hb_tracefs_open(&host, &ignored);

	if (tracefs_fd >= 0) {
		hb_instance_remove_stale(tracefs_fd);
		close(tracefs_fd);
	}
	hb_host_free(&host);
}
