/* MindSpore's status records, paired into phases, and msrun's list of lost workers. */
#include "convert/read/logs/scan.h"

#include <ctype.h>

/* Dynamic shapes compile graph after graph. Later ones are added up without their ids. */
#define MAX_PHASES 512
#define MAX_OPEN 64
#define MAX_NAME_BYTES 80

struct record {
	struct hb_lifetime *lifetime;
	struct hb_phase_run run;
};

static int lifetime_of(struct hb_log_scan *scan, const struct hb_message *message,
		       struct hb_lifetime **out)
{
	uint32_t speaker;

	HB_TRY(hb_scan_speaker(scan, message, &speaker));

	uint64_t key = hb_scan_key(HB_KEY_LIFETIME, speaker, 0);
	uint32_t at = hb_map_get(&scan->index, key);
	if (at == HB_NONE) {
		at = (uint32_t)scan->evidence->lifetimes.nr;
		HB_TRY(HB_PUSH(&scan->evidence->lifetimes,
			       (struct hb_lifetime){ .process = speaker,
						     .first_place = hb_scan_place(scan),
						     .init_ns = HB_UNKNOWN,
						     .exit_ns = HB_UNKNOWN }));
		HB_TRY(hb_map_put(&scan->index, key, at));
	}
	*out = &scan->evidence->lifetimes.items[at];
	return 0;
}

int hb_status_note_process(struct hb_log_scan *scan)
{
	struct hb_message message = { .text = strstr(scan->line.text, " [mindspore/") };
	struct hb_lifetime *lifetime;

	if (!message.text)
		return 0;
	HB_TRY(hb_scan_prefixes(scan, &message));
	if (message.prefix.dialect != HB_DIALECT_MINDSPORE)
		return 0;
	scan->has_noted_process = true;
	return lifetime_of(scan, &message, &lifetime);
}

static int64_t graph_of(const char *suffix)
{
	static const char *const keys[] = { "graph id: ", "graph_id: ", "kernel_graph_" };
	struct hb_captures found;

	if (hb_form_match(": {code}$", suffix, &found))
		return found.code;
	for (size_t i = 0; i < HB_COUNT(keys) && suffix[0] && suffix[1]; i++) {
		if (strstr(suffix, keys[i]))
			return hb_number_after(suffix, keys[i]);
	}
	return HB_UNKNOWN;
}

/* The name ends where a graph's id or name begins, outside brackets. */
static int read_name(struct hb_log_scan *scan, const char *text, struct hb_phase_run *run)
{
	static const char action[] = " action";
	size_t len = 0;

	for (bool is_inside = false; text[len] && len < MAX_NAME_BYTES; len++) {
		if (!is_inside && (text[len] == '.' || text[len] == ',' || text[len] == ':'))
			break;
		is_inside = text[len] == '(' || (is_inside && text[len] != ')');
	}
	run->graph = graph_of(text + len);
	if (len > strlen(action) && hb_starts_with(text + len - strlen(action), action))
		len -= strlen(action);
	return hb_scan_intern(scan, (struct hb_str){ text, len }, &run->name);
}

static int add_to_phase(struct hb_log_scan *scan, struct hb_lifetime *lifetime,
			const struct hb_phase_run *run, int depth)
{
	int64_t graph = run->graph;
	uint64_t name = (uint64_t)lifetime->process << 32 | run->name;
	uint64_t run_key = hb_hash_pair(name, (uint64_t)lifetime->init_place.line);
	uint32_t at = hb_map_get(&scan->index, hb_scan_key(HB_KEY_PHASE, run_key, (uint64_t)graph));

	if (at == HB_NONE && lifetime->phases.nr >= MAX_PHASES) {
		graph = HB_UNKNOWN;
		at = hb_map_get(&scan->index, hb_scan_key(HB_KEY_PHASE, run_key, (uint64_t)graph));
	}
	if (at == HB_NONE) {
		struct hb_status_phase phase = {
			.name = run->name,
			.graph = graph,
			.depth = depth,
			.is_step = hb_phase_is_step(hb_evidence_text(scan->evidence, run->name)),
			.place = run->place,
		};

		at = (uint32_t)lifetime->phases.nr;
		HB_TRY(HB_PUSH(&lifetime->phases, phase));
		HB_TRY(hb_map_put(&scan->index, hb_scan_key(HB_KEY_PHASE, run_key, (uint64_t)graph),
				  at));
	}

	struct hb_status_phase *phase = &lifetime->phases.items[at];
	phase->count++;
	if (run->start_ns == HB_UNKNOWN || run->end_ns == HB_UNKNOWN)
		phase->total_ns = HB_UNKNOWN;
	else if (phase->total_ns != HB_UNKNOWN)
		phase->total_ns = hb_min(phase->total_ns + hb_max(run->end_ns - run->start_ns, 0),
					 HB_MAX_TIME_NS);
	return scan->evidence->keeps_runs ? HB_PUSH(&lifetime->runs, *run) : 0;
}

/* One of a pair may have a graph's name or a word more on its end. */
static bool is_akin(const struct hb_log_scan *scan, hb_name a, hb_name b)
{
	const char *first = hb_evidence_text(scan->evidence, a);
	const char *second = hb_evidence_text(scan->evidence, b);

	return hb_starts_with(first, second) || hb_starts_with(second, first);
}

/* The index of the innermost open phase of that name and thread, or HB_NONE. */
static uint32_t find_open(const struct hb_log_scan *scan, const struct record *record,
			  bool is_exact)
{
	for (size_t i = record->lifetime->open.nr; i-- > 0;) {
		const struct hb_phase_run *open = &record->lifetime->open.items[i];

		if (open->thread == record->run.thread &&
		    (is_exact ? open->name == record->run.name
			      : is_akin(scan, open->name, record->run.name)))
			return (uint32_t)i;
	}
	return HB_NONE;
}

/* Drops a phase, and those inside it whose ends never came. Returns how many enclose it. */
static int drop_open(struct hb_lifetime *lifetime, uint32_t at)
{
	uint64_t thread = lifetime->open.items[at].thread;
	size_t nr_kept = 0;
	int depth = 0;

	for (size_t i = 0; i < lifetime->open.nr; i++) {
		bool is_own = lifetime->open.items[i].thread == thread;

		depth += is_own && i < at;
		if (!is_own || i < at)
			lifetime->open.items[nr_kept++] = lifetime->open.items[i];
	}
	lifetime->open.nr = nr_kept;
	return depth;
}

static int start_phase(struct hb_log_scan *scan, const struct record *record)
{
	struct hb_lifetime *lifetime = record->lifetime;
	uint32_t same = find_open(scan, record, true);

	if (same != HB_NONE && lifetime->open.items[same].is_announced &&
	    !record->run.is_announced) {
		lifetime->open.items[same].is_announced = false;
		return 0;
	}
	if (same != HB_NONE || lifetime->open.nr == MAX_OPEN)
		drop_open(lifetime, same == HB_NONE ? 0 : same);
	return HB_PUSH(&lifetime->open, record->run);
}

/* Some ends have no start. */
static int end_phase(struct hb_log_scan *scan, const struct record *record)
{
	struct hb_lifetime *lifetime = record->lifetime;
	uint32_t at = find_open(scan, record, true);

	if (at == HB_NONE)
		at = find_open(scan, record, false);
	if (at == HB_NONE)
		return 0;

	struct hb_phase_run run = lifetime->open.items[at];
	if (run.name != record->run.name &&
	    strlen(hb_evidence_text(scan->evidence, run.name)) >
		    strlen(hb_evidence_text(scan->evidence, record->run.name)))
		run.name = record->run.name;
	if (record->run.graph != HB_UNKNOWN)
		run.graph = record->run.graph;
	run.end_ns = record->run.start_ns;
	lifetime->last_ended = run.name;
	return add_to_phase(scan, lifetime, &run, drop_open(lifetime, at));
}

/* A second init under one pid is a new run, appended to the same file. */
static void read_init(struct hb_log_scan *scan, const struct record *record)
{
	struct hb_lifetime *lifetime = record->lifetime;

	hb_lifetime_free(lifetime);
	*lifetime = (struct hb_lifetime){ .process = lifetime->process,
					  .main_thread = record->run.thread,
					  .first_place = lifetime->first_place,
					  .init_place = record->run.place,
					  .init_ns = record->run.start_ns,
					  .exit_ns = HB_UNKNOWN,
					  .nr_records = 1 };
	hb_scan_process(scan, lifetime->process)->is_worker = true;
	hb_scan_process(scan, lifetime->process)->init_ns = hb_max(record->run.start_ns, 0);
}

static const char *after_word(const char *text, const char *word)
{
	return (*text | 0x20) == *word && hb_starts_with(text + 1, word + 1) ? text + strlen(word)
									     : NULL;
}

static int read_phase(struct hb_log_scan *scan, struct hb_message *message, struct record *record)
{
	const char *text = message->values.end;
	const char *name = after_word(text, "end ");
	bool is_end = name != NULL;

	if (!name)
		name = after_word(text, "start ");
	if (!name) {
		name = after_word(text, "begin ");
		record->run.is_announced = true;
	}
	if (!name || !isalpha((unsigned char)*name))
		return 0;
	record->lifetime->last_place = record->run.place;
	HB_TRY(read_name(scan, name, &record->run));
	if (is_end && (hb_starts_with(name, "use cache") || hb_starts_with(name, "load backend")))
		HB_TRY(hb_scan_add_clue(scan, message, record->lifetime->process,
					HB_SIGN_CACHE_LOADED));
	return is_end ? end_phase(scan, record) : start_phase(scan, record);
}

int hb_read_status_record(struct hb_log_scan *scan, struct hb_message *message)
{
	struct hb_stamp time = hb_message_time(scan, message);
	struct record record = { .run = {
					 .thread = message->prefix.thread,
					 .start_ns = hb_stamp_is_local(time) ? time.ns : HB_UNKNOWN,
					 .place = hb_scan_place(scan),
				 } };

	HB_TRY(lifetime_of(scan, message, &record.lifetime));
	record.lifetime->nr_records++;
	if (hb_starts_with(message->values.end, "system init")) {
		read_init(scan, &record);
	} else if (hb_starts_with(message->values.end, "system exit")) {
		record.lifetime->exit_place = record.run.place;
		record.lifetime->exit_ns = record.run.start_ns;
	} else {
		return read_phase(scan, message, &record);
	}
	return 0;
}

/* "Time out nodes are ['3', '5']" */
int hb_read_lost_nodes(struct hb_log_scan *scan, struct hb_message *message)
{
	struct hb_captures found;
	uint32_t worker;

	for (const char *at = message->values.end; hb_form_match("'{rank}'", at, &found);
	     at = found.end + strspn(found.end, ", ")) {
		message->values.rank = found.rank;
		HB_TRY(hb_scan_subject(scan, message, HB_OF_PEER, &worker));
		HB_TRY(hb_scan_add_clue(scan, message, worker, HB_SIGN_LOST));
	}
	return 0;
}
