#include "core/identity.h"

#define CONTAINER_ID_DIGITS 64

struct hb_label hb_rank_settings(const struct hb_snapshot *snapshot, int64_t pid)
{
	static const char *const names[] = { "LOCAL_RANK", "RANK", "RANK_ID",
					     "ASCEND_RT_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES" };
	struct hb_label all = { "" };

	for (size_t i = 0; i < HB_COUNT(names); i++) {
		const char *value = hb_snapshot_setting(snapshot, pid, names[i]);

		if (value && *value)
			all = hb_label_of("%s%s%s=%s", all.text, all.text[0] ? " " : "", names[i],
					  hb_printable(value).text);
	}
	return all;
}

struct hb_label hb_unit_of(const char *cgroup)
{
	const char *suffix = cgroup && hb_starts_with(cgroup, "/system.slice/")
				     ? strstr(cgroup, ".service")
				     : NULL;

	if (!suffix)
		return (struct hb_label){ "" };

	const char *name = (const char *)memrchr(cgroup, '/', (size_t)(suffix - cgroup)) + 1;
	return hb_printable(
		hb_label_of("%.*s.service", (int)hb_min(suffix - name, 100), name).text);
}

struct hb_label hb_container_of(const char *cgroup)
{
	/* By the cgroupfs driver, and by systemd's. */
	static const char *const prefixes[] = { "/docker/", "/docker-" };

	for (size_t i = 0; cgroup && i < HB_COUNT(prefixes); i++) {
		const char *id = strstr(cgroup, prefixes[i]);

		if (id &&
		    strspn(id + strlen(prefixes[i]), "0123456789abcdef") == CONTAINER_ID_DIGITS)
			return hb_label_of("%.12s", id + strlen(prefixes[i]));
	}
	return (struct hb_label){ "" };
}

bool hb_is_common_name(const char *name)
{
	static const char *const patterns[] = { "python*", "pt_*",   "ipython*", "ray::*", "sh",
						"bash",	   "dash",   "zsh",	 "java",   "node",
						"perl",	   "ruby",   "sshd*",	 "sudo",   "sleep",
						"timeout", "worker", "main",	 NULL };

	return hb_matches_any(patterns, name);
}

bool hb_starts_programs(const char *name)
{
	static const char *const patterns[] = { "sshd",	       "ssh[d.]*service", "containerd*",
						"docker[d.]*", "crio*",		  "slurmd*",
						"cron",	       "crond",		  "cron*.service",
						"atd*",	       "*getty*",	  "tmux*",
						NULL };

	return hb_matches_any(patterns, name);
}

bool hb_is_same_host(const char *a, const char *b)
{
	size_t len = 0;

	if (!a || !b)
		return false;
	while (a[len] && a[len] == b[len])
		len++;
	return a[len] == b[len] || (!a[len] && b[len] == '.') || (!b[len] && a[len] == '.');
}
