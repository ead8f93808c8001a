/* The five tables that Insight expects, filled a row at a time. */
#pragma once
#include "convert/write/insight_file.h"

#define HB_INSIGHT_CPUS "CPU Scheduling"
#define HB_INSIGHT_THREADS "Process Scheduling"

struct hb_insight_slice {
	struct hb_range range;
	uint32_t track;
	const char *name; /* must last until the tables are closed */
	size_t args_at;	  /* these two are the tables' own */
	size_t args_len;
};

/* Start zeroed, and do not move. */
struct hb_insight_tables {
	struct hb_db_file file;
	struct hb_error *err;
	sqlite3_stmt *insert_slices;
	sqlite3_stmt *insert_lane;
	uint32_t nr_lanes;
	HB_VEC(struct hb_insight_slice) batch;
	HB_VEC(char) args;
};

/* End with hb_insight_close(), on failure too. Later failures are described in @err as well. */
int hb_insight_open(struct hb_insight_tables *tables, const char *path, struct hb_error *err);
/* Gives the file its name if @status is 0, and otherwise removes it. Returns the outcome. */
int hb_insight_close(struct hb_insight_tables *tables, int status);

/* Sets *@track to a number above 0. */
int hb_insight_lane(struct hb_insight_tables *tables, const char *process, const char *id,
		    const char *title, int64_t order, uint32_t *track);

/*
 * @args holds keys and values in turn, free of control characters, and ends with a NULL key. A NULL
 * value leaves its key out. Insight reads every value as a string, without checking.
 */
int hb_insight_slice(struct hb_insight_tables *tables, struct hb_insight_slice slice,
		     const char *const *args);
