#include "analyze/walk.h"

struct hb_actor hb_actor_of(const struct hb_walk *walk, uint32_t lane)
{
	return (struct hb_actor){ lane, walk->profile->lanes.items[lane].thread };
}

void hb_walk_enter(struct hb_walk *walk, uint32_t lane)
{
	walk->chain.actors[walk->chain.length++] = hb_actor_of(walk, lane);
}

static int charge_bubbles(void *ledger, const struct hb_charge *charge,
			  const struct hb_chain *chain)
{
	return hb_ledger_charge(ledger, HB_BOOK_BUBBLES, charge, chain);
}

struct hb_charge_sink hb_ledger_sink(struct hb_ledger *ledger)
{
	return (struct hb_charge_sink){ charge_bubbles, ledger };
}

int hb_walk_charge(struct hb_walk *walk, const struct hb_charge *charge)
{
	return hb_range_ns(charge->range) > 0
		       ? walk->sink.take(walk->sink.self, charge, &walk->chain)
		       : 0;
}

struct hb_charge hb_new_charge(enum hb_cause cause, struct hb_actor victim, struct hb_range range,
			       int64_t episode)
{
	return (struct hb_charge){
		.key = { .cause = cause, .victim = victim, .interrupt = HB_NONE },
		.range = range,
		.culprit = HB_NO_ACTOR,
		.cpu = HB_UNKNOWN_CPU,
		.episode = episode,
	};
}

void hb_set_op(const struct hb_walk *walk, struct hb_charge *charge, uint32_t span)
{
	if (span == HB_NONE)
		return;
	charge->op = walk->profile->spans.items[span].name;
	if (hb_is_split_by_op(charge->key.cause)) {
		charge->key.op = charge->op;
		charge->episode = span;
	}
}

void hb_set_culprit(const struct hb_walk *walk, struct hb_charge *charge, uint32_t thread,
		    hb_name work)
{
	charge->culprit.thread = thread;
	charge->key.work = work;
	charge->key.culprit_name = work ? HB_NO_NAME : walk->job->trace->threads.items[thread].name;
}

int hb_charge_device(struct hb_walk *walk, enum hb_cause cause, struct hb_range range)
{
	struct hb_charge charge = hb_new_charge(cause, HB_NO_ACTOR, range, range.end_ns);

	return hb_walk_charge(walk, &charge);
}

int hb_charge_unknown(struct hb_walk *walk, enum hb_blind_spot spot, struct hb_range range)
{
	struct hb_charge charge = hb_new_charge(HB_CAUSE_UNKNOWN, HB_NO_ACTOR, range, range.end_ns);

	charge.key.blind_spot = spot;
	return hb_walk_charge(walk, &charge);
}

struct hb_charge hb_activity_charge(const struct hb_walk *walk, const struct hb_activity *activity,
				    struct hb_actor actor, struct hb_range range)
{
	struct hb_charge charge = hb_new_charge(activity->cause, actor, range, activity->op);

	charge.key.ends_step = activity->ends_step;
	if (activity->cause == HB_CAUSE_QUEUE_FULL) {
		charge.key.caps_lead = true;
		if (activity->slow_consumer != HB_NONE)
			charge.culprit = hb_actor_of(walk, activity->slow_consumer);
		return charge;
	}
	hb_set_op(walk, &charge, activity->op);
	return charge;
}

struct hb_charge hb_range_charge(const struct hb_walk *walk, uint32_t lane, int64_t time_ns)
{
	struct hb_activity activity = hb_activity_before(walk->activities, lane, time_ns);

	return hb_activity_charge(
		walk, &activity, hb_actor_of(walk, lane),
		(struct hb_range){ hb_max(activity.since_ns, walk->profile->range.start_ns),
				   time_ns });
}

int hb_charge_copy(struct hb_walk *walk, struct hb_range range, uint32_t task)
{
	uint32_t link = walk->profile->spans.items[task].link;
	struct hb_charge charge = { .key.cause = HB_CAUSE_UNKNOWN };

	if (link != HB_NONE) {
		const struct hb_launch *launch = &walk->profile->launches.items[link];

		charge = hb_range_charge(walk, launch->lane, launch->call.start_ns + 1);
		charge.range = range;
	}
	if (charge.key.cause != HB_CAUSE_COPY) {
		charge = hb_new_charge(HB_CAUSE_COPY, HB_NO_ACTOR, range, 0);
		hb_set_op(walk, &charge, task);
	}
	return hb_walk_charge(walk, &charge);
}
