/* A further thread or process, which takes orders through a pipe and dies with the lab. */
#pragma once
#include "run.h"

#include <pthread.h>

struct lab_helper {
	/* Set by the caller, in an otherwise zeroed structure. */
	const char *name;
	int64_t cpu;
	struct lab_policy policy;
	bool is_process;
	bool (*work)(struct lab_helper *helper); /* returns false on failure */
	struct lab_fault *fault;

	int64_t tid; /* 0 until it runs */
	bool has_pipes;
	int orders[2];
	int replies[2];
	pthread_t thread;
};

/* Returns once it is named and pinned. End with lab_helper_stop(), after a failure too. */
int lab_helper_start(struct lab_helper *helper, struct hb_error *err);
/* Waits for it to leave. Fails if it was killed. */
int lab_helper_stop(struct lab_helper *helper, struct hb_error *err);

/* @value is not negative. */
void lab_helper_order(const struct lab_helper *helper, int64_t value);
/* Gives 0 if the helper has died. */
int64_t lab_helper_await_reply(const struct lab_helper *helper);

/* For the helper. Returns false when it is to leave. */
bool lab_helper_await_order(const struct lab_helper *helper, int64_t *value);
void lab_helper_reply(const struct lab_helper *helper, int64_t value);

/* As fork(), but the child is killed when its parent dies. */
pid_t lab_fork_dependent(void);

/*
 * Chooses fault->cpu for a thread that the fault adds to the job: the one asked for, a spare one,
 * or else that of @host. Returns a policy under which it yields at once to a thread it shares with.
 */
struct lab_policy lab_place_helper(struct lab_fault *fault, const struct lab_options *options,
				   enum lab_role host);
