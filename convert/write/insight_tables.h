/* The five tables that Insight expects. SQLite fills them at the far end of a relay. */
#pragma once
#include "convert/write/insight_file.h"
#include "core/relay.h"

#define HB_INSIGHT_CPUS "CPU Scheduling"
#define HB_INSIGHT_THREADS "Process Scheduling"

/* Start zeroed, and do not move. */
struct hb_insight_tables {
	struct hb_relay relay;
	uint32_t nr_lanes;
	uint64_t nr_slices;

	/* While the relay runs, these are its consumer's. */
	struct hb_db_file file;
	sqlite3_stmt *insert_batch;
	sqlite3_stmt *insert_slice;
	sqlite3_stmt *insert_lane;
};

/* End with hb_insight_close(), on failure too. */
int hb_insight_open(struct hb_insight_tables *tables, const char *path, struct hb_error *err);
/*
 * Gives the file its name if @status is 0, and otherwise removes it. Returns the outcome, and
 * describes a failure of the two calls below.
 */
int hb_insight_close(struct hb_insight_tables *tables, int status, struct hb_error *err);

/* Sets *@track to a number above 0. */
int hb_insight_lane(struct hb_insight_tables *tables, const char *process, const char *id,
		    const char *title, int64_t order, uint32_t *track);

/*
 * @args holds keys and values in turn, free of control characters, and ends with a NULL key. A NULL
 * value leaves its key out. Insight reads every value as a string, without checking.
 */
int hb_insight_slice(struct hb_insight_tables *tables, uint32_t track, struct hb_range range,
		     const char *name, const char *const *args);
