/* What PyTorch's process groups print when a collective goes wrong. */
#include "convert/read/logs/scan.h"

#define MAX_LIST_BYTES 4096
#define MAX_FINGERPRINT_BYTES 300

/* From "[Rank 1]", "[PG 3 Rank 4]" or "[PG ID 11 PG GUID 119 Rank 1]". */
struct group_tag {
	uint64_t group; /* 0 if it is not named */
	int64_t rank;
	bool may_be_world;
};

static struct group_tag read_tag(const struct hb_message *message)
{
	struct group_tag tag = { .rank = HB_UNKNOWN };
	const char *body = message->prefix.body;
	struct hb_captures found;

	for (const char *at = body; (at = strstr(at, "Rank ")) && at < message->text; at++) {
		const char *open = memrchr(body, '[', (size_t)(at - body));

		if (tag.group || !open || !hb_form_match("Rank {rank}]", at, &found))
			continue;

		/* One ID can go with several GUIDs, and one GUID with several IDs. */
		const char *guid = memmem(open, (size_t)(at - open), "GUID ", 5);
		const char *name = guid ? guid : open + 1;
		const char *digits = name + strcspn(name, "0123456789");
		tag.rank = found.rank;
		tag.group = name < at ? hb_hash_bytes(name, (size_t)(at - name)) : 0;
		tag.may_be_world = name == at || hb_take_number(&digits) == 0;
	}
	return tag;
}

/* Before PyTorch put "[rank3]:" on its lines, the tag was all there was. */
static int speaker_of(struct hb_log_scan *scan, struct hb_message *message, struct group_tag tag,
		      uint32_t *speaker)
{
	if (message->prefix.rank != HB_UNKNOWN)
		scan->reports_on_subgroup =
			tag.rank != HB_UNKNOWN && tag.rank != message->prefix.rank;
	else
		scan->reports_on_subgroup = tag.rank != HB_UNKNOWN && !tag.may_be_world;
	if (message->prefix.rank == HB_UNKNOWN && tag.may_be_world)
		message->prefix.rank = tag.rank;
	return hb_scan_speaker(scan, message, speaker);
}

static int set_only_call(struct hb_log_scan *scan, struct hb_membership *member, int64_t number,
			 struct hb_str op, int64_t size)
{
	struct hb_logged_call call = { .size = size, .line = scan->line_number, .type = -1 };

	if (member->calls.nr > 0 || number == HB_UNKNOWN)
		return 0;
	HB_TRY(hb_scan_intern(scan, op, &call.op));
	call.history = (uint32_t)hb_hash_pair(call.op, (uint64_t)size);
	member->nr_calls = number;
	member->is_waiting = true;
	return HB_PUSH(&member->calls, call);
}

/* "WorkNCCL(SeqNum=216, OpType=ALLREDUCE, NumelIn=32, NumelOut=32, Timeout(ms)=600000) ran for" */
int hb_read_work_timeout(struct hb_log_scan *scan, struct hb_message *message)
{
	static const char *const uneven_ops[] = { "*SEND*",  "*RECV*",	  "*ALLTOALL*", "GATHER",
						  "SCATTER", "COALESCED", NULL };
	struct group_tag tag = read_tag(message);
	const char *work = message->values.end;
	struct hb_membership *member;
	struct hb_captures found;
	uint32_t speaker;

	/* The C++ runtime repeats it as the process dies, with no prefix to tell the rank. */
	if (scan->has_work_timeout && message->prefix.rank == HB_UNKNOWN &&
	    strstr(message->prefix.body, "terminated with exception"))
		return 0;
	scan->has_work_timeout = true;
	HB_TRY(speaker_of(scan, message, tag, &speaker));
	message->values.code = hb_number_after(work, " ran for ");
	HB_TRY(hb_scan_add_clue(scan, message, speaker, HB_SIGN_TIMEOUT));
	if (!hb_form_match("{name}(SeqNum={code}, OpType={name}", work, &found) ||
	    hb_matches_any(uneven_ops,
			   hb_label_of("%.*s", (int)found.name.len, found.name.text).text))
		return 0;
	HB_TRY(hb_scan_member(scan, speaker, HB_SOURCE_TIMEOUT, tag.group, &member));
	member->group = tag.group;
	member->rank = tag.rank;
	return set_only_call(scan, member, found.code, found.name,
			     hb_number_after(work, "NumelIn="));
}

/* Ranks that did not time out print this too, when a peer asks them for a dump. */
int hb_read_progress(struct hb_log_scan *scan, struct hb_message *message)
{
	struct group_tag tag = read_tag(message);
	struct hb_membership *member;
	struct hb_captures found;
	uint32_t speaker;

	if (!hb_form_match(", last completed *ork: {code}", message->values.end, &found))
		return 0;
	HB_TRY(speaker_of(scan, message, tag, &speaker));
	HB_TRY(hb_scan_member(scan, speaker, HB_SOURCE_PROGRESS, tag.group, &member));
	member->group = tag.group;
	member->rank = tag.rank;
	member->place = hb_scan_place(scan);
	member->nr_calls = hb_max(message->values.code, 0);
	member->is_waiting = found.code < message->values.code;
	message->values.code = HB_UNKNOWN;
	return member->is_waiting ? hb_scan_add_clue(scan, message, speaker, HB_SIGN_TIMEOUT) : 0;
}

/* The list "1, 4, 5" that ends at the message. In a subgroup, its numbers are not global ranks. */
static int add_absentees(struct hb_log_scan *scan, struct hb_message *message, bool are_global)
{
	const char *first = message->text - hb_min(message->text - scan->line.text, MAX_LIST_BYTES);
	const char *at = message->text;
	uint32_t absentee;

	while (at > first && (hb_is_digit(at[-1]) || at[-1] == ',' || at[-1] == ' '))
		at--;
	while ((at += strspn(at, ", ")) < message->text) {
		int64_t rank = hb_plausible_id(hb_take_number(&at));

		message->values.rank = are_global ? rank : HB_UNKNOWN;
		HB_TRY(hb_scan_subject(scan, message, HB_OF_PEER, &absentee));
		HB_TRY(hb_scan_add_clue(scan, message, absentee, HB_SIGN_DID_NOT_JOIN));
	}
	return 0;
}

int hb_read_desync(struct hb_log_scan *scan, struct hb_message *message)
{
	return add_absentees(scan, message, !scan->reports_on_subgroup);
}

/* Rank 0 of the group reports. */
int hb_read_barrier_absentees(struct hb_log_scan *scan, struct hb_message *message)
{
	uint32_t speaker;

	HB_TRY(add_absentees(scan, message, message->prefix.rank <= 0));
	HB_TRY(hb_scan_speaker(scan, message, &speaker));
	return hb_scan_add_clue(scan, message, speaker, HB_SIGN_TIMEOUT);
}

/* @text is "CollectiveFingerPrint(SequenceNumber=3, OpType=ALLREDUCE, TensorShape=[8], ...)". */
static int add_fingerprint(struct hb_log_scan *scan, uint32_t speaker, int64_t rank,
			   const char *text, bool is_hearsay)
{
	const char *op = hb_text_after(text, "OpType=");
	struct hb_membership *member;

	if (!op)
		return 0;

	size_t len = (size_t)hb_min((int64_t)strcspn(op, ")"), MAX_FINGERPRINT_BYTES);
	const char *device = memmem(op, len, ", TensorDevice", strlen(", TensorDevice"));
	HB_TRY(hb_scan_member(scan, speaker, HB_SOURCE_CHECK, (uint64_t)rank, &member));
	member->rank = rank;
	member->is_hearsay = is_hearsay;
	return set_only_call(scan, member, 1,
			     (struct hb_str){ op, device ? (size_t)(device - op) : len },
			     HB_UNKNOWN);
}

int hb_read_fingerprints(struct hb_log_scan *scan, struct hb_message *message)
{
	const char *own = message->values.end;
	const char *but = strstr(own, ", but Rank ");
	struct hb_captures other;
	uint32_t speaker;

	HB_TRY(hb_scan_speaker(scan, message, &speaker));
	HB_TRY(hb_scan_add_clue(scan, message, speaker, HB_SIGN_MISMATCH));
	if (!but || !hb_form_match(", but Rank {rank} is running collective: ", but, &other))
		return 0;
	HB_TRY(add_fingerprint(scan, speaker, message->values.rank, own, false));
	return add_fingerprint(scan, speaker, other.rank, other.end, true);
}
