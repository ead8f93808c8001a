#include "convert/write/perfetto_spans.h"

enum edge {
	STARTS_FLOW,
	ENDS_FLOW
};

struct flow_end {
	uint32_t span;
	enum edge edge;
	uint64_t id;
};

/* An end closes the innermost open slice, so each track takes only spans that nest. */
struct layer {
	uint64_t track;
	HB_VEC(uint32_t) open;
};

struct writer {
	struct hb_pf *pf;
	const struct hb_profile *profile;
	const struct hb_pf_lane *lanes;
	HB_VEC(struct flow_end) ends; /* by span, then edge */
	HB_VEC(uint64_t) ids;	      /* of the ends, in their order */
	HB_VEC(struct layer) layers;  /* of the current lane */
	size_t nr_reversed_flows;
};

static int compare_ends(const void *left, const void *right)
{
	const struct flow_end *a = left;
	const struct flow_end *b = right;

	return a->span != b->span ? hb_compare(a->span, b->span) : hb_compare(a->edge, b->edge);
}

static int add_flow(struct writer *writer, const struct hb_flow *flow)
{
	const struct hb_span *spans = writer->profile->spans.items;
	int64_t from_ns = flow->from == HB_NONE ? flow->from_ns : spans[flow->from].start_ns;
	uint64_t id = ++writer->pf->nr_flows;
	/* An arrow that ends before it starts would vanish. With two starts it points backwards. */
	enum edge edge = spans[flow->to].start_ns > from_ns ? ENDS_FLOW : STARTS_FLOW;

	writer->nr_reversed_flows += spans[flow->to].start_ns < from_ns;
	HB_TRY(HB_PUSH(&writer->ends, (struct flow_end){ flow->to, edge, id }));
	if (flow->from != HB_NONE)
		return HB_PUSH(&writer->ends, (struct flow_end){ flow->from, STARTS_FLOW, id });
	return hb_pf_event(writer->pf,
			   &(struct hb_pf_event){ .type = HB_PF_INSTANT,
						  .track = writer->lanes[flow->from_lane].track,
						  .time_ns = from_ns,
						  .name = "launch",
						  .flows = &id,
						  .nr_flows = 1 });
}

static int index_flows(struct writer *writer)
{
	HB_EACH(flow, &writer->profile->flows)
		HB_TRY(add_flow(writer, flow));
	HB_SORT(&writer->ends, compare_ends);
	HB_EACH(end, &writer->ends)
		HB_TRY(HB_PUSH(&writer->ids, end->id));
	return 0;
}

/* The ids of the flows that a span starts, or ends. */
static uint64_t *flows_at(const struct writer *writer, uint32_t span, enum edge edge, size_t *count)
{
	const struct flow_end wanted = { span, edge, 0 };
	size_t low = 0;
	size_t high = writer->ends.nr;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_ends(&writer->ends.items[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (*count = 0; low + *count < writer->ends.nr &&
			 compare_ends(&writer->ends.items[low + *count], &wanted) == 0;)
		(*count)++;
	return *count ? &writer->ids.items[low] : NULL;
}

static int begin(struct writer *writer, struct layer *layer, uint32_t index)
{
	const struct hb_profile *profile = writer->profile;
	const struct hb_span *span = &profile->spans.items[index];
	struct hb_pf_arg args[HB_PF_MAX_ARGS];
	struct hb_pf_event event = {
		.type = HB_PF_BEGIN,
		.track = layer->track,
		.time_ns = span->start_ns,
		.name = hb_span_name(profile, index),
		.args = args,
	};

	for (uint32_t i = span->args;
	     i != HB_NONE && profile->args.items[i].key && event.nr_args < HB_PF_MAX_ARGS; i++)
		args[event.nr_args++] = (struct hb_pf_arg){
			hb_names_text(&profile->names, profile->args.items[i].key),
			hb_names_text(&profile->names, profile->args.items[i].value),
		};
	event.flows = flows_at(writer, index, STARTS_FLOW, &event.nr_flows);
	event.ending_flows = flows_at(writer, index, ENDS_FLOW, &event.nr_ending_flows);
	HB_TRY(HB_PUSH(&layer->open, index));
	return hb_pf_event(writer->pf, &event);
}

static int end_until(struct writer *writer, struct layer *layer, int64_t time_ns)
{
	while (layer->open.nr > 0) {
		uint32_t index = *HB_LAST(&layer->open);
		struct hb_pf_event event = {
			.type = HB_PF_END,
			.track = layer->track,
			.time_ns = writer->profile->spans.items[index].end_ns,
		};

		if (event.time_ns > time_ns)
			break;
		HB_TRY(hb_pf_event(writer->pf, &event));
		layer->open.nr--;
	}
	return 0;
}

static int place(struct writer *writer, const struct hb_pf_lane *lane, uint32_t index)
{
	const struct hb_span *spans = writer->profile->spans.items;
	struct layer fresh = { .track = lane->track };

	HB_EACH(layer, &writer->layers) {
		HB_TRY(end_until(writer, layer, spans[index].start_ns));
		if (layer->open.nr == 0 ||
		    spans[*HB_LAST(&layer->open)].end_ns >= spans[index].end_ns)
			return begin(writer, layer, index);
	}
	if (writer->layers.nr > 0)
		HB_TRY(hb_pf_child_track(writer->pf, lane->overflow_parent, lane->overflow_name,
					 &fresh.track));
	HB_TRY(HB_PUSH(&writer->layers, fresh));
	return begin(writer, HB_LAST(&writer->layers), index);
}

static void drop_layers(struct writer *writer)
{
	HB_EACH(layer, &writer->layers)
		free(layer->open.items);
	HB_VEC_FREE(&writer->layers);
}

static int write_lanes(struct writer *writer)
{
	HB_TRY(index_flows(writer));
	for (size_t i = 0; i < writer->profile->lanes.nr; i++) {
		const struct hb_lane *lane = &writer->profile->lanes.items[i];

		for (uint32_t n = 0; n < lane->nr_spans; n++)
			HB_TRY(place(writer, &writer->lanes[i], lane->first_span + n));
		HB_EACH(layer, &writer->layers)
			HB_TRY(end_until(writer, layer, INT64_MAX));
		drop_layers(writer);
	}
	return 0;
}

int hb_pf_write_spans(struct hb_pf *pf, const struct hb_profile *profile,
		      const struct hb_pf_lane *lanes, struct hb_warnings *warnings)
{
	struct writer writer = { .pf = pf, .profile = profile, .lanes = lanes };
	int status = write_lanes(&writer);

	if (writer.nr_reversed_flows > 0)
		hb_warn(warnings,
			"%s: %zu arrows point backwards: by the device's clock, those tasks began "
			"before their launch",
			profile->path, writer.nr_reversed_flows);
	drop_layers(&writer);
	free(writer.ends.items);
	free(writer.ids.items);
	return status;
}
