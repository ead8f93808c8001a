#include "capture/supervisor.h"
#include "tree.h"

#include <stdio.h>

static struct hb_supervisor supervisor;
static struct hb_error err;

static int run(const char *program)
{
	char name[PATH_MAX];

	snprintf(name, sizeof(name), "%s", program);
	return hb_supervisor_run(&supervisor, (char *[]){ name, NULL }, &err);
}

TEST(a_pending_stop_keeps_the_command_from_starting)
{
	raise(SIGCHLD);
	assert_int_equal(hb_supervisor_check_stop(&supervisor, &err), 0);
	raise(SIGTERM);
	assert_int_equal(run("true"), -ECANCELED);
	assert_int_equal(supervisor.command_pid, 0);
	assert_true(hb_supervisor_wait(&supervisor, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(a_pending_stop_keeps_the_command_from_starting),
	};

	hb_supervisor_init(&supervisor);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
