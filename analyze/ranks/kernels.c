/* The kernels that take most of a device's time, by which stages with other work can be compared.
 */
#include "analyze/ranks/summarise.h"
#include "core/sort.h"

struct total {
	int64_t ns;
	struct hb_kernel kernel;
};

/* A key is a kernel's name, then the nanoseconds of one run. */
typedef HB_VEC(struct hb_keyed) run_list;
typedef HB_VEC(struct total) total_list;

static int compare_totals(const void *left, const void *right)
{
	const struct total *a = left;
	const struct total *b = right;

	return a->ns != b->ns ? hb_compare(b->ns, a->ns)
			      : hb_compare(a->kernel.name_hash, b->kernel.name_hash);
}

/* FNV-1a. It is saved in summaries, so it must never change. */
static uint32_t hash_of(const char *name)
{
	uint32_t hash = 2166136261;

	for (; *name; name++)
		hash = (hash ^ (unsigned char)*name) * 16777619;
	return hash;
}

static int add_up(const struct hb_device_report *device, run_list *runs, total_list *totals)
{
	const struct hb_profile *profile = device->profile;

	HB_EACH(span, &profile->spans) {
		uint64_t ns = (uint32_t)hb_min(span->end_ns - span->start_ns, HB_NS_PER_S);

		if (span->kind == HB_SPAN_COMPUTE &&
		    profile->lanes.items[span->lane].device == device->device)
			HB_TRY(HB_PUSH(
				runs, (struct hb_keyed){ .key = (uint64_t)span->name << 32 | ns }));
	}
	HB_TRY(hb_sort_keyed(runs->items, runs->nr));
	for (size_t first = 0, end = 0; first < runs->nr; first = end) {
		hb_name name = (hb_name)(runs->items[first].key >> 32);
		struct total total = { 0, { hash_of(hb_names_text(&profile->names, name)), 0 } };

		for (; end < runs->nr && runs->items[end].key >> 32 == name; end++)
			total.ns += (uint32_t)runs->items[end].key;
		total.kernel.median_ns = (uint32_t)runs->items[first + (end - first) / 2].key;
		HB_TRY(HB_PUSH(totals, total));
	}
	HB_SORT(totals, compare_totals);
	return 0;
}

int hb_list_kernels(const struct hb_device_report *device, struct hb_member *member)
{
	run_list runs = { 0 };
	total_list totals = { 0 };
	int status = add_up(device, &runs, &totals);

	for (size_t i = 0; status == 0 && i < totals.nr && i < HB_MAX_KERNELS; i++)
		status = HB_PUSH(&member->kernels, totals.items[i].kernel);
	free(runs.items);
	free(totals.items);
	return status;
}
