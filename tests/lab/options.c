#include "options.h"
#include "mechanism.h"

#include "core/cpuset.h"
#include "core/text.h"

#include <getopt.h>
#include <inttypes.h>
#include <sched.h>

#define USUAL_NR_STEPS 30
#define USUAL_NR_OPS 40
#define USUAL_NR_COLLECTIVES 2
#define MAX_COUNT 100000
#define MAX_NAME_LEN 15 /* of a thread */

void lab_print_usage(FILE *out)
{
	fputs("usage: hblab --scenario NAME[,SETTING...]... --out DIR [OPTION...]\n\n"
	      "Runs a job of real threads that feed a modelled accelerator, with planted faults.\n"
	      "Writes a profile and truth.json into DIR.\n\n"
	      "Scenarios, of which a run can have four:\n",
	      out);
	for (const struct lab_scenario *scenario = lab_scenarios; scenario->name; scenario++)
		fprintf(out, "  %-19s %s\n", scenario->name, scenario->summary);
	fputs("\nSettings of a scenario:\n"
	      "  strength=X          multiply its bursts (1)\n"
	      "  at=N                strike at this op, for longer by the host's lead there\n"
	      "  from=N, every=N     first step to strike (1), and steps to the next (1)\n"
	      "  victim=ROLE         producer or launch, for an intruder or interrupts\n"
	      "  cpu=N               CPU of its intruder, or of the threads it adds to the job\n"
	      "  workers=N           loader processes (2)\n"
	      "  culprit=NAME, parent=NAME, helper=NAME\n"
	      "                      names of its threads\n"
	      "\nOptions:\n"
	      "  --without N         the same job, with the Nth scenario's fault fixed\n"
	      "  --steps N           steps (30; healthy 8); the first is left without a fault\n"
	      "  --ops N             ops in a step (40; healthy 200; played back, all)\n"
	      "  --time-scale X      multiply every duration, for a slow machine (1)\n"
	      "  --strength X        multiply all bursts; 0 leaves the faults out (1)\n"
	      "  --cpus P,L          CPUs of the producer and the launch thread (the last two)\n"
	      "  --names P,L         their names (python3,acl_thread)\n"
	      "  --intruder-cpu N    CPU of every intruder (its victim's)\n"
	      "  --cgroup DIR        cgroup v2 to create, limit and join; it is left behind\n"
	      "  --spin              poll an empty queue for 1 ms, as TASK_QUEUE_ENABLE=2 does\n"
	      "  --playback FILE     take op names and durations from a real trace_view.json\n"
	      "  --first-op N        begin a step at this op of the program (0)\n"
	      "  --device-load X     stretch the kernels to X times the producer's time\n"
	      "  --rank N            rank in the profile (0)\n"
	      "  --ranks N           be that rank of N processes, which meet in all-reduces\n"
	      "  --job FILE          a new file, the same for all of them\n"
	      "  --collectives N     all-reduces in a step (2)\n"
	      "  --device N          device in the profile (the rank modulo 16)\n"
	      "  --seed N            seed for the variation of durations (1)\n"
	      "  --hold              once all threads are placed, print a line and wait for input\n"
	      "  --dry-run           print the ideal step and the bursts as JSON; run nothing\n"
	      "  --no-start-info     leave start_info out, as shared profiles often do\n\n"
	      "Exit status: 0 done, 1 failed, 2 wrong usage, 77 cannot run here.\n",
	      out);
}

static int parse_count(const char *option, struct hb_str text, int64_t min, int64_t max,
		       int64_t *out, struct hb_error *err)
{
	if (!hb_parse_integer(text, out) || *out < min || *out > max)
		return hb_fail(err, EINVAL,
			       "%s takes a whole number from %" PRId64 " to %" PRId64
			       ", not '%.*s'",
			       option, min, max, (int)text.len, text.text);
	return 0;
}

static int parse_factor(const char *option, struct hb_str text, int64_t min_permille,
			int64_t *permille, struct hb_error *err)
{
	if (!hb_parse_decimal(text, 3, permille) || *permille < min_permille || *permille > 1000000)
		return hb_fail(err, EINVAL, "%s takes a factor from %g to 1000, not '%s'", option,
			       (double)min_permille / 1000, text.text);
	return 0;
}

static int parse_cpus(const char *text, int64_t cpus[LAB_NR_ROLES], struct hb_error *err)
{
	const char *comma = strchr(text, ',');

	if (!comma)
		return hb_fail(err, EINVAL, "--cpus takes two CPUs, as in 2,3, not '%s'", text);
	HB_TRY(parse_count("--cpus", (struct hb_str){ text, comma - text }, 0, HB_MAX_CPUS - 1,
			   &cpus[LAB_PRODUCER], err));
	return parse_count("--cpus", hb_str_of(comma + 1), 0, HB_MAX_CPUS - 1, &cpus[LAB_LAUNCHER],
			   err);
}

static int parse_name(const char *option, const char *text, const char **out, struct hb_error *err)
{
	if (!text || !text[0] || strlen(text) > MAX_NAME_LEN)
		return hb_fail(err, EINVAL, "%s takes names of 1 to %d bytes", option,
			       MAX_NAME_LEN);
	*out = text;
	return 0;
}

static int parse_setting(const char *key, const char *text, struct lab_fault_options *out,
			 struct hb_error *err)
{
	const struct lab_scenario *scenario = out->scenario;
	struct hb_str value = hb_str_of(text);

	if (strcmp(key, "strength") == 0)
		return parse_factor(key, value, 0, &out->strength_permille, err);
	if (strcmp(key, "at") == 0 && scenario->placement != LAB_AT_STEP_START)
		return parse_count(key, value, 0, MAX_COUNT, &out->at_op, err);
	if (strcmp(key, "from") == 0)
		return parse_count(key, value, 1, MAX_COUNT, &out->first_step, err);
	if (strcmp(key, "every") == 0)
		return parse_count(key, value, 1, MAX_COUNT, &out->every_nr_steps, err);
	if (strcmp(key, "cpu") == 0)
		return parse_count(key, value, 0, HB_MAX_CPUS - 1, &out->cpu, err);
	if (strcmp(key, "workers") == 0 && scenario->mechanism == &lab_loader)
		return parse_count(key, value, 1, LAB_MAX_WORKERS, &out->nr_workers, err);
	if (strcmp(key, "culprit") == 0 && out->culprit && scenario->mechanism != &lab_interrupts)
		return parse_name(key, text, &out->culprit, err);
	if (strcmp(key, "parent") == 0 && out->parent)
		return parse_name(key, text, &out->parent, err);
	if (strcmp(key, "helper") == 0 && out->helper)
		return parse_name(key, text, &out->helper, err);
	if (strcmp(key, "victim") == 0 &&
	    (scenario->mechanism == &lab_intrusion || scenario->mechanism == &lab_interrupts)) {
		out->victim = strcmp(text, "launch") == 0 ? LAB_LAUNCHER : LAB_PRODUCER;
		if (out->victim == LAB_PRODUCER && strcmp(text, "producer") != 0)
			return hb_fail(err, EINVAL, "victim is producer or launch, not '%s'", text);
		return 0;
	}
	return hb_fail(err, EINVAL, "%s has no setting '%s'", scenario->name, key);
}

static int parse_scenario(char *text, struct lab_options *out, struct hb_error *err)
{
	const char *name = strsep(&text, ",");
	const struct lab_scenario *scenario = lab_scenario_named(name);

	if (!scenario)
		return hb_fail(err, EINVAL, "there is no scenario '%s'", name);
	if (out->nr_faults == LAB_MAX_FAULTS)
		return hb_fail(err, EINVAL, "a run has at most %d scenarios", LAB_MAX_FAULTS);
	struct lab_fault_options *fault = &out->faults[out->nr_faults++];

	*fault = (struct lab_fault_options){ .scenario = scenario,
					     .strength_permille = 1000,
					     .at_op = HB_UNKNOWN,
					     .first_step = 1,
					     .every_nr_steps = 1,
					     .cpu = HB_UNKNOWN,
					     .nr_workers = 2,
					     .victim = scenario->victim,
					     .culprit = scenario->culprit,
					     .parent = scenario->parent,
					     .helper = scenario->helper };
	for (char *value; (value = strsep(&text, ","));) {
		const char *key = strsep(&value, "=");

		HB_TRY(parse_setting(key, value ? value : "", fault, err));
	}
	return 0;
}

static int parse_one(const struct option *option, char *text, struct lab_options *out,
		     struct hb_error *err)
{
	struct hb_str value = hb_str_of(text);
	char name[32];

	snprintf(name, sizeof(name), "--%s", option->name);
	switch (option->val) {
	case 's':
		return parse_scenario(text, out, err);
	case 'w':
		return parse_count(name, value, 1, LAB_MAX_FAULTS, &out->without, err);
	case 'a':
		HB_TRY(parse_name(name, strsep(&text, ","), &out->names[LAB_PRODUCER], err));
		return parse_name(name, text, &out->names[LAB_LAUNCHER], err);
	case 'F':
		return parse_count(name, value, 0, MAX_COUNT, &out->first_op, err);
	case 'l':
		return parse_factor(name, value, 1, &out->device_load_permille, err);
	case 'g':
		out->cgroup_dir = text;
		return 0;
	case 'n':
		return parse_count(name, value, 1, MAX_COUNT, &out->nr_steps, err);
	case 'k':
		return parse_count(name, value, 2, MAX_COUNT, &out->nr_ops, err);
	case 't':
		return parse_factor(name, value, 1, &out->scale_permille, err);
	case 'f':
		return parse_factor(name, value, 0, &out->strength_permille, err);
	case 'c':
		return parse_cpus(text, out->cpus, err);
	case 'i':
		return parse_count(name, value, 0, HB_MAX_CPUS - 1, &out->intruder_cpu, err);
	case 'r':
		return parse_count(name, value, 0, INT32_MAX, &out->rank, err);
	case 'R':
		return parse_count(name, value, 2, LAB_MAX_RANKS, &out->nr_ranks, err);
	case 'C':
		return parse_count(name, value, 1, MAX_COUNT, &out->nr_collectives, err);
	case 'j':
		out->job_path = text;
		return 0;
	case 'd': /* a lane's pid has five bits for it, and 31 means the host */
		return parse_count(name, value, 0, 30, &out->device, err);
	case 'e':
		return parse_count(name, value, 0, UINT32_MAX, &out->seed, err);
	case 'o':
		out->out_dir = text;
		return 0;
	case 'p':
		out->playback_path = text;
		return 0;
	case 'S':
		out->spins = true;
		return 0;
	case 'H':
		out->holds = true;
		return 0;
	case 'D':
		out->is_dry_run = true;
		return 0;
	case 'N':
		out->omits_start_info = true;
		return 0;
	default:
		out->wants_help = true;
		return 0;
	}
}

/* The last ones, because housekeeping and device interrupts gather on the first. */
static int choose_cpus(struct lab_options *out, struct hb_error *err)
{
	struct hb_cpuset allowed = { 0 };
	int64_t *cpus = out->cpus;

	if (sched_getaffinity(0, sizeof(allowed), (cpu_set_t *)&allowed) < 0)
		return hb_fail(err, EIO, "cannot read the allowed CPUs: %s", strerror(errno));
	if (cpus[LAB_PRODUCER] == HB_UNKNOWN) {
		if (hb_cpuset_count(&allowed) < 2)
			return hb_fail(err, LAB_CANNOT_RUN_HERE,
				       "the job needs two CPUs and may use only one; use "
				       "scripts/guest, or share it with --cpus %1$d,%1$d",
				       hb_cpuset_next(&allowed, 0));
		HB_EACH_CPU(cpu, &allowed) {
			cpus[LAB_PRODUCER] = cpus[LAB_LAUNCHER];
			cpus[LAB_LAUNCHER] = cpu;
		}
	}
	HB_EACH_CPU(cpu, &allowed) {
		if (cpu != cpus[LAB_PRODUCER] && cpu != cpus[LAB_LAUNCHER])
			out->spare_cpu = cpu;
	}
	return 0;
}

static int fill_defaults(struct lab_options *out, struct hb_error *err)
{
	const struct lab_scenario *scenario = out->faults[0].scenario;

	if (!out->nr_steps)
		out->nr_steps = scenario->nr_steps ? scenario->nr_steps : USUAL_NR_STEPS;
	if (!out->nr_ops && !out->playback_path)
		out->nr_ops = scenario->nr_ops ? scenario->nr_ops : USUAL_NR_OPS;
	if (out->nr_ranks && !out->nr_collectives)
		out->nr_collectives = USUAL_NR_COLLECTIVES;
	if (out->device == HB_UNKNOWN)
		out->device = out->rank % 16;
	return choose_cpus(out, err);
}

int lab_options_parse(int argc, char **argv, struct lab_options *out, struct hb_error *err)
{
	static const struct option known[] = {
		{ "scenario", required_argument, NULL, 's' },
		{ "without", required_argument, NULL, 'w' },
		{ "names", required_argument, NULL, 'a' },
		{ "first-op", required_argument, NULL, 'F' },
		{ "device-load", required_argument, NULL, 'l' },
		{ "cgroup", required_argument, NULL, 'g' },
		{ "out", required_argument, NULL, 'o' },
		{ "steps", required_argument, NULL, 'n' },
		{ "ops", required_argument, NULL, 'k' },
		{ "time-scale", required_argument, NULL, 't' },
		{ "strength", required_argument, NULL, 'f' },
		{ "cpus", required_argument, NULL, 'c' },
		{ "intruder-cpu", required_argument, NULL, 'i' },
		{ "spin", no_argument, NULL, 'S' },
		{ "playback", required_argument, NULL, 'p' },
		{ "rank", required_argument, NULL, 'r' },
		{ "ranks", required_argument, NULL, 'R' },
		{ "job", required_argument, NULL, 'j' },
		{ "collectives", required_argument, NULL, 'C' },
		{ "device", required_argument, NULL, 'd' },
		{ "seed", required_argument, NULL, 'e' },
		{ "no-start-info", no_argument, NULL, 'N' },
		{ "hold", no_argument, NULL, 'H' },
		{ "dry-run", no_argument, NULL, 'D' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	static char no_value[] = "";

	*out = (struct lab_options){ .scale_permille = 1000,
				     .strength_permille = 1000,
				     .names = { "python3", "acl_thread" },
				     .spare_cpu = HB_UNKNOWN,
				     .cpus = { HB_UNKNOWN, HB_UNKNOWN },
				     .intruder_cpu = HB_UNKNOWN,
				     .device = HB_UNKNOWN,
				     .seed = 1 };
	for (int index, at = optind, code;
	     (code = getopt_long(argc, argv, "+:", known, &index)) >= 0; at = optind) {
		if (code == ':')
			return hb_fail(err, EINVAL, "%s needs a value", argv[at]);
		if (code == '?')
			return hb_fail(err, EINVAL, "unknown option %s", argv[at]);
		HB_TRY(parse_one(&known[index], optarg ? optarg : no_value, out, err));
	}
	if (out->wants_help)
		return 0;
	if (optind < argc)
		return hb_fail(err, EINVAL, "unexpected argument %s", argv[optind]);
	if (!out->nr_faults || (!out->is_dry_run && (!out->out_dir || !out->out_dir[0])))
		return hb_fail(err, EINVAL, "--scenario and --out are required");
	if (out->without > (int64_t)out->nr_faults)
		return hb_fail(err, EINVAL,
			       "--without counts the scenarios, of which there are %zu",
			       out->nr_faults);
	if (!out->nr_ranks != !out->job_path || (out->nr_collectives && !out->nr_ranks))
		return hb_fail(err, EINVAL, "a job of several ranks needs both --ranks and --job");
	if (out->nr_ranks && out->rank >= out->nr_ranks)
		return hb_fail(err, EINVAL, "--rank counts from 0, and must be below --ranks");
	return fill_defaults(out, err);
}
