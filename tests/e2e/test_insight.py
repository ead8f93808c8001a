"""The database for MindStudio Insight, against planted truth."""

import itertools
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from harness import hbtrace
from insight import convert, lanes, query, spans
from planted import (
    ACL,
    IDLE,
    MAIN,
    OFFSET_NS,
    SQ,
    T0_NS,
    BinaryTrace,
    Trace,
    both_running,
    one_bubble,
)
from simulated import Host


def preempted():
    trace = both_running()
    trace.preempt(1000, 4800, 1, ACL, SQ)
    trace.irq(5000, 5010, 1, ACL, 40, "eth0")
    return trace


def test_every_kind_of_slice(tmp_path):
    trace = preempted()
    trace.sleep(5500, 1, ACL, "D")
    trace.wake(5900, 0, MAIN, ACL, 1)
    trace.run(6000, 1, ACL)
    database = convert(tmp_path, trace.save(tmp_path / "t.txt"))
    found = lanes(database)

    assert query(database, "PRAGMA integrity_check") == [("ok",)]
    assert sorted(query(database, "SELECT pid, tid, thread_name FROM thread")) == [
        (process, lane, lane)
        for process, group in [
            ("CPU Scheduling", ["CPU 000", "CPU 001"]),
            ("Process Scheduling", ["acl_thread:101", "dev14_sq_task:900", "python3:100"]),
        ]
        for lane in group
    ]
    assert query(database, "SELECT * FROM counter") == query(database, "SELECT * FROM flow") == []
    cpu = {"cpu": "001"}
    assert found["acl_thread:101"] == [
        ("Running", 0, 1000, cpu),
        ("Runnable", 1000, 4800, cpu),
        ("Running", 4800, 5500, cpu),
        ("Sleeping", 5500, 5900, {**cpu, "state": "D"}),
        ("Runnable", 5900, 6000, {**cpu, "waker": "python3:100"}),
        ("Running", 6000, 7000, cpu),
    ]
    assert spans(found["CPU 001"]) == [
        ("acl_thread:101", 0, 1000),
        ("dev14_sq_task:900", 1000, 4800),
        ("acl_thread:101", 4800, 5500),
        ("irq", 5000, 5010),
        ("acl_thread:101", 6000, 7000),
    ]
    args = {each[:2]: each.args for each in found["CPU 001"]}
    assert args["irq", 5000] == {"irq": "40", "name": "eth0", "task": "acl_thread:101"}
    assert args["acl_thread:101", 0] == {
        "host_pid": "101",
        "total_runtime": "1000000 [ns]",
        "end_state": "R+",
        "prio": "120",
    }
    assert args["sched_switch", 1000] == {
        "prev_comm": "acl_thread",
        "prev_pid": "101",
        "prev_prio": "120",
        "prev_state": "R",
        "next_comm": "dev14_sq_task",
        "next_pid": "900",
        "next_prio": "120",
    }


def test_a_simulated_host(tmp_path):
    host = Host(seed=4)
    found = lanes(convert(tmp_path, host.trace.save(tmp_path / "t.txt")))

    for name, tid in host.tasks:
        slices, sums = found[f"{name}:{tid}"], Counter()
        assert all(a.end_us == b.start_us for a, b in itertools.pairwise(slices))
        for each in slices:
            sums[each.name.lower(), int(each.args["cpu"])] += each.end_us - each.start_us
        assert sums == {
            (state, cpu): us
            for cpu in range(3)
            for state in ("running", "runnable", "sleeping")
            if (us := host.figures[tid, cpu][state])
        }
    for cpu in range(3):
        ends = []
        for each in found[f"CPU {cpu:03}"]:
            if each.end_us > each.start_us:
                ends = [end for end in ends if end > each.start_us] + [each.end_us]
                assert ends == sorted(ends, reverse=True), "a slice precedes the one around it"
    assert Counter(
        (int(each.args["task"].split(":")[1]), cpu, each.args.get("name") or each.args["action"])
        for cpu in range(3)
        for each in found[f"CPU {cpu:03}"]
        if each.name in ("irq", "softirq")
    ) == {key: books["count"] for key, books in host.interrupts.items()}


def test_times_are_on_the_profiles_clock(tmp_path):
    database = convert(tmp_path, preempted().save(tmp_path / "t.txt"), one_bubble().save(tmp_path))

    assert ("Runnable", 1000, 4800) in spans(lanes(database, T0_NS + OFFSET_NS)["acl_thread:101"])


def test_ranks_on_different_clocks_are_mentioned(tmp_path):
    one_bubble(rank=0).save(tmp_path)
    start_info = one_bubble(rank=1).save(tmp_path) / "PROF_1/host/start_info"
    raw_ns = T0_NS - OFFSET_NS % 1000
    start_info.write_text(start_info.read_text().replace(str(raw_ns), str(raw_ns + 300_000)))
    preempted().save(tmp_path / "t.txt")
    done = hbtrace("convert", tmp_path, "-o", tmp_path / "ftrace_data.db")

    assert "up to 300 us" in done.stderr and "--rank" in done.stderr


def test_containers_ids_are_used_unless_two_threads_would_share_one(tmp_path):
    tasks = [(("python3", 8100), 37), (("python3", 8200), 37), (("acl_thread", 8101), 38)]
    threads = [{"tid": task[1], "ns_tid": inner, "seen_ns": T0_NS} for task, inner in tasks]
    trace = BinaryTrace(3, threads=threads)
    for cpu, (task, _) in enumerate(tasks):
        trace.run(0, cpu, task)
        trace.sleep(100, cpu, task)
    database = convert(tmp_path, trace.save(tmp_path / "t.dat"))

    assert sorted(query(database, "SELECT tid, thread_name FROM thread WHERE pid LIKE 'P%'")) == [
        ("acl_thread:38", "acl_thread:38 (host 8101)"),
        ("python3:8100", "python3:8100 (container 37)"),
        ("python3:8200", "python3:8200 (container 37)"),
    ]
    _, run, leaving = lanes(database)["CPU 002"]
    assert (run.args["host_pid"], leaving.args["prev_pid"]) == ("8101", "38")


def test_names_stay_text(tmp_path):
    trace = Trace()
    trace.run(0, 0, ("'\");--\\\x1b训", 7))
    trace.sleep(5, 0, ("'\");--\\\x1b训", 7))
    found = lanes(convert(tmp_path, trace.save(tmp_path / "t.txt")))

    assert found["CPU 000"][-1].args["prev_comm"] == "'\");--\\\\x1b训"
    assert spans(found["'\");--\\\\x1b训:7"]) == [("Running", 0, 5)]


def test_two_lives_of_a_tid(tmp_path):
    trace = both_running()
    for us, name in [(100, "ls"), (300, "ls"), (500, "cat")]:
        trace.run(us, 2, (name, 7))
        trace.switch(us + 50, 2, (name, 7), "Z", IDLE)
    found = lanes(convert(tmp_path, trace.save(tmp_path / "t.txt")))

    assert spans(found["ls:7"]) == [("Running", 100, 150), ("Running", 300, 350)]
    assert spans(found["cat:7"]) == [("Running", 500, 550)]


@pytest.mark.parametrize(
    "name, warns",
    [
        ("ftrace_data.db", False),
        ("ftrace_data12.db", False),
        ("job.db", True),
        ("ftrace_data_1.db", True),
        ("my_ftrace_data.db", True),
        ("ftrace_data.db.db", True),
    ],
)
def test_a_name_that_insight_will_not_recognise(tmp_path, name, warns):
    done = hbtrace("convert", preempted().save(tmp_path / "t.txt"), "-o", tmp_path / name)

    assert ("Insight will not recognise" in done.stderr) == warns
    assert "CPU 001" in lanes(tmp_path / name)


def test_the_log_that_insight_left_is_not_replayed_into_a_new_database(tmp_path):
    trace = preempted().save(tmp_path / "t.txt")
    database = convert(tmp_path, trace)
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; DELETE FROM slice")
        shutil.copy(f"{database}-wal", tmp_path / "log")
    shutil.move(tmp_path / "log", f"{database}-wal")

    assert "CPU 001" in lanes(convert(tmp_path, trace))


def test_a_profile_alone_is_refused(tmp_path):
    done = hbtrace("convert", one_bubble().save(tmp_path), "-o", tmp_path / "a.db", status=1)

    assert "no trace was given" in done.stderr and not (tmp_path / "a.db").exists()
