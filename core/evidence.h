/*
 * What a job's logs say, whoever printed them, with no blame attached. Each table grows with the
 * job's processes, and none with the length of their logs.
 */
#pragma once
#include "core/error.h"
#include "core/names.h"
#include "core/stamp.h"

/* What a line shows. Many wordings share one sign. */
enum hb_sign {
	HB_SIGN_NONE, /* the line tells only who a process is */

	/* A process's own trouble. */
	HB_SIGN_EXCEPTION,
	HB_SIGN_CRASH,
	HB_SIGN_DEVICE_MEMORY,
	HB_SIGN_DEVICE_ERROR,
	HB_SIGN_SHM_FULL,
	HB_SIGN_PORT_IN_USE,
	HB_SIGN_SHARED_DEVICE,
	HB_SIGN_BAD_ARGUMENTS,
	HB_SIGN_NIC_ERROR,
	HB_SIGN_RDMA_DENIED,

	/* Trouble with another process. */
	HB_SIGN_RDMA_RETRY,	/* name: the peer; code: the status of the transfer */
	HB_SIGN_TIMEOUT,	/* code: the wait in milliseconds */
	HB_SIGN_REMOTE_TIMEOUT, /* code: the rank in its group that it waited for */
	HB_SIGN_INIT_TIMEOUT,
	HB_SIGN_PEER_LOST, /* name: the peer */
	HB_SIGN_MISMATCH,
	HB_SIGN_LIBRARY_ERROR,

	/* What others say of a process. */
	HB_SIGN_DID_NOT_JOIN,
	HB_SIGN_NEVER_CONNECTED,
	HB_SIGN_FIRST_LOST,
	HB_SIGN_LOST,
	HB_SIGN_EXIT, /* code: the status, or a negated signal */
	HB_SIGN_STOPPED,
	HB_SIGN_ROOT_CAUSE,

	/* Launchers and schedulers. */
	HB_SIGN_STOPS_ALL,
	HB_SIGN_WORKER_FAILED,
	HB_SIGN_AGENT_ERROR,
	HB_SIGN_RENDEZVOUS,
	HB_SIGN_OUTSIDE_SIGNAL, /* code: the signal */
	HB_SIGN_CANCELLED,
	HB_SIGN_TIME_LIMIT,
	HB_SIGN_HOST_LOST, /* name: the host */
	HB_SIGN_MEMORY_LIMIT,
	HB_SIGN_JOB_FINISHED,

	/* No trouble in itself. */
	HB_SIGN_INTERRUPTED,
	HB_SIGN_FINISHED,
	HB_SIGN_TOLD_TO_DUMP,
	HB_SIGN_NO_RDMA,
	HB_SIGN_USES_SOCKETS,
	HB_SIGN_CACHE_LOADED,

	/* From a kernel, and from here on only those. name: a device, or a task */
	HB_SIGN_XID, /* code: its number */
	HB_SIGN_SWITCH_XID,
	HB_SIGN_PPU_ERROR,
	HB_SIGN_DEVICE_LOST,
	HB_SIGN_OOM_KILL,
	HB_SIGN_CGROUP_OOM_KILL,
	HB_SIGN_SEGFAULT,
	HB_SIGN_HUNG_TASK,
	HB_SIGN_PCIE_FATAL,
	HB_SIGN_PCIE_CORRECTED,
	HB_SIGN_LINK_DOWN,
	HB_SIGN_NIC_FAULT,
	HB_NR_SIGNS
};

/* Lines count from 1. Line 0 is nowhere. */
struct hb_place {
	uint32_t file;
	int64_t line;
};

struct hb_log_file {
	hb_name path;
	hb_name host; /* of a kernel log that tells it */
	struct hb_stamp first_time;
	int64_t nr_lines;
	bool is_kernel;
	bool is_understood;
};

/* One agent's folder, or one stream in a file: what local ranks count within. */
struct hb_scope {
	hb_name tree;	   /* "RUN/attempt_0", for a folder */
	int64_t rank_hint; /* from a file's name or a task's number, or HB_UNKNOWN */
	int64_t last_attempt;
	bool has_launcher;
	bool has_summary;
};

/* Any part may be HB_UNKNOWN or HB_NO_NAME. With none known, it stands for unattributed lines. */
struct hb_process {
	hb_name host;
	int64_t pid;
	int64_t rank; /* global */
	int64_t local_rank;
	int64_t attempt; /* torchrun's; always known once reading is over */
	int64_t init_ns; /* MindSpore's, which tells equal pids apart; or 0 */
	uint32_t scope;
	uint32_t file;
	hb_name tree; /* the scope that a launcher says its files are in */
	bool is_launcher;
	bool is_task;	     /* of srun: a worker, or a launcher */
	bool is_worker;	     /* surely, and not a worker's child */
	bool prefixes_lines; /* with its rank, so bare lines beside them may be another's */
};

/* The first line with this sign from one process and file; of exceptions, the last. */
struct hb_clue {
	enum hb_sign sign;
	uint32_t process; /* HB_NONE for the kernel's */
	struct hb_place place;
	struct hb_stamp time;
	int64_t count;
	int64_t code; /* or HB_UNKNOWN */
	hb_name name;
	char *quote;
	char *traceback;  /* or NULL */
	bool is_uncaught; /* else a traceback may have been printed and survived */

	/* A kernel's clue is a burst of like lines. */
	struct hb_stamp last_time;
	hb_name host;
	int64_t pid;
	hb_name module; /* where a task crashed or blocked */
	bool waits_for_lock;
};

#define HB_NR_KEPT_CALLS 64

struct hb_logged_call {
	int64_t size;	  /* or HB_UNKNOWN */
	int64_t line;	  /* in the member's file */
	uint32_t history; /* a hash of this call and all before it */
	hb_name op;
	int32_t type; /* of the elements, or -1 */
};

/* One process's part in one communicator, as one source tells it. */
struct hb_membership {
	enum hb_source {
		HB_SOURCE_LIBRARY,  /* NCCL's and PCCL's own lines */
		HB_SOURCE_MONITOR,  /* PCCL's state monitor */
		HB_SOURCE_TIMEOUT,  /* PyTorch's watchdog: the call that timed out */
		HB_SOURCE_PROGRESS, /* PyTorch's watchdog: calls enqueued and completed */
		HB_SOURCE_CHECK,    /* PyTorch's comparison of each call across ranks */
	} source;
	enum hb_stage {
		HB_STAGE_UNKNOWN,
		HB_STAGE_STARTING,
		HB_STAGE_READY,
		HB_STAGE_ABORTED,
		HB_STAGE_DESTROYED,
	} stage;
	uint32_t process;
	uint64_t group; /* a hash of the communicator's id; 0 if it has none */
	int64_t rank;	/* within the communicator */
	int64_t nr_ranks;
	int64_t bus_id;	       /* domain, bus, device and function, as NCCL packs them */
	struct hb_place place; /* of its last change of stage, or its report */
	bool is_hearsay;       /* the process is a peer that speaks of it */
	bool is_split;
	bool is_waiting;
	int64_t nr_calls;
	uint32_t history; /* of the last */
	int64_t op_count; /* the library's own, which lost lines do not disturb */
	HB_VEC(struct hb_logged_call) calls; /* a ring of the last few */
};

enum hb_route {
	HB_ROUTE_P2P,
	HB_ROUTE_SHM,
	HB_ROUTE_RDMA,
	HB_ROUTE_SOCKET,
	HB_ROUTE_PLUGIN,
	HB_NR_ROUTES
};

/* How one process is connected to the others. */
struct hb_transport {
	uint32_t process;
	struct hb_route_use {
		struct hb_place place;
		int64_t count;
	} routes[HB_NR_ROUTES];
	bool uses_gpu_direct;
	uint64_t roce_ports; /* bit n is the library's device n */
	uint64_t infiniband_ports;
	struct hb_route_use over_roce;
	struct hb_route_use over_infiniband;
	int64_t roce_port; /* the first that it used */
	int64_t nr_channels;
	struct hb_place channels_place;
	int64_t nr_hosts;
	hb_name inner_path; /* "NVL", "ICN", "PIX" */
	struct hb_place inner_path_place;
};

struct hb_status_phase {
	hb_name name;
	int64_t graph; /* or HB_UNKNOWN */
	int depth;
	bool is_step; /* runs the graph, and does not prepare it */
	int64_t count;
	int64_t total_ns;      /* or HB_UNKNOWN */
	struct hb_place place; /* of its first start */
};

struct hb_phase_run {
	hb_name name;
	int64_t graph;
	uint64_t thread;  /* pthread_self() */
	int64_t start_ns; /* as in an HB_STAMP_DATED, or HB_UNKNOWN */
	int64_t end_ns;
	struct hb_place place;
	bool is_announced; /* by "begin", which a "start" may repeat */
};

/* The status records of one MindSpore process. */
struct hb_lifetime {
	uint32_t process;
	uint64_t main_thread;
	struct hb_place first_place;
	struct hb_place init_place;
	struct hb_place exit_place;
	struct hb_place last_place; /* of a phase */
	int64_t init_ns;
	int64_t exit_ns;
	int64_t nr_records;
	hb_name last_ended;
	HB_VEC(struct hb_status_phase) phases; /* in order of first start */
	HB_VEC(struct hb_phase_run) open;      /* outermost first */
	HB_VEC(struct hb_phase_run) runs;      /* only with keeps_runs */
};

/* A library's dump of one host's topology, or of the graphs that it chose. */
struct hb_fabric {
	uint32_t file;
	int64_t nr_nics;
	HB_VEC(struct hb_fabric_device {
		int64_t bus_id;
		int64_t number;
		int64_t nr_pcie_lanes;
		int64_t line;
	})
	devices;
	HB_VEC(struct hb_fabric_link {
		uint32_t device;
		int64_t target_bus_id;
		int64_t count;
		int64_t line;
	})
	links;
	HB_VEC(struct hb_fabric_graph {
		hb_name inner_path;
		hb_name outer_path;
		int64_t nr_channels;
		int64_t nr_devices; /* in a channel */
		int64_t line;
	})
	graphs;
};

/* Whose lines were seen, and so whose settings apply. */
enum hb_dialect {
	HB_DIALECT_NCCL = 1,
	HB_DIALECT_PCCL = 2,
	HB_DIALECT_CANN = 4,
	HB_DIALECT_MINDSPORE = 8,
};

/* Start zeroed. */
struct hb_evidence {
	bool keeps_runs; /* of every phase, for drawing; memory then grows with the logs */
	struct hb_names names;
	HB_VEC(struct hb_log_file) files;
	HB_VEC(struct hb_scope) scopes;
	HB_VEC(struct hb_process) processes;
	HB_VEC(struct hb_clue) clues; /* by process, then place; the kernel's last */
	HB_VEC(struct hb_membership) members;
	HB_VEC(struct hb_transport) transports;
	HB_VEC(struct hb_lifetime) lifetimes; /* at most one a process */
	HB_VEC(struct hb_fabric) fabrics;
	unsigned dialects;
	int64_t last_attempt;
	bool has_torn_calls;
	bool mixes_runs; /* two workers claim one rank */
	int64_t nr_bytes;
	struct hb_warnings warnings;
};

void hb_evidence_free(struct hb_evidence *evidence);
void hb_lifetime_free(struct hb_lifetime *lifetime);
void hb_fabric_free(struct hb_fabric *fabric);

static inline const char *hb_evidence_text(const struct hb_evidence *evidence, hb_name name)
{
	return hb_names_text(&evidence->names, name);
}

static inline const char *hb_evidence_path(const struct hb_evidence *evidence, uint32_t file)
{
	return hb_evidence_text(evidence, evidence->files.items[file].path);
}

static inline bool hb_phase_is_step(const char *name)
{
	return hb_starts_with(name, "run ") || hb_starts_with(name, "load input") ||
	       hb_starts_with(name, "launch graph");
}

/* Call @number, counted from 1, or NULL if it is not among those kept. */
static inline const struct hb_logged_call *hb_member_call(const struct hb_membership *member,
							  int64_t number)
{
	int64_t nr_kept = (int64_t)member->calls.nr;

	if (number > member->nr_calls || number <= member->nr_calls - nr_kept || number < 1)
		return NULL;
	return &member->calls.items[(number - 1) % nr_kept];
}

/* "0000:9b:00.0" or "0000:9b:00", packed as 0x9b000. Anything else gives HB_UNKNOWN. */
int64_t hb_bus_id_parse(const char *text);
