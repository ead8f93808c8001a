/*
 * kbuffer-loop TRACE
 * The benchmarks' limit: visits every record of a plain version 6 trace.dat in time order, with
 * libtraceevent's kbuffer and a heap, reads its type and pid, and does nothing else.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <kbuffer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define PAGE_SIZE_OFFSET 14

struct stream {
	unsigned long long time_ns;
	char *record;
	struct kbuffer *kbuffer;
	char *next_page;
	char *end;
};

static void load_page(struct stream *stream, size_t page_bytes)
{
	while (!stream->record && stream->next_page < stream->end) {
		kbuffer_load_subbuffer(stream->kbuffer, stream->next_page);
		stream->next_page += page_bytes;
		stream->record = kbuffer_read_event(stream->kbuffer, &stream->time_ns);
	}
}

static void sift_down(struct stream **heap, size_t nr, size_t at)
{
	struct stream *moved = heap[at];

	for (size_t child; (child = 2 * at + 1) < nr; at = child) {
		child += child + 1 < nr && heap[child + 1]->time_ns < heap[child]->time_ns;
		if (moved->time_ns <= heap[child]->time_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

static void visit(struct stream **heap, size_t nr, size_t page_bytes)
{
	uint64_t nr_events = 0;
	uint64_t sum = 0;

	for (size_t at = nr; at-- > 0;)
		sift_down(heap, nr, at);
	for (; nr > 0; nr_events++) {
		struct stream *stream = heap[0];
		uint64_t common;

		memcpy(&common, stream->record, sizeof(common));
		sum += common;
		stream->record = kbuffer_next_event(stream->kbuffer, &stream->time_ns);
		load_page(stream, page_bytes);
		if (!stream->record)
			heap[0] = heap[--nr];
		sift_down(heap, nr, 0);
	}
	printf("%" PRIu64 " %" PRIx64 "\n", nr_events, sum);
}

int main(int argc, char **argv)
{
	static const char table_mark[] = "flyrecord";
	static struct stream streams[4096];
	static struct stream *heap[4096];
	int fd = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
	struct stat facts;
	uint32_t page_bytes;
	size_t nr = 0;

	if (fd < 0 || fstat(fd, &facts) < 0)
		return 1;

	size_t size = (size_t)facts.st_size;
	char *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	char *options = file == MAP_FAILED ? NULL : memmem(file, size, "options  ", 10);
	char *table = options ? memmem(file, size, table_mark, sizeof(table_mark)) : NULL;
	uint32_t nr_cpus;

	if (!table)
		return 1;
	memcpy(&page_bytes, file + PAGE_SIZE_OFFSET, sizeof(page_bytes));
	memcpy(&nr_cpus, options - sizeof(nr_cpus), sizeof(nr_cpus));
	for (size_t cpu = 0; cpu < nr_cpus && cpu < sizeof(heap) / sizeof(void *); cpu++) {
		struct stream *stream = &streams[cpu];
		uint64_t extent[2];

		memcpy(extent, table + sizeof(table_mark) + cpu * sizeof(extent), sizeof(extent));
		stream->kbuffer = kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE);
		stream->next_page = file + extent[0];
		stream->end = stream->next_page + extent[1];
		load_page(stream, page_bytes);
		if (stream->record)
			heap[nr++] = stream;
	}
	visit(heap, nr, page_bytes);
	return 0;
}
