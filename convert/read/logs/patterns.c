/*
 * Every message that triage knows. A form (see form.h) may lie anywhere in a line, must begin with
 * plain text, and needs eight bytes of plain text in a row. Of rows whose longest plain text begins
 * alike, the first that fits is taken.
 */
#include "convert/read/logs/scan.h"

#define OWN(form_, sign_)                              \
	{                                              \
		.form = form_, .sign = HB_SIGN_##sign_ \
	}
#define OF(subject_, form_, sign_)                                                  \
	{                                                                           \
		.form = form_, .sign = HB_SIGN_##sign_, .subject = HB_OF_##subject_ \
	}
/* Nothing but a launcher's prefixes may stand before it. */
#define ALONE(subject_, form_, sign_)                                                \
	{                                                                            \
		.form = form_, .sign = HB_SIGN_##sign_, .subject = HB_OF_##subject_, \
		.read = hb_read_lone_sign                                            \
	}
#define READ(form_, reader)                             \
	{                                               \
		.form = form_, .read = hb_read_##reader \
	}
#define KERNEL(form_, sign_)                                                         \
	{                                                                            \
		.form = form_, .sign = HB_SIGN_##sign_, .read = hb_read_kernel_event \
	}

const struct hb_log_pattern hb_patterns[] = {
	/* Python, and devices */
	READ("Traceback (most recent call last):", traceback_start),
	READ("Exception ignored ", ignored_exception),
	OWN("KeyboardInterrupt$", INTERRUPTED),
	OWN("is killed by signal: Terminated", INTERRUPTED),
	OWN("Fatal Python error: Segmentation fault", CRASH),
	OWN("Fatal Python error: Bus error", CRASH),
	OWN("Fatal Python error: Illegal instruction", CRASH),
	OWN("Fatal Python error: Floating", CRASH),
	OWN("Caught signal 11 (Segmentation fault", CRASH),
	OWN("Error: CUDA out of memory", DEVICE_MEMORY),
	OWN("Error: NPU out of memory", DEVICE_MEMORY),
	OWN("CUDA error: out of memory", DEVICE_MEMORY),
	OWN(": CUDA error: ", DEVICE_ERROR),
	OWN(": can't open file '", BAD_ARGUMENTS),
	OWN(": error: unrecognized arguments", BAD_ARGUMENTS),
	OWN(": error: the following arguments are required", BAD_ARGUMENTS),
	OWN(": error: argument ", BAD_ARGUMENTS),
	OWN("name: EADDRINUSE", PORT_IN_USE),
	OWN("Error: *Address already in use", PORT_IN_USE),
	ALONE(PEER, "Rank {rank} completed$", FINISHED),
	ALONE(PEER, "rank {rank} completed$", FINISHED),
	ALONE(PEER, "Rank {rank} finished$", FINISHED),
	ALONE(PEER, "rank {rank} finished$", FINISHED),

	/* NCCL and PCCL */
	{ .form = ": opCount ", .read = hb_read_collective, .is_frequent = true },
	READ("- Init START", communicator),
	READ("- Init COMPLETE", communicator),
	READ("- Destroy COMPLETE", communicator),
	READ("- Abort COMPLETE", communicator),
	READ(" via P2P/", connection),
	READ(" via SHM", connection),
	READ(" via NET/", connection),
	READ(" via direct shared memory", connection),
	READ("NET/IB : Using [", ports),
	READ(", nChannels {code}, *, type {name}/", graph_summary),
	READ("INFO {code} coll channels, ", channel_count),
	READ(" nNodes {code} localRanks ", host_count),
	OWN("Bootstrap : Using ", NONE),
	OWN("Bootstrap: Using ", NONE),
	OWN("NET/IB : No device found", NO_RDMA),
	OWN("Failed to open libibverbs", NO_RDMA),
	OWN("CCL_IB_DISABLE set by environment to 1", NO_RDMA),
	OWN("Using network Socket", USES_SOCKETS),
	READ("NET/IB*Got completion from peer {name}", failed_transfer),
	READ("NET/IB*Got completion with error {code}", failed_transfer),
	OWN("NET/IB*Got async event : port error", NIC_ERROR),
	OWN("NET/IB*Got async error event: port error", NIC_ERROR),
	OWN("NET/IB*Got non-fatal async event: port error", NIC_ERROR),
	OWN("NET/IB*async fatal event", NIC_ERROR),
	OWN("Connection closed by remote peer {name}", PEER_LOST),
	OWN("Call to recv from {name}*failed", PEER_LOST),
	OWN("socketStartConnect: Connect to {name}*failed", PEER_LOST),
	OWN("failed to extend /dev/shm/", SHM_FULL),
	OWN("Error while creating shared memory segment", SHM_FULL),
	OWN("posix_fallocate failed", SHM_FULL),
	OWN("WARN Cuda failure*out of memory", DEVICE_MEMORY),
	OWN("WARN Cuda failure", DEVICE_ERROR),
	OWN("Duplicate GPU detected", SHARED_DEVICE),
	READ("RAS kernel begins at {code} may hang in polling, ", monitor_report),
	READ("RAS no pending work(s) completed over *, completed {code}", monitor_report),
	OWN("RAS trigger debugging dump by monitor", TOLD_TO_DUMP),

	/* PyTorch's process groups */
	READ("caught collective operation timeout: Work", work_timeout),
	OWN("caught collective operation timeout", TIMEOUT),
	READ("ast enqueued NCCL work: {code}", progress),
	READ("ast enqueued HCCL work: {code}", progress),
	READ("ast enqueued work: {code}", progress),
	READ("] finished collective #{_}, but didn't join collective #{code}", desync),
	READ("] didn't join collective #{code}", desync),
	READ("Detected mismatch between collectives on ranks. Rank {rank} is running collective: ",
	     fingerprints),
	READ(" failed to pass monitoredBarrier", barrier_absentees),
	OWN("reached monitoredBarrier, but received errors", TIMEOUT),
	OWN("is setting up NCCL communicator and retr", INIT_TIMEOUT),
	OWN("Timed out waiting {code}ms for ", TIMEOUT),
	OWN("Connection closed by peer [{name}]", PEER_LOST),
	OWN("Read error [{name}]", PEER_LOST),
	OWN("gloo/transport/*Connection reset by peer", PEER_LOST),
	OWN("gloo/transport/*Broken pipe", PEER_LOST),
	OWN("Application timeout caused pair closure", TIMEOUT),
	OWN("Gloo connectFullMesh failed", INIT_TIMEOUT),
	OWN("op.preamble.length <= op.nbytes", MISMATCH),
	OWN("Received data size doesn't match expected size", MISMATCH),
	OWN("communicator was aborted", PEER_LOST),
	OWN("remote process exited", PEER_LOST),
	OWN("DistNetworkError: ", PEER_LOST),
	OWN("DistStoreError: ", INIT_TIMEOUT),
	OWN("Error: Socket Timeout", INIT_TIMEOUT),
	OWN("DistBackendError: ", LIBRARY_ERROR),
	OWN("Error: NCCL error", LIBRARY_ERROR),
	OWN("Error: NCCL Error", LIBRARY_ERROR),
	OWN("HCCL function error", LIBRARY_ERROR),

	/* HCCL and CANN */
	OWN("(PID:{pid}, Device:{_}, RankID:{rank})", NONE),
	OWN("SetupAgent rankNum[{_}], rank[{rank}]*server[{host}%", NONE),
	OWN("listen on ip[*] and specific port[{code}] fail", PORT_IN_USE),
	OWN("topo exchange server get socket timeout", INIT_TIMEOUT),
	OWN("wait socket establish timeout", INIT_TIMEOUT),
	OWN("EI0006: ", INIT_TIMEOUT),
	OWN("EI0002: [PID: {pid}]*remote rank: [{code}]", REMOTE_TIMEOUT),
	OWN("EI0002: ", REMOTE_TIMEOUT),
	OWN("cqe err status[{code}]*ip:[{name}]", RDMA_RETRY),
	OF(PEER, "rank [{host}/{local}] status[LOST] by rank", LOST),
	READ("connected rankinfo[LINE {_}]: ", connected_ranks),
	READ("HcclCommInitRootInfo failed*rankNum[{code}], rank[{rank}]", failed_init),

	/* MindSpore and msrun */
	READ("Status record: ", status_record),
	OWN("This node {name} rank id: {rank}", NONE),
	OWN("Use the compilation cache and execute the backend actions only", CACHE_LOADED),
	OF(PEER, "The new node: *, rank id: {rank}, *hostname: {host},", NONE),
	OF(PEER, "worker {rank} is the first one timed out", FIRST_LOST),
	OF(PEER, "The node: {rank} is timed out", LOST),
	READ("Time out nodes are [", lost_nodes),
	OWN("The total number of timed out node is ", PEER_LOST),
	OWN("Topology build timed out$", INIT_TIMEOUT),
	OF(WORKER, "Start worker process with rank id:{rank}", NONE),
	OF(WORKER, "Worker process {pid} exit with exception. Error code: {code}", EXIT),
	OF(WORKER, "Worker process {pid} exit with exception", EXIT),
	OF(LAUNCHER, "exits with exception, kill all other workers", STOPS_ALL),
	OF(LAUNCHER, "Distributed job exited with exception", WORKER_FAILED),
	OF(LAUNCHER, "msrun process received SIGINT", OUTSIDE_SIGNAL),
	OF(LAUNCHER, "All workers successfully exit", JOB_FINISHED),

	/* TorchElastic, and other launchers of PyTorch */
	READ("Failures:$", summary_start),
	READ("Root Cause (first observed failure)", summary_start),
	READ("failed (exitcode: {code}) local_rank: {local} (pid: {pid})", agent_verdict),
	READ("Sending process {pid} closing signal ", agent_stop),
	READ("Closing process {pid} via signal ", agent_stop),
	READ("Unable to shutdown process {pid} via ", agent_stop),
	READ("process {local} terminated with signal {name}", signal_exit),
	OF(WORKER, "process {local} terminated with exit code {code}", EXIT),
	OF(LAUNCHER, "Setting OMP_NUM_THREADS environment variable for each process", NONE),
	OF(LAUNCHER, "ChildFailedError:", WORKER_FAILED),
	OF(LAUNCHER, "ProcessExitedException: ", WORKER_FAILED),
	OF(LAUNCHER, "CalledProcessError: Command*torchrun", WORKER_FAILED),
	OF(LAUNCHER, "Received {code} death signal", OUTSIDE_SIGNAL),
	OF(LAUNCHER, "Received Signals.*death signal", OUTSIDE_SIGNAL),
	OF(LAUNCHER, "SignalException: Process {_} got signal: {code}", OUTSIDE_SIGNAL),
	OF(LAUNCHER, "RendezvousTimeoutError", RENDEZVOUS),
	OF(LAUNCHER, "RendezvousConnectionError", RENDEZVOUS),
	OF(LAUNCHER, "RendezvousClosedError", RENDEZVOUS),
	OF(LAUNCHER, "worker group successfully finished", JOB_FINISHED),

	/* Slurm */
	OF(LAUNCHER, "CANCELLED AT * DUE TO TIME LIMIT", TIME_LIMIT),
	OF(LAUNCHER, "CANCELLED AT * DUE TO NODE FAILURE", HOST_LOST),
	OF(LAUNCHER, "CANCELLED AT {_}-", CANCELLED),
	OF(LAUNCHER, "error: Node failure on {name}", HOST_LOST),
	OF(LAUNCHER, "Detected {_} oom-kill event", MEMORY_LIMIT),
	OF(LAUNCHER, "Detected {_} oom_kill event", MEMORY_LIMIT),
	READ("srun: error: {host}: task {rank}: ", task_exit),

	/* The kernel */
	KERNEL("NVRM: Xid (PCI:{name}): {code}, pid={pid}", XID),
	KERNEL("NVRM: Xid (PCI:{name}): {code}", XID),
	KERNEL("SXid (PCI:{name}): {code}, Fatal", SWITCH_XID),
	KERNEL("NVRM: The NVIDIA GPU {name}$", DEVICE_LOST),
	KERNEL("NVRM: GPU {name}: GPU has fallen off the bus", DEVICE_LOST),
	{ .form = "[alixpu]", .sign = HB_SIGN_PPU_ERROR, .read = hb_read_ppu_line },
	KERNEL("Memory cgroup out of memory: Killed process {pid} ({name}", CGROUP_OOM_KILL),
	KERNEL("Out of memory: Killed process {pid} ({name}", OOM_KILL),
	KERNEL("Out of memory: Kill process {pid} ({name}", OOM_KILL),
	KERNEL("[{pid}]: segfault at ", SEGFAULT),
	KERNEL("[{pid}] general protection", SEGFAULT),
	KERNEL(":{pid} blocked for more than {code} seconds", HUNG_TASK),
	KERNEL(" state:D *pid:{pid}", HUNG_TASK),
	KERNEL(" {name}: PCIe Bus Error: severity=Uncorrect", PCIE_FATAL),
	KERNEL(" {name}: PCIe Bus Error: severity=Correct", PCIE_CORRECTED),
	KERNEL(" {name}: AER: Uncorrect", PCIE_FATAL),
	KERNEL(" {name}: AER: Multiple Uncorrect", PCIE_FATAL),
	KERNEL("mlx5_core {name}*Link down", LINK_DOWN),
	KERNEL("mlx5_core {name}*Link DOWN", LINK_DOWN),
	KERNEL("mlx5_core {name}*Cable unplugged", LINK_DOWN),
	KERNEL("mlx5_core {name}*TX timeout", NIC_FAULT),
	KERNEL("mlx5_core {name}*Fatal error", NIC_FAULT),
	KERNEL("mlx5_core {name}*health compromised", NIC_FAULT),
	KERNEL("NETDEV WATCHDOG: {name}", NIC_FAULT),
	{ 0 },
};
