/*
 * Library functions return 0 or a negative errno, and describe a failure in a struct hb_error.
 * Only -ENOMEM may come without a description.
 */
#pragma once
#include "core/base.h"
#include "core/vec.h"

#include <errno.h>

struct hb_error {
	char message[2048]; /* what failed, where, and what to do next; may span lines */
};

/* Use hb_fail(). Input text in the arguments is made safe for a terminal; '\n' is kept. */
void hb_error_set(struct hb_error *err, const char *format, ...) HB_PRINTF(2, 3);

/* Describes a failure and gives -@code. A macro, so that analysers see that it is never 0. */
#define hb_fail(err, code, ...)                  \
	({                                       \
		int hb_code_ = (code);           \
		hb_error_set(err, __VA_ARGS__);  \
		hb_code_ > 0 ? -hb_code_ : -EIO; \
	})

/* Returns from the calling function if @call fails. */
#define HB_TRY(call)                       \
	do {                               \
		int hb_status_ = (call);   \
		if (hb_status_ < 0)        \
			return hb_status_; \
	} while (0)

/* Things the user should know that did not prevent a result. Start zeroed. */
struct hb_warnings {
	HB_VEC(char *) lines;
	bool is_profile_incomplete;
};

/* Adds a line, unless the same one is there already or memory is short. */
void hb_warn(struct hb_warnings *warnings, const char *format, ...) HB_PRINTF(2, 3);
/* The same, about missing parts of a profile, without which its figures may be wrong. */
#define hb_warn_incomplete(warnings, ...) \
	((warnings)->is_profile_incomplete = true, hb_warn(warnings, __VA_ARGS__))
/* Adds the lines of @from to @to, as hb_warn() would, and empties @from. */
void hb_warnings_move(struct hb_warnings *from, struct hb_warnings *to);
void hb_warnings_free(struct hb_warnings *warnings);
