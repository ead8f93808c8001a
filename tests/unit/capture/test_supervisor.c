#include "capture/supervisor.h"
#include "tree.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

static void assert_hint(const char *program, const char *hint)
{
	assert_int_equal(run(program), -ENOENT);
	assert_non_null(strstr(err.message, hint));
}

TEST(the_hint_tells_a_missing_program_from_a_missing_interpreter)
{
	plant("#!/absent/python", "/bin/script");
	assert_int_equal(chmod(tree_path("/bin/script"), 0700), 0);
	if (access(tree_path("/bin/script"), X_OK) != 0)
		skip(); /* mounted noexec */
	setenv("PATH", tree_path("/absent:%s/bin", host.root), 1);
	assert_hint(tree_path("/bin/script"), "interpreter");
	assert_hint("script", "interpreter");
	assert_hint(tree_path("/bin/absent"), "check the path");
	assert_hint("absent", "sudo changes PATH");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(a_pending_stop_keeps_the_command_from_starting),
		TREE_TEST(the_hint_tells_a_missing_program_from_a_missing_interpreter),
	};

	hb_supervisor_init(&supervisor);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
