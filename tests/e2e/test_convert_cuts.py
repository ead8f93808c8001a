"""--from, --to, --rank and --cpu, and the vendor's flags."""

import json
import os
import random
import re
from collections import Counter

import insight
import pytest
from harness import TRACES, hbtrace
from perfetto import convert_and_query, convert_to_lanes, needs_perfetto
from planted import ACL, IDLE, MAIN, OFFSET_NS, SQ, T0_NS, Trace, both_running, one_bubble
from simulated import Host

DISK = ("writer", 300)
LATE = ("late", 301)
STATES = f"""select tid, state, (ts - {T0_NS} + 500) / 1000, (ts + dur - {T0_NS} + 500) / 1000
    from thread_state join thread using (utid)
    where tid != 0 and state != 'S' and (dur > 100 or dur < 0) order by tid, ts"""
BOUNDS = f"select start_ts - {T0_NS}, end_ts - {T0_NS} from trace_bounds"
WINDOW = ["--from", "2ms", "--to", "0.005"]


def busy_trace(tmp_path):
    """From 2000 to 5000, every thread is in the middle of something."""
    trace = both_running()
    trace.preempt(1000, 3000, 1, ACL, SQ)
    trace.preempt(4000, 6000, 1, ACL, SQ)
    trace.irq(1990, 2010, 0, MAIN, 11, "arch_timer")
    trace.run(100, 2, DISK)
    trace.sleep(200, 2, DISK, "D")
    trace.wake(2500, 0, MAIN, DISK, 2)
    trace.run(2600, 2, DISK)
    trace.sleep(2700, 2, DISK)
    # Nothing tells of this one until after the cut.
    trace.sleep(6500, 3, LATE)
    return trace.save(tmp_path / "t.txt")


@needs_perfetto
def test_states_at_the_edges_in_perfetto(tmp_path):
    inputs = [busy_trace(tmp_path), one_bubble().save(tmp_path), *WINDOW]
    rows = convert_and_query(tmp_path, inputs, states=STATES, bounds=BOUNDS)
    assert rows["problems"] == []
    assert rows["states"] == [
        (100, "Running", 2000, 5000),
        (101, "R", 2000, 3000),
        (101, "Running", 3000, 4000),
        (101, "R+", 4000, 5000),
        (300, "D", 2000, 2500),
        (300, "R", 2500, 2600),
        (300, "Running", 2600, 2700),
        (301, "Running", 2000, 5000),
        (900, "Running", 2000, 3000),
        (900, "Running", 4000, 5000),
    ]
    ((start_ns, end_ns),) = rows["bounds"]
    assert start_ns == 2000_000 and 5000_000 <= end_ns < 5000_010
    assert ("IRQ (arch_timer)", T0_NS + 2000_000, 10_000) in rows["slices"]
    assert all(dur >= 0 and name != "aclnnMm" for name, _, dur in rows["slices"])


def test_states_at_the_edges_in_json(tmp_path):
    lanes = convert_to_lanes(tmp_path, busy_trace(tmp_path), *WINDOW)
    assert lanes["CPU 000"] == [("python3:100", 2000, 5000)]
    assert lanes["CPU 003"] == [("late:301", 2000, 5000)]
    assert lanes["CPU 000 interrupts"] == [("arch_timer", 2000, 2010)]
    assert lanes["acl_thread:101"] == [
        ("Runnable (Preempted)", 2000, 3000),
        ("Running", 3000, 4000),
        ("Runnable (Preempted)", 4000, 5000),
    ]


def test_states_at_the_edges_in_the_database(tmp_path):
    database = insight.convert(tmp_path, busy_trace(tmp_path), one_bubble().save(tmp_path), *WINDOW)
    lanes = insight.lanes(database, T0_NS + OFFSET_NS)
    assert insight.spans(lanes["CPU 000"]) == [("python3:100", 2000, 5000), ("irq", 2000, 2010)]
    assert insight.spans(lanes["CPU 003"]) == [("late:301", 2000, 5000)]
    assert insight.spans(lanes["acl_thread:101"]) == [
        ("Runnable", 2000, 3000),
        ("Running", 3000, 4000),
        ("Runnable", 4000, 5000),
    ]
    switches = [each.start_us for each in lanes["CPU 001"] if each.name == "sched_switch"]
    assert switches == [3000, 4000]


@needs_perfetto
@pytest.mark.parametrize("ending", ["pftrace", "json"])
def test_no_arrow_dangles_from_a_cut_recording(tmp_path, ending):
    inputs = [TRACES / "systemctl", "--from", "0.4", "--to", "0.5"]
    bounds = "select end_ts - start_ts from trace_bounds"
    rows = convert_and_query(tmp_path, inputs, ending, bounds=bounds)
    assert rows["problems"] == [] and len(rows["flows"]) > 5
    assert all(dur >= 0 for _, _, dur in rows["slices"])
    assert 0 <= rows["bounds"][0][0] - 100_000_000 < 100


@needs_perfetto
@pytest.mark.parametrize("seed", [1, 2])
def test_a_random_window_is_the_whole_clipped(tmp_path, seed):
    """The whole database is the truth here: test_insight.py holds it to the host's own books."""
    host = Host(seed, nr_steps=1000)
    trace = host.trace.save(tmp_path / "t.txt")
    start, end = sorted(random.Random(seed).sample(range(1, host.now), 2))
    window = [trace, "--from", f"{start}us", "--to", f"{end}us"]

    def totals(lanes, clip=lambda us: us):
        sums = Counter()
        for name, tid in host.tasks:
            for state, first, last, *_ in lanes[f"{name}:{tid}"]:
                sums[tid, state.split()[0].replace("Uninterruptible", "Sleeping")] += clip(
                    last
                ) - clip(first)
        return +sums

    whole = insight.lanes(insight.convert(tmp_path, trace))
    expected = totals(whole, lambda us: min(max(us, start), end))
    assert totals(insight.lanes(insight.convert(tmp_path, *window))) == expected
    assert totals(convert_to_lanes(tmp_path, *window)) == expected

    awake = f"""select tid, iif(state = 'Running', state, 'Runnable'),
        sum(iif(dur < 0, {T0_NS + end * 1000} - ts, dur)) from thread_state join thread using (utid)
        where tid != 0 and state glob 'R*' group by 1, 2"""
    rows = convert_and_query(tmp_path, window, awake=awake)
    assert rows["problems"] == []
    assert +Counter({row[:2]: round(row[2] / 1000) for row in rows["awake"]}) == {
        key: us for key, us in expected.items() if key[1] != "Sleeping"
    }


def wandering_trace(tmp_path):
    """ACL is woken from CPU 0, preempted on CPU 1, goes on with CPU 2, and comes back."""
    trace = Trace()
    trace.run(0, 0, MAIN)
    trace.wake(100, 0, MAIN, ACL, 1)
    trace.run(200, 1, ACL)
    trace.switch(1000, 1, ACL, "R+", SQ)
    trace.migrate(1500, 2, IDLE, ACL, 1, 2)
    trace.run(1500, 2, ACL)
    trace.sleep(2000, 2, ACL)
    trace.sleep(3000, 1, SQ)
    trace.wake(4000, 0, MAIN, ACL, 1)
    trace.run(4100, 1, ACL)
    trace.sleep(5000, 1, ACL)
    return trace.save(tmp_path / "t.txt")


@needs_perfetto
def test_cpu_cut_keeps_wakers_and_ends_waits(tmp_path):
    wakers = """select w.tid from thread_state s join thread w on w.utid = s.waker_utid
        where s.state = 'R' and s.dur > 100"""
    inputs = [wandering_trace(tmp_path), "--cpu", "1"]
    rows = convert_and_query(tmp_path, inputs, states=STATES, wakers=wakers)
    assert rows["problems"] == [] and {cpu for cpu, _, _ in rows["switches"]} == {1}
    assert [row[1:] for row in rows["states"] if row[0] != 900] == [
        ("R", 100, 200),
        ("Running", 200, 1000),
        ("R+", 1000, 1500),
        ("R", 4000, 4100),
        ("Running", 4100, 5000),
    ]
    assert rows["wakers"] == [(100,), (100,)]


def test_cpu_cut_in_json(tmp_path):
    lanes = convert_to_lanes(tmp_path, wandering_trace(tmp_path), "--cpu", "1")
    assert lanes.keys() == {"CPU 001", "acl_thread:101", "dev14_sq_task:900"}
    assert [span[1:] for span in lanes["acl_thread:101"]] == [
        (100, 200),
        (200, 1000),
        (1000, 1500),
        (4000, 4100),
        (4100, 5000),
    ]


def test_cpu_cut_in_the_database_keeps_whole_threads(tmp_path):
    lanes = insight.lanes(insight.convert(tmp_path, wandering_trace(tmp_path), "--cpu", "1"))
    assert lanes.keys() == {"CPU 001", "acl_thread:101", "dev14_sq_task:900"}
    assert ("Running", 1500, 2000, {"cpu": "002"}) in lanes["acl_thread:101"]


def test_leaving_out_a_cpu_of_the_job_is_pointed_out(tmp_path):
    inputs = [both_running().save(tmp_path / "t.txt"), one_bubble().save(tmp_path)]
    warnings = hbtrace("convert", *inputs, "--cpu", "0", "-o", tmp_path / "o.json").stderr
    assert "acl_thread (101) also ran on CPUs that --cpu leaves out" in warnings
    assert "python3 (100)" not in warnings


@needs_perfetto
def test_loss_that_spans_the_edge_stays_a_gap(tmp_path):
    trace = both_running()
    trace.preempt(1000, 4800, 1, ACL, SQ)
    trace.lose(4799, 1, 812)
    path = trace.save(tmp_path / "t.txt")
    assert convert_to_lanes(tmp_path, path, *WINDOW)["CPU 001"][0] == ("events lost", 2000, 4800)
    rows = convert_and_query(tmp_path, [path, *WINDOW], states=STATES)
    assert rows["problems"] == [("ftrace_cpu_has_data_loss",)]
    assert rows["slices"] == [("events lost", T0_NS + 2000_000, 2800_000)]
    assert rows["states"] == [(100, "Running", 2000, 5000), (101, "Running", 4800, 5000)]


def test_counter_holds_its_value_at_the_start(tmp_path):
    profile = one_bubble()
    for us, mhz in [(100, 800), (1500, 1800), (3000, 0.1), (5900, 5)]:
        event = {"ph": "C", "name": "freq", "pid": profile.hardware, "tid": 0}
        profile.events.append({**event, "ts": profile.stamp(us), "args": {"MHz": mhz}})
    convert_to_lanes(tmp_path, profile.save(tmp_path), "--from", "@5000.002", "--to", "@5000.005")
    events = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    samples = [(e["ts"] - T0_NS / 1000, e["args"]["value"]) for e in events if e["ph"] == "C"]
    assert sorted(samples) == [(2000, 1800), (3000, 0.1)]


@pytest.mark.parametrize(
    "time",
    [
        "0.002",
        "0.002s",
        "2 ms",
        "2000us",
        "00:00:00.002 000 000",
        "@5000.002",
        "5000.002",
        "5000002000000ns",
        f"{OFFSET_NS + T0_NS + 2000_000}ns",
    ],
)
def test_ways_to_say_a_time(tmp_path, time):
    inputs = [both_running().save(tmp_path / "t.txt"), one_bubble().save(tmp_path)]
    for flag, kept in [("--from", (2000, 7000)), ("--to", (0, 2000))]:
        assert convert_to_lanes(tmp_path, *inputs, flag, time)["CPU 000"][0][1:] == kept


def test_rank_cut(tmp_path):
    for rank in (0, 1, 2, 5000):
        one_bubble(rank=rank).save(tmp_path / "ranks")
    out = tmp_path / "out.json"
    hbtrace("convert", tmp_path / "ranks", "--rank", "1-2", "--rank", "5000", "-o", out)
    events = json.loads(out.read_text())["traceEvents"]
    names = {e["args"]["name"] for e in events if e["name"] == "process_name"}
    assert {name.split()[1] for name in names} == {"1", "2", "5000"}
    error = hbtrace("convert", tmp_path / "ranks", "--rank", "0,7", "-o", out, status=1).stderr
    assert "no rank 7; the inputs have ranks 0-2,5000" in error


@needs_perfetto
def test_rank_cut_in_perfetto(tmp_path):
    for rank in range(3):
        one_bubble(rank=rank, pid=100 + 10 * rank, acl=101 + 10 * rank).save(tmp_path / "ranks")
    names = "select name from process where name glob '*Rank*'"
    rows = convert_and_query(tmp_path, [tmp_path / "ranks", "--rank", "0,2"], names=names)
    assert rows["problems"] == []
    assert {re.search(r"Rank (\d)", name)[1] for (name,) in rows["names"]} == {"0", "2"}
    assert [name for name, _, _ in rows["slices"]].count("aten::mm") == 2


@pytest.mark.parametrize("rank", [0, 1])
def test_rank_chooses_the_clock_of_the_database(tmp_path, rank):
    one_bubble(rank=0).save(tmp_path)
    start_info = one_bubble(rank=1, pid=110, acl=111).save(tmp_path) / "PROF_1/host/start_info"
    raw_ns = T0_NS - OFFSET_NS % 1000
    start_info.write_text(start_info.read_text().replace(str(raw_ns), str(raw_ns + 300_000)))
    both_running().save(tmp_path / "t.txt")
    database = insight.convert(tmp_path, tmp_path, "--rank", str(rank))
    lanes = insight.lanes(database, T0_NS + OFFSET_NS - 300_000 * rank)
    assert insight.spans(lanes["CPU 000"]) == [("python3:100", 0, 7000)]


@pytest.mark.parametrize("name", ["o.pftrace", "o.json", "ftrace_data.db"])
@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--from", "1"], 1, "0.000000000 to 0.007000000 s  (@5000.000000000 to @5000.007000000)"),
        (["--to", "@12"], 1, "nothing lies between --from and --to"),
        (["--to", "0"], 1, "nothing lies between --from and --to"),
        (["--cpu", "9-12"], 1, "it has CPUs 0-1"),
        (["--rank", "0"], 1, "no input is a profile with a rank"),
        (["--from", "2", "--to", "1"], 2, "--to must be later"),
        (["--from", "-1"], 2, "takes a time"),
        (["--to", "1min"], 2, "takes a time"),
        (["--to", "1e30"], 2, "takes a time"),
        (["--rank", "3-1"], 2, "takes a list"),
        (["--rank", "1,"], 2, "takes a list"),
        (["--cpu", ""], 2, "takes a list"),
        (["--format", "xml"], 2, "takes perfetto, json or db"),
    ],
)
def test_empty_or_malformed_cut(tmp_path, name, flags, status, message):
    trace = both_running().save(tmp_path / "t.txt")
    done = hbtrace("convert", trace, *flags, "-o", tmp_path / name, status=status)
    assert message in done.stderr and os.listdir(tmp_path) == ["t.txt"]


def test_vendor_flags(tmp_path):
    trace, profile = both_running().save(tmp_path / "trace.dat"), one_bubble().save(tmp_path)
    lanes = convert_to_lanes(tmp_path, "--input", trace, "--profiling_data", profile)
    assert lanes["CPU 000"] == [("python3:100", 0, 6000.001)]
    hbtrace("convert", "--format=json", f"--profiling_data={profile}", cwd=tmp_path)
    assert (tmp_path / "ftrace_data.json").read_text() == (tmp_path / "out.json").read_text()
    hbtrace("convert", "--profiling_data", profile, cwd=tmp_path)
    lanes = insight.lanes(tmp_path / "ftrace_data.db", T0_NS + OFFSET_NS)
    assert insight.spans(lanes["CPU 000"]) == [("python3:100", 0, 6000.001)]

    hbtrace("convert", "--input", trace, "--format", "json", "--output", tmp_path / "any")
    assert json.loads((tmp_path / "any").read_text())["traceEvents"]
    done = hbtrace("convert", trace, "--format", "json", "-o", tmp_path / "x.pftrace", status=2)
    assert "end it in .json" in done.stderr
