#include "analyze/spawner.h"

#define SHORT_LIFE_NS (100 * HB_NS_PER_MS)

static bool is_brief(const struct hb_thread *thread)
{
	return thread->born_ns != HB_UNKNOWN && thread->died_ns != HB_UNKNOWN &&
	       thread->died_ns - thread->born_ns < SHORT_LIFE_NS;
}

bool hb_is_short_lived(const struct hb_trace *trace, const struct hb_finding *finding)
{
	const struct hb_thread *culprit = &trace->threads.items[finding->culprit.thread];

	return culprit->born_ns != HB_UNKNOWN && culprit->died_ns != HB_UNKNOWN &&
	       (finding->culprit_threads.nr > 1 || is_brief(culprit));
}

uint32_t hb_find_spawner(const struct hb_trace *trace, const struct hb_finding *finding)
{
	const struct hb_thread *threads = trace->threads.items;
	int64_t first_ns = threads[finding->culprit.thread].born_ns;
	int64_t last_ns = first_ns;

	HB_EACH(culprit, &finding->culprit_threads) {
		if (threads[*culprit].born_ns != HB_UNKNOWN) {
			first_ns = hb_min(first_ns, threads[*culprit].born_ns);
			last_ns = hb_max(last_ns, threads[*culprit].born_ns);
		}
	}
	for (uint32_t i = threads[finding->culprit.thread].creator;
	     i != HB_NONE && i != HB_IDLE_THREAD; i = threads[i].creator) {
		if (threads[i].born_ns <= first_ns &&
		    (threads[i].died_ns == HB_UNKNOWN || threads[i].died_ns > last_ns))
			return i;
	}
	return HB_NONE;
}

uint32_t hb_mask_giver(const struct hb_trace *trace, const struct hb_finding *finding,
		       uint32_t culprit)
{
	const struct hb_thread *threads = trace->threads.items;

	if (finding->nr_other_culprits == 0 && hb_is_short_lived(trace, finding))
		return finding->parent.thread;
	while (culprit != HB_NONE && is_brief(&threads[culprit]))
		culprit = threads[culprit].creator;
	return culprit == HB_IDLE_THREAD ? HB_NONE : culprit;
}
