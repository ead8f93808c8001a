/* Finds a profile's threads in the trace by their ids, and checks them against their timing. */
#pragma once
#include "convert/lane_fit.h"

/* In place of a container's process: threads whose own ids are the host's, for all we know. */
#define HB_ON_HOST 0

enum hb_match_verdict {
	HB_MATCH_ABSENT,
	HB_MATCH_FOUND,
	HB_MATCH_AMBIGUOUS,
	HB_MATCH_REFUTED,
	HB_MATCH_DOUBTED, /* another lane was refuted, which may be the clock's fault */
};

struct hb_id_match {
	enum hb_match_verdict verdict;
	uint32_t thread; /* the best that has the ids, or HB_NONE */
	struct hb_fit fit;
};

/* A profile holds the ids that its process saw, which in a container are not the host's. */
bool hb_thread_has_ids(const struct hb_thread *thread, const struct hb_profile *profile,
		       const struct hb_lane *lane);

typedef HB_VEC(uint32_t) hb_thread_list;

/* Appends, in order, the threads whose own id is that of some lane of @profile. */
int hb_list_threads_with_ids(const struct hb_trace *trace, const struct hb_profile *profile,
			     hb_thread_list *threads);

/* Equal for the threads of one process, and tells apart containers that use the same ids. */
int32_t hb_thread_home(const struct hb_thread *thread);

/* Whether the trace is known to leave out some of the host's CPUs. */
bool hb_trace_lacks_cpus(const struct hb_trace *trace);

/* Fills @matches, which has an element for each lane. */
int hb_match_by_ids(const struct hb_job *job, const struct hb_profile *profile,
		    struct hb_id_match *matches);
