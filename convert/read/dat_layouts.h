/* Where the records of each event have their fields. Private to the decoder. */
#pragma once
#include "convert/read/dat_decoder.h"
#include "convert/read/dat_symbols.h"
#include "convert/read/ftrace_events.h"

#define MAX_STATE_BITS 16

enum role {
	TID,
	COMM,
	PRIO,
	PREV_TID,
	PREV_COMM,
	PREV_PRIO,
	PREV_STATE,
	FROM_CPU,
	TO_CPU,
	NUMBER, /* an interrupt's, clone flags, a work function, a futex's op or a stack's depth */
	NAME,
	SUCCESS,
	NR_ROLES,
};

struct field {
	uint16_t offset;
	uint16_t size; /* 0 if the event lacks it */
	bool is_dynamic;
	bool is_relative;
};

struct layout {
	struct hb_ftrace_meaning meaning;
	uint32_t min_size;
	struct field fields[NR_ROLES];
	uint16_t frames_offset;
	hb_name stall;
};

/* What a record's common_type stands for. */
struct type {
	hb_name name;
	uint32_t index; /* in the trace's event types, once one has occurred */
	bool has_index;
	uint8_t layout; /* 0 for an event of no use to us */
};

struct hb_dat_decoder {
	struct hb_trace *trace;
	struct tep_handle *tep;
	bool is_swapped;
	uint16_t long_bytes;
	HB_VEC(struct layout) layouts;
	uint32_t state_of_bit[MAX_STATE_BITS];
	struct hb_dat_symbols symbols;
	struct type types[UINT16_MAX + 1];
};

static inline bool is_text(enum role role)
{
	return role == COMM || role == PREV_COMM || role == NAME;
}
