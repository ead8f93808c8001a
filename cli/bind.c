#include "capture/bind/bind.h"
#include "analyze/report/plan.h"
#include "cli/cli.h"
#include "cli/options.h"

#include <inttypes.h>
#include <signal.h>

/* More moves are summed up, unless something is to be said about one. */
#define MAX_LISTED_MOVES 20

static const char usage[] =
	"usage: hbtrace bind PLAN [--apply | --undo | --emit FORM]\n\n"
	"Shows a plan from 'hbtrace advise --plan', and changes the host only when told to.\n\n"
	"      --apply        save the old masks, make the moves and read them back; after any\n"
	"                     failure, put everything back\n"
	"      --undo         restore the saved masks\n"
	"      --emit FORM    print the plan in a lasting form, for the next launch:\n";

static const char more_usage[] =
	"      --state FILE   where the old masks are saved (PLAN.undo)\n"
	"      --skip N       leave out move N; repeatable\n"
	"      --pid OLD=NEW  the id that a process or thread of the plan has now; repeatable\n"
	"      --this-host    apply a plan whose host has no name, or is called localhost\n"
	"  -h, --help\n\n"
	"Example:\n"
	"  hbtrace bind plan.json\n"
	"  sudo hbtrace bind plan.json --apply\n";

struct request {
	int action; /* the option that chose it, or 0 to show the plan */
	const struct hb_plan_form *form;
	struct hb_bind_options bind;
	bool has_apply_options;
};

static void print_help(void)
{
	fputs(usage, stdout);
	for (const struct hb_plan_form *form = hb_plan_forms; form->name; form++)
		printf("          %-12s %s\n", form->name, form->summary);
	fputs(more_usage, stdout);
}

static void print_outcomes(const struct hb_plan *plan, const struct hb_move_outcome *outcomes)
{
	for (size_t i = 0; i < plan->moves.nr; i++) {
		const struct hb_move *move = &plan->moves.items[i];
		struct hb_cpuset cpus = hb_cpuset_of(move->cpus);
		bool has_new_id =
			move->kind != HB_MOVE_WORKQUEUE &&
			outcomes[i].id != (hb_moves_threads(move) ? move->tid : move->irq);

		if (outcomes[i].status != HB_OUTCOME_DONE)
			printf("%4zu  %s %s\n", i + 1, hb_move_title(move).text,
			       outcomes[i].status == HB_OUTCOME_GONE ? "is gone" : "was skipped");
		else if (has_new_id || plan->moves.nr <= MAX_LISTED_MOVES)
			printf("%4zu  %s%s: CPU%s %s\n", i + 1, hb_move_title(move).text,
			       has_new_id ? hb_label_of(", now %" PRId64, outcomes[i].id).text : "",
			       hb_cpuset_count(&cpus) > 1 ? "s" : "", hb_cpuset_label(&cpus).text);
	}
}

static int report_applied(const struct hb_plan *plan, const struct hb_bind_options *options,
			  const struct hb_move_outcome *outcomes, struct hb_error *err)
{
	size_t nr_found = 0;

	for (size_t i = 0; i < plan->moves.nr; i++)
		nr_found += outcomes[i].status == HB_OUTCOME_DONE;
	if (nr_found == 0)
		return hb_fail(
			err, ESRCH,
			"%s: nothing that it moves was found, so nothing was changed; start the "
			"job first, or use --emit for the next launch",
			options->plan_path);
	print_outcomes(plan, outcomes);
	printf("Moves made and read back: %zu of %zu. --undo restores the masks saved in %s.\n",
	       nr_found, plan->moves.nr, hb_printable_path(options->state_path).text);
	return 0;
}

static int apply(const struct hb_plan *plan, const struct hb_bind_options *options,
		 struct hb_warnings *warnings, struct hb_error *err)
{
	HB_EACH(number, &options->skipped) {
		if (*number > (int64_t)plan->moves.nr)
			return hb_fail(err, EINVAL,
				       "%s: has no move %" PRId64
				       " to skip; 'hbtrace bind' numbers them",
				       options->plan_path, *number);
	}
	if (plan->moves.nr == 0) {
		puts("The plan is empty, so nothing was changed.");
		return 0;
	}

	struct hb_move_outcome *outcomes = calloc(plan->moves.nr, sizeof(*outcomes));
	int status = outcomes ? hb_bind_apply(plan, options, outcomes, warnings, err) : -ENOMEM;

	if (status == 0)
		status = report_applied(plan, options, outcomes, err);
	free(outcomes);
	return status;
}

static int undo(const struct hb_bind_options *options, struct hb_warnings *warnings,
		struct hb_error *err)
{
	struct hb_undo_tally tally;

	HB_TRY(hb_bind_undo(options, &tally, warnings, err));
	if (tally.nr_restored + tally.nr_gone == 0) {
		printf("Nothing to undo: %s has no masks from this boot.\n",
		       hb_printable_path(options->state_path).text);
		return 0;
	}
	printf("Restored %" PRId64 " mask%s.", tally.nr_restored,
	       tally.nr_restored == 1 ? "" : "s");
	if (tally.nr_heirs > 0)
		printf(" Newer threads that had inherited a planned one: %" PRId64 ".",
		       tally.nr_heirs);
	if (tally.nr_gone > 0)
		printf(" Gone since: %" PRId64 ".", tally.nr_gone);
	putchar('\n');
	return 0;
}

static int act(const struct request *request, struct hb_plan *plan, struct hb_warnings *warnings,
	       struct hb_error *err)
{
	bool changes_host = request->action == 'a' || request->action == 'u';
	sigset_t signals;

	if (changes_host)
		HB_TRY(hb_bind_lock(request->bind.plan_path, err));
	if (request->action != 'u')
		HB_TRY(hb_plan_read(request->bind.plan_path, plan, err));

	/* Stopping half way would leave the host in a state that nobody chose. */
	sigfillset(&signals);
	if (changes_host)
		sigprocmask(SIG_BLOCK, &signals, NULL);
	if (request->action == 'u')
		return undo(&request->bind, warnings, err);
	if (request->action == 'a')
		return apply(plan, &request->bind, warnings, err);
	if (!request->form) {
		hb_plan_write_text(plan, stdout);
		if (plan->moves.nr > 0)
			puts("\nNothing was changed. --apply makes these moves, and --emit makes "
			     "them last.");
	} else if (!request->form->write(plan, stdout, warnings)) {
		hb_warn(warnings, "%s: has nothing that --emit %s can express",
			request->bind.plan_path, request->form->name);
	}
	return 0;
}

static int run(struct request *request)
{
	struct hb_error err = { "" };
	struct hb_warnings warnings = { 0 };
	struct hb_plan plan = { 0 };
	char state_path[PATH_MAX + sizeof(".undo")];

	snprintf(state_path, sizeof(state_path), "%s.undo", request->bind.plan_path);

	struct request complete = *request;
	if (!complete.bind.state_path)
		complete.bind.state_path = state_path;

	int status = act(&complete, &plan, &warnings, &err);
	cli_print_warnings(&warnings);
	hb_warnings_free(&warnings);
	hb_plan_free(&plan);
	return status < 0 ? cli_fail(status, &err) : CLI_OK;
}

static int take_form(const char *name, struct request *request)
{
	struct cli_suggestion suggestion = { .typed = name };

	for (request->form = hb_plan_forms; request->form->name; request->form++) {
		if (strcasecmp(name, request->form->name) == 0)
			return CLI_OK;
		cli_suggestion_offer(&suggestion, request->form->name);
	}
	if (suggestion.best)
		return cli_usage_error("bind", "--emit has no form '%s'; did you mean %s?", name,
				       suggestion.best);
	return cli_usage_error("bind", "--emit has no form '%s'", name);
}

static int take_id_change(const char *text, struct hb_bind_options *options)
{
	struct hb_str old = { text, strcspn(text, "=") };
	struct hb_id_change change;

	if (!text[old.len] || !hb_parse_integer(old, &change.old_id) ||
	    !hb_parse_integer(hb_str_of(text + old.len + 1), &change.new_id) ||
	    change.old_id <= 0 || change.new_id <= 0)
		return cli_usage_error("bind", "--pid takes two ids, as in 4321=5150, not '%s'",
				       text);
	return cli_status_of(HB_PUSH(&options->id_changes, change));
}

static int take_option(int option, struct request *request)
{
	int64_t number;

	request->has_apply_options |= option == 'k' || option == 'p' || option == 't';
	switch (option) {
	case 'a':
	case 'u':
	case 'e':
		if (request->action)
			return cli_usage_error("bind",
					       "give only one of --apply, --undo and --emit");
		request->action = option;
		return option == 'e' ? take_form(optarg, request) : CLI_OK;
	case 's':
		request->bind.state_path = optarg;
		return CLI_OK;
	case 'k':
		if (!hb_parse_integer(hb_str_of(optarg), &number) || number < 1)
			return cli_usage_error(
				"bind", "--skip takes the number of a move, not '%s'", optarg);
		return cli_status_of(HB_PUSH(&request->bind.skipped, number));
	case 'p':
		return take_id_change(optarg, &request->bind);
	case 't':
		request->bind.trusts_host = true;
		return CLI_OK;
	default:
		return CLI_USAGE;
	}
}

static int parse_and_run(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "apply", no_argument, NULL, 'a' },
		{ "undo", no_argument, NULL, 'u' },
		{ "emit", required_argument, NULL, 'e' },
		{ "state", required_argument, NULL, 's' },
		{ "skip", required_argument, NULL, 'k' },
		{ "pid", required_argument, NULL, 'p' },
		{ "this-host", no_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	for (int option; (option = cli_next_option(argc, argv, ":h", options)) != -1;) {
		if (option == 'h') {
			print_help();
			return CLI_OK;
		}

		int status = take_option(option, request);
		if (status != CLI_OK)
			return status;
	}
	if (argc - optind != 1)
		return cli_usage_error("bind",
				       "bind takes one plan, from 'hbtrace advise --plan FILE'");
	if (request->has_apply_options && request->action != 'a')
		return cli_usage_error("bind", "--skip, --pid and --this-host go with --apply");
	request->bind.plan_path = argv[optind];
	return run(request);
}

int cli_bind(int argc, char **argv)
{
	struct request request = { 0 };
	int status = parse_and_run(argc, argv, &request);

	free(request.bind.skipped.items);
	free(request.bind.id_changes.items);
	return status;
}
