/*
 * The modelled device: one stream, on which a collective holds up what follows. A launch never
 * waits for peers, so its task's time is only the earliest possible until it has been settled.
 * The caller keeps the two threads from using the device at once.
 */
#pragma once
#include "peers.h"
#include "run.h"

struct lab_device {
	struct lab_run *run;
	struct lab_peers *peers;
	size_t nr_launched;
	size_t nr_settled;
	int64_t work_ns; /* launched since the last collective */
	int status;	 /* once a peer is lost, no more are awaited */
	struct hb_error *err;
};

/* Takes the run's next call, whose launch has ended. */
void lab_device_launch(struct lab_device *device);

/* Makes the first @nr_calls tasks' times final, waiting for peers to launch their collectives. */
void lab_device_settle(struct lab_device *device, size_t nr_calls);

/* Settles all that was launched, and returns when it ends. */
int64_t lab_device_done_ns(struct lab_device *device);
