#include "convert/read/logs/prefix.h"
#include "convert/read/logs/form.h"

#include <ctype.h>

/* How far before a message its library's prefix may begin. */
#define REACH_BYTES 400
#define MAX_STACKED 6

static bool is_host_char(char c)
{
	return isalnum((unsigned char)c) || c == '-' || c == '.' || c == '_';
}

static const char *past_space(const char *at)
{
	return at + (*at == ' ');
}

/* "[rank3]: ", "[default0]:", "[1,12]<stdout>:", "[3]<stderr>:", "[pod/NAME/CONTAINER] " */
static const char *take_bracketed(const char *at, struct hb_prefix *prefix)
{
	const char *role = ++at;
	struct hb_captures found;

	if (hb_starts_with(role, "pod/") && hb_form_match("{name}]", role, &found)) {
		prefix->stream = found.name;
		return past_space(found.end);
	}
	while (isalpha((unsigned char)*at) || *at == '_')
		at++;

	struct hb_str name = { role, (size_t)(at - role) };
	int64_t number = hb_take_number(&at);
	if (name.len == 0 && *at == ',') {
		at++;
		number = hb_take_number(&at);
	}
	if (hb_plausible_id(number) == HB_UNKNOWN || *at != ']')
		return NULL;
	if (name.len == 0) {
		if (!hb_form_match("]<std{name}>:", at, &found))
			return NULL;
		prefix->task = number;
		return found.end;
	}
	if (at[1] != ':')
		return NULL;
	if (!hb_str_is(name, "rank")) {
		prefix->local_rank = number;
		return at + 2;
	}
	prefix->rank = number;
	return past_space(at + 2);
}

/* Ray's "(Actor pid=4009, ip=192.0.2.1) ", and vLLM's like it. */
static const char *take_actor(const char *at, struct hb_prefix *prefix)
{
	const char *end = memchr(at, ')', strnlen(at, 120));
	const char *pid = end ? memmem(at, (size_t)(end - at), "pid=", 4) : NULL;
	struct hb_captures found;

	if (!pid || (!hb_form_match("pid={pid}, ip={host})", pid, &found) &&
		     !hb_form_match("pid={pid})", pid, &found)))
		return NULL;
	prefix->pid = found.pid;
	prefix->host = found.host;
	return past_space(found.end);
}

/* srun's " 3: ", and the stamp of "kubectl logs --timestamps". */
static const char *take_numbered(const char *at, struct hb_prefix *prefix)
{
	struct hb_captures found;

	while (*at == ' ')
		at++;

	const char *start = at;
	int64_t number = hb_take_number(&at);
	if (hb_plausible_id(number) == HB_UNKNOWN)
		return NULL;
	if (*at == '-' && hb_form_match("{_}-{_}-{_}T{_}:{_}:{_}.{_}Z", start, &found))
		return past_space(found.end);
	if (at[0] != ':' || (at[1] != ' ' && at[1]) || prefix->task != HB_UNKNOWN)
		return NULL;
	prefix->task = number;
	return past_space(at + 1);
}

/* pdsh's "worker-1: ", and grep's "worker_3.log-58-". A host has a digit or a dash; "srun" not. */
static const char *take_named(const char *at, struct hb_prefix *prefix)
{
	struct hb_str name = { at, 0 };
	bool is_like_host = false;

	for (; is_host_char(at[name.len]) && !isupper((unsigned char)at[name.len]); name.len++) {
		const char *next = at + name.len;

		if (*next == '.' && hb_starts_with(next, ".log") &&
		    (next[4] == '-' || next[4] == ':')) {
			const char *after = next + 5;

			prefix->stream = (struct hb_str){ at, name.len + 4 };
			return hb_take_number(&after) == HB_UNKNOWN || *after != next[4]
				       ? next + 5
				       : after + 1;
		}
		is_like_host |= hb_is_digit(*next) || *next == '-';
	}
	if (!is_like_host || at[name.len] != ':' || at[name.len + 1] != ' ')
		return NULL;
	prefix->stream = prefix->host = name;
	return at + name.len + 2;
}

void hb_prefix_read(const char *line, struct hb_prefix *prefix)
{
	*prefix = (struct hb_prefix){ .task = HB_UNKNOWN,
				      .pid = HB_UNKNOWN,
				      .rank = HB_UNKNOWN,
				      .local_rank = HB_UNKNOWN,
				      .body = line };

	/* The rank comes last, and a traceback's text could pass for another prefix. */
	for (int i = 0; i < MAX_STACKED && prefix->rank == HB_UNKNOWN; i++) {
		const char *at = prefix->body;
		const char *next = NULL;

		if (*at == '[')
			next = take_bracketed(at, prefix);
		else if (*at == '(')
			next = take_actor(at, prefix);
		else if (prefix->local_rank == HB_UNKNOWN)
			next = take_numbered(at, prefix);
		if (!next && i == 0)
			next = take_named(at, prefix);
		if (!next)
			return;
		prefix->body = next;
	}
}

static const char *back_over_digits(const char *start, const char *at)
{
	while (at > start && hb_is_digit(at[-1]))
		at--;
	return at;
}

/* @colon is in "node-a:5776:5898 [0] " or "[node-a][5776:5898][0]", between pid and tid. */
static bool take_ccl(const char *colon, struct hb_prefix *prefix)
{
	const char *pid = back_over_digits(prefix->body, colon);
	const char *after = colon + 1;

	if (hb_take_number(&after) == HB_UNKNOWN || pid == colon || pid - prefix->body < 2)
		return false;

	bool is_nccl = pid[-1] == ':' && after[0] == ' ' && after[1] == '[';
	bool is_pccl = pid[-1] == '[' && pid[-2] == ']' && after[0] == ']' && after[1] == '[';
	if (!is_nccl && !is_pccl)
		return false;

	const char *end = pid - (is_nccl ? 1 : 2);
	const char *host = end;
	while (host > prefix->body && is_host_char(host[-1]))
		host--;
	prefix->pid = hb_plausible_id(hb_take_number(&pid));
	prefix->dialect = is_nccl ? HB_DIALECT_NCCL : HB_DIALECT_PCCL;
	prefix->may_be_torn = is_nccl && host > prefix->body;
	prefix->is_glued = prefix->may_be_torn && host[-1] != ' ';
	prefix->host = (struct hb_str){ host, (size_t)(end - host) };
	return true;
}

/* @colon is in "HCCL(2717,python3):2025-" or "ME(4100:2814,MainProcess):2025-", before the year. */
static bool take_module(const char *colon, struct hb_prefix *prefix)
{
	const char *open = memrchr(prefix->body, '(', (size_t)(colon - prefix->body));

	if (!open || colon[1] != '2' || colon[2] != '0')
		return false;

	const char *at = open + 1;
	int64_t pid = hb_plausible_id(hb_take_number(&at));
	if (pid == HB_UNKNOWN || (*at != ',' && *at != ':'))
		return false;
	at++;
	prefix->pid = pid;
	prefix->thread = hb_take_hex(&at);
	prefix->dialect = *at == ',' ? HB_DIALECT_MINDSPORE : HB_DIALECT_CANN;
	prefix->stamp = colon + 1;
	return true;
}

/* After a progress bar, the rank is not at the start of the line. */
static void find_rank(const char *start, const char *message, struct hb_prefix *prefix)
{
	const char *tag = memmem(start, (size_t)(message - start), "[rank", 5);
	struct hb_captures found;

	if (tag && hb_form_match("[rank{rank}]:", tag, &found))
		prefix->rank = found.rank;
}

void hb_prefix_skip_to_rank(struct hb_prefix *prefix)
{
	const char *tag = prefix->rank == HB_UNKNOWN ? strstr(prefix->body, "[rank") : NULL;
	struct hb_captures found;

	if (!tag || !hb_form_match("[rank{rank}]:", tag, &found))
		return;
	prefix->rank = found.rank;
	prefix->body = past_space(found.end);
}

void hb_prefix_read_library(const char *message, struct hb_prefix *prefix)
{
	if (message <= prefix->body)
		return;

	const char *start = message - hb_min(message - prefix->body, REACH_BYTES);
	for (const char *at = message; (at = memrchr(start, ':', (size_t)(at - start)));) {
		if (at > start && at[-1] == ')' ? take_module(at, prefix) : take_ccl(at, prefix))
			return;
	}
	if (prefix->rank == HB_UNKNOWN)
		find_rank(start, message, prefix);
}
