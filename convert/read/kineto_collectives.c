/* What PyTorch copies from record_param_comms onto NCCL's and RCCL's kernels. */
#include "convert/read/kineto_import.h"

static int64_t number_arg(const struct hb_profile *profile, const struct hb_chrome_event *event,
			  const char *key)
{
	const char *text = hb_chrome_arg(&profile->names, event, key);
	int64_t number;

	return text && hb_parse_integer(hb_str_of(text), &number) && number >= 0 ? number
										 : HB_UNKNOWN;
}

/* "[0, 8, 16]". A long list is cut short with "...". */
static void read_ranks(const char *list, struct hb_group *group)
{
	struct hb_rank_list ranks = { 0 };
	int64_t rank;

	for (size_t len; *(list += strspn(list, "[, ")) && *list != ']'; list += len) {
		len = hb_digits_at(list).len;
		if (!hb_parse_integer((struct hb_str){ list, len }, &rank))
			break;
		hb_rank_list_add(&ranks, rank);
	}
	hb_group_set_ranks(group, &ranks, *list == ']');
}

static int read_group(struct hb_profile *profile, const struct hb_chrome_event *event,
		      uint32_t *out)
{
	const char *name = hb_chrome_arg(&profile->names, event, "Process Group Name");
	const char *ranks = hb_chrome_arg(&profile->names, event, "Process Group Ranks");
	size_t nr_known = profile->groups.nr;

	if (!name && !ranks)
		return 0;
	HB_TRY(hb_profile_group(profile, name ? name : ranks, out));
	if (profile->groups.nr == nr_known)
		return 0;

	struct hb_group *group = HB_LAST(&profile->groups);
	group->size = number_arg(profile, event, "Group size");
	if (group->size > HB_MAX_RANKS)
		group->size = HB_UNKNOWN;
	if (ranks)
		read_ranks(ranks, group);
	return 0;
}

int hb_kineto_add_collective(struct hb_profile *profile, const struct hb_span *span,
			     const struct hb_chrome_event *event)
{
	struct hb_collective entry = hb_collective_of(profile, span);
	const char *name = hb_chrome_arg(&profile->names, event, "Collective name");
	const char *type = hb_chrome_arg(&profile->names, event, "dtype");

	if (name && hb_pattern_of(name) != HB_PATTERN_OTHER)
		entry.pattern = hb_pattern_of(name);
	entry.bytes = hb_buffer_bytes(hb_max(number_arg(profile, event, "In msg nelems"),
					     number_arg(profile, event, "Out msg nelems")),
				      type ? hb_element_bytes(type) : HB_UNKNOWN);
	if (entry.pattern == HB_PATTERN_SEND || entry.pattern == HB_PATTERN_RECV)
		entry.peer = number_arg(profile, event,
					entry.pattern == HB_PATTERN_SEND ? "Dst Rank" : "Src Rank");
	if (entry.peer >= HB_MAX_RANKS)
		entry.peer = HB_UNKNOWN;
	HB_TRY(read_group(profile, event, &entry.group));
	return HB_PUSH(&profile->collectives, entry);
}
