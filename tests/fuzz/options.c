/* What a user types, or a launcher sets: the values of options that have a syntax of their own. */
#include "cli/launcher.h"
#include "fuzz.h"

#include <stdlib.h>

static void try_launcher(const char *text)
{
	setenv("SLURM_NODEID", "3", true);
	setenv("SLURM_STEP_TASKS_PER_NODE", text, true);
	if (cli_nr_local_tasks() < 1)
		fuzz_fail("the list '%s' leaves this host no task", text);
	unsetenv("SLURM_STEP_TASKS_PER_NODE");
	unsetenv("SLURM_NODEID");
}

void fuzz_options(const char *text)
{
	static const char *const options[][2] = {
		{ "record", "--duration" },	  { "record", "--record_time" },
		{ "record", "--max-size" },	  { "record", "--output" },
		{ "convert", "--from" },	  { "convert", "--rank" },
		{ "advise", "--clock-offset" },	  { "advise", "--device-cpus" },
		{ "advise", "--only" },		  { "bind", "--pid" },
		{ "collectives", "--link-gbps" }, { "triage", "--since" },
	};

	for (size_t i = 0; i < HB_COUNT(options); i++)
		fuzz_option(options[i][0], options[i][1], text);
	try_launcher(text);
}
