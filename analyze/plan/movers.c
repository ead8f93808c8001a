/* What is known of each thing that a plan might move. */
#include "analyze/plan/site.h"
#include "analyze/roles.h"

#include <fnmatch.h>
#include <inttypes.h>

static uint64_t id_of(enum hb_move_kind kind, uint32_t number)
{
	return (uint64_t)kind << 32 | number;
}

static struct hb_mover *find(const struct hb_site *site, uint64_t id)
{
	uint32_t index = hb_map_get(&site->mover_by_id, id);

	return index == HB_NONE ? NULL : site->movers.items[index];
}

struct hb_mover *hb_find_mover_as(const struct hb_site *site, enum hb_move_kind kind,
				  uint32_t thread)
{
	return find(site, id_of(kind, thread));
}

static bool matches(const char *pattern, const char *name, int64_t irq)
{
	return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0 ||
	       (irq != HB_UNKNOWN && strcmp(pattern, hb_label_of("irq:%" PRId64, irq).text) == 0);
}

/* @irq is HB_UNKNOWN for anything else. */
static bool is_listed_to_leave(const struct hb_site *site, const char *name, int64_t irq)
{
	HB_EACH(pattern, &site->options->left) {
		if (matches(*pattern, name, irq))
			return true;
	}
	return false;
}

static bool is_left_alone(const struct hb_site *site, const char *name, int64_t irq)
{
	bool may_move = site->options->only.nr == 0;

	HB_EACH(pattern, &site->options->only)
		may_move |= matches(*pattern, name, irq);
	return !may_move || is_listed_to_leave(site, name, irq);
}

static int add(struct hb_site *site, enum hb_move_kind kind, uint32_t number, const char *name,
	       struct hb_mover **out)
{
	HB_TRY(HB_RESERVE(&site->movers, site->movers.nr + 1));

	struct hb_mover *mover = malloc(sizeof(*mover));
	if (!mover)
		return -ENOMEM;
	*mover = (struct hb_mover){ .kind = kind,
				    .name = name,
				    .thread = HB_NONE,
				    .irq = HB_UNKNOWN,
				    .allowed = site->online,
				    .is_barred = is_left_alone(
					    site, name, kind == HB_MOVE_IRQ ? number : HB_UNKNOWN),
				    .finding = HB_NONE,
				    .move = HB_NONE };
	mover->is_fixed = mover->is_barred;
	*out = site->movers.items[site->movers.nr++] = mover;
	return hb_map_put(&site->mover_by_id, id_of(kind, number), (uint32_t)site->movers.nr - 1);
}

/* @list may be NULL. */
static void set_mask(const struct hb_site *site, struct hb_mover *mover, const char *list,
		     const struct hb_cpuset *guess)
{
	struct hb_cpuset mask = hb_cpuset_of(list);

	mask = hb_cpuset_and(&mask, &site->online);
	mover->is_assumed = hb_cpuset_is_empty(&mask);
	mover->cpus = mover->old_cpus = mover->is_assumed ? *guess : mask;
	mover->home_cpu = hb_cpuset_next(&mover->cpus, 0);
}

struct hb_trail hb_follow_thread(struct hb_site *site, uint32_t thread)
{
	struct hb_timeline *timeline = site->job->timeline;
	struct hb_trail trail = { 0 };
	int node = -1;

	if (thread >= timeline->threads.nr)
		return trail;
	HB_EACH_PIECE(piece, &timeline->threads.items[thread].states, site->window) {
		struct hb_stint stint = hb_stint_of(piece);
		int64_t spell_ns = hb_range_ns(hb_range_clip(stint.range, site->window));

		if (spell_ns <= 0 || stint.cpu == HB_UNKNOWN_CPU ||
		    !(stint.state == HB_STATE_RUNNING || hb_is_runnable(stint.state)) ||
		    !hb_cpuset_has(&site->online, stint.cpu))
			continue;
		if (!hb_cpuset_has(&trail.cpus, stint.cpu))
			site->spent_ns[stint.cpu] = 0;
		hb_cpuset_add(&trail.cpus, stint.cpu);
		site->spent_ns[stint.cpu] += spell_ns;
		trail.total_ns += spell_ns;
		trail.nr_node_changes += node >= 0 && node != site->cpus[stint.cpu].node;
		node = site->cpus[stint.cpu].node;
	}
	return trail;
}

static int load_of(const struct hb_site *site, int64_t spent_ns)
{
	return (int)(HB_FULL_LOAD * (double)spent_ns / (double)hb_range_ns(site->window));
}

/* A mask can be widened, but not beyond the cpuset. */
static void limit_to_cpuset(const struct hb_site *site, const struct hb_snapshot_thread *facts,
			    struct hb_mover *mover)
{
	const struct hb_snapshot_cgroup *group =
		facts && !facts->cpuset ? hb_snapshot_cgroup(site->trace->snapshot, facts->cgroup)
					: NULL;
	struct hb_cpuset cpuset = hb_cpuset_of(group ? group->cpus : facts ? facts->cpuset : NULL);

	if (hb_cpuset_overlap(&cpuset, &mover->allowed))
		mover->allowed = hb_cpuset_and(&cpuset, &mover->allowed);
}

static void describe_thread(struct hb_site *site, uint32_t index, struct hb_mover *mover)
{
	const struct hb_thread *thread = &site->trace->threads.items[index];
	struct hb_trail trail = hb_follow_thread(site, index);
	int64_t most_ns = 0;

	mover->thread = index;
	mover->is_fixed |= hb_is_unmovable(site->trace, index);
	mover->load = load_of(site, trail.total_ns);
	mover->nr_cpus_used = hb_cpuset_count(&trail.cpus);
	limit_to_cpuset(site, thread->inherited, mover);
	set_mask(site, mover, thread->facts ? thread->facts->cpus : NULL,
		 mover->nr_cpus_used == 1 ? &trail.cpus : &mover->allowed);
	HB_EACH_CPU(cpu, &trail.cpus) {
		if (site->spent_ns[cpu] > most_ns && hb_cpuset_has(&mover->cpus, cpu)) {
			most_ns = site->spent_ns[cpu];
			mover->home_cpu = cpu;
		}
	}
}

static void recognise_driver(const struct hb_site *site, struct hb_mover *mover)
{
	int64_t id = hb_driver_id_in(mover->name);

	if (id == HB_UNKNOWN)
		return;
	mover->role = HB_AS_DRIVER;
	mover->is_leaf = true;
	mover->device_cpus = hb_cpus_by_driver_id(site, id);
}

int hb_thread_mover(struct hb_site *site, uint32_t thread, struct hb_mover **out)
{
	*out = hb_find_mover(site, thread);
	if (*out)
		return 0;
	HB_TRY(add(site, HB_MOVE_THREAD, thread, hb_thread_name(site->trace, thread), out));
	describe_thread(site, thread, *out);
	recognise_driver(site, *out);
	return 0;
}

uint32_t hb_leader_of(const struct hb_site *site, int32_t pid)
{
	return pid > 0 ? hb_map_get(&site->trace->thread_by_tid, (uint32_t)pid) : HB_NONE;
}

/* Returns the load of all its threads, or -1 if they differ in their masks or are left alone. */
static int load_of_uniform_process(struct hb_site *site, uint32_t leader)
{
	const struct hb_thread *threads = site->trace->threads.items;
	int64_t spent_ns = 0;

	HB_EACH_LISTED(i, &site->processes, (uint32_t)threads[leader].pid) {
		const struct hb_snapshot_thread *facts = threads[i].facts;

		/* Equal strings of one snapshot have one address. */
		if ((facts &&
		     (!threads[leader].facts || facts->cpus != threads[leader].facts->cpus)) ||
		    is_listed_to_leave(site, hb_thread_name(site->trace, i), HB_UNKNOWN))
			return -1;
		spent_ns += hb_follow_thread(site, i).total_ns;
	}
	return load_of(site, spent_ns);
}

int hb_outsider_mover(struct hb_site *site, uint32_t thread, struct hb_mover **out)
{
	uint32_t leader = hb_leader_of(site, site->trace->threads.items[thread].pid);

	HB_TRY(hb_thread_mover(site, thread, out));
	if (leader == HB_NONE || (*out)->rank || (*out)->is_fixed || (*out)->is_assumed ||
	    (*out)->role == HB_AS_DRIVER || hb_is_kernel_thread(site->trace, thread))
		return 0;

	struct hb_mover *process = find(site, id_of(HB_MOVE_PROCESS, leader));
	if (!process) {
		const char *name = hb_thread_name(site->trace, leader);

		(*out)->is_fixed = (*out)->is_barred = is_listed_to_leave(site, name, HB_UNKNOWN);
		if (hb_map_get(&site->is_mixed_process, leader) != HB_NONE ||
		    is_left_alone(site, name, HB_UNKNOWN))
			return 0;

		int load = load_of_uniform_process(site, leader);
		if (load < 0)
			return hb_map_put(&site->is_mixed_process, leader, true);
		HB_TRY(add(site, HB_MOVE_PROCESS, leader, name, &process));
		describe_thread(site, leader, process);
		process->load = load;
	}
	*out = process;
	return 0;
}

int hb_irq_mover(struct hb_site *site, int64_t irq, const char *name, struct hb_mover **out)
{
	const struct hb_snapshot *snapshot = site->trace->snapshot;
	const struct hb_snapshot_irq *facts = NULL;

	*out = find(site, id_of(HB_MOVE_IRQ, (uint32_t)irq));
	if (*out)
		return 0;
	for (size_t i = 0; snapshot && !facts && i < snapshot->irqs.nr; i++)
		facts = snapshot->irqs.items[i].irq == irq ? &snapshot->irqs.items[i] : NULL;
	HB_TRY(add(site, HB_MOVE_IRQ, (uint32_t)irq, facts && facts->name ? facts->name : name,
		   out));

	struct hb_mover *mover = *out;
	mover->irq = irq;
	mover->irq_facts = facts;
	mover->is_leaf = true;
	mover->is_fixed |= (facts && facts->is_unmovable) || hb_is_managed_irq(mover->name);
	set_mask(site, mover, facts ? facts->cpus : NULL, &site->online);
	if ((facts && facts->accelerator) || hb_is_driver_irq(mover->name))
		mover->role = HB_AS_DRIVER;
	if (facts && facts->accelerator)
		mover->device_cpus = hb_cpus_by_address(site, facts->accelerator);
	return 0;
}

int hb_workqueue_mover(struct hb_site *site, const char *name, struct hb_mover **out)
{
	const struct hb_snapshot *snapshot = site->trace->snapshot;
	const char *cpus = NULL;
	hb_name id;

	HB_TRY(hb_names_add(&site->plan->strings, name, &id));
	*out = find(site, id_of(HB_MOVE_WORKQUEUE, id));
	if (*out)
		return 0;
	HB_TRY(add(site, HB_MOVE_WORKQUEUE, id, name, out));
	for (size_t i = 0; snapshot && i < snapshot->workqueues.nr; i++) {
		const struct hb_snapshot_workqueue *queue = &snapshot->workqueues.items[i];

		if (queue->name && strcmp(queue->name, name) == 0)
			cpus = queue->cpus;
	}
	set_mask(site, *out, cpus, &site->online);
	recognise_driver(site, *out);
	return 0;
}
