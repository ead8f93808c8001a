#include "capture/topology.h"

#include <stdio.h>
#include <string.h>

#define CPU_DIR "/sys/devices/system/cpu"
#define NODE_DIR "/sys/devices/system/node"
#define PCI_DIR "/sys/bus/pci/devices"
#define ANY (-1)

/* A vendor alone is not enough: Kunpeng's bridges and network cards are Huawei's too. */
static const struct accelerator_kind {
	int vendor_id;
	int device_id;
	int class_id; /* without the programming interface */
} accelerator_kinds[] = {
	{ ANY, ANY, 0x1200 },	 /* "processing accelerator": Ascend, Gaudi, Instinct */
	{ 0x19e5, 0xd100, ANY }, /* Ascend 310 */
	{ 0x19e5, 0xd500, ANY }, /* 310P */
	{ 0x19e5, 0xd801, ANY }, /* 910 */
	{ 0x19e5, 0xd802, ANY }, /* 910B */
	{ 0x19e5, 0xd803, ANY }, /* 910_93 */
	{ 0x10de, ANY, 0x0300 }, /* NVIDIA */
	{ 0x10de, ANY, 0x0302 }, { 0x1002, ANY, 0x0380 }, /* AMD */
};

/* The kernel writes -1 for a node, package or core that the firmware did not name. */
static int64_t known_id(int64_t id)
{
	return id < 0 ? HB_UNKNOWN : id;
}

static const char *keep(struct hb_snapshot *snapshot, const char *text)
{
	return text && *text ? hb_names_keep(&snapshot->strings, text) : NULL;
}

int hb_topology_online_cpus(struct hb_host *host, struct hb_cpuset *out, struct hb_error *err)
{
	if (!hb_cpuset_parse(hb_host_read(host, CPU_DIR "/online"), out) || !hb_cpuset_count(out))
		return hb_fail(err, ENOENT, CPU_DIR "/online: cannot read it; mount sysfs on /sys");
	return 0;
}

static void assign_nodes(struct hb_host *host, struct hb_snapshot *snapshot)
{
	DIR *nodes = hb_host_list(host, NODE_DIR);
	struct hb_cpuset members;

	if (!nodes)
		return;
	for (int node; (node = hb_next_numbered(nodes, "node")) >= 0;) {
		if (!hb_cpuset_parse(hb_host_read(host, NODE_DIR "/node%d/cpulist", node),
				     &members))
			continue;
		HB_EACH(entry, &snapshot->cpus) {
			if (hb_cpuset_has(&members, (int)entry->cpu))
				entry->node = node;
		}
	}
	closedir(nodes);
}

int hb_topology_add_cpus(struct hb_host *host, const struct hb_cpuset *cpus,
			 struct hb_snapshot *snapshot)
{
	struct hb_cpuset isolated = { 0 };

	hb_cpuset_parse(hb_host_read(host, CPU_DIR "/isolated"), &isolated);
	HB_EACH_CPU(cpu, cpus) {
		struct hb_snapshot_cpu entry = { .cpu = cpu, .node = HB_UNKNOWN };
		char dir[64];

		snprintf(dir, sizeof(dir), CPU_DIR "/cpu%d/topology", cpu);
		entry.package = known_id(hb_host_integer(host, "%s/physical_package_id", dir));
		entry.core = known_id(hb_host_integer(host, "%s/core_id", dir));
		entry.siblings = keep(snapshot, hb_host_read(host, "%s/thread_siblings_list", dir));
		entry.cluster = keep(snapshot, hb_host_read(host, "%s/cluster_cpus_list", dir));
		entry.is_isolated = hb_cpuset_has(&isolated, cpu);
		HB_TRY(HB_PUSH(&snapshot->cpus, entry));
	}
	HB_SORT(&snapshot->cpus, hb_compare_int64);
	assign_nodes(host, snapshot);
	return 0;
}

static bool is_accelerator(const struct hb_snapshot_accelerator *device)
{
	for (size_t i = 0; i < HB_COUNT(accelerator_kinds); i++) {
		const struct accelerator_kind *kind = &accelerator_kinds[i];

		if ((kind->vendor_id == ANY || kind->vendor_id == device->vendor_id) &&
		    (kind->device_id == ANY || kind->device_id == device->device_id) &&
		    (kind->class_id == ANY || kind->class_id == device->class_id / 0x100))
			return true;
	}
	return false;
}

/* Ascend's ids are not in PCI order. Its driver lists them: "c1:00.0 ---> 0" or "c1:00.0  0  0". */
static int64_t driver_id_of(struct hb_host *host, const char *address)
{
	const char *lines = hb_host_read(host, PCI_DIR "/%s/devdrv_sysfs_bdf_to_devid", address);
	const char *bus = strchr(address, ':');
	struct hb_label key = hb_label_of("%s ", bus ? bus + 1 : address);
	const char *line = lines ? strstr(lines, key.text) : NULL;

	/* It leaves out the PCI domain, so two devices can look the same. */
	if (!line || strstr(line + 1, key.text))
		return HB_UNKNOWN;
	line += strlen(key.text);
	return hb_leading_integer(line + strspn(line, " ->"));
}

static int add_if_accelerator(struct hb_host *host, const char *address,
			      struct hb_snapshot *snapshot)
{
	struct hb_snapshot_accelerator device = {
		.vendor_id = hb_host_integer(host, PCI_DIR "/%s/vendor", address),
		.device_id = hb_host_integer(host, PCI_DIR "/%s/device", address),
		.class_id = hb_host_integer(host, PCI_DIR "/%s/class", address),
	};

	if (!is_accelerator(&device))
		return 0;
	device.address = keep(snapshot, address);
	device.driver_id = driver_id_of(host, address);
	device.node = known_id(hb_host_integer(host, PCI_DIR "/%s/numa_node", address));
	device.local_cpus =
		keep(snapshot, hb_host_read(host, PCI_DIR "/%s/local_cpulist", address));
	return device.address ? HB_PUSH(&snapshot->accelerators, device) : -ENOMEM;
}

static int compare_addresses(const void *a, const void *b)
{
	return strcmp(((const struct hb_snapshot_accelerator *)a)->address,
		      ((const struct hb_snapshot_accelerator *)b)->address);
}

static int read_accelerators(struct hb_host *host, struct hb_snapshot *snapshot)
{
	DIR *devices = hb_host_list(host, PCI_DIR);
	int status = 0;

	if (!devices)
		return 0;
	for (const struct dirent *entry; status == 0 && (entry = readdir(devices));)
		status = add_if_accelerator(host, entry->d_name, snapshot);
	closedir(devices);
	HB_SORT(&snapshot->accelerators, compare_addresses);
	return status;
}

int hb_topology_read(struct hb_host *host, const struct hb_cpuset *online,
		     struct hb_snapshot *snapshot)
{
	snapshot->boot_id = keep(snapshot, hb_host_read(host, "/proc/sys/kernel/random/boot_id"));
	HB_TRY(hb_topology_add_cpus(host, online, snapshot));
	return read_accelerators(host, snapshot);
}

static int compare_irqs(const void *a, const void *b)
{
	return hb_compare(((const struct hb_snapshot_irq *)a)->irq,
			  ((const struct hb_snapshot_irq *)b)->irq);
}

static struct hb_snapshot_irq *find_irq(struct hb_snapshot *snapshot, size_t nr_sorted, int irq)
{
	struct hb_snapshot_irq key = { .irq = irq };

	if (!nr_sorted)
		return NULL;
	return bsearch(&key, snapshot->irqs.items, nr_sorted, sizeof(key), compare_irqs);
}

/* Not from /proc/interrupts: with a column for each CPU it runs to megabytes on a large host. */
static int read_irq(struct hb_host *host, int irq, size_t nr_sorted, struct hb_snapshot *snapshot)
{
	struct hb_snapshot_irq entry = { .irq = irq };

	entry.name = keep(snapshot, hb_host_read(host, "/sys/kernel/irq/%d/actions", irq));
	if (!entry.name)
		return 0;
	entry.cpus = keep(snapshot, hb_host_read(host, "/proc/irq/%d/smp_affinity_list", irq));
	entry.effective_cpus =
		keep(snapshot, hb_host_read(host, "/proc/irq/%d/effective_affinity_list", irq));
	entry.is_unmovable = hb_host_is_read_only(host, "/proc/irq/%d/smp_affinity_list", irq);

	struct hb_snapshot_irq *known = find_irq(snapshot, nr_sorted, irq);
	if (!known)
		return HB_PUSH(&snapshot->irqs, entry);
	*known = entry;
	return 0;
}

static void assign_irqs(struct hb_host *host, const char *address, struct hb_snapshot *snapshot)
{
	DIR *vectors = hb_host_list(host, PCI_DIR "/%s/msi_irqs", address);

	if (!vectors)
		return;
	for (int irq; (irq = hb_next_numbered(vectors, "")) >= 0;) {
		struct hb_snapshot_irq *entry = find_irq(snapshot, snapshot->irqs.nr, irq);

		if (entry)
			entry->accelerator = address;
	}
	closedir(vectors);
}

int hb_topology_read_irqs(struct hb_host *host, struct hb_snapshot *snapshot)
{
	DIR *irqs = hb_host_list(host, "/sys/kernel/irq");
	size_t nr_sorted = snapshot->irqs.nr;
	int status = 0;

	if (!irqs)
		return 0;
	for (int irq; status == 0 && (irq = hb_next_numbered(irqs, "")) >= 0;)
		status = read_irq(host, irq, nr_sorted, snapshot);
	closedir(irqs);
	HB_SORT(&snapshot->irqs, compare_irqs);
	HB_EACH(device, &snapshot->accelerators)
		assign_irqs(host, device->address, snapshot);
	return status;
}

static int add_workqueue(struct hb_host *host, const char *name, struct hb_snapshot *snapshot)
{
	struct hb_snapshot_workqueue queue = { 0 };
	char path[PATH_MAX];
	struct hb_cpuset cpus;

	if (!hb_cpuset_parse_mask(hb_host_read(host, "%s", hb_workqueue_path(name, path)), &cpus))
		return 0;
	HB_TRY(hb_cpuset_keep(&cpus, &snapshot->strings, &queue.cpus));
	queue.name = keep(snapshot, name);
	return queue.name ? HB_PUSH(&snapshot->workqueues, queue) : -ENOMEM;
}

int hb_topology_read_workqueues(struct hb_host *host, struct hb_snapshot *snapshot)
{
	DIR *queues = hb_host_list(host, HB_WORKQUEUE_DIR);

	if (!queues)
		return 0;

	int status = add_workqueue(host, HB_ALL_WORKQUEUES, snapshot);
	for (const struct dirent *entry; status == 0 && (entry = readdir(queues));) {
		if (entry->d_name[0] != '.')
			status = add_workqueue(host, entry->d_name, snapshot);
	}
	closedir(queues);
	return status;
}
