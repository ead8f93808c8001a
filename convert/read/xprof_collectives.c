/* Says which of XLA's collectives each op belongs to, with its size and its group. */
#include "convert/read/xprof_import.h"

#include <inttypes.h>

/* Its place in the import's instructions. */
static int add_instruction(struct hb_xprof_hlo *hlo, const struct hb_hlo_op *op, uint32_t *out)
{
	*out = (uint32_t)hlo->ops.nr;
	return HB_PUSH(&hlo->ops, *op);
}

int hb_xprof_add_hlo_text(struct hb_xprof_import *import, struct hb_str text, uint32_t *out)
{
	struct hb_hlo_op op;
	int status = hb_hlo_parse_text(&import->profile->names, text, &op);

	*out = HB_NONE;
	return status <= 0 ? status : add_instruction(&import->hlo, &op, out);
}

static uint64_t key_of(uint64_t scope, uint64_t id)
{
	return hb_hash_u64(hb_hash_u64(scope) + 1) ^ id;
}

struct module {
	struct hb_xprof_hlo *hlo;
	uint64_t program_id;
};

static int keep_instruction(void *self, const struct hb_hlo_op *op)
{
	struct module *module = self;
	uint32_t index;

	HB_TRY(add_instruction(module->hlo, op, &index));
	return hb_map_put(&module->hlo->op_by_program, key_of(module->program_id, op->name), index);
}

/* A run finds its module by the number in "NAME(PROGRAM_ID)", whatever the entry's own id. */
static uint64_t id_in_name(struct hb_str name, uint64_t otherwise)
{
	const char *open = name.len > 0 ? memrchr(name.text, '(', name.len) : NULL;

	if (!open)
		return otherwise;

	int len = (int)hb_min(name.text + name.len - open - 1, 24);
	return strtoull(hb_label_of("%.*s", len, open + 1).text, NULL, 10) ?: otherwise;
}

int hb_xprof_add_hlo_module(struct hb_xprof_import *import, struct hb_str name, uint64_t program_id,
			    struct hb_str proto)
{
	struct module module = { &import->hlo, id_in_name(name, program_id) };
	int status = hb_hlo_parse_module(&import->profile->names, proto, keep_instruction, &module);

	if (status != -EBADMSG)
		return status;
	hb_warn(import->warnings,
		"%s: the HLO of '%.*s' is damaged, so its collectives are read from their text",
		import->profile->path, (int)hb_min((int64_t)name.len, 64), name.text);
	return 0;
}

void hb_xprof_hlo_free(struct hb_xprof_hlo *hlo)
{
	free(hlo->ops.items);
	free(hlo->sightings.items);
	hb_map_free(&hlo->op_by_program);
}

struct describer {
	struct hb_xprof_import *import;
	struct hb_profile *profile;
	struct hb_map sighting_by_span;

	/* Of one device. The maps give the latest entry that began a collective. */
	uint32_t device;
	uint32_t module_lane; /* or HB_NONE */
	struct hb_map start_by_op;
	struct hb_map start_by_channel;
	struct hb_map send_by_rendezvous;
	bool is_multislice;
};

static uint64_t span_key(int64_t device_id, int64_t start_ns, hb_name name)
{
	return key_of(key_of((uint64_t)device_id, name), (uint64_t)start_ns);
}

static int index_sightings(struct describer *describer)
{
	struct hb_xprof_import *import = describer->import;

	for (uint32_t i = 0; i < import->hlo.sightings.nr; i++) {
		const struct hb_xprof_sighting *seen = &import->hlo.sightings.items[i];
		int64_t id = HB_UNKNOWN;
		enum hb_xprof_plane plane = hb_xprof_plane_of(
			hb_xprof_text(import, import->rows.items[seen->row].plane), &id);

		if (plane == HB_XPROF_TPU || plane == HB_XPROF_GPU)
			HB_TRY(hb_map_put(&describer->sighting_by_span,
					  span_key(id, seen->start_ns, seen->name), i));
	}
	HB_EACH(op, &import->hlo.ops)
		describer->is_multislice |= op->transfer_type != HB_NO_NAME;
	return 0;
}

static void turn_to_device(struct describer *describer, uint32_t device)
{
	const struct hb_profile *profile = describer->profile;

	describer->device = device;
	describer->module_lane = HB_NONE;
	for (uint32_t i = 0; i < profile->lanes.nr; i++) {
		const struct hb_lane *lane = &profile->lanes.items[i];

		if (lane->device == device && !lane->group &&
		    strcmp(hb_xprof_text(describer->import, lane->name), "XLA Modules") == 0)
			describer->module_lane = i;
	}
	hb_map_free(&describer->start_by_op);
	hb_map_free(&describer->start_by_channel);
	hb_map_free(&describer->send_by_rendezvous);
}

/* On a TPU an op lies inside a span called "NAME(PROGRAM_ID)". */
static int find_module(struct describer *describer, const struct hb_span *op,
		       struct hb_xprof_source *source)
{
	struct hb_profile *profile = describer->profile;

	if (source->module || describer->module_lane == HB_NONE)
		return 0;

	uint32_t after = hb_lane_seek(profile, describer->module_lane, op->start_ns + 1);
	if (after == profile->lanes.items[describer->module_lane].first_span ||
	    profile->spans.items[after - 1].end_ns < op->start_ns)
		return 0;

	const char *name = hb_span_name(profile, after - 1);
	const char *id = strrchr(name, '(');

	if (id)
		source->program_id = strtoull(id + 1, NULL, 10);
	return hb_names_intern(&profile->names, name, id ? (size_t)(id - name) : strlen(name),
			       &source->module);
}

/* The module's own word, as XProf takes it, or else the op's text. */
static bool find_op(const struct hb_xprof_hlo *hlo, const struct hb_xprof_source *source,
		    struct hb_hlo_op *op)
{
	uint32_t index = hb_map_get(&hlo->op_by_program, key_of(source->program_id, source->op));

	if (index == HB_NONE && source->text == HB_NONE)
		return false;
	*op = hlo->ops.items[index == HB_NONE ? source->text : index];
	if (op->nr_groups == HB_UNKNOWN && source->text != HB_NONE) {
		op->nr_groups = hlo->ops.items[source->text].nr_groups;
		op->group_size = hlo->ops.items[source->text].group_size;
		op->groups_hash = hlo->ops.items[source->text].groups_hash;
	}
	if (op->rendezvous || op->is_host_transfer) {
		op->is_host_transfer = true;
		op->group_size = source->dcn_group_size;
	}
	return true;
}

/*
 * HLO numbers devices as the job's mesh does, and a profile does not say which number is whose. So
 * a device's peers are known only where one group holds everyone, and there is one slice.
 */
static int set_group(struct describer *describer, const struct hb_hlo_op *op,
		     struct hb_collective *entry)
{
	struct hb_profile *profile = describer->profile;
	struct hb_label name = hb_label_of(HB_UNNAMED_GROUP "%s of %" PRId64 " %" PRIx64,
					   op->is_host_transfer ? "slices" : "devices",
					   hb_max(op->group_size, 0), op->groups_hash);

	if (op->nr_groups == 1 && !describer->is_multislice)
		name = hb_label_of("all devices");
	HB_TRY(hb_profile_group(profile, name.text, &entry->group));
	if (op->group_size != HB_UNKNOWN)
		profile->groups.items[entry->group].size = op->group_size;
	return 0;
}

/* An op that returns at once says nothing of who was late. */
static int isolate_issues(struct hb_profile *profile)
{
	HB_EACH(entry, &profile->collectives) {
		if (entry->phase == HB_PHASE_WHOLE ||
		    (entry->phase == HB_PHASE_DONE && entry->title))
			continue;

		struct hb_label name =
			hb_label_of("device %" PRIu32 " of %" PRIx64, entry->device,
				    hb_hash_bytes(profile->path, strlen(profile->path)));
		HB_TRY(hb_profile_group(profile, name.text, &entry->group));
		profile->groups.items[entry->group].size = 1;
	}
	return 0;
}

/* A reduce-scatter's result is one member's share. */
static int64_t whole_bytes(enum hb_pattern pattern, int64_t result_bytes, int64_t group_size)
{
	return pattern == HB_PATTERN_REDUCE_SCATTER ? hb_buffer_bytes(result_bytes, group_size)
						    : result_bytes;
}

static void continue_from(const struct hb_collective *start, struct hb_collective *entry)
{
	entry->title = start->title;
	entry->module = start->module;
	entry->is_dcn = start->is_dcn;
	entry->pattern = start->pattern;
	entry->group = start->group;
	entry->bytes = start->bytes;
}

static uint64_t channel_key(const struct hb_hlo_op *op)
{
	/* Within a slice, a send and the recv beside it share a channel. */
	return key_of(op->is_host_transfer ? HB_NR_PATTERNS : op->pattern, (uint64_t)op->channel);
}

/* Returns the entry, HB_NONE if that was before the profile began, in *@out. */
static int find_start(struct describer *describer, const struct hb_hlo_op *op, hb_name module,
		      uint32_t *out)
{
	static const char fused_done[] = "async-collective-done";
	const char *name = hb_xprof_text(describer->import, op->name);
	hb_name operand = op->operand;

	*out = HB_NONE;
	if (op->channel != HB_UNKNOWN &&
	    (op->pattern == HB_PATTERN_SEND || op->pattern == HB_PATTERN_RECV))
		*out = hb_map_get(&describer->start_by_channel, channel_key(op));
	/* Compute fusions lie between these two, which have only their number in common. */
	if (hb_starts_with(name, fused_done))
		HB_TRY(hb_names_add(
			&describer->profile->names,
			hb_label_of("async-collective-start%s", name + strlen(fused_done)).text,
			&operand));
	if (*out == HB_NONE)
		*out = hb_map_get(&describer->start_by_op, key_of(module, operand));
	return 0;
}

/* Across slices, one collective runs from a send to the recv-done of the same rendezvous. */
static int join_rendezvous(struct describer *describer, const struct hb_hlo_op *op, uint32_t index)
{
	struct hb_profile *profile = describer->profile;
	struct hb_collective *entry = &profile->collectives.items[index];
	uint32_t send = hb_map_get(&describer->send_by_rendezvous, entry->title);

	entry->module = HB_NO_NAME;
	if (op->pattern == HB_PATTERN_SEND && op->phase == HB_PHASE_START)
		return hb_map_put(&describer->send_by_rendezvous, entry->title, index);
	if (send != HB_NONE)
		continue_from(&profile->collectives.items[send], entry);
	if (op->pattern != HB_PATTERN_RECV || op->phase != HB_PHASE_DONE)
		entry->phase = HB_PHASE_MIDDLE;
	else
		entry->bytes = whole_bytes(entry->pattern, op->result_bytes,
					   profile->groups.items[entry->group].size);
	return 0;
}

static enum hb_pattern dcn_pattern(const char *transfer_type)
{
	if (strcmp(transfer_type, "ONE_TO_ONE") == 0)
		return HB_PATTERN_SEND_RECV;
	return hb_starts_with(transfer_type, "RAGGED") ? HB_PATTERN_OTHER
						       : hb_pattern_of(transfer_type);
}

static int pair(struct describer *describer, const struct hb_hlo_op *op, uint32_t index)
{
	struct hb_collective *entries = describer->profile->collectives.items;
	struct hb_collective *entry = &entries[index];
	hb_name module = entry->module;
	uint32_t start = index;

	entry->phase = op->phase;
	if (op->is_host_transfer) {
		entry->is_dcn = true;
		entry->title = op->rendezvous;
		entry->pattern = dcn_pattern(hb_xprof_text(describer->import, op->transfer_type));
		entry->bytes = HB_UNKNOWN;
	}
	if (op->phase != HB_PHASE_START && !op->rendezvous) {
		HB_TRY(find_start(describer, op, module, &start));
		entry->title = HB_NO_NAME;
		if (start == HB_NONE)
			return 0;
		continue_from(&entries[start], entry);
	}
	HB_TRY(hb_map_put(&describer->start_by_op, key_of(module, op->name), start));
	if (start == index && op->channel != HB_UNKNOWN)
		HB_TRY(hb_map_put(&describer->start_by_channel, channel_key(op), start));
	return entry->is_dcn ? join_rendezvous(describer, op, index) : 0;
}

static struct hb_xprof_source source_of(const struct describer *describer,
					const struct hb_span *span)
{
	const struct hb_profile *profile = describer->profile;
	uint32_t index = hb_map_get(&describer->sighting_by_span,
				    span_key(profile->devices.items[describer->device].id,
					     span->start_ns + profile->file_offset_ns, span->name));

	return index == HB_NONE ? HB_XPROF_NO_SOURCE
				: describer->import->hlo.sightings.items[index].source;
}

/* Without its instruction, half of a pair must not pass for a whole collective. */
static void describe_by_name(struct describer *describer, struct hb_collective *entry)
{
	struct hb_str name = hb_str_of(hb_xprof_text(describer->import, entry->name));

	entry->phase =
		hb_hlo_op_of(name, (struct hb_str){ name.text, strcspn(name.text, ".") }).phase;
	if (entry->phase != HB_PHASE_WHOLE) {
		entry->phase = HB_PHASE_UNKNOWN;
		entry->title = HB_NO_NAME;
	}
}

static int describe(struct describer *describer, uint32_t index)
{
	struct hb_profile *profile = describer->profile;
	struct hb_collective *entry = &profile->collectives.items[index];
	const struct hb_span *span = &profile->spans.items[entry->span];
	bool is_kernel = !hb_xprof_is_op_lane(describer->import, &profile->lanes.items[span->lane]);
	struct hb_hlo_op op;

	if (entry->device != describer->device)
		turn_to_device(describer, entry->device);

	struct hb_xprof_source source = source_of(describer, span);
	if (!is_kernel)
		source.op = span->name;
	HB_TRY(find_module(describer, span, &source));
	entry->title = source.op;
	entry->module = source.module;
	if (!find_op(&describer->import->hlo, &source, &op)) {
		if (!is_kernel)
			describe_by_name(describer, entry);
		return 0;
	}
	entry->pattern = op.pattern;
	entry->bytes = whole_bytes(op.pattern, op.result_bytes, op.group_size);
	HB_TRY(set_group(describer, &op, entry));
	/* On a GPU one kernel does all that lies between a start and its done. */
	return is_kernel || op.phase == HB_PHASE_WHOLE ? 0 : pair(describer, &op, index);
}

int hb_xprof_list_collectives(struct hb_xprof_import *import)
{
	struct describer describer = { import, import->profile, .device = HB_NONE };
	int status = hb_list_collectives(import->profile);

	if (status == 0)
		status = index_sightings(&describer);
	for (uint32_t i = 0; status == 0 && i < import->profile->collectives.nr; i++)
		status = describe(&describer, i);
	if (status == 0)
		status = isolate_issues(import->profile);
	hb_map_free(&describer.sighting_by_span);
	hb_map_free(&describer.start_by_op);
	hb_map_free(&describer.start_by_channel);
	hb_map_free(&describer.send_by_rendezvous);
	return status;
}
