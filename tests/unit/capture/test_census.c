#include "capture/census.h"
#include "tree.h"

#include <sched.h>
#include <stdio.h>

#define PLANT_THREAD(...) plant_thread((struct thread){ __VA_ARGS__ })
#define PLANT_ENVIRON(pid, text) plant_bytes(text, sizeof(text), "/proc/%d/environ", pid)

struct thread {
	int tid, pid, parent, flags, nice, start_ticks, rt_priority, policy;
	const char *name, *cpus, *cgroup;
	const char *inner_tids, *inner_pids; /* the rest of NSpid and NStgid */
};

static struct hb_cgroups cgroups;
static struct hb_census census;
static int64_t now_ns;

static const char *or_else(const char *text, const char *fallback)
{
	return text ? text : fallback;
}

static void plant_thread(struct thread thread)
{
	int pid = thread.pid ? thread.pid : thread.tid;
	char text[512];

	snprintf(text, sizeof(text),
		 "%d (%s) S %d 5 6 0 -1 %d 10 11 12 13 14 15 16 17 20 %d 1 0 %d 23 24 "
		 "18446744073709551615 26 27 28 29 30 31 32 33 34 35 36 37 17 39 %d %d 42 43 44",
		 thread.tid, or_else(thread.name, "python"), thread.parent, thread.flags,
		 thread.nice, thread.start_ticks, thread.rt_priority, thread.policy);
	plant(text, "/proc/%d/task/%d/stat", thread.tid, thread.tid);
	plant("", "/proc/%d/task/%d/comm", pid, thread.tid);
	snprintf(text, sizeof(text),
		 "Name:\tTgid: 1\nTgid:\t%d\nNgid:\t77\nNStgid:\t%d%s\nNSpid:\t%d%s\n"
		 "Cpus_allowed:\tff\nCpus_allowed_list:\t%s\nMems_allowed_list:\t0",
		 pid, pid, or_else(thread.inner_pids, ""), thread.tid,
		 or_else(thread.inner_tids, ""), or_else(thread.cpus, "0-191"));
	plant(text, "/proc/%d/status", thread.tid);
	plant(or_else(thread.cgroup, "0::/"), "/proc/%d/cgroup", thread.tid);
	plant_link(thread.inner_tids ? "pid:[4026532500]" : "pid:[4026531836]", "/proc/%d/ns/pid",
		   thread.tid);
}

static void plant_newest_tid(int tid)
{
	char text[64];

	snprintf(text, sizeof(text), "0.16 0.07 0.02 2/134 %d", tid);
	plant(text, "/proc/loadavg");
}

static void start(int newest_tid)
{
	plant_newest_tid(newest_tid);
	snapshot->has_host_ids = hb_host_has_host_ids(&host);
	hb_cgroups_init(&cgroups, &host, snapshot);
	hb_census_init(&census, &cgroups);
	assert_int_equal(hb_census_walk(&census), 0);
}

static void poll_times(int nr_polls)
{
	while (nr_polls--) {
		now_ns += HB_CENSUS_POLL_NS;
		assert_int_equal(hb_census_poll(&census, now_ns), 0);
	}
}

static void finish(void)
{
	assert_int_equal(hb_census_finish(&census), 0);
	hb_census_free(&census);
	hb_cgroups_free(&cgroups);
}

static const struct hb_snapshot_thread *thread_of(int tid)
{
	HB_EACH(thread, &snapshot->threads) {
		if (thread->tid == tid)
			return thread;
	}
	fail_msg("no thread %d", tid);
	abort();
}

TEST(every_field_of_a_container_thread_is_read)
{
	PLANT_THREAD(.tid = 4000, .inner_tids = "\t9\t37", .inner_pids = "\t9\t37");
	PLANT_THREAD(.tid = 4100, .pid = 4000, .parent = 3990, .name = "a) R 1 (\nb", .nice = -5,
		     .start_ticks = 555, .policy = SCHED_RR, .rt_priority = 7, .cpus = "90,92-95",
		     .cgroup = "0::/pod", .inner_tids = "\t12\t40", .inner_pids = "\t9\t37");
	start(5000);
	finish();

	const struct hb_snapshot_thread *thread = thread_of(4100);
	assert_int_equal(snapshot->threads.nr, 2);
	assert_string_equal(thread->name, "a) R 1 (\nb");
	assert_int_equal(thread->pid, 4000);
	assert_int_equal(thread->parent_pid, 3990);
	assert_int_equal(thread->ns_tid, 40);
	assert_int_equal(thread->ns_pid, 37);
	assert_int_equal(thread->pid_namespace, 4026532500);
	assert_int_equal(thread->start_ticks, 555);
	assert_int_equal(thread->nice, -5);
	assert_int_equal(thread->policy, SCHED_RR);
	assert_int_equal(thread->rt_priority, 7);
	assert_string_equal(thread->cpus, "90,92-95");
	assert_string_equal(thread->cgroup, "/pod");
	assert_false(thread->is_kernel || thread->is_unmovable);
}

TEST(kernel_threads_are_told_by_their_flags)
{
	PLANT_THREAD(.tid = 10, .name = "dev14_sq_task", .flags = 0x00208040);
	PLANT_THREAD(.tid = 11, .name = "ksoftirqd/0", .flags = 0x04208040);
	start(5000);
	finish();
	assert_true(thread_of(10)->is_kernel && !thread_of(10)->is_unmovable);
	assert_true(thread_of(11)->is_kernel && thread_of(11)->is_unmovable);
	assert_int_equal(thread_of(11)->ns_tid, 11);
}

TEST(inside_a_pid_namespace_host_ids_are_unknown)
{
	plant_link("pid:[4026532500]", "/proc/self/ns/pid");
	PLANT_THREAD(.tid = 37, .parent = 1);
	PLANT_ENVIRON(37, "RANK=4");
	start(40);
	finish();

	const struct hb_snapshot_thread *thread = snapshot->threads.items;
	assert_true(thread->tid == HB_UNKNOWN && thread->pid == HB_UNKNOWN &&
		    thread->parent_pid == HB_UNKNOWN);
	assert_int_equal(thread->ns_tid, 37);
	assert_true(snapshot->settings.items[0].pid == HB_UNKNOWN);
	assert_int_equal(snapshot->settings.items[0].ns_pid, 37);
}

TEST(a_thread_born_and_gone_keeps_its_last_values)
{
	start(5000);
	PLANT_THREAD(.tid = 5002);
	plant_newest_tid(5003);
	poll_times(1);
	PLANT_THREAD(.tid = 5002, .name = "acl_thread", .cpus = "90");
	poll_times(1);
	uproot("/proc/5002");
	poll_times(1);
	finish();
	assert_int_equal(snapshot->threads.nr, 1);
	assert_string_equal(thread_of(5002)->name, "acl_thread");
	assert_string_equal(thread_of(5002)->cpus, "90");
}

TEST(an_old_thread_is_looked_at_again)
{
	PLANT_THREAD(.tid = 700);
	start(5000);
	poll_times(10);
	PLANT_THREAD(.tid = 700, .cpus = "3");
	poll_times(200);
	finish();
	assert_string_equal(thread_of(700)->cpus, "3");
}

TEST(a_reused_tid_is_a_second_life_even_after_tids_wrap)
{
	PLANT_THREAD(.tid = 305, .name = "first", .start_ticks = 1);
	start(32767);
	PLANT_THREAD(.tid = 305, .name = "second", .start_ticks = 2);
	PLANT_THREAD(.tid = 306, .name = "new");
	plant_newest_tid(306);
	poll_times(1);
	finish();
	assert_int_equal(snapshot->threads.nr, 3);
	assert_string_equal(snapshot->threads.items[0].name, "first");
	assert_string_equal(snapshot->threads.items[1].name, "second");
}

TEST(a_zombie_keeps_the_cgroup_it_lived_in)
{
	PLANT_THREAD(.tid = 700, .cgroup = "1:cpu:/job");
	start(5000);
	PLANT_THREAD(.tid = 700, .name = "last", .flags = 0x4, .cgroup = "1:cpu:/");
	assert_int_equal(hb_census_walk(&census), 0);
	finish();
	assert_string_equal(thread_of(700)->name, "last");
	assert_string_equal(thread_of(700)->cgroup, "/job");
}

TEST(a_fork_storm_is_read_a_share_at_a_time)
{
	start(5000);
	for (int tid = 5001; tid <= 6100; tid++)
		PLANT_THREAD(.tid = tid);
	plant_newest_tid(6100);
	poll_times(1);
	assert_in_range(census.lives.nr, 1, 1099);
	poll_times(10);
	finish();
	assert_int_equal(snapshot->threads.nr, 1100);
}

TEST(only_listed_variables_are_kept_and_a_wipe_does_not_lose_them)
{
	PLANT_THREAD(.tid = 700);
	PLANT_ENVIRON(700, "HF_TOKEN=secret\0TASK_QUEUE_ENABLE=2\0OMP_TOKEN=secret\0RANK\0"
			   "RANKS=secret\0OMP_PLACES=x\nRANK=secret\0CPU_AFFINITY_CONF=2,a=b");
	start(5000);
	PLANT_THREAD(.tid = 700, .name = "VLLM::Worker");
	PLANT_ENVIRON(700, "\0\0\0\0");
	assert_int_equal(hb_census_walk(&census), 0);
	finish();

	const struct hb_snapshot_setting *settings = snapshot->settings.items;
	assert_int_equal(snapshot->settings.nr, 2);
	assert_int_equal(settings[0].pid, 700);
	assert_string_equal(settings[0].name, "TASK_QUEUE_ENABLE");
	assert_string_equal(settings[0].value, "2");
	assert_string_equal(settings[1].name, "CPU_AFFINITY_CONF");
	assert_string_equal(settings[1].value, "2,a=b");
}

TEST(an_exec_replaces_the_variables_of_the_fork)
{
	start(5000);
	PLANT_THREAD(.tid = 5001);
	PLANT_ENVIRON(5001, "OMP_PROC_BIND=true");
	plant_newest_tid(5001);
	poll_times(1);
	PLANT_ENVIRON(5001, "HOME=/root");
	poll_times(1);
	finish();
	assert_int_equal(snapshot->settings.nr, 0);
}

TEST(the_job_is_looked_at_every_second_among_many_threads)
{
	static const struct thread job[] = {
		{ .tid = 500 }, /* COMMAND */
		{ .tid = 510, .parent = 500 },
		{ .tid = 400, .parent = 510 },
		{ .tid = 401, .pid = 400, .parent = 510 },
		{ .tid = 700 }, /* has a tuning variable */
		{ .tid = 701, .pid = 700 },
	};

	for (size_t i = 0; i < HB_COUNT(job); i++)
		plant_thread(job[i]);
	PLANT_ENVIRON(700, "RANK=0");
	start(5000);
	/* Newer than the job, and more than the slow round gets through in this test. */
	for (int tid = 1000; tid < 2600; tid++)
		PLANT_THREAD(.tid = tid);
	assert_int_equal(hb_census_walk(&census), 0);
	assert_int_equal(hb_census_add_command(&census, 500), 0);
	poll_times(300);
	for (size_t i = 0; i < HB_COUNT(job); i++) {
		struct thread pinned = job[i];

		pinned.cpus = "90";
		plant_thread(pinned);
	}
	poll_times(110);
	finish();
	for (size_t i = 0; i < HB_COUNT(job); i++)
		assert_string_equal(thread_of(job[i].tid)->cpus, "90");
}

static void assert_spare(const char *cpus, const char *expected)
{
	struct hb_cpuset own = hb_cpuset_of(cpus);
	struct hb_cpuset spare = hb_census_spare_cpus(&census, &own, 1);

	assert_string_equal(hb_cpuset_label(&spare).text, expected);
}

TEST(the_recorder_keeps_off_the_ranks_or_at_least_their_pinned_threads)
{
	PLANT_THREAD(.tid = 500, .cpus = "0-3");
	PLANT_THREAD(.tid = 501, .pid = 500, .cpus = "0");
	PLANT_THREAD(.tid = 502, .pid = 500, .cpus = "1");
	PLANT_THREAD(.tid = 600, .cpus = "7"); /* not of the job */
	start(5000);
	assert_int_equal(hb_census_add_command(&census, 500), 0);
	poll_times(300);
	assert_spare("0-7", "4-7");
	assert_spare("0-3", "2-3");
	assert_spare("0-1", "0-1");
	finish();
}

TEST(a_large_job_leaves_reads_for_a_burst_of_births)
{
	for (int tid = 1000; tid < 4000; tid++)
		PLANT_THREAD(.tid = tid, .pid = 1000);
	PLANT_ENVIRON(1000, "RANK=0");
	start(5000);
	poll_times(190);
	for (int tid = 5001; tid <= 5400; tid++)
		PLANT_THREAD(.tid = tid);
	plant_newest_tid(5400);
	poll_times(1);
	finish();
	assert_int_equal(snapshot->threads.nr, 3400);
}

TEST(a_wiped_environment_is_unknown_and_not_empty)
{
	for (int pid = 700; pid <= 703; pid++)
		PLANT_THREAD(.tid = pid);
	PLANT_ENVIRON(700, "\0\0\0\0");
	PLANT_ENVIRON(701, "of a long title, rank=3\0\0\0\0");
	PLANT_ENVIRON(702, "HOME=/root");
	PLANT_ENVIRON(703, "RANK=3");
	PLANT_THREAD(.tid = 704, .pid = 703);
	start(5000);
	PLANT_THREAD(.tid = 703, .name = "VLLM::Worker");
	PLANT_ENVIRON(703, "\0\0\0\0");
	assert_int_equal(hb_census_walk(&census), 0);
	finish();
	for (int tid = 700; tid <= 704; tid++)
		assert_int_equal(thread_of(tid)->has_unknown_settings, tid <= 701);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(every_field_of_a_container_thread_is_read),
		TREE_TEST(kernel_threads_are_told_by_their_flags),
		TREE_TEST(inside_a_pid_namespace_host_ids_are_unknown),
		TREE_TEST(a_thread_born_and_gone_keeps_its_last_values),
		TREE_TEST(an_old_thread_is_looked_at_again),
		TREE_TEST(a_reused_tid_is_a_second_life_even_after_tids_wrap),
		TREE_TEST(a_zombie_keeps_the_cgroup_it_lived_in),
		TREE_TEST(a_fork_storm_is_read_a_share_at_a_time),
		TREE_TEST(only_listed_variables_are_kept_and_a_wipe_does_not_lose_them),
		TREE_TEST(an_exec_replaces_the_variables_of_the_fork),
		TREE_TEST(the_job_is_looked_at_every_second_among_many_threads),
		TREE_TEST(the_recorder_keeps_off_the_ranks_or_at_least_their_pinned_threads),
		TREE_TEST(a_large_job_leaves_reads_for_a_burst_of_births),
		TREE_TEST(a_wiped_environment_is_unknown_and_not_empty),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
