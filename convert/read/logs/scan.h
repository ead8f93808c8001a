/* The state of reading one log, and what the readers of its messages share. */
#pragma once
#include "convert/read/logs/form.h"
#include "convert/read/logs/markers.h"
#include "convert/read/logs/prefix.h"
#include "core/evidence.h"
#include "core/input.h"

#define HB_TRACEBACK_BYTES 4096

/* A Python traceback that has not reached its exception yet. */
struct hb_traceback {
	uint32_t speaker;
	size_t indent;
	bool is_launchers;
	bool is_in_arguments; /* its innermost frame is where torchrun reads them */
	bool is_uncaught;
	bool is_ignored;
	size_t len;
	char text[HB_TRACEBACK_BYTES];
};

/* The lines of one file that share a task, a pod or neither. */
struct hb_stream {
	uint32_t scope;
	int64_t attempt;
	int64_t nr_agents;
	bool has_summary;

	/* Of a ChildFailedError summary, while it lasts. */
	int64_t summary_line; /* the last that belonged to it, or 0 */
	bool is_at_root_cause;
	struct hb_stamp entry_time;
	hb_name entry_host;
	int64_t entry_rank;
	int64_t entry_local_rank;
	uint32_t entry; /* the speaker, once its pid is known */
};

#define HB_NR_KNOWN_CALLERS (1 << 16)

/* A cache from the text before a collective, and its communicator, to the member that called it. */
struct hb_known_caller {
	uint64_t hash;
	uint32_t member;
};

/*
 * A speaker is a process as one kind of line in one file identifies it. Speakers stand in the
 * evidence's processes until hb_identify() merges them.
 */
struct hb_log_scan {
	struct hb_evidence *evidence;
	const struct hb_markers *markers;
	struct hb_known_caller *callers; /* HB_NR_KNOWN_CALLERS, shared by all files */
	uint32_t file;
	struct hb_process owner; /* what the file's path says of everything in it */
	int64_t rank_hint;
	size_t first_speaker;
	size_t first_scope;

	/* The current line. */
	struct hb_str line;
	int64_t line_number;
	struct hb_prefix launch_prefix; /* its body is NULL until it is needed */
	uint32_t last_hit;		/* the last clue that was made of it, or HB_NONE */
	uint32_t own_hit;		/* the same, of those about whoever printed it */
	bool opened_traceback;

	struct hb_map index; /* by hb_scan_key() */
	HB_VEC(struct hb_stream) streams;
	HB_VEC(struct hb_traceback) tracebacks;
	int64_t last_traceback_line;
	int64_t ignored_exception_line;
	int64_t nr_open_summaries;
	HB_VEC(uint32_t) kernel_clues; /* a ring */
	size_t nr_bursts;
	int64_t nr_dropped_kernel_lines;
	uint32_t hung_task; /* the clue whose call trace is being read, or HB_NONE */
	int64_t hung_task_line;
	uint32_t nr_agent_failures;
	uint32_t nr_summaries;
	int64_t nr_torn_calls;
	int64_t first_torn_line;
	int64_t first_wiped_line; /* or 0 */
	bool has_noted_process;
	bool has_work_timeout;
	bool reports_on_subgroup;
	HB_VEC(int64_t) connected_ranks; /* as HCCL lists them when some are missing */
	struct hb_place connected_place;
	char *connected_quote;
};

struct hb_message;
typedef int hb_message_reader(struct hb_log_scan *scan, struct hb_message *message);

struct hb_log_pattern {
	const char *form;
	enum hb_sign sign;
	enum hb_subject {
		HB_OF_SPEAKER,	/* who printed it; values add to what the prefix tells */
		HB_OF_PEER,	/* another process, which the values identify */
		HB_OF_WORKER,	/* the same, and a launcher printed it */
		HB_OF_LAUNCHER, /* or the job as a whole */
	} subject;
	bool is_frequent;	 /* its reader calls hb_scan_prefixes() itself, if it must */
	hb_message_reader *read; /* for a message that is more than a sign */
};

/* A pattern's match in the current line. */
struct hb_message {
	const struct hb_log_pattern *pattern;
	const char *text;
	const char *read_to; /* a reader may set it, to spare the search for markers up to there */
	struct hb_captures values;
	struct hb_prefix prefix;
	struct hb_stream *stream;
};

/* Ends with a row that has no form. */
extern const struct hb_log_pattern hb_patterns[];

/* scan.c */
int hb_scan_prepare(struct hb_markers *markers, struct hb_error *err);
/* A file may open with nothing but a progress bar, whose CRs do not end lines. */
void hb_choose_line_end(struct hb_input *in);
int hb_scan_file(struct hb_log_scan *scan, struct hb_input *in, struct hb_error *err);
/* @text is changed, and must have room for a NUL at @len. */
int hb_scan_line(struct hb_log_scan *scan, char *text, size_t len);
/* The current line as a message with no pattern, which begins after the launchers' prefixes. */
int hb_scan_whole_line(struct hb_log_scan *scan, struct hb_message *message);
/* Drops colours and cursor moves, and makes NULs and no-break spaces plain. Gives the length. */
size_t hb_strip_controls(char *text, size_t len);
/* Fills in the prefix and the stream of a pattern's match. */
int hb_scan_prefixes(struct hb_log_scan *scan, struct hb_message *message);
int hb_scan_finish(struct hb_log_scan *scan);
void hb_scan_free(struct hb_log_scan *scan);

static inline struct hb_place hb_scan_place(const struct hb_log_scan *scan)
{
	return (struct hb_place){ scan->file, scan->line_number };
}

static inline struct hb_clue *hb_scan_clue(const struct hb_log_scan *scan, uint32_t clue)
{
	return &scan->evidence->clues.items[clue];
}

static inline struct hb_process *hb_scan_process(const struct hb_log_scan *scan, uint32_t speaker)
{
	return &scan->evidence->processes.items[speaker];
}

enum hb_key_kind {
	HB_KEY_STREAM,
	HB_KEY_SPEAKER,
	HB_KEY_HOST_OF_PID,
	HB_KEY_CLUE,
	HB_KEY_AGENT,
	HB_KEY_MEMBER,
	HB_KEY_TRANSPORT,
	HB_KEY_LIFETIME,
	HB_KEY_PHASE,
	HB_KEY_TRACEBACK,
	HB_KEY_BURST,
};

static inline uint64_t hb_scan_key(enum hb_key_kind kind, uint64_t a, uint64_t b)
{
	return hb_hash_pair(hb_hash_pair(kind, a), b);
}

/* paths.c. Sets the owner and the rank hint. All files share @scope_by_folder. */
int hb_scan_path(struct hb_map *scope_by_folder, struct hb_log_scan *scan, const char *path);

/* speakers.c */
int hb_scan_stream(struct hb_log_scan *scan, const struct hb_prefix *prefix,
		   struct hb_stream **out);
int hb_scan_intern(struct hb_log_scan *scan, struct hb_str text, hb_name *out);
/* Interns a host's name without its domain. */
int hb_scan_host(struct hb_log_scan *scan, struct hb_str host, hb_name *out);
/* A process of @stream, of which nothing else is known. */
struct hb_process hb_scan_nobody(const struct hb_log_scan *scan, const struct hb_stream *stream);
int hb_scan_add_speaker(struct hb_log_scan *scan, const struct hb_process *process, uint32_t *out);
int hb_scan_speaker(struct hb_log_scan *scan, const struct hb_message *message, uint32_t *out);
/* Who @message is about, if that is @subject. */
int hb_scan_subject(struct hb_log_scan *scan, const struct hb_message *message,
		    enum hb_subject subject, uint32_t *out);
struct hb_stamp hb_message_time(const struct hb_log_scan *scan, const struct hb_message *message);
/* A copy of the line around @message, to free(), or NULL without memory. */
char *hb_message_quote(const struct hb_log_scan *scan, const struct hb_message *message);
/* Adds a clue, or counts a repeat. Either way it is scan->last_hit afterwards. */
int hb_scan_add_clue(struct hb_log_scan *scan, const struct hb_message *message, uint32_t speaker,
		     enum hb_sign sign);
/* What a pattern with no reader does. */
hb_message_reader hb_read_sign, hb_read_lone_sign;

/* python.c */
hb_message_reader hb_read_traceback_start, hb_read_ignored_exception;
int hb_python_continue(struct hb_log_scan *scan);
/* Files the current line as @speaker's exception, unless a pattern knew it better. */
int hb_python_conclude(struct hb_log_scan *scan, const struct hb_message *message, uint32_t speaker,
		       const char *traceback);

/* elastic.c */
hb_message_reader hb_read_summary_start, hb_read_agent_verdict, hb_read_agent_stop,
	hb_read_signal_exit, hb_read_task_exit;
int hb_elastic_continue(struct hb_log_scan *scan);
void hb_elastic_settle_attempts(struct hb_log_scan *scan);

/* error_file.c */
bool hb_is_error_file(const char *path, struct hb_str head);
int hb_error_file_read(struct hb_log_scan *scan, struct hb_input *in, struct hb_error *err);

/* nccl.c */
hb_message_reader hb_read_communicator, hb_read_collective, hb_read_monitor_report;
/* Finds or adds a member; @handle tells it from the speaker's others. */
int hb_scan_member(struct hb_log_scan *scan, uint32_t speaker, enum hb_source source,
		   uint64_t handle, struct hb_membership **out);

/* connections.c */
hb_message_reader hb_read_connection, hb_read_ports, hb_read_graph_summary, hb_read_channel_count,
	hb_read_host_count, hb_read_failed_transfer;

/* watchdog.c */
hb_message_reader hb_read_work_timeout, hb_read_progress, hb_read_desync, hb_read_fingerprints,
	hb_read_barrier_absentees;

/* hccl.c */
hb_message_reader hb_read_connected_ranks, hb_read_failed_init;
int hb_hccl_finish(struct hb_log_scan *scan, int64_t nr_ranks);

/* status.c */
hb_message_reader hb_read_status_record, hb_read_lost_nodes;
/* Notes the process whose INFO line opens a log, as it may die before its first record. */
int hb_status_note_process(struct hb_log_scan *scan);

/* kernel.c */
hb_message_reader hb_read_kernel_event, hb_read_ppu_line;
int hb_kernel_continue(struct hb_log_scan *scan);
