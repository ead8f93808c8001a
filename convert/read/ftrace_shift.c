#include "convert/read/ftrace_shift.h"

/* If no CPU leaves idle by then, nothing is corrected, and the tracker reports what it sees. */
#define MAX_HELD_EVENTS (1 << 16)

struct shift_filter {
	struct hb_event_source source;
	struct hb_event_source *reader;
	struct hb_trace *trace;
	bool is_shifted;
	bool has_ended;
	HB_VEC(struct hb_event) held;
	size_t nr_given;
};

static void unshift(struct hb_trace *trace, struct hb_event *event)
{
	/* HB_LEFT_IDLE moved onto HB_LEFT_PREEMPTED, which trace-cmd's plugin prints as "R". */
	if (event->prev_state != 0 && event->prev_state != HB_LEFT_PREEMPTED) {
		event->prev_state >>= 1;
	} else if (hb_comm_is_kernel_worker(event->prev.comm)) {
		event->prev_state = HB_LEFT_IDLE;
		trace->oddities[HB_ODD_WORKER_IN_DOUBT]++;
	}
}

static int next_read(struct hb_event_source *source, struct hb_event *event, struct hb_error *err)
{
	struct shift_filter *filter = (struct shift_filter *)source;
	int status = filter->has_ended ? 0 : filter->reader->next(filter->reader, event, err);

	if (filter->is_shifted && status > 0 && event->kind == HB_EVENT_SWITCH)
		unshift(filter->trace, event);
	return status;
}

static int next_held(struct hb_event_source *source, struct hb_event *event, struct hb_error *err)
{
	struct shift_filter *filter = (struct shift_filter *)source;

	if (filter->nr_given == filter->held.nr) {
		HB_VEC_FREE(&filter->held);
		source->next = next_read;
		return next_read(source, event, err);
	}
	*event = filter->held.items[filter->nr_given++];
	if (filter->is_shifted && event->kind == HB_EVENT_SWITCH)
		unshift(filter->trace, event);
	return 1;
}

/* The idle task is always runnable, so the first time that it leaves a CPU tells. */
static int first_event(struct hb_event_source *source, struct hb_event *event, struct hb_error *err)
{
	struct shift_filter *filter = (struct shift_filter *)source;

	while (filter->held.nr < MAX_HELD_EVENTS) {
		int status = filter->reader->next(filter->reader, event, err);

		HB_TRY(status);
		filter->has_ended = status == 0;
		if (filter->has_ended)
			break;
		HB_TRY(HB_PUSH(&filter->held, *event));
		if (event->kind == HB_EVENT_SWITCH && event->prev.tid == 0) {
			filter->is_shifted = event->prev_state == HB_LEFT_SLEEPING;
			break;
		}
	}
	source->next = next_held;
	return next_held(source, event, err);
}

static void warm_up(struct hb_event_source *source)
{
	struct hb_event_source *reader = ((struct shift_filter *)source)->reader;

	if (reader->warm_up)
		reader->warm_up(reader);
}

static void free_filter(struct hb_event_source *source)
{
	struct shift_filter *filter = (struct shift_filter *)source;

	filter->reader->free(filter->reader);
	free(filter->held.items);
	free(filter);
}

int hb_ftrace_unshift_states(struct hb_trace *trace)
{
	struct shift_filter *filter = calloc(1, sizeof(*filter));

	if (!filter)
		return -ENOMEM;
	filter->source = (struct hb_event_source){ first_event, free_filter, warm_up,
						   trace->source->total_bytes };
	filter->reader = trace->source;
	filter->trace = trace;
	trace->source = &filter->source;
	return 0;
}
