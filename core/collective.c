#include "core/error.h"
#include "core/profile.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

const char *const hb_pattern_names[] = {
	"other",  "all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast",
	"reduce", "send",	"recv",	      "send_recv",	NULL,
};

enum hb_pattern hb_pattern_of(const char *name)
{
	/* The first that matches wins. */
	static const struct {
		const char *letters;
		enum hb_pattern pattern;
	} spellings[] = {
		{ "allreduce", HB_PATTERN_ALL_REDUCE },
		{ "crossdevicereduce", HB_PATTERN_ALL_REDUCE },
		{ "allgather", HB_PATTERN_ALL_GATHER },
		{ "reducescatter", HB_PATTERN_REDUCE_SCATTER },
		{ "alltoall", HB_PATTERN_ALL_TO_ALL },
		{ "broadcast", HB_PATTERN_BROADCAST },
		{ "reduce", HB_PATTERN_REDUCE },
		{ "sendrecv", HB_PATTERN_SEND_RECV },
		{ "send", HB_PATTERN_SEND },
		{ "recv", HB_PATTERN_RECV },
		{ "receive", HB_PATTERN_RECV },
	};
	char letters[96];
	size_t len = 0;

	for (; *name && *name != '(' && len + 1 < sizeof(letters); name++) {
		if (isalpha((unsigned char)*name))
			letters[len++] = (char)tolower((unsigned char)*name);
	}
	letters[len] = '\0';
	for (size_t i = 0; i < HB_COUNT(spellings); i++) {
		if (strstr(letters, spellings[i].letters))
			return spellings[i].pattern;
	}
	return HB_PATTERN_OTHER;
}

int64_t hb_element_bytes(const char *type)
{
	static const struct {
		const char *name;
		int64_t bytes;
	} types[] = {
		{ "Bool", 1 }, { "Byte", 1 },	{ "Char", 1 },	       { "Short", 2 },
		{ "Half", 2 }, { "Int", 4 },	{ "Float", 4 },	       { "ComplexHalf", 4 },
		{ "Long", 8 }, { "Double", 8 }, { "ComplexFloat", 8 }, { "ComplexDouble", 16 },
	};

	for (size_t i = 0; i < HB_COUNT(types); i++) {
		if (strcasecmp(type, types[i].name) == 0)
			return types[i].bytes;
	}

	/* The others have their bits in their name: "BFloat16", "Float8_e4m3fn", "INT32". */
	long bits = strtol(type + strcspn(type, "0123456789"), NULL, 10);
	return bits > 0 && bits <= 128 && bits % 8 == 0 ? bits / 8 : HB_UNKNOWN;
}

int64_t hb_buffer_bytes(int64_t count, int64_t each_bytes)
{
	const int64_t most_bytes = INT64_C(1) << 44;

	return count >= 0 && each_bytes > 0 && count <= most_bytes / each_bytes ? count * each_bytes
										: HB_UNKNOWN;
}

void hb_rank_list_add(struct hb_rank_list *list, int64_t rank)
{
	if (rank < 0 || rank >= HB_MAX_RANKS || list->nr >= HB_MAX_RANKS) {
		list->is_uneven = true;
		return;
	}
	if (list->nr == 0)
		list->first = rank;
	if (list->nr == 1)
		list->stride = rank - list->first;
	list->is_uneven |= rank != list->first + list->nr * list->stride;
	list->nr++;
}

void hb_group_set_ranks(struct hb_group *group, const struct hb_rank_list *list, bool is_whole)
{
	if (list->nr == 0)
		return;
	group->first_rank = list->first;
	group->stride = list->is_uneven || list->stride <= 0 ? HB_UNKNOWN : list->stride;
	if (is_whole)
		group->size = list->nr;
}

struct hb_collective hb_collective_of(const struct hb_profile *profile, const struct hb_span *span)
{
	return (struct hb_collective){
		.span = HB_NONE,
		.group = HB_NONE,
		.pattern = hb_pattern_of(hb_names_text(&profile->names, span->name)),
		.bytes = HB_UNKNOWN,
		.peer = HB_UNKNOWN,
		.peer_place = HB_UNKNOWN,
		.parts = { HB_UNKNOWN, HB_UNKNOWN, HB_UNKNOWN, HB_UNKNOWN, HB_UNKNOWN },
		.start_ns = span->start_ns,
		.name = span->name,
	};
}

int hb_profile_group(struct hb_profile *profile, const char *name, uint32_t *out)
{
	hb_name id;

	HB_TRY(hb_names_add(&profile->names, name, &id));
	*out = hb_map_get(&profile->group_by_name, id);
	if (*out != HB_NONE)
		return 0;
	*out = (uint32_t)profile->groups.nr;
	HB_TRY(HB_PUSH(&profile->groups,
		       (struct hb_group){ hb_names_text(&profile->names, id), HB_UNKNOWN,
					  HB_UNKNOWN, HB_UNKNOWN, HB_UNKNOWN }));
	return hb_map_put(&profile->group_by_name, id, *out);
}

static int compare_keys(const void *left, const void *right)
{
	const struct hb_collective *a = left;
	const struct hb_collective *b = right;

	return a->start_ns != b->start_ns ? hb_compare(a->start_ns, b->start_ns)
					  : hb_compare(a->name, b->name);
}

static int compare_ends(const void *left, const void *right, void *spans)
{
	const struct hb_collective *a = left;
	const struct hb_collective *b = right;
	int64_t a_ns = ((const struct hb_span *)spans)[a->span].end_ns;
	int64_t b_ns = ((const struct hb_span *)spans)[b->span].end_ns;

	if (a->device != b->device)
		return hb_compare(a->device, b->device);
	return a_ns != b_ns ? hb_compare(a_ns, b_ns) : hb_compare(a->span, b->span);
}

int hb_list_collectives(struct hb_profile *profile)
{
	__typeof__(profile->collectives) told = profile->collectives;
	int status = 0;

	memset(&profile->collectives, 0, sizeof(told));
	HB_SORT(&told, compare_keys);
	for (uint32_t i = 0; status == 0 && i < profile->spans.nr; i++) {
		const struct hb_span *span = &profile->spans.items[i];

		if (span->kind != HB_SPAN_COLLECTIVE)
			continue;

		struct hb_collective entry = hb_collective_of(profile, span);
		const struct hb_collective *known =
			told.nr ? bsearch(&entry, told.items, told.nr, sizeof(entry), compare_keys)
				: NULL;

		entry = known ? *known : entry;
		entry.span = i;
		entry.device = profile->lanes.items[span->lane].device;
		status = HB_PUSH(&profile->collectives, entry);
	}
	free(told.items);
	if (profile->collectives.nr > 1)
		qsort_r(profile->collectives.items, profile->collectives.nr,
			sizeof(struct hb_collective), compare_ends, profile->spans.items);
	return status;
}

size_t hb_collectives_on(const struct hb_profile *profile, uint32_t device,
			 const struct hb_collective **first)
{
	const struct hb_collective *all = profile->collectives.items;
	size_t start = HB_COUNT_BEFORE(profile->collectives.nr, i, all[i].device < device);

	*first = all ? all + start : NULL;
	return HB_COUNT_BEFORE(profile->collectives.nr, i, all[i].device <= device) - start;
}
