/*
 * The records of a ring-buffer page: see the kernel's events/header_page and header_event.
 * libtraceevent's kbuffer trusts the lengths in a page, and a wrong one makes it read outside or
 * loop for ever. Since every page has to be walked here to check it, it is read here too.
 */
#pragma once
#include "core/base.h"

#include <string.h>

#define HB_DAT_WORD_BYTES 4
#define HB_DAT_DELTA_BITS 27
/* A page is read up to this far beyond its end: a count of lost events, or a record's length. */
#define HB_DAT_PAGE_SLACK_BYTES 16

enum hb_dat_entry_type {
	HB_DAT_LONG_RECORD, /* the types up to the next are records of that many words */
	HB_DAT_PADDING = 29,
	HB_DAT_TIME_EXTEND,
	HB_DAT_TIME_STAMP,
};

/* A place in a page that has been checked. */
struct hb_dat_records {
	char *record; /* NULL past the last */
	char *next;
	char *end;
	uint64_t stamp;
	uint32_t record_bytes;
	bool is_swapped;
};

/* What starts each entry of a page. */
struct hb_dat_entry {
	uint32_t type;
	uint32_t delta;
};

static inline uint32_t hb_dat_word(const char *at, bool is_swapped)
{
	uint32_t word;

	memcpy(&word, at, sizeof(word));
	return is_swapped ? __builtin_bswap32(word) : word;
}

static inline struct hb_dat_entry hb_dat_entry_at(const char *at, bool is_swapped)
{
	const int type_bits = 32 - HB_DAT_DELTA_BITS;
	uint32_t word = hb_dat_word(at, is_swapped);

	if (is_swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))
		return (struct hb_dat_entry){ word >> HB_DAT_DELTA_BITS,
					      word & ((1U << HB_DAT_DELTA_BITS) - 1) };
	return (struct hb_dat_entry){ word & ((1U << type_bits) - 1), word >> type_bits };
}

struct hb_dat_page_loss {
	bool has_loss;	 /* before the page's first record */
	int64_t nr_lost; /* 0 when the page had no room for the count */
};

/* The time that the records of @page count from. Reads only its first 8 bytes. */
uint64_t hb_dat_page_stamp(const char *page, bool is_swapped);

/* Moves to the first record of @page. Returns false, and changes nothing, if that is damaged. */
bool hb_dat_records_start(struct hb_dat_records *records, char *page, uint32_t page_bytes,
			  uint32_t long_bytes, struct hb_dat_page_loss *loss);

/* Use hb_dat_records_next(). */
void hb_dat_records_next_of_any_kind(struct hb_dat_records *records);

static inline void hb_dat_records_next(struct hb_dat_records *records)
{
	struct hb_dat_entry entry = { 0 };

	if (records->next < records->end && !records->is_swapped)
		entry = hb_dat_entry_at(records->next, false);
	if (entry.type == HB_DAT_LONG_RECORD || entry.type >= HB_DAT_PADDING) {
		hb_dat_records_next_of_any_kind(records);
		return;
	}
	records->stamp += entry.delta;
	records->record = records->next + HB_DAT_WORD_BYTES;
	records->record_bytes = entry.type * HB_DAT_WORD_BYTES;
	records->next = records->record + records->record_bytes;
}
