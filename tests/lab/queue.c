#include "queue.h"
#include "thread.h"

#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

int lab_queue_open(struct lab_queue *queue, int64_t spin_ns, struct hb_error *err)
{
	*queue = (struct lab_queue){ .spin_ns = spin_ns };
	queue->producer.eventfd = eventfd(0, EFD_CLOEXEC);
	queue->consumer.eventfd = eventfd(0, EFD_CLOEXEC);
	if (queue->producer.eventfd < 0 || queue->consumer.eventfd < 0)
		return hb_fail(err, errno, "cannot make the queue's eventfds: %s", strerror(errno));
	return 0;
}

void lab_queue_close(struct lab_queue *queue)
{
	if (queue->producer.eventfd >= 0)
		close(queue->producer.eventfd);
	if (queue->consumer.eventfd >= 0)
		close(queue->consumer.eventfd);
}

/* Each side stores, then loads the other's variable, in one total order: no wakeup is lost. */
static void await(struct lab_sleeper *self, atomic_size_t *counter, size_t count)
{
	eventfd_t nr_wakeups;

	while (*counter < count) {
		self->awaited = count;
		if (*counter < count)
			eventfd_read(self->eventfd, &nr_wakeups);
		self->awaited = 0;
	}
}

static void advance(atomic_size_t *counter, struct lab_sleeper *other)
{
	size_t count = ++*counter;

	if (other->awaited == count)
		eventfd_write(other->eventfd, 1);
}

void lab_queue_push(struct lab_queue *queue, void *item)
{
	const size_t nr_usable = LAB_QUEUE_SLOTS - 1;
	size_t at = queue->nr_pushed;

	if (at >= nr_usable)
		await(&queue->producer, &queue->nr_released, at + 1 - nr_usable);
	queue->slots[at % LAB_QUEUE_SLOTS] = item;
	advance(&queue->nr_pushed, &queue->consumer);
}

void lab_queue_drain(struct lab_queue *queue)
{
	await(&queue->producer, &queue->nr_released, queue->nr_pushed);
}

void *lab_queue_take(struct lab_queue *queue)
{
	size_t at = queue->nr_released;
	int64_t give_up_ns = lab_now_ns() + queue->spin_ns;

	while (queue->nr_pushed == at && lab_now_ns() < give_up_ns)
		;
	await(&queue->consumer, &queue->nr_pushed, at + 1);
	return queue->slots[at % LAB_QUEUE_SLOTS];
}

void lab_queue_release(struct lab_queue *queue)
{
	advance(&queue->nr_released, &queue->producer);
}
