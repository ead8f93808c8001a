#include "capture/series.h"
#include "core/place.h"
#include "core/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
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

/* Whether the name is still that of the file which we wrote. */
static bool holds(int directory_fd, const char *name, ino_t inode)
{
	struct stat info;

	return fstatat(directory_fd, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISREG(info.st_mode) && info.st_ino == inode;
}

/* Where there are no hard links, the output appears only at the end. */
static void link_output(const struct hb_series *series, ino_t inode)
{
	const char *slash = strrchr(series->path, '/');
	struct hb_label temporary = hb_label_of("hbtrace.%d.part", (int)getpid());
	struct hb_place output;

	if (hb_place_find(series->output_path, true, &output, &(struct hb_error){ "" }) < 0)
		return;

	int fd = output.directory_fd;
	if (linkat(fd, slash ? slash + 1 : series->path, fd, temporary.text, 0) == 0 &&
	    (!holds(fd, temporary.text, inode) ||
	     renameat(fd, temporary.text, fd, output.name) != 0))
		unlinkat(fd, temporary.text, 0);
	close(fd);
}

static void remove_file(const struct hb_series *series, const struct hb_series_file *file)
{
	char path[PATH_MAX];
	struct hb_place place;

	if (!name_of(series, file->number, path) ||
	    hb_place_find(path, true, &place, &(struct hb_error){ "" }) < 0)
		return;
	if (holds(place.directory_fd, place.name, file->inode))
		unlinkat(place.directory_fd, place.name, 0);
	close(place.directory_fd);
}

int hb_series_keep(struct hb_series *series, ino_t inode)
{
	link_output(series, inode);
	HB_TRY(HB_PUSH(&series->written, (struct hb_series_file){ series->number, inode }));
	if (series->written.nr <= series->nr_kept)
		return 0;
	remove_file(series, series->written.items);
	memmove(series->written.items, series->written.items + 1,
		--series->written.nr * sizeof(series->written.items[0]));
	return 0;
}

void hb_series_free(struct hb_series *series)
{
	HB_VEC_FREE(&series->written);
}
