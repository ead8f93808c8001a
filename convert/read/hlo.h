/* What XLA's instructions say of a collective, from their text or from a module's protobuf. */
#pragma once
#include "core/collective.h"
#include "core/text.h"

/* Names may be HB_NO_NAME, and integers HB_UNKNOWN. */
struct hb_hlo_op {
	hb_name name;
	hb_name operand; /* the first */
	bool is_collective;
	enum hb_pattern pattern;
	enum hb_phase phase;
	int64_t channel;
	int64_t result_bytes; /* of a start: what its done will give */
	int64_t nr_groups;
	int64_t group_size;
	uint64_t groups_hash; /* the same for ops that divide the devices in the same way */
	/* Slices reach each other through their hosts. */
	bool is_host_transfer;
	hb_name rendezvous;
	hb_name transfer_type;
};

/* The bytes of a shape, and of its first members if it is a tuple. */
struct hb_hlo_shape {
	int64_t bytes;
	int64_t member_bytes[2];
};

#define HB_HLO_MAX_NESTING 16
#define HB_HLO_RENDEZVOUS_KEY "_xla_host_transfer_rendezvous"
#define HB_HLO_TRANSFER_TYPE_KEY "_xla_megascale_transfer_type"

/* Takes "%name = shape opcode(operands), attributes". Returns 1, or 0 for other text, or -ENOMEM.
 */
int hb_hlo_parse_text(struct hb_names *names, struct hb_str text, struct hb_hlo_op *out);

/* Calls @keep for each collective op of an HloProto. Returns its status, -EBADMSG or -ENOMEM. */
int hb_hlo_parse_module(struct hb_names *names, struct hb_str proto,
			int (*keep)(void *self, const struct hb_hlo_op *op), void *self);

/* The members of the first group in a DcnCollectiveInfoProto, or HB_UNKNOWN. */
int64_t hb_hlo_dcn_group_size(struct hb_str proto);

/* For both parsers. */

/* All that a name and an opcode say. Nothing is interned. */
struct hb_hlo_op hb_hlo_op_of(struct hb_str name, struct hb_str opcode);
void hb_hlo_set_result(struct hb_hlo_op *op, struct hb_str opcode, struct hb_hlo_shape shape);
void hb_hlo_add_member(struct hb_hlo_shape *tuple, size_t index, int64_t bytes);
/* Of an array. Its type is given by @name, or if that is empty, by @number. */
int64_t hb_hlo_array_bytes(struct hb_str name, uint64_t number, int64_t nr_elements);
/* The elements of an array, with one more dimension. */
int64_t hb_hlo_widen(int64_t nr_elements, int64_t dimension);
