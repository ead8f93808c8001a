#include "core/cpuset.h"

#include <inttypes.h>
#include <stdio.h>

#define MASK_WORD_BITS 32

const struct hb_cpuset hb_no_cpus;

int hb_cpuset_next(const struct hb_cpuset *set, int from)
{
	for (int cpu = from; cpu < HB_MAX_CPUS; cpu = (cpu / 64 + 1) * 64) {
		uint64_t rest = set->words[cpu / 64] >> cpu % 64;

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

bool hb_cpuset_overlap(const struct hb_cpuset *a, const struct hb_cpuset *b)
{
	for (size_t i = 0; i < HB_COUNT(a->words); i++) {
		if (a->words[i] & b->words[i])
			return true;
	}
	return false;
}

bool hb_cpuset_within(const struct hb_cpuset *inner, const struct hb_cpuset *outer)
{
	for (size_t i = 0; i < HB_COUNT(inner->words); i++) {
		if (inner->words[i] & ~outer->words[i])
			return false;
	}
	return true;
}

int hb_cpuset_count(const struct hb_cpuset *set)
{
	int count = 0;

	for (size_t i = 0; i < HB_COUNT(set->words); i++)
		count += set->words[i] ? __builtin_popcountll(set->words[i]) : 0;
	return count;
}

struct hb_cpuset hb_cpuset_and(const struct hb_cpuset *a, const struct hb_cpuset *b)
{
	struct hb_cpuset only_a = hb_cpuset_without(a, b);

	return hb_cpuset_without(a, &only_a);
}

struct hb_cpuset hb_cpuset_or(const struct hb_cpuset *a, const struct hb_cpuset *b)
{
	struct hb_cpuset result;

	for (size_t i = 0; i < HB_COUNT(result.words); i++)
		result.words[i] = a->words[i] | b->words[i];
	return result;
}

struct hb_cpuset hb_cpuset_without(const struct hb_cpuset *a, const struct hb_cpuset *b)
{
	struct hb_cpuset result;

	for (size_t i = 0; i < HB_COUNT(result.words); i++)
		result.words[i] = a->words[i] & ~b->words[i];
	return result;
}

/* Advances *@at past a CPU number and the blanks around it. Returns -1 if there is none. */
static int take_cpu(const char **at)
{
	int cpu = -1;

	for (*at += strspn(*at, " \t\n"); **at >= '0' && **at <= '9'; (*at)++) {
		cpu = (cpu < 0 ? 0 : cpu * 10) + (**at - '0');
		if (cpu >= HB_MAX_CPUS)
			return -1;
	}
	*at += strspn(*at, " \t\n");
	return cpu;
}

bool hb_cpuset_parse(const char *list, struct hb_cpuset *out)
{
	struct hb_cpuset set = { 0 };

	if (!list)
		return false;
	for (bool more = list[strspn(list, " \t\n")] != '\0'; more; list += more) {
		int first = take_cpu(&list);
		int last = first;

		if (*list == '-') {
			list++;
			last = take_cpu(&list);
		}
		more = *list == ',';
		if (first < 0 || last < first || (*list && !more))
			return false;
		for (int cpu = first; cpu <= last; cpu++)
			hb_cpuset_add(&set, cpu);
	}
	*out = set;
	return true;
}

char *hb_cpuset_format(const struct hb_cpuset *set, char out[HB_CPULIST_SIZE])
{
	int used = 0;

	out[0] = '\0';
	HB_EACH_CPU(cpu, set) {
		int first = cpu;

		while (cpu + 1 < HB_MAX_CPUS && hb_cpuset_has(set, cpu + 1))
			cpu++;
		used += snprintf(out + used, HB_CPULIST_SIZE - used, "%s%d", used ? "," : "",
				 first);
		if (cpu > first)
			used += snprintf(out + used, HB_CPULIST_SIZE - used, "-%d", cpu);
	}
	return out;
}

struct hb_label hb_cpuset_label(const struct hb_cpuset *set)
{
	char list[HB_CPULIST_SIZE];

	return hb_label_of("%s", hb_cpuset_format(set, list));
}

int hb_cpuset_keep(const struct hb_cpuset *set, struct hb_names *strings, const char **out)
{
	char list[HB_CPULIST_SIZE];

	*out = hb_names_keep(strings, hb_cpuset_format(set, list));
	return *out ? 0 : -ENOMEM;
}

struct hb_cpuset hb_cpuset_of(const char *list)
{
	struct hb_cpuset set = { 0 };

	hb_cpuset_parse(list, &set);
	return set;
}

bool hb_cpuset_parse_mask(const char *mask, struct hb_cpuset *out)
{
	static const char digits[] = "0123456789abcdef";
	struct hb_cpuset set = { 0 };
	int cpu = 0;

	if (!mask || !*mask || mask[strspn(mask, "0123456789abcdef,")])
		return false;
	for (size_t at = strlen(mask); at-- > 0 && cpu < HB_MAX_CPUS;) {
		if (mask[at] == ',')
			continue;
		set.words[cpu / 64] |= (uint64_t)(strchr(digits, mask[at]) - digits) << cpu % 64;
		cpu += 4;
	}
	*out = set;
	return true;
}

char *hb_cpuset_format_mask(const struct hb_cpuset *set, char out[HB_CPULIST_SIZE])
{
	int used = 0;

	for (int i = HB_MAX_CPUS / MASK_WORD_BITS - 1; i >= 0; i--) {
		uint32_t word = (uint32_t)(set->words[i / 2] >> i % 2 * MASK_WORD_BITS);

		if (used || word || i == 0)
			used += snprintf(out + used, HB_CPULIST_SIZE - used,
					 used ? ",%08" PRIx32 : "%" PRIx32, word);
	}
	return out;
}
