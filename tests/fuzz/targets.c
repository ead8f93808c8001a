/*
 * Most targets are whole commands, so that what a parser lets through also meets the analysis and
 * the writers. They differ in their seeds and dictionaries, and in the commands that fit those.
 */
#include "fuzz.h"

/* The size picks one: a changed digit then meets the same command, and other changes another. */
static void run_one_of(const char *const *commands, size_t nr_commands, struct hb_str input)
{
	const char *path = fuzz_write_bundle(input) ? "in" : "in/input";

	fuzz_command(hb_label_of("%s %s", commands[input.len % nr_commands], path).text);
}

static void fuzz_trace(struct hb_str input)
{
	static const char *const commands[] = {
		"stats",
		"stats --json",
		"advise --html out.html",
		"advise --json --plan plan.json",
		"convert -o out.pftrace",
		"convert -o out.json",
		"convert -o out.db",
		"convert --from 1ms --to 4ms -o out.pftrace",
	};

	run_one_of(commands, HB_COUNT(commands), input);
}

static void fuzz_profile(struct hb_str input)
{
	static const char *const commands[] = {
		"advise --html out.html",      "advise --json --summary summary.json",
		"advise --bubble 1 --lang zh", "collectives",
		"collectives --json",	       "convert -o out.pftrace",
		"convert -o out.json",	       "convert --from 1ms --to 4ms -o out.pftrace",
	};

	run_one_of(commands, HB_COUNT(commands), input);
}

static void fuzz_logs(struct hb_str input)
{
	static const char *const commands[] = {
		"triage",	 "triage --json",	"triage --phases",
		"triage --json", "convert -o out.json",
	};

	run_one_of(commands, HB_COUNT(commands), input);
}

const struct fuzz_target fuzz_targets[] = {
	{ "logs", fuzz_logs },	    { "state", fuzz_state }, { "database", fuzz_profile },
	{ "xplane", fuzz_profile }, { "json", fuzz_json },   { "profile", fuzz_profile },
	{ "dat", fuzz_trace },	    { "text", fuzz_trace },  { 0 },
};
