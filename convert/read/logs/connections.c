/* NCCL's and PCCL's lines about how ranks are connected. */
#include "convert/read/logs/scan.h"

#define MAX_PORTS 64
#define LOCAL_PROTECTION_ERROR 4 /* IBV_WC_LOC_PROT_ERR */

static int transport_of(struct hb_log_scan *scan, const struct hb_message *message,
			struct hb_transport **out)
{
	uint32_t speaker;

	HB_TRY(hb_scan_speaker(scan, message, &speaker));

	uint64_t key = hb_scan_key(HB_KEY_TRANSPORT, speaker, 0);
	uint32_t at = hb_map_get(&scan->index, key);
	if (at == HB_NONE) {
		at = (uint32_t)scan->evidence->transports.nr;
		HB_TRY(HB_PUSH(&scan->evidence->transports,
			       (struct hb_transport){ .process = speaker }));
		HB_TRY(hb_map_put(&scan->index, key, at));
	}
	*out = &scan->evidence->transports.items[at];
	return 0;
}

static void count_use(const struct hb_log_scan *scan, struct hb_route_use *use)
{
	if (use->count++ == 0)
		use->place = hb_scan_place(scan);
}

static enum hb_route route_of(const char *via)
{
	if (!hb_starts_with(via, "NET/"))
		return hb_starts_with(via, "P2P/") ? HB_ROUTE_P2P : HB_ROUTE_SHM;
	if (hb_starts_with(via, "NET/Socket"))
		return HB_ROUTE_SOCKET;
	return hb_starts_with(via, "NET/IB") ? HB_ROUTE_RDMA : HB_ROUTE_PLUGIN;
}

int hb_read_connection(struct hb_log_scan *scan, struct hb_message *message)
{
	const char *via = message->text + strlen(" via ");
	enum hb_route route = route_of(via);
	struct hb_transport *transport;
	struct hb_captures found;

	HB_TRY(transport_of(scan, message, &transport));
	count_use(scan, &transport->routes[route]);
	transport->uses_gpu_direct |= strstr(via, "/GDRDMA") != NULL;
	if (route != HB_ROUTE_RDMA || !hb_form_match("NET/IB*/{code}", via, &found) ||
	    found.code < 0 || found.code >= MAX_PORTS)
		return 0;
	if (transport->infiniband_ports >> found.code & 1)
		count_use(scan, &transport->over_infiniband);
	if (!(transport->roce_ports >> found.code & 1))
		return 0;
	if (transport->over_roce.count == 0)
		transport->roce_port = found.code;
	count_use(scan, &transport->over_roce);
	return 0;
}

/* "Using [0]mlx5_0:1/IB [1]mlx5_1:1/RoCE [RO]; OOB ..." */
int hb_read_ports(struct hb_log_scan *scan, struct hb_message *message)
{
	struct hb_transport *transport;
	struct hb_captures port;

	HB_TRY(transport_of(scan, message, &transport));
	for (const char *at = message->values.end - 1;
	     hb_form_match("[{code}]{name}/", at, &port) && port.code >= 0 &&
	     port.code < MAX_PORTS;) {
		if (hb_starts_with(port.end, "RoCE"))
			transport->roce_ports |= UINT64_C(1) << port.code;
		else if (hb_starts_with(port.end, "IB"))
			transport->infiniband_ports |= UINT64_C(1) << port.code;
		at = port.end + strcspn(port.end, " ");
		at += strspn(at, " ");
	}
	return 0;
}

/* A communicator with one device a host has only the path "LOC", which tells nothing. */
int hb_read_graph_summary(struct hb_log_scan *scan, struct hb_message *message)
{
	struct hb_transport *transport;

	HB_TRY(transport_of(scan, message, &transport));
	if (transport->inner_path || message->values.code == 0 ||
	    hb_str_is(message->values.name, "LOC"))
		return 0;
	transport->inner_path_place = hb_scan_place(scan);
	return hb_scan_intern(scan, message->values.name, &transport->inner_path);
}

int hb_read_channel_count(struct hb_log_scan *scan, struct hb_message *message)
{
	struct hb_transport *transport;

	HB_TRY(transport_of(scan, message, &transport));
	if (transport->nr_channels == 0) {
		transport->nr_channels = message->values.code;
		transport->channels_place = hb_scan_place(scan);
	}
	return 0;
}

int hb_read_host_count(struct hb_log_scan *scan, struct hb_message *message)
{
	struct hb_transport *transport;

	HB_TRY(transport_of(scan, message, &transport));
	transport->nr_hosts = hb_max(transport->nr_hosts, message->values.code);
	return 0;
}

/* "... with error 12, ", "with status=12 " or "with status=IBV_WC_RETRY_EXC_ERR(12) " */
static int64_t status_of_transfer(const char *text)
{
	const char *with = strstr(text, " with ");
	struct hb_captures found;

	if (with && (hb_form_match(" with error {code}", with, &found) ||
		     hb_form_match(" with status={code}", with, &found) ||
		     hb_form_match(" with status={name}({code})", with, &found)))
		return found.code;
	return HB_UNKNOWN;
}

int hb_read_failed_transfer(struct hb_log_scan *scan, struct hb_message *message)
{
	uint32_t speaker;

	/* The peer's address can be empty. */
	if (hb_str_is(message->values.name, "with"))
		message->values.name.len = 0;
	message->values.code = status_of_transfer(message->text);
	HB_TRY(hb_scan_speaker(scan, message, &speaker));
	return hb_scan_add_clue(scan, message, speaker,
				message->values.code == LOCAL_PROTECTION_ERROR
					? HB_SIGN_RDMA_DENIED
					: HB_SIGN_RDMA_RETRY);
}
