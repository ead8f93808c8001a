#include "core/progress.h"

#include <pthread.h>
#include <stdatomic.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hb_progress_stage *latest;
static atomic_int_fast64_t all_bytes;
static void (*listener)(bool is_busy);

void hb_progress_begin(struct hb_progress_stage *stage)
{
	pthread_mutex_lock(&lock);
	stage->bytes_before = all_bytes;
	stage->outer = latest;
	latest = stage;

	bool is_first = !stage->outer;
	pthread_mutex_unlock(&lock);
	if (is_first && listener)
		listener(true);
}

void hb_progress_end(struct hb_progress_stage *stage)
{
	struct hb_progress_stage **link = &latest;

	pthread_mutex_lock(&lock);
	/* Those of several threads end in any order. */
	while (*link != stage)
		link = &(*link)->outer;
	*link = stage->outer;

	bool is_last = !latest;
	pthread_mutex_unlock(&lock);
	if (is_last && listener)
		listener(false);
}

void hb_progress_add_bytes(int64_t nr_bytes)
{
	atomic_fetch_add_explicit(&all_bytes, nr_bytes, memory_order_relaxed);
}

void hb_progress_add_item(void)
{
	pthread_mutex_lock(&lock);

	struct hb_progress_stage *stage = latest;
	while (stage && stage->nr_items == 0)
		stage = stage->outer;
	if (stage)
		stage->nr_items_done++;
	pthread_mutex_unlock(&lock);
}

void hb_progress_listen(void (*listen)(bool is_busy))
{
	listener = listen;
}

bool hb_progress_now(struct hb_progress *out)
{
	pthread_mutex_lock(&lock);

	const struct hb_progress_stage *stage = latest;
	if (stage)
		*out = (struct hb_progress){ stage->doing, all_bytes - stage->bytes_before,
					     stage->total_bytes, stage->nr_items_done,
					     stage->nr_items };
	pthread_mutex_unlock(&lock);
	return stage != NULL;
}
