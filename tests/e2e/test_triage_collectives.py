"""NCCL, PCCL, the watchdog and topology dumps, with the fault planted."""

import pytest
from planted_logs import call, communicator, host_of, init, nccl, pccl, pid_of, watchdog, write
from verdicts import triage

TIME_LIMIT = (
    "slurmstepd: error: *** JOB 7 ON node-0 CANCELLED AT 2026-03-10T10:00:00 DUE TO TIME LIMIT ***"
)


def calls(nr_ranks, nr_calls, odd=lambda rank, number: {}):
    """@odd gives a call's arguments, or None to leave it out."""
    each = [
        (rank, odd(rank, number)) for number in range(1, nr_calls + 1) for rank in range(nr_ranks)
    ]
    return [nccl(rank, call(nr_ranks, **how)) for rank, how in each if how is not None]


def destroys(ranks, nr_ranks):
    return [nccl(rank, communicator(rank, nr_ranks, "Destroy COMPLETE")) for rank in ranks]


def test_a_healthy_job(tmp_path):
    report = triage(write(tmp_path / "job.log", init(8), calls(8, 100), destroys(range(8), 8)))
    assert (report.answer, report.warnings, report["next_steps"]) == (("healthy", []), [], [])


@pytest.mark.parametrize(
    "ending, cause",
    [([], "did_not_join"), ([TIME_LIMIT], "did_not_join"), (destroys([6], 8), "left_early")],
)
def test_a_rank_that_falls_behind(tmp_path, ending, cause):
    lines = calls(8, 100, lambda rank, number: None if rank == 6 and number > 97 else {})
    report = triage(write(tmp_path / "job.log", init(8), lines, ending))
    assert report.answer == ("hung", [(6, cause)])
    assert (report.culprit["host"], len(report["victims"])) == ("node-1", 7)
    assert "collective #98" in report["summary"]


def test_a_running_job_is_spread_out(tmp_path):
    lines = calls(4, 9, lambda rank, number: None if number > 6 + rank else {})
    assert triage(write(tmp_path / "job.log", init(4), lines)).answer == ("healthy", [])


def test_a_running_job_that_meets_its_time_limit(tmp_path):
    lines = calls(4, 9, lambda rank, number: None if number > 6 + rank else {})
    report = triage(write(tmp_path / "job.log", init(4), lines, TIME_LIMIT))
    assert (report.answer, report["cause"]) == (("failed", []), "time_limit")


@pytest.mark.parametrize(
    "line",
    [
        nccl(1, "Cuda failure 'operation not supported'", "WARN"),
        nccl(1, "socketProgress: Connection closed by remote peer node-0<333>"),
        'sample 12: "RuntimeError: CUDA error: device-side assert"',
    ],
)
def test_an_error_that_the_job_outlived(tmp_path, line):
    end = destroys(range(4), 4)
    report = triage(write(tmp_path / "job.log", init(4), line, calls(4, 3), end))
    assert report.answer == ("healthy", [])
    assert report.finding("survived_error")["line"] == len(init(4)) + 1
    log = write(tmp_path / "job.log", init(4), calls(4, 3), line, end)
    assert triage(log)["verdict"] == "failed"


def test_a_rank_that_finished_some_step_has_not_ended(tmp_path):
    loaded = [f"loading data: rank {rank} finished" for rank in range(4)]
    assert triage(write(tmp_path / "job.log", init(4), loaded, watchdog(1))).answer == ("hung", [])


def test_a_dying_watchdog_repeats_itself_with_its_rank_in_a_subgroup(tmp_path):
    lines = [watchdog(rank) for rank in (0, 2)] + [watchdog(3).replace("[Rank 3]", "[Rank 1]")]
    repeat = "  what():  [PG 3 Rank 1] Process group watchdog thread terminated with exception: "
    log = write(tmp_path / "job.log", init(4), lines, repeat + lines[-1].split("] ", 1)[1])
    assert triage(log).answer == ("hung", [(1, "stalled")])


def test_being_behind_when_cancelled_is_no_verdict(tmp_path):
    lines = calls(4, 9, lambda rank, number: None if (rank, number) == (2, 9) else {})
    report = triage(
        write(tmp_path / "job.log", init(4), lines, TIME_LIMIT.replace("DUE TO TIME LIMIT", ""))
    )
    assert (report.answer, report["cause"]) == (("failed", []), "outside_signal")
    assert "Rank 2" in report.finding("did_not_join")["text"]


@pytest.mark.parametrize(
    "how, words",
    [
        ({"size": 2048}, "2048 elements"),
        ({"kind": 6}, "type 6"),
        ({"op": "Broadcast"}, "with Broadcast"),
    ],
)
def test_a_rank_that_makes_another_call(tmp_path, how, words):
    lines = init(4) + calls(4, 100, lambda rank, number: how if (rank, number) == (0, 90) else {})
    report = triage(write(tmp_path / "job.log", lines))
    assert report.answer == ("hung", [(0, "mismatch")])
    assert "#90" in report["summary"] and words in report["summary"]
    assert (
        report.finding("mismatch")["quote"]
        == lines[report.culprit["line"] - 1]
        == nccl(0, call(4, **how))
    )


def test_a_mismatch_older_than_the_calls_kept(tmp_path):
    lines = calls(3, 300, lambda rank, number: {"size": 1} if (rank, number) == (1, 5) else {})
    log = write(tmp_path / "job.log", init(3), lines, TIME_LIMIT)
    assert triage(log).answer == ("hung", [(1, "mismatch")])


def test_a_line_lost_long_ago_in_a_job_that_went_on(tmp_path):
    lines = calls(3, 300, lambda rank, n: None if (rank, n) == (1, 5) else {"size": n % 7})
    assert triage(write(tmp_path / "job.log", init(3), lines)).answer == ("healthy", [])


@pytest.mark.parametrize("nr_kept, is_lost", [(70, True), (125, True), (150, False)])
def test_a_torn_collective_line_blames_nobody(tmp_path, nr_kept, is_lost):
    lines = calls(3, 9)
    lines[-2:] = [lines[-2][:nr_kept] + lines[-1]]
    report = triage(write(tmp_path / "job.log", init(3), lines))
    assert report.answer == ("healthy", [])
    assert ["line 32" in warning for warning in report["warnings"]] == [True] * is_lost


def test_two_ranks_that_disagree_are_a_tie(tmp_path):
    report = triage(
        write(tmp_path / "job.log", init(2), calls(2, 1, lambda rank, _: {"size": 8 + rank}))
    )
    assert (report.answer, report["cause"]) == (("hung", []), "mismatch")


def test_lost_lines_and_sends_are_no_fault(tmp_path):
    def odd(rank, number):
        return None if (rank, number) == (2, 4) else {"size": number, "number": number}

    sends = [nccl(1, call(4, "Send"))] * 3
    assert triage(write(tmp_path / "job.log", init(4), calls(4, 9, odd), sends)).answer == (
        "healthy",
        [],
    )


def test_a_rank_held_up_in_a_subgroup_is_a_victim(tmp_path):
    """Ranks 0 and 1 wait in the world for 2 and 3; in their pair, 2 waits for 3."""
    pair = [nccl(rank, communicator(rank, 2, "Init COMPLETE", 2, rank - 2)) for rank in (2, 3)]
    world = calls(5, 3, lambda rank, number: None if rank in (2, 3) and number == 3 else {})
    log = write(tmp_path / "job.log", init(5), pair, world, nccl(2, call(2, group=2)))
    assert triage(log).answer == ("hung", [(3, "did_not_join")])


def test_ranks_of_subgroups_are_not_global(tmp_path):
    pairs = [
        nccl(rank, communicator(rank, 2, "Init COMPLETE", rank // 2, rank % 2)) for rank in range(4)
    ]
    report = triage(
        write(tmp_path / "job.log", pairs, nccl(3, "Cuda failure 'unknown error'", "WARN"))
    )
    assert (report.culprit["rank"], report.culprit["pid"]) == (None, pid_of(3))


@pytest.mark.parametrize(
    "started, completed, answer",
    [
        ([0, 1, 2, 3, 4, 6, 7], [], [(5, "never_connected")]),
        (range(8), [0, 1, 2, 3, 4, 6, 7], [(5, "init_incomplete")]),
        (range(8), [], []),
        (range(4), [], []),
    ],
)
def test_init_that_never_ends(tmp_path, started, completed, answer):
    lines = [pccl(rank, communicator(rank, 8, "Init START")) for rank in started]
    lines += [pccl(rank, communicator(rank, 8, "Init COMPLETE")) for rank in completed]
    assert triage(write(tmp_path / "job.log", lines)).answer == ("hung", answer)


def test_watchdogs_that_disagree(tmp_path):
    lines = [watchdog(rank, size=64 if rank == 3 else 32) for rank in range(4)]
    assert triage(write(tmp_path / "a.log", lines)).answer == ("hung", [(3, "mismatch")])
    lines = [watchdog(rank, op="ALLTOALL_BASE", size=64 if rank == 3 else 32) for rank in range(4)]
    assert triage(write(tmp_path / "b.log", lines)).answer == ("hung", [])


def test_one_watchdog_alone_names_nobody(tmp_path):
    report = triage(write(tmp_path / "job.log", watchdog(1)))
    assert report.answer == ("hung", [])
    assert "NCCL_DEBUG_SUBSYS" in report.advice


def test_progress_that_ranks_report_on_a_dump_signal(tmp_path):
    lines = [
        f"[rank{rank}]:[E310 09:50:00.1 a.cpp:1] [PG ID 0 PG GUID 0(default_pg) Rank "
        f"{rank}] Received a dump signal. "
        f"Last enqueued NCCL work: {215 if rank == 3 else 216}, last completed NCCL work: 215."
        for rank in range(4)
    ]
    assert triage(write(tmp_path / "job.log", watchdog(0), lines)).answer == (
        "hung",
        [(3, "did_not_join")],
    )


def test_a_desync_report_counts_within_its_group(tmp_path):
    timeout = watchdog(4).replace("[Rank 4]", "[PG 3 Rank 0]")
    report = triage(
        write(
            tmp_path / "job.log",
            timeout,
            "  [1] finished collective #2, but didn't join collective #3",
        )
    )
    assert report.answer == ("hung", [])
    assert "subgroup" in report.finding("did_not_join")["text"]


def monitor(rank):
    where = f"comm 0x55d1, rank {rank}, nranks 8, commhash de81, channel 0"
    return f"RAS kernel begins at 41 may hang in polling, {where}, time 1"


def test_pccls_monitor(tmp_path):
    ready = [
        pccl(rank, communicator(rank, 8, "Init COMPLETE").replace("commId 0x", "commHash "))
        for rank in range(8)
    ]
    dumps = "RAS trigger debugging dump by monitor commHash de81 seq 42"
    warnings = [pccl(rank, dumps if rank == 5 else monitor(rank), "WARN") for rank in range(8)]
    report = triage(write(tmp_path / "job.log", ready, warnings))
    assert report.answer == ("hung", [(5, "did_not_join")])
    assert (report.culprit["host"], report.culprit["pid"]) == ("node-1", pid_of(5))


@pytest.mark.parametrize(
    "waiting, answer", [([0, 1, 2, 3, 4, 6, 7], [(5, "did_not_join")]), (range(4), [])]
)
def test_pccls_dump_folder(tmp_path, waiting, answer):
    for rank in waiting:
        owner = f"rank-{rank}_hgmldev-0_{host_of(rank)}_pid-{pid_of(rank)}"
        name = f"pccl_state_monitor_dump_comm-de81_nranks-8_{owner}.txt"
        write(tmp_path / ".pccl" / "state_monitor_dump" / name, monitor(rank))
    report = triage(tmp_path)
    assert report.answer == ("hung", answer)
    assert [(party["rank"], party["host"]) for party in report["victims"]] == [
        (r, host_of(r)) for r in waiting
    ]
    assert "PCCL_STATE_MONITOR_LEVEL=2" in report.advice


def test_many_hosts_cannot_reach_one(tmp_path):
    error = "NET/IB : Got completion from peer node-9<33092> with error 12, opcode 0, len 0"
    report = triage(write(tmp_path / "job.log", [nccl(rank, error, "WARN") for rank in (0, 4)]))
    assert (report.culprit["host"], report.culprit["rank"]) == ("node-9", None)


@pytest.mark.parametrize("status", ["error 4,", "status=4", "status=IBV_WC_LOC_PROT_ERR(4)"])
def test_protection_error_is_the_reporters_own(tmp_path, status):
    error = "NET/IB : Got completion from peer {}<33092> with {} opcode 0, len 0"
    lines = [
        nccl(0, error.format(host_of(4), "error 11,"), "WARN"),
        nccl(4, error.format(host_of(0), status), "WARN"),
    ]
    report = triage(write(tmp_path / "job.log", lines))
    assert (report.culprit["host"], report.culprit["cause"]) == (host_of(4), "nic_error")
    assert "ACS" in report.advice


@pytest.mark.parametrize(
    "peer, status, words",
    [("", 12, "could not reach a peer"), ("node-9<33092>", 5, "fail with status 5")],
)
def test_failed_transfers_that_name_no_host(tmp_path, peer, status, words):
    error = f"NET/IB : Got completion from peer {peer} with error {status}, opcode 0, len 0"
    report = triage(write(tmp_path / "job.log", [nccl(rank, error, "WARN") for rank in (0, 4)]))
    assert report["culprits"] == [] and words in report["summary"]


def topology(links, lanes=lambda device: 16):
    """@links gives the count from one of four devices to another."""
    lines = ['<?xml version="1.0"?>', '<system version="1"><cpu>']
    for device in range(4):
        lines += [
            f'<pci busid="0000:0{device}:00.0" link_width="{lanes(device)}"><gpu dev="{device}">'
        ]
        counts = {peer: links(device, peer) for peer in range(4) if peer != device}
        lines += [
            f'<nvlink target="0000:0{peer}:00.0" count="{n}"/>' for peer, n in counts.items() if n
        ]
        lines += ["</gpu></pci>"]
    return [*lines, "</cpu></system>"]


@pytest.mark.parametrize(
    "nr_ranks, texts, warnings",
    [
        (4, ["NET/IB : No device found.", "Using network Socket", "via P2P/IPC"], []),
        (
            8,
            ["NET/IB : No device found.", "[send] via NET/Socket/0"],
            ["socket_fallback", "no_rdma"],
        ),
        (8, ["Using network Socket"], ["socket_fallback"]),
        (8, ["[send] via NET/IB/0/GDRDMA", "via P2P/CUMEM/read"], []),
        (8, ["[send] via NET/AWS Libfabric/0/GDRDMA"], []),
        (4, ["[send] via NET/IB/0/GDRDMA"], ["network_inside_host"]),
        (4, ["via SHM/direct/direct"], ["slow_path_inside_host"]),
        (
            4,
            ["Pattern 4, crossNic 0, nChannels 2, bw 20.0/20.0, type PHB/PIX, sameChannels 1"],
            ["slow_path_inside_host"],
        ),
        (4, ["Pattern 4, crossNic 0, nChannels 2, bw 20.0/20.0, type ICN/PIX, sameChannels 1"], []),
    ],
)
def test_transports(tmp_path, nr_ranks, texts, warnings):
    lines = [
        nccl(rank, f"Channel 00/0 : 0[0] -> 1[1] {t}" if "via" in t else t)
        for rank in range(nr_ranks)
        for t in texts
    ]
    report = triage(write(tmp_path / "job.log", init(nr_ranks), lines))
    assert (report.answer, report.warnings) == (("healthy", []), warnings)


def test_shared_memory_is_harmless_on_a_host_with_no_links(tmp_path):
    write(tmp_path / "job.log", init(4), nccl(0, "Channel 00 : 0[0] -> 1[1] via SHM/direct/direct"))
    write(tmp_path / "topo.xml", topology(lambda a, b: 0))
    assert triage(tmp_path).warnings == []


@pytest.mark.parametrize(
    "dump, texts",
    [
        (topology(lambda a, b: 2), []),
        (
            topology(lambda a, b: 1 if (a, b) == (2, 0) else 2),
            ["Device 2 has 1 link to device 0, which has 2 back."],
        ),
        (
            topology(lambda a, b: 0 if (a, b) == (2, 0) else 2),
            ["Device 2 has 0 links to device 0, which has 2 back."],
        ),
        (
            topology(lambda a, b: 0 if {a, b} == {1, 3} else 2),
            [f"Device {d} has 4 links, where others have 6." for d in (1, 3)],
        ),
        (
            topology(lambda a, b: 2, lambda device: 4 if device == 3 else 16),
            ["Device 3 has 4 PCIe lanes, where others have 16."],
        ),
        (
            [
                '<graphs><graph nchannels="1" typeintra="SYS" '
                'typeinter="PIX"><channel><gpu dev="0"/><gpu dev="1"/></channel></graph></graphs>'
            ],
            [
                "Graph: 1 channels, over SYS inside the host (PCIe, not NVLink or ICN) "
                "and PIX to the network."
            ],
        ),
    ],
)
def test_dumps(tmp_path, dump, texts):
    report = triage(write(tmp_path / "dump", dump))
    assert [f["text"] for f in report["findings"] if f["weight"] == "warning"] == texts


def test_a_cut_dump_shows_no_missing_links(tmp_path):
    write(tmp_path / "job.log", init(4))
    write(tmp_path / "topo.xml", topology(lambda a, b: 2)[:9])
    report = triage(tmp_path)
    assert report.warnings == []
    assert "topo.xml: line 10" in report["warnings"][0]
