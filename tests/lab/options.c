#include "options.h"

#include "core/cpuset.h"
#include "core/text.h"

#include <getopt.h>
#include <inttypes.h>
#include <sched.h>

#define USUAL_NR_STEPS 30
#define USUAL_NR_OPS 40
/* A real-time intruder shuts everything else out of its CPU, so no option may make it long. */
#define MAX_REAL_TIME_BURST_NS (500 * HB_NS_PER_MS)
#define MAX_REAL_TIME_TOTAL_NS (5 * HB_NS_PER_S)

void lab_print_usage(FILE *out)
{
	fputs("usage: hblab --scenario NAME --out DIR [OPTION...]\n\n"
	      "Runs a job of real threads that feed a modelled accelerator, with a planted fault.\n"
	      "Writes an Ascend profile and truth.json into DIR.\n\n"
	      "Scenarios:\n",
	      out);
	for (const struct lab_scenario *scenario = lab_scenarios; scenario->name; scenario++)
		fprintf(out, "  %-19s %s\n", scenario->name, scenario->summary);
	fputs("\nOptions:\n"
	      "  --steps N           steps (30; healthy 8); the first is left without a fault\n"
	      "  --ops N             ops in a step (40; healthy 200; played back, all)\n"
	      "  --time-scale X      multiply every duration, for a slow machine (1)\n"
	      "  --strength X        multiply the fault's bursts; 0 leaves the fault out (1)\n"
	      "  --cpus P,L          CPUs of the producer and the launch thread (last two "
	      "allowed)\n"
	      "  --intruder-cpu N    CPU of the intruder (its victim's)\n"
	      "  --spin              poll an empty queue for 1 ms, as TASK_QUEUE_ENABLE=2 does\n"
	      "  --playback FILE     take op names and durations from a real trace_view.json\n"
	      "  --rank N            rank in the profile (0)\n"
	      "  --device N          device in the profile (the rank modulo 16)\n"
	      "  --seed N            seed for the variation of durations (1)\n"
	      "  --no-start-info     leave start_info out, as shared profiles often do\n\n"
	      "Exit status: 0 done, 1 failed, 2 wrong usage, 77 lacks privilege or CPUs.\n",
	      out);
}

static int parse_count(const char *option, struct hb_str text, int64_t min, int64_t max,
		       int64_t *out, struct hb_error *err)
{
	if (!hb_parse_integer(text, out) || *out < min || *out > max)
		return hb_fail(err, EINVAL,
			       "--%s takes a whole number from %" PRId64 " to %" PRId64
			       ", not '%.*s'",
			       option, min, max, (int)text.len, text.text);
	return 0;
}

static int parse_factor(const char *option, struct hb_str text, int64_t min_permille,
			int64_t *permille, struct hb_error *err)
{
	if (!hb_parse_decimal(text, 3, permille) || *permille < min_permille || *permille > 1000000)
		return hb_fail(err, EINVAL, "--%s takes a factor from %g to 1000, not '%s'", option,
			       (double)min_permille / 1000, text.text);
	return 0;
}

static int parse_cpus(const char *text, int64_t cpus[LAB_NR_ROLES], struct hb_error *err)
{
	const char *comma = strchr(text, ',');

	if (!comma)
		return hb_fail(err, EINVAL, "--cpus takes two CPUs, as in 2,3, not '%s'", text);
	HB_TRY(parse_count("cpus", (struct hb_str){ text, comma - text }, 0, HB_MAX_CPUS - 1,
			   &cpus[LAB_PRODUCER], err));
	return parse_count("cpus", hb_str_of(comma + 1), 0, HB_MAX_CPUS - 1, &cpus[LAB_LAUNCHER],
			   err);
}

static int parse_one(const struct option *option, const char *text, struct lab_options *out,
		     int64_t *strength_permille, struct hb_error *err)
{
	struct hb_str value = hb_str_of(text);

	switch (option->val) {
	case 's':
		out->scenario = lab_scenario_named(text);
		return out->scenario ? 0 : hb_fail(err, EINVAL, "there is no scenario '%s'", text);
	case 'n':
		return parse_count(option->name, value, 1, 100000, &out->nr_steps, err);
	case 'k':
		return parse_count(option->name, value, 2, 100000, &out->nr_ops, err);
	case 't':
		return parse_factor(option->name, value, 1, &out->scale_permille, err);
	case 'f':
		return parse_factor(option->name, value, 0, strength_permille, err);
	case 'c':
		return parse_cpus(text, out->cpus, err);
	case 'i':
		return parse_count(option->name, value, 0, HB_MAX_CPUS - 1, &out->intruder_cpu,
				   err);
	case 'r':
		return parse_count(option->name, value, 0, INT32_MAX, &out->rank, err);
	case 'd': /* a lane's pid has five bits for it, and 31 means the host */
		return parse_count(option->name, value, 0, 30, &out->device, err);
	case 'e':
		return parse_count(option->name, value, 0, UINT32_MAX, &out->seed, err);
	case 'o':
		out->out_dir = text;
		return 0;
	case 'p':
		out->playback_path = text;
		return 0;
	case 'S':
		out->spins = true;
		return 0;
	case 'N':
		out->omits_start_info = true;
		return 0;
	default:
		out->wants_help = true;
		return 0;
	}
}

/* The last two, because housekeeping and device interrupts gather on the first. */
static int choose_cpus(int64_t cpus[LAB_NR_ROLES], struct hb_error *err)
{
	struct hb_cpuset allowed = { 0 };

	if (sched_getaffinity(0, sizeof(allowed), (cpu_set_t *)&allowed) < 0)
		return hb_fail(err, EIO, "cannot read the allowed CPUs: %s", strerror(errno));
	if (hb_cpuset_count(&allowed) < 2)
		return hb_fail(err, LAB_CANNOT_RUN_HERE,
			       "the job needs two CPUs and may use only one; use scripts/guest, or "
			       "share it with --cpus %1$d,%1$d",
			       hb_cpuset_next(&allowed, 0));
	HB_EACH_CPU(cpu, &allowed) {
		cpus[LAB_PRODUCER] = cpus[LAB_LAUNCHER];
		cpus[LAB_LAUNCHER] = cpu;
	}
	return 0;
}

static int fill_defaults(struct lab_options *out, int64_t strength_permille, struct hb_error *err)
{
	const struct lab_scenario *scenario = out->scenario;

	if (!out->nr_steps)
		out->nr_steps = scenario->nr_steps ? scenario->nr_steps : USUAL_NR_STEPS;
	if (!out->nr_ops && !out->playback_path)
		out->nr_ops = scenario->nr_ops ? scenario->nr_ops : USUAL_NR_OPS;
	out->burst_ns = lab_scaled_ns(out, scenario->burst_ns * strength_permille / 1000);
	if (scenario->intruder_policy.rt_priority &&
	    (out->burst_ns > MAX_REAL_TIME_BURST_NS ||
	     out->burst_ns * out->nr_steps > MAX_REAL_TIME_TOTAL_NS))
		return hb_fail(err, EINVAL,
			       "%s is real-time, and may run %s at once and %s in all; lower "
			       "--steps, --strength or --time-scale",
			       scenario->intruder, hb_duration(MAX_REAL_TIME_BURST_NS).text,
			       hb_duration(MAX_REAL_TIME_TOTAL_NS).text);
	if (out->cpus[LAB_PRODUCER] == HB_UNKNOWN)
		HB_TRY(choose_cpus(out->cpus, err));
	if (out->intruder_cpu == HB_UNKNOWN)
		out->intruder_cpu = out->cpus[scenario->victim];
	if (out->device == HB_UNKNOWN)
		out->device = out->rank % 16;
	return 0;
}

int lab_options_parse(int argc, char **argv, struct lab_options *out, struct hb_error *err)
{
	static const struct option known[] = {
		{ "scenario", required_argument, NULL, 's' },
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
		{ "device", required_argument, NULL, 'd' },
		{ "seed", required_argument, NULL, 'e' },
		{ "no-start-info", no_argument, NULL, 'N' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int64_t strength_permille = 1000;

	*out = (struct lab_options){ .scale_permille = 1000,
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
		HB_TRY(parse_one(&known[index], optarg ? optarg : "", out, &strength_permille,
				 err));
	}
	if (out->wants_help)
		return 0;
	if (optind < argc)
		return hb_fail(err, EINVAL, "unexpected argument %s", argv[optind]);
	if (!out->scenario || !out->out_dir || !out->out_dir[0])
		return hb_fail(err, EINVAL, "--scenario and --out are required");
	return fill_defaults(out, strength_permille, err);
}
