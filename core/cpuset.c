#include "core/cpuset.h"

#include <stdio.h>
#include <string.h>

int hb_cpuset_next(const struct hb_cpuset *set, int from)
{
	for (int cpu = from; cpu < HB_MAX_CPUS; cpu = (cpu / 64 + 1) * 64) {
		uint64_t rest = set->words[cpu / 64] >> cpu % 64;

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

int hb_cpuset_count(const struct hb_cpuset *set)
{
	int count = 0;

	for (size_t i = 0; i < HB_COUNT(set->words); i++)
		count += __builtin_popcountll(set->words[i]);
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
