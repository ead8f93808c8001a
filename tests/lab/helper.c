#include "helper.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define READ_END 0
#define WRITE_END 1
/* Later children inherit the pipes, so closing one says nothing. */
#define ORDER_TO_LEAVE (-1)

/* Smaller than PIPE_BUF, so it arrives whole. */
struct greeting {
	int64_t tid;
	int status;
	struct hb_error error;
};

pid_t lab_fork_dependent(void)
{
	pid_t parent = getpid();
	pid_t child = fork();

	/* The parent may have died before the request took effect. */
	if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
		_exit(1);
	return child;
}

static bool live(struct lab_helper *helper)
{
	struct greeting greeting = { .tid = gettid() };

	greeting.status =
		lab_become(helper->name, (int)helper->cpu, &helper->policy, &greeting.error);
	if (write(helper->replies[WRITE_END], &greeting, sizeof(greeting)) != sizeof(greeting))
		return false;
	return greeting.status < 0 || helper->work(helper);
}

static void *live_as_thread(void *helper)
{
	return live(helper) ? NULL : helper;
}

/* Returns 0 or an errno. */
static int spawn(struct lab_helper *helper)
{
	if (!helper->is_process)
		return pthread_create(&helper->thread, NULL, live_as_thread, helper);

	pid_t pid = lab_fork_dependent();

	if (pid == 0)
		_exit(!live(helper));
	if (pid < 0)
		return errno;
	helper->tid = pid;
	/* So that its death ends a wait for its reply. */
	close(helper->replies[WRITE_END]);
	helper->replies[WRITE_END] = -1;
	return 0;
}

int lab_helper_start(struct lab_helper *helper, struct hb_error *err)
{
	struct greeting greeting;

	helper->has_pipes = true;
	for (int end = READ_END; end <= WRITE_END; end++)
		helper->orders[end] = helper->replies[end] = -1;

	int code = pipe(helper->orders) < 0 || pipe(helper->replies) < 0 ? errno : spawn(helper);

	if (code)
		return hb_fail(err, code, "cannot start %s: %s", helper->name, strerror(code));
	if (read(helper->replies[READ_END], &greeting, sizeof(greeting)) != sizeof(greeting))
		return hb_fail(err, ECHILD, "%s died as it started", helper->name);
	helper->tid = greeting.tid;
	if (greeting.status < 0)
		*err = greeting.error;
	return greeting.status;
}

int lab_helper_stop(struct lab_helper *helper, struct hb_error *err)
{
	int wait_status = 0;
	void *failed = NULL;

	if (helper->tid) {
		lab_helper_order(helper, ORDER_TO_LEAVE);
		if (helper->is_process)
			waitpid((pid_t)helper->tid, &wait_status, 0);
		else
			pthread_join(helper->thread, &failed);
	}
	for (int end = READ_END; helper->has_pipes && end <= WRITE_END; end++) {
		if (helper->orders[end] >= 0)
			close(helper->orders[end]);
		if (helper->replies[end] >= 0)
			close(helper->replies[end]);
	}
	if (wait_status != 0 || failed)
		return hb_fail(err, ECHILD, "%s failed or was killed; repeat the run",
			       helper->name);
	return 0;
}

static void send_value(int fd, int64_t value)
{
	while (write(fd, &value, sizeof(value)) < 0 && errno == EINTR)
		;
}

static int64_t receive_value(int fd, int64_t fallback)
{
	int64_t value;

	return read(fd, &value, sizeof(value)) == sizeof(value) ? value : fallback;
}

void lab_helper_order(const struct lab_helper *helper, int64_t value)
{
	send_value(helper->orders[WRITE_END], value);
}

int64_t lab_helper_await_reply(const struct lab_helper *helper)
{
	return receive_value(helper->replies[READ_END], 0);
}

bool lab_helper_await_order(const struct lab_helper *helper, int64_t *value)
{
	*value = receive_value(helper->orders[READ_END], ORDER_TO_LEAVE);
	return *value != ORDER_TO_LEAVE;
}

void lab_helper_reply(const struct lab_helper *helper, int64_t value)
{
	send_value(helper->replies[WRITE_END], value);
}

struct lab_policy lab_place_helper(struct lab_fault *fault, const struct lab_options *options,
				   enum lab_role host)
{
	fault->cpu = fault->options->cpu;
	if (fault->cpu == HB_UNKNOWN)
		fault->cpu = options->spare_cpu;
	if (fault->cpu == HB_UNKNOWN)
		fault->cpu = options->cpus[host];

	bool shares = fault->cpu == options->cpus[LAB_PRODUCER] ||
		      fault->cpu == options->cpus[LAB_LAUNCHER];

	return (struct lab_policy){ .policy = shares ? SCHED_IDLE : SCHED_OTHER, .nice = nice(0) };
}
