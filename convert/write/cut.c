#include "convert/write/cut.h"

struct hb_cut hb_cut_nothing(void)
{
	struct hb_cut cut = { .range = HB_ALL_TIME };

	memset(&cut.cpus, 0xff, sizeof(cut.cpus));
	return cut;
}

bool hb_cut_keeps_profile(const struct hb_cut *cut, const struct hb_profile *profile)
{
	for (size_t i = 0; i < cut->nr_ranks; i++) {
		if (profile->rank >= cut->ranks[i].first && profile->rank <= cut->ranks[i].last)
			return true;
	}
	return cut->nr_ranks == 0;
}
