#include "capture/observer.h"
#include "capture/topology.h"

#include <sys/utsname.h>
#include <unistd.h>

#define CGROUP_REFRESH_NS (500 * HB_NS_PER_MS)
/* The pool of strings is renewed when it has doubled, and grown by this many more. */
#define SPARE_STRINGS 256

static int walk_threads(struct hb_observer *observer)
{
	HB_TRY(hb_census_walk(&observer->census));
	if (observer->cgroups.has_hidden_groups && !observer->has_warned_of_cgroups) {
		hb_warn(observer->warnings, "groups outside this cgroup namespace cannot be read, "
					    "so their CPU quotas and cpusets are unknown; record "
					    "on the host, or in a container with --cgroupns=host");
		observer->has_warned_of_cgroups = true;
	}
	return 0;
}

static int learn_host_ids(struct hb_observer *observer, int tracefs_fd,
			  const struct hb_cpuset *online)
{
	static const char remedy[] = "record on the host, or in a container with --pid=host "
				     "(Kubernetes: hostPID: true)";
	struct hb_snapshot *snapshot = observer->snapshot;
	struct hb_error why;

	snapshot->is_from_container = !hb_host_has_host_ids(&observer->host);
	if (!snapshot->is_from_container) {
		snapshot->has_host_ids = true;
		snapshot->recorder_pid = getpid();
		return 0;
	}

	int status = hb_host_ids_open(&observer->host, tracefs_fd, online,
				      &observer->census.host_ids, &why);
	if (status == -ENOMEM)
		return status;
	if (status < 0) {
		hb_warn(observer->warnings,
			"cannot learn the host's thread ids from inside this PID namespace (%s), "
			"so the job's threads can be found only by their timing; %s",
			why.message, remedy);
		return 0;
	}
	snapshot->has_host_ids = true;
	snapshot->recorder_pid = hb_host_ids_ask(observer->census.host_ids, getpid());
	hb_warn(observer->warnings,
		"tasks outside this PID namespace are recorded, but not their CPU masks and "
		"cgroups; for those, %s",
		remedy);
	return 0;
}

int hb_observer_open(struct hb_observer *observer, int tracefs_fd, const struct hb_cpuset *online,
		     int64_t memory_ns)
{
	struct hb_snapshot *snapshot = observer->snapshot = hb_snapshot_new();
	struct utsname system;

	if (!snapshot)
		return -ENOMEM;
	uname(&system);
	snapshot->recorder_version = hb_names_keep(&snapshot->strings, HB_VERSION);
	snapshot->host_name = hb_names_keep(&snapshot->strings, system.nodename);
	snapshot->kernel_release = hb_names_keep(&snapshot->strings, system.release);
	snapshot->machine = hb_names_keep(&snapshot->strings, system.machine);
	hb_cgroups_init(&observer->cgroups, &observer->host, snapshot);
	hb_census_init(&observer->census, &observer->cgroups);
	observer->memory_ns = memory_ns;
	observer->census.visits_all = memory_ns > 0;
	HB_TRY(learn_host_ids(observer, tracefs_fd, online));
	if (hb_raw_clock_is_shifted(&observer->host))
		hb_warn(observer->warnings,
			"this time namespace shifts the monotonic clock, so the events will not "
			"line up with a profile; record on the host, or outside the namespace");

	HB_TRY(hb_topology_read(&observer->host, online, snapshot));
	HB_TRY(hb_topology_read_irqs(&observer->host, snapshot));
	HB_TRY(hb_topology_read_workqueues(&observer->host, snapshot));
	return walk_threads(observer);
}

static int log_clocks(struct hb_observer *observer)
{
	return hb_clock_log_add(&observer->clock_log, observer->snapshot, hb_clock_pair_now());
}

int hb_observer_start(struct hb_observer *observer)
{
	hb_cgroups_start(&observer->cgroups);
	observer->nr_needed_strings = observer->snapshot->strings.texts.nr;
	return log_clocks(observer);
}

static int keep_needed_strings(struct hb_observer *observer)
{
	struct hb_snapshot *snapshot = observer->snapshot;

	HB_TRY(hb_census_keep_strings(&observer->census));
	HB_TRY(hb_cgroups_keep_strings(&observer->cgroups));
	HB_EACH(cpu, &snapshot->cpus) {
		cpu->siblings = hb_names_keep(&snapshot->strings, cpu->siblings);
		cpu->cluster = hb_names_keep(&snapshot->strings, cpu->cluster);
	}
	snapshot->irqs.nr = 0;
	return hb_topology_read_irqs(&observer->host, snapshot);
}

/* Thread names and cgroup paths never stop coming, so move those in use to a new pool. */
static int renew_strings(struct hb_observer *observer)
{
	struct hb_names *strings = &observer->snapshot->strings;
	struct hb_names old = *strings;

	*strings = (struct hb_names){ 0 };

	int status = keep_needed_strings(observer);
	if (observer->first_strings.texts.nr)
		hb_names_free(&old);
	else
		observer->first_strings = old;
	observer->nr_needed_strings = strings->texts.nr;
	return status;
}

static int forget(struct hb_observer *observer, int64_t before_ns)
{
	hb_clock_log_forget(observer->snapshot, before_ns);
	return hb_census_forget(&observer->census, before_ns);
}

int hb_observer_poll(struct hb_observer *observer, int64_t now_ns)
{
	if (now_ns >= observer->clock_log.due_ns)
		HB_TRY(log_clocks(observer));
	HB_TRY(hb_census_poll(&observer->census, now_ns));
	if (now_ns >= observer->cgroups_due_ns) {
		hb_cgroups_refresh(&observer->cgroups);
		observer->cgroups_due_ns = now_ns + CGROUP_REFRESH_NS;
	}
	if (!observer->memory_ns || now_ns < observer->forgetting_due_ns)
		return 0;
	observer->forgetting_due_ns = now_ns + observer->memory_ns;
	HB_TRY(forget(observer, now_ns - observer->memory_ns));
	HB_TRY(hb_cgroups_age(&observer->cgroups));
	if (observer->snapshot->strings.texts.nr > 2 * observer->nr_needed_strings + SPARE_STRINGS)
		return renew_strings(observer);
	return 0;
}

/* The threads come first: they may be on their way out. */
int hb_observer_complete(struct hb_observer *observer)
{
	struct hb_snapshot *snapshot = observer->snapshot;

	snapshot->threads.nr = snapshot->settings.nr = snapshot->cgroups.nr = 0;
	HB_TRY(log_clocks(observer));
	HB_TRY(walk_threads(observer));
	if (observer->memory_ns)
		HB_TRY(forget(observer, snapshot->start_ns));
	HB_TRY(hb_census_finish(&observer->census));
	HB_TRY(hb_cgroups_finish(&observer->cgroups));
	return hb_topology_read_irqs(&observer->host, snapshot);
}

void hb_observer_leave_kernel(struct hb_observer *observer)
{
	hb_host_ids_close(observer->census.host_ids, observer->warnings);
	observer->census.host_ids = NULL;
}

void hb_observer_free(struct hb_observer *observer)
{
	hb_observer_leave_kernel(observer);
	hb_census_free(&observer->census);
	hb_cgroups_free(&observer->cgroups);
	hb_snapshot_free(observer->snapshot);
	hb_names_free(&observer->first_strings);
	hb_host_free(&observer->host);
}
