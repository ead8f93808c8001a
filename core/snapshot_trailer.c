#include "core/snapshot_trailer.h"
#include "core/json_fields.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOOTER_MAGIC "hbtrace-snapshot "
#define VERSION_DIGITS 4
#define SIZE_DIGITS 16
#define FOOTER_BYTES (sizeof(FOOTER_MAGIC) - 1 + VERSION_DIGITS + 1 + SIZE_DIGITS + 1)

static const struct hb_field clock_pair_fields[] = {
	HB_FIELD(hb_clock_pair, raw_ns),
	HB_FIELD(hb_clock_pair, realtime_ns),
	{ 0 },
};

static const struct hb_field thread_fields[] = {
	HB_FIELD(hb_snapshot_thread, tid),
	HB_FIELD(hb_snapshot_thread, pid),
	HB_FIELD(hb_snapshot_thread, parent_pid),
	HB_FIELD(hb_snapshot_thread, name),
	HB_FIELD(hb_snapshot_thread, ns_tid),
	HB_FIELD(hb_snapshot_thread, ns_pid),
	HB_FIELD(hb_snapshot_thread, pid_namespace),
	HB_FIELD(hb_snapshot_thread, start_ticks),
	HB_FIELD(hb_snapshot_thread, seen_ns),
	HB_FIELD(hb_snapshot_thread, policy),
	HB_FIELD(hb_snapshot_thread, rt_priority),
	HB_FIELD(hb_snapshot_thread, nice),
	HB_FIELD(hb_snapshot_thread, cpus),
	HB_FIELD(hb_snapshot_thread, cgroup),
	HB_FIELD(hb_snapshot_thread, cpuset),
	HB_FIELD(hb_snapshot_thread, is_kernel),
	HB_FIELD(hb_snapshot_thread, is_unmovable),
	HB_FIELD(hb_snapshot_thread, has_unknown_settings),
	{ 0 },
};

static const struct hb_field cpu_fields[] = {
	HB_FIELD(hb_snapshot_cpu, cpu),		HB_FIELD(hb_snapshot_cpu, node),
	HB_FIELD(hb_snapshot_cpu, package),	HB_FIELD(hb_snapshot_cpu, core),
	HB_FIELD(hb_snapshot_cpu, siblings),	HB_FIELD(hb_snapshot_cpu, cluster),
	HB_FIELD(hb_snapshot_cpu, is_isolated), { 0 },
};

static const struct hb_field accelerator_fields[] = {
	HB_FIELD(hb_snapshot_accelerator, address),   HB_FIELD(hb_snapshot_accelerator, vendor_id),
	HB_FIELD(hb_snapshot_accelerator, device_id), HB_FIELD(hb_snapshot_accelerator, class_id),
	HB_FIELD(hb_snapshot_accelerator, node),      HB_FIELD(hb_snapshot_accelerator, local_cpus),
	HB_FIELD(hb_snapshot_accelerator, driver_id), { 0 },
};

static const struct hb_field irq_fields[] = {
	HB_FIELD(hb_snapshot_irq, irq),
	HB_FIELD(hb_snapshot_irq, name),
	HB_FIELD(hb_snapshot_irq, cpus),
	HB_FIELD(hb_snapshot_irq, effective_cpus),
	HB_FIELD(hb_snapshot_irq, accelerator),
	HB_FIELD(hb_snapshot_irq, is_unmovable),
	{ 0 },
};

static const struct hb_field workqueue_fields[] = {
	HB_FIELD(hb_snapshot_workqueue, name),
	HB_FIELD(hb_snapshot_workqueue, cpus),
	{ 0 },
};

static const struct hb_field cgroup_fields[] = {
	HB_FIELD(hb_snapshot_cgroup, path),
	HB_FIELD(hb_snapshot_cgroup, cpus),
	HB_FIELD(hb_snapshot_cgroup, quota_ns),
	HB_FIELD(hb_snapshot_cgroup, period_ns),
	HB_FIELD(hb_snapshot_cgroup, nr_throttled_before),
	HB_FIELD(hb_snapshot_cgroup, nr_throttled_after),
	HB_FIELD(hb_snapshot_cgroup, throttled_before_ns),
	HB_FIELD(hb_snapshot_cgroup, throttled_after_ns),
	{ 0 },
};

static const struct hb_field loss_fields[] = {
	HB_FIELD(hb_snapshot_loss, cpu),
	HB_FIELD(hb_snapshot_loss, overrun),
	HB_FIELD(hb_snapshot_loss, commit_overrun),
	HB_FIELD(hb_snapshot_loss, dropped_events),
	{ 0 },
};

static const struct hb_field setting_fields[] = {
	HB_FIELD(hb_snapshot_setting, pid),
	HB_FIELD(hb_snapshot_setting, ns_pid),
	HB_FIELD(hb_snapshot_setting, name),
	HB_FIELD(hb_snapshot_setting, value),
	{ 0 },
};

static const struct hb_field missing_event_fields[] = {
	HB_FIELD(hb_snapshot_missing_event, name),
	{ 0 },
};

static const struct hb_field snapshot_fields[] = {
	HB_FIELD(hb_snapshot, recorder_version),
	HB_FIELD(hb_snapshot, host_name),
	HB_FIELD(hb_snapshot, boot_id),
	HB_FIELD(hb_snapshot, kernel_release),
	HB_FIELD(hb_snapshot, machine),
	HB_FIELD(hb_snapshot, recorded_cpus),
	HB_FIELD(hb_snapshot, start_ns),
	HB_FIELD(hb_snapshot, stop_ns),
	HB_FIELD(hb_snapshot, recorder_pid),
	HB_FIELD(hb_snapshot, command_pid),
	HB_FIELD(hb_snapshot, has_host_ids),
	HB_FIELD(hb_snapshot, is_from_container),
	HB_FIELD(hb_snapshot, has_futexes),
	HB_FIELD(hb_snapshot, has_stacks),
	HB_TABLE_FIELD(hb_snapshot, clock_pairs, clock_pair_fields),
	HB_TABLE_FIELD(hb_snapshot, threads, thread_fields),
	HB_TABLE_FIELD(hb_snapshot, cpus, cpu_fields),
	HB_TABLE_FIELD(hb_snapshot, accelerators, accelerator_fields),
	HB_TABLE_FIELD(hb_snapshot, irqs, irq_fields),
	HB_TABLE_FIELD(hb_snapshot, workqueues, workqueue_fields),
	HB_TABLE_FIELD(hb_snapshot, cgroups, cgroup_fields),
	HB_TABLE_FIELD(hb_snapshot, losses, loss_fields),
	HB_TABLE_FIELD(hb_snapshot, settings, setting_fields),
	HB_TABLE_FIELD(hb_snapshot, missing_events, missing_event_fields),
	{ 0 },
};

void hb_snapshot_write_trailer(const struct hb_snapshot *snapshot, FILE *file)
{
	struct hb_json_writer writer = { .file = file, .indented_depth = 2 };
	int64_t start = ftello(file);

	hb_json_open_object(&writer, NULL);
	hb_json_put_integer(&writer, "schema", HB_SNAPSHOT_VERSION);
	hb_fields_write(&writer, snapshot_fields, snapshot);
	hb_json_close_object(&writer);
	fprintf(file, FOOTER_MAGIC "%0*d %0*" PRId64 "\n", VERSION_DIGITS, HB_SNAPSHOT_VERSION,
		SIZE_DIGITS, (int64_t)ftello(file) - start);
}

/* Sets *@start to where the JSON begins, or to HB_UNKNOWN if there is no footer. */
static int locate(const char *path, int64_t *start, struct hb_error *err)
{
	struct stat info;
	struct hb_input in;
	int64_t version;
	int64_t size;
	int fd;

	*start = HB_UNKNOWN;
	HB_TRY(hb_file_open_unpacked(path, &fd, err));

	bool has_room = fstat(fd, &info) == 0 && info.st_size > (off_t)FOOTER_BYTES;
	close(fd);
	if (!has_room)
		return 0;

	int64_t footer_offset = info.st_size - (int64_t)FOOTER_BYTES;
	HB_TRY(hb_input_open(&in, path, footer_offset, err));
	const char *digits = in.at + strlen(FOOTER_MAGIC);
	bool found = in.end - in.at == FOOTER_BYTES && hb_starts_with(in.at, FOOTER_MAGIC) &&
		     hb_parse_integer((struct hb_str){ digits, VERSION_DIGITS }, &version) &&
		     hb_parse_integer((struct hb_str){ digits + VERSION_DIGITS + 1, SIZE_DIGITS },
				      &size);
	hb_input_close(&in);

	if (!found)
		return 0;
	HB_TRY(hb_check_format(path, "its host snapshot", version, HB_SNAPSHOT_VERSION, err));
	if (size <= 0 || size > footer_offset)
		return hb_fail(err, EBADMSG, "%s: byte %" PRId64 ": the snapshot's size is wrong",
			       path, footer_offset);
	*start = footer_offset - size;
	return 0;
}

int hb_snapshot_read_trailer(const char *path, struct hb_snapshot **out, struct hb_error *err)
{
	struct hb_input in;
	struct hb_json json;
	int64_t start;

	*out = NULL;
	HB_TRY(locate(path, &start, err));
	if (start == HB_UNKNOWN)
		return 0;
	HB_TRY(hb_input_open(&in, path, start, err));
	hb_json_start(&json, &in, err);

	struct hb_snapshot *snapshot = hb_snapshot_new();
	int status = -ENOMEM;
	if (snapshot && hb_json_next(&json) == HB_JSON_OBJECT)
		status = hb_fields_read(&json, &snapshot->strings, snapshot_fields, snapshot);
	else if (snapshot)
		status = hb_fail(err, EBADMSG, "%s: byte %" PRId64 ": expected the host snapshot",
				 path, start);
	hb_input_close(&in);
	if (status < 0)
		hb_snapshot_free(snapshot);
	else
		*out = snapshot;
	return status;
}
