/* Missing and uneven links in a library's topology and graph dumps. */
#include "analyze/triage/case.h"

#define MAX_WARNINGS 8

bool hb_is_linkless_host(const struct hb_evidence *evidence)
{
	bool has_topology = false;

	HB_EACH(fabric, &evidence->fabrics) {
		if (fabric->links.nr > 0)
			return false;
		has_topology |= fabric->devices.nr > 1;
	}
	return has_topology;
}

/* To @target_bus_id, or with HB_UNKNOWN to anywhere. */
static int64_t count_links(const struct hb_fabric *fabric, size_t device, int64_t target_bus_id)
{
	int64_t count = 0;

	HB_EACH(link, &fabric->links) {
		if (link->device == device &&
		    (target_bus_id == HB_UNKNOWN || link->target_bus_id == target_bus_id))
			count += link->count;
	}
	return count;
}

static struct hb_place place_in(const struct hb_fabric *fabric, int64_t line)
{
	return (struct hb_place){ fabric->file, line };
}

/* Both ends of a link should count the same. Switches and unused devices are not listed. */
static int check_ends(struct hb_case *case_, const struct hb_fabric *fabric)
{
	int nr_warnings = 0;

	HB_EACH(link, &fabric->links) {
		const struct hb_fabric_device *from = &fabric->devices.items[link->device];

		HB_EACH(to, &fabric->devices) {
			if (to->bus_id != link->target_bus_id || to->bus_id == HB_UNKNOWN ||
			    from->bus_id == HB_UNKNOWN)
				continue;

			int64_t nr_back = count_links(fabric, (size_t)(to - fabric->devices.items),
						      from->bus_id);
			if (nr_back < link->count && nr_warnings++ < MAX_WARNINGS)
				hb_point_at(case_, HB_WEIGHT_WARNING,
					    nr_back ? "uneven_links" : "missing_link",
					    place_in(fabric, to->line),
					    "device %" PRId64 " has %" PRId64
					    " link%s to device %" PRId64 ", which has %" PRId64
					    " back.",
					    to->number, nr_back, nr_back == 1 ? "" : "s",
					    from->number, link->count);
		}
	}
	return nr_warnings;
}

static int64_t links_of(const struct hb_fabric *fabric, size_t device)
{
	return count_links(fabric, device, HB_UNKNOWN);
}

static int64_t lanes_of(const struct hb_fabric *fabric, size_t device)
{
	return fabric->devices.items[device].nr_pcie_lanes;
}

/* A host's devices are built alike, so any that has less than the best has lost something. */
static int check_totals(struct hb_case *case_, const struct hb_fabric *fabric,
			int64_t (*measure)(const struct hb_fabric *, size_t), const char *kind,
			const char *unit)
{
	int64_t most = 0;
	int nr_warnings = 0;

	for (size_t i = 0; i < fabric->devices.nr; i++)
		most = hb_max(most, measure(fabric, i));
	for (size_t i = 0; i < fabric->devices.nr; i++) {
		const struct hb_fabric_device *device = &fabric->devices.items[i];
		int64_t own = measure(fabric, i);

		/* A virtual machine shows no PCIe width. */
		if (own < most && (own > 0 || measure == links_of) && nr_warnings++ < MAX_WARNINGS)
			hb_point_at(case_, HB_WEIGHT_WARNING, kind, place_in(fabric, device->line),
				    "device %" PRId64 " has %" PRId64
				    " %s, where others have %" PRId64 ".",
				    device->number, own, unit, most);
	}
	return nr_warnings;
}

static void check_topology(struct hb_case *case_, const struct hb_fabric *fabric)
{
	int nr_warnings = check_ends(case_, fabric);

	if (nr_warnings == 0)
		nr_warnings = check_totals(case_, fabric, links_of, "uneven_links", "links");
	nr_warnings += check_totals(case_, fabric, lanes_of, "narrow_pcie", "PCIe lanes");
	if (nr_warnings > 0)
		hb_advise_step(
			case_,
			"Compare the dump with 'nvidia-smi topo -m' or 'ppu-smi topo -m' on that "
			"host, and check that no NCCL_TOPO_FILE overrides it.");
	else
		hb_point_at(case_, HB_WEIGHT_NOTE, "topology",
			    place_in(fabric, fabric->devices.items[0].line),
			    "topology: %zu devices with %" PRId64 " links each, and %" PRId64
			    " network ports.",
			    fabric->devices.nr, links_of(fabric, 0), fabric->nr_nics);
}

static void check_graphs(struct hb_case *case_, const struct hb_fabric *fabric)
{
	const struct hb_fabric_graph *shown = fabric->graphs.items;
	bool is_slow = false;

	HB_EACH(graph, &fabric->graphs) {
		if (!is_slow && graph->nr_channels > 0 && graph->nr_devices > 1 &&
		    !hb_is_direct_path(hb_evidence_text(case_->evidence, graph->inner_path))) {
			shown = graph;
			is_slow = !hb_is_linkless_host(case_->evidence);
		}
	}
	hb_point_at(case_, is_slow ? HB_WEIGHT_WARNING : HB_WEIGHT_NOTE,
		    is_slow ? "slow_path_inside_host" : "graph", place_in(fabric, shown->line),
		    "graph: %" PRId64 " channels, over %s inside the host%s and %s to the network.",
		    shown->nr_channels, hb_evidence_text(case_->evidence, shown->inner_path),
		    is_slow ? " (PCIe, not NVLink or ICN)" : "",
		    hb_evidence_text(case_->evidence, shown->outer_path));
}

void hb_check_fabrics(struct hb_case *case_)
{
	HB_EACH(fabric, &case_->evidence->fabrics) {
		if (fabric->devices.nr > 0)
			check_topology(case_, fabric);
		if (fabric->graphs.nr > 0)
			check_graphs(case_, fabric);
	}
}
