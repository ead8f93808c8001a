/* XLA's opcodes and element types. */
#include "convert/read/hlo.h"

static enum hb_phase phase_of(struct hb_str ending)
{
	if (hb_str_take(&ending, "-start"))
		return HB_PHASE_START;
	if (hb_str_take(&ending, "-update"))
		return HB_PHASE_MIDDLE;
	return hb_str_take(&ending, "-done") ? HB_PHASE_DONE : HB_PHASE_WHOLE;
}

struct hb_hlo_op hb_hlo_op_of(struct hb_str name, struct hb_str opcode)
{
	static const struct {
		const char *stem;
		enum hb_pattern pattern;
	} opcodes[] = {
		{ "all-reduce", HB_PATTERN_ALL_REDUCE },
		{ "all-gather", HB_PATTERN_ALL_GATHER },
		{ "reduce-scatter", HB_PATTERN_REDUCE_SCATTER },
		{ "all-to-all", HB_PATTERN_ALL_TO_ALL },
		{ "ragged-all-to-all", HB_PATTERN_OTHER }, /* its shape is only an upper bound */
		{ "collective-permute", HB_PATTERN_SEND_RECV },
		{ "collective-broadcast", HB_PATTERN_BROADCAST },
		{ "send", HB_PATTERN_SEND },
		{ "recv", HB_PATTERN_RECV },
	};
	struct hb_hlo_op op = { .channel = HB_UNKNOWN,
				.result_bytes = HB_UNKNOWN,
				.nr_groups = HB_UNKNOWN,
				.group_size = HB_UNKNOWN };

	for (size_t i = 0; i < HB_COUNT(opcodes); i++) {
		if (!hb_str_take(&opcode, opcodes[i].stem))
			continue;
		op.is_collective = true;
		op.pattern = opcodes[i].pattern;
		op.phase = phase_of(opcode);
		if (!opcode.len && (op.pattern == HB_PATTERN_SEND || op.pattern == HB_PATTERN_RECV))
			op.phase = HB_PHASE_START;
		return op;
	}
	/* On a TPU, fusions of these names drive a collective. An async op can wrap anything. */
	op.is_collective = hb_str_take(&name, "async-collective");
	if (op.is_collective)
		op.phase = phase_of(name);
	else if (hb_str_take(&opcode, "async"))
		op.phase = phase_of(opcode);
	return op;
}

/* A start gives a tuple of its operands, its result and scratch space, but for these. */
void hb_hlo_set_result(struct hb_hlo_op *op, struct hb_str opcode, struct hb_hlo_shape shape)
{
	if (hb_str_is(opcode, "fusion"))
		op->result_bytes = HB_UNKNOWN;
	else if (hb_str_is(opcode, "send") || hb_str_is(opcode, "recv"))
		op->result_bytes = shape.member_bytes[0];
	else if (op->phase == HB_PHASE_START && !hb_str_is(opcode, "all-reduce-start"))
		op->result_bytes = shape.member_bytes[1];
	else
		op->result_bytes = shape.bytes;
}

void hb_hlo_add_member(struct hb_hlo_shape *tuple, size_t index, int64_t bytes)
{
	if (index < HB_COUNT(tuple->member_bytes))
		tuple->member_bytes[index] = bytes;
	if (tuple->bytes == HB_UNKNOWN || bytes == HB_UNKNOWN)
		tuple->bytes = HB_UNKNOWN;
	else
		tuple->bytes = hb_buffer_bytes(tuple->bytes + bytes, 1);
}

int64_t hb_hlo_widen(int64_t nr_elements, int64_t dimension)
{
	return dimension == 0 ? 0 : hb_buffer_bytes(nr_elements, dimension);
}

int64_t hb_hlo_array_bytes(struct hb_str name, uint64_t number, int64_t nr_elements)
{
	/* By their numbers in xla_data.proto. */
	static const char *const types[] = {
		[1] = "pred",  [2] = "s8",   [3] = "s16",  [4] = "s32",	  [5] = "s64",
		[6] = "u8",    [7] = "u16",  [8] = "u32",  [9] = "u64",	  [10] = "f16",
		[11] = "f32",  [12] = "f64", [15] = "c64", [16] = "bf16", [17] = "token",
		[18] = "c128", [19] = "f8",  [20] = "f8",  [21] = "s4",	  [22] = "u4",
		[23] = "f8",   [24] = "f8",  [25] = "f8",  [26] = "s2",	  [27] = "u2",
		[28] = "f8",   [29] = "f8",  [30] = "s1",  [31] = "u1",	  [32] = "f4",
		[33] = "f8",   [35] = "f6",  [36] = "f6",
	};

	if (!name.len && number < HB_COUNT(types) && types[number])
		name = hb_str_of(types[number]);
	if (hb_str_is(name, "token"))
		return 0;

	/* The bits are the first number in the name: "bf16", "f8e4m3fn". */
	struct hb_label type = hb_label_of("%.*s", (int)hb_min((int64_t)name.len, 16), name.text);
	int64_t bits = hb_str_is(name, "pred")
			       ? 8
			       : strtol(type.text + strcspn(type.text, "0123456789"), NULL, 10);

	if (bits <= 0 || bits > 128 || nr_elements == HB_UNKNOWN)
		return HB_UNKNOWN;
	return hb_buffer_bytes((nr_elements * bits + 7) / 8, 1);
}
