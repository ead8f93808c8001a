/* The protobuf wire format, decoded in place. */
#pragma once
#include "core/text.h"

enum hb_wire_type {
	HB_WIRE_VARINT = 0,
	HB_WIRE_FIXED64 = 1,
	HB_WIRE_BYTES = 2,
	HB_WIRE_FIXED32 = 5,
};

/* A field's number and type together, so that one of the wrong type is passed over as unknown. */
#define HB_WIRE_TAG(number, type) ((number) << 3 | HB_WIRE_##type)

struct hb_wire_field {
	uint64_t tag;
	uint64_t bits;	     /* a number, or the length that the bytes claim */
	struct hb_str bytes; /* as many as there are */
};

static inline bool hb_wire_varint(struct hb_str *rest, uint64_t *out)
{
	*out = 0;
	for (size_t i = 0; i < rest->len && i < 10; i++) {
		*out |= (uint64_t)(rest->text[i] & 0x7f) << 7 * i;
		if (!(rest->text[i] & 0x80)) {
			*rest = (struct hb_str){ rest->text + i + 1, rest->len - i - 1 };
			return true;
		}
	}
	return false;
}

/*
 * Takes the next field off @message. Returns false at its end, and at damage, which is then left
 * in @message: it was whole if it is empty afterwards.
 */
static inline bool hb_wire_next(struct hb_str *message, struct hb_wire_field *field)
{
	struct hb_str rest = *message;
	uint64_t size = 0;

	*field = (struct hb_wire_field){ .bytes = { "", 0 } };
	if (!hb_wire_varint(&rest, &field->tag) || field->tag >> 3 == 0)
		return false;
	switch (field->tag & 7) {
	case HB_WIRE_VARINT:
	case HB_WIRE_BYTES:
		if (!hb_wire_varint(&rest, &field->bits))
			return false;
		size = (field->tag & 7) == HB_WIRE_BYTES ? field->bits : 0;
		break;
	case HB_WIRE_FIXED64:
	case HB_WIRE_FIXED32:
		size = (field->tag & 7) == HB_WIRE_FIXED64 ? 8 : 4;
		for (size_t i = 0; i < size && i < rest.len; i++)
			field->bits |= (uint64_t)(unsigned char)rest.text[i] << 8 * i;
		break;
	default:
		return false;
	}
	field->bytes = (struct hb_str){ rest.text, size < rest.len ? size : rest.len };
	if (size > rest.len)
		return false;
	*message = (struct hb_str){ rest.text + size, rest.len - size };
	return true;
}
