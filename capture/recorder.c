#include "capture/recorder.h"
#include "capture/census.h"
#include "capture/clocks.h"
#include "capture/drain.h"
#include "capture/pid_mapping.h"
#include "capture/stacks.h"
#include "capture/topology.h"
#include "capture/tracedat.h"
#include "capture/tracefs_access.h"
#include "core/output.h"
#include "core/snapshot_trailer.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define TOTAL_BUFFER_KB (384 * 1024)
#define MIN_BUFFER_KB 1024
#define MAX_BUFFER_KB 8192
#define CGROUP_REFRESH_NS (500 * HB_NS_PER_MS)

struct hb_recorder {
	const struct hb_record_options *options;
	struct hb_supervisor *supervisor;
	struct hb_warnings *warnings;
	struct hb_cpuset cpus;
	int64_t buffer_kb;

	int tracefs_fd;
	struct hb_instance *instance;
	struct hb_formats formats;
	struct hb_drain *drain;
	struct hb_spool *spool;
	char *cpu_stats[HB_MAX_CPUS];
	struct hb_legend legend;
	struct hb_output output;
	struct hb_output pid_mapping;

	struct hb_host host;
	struct hb_snapshot *snapshot;
	struct hb_cgroups cgroups;
	bool has_warned_of_cgroups;
	struct hb_host_ids *host_ids; /* NULL outside a PID namespace */
	struct hb_census census;
	struct hb_clock_log clock_log;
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
	const struct hb_cpuset *wanted = recorder->options->cpus ? recorder->options->cpus : online;
	struct hb_cpuset absent = hb_cpuset_without(wanted, online);
	char list[HB_CPULIST_SIZE];

	recorder->cpus = hb_cpuset_and(wanted, online);
	if (!hb_recorder_nr_cpus(recorder))
		return hb_fail(err, ENODEV, "--cpu names no online CPU; choose from %s",
			       hb_cpuset_format(online, list));
	if (hb_cpuset_count(&absent))
		hb_warn(recorder->warnings, "not online, so not recorded: CPU %s",
			hb_cpuset_format(&absent, list));
	recorder->buffer_kb = recorder->options->buffer_kb;
	if (!recorder->buffer_kb)
		recorder->buffer_kb = hb_default_buffer_kb(hb_recorder_nr_cpus(recorder));
	return 0;
}

static int open_output(struct hb_recorder *recorder, struct hb_output *output, const char *path,
		       struct hb_error *err)
{
	const struct hb_record_options *options = recorder->options;

	HB_TRY(hb_output_open(output, path, 0600, err));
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
	if (options->pid_mapping_path)
		HB_TRY(open_output(recorder, &recorder->pid_mapping, options->pid_mapping_path,
				   err));
	return hb_spool_new(options->path, &recorder->spool, err);
}

static int walk_threads(struct hb_recorder *recorder)
{
	HB_TRY(hb_census_walk(&recorder->census));
	if (recorder->cgroups.has_hidden_groups && !recorder->has_warned_of_cgroups) {
		hb_warn(recorder->warnings, "groups outside this cgroup namespace cannot be read, "
					    "so their CPU quotas and cpusets are unknown; record "
					    "on the host, or in a container with --cgroupns=host");
		recorder->has_warned_of_cgroups = true;
	}
	return 0;
}

static int learn_host_ids(struct hb_recorder *recorder, const struct hb_cpuset *online)
{
	static const char remedy[] = "record on the host, or in a container with --pid=host "
				     "(Kubernetes: hostPID: true)";
	struct hb_snapshot *snapshot = recorder->snapshot;
	struct hb_error why;

	snapshot->is_from_container = !hb_host_has_host_ids(&recorder->host);
	if (!snapshot->is_from_container) {
		snapshot->has_host_ids = true;
		snapshot->recorder_pid = getpid();
		return 0;
	}

	int status = hb_host_ids_open(&recorder->host, recorder->tracefs_fd, online,
				      &recorder->host_ids, &why);
	if (status == -ENOMEM)
		return status;
	if (status < 0) {
		hb_warn(recorder->warnings,
			"cannot learn the host's thread ids from inside this PID namespace (%s), "
			"so "
			"the job's threads can be found only by their timing; %s",
			why.message, remedy);
		return 0;
	}
	snapshot->has_host_ids = true;
	snapshot->recorder_pid = hb_host_ids_ask(recorder->host_ids, getpid());
	hb_warn(recorder->warnings,
		"tasks outside this PID namespace are recorded, but not their CPU masks and "
		"cgroups; for those, %s",
		remedy);
	return 0;
}

static int describe_host(struct hb_recorder *recorder, const struct hb_cpuset *online)
{
	struct hb_snapshot *snapshot = recorder->snapshot;
	struct hb_names *strings = &snapshot->strings;
	char list[HB_CPULIST_SIZE];
	struct utsname system;

	uname(&system);
	snapshot->recorder_version = hb_names_keep(strings, HB_VERSION);
	snapshot->host_name = hb_names_keep(strings, system.nodename);
	snapshot->kernel_release = hb_names_keep(strings, system.release);
	snapshot->machine = hb_names_keep(strings, system.machine);
	snapshot->recorded_cpus = hb_names_keep(strings, hb_cpuset_format(&recorder->cpus, list));
	HB_TRY(learn_host_ids(recorder, online));
	if (hb_raw_clock_is_shifted(&recorder->host))
		hb_warn(recorder->warnings,
			"this time namespace shifts the monotonic clock, so the events will not "
			"line up with a profile; record on the host, or outside the namespace");

	HB_TRY(hb_topology_read(&recorder->host, online, snapshot));
	HB_TRY(hb_topology_read_irqs(&recorder->host, snapshot));
	HB_TRY(hb_topology_read_workqueues(&recorder->host, snapshot));
	hb_cgroups_init(&recorder->cgroups, &recorder->host, snapshot);
	hb_census_init(&recorder->census, &recorder->cgroups);
	recorder->census.host_ids = recorder->host_ids;
	return walk_threads(recorder);
}

static int log_clocks(struct hb_recorder *recorder)
{
	return hb_clock_log_add(&recorder->clock_log, recorder->snapshot, hb_clock_pair_now());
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
	return hb_events_enable(recorder->instance, groups, &recorder->formats, recorder->snapshot,
				recorder->warnings, err);
}

static int start(struct hb_recorder *recorder, struct hb_error *err)
{
	struct hb_cpuset online;

	HB_TRY(hb_topology_online_cpus(&recorder->host, &online, err));
	HB_TRY(choose_cpus(recorder, &online, err));
	recorder->tracefs_fd = hb_tracefs_open(&recorder->host, err);
	HB_TRY(recorder->tracefs_fd);
	HB_TRY(open_files(recorder, err));
	hb_supervisor_avoid_cpus(recorder->supervisor, &recorder->cpus);

	HB_TRY(hb_instance_create(recorder->tracefs_fd, &recorder->cpus, &online,
				  recorder->buffer_kb, &recorder->instance, err));
	HB_TRY(describe_host(recorder, &online));
	HB_TRY(enable_events(recorder, &online, err));
	HB_TRY(hb_drain_start(recorder->instance, &recorder->cpus, recorder->buffer_kb,
			      recorder->spool, &recorder->drain, err));
	hb_cgroups_start(&recorder->cgroups);
	HB_TRY(log_clocks(recorder));
	HB_TRY(hb_supervisor_check_stop(recorder->supervisor, err));
	HB_TRY(hb_instance_write(recorder->instance, "tracing_on", "1", err));
	recorder->snapshot->start_ns = hb_raw_now_ns();
	return 0;
}

int hb_recorder_start(const struct hb_record_options *options, struct hb_supervisor *supervisor,
		      struct hb_warnings *warnings, struct hb_recorder **out, struct hb_error *err)
{
	struct hb_recorder *recorder = calloc(1, sizeof(*recorder));

	if (!recorder)
		return -ENOMEM;
	recorder->options = options;
	recorder->supervisor = supervisor;
	recorder->warnings = warnings;
	recorder->tracefs_fd = -1;
	recorder->host.root = "";
	recorder->snapshot = hb_snapshot_new();

	int status = recorder->snapshot ? start(recorder, err) : -ENOMEM;
	if (status < 0)
		hb_recorder_free(recorder);
	else
		*out = recorder;
	return status;
}

/* Returns 1 while some task is still to be recorded. */
static int follow_crew(struct hb_recorder *recorder, struct hb_crew *crew)
{
	HB_TRY(hb_crew_serve(crew));
	while (crew->new_commands.nr > 0)
		HB_TRY(hb_census_add_command(&recorder->census,
					     crew->new_commands.items[--crew->new_commands.nr]));
	/* No one command is the whole job. */
	if (crew->tasks.nr > 1)
		recorder->snapshot->command_pid = HB_UNKNOWN;
	return !hb_crew_is_done(crew);
}

static int watch(struct hb_recorder *recorder, struct hb_crew *crew, int64_t deadline_ns)
{
	int64_t cgroups_due_ns = 0;

	for (int64_t now_ns; (now_ns = hb_raw_now_ns()) < deadline_ns;) {
		if (now_ns >= recorder->clock_log.due_ns)
			HB_TRY(log_clocks(recorder));
		HB_TRY(hb_census_poll(&recorder->census, now_ns));
		if (now_ns >= cgroups_due_ns) {
			hb_cgroups_refresh(&recorder->cgroups);
			cgroups_due_ns = now_ns + CGROUP_REFRESH_NS;
		}

		int is_wanted = crew ? follow_crew(recorder, crew) : 1;
		HB_TRY(is_wanted);
		if (!is_wanted || hb_drain_has_failed(recorder->drain) ||
		    hb_supervisor_wait(recorder->supervisor,
				       hb_min(HB_CENSUS_POLL_NS, deadline_ns - now_ns)))
			break;
	}
	return 0;
}

static int count_losses(struct hb_recorder *recorder, struct hb_record_summary *summary)
{
	char file[64];

	HB_EACH_CPU(cpu, &recorder->cpus) {
		snprintf(file, sizeof(file), "per_cpu/cpu%d/stats", cpu);
		recorder->cpu_stats[cpu] = hb_instance_read(recorder->instance, file);

		const char *stats = recorder->cpu_stats[cpu];
		struct hb_snapshot_loss loss = {
			.cpu = cpu,
			.overrun = hb_leading_integer(hb_line_value(stats, "overrun:")),
			.commit_overrun =
				hb_leading_integer(hb_line_value(stats, "commit overrun:")),
			.dropped_events =
				hb_leading_integer(hb_line_value(stats, "dropped events:")),
		};
		HB_TRY(HB_PUSH(&recorder->snapshot->losses, loss));
		summary->nr_lost_events += hb_max(loss.overrun, 0) +
					   hb_max(loss.commit_overrun, 0) +
					   hb_max(loss.dropped_events, 0);
	}
	return 0;
}

/* The threads come first: they may be on their way out. */
static int finish_snapshot(struct hb_recorder *recorder)
{
	HB_TRY(log_clocks(recorder));
	HB_TRY(walk_threads(recorder));
	HB_TRY(hb_census_finish(&recorder->census));
	HB_TRY(hb_cgroups_finish(&recorder->cgroups));
	return hb_topology_read_irqs(&recorder->host, recorder->snapshot);
}

static int build_legend(struct hb_recorder *recorder, size_t page_size, struct hb_error *err)
{
	char printk_formats_path[64];
	struct hb_legend_sources sources = { .formats = &recorder->formats,
					     .page_size = page_size,
					     .kallsyms_path = "/proc/kallsyms",
					     .printk_formats_path = printk_formats_path };

	snprintf(printk_formats_path, sizeof(printk_formats_path),
		 "/proc/self/fd/%d/printk_formats", recorder->tracefs_fd);
	HB_TRY(hb_legend_build(&recorder->legend, recorder->spool, &sources, err));
	if (recorder->legend.nr_unnamed_functions && !recorder->legend.kallsyms[0])
		hb_warn(recorder->warnings,
			"/proc/kallsyms hides its addresses, so kworkers' work and stacks have no "
			"names; that needs CAP_SYSLOG and kernel.kptr_restrict below 2");
	return 0;
}

static int write_file(struct hb_recorder *recorder, struct hb_record_summary *summary,
		      struct hb_error *err)
{
	const struct hb_snapshot *snapshot = recorder->snapshot;
	char uname_text[sizeof(struct utsname)];
	struct hb_tracedat trace = { .formats = &recorder->formats,
				     .legend = &recorder->legend,
				     .page_size = (size_t)sysconf(_SC_PAGESIZE),
				     .cpu_stats = recorder->cpu_stats,
				     .uname = uname_text };

	HB_EACH_CPU(cpu, &recorder->cpus)
		trace.nr_cpus = cpu + 1;
	snprintf(uname_text, sizeof(uname_text), "Linux %s %s %s", snapshot->host_name,
		 snapshot->kernel_release, snapshot->machine);
	HB_TRY(build_legend(recorder, trace.page_size, err));
	HB_TRY(hb_tracedat_write(&trace, recorder->spool, recorder->output.file, err));
	hb_snapshot_write_trailer(snapshot, recorder->output.file);
	summary->nr_events = recorder->legend.nr_events;
	summary->file_bytes = ftello(recorder->output.file);
	return hb_output_commit(&recorder->output, err);
}

static void leave_kernel(struct hb_recorder *recorder)
{
	hb_drain_free(recorder->drain);
	recorder->drain = NULL;
	hb_instance_remove(recorder->instance, recorder->warnings);
	recorder->instance = NULL;
	hb_host_ids_close(recorder->host_ids, recorder->warnings);
	recorder->host_ids = recorder->census.host_ids = NULL;
}

int hb_recorder_run(struct hb_recorder *recorder, struct hb_crew *crew, int64_t duration_ns,
		    struct hb_record_summary *summary, struct hb_error *err)
{
	struct hb_snapshot *snapshot = recorder->snapshot;
	pid_t command_pid = recorder->supervisor->command_pid;

	if (command_pid)
		HB_TRY(hb_census_add_command(&recorder->census, command_pid));
	if (crew)
		hb_crew_start(crew);
	HB_TRY(watch(recorder, crew, duration_ns ? snapshot->start_ns + duration_ns : INT64_MAX));
	if (crew && !crew->has_run && hb_crew_is_done(crew))
		return hb_fail(err, ECANCELED, "no task started its command; nothing was written");
	snapshot->stop_ns = hb_raw_now_ns();
	HB_TRY(hb_instance_write(recorder->instance, "tracing_on", "0", err));

	*summary =
		(struct hb_record_summary){ .duration_ns = snapshot->stop_ns - snapshot->start_ns,
					    .buffer_kb = recorder->buffer_kb };
	HB_TRY(finish_snapshot(recorder));
	HB_TRY(hb_drain_finish(recorder->drain, err));
	HB_TRY(count_losses(recorder, summary));
	leave_kernel(recorder);
	HB_TRY(write_file(recorder, summary, err));
	if (!recorder->options->pid_mapping_path)
		return 0;
	hb_pid_mapping_write(snapshot, recorder->pid_mapping.file);
	return hb_output_commit(&recorder->pid_mapping, err);
}

void hb_recorder_free(struct hb_recorder *recorder)
{
	if (!recorder)
		return;
	leave_kernel(recorder);
	if (recorder->tracefs_fd >= 0)
		close(recorder->tracefs_fd);
	hb_output_abandon(&recorder->output);
	hb_output_abandon(&recorder->pid_mapping);
	hb_spool_free(recorder->spool);
	hb_legend_free(&recorder->legend);
	hb_formats_free(&recorder->formats);
	HB_EACH_CPU(cpu, &recorder->cpus)
		free(recorder->cpu_stats[cpu]);
	hb_census_free(&recorder->census);
	hb_cgroups_free(&recorder->cgroups);
	hb_snapshot_free(recorder->snapshot);
	hb_host_free(&recorder->host);
	free(recorder);
}
