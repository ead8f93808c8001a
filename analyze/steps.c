/*
 * A step runs from the first task launched in it to the later of its last task's end and its host
 * span's end. As in the vendor's step_trace_time.csv, a bubble counts whole where it starts.
 */
#include "analyze/bubbles.h"
#include "core/error.h"
#include "core/text.h"

static int compare_steps(const void *left, const void *right)
{
	return hb_compare(((const struct hb_step *)left)->host.start_ns,
			  ((const struct hb_step *)right)->host.start_ns);
}

static int collect(struct hb_device_report *device)
{
	const struct hb_profile *profile = device->profile;

	HB_EACH(span, &profile->spans) {
		if (span->kind != HB_SPAN_STEP)
			continue;

		const char *mark = strrchr(hb_names_text(&profile->names, span->name), '#');
		struct hb_step step = {
			.number = HB_UNKNOWN,
			.host = { span->start_ns, span->end_ns },
			.range = { INT64_MAX, INT64_MIN },
			.done_ns = HB_UNKNOWN,
		};
		if (mark)
			hb_parse_integer(hb_str_of(mark + 1), &step.number);
		HB_TRY(HB_PUSH(&device->steps, step));
	}
	HB_SORT(&device->steps, compare_steps);
	return 0;
}

/* When the program asked for a task, which is before any wait in the queue. */
static int64_t origin_ns(struct hb_activities *activities, const struct hb_launch *launch)
{
	const struct hb_span *spans = activities->profile->spans.items;
	uint32_t dequeue =
		hb_dequeue_before(activities, launch->lane, launch->call.start_ns + 1).value;

	if (dequeue == HB_NONE || spans[dequeue].link == HB_NONE)
		return launch->call.start_ns;
	return spans[spans[dequeue].link].start_ns;
}

static struct hb_step *step_at(struct hb_device_report *device, int64_t host_ns)
{
	size_t nr_before = HB_COUNT_BEFORE(device->steps.nr, i,
					   device->steps.items[i].host.start_ns <= host_ns);

	return nr_before > 0 && host_ns < device->steps.items[nr_before - 1].host.end_ns
		       ? &device->steps.items[nr_before - 1]
		       : NULL;
}

/* Steps overlap when the host runs ahead, so their period is taken from end to end. */
static void time_steps(struct hb_device_report *device)
{
	const struct hb_step *first = NULL;

	HB_EACH(step, &device->steps) {
		if (step->done_ns == HB_UNKNOWN)
			continue;
		if (!first) {
			first = step;
		} else if (step->done_ns > first->done_ns) {
			device->timed_steps = (struct hb_range){ first->done_ns, step->done_ns };
			device->nr_timed_steps = step - first;
		}
	}
	if (device->nr_timed_steps == 0 && device->steps.nr > 0) {
		device->timed_steps = (first ? first : device->steps.items)->range;
		device->nr_timed_steps = 1;
	}
}

int hb_find_steps(struct hb_device_report *device, struct hb_activities *activities)
{
	const struct hb_profile *profile = device->profile;

	HB_TRY(collect(device));
	HB_EACH(span, &profile->spans) {
		if (!hb_span_is_task(span) || span->link == HB_NONE ||
		    profile->lanes.items[span->lane].device != device->device)
			continue;

		struct hb_step *step = step_at(
			device, origin_ns(activities, &profile->launches.items[span->link]));
		if (step) {
			step->range.start_ns = hb_min(step->range.start_ns, span->start_ns);
			step->range.end_ns = hb_max(step->range.end_ns, span->end_ns);
			if (hb_span_is_busy(span))
				step->done_ns = hb_max(step->done_ns, span->end_ns);
		}
	}

	const struct hb_device_clock *clock = hb_clock_of(device);
	size_t kept = 0;
	size_t next = 0;
	HB_EACH(step, &device->steps) {
		if (step->range.start_ns == INT64_MAX)
			continue;

		/* The vendor compares the host's time with the device's uncorrected one. */
		int64_t end_ns =
			hb_max(step->range.end_ns, hb_device_host_ns(clock, step->host.end_ns));
		step->range.end_ns = hb_max(step->range.end_ns, step->host.end_ns);
		for (; next < device->bubbles.nr; next++) {
			struct hb_range bubble = device->bubbles.items[next].range;

			if (bubble.start_ns >= end_ns)
				break;
			if (bubble.start_ns >= step->range.start_ns)
				step->free_ns += hb_device_elapsed_ns(clock, bubble);
		}
		device->steps.items[kept++] = *step;
	}
	device->steps.nr = kept;
	time_steps(device);
	return 0;
}
