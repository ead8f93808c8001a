/* Reads job logs, kernel logs, error files and topology dumps, told apart by content. */
#pragma once
#include "core/triage.h"

/*
 * Fills @evidence from files and directories; "-" is standard input. Fails if nothing in them is
 * understood. The caller releases @evidence either way.
 */
int hb_logs_read(char *const *paths, size_t nr_paths, struct hb_evidence *evidence,
		 struct hb_error *err);

/* Reads the line of each finding that has a place and no quote yet. Returns 0 or -ENOMEM. */
int hb_logs_quote(const struct hb_evidence *evidence, struct hb_triage *triage);

/* A time as a user would type it: "2025-03-10 09:40:20", or without the seconds or the time. */
bool hb_logs_parse_time(const char *text, struct hb_stamp *out);
