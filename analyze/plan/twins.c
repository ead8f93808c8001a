/*
 * Most of a rank's threads are idle, and have one mask. Whatever a plan does to one of them it does
 * to the rest, so it is made for one, and copied.
 */
#include "analyze/plan/site.h"

static bool may_have_twins(const struct hb_mover *mover)
{
	return !mover->is_hot && !mover->is_leaf && !mover->is_in_conflict && mover->load == 0 &&
	       mover != mover->rank->lead;
}

static bool are_twins(const struct hb_mover *a, const struct hb_mover *b)
{
	return a->rank == b->rank && a->role == b->role && a->is_fixed == b->is_fixed &&
	       hb_cpuset_equal(&a->cpus, &b->cpus) && hb_cpuset_equal(&a->allowed, &b->allowed);
}

static int list_distinct(const struct hb_site *site, struct hb_site_rank *rank,
			 struct hb_map *latest_by_hash)
{
	HB_EACH(each, &rank->movers) {
		struct hb_mover *mover = *each;

		if (may_have_twins(mover)) {
			uint64_t hash = hb_hash_pair(
				hb_hash_bytes((const char *)mover->cpus.words,
					      site->nr_cpu_words * sizeof(*mover->cpus.words)),
				mover->role);
			uint32_t index = hb_map_get(latest_by_hash, hash);

			if (index != HB_NONE && are_twins(rank->distinct.items[index], mover))
				mover->twin = rank->distinct.items[index];
			else
				HB_TRY(hb_map_put(latest_by_hash, hash,
						  (uint32_t)rank->distinct.nr));
		}
		if (!mover->twin)
			HB_TRY(HB_PUSH(&rank->distinct, mover));
	}
	return 0;
}

static int list_hot(struct hb_site_rank *rank)
{
	HB_EACH(each, &rank->distinct) {
		struct hb_mover *mover = *each;

		if (!mover->is_hot)
			continue;

		struct hb_cpuset near = hb_cpuset_and(&mover->old_cpus, &rank->device_cpus);
		mover->nr_old_cpus = hb_cpuset_count(&mover->old_cpus);
		mover->nr_old_near_cpus = hb_cpuset_count(&near);
		HB_TRY(HB_PUSH(&rank->hot, mover));
	}
	return 0;
}

int hb_find_twins(struct hb_site *site)
{
	HB_EACH(conflict, &site->conflicts) {
		conflict->victim->is_in_conflict = true;
		if (conflict->culprit)
			conflict->culprit->is_in_conflict = true;
	}
	HB_EACH(rank, &site->ranks) {
		struct hb_map latest_by_hash = { 0 };
		int status = list_distinct(site, *rank, &latest_by_hash);

		hb_map_free(&latest_by_hash);
		HB_TRY(status);
		HB_TRY(list_hot(*rank));
	}
	return 0;
}

void hb_follow_twins(struct hb_site *site)
{
	HB_EACH(each, &site->movers) {
		struct hb_mover *mover = *each;

		if (mover->twin) {
			mover->cpus = mover->twin->cpus;
			mover->reason = mover->twin->reason;
			mover->finding = mover->twin->finding;
		}
	}
}
