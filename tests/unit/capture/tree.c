#include "tree.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct hb_host host;
struct hb_snapshot *snapshot;

static char root[PATH_MAX];
static char path[PATH_MAX];

#define FORMAT_PATH(format)                                              \
	do {                                                             \
		va_list args;                                            \
		int len = snprintf(path, sizeof(path), "%s", root);      \
		va_start(args, format);                                  \
		vsnprintf(path + len, sizeof(path) - len, format, args); \
		va_end(args);                                            \
	} while (0)

static int remove_entry(const char *name, const struct stat *info __attribute__((unused)),
			int type __attribute__((unused)), struct FTW *at __attribute__((unused)))
{
	return remove(name);
}

int tree_setup(void **state __attribute__((unused)))
{
	/* Some disks take minutes to remove thousands of small directories. */
	const char *tmp = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : getenv("TMPDIR");

	snprintf(root, sizeof(root), "%s/hbtrace-tree-XXXXXX", tmp ? tmp : "/tmp");
	host = (struct hb_host){ .root = mkdtemp(root) };
	snapshot = hb_snapshot_new();
	return host.root && snapshot ? 0 : -1;
}

int tree_teardown(void **state __attribute__((unused)))
{
	hb_host_free(&host);
	hb_snapshot_free(snapshot);
	return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *tree_path(const char *format, ...)
{
	FORMAT_PATH(format);
	return path;
}

static void make_parents(void)
{
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
}

static void write_file(const void *bytes, size_t size, const char *ending)
{
	make_parents();

	FILE *file = fopen(path, "w");
	assert_non_null(file);
	fwrite(bytes, 1, size, file);
	fputs(ending, file);
	assert_int_equal(fclose(file), 0);
}

void plant(const char *text, const char *format, ...)
{
	FORMAT_PATH(format);
	write_file(text, strlen(text), "\n");
}

void plant_bytes(const void *bytes, size_t size, const char *format, ...)
{
	FORMAT_PATH(format);
	write_file(bytes, size, "");
}

void plant_link(const char *target, const char *format, ...)
{
	FORMAT_PATH(format);
	make_parents();
	unlink(path);
	assert_int_equal(symlink(target, path), 0);
}

void uproot(const char *format, ...)
{
	FORMAT_PATH(format);
	assert_int_equal(nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}
