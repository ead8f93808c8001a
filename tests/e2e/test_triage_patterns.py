"""One line for each row of the pattern table. A new row needs a line here."""

import re

import pytest
from harness import ROOT
from planted_logs import call, communicator, write
from verdicts import triage

FINGERPRINT = "is running collective: CollectiveFingerPrint(SequenceNumber=3, OpType="
SLURM = "slurmstepd: error: *** JOB 7 ON node-a CANCELLED AT 2026-03-10T10:00:00"
MLX = "mlx5_core 0000:12:00.0"
UP = "[9000.000001] "

# By the cause that a log of only this line is given. The harmless ones are tested with their jobs.
LINES = {
    "exception": ['Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 1'],
    "crash": [
        *(
            f"Fatal Python error: {what}"
            for what in (
                "Segmentation fault",
                "Bus error",
                "Illegal instruction",
                "Floating-point exception",
            )
        ),
        "[node-a:77 :0:77] Caught signal 11 (Segmentation fault: address not mapped)",
    ],
    "device_memory": [
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
        "RuntimeError: NPU out of memory. Tried to allocate 2.00 GiB",
        "RuntimeError: CUDA error: out of memory",
        "a:1:2 [0] alloc.h:1 NCCL WARN Cuda failure 2 'out of memory'",
    ],
    "device_error": [
        "RuntimeError: CUDA error: an illegal memory access was encountered",
        "a:1:2 [0] init.cc:1 NCCL WARN Cuda failure 'invalid device ordinal'",
        UP + "NVRM: Xid (PCI:0000:38:00): 31, pid=29, name=python, Ch 00000008",
        UP + "[alixpu] IH: XID 16256, pid 29",
    ],
    "bad_arguments": [
        "python: can't open file '/job/trian.py': [Errno 2] No such file or directory",
        "torchrun: error: unrecognized arguments: --nproc",
        "torchrun: error: the following arguments are required: training_script",
        "train.py: error: argument --lr: invalid float value: 'x'",
    ],
    "port_in_use": [
        "torch.distributed.DistNetworkError: The server socket has failed to listen. "
        "name: EADDRINUSE",
        "RuntimeError: The server socket has failed to bind (errno: 98 - Address already in use).",
        "socket type[1], listen on ip[192.0.2.1] and specific port[16666] fail. Please check",
    ],
    "shm_full": [
        "Error: failed to extend /dev/shm/nccl-WU88OE to 9637892 bytes",
        "Error while creating shared memory segment /dev/shm/nccl-WU88OE (size 9637888)",
        "Call to posix_fallocate failed : No space left on device",
    ],
    "shared_device": ["Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 1b000"],
    "nic_error": [
        "NET/IB : Got async event : port error",
        "NET/IB : mlx5_0:1 Got async error event: port error",
        "NET/IB : mlx5_0:1 Got non-fatal async event: port error",
        "NET/IB : mlx5_0:1 async fatal event: local catastrophic error",
        f"{UP}{MLX} ens1: TX timeout detected",
        f"{UP}{MLX}: poll_health:971:(pid 0): Fatal error 1 detected",
        f"{UP}{MLX}: device's health compromised - reached miss count",
        UP + "NETDEV WATCHDOG: ens1 (mlx5_core): transmit queue 3 timed out",
    ],
    "network": [
        "NET/IB: Got completion from peer 192.0.2.2<33092> with status=12 opcode=0",
        "NET/IB : Got completion with error 12, opcode 1, len 0, vendor err 129",
        "cqe err status[12], time:[2024-03-28 10:25:48], ip:[192.0.2.9]",
    ],
    "peer_lost": [
        "socketProgress: Connection closed by remote peer node-b<57557>",
        "Call to recv from 192.0.2.2<5> failed : Connection reset by peer",
        "socketStartConnect: Connect to 192.0.2.2<5> failed : Connection refused",
        "Connection closed by peer [192.0.2.2]:5021",
        "Read error [192.0.2.2]:39133: Connection reset by peer",
        "[gloo/transport/tcp/pair.cc:1] writev [192.0.2.2]:1: Connection reset by peer",
        "[gloo/transport/tcp/pair.cc:1] writev [192.0.2.2]:1: Broken pipe",
        "RuntimeError: NCCL communicator was aborted on rank 1.",
        "remote process exited or there was a network error, NCCL version 2.21.5",
        "torch.distributed.DistNetworkError: Connection reset by peer",
        "The total number of timed out node is 1. Timed out node list is: [3]",
    ],
    "timeout": [
        "Watchdog caught collective operation timeout: WorkHCCL(SeqNum=2, "
        "OpType=ALLREDUCE, Timeout(ms)=8)",
        "Watchdog caught collective operation timeout: NCCL operation timed out",
        "Timeout at NCCL work: 216, last enqueued NCCL work: 220, last completed NCCL work: 215.",
        "Timeout at HCCL work: 216, last enqueued HCCL work: 220, last completed HCCL work: 215.",
        "PG status: last enqueued work: 220, last completed work: 215",
        "Rank 1 successfully reached monitoredBarrier, but received errors while waiting",
        "Timed out waiting 6000ms for send operation to complete",
        "Application timeout caused pair closure",
        "EI0002: [PID: 2969] The wait execution times out. Reason: no record from remote "
        "rank: [24].",
        "EI0002: The wait execution of the Notify register times out. remote rank: [unknown]",
        "RAS kernel begins at 41 may hang in polling, comm 0x1, rank 3, nranks 16, commhash 9f",
        "RAS no pending work(s) completed over 300.02 seconds, comm 0x1, rank 3, nranks "
        "16, commhash 9f, channel 0, enqueued 42, completed 41",
    ],
    "init_timeout": [
        "[4] is setting up NCCL communicator and retreiving ncclUniqueId from [0]",
        "Gloo connectFullMesh failed with timed out connecting",
        "torch.distributed.DistStoreError: wait timeout after 600000ms",
        "RuntimeError: Socket Timeout",
        "topo exchange server get socket timeout! timeout[120 s]",
        "wait socket establish timeout, role[1] rank[12] timeout[120]",
        "EI0006: Getting socket times out.",
        "RuntimeError: Topology build timed out.",
    ],
    "mismatch": [
        "op.preamble.length <= op.nbytes. 1024 vs 512",
        "Received data size doesn't match expected size.",
        f"Detected mismatch between collectives on ranks. Rank 1 {FINGERPRINT}A), but "
        f"Rank 0 {FINGERPRINT}B).",
    ],
    "library_error": [
        "torch.distributed.DistBackendError: invalid usage",
        "RuntimeError: NCCL Error 2: unhandled system error",
        "RuntimeError: create: HCCL function error: HcclCommInitRootInfo, error code is 9",
        "RuntimeError: NCCL error in: ProcessGroupNCCL.cpp:825",
        "HcclCommInitRootInfo failed, return[0x5], rankNum[8], rank[0], rootInfo",
    ],
    "did_not_join": [
        "[1, 4] finished collective #2, but didn't join collective #3",
        "[1] didn't join collective #1",
        "[Rank 0]: Ranks 2, 3 failed to pass monitoredBarrier in 4000 ms",
    ],
    "never_connected": ["connected rankinfo[LINE 0]: [0000000000000000],[0000000000000002];"],
    "init_incomplete": [communicator(0, 2, "Init START")],
    "heartbeat_lost": [
        "rank [192.0.2.5/2] status[LOST] by rank [192.0.2.6/0]",
        "Timed out node list is: [3], worker 3 is the first one timed out, please check its log.",
        "The node: 3 is timed out. It may exit with exception",
        "Time out nodes are ['3']",
    ],
    "exit": [
        "Worker process 4124 exit with exception.",
        "failed (exitcode: 1) local_rank: 5 (pid: 2630) of binary: /usr/bin/python",
        "ProcessExitedException: process 1 terminated with exit code 3",
    ],
    "killed": [
        "Worker process 4124 exit with exception. Error code: -9.",
        "ProcessExitedException: process 1 terminated with signal SIGKILL",
        "srun: error: node-a: task 3: Killed",
        "Root Cause (first observed failure):\n  exitcode  : 137 (pid: 5)",
        "Failures:\n  exitcode  : -9 (pid: 5)",
    ],
    "worker_failed": [
        "There's worker exits with exception, kill all other workers.",
        "RuntimeError: Distributed job exited with exception. Please check logs",
        "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ",
        "subprocess.CalledProcessError: Command '['torchrun', 'a.py']' returned non-zero "
        "exit status 1.",
        "Sending process 2631 closing signal SIGTERM",
        "Closing process 2631 via signal SIGTERM",
        "Unable to shutdown process 2631 via 15, forcefully exiting via 9",
    ],
    "outside_signal": [
        "KeyboardInterrupt",
        "RuntimeError: DataLoader worker (pid 7) is killed by signal: Terminated.",
        "msrun process received SIGINT (Ctrl+C), terminating all workers.",
        "Received 15 death signal, shutting down workers",
        "Received Signals.SIGTERM death signal, shutting down workers",
        "SignalException: Process 2606 got signal: 1",
        f"{SLURM} DUE TO PREEMPTION ***",
    ],
    "rendezvous": [f"Rendezvous{what}Error" for what in ("Timeout", "Connection", "Closed")],
    "time_limit": [f"{SLURM} DUE TO TIME LIMIT ***"],
    "host_lost": [
        f"{SLURM} DUE TO NODE FAILURE, SEE SLURMCTLD LOG ***",
        "srun: error: Node failure on node-b",
    ],
    "oom_kill": [
        "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.0.",
        "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.",
        UP + "Memory cgroup out of memory: Killed process 59 (python) total-vm:9kB",
        UP + "Out of memory: Killed process 59 (python) total-vm:9kB",
        UP + "Out of memory: Kill process 59 (python) score 900 or sacrifice child",
    ],
    "device_fault": [
        UP + "NVRM: Xid (PCI:0000:9b:00): 48, An uncorrectable double bit error",
        UP + "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30",
        UP + "[alixpu] Error: uncorrected ECC error detected",
    ],
    "device_lost": [
        UP + "NVRM: The NVIDIA GPU 0000:b3:00.0",
        UP + "NVRM: GPU 0000:b3:00.0: GPU has fallen off the bus.",
        UP + "[alixpu] Xid (PCI:0000:08:00): 16257",
    ],
    "segfault": [
        UP + "python[2536]: segfault at 7f79 ip 7f7c sp 7f7c error 4 in libc.so.6[7f7c+d3]",
        UP + "traps: python[2536] general protection fault ip:7f7c sp:7f7c error:0",
    ],
    "hung_task": [
        UP + "INFO: task python:3780 blocked for more than 120 seconds.",
        UP + "task:python3.11      state:D stack:    0 pid:15277 ppid: 15257",
    ],
    "pcie_error": [
        UP + "pcieport 0000:00:02.0: PCIe Bus Error: severity=Uncorrectable (Fatal), type=x",
        UP + "pcieport 0000:00:02.0: AER: Uncorrected (Fatal) error received: id=0010",
        UP
        + "pcieport 0000:00:02.0: AER: Multiple Uncorrectable (Non-Fatal) error message received",
    ],
    "none": [
        call(2),
        *(communicator(0, 2, f"{stage} COMPLETE") for stage in ("Init", "Destroy", "Abort")),
        *(
            f"0[0] -> 1[1] via {how}"
            for how in ("P2P/IPC", "SHM/direct", "NET/IB/0", "direct shared memory")
        ),
        "NET/IB : Using [0]mlx5_0:1/IB",
        "Pattern 4, crossNic 0, nChannels 12, bw 20.0/20.0, type NVL/PIX, sameChannels 1",
        "NCCL INFO 24 coll channels, 0 nvls channels",
        "comm 0x1 rank 0 nRanks 2 nNodes 1 localRanks 2 localRank 0",
        "Status record: system exit.",
        "All workers successfully exit!",
        "[default] worker group successfully finished. Waiting 300 seconds",
        UP + "pcieport 0000:00:02.0: PCIe Bus Error: severity=Correctable, type=Data Link Layer",
        *(f"{UP}{MLX}: {what}" for what in ("Link down", "Port: 1 Link DOWN", "Cable unplugged")),
        UP + "NVRM: Xid (PCI:0000:9b:00): 63, Row Remapper: New row marked for remapping",
        UP + "[alixpu] IH ring initialised",
    ],
    "unknown": [
        "Exception ignored in: <function f>\nTraceback (most recent call last):\n  "
        "File\nKeyError: 1",
        *(f"{rank} 3 {word}" for rank in ("Rank", "rank") for word in ("completed", "finished")),
        "a:1:2 [0] NCCL INFO Bootstrap : Using eth0:192.0.2.1<0>",
        "a:1:2 [0] NCCL INFO Bootstrap: Using eth0:192.0.2.1<0>",
        "NET/IB : No device found.",
        "Failed to open libibverbs.so[.1]",
        "NCCL_IB_DISABLE set by environment to 1.",
        "Using network Socket",
        "RAS trigger debugging dump by monitor commHash 9f3a seq 42",
        "(PID:2969, Device:0, RankID:101) ERR00100",
        "SetupAgent rankNum[8], rank[0], rootInfo x, server[192.0.2.1%eth0], logicDevId[0]",
        "Topology build timed out., retry(1/1200).\nThis node 3 rank id: 3",
        "Use the compilation cache and execute the backend actions only.",
        "The new node: 3(role: MS_WORKER), rank id: 3, device id: 3, hostname: node-a, "
        "ip: 192.0.2.1",
        "Start worker process with rank id:3, log file:worker_3.log.",
        "Setting OMP_NUM_THREADS environment variable for each process to be 1",
    ],
}


@pytest.mark.parametrize("cause", LINES)
def test_what_each_line_means(tmp_path, cause):
    meanings = {line: triage(write(tmp_path / "log", line))["cause"] for line in LINES[cause]}
    assert meanings == dict.fromkeys(LINES[cause], cause)


def test_every_row_has_a_line():
    source = (ROOT / "convert/read/logs/patterns.c").read_text()
    table = re.sub(r'"\s+"', "", source[source.index("hb_patterns[]") :])
    forms = re.findall(r'"([^"\n]+)"', table)
    text = "\n".join(line for lines in LINES.values() for line in lines)

    def as_regex(form):
        parts = re.split(r"(\{\w+\}|\*|\$)", form)
        return "".join(
            re.escape(p) if i % 2 == 0 else r"\.?$" if p == "$" else ".*"
            for i, p in enumerate(parts)
        )

    assert len(forms) > 100
    assert [form for form in forms if not re.search(as_regex(form), text, re.MULTILINE)] == []
