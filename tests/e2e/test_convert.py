"""What the real Perfetto makes of our output."""

import json

import pytest
from chrome import ChromeTrace
from harness import SAMPLES, TRACES, advise, hbtrace, needs_samples, needs_trace_cmd
from perfetto import check_profile, check_scheduler, convert_and_query, needs_perfetto
from planted import ACL, IDLE, MAIN, OFFSET_NS, SQ, T0_NS, Trace, both_running, one_bubble

pytestmark = needs_perfetto

BUBBLES = """select s.name, s.dur, extract_arg(s.arg_set_id, 'debug.culprit') from slice s
    join track t on t.id = s.track_id where t.name = 'Bubbles' and s.depth = 0"""
STATES = """select tid, ts - 5000000000000, dur, state,
    (select tid from thread w where w.utid = waker_utid)
    from thread_state join thread using (utid) where tid != 0 order by ts"""
STATES_IN_OPS = """select tid, s.name, state from slice s
    join thread_track tt on tt.id = s.track_id join thread using (utid)
    join thread_state st on st.utid = tt.utid and s.ts >= st.ts and s.ts < st.ts + st.dur"""


@needs_trace_cmd
@pytest.mark.parametrize("trace", sorted(TRACES.glob("*/trace.*")), ids=lambda p: str(p)[-24:])
def test_recordings(tmp_path, trace):
    (timeline,) = trace.parent.rglob("trace_view.json")
    truth = json.loads((trace.parent / "truth.json").read_text())
    rows = convert_and_query(
        tmp_path,
        [trace, timeline],
        bubbles=BUBBLES,
        in_ops=STATES_IN_OPS + " where s.name glob 'Dequeue@*'",
        split="select tid from thread where tid != 0 group by tid having count(*) > 1",
        titles="select name from process where name glob '*Rank*'",
    )
    assert rows["problems"] == [] and rows["split"] == []
    check_scheduler(rows, trace)
    assert sum(dur for _, dur, _ in rows["bubbles"]) == truth["free_ns"]
    (launcher,) = [thread["tid"] for thread in truth["threads"] if thread["role"] == "launch"]
    assert {(tid, state) for tid, _, state in rows["in_ops"]} == {(launcher, "Running")}
    assert (f"python3 (Rank {truth['rank']})",) in rows["titles"]
    assert any(name.startswith("IRQ (") for name, _, _ in rows["slices"])
    if truth["culprit"]:
        name, _, culprit = max(rows["bubbles"], key=lambda bubble: bubble[1])
        assert (name, culprit) == ("preempted", truth["culprit"]["name"])

    chrome, offset_ns = ChromeTrace(timeline), truth["profile_offset_ns"]
    if not list(trace.parent.rglob("start_info")):
        # The profiler's own offset was cut to microseconds, which clock pairs cannot know.
        name, start_ns, _ = min(chrome.slices(), key=lambda span: span[1])
        found_ns = start_ns - min(ts for each, ts, _ in rows["slices"] if each == name)
        assert abs(found_ns - offset_ns) < 20_000
        offset_ns = found_ns
    check_profile(rows, chrome, offset_ns)


@needs_samples
@pytest.mark.parametrize(
    "pattern",
    [
        "pt-2025-2rank-json/level0/rank0*/*/trace_view.json",
        "pt-2025-2rank-json/level2/rank1*/*/trace_view.json",
        "pt-2026-matmul/*/*/trace_view.json",
        "msprof-2026-tiny/*/msprof_*.json",
        "msprof-2023-mindspore/*/*/timeline/msprof_0_2_1.json",
    ],
)
def test_real_profiles(tmp_path, pattern):
    (timeline,) = (SAMPLES / "ascend").glob(pattern)
    rows = convert_and_query(tmp_path, [timeline], bubbles=BUBBLES)
    assert rows["problems"] == []
    check_profile(rows, ChromeTrace(timeline))
    assert sum(dur for _, dur, _ in rows["bubbles"]) == advise(timeline)["devices"][0]["free_ns"]


@needs_samples
@needs_trace_cmd
@pytest.mark.parametrize(
    "name",
    [
        "tracecompass-x86-critical-path/trace.txt",
        "trappy-android-tgid/trace.txt",
        "catapult-no-flags/trace.txt",
        "trappy-arm64-v6/trace.dat",
        "lisa-arm64-idle-migrate-v6/trace.dat",
    ],
)
def test_real_traces(tmp_path, name):
    trace = SAMPLES / "ftrace" / name
    rows = convert_and_query(tmp_path, [trace])
    assert rows["problems"] == []
    check_scheduler(rows, trace)


def test_ties_and_early_wakings_keep_their_runnable_time(tmp_path):
    trace = Trace()
    trace.run(0, 0, MAIN)
    trace.run(0, 1, ACL)
    trace.wake(100, 0, MAIN, ACL, 1)
    trace.switch(102, 1, ACL, "S", SQ)
    trace.switch(4102, 1, SQ, "S", ACL)
    trace.sleep(5000, 1, ACL)
    trace.wake(5000, 0, MAIN, ACL, 1)
    trace.run(5500, 1, ACL)
    trace.sleep(7000, 0, MAIN)
    rows = convert_and_query(tmp_path, [trace.save(tmp_path / "t.txt")], states=STATES)
    waits = [
        (tid, round(dur, -2), waker) for tid, _, dur, state, waker in rows["states"] if state == "R"
    ]
    assert waits == [(101, 4000_000, 100), (101, 500_000, 100)]
    assert len(rows["switches"]) == 7


def test_gap_is_drawn_and_given_to_nobody(tmp_path):
    trace = both_running()
    trace.preempt(1000, 4800, 1, ACL, SQ)
    trace.lose(4799, 1, 812)
    rows = convert_and_query(tmp_path, [trace.save(tmp_path / "t.txt")], states=STATES)
    assert rows["problems"] == [("ftrace_cpu_has_data_loss",)]
    assert rows["slices"] == [("events lost", T0_NS + 1000_000, 3800_000)]
    for tid, start_ns, dur_ns, state, _ in rows["states"]:
        assert tid == 100 or state == "S" or not start_ns < 3000_000 < start_ns + dur_ns


def test_reused_tid_is_two_threads(tmp_path):
    trace = both_running()
    for start, name in [(1000, "first"), (3000, "second")]:
        trace.birth(start, 0, MAIN, 555)
        trace.run(start + 10, 2, (name, 555))
        trace.sleep(start + 500, 2, (name, 555), "Z")
    lives = "select name from thread where tid = 555 order by utid"
    rows = convert_and_query(tmp_path, [trace.save(tmp_path / "t.txt")], lives=lives)
    assert rows["problems"] == [] and rows["lives"] == [("first",), ("second",)]


def test_thread_that_never_switches_is_shown(tmp_path):
    trace = both_running()
    trace.irq(500, 510, 3, ("spinner", 321), 11, "arch_timer")
    trace.irq(500, 510, 2, IDLE, 11, "arch_timer")
    rows = convert_and_query(tmp_path, [trace.save(tmp_path / "t.txt")])
    assert [row for row in rows["switches"] if row[0] > 1] == [(3, T0_NS, 321)]


def test_overlapping_ops_stay_whole_and_on_their_thread(tmp_path):
    profile = one_bubble()
    profile.op(500, 2000, "straddles")
    profile.op(2000, 2000, "empty")
    directory = profile.save(tmp_path)
    # It comes first, but is not on the timeline, and so must not give the wall time.
    untraced = one_bubble(rank=0, pid=300, acl=301).save(tmp_path, start_info=False)
    inputs = [both_running().save(tmp_path / "t.txt"), directory, untraced]
    wall = "select to_realtime(ts) from slice where name = 'straddles'"
    rows = convert_and_query(tmp_path, inputs, in_ops=STATES_IN_OPS, wall=wall)
    (timeline,) = directory.rglob("trace_view.json")
    assert set(ChromeTrace(timeline).slices(OFFSET_NS)) <= set(rows["slices"])
    assert {(100, "straddles", "Running"), (100, "aten::mm", "Running")} <= set(rows["in_ops"])
    assert rows["wall"] == [(OFFSET_NS + T0_NS + 500_000,)]


def test_containers_with_equal_ids_stay_apart(tmp_path):
    for rank in (0, 1):
        one_bubble(rank=rank).save(tmp_path / "ranks")
    owners = """select p.name from slice s join thread_track tt on tt.id = s.track_id
        join thread using (utid) join process p using (upid) where s.name = 'aten::mm' order by 1"""
    rows = convert_and_query(tmp_path, [tmp_path / "ranks"], owners=owners)
    assert rows["owners"] == [("Rank 0 host",), ("Rank 1 host",)]


def test_failure_keeps_the_old_output(tmp_path):
    out, trace = tmp_path / "out.pftrace", tmp_path / "t.txt"
    out.write_text("old")
    trace.write_text("# tracer: nop\n")
    hbtrace("convert", trace, "-o", out, status=1)
    assert out.read_text() == "old" and sorted(tmp_path.iterdir()) == [out, trace]
