#include "convert/read/dat.h"
#include "convert/read/dat_header.h"
#include "core/input.h"
#include "core/merge.h"
#include "core/snapshot_trailer.h"

#include <inttypes.h>
#include <kbuffer.h>
#include <unistd.h>

/* The merge touches every CPU's buffer in turn, so together they should fit a cache. */
#define ALL_BUFFERS_BYTES (1 << 20)
#define MAX_BUFFER_BYTES (128 << 10)
/* kbuffer reads a count of lost events, or a record's length, from just past a page's data. */
#define BUFFER_SLACK_BYTES 16
#define CACHE_LINE_BYTES 64

struct cpu_stream {
	struct kbuffer *kbuffer;
	const char *record; /* the next one, or NULL at the end */
	char *buffer;
	size_t nr_buffered;
	size_t nr_used;
	int64_t offset; /* in the file, of the next page to load */
	int64_t end_offset;
	bool is_cut;
	bool has_loss; /* before the next record */
	int64_t nr_lost;
};

struct dat_source {
	struct hb_event_source source;
	struct hb_trace *trace;
	struct hb_dat_decoder *decoder;
	struct hb_dat_header header;
	int fd;
	size_t buffer_bytes;
	HB_VEC(struct cpu_stream) streams;
	struct hb_merge merge;
};

bool hb_dat_recognise(const char *head)
{
	return hb_starts_with(head, HB_DAT_MAGIC);
}

/* kbuffer trusts the lengths in a page: a wrong one makes it read outside, or loop for ever. */
static bool page_is_sound(const struct hb_dat_header *header, const char *page)
{
	enum {
		TYPE_LEN_BITS = 5,
		MAX_INLINE_TYPE = 28,
		COMMIT_BITS = 27,
		WORD_BYTES = 4
	};
	const bool is_big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
	const char *data = page + sizeof(uint64_t) + header->long_bytes;
	uint32_t commit;
	uint64_t time_ns;

	memcpy(&time_ns, page, sizeof(time_ns));
	memcpy(&commit, is_big_endian ? data - WORD_BYTES : page + sizeof(uint64_t), WORD_BYTES);

	uint64_t size = commit & ((1u << COMMIT_BITS) - 1);
	if (time_ns > HB_MAX_TIME_NS || size > header->page_bytes - (uint64_t)(data - page))
		return false;

	uint64_t at = 0;
	while (at < size) {
		uint32_t words[2];

		memcpy(words, data + at, sizeof(words));
		uint32_t type = is_big_endian ? words[0] >> (32 - TYPE_LEN_BITS)
					      : words[0] & ((1u << TYPE_LEN_BITS) - 1);
		if (type > 0 && type <= MAX_INLINE_TYPE)
			at += WORD_BYTES + type * WORD_BYTES;
		else if (type > KBUFFER_TYPE_PADDING)
			at += sizeof(words);
		else if (words[1] < WORD_BYTES || words[1] > header->page_bytes)
			return false;
		else
			at += WORD_BYTES + (type ? words[1] : (words[1] + 3) & ~3u);
		/* Padding may claim the rest of the page. */
		if (at > size && type != KBUFFER_TYPE_PADDING)
			return false;
	}
	return true;
}

static int refill(struct dat_source *dat, struct cpu_stream *stream, struct hb_error *err)
{
	size_t wanted =
		(size_t)hb_min(stream->end_offset - stream->offset, (int64_t)dat->buffer_bytes);
	int64_t got = hb_read_at(dat->fd, stream->buffer, wanted, stream->offset);

	if (got != (int64_t)wanted)
		return hb_fail(err, EIO, "%s: cannot read byte %" PRId64 ": %s", dat->trace->path,
			       stream->offset, got < 0 ? strerror((int)-got) : "the file shrank");
	stream->nr_buffered = wanted;
	stream->nr_used = 0;
	return 0;
}

/* Moves to the first record of the next page that has one. */
static int load_page(struct dat_source *dat, struct cpu_stream *stream, unsigned long long *time_ns,
		     struct hb_error *err)
{
	while (!stream->record && stream->offset < stream->end_offset) {
		if (stream->nr_used == stream->nr_buffered)
			HB_TRY(refill(dat, stream, err));

		char *page = stream->buffer + stream->nr_used;
		if (page_is_sound(&dat->header, page)) {
			kbuffer_load_subbuffer(stream->kbuffer, page);
			/* -1 when the page had no room for the count */
			int nr_missed = kbuffer_missed_events(stream->kbuffer);
			stream->has_loss |= nr_missed != 0;
			stream->nr_lost += hb_max(nr_missed, 0);
			stream->record = kbuffer_read_event(stream->kbuffer, time_ns);
		} else {
			hb_trace_note_damage(dat->trace, "byte", stream->offset);
			stream->has_loss = true;
		}
		stream->nr_used += dat->header.page_bytes;
		stream->offset += dat->header.page_bytes;
	}
	if (!stream->record && stream->is_cut) {
		hb_trace_note_damage(dat->trace, "byte", stream->offset);
		stream->has_loss = true;
	}
	return 0;
}

/* A loss goes first, so that the gap opens where it begins. */
static inline void queue_next(struct dat_source *dat, size_t cpu, unsigned long long time_ns)
{
	const struct cpu_stream *stream = &dat->streams.items[cpu];
	int64_t next_ns = time_ns > HB_MAX_TIME_NS ? HB_MAX_TIME_NS : (int64_t)time_ns;

	hb_merge_set(&dat->merge, cpu,
		     stream->has_loss ? -1
		     : stream->record ? next_ns
				      : HB_MERGE_ENDED);
}

static int next_event(struct hb_event_source *source, struct hb_event *event, struct hb_error *err)
{
	struct dat_source *dat = (struct dat_source *)source;
	int status = 0;

	while (status == 0 && hb_merge_first(&dat->merge).time_ns != HB_MERGE_ENDED) {
		struct hb_merge_entry first = hb_merge_first(&dat->merge);
		struct cpu_stream *stream = &dat->streams.items[first.stream];
		unsigned long long next_ns = 0;

		event->cpu = (int32_t)first.stream;
		event->time_ns = first.time_ns;
		if (stream->has_loss) {
			event->kind = HB_EVENT_LOSS;
			event->nr_lost = stream->nr_lost;
			stream->has_loss = false;
			stream->nr_lost = 0;
			queue_next(dat, first.stream, kbuffer_timestamp(stream->kbuffer));
			return 1;
		}

		status = hb_dat_decode(dat->decoder, stream->record,
				       (uint32_t)kbuffer_event_size(stream->kbuffer), event);
		if (status == 0)
			hb_trace_note_damage(dat->trace, "byte",
					     stream->offset - dat->header.page_bytes);
		stream->record = kbuffer_next_event(stream->kbuffer, &next_ns);
		if (!stream->record)
			HB_TRY(load_page(dat, stream, &next_ns, err));
		else /* Hundreds of interleaved streams defeat the hardware's prefetcher. */
			__builtin_prefetch(stream->record + CACHE_LINE_BYTES);
		queue_next(dat, first.stream, next_ns);
	}
	return status;
}

static int start_stream(struct dat_source *dat, size_t cpu, struct hb_error *err)
{
	const struct hb_dat_header *header = &dat->header;
	struct hb_dat_extent extent = header->cpus.items[cpu];
	struct cpu_stream *stream = &dat->streams.items[cpu];
	uint64_t file_bytes = (uint64_t)header->file_bytes;
	unsigned long long time_ns = 0;

	if (extent.bytes == 0)
		return 0;
	stream->offset = (int64_t)(extent.offset < file_bytes ? extent.offset : file_bytes);

	uint64_t present = file_bytes - (uint64_t)stream->offset;
	present = present < extent.bytes ? present : extent.bytes;
	present -= present % header->page_bytes;
	stream->end_offset = stream->offset + (int64_t)present;
	stream->is_cut = present < extent.bytes;

	stream->buffer = calloc(1, hb_min((int64_t)dat->buffer_bytes, (int64_t)present) +
					   BUFFER_SLACK_BYTES);
	stream->kbuffer =
		kbuffer_alloc(header->long_bytes == 8 ? KBUFFER_LSIZE_8 : KBUFFER_LSIZE_4,
			      __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? KBUFFER_ENDIAN_BIG
								     : KBUFFER_ENDIAN_LITTLE);
	if (!stream->buffer || !stream->kbuffer)
		return -ENOMEM;
	HB_TRY(load_page(dat, stream, &time_ns, err));
	queue_next(dat, cpu, time_ns);
	return 0;
}

static int start_streams(struct dat_source *dat, struct hb_error *err)
{
	size_t nr_cpus = dat->header.cpus.nr;
	int64_t share_bytes =
		hb_min(ALL_BUFFERS_BYTES / hb_max((int64_t)nr_cpus, 1), MAX_BUFFER_BYTES);

	dat->buffer_bytes =
		(size_t)hb_max(share_bytes / dat->header.page_bytes, 1) * dat->header.page_bytes;
	HB_TRY(HB_EXTEND(&dat->streams, nr_cpus));
	HB_TRY(hb_merge_start(&dat->merge, nr_cpus));
	for (size_t cpu = 0; cpu < nr_cpus; cpu++)
		HB_TRY(start_stream(dat, cpu, err));
	return 0;
}

static void free_source(struct hb_event_source *source)
{
	struct dat_source *dat = (struct dat_source *)source;

	HB_EACH(stream, &dat->streams) {
		free(stream->buffer);
		if (stream->kbuffer)
			kbuffer_free(stream->kbuffer);
	}
	free(dat->streams.items);
	hb_merge_free(&dat->merge);
	free(dat->header.cpus.items);
	hb_dat_decoder_free(dat->decoder);
	if (dat->fd >= 0)
		close(dat->fd);
	free(dat);
}

int hb_dat_open(struct hb_trace *trace, struct hb_warnings *warnings, struct hb_error *err)
{
	struct dat_source *dat = calloc(1, sizeof(*dat));

	if (!dat)
		return -ENOMEM;
	dat->source = (struct hb_event_source){ next_event, free_source };
	dat->trace = trace;
	trace->source = &dat->source;
	HB_TRY(hb_file_open_unpacked(trace->path, &dat->fd, err));
	dat->decoder = hb_dat_decoder_new(trace);
	if (!dat->decoder)
		return -ENOMEM;
	HB_TRY(hb_dat_read_header(dat->fd, trace, dat->decoder, &dat->header, err));

	int status = hb_snapshot_read_trailer(trace->path, &trace->snapshot, err);
	if (status == -EBADMSG || status == -ENODATA)
		hb_warn(warnings, "%s; going on without the host snapshot", err->message);
	else
		HB_TRY(status);
	return start_streams(dat, err);
}
