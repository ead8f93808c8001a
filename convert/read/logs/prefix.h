/* Who printed a line, from what launchers and libraries put in front of a message. */
#pragma once
#include "core/evidence.h"

/* Numbers may be HB_UNKNOWN, and strings empty. */
struct hb_prefix {
	int64_t task;	      /* srun's or mpirun's: a rank, or a whole agent */
	struct hb_str stream; /* a pod, or a file that grep quoted */
	struct hb_str host;
	int64_t pid;
	int64_t rank;
	int64_t local_rank;
	uint64_t thread;
	unsigned dialect;
	const char *body;  /* what follows the launchers' prefixes */
	const char *stamp; /* in a MindSpore or CANN prefix, or NULL */
	bool may_be_torn;  /* the host follows other text, and may have the end of that on it */
	bool is_glued;	   /* with not even a space between */
};

/* Reads the stack of prefixes that launchers put at the start of @line. */
void hb_prefix_read(const char *line, struct hb_prefix *prefix);

/* Moves the body past a "[rank3]: " that follows other text, such as a log collector's stamp. */
void hb_prefix_skip_to_rank(struct hb_prefix *prefix);

/* Adds the library's own prefix that stands closest before @message, if there is one. */
void hb_prefix_read_library(const char *message, struct hb_prefix *prefix);
