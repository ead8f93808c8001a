/*
 * Links each task to the call that launched it, and follows that call back through the threads
 * that handed the work on. XProf ties many other events together too (allocations, transfers,
 * callbacks); only those on the way to a launch become enqueues and dequeues.
 */
#include "convert/read/xprof_import.h"

enum id_space {
	CONTEXT,
	CORRELATION,
	RUN,
};

/* A host span that others refer to. */
struct source {
	uint64_t key;
	int64_t start_ns;
	uint32_t span;
};

struct thread_links {
	uint32_t producer; /* of a consumer whose work came from another thread */
	uint32_t taken_in; /* the innermost such consumer around it, or else the outermost span */
};

struct linker {
	struct hb_xprof_import *import;
	struct hb_profile *profile;
	struct hb_span *spans;
	HB_VEC(uint32_t) ties; /* by span */
	HB_VEC(struct thread_links) links;
	HB_VEC(struct source) sources; /* by key, then start */
	struct hb_map launch_by_call;
	HB_VEC(struct hb_flow) arrows; /* by launch: from its call to its first task */
	size_t nr_orphans;
};

static uint64_t key_of(enum id_space space, int64_t id, int64_t scope)
{
	return hb_hash_u64(hb_hash_u64(hb_hash_u64((uint64_t)id) + (uint64_t)scope) + space);
}

static const struct hb_xprof_ties *ties_of(const struct linker *linker, uint32_t span)
{
	static const struct hb_xprof_ties none = { HB_UNKNOWN, HB_UNKNOWN, HB_UNKNOWN, HB_UNKNOWN,
						   HB_UNKNOWN };
	uint32_t index = linker->ties.items[span];

	return index == HB_NONE ? &none : &linker->import->ties.items[index];
}

/* An event that consumes and produces has two spans: the inner one produces. */
static bool is_inner_twin(const struct linker *linker, uint32_t span)
{
	uint32_t parent = linker->import->parents[span];

	return parent != HB_NONE && linker->ties.items[parent] == linker->ties.items[span];
}

static bool is_on_host(const struct linker *linker, uint32_t span)
{
	return linker->profile->lanes.items[linker->spans[span].lane].kind == HB_LANE_THREAD;
}

static int add_source(struct linker *linker, uint32_t span, uint64_t key)
{
	return HB_PUSH(&linker->sources,
		       (struct source){ key, linker->spans[span].start_ns, span });
}

static int add_sources(struct linker *linker, uint32_t span)
{
	const struct hb_xprof_ties *ties = ties_of(linker, span);

	if (ties->produces != HB_UNKNOWN &&
	    (ties->consumes == HB_UNKNOWN || is_inner_twin(linker, span)))
		HB_TRY(add_source(linker, span, key_of(CONTEXT, ties->produces, 0)));
	if (ties->correlation_id != HB_UNKNOWN)
		HB_TRY(add_source(linker, span, key_of(CORRELATION, ties->correlation_id, 0)));
	/* The callbacks at the end of a run have its id too. */
	if (ties->run_id != HB_UNKNOWN && ties->device_ordinal != HB_UNKNOWN &&
	    hb_starts_with(hb_span_name(linker->profile, span), "DoEnqueue"))
		HB_TRY(add_source(linker, span, key_of(RUN, ties->run_id, ties->device_ordinal)));
	return 0;
}

static int compare_sources(const void *left, const void *right)
{
	const struct source *a = left;
	const struct source *b = right;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	return hb_compare(a->start_ns, b->start_ns);
}

/*
 * Ids repeat, so this is the last source that began before @span. A device's clock can be a little
 * off, so a span there falls back on the first source.
 */
static uint32_t source_of(const struct linker *linker, uint32_t span, uint64_t key)
{
	const struct source wanted = { key, linker->spans[span].start_ns, span };
	const struct source *sources = linker->sources.items;
	size_t nr_before =
		HB_COUNT_BEFORE(linker->sources.nr, i, compare_sources(&sources[i], &wanted) < 0);

	if (nr_before > 0 && sources[nr_before - 1].key == key)
		return sources[nr_before - 1].span;
	if (nr_before < linker->sources.nr && sources[nr_before].key == key &&
	    !is_on_host(linker, span))
		return sources[nr_before].span;
	return HB_NONE;
}

static void find_producer(struct linker *linker, uint32_t span)
{
	struct thread_links *own = &linker->links.items[span];
	uint32_t parent = linker->import->parents[span];
	int64_t consumes = ties_of(linker, span)->consumes;

	own->producer = HB_NONE;
	if (consumes != HB_UNKNOWN && !is_inner_twin(linker, span)) {
		uint32_t producer = source_of(linker, span, key_of(CONTEXT, consumes, 0));

		if (producer != HB_NONE && linker->spans[producer].lane != linker->spans[span].lane)
			own->producer = producer;
	}
	own->taken_in = own->producer != HB_NONE || parent == HB_NONE
				? span
				: linker->links.items[parent].taken_in;
}

static int add_arrow(struct linker *linker, uint32_t from, uint32_t to)
{
	const struct hb_span *start = &linker->spans[from];

	if (!linker->import->for_drawing)
		return 0;
	return HB_PUSH(&linker->profile->flows,
		       (struct hb_flow){ from, to, start->lane, start->start_ns });
}

/* Marks the hand-overs that led to @span. */
static int link_queues(struct linker *linker, uint32_t span)
{
	for (;;) {
		uint32_t taken_in = linker->links.items[span].taken_in;
		uint32_t producer = linker->links.items[taken_in].producer;
		struct hb_span *dequeue = &linker->spans[taken_in];

		/*
		 * The runtime's code with nothing around it is a pool thread's job, from a producer
		 * that the file lacks. With no link, the wait before it is unknown and not the
		 * pool's.
		 */
		if (dequeue->kind == HB_SPAN_DEQUEUE ||
		    (producer == HB_NONE && (taken_in == span || dequeue->kind != HB_SPAN_API)))
			return 0;
		dequeue->kind = HB_SPAN_DEQUEUE;
		dequeue->link = producer;
		linker->profile->lanes.items[dequeue->lane].dequeues = true;
		if (producer == HB_NONE) {
			linker->nr_orphans++;
			return 0;
		}
		linker->spans[producer].kind = HB_SPAN_ENQUEUE;
		linker->profile->lanes.items[linker->spans[producer].lane].enqueues = true;
		HB_TRY(add_arrow(linker, producer, taken_in));
		span = producer;
	}
}

/* The tasks of a module or a CUDA graph share a launch. All but the first are in_graph. */
static int link_task(struct linker *linker, uint32_t task, uint32_t call)
{
	struct hb_profile *profile = linker->profile;
	struct hb_span *spans = linker->spans;

	if (call == HB_NONE)
		return 0;
	spans[task].link = hb_map_get(&linker->launch_by_call, call);
	if (spans[task].link != HB_NONE) {
		uint32_t *first = &linker->arrows.items[spans[task].link].to;
		bool is_first = spans[task].start_ns < spans[*first].start_ns;

		spans[is_first ? *first : task].in_graph = true;
		*first = is_first ? task : *first;
		return 0;
	}

	struct hb_launch launch = { { spans[call].start_ns, spans[call].end_ns },
				    spans[call].lane };
	spans[task].link = (uint32_t)profile->launches.nr;
	profile->lanes.items[launch.lane].launches = true;
	HB_TRY(HB_PUSH(&profile->launches, launch));
	HB_TRY(HB_PUSH(&linker->arrows, (struct hb_flow){ .from = call, .to = task }));
	HB_TRY(hb_map_put(&linker->launch_by_call, call, spans[task].link));
	return link_queues(linker, call);
}

static int link_stream(struct linker *linker, const struct hb_lane *lane)
{
	for (uint32_t i = lane->first_span; i < lane->first_span + lane->nr_spans; i++) {
		int64_t id = ties_of(linker, i)->correlation_id;

		if (id != HB_UNKNOWN && hb_span_is_task(&linker->spans[i]))
			HB_TRY(link_task(linker, i,
					 source_of(linker, i, key_of(CORRELATION, id, 0))));
	}
	return 0;
}

/* JSON has no contexts, only the run's id. */
static uint32_t call_of_module(const struct linker *linker, uint32_t module, int64_t device_id)
{
	const struct hb_xprof_ties *ties = ties_of(linker, module);

	if (ties->consumes != HB_UNKNOWN)
		return source_of(linker, module, key_of(CONTEXT, ties->consumes, 0));
	return source_of(linker, module, key_of(RUN, ties->run_id, device_id));
}

/* The host launches only modules. An op belongs to the last one that began, if that still runs. */
static int link_ops(struct linker *linker, const struct hb_lane *ops, const struct hb_lane *modules)
{
	struct hb_span *spans = linker->spans;
	int64_t device_id = linker->profile->devices.items[ops->device].id;
	uint32_t next = modules->first_span;
	uint32_t current = HB_NONE;
	uint32_t call = HB_NONE;

	for (uint32_t i = ops->first_span; i < ops->first_span + ops->nr_spans; i++) {
		while (next < modules->first_span + modules->nr_spans &&
		       spans[next].start_ns <= spans[i].start_ns)
			next++;
		if (!hb_span_is_task(&spans[i]) || next == modules->first_span ||
		    spans[next - 1].end_ns < spans[i].start_ns)
			continue;
		spans[i].in_graph = current == next - 1;
		if (current != next - 1)
			call = call_of_module(linker, next - 1, device_id);
		current = next - 1;
		HB_TRY(link_task(linker, i, call));
	}
	return 0;
}

static int link_lane(struct linker *linker, const struct hb_lane *lane)
{
	if (!hb_xprof_is_op_lane(linker->import, lane))
		return lane->kind == HB_LANE_STREAM ? link_stream(linker, lane) : 0;
	HB_EACH(other, &linker->profile->lanes) {
		if (other->device == lane->device && !other->group &&
		    strcmp(hb_xprof_text(linker->import, other->name), "XLA Modules") == 0)
			return link_ops(linker, lane, other);
	}
	return 0;
}

static int link_all(struct linker *linker)
{
	struct hb_profile *profile = linker->profile;

	HB_TRY(HB_EXTEND(&linker->ties, profile->spans.nr));
	HB_TRY(HB_EXTEND(&linker->links, profile->spans.nr));
	for (uint32_t i = 0; i < profile->spans.nr; i++) {
		linker->ties.items[i] = linker->spans[i].link;
		linker->spans[i].link = HB_NONE;
		if (is_on_host(linker, i))
			HB_TRY(add_sources(linker, i));
	}
	HB_SORT(&linker->sources, compare_sources);
	for (uint32_t i = 0; i < profile->spans.nr; i++) {
		if (is_on_host(linker, i))
			find_producer(linker, i);
	}
	HB_EACH(lane, &profile->lanes)
		HB_TRY(link_lane(linker, lane));
	HB_EACH(arrow, &linker->arrows)
		HB_TRY(add_arrow(linker, arrow->from, arrow->to));

	/* In an XSpace the few orphans were queued before the profile began. */
	if (linker->nr_orphans > 0 && linker->import->is_json)
		hb_warn(linker->import->warnings,
			"%s: does not say which thread queued the work that was launched, so a "
			"wait for it counts as unknown; give the run's *.xplane.pb, which does",
			profile->path);
	return 0;
}

int hb_xprof_link(struct hb_xprof_import *import)
{
	struct linker linker = {
		.import = import,
		.profile = import->profile,
		.spans = import->profile->spans.items,
	};
	int status = link_all(&linker);

	free(linker.ties.items);
	free(linker.links.items);
	free(linker.sources.items);
	free(linker.arrows.items);
	hb_map_free(&linker.launch_by_call);
	return status;
}
