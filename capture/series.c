#include "capture/series.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool name_of(const struct hb_series *series, int64_t number, char out[PATH_MAX])
{
	const char *path = series->output_path;
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;
	const char *dot = strrchr(name, '.');
	const char *extension = dot && dot > name ? dot : name + strlen(name);

	return snprintf(out, PATH_MAX, "%.*s.%" PRId64 "%s", (int)(extension - path), path, number,
			extension) < PATH_MAX;
}

int hb_series_advance(struct hb_series *series, struct hb_error *err)
{
	struct stat taken;

	do {
		if (!name_of(series, ++series->number, series->path))
			return hb_fail(
				err, ENAMETOOLONG,
				"%s: no room for a number in the name; give -o a shorter one",
				series->output_path);
	} while (lstat(series->path, &taken) == 0);
	return 0;
}

/* Where there are no hard links, the output appears only at the end. */
static void link_output(const struct hb_series *series)
{
	char temporary[PATH_MAX + 32];

	snprintf(temporary, sizeof(temporary), "%s.%d.part", series->path, (int)getpid());
	if (link(series->path, temporary) == 0 && rename(temporary, series->output_path) != 0)
		unlink(temporary);
}

int hb_series_keep(struct hb_series *series)
{
	char oldest[PATH_MAX];

	link_output(series);
	HB_TRY(HB_PUSH(&series->written, series->number));
	if (series->written.nr <= series->nr_kept)
		return 0;
	if (name_of(series, series->written.items[0], oldest))
		unlink(oldest);
	memmove(series->written.items, series->written.items + 1,
		--series->written.nr * sizeof(series->written.items[0]));
	return 0;
}

void hb_series_free(struct hb_series *series)
{
	HB_VEC_FREE(&series->written);
}
