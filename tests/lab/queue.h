/* torch_npu's task queue: a ring with one producer and one consumer, who sleep on eventfds. */
#pragma once
#include "core/error.h"

#include <stdatomic.h>

#define LAB_QUEUE_SLOTS 4096

struct lab_sleeper {
	int eventfd;
	/* The other side's counter must reach this to be worth a wakeup; 0 while awake. */
	atomic_size_t awaited;
};

struct lab_queue {
	void *slots[LAB_QUEUE_SLOTS];
	atomic_size_t nr_pushed;
	atomic_size_t nr_released;
	struct lab_sleeper producer;
	struct lab_sleeper consumer;
	size_t nr_usable; /* of the slots */
};

/* Release with lab_queue_close(), after a failure too. */
int lab_queue_open(struct lab_queue *queue, size_t nr_usable, struct hb_error *err);
void lab_queue_close(struct lab_queue *queue);

/* Sleeps while the ring is full. */
void lab_queue_push(struct lab_queue *queue, void *item);
/* Waits until the consumer has released every item, polling for @spin_ns before it sleeps. */
void lab_queue_drain(struct lab_queue *queue, int64_t spin_ns);

/* Waits likewise for the oldest item, which keeps its slot until lab_queue_release(). */
void *lab_queue_take(struct lab_queue *queue, int64_t spin_ns);
void lab_queue_release(struct lab_queue *queue);
