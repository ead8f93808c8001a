/* The part of a version 6 trace.dat that comes before its pages. */
#pragma once
#include "convert/read/dat_decoder.h"

#define HB_DAT_MAGIC "\x17\x08\x44tracing"

struct hb_dat_header {
	uint32_t page_bytes;
	uint32_t long_bytes; /* the kernel's */
	int64_t file_bytes;
	/* By CPU, as the file claims: a cut file has less. */
	HB_VEC(struct hb_dat_extent {
		uint64_t offset;
		uint64_t bytes;
	})
	cpus;
};

/* Fills @header, whose cpus the caller frees even on failure, @decoder, and @trace's facts. */
int hb_dat_read_header(int fd, struct hb_trace *trace, struct hb_dat_decoder *decoder,
		       struct hb_dat_header *header, struct hb_error *err);
