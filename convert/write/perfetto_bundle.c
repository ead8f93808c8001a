#include "convert/write/perfetto_bundle.h"

#define N HB_PF_BUNDLE_EVENTS

struct full_event {
	Pf__FtraceEvent event;
	union {
		Pf__SchedSwitch sched_switch;
		Pf__SchedWaking waking;
		Pf__SchedTask task;
		Pf__Interrupt interrupt;
		Pf__InterruptExit interrupt_exit;
	};
};

/* The columns that switches and wakings both have. */
struct columns {
	uint64_t deltas_ns[N];
	int32_t tids[N];
	int32_t prios[N];
	uint32_t names[N];
	size_t nr;
	int64_t last_ns;
};

struct hb_pf_bundler {
	struct hb_pf *pf;
	const struct hb_names *names;
	uint64_t nr_bundles;
	HB_VEC(struct name_slot {
		uint64_t bundle; /* index is valid in this one */
		uint32_t index;
	})
	slots;
	char *name_table[N];
	size_t nr_names;

	struct columns switches;
	int32_t prev_states[N];
	struct columns wakings;
	int32_t target_cpus[N];
	uint32_t flags[N];

	struct full_event full[N];
	Pf__FtraceEvent *full_pointers[N];
};

struct hb_pf_bundler *hb_pf_bundler_new(struct hb_pf *pf, const struct hb_names *names)
{
	struct hb_pf_bundler *bundler = calloc(1, sizeof(*bundler));

	if (bundler) {
		bundler->pf = pf;
		bundler->names = names;
	}
	return bundler;
}

void hb_pf_bundler_free(struct hb_pf_bundler *bundler)
{
	if (bundler)
		free(bundler->slots.items);
	free(bundler);
}

static char *text_of(const struct hb_pf_bundler *bundler, hb_name name)
{
	return (char *)hb_names_text(bundler->names, name);
}

static void add_compact(struct hb_pf_bundler *bundler, struct columns *columns,
			const struct hb_pf_ftrace_event *event)
{
	struct name_slot *slot = &bundler->slots.items[event->name];

	if (slot->bundle != bundler->nr_bundles) {
		*slot = (struct name_slot){ bundler->nr_bundles, (uint32_t)bundler->nr_names };
		bundler->name_table[bundler->nr_names++] = text_of(bundler, event->name);
	}
	columns->deltas_ns[columns->nr] = (uint64_t)(event->time_ns - columns->last_ns);
	columns->tids[columns->nr] = event->id;
	columns->prios[columns->nr] = event->prio;
	columns->names[columns->nr++] = slot->index;
	columns->last_ns = event->time_ns;
}

static void fill_task_event(const struct hb_pf_bundler *bundler,
			    const struct hb_pf_ftrace_event *event, struct full_event *full)
{
	char *name = text_of(bundler, event->name);

	if (event->kind == HB_PF_SWITCH) {
		pf__sched_switch__init(&full->sched_switch);
		full->sched_switch.prev_comm = text_of(bundler, event->prev_name);
		full->sched_switch.prev_pid = event->current_tid;
		full->sched_switch.prev_prio = event->prev_prio;
		full->sched_switch.prev_state = event->prev_state;
		full->sched_switch.next_comm = name;
		full->sched_switch.next_pid = event->id;
		full->sched_switch.next_prio = event->prio;
		full->event.sched_switch = &full->sched_switch;
	} else if (event->kind == HB_PF_WAKING) {
		pf__sched_waking__init(&full->waking);
		full->waking.comm = name;
		full->waking.pid = event->id;
		full->waking.prio = event->prio;
		full->waking.target_cpu = event->to_cpu;
		full->event.sched_waking = &full->waking;
	} else {
		bool migrates = event->kind == HB_PF_MIGRATE;

		pf__sched_task__init(&full->task);
		full->task.comm = name;
		full->task.pid = event->id;
		full->task.prio = event->prio;
		full->task.has_orig_cpu = full->task.has_dest_cpu = migrates;
		full->task.orig_cpu = event->from_cpu;
		full->task.dest_cpu = event->to_cpu;
		*(migrates ? &full->event.sched_migrate_task : &full->event.sched_process_free) =
			&full->task;
	}
}

static void fill_interrupt_event(const struct hb_pf_bundler *bundler,
				 const struct hb_pf_ftrace_event *event, struct full_event *full)
{
	if (event->kind == HB_PF_IRQ_EXIT) {
		pf__interrupt_exit__init(&full->interrupt_exit);
		full->interrupt_exit.number = event->id;
		full->interrupt_exit.handled = 1;
		full->event.irq_handler_exit = &full->interrupt_exit;
		return;
	}
	pf__interrupt__init(&full->interrupt);
	full->interrupt.number = event->id;
	if (event->kind == HB_PF_IRQ_ENTRY) {
		full->interrupt.name = text_of(bundler, event->name);
		full->event.irq_handler_entry = &full->interrupt;
	} else if (event->kind == HB_PF_SOFTIRQ_ENTRY) {
		full->event.softirq_entry = &full->interrupt;
	} else {
		full->event.softirq_exit = &full->interrupt;
	}
}

static void describe_compact(struct hb_pf_bundler *bundler, Pf__CompactSched *compact)
{
	compact->intern_table = bundler->name_table;
	compact->n_intern_table = bundler->nr_names;

	compact->switch_timestamp = bundler->switches.deltas_ns;
	compact->switch_next_pid = bundler->switches.tids;
	compact->switch_next_prio = bundler->switches.prios;
	compact->switch_next_comm_index = bundler->switches.names;
	compact->switch_prev_state = bundler->prev_states;
	compact->n_switch_timestamp = compact->n_switch_next_pid = bundler->switches.nr;
	compact->n_switch_next_prio = compact->n_switch_next_comm_index = bundler->switches.nr;
	compact->n_switch_prev_state = bundler->switches.nr;

	compact->waking_timestamp = bundler->wakings.deltas_ns;
	compact->waking_pid = bundler->wakings.tids;
	compact->waking_prio = bundler->wakings.prios;
	compact->waking_comm_index = bundler->wakings.names;
	compact->waking_target_cpu = bundler->target_cpus;
	compact->waking_common_flags = bundler->flags;
	compact->n_waking_timestamp = compact->n_waking_pid = bundler->wakings.nr;
	compact->n_waking_prio = compact->n_waking_comm_index = bundler->wakings.nr;
	compact->n_waking_target_cpu = compact->n_waking_common_flags = bundler->wakings.nr;
}

int hb_pf_bundle(struct hb_pf_bundler *bundler, int cpu, const struct hb_pf_ftrace_event *events,
		 size_t nr_events, bool lost_events)
{
	Pf__TracePacket packet = PF__TRACE_PACKET__INIT;
	Pf__FtraceBundle bundle = PF__FTRACE_BUNDLE__INIT;
	Pf__CompactSched compact = PF__COMPACT_SCHED__INIT;

	HB_TRY(HB_EXTEND(&bundler->slots, bundler->names->texts.nr + 1));
	bundler->nr_bundles++;
	bundler->nr_names = bundler->switches.nr = bundler->wakings.nr = 0;
	bundler->switches.last_ns = bundler->wakings.last_ns = 0;

	for (size_t i = 0; i < nr_events; i++) {
		const struct hb_pf_ftrace_event *event = &events[i];

		if (event->kind == HB_PF_COMPACT_SWITCH) {
			bundler->prev_states[bundler->switches.nr] = event->prev_state;
			add_compact(bundler, &bundler->switches, event);
		} else if (event->kind == HB_PF_COMPACT_WAKING) {
			bundler->target_cpus[bundler->wakings.nr] = event->to_cpu;
			bundler->flags[bundler->wakings.nr] = event->flags;
			add_compact(bundler, &bundler->wakings, event);
		} else {
			struct full_event *full = &bundler->full[bundle.n_event];

			pf__ftrace_event__init(&full->event);
			full->event.timestamp = (uint64_t)event->time_ns;
			full->event.pid = (uint32_t)event->current_tid;
			(event->kind < HB_PF_IRQ_ENTRY ? fill_task_event : fill_interrupt_event)(
				bundler, event, full);
			bundler->full_pointers[bundle.n_event++] = &full->event;
		}
	}

	describe_compact(bundler, &compact);
	bundle.cpu = (uint32_t)cpu;
	bundle.event = bundler->full_pointers;
	bundle.compact_sched = bundler->nr_names > 0 ? &compact : NULL;
	bundle.has_lost_events = bundle.lost_events = lost_events;
	packet.ftrace_events = &bundle;
	return hb_pf_packet(bundler->pf, &packet);
}
