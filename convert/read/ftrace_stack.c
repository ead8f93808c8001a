#include "convert/read/ftrace_stack.h"

/*
 * Starts of names, less any leading underscores; the first match counts. A function that is
 * plumbing says less than its caller: "down_read" does not tell which lock.
 */
static const struct {
	enum hb_wait_kind kind;
	bool is_plumbing;
	const char *prefixes[20];
} rules[] = {
	{ HB_WAIT_TIMER,
	  true,
	  { "schedule_timeout_interruptible", "schedule_timeout_uninterruptible",
	    "schedule_timeout_killable", "schedule_timeout_idle", "msleep", "usleep_range" } },
	{ HB_WAIT_DISK,
	  true,
	  { "io_schedule", "bit_wait_io", "wait_for_completion_io", "blk_io_schedule" } },
	{ HB_WAIT_KERNEL_LOCK,
	  true,
	  { "mutex_lock", "ww_mutex_lock", "rwsem_down", "call_rwsem_down", "down_read",
	    "down_write", "down_common", "down_interruptible", "down_killable", "down_timeout",
	    "percpu_rwsem_wait", "percpu_down", "rt_mutex_", "rwbase_", "rtlock_slowlock",
	    "rt_spin_lock" } },
	{ HB_WAIT_UNKNOWN,
	  true,
	  { "schedule", "preempt_schedule", "cond_resched", "switch_to", "trace_", "traceiter_",
	    "perf_trace_", "ftrace_", "event_trigger", "stacktrace_", "wait_for_co",
	    "do_wait_for_common", "wait_woken", "bit_wait", "wait_on_bit",
	    "out_of_line_wait_on_bit" } },
	{ HB_WAIT_FUTEX, false, { "futex_wait", "futex_do_wait", "futex_lock_pi" } },
	{ HB_WAIT_TIMER, false, { "do_nanosleep", "hrtimer_nanosleep", "timerfd_read" } },
	{ HB_WAIT_POLL,
	  false,
	  { "ep_poll", "do_epoll_", "do_poll", "do_sys_poll", "do_select", "poll_schedule_timeout",
	    "pipe_read", "pipe_write", "pipe_wait", "anon_pipe_", "fifo_open", "eventfd_read",
	    "unix_stream_", "unix_dgram_", "unix_wait_for_peer", "unix_accept" } },
	{ HB_WAIT_DISK,
	  false,
	  { "folio_wait_bit", "wait_on_page_bit", "folio_wait_writeback", "wait_on_page_writeback",
	    "wait_on_buffer", "lock_buffer", "submit_bio_wait", "blk_mq_get_tag", "rq_qos_wait",
	    "iomap_dio_rw", "balance_dirty_pages", "wb_wait_for_completion", "jbd2_",
	    "wait_transaction_locked", "xlog_", "read_events", "request_wait_answer" } },
	{ HB_WAIT_NETWORK,
	  false,
	  { "sk_wait_data", "sk_stream_wait_", "inet_csk_accept", "inet_stream_connect", "tcp_",
	    "udp_recvmsg", "udpv6_recvmsg", "lock_sock", "rpc_wait_bit", "rpc_execute", "nfs_",
	    "nfs4_", "ceph_", "cifs_", "ptlrpc_", "p9_client_rpc" } },
	{ HB_WAIT_MEMORY,
	  false,
	  { "try_to_free_pages", "try_to_free_mem_cgroup_pages", "do_try_to_free_pages",
	    "shrink_node", "node_reclaim", "reclaim_throttle", "throttle_direct_reclaim",
	    "mem_cgroup_handle_over_high", "try_to_compact_pages", "compact_zone",
	    "alloc_pages_slowpath", "migration_entry_wait", "pmd_migration_entry_wait",
	    "do_swap_page" } },
};

/*
 * Which kind wins in a stack that shows several. Reclaim may wait for a disk or a lock, a futex
 * with priority inheritance is a kernel lock inside, and NFS waits for pages as a disk does.
 */
static const int precedence[] = {
	[HB_WAIT_TIMER] = 1,	   [HB_WAIT_POLL] = 2,	[HB_WAIT_DISK] = 3,   [HB_WAIT_NETWORK] = 4,
	[HB_WAIT_KERNEL_LOCK] = 5, [HB_WAIT_FUTEX] = 6, [HB_WAIT_MEMORY] = 7,
};

static struct hb_wait_site classify(const struct hb_names *names, hb_name function)
{
	const char *name = hb_names_text(names, function);

	/* An address that nobody could resolve. */
	if (hb_starts_with(name, "0x") || hb_starts_with(name, "ffff") || *name == '[')
		return (struct hb_wait_site){ 0 };
	name += strspn(name, "_");
	for (size_t i = 0; i < HB_COUNT(rules); i++) {
		for (const char *const *prefix = rules[i].prefixes; *prefix; prefix++) {
			if (hb_starts_with(name, *prefix))
				return (struct hb_wait_site){ rules[i].kind, rules[i].is_plumbing
										     ? HB_NO_NAME
										     : function };
		}
	}
	return (struct hb_wait_site){ HB_WAIT_UNKNOWN, function };
}

int hb_ftrace_find_frame(struct hb_ftrace_frames *frames, struct hb_names *names,
			 struct hb_str symbol, uint32_t *out)
{
	hb_name function;
	size_t len = 0;

	while (len < symbol.len && !strchr("+.( \t", symbol.text[len]))
		len++;
	HB_TRY(hb_names_intern(names, symbol.text, len, &function));
	*out = hb_map_get(&frames->by_name, function);
	if (*out != HB_NONE)
		return 0;
	*out = (uint32_t)frames->meanings.nr;
	HB_TRY(HB_PUSH(&frames->meanings, classify(names, function)));
	return hb_map_put(&frames->by_name, function, *out);
}

void hb_ftrace_add_frame(const struct hb_ftrace_frames *frames, uint32_t frame,
			 struct hb_wait_site *site)
{
	struct hb_wait_site meaning = frames->meanings.items[frame];

	if (precedence[meaning.kind] > precedence[site->kind])
		site->kind = meaning.kind;
	if (site->function == HB_NO_NAME)
		site->function = meaning.function;
}

void hb_ftrace_frames_free(struct hb_ftrace_frames *frames)
{
	free(frames->meanings.items);
	hb_map_free(&frames->by_name);
}
