#include "convert/read/dat_records.h"

#define COMMIT_BITS 27
#define MISSED_EVENTS (1U << 31)
#define MISSED_COUNT_STORED (1U << 30)
/* An absolute time has only so many; the rest are those of the time before it. */
#define STAMP_BITS 59

static uint64_t number_at(const char *at, uint32_t width, bool is_swapped)
{
	uint64_t number;

	if (width == HB_DAT_WORD_BYTES)
		return hb_dat_word(at, is_swapped);
	memcpy(&number, at, sizeof(number));
	return is_swapped ? __builtin_bswap64(number) : number;
}

/* Of the whole entry at @at, or 0 if its length cannot be right. */
static inline uint64_t entry_bytes(const char *at, uint32_t type, bool is_swapped)
{
	if (__builtin_expect(type != HB_DAT_LONG_RECORD && type < HB_DAT_PADDING, 1))
		return (uint64_t)(1 + type) * HB_DAT_WORD_BYTES;
	if (type > HB_DAT_PADDING)
		return HB_DAT_WORD_BYTES + HB_DAT_WORD_BYTES;

	uint64_t length = hb_dat_word(at + HB_DAT_WORD_BYTES, is_swapped);
	if (length < HB_DAT_WORD_BYTES)
		return 0;
	return HB_DAT_WORD_BYTES + (type == HB_DAT_PADDING ? length : (length + 3) & ~UINT64_C(3));
}

static inline __attribute__((always_inline)) bool are_sound(const char *data, uint64_t size,
							    uint32_t page_bytes, bool is_swapped)
{
	for (uint64_t at = 0; at < size;) {
		uint32_t type = hb_dat_entry_at(data + at, is_swapped).type;
		uint64_t bytes = entry_bytes(data + at, type, is_swapped);

		at += bytes;
		/* Padding may claim the rest of the page. */
		if (bytes == 0 || (at > size && (type != HB_DAT_PADDING ||
						 bytes > page_bytes + HB_DAT_WORD_BYTES)))
			return false;
	}
	return true;
}

static uint64_t absolute_stamp(uint64_t low, uint64_t before)
{
	uint64_t high = before >> STAMP_BITS << STAMP_BITS;

	return high && (high | low) < before ? (high | low) + (UINT64_C(1) << STAMP_BITS)
					     : high | low;
}

void hb_dat_records_next_of_any_kind(struct hb_dat_records *records)
{
	for (records->record = NULL; !records->record && records->next < records->end;) {
		char *at = records->next;
		struct hb_dat_entry entry = hb_dat_entry_at(at, records->is_swapped);
		uint64_t bytes = entry_bytes(at, entry.type, records->is_swapped);
		uint64_t delta = entry.delta;

		records->next = bytes < (uint64_t)(records->end - at) ? at + bytes : records->end;
		if (entry.type > HB_DAT_PADDING)
			delta += (uint64_t)hb_dat_word(at + HB_DAT_WORD_BYTES, records->is_swapped)
				 << HB_DAT_DELTA_BITS;
		records->stamp = entry.type == HB_DAT_TIME_STAMP
					 ? absolute_stamp(delta, records->stamp)
					 : records->stamp + delta;
		if (entry.type >= HB_DAT_PADDING)
			continue;
		records->record = at + HB_DAT_WORD_BYTES;
		if (entry.type == HB_DAT_LONG_RECORD)
			records->record += HB_DAT_WORD_BYTES;
		records->record_bytes = (uint32_t)(records->next - records->record);
	}
}

uint64_t hb_dat_page_stamp(const char *page, bool is_swapped)
{
	return number_at(page, sizeof(uint64_t), is_swapped);
}

bool hb_dat_records_start(struct hb_dat_records *records, char *page, uint32_t page_bytes,
			  uint32_t long_bytes, struct hb_dat_page_loss *loss)
{
	bool is_swapped = records->is_swapped;
	char *data = page + sizeof(uint64_t) + long_bytes;
	uint64_t stamp = hb_dat_page_stamp(page, is_swapped);
	uint64_t commit = number_at(page + sizeof(stamp), long_bytes, is_swapped);
	uint64_t size = commit & ((1U << COMMIT_BITS) - 1);

	/* Zeros, as a crash leaves them in a file, would pass for an empty page. */
	if ((stamp == 0 && commit == 0) || stamp > HB_MAX_TIME_NS ||
	    size > page_bytes - (uint64_t)(data - page) ||
	    !(is_swapped ? are_sound(data, size, page_bytes, true)
			 : are_sound(data, size, page_bytes, false)))
		return false;

	*loss = (struct hb_dat_page_loss){ .has_loss = commit & MISSED_EVENTS };
	if (loss->has_loss && commit & MISSED_COUNT_STORED) {
		uint64_t count = number_at(data + size, long_bytes, is_swapped);

		loss->nr_lost = count <= UINT32_MAX ? (int64_t)count : 0;
	}
	records->stamp = stamp;
	records->next = data;
	records->end = data + size;
	hb_dat_records_next_of_any_kind(records);
	return true;
}
