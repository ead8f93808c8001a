/* The masks from before a plan was applied, saved before the first of them is changed. */
#pragma once
#include "capture/bind/knob.h"

#define HB_JOURNAL_VERSION 1

/* Start zeroed, and release with hb_journal_free(). */
struct hb_journal {
	int64_t schema;
	const char *format;
	const char *host_name;
	const char *boot_id;
	int64_t applied_ticks;
	hb_knobs masks;

	struct hb_names strings;
};

/* Gives an empty journal if there is no file, or if it is from before this host last booted. */
int hb_journal_read(const struct hb_live *live, const char *path, struct hb_journal *journal,
		    struct hb_error *err);
/* An empty one is saved by removing the file. */
int hb_journal_write(const char *path, const struct hb_journal *journal, struct hb_error *err);
void hb_journal_free(struct hb_journal *journal);

/* Adds @knob. If it is there already, its first old mask stays. */
int hb_journal_add(struct hb_journal *journal, const struct hb_knob *knob);
