#include "capture/host.h"
#include "core/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel's PROC_PID_INIT_INO. */
#define INITIAL_PID_NAMESPACE INT64_C(0xeffffffc)
#define READ_BYTES 4096

void hb_host_free(struct hb_host *host)
{
	HB_VEC_FREE(&host->text);
}

HB_PRINTF(3, 0)
static int open_under_root(const struct hb_host *host, int flags, const char *format, va_list args)
{
	char path[PATH_MAX];
	size_t len = (size_t)snprintf(path, sizeof(path), "%s", host->root);

	if (len >= sizeof(path) ||
	    (size_t)vsnprintf(path + len, sizeof(path) - len, format, args) >= sizeof(path) - len)
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | flags);
}

static char *read_and_close(struct hb_host *host, int fd)
{
	ssize_t got = -1;

	if (fd < 0)
		return NULL;
	for (host->text.nr = 0; HB_RESERVE(&host->text, host->text.nr + READ_BYTES) == 0;) {
		got = read(fd, host->text.items + host->text.nr,
			   host->text.capacity - host->text.nr - 1);
		if (got <= 0)
			break;
		host->text.nr += (size_t)got;
	}
	close(fd);
	if (got != 0)
		return NULL;
	if (host->text.nr && *HB_LAST(&host->text) == '\n')
		host->text.nr--;
	host->text.items[host->text.nr] = '\0';
	return host->text.items;
}

char *hb_host_read(struct hb_host *host, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int fd = open_under_root(host, 0, format, args);
	va_end(args);
	return read_and_close(host, fd);
}

int64_t hb_host_integer(struct hb_host *host, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int fd = open_under_root(host, 0, format, args);
	va_end(args);
	return hb_leading_integer(read_and_close(host, fd));
}

bool hb_host_is_read_only(const struct hb_host *host, const char *format, ...)
{
	struct stat info;
	va_list args;

	va_start(args, format);
	int fd = open_under_root(host, O_PATH, format, args);
	va_end(args);
	if (fd < 0)
		return false;

	bool is_read_only = fstat(fd, &info) == 0 && !(info.st_mode & S_IWUSR);
	close(fd);
	return is_read_only;
}

DIR *hb_host_list(const struct hb_host *host, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int fd = open_under_root(host, O_DIRECTORY, format, args);
	va_end(args);

	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	if (fd >= 0 && !dir)
		close(fd);
	return dir;
}

int hb_next_numbered(DIR *dir, const char *prefix)
{
	int64_t number;

	for (const struct dirent *entry; (entry = readdir(dir));) {
		if (hb_starts_with(entry->d_name, prefix) &&
		    hb_parse_integer(hb_str_of(entry->d_name + strlen(prefix)), &number) &&
		    number >= 0 && number <= INT_MAX)
			return (int)number;
	}
	return -1;
}

int64_t hb_host_pid_namespace(const struct hb_host *host, const char *task)
{
	char path[PATH_MAX];
	char target[64] = "";

	snprintf(path, sizeof(path), "%s/proc/%s/ns/pid", host->root, task);
	if (readlink(path, target, sizeof(target) - 1) < 0)
		return HB_UNKNOWN;
	return hb_leading_integer(hb_line_value(target, "pid:["));
}

bool hb_host_has_host_ids(const struct hb_host *host)
{
	int64_t inode = hb_host_pid_namespace(host, "self");

	/* A kernel built without PID namespaces has no such link. */
	return inode == INITIAL_PID_NAMESPACE || inode == HB_UNKNOWN;
}

/* mountinfo writes blanks and backslashes as \ooo. */
static void unescape_path(char out[PATH_MAX], const char *text)
{
	size_t len = 0;

	while (*text && len < PATH_MAX - 1) {
		if (text[0] == '\\' && strspn(text + 1, "01234567") >= 3) {
			out[len++] = (text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0');
			text += 4;
		} else {
			out[len++] = *text++;
		}
	}
	out[len] = '\0';
}

bool hb_host_find_mount(struct hb_host *host, const char *type, const char *option,
			struct hb_mount *out)
{
	char *lines = hb_host_read(host, "/proc/self/mountinfo");
	bool found = false;

	/* ID PARENT DEVICE ROOT POINT FLAGS [TAG...] - TYPE SOURCE OPTIONS */
	for (char *line; (line = strsep(&lines, "\n"));) {
		char *tail = strstr(line, " - ");
		const char *words[5];

		if (!tail)
			continue;
		*tail = '\0';
		tail += strlen(" - ");
		for (size_t i = 0; i < HB_COUNT(words); i++)
			words[i] = strsep(&line, " ");
		if (!words[4] || strcmp(strsep(&tail, " "), type) != 0)
			continue;
		strsep(&tail, " ");
		if (option && !(tail && hb_list_has(tail, option)))
			continue;
		/* Of several mounts, take the one that shows the most. */
		if (found && strlen(words[3]) >= strlen(out->root))
			continue;
		unescape_path(out->root, words[3]);
		unescape_path(out->point, words[4]);
		found = true;
	}
	return found;
}

const char *hb_line_value(const char *text, const char *key)
{
	while (text && !hb_starts_with(text, key)) {
		text = strchr(text, '\n');
		if (text)
			text++;
	}
	if (!text)
		return NULL;
	text += strlen(key);
	return text + strspn(text, " \t");
}

int64_t hb_leading_integer(const char *text)
{
	if (!text || !isdigit((unsigned char)text[*text == '-']))
		return HB_UNKNOWN;
	return strtoll(text, NULL, hb_starts_with(text, "0x") ? 16 : 10);
}

bool hb_list_has(const char *list, const char *item)
{
	for (;; list++) {
		size_t len = strcspn(list, ",");

		if (hb_str_is((struct hb_str){ list, len }, item))
			return true;
		list += len;
		if (!*list)
			return false;
	}
}
