/* Knows the files that convert writes. They repeat its inputs, and often lie among them. */
#pragma once
#include "core/text.h"

/* SQLite's application_id: "hbtr". */
#define HB_OWN_DATABASE_ID "0x68627472"

/* @head is the start of a file, unpacked, with a NUL after it. */
bool hb_is_own_output(const char *path, struct hb_str head);

/* False for a file that cannot be opened. */
bool hb_holds_own_output(const char *path);

/* Whether @path is JSON, a database, a trace.dat or a profile that convert did not write. */
bool hb_holds_foreign_data(const char *path);
