/* A thread of the job computes while it holds a lock that the producer wants. */
#include "helper.h"
#include "mechanism.h"

/* CPython's: a waiter wakes this often to ask for the lock, which C code does not heed. */
#define SWITCH_INTERVAL_NS (5 * HB_NS_PER_MS)

enum order {
	TAKE_THE_LOCK,
	WORK_AND_LET_GO,
};

struct lock {
	struct lab_helper holder;
	pthread_mutex_t mutex;
	/* For the GIL, the mutex only guards these. */
	bool is_gil;
	bool is_held;
	pthread_cond_t dropped;
};

static void take(struct lock *lock)
{
	pthread_mutex_lock(&lock->mutex);
	if (!lock->is_gil)
		return;
	while (lock->is_held) {
		struct timespec deadline =
			lab_timespec(lab_clock_ns(CLOCK_MONOTONIC) + SWITCH_INTERVAL_NS);

		pthread_cond_timedwait(&lock->dropped, &lock->mutex, &deadline);
	}
	lock->is_held = true;
	pthread_mutex_unlock(&lock->mutex);
}

static void let_go(struct lock *lock)
{
	if (lock->is_gil) {
		pthread_mutex_lock(&lock->mutex);
		lock->is_held = false;
	}
	pthread_mutex_unlock(&lock->mutex);
	if (lock->is_gil)
		pthread_cond_signal(&lock->dropped);
}

/* It takes the lock well ahead: a race for it would go to the thread that is already running. */
static bool hold(struct lab_helper *holder)
{
	struct lock *lock = holder->fault->state;
	bool holds = false;

	for (int64_t order; lab_helper_await_order(holder, &order);) {
		holds = order == TAKE_THE_LOCK;
		if (holds) {
			take(lock);
			lab_helper_reply(holder, 0);
		} else {
			lab_compute_burst(holder->fault);
			let_go(lock);
		}
	}
	if (holds)
		let_go(lock);
	return true;
}

static int start(struct lab_fault *fault, struct lab_run *run, struct hb_error *err)
{
	struct lock *lock = fault->state;
	pthread_condattr_t monotonic;
	/* Whichever thread sleeps while the lock is held has a CPU to spare. */
	struct lab_policy policy = lab_place_helper(
		fault, run->options, run->options->spins ? LAB_PRODUCER : LAB_LAUNCHER);

	lock->is_gil = fault->scenario->mechanism == &lab_gil;
	pthread_mutex_init(&lock->mutex, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&lock->dropped, &monotonic);
	pthread_condattr_destroy(&monotonic);
	lock->holder = (struct lab_helper){ .name = fault->options->culprit,
					    .cpu = fault->cpu,
					    .policy = policy,
					    .work = hold,
					    .fault = fault };
	HB_TRY(lab_helper_start(&lock->holder, err));
	lab_helper_order(&lock->holder, TAKE_THE_LOCK);
	return 0;
}

static void strike(struct lab_fault *fault, struct lab_job *job, struct lab_call *call)
{
	struct lock *lock = fault->state;

	(void)job, (void)call;
	lab_helper_await_reply(&lock->holder);
	lab_helper_order(&lock->holder, WORK_AND_LET_GO);
	take(lock);
	let_go(lock);
	lab_helper_order(&lock->holder, TAKE_THE_LOCK);
}

static int stop(struct lab_fault *fault, struct hb_error *err)
{
	struct lock *lock = fault->state;
	int status = lab_helper_stop(&lock->holder, err);

	pthread_cond_destroy(&lock->dropped);
	pthread_mutex_destroy(&lock->mutex);
	return status;
}

const struct lab_mechanism lab_mutex = {
	.state_size = sizeof(struct lock),
	.start = start,
	.site = LAB_IN_OP,
	.strike = strike,
	.stop = stop,
};

const struct lab_mechanism lab_gil = {
	.state_size = sizeof(struct lock),
	.start = start,
	.site = LAB_BETWEEN_OPS,
	.strike = strike,
	.stop = stop,
};
