/* A separate process that computes in bursts on one CPU. */
#pragma once
#include "helper.h"

/* Start zeroed. */
struct lab_intruder {
	struct lab_helper process;
	int64_t pause_ns; /* from the end of a short-lived one to the next fork */
	bool has_timer;
	int timer_fd;
};

/* Starts it on fault->cpu, unless the fault is fixed. Stop it after a failure too. */
int lab_intruder_start(struct lab_intruder *intruder, struct lab_fault *fault,
		       struct hb_error *err);
int lab_intruder_stop(struct lab_intruder *intruder, struct hb_error *err);

/* Asks for one burst. A timer delivers the cue, so no trace shows the job waking its intruder. */
void lab_intruder_cue(const struct lab_intruder *intruder, int64_t delay_ns);
