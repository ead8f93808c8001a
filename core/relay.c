#include "core/relay.h"
#include "core/parallel.h"

#include <pthread.h>

#define NR_SLOTS 8

struct hb_relay_worker {
	int (*consume)(void *context, const uint8_t *bytes, size_t len);
	void *context;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed; /* only one side waits at a time */
	hb_block slots[NR_SLOTS];
	size_t nr_sent;
	size_t nr_consumed;
	bool is_ending;
	int status;
};

static void *work(void *self)
{
	struct hb_relay_worker *worker = self;

	pthread_mutex_lock(&worker->lock);
	while (worker->status == 0 &&
	       (worker->nr_consumed < worker->nr_sent || !worker->is_ending)) {
		if (worker->nr_consumed == worker->nr_sent) {
			pthread_cond_wait(&worker->changed, &worker->lock);
			continue;
		}

		const hb_block *block = &worker->slots[worker->nr_consumed % NR_SLOTS];
		pthread_mutex_unlock(&worker->lock);
		int status = worker->consume(worker->context, block->items, block->nr);
		pthread_mutex_lock(&worker->lock);
		worker->status = status;
		worker->nr_consumed++;
		pthread_cond_signal(&worker->changed);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

/* Returns NULL if the caller is to do the work itself. */
static struct hb_relay_worker *start_worker(const struct hb_relay *relay)
{
	struct hb_relay_worker *worker = hb_parallel_workers() > 1 ? malloc(sizeof(*worker)) : NULL;

	if (!worker)
		return NULL;
	*worker = (struct hb_relay_worker){ .consume = relay->consume,
					    .context = relay->context,
					    .lock = PTHREAD_MUTEX_INITIALIZER,
					    .changed = PTHREAD_COND_INITIALIZER };
	if (pthread_create(&worker->thread, NULL, work, worker) == 0)
		return worker;
	free(worker);
	return NULL;
}

/* Swaps @block for one that has been consumed. */
static int hand_over(struct hb_relay_worker *worker, hb_block *block)
{
	pthread_mutex_lock(&worker->lock);
	while (worker->status == 0 && worker->nr_sent - worker->nr_consumed == NR_SLOTS)
		pthread_cond_wait(&worker->changed, &worker->lock);

	int status = worker->status;
	if (status == 0) {
		hb_block *slot = &worker->slots[worker->nr_sent++ % NR_SLOTS];
		hb_block spare = *slot;

		*slot = *block;
		*block = spare;
	}
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->changed);
	return status;
}

static int stop_worker(struct hb_relay_worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	worker->is_ending = true;
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->changed);
	pthread_join(worker->thread, NULL);

	int status = worker->status;
	for (size_t i = 0; i < NR_SLOTS; i++)
		free(worker->slots[i].items);
	pthread_cond_destroy(&worker->changed);
	pthread_mutex_destroy(&worker->lock);
	free(worker);
	return status;
}

int hb_relay_flush(struct hb_relay *relay)
{
	hb_block *block = &relay->block;

	if (relay->status == 0 && block->nr > 0) {
		if (!relay->has_begun)
			relay->worker = start_worker(relay);
		relay->has_begun = true;
		relay->nr_bytes += block->nr;
		relay->status = relay->worker
					? hand_over(relay->worker, block)
					: relay->consume(relay->context, block->items, block->nr);
	}
	block->nr = 0;
	return relay->status;
}

int hb_relay_finish(struct hb_relay *relay)
{
	relay->has_begun = true; /* a lone block is not worth a thread */
	hb_relay_flush(relay);
	if (relay->worker)
		relay->status = stop_worker(relay->worker);
	relay->worker = NULL;
	HB_VEC_FREE(&relay->block);
	return relay->status;
}
