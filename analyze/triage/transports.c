/* Whether traffic takes the fast way: the devices' own links inside a host, and RDMA between. */
#include "analyze/triage/case.h"

struct survey {
	struct hb_route_use routes[HB_NR_ROUTES];
	bool uses_gpu_direct;
	struct hb_route_use over_roce;
	int64_t nr_over_infiniband;
	hb_ranks roce_ranks;
	const struct hb_transport *off_links; /* whose graph goes over PCIe */
	int64_t nr_hosts;		      /* at least */
	bool is_one_host;		      /* for sure */
};

bool hb_is_direct_path(const char *path)
{
	return hb_matches_any(
		(const char *[]){ "LOC", "NVL", "NVB", "C2C", "ICN", "ICR", "", NULL }, path);
}

static void add_use(struct hb_route_use *total, const struct hb_route_use *use)
{
	if (total->count == 0)
		total->place = use->place;
	total->count += use->count;
}

static void count_hosts(const struct hb_case *case_, struct survey *survey)
{
	hb_name first = HB_NO_NAME;
	int64_t nr_with_host = 0;
	bool has_second = false;

	HB_EACH_PROCESS(process, case_) {
		hb_name host = case_->evidence->processes.items[process].host;

		first = first ? first : host;
		has_second |= host && host != first;
		nr_with_host += host && case_->standings[process].seat != HB_UNKNOWN;
	}
	survey->is_one_host =
		!has_second && survey->nr_hosts <= 1 &&
		(survey->nr_hosts == 1 || (nr_with_host > 0 && nr_with_host == case_->nr_ranks));
	survey->nr_hosts = hb_max(survey->nr_hosts, has_second ? 2 : 1);
}

static void take_survey(struct hb_case *case_, struct survey *survey)
{
	HB_EACH(transport, &case_->evidence->transports) {
		const struct hb_standing *standing = &case_->standings[transport->process];

		if (!standing->is_present)
			continue;
		for (int route = 0; route < HB_NR_ROUTES; route++)
			add_use(&survey->routes[route], &transport->routes[route]);
		add_use(&survey->over_roce, &transport->over_roce);
		survey->nr_over_infiniband += transport->over_infiniband.count;
		survey->uses_gpu_direct |= transport->uses_gpu_direct;
		survey->nr_hosts = hb_max(survey->nr_hosts, transport->nr_hosts);
		if (transport->over_roce.count > 0 && standing->seat != HB_UNKNOWN)
			HB_CASE_PUSH(case_, &survey->roce_ranks, standing->seat);
		if (!survey->off_links &&
		    !hb_is_direct_path(hb_evidence_text(case_->evidence, transport->inner_path)))
			survey->off_links = transport;
	}
	count_hosts(case_, survey);
}

const struct hb_transport *hb_odd_port_of(const struct hb_case *case_, uint32_t process)
{
	const struct hb_transport *own = NULL;
	int64_t balance = 0;

	HB_EACH(transport, &case_->evidence->transports) {
		balance += transport->over_infiniband.count - transport->over_roce.count;
		if (transport->process == process && transport->over_roce.count > 0)
			own = transport;
	}
	return balance > 0 ? own : NULL;
}

static void list_routes(struct hb_case *case_, const struct survey *survey)
{
	static const char *const names[HB_NR_ROUTES] = { "P2P", "SHM", "NET/IB", "NET/Socket",
							 "a network plugin" };
	struct hb_place place = { 0 };
	const char *text = "";

	for (int route = 0; route < HB_NR_ROUTES; route++) {
		if (survey->routes[route].count == 0)
			continue;
		text = hb_keep(case_, "%s%s%" PRId64 " over %s", text, *text ? ", " : "",
			       survey->routes[route].count, names[route]);
		place = place.line ? place : survey->routes[route].place;
	}
	if (*text)
		hb_point_at(case_, HB_WEIGHT_NOTE, "transport", place, "connections: %s.", text);
}

/* Ranks that can be compared should have found as many channels. */
static void check_channels(struct hb_case *case_)
{
	const struct hb_transport *fewest = NULL;
	int64_t most = 0;

	HB_EACH(transport, &case_->evidence->transports) {
		if (transport->nr_channels <= 0 || !case_->standings[transport->process].is_present)
			continue;
		most = hb_max(most, transport->nr_channels);
		if (!fewest || transport->nr_channels < fewest->nr_channels)
			fewest = transport;
	}
	if (fewest && fewest->nr_channels < most)
		hb_point_at(case_, HB_WEIGHT_NOTE, "channels", fewest->channels_place,
			    "%s has %" PRId64 " channels, where another process has %" PRId64 ".",
			    hb_title_of(case_, fewest->process).text, fewest->nr_channels, most);
}

static void check_inside(struct hb_case *case_, const struct survey *survey)
{
	const struct hb_route_use *shm = &survey->routes[HB_ROUTE_SHM];

	for (int route = HB_ROUTE_RDMA; route < HB_NR_ROUTES && survey->is_one_host; route++) {
		if (survey->routes[route].count > 0)
			hb_point_at(case_, HB_WEIGHT_WARNING, "network_inside_host",
				    survey->routes[route].place,
				    "ranks on one host talk through the network. Check "
				    "NCCL_P2P_DISABLE and "
				    "NCCL_SHM_DISABLE, and that they share one container.");
	}
	if (hb_is_linkless_host(case_->evidence) || (shm->count == 0 && !survey->off_links))
		return;
	if (shm->count > 0)
		hb_point_at(case_, HB_WEIGHT_WARNING, "slow_path_inside_host", shm->place,
			    "traffic inside a host goes through shared memory (SHM), not NVLink or "
			    "ICN. That "
			    "is a fault only if the host has such links.");
	else
		hb_point_at(case_, HB_WEIGHT_WARNING, "slow_path_inside_host",
			    survey->off_links->inner_path_place,
			    "traffic inside a host goes over PCIe (%s), not NVLink or ICN. That is "
			    "a fault "
			    "only if the host has such links.",
			    hb_evidence_text(case_->evidence, survey->off_links->inner_path));
	if (case_->evidence->fabrics.nr == 0)
		hb_advise_step(case_, "To see the host's links, set NCCL_TOPO_DUMP_FILE and "
				      "NCCL_GRAPH_DUMP_FILE, "
				      "or run 'nvidia-smi topo -m' or 'ppu-smi topo -m' there.");
}

/* "No device found" and "Using network Socket" are harmless on one host. */
static void check_between(struct hb_case *case_, struct survey *survey)
{
	const struct hb_route_use *sockets = &survey->routes[HB_ROUTE_SOCKET];
	const struct hb_route_use *rdma = &survey->routes[HB_ROUTE_RDMA];
	const struct hb_clue *choice = case_->first[HB_SIGN_USES_SOCKETS];
	const struct hb_clue *reason = case_->first[HB_SIGN_NO_RDMA];

	if (survey->is_one_host)
		return;
	if (sockets->count > 0 || (choice && survey->nr_hosts > 1)) {
		hb_point_at(case_, HB_WEIGHT_WARNING, "socket_fallback",
			    sockets->count ? sockets->place : choice->place,
			    "traffic between hosts goes over TCP sockets, not RDMA.");
		if (reason)
			hb_cite(case_, HB_WEIGHT_WARNING, "no_rdma", reason,
				"%s had no RDMA device to use.",
				hb_title_of(case_, reason->process).text);
		hb_advise_step(
			case_,
			"Check that 'ibv_devinfo' works where the job runs (a container needs "
			"/dev/infiniband and libibverbs), and that NCCL_IB_DISABLE is not set.");
	}
	if (survey->over_roce.count > 0 && survey->nr_over_infiniband > 0) {
		hb_point_at(case_, HB_WEIGHT_WARNING, "mixed_link_layers", survey->over_roce.place,
			    "%" PRId64 " connections (%s) use RoCE ports, and %" PRId64
			    " use InfiniBand.",
			    survey->over_roce.count,
			    survey->roce_ranks.nr ? hb_ranks_text(&survey->roce_ranks).text
						  : "ranks unknown",
			    survey->nr_over_infiniband);
		hb_advise_step(case_, "Keep to the ports of one fabric with NCCL_IB_HCA.");
	}
	if (rdma->count > 0 && !survey->uses_gpu_direct)
		hb_point_at(case_, HB_WEIGHT_NOTE, "no_gpu_direct", rdma->place,
			    "no connection uses GPUDirect RDMA (GDRDMA), so data passes through "
			    "host memory.");
}

void hb_check_transports(struct hb_case *case_)
{
	struct survey survey = { 0 };

	take_survey(case_, &survey);
	check_between(case_, &survey);
	check_inside(case_, &survey);
	list_routes(case_, &survey);
	check_channels(case_);
	free(survey.roce_ranks.items);
}
