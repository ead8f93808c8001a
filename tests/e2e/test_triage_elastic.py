"""Launchers' reports, error files and tracebacks, with the fault planted."""

import json

import pytest
from planted_logs import (
    PEER_LOST,
    TIMED_OUT,
    agent,
    communicator,
    entry,
    error_file,
    gives_up,
    nccl,
    stops,
    summary,
    traceback,
    watchdog,
    write,
)
from verdicts import triage

BUG = "ValueError: bad sample"


def of_rank(rank, exception):
    return traceback(exception, f"[rank{rank}]: ")


def test_a_killed_rank_beats_victims_with_earlier_times(tmp_path):
    report = triage(
        write(
            tmp_path / "job.log",
            summary(entry(0, 1, 0, PEER_LOST), entry(1, 1, 0, PEER_LOST), entry(2, -9, 5)),
        )
    )
    assert report.answer == ("failed", [(2, "killed")])
    assert [report.culprit[key] for key in ("local_rank", "host", "pid", "signal")] == [
        2,
        "node-0",
        5002,
        "SIGKILL",
    ]
    assert report.victims == [(0, "peer_lost"), (1, "peer_lost")]
    assert "rank 0" in report.finding("launcher_disagrees")["text"]
    assert "dmesg -T" in report.advice


def test_a_crash_beats_victims_whose_words_are_unknown(tmp_path):
    strange = "pkg.WireError: gone"
    report = triage(write(tmp_path / "job.log", summary(entry(0, 1, 0, strange), entry(2, -11, 5))))
    assert report.answer == ("failed", [(2, "segfault")])


def test_a_much_earlier_exception_beats_a_kill(tmp_path):
    report = triage(write(tmp_path / "job.log", summary(entry(0, 1, 0, BUG), entry(2, -9, 60))))
    assert report.answer == ("failed", [(0, "exception")])
    assert report.victims == [(2, "killed")]
    assert report.finding("launcher_disagrees") is None


@pytest.mark.parametrize("layout", ["files", "one file", "srun", "pdsh", "kubectl"])
def test_many_agents_with_the_same_pids(tmp_path, layout):
    def report_of(node):
        first, second = 4 * node, 4 * node + 1
        error = BUG if node == 2 else PEER_LOST
        return [
            stops(first),
            gives_up(second, 1),
            *summary(entry(second, 1, 9 * node, error), entry(first, -15)),
        ]

    prefix = {
        "srun": "{:2}: ",
        "pdsh": "node-{}: ",
        "kubectl": "[pod/job-{}/main] 2026-03-10T09:40:00.1Z ",
    }.get(layout, "")
    agents = [[prefix.format(node) + line for line in report_of(node)] for node in range(3)]
    if layout == "files":
        for node, lines in enumerate(agents):
            write(tmp_path / f"agent{node}.log", lines)
    elif prefix:
        write(tmp_path / "job.log", [lines[i] for i in range(len(agents[0])) for lines in agents])
    else:
        write(tmp_path / "job.log", *agents)
    report = triage(tmp_path)
    assert report.answer == ("failed", [(9, "exception")])
    assert (report.culprit["host"], report["error_class"]) == ("node-2", "user")
    assert report.culprit["traceback"].splitlines() == traceback(BUG)
    assert {(1, "peer_lost"), (5, "peer_lost"), (8, "stopped")} <= set(report.victims)


def test_two_agents_that_fail_together_are_no_restart(tmp_path):
    tracebacks = of_rank(0, PEER_LOST) + of_rank(5, BUG)
    reports = summary(entry(0, 1)) + summary(entry(5, 1))
    report = triage(
        write(tmp_path / "job.log", tracebacks, gives_up(0, 1), gives_up(5, 1), reports)
    )
    assert (report["attempt"], report.answer) == (0, ("failed", [(5, "exception")]))


def test_tracebacks_printed_line_by_line_into_one_stream(tmp_path):
    each = [of_rank(rank, BUG if rank == 1 else PEER_LOST) for rank in range(3)]
    lines = [line for row in zip(*each, ["Epoch: 3"] * 4, strict=True) for line in row]
    report = triage(write(tmp_path / "job.log", lines))
    assert report.answer == ("failed", [(1, "exception")])
    assert report.culprit["line"] == lines.index(f"[rank1]: {BUG}") + 1


@pytest.mark.parametrize(
    "waiting, answer", [([0, 1, 3], [(2, "stalled")]), ([0], []), ([0, 3], [])]
)
def test_a_silent_rank_is_named_only_if_it_is_alone(tmp_path, waiting, answer):
    others = [entry(rank, -15) for rank in (1, 2, 3)]
    log = write(
        tmp_path / "job.log", [watchdog(rank) for rank in waiting], summary(entry(0, -6), *others)
    )
    assert triage(log).answer == ("hung", answer)


def test_a_silent_host(tmp_path):
    write(
        tmp_path / "a.log",
        [watchdog(r) for r in range(4)],
        summary(*(entry(r, -6) for r in range(4))),
    )
    write(tmp_path / "b.log", summary(entry(7, -15, error=""), *(entry(r, -15) for r in (4, 5, 6))))
    assert {party["host"] for party in triage(tmp_path)["culprits"]} == {"node-1"}


def test_a_missing_log_is_not_a_silent_rank(tmp_path):
    for rank in (0, 1, 3):
        write(tmp_path / f"{rank}.log", watchdog(rank))
    report = triage(tmp_path)
    assert report.answer == ("hung", [])
    assert "logs of rank 2" in report.advice


def test_a_ranks_own_log_can_be_silent(tmp_path):
    for rank in range(4):
        write(tmp_path / f"rank{rank}.log", "step 7" if rank == 3 else traceback(TIMED_OUT))
    assert triage(tmp_path).answer == ("hung", [(3, "stalled")])


def test_victims_that_the_lines_do_not_name(tmp_path):
    """Rank 0's exit status may come from that very timeout."""
    log = write(tmp_path / "job.log", traceback(TIMED_OUT), summary(entry(0, 1), entry(1, -15)))
    assert triage(log).answer == ("hung", [])


def test_an_abort_alone_names_nobody(tmp_path):
    report = triage(write(tmp_path / "job.log", summary(entry(1, -6), entry(0, -15))))
    assert (report.answer, report["cause"]) == (("failed", []), "abort")
    assert "Rank 1" in report["summary"]


def test_an_abort_that_the_others_only_felt(tmp_path):
    victims = of_rank(0, PEER_LOST) + of_rank(2, PEER_LOST)
    log = write(tmp_path / "job.log", victims, summary(entry(1, -6), entry(0, 1), entry(2, 1)))
    assert triage(log).answer == ("failed", [(1, "abort")])
    write(log, summary(entry(1, -6), entry(0, 1, error=PEER_LOST), entry(2, 1, error=PEER_LOST)))
    assert triage(log).answer == ("failed", [])


def test_a_bare_traceback_and_the_one_rank_that_exited(tmp_path):
    log = write(
        tmp_path / "job.log", traceback(BUG), summary(entry(2, 1), entry(0, -15), entry(1, -15))
    )
    report = triage(log)
    assert report.answer == ("failed", [(2, "exception")])
    assert report.culprit["inferred"] and report.finding("exception")["quote"] == BUG


@pytest.mark.parametrize("timed_out", [[2], [2, 0], [2, 0, 1], [2, 7]])
def test_a_stalls_summary_alone_names_nobody(tmp_path, timed_out):
    """Rank 3 stalled."""
    entries = [entry(rank, 1) for rank in timed_out]
    report = triage(write(tmp_path / "job.log", summary(*entries, entry(3, -15))))
    assert (report.answer, report["cause"]) == (("failed", []), "exit")
    assert report["summary"].startswith("Rank 2 on node-0") and "@record" in report.advice


@pytest.mark.parametrize("code, output", [(3, []), (1, of_rank(0, PEER_LOST))])
def test_an_exit_that_no_timeout_explains(tmp_path, code, output):
    log = write(tmp_path / "job.log", output, summary(entry(2, code), entry(0, -15)))
    assert triage(log).answer == ("failed", [(2, "exit")])


@pytest.mark.parametrize(
    "prefix", ["trainer-1  | ", "2026-03-10T09:40:00.1Z stderr F ", "[2026-03-10 09:40:00] "]
)
def test_a_traceback_under_a_log_collectors_prefix(tmp_path, prefix):
    lines = of_rank(0, PEER_LOST) + of_rank(2, BUG)
    report = triage(write(tmp_path / "job.log", [prefix + line for line in lines]))
    assert report.answer == ("failed", [(2, "exception")])
    assert report.culprit["traceback"].splitlines() == traceback(BUG)


def test_a_ranks_own_file_beside_the_summary(tmp_path):
    for rank, error in enumerate(["OSError: retrying", BUG]):
        started = nccl(rank, communicator(rank, 2, "Init COMPLETE"))
        write(tmp_path / f"rank{rank}.log", started, traceback(error), ["step"] * 200 * (1 - rank))
    write(tmp_path / "agent.log", summary(entry(1, 1)))
    assert triage(tmp_path).answer == ("failed", [(1, "exception")])


@pytest.mark.parametrize(
    "echo", [summary(entry(2, -15), entry(1, -15)), of_rank(2, "BrokenPipeError: [Errno 32]")]
)
def test_what_a_cancellation_does_to_a_rank(tmp_path, echo):
    cancelled = "slurmstepd: error: *** JOB 7 ON node-0 CANCELLED AT 2026-03-10T09:40:00 ***"
    report = triage(write(tmp_path / "job.log", cancelled, echo))
    assert (report.answer, report["cause"]) == (("failed", []), "outside_signal")
    log = write(tmp_path / "job.log", of_rank(0, BUG), cancelled, echo)
    assert triage(log).answer == ("failed", [(0, "exception")])


@pytest.mark.parametrize("has_ranks", [True, False])
def test_all_ranks_fail_alike(tmp_path, has_ranks):
    errors = [
        of_rank(r, f"KeyError: {r}") if has_ranks else traceback("KeyError: 1") for r in range(3)
    ]
    log = write(
        tmp_path / "job.log",
        *errors,
        summary(entry(1, 1), entry(0, -15), entry(2, -15), entry(3, -15)),
    )
    report = triage(log)
    assert report.answer == ("failed", [])
    assert report["summary"].startswith("No single rank")


def test_the_one_rank_that_fails_differently(tmp_path):
    errors = [of_rank(rank, BUG if rank == 2 else f"pkg.WireError: to {rank}") for rank in range(4)]
    assert triage(write(tmp_path / "job.log", *errors)).answer == ("failed", [(2, "exception")])


def test_a_survived_traceback_is_no_failure(tmp_path):
    log = write(tmp_path / "rank1.log", traceback("OSError: retrying"), ["step"] * 200)
    assert triage(log).answer == ("unknown", [])
    write(tmp_path / "job.log", summary(entry(2, -11), entry(1, -15)))
    assert triage(tmp_path).answer == ("failed", [(2, "segfault")])


def test_a_crash_after_a_timeout_is_a_victims(tmp_path):
    log = write(
        tmp_path / "job.log",
        watchdog(0),
        watchdog(2),
        summary(entry(0, -11), entry(1, -15), entry(2, -6)),
    )
    assert triage(log).answer == ("hung", [(1, "stalled")])


def test_error_files_of_both_shapes(tmp_path):
    tree = tmp_path / "none_x" / "attempt_0"
    write(
        tree / "0" / "error.json",
        json.dumps({"message": "no time, so torchrun picks it: " + PEER_LOST}),
    )
    write(tree / "1" / "error.json", error_file("KeyError: later", 1798169799))
    write(tree / "2" / "error.json", json.dumps({"message": "disk full", "timestamp": 1798169790}))
    write(tree / "3" / "error.json", json.dumps({"message": "<NONE>"}))
    report = triage(tmp_path)
    assert (report.culprit["rank"], report.culprit["local_rank"]) == (None, 2)
    assert "disk full" in report["summary"]


def test_a_folder_is_a_local_rank(tmp_path):
    for node, run in enumerate(["none_a", "none_b"]):
        tree = tmp_path / run / "attempt_0"
        write(tree / "0" / "stderr.log", of_rank(4 * node, PEER_LOST))
        write(tree / "1" / "error.json", error_file(BUG if node else PEER_LOST, 1798169790))
    assert triage(tmp_path).answer == ("failed", [(5, "exception")])


def test_a_summary_names_its_folder(tmp_path):
    for node, run in enumerate(["none_a", "none_b"]):
        write(
            tmp_path / run / "attempt_0" / "1" / "error.json",
            error_file(BUG if node else PEER_LOST, 1),
        )
    write(
        tmp_path / "b.log",
        summary(entry(4, 1, file="/tmp/x/none_b/attempt_0/0/error.json", error=PEER_LOST)),
    )
    assert triage(tmp_path).answer == ("failed", [(5, "exception")])


@pytest.mark.parametrize("where", ["tree", "console"])
def test_each_attempt_is_judged_apart(tmp_path, where):
    console = []
    for attempt, culprit in enumerate([2, 0]):
        for rank in range(3):
            lines = of_rank(rank, BUG if rank == culprit else PEER_LOST)
            write(tmp_path / "tree" / f"attempt_{attempt}" / str(rank) / "stderr.log", lines)
            console += lines
        console.append(gives_up(culprit, 1))
    write(tmp_path / "console", console, summary(entry(0, 1)))
    report = triage(tmp_path / where)
    assert (report["attempt"], report.answer) == (1, ("failed", [(0, "exception")]))
    assert report.finding("earlier_attempt")["text"].startswith("Attempt 0: Rank 2")


def test_a_restart_that_went_well_is_told(tmp_path):
    write(tmp_path / "attempt_0" / "0" / "stderr.log", of_rank(0, BUG))
    write(tmp_path / "attempt_1" / "0" / "stderr.log")
    assert "attempt 1 shows no failure" in triage(tmp_path)["summary"]


@pytest.mark.parametrize(
    "file, exception, cause, error_class",
    [
        (
            "torch/distributed/run.py",
            "ValueError: Unsupported nproc_per_node value: x",
            "bad_arguments",
            "user",
        ),
        (
            "torch/distributed/elastic/agent/server/api.py",
            "OSError: [Errno 28] No space left",
            "agent_error",
            "platform",
        ),
        (
            "torch/distributed/elastic/rendezvous/a.py",
            "torch.distributed.DistStoreError: 1/2 clients joined.",
            "rendezvous",
            "infrastructure",
        ),
    ],
)
def test_the_launchers_own_errors(tmp_path, file, exception, cause, error_class):
    report = triage(write(tmp_path / "job.log", traceback(exception, file=file)))
    assert (report.answer, report["cause"], report["error_class"]) == (
        ("failed", []),
        cause,
        error_class,
    )


def test_a_lost_host(tmp_path):
    lost = traceback(
        "RendezvousConnectionError: The connection to the C10d store has failed.",
        file="elastic/rendezvous/a.py",
    )
    report = triage(write(tmp_path / "job.log", of_rank(0, PEER_LOST), of_rank(1, PEER_LOST), lost))
    assert (report.answer, report["cause"], report["error_class"]) == (
        ("failed", []),
        "host_lost",
        "infrastructure",
    )


def test_an_outside_signal_and_its_echoes(tmp_path):
    log = write(
        tmp_path / "job.log",
        agent("Received 15 death signal, shutting down workers"),
        stops(0),
        stops(1),
        of_rank(0, PEER_LOST),
        "srun: error: node-0: task 0: Killed",
    )
    report = triage(log)
    assert (report.answer, report["cause"]) == (("failed", []), "outside_signal")


def test_a_signal_that_follows_another_hosts_failure(tmp_path):
    write(tmp_path / "a.log", agent("Received 15 death signal, shutting down workers", 3), stops(0))
    write(tmp_path / "b.log", summary(entry(5, -11)))
    assert triage(tmp_path).answer == ("failed", [(5, "segfault")])


def test_sruns_task_is_a_rank_only_without_a_launcher(tmp_path):
    died = "srun: error: node-1: task 1: Segmentation fault (core dumped)"
    assert triage(write(tmp_path / "a.log", traceback(PEER_LOST, "0: "), died)).answer == (
        "failed",
        [(1, "segfault")],
    )
    agents = [f"1: {line}" for line in summary(entry(6, 1, error=BUG))]
    log = write(tmp_path / "b.log", agents, "srun: error: node-1: task 1: Exited with exit code 1")
    report = triage(log)
    assert (report.answer, report.victims) == (("failed", [(6, "exception")]), [])
