/* Kernels that lack events. The three instance calls are replaced by ones on a planted tree. */
#include "capture/events.h"
#include "tree.h"

#include <stdio.h>
#include <string.h>

static struct hb_formats formats;
static struct hb_warnings warnings;

char *hb_instance_read(struct hb_instance *instance __attribute__((unused)), const char *file)
{
	const char *text = hb_host_read(&host, "/%s", file);

	return text ? strdup(text) : NULL;
}

int hb_instance_write(struct hb_instance *instance __attribute__((unused)), const char *file,
		      const char *text, struct hb_error *err __attribute__((unused)))
{
	plant(text, "/%s", file);
	return 0;
}

const char *hb_instance_tracefs(const struct hb_instance *instance __attribute__((unused)))
{
	return host.root;
}

static void plant_event(const char *event)
{
	plant(event, "/events/%s/format", event);
	plant("0", "/events/%s/enable", event);
}

static bool is_enabled(const char *event)
{
	return hb_host_integer(&host, "/events/%s/enable", event) == 1;
}

static bool is_missing(const char *name)
{
	HB_EACH(event, &snapshot->missing_events) {
		if (strcmp(event->name, name) == 0)
			return true;
	}
	return false;
}

static int enable_events(void)
{
	struct hb_error err;

	plant("page", "/events/header_page");
	plant("event", "/events/header_event");

	int status = hb_events_enable(NULL, HB_RECORD_SCHED | HB_RECORD_IRQ, &formats, snapshot,
				      &warnings, &err);
	assert_int_equal(warnings.lines.nr, snapshot->missing_events.nr);
	hb_warnings_free(&warnings);
	hb_formats_free(&formats);
	return status;
}

TEST(stand_ins_are_used_only_for_what_is_missing)
{
	plant_event("sched/sched_switch");
	plant_event("sched/sched_wakeup");
	plant_event("sched/sched_process_fork");
	plant_event("task/task_newtask");
	assert_int_equal(enable_events(), 0);
	assert_true(is_enabled("sched/sched_wakeup") && is_missing("sched:sched_waking"));
	assert_true(is_enabled("task/task_newtask") && !is_missing("task:task_newtask"));
	assert_false(is_enabled("sched/sched_process_fork"));
}

TEST(only_this_architectures_events_are_missed)
{
	plant_event("sched/sched_switch");
	assert_int_equal(enable_events(), 0);
	assert_false(is_missing("irq_vectors:*") && is_missing("ipi:ipi_entry"));
	assert_true(is_missing("irq:softirq_entry"));
}

TEST(memory_stalls_are_recorded_where_they_exist_and_futexes_on_request)
{
	plant_event("vmscan/mm_vmscan_direct_reclaim_begin");
	plant_event("compaction/mm_compaction_end");
	plant_event("syscalls/sys_enter_futex");
	assert_int_equal(enable_events(), 0);
	assert_true(is_enabled("vmscan/mm_vmscan_direct_reclaim_begin"));
	assert_true(is_enabled("compaction/mm_compaction_end"));
	assert_false(is_missing("vmscan:mm_vmscan_node_reclaim_begin"));
	assert_false(is_enabled("syscalls/sys_enter_futex") || snapshot->has_futexes);
}

TEST(no_event_at_all_is_an_error)
{
	assert_int_equal(enable_events(), -ENOTSUP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(stand_ins_are_used_only_for_what_is_missing),
		TREE_TEST(only_this_architectures_events_are_missed),
		TREE_TEST(memory_stalls_are_recorded_where_they_exist_and_futexes_on_request),
		TREE_TEST(no_event_at_all_is_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
