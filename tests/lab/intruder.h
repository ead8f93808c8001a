/* A separate process that computes in bursts on one CPU, and dies with the lab. */
#pragma once
#include "run.h"

#include <sys/types.h>

struct lab_intruder {
	pid_t pid; /* 0 when there is none */
	int timer_fd;
	int lifeline_fd; /* closing it tells the intruder to leave */
	struct lab_intruder_log *log;
	size_t log_size;
};

/*
 * Starts the scenario's intruder, if it has one. Call before any thread is created. End with
 * lab_intruder_stop(), after a failure too.
 */
int lab_intruder_start(struct lab_intruder *intruder, const struct lab_options *options,
		       struct hb_error *err);

/* Asks for one burst. A timer delivers the cue, so no trace shows the job waking its intruder. */
void lab_intruder_cue(const struct lab_intruder *intruder, int64_t delay_ns);

/* Waits for the intruder to leave, and adds its bursts to @run. Fails if it was killed. */
int lab_intruder_stop(struct lab_intruder *intruder, struct lab_run *run, struct hb_error *err);
