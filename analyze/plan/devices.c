/*
 * Which CPUs are next to each rank's device. A wrong answer would send a rank to the wrong node, so
 * without proof there is none.
 */
#include "analyze/plan/site.h"

#define NVIDIA 0x10de

static struct hb_cpuset cpus_of(const struct hb_site *site,
				const struct hb_snapshot_accelerator *accelerator)
{
	struct hb_cpuset cpus = { 0 };

	HB_EACH_CPU(cpu, &site->online) {
		if (accelerator && site->cpus[cpu].node == accelerator->node)
			hb_cpuset_add(&cpus, cpu);
	}
	return cpus;
}

static const struct hb_device_cpus *given_for(const struct hb_site *site, int64_t id)
{
	HB_EACH(given, &site->options->devices) {
		if (given->device == id)
			return given;
	}
	return NULL;
}

/* CUDA numbers like GPUs in PCI order. Ascend's driver does not, but tells its ids. */
static const struct hb_snapshot_accelerator *by_driver_id(const struct hb_snapshot *snapshot,
							  int64_t id)
{
	const struct hb_snapshot_accelerator *all = snapshot->accelerators.items;
	bool is_in_pci_order = true;
	bool has_one_node = true;

	HB_EACH(accelerator, &snapshot->accelerators) {
		if (id != HB_UNKNOWN && accelerator->driver_id == id)
			return accelerator;
		is_in_pci_order &= accelerator->vendor_id == NVIDIA &&
				   accelerator->device_id == all->device_id;
		has_one_node &= accelerator->node == all->node;
	}
	if (is_in_pci_order && id >= 0 && id < (int64_t)snapshot->accelerators.nr)
		return &all[id];
	return has_one_node && snapshot->accelerators.nr > 0 ? all : NULL;
}

struct hb_cpuset hb_cpus_by_driver_id(const struct hb_site *site, int64_t id)
{
	const struct hb_snapshot *snapshot = site->trace->snapshot;

	if (given_for(site, id))
		return hb_cpuset_and(&given_for(site, id)->cpus, &site->online);
	return cpus_of(site, snapshot ? by_driver_id(snapshot, id) : NULL);
}

struct hb_cpuset hb_cpus_by_address(const struct hb_site *site, const char *address)
{
	HB_EACH(accelerator, &site->trace->snapshot->accelerators) {
		if (accelerator->address && strcmp(accelerator->address, address) == 0)
			return cpus_of(site, accelerator);
	}
	return cpus_of(site, NULL);
}

static const char *visible_devices(const struct hb_site *site, int32_t pid, bool is_npu)
{
	static const char *const gpu_names[] = { "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
						 "ROCR_VISIBLE_DEVICES" };
	const char *list = NULL;

	if (is_npu)
		return hb_snapshot_setting(site->trace->snapshot, pid, "ASCEND_RT_VISIBLE_DEVICES");
	for (size_t i = 0; !list && i < HB_COUNT(gpu_names); i++)
		list = hb_snapshot_setting(site->trace->snapshot, pid, gpu_names[i]);
	return list;
}

/* A GPU's profile counts visible devices. An NPU's may count either way, so it must be clear. */
static void translate_id(const char *list, bool is_npu, struct hb_plan_rank *row)
{
	int64_t at_index = HB_UNKNOWN;
	int64_t index = HB_UNKNOWN;
	int64_t nr_listed = 0;

	row->visible_device = row->host_device = row->device;
	if (!list || row->device == HB_UNKNOWN)
		return;
	for (const char *item = list; item; nr_listed++) {
		size_t len = strcspn(item, ",");
		int64_t id;

		if (!hb_parse_integer((struct hb_str){ item, len }, &id))
			id = HB_UNKNOWN;
		at_index = nr_listed == row->device ? id : at_index;
		index = id == row->device ? nr_listed : index;
		item = item[len] ? item + len + 1 : NULL;
	}
	if (!is_npu || index == HB_UNKNOWN || index == row->device)
		row->host_device = at_index;
	else if (row->device >= nr_listed)
		row->visible_device = index;
	else
		row->visible_device = row->host_device = HB_UNKNOWN;
}

/* A container, or Slurm, may show a rank some of the devices, numbered from 0. */
static bool may_be_renumbered(const struct hb_site *site, const struct hb_site_rank *rank)
{
	static const char *const fenced_groups[] = {
		"*docker*", "*kubepods*", "*libpod*", "*containerd*", "*slurm*", "*lxc*", NULL
	};
	const struct hb_snapshot_thread *facts =
		site->trace->threads.items[rank->lead->thread].facts;

	return !facts || facts->has_unknown_settings ||
	       (facts->ns_pid != HB_UNKNOWN && facts->ns_pid != facts->pid) ||
	       (facts->cgroup && hb_matches_any(fenced_groups, facts->cgroup));
}

static bool uses_every_device(const struct hb_site *site)
{
	const struct hb_snapshot *snapshot = site->trace->snapshot;
	int64_t nr_devices = snapshot ? (int64_t)snapshot->accelerators.nr : 0;
	int64_t highest = -1;

	HB_EACH(row, &site->plan->ranks)
		highest = hb_max(highest, row->host_device);
	return nr_devices > 0 && highest == nr_devices - 1;
}

static int add_row(struct hb_site *site, struct hb_site_rank *rank,
		   const struct hb_device_report *device)
{
	const struct hb_device *hardware =
		device ? &device->profile->devices.items[device->device] : NULL;
	struct hb_plan_rank row = {
		.rank = rank->number,
		.pid = rank->pid ? rank->pid : HB_UNKNOWN,
		.device_kind = hardware ? hardware->kind : NULL,
		.device = hardware ? hardware->id : HB_UNKNOWN,
		.span_ns = device ? device->span_ns : HB_UNKNOWN,
		.free_ns = device ? device->free_ns : HB_UNKNOWN,
		.step_ns = device ? hb_step_ns(device, (struct hb_gain){ 0 }) : HB_UNKNOWN,
		.predicted_span_ns = HB_UNKNOWN,
		.predicted_free_ns = HB_UNKNOWN,
		.predicted_step_ns = HB_UNKNOWN,
		.has_peers = device && hb_has_peers(device),
	};
	bool is_npu = row.device_kind && strcmp(row.device_kind, "NPU") == 0;

	translate_id(visible_devices(site, rank->pid, is_npu), is_npu, &row);
	HB_TRY(HB_PUSH(&site->plan->ranks, row));
	return HB_PUSH(&site->rows, (struct hb_site_row){ rank, device });
}

static int add_rows(struct hb_site *site)
{
	for (size_t i = 0; i < site->rank_of_device.nr; i++) {
		if (site->rank_of_device.items[i])
			HB_TRY(add_row(site, site->rank_of_device.items[i],
				       &site->report->devices.items[i]));
	}
	HB_EACH(rank, &site->ranks) {
		bool has_row = false;

		HB_EACH(row, &site->rows)
			has_row |= row->rank == *rank;
		if (!has_row)
			HB_TRY(add_row(site, *rank, NULL));
	}
	return 0;
}

int hb_survey_devices(struct hb_site *site)
{
	const struct hb_snapshot *snapshot = site->trace->snapshot;

	HB_TRY(add_rows(site));

	bool sees_all = uses_every_device(site);
	for (size_t i = 0; i < site->rows.nr; i++) {
		struct hb_plan_rank *row = &site->plan->ranks.items[i];
		struct hb_site_rank *rank = site->rows.items[i].rank;
		const struct hb_device_cpus *given = given_for(site, row->device);

		if (!sees_all && may_be_renumbered(site, rank))
			row->host_device = HB_UNKNOWN;

		struct hb_cpuset cpus =
			given ? hb_cpuset_and(&given->cpus, &site->online)
			      : cpus_of(site,
					snapshot ? by_driver_id(snapshot, row->host_device) : NULL);
		rank->device_cpus = hb_cpuset_or(&rank->device_cpus, &cpus);
		if (!hb_cpuset_is_empty(&cpus))
			HB_TRY(hb_cpuset_keep(&cpus, &site->plan->strings, &row->device_cpus));
	}
	return 0;
}
