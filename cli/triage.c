#include "analyze/report/triage.h"
#include "cli/cli.h"
#include "cli/options.h"
#include "convert/read/logs/logs.h"

static const char help[] =
	"usage: hbtrace triage PATH... [--json] [--phases] [--since TIME]\n\n"
	"Reads a job's logs, and says which rank failed first or ran slow, why, and what to do.\n"
	"A PATH is a file, a directory or '-': the output of torchrun, msrun, NCCL, PCCL, HCCL or\n"
	"MindSpore, error.json files, topology dumps, dmesg or journalctl. Give all that you "
	"have.\n\n"
	"      --json        for scripts\n"
	"      --phases      list every phase of every MindSpore process\n"
	"      --since TIME  when the job began, as in '2026-03-10 09:40', on the kernel log's\n"
	"                    clock; earlier kernel events do not count\n"
	"  -h, --help\n\n"
	"Example:\n"
	"  hbtrace triage slurm-416593.out logs/ dmesg-node-b.txt\n";

struct request {
	char *const *paths;
	size_t nr_paths;
	struct hb_stamp since;
	bool as_json;
	bool lists_phases;
};

static int run(const struct request *request)
{
	struct hb_error err = { "" };
	struct hb_evidence evidence = { 0 };
	struct hb_triage triage = { 0 };
	int status = hb_logs_read(request->paths, request->nr_paths, &evidence, &err);

	if (status == 0)
		status = hb_triage(&evidence, request->since, &triage);
	if (status == 0)
		status = hb_logs_quote(&evidence, &triage);
	cli_print_warnings(&evidence.warnings);
	if (status == 0 && request->as_json)
		hb_triage_write_json(&evidence, &triage, stdout);
	else if (status == 0)
		hb_triage_write_text(&evidence, &triage, request->lists_phases, stdout);
	hb_triage_free(&triage);
	hb_evidence_free(&evidence);
	return status < 0 ? cli_fail(status, &err) : CLI_OK;
}

int cli_triage(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "phases", no_argument, NULL, 'p' },
		{ "since", required_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct request request = { 0 };

	for (int option; (option = cli_next_option(argc, argv, ":h", options)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return CLI_OK;
		}
		if (option == 'j')
			request.as_json = true;
		else if (option == 'p')
			request.lists_phases = true;
		else if (option != 's')
			return CLI_USAGE;
		else if (!hb_logs_parse_time(optarg, &request.since))
			return cli_usage_error(
				"triage",
				"--since takes a time such as '2026-03-10 09:40', not '%s'",
				optarg);
	}
	if (optind == argc)
		return cli_usage_error("triage", "triage needs a job's logs: files or directories");
	request.paths = argv + optind;
	request.nr_paths = (size_t)(argc - optind);
	return run(&request);
}
