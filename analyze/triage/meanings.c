/* What each sign, exit status and device error means, and what to do about it. */
#include "analyze/triage/case.h"

#define CHECK_PATH                                                                    \
	"Check the ports at both ends with 'ibstat', and the path between them with " \
	"'ib_write_bw'."
#define GET_CORE "For a stack, run again with 'ulimit -c unlimited' and PYTHONFAULTHANDLER=1."
#define FREE_MEMORY "Give the job more memory, or use fewer data loader workers or smaller batches."
#define REPLACE_DEVICE "Take the host out of service, and have the device reset or replaced."

static const struct hb_meaning meanings[HB_NR_SIGNS] = {
	[HB_SIGN_EXCEPTION] = { HB_BEARING_FAULT, HB_CLASS_USER, "exception", "raised an exception",
				"Start from the last frame of the traceback." },
	[HB_SIGN_CRASH] = { HB_BEARING_FAULT, HB_CLASS_USER, "crash", "crashed", GET_CORE },
	[HB_SIGN_DEVICE_MEMORY] = { HB_BEARING_FAULT, HB_CLASS_USER, "device_memory",
				    "ran out of device memory",
				    "Use smaller batches, and check that nothing else is on that "
				    "device." },
	[HB_SIGN_DEVICE_ERROR] = { HB_BEARING_FAULT, HB_CLASS_USER, "device_error",
				   "got an error from its device",
				   "To find the kernel at fault, run again with "
				   "CUDA_LAUNCH_BLOCKING=1." },
	[HB_SIGN_SHM_FULL] = { HB_BEARING_HOST_FAULT, HB_CLASS_INFRASTRUCTURE, "shm_full",
			       "found /dev/shm too small or full",
			       "Enlarge /dev/shm: --shm-size for Docker, or an emptyDir with "
			       "'medium: Memory' in Kubernetes." },
	[HB_SIGN_PORT_IN_USE] = { HB_BEARING_FAULT, HB_CLASS_USER, "port_in_use",
				  "could not listen on its port",
				  "Find what holds the port with 'ss -ltnp', often an earlier run; "
				  "end it, or choose another port." },
	[HB_SIGN_SHARED_DEVICE] = { HB_BEARING_FAULT, HB_CLASS_USER, "shared_device",
				    "shares its device with another rank",
				    "Choose each rank's device by LOCAL_RANK, and start no more "
				    "ranks than there are devices." },
	[HB_SIGN_BAD_ARGUMENTS] = { HB_BEARING_FAULT, HB_CLASS_USER, "bad_arguments",
				    "was started with bad arguments", "Correct the command line." },
	[HB_SIGN_NIC_ERROR] = { HB_BEARING_HOST_FAULT, HB_CLASS_INFRASTRUCTURE, "nic_error",
				"lost an RDMA port",
				"On that host, check the port with 'ibstat' and 'dmesg -T | grep "
				"mlx5', then its cable and switch." },
	[HB_SIGN_RDMA_DENIED] = { HB_BEARING_HOST_FAULT, HB_CLASS_INFRASTRUCTURE, "nic_error",
				  "had its own RDMA adapter refused access to memory",
				  "PCIe ACS or an IOMMU on that host often blocks GPUDirect. Look "
				  "for SrcValid+ in 'lspci -vvv | grep ACSCtl'; "
				  "NCCL_NET_GDR_LEVEL=0 tests it." },

	[HB_SIGN_RDMA_RETRY] = { HB_BEARING_WAIT, HB_CLASS_INFRASTRUCTURE, "network",
				 "had an RDMA transfer fail", CHECK_PATH },
	[HB_SIGN_TIMEOUT] = { HB_BEARING_WAIT, .cause = "timeout",
			      .what = "timed out waiting in a collective" },
	[HB_SIGN_REMOTE_TIMEOUT] = { HB_BEARING_WAIT, .cause = "timeout",
				     .what = "timed out waiting for a peer" },
	[HB_SIGN_INIT_TIMEOUT] = { HB_BEARING_WAIT, .cause = "init_timeout",
				   .what = "timed out waiting for others to connect" },
	[HB_SIGN_PEER_LOST] = { HB_BEARING_WAIT, .cause = "peer_lost",
				.what = "lost the connection to a peer" },
	[HB_SIGN_MISMATCH] = { HB_BEARING_WAIT, HB_CLASS_USER, "peer_mismatch",
			       "met a peer that was in another collective" },
	[HB_SIGN_LIBRARY_ERROR] = { HB_BEARING_WAIT, .cause = "library_error",
				    .what = "got an error from the collective library" },

	[HB_SIGN_DID_NOT_JOIN] = { HB_BEARING_ECHO, HB_CLASS_USER, "did_not_join",
				   "did not join a collective",
				   "Look for code that only some ranks run, and at what that rank "
				   "did last." },
	[HB_SIGN_NEVER_CONNECTED] = { HB_BEARING_ECHO, HB_CLASS_UNKNOWN, "never_connected",
				      "never connected at start-up",
				      "Check in that rank's own log whether it started, and that "
				      "it "
				      "can reach rank 0's port." },
	[HB_SIGN_FIRST_LOST] = { HB_BEARING_ECHO, HB_CLASS_UNKNOWN, "heartbeat_lost",
				 "was the first to stop sending heartbeats",
				 "Give that rank's own log too: the reason is not in these." },
	[HB_SIGN_LOST] = { HB_BEARING_ECHO, HB_CLASS_UNKNOWN, "heartbeat_lost",
			   "stopped sending heartbeats",
			   "Give that rank's own log too: the reason is not in these." },
	[HB_SIGN_STOPPED] = { HB_BEARING_ECHO, .cause = "stopped",
			      .what = "was stopped by its launcher" },
	[HB_SIGN_INTERRUPTED] = { HB_BEARING_ECHO, .cause = "interrupted",
				  .what = "was interrupted" },

	[HB_SIGN_STOPS_ALL] = { HB_BEARING_ECHO, .cause = "worker_failed",
				.what = "stopped all workers after one failed" },
	[HB_SIGN_WORKER_FAILED] = { HB_BEARING_ECHO, .cause = "worker_failed",
				    .what = "reported that a worker failed" },
	[HB_SIGN_AGENT_ERROR] = { HB_BEARING_ECHO, HB_CLASS_PLATFORM, "agent_error",
				  "itself failed",
				  "The fault is in the launcher or its host, not in the workers' "
				  "code: start from its traceback." },
	[HB_SIGN_RENDEZVOUS] = { HB_BEARING_ECHO, HB_CLASS_INFRASTRUCTURE, "rendezvous",
				 "could not reach the other hosts' agents",
				 "Check that every host is up and reaches the rendezvous address, "
				 "and that --nnodes is right." },
	[HB_SIGN_OUTSIDE_SIGNAL] = { HB_BEARING_ECHO, HB_CLASS_INFRASTRUCTURE, "outside_signal",
				     "got a signal from outside",
				     "Find the sender: a scheduler, a user, or for SIGHUP a closed "
				     "terminal. nohup does not shield torchrun; tmux or setsid "
				     "does." },
	[HB_SIGN_CANCELLED] = { HB_BEARING_ECHO, HB_CLASS_INFRASTRUCTURE, "outside_signal",
				"was cancelled through Slurm", "'sacct -j JOB' tells by whom." },
	[HB_SIGN_TIME_LIMIT] = { HB_BEARING_ECHO, HB_CLASS_INFRASTRUCTURE, "time_limit",
				 "reached Slurm's time limit",
				 "If the job was still making progress, ask for more time." },
	[HB_SIGN_HOST_LOST] = { HB_BEARING_HOST_FAULT, HB_CLASS_INFRASTRUCTURE, "host_lost",
				"went down, as Slurm saw it",
				"Read that host's last kernel log with 'journalctl -k -b -1'." },
	[HB_SIGN_MEMORY_LIMIT] = { HB_BEARING_ECHO, HB_CLASS_USER, "oom_kill",
				   "had a process killed at Slurm's memory limit", FREE_MEMORY },

	[HB_SIGN_SWITCH_XID] = { HB_BEARING_HOST_FAULT, HB_CLASS_INFRASTRUCTURE, "device_fault",
				 "had a fatal NVSwitch error", REPLACE_DEVICE },
	[HB_SIGN_DEVICE_LOST] = { HB_BEARING_HOST_FAULT, HB_CLASS_INFRASTRUCTURE, "device_lost",
				  "lost a device from the bus", REPLACE_DEVICE },
	[HB_SIGN_OOM_KILL] = { HB_BEARING_FAULT, HB_CLASS_USER, "oom_kill",
			       "was killed by the kernel: the host ran out of memory",
			       FREE_MEMORY },
	[HB_SIGN_CGROUP_OOM_KILL] = { HB_BEARING_FAULT, HB_CLASS_USER, "oom_kill",
				      "was killed by the kernel at its cgroup's memory limit",
				      FREE_MEMORY },
	[HB_SIGN_SEGFAULT] = { HB_BEARING_FAULT, HB_CLASS_USER, "segfault",
			       "had a segmentation fault", GET_CORE },
	[HB_SIGN_HUNG_TASK] = { HB_BEARING_FAULT, HB_CLASS_INFRASTRUCTURE, "hung_task",
				"was blocked in the kernel",
				"Look at the driver or file system in its call trace. Such a task "
				"cannot be killed; the host may need a reboot." },
	[HB_SIGN_PCIE_FATAL] = { HB_BEARING_HOST_FAULT, HB_CLASS_INFRASTRUCTURE, "pcie_error",
				 "had an uncorrected PCIe error",
				 "'lspci -tv' shows what is below that port; check its seating and "
				 "power." },
	[HB_SIGN_PCIE_CORRECTED] = { HB_BEARING_NONE, .cause = "pcie_corrected",
				     .what = "had a PCIe error that was corrected" },
	[HB_SIGN_LINK_DOWN] = { HB_BEARING_HOST_FAULT, HB_CLASS_INFRASTRUCTURE, "nic_error",
				"had a network link go down", CHECK_PATH },
	[HB_SIGN_NIC_FAULT] = { HB_BEARING_HOST_FAULT, HB_CLASS_INFRASTRUCTURE, "nic_error",
				"had a network adapter fail", CHECK_PATH },
};

static const struct hb_meaning program_fault = {
	HB_BEARING_FAULT, HB_CLASS_USER, "device_error",
	"made its device fault, mostly a program's bug",
	"To find the kernel at fault, run again with CUDA_LAUNCH_BLOCKING=1 or compute-sanitizer."
};
static const struct hb_meaning memory_fault = { HB_BEARING_HOST_FAULT, HB_CLASS_INFRASTRUCTURE,
						"device_fault", "had a device memory error",
						REPLACE_DEVICE };
static const struct hb_meaning link_fault = { HB_BEARING_HOST_FAULT, HB_CLASS_INFRASTRUCTURE,
					      "device_fault", "had a link between devices fail",
					      REPLACE_DEVICE };
static const struct hb_meaning firmware_fault = { HB_BEARING_HOST_FAULT, HB_CLASS_INFRASTRUCTURE,
						  "device_fault",
						  "had a device's firmware stop answering",
						  REPLACE_DEVICE };
static const struct hb_meaning killed_kernel = { HB_BEARING_FAULT, HB_CLASS_UNKNOWN, "device_error",
						 "had a kernel aborted on its device", NULL };
static const struct hb_meaning unknown_fault = { HB_BEARING_NONE, HB_CLASS_UNKNOWN, "device_event",
						 "had its device's driver report an error", NULL };

/* NVIDIA's Xids and the PPU's are numbered apart. */
static const struct {
	enum hb_sign sign;
	int64_t first;
	int64_t last;
	const struct hb_meaning *meaning;
} device_errors[] = {
	{ HB_SIGN_XID, 13, 13, &program_fault },
	{ HB_SIGN_XID, 31, 31, &program_fault },
	{ HB_SIGN_XID, 43, 43, &program_fault },
	{ HB_SIGN_XID, 48, 48, &memory_fault },
	{ HB_SIGN_XID, 64, 64, &memory_fault },
	{ HB_SIGN_XID, 74, 74, &link_fault },
	{ HB_SIGN_XID, 79, 79, &meanings[HB_SIGN_DEVICE_LOST] },
	{ HB_SIGN_XID, 94, 95, &memory_fault },
	{ HB_SIGN_XID, 119, 120, &firmware_fault },
	{ HB_SIGN_PPU_ERROR, 4224, 4227, &link_fault },
	{ HB_SIGN_PPU_ERROR, 4480, 4481, &link_fault },
	{ HB_SIGN_PPU_ERROR, 4997, 4997, &memory_fault },
	{ HB_SIGN_PPU_ERROR, 5005, 5005, &memory_fault },
	{ HB_SIGN_PPU_ERROR, 16256, 16256, &killed_kernel },
	{ HB_SIGN_PPU_ERROR, 16257, 16257, &meanings[HB_SIGN_DEVICE_LOST] },
	{ HB_SIGN_PPU_ERROR, 16258, 16258, &killed_kernel },
};

const struct hb_meaning *hb_meaning_of(enum hb_sign sign)
{
	return &meanings[sign];
}

struct hb_meaning hb_meaning_of_exit(struct hb_case *case_, int64_t code)
{
	struct hb_meaning meaning = { HB_BEARING_FAULT, HB_CLASS_USER, "exit",
				      "exited with an error", NULL };

	if (code == HB_UNKNOWN)
		return meaning;
	if (code >= 0) {
		meaning.what = hb_keep(case_, "exited with status %" PRId64, code);
		return meaning;
	}
	meaning.what = hb_keep(case_, "was killed by %s", hb_signal_name(-code).text);
	if (code == -HB_SIGKILL && case_->first[HB_SIGN_MEMORY_LIMIT]) {
		meaning.cause = "oom_kill";
		meaning.what = "was killed by SIGKILL, and Slurm saw its memory limit hit";
		meaning.advice = FREE_MEMORY;
	} else if (code == -HB_SIGKILL || code == -HB_SIGTERM) {
		meaning.cause = "killed";
	} else {
		meaning.cause = code == -HB_SIGSEGV   ? "segfault"
				: code == -HB_SIGABRT ? "abort"
						      : "crash";
		meaning.advice = GET_CORE;
	}
	return meaning;
}

static struct hb_meaning meaning_of_device_error(const struct hb_clue *event)
{
	for (size_t i = 0; i < HB_COUNT(device_errors); i++) {
		if (device_errors[i].sign == event->sign && event->code >= device_errors[i].first &&
		    event->code <= device_errors[i].last)
			return *device_errors[i].meaning;
	}
	return strstr(event->quote, "uncorrected ECC") ? memory_fault : unknown_fault;
}

struct hb_meaning hb_meaning_of_event(struct hb_case *case_, const struct hb_clue *event,
				      bool *is_of_process)
{
	const char *name = hb_evidence_text(case_->evidence, event->name);
	const char *module = hb_evidence_text(case_->evidence, event->module);
	bool is_numbered = event->sign == HB_SIGN_XID || event->sign == HB_SIGN_PPU_ERROR;
	struct hb_meaning meaning =
		is_numbered ? meaning_of_device_error(event) : meanings[event->sign];

	*is_of_process = meaning.bearing == HB_BEARING_FAULT;
	if (event->code != HB_UNKNOWN)
		meaning.what = hb_keep(case_, "%s (Xid %" PRId64 "%s%s)", meaning.what, event->code,
				       *name ? " on " : "", name);
	else if (*name && !*is_of_process)
		meaning.what = hb_keep(case_, "%s (%s)", meaning.what, name);
	if (*module || event->waits_for_lock)
		meaning.what = hb_keep(case_, "%s%s%s%s", meaning.what,
				       event->waits_for_lock ? ", on a lock" : "",
				       *module ? " in " : "", module);
	return meaning;
}
