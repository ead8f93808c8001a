#include "capture/instance.h"
#include "capture/clocks.h"
#include "capture/host.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <tracefs.h>
#include <unistd.h>

/* The pid is for people. The time tells apart equal pids of different namespaces. */
#define NAME_FORMAT "hbtrace-%d-%" PRId64
#define NAME_PATTERN "hbtrace-+([0-9])-+([0-9])"
#define NR_CREATE_ATTEMPTS 5

struct hb_instance {
	struct tracefs_instance *handle;
	char tracefs[32];
	char name[64];
	int owner_fd;
};

/* An instance starts with the top level's options, whatever they are. */
static const struct option_value {
	const char *file;
	const char *value;
	bool is_required;
} option_values[] = {
	{ "options/overwrite", "1",
	  true }, /* the other mode leaves no mark where it loses events */
	{ "options/disable_on_free", "1", false },
	{ "options/stacktrace", "0", false },
	{ "options/userstacktrace", "0", false },
	/* These change how the kernel prints events. */
	{ "options/raw", "0", false },
	{ "options/hex", "0", false },
	{ "options/bin", "0", false },
	{ "options/fields", "0", false },
};

/*
 * An owner keeps a file of its instance open, and the kernel refuses to remove an instance with an
 * open file. So rmdir itself is the proof of death, in whichever PID namespace the owner lived.
 */
void hb_instance_remove_stale(int tracefs_fd)
{
	DIR *instances = hb_host_list(&(struct hb_host){ .root = "" }, "/proc/self/fd/%d/instances",
				      tracefs_fd);

	if (!instances)
		return;
	for (const struct dirent *entry; (entry = readdir(instances));) {
		if (fnmatch(NAME_PATTERN, entry->d_name, FNM_EXTMATCH) == 0)
			unlinkat(dirfd(instances), entry->d_name, AT_REMOVEDIR);
	}
	closedir(instances);
}

/*
 * Not tracefs_instance_create(), which would mount tracefs for everyone. The file that we hold is
 * free_buffer: when it closes, even by SIGKILL, the kernel stops tracing and frees the buffers.
 */
static int make_and_hold(struct hb_instance *instance, int tracefs_fd)
{
	char dir[96];
	char file[128];

	snprintf(instance->name, sizeof(instance->name), NAME_FORMAT, (int)getpid(),
		 hb_raw_now_ns());
	snprintf(dir, sizeof(dir), "instances/%s", instance->name);
	snprintf(file, sizeof(file), "%s/free_buffer", dir);
	if (mkdirat(tracefs_fd, dir, 0700) != 0)
		return -errno;
	instance->owner_fd = openat(tracefs_fd, file, O_WRONLY | O_CLOEXEC);
	if (instance->owner_fd >= 0)
		instance->handle = tracefs_instance_alloc(instance->tracefs, instance->name);
	if (instance->handle)
		return 0;

	int code = errno ? errno : EIO;
	if (instance->owner_fd >= 0)
		close(instance->owner_fd);
	unlinkat(tracefs_fd, dir, AT_REMOVEDIR);
	return -code;
}

static int make(struct hb_instance *instance, int tracefs_fd, struct hb_error *err)
{
	int status = -ENOENT;

	/* Until we hold it, another hbtrace that is starting may take it for stale. */
	for (int i = 0; i < NR_CREATE_ATTEMPTS && (status == -ENOENT || status == -ENODEV); i++)
		status = make_and_hold(instance, tracefs_fd);
	if (status < 0)
		return hb_fail(
			err, status == -ENOMEM ? ENOBUFS : -status,
			"tracefs: cannot create instances/%s: %s; check free memory, and that "
			"/sys/kernel/security/lockdown is not at [confidentiality]",
			instance->name, strerror(-status));
	return 0;
}

static int set_buffer_kb(struct hb_instance *instance, const char *file, int64_t buffer_kb,
			 struct hb_error *err)
{
	char text[32];

	snprintf(text, sizeof(text), "%" PRId64, buffer_kb);
	if (tracefs_instance_file_write(instance->handle, file, text) < 0)
		return hb_fail(
			err, ENOBUFS,
			"tracefs: cannot get %s KiB of buffer for each CPU: %s; give a smaller "
			"--buffer-kb, or fewer CPUs with --cpu",
			text, strerror(errno));
	return 0;
}

static int size_buffers(struct hb_instance *instance, const struct hb_cpuset *cpus,
			const struct hb_cpuset *online, int64_t buffer_kb, struct hb_error *err)
{
	char file[64];

	if (hb_cpuset_count(cpus) == hb_cpuset_count(online))
		return set_buffer_kb(instance, "buffer_size_kb", buffer_kb, err);
	HB_TRY(set_buffer_kb(instance, "buffer_size_kb", 1, err));
	HB_EACH_CPU(cpu, cpus) {
		snprintf(file, sizeof(file), "per_cpu/cpu%d/buffer_size_kb", cpu);
		HB_TRY(set_buffer_kb(instance, file, buffer_kb, err));
	}
	return 0;
}

int hb_instance_set_cpus(struct hb_instance *instance, const struct hb_cpuset *cpus,
			 struct hb_error *err)
{
	char mask[HB_CPULIST_SIZE];

	return hb_instance_write(instance, "tracing_cpumask", hb_cpuset_format_mask(cpus, mask),
				 err);
}

static int configure(struct hb_instance *instance, const struct hb_cpuset *cpus,
		     const struct hb_cpuset *online, int64_t buffer_kb, struct hb_error *err)
{
	/*
	 * The top-level buffer is tiny until tracing is first used. Older kernels keep one flag for
	 * that, which a resize of any instance sets, and would leave it tiny for whoever comes
	 * next. This write counts as a first use.
	 */
	HB_TRY(hb_instance_write(instance, "events/enable", "0", err));
	/* Before stopping: resizing a stopped buffer waits for an RCU grace period each time. */
	HB_TRY(size_buffers(instance, cpus, online, buffer_kb, err));
	HB_TRY(hb_instance_write(instance, "tracing_on", "0", err));
	HB_TRY(hb_instance_write(instance, "trace_clock", HB_TRACE_CLOCK, err));
	for (size_t i = 0; i < HB_COUNT(option_values); i++) {
		const struct option_value *option = &option_values[i];

		if (option->is_required || tracefs_file_exists(instance->handle, option->file))
			HB_TRY(hb_instance_write(instance, option->file, option->value, err));
	}
	return hb_instance_set_cpus(instance, cpus, err);
}

int hb_instance_create(int tracefs_fd, const struct hb_cpuset *cpus, const struct hb_cpuset *online,
		       int64_t buffer_kb, struct hb_instance **out, struct hb_error *err)
{
	struct hb_instance *instance = calloc(1, sizeof(*instance));

	if (!instance)
		return -ENOMEM;
	snprintf(instance->tracefs, sizeof(instance->tracefs), "/proc/self/fd/%d", tracefs_fd);
	hb_instance_remove_stale(tracefs_fd);

	int status = make(instance, tracefs_fd, err);
	if (status == 0)
		status = configure(instance, cpus, online, buffer_kb, err);
	if (status < 0)
		hb_instance_remove(instance, NULL);
	else
		*out = instance;
	return status;
}

void hb_instance_remove(struct hb_instance *instance, struct hb_warnings *warnings)
{
	if (instance && instance->handle) {
		char path[128];

		snprintf(path, sizeof(path), "%s/instances/%s", instance->tracefs, instance->name);
		close(instance->owner_fd);
		/* Once we let go, another hbtrace may remove it first. */
		if (rmdir(path) != 0 && errno != ENOENT && errno != ENODEV && warnings)
			hb_warn(warnings,
				"cannot remove tracefs instance %s: %s; it is stopped, and the "
				"next "
				"recording removes it",
				instance->name, strerror(errno));
		tracefs_instance_free(instance->handle);
	}
	free(instance);
}

int hb_instance_write(struct hb_instance *instance, const char *file, const char *text,
		      struct hb_error *err)
{
	if (tracefs_instance_file_write(instance->handle, file, text) < 0)
		return hb_fail(err, errno,
			       "tracefs: cannot write %s to instances/%s/%s: %s; dmesg may say why",
			       text, instance->name, file, strerror(errno));
	return 0;
}

char *hb_instance_read(struct hb_instance *instance, const char *file)
{
	if (!tracefs_file_exists(instance->handle, file))
		return NULL;
	return tracefs_instance_file_read(instance->handle, file, NULL);
}

int hb_instance_open(struct hb_instance *instance, const char *file, struct hb_error *err)
{
	int fd = tracefs_instance_file_open(instance->handle, file,
					    O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return hb_fail(err, errno, "tracefs: cannot open instances/%s/%s: %s; %s",
			       instance->name, file, strerror(errno),
			       errno == EMFILE
				       ? "raise 'ulimit -n', or record fewer CPUs with --cpu"
				       : "dmesg may say why");
	return fd;
}

const char *hb_instance_tracefs(const struct hb_instance *instance)
{
	return instance->tracefs;
}
