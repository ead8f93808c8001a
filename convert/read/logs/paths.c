/* What a file's path says about the process that wrote it. */
#include "convert/read/directory.h"
#include "convert/read/logs/scan.h"

/* ".../RUN/attempt_0/2/stderr.log": the folder is a local rank, and each agent has its own RUN. */
static int read_tree_path(struct hb_map *scope_by_folder, struct hb_log_scan *scan,
			  const char *path)
{
	const char *name = hb_base_name(path);
	const char *attempt = NULL;
	struct hb_captures found;

	for (const char *at = path; (at = strstr(at, "/attempt_")); at++)
		attempt = at;
	if (!attempt || !hb_form_match("/attempt_{pid}/{local}/", attempt, &found) ||
	    found.end != name)
		return 0;

	const char *end = strchr(attempt + 1, '/');
	const char *slash = memrchr(path, '/', (size_t)(attempt - path));
	const char *run = slash ? slash + 1 : path;
	uint64_t key = hb_hash_bytes(path, (size_t)(end - path));
	struct hb_scope scope = { .rank_hint = HB_UNKNOWN, .last_attempt = found.pid };
	uint32_t speaker;

	scan->owner.attempt = found.pid;
	scan->owner.local_rank = found.local_rank;
	scan->owner.scope = hb_map_get(scope_by_folder, key);
	if (scan->owner.scope == HB_NONE) {
		scan->owner.scope = (uint32_t)scan->evidence->scopes.nr;
		HB_TRY(hb_scan_intern(scan, (struct hb_str){ run, (size_t)(end - run) },
				      &scope.tree));
		HB_TRY(HB_PUSH(&scan->evidence->scopes, scope));
		HB_TRY(hb_map_put(scope_by_folder, key, scan->owner.scope));
	}
	/* An empty file still shows that the worker ran, and said nothing. */
	scan->evidence->files.items[scan->file].is_understood = true;
	return hb_scan_add_speaker(scan, &scan->owner, &speaker);
}

/* "pccl_state_monitor_dump_comm-9f3a_nranks-16_rank-3_hgmldev-3_node-a_pid-5776.txt" */
static int read_dump_name(struct hb_log_scan *scan, const char *name)
{
	const char *device = strstr(name, "dev-");
	const char *pid = strstr(name, "_pid-");
	const char *host = device ? strchr(device, '_') : NULL;

	if (!hb_starts_with(name, "pccl_") || !host || !pid || host >= pid)
		return 0;
	scan->owner.pid = hb_plausible_id(hb_number_after(pid, "_pid-"));
	scan->owner.is_worker = true;
	return hb_scan_host(scan, (struct hb_str){ host + 1, (size_t)(pid - host - 1) },
			    &scan->owner.host);
}

/* "worker_3.log", "rank-3.err", "rank_3/logs/...", but not a dump's "_rank-3_" in its group. */
static int64_t rank_in_path(const char *path)
{
	const char *name = hb_base_name(path);
	int64_t rank = HB_UNKNOWN;
	struct hb_captures found;

	if (hb_form_match("worker_{rank}.log", name, &found))
		return found.rank;
	for (const char *at = path; (at = strstr(at, "rank")); at++) {
		const char *digits = at + 4 + (at[4] == '_' || at[4] == '-');
		int64_t number = hb_plausible_id(hb_take_number(&digits));
		bool is_folder = at < name && at > path && at[-1] == '/' &&
				 (hb_starts_with(digits, "/logs/") || digits + 1 == name);
		bool is_name = at == name || (at > name && strchr("._-", at[-1]));

		if (number != HB_UNKNOWN && (is_folder || (is_name && strchr(".", *digits))))
			rank = number;
	}
	return rank;
}

int hb_scan_path(struct hb_map *scope_by_folder, struct hb_log_scan *scan, const char *path)
{
	char *whole = realpath(path, NULL);
	int status = read_tree_path(scope_by_folder, scan, whole ? whole : path);

	scan->rank_hint = rank_in_path(whole ? whole : path);
	free(whole);
	return status == 0 ? read_dump_name(scan, hb_base_name(path)) : status;
}
