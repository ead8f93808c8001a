#include "convert/read/dat_options.h"

int hb_dat_read_clock(struct hb_dat_cursor *body, struct hb_trace *trace, const char **out)
{
	char *text;

	HB_TRY(hb_dat_take_rest(body, &text));

	char *name = strchr(text, '[');
	if (name) {
		name[strcspn(name, "]")] = '\0';
		*out = hb_names_keep(&trace->names, name + 1);
	}
	free(text);
	return 0;
}

static int read_offset(struct hb_dat_cursor *body, int64_t unit_ns, int64_t *sum_ns)
{
	int64_t offset_ns;
	char *text;

	HB_TRY(hb_dat_take_rest(body, &text));

	bool is_too_large = __builtin_mul_overflow(strtoll(text, NULL, 0), unit_ns, &offset_ns) ||
			    __builtin_add_overflow(*sum_ns, offset_ns, sum_ns) ||
			    *sum_ns > HB_MAX_TIME_NS || *sum_ns < -HB_MAX_TIME_NS;
	free(text);
	return is_too_large ? hb_dat_reject(body, "a time offset is impossible") : 0;
}

static int64_t count_after(const char *text, const char *key)
{
	const char *at = strstr(text, key);

	return at ? hb_max(0, hb_min(strtoll(at + strlen(key), NULL, 10), INT64_C(1) << 48)) : 0;
}

/* "CPU: 3", then a copy of that CPU's stats file. */
static int read_cpu_stats(struct hb_dat_cursor *body, struct hb_trace *trace,
			  struct hb_dat_header *header)
{
	char *text;

	HB_TRY(hb_dat_take_rest(body, &text));

	int64_t cpu = count_after(text, "CPU:");
	int64_t nr_refused = count_after(text, "\ndropped events:");
	int64_t nr_lost = nr_refused + count_after(text, "\noverrun:") +
			  count_after(text, "\ncommit overrun:");
	free(text);
	if (nr_lost < INT64_MAX - trace->nr_lost_by_stats)
		trace->nr_lost_by_stats += nr_lost;
	if (nr_refused > 0 && cpu < HB_MAX_CPUS)
		hb_cpuset_add(&header->overflowed_cpus, (int)cpu);
	return 0;
}

static int read_tsc_scale(struct hb_dat_cursor *body, struct hb_dat_header *header)
{
	uint64_t multiplier, shift;

	HB_TRY(hb_dat_take_number(body, sizeof(uint32_t), &multiplier));
	HB_TRY(hb_dat_take_number(body, sizeof(uint32_t), &shift));
	if (shift > 32)
		return hb_dat_reject(body, "the scale of the TSC is impossible");
	header->tsc_multiplier = (uint32_t)multiplier;
	header->tsc_shift = (uint32_t)shift;
	return 0;
}

int hb_dat_read_option(uint64_t id, struct hb_dat_cursor *body, struct hb_trace *trace,
		       struct hb_dat_header *header)
{
	uint64_t nr_cpus;

	switch (id) {
	case HB_DAT_OPTION_DATE:
		return read_offset(body, HB_NS_PER_US, &header->date_offset_ns);
	case HB_DAT_OPTION_OFFSET:
		return read_offset(body, 1, &header->offset_ns);
	case HB_DAT_OPTION_CPU_STATS:
		return read_cpu_stats(body, trace, header);
	case HB_DAT_OPTION_CLOCK:
		return hb_dat_read_clock(body, trace, &header->clock);
	case HB_DAT_OPTION_TSC_TO_NS:
		return read_tsc_scale(body, header);
	case HB_DAT_OPTION_CPU_COUNT:
		HB_TRY(hb_dat_take_number(body, sizeof(uint32_t), &nr_cpus));
		if (nr_cpus <= HB_MAX_CPUS)
			trace->nr_declared_cpus =
				(int)hb_max(trace->nr_declared_cpus, (int)nr_cpus);
		return 0;
	default:
		return 0;
	}
}
