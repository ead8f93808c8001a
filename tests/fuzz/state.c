/*
 * What hbtrace saves for itself, and what it reads of a host. A bundle's file names say which. The
 * host is the bundle's own tree, and nothing is applied to any.
 */
#include "analyze/report/plan.h"
#include "capture/bind/journal.h"
#include "capture/census.h"
#include "capture/clocks.h"
#include "capture/symbols.h"
#include "capture/topology.h"
#include "core/snapshot_trailer.h"
#include "fuzz.h"

#include <unistd.h>

static bool exists(const char *path)
{
	return access(path, F_OK) == 0;
}

static void try_plan(size_t choice)
{
	size_t nr_forms = 0;

	while (hb_plan_forms[nr_forms].name)
		nr_forms++;
	if (fuzz_command("bind in/plan.json") == 0 && nr_forms > 0)
		fuzz_command(hb_label_of("bind in/plan.json --emit %s",
					 hb_plan_forms[choice % nr_forms].name)
				     .text);
}

static void try_journal(void)
{
	struct hb_snapshot snapshot = { .host_name = "node1", .boot_id = "3f1c" };
	struct hb_live live = { .host.root = "in", .snapshot = &snapshot };
	struct hb_journal journal = { 0 };
	struct hb_error err;

	if (hb_journal_read(&live, "in/plan.json.undo", &journal, &err) == 0) {
		HB_EACH(knob, &journal.masks)
			hb_knob_title(knob);
	}
	hb_journal_free(&journal);
}

/* Either form of a set must lead back to it. */
static void try_cpus(const char *text)
{
	char printed[HB_CPULIST_SIZE];
	struct hb_cpuset set;
	struct hb_cpuset again;

	if (!hb_cpuset_parse(text, &set) && !hb_cpuset_parse_mask(text, &set))
		return;
	if (!hb_cpuset_parse(hb_cpuset_format(&set, printed), &again) ||
	    !hb_cpuset_equal(&set, &again) ||
	    !hb_cpuset_parse_mask(hb_cpuset_format_mask(&set, printed), &again) ||
	    !hb_cpuset_equal(&set, &again))
		fuzz_fail("the CPUs '%s' do not survive printing", text);
}

static void try_symbols(void)
{
	struct hb_symbol_wants wants = { 0 };
	char *text = NULL;

	hb_map_put(&wants.functions, UINT64_C(0xffffffff81000100), true);
	hb_map_put(&wants.frames, UINT64_C(0xffffffff81000234), true);
	hb_symbols_pick("in/proc/kallsyms", &wants, &text);
	free(text);
	hb_map_free(&wants.functions);
	hb_map_free(&wants.frames);
}

static void read_threads(struct hb_host *host, struct hb_snapshot *snapshot)
{
	struct hb_cgroups cgroups;
	struct hb_census census;

	hb_cgroups_init(&cgroups, host, snapshot);
	hb_census_init(&census, &cgroups);
	hb_census_add_command(&census, 100);
	hb_census_walk(&census);
	hb_cgroups_start(&cgroups);
	hb_census_poll(&census, HB_NS_PER_S);
	hb_census_finish(&census);
	hb_cgroups_finish(&cgroups);
	hb_census_free(&census);
	hb_cgroups_free(&cgroups);
}

/* Whatever the host said, the recording must be readable. */
static void save_and_read(const struct hb_snapshot *snapshot)
{
	FILE *file = fopen("trailer", "we");
	struct hb_snapshot *again = NULL;
	struct hb_error err;

	if (!file)
		abort();
	hb_snapshot_write_trailer(snapshot, file);
	fclose(file);
	if (hb_snapshot_read_trailer("trailer", &again, &err) < 0)
		fuzz_fail("a snapshot cannot be read back: %s", err.message);
	hb_snapshot_free(again);
}

static void try_host(void)
{
	struct hb_host host = { .root = "in/" };
	struct hb_snapshot *snapshot = hb_snapshot_new();
	struct hb_cpuset online;
	struct hb_error err;

	if (!snapshot)
		abort();
	snapshot->has_host_ids = true;
	hb_raw_clock_is_shifted(&host);
	if (hb_topology_online_cpus(&host, &online, &err) == 0)
		hb_topology_read(&host, &online, snapshot);
	hb_topology_read_irqs(&host, snapshot);
	hb_topology_read_workqueues(&host, snapshot);
	read_threads(&host, snapshot);
	save_and_read(snapshot);
	try_symbols();
	hb_snapshot_free(snapshot);
	hb_host_free(&host);
}

void fuzz_state(struct hb_str input)
{
	bool as_json = input.len % 2;

	if (!fuzz_write_bundle(input)) {
		char *text = strndup(input.text, input.len);

		try_cpus(text);
		fuzz_options(text);
		free(text);
	} else if (exists("in/proc") || exists("in/sys")) {
		/* A mount point or a group could lead out of the tree. */
		if (!memmem(input.text, input.len, "..", 2) && !memchr(input.text, '\\', input.len))
			try_host();
	} else if (exists("in/before.json")) {
		fuzz_command(hb_label_of("compare in/before.json in/after.json%s%s",
					 as_json ? " --json" : " --html out.html",
					 exists("in/plan.json") ? " --plan in/plan.json" : "")
				     .text);
	} else if (exists("in/plan.json")) {
		try_plan(input.len);
	} else if (exists("in/plan.json.undo")) {
		try_journal();
	} else {
		fuzz_command(as_json ? "advise --json in" : "advise in");
	}
}
