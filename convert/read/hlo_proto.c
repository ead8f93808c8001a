/* The collectives of an HloProto. A module can be 100 MB, so it is decoded in place. */
#include "convert/read/hlo.h"
#include "convert/read/xplane_wire.h"
#include "core/error.h"

/* The fields of hlo.proto, xla_data.proto and dcn_collective_info.proto that we read. */
enum {
	PROTO_MODULE = HB_WIRE_TAG(1, BYTES),
	MODULE_COMPUTATION = HB_WIRE_TAG(3, BYTES),
	COMPUTATION_OP = HB_WIRE_TAG(2, BYTES),
	COMPUTATION_ID = HB_WIRE_TAG(5, VARINT),

	OP_NAME = HB_WIRE_TAG(1, BYTES),
	OP_OPCODE = HB_WIRE_TAG(2, BYTES),
	OP_SHAPE = HB_WIRE_TAG(3, BYTES),
	OP_CHANNEL = HB_WIRE_TAG(26, VARINT),
	OP_ID = HB_WIRE_TAG(35, VARINT),
	OP_OPERAND_IDS = HB_WIRE_TAG(36, BYTES),
	OP_CALLEE_IDS = HB_WIRE_TAG(38, BYTES),
	OP_IS_HOST_TRANSFER = HB_WIRE_TAG(47, VARINT),
	OP_ATTRIBUTES = HB_WIRE_TAG(68, BYTES),
	/* Groups have moved twice. */
	OP_GROUP = HB_WIRE_TAG(49, BYTES),
	OP_DEVICE_LIST = HB_WIRE_TAG(87, BYTES),
	OP_IOTA = HB_WIRE_TAG(92, BYTES),
	LIST_GROUP = HB_WIRE_TAG(1, BYTES),
	LIST_IOTA = HB_WIRE_TAG(2, BYTES),
	GROUP_IDS = HB_WIRE_TAG(1, BYTES),
	IOTA_NR_GROUPS = HB_WIRE_TAG(1, VARINT),
	IOTA_GROUP_SIZE = HB_WIRE_TAG(2, VARINT),

	ATTRIBUTES_ENTRY = HB_WIRE_TAG(1, BYTES),
	ENTRY_KEY = HB_WIRE_TAG(1, BYTES),
	ENTRY_VALUE = HB_WIRE_TAG(2, BYTES),

	SHAPE_TYPE = HB_WIRE_TAG(2, VARINT),
	SHAPE_DIMENSION = HB_WIRE_TAG(3, VARINT),
	SHAPE_DIMENSIONS = HB_WIRE_TAG(3, BYTES),
	SHAPE_MEMBER = HB_WIRE_TAG(4, BYTES),
	TYPE_TUPLE = 13,

	DCN_GROUP = HB_WIRE_TAG(2, BYTES),
	DCN_PAIR = HB_WIRE_TAG(3, BYTES),
	DCN_GROUP_ENDPOINT = HB_WIRE_TAG(1, BYTES),
};

struct parser {
	struct hb_names *names;
	HB_VEC(struct hb_hlo_op) ops;
	struct hb_map op_by_id;		 /* within one computation */
	struct hb_map op_by_computation; /* the last collective in it; callees come first */
};

/* The first field with @tag, or one that is zero and empty. */
static struct hb_wire_field find(struct hb_str message, uint64_t tag)
{
	for (struct hb_wire_field field; hb_wire_next(&message, &field);) {
		if (field.tag == tag)
			return field;
	}
	return (struct hb_wire_field){ .bytes = hb_str_of("") };
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by HB_HLO_MAX_NESTING
static struct hb_hlo_shape read_shape(struct hb_str message, int depth)
{
	struct hb_hlo_shape shape = { 0, { HB_UNKNOWN, HB_UNKNOWN } };
	uint64_t type = find(message, SHAPE_TYPE).bits;
	int64_t nr_elements = 1;
	size_t nr_members = 0;

	for (struct hb_wire_field field; hb_wire_next(&message, &field);) {
		if (field.tag == SHAPE_MEMBER)
			hb_hlo_add_member(&shape, nr_members++,
					  depth < HB_HLO_MAX_NESTING
						  ? read_shape(field.bytes, depth + 1).bytes
						  : HB_UNKNOWN);
		if (field.tag == SHAPE_DIMENSION)
			nr_elements = hb_hlo_widen(nr_elements, (int64_t)field.bits);
		while (field.tag == SHAPE_DIMENSIONS && hb_wire_varint(&field.bytes, &field.bits))
			nr_elements = hb_hlo_widen(nr_elements, (int64_t)field.bits);
	}
	if (type != TYPE_TUPLE)
		shape.bytes = hb_hlo_array_bytes(hb_str_of(""), type, nr_elements);
	return shape;
}

static int64_t count_or_unknown(uint64_t count)
{
	return count > 0 && count <= HB_MAX_RANKS ? (int64_t)count : HB_UNKNOWN;
}

static void read_listed_groups(struct hb_str message, uint64_t tag, struct hb_hlo_op *op)
{
	int64_t nr_groups = 0;

	for (struct hb_wire_field field; hb_wire_next(&message, &field);) {
		if (field.tag != tag)
			continue;

		struct hb_str ids = find(field.bytes, GROUP_IDS).bytes;
		uint64_t nr = 0;

		for (uint64_t id; hb_wire_varint(&ids, &id);)
			nr++;
		op->group_size = nr_groups == 0 || op->group_size == (int64_t)nr
					 ? count_or_unknown(nr)
					 : HB_UNKNOWN;
		op->nr_groups = ++nr_groups;
		op->groups_hash ^= hb_hash_bytes(field.bytes.text, field.bytes.len);
	}
}

static void read_groups(struct hb_str message, struct hb_hlo_op *op)
{
	struct hb_str list = find(message, OP_DEVICE_LIST).bytes;
	struct hb_str iota = list.len ? find(list, LIST_IOTA).bytes : find(message, OP_IOTA).bytes;

	op->nr_groups = count_or_unknown(find(iota, IOTA_NR_GROUPS).bits);
	op->group_size = count_or_unknown(find(iota, IOTA_GROUP_SIZE).bits);
	op->groups_hash = hb_hash_bytes(iota.text, iota.len);
	read_listed_groups(list, LIST_GROUP, op);
	read_listed_groups(message, OP_GROUP, op);
}

static int read_attributes(struct hb_names *names, struct hb_str message, struct hb_hlo_op *op)
{
	for (struct hb_wire_field field; hb_wire_next(&message, &field);) {
		if (field.tag != ATTRIBUTES_ENTRY)
			continue;

		struct hb_str key = find(field.bytes, ENTRY_KEY).bytes;
		struct hb_str value = find(field.bytes, ENTRY_VALUE).bytes;

		if (hb_str_is(key, HB_HLO_RENDEZVOUS_KEY))
			HB_TRY(hb_names_intern(names, value.text, value.len, &op->rendezvous));
		if (hb_str_is(key, HB_HLO_TRANSFER_TYPE_KEY))
			HB_TRY(hb_names_intern(names, value.text, value.len, &op->transfer_type));
	}
	return 0;
}

/* The op that the first of the packed @ids stands for in @known, or NULL. */
static const struct hb_hlo_op *first_of(const struct parser *parser, const struct hb_map *known,
					struct hb_str ids)
{
	uint64_t id;

	/* Newer ids have their computation's in the high half, where a reference may lack it. */
	uint32_t index = hb_wire_varint(&ids, &id) ? hb_map_get(known, (uint32_t)id) : HB_NONE;
	return index < parser->ops.nr ? &parser->ops.items[index] : NULL;
}

static int add_op(struct parser *parser, struct hb_str message)
{
	struct hb_str name = find(message, OP_NAME).bytes;
	struct hb_str opcode = find(message, OP_OPCODE).bytes;
	struct hb_hlo_op op = hb_hlo_op_of(name, opcode);

	if (!op.is_collective && op.phase == HB_PHASE_WHOLE)
		return 0;

	const struct hb_hlo_op *operand =
		first_of(parser, &parser->op_by_id, find(message, OP_OPERAND_IDS).bytes);
	const struct hb_hlo_op *wrapped =
		first_of(parser, &parser->op_by_computation, find(message, OP_CALLEE_IDS).bytes);
	enum hb_phase phase = op.phase;

	if (wrapped) {
		op = *wrapped;
		op.phase = phase;
	} else if (op.is_collective || (operand && phase != HB_PHASE_START)) {
		op.channel = (int64_t)find(message, OP_CHANNEL).bits ?: HB_UNKNOWN;
		op.is_host_transfer = find(message, OP_IS_HOST_TRANSFER).bits != 0;
		hb_hlo_set_result(&op, opcode, read_shape(find(message, OP_SHAPE).bytes, 0));
		read_groups(message, &op);
		HB_TRY(read_attributes(parser->names, find(message, OP_ATTRIBUTES).bytes, &op));
	} else {
		return 0;
	}
	op.operand = operand ? operand->name : HB_NO_NAME;
	HB_TRY(hb_names_intern(parser->names, name.text, name.len, &op.name));
	HB_TRY(hb_map_put(&parser->op_by_id, (uint32_t)find(message, OP_ID).bits,
			  (uint32_t)parser->ops.nr));
	return HB_PUSH(&parser->ops, op);
}

static int add_computation(struct parser *parser, struct hb_str message)
{
	size_t nr_before = parser->ops.nr;
	uint32_t id = 0;

	hb_map_free(&parser->op_by_id);
	for (struct hb_wire_field field; hb_wire_next(&message, &field);) {
		if (field.tag == COMPUTATION_OP)
			HB_TRY(add_op(parser, field.bytes));
		else if (field.tag == COMPUTATION_ID)
			id = (uint32_t)field.bits;
	}
	if (message.len > 0)
		return -EBADMSG;
	if (parser->ops.nr == nr_before)
		return 0;
	return hb_map_put(&parser->op_by_computation, id, (uint32_t)parser->ops.nr - 1);
}

int hb_hlo_parse_module(struct hb_names *names, struct hb_str proto,
			int (*keep)(void *self, const struct hb_hlo_op *op), void *self)
{
	struct parser parser = { .names = names };
	struct hb_wire_field module = find(proto, PROTO_MODULE);
	int status = module.tag || !proto.len ? 0 : -EBADMSG;

	for (struct hb_wire_field field; status == 0 && hb_wire_next(&module.bytes, &field);) {
		if (field.tag == MODULE_COMPUTATION)
			status = add_computation(&parser, field.bytes);
	}
	if (status == 0 && module.bytes.len > 0)
		status = -EBADMSG;
	for (size_t i = 0; status == 0 && i < parser.ops.nr; i++)
		status = keep(self, &parser.ops.items[i]);
	free(parser.ops.items);
	hb_map_free(&parser.op_by_id);
	hb_map_free(&parser.op_by_computation);
	return status;
}

int64_t hb_hlo_dcn_group_size(struct hb_str proto)
{
	struct hb_str group = find(proto, DCN_GROUP).bytes;
	uint64_t nr = 0;

	if (find(proto, DCN_PAIR).tag)
		return 2;
	for (struct hb_wire_field field; hb_wire_next(&group, &field);)
		nr += field.tag == DCN_GROUP_ENDPOINT;
	return count_or_unknown(nr);
}
