/* The other ranks of a job: processes that share a file, in which each posts its collectives. */
#pragma once
#include "options.h"

struct lab_board;

/* What a rank knows of a collective when it launches it. From these, any rank can time it. */
struct lab_post {
	int64_t earliest_ns; /* its arrival, had no peer ever been late */
	int64_t work_ns;     /* of its device since the collective before */
	int64_t transfer_ns;
};

/* Start zeroed. Release with lab_peers_close(), after a failure too. */
struct lab_peers {
	const struct lab_options *options;
	struct lab_board *board; /* NULL for a job of one rank */
	size_t size;
	bool is_member;
};

int lab_peers_open(struct lab_peers *peers, const struct lab_options *options,
		   struct hb_error *err);
/* Tells the others, so that none waits for this rank in vain. */
void lab_peers_close(struct lab_peers *peers);

/* Returns when all ranks have called it, at the same moment on each. */
int lab_peers_start(struct lab_peers *peers, struct hb_error *err);

/* Posts this rank's next collective. Never waits. */
void lab_peers_post(struct lab_peers *peers, struct lab_post post);
/* Waits until all have posted collective @number, and sets *@out to their posts, by rank. */
int lab_peers_await(struct lab_peers *peers, size_t number, const struct lab_post **out,
		    struct hb_error *err);
