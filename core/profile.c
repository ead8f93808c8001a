#include "core/profile.h"
#include "core/error.h"
#include "core/sort.h"

#define SPANS_A_RELEASE (1 << 15)

struct hb_profile *hb_profile_new(const char *path)
{
	struct hb_profile *profile = calloc(1, sizeof(*profile));

	if (!profile)
		return NULL;
	profile->rank = profile->world_size = profile->pid = HB_UNKNOWN;
	profile->raw_offset_ns = profile->started_raw_ns = profile->wall_offset_ns = HB_UNKNOWN;
	profile->path = hb_names_keep(&profile->names, path);
	if (!profile->path) {
		hb_profile_free(profile);
		return NULL;
	}
	return profile;
}

void hb_profile_free(struct hb_profile *profile)
{
	if (!profile)
		return;
	HB_EACH(device, &profile->devices)
		free(device->windows.items);
	free(profile->devices.items);
	free(profile->lanes.items);
	free(profile->spans.items);
	free(profile->launches.items);
	free(profile->collectives.items);
	free(profile->groups.items);
	hb_map_free(&profile->group_by_name);
	free(profile->traffic.items);
	free(profile->flows.items);
	free(profile->args.items);
	free(profile->counters.items);
	free(profile->samples.items);
	hb_names_free(&profile->names);
	free(profile);
}

static int compare_spans(const void *left, const void *right)
{
	const struct hb_span *a = left;
	const struct hb_span *b = right;

	if (a->start_ns != b->start_ns)
		return hb_compare(a->start_ns, b->start_ns);
	if (a->end_ns != b->end_ns)
		return hb_compare(b->end_ns, a->end_ns);
	return hb_compare(a->kind, b->kind);
}

/* Leaves each lane's first_span at its end. */
static void survey_lanes(struct hb_profile *profile)
{
	uint32_t end = 0;

	profile->range = (struct hb_range){ HB_MAX_TIME_NS, 0 };
	HB_EACH(span, &profile->spans) {
		struct hb_lane *lane = &profile->lanes.items[span->lane];

		lane->nr_spans++;
		lane->enqueues |= span->kind == HB_SPAN_ENQUEUE;
		lane->dequeues |= span->kind == HB_SPAN_DEQUEUE;
		profile->range.start_ns = hb_min(profile->range.start_ns, span->start_ns);
		profile->range.end_ns = hb_max(profile->range.end_ns, span->end_ns);
	}
	HB_EACH(lane, &profile->lanes) {
		end += lane->nr_spans;
		lane->first_span = lane->nr_spans > 0 ? end : 0;
	}
}

/* From the back, so that the old table can shrink as the pages of the new one come into use. */
static int deal_to_lanes(struct hb_profile *profile)
{
	struct hb_span *dealt = reallocarray(NULL, profile->spans.nr + 1, sizeof(*dealt));
	struct hb_span *old = profile->spans.items;

	if (!dealt)
		return -ENOMEM;
	for (size_t i = profile->spans.nr; i-- > 0;) {
		dealt[--profile->lanes.items[old[i].lane].first_span] = old[i];
		if (i > 0 && i % SPANS_A_RELEASE == 0) {
			struct hb_span *shrunk = realloc(old, i * sizeof(*old));

			old = shrunk ? shrunk : old;
		}
	}
	free(old);
	profile->spans.items = dealt;
	profile->spans.capacity = profile->spans.nr + 1;
	return 0;
}

int hb_profile_index(struct hb_profile *profile)
{
	survey_lanes(profile);
	HB_TRY(deal_to_lanes(profile));
	HB_EACH(lane, &profile->lanes)
		HB_TRY(hb_sort_runs(&profile->spans.items[lane->first_span], lane->nr_spans,
				    sizeof(struct hb_span), compare_spans));
	return 0;
}

uint32_t hb_lane_seek(const struct hb_profile *profile, uint32_t lane, int64_t time_ns)
{
	const struct hb_lane *row = &profile->lanes.items[lane];

	return row->first_span +
	       (uint32_t)HB_COUNT_BEFORE(row->nr_spans, i,
					 profile->spans.items[row->first_span + i].start_ns <
						 time_ns);
}

static int64_t correction_ns(const struct hb_device_clock *clock, int64_t own_ns)
{
	int64_t since_ns = own_ns - clock->origin_ns;

	return clock->offset_ns + since_ns / HB_NS_PER_S * clock->rate_ppb +
	       since_ns % HB_NS_PER_S * clock->rate_ppb / HB_NS_PER_S;
}

int64_t hb_device_host_ns(const struct hb_device_clock *clock, int64_t own_ns)
{
	return own_ns + correction_ns(clock, own_ns);
}

int64_t hb_device_own_ns(const struct hb_device_clock *clock, int64_t host_ns)
{
	/* The rate is at most 0.1%, so each round gains three of the 19 digits. */
	const int max_rounds = 8;
	int64_t own_ns = host_ns - clock->offset_ns;

	for (int i = 0; clock->rate_ppb && i < max_rounds; i++) {
		int64_t error_ns = hb_device_host_ns(clock, own_ns) - host_ns;

		if (error_ns == 0)
			break;
		own_ns -= error_ns;
	}
	return own_ns;
}

static void shift(struct hb_range *range, int64_t offset_ns)
{
	range->start_ns -= offset_ns;
	range->end_ns -= offset_ns;
}

void hb_profile_shift(struct hb_profile *profile, int64_t offset_ns)
{
	HB_EACH(span, &profile->spans) {
		span->start_ns -= offset_ns;
		span->end_ns -= offset_ns;
	}
	HB_EACH(launch, &profile->launches)
		shift(&launch->call, offset_ns);
	HB_EACH(flow, &profile->flows)
		flow->from_ns -= offset_ns;
	HB_EACH(sample, &profile->samples)
		sample->time_ns -= offset_ns;
	HB_EACH(device, &profile->devices) {
		device->clock.origin_ns -= offset_ns;
		HB_EACH(window, &device->windows)
			shift(window, offset_ns);
	}
	shift(&profile->range, offset_ns);
	profile->file_offset_ns += offset_ns;
	if (profile->raw_offset_ns != HB_UNKNOWN)
		profile->raw_offset_ns -= offset_ns;
	if (profile->wall_offset_ns != HB_UNKNOWN)
		profile->wall_offset_ns += offset_ns;
}

int hb_profile_device(struct hb_profile *profile, int64_t id, const char *kind, uint32_t *out)
{
	for (*out = 0; *out < profile->devices.nr; (*out)++) {
		if (profile->devices.items[*out].id == id)
			return 0;
	}
	return HB_PUSH(&profile->devices, (struct hb_device){ .id = id, .kind = kind });
}

int hb_profile_add_sample(struct hb_profile *profile, struct hb_map *counters, uint32_t device,
			  const char *name, struct hb_counter_sample sample)
{
	struct hb_counter counter = { .device = device };

	HB_TRY(hb_names_add(&profile->names, name, &counter.name));

	uint64_t key = (uint64_t)device << 32 | counter.name;
	sample.counter = hb_map_get(counters, key);
	if (sample.counter == HB_NONE) {
		sample.counter = (uint32_t)profile->counters.nr;
		HB_TRY(HB_PUSH(&profile->counters, counter));
		HB_TRY(hb_map_put(counters, key, sample.counter));
	}
	return HB_PUSH(&profile->samples, sample);
}
