/*
 * Holds the CPUs' pages until their total sizes, and so their places in trace.dat, are known. It
 * is one unnamed file of chunks, each followed by its CPU and size. It is read from the end and can
 * be cut as it is read, so a recording needs its size on disk once, and no index in memory.
 */
#pragma once
#include "core/cpuset.h"
#include "core/error.h"

#define HB_SPOOL_MAX_CHUNK_BYTES (1 << 20)

struct hb_spool {
	const char *output_path; /* borrowed */
	int fd;
	int64_t size;
	bool can_splice;
	char *buffer; /* holds one chunk */
	int64_t cpu_bytes[HB_MAX_CPUS];
};

struct hb_chunk {
	int cpu;
	int64_t cpu_offset; /* of its first byte among all of that CPU's */
	char *pages;
	size_t size;
};

typedef int hb_chunk_visitor(const struct hb_chunk *chunk, void *context, struct hb_error *err);

/* Makes a spool on the file system of @output_path. Release it with hb_spool_free(). */
int hb_spool_new(const char *output_path, struct hb_spool **out, struct hb_error *err);
void hb_spool_free(struct hb_spool *spool);

/* Each appends one chunk of whole pages. */
int hb_spool_append(struct hb_spool *spool, int cpu, const void *pages, size_t size,
		    struct hb_error *err);
int hb_spool_append_from_pipe(struct hb_spool *spool, int cpu, int pipe_fd, size_t size,
			      struct hb_error *err);

/* Visits the chunks, newest first. With @consume, gives their disk space back on the way. */
int hb_spool_visit(struct hb_spool *spool, bool consume, hb_chunk_visitor *visitor, void *context,
		   struct hb_error *err);

/* Writes all of @bytes to a file on the spool's disk, and describes a failure. */
int hb_spool_write_at(const struct hb_spool *spool, int fd, const void *bytes, size_t size,
		      int64_t offset, struct hb_error *err);
