/* Events in dmesg and journalctl. One fault prints many lines, which are kept as one burst. */
#include "convert/read/logs/scan.h"
#include "convert/read/logs/stamps.h"

#include <ctype.h>

#define BURST_GAP_NS (60 * HB_NS_PER_S)
#define MAX_BURSTS 4096
#define MAX_CALL_TRACE_LINES 40

/* The job is at a log's end, so the oldest burst makes way. */
static int make_room(struct hb_log_scan *scan, uint32_t *at)
{
	if (scan->kernel_clues.nr < MAX_BURSTS) {
		*at = (uint32_t)scan->evidence->clues.nr;
		HB_TRY(HB_EXTEND(&scan->evidence->clues, *at + 1));
		HB_TRY(HB_PUSH(&scan->kernel_clues, *at));
	} else {
		*at = scan->kernel_clues.items[scan->nr_bursts % MAX_BURSTS];
		scan->nr_dropped_kernel_lines += hb_scan_clue(scan, *at)->count;
		free(hb_scan_clue(scan, *at)->quote);
	}
	scan->nr_bursts++;
	return 0;
}

static bool continues(const struct hb_clue *burst, const struct hb_clue *event)
{
	int64_t gap_ns = hb_stamp_gap_ns(burst->last_time, event->time);

	return burst->sign == event->sign && burst->pid == event->pid &&
	       burst->name == event->name && burst->host == event->host &&
	       (gap_ns == HB_UNKNOWN || (gap_ns >= 0 && gap_ns <= BURST_GAP_NS));
}

/* "... error 4 in libnccl.so.2[7f7c+d3d3000]" */
static int read_library(struct hb_log_scan *scan, const char *text, struct hb_clue *clue)
{
	const char *in = strstr(text, " in ");
	struct hb_captures found;

	if (!in || !hb_form_match(" in {name}[", in, &found))
		return 0;
	return hb_scan_intern(scan, found.name, &clue->module);
}

int hb_read_kernel_event(struct hb_log_scan *scan, struct hb_message *message)
{
	struct hb_clue event = {
		.sign = message->pattern->sign,
		.process = HB_NONE,
		.place = hb_scan_place(scan),
		.time = hb_message_time(scan, message),
		.count = 1,
		.code = message->pattern->sign == HB_SIGN_HUNG_TASK ? HB_UNKNOWN
								    : message->values.code,
		.pid = message->values.pid == 0 ? HB_UNKNOWN : message->values.pid,
	};
	struct hb_str host;

	/* pdsh puts the host in front. */
	hb_is_kernel_line(message->prefix.body, &host);
	HB_TRY(hb_scan_host(scan, host.len ? host : message->prefix.host, &event.host));
	HB_TRY(hb_scan_intern(scan, message->values.name, &event.name));
	if (!event.time.kind && message->text > message->prefix.body)
		event.time = hb_stamp_find((struct hb_str){ message->prefix.body, 0 });
	event.last_time = event.time;

	uint64_t what = hb_hash_pair((uint64_t)event.name << 8 | event.sign, (uint64_t)event.code);
	uint64_t key = hb_scan_key(HB_KEY_BURST, what + event.host, (uint64_t)event.pid);
	uint32_t at = hb_map_get(&scan->index, key);
	if (at != HB_NONE && continues(hb_scan_clue(scan, at), &event)) {
		/* These two are told twice, in different words. */
		hb_scan_clue(scan, at)->count +=
			event.sign != HB_SIGN_HUNG_TASK && event.sign != HB_SIGN_PCIE_FATAL;
		hb_scan_clue(scan, at)->last_time = event.time;
	} else {
		if (event.sign == HB_SIGN_SEGFAULT)
			HB_TRY(read_library(scan, message->text, &event));
		HB_TRY(make_room(scan, &at));
		event.quote = hb_message_quote(scan, message);
		*hb_scan_clue(scan, at) = event;
		HB_TRY(event.quote ? hb_map_put(&scan->index, key, at) : -ENOMEM);
	}
	if (event.sign == HB_SIGN_HUNG_TASK) {
		scan->hung_task = at;
		scan->hung_task_line = scan->line_number;
	}
	return 0;
}

static bool has_word(const char *text, const char *word)
{
	for (const char *at = text; (at = strcasestr(at, word)); at++) {
		if ((at == text || !isalpha((unsigned char)at[-1])) &&
		    !isalpha((unsigned char)at[strlen(word)]))
			return true;
	}
	return false;
}

/* The vendor documents the words to search its driver's lines for, and not their layout. */
int hb_read_ppu_line(struct hb_log_scan *scan, struct hb_message *message)
{
	const char *text = message->text;
	const char *xid = strcasestr(text, "xid");
	const char *pid = strcasestr(text, "pid");

	if (!has_word(text, "xid") && !has_word(text, "error") &&
	    !(has_word(text, "IH") && (strcasestr(text, "fault") || strcasestr(text, "exception"))))
		return 0;
	if (xid) {
		const char *bracket = hb_starts_with(xid + 3, " (") ? strchr(xid, ')') : NULL;

		xid = bracket ? bracket + 1 : xid + 3;
		xid += strspn(xid, " :=");
		message->values.code = hb_take_number(&xid);
	}
	if (pid) {
		pid += 3 + strspn(pid + 3, " :=");
		message->values.pid = hb_plausible_id(hb_take_number(&pid));
	}
	return hb_read_kernel_event(scan, message);
}

/* A hung task's call trace: "mutex_lock+0x34/0x40", "uvm_ioctl+0x13e0/0x16f0 [nvidia_uvm]". */
int hb_kernel_continue(struct hb_log_scan *scan)
{
	struct hb_clue *clue = hb_scan_clue(scan, scan->hung_task);
	const char *line = scan->line.text;
	const char *offset = strstr(line, "+0x");
	struct hb_captures found;

	if (scan->line_number - scan->hung_task_line > MAX_CALL_TRACE_LINES ||
	    strstr(line, "</TASK>")) {
		scan->hung_task = HB_NONE;
		return 0;
	}
	if (!offset || strstr(line, " ? "))
		return 0;
	clue->waits_for_lock |= strstr(line, "mutex_lock") || strstr(line, "rwsem_down");
	if (!hb_form_match("+0x* [{name}]", offset, &found))
		return 0;
	scan->hung_task = HB_NONE;
	return hb_scan_intern(scan, found.name, &clue->module);
}
