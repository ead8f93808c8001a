"""Public logs, against the answers that are listed with them."""

import pytest
from harness import SAMPLES, needs_samples
from verdicts import triage

LOGS = SAMPLES / "logs"
pytestmark = needs_samples

# The verdict; each culprit's rank, host and pid; the warnings; and words that the answer has.
ANSWERS = {
    "nccl-socket-fallback": ("healthy", [], ["socket_fallback", "no_rdma"], ["P2P", "NET/Socket"]),
    "nccl-ib-retry-hang": (
        "hung",
        [(10, "node-b", 31641)],
        ["mixed_link_layers"],
        ["device 6, a RoCE", "GDRDMA", "time limit"],
    ),
    "nccl-nvlink-degraded": (
        "healthy",
        [],
        ["uneven_links"],
        ["Device 0 has 1 link", "12 back", "2 channels", "has 24"],
    ),
    "nccl-one-host-torn-lines": ("healthy", [], ["slow_path_inside_host"], ["over SHM"]),
    "nccl-ib-port-error": (
        "failed",
        [(None, "node48", None)],
        [],
        ["8 processes", "on node51", "peer is node48"],
    ),
    "nccl-ib-unreachable": ("failed", [], [], ["could not reach 192.0.2.2"]),
    "nccl-shm-full": ("failed", [(None, "pod-a", 202016)], [], ["/dev/shm"]),
    "pccl-topo": (
        "healthy",
        [],
        [],
        ["8 devices with 8 links each, and 5", "ICN inside the host and PIX"],
    ),
    "pg-desync-report": ("hung", [(1, None, None)], [], ["collective #3"]),
    "pg-size-mismatch": ("hung", [(0, None, None)], [], ["alone timed out"]),
    "elastic-sigkill": ("failed", [(0, "node-a", 14750)], [], ["SIGKILL"]),
    "elastic-tie": (
        "failed",
        [(6, "localhost", 160924), (7, "localhost", 160925)],
        [],
        ["cannot tell"],
    ),
    "elastic-sighup": ("failed", [], [], ["SIGHUP from outside"]),
    "msrun-worker-lost": ("failed", [(3, None, None)], [], ["heartbeats"]),
    "mindspore-status-clean": ("healthy", [], [], ["ran to its end"]),
    "hccl-port-in-use": ("failed", [(None, None, 2717288)], [], ["port 16666"]),
    "hccl-ei0002": ("hung", [], [], ["Rank 101", "rank 24 of its group"]),
    "hccl-init-missing-rank": ("failed", [(7, None, None)], [], ["never connected"]),
    "dmesg-aer-xid79": ("failed", [], ["pcie_corrected"], ["Xid 79 on 0000:02:00", "0000:00:02.0"]),
    "dmesg-xid-forms": (
        "failed",
        [(None, None, 2536443), (None, None, 2924364)],
        [],
        ["Xid 119 on 0000:9b:00), 5 times", "Xid 13 on 0000:38:00", "libnccl"],
    ),
    "dmesg-oom-cgroup": ("failed", [(None, None, 59249)], [], ["cgroup's memory limit"]),
    "dmesg-hung-task": ("hung", [(None, None, 15277)], [], ["on a lock in nvidia_uvm"]),
    "journal-mlx5-benign": ("healthy", [], [], ["no failure"]),
    "made-exception": ("failed", [(2, "localhost", 24804)], [], ["ValueError"]),
    "made-sigkill": ("failed", [(2, "localhost", 25829)], [], ["SIGKILL"]),
    "made-stall-misblamed": ("hung", [(1, "localhost", 24974)], [], ["launcher gives rank 0"]),
}


@pytest.mark.parametrize("case", ANSWERS)
def test_listed_answer(case):
    verdict, culprits, warnings, words = ANSWERS[case]
    report = triage(LOGS / case)
    named = [(party["rank"], party["host"], party["pid"]) for party in report["culprits"]]
    assert (report["verdict"], named, report.warnings) == (verdict, culprits, warnings)
    said = " ".join([report["summary"], report.advice, *(f["text"] for f in report["findings"])])
    assert [word for word in words if word not in said] == []


@pytest.mark.parametrize("part", ["console.log", "logs"])
@pytest.mark.parametrize("case", [case for case in ANSWERS if case.startswith("made-")])
def test_console_or_tree_alone(case, part):
    assert triage(LOGS / case / part).culprit["rank"] == ANSWERS[case][1][0][0]


def test_healthy_half_of_the_degraded_pair():
    case = LOGS / "nccl-nvlink-degraded"
    report = triage(case / "healthy.log", case / "topo-healthy.xml")
    assert (report.answer, report.warnings) == (("healthy", []), [])
