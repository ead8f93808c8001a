/* Writes trace-cmd's file format, version 6: see trace-cmd.dat.v6(5). */
#pragma once
#include "capture/legend.h"

#include <stdio.h>

struct hb_tracedat {
	const struct hb_formats *formats;
	const struct hb_legend *legend;
	size_t page_size;
	int nr_cpus;		/* one more than the highest that was recorded */
	char *const *cpu_stats; /* each CPU's stats file, or NULL; may itself be NULL */
	const char *uname;
};

/* Only what comes before the pages, to learn its size. */
void hb_tracedat_write_header(const struct hb_tracedat *trace, const struct hb_spool *spool,
			      FILE *file);

/* Empties @spool into @file, and leaves that positioned after the last page. */
int hb_tracedat_write(const struct hb_tracedat *trace, struct hb_spool *spool, FILE *file,
		      struct hb_error *err);
