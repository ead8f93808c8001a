/* Sets of CPUs, and the kernel's list syntax for them ("0-3,8"). */
#pragma once
#include "core/limits.h"
#include "core/names.h"
#include "core/text.h"

/* Holds any set as a list. */
#define HB_CPULIST_SIZE (HB_MAX_CPUS * 5)

struct hb_cpuset {
	uint64_t words[HB_MAX_CPUS / 64];
};

extern const struct hb_cpuset hb_no_cpus;

static inline void hb_cpuset_add(struct hb_cpuset *set, int cpu)
{
	set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

static inline void hb_cpuset_remove(struct hb_cpuset *set, int cpu)
{
	set->words[cpu / 64] &= ~(UINT64_C(1) << cpu % 64);
}

static inline bool hb_cpuset_has(const struct hb_cpuset *set, int cpu)
{
	return set->words[cpu / 64] >> cpu % 64 & 1;
}

/* The lowest member that is at least @from, or -1. */
int hb_cpuset_next(const struct hb_cpuset *set, int from);

#define HB_EACH_CPU(cpu, set) \
	for (int cpu = hb_cpuset_next(set, 0); (cpu) >= 0; (cpu) = hb_cpuset_next(set, (cpu) + 1))

static inline bool hb_cpuset_is_empty(const struct hb_cpuset *set)
{
	return hb_cpuset_next(set, 0) < 0;
}

static inline bool hb_cpuset_equal(const struct hb_cpuset *a, const struct hb_cpuset *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

bool hb_cpuset_overlap(const struct hb_cpuset *a, const struct hb_cpuset *b);
bool hb_cpuset_within(const struct hb_cpuset *inner, const struct hb_cpuset *outer);
int hb_cpuset_count(const struct hb_cpuset *set);
struct hb_cpuset hb_cpuset_and(const struct hb_cpuset *a, const struct hb_cpuset *b);
struct hb_cpuset hb_cpuset_or(const struct hb_cpuset *a, const struct hb_cpuset *b);
struct hb_cpuset hb_cpuset_without(const struct hb_cpuset *a, const struct hb_cpuset *b);

/* Returns false, leaving *@out alone, if @list is NULL or malformed. "" is the empty set. */
bool hb_cpuset_parse(const char *list, struct hb_cpuset *out);
/* Returns @out. */
char *hb_cpuset_format(const struct hb_cpuset *set, char out[HB_CPULIST_SIZE]);
/* The list, for a message: a long one is cut. */
struct hb_label hb_cpuset_label(const struct hb_cpuset *set);
/* Sets *@out to the list, kept in @strings. Returns 0 or -ENOMEM. */
int hb_cpuset_keep(const struct hb_cpuset *set, struct hb_names *strings, const char **out);
/* As hb_cpuset_parse(), but gives the empty set on failure. */
struct hb_cpuset hb_cpuset_of(const char *list);

/* The same for the kernel's hexadecimal masks: 32-bit words, the highest first, with commas. */
bool hb_cpuset_parse_mask(const char *mask, struct hb_cpuset *out);
char *hb_cpuset_format_mask(const struct hb_cpuset *set, char out[HB_CPULIST_SIZE]);
