#include "capture/cgroups.h"
#include "tree.h"

#define V2_MOUNT "30 24 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"

static struct hb_cgroups cgroups;

static struct hb_snapshot_thread note_thread(const char *membership)
{
	struct hb_snapshot_thread thread = { .tid = 7 };

	plant(membership, "/proc/7/cgroup");
	assert_int_equal(hb_cgroups_note_thread(&cgroups, &thread), 0);
	return thread;
}

static struct hb_snapshot_thread start_with_thread(const char *mounts, const char *membership)
{
	plant(mounts, "/proc/self/mountinfo");
	hb_cgroups_init(&cgroups, &host, snapshot);

	struct hb_snapshot_thread thread = note_thread(membership);
	hb_cgroups_start(&cgroups);
	return thread;
}

static void finish(void)
{
	assert_int_equal(hb_cgroups_finish(&cgroups), 0);
	hb_cgroups_free(&cgroups);
}

TEST(v2_includes_only_the_ancestors_with_a_quota)
{
	plant("usage_usec 1", "/cg/cpu.stat");
	plant("max 100000", "/cg/pods/cpu.max");
	plant("nr_throttled 0\nthrottled_usec 0", "/cg/pods/cpu.stat");
	plant("250000 50000", "/cg/pods/pod 1/cpu.max");
	plant("80-95", "/cg/pods/pod 1/cpuset.cpus.effective");
	plant("nr_periods 9\nnr_throttled 3\nthrottled_usec 40", "/cg/pods/pod 1/cpu.stat");
	plant("usage_usec 1", "/cg/pods/pod 1/job:a/cpu.stat");
	assert_string_equal(start_with_thread(V2_MOUNT, "0::/pods/pod 1/job:a").cgroup,
			    "/pods/pod 1/job:a");
	plant("nr_periods 19\nnr_throttled 8\nthrottled_usec 900", "/cg/pods/pod 1/cpu.stat");
	finish();

	const struct hb_snapshot_cgroup *job = hb_snapshot_cgroup(snapshot, "/pods/pod 1/job:a");
	const struct hb_snapshot_cgroup *pod = hb_snapshot_cgroup(snapshot, "/pods/pod 1");
	assert_int_equal(snapshot->cgroups.nr, 2);
	assert_true(job->quota_ns == HB_UNKNOWN && job->nr_throttled_after == HB_UNKNOWN);
	assert_string_equal(job->cpus, "80-95");
	assert_int_equal(pod->quota_ns, 250 * HB_NS_PER_MS);
	assert_int_equal(pod->period_ns, 50 * HB_NS_PER_MS);
	assert_int_equal(pod->nr_throttled_before, 3);
	assert_int_equal(pod->nr_throttled_after, 8);
	assert_int_equal(pod->throttled_before_ns, 40000);
	assert_int_equal(pod->throttled_after_ns, 900000);
}

TEST(a_hybrid_host_uses_the_v1_controller)
{
	plant("-1", "/v1 cpu/cpu.cfs_quota_us");
	plant("nr_throttled 0", "/v1 cpu/cpu.stat");
	plant("20000", "/v1 cpu/job/cpu.cfs_quota_us");
	plant("100000", "/v1 cpu/job/cpu.cfs_period_us");
	plant("nr_throttled 1\nthrottled_time 1234", "/v1 cpu/job/cpu.stat");
	plant("4-7", "/set/job/cpuset.effective_cpus");
	start_with_thread(V2_MOUNT "\n31 24 0:27 / /set rw - cgroup cgroup rw,cpuset\n"
				   "32 24 0:28 / /v1\\040cpu rw - cgroup cgroup rw,cpu,cpuacct",
			  "5:cpuset:/job\n4:cpu,cpuacct:/job\n0::/elsewhere");
	finish();

	const struct hb_snapshot_cgroup *job = hb_snapshot_cgroup(snapshot, "/job");
	assert_int_equal(snapshot->cgroups.nr, 1);
	assert_int_equal(job->quota_ns, 20 * HB_NS_PER_MS);
	assert_int_equal(job->period_ns, 100 * HB_NS_PER_MS);
	assert_int_equal(job->throttled_after_ns, 1234);
	assert_string_equal(job->cpus, "4-7");
}

TEST(a_container_reads_its_own_subtree_and_no_other)
{
	plant("30000 100000", "/cg/cpu.max");
	plant("nr_throttled 2", "/cg/cpu.stat");
	start_with_thread("30 24 0:26 /docker/abc /cg ro - cgroup2 cgroup2 rw", "0::/docker/abc");

	const char *outside = note_thread("0::/docker/abcd").cgroup;
	finish();
	assert_int_equal(snapshot->cgroups.nr, 2);
	assert_int_equal(hb_snapshot_cgroup(snapshot, "/docker/abc")->quota_ns, 30 * HB_NS_PER_MS);
	assert_true(hb_snapshot_cgroup(snapshot, outside)->quota_ns == HB_UNKNOWN);
}

TEST(a_removed_group_keeps_its_last_counters)
{
	plant("1000 100000", "/cg/job/cpu.max");
	plant("nr_throttled 0\nthrottled_usec 0", "/cg/job/cpu.stat");
	start_with_thread(V2_MOUNT, "0::/job");
	plant("nr_throttled 6\nthrottled_usec 7", "/cg/job/cpu.stat");
	hb_cgroups_refresh(&cgroups);
	uproot("/cg/job");
	finish();
	assert_int_equal(hb_snapshot_cgroup(snapshot, "/job")->nr_throttled_after, 6);
	assert_int_equal(hb_snapshot_cgroup(snapshot, "/job")->quota_ns, HB_NS_PER_MS);
}

TEST(a_v1_cpuset_is_the_threads_own_and_not_its_cpu_groups)
{
	plant("nr_throttled 0", "/cpu/cpu.stat");
	plant("0-7", "/set/cpuset.effective_cpus");
	plant("2-3", "/set/slurm/cpuset.effective_cpus");
	assert_string_equal(start_with_thread("31 24 0:27 / /set rw - cgroup cgroup rw,cpuset\n"
					      "32 24 0:28 / /cpu rw - cgroup cgroup rw,cpu",
					      "5:cpuset:/\n4:cpu:/")
				    .cpuset,
			    "0-7");
	assert_string_equal(note_thread("5:cpuset:/slurm\n4:cpu:/").cpuset, "2-3");
	assert_null(note_thread("5:cpuset:/absent\n4:cpu:/").cpuset);
	finish();
	assert_null(hb_snapshot_cgroup(snapshot, "/")->cpus);
}

TEST(a_cset_shield_is_found_beside_a_v2_cpu_controller)
{
	plant("4-5", "/cpusets/user/effective_cpus");
	assert_string_equal(
		start_with_thread(V2_MOUNT
				  "\n31 24 0:27 / /cpusets rw - cgroup none rw,cpuset,noprefix",
				  "1:cpuset:/user\n0::/job")
			.cpuset,
		"4-5");
	finish();
}

TEST(a_v2_cpuset_is_inherited_and_read_once_between_refreshes)
{
	plant("80-95", "/cg/pod/cpuset.cpus.effective");
	assert_string_equal(start_with_thread(V2_MOUNT, "0::/pod/job").cpuset, "80-95");
	plant("80-87", "/cg/pod/cpuset.cpus.effective");
	assert_string_equal(note_thread("0::/pod/job").cpuset, "80-95");
	hb_cgroups_refresh(&cgroups);
	assert_string_equal(note_thread("0::/pod/job").cpuset, "80-87");
	assert_null(note_thread("1:cpuset:/unmounted\n0::/pod/job").cpuset);
	finish();
}

TEST(a_group_outside_our_namespace_gets_nothing_of_ours)
{
	plant("0-1", "/cg/cpuset.cpus.effective");
	plant("1000 100000", "/cg/cpu.max");
	plant("nr_throttled 0", "/cg/cpu.stat");
	start_with_thread(V2_MOUNT, "0::/..inside");
	assert_false(cgroups.has_hidden_groups);
	assert_null(note_thread("0::/../job").cpuset);
	assert_true(cgroups.has_hidden_groups);
	plant("nr_throttled 5", "/cg/cpu.stat");
	finish();
	assert_true(hb_snapshot_was_throttled(snapshot, "/..inside"));
	assert_false(hb_snapshot_was_throttled(snapshot, "/../job"));
	assert_false(hb_snapshot_was_throttled(snapshot, "/.."));
}

TEST(a_mount_from_outside_our_namespace_shows_its_groups)
{
	plant("1000 100000", "/cg/cpu.max");
	plant("nr_throttled 0", "/cg/cpu.stat");
	plant("nr_throttled 0", "/cg/job/cpu.stat");
	start_with_thread("30 24 0:26 /.. /cg rw - cgroup2 cgroup2 rw", "0::/../job");
	assert_false(cgroups.has_hidden_groups);
	plant("nr_throttled 5", "/cg/cpu.stat");
	finish();
	assert_true(hb_snapshot_was_throttled(snapshot, "/../job"));
	assert_false(hb_snapshot_was_throttled(snapshot, "/../../job"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(v2_includes_only_the_ancestors_with_a_quota),
		TREE_TEST(a_hybrid_host_uses_the_v1_controller),
		TREE_TEST(a_container_reads_its_own_subtree_and_no_other),
		TREE_TEST(a_removed_group_keeps_its_last_counters),
		TREE_TEST(a_v1_cpuset_is_the_threads_own_and_not_its_cpu_groups),
		TREE_TEST(a_cset_shield_is_found_beside_a_v2_cpu_controller),
		TREE_TEST(a_v2_cpuset_is_inherited_and_read_once_between_refreshes),
		TREE_TEST(a_group_outside_our_namespace_gets_nothing_of_ours),
		TREE_TEST(a_mount_from_outside_our_namespace_shows_its_groups),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
