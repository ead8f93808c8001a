/* What `hbtrace advise` was asked for, and the part that carries it out. */
#pragma once
#include "analyze/plan/plan.h"
#include "cli/language.h"
#include "convert/load.h"

struct cli_advise_request {
	struct hb_load_options load;
	struct hb_plan_options planning;
	struct cli_language language;
	const char *plan_path;
	const char *summary_path;
	const char *page_path;
	int64_t bubble; /* a number, or 0 for the whole report */
	bool as_json;
	bool is_another_tasks; /* of this host, which was given the same command */
};

/* Returns the exit status. */
int cli_advise_run(const struct cli_advise_request *request);
