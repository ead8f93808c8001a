#include "convert/write/outlet.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

int hb_write_block(void *output, const uint8_t *bytes, size_t len)
{
	int fd = fileno(((struct hb_output *)output)->file);

	for (size_t done = 0; done < len;) {
		ssize_t put = write(fd, bytes + done, len - done);

		if (put == 0 || (put < 0 && errno != EINTR))
			return put ? -errno : -ENOSPC;
		done += (size_t)hb_max(put, 0);
	}
	return 0;
}

int hb_fail_to_write(const struct hb_output *output, int code, struct hb_error *err)
{
	return hb_fail(err, code,
		       "%s: cannot write: %s; free some space, choose another disk with -o, or "
		       "write less with --from and --to",
		       output->path, strerror(code));
}

int hb_finish_writing(struct hb_relay *relay, const struct hb_output *output, int status,
		      struct hb_error *err)
{
	int written = hb_relay_finish(relay);

	if (written == 0 || written == -ENOMEM)
		return written ? written : status;
	return hb_fail_to_write(output, -written, err);
}

int hb_close_output(struct hb_output *output, int status, struct hb_error *err)
{
	if (status == 0)
		return hb_output_commit(output, err);
	hb_output_abandon(output);
	return status;
}

void hb_warn_of_size(const char *path, uint64_t nr_bytes, int max_mb, struct hb_warnings *warnings)
{
	int64_t size_mb = (int64_t)(nr_bytes / 1000000);

	if (size_mb > max_mb)
		hb_warn(warnings,
			"%s: holds %" PRId64 " MB of events, and a browser may run out of memory "
			"beyond %d MB; keep less with --from, --to, --rank or --cpu",
			path, size_mb, max_mb);
}
