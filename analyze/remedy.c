#include "analyze/remedy.h"
#include "analyze/roles.h"

#define SHORT_LIFE_NS (100 * HB_NS_PER_MS)
#define INIT_PID 1

const struct hb_party *hb_find_dispatcher(const struct hb_report *report, uint32_t thread)
{
	HB_EACH(party, &report->dispatchers) {
		if (party->thread == thread)
			return party;
	}
	return NULL;
}

/* Whatever init or the job starts later would inherit the narrower mask. */
static bool is_safe_to_confine(const struct hb_trace *trace, const struct hb_report *report,
			       uint32_t index)
{
	const struct hb_thread *thread = &trace->threads.items[index];

	HB_EACH(party, &report->dispatchers) {
		if (party->thread == index ||
		    (thread->pid && trace->threads.items[party->thread].pid == thread->pid))
			return false;
	}
	return thread->tid != INIT_PID && !hb_is_kernel_thread(trace, index);
}

bool hb_is_short_lived(const struct hb_trace *trace, const struct hb_finding *finding)
{
	const struct hb_thread *culprit = &trace->threads.items[finding->culprit.thread];

	return culprit->born_ns != HB_UNKNOWN && culprit->died_ns != HB_UNKNOWN &&
	       (finding->culprit_threads.nr > 1 ||
		culprit->died_ns - culprit->born_ns < SHORT_LIFE_NS);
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

static enum hb_remedy choose_for_thread(const struct hb_trace *trace,
					const struct hb_report *report,
					const struct hb_finding *finding, uint32_t *moved)
{
	if (trace->snapshot && trace->threads.items[*moved].pid == trace->snapshot->recorder_pid)
		return HB_REMEDY_OWN_OVERHEAD;
	if (hb_is_unmovable(trace, *moved))
		return HB_REMEDY_MOVE_VICTIM;
	if (hb_find_dispatcher(report, *moved))
		return HB_REMEDY_SPREAD;
	if (!hb_is_short_lived(trace, finding))
		return HB_REMEDY_MOVE_CULPRITS;
	*moved = finding->parent.thread;
	return *moved != HB_NONE && is_safe_to_confine(trace, report, *moved)
		       ? HB_REMEDY_MOVE_PARENT
		       : HB_REMEDY_MOVE_VICTIM;
}

static enum hb_remedy choose_for_interrupt(const struct hb_trace *trace, uint32_t interrupt)
{
	/* Timers and IPIs follow a busy thread to any CPU. */
	if (hb_is_cpu_local(trace, interrupt))
		return HB_REMEDY_NONE;
	return trace->interrupts.items[interrupt].kind == HB_INTERRUPT_DEVICE
		       ? HB_REMEDY_MOVE_IRQ
		       : HB_REMEDY_MOVE_VICTIM;
}

enum hb_remedy hb_choose_remedy(const struct hb_trace *trace, const struct hb_report *report,
				const struct hb_finding *finding, uint32_t *moved)
{
	*moved = finding->culprit.thread;

	enum hb_remedy remedy = finding->cause == HB_CAUSE_INTERRUPT
					? choose_for_interrupt(trace, finding->culprit.interrupt)
					: choose_for_thread(trace, report, finding, moved);
	bool moves_victim = remedy == HB_REMEDY_MOVE_VICTIM || remedy == HB_REMEDY_SPREAD;
	return moves_victim && hb_is_unmovable(trace, finding->victim.thread) ? HB_REMEDY_NONE
									      : remedy;
}
