#include "core/place.h"
#include "core/text.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LINKS 40 /* as the kernel has it */

struct walk {
	const char *whole_path;
	int fd;		     /* of what has been reached */
	char rest[PATH_MAX]; /* what is still to be walked from there */
	int nr_links;
	struct hb_error *err;
};

uint32_t hb_sudo_id(const char *variable)
{
	const char *text = getenv(variable);
	int64_t id;

	if (geteuid() == 0 && text && hb_parse_integer(hb_str_of(text), &id) && id >= 0 &&
	    id < UINT32_MAX)
		return (uint32_t)id;
	return UINT32_MAX;
}

bool hb_is_stranger(uid_t uid)
{
	return uid != 0 && uid != geteuid() && uid != hb_sudo_id("SUDO_UID");
}

static int move_to(struct walk *walk, int fd)
{
	if (fd < 0)
		return -errno;
	close(walk->fd);
	walk->fd = fd;
	return 0;
}

static int check_link(struct walk *walk, const char *name, const struct stat *info)
{
	if (++walk->nr_links > MAX_LINKS)
		return hb_fail(walk->err, ELOOP, "%s: its links go in a circle; give another path",
			       walk->whole_path);
	/* A second name for anybody's link can be anybody's work. */
	if (hb_is_stranger(info->st_uid) || info->st_nlink > 1)
		return hb_fail(walk->err, ELOOP,
			       "%s: '%s' is a link that another user may have planted (owner %u); "
			       "if you trust it, give the path that it leads to",
			       walk->whole_path, name, info->st_uid);
	return 0;
}

static int follow(struct walk *walk, const char *name, int link_fd)
{
	char target[PATH_MAX];
	struct statfs system;

	/* Links such as /proc/PID/root lead where their text does not. Nobody can swap them. */
	if (fstatfs(link_fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
		return move_to(walk, openat(walk->fd, name, O_PATH | O_CLOEXEC));

	ssize_t len = readlinkat(link_fd, "", target, sizeof(target));
	size_t rest_size = strlen(walk->rest) + 1;
	if (len < 0)
		return -errno;
	if ((size_t)len + rest_size > sizeof(target))
		return -ENAMETOOLONG;
	memmove(walk->rest + len, walk->rest, rest_size);
	memcpy(walk->rest, target, (size_t)len);
	return *walk->rest == '/' ? move_to(walk, open("/", O_PATH | O_CLOEXEC)) : 0;
}

static int enter(struct walk *walk, const char *name)
{
	/* Only O_DIRECTORY makes autofs mount a home directory. */
	int fd = openat(walk->fd, name, O_PATH | O_NOFOLLOW | O_DIRECTORY | O_CLOEXEC);
	struct stat info;

	if (fd < 0 && errno == ENOTDIR)
		fd = openat(walk->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return -errno;

	int status = fstat(fd, &info) == 0 ? 0 : -errno;
	if (status == 0 && !S_ISLNK(info.st_mode))
		return move_to(walk, fd);
	if (status == 0)
		status = check_link(walk, name, &info);
	if (status == 0)
		status = follow(walk, name, fd);
	close(fd);
	return status;
}

static int walk_rest(struct walk *walk)
{
	for (;;) {
		const char *start = walk->rest + strspn(walk->rest, "/");
		size_t len = strcspn(start, "/");
		char name[NAME_MAX + 1] = "";

		if (len == 0)
			return 0;
		if (len > NAME_MAX)
			return -ENAMETOOLONG;
		memcpy(name, start, len);
		memmove(walk->rest, start + len, strlen(start + len) + 1);
		HB_TRY(enter(walk, name));
	}
}

/* Returns an O_PATH descriptor for the first @len bytes of @path. */
static int reach(const char *path, size_t len, bool is_guarded, struct hb_error *err)
{
	struct walk walk = { .whole_path = path, .err = err };

	if (len >= sizeof(walk.rest))
		return -ENAMETOOLONG;
	memcpy(walk.rest, path, len);
	if (is_guarded || len == 0)
		walk.fd = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
	else
		walk.fd = open(walk.rest, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (walk.fd < 0)
		return errno == ELOOP ? -ENOENT : -errno;

	int status = is_guarded ? walk_rest(&walk) : 0;
	if (status < 0)
		close(walk.fd);
	return status < 0 ? status : walk.fd;
}

int hb_place_find(const char *path, bool is_guarded, struct hb_place *out, struct hb_error *err)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	if (snprintf(out->name, sizeof(out->name), "%s", *name ? name : ".") > NAME_MAX)
		out->directory_fd = -ENAMETOOLONG;
	else
		out->directory_fd = reach(path, (size_t)(name - path), is_guarded, err);
	return (int)hb_min(out->directory_fd, 0);
}

int hb_place_reach(const char *path, struct stat *info, struct hb_error *err)
{
	int fd = reach(path, strlen(path), true, err);

	if (fd < 0 || fstat(fd, info) == 0)
		return fd;
	close(fd);
	return -EIO;
}

int hb_place_reopen(int path_fd)
{
	int fd = open(hb_label_of("/proc/self/fd/%d", path_fd).text, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}
