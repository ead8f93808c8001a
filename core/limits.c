#include "core/limits.h"
#include "core/error.h"

int hb_explain_limit(int status, const char *path, struct hb_error *err)
{
	if (status == HB_TOO_MANY_CPUS)
		hb_error_set(err,
			     "%s: has more CPUs than the limit of %d; if the host has fewer, copy "
			     "the file again",
			     path, HB_MAX_CPUS);
	else if (status == HB_TOO_MANY_THREADS)
		hb_error_set(err,
			     "%s: has more threads than the limit of %d; record a shorter time",
			     path, HB_MAX_THREADS);
	else if (status == HB_TOO_LONG_A_NAME)
		hb_error_set(err,
			     "%s: has a name longer than the limit of %d MiB; check that this is "
			     "the file you meant",
			     path, HB_INPUT_MAX_TOKEN_BYTES >> 20);
	else if (status == HB_UNPACKS_TOO_FAR)
		hb_error_set(
			err,
			"%s: unpacks to over %d MiB and over the limit of %d times its size; if "
			"that is right, unpack it yourself, with gzip, zstd or 'trace-cmd convert'",
			path, HB_FREELY_UNPACKED_BYTES >> 20, HB_MAX_UNPACKED_RATIO);
	return status;
}
