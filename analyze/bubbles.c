#include "analyze/bubbles.h"
#include "core/error.h"
#include "core/sort.h"

struct busy_task {
	struct hb_range range;
	uint32_t span;
	enum hb_span_kind kind;
};

typedef HB_VEC(struct busy_task) busy_tasks;

static int compare_starts(const void *left, const void *right)
{
	const struct busy_task *a = left;
	const struct busy_task *b = right;

	return a->range.start_ns != b->range.start_ns
		       ? hb_compare(a->range.start_ns, b->range.start_ns)
		       : hb_compare(a->span, b->span);
}

static int collect(const struct hb_device_report *device, busy_tasks *tasks)
{
	const struct hb_profile *profile = device->profile;

	HB_EACH(lane, &profile->lanes) {
		for (uint32_t i = 0; lane->device == device->device && i < lane->nr_spans; i++) {
			const struct hb_span *span = &profile->spans.items[lane->first_span + i];
			struct busy_task task = { { span->start_ns, span->end_ns },
						  lane->first_span + i,
						  span->kind };

			if (hb_span_is_busy(span))
				HB_TRY(HB_PUSH(tasks, task));
		}
	}
	return HB_SORT_RUNS(tasks, compare_starts);
}

/* Extends a union that is covered up to *@until_ns. Returns what @range adds to it. */
static int64_t cover(const struct hb_device_report *device, int64_t *until_ns,
		     struct hb_range range)
{
	struct hb_range added = { hb_max(range.start_ns, *until_ns), range.end_ns };

	*until_ns = hb_max(*until_ns, range.end_ns);
	return hb_max(hb_device_elapsed_ns(hb_clock_of(device), added), 0);
}

static int add_bubble(struct hb_device_report *device, struct hb_range range, uint32_t ended_by)
{
	if (hb_range_ns(range) <= 0)
		return 0;
	device->free_ns += hb_device_elapsed_ns(hb_clock_of(device), range);
	return HB_PUSH(&device->bubbles,
		       (struct hb_bubble){ .range = range, .ended_by = ended_by });
}

static int sweep(struct hb_device_report *device, const busy_tasks *tasks, struct hb_range window)
{
	int64_t busy_until_ns = window.start_ns;
	int64_t computing_until_ns = window.start_ns;
	int64_t communicating_until_ns = window.start_ns;
	int64_t either_until_ns = window.start_ns;
	int64_t either_ns = 0;
	int64_t computed_before_ns = device->computing_ns;

	if (device->span_ns == 0)
		device->extent.start_ns = window.start_ns;
	device->extent.end_ns = window.end_ns;
	device->span_ns += hb_device_elapsed_ns(hb_clock_of(device), window);
	HB_EACH(task, tasks) {
		struct hb_range range = hb_range_clip(task->range, window);

		if (hb_range_ns(range) < 0)
			continue;
		HB_TRY(add_bubble(device, (struct hb_range){ busy_until_ns, range.start_ns },
				  task->span));
		cover(device, &busy_until_ns, range);
		if (task->kind == HB_SPAN_COPY)
			continue;
		either_ns += cover(device, &either_until_ns, range);
		if (task->kind == HB_SPAN_COMPUTE)
			device->computing_ns += cover(device, &computing_until_ns, range);
		else
			device->communication_ns += cover(device, &communicating_until_ns, range);
	}
	device->exposed_communication_ns += either_ns - (device->computing_ns - computed_before_ns);
	return add_bubble(device, (struct hb_range){ busy_until_ns, window.end_ns }, HB_NONE);
}

static int sweep_windows(struct hb_device_report *device, const busy_tasks *tasks)
{
	const struct hb_device *source = &device->profile->devices.items[device->device];

	HB_EACH(window, &source->windows)
		HB_TRY(sweep(device, tasks, *window));
	if (source->windows.nr > 0 || tasks->nr == 0)
		return 0;

	struct hb_range tight = tasks->items[0].range;
	HB_EACH(task, tasks)
		tight.end_ns = hb_max(tight.end_ns, task->range.end_ns);
	return sweep(device, tasks, tight);
}

int hb_find_bubbles(struct hb_device_report *device)
{
	busy_tasks tasks = { 0 };
	int status = collect(device, &tasks);

	/* With no task at all the profile is incomplete; calling that 100% Free would mislead. */
	if (status == 0 && tasks.nr > 0)
		status = sweep_windows(device, &tasks);
	device->exposed_copy_ns = device->span_ns - device->computing_ns -
				  device->exposed_communication_ns - device->free_ns;
	free(tasks.items);
	return status;
}

int hb_number_bubbles(struct hb_report *report)
{
	struct hb_device_report *devices = report->devices.items;
	HB_VEC(struct hb_keyed) ranking = { 0 };
	int status = 0;

	for (uint64_t device = 0; device < report->devices.nr; device++) {
		for (uint32_t i = 0; status == 0 && i < devices[device].bubbles.nr; i++) {
			uint64_t ns = (uint64_t)hb_range_ns(devices[device].bubbles.items[i].range);

			status = HB_PUSH(&ranking, (struct hb_keyed){ ~ns, device << 32 | i });
		}
	}
	if (status == 0)
		status = hb_sort_keyed(ranking.items, ranking.nr);
	for (uint32_t i = 0; i < ranking.nr; i++) {
		uint64_t place = ranking.items[i].value;

		devices[place >> 32].bubbles.items[(uint32_t)place].number = i + 1;
	}
	free(ranking.items);
	return status;
}
