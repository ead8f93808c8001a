"""Each test is an input that the vendor's trace_convert.py gets wrong, while exiting with 0.

Its recorder's faults, on a signal, are in test_record.py.
"""

import itertools
import json
import re

import pytest
import tracedat
from harness import TRACES, hbtrace, needs_trace_cmd, trace_cmd
from insight import convert, lanes, query, spans
from planted import ACL, IDLE, MAIN, OFFSET_NS, SQ, T0_NS, Profile, Trace, both_running, one_bubble

ACL_STATES = [("Running", 0, 1000), ("Runnable", 1000, 4800), ("Running", 4800, 7000)]


def preempted(directory, culprit=SQ):
    trace = both_running()
    trace.preempt(1000, 4800, 1, ACL, culprit)
    return trace.save(directory / "t.txt")


def respelled(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count > 0
    path.write_text(text)
    return path


def threads(path):
    return json.loads(hbtrace("stats", "--json", path).stdout)["threads"]


def running_ns(path):
    return [(row["name"], row["running_ns"]) for row in threads(path) if row["tid"] == 900]


def test_a_host_up_for_under_10000_seconds(tmp_path):
    trace = respelled(preempted(tmp_path), r" 5000\.(\d{6})000:", r"    42.\1:")

    assert spans(lanes(convert(tmp_path, trace), 42 * 10**9)["acl_thread:101"]) == ACL_STATES


def test_a_tgid_column(tmp_path):
    trace = respelled(preempted(tmp_path), r" \[(\d{3})\] ", r" (    100) [\1] ")

    assert spans(lanes(convert(tmp_path, trace))["acl_thread:101"]) == ACL_STATES


@needs_trace_cmd
def test_trace_cmd_report_text(tmp_path):
    text = trace_cmd("report", "-t", "-i", TRACES / "sq-task/trace.dat").stdout
    (tmp_path / "t.txt").write_text(text)
    database = convert(tmp_path, tmp_path / "t.txt")

    switches = query(database, "SELECT timestamp FROM slice WHERE name = 'sched_switch'")
    stamps = re.findall(r" (\d+)\.(\d{9}): sched_switch:", text)
    assert stamps and sorted(switches) == [(int("".join(stamp)),) for stamp in stamps]


def test_a_cut_trace_dat(tmp_path):
    def page(start_ns):
        turn = [(start_ns, tracedat.switch(IDLE, 0, ACL))]
        return tracedat.page([*turn, (start_ns + 5000, tracedat.switch(ACL, 1, IDLE))])

    trace = tracedat.write(tmp_path / "t.dat", [page(T0_NS) + page(T0_NS + 9000)])
    trace.write_bytes(trace.read_bytes()[:-4090])
    done = hbtrace("convert", trace, "-o", tmp_path / "ftrace_data.db")

    assert re.search("warning: .*t.dat: .*byte 8192", done.stderr)
    assert spans(lanes(tmp_path / "ftrace_data.db")["acl_thread:101"]) == [("Running", 0, 5)]


def test_a_thread_that_exits_keeps_its_lane_and_its_place_in_the_report(tmp_path):
    trace = both_running()
    trace.run(100, 2, SQ)
    trace.event(390, 2, SQ, "sched_process_exit: comm=dev14_sq_task pid=900 prio=120")
    trace.sleep(400, 2, SQ, "Z")
    path = trace.save(tmp_path / "t.txt")

    assert spans(lanes(convert(tmp_path, path))["dev14_sq_task:900"]) == [("Running", 100, 400)]
    assert running_ns(path) == [("dev14_sq_task", 300_000)]


@pytest.mark.parametrize("name", ["kworker/1:2H", "migration/1", "db_migration", "kv_swapper"])
def test_names_holding_kworker_migration_or_swapper_are_shown(tmp_path, name):
    trace = preempted(tmp_path, (name, 900))
    found = lanes(convert(tmp_path, trace))

    assert (f"{name}:900", 1000, 4800) in spans(found["CPU 001"])
    assert ("Running", 1000, 4800) in spans(found[f"{name}:900"])
    assert running_ns(trace) == [(name, 3_800_000)]


def test_interrupts_on_lines_that_contain_sched(tmp_path):
    scheduler = ("vllm_scheduler", 900)
    trace = Trace()
    trace.run(0, 0, scheduler)
    trace.irq(10, 13, 0, scheduler, 40, "eth0")
    trace.switch(20, 0, scheduler, "S", MAIN)
    trace.irq(30, 31, 0, MAIN, 1, "Rescheduling")
    found = lanes(convert(tmp_path, trace.save(tmp_path / "t.txt")))["CPU 000"]

    assert [span for span in spans(found) if span[0] == "irq"] == [("irq", 10, 13), ("irq", 30, 31)]


def test_a_thread_named_rank_colon_0(tmp_path):
    trace = preempted(tmp_path, ("rank: 0", 900))

    assert ("Running", 1000, 4800) in spans(lanes(convert(tmp_path, trace))["rank: 0:900"])
    assert running_ns(trace) == [("rank: 0", 3_800_000)]


def test_a_rename_does_not_split_a_thread(tmp_path):
    trace = Trace()
    trace.run(0, 1, ("python3", 900))
    trace.preempt(100, 200, 1, ("python3", 900), MAIN)
    trace.sleep(500, 1, ("acl_thread", 900))
    path = trace.save(tmp_path / "t.txt")
    found = lanes(convert(tmp_path, path))

    assert set(found) == {"CPU 001", "python3:100", "acl_thread:900"}
    leavers = [each.args for each in found["CPU 001"] if each.args.get("prev_pid") == "900"]
    assert [args["prev_comm"] for args in leavers] == ["acl_thread"] * 2
    assert running_ns(path) == [("acl_thread", 400_000)]


def test_nanosecond_stamps(tmp_path):
    trace = Trace()
    trace.run(0.001, 0, SQ)
    trace.sleep(1.235, 0, SQ)
    database = convert(tmp_path, trace.save(tmp_path / "t.txt"))

    assert query(database, "SELECT duration FROM slice WHERE name = 'Running'") == [(1234,)]


def test_epoch_stamps_are_exact_and_slices_do_not_overlap(tmp_path):
    trace = both_running()
    edges_ns = list(range(1_000_001, 1_020_000, 333))
    for start_ns, end_ns in zip(edges_ns[::2], edges_ns[1::2], strict=False):
        trace.preempt(start_ns / 1000, end_ns / 1000, 1, ACL, SQ)
    database = convert(tmp_path, trace.save(tmp_path / "t.txt"), one_bubble().save(tmp_path))
    found = lanes(database, T0_NS + OFFSET_NS)["acl_thread:101"]

    assert [each.start_us for each in found[1:]] == [ns / 1000 for ns in edges_ns[:60]]
    assert all(a.end_us == b.start_us for a, b in itertools.pairwise(found))


def test_lost_events_are_mentioned_and_drawn(tmp_path):
    trace = both_running()
    trace.switch(1000, 1, ACL, "R+", SQ)
    trace.lose(4799, 1, 812)
    trace.switch(4800, 1, SQ, "S", ACL)
    done = hbtrace("convert", trace.save(tmp_path / "t.txt"), "-o", tmp_path / "ftrace_data.db")
    found = lanes(tmp_path / "ftrace_data.db")

    assert "lost 812 events" in done.stderr
    assert ("events lost", 1000, 4800) in spans(found["CPU 001"])
    assert spans(found["acl_thread:101"])[1] == ("Unknown", 1000, 4800)
    assert all(each.name != "Running" for each in found["dev14_sq_task:900"])


@pytest.mark.parametrize("has_threads", [False, True])
def test_the_pid_map_covers_threads(tmp_path, has_threads):
    """trace_record.py lists processes alone, so the other thread has to be found by its timing."""
    main, acl = ("python3", 8100), ("acl_thread", 8101)
    trace, profile = Trace(), Profile()
    for us in range(0, 40_000, 1000):
        for cpu, task, start in [(0, main, us), (1, acl, us + 300)]:
            trace.run(start, cpu, task)
            trace.sleep(start + 100, cpu, task)
        profile.queued((us + 10, us + 20), (us + 310, us + 390))
        profile.task(us + 400, us + 900, launch=(us + 320, us + 380))
    mapping = {"8100": {"NSpid": "100", "name": "python3", "Tgid": "8100", "PPid": "1"}}
    if has_threads:
        mapping["8101"] = {"NSpid": "101", "name": "acl_thread", "Tgid": "8100", "PPid": "1"}
    (tmp_path / "map.json").write_text(json.dumps(mapping))
    flags = {
        "input": trace.save(tmp_path / "t.txt"),
        "profiling_data": profile.save(tmp_path),
        "pid_mapping": tmp_path / "map.json",
    }
    database = convert(tmp_path, *(f"--{flag}={path}" for flag, path in flags.items()))

    assert sorted(query(database, "SELECT tid, thread_name FROM thread WHERE pid LIKE 'P%'")) == [
        ("acl_thread:101", "acl_thread:101 (host 8101)"),
        ("python3:100", "python3:100 (host 8100)"),
    ]


def test_converting_twice_does_not_double_the_rows(tmp_path):
    trace = preempted(tmp_path)
    convert(tmp_path, trace)

    assert spans(lanes(convert(tmp_path, trace))["acl_thread:101"]) == ACL_STATES
