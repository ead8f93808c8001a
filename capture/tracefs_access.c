#include "capture/tracefs_access.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#define MOUNT_POINT "/sys/kernel/tracing"

static int open_writable(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	if (faccessat(fd, "instances", W_OK, 0) == 0)
		return fd;

	int code = errno;
	close(fd);
	return -code;
}

/*
 * Keeps what we mount from reaching the host. Only a mount point can be made private, which the /
 * of a plain chroot is not. /sys does as well, since MOUNT_POINT is below it.
 */
static bool stop_propagation(void)
{
	return mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 ||
	       (errno == EINVAL && mount("none", "/sys", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
}

/*
 * Mount namespaces belong to threads. This one ends with its thread, and the mount then lives on,
 * attached nowhere, for as long as the descriptor does. fsmount() would do, but needs Linux 5.2.
 */
static void *mount_in_own_namespace(void *result)
{
	bool is_mounted = unshare(CLONE_NEWNS) == 0 && stop_propagation();

	if (is_mounted) {
		/* A read-only mount that is already there would make ours fail with EBUSY. */
		umount2(MOUNT_POINT, MNT_DETACH);
		is_mounted = mount("nodev", MOUNT_POINT, "tracefs", 0, NULL) == 0;
	}
	*(int *)result = is_mounted ? open_writable(MOUNT_POINT) : -errno;
	return NULL;
}

static int mount_privately(void)
{
	pthread_t thread;
	int result;
	int code = pthread_create(&thread, NULL, mount_in_own_namespace, &result);

	if (code != 0)
		return -code;
	pthread_join(thread, NULL);
	return result;
}

static bool is_in_container(struct hb_host *host)
{
	return !hb_host_has_host_ids(host) || hb_host_read(host, "/.dockerenv") ||
	       hb_host_read(host, "/run/.containerenv") || getenv("KUBERNETES_SERVICE_HOST");
}

static int explain(struct hb_host *host, int code, struct hb_error *err)
{
	const char *types = hb_host_read(host, "/proc/filesystems");

	if (types && !strstr(types, "\ttracefs"))
		return hb_fail(err, code,
			       "this kernel has no tracefs; boot one built with CONFIG_FTRACE and "
			       "CONFIG_EVENT_TRACING,\nor record on the host if this is a sandbox");
	if (code == EINVAL)
		return hb_fail(
			err, code,
			"cannot make a private mount of tracefs: %s\n"
			"In a chroot /sys must be a mount point; run: mount -t sysfs sysfs /sys",
			strerror(code));
	if (is_in_container(host))
		return hb_fail(
			err, code,
			"cannot use tracefs in this container: %s\n"
			"Run hbtrace as root on the host, which sees into every container, or as "
			"root in a container with:\n"
			"  docker:      --privileged --pid=host --cgroupns=host\n"
			"  Kubernetes:  hostPID: true and securityContext: {privileged: true}",
			strerror(code));
	if (geteuid() != 0)
		return hb_fail(err, code,
			       "recording needs root to use tracefs; run: sudo hbtrace record ...");
	return hb_fail(err, code,
		       "cannot use or mount tracefs: %s\n"
		       "From a shell with CAP_SYS_ADMIN, run: mount -t tracefs nodev " MOUNT_POINT,
		       strerror(code));
}

int hb_tracefs_open(struct hb_host *host, struct hb_error *err)
{
	struct hb_mount found;
	int fd = -ENOENT;

	/* It is missing, too, from a /proc that belongs to another PID namespace. */
	if (!hb_host_read(host, "/proc/self/comm"))
		return hb_fail(err, ENOENT,
			       "cannot read /proc/self; run: mount -t proc proc /proc");
	if (hb_host_find_mount(host, "tracefs", NULL, &found))
		fd = open_writable(found.point);
	if (fd < 0)
		fd = mount_privately();
	/* Last, because looking there makes the kernel mount tracefs and leave it. */
	if (fd < 0 && hb_host_find_mount(host, "debugfs", NULL, &found)) {
		char path[PATH_MAX + 16];

		snprintf(path, sizeof(path), "%s/tracing", found.point);
		int automounted = open_writable(path);
		if (automounted >= 0)
			return automounted;
	}
	return fd < 0 ? explain(host, -fd, err) : fd;
}
