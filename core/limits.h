/* How much an input may hold. All are far above real use; docs/inputs.md has the table. */
#pragma once
#include "core/base.h"

#include <errno.h>

/* CPU numbers are below this. */
#define HB_MAX_CPUS 4096
/* In a trace, lives of a thread id; in a profile, threads and streams. Linux has as many ids. */
#define HB_MAX_THREADS (1 << 22)
/* The kernel's PID_MAX_LIMIT. */
#define HB_PID_LIMIT (1 << 22)
/* Higher ranks and larger groups are taken for damage. */
#define HB_MAX_RANKS (1 << 20)
/* The longest line, JSON token, database value or name. */
#define HB_INPUT_MAX_TOKEN_BYTES (64 << 20)
/* Of XML too. */
#define HB_JSON_MAX_DEPTH 256

/* Old Kineto and XProf files have hashes for ids. */
static inline bool hb_is_real_tid(int64_t tid)
{
	return tid > 0 && tid <= HB_PID_LIMIT;
}

/* Compressed data may grow to the first, and further as long as it keeps to the second. */
#define HB_FREELY_UNPACKED_BYTES (256 << 20)
#define HB_MAX_UNPACKED_RATIO 500

static inline bool hb_unpacks_too_far(int64_t packed_bytes, int64_t unpacked_bytes)
{
	return unpacked_bytes > HB_FREELY_UNPACKED_BYTES &&
	       unpacked_bytes / HB_MAX_UNPACKED_RATIO > packed_bytes;
}

/* Statuses for code that does not know the file's name. No read of a file gives these errors. */
#define HB_TOO_MANY_CPUS (-ECHRNG)
#define HB_TOO_MANY_THREADS (-EUSERS)
#define HB_TOO_LONG_A_NAME (-EMSGSIZE)
#define HB_UNPACKS_TOO_FAR (-EXFULL)

struct hb_error;
/* Describes @status if it is one of those, and returns it in any case. */
int hb_explain_limit(int status, const char *path, struct hb_error *err);
