#include "convert/read/dat.h"
#include "convert/read/dat_pages.h"
#include "convert/read/dat_records.h"
#include "convert/read/ftrace_echoes.h"
#include "convert/read/ftrace_events.h"
#include "core/file.h"
#include "core/merge.h"
#include "core/snapshot_trailer.h"

#include <inttypes.h>
#include <unistd.h>

/* The records of one CPU in one buffer. */
struct stream {
	struct hb_dat_records records; /* at the next one to give */
	int32_t cpu;
	uint32_t buffer;
	bool has_loss; /* before the next record */
	bool ends_in_loss;
	int64_t nr_lost;
};

struct dat_source {
	struct hb_event_source source;
	struct hb_trace *trace;
	struct hb_dat_decoder *decoder;
	HB_VEC(struct stream) streams;
	struct hb_merge merge;
	bool converts_time;
	struct hb_dat_file file;
	struct hb_dat_header header;
	HB_VEC(struct hb_dat_pages) pages;

	/* For merging several buffers. */
	const struct stream *last_stream;
	struct hb_ftrace_echoes echoes;
	int64_t hidden_until_ns[HB_MAX_CPUS];
};

bool hb_dat_recognise(const char *head)
{
	return hb_starts_with(head, HB_DAT_MAGIC);
}

static bool is_from_the_future(const struct dat_source *dat, size_t index, const char *page)
{
	uint64_t before = dat->streams.items[index].records.stamp;
	uint64_t stamp = hb_dat_page_stamp(page, dat->file.is_swapped);

	return hb_ftrace_time_leaps(before, stamp) &&
	       hb_ftrace_time_returns(
		       before, stamp,
		       hb_dat_pages_peek_stamp(&dat->pages.items[index], &dat->file));
}

/* Moves to the first record of the next page that has one. */
static int load_page(struct dat_source *dat, size_t index, struct hb_error *err)
{
	struct stream *stream = &dat->streams.items[index];
	struct hb_dat_pages *pages = &dat->pages.items[index];

	while (!stream->records.record) {
		struct hb_dat_page_loss loss = { .has_loss = true };
		char *page;
		int status = hb_dat_pages_next(pages, &dat->file, &page, err);

		HB_TRY(status);
		if (status == HB_DAT_NO_MORE_PAGES) {
			stream->has_loss |= stream->ends_in_loss;
			break;
		}
		if (status == HB_DAT_DAMAGED_PAGES || is_from_the_future(dat, index, page) ||
		    !hb_dat_records_start(&stream->records, page, pages->page_bytes,
					  dat->header.long_bytes, &loss))
			hb_trace_note_damage(dat->trace, "byte", pages->place);
		stream->has_loss |= loss.has_loss;
		stream->nr_lost += loss.nr_lost;
	}
	return 0;
}

static int64_t convert_time(const struct hb_dat_header *header, uint64_t stamp)
{
	uint64_t time_ns = stamp;

	if (header->tsc_multiplier)
		time_ns = ((stamp & UINT32_MAX) * header->tsc_multiplier >> header->tsc_shift) +
			  ((stamp >> 32) * header->tsc_multiplier << (32 - header->tsc_shift));
	if (time_ns > HB_MAX_TIME_NS)
		return HB_MAX_TIME_NS;
	return hb_max(0, hb_min((int64_t)time_ns + header->offset_ns, HB_MAX_TIME_NS));
}

static inline int64_t next_time(const struct dat_source *dat, const struct stream *stream)
{
	uint64_t stamp = stream->records.stamp;

	if (!stream->records.record)
		return HB_MERGE_ENDED;
	if (dat->converts_time || stamp > HB_MAX_TIME_NS)
		return convert_time(&dat->header, stamp);
	return (int64_t)stamp;
}

/* A loss goes first, so that the gap opens where it begins. */
static inline void queue_next(struct dat_source *dat, size_t index)
{
	const struct stream *stream = &dat->streams.items[index];

	hb_merge_set(&dat->merge, index, stream->has_loss ? -1 : next_time(dat, stream));
}

static void give_loss(struct dat_source *dat, size_t index, struct hb_event *event)
{
	struct stream *stream = &dat->streams.items[index];

	event->kind = HB_EVENT_LOSS;
	event->nr_lost = stream->nr_lost;
	stream->has_loss = false;
	stream->nr_lost = 0;
	dat->hidden_until_ns[stream->cpu] =
		hb_max(dat->hidden_until_ns[stream->cpu], next_time(dat, stream));
	queue_next(dat, index);
}

/* Hundreds of interleaved streams defeat the hardware's prefetcher. */
static inline void prefetch(const struct dat_source *dat, const struct stream *moved)
{
	const struct stream *next = &dat->streams.items[hb_merge_first(&dat->merge).stream];

	__builtin_prefetch(moved->records.next + HB_CACHE_LINE_BYTES);
	__builtin_prefetch(next->records.record);
	__builtin_prefetch(next->records.next);
}

static void warm_up(struct hb_event_source *source)
{
	struct dat_source *dat = (struct dat_source *)source;

	for (size_t i = 0; i < dat->merge.nodes.nr;
	     i += HB_CACHE_LINE_BYTES / sizeof(*dat->merge.nodes.items))
		__builtin_prefetch(&dat->merge.nodes.items[i]);
	HB_EACH(stream, &dat->streams) {
		__builtin_prefetch(stream->records.record);
		__builtin_prefetch(stream->records.next);
	}
}

static int next_event(struct hb_event_source *source, struct hb_event *event, struct hb_error *err)
{
	struct dat_source *dat = (struct dat_source *)source;
	int status = 0;

	while (status == 0 && hb_merge_first(&dat->merge).time_ns != HB_MERGE_ENDED) {
		struct hb_merge_entry first = hb_merge_first(&dat->merge);
		struct stream *stream = &dat->streams.items[first.stream];

		dat->last_stream = stream;
		event->cpu = stream->cpu;
		event->time_ns = first.time_ns;
		if (stream->has_loss) {
			give_loss(dat, first.stream, event);
			return 1;
		}

		status = hb_dat_decode(dat->decoder, stream->records.record,
				       stream->records.record_bytes, event);
		if (status == 0)
			hb_trace_note_damage(dat->trace, "byte",
					     dat->pages.items[first.stream].place);
		hb_dat_records_next(&stream->records);
		if (!stream->records.record)
			HB_TRY(load_page(dat, first.stream, err));
		queue_next(dat, first.stream);
		if (stream->records.record)
			prefetch(dat, stream);
	}
	return status;
}

static int next_event_of_many_buffers(struct hb_event_source *source, struct hb_event *event,
				      struct hb_error *err)
{
	struct dat_source *dat = (struct dat_source *)source;
	int status;

	do {
		memset(event, 0, sizeof(*event));
		status = next_event(source, event, err);
		if (status <= 0 || event->kind == HB_EVENT_LOSS)
			return status;
		status = hb_ftrace_is_echo(&dat->echoes, dat->last_stream->buffer, event);
	} while (status > 0);

	/* One buffer's events must not close a gap in another's. */
	if (event->time_ns < dat->hidden_until_ns[event->cpu])
		event->kind = HB_EVENT_ASIDE;
	return status < 0 ? status : 1;
}

static bool is_on_clock(const struct hb_dat_buffer *buffer, const char *clock)
{
	return buffer->clock && clock ? strcmp(buffer->clock, clock) == 0 : buffer->clock == clock;
}

/* Only buffers on one clock can be merged: that of profiles, or else that with the most data. */
static int choose_clock(struct dat_source *dat, struct hb_warnings *warnings, struct hb_error *err)
{
	struct hb_dat_header *header = &dat->header;
	struct hb_trace *trace = dat->trace;
	uint64_t most_bytes = 0;
	size_t nr_merged = 0;

	HB_EACH(buffer, &header->buffers) {
		if (buffer->bytes > most_bytes ||
		    (buffer->bytes && is_on_clock(buffer, HB_FTRACE_PROFILE_CLOCK))) {
			trace->clock = buffer->clock;
			most_bytes = is_on_clock(buffer, HB_FTRACE_PROFILE_CLOCK) ? UINT64_MAX
										  : buffer->bytes;
		}
	}
	HB_EACH(buffer, &header->buffers) {
		if (buffer->bytes && is_on_clock(buffer, trace->clock))
			nr_merged++;
		else if (buffer->bytes)
			hb_warn(warnings,
				"%s: the buffer '%s' is on another clock than the rest, and was "
				"left "
				"out; give each instance the same -C",
				trace->path, *buffer->name ? buffer->name : "top level");
	}
	if (nr_merged > 1)
		dat->source.next = next_event_of_many_buffers;

	if (trace->clock && hb_ftrace_clock_is_counter(trace->clock) && !header->tsc_multiplier)
		return hb_fail(err, ENOTSUP,
			       "%s: was recorded on the clock '%s', which does not count "
			       "nanoseconds; record with 'hbtrace record', or with -C mono_raw",
			       trace->path, trace->clock);
	/* Wall time would only take a trace off the clock that it shares with profiles. */
	if (!trace->clock || strcmp(trace->clock, HB_FTRACE_PROFILE_CLOCK) != 0)
		header->offset_ns =
			hb_min(header->offset_ns + header->date_offset_ns, HB_MAX_TIME_NS);
	dat->converts_time = header->tsc_multiplier || header->offset_ns;
	return 0;
}

static int start_stream(struct dat_source *dat, size_t index, struct hb_error *err)
{
	const struct hb_dat_header *header = &dat->header;
	const struct hb_dat_extent *extent = &header->extents.items[index];
	struct stream *stream = &dat->streams.items[index];

	if (!is_on_clock(&header->buffers.items[extent->buffer], dat->trace->clock))
		return 0;
	stream->cpu = extent->cpu;
	stream->buffer = extent->buffer;
	stream->ends_in_loss = hb_cpuset_has(&header->overflowed_cpus, extent->cpu);
	stream->records.is_swapped = dat->file.is_swapped;
	hb_dat_pages_start(&dat->pages.items[index], &dat->file, header, extent);
	HB_TRY(load_page(dat, index, err));
	queue_next(dat, index);
	return 0;
}

static int start_streams(struct dat_source *dat, struct hb_error *err)
{
	size_t nr_streams = dat->header.extents.nr;

	HB_TRY(HB_EXTEND(&dat->streams, nr_streams));
	HB_TRY(HB_EXTEND(&dat->pages, nr_streams));
	HB_TRY(hb_merge_start(&dat->merge, nr_streams));
	for (size_t i = 0; i < nr_streams; i++)
		HB_TRY(start_stream(dat, i, err));
	return 0;
}

static void free_source(struct hb_event_source *source)
{
	struct dat_source *dat = (struct dat_source *)source;

	HB_EACH(pages, &dat->pages)
		hb_dat_pages_free(pages);
	free(dat->streams.items);
	free(dat->pages.items);
	hb_merge_free(&dat->merge);
	hb_ftrace_echoes_free(&dat->echoes);
	hb_dat_header_free(&dat->header);
	hb_dat_decoder_free(dat->decoder);
	hb_dat_codec_free(&dat->file.codec);
	if (dat->file.fd >= 0)
		close(dat->file.fd);
	free(dat);
}

static void warn_if_cut(const struct dat_source *dat, struct hb_warnings *warnings)
{
	uint64_t size = (uint64_t)dat->file.bytes;

	HB_EACH(extent, &dat->header.extents) {
		if (extent->bytes > 0 &&
		    (extent->offset > size || extent->bytes > size - extent->offset))
			hb_warn(warnings,
				"%s: is cut short at byte %" PRId64
				", and lacks events of some CPUs; copy it again",
				dat->file.path, dat->file.bytes);
	}
}

/* The snapshot follows the last page, and is found by a footer, which a cut takes first. */
static void warn_if_trailer_is_cut(const struct dat_source *dat, struct hb_warnings *warnings)
{
	uint64_t end = 0;
	char first;

	HB_EACH(extent, &dat->header.extents) {
		if (extent->offset + extent->bytes > end)
			end = extent->offset + extent->bytes;
	}
	if (hb_read_at(dat->file.fd, &first, 1, (int64_t)end) == 1 && first == '{')
		hb_warn(warnings,
			"%s: is cut short at byte %" PRId64
			", and lacks its host snapshot; copy it again",
			dat->file.path, dat->file.bytes);
}

int hb_dat_open(struct hb_trace *trace, struct hb_warnings *warnings, struct hb_error *err)
{
	struct dat_source *dat = calloc(1, sizeof(*dat));

	if (!dat)
		return -ENOMEM;
	dat->source = (struct hb_event_source){ .next = next_event,
						.free = free_source,
						.warm_up = warm_up };
	dat->trace = trace;
	dat->file = (struct hb_dat_file){ .path = trace->path, .fd = -1 };
	trace->source = &dat->source;
	HB_TRY(hb_file_open_unpacked(trace->path, &dat->file.fd, err));
	dat->decoder = hb_dat_decoder_new(trace);
	if (!dat->decoder)
		return -ENOMEM;
	HB_TRY(hb_dat_read_header(&dat->file, trace, dat->decoder, &dat->header, err));
	dat->source.total_bytes = dat->file.bytes;
	HB_TRY(choose_clock(dat, warnings, err));
	warn_if_cut(dat, warnings);

	int status = hb_snapshot_read_trailer(trace->path, &trace->snapshot, err);
	if (status == -EBADMSG || status == -ENODATA)
		hb_warn(warnings, "%s; going on without the host snapshot", err->message);
	else
		HB_TRY(status);
	if (status == 0 && !trace->snapshot)
		warn_if_trailer_is_cut(dat, warnings);
	if (trace->snapshot) {
		trace->has_futex_events = trace->snapshot->has_futexes;
		trace->has_stacks = trace->snapshot->has_stacks;
	}
	return start_streams(dat, err);
}
