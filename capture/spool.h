/*
 * Holds the CPUs' pages until their total sizes, and so their places in trace.dat, are known. It
 * is unnamed files of chunks, each followed by its CPU and size. They are read from the end and can
 * be cut as they are read, so a recording needs its size on disk once, and no index in memory.
 */
#pragma once
#include "core/cpuset.h"
#include "core/error.h"

#define HB_SPOOL_MAX_CHUNK_BYTES (1 << 20)
#define HB_SPOOL_MAX_SEGMENTS 10
/* At most this much is on disk twice while the spool is consumed. */
#define HB_SPOOL_OVERLAP_BYTES (256 << 10)

struct hb_chunk {
	int cpu;
	int64_t cpu_offset; /* of its first byte among all of that CPU's */
	char *pages;
	size_t size;
};

/* May change the pages, and make @chunk smaller. */
typedef void hb_chunk_filter(struct hb_chunk *chunk, void *context);
typedef int hb_chunk_visitor(const struct hb_chunk *chunk, void *context, struct hb_error *err);

struct hb_spool_segment {
	int fd;
	int64_t size;
	int64_t start_ns; /* every later event is in this segment or a newer one */
};

struct hb_spool {
	const char *output_path;				 /* borrowed */
	struct hb_spool_segment segments[HB_SPOOL_MAX_SEGMENTS]; /* oldest first */
	int nr_segments;
	int64_t max_bytes; /* on disk; 0 for no limit */
	/* What came after the disk or max_bytes was full. The caller must then stop soon. */
	HB_VEC(struct hb_chunk) spilled;
	int disk_errno; /* why the disk took no more, or 0 */
	int reserve_fd;
	int64_t reserve_bytes;
	bool can_splice;
	bool is_view;
	char *buffer; /* holds one chunk */
	hb_chunk_filter *filter;
	void *filter_context;
	int64_t cpu_bytes[HB_MAX_CPUS]; /* after a rotation, only hb_spool_filter() sets them */
};

/* Makes a spool in the directory of @output_path, which is open. Release it with hb_spool_free().
 */
int hb_spool_new(const char *output_path, int directory_fd, int nr_segments, struct hb_spool **out,
		 struct hb_error *err);
/* What @spool holds now, to read while it grows. It must not be full, or rotate meanwhile. */
int hb_spool_view(const struct hb_spool *spool, struct hb_spool **out);
void hb_spool_free(struct hb_spool *spool);

/* Holds @bytes of the disk until hb_spool_release_reserve(). Safe beside a thread that appends. */
int hb_spool_reserve(struct hb_spool *spool, int64_t bytes, struct hb_error *err);
void hb_spool_release_reserve(struct hb_spool *spool);

/* Each appends one chunk of whole pages. */
int hb_spool_append(struct hb_spool *spool, int cpu, const void *pages, size_t size,
		    struct hb_error *err);
int hb_spool_append_from_pipe(struct hb_spool *spool, int cpu, int pipe_fd, size_t size,
			      struct hb_error *err);
/* Empties the oldest segment, which becomes the newest. */
int hb_spool_rotate(struct hb_spool *spool, int64_t now_ns, struct hb_error *err);
/* Empties the oldest segments, for as long as the others hold @kept_bytes. */
int hb_spool_trim(struct hb_spool *spool, int64_t kept_bytes, struct hb_error *err);

static inline struct hb_spool_segment *hb_spool_newest(struct hb_spool *spool)
{
	return &spool->segments[spool->nr_segments - 1];
}

static inline bool hb_spool_is_full(const struct hb_spool *spool)
{
	return spool->spilled.nr > 0;
}

/* The size of the largest file that is sure to fit in place of a spool that filled its disk. */
int64_t hb_spool_room_bytes(const struct hb_spool *spool);

/* From now on visitors see only what @filter leaves. Reads all chunks, to count that. */
int hb_spool_filter(struct hb_spool *spool, hb_chunk_filter *filter, void *context,
		    struct hb_error *err);
/* Visits every chunk. With @consume, gives their disk space back on the way, unless it is a view.
 */
int hb_spool_visit(struct hb_spool *spool, bool consume, hb_chunk_visitor *visitor, void *context,
		   struct hb_error *err);

/* Writes all of @bytes to a file on the spool's disk, and describes a failure. */
int hb_spool_write_at(const struct hb_spool *spool, int fd, const void *bytes, size_t size,
		      int64_t offset, struct hb_error *err);
