/* The last stage of matching: from aligned calls to meetings, and who waited for whom in them. */
#pragma once
#include "analyze/ranks/align.h"
#include "analyze/ranks/match.h"

/* One member's calls in a team, aligned with those of the team's first member. */
struct hb_attendance {
	uint32_t member;
	struct hb_call_list list;
	struct hb_alignment alignment;
};

/* Adds the team of the @nr members in @all, with its meetings. */
int hb_add_team(struct hb_matching *matching, const struct hb_attendance *all, size_t nr,
		bool is_pair);

/* Gives each seat its island's clock and step numbers, once all teams are added. */
void hb_settle_islands(struct hb_matching *matching);
