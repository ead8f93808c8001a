"""MindSpore's status records: planted phases and times, for triage and for convert."""

import json
import os

import pytest
from harness import hbtrace
from perfetto import convert_and_query, needs_perfetto
from planted_logs import START, lifetime, mindspore, records, traceback, write
from verdicts import triage

S = 10**9
KILLS_ALL = "There's worker exits with exception, kill all other workers."


def workers(path, *logs):
    for rank, lines in enumerate(logs):
        write(path / f"worker_{rank}.log", lines)
    return path


def phases_of(process):
    return [
        (p["name"], p["graph"], p["depth"], p["count"], p["total_ns"]) for p in process["phases"]
    ]


def test_phases_and_their_durations(tmp_path):
    lines = records(
        7,
        (0, "system init."),
        (1, "start task_emit action."),
        (2, "start compile graph."),
        (2.5, "start build kernel, graph id: 4"),
        (2.75, "end build kernel, graph id: 4"),
        (2.8, "end preprocess before run graph. graph id: 4"),
        (3, "end compile graph. graph id: 4"),
        (4, "end task_emit action."),
        (5, "start load input. graph id: 4"),
        (5.000001, "end load input. graph id: 4"),
        (6, "begin run actor: 4"),
        (6.5, "start run actor: kernel_graph_4"),
        (8, "end run actor: 4"),
        (8, "start run actor: kernel_graph_4"),
        (9, "end run actor: 4"),
        (10, "system exit."),
    )
    report = triage(write(tmp_path / "log", lines))
    (process,) = report["processes"]
    assert report.answer == ("healthy", [])
    assert [process[key] for key in ("span_ns", "compile_ns", "run_ns")] == [
        10 * S,
        3 * S,
        3 * S + 1000,
    ]
    assert phases_of(process) == [
        ("task_emit", None, 0, 1, 3 * S),
        ("compile graph", 4, 1, 1, S),
        ("build kernel", 4, 2, 1, S // 4),
        ("load input", 4, 0, 1, 1000),
        ("run actor", 4, 0, 2, 3 * S),
    ]
    assert "build kernel, graph 4" in hbtrace("triage", "--phases", tmp_path).stdout


@pytest.mark.parametrize("us", [7, 44, 500, 1000, 44000, 720000])
def test_fraction_as_python_prints_it(tmp_path, us):
    fractions = [("init", "0."), ("exit", f"{str(us)[:3]}.{str(us)[3:]}")]
    lines = [
        f"[INFO] ME(7:2814,MainProcess):2026-03-10-09:40:38.{fraction} [mindspore/a.py:3] "
        f"Status record: system {what}."
        for what, fraction in fractions
    ]
    assert triage(write(tmp_path / "log", lines))["processes"][0]["span_ns"] == us * 1000


@pytest.mark.parametrize(
    "ending, cause", [([], "no_exit"), ([(3, "system exit.")], "compile_failed")]
)
def test_where_a_process_stopped(tmp_path, ending, cause):
    stopped = records(101, (0, "system init."), (1, "start symbol_resolve action."), *ending)
    report = triage(workers(tmp_path, lifetime(100), stopped, lifetime(102)))
    assert report.answer == ("failed", [(1, cause)])
    assert report.culprit["stopped_in"] == "symbol_resolve"
    assert "syntax" in report.finding("stopped_in")["text"]
    assert report.finding("stopped_in")["quote"] == stopped[1]


def test_workers_that_the_launcher_killed_are_victims(tmp_path):
    """The culprit alone logs its exit, from Python's atexit hook."""
    raised = [*lifetime(101)[:-1], *traceback("ValueError: x"), lifetime(101)[-1]]
    workers(tmp_path, lifetime(100)[:-2], raised, lifetime(102)[:-2])
    write(
        tmp_path / "msrun.log", "Worker process 101 exit with exception. Error code: 1.", KILLS_ALL
    )
    report = triage(tmp_path)
    assert (report.answer, report.victims) == (
        ("failed", [(1, "exception")]),
        [(0, "no_exit"), (2, "no_exit")],
    )


def test_a_worker_that_dies_before_its_first_record(tmp_path):
    silent = [mindspore(101, 0, "Load dynamic library.")]
    report = triage(workers(tmp_path, lifetime(100), silent, lifetime(102)))
    assert report.answer == ("failed", [(1, "no_exit")])


def test_no_exit_proves_nothing_after_a_launchers_kill(tmp_path):
    workers(tmp_path, lifetime(100)[:-2], lifetime(101), lifetime(102))
    write(tmp_path / "msrun.log", KILLS_ALL)
    assert triage(tmp_path).answer == ("failed", [])


def test_all_stop_in_a_step_but_one_that_still_compiles(tmp_path):
    waiting = [lifetime(100 + rank)[:4] for rank in range(3)]
    assert triage(workers(tmp_path, *waiting)).answer == ("failed", [])
    assert triage(workers(tmp_path, *waiting, lifetime(103)[:2])).answer == (
        "hung",
        [(3, "stalled")],
    )


@pytest.mark.parametrize(
    "compile_s, slow",
    [
        ([10, 12, 510, 11], [2]),
        ([10, 12, 17, 11], []),
        ([10, 400, 12, 402], [3, 1]),
        ([10, 100, 190, 280], []),
        ([500, 500, 10, 500], []),
    ],
)
def test_the_slow_one_stands_clear_whatever_its_clock(tmp_path, compile_s, slow):
    logs = [lifetime(100, seconds, skew_s=-9000 * rank) for rank, seconds in enumerate(compile_s)]
    report = triage(workers(tmp_path, *logs))
    assert report.answer == ("slow" if slow else "healthy", [(rank, "slow") for rank in slow])
    assert not slow or "'optimize'" in report["summary"]


def test_compiling_without_the_cache_while_the_others_wait(tmp_path):
    cached = mindspore(100, 2, "Use the compilation cache and execute the backend actions only.")
    waiting = [*lifetime(100, 10, 255), cached]
    report = triage(
        workers(
            tmp_path,
            waiting,
            lifetime(101, 510, 5),
            [line.replace("(100", "(102") for line in waiting],
        )
    )
    assert report.answer == ("slow", [(1, "slow")])
    assert (
        "500 s longer to compile" in report["summary"] and "without the cache" in report["summary"]
    )


def test_time_lost_outside_any_phase(tmp_path):
    late = [*lifetime(101)[:-1], *records(101, (600, "system exit."))]
    assert (
        "outside the logged phases"
        in triage(workers(tmp_path, lifetime(100), late, lifetime(102)))["summary"]
    )


def test_a_files_number_gives_way_to_the_rank_in_it(tmp_path):
    for node in range(2):
        for index in range(2):
            rank = 2 * node + index
            lines = lifetime(100 + index)[: 4 if rank == 3 else None]
            said = mindspore(100 + index, 0, f"This node {rank} rank id: {rank}")
            write(tmp_path / f"node{node}" / f"worker_{index}.log", said, lines)
    assert triage(tmp_path).answer == ("failed", [(3, "no_exit")])


def test_convert_draws_the_phases(tmp_path):
    logs = workers(tmp_path / "logs", lifetime(100), lifetime(101, 20)[:4])
    write(logs / "msrun.log", "tailing the workers", lifetime(100), lifetime(101, 20)[:4])
    done = hbtrace("convert", logs, "-o", tmp_path / "out.json", env=os.environ | {"TZ": "CST-8"})
    document = json.loads((tmp_path / "out.json").read_text())
    start_s = (START - START.replace(1970, 1, 1, 8, 0)).total_seconds()
    start_us = (int(start_s) * S - document["baseTimeNanoseconds"]) // 1000
    events = document["traceEvents"]
    drawn = [
        (e["pid"], e["name"], (e["ts"] - start_us) / 1e6, e.get("dur", 0) / 1e6)
        for e in events
        if e["ph"] != "M"
    ]
    assert sorted(drawn) == [
        (100, "init to exit", 0, 22),
        (100, "optimize", 1, 10),
        (100, "run graph", 11, 5),
        (100, "run graph", 16, 5),
        (101, "init, with no exit", 0, 21),
        (101, "optimize", 1, 20),
        (101, "run graph", 21, 0),
    ]
    assert [e["args"]["name"] for e in events if e["name"] == "process_name"] == [
        "Rank 0 host",
        "Rank 1 host",
    ]
    assert done.stderr == ""


@needs_perfetto
def test_perfetto_opens_the_phases(tmp_path):
    graphs = (
        "select dur, extract_arg(arg_set_id, 'debug.graph id') from slice where name = 'run graph'"
    )
    rows = convert_and_query(tmp_path, [write(tmp_path / "job.log", lifetime(100))], graphs=graphs)
    assert (rows["problems"], rows["graphs"]) == ([], [(5 * S, 3)] * 2)


def test_logs_that_cannot_be_drawn_or_advised_on(tmp_path):
    bare = write(tmp_path / "bare.log", "Status record: start parse action.")
    assert "GLOG_v=1" in hbtrace("convert", bare, "-o", tmp_path / "out.json", status=1).stderr
    assert "hbtrace triage" in hbtrace("advise", bare, status=1).stderr
