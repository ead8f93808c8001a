#include "convert/read/directory.h"
#include "core/text.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

int hb_paths_add(struct hb_paths *paths, const char *directory, const char *name)
{
	const char *separator = !name || hb_ends_with(directory, "/") ? "" : "/";
	char *path;

	if (asprintf(&path, "%s%s%s", directory, separator, name ? name : "") < 0)
		return -ENOMEM;

	int status = HB_PUSH(&paths->list, path);
	if (status < 0)
		free(path);
	return status;
}

int hb_compare_paths(const void *left, const void *right)
{
	return strverscmp(*(char *const *)left, *(char *const *)right);
}

/* A link whose target is missing is not: whoever wants it will say so. */
static bool is_special(const char *path)
{
	struct stat info;

	if (stat(path, &info) != 0)
		return errno == ELOOP;
	return !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode);
}

int hb_paths_match(struct hb_paths *paths, const char *directory, const char *pattern)
{
	size_t size = 2 * strlen(directory) + strlen(pattern) + sizeof("/");
	char *whole = malloc(size);
	size_t used = 0;
	glob_t found = { 0 };

	if (!whole)
		return -ENOMEM;
	for (const char *at = directory; *at; at++) {
		if (strchr("\\*?[", *at))
			whole[used++] = '\\';
		whole[used++] = *at;
	}
	snprintf(whole + used, size - used, "%s%s", hb_ends_with(directory, "/") ? "" : "/",
		 pattern);

	int status = glob(whole, GLOB_NOSORT, NULL, &found) == GLOB_NOSPACE ? -ENOMEM : 0;
	if (found.gl_pathc > 1)
		qsort(found.gl_pathv, found.gl_pathc, sizeof(*found.gl_pathv), hb_compare_paths);
	for (size_t i = 0; status == 0 && i < found.gl_pathc; i++)
		status = is_special(found.gl_pathv[i])
				 ? 0
				 : hb_paths_add(paths, found.gl_pathv[i], NULL);
	globfree(&found);
	free(whole);
	return status;
}

void hb_paths_free(struct hb_paths *paths)
{
	HB_EACH(path, &paths->list)
		free(*path);
	HB_VEC_FREE(&paths->list);
}

int hb_is_new_file(struct hb_map *seen, const char *path)
{
	struct stat info;

	if (stat(path, &info) != 0)
		return 1;

	uint64_t key = hb_hash_pair(info.st_dev, info.st_ino);
	if (hb_map_get(seen, key) != HB_NONE)
		return 0;
	HB_TRY(hb_map_put(seen, key, true));
	return 1;
}

bool hb_is_directory(const char *path)
{
	struct stat info;

	return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

const char *hb_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
