#include "capture/excerpt.h"

#include <kbuffer.h>

/* In a page's commit word, above the size of its data. */
#define LOST_EVENTS_FLAG (UINT64_C(1) << 31)
#define LOST_COUNT_FLAG (UINT64_C(1) << 30)

/* The kernel declares it the same way, so this holds in either byte order. */
struct record_header {
	uint32_t type_or_length : 5, delta_ns : 27;
};

/* The times of the pages that lie furthest towards one end, as keys that sort those first. */
struct outermost {
	HB_VEC(int64_t) keys;
	size_t nr_wanted;
	size_t page_size;
	int64_t sign;
};

int hb_excerpt_new(const char *header_page, size_t page_size, struct hb_excerpt **out)
{
	struct hb_excerpt *excerpt = calloc(1, sizeof(*excerpt));
	bool has_short_longs = strstr(header_page, "commit;\toffset:8;\tsize:4;");

	if (!excerpt)
		return -ENOMEM;
	excerpt->page_size = page_size;
	excerpt->data_at =
		sizeof(uint64_t) + (has_short_longs ? sizeof(uint32_t) : sizeof(uint64_t));
	excerpt->page =
		kbuffer_alloc(has_short_longs ? KBUFFER_LSIZE_4 : KBUFFER_LSIZE_8,
			      __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? KBUFFER_ENDIAN_BIG
								     : KBUFFER_ENDIAN_LITTLE);
	if (!excerpt->page) {
		free(excerpt);
		return -ENOMEM;
	}
	*out = excerpt;
	return 0;
}

void hb_excerpt_free(struct hb_excerpt *excerpt)
{
	if (excerpt)
		kbuffer_free(excerpt->page);
	free(excerpt);
}

static int64_t page_time_ns(const char *page)
{
	int64_t time_ns;

	memcpy(&time_ns, page, sizeof(time_ns));
	return time_ns;
}

/* A long of the kernel, whose size the place of a page's data tells. */
static uint64_t long_at(const char *at, size_t data_at)
{
	uint32_t narrow;
	uint64_t wide;

	if (data_at == 2 * sizeof(uint64_t)) {
		memcpy(&wide, at, sizeof(wide));
		return wide;
	}
	memcpy(&narrow, at, sizeof(narrow));
	return narrow;
}

/* Of the page that is loaded. */
static size_t end_of_data(const struct hb_excerpt *excerpt)
{
	return excerpt->data_at + (size_t)kbuffer_subbuffer_size(excerpt->page);
}

/*
 * The events lost before @page, which is loaded, or HB_UNKNOWN if it has no count.
 * kbuffer_missed_events() gives 0 if the page begins with a time or with padding.
 */
static int64_t nr_lost_before(const struct hb_excerpt *excerpt, const char *page)
{
	size_t data_at = excerpt->data_at;
	uint64_t commit = long_at(page + sizeof(uint64_t), data_at);

	if (!(commit & LOST_EVENTS_FLAG))
		return 0;
	return commit & LOST_COUNT_FLAG ? (int64_t)long_at(page + end_of_data(excerpt), data_at)
					: HB_UNKNOWN;
}

static void set_commit(char *page, size_t data_at, uint64_t commit)
{
	uint32_t narrow = (uint32_t)commit;

	if (data_at == 2 * sizeof(uint64_t))
		memcpy(page + sizeof(uint64_t), &commit, sizeof(commit));
	else
		memcpy(page + sizeof(uint64_t), &narrow, sizeof(narrow));
}

/* Moves on to the first record at or after @limit_ns. Returns its offset, or the data's end. */
static size_t seek(const struct hb_excerpt *excerpt, int64_t limit_ns, unsigned long long *time_ns)
{
	struct kbuffer *page = excerpt->page;
	const void *record = kbuffer_read_event(page, time_ns);

	while (record && (int64_t)*time_ns < limit_ns)
		record = kbuffer_next_event(page, time_ns);
	return record ? (size_t)kbuffer_curr_offset(page) : end_of_data(excerpt);
}

/* Returns whether any event is left. */
static bool cut_page(struct hb_excerpt *excerpt, char *page)
{
	unsigned long long first_ns = 0;
	unsigned long long time_ns;
	struct record_header header;

	kbuffer_load_subbuffer(excerpt->page, page);

	size_t data_at = excerpt->data_at;
	size_t data_end = end_of_data(excerpt);
	bool follows_loss = nr_lost_before(excerpt, page) != 0;
	size_t first = seek(excerpt, 0, &time_ns);
	size_t from = seek(excerpt, excerpt->window.start_ns, &first_ns);
	size_t to = seek(excerpt, excerpt->window.end_ns, &time_ns);

	if (from >= to || (from == first && to == data_end))
		return from < to;
	memmove(page + data_at, page + from, to - from);
	memset(page + data_at + to - from, 0, excerpt->page_size - data_at - (to - from));
	memcpy(page, &first_ns, sizeof(uint64_t));
	memcpy(&header, page + data_at, sizeof(header));
	header.delta_ns = 0;
	memcpy(page + data_at, &header, sizeof(header));
	set_commit(page, data_at,
		   (to - from) | (follows_loss && from == first ? LOST_EVENTS_FLAG : 0));
	return true;
}

static void cut_chunk(struct hb_chunk *chunk, void *context)
{
	struct hb_excerpt *excerpt = context;
	size_t page_size = excerpt->page_size;
	size_t kept = 0;

	for (size_t at = 0; at + page_size <= chunk->size; at += page_size) {
		char *page = chunk->pages + at;
		/* A page ends before the next begins, so most need no decoding. */
		int64_t next_ns = at + 2 * page_size <= chunk->size ? page_time_ns(page + page_size)
								    : INT64_MAX;
		bool is_inside = page_time_ns(page) >= excerpt->window.start_ns &&
				 next_ns < excerpt->window.end_ns;

		if (!is_inside && (next_ns < excerpt->window.start_ns || !cut_page(excerpt, page)))
			continue;
		if (kept != at)
			memcpy(chunk->pages + kept, page, page_size);
		kept += page_size;
	}
	chunk->size = kept;
}

static void cut_and_count_losses(struct hb_chunk *chunk, void *context)
{
	struct hb_excerpt *excerpt = context;
	int64_t *nr_lost = &excerpt->nr_lost[chunk->cpu];

	cut_chunk(chunk, excerpt);
	for (size_t at = 0; at < chunk->size; at += excerpt->page_size) {
		kbuffer_load_subbuffer(excerpt->page, chunk->pages + at);

		int64_t nr_missed = nr_lost_before(excerpt, chunk->pages + at);
		excerpt->nr_gaps += nr_missed != 0;
		*nr_lost =
			nr_missed < 0 || *nr_lost == HB_UNKNOWN ? HB_UNKNOWN : *nr_lost + nr_missed;
	}
}

int hb_excerpt_cut(struct hb_excerpt *excerpt, struct hb_spool *spool, struct hb_range window,
		   struct hb_error *err)
{
	excerpt->window = window;
	excerpt->nr_gaps = 0;
	memset(excerpt->nr_lost, 0, sizeof(excerpt->nr_lost));

	int status = hb_spool_filter(spool, cut_and_count_losses, excerpt, err);
	spool->filter = cut_chunk;
	return status;
}

static void keep_outermost(struct outermost *pages)
{
	HB_SORT(&pages->keys, hb_compare_int64);
	if (pages->keys.nr > pages->nr_wanted)
		pages->keys.nr = pages->nr_wanted;
}

static int note_pages(const struct hb_chunk *chunk, void *context,
		      struct hb_error *err __attribute__((unused)))
{
	struct outermost *pages = context;

	for (size_t at = 0; at < chunk->size; at += pages->page_size)
		HB_TRY(HB_PUSH(&pages->keys, pages->sign * page_time_ns(chunk->pages + at)));
	if (pages->keys.nr > 2 * pages->nr_wanted)
		keep_outermost(pages);
	return 0;
}

int hb_excerpt_narrow(const struct hb_excerpt *excerpt, struct hb_spool *spool, int64_t bytes,
		      bool moves_start, struct hb_range *window, struct hb_error *err)
{
	struct outermost pages = { .nr_wanted = (size_t)bytes / excerpt->page_size + 2,
				   .page_size = excerpt->page_size,
				   .sign = moves_start ? 1 : -1 };

	/* Each CPU keeps the page that begins before the start and ends after it. */
	for (int cpu = 0; moves_start && cpu < HB_MAX_CPUS; cpu++)
		pages.nr_wanted += spool->cpu_bytes[cpu] > 0;

	int status = hb_spool_visit(spool, false, note_pages, &pages, err);
	keep_outermost(&pages);
	if (status == 0 && pages.keys.nr > 0)
		*(moves_start ? &window->start_ns : &window->end_ns) =
			pages.sign * *HB_LAST(&pages.keys);
	HB_VEC_FREE(&pages.keys);
	return status;
}
