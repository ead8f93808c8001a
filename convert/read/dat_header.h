/* All of a trace.dat, version 6 or 7, but its pages. */
#pragma once
#include "convert/read/dat_cursor.h"
#include "convert/read/dat_decoder.h"

#define HB_DAT_MAGIC "\x17\x08\x44tracing"

/* The top-level ring buffer, or an instance's. */
struct hb_dat_buffer {
	const char *name;  /* these two are in the trace's names */
	const char *clock; /* or NULL */
	uint32_t page_bytes;
	bool is_packed;
	uint64_t bytes;
};

/* The pages of one CPU in one buffer, as the file claims: a cut file has less. */
struct hb_dat_extent {
	uint32_t buffer;
	int32_t cpu;
	uint64_t offset;
	uint64_t bytes;
};

/* Start zeroed. */
struct hb_dat_header {
	uint32_t page_bytes;
	uint32_t long_bytes; /* the kernel's */
	HB_VEC(struct hb_dat_buffer) buffers;
	HB_VEC(struct hb_dat_extent) extents; /* none is empty */
	const char *clock;		      /* of the top-level buffer, or NULL */
	/* Nanoseconds are (stamp * tsc_multiplier >> tsc_shift) + offset_ns, if those are set. */
	uint32_t tsc_multiplier;
	uint32_t tsc_shift;
	int64_t offset_ns;
	int64_t date_offset_ns;		  /* to wall time, from 'record --date' */
	struct hb_cpuset overflowed_cpus; /* refused new events, which leaves no mark in a page */
};

/* Fills @header, @decoder, @trace's facts and the rest of @file, which has its path and fd. */
int hb_dat_read_header(struct hb_dat_file *file, struct hb_trace *trace,
		       struct hb_dat_decoder *decoder, struct hb_dat_header *header,
		       struct hb_error *err);
/* Takes a header that failed to read, too. */
void hb_dat_header_free(struct hb_dat_header *header);
