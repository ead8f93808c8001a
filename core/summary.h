/*
 * As much of a device's run as it takes to compare it with its peers, and to replay them together.
 * Ranks are always compared through this, so a saved one gives the verdict that its raw files do.
 */
#pragma once
#include "core/report.h"
#include "core/text.h"

/* Of its file. */
#define HB_SUMMARY_VERSION 1

/* How the name begins of a group that is known only by its stream, which has nothing but sends. */
#define HB_UNNAMED_SENDS HB_UNNAMED_GROUP "sends "

#define HB_MAX_BRIEFS 5
#define HB_MAX_KERNELS 12
#define HB_MAX_STEP (INT64_C(1) << 40)

/* What calls have in common. Integers but the pattern may be HB_UNKNOWN. */
struct hb_call_kind {
	enum hb_pattern pattern;
	int64_t group; /* in the member */
	int64_t bytes;
	int64_t peer;
	int64_t peer_place;
};

/* One device's part in one collective. */
struct hb_call {
	int64_t kind;
	int64_t step;	/* its number, or HB_UNKNOWN */
	int64_t end_ns; /* from the member's origin */
	int64_t duration_ns;
	/* Since the call before ended, or the first step began. The rest is exposed collectives. */
	int64_t work_ns;
	int64_t free_ns;
};

/* A call whose own tasks show who it waited for: see struct hb_collective_parts. */
struct hb_await {
	int64_t call;
	int64_t wait_ns;
	int64_t place;
	int64_t margin_ns;
};

struct hb_kernel {
	int64_t name_hash;
	int64_t median_ns;
};

/* A finding. Strings may be NULL, and integers HB_UNKNOWN. */
struct hb_brief {
	enum hb_cause cause;
	struct hb_brief_party {
		const char *name;
		int64_t tid;
		int64_t ns_tid;
	} victim, culprit;
	const char *op;
	const char *cpus;
	int64_t count;
	int64_t free_ns;
	int64_t longest_ns;	    /* of its stretches */
	int64_t own_recoverable_ns; /* if its peers kept up */
	int64_t variant;	    /* of the ties, with this fixed; or HB_UNKNOWN */
	const char *event;	    /* "acl_thread was kept off CPU 7 by dev14_sq_task 3 times" */
	const char *advice;
	HB_VEC(struct hb_brief_command { const char *line; }) commands;
	size_t place; /* among its device's findings in the report; not saved */
};

/* Strings may be NULL, and rank, device, world_size and what follows causes HB_UNKNOWN. */
struct hb_member {
	const char *host;
	const char *profile;
	int64_t rank;
	int64_t device;
	int64_t world_size;
	bool traced;
	int64_t span_ns;
	int64_t computing_ns;
	int64_t communication_ns;
	int64_t free_ns;
	struct hb_causes causes;
	int64_t step_ns;
	int64_t tasks_per_step;		  /* without steps, in a second */
	int64_t origin_wall_ns;		  /* the date at which its extent starts */
	int64_t cut_calls;		  /* left out at the end, to keep the file small */
	HB_VEC(struct hb_brief) findings; /* the largest first */
	HB_VEC(struct hb_kernel) kernels; /* those that take the most time */
	HB_VEC(struct hb_group) groups;
	HB_VEC(struct hb_traffic) traffic;
	HB_VEC(struct hb_call_kind) kinds;
	HB_VEC(struct hb_call) calls; /* as hb_collectives_on() gives them: by end */
	HB_VEC(struct hb_await) awaits;
	HB_VEC(struct hb_tie) ties;
};

static inline bool hb_is_unnamed(const struct hb_group *group)
{
	return hb_starts_with(group->name, HB_UNNAMED_GROUP);
}

static inline bool hb_has_no_peer(const struct hb_member *member, const struct hb_call *call)
{
	return member->groups.items[member->kinds.items[call->kind].group].size == 1;
}

/* Of a host, or of many once merged. Start zeroed, and release with hb_summary_free(). */
struct hb_summary {
	int64_t hbtrace_summary; /* the version; as the first key, it marks the file */
	int64_t schema;
	bool incomplete;
	int64_t checksum;
	HB_VEC(struct hb_member) members;
	HB_VEC(struct hb_summary_warning { const char *text; }) warnings;
	struct hb_names strings;
};

void hb_summary_free(struct hb_summary *summary);

/* Whether a file that begins with @head is a summary, whole or not. */
bool hb_holds_summary(const char *path);
/* Adds the file's members and warnings to @all, or on failure none of them. */
int hb_summary_read(const char *path, struct hb_summary *all, struct hb_error *err);
int hb_summary_write(struct hb_summary *summary, const struct hb_warnings *warnings,
		     const char *path, struct hb_error *err);

/* Names the part of @member that has impossible values, or gives NULL. */
const char *hb_member_fault(const struct hb_member *member);
