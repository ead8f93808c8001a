/* The message table, as lang.c and its test see it. */
#pragma once
#include <stddef.h>

struct hb_message {
	const char *english; /* a printf() format */
	const char *chinese;
};

/* Each ends with a row of NULL. */
extern const struct hb_message hb_printed_messages[];
extern const struct hb_message hb_stored_messages[];
