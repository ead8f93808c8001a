/* The options of a trace.dat that both versions share: clocks, times and counts of loss. */
#pragma once
#include "convert/read/dat_header.h"

/* In version 7, a section has the id of the option that points at it. */
enum hb_dat_option {
	HB_DAT_OPTION_DONE = 0,
	HB_DAT_OPTION_DATE = 1,
	HB_DAT_OPTION_CPU_STATS = 2,
	HB_DAT_OPTION_BUFFER = 3,
	HB_DAT_OPTION_CLOCK = 4,
	HB_DAT_OPTION_OFFSET = 7,
	HB_DAT_OPTION_CPU_COUNT = 8,
	HB_DAT_OPTION_TSC_TO_NS = 14,
	HB_DAT_OPTION_PAGE_LAYOUT = 16,
	HB_DAT_OPTION_FTRACE_FORMATS = 17,
	HB_DAT_OPTION_EVENT_FORMATS = 18,
	HB_DAT_OPTION_KALLSYMS = 19,
	HB_DAT_OPTION_CMDLINES = 21,
	HB_DAT_OPTION_LATENCY_TEXT = 22,
	HB_DAT_NR_OPTIONS,
};

/* Reads the @body of an option. One that we do not know is skipped. */
int hb_dat_read_option(uint64_t id, struct hb_dat_cursor *body, struct hb_trace *trace,
		       struct hb_dat_header *header);

/* Reads a list of clocks. Sets *@out only if one is in brackets, which marks that in use. */
int hb_dat_read_clock(struct hb_dat_cursor *body, struct hb_trace *trace, const char **out);
