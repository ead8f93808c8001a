#include "capture/topology.h"
#include "tree.h"

#include <stdio.h>

#define CPU_DIR "/sys/devices/system/cpu"
#define PCI_DIR "/sys/bus/pci/devices"

static void plant_device(const char *address, const char *vendor, const char *device,
			 const char *class_id, const char *node, const char *cpus)
{
	plant(vendor, PCI_DIR "/%s/vendor", address);
	plant(device, PCI_DIR "/%s/device", address);
	plant(class_id, PCI_DIR "/%s/class", address);
	plant(node, PCI_DIR "/%s/numa_node", address);
	plant(cpus, PCI_DIR "/%s/local_cpulist", address);
}

static void plant_irq(int irq, const char *name, const char *cpus, const char *effective)
{
	plant(name, "/sys/kernel/irq/%d/actions", irq);
	plant(cpus, "/proc/irq/%d/smp_affinity_list", irq);
	if (effective)
		plant(effective, "/proc/irq/%d/effective_affinity_list", irq);
}

/* Two nodes of two four-core clusters, with CPU 5 offline. */
static void read_kunpeng_host(void)
{
	struct hb_cpuset online;
	struct hb_error err;
	char text[32];

	plant("0-4,6-15", CPU_DIR "/online");
	plant("14-15", CPU_DIR "/isolated");
	plant("0-4,6-7", "/sys/devices/system/node/node0/cpulist");
	plant("8-15", "/sys/devices/system/node/node2/cpulist");
	plant("0,2", "/sys/devices/system/node/online");
	plant("3f1c", "/proc/sys/kernel/random/boot_id");
	for (int cpu = 0; cpu < 16; cpu++) {
		plant(cpu < 8 ? "36" : "8442", CPU_DIR "/cpu%d/topology/physical_package_id", cpu);
		snprintf(text, sizeof(text), "%d", cpu);
		plant(text, CPU_DIR "/cpu%d/topology/core_id", cpu);
		plant(text, CPU_DIR "/cpu%d/topology/thread_siblings_list", cpu);
		snprintf(text, sizeof(text), "%d-%d", cpu & ~3, cpu | 3);
		plant(text, CPU_DIR "/cpu%d/topology/cluster_cpus_list", cpu);
	}
	plant_device("0000:c1:00.0", "0x19e5", "0xd802", "0x120000", "2", "8-15");
	plant_device("0000:01:00.0", "0x19e5", "0xd802", "0x120000", "-1", "0-15");
	plant_device("0000:7d:00.0", "0x19e5", "0xa222", "0x020000", "0", "0-7"); /* network */
	plant_device("0000:00:00.0", "0x19e5", "0xa120", "0x060400", "0", "0-7"); /* bridge */
	plant_device("0000:05:00.0", "0x19e5", "0x1711", "0x030000", "0", "0-7"); /* BMC video */
	/* As two versions of the driver print it. */
	plant("c1:00.0 ---> 0\n01:00.0 ---> 4", PCI_DIR "/0000:c1:00.0/devdrv_sysfs_bdf_to_devid");
	plant("c1:00.0  0      0\n01:00.0  4      4",
	      PCI_DIR "/0000:01:00.0/devdrv_sysfs_bdf_to_devid");
	assert_int_equal(hb_topology_online_cpus(&host, &online, &err), 0);
	assert_int_equal(hb_topology_read(&host, &online, snapshot), 0);
}

TEST(cpus_have_their_node_cluster_and_isolation)
{
	read_kunpeng_host();
	assert_string_equal(snapshot->boot_id, "3f1c");
	assert_int_equal(snapshot->cpus.nr, 15);
	assert_null(hb_snapshot_cpu(snapshot, 5));
	assert_int_equal(hb_snapshot_cpu(snapshot, 7)->node, 0);
	assert_false(hb_snapshot_cpu(snapshot, 13)->is_isolated);

	const struct hb_snapshot_cpu *cpu = hb_snapshot_cpu(snapshot, 14);
	assert_int_equal(cpu->node, 2);
	assert_int_equal(cpu->package, 8442);
	assert_int_equal(cpu->core, 14);
	assert_string_equal(cpu->siblings, "14");
	assert_string_equal(cpu->cluster, "12-15");
	assert_true(cpu->is_isolated);
}

TEST(only_the_ascend_cards_are_accelerators)
{
	read_kunpeng_host();
	assert_int_equal(snapshot->accelerators.nr, 2);

	const struct hb_snapshot_accelerator *cards = snapshot->accelerators.items;
	assert_string_equal(cards[0].address, "0000:01:00.0");
	assert_true(cards[0].node == HB_UNKNOWN);
	assert_string_equal(cards[1].address, "0000:c1:00.0");
	assert_int_equal(cards[1].vendor_id, 0x19e5);
	assert_int_equal(cards[1].device_id, 0xd802);
	assert_int_equal(cards[1].class_id, 0x120000);
	assert_int_equal(cards[1].node, 2);
	assert_string_equal(cards[1].local_cpus, "8-15");
	assert_int_equal(cards[0].driver_id, 4);
	assert_int_equal(cards[1].driver_id, 0);
}

TEST(workqueues_have_their_masks)
{
	plant("00000001,0000000f", HB_WORKQUEUE_DIR "/cpumask");
	plant("f0", HB_WORKQUEUE_DIR "/dev3_sq_send_wq/cpumask");
	plant("1", HB_WORKQUEUE_DIR "/bound/per_cpu");
	assert_int_equal(hb_topology_read_workqueues(&host, snapshot), 0);
	assert_int_equal(snapshot->workqueues.nr, 2);
	assert_string_equal(snapshot->workqueues.items[0].name, HB_ALL_WORKQUEUES);
	assert_string_equal(snapshot->workqueues.items[0].cpus, "0-3,32");
	assert_string_equal(snapshot->workqueues.items[1].name, "dev3_sq_send_wq");
	assert_string_equal(snapshot->workqueues.items[1].cpus, "4-7");
}

TEST(irqs_keep_their_owner_and_last_affinity)
{
	read_kunpeng_host();
	plant_irq(3008, "sq_send_trigger_irq", "0-15", "3");
	plant_irq(11, "arch_timer", "0-15", NULL);
	plant_irq(12, "", "0-15", NULL);
	plant("msix", PCI_DIR "/0000:c1:00.0/msi_irqs/3008");
	plant("msix", PCI_DIR "/0000:c1:00.0/msi_irqs/3009");
	assert_int_equal(hb_topology_read_irqs(&host, snapshot), 0);

	plant_irq(3008, "sq_send_trigger_irq", "8-9", "9");
	plant_irq(500, "late, with spaces", "1", "1");
	uproot("/sys/kernel/irq/11");
	assert_int_equal(hb_topology_read_irqs(&host, snapshot), 0);

	const struct hb_snapshot_irq *irqs = snapshot->irqs.items;
	assert_int_equal(snapshot->irqs.nr, 3);
	assert_string_equal(irqs[0].name, "arch_timer");
	assert_null(irqs[0].effective_cpus);
	assert_string_equal(irqs[1].name, "late, with spaces");
	assert_null(irqs[1].accelerator);
	assert_int_equal(irqs[2].irq, 3008);
	assert_string_equal(irqs[2].cpus, "8-9");
	assert_string_equal(irqs[2].effective_cpus, "9");
	assert_string_equal(irqs[2].accelerator, "0000:c1:00.0");
}

TEST(a_bare_sysfs_gives_unknowns_and_none_gives_an_error)
{
	struct hb_cpuset online;
	struct hb_error err;

	assert_int_equal(hb_topology_online_cpus(&host, &online, &err), -ENOENT);
	plant("0", CPU_DIR "/online");
	plant("-1", CPU_DIR "/cpu0/topology/physical_package_id");
	assert_int_equal(hb_topology_online_cpus(&host, &online, &err), 0);
	assert_int_equal(hb_topology_read(&host, &online, snapshot), 0);

	const struct hb_snapshot_cpu *cpu = hb_snapshot_cpu(snapshot, 0);
	assert_true(cpu->node == HB_UNKNOWN && cpu->package == HB_UNKNOWN);
	assert_null(cpu->cluster);
}

TEST(masks_are_words_of_32_bits_highest_first)
{
	static const char *const cases[][2] = {
		{ "0-3", "f" },
		{ "32", "1,00000000" },
		{ "0,90,191", "80000000,00000000,00000000,04000000,00000000,00000001" },
	};
	char mask[HB_CPULIST_SIZE];
	struct hb_cpuset set;

	for (size_t i = 0; i < HB_COUNT(cases); i++) {
		assert_true(hb_cpuset_parse(cases[i][0], &set));
		assert_string_equal(hb_cpuset_format_mask(&set, mask), cases[i][1]);
		assert_true(hb_cpuset_parse_mask(cases[i][1], &set));
		assert_string_equal(hb_cpuset_format(&set, mask), cases[i][0]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(cpus_have_their_node_cluster_and_isolation),
		TREE_TEST(only_the_ascend_cards_are_accelerators),
		TREE_TEST(workqueues_have_their_masks),
		TREE_TEST(irqs_keep_their_owner_and_last_affinity),
		TREE_TEST(a_bare_sysfs_gives_unknowns_and_none_gives_an_error),
		cmocka_unit_test(masks_are_words_of_32_bits_highest_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
