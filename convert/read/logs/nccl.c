/* NCCL's and PCCL's lines about communicators: their life, their calls, and PCCL's monitor. */
#include "convert/read/logs/scan.h"

#include <ctype.h>

#define MAX_RECORD_BYTES 400

int hb_scan_member(struct hb_log_scan *scan, uint32_t speaker, enum hb_source source,
		   uint64_t handle, struct hb_membership **out)
{
	uint64_t key = hb_scan_key(HB_KEY_MEMBER, (uint64_t)speaker << 8 | source, handle);
	uint32_t at = hb_map_get(&scan->index, key);

	if (at == HB_NONE) {
		at = (uint32_t)scan->evidence->members.nr;
		HB_TRY(HB_PUSH(&scan->evidence->members,
			       (struct hb_membership){ .source = source,
						       .process = speaker,
						       .rank = HB_UNKNOWN,
						       .nr_ranks = HB_UNKNOWN,
						       .bus_id = HB_UNKNOWN,
						       .place = hb_scan_place(scan) }));
		HB_TRY(hb_map_put(&scan->index, key, at));
	}
	hb_scan_process(scan, speaker)->is_worker = true;
	*out = &scan->evidence->members.items[at];
	return 0;
}

static uint64_t hex_after(const char *text, const char *key)
{
	const char *at = hb_text_after(text, key);

	return at ? hb_take_hex(&at) : 0;
}

/* The last "comm 0x" before @end: on a torn line, earlier ones are of other processes. */
static const char *find_record(const struct hb_log_scan *scan, const char *end)
{
	const char *first = end - hb_min(end - scan->line.text, MAX_RECORD_BYTES);

	for (const char *at = end; (at = memrchr(first, 'c', (size_t)(at - first)));) {
		if (hb_starts_with(at, "comm 0x"))
			return at;
	}
	return NULL;
}

static enum hb_stage stage_of(const char *words)
{
	if (hb_starts_with(words, "- Init"))
		return hb_starts_with(words, "- Init START") ? HB_STAGE_STARTING : HB_STAGE_READY;
	return hb_starts_with(words, "- Abort") ? HB_STAGE_ABORTED : HB_STAGE_DESTROYED;
}

int hb_read_communicator(struct hb_log_scan *scan, struct hb_message *message)
{
	const char *start = find_record(scan, message->text);
	enum hb_stage stage = stage_of(message->text);
	char record[MAX_RECORD_BYTES + 1];
	struct hb_membership *member;
	uint32_t speaker;

	if (!start)
		return 0;
	memcpy(record, start, (size_t)(message->text - start));
	record[message->text - start] = '\0';
	HB_TRY(hb_scan_speaker(scan, message, &speaker));
	HB_TRY(hb_scan_member(scan, speaker, HB_SOURCE_LIBRARY, hex_after(record, "comm "),
			      &member));

	/* A new communicator can lie where a destroyed one did. */
	if (stage <= HB_STAGE_READY && member->stage >= HB_STAGE_READY) {
		member->nr_calls = member->op_count = 0;
		member->calls.nr = member->history = 0;
	}
	member->stage = stage;
	member->place = hb_scan_place(scan);
	member->rank = hb_plausible_id(hb_number_after(record, " rank "));
	member->nr_ranks = hb_plausible_id(hb_number_after(record, " nranks "));
	if (stage > HB_STAGE_READY)
		return 0;

	uint64_t id = hex_after(record, " commId ") | hex_after(record, " commHash ");
	member->is_split = strstr(record, " parent ") != NULL;
	member->group = id && member->is_split
				? hb_hash_pair(id, (uint64_t)hb_number_after(record, " color "))
				: id;
	if (strstr(record, " busId "))
		member->bus_id = (int64_t)(hex_after(record, " busId ") & INT64_MAX);
	return 0;
}

static int add_call(struct hb_membership *member, struct hb_logged_call call)
{
	uint64_t shape = (uint64_t)call.size * INT16_MAX + (uint64_t)call.type;

	member->history = (uint32_t)hb_hash_pair((uint64_t)call.op << 32 | member->history, shape);
	call.history = member->history;
	if (member->calls.nr < HB_NR_KEPT_CALLS)
		HB_TRY(HB_PUSH(&member->calls, call));
	else
		member->calls.items[member->nr_calls % HB_NR_KEPT_CALLS] = call;
	member->nr_calls++;
	return 0;
}

static void count_torn(struct hb_log_scan *scan)
{
	if (scan->nr_torn_calls++ == 0)
		scan->first_torn_line = scan->line_number;
}

/* These lines can be all of a log, and each caller's begin alike. */
static int find_caller(struct hb_log_scan *scan, struct hb_message *message, const char *op,
		       uint64_t handle, struct hb_membership **member)
{
	size_t len = (size_t)(op - scan->line.text);
	bool is_whole = len <= MAX_RECORD_BYTES && !scan->launch_prefix.body;
	uint64_t prefix = is_whole ? hb_hash_bytes(scan->line.text, len) : 0;
	/* A restarted worker can have the pid of an earlier one. */
	uint64_t hash = hb_hash_pair(
		prefix ^ ((uint64_t)scan->file << 32 | scan->nr_agent_failures), handle);
	struct hb_known_caller *known = &scan->callers[hash % HB_NR_KNOWN_CALLERS];
	uint32_t speaker;

	if (is_whole && known->hash == hash) {
		*member = &scan->evidence->members.items[known->member];
		return 0;
	}
	HB_TRY(hb_scan_prefixes(scan, message));
	HB_TRY(hb_scan_speaker(scan, message, &speaker));
	HB_TRY(hb_scan_member(scan, speaker, HB_SOURCE_LIBRARY, handle, member));
	if (message->prefix.is_glued && !hb_scan_process(scan, speaker)->host)
		count_torn(scan);
	if (is_whole)
		*known = (struct hb_known_caller){
			hash, (uint32_t)(*member - scan->evidence->members.items)
		};
	return 0;
}

/* What follows @key. It is found by its character at @rare, which is faster than strstr(). */
static inline const char *field_after(const char *at, const char *key, size_t rare)
{
	const char *start = at;

	for (; (at = strchr(at, key[rare])) && at - start < MAX_RECORD_BYTES; at++) {
		size_t len = 0;

		while (at - start >= (ptrdiff_t)rare && key[len] && (at - rare)[len] == key[len])
			len++;
		if (!key[len])
			return at - rare + len;
	}
	return NULL;
}

/* Returns where the communicator's address stands, or NULL if the line was cut before it. */
static const char *read_shape(const char *at, struct hb_logged_call *call)
{
	at = field_after(at, " count ", 2);
	if (!at)
		return NULL;
	call->size = hb_take_number(&at);
	at = field_after(at, " datatype ", 0);
	if (!at)
		return NULL;
	call->type = (int32_t)(hb_take_number(&at) & INT16_MAX);
	return field_after(at, " comm ", 3);
}

/* "AllReduce: opCount 1a ... count 2097152 datatype 7 op 0 root 0 comm 0x55d5 [nranks=2] ..." */
int hb_read_collective(struct hb_log_scan *scan, struct hb_message *message)
{
	struct hb_str op = { message->text, 0 };
	const char *at = message->values.end;
	uint64_t op_count = hb_take_hex(&at);
	struct hb_logged_call call = { .line = scan->line_number };
	struct hb_membership *member;

	for (; op.text > scan->line.text && isalpha((unsigned char)op.text[-1]); op.len++)
		op.text--;
	/* Ranks rightly differ in how often they send and receive. */
	if (hb_str_is(op, "Send") || hb_str_is(op, "Recv"))
		return 0;
	at = read_shape(at, &call);

	uint64_t handle = at ? hb_take_hex(&at) : 0;
	/* A colon among the fields is the prefix of a line that another process wrote over them. */
	if (!at || *at != ' ' ||
	    memchr(message->values.end, ':', (size_t)(at - message->values.end))) {
		if (strstr(message->values.end, " sendbuff "))
			count_torn(scan);
		return 0;
	}
	HB_TRY(find_caller(scan, message, op.text, handle, &member));
	message->read_to = at;
	HB_TRY(hb_scan_intern(scan, op, &call.op));
	if (member->nr_ranks == HB_UNKNOWN)
		member->nr_ranks = hb_plausible_id(hb_number_after(at, "[nranks="));
	member->op_count = (int64_t)(op_count & INT64_MAX);
	return add_call(member, call);
}

int hb_read_monitor_report(struct hb_log_scan *scan, struct hb_message *message)
{
	uint64_t group = hex_after(message->text, ", commhash ");
	struct hb_membership *member;
	uint32_t speaker;

	HB_TRY(hb_scan_speaker(scan, message, &speaker));
	HB_TRY(hb_scan_member(scan, speaker, HB_SOURCE_MONITOR, group, &member));
	scan->evidence->dialects |= HB_DIALECT_PCCL;
	member->group = group;
	member->rank = hb_plausible_id(hb_number_after(message->text, ", rank "));
	member->nr_ranks = hb_plausible_id(hb_number_after(message->text, ", nranks "));
	member->nr_calls = message->values.code + 1;
	member->is_waiting = true;
	message->values.code = HB_UNKNOWN;
	return hb_scan_add_clue(scan, message, speaker, HB_SIGN_TIMEOUT);
}
