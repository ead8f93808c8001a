#include "queue.h"
#include "thread.h"

#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

int lab_queue_open(struct lab_queue *queue, size_t nr_usable, struct hb_error *err)
{
	*queue = (struct lab_queue){ .nr_usable = nr_usable };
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
static void await(struct lab_sleeper *self, atomic_size_t *counter, size_t count, int64_t spin_ns)
{
	int64_t give_up_ns = lab_now_ns() + spin_ns;
	eventfd_t nr_wakeups;

	while (*counter < count && lab_now_ns() < give_up_ns)
		;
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
	size_t at = queue->nr_pushed;

	if (at >= queue->nr_usable)
		await(&queue->producer, &queue->nr_released, at + 1 - queue->nr_usable, 0);
	queue->slots[at % LAB_QUEUE_SLOTS] = item;
	advance(&queue->nr_pushed, &queue->consumer);
}

void lab_queue_drain(struct lab_queue *queue, int64_t spin_ns)
{
	await(&queue->producer, &queue->nr_released, queue->nr_pushed, spin_ns);
}

void *lab_queue_take(struct lab_queue *queue, int64_t spin_ns)
{
	size_t at = queue->nr_released;

	await(&queue->consumer, &queue->nr_pushed, at + 1, spin_ns);
	return queue->slots[at % LAB_QUEUE_SLOTS];
}

void lab_queue_release(struct lab_queue *queue)
{
	advance(&queue->nr_released, &queue->producer);
}
