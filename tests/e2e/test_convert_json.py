"""Chrome JSON, as the real Perfetto loads it and as MindStudio Insight's source reads it."""

import collections
import json
import re

import pytest
from chrome import ChromeTrace
from harness import SAMPLES, TRACES, hbtrace, needs_samples
from perfetto import check_profile, convert_and_query, convert_to_lanes, needs_perfetto, to_ns
from planted import ACL, IDLE, MAIN, OFFSET_NS, SQ, T0_NS, both_running, one_bubble
from planted_kineto import one_gpu_bubble
from planted_xprof import one_tpu_bubble

ON_THREADS = """select t.name, t.tid, p.name, s.name, s.ts, s.dur from slice s
    join thread_track tt on tt.id = s.track_id join thread t using (utid)
    join process p using (upid)"""
ODD_NAMES = ['say "hi"', "}{ ]", "a\\b", "名前 🙂", "</script>", "007", '\\"']


@needs_perfetto
def test_recording_with_its_profile(tmp_path):
    directory = TRACES / "sq-task"
    (timeline,) = directory.rglob("trace_view.json")
    truth = json.loads((directory / "truth.json").read_text())
    rows = convert_and_query(tmp_path, [directory / "trace.txt", timeline], "json", on=ON_THREADS)
    assert rows["problems"] == []
    check_profile(rows, ChromeTrace(timeline), truth["profile_offset_ns"])

    runs = {(lane, ts): name for lane, _, _, name, ts, _ in rows["on"] if lane.startswith("CPU ")}
    pattern = r"\[(\d+)\].* (\d+\.\d+): sched_switch:.*next_pid=([1-9]\d*)"
    switches = re.findall(pattern, (directory / "trace.txt").read_text())
    # One that is followed by another in the same microsecond leaves nothing to draw.
    last = {(f"CPU {cpu}", to_ns(seconds)): tid for cpu, seconds, tid in switches[:-1]}
    assert len(last) > 100
    for place, tid in last.items():
        assert runs[place].endswith(f":{tid}")

    (launcher,) = [thread["tid"] for thread in truth["threads"] if thread["role"] == "launch"]
    owners = {row[1:3] for row in rows["on"] if row[3].startswith("Dequeue@")}
    assert owners == {(launcher, "python3 (Rank 4)")}


@needs_perfetto
@needs_samples
@pytest.mark.parametrize("pattern", ["pt-2025-2rank-json/level2/rank1*", "pt-2026-matmul/*"])
def test_epoch_times_keep_their_nanoseconds(tmp_path, pattern):
    (timeline,) = (SAMPLES / "ascend").glob(f"{pattern}/*/trace_view.json")
    rows = convert_and_query(tmp_path, [timeline], "json")
    assert rows["problems"] == []
    base_ns = json.loads((tmp_path / "out.json").read_text())["baseTimeNanoseconds"]
    check_profile(rows, ChromeTrace(timeline), base_ns)


@needs_perfetto
def test_odd_names_and_overlaps_in_perfetto(tmp_path):
    profile = one_bubble()
    for i, name in enumerate([*ODD_NAMES, "ends in \\", "bell\a"]):
        profile.api(500 + i, 2000 + i, name, **{name: name})
    directory = profile.save(tmp_path, start_info=False)
    names = """select hex(s.name), hex(a.string_value), s.ts, s.dur from slice s
        join args a using (arg_set_id) where s.dur = 1500000 order by s.ts"""
    rows = convert_and_query(tmp_path, [directory], "json", names=names)
    assert rows["problems"] == []
    base_ns = json.loads((tmp_path / "out.json").read_text())["baseTimeNanoseconds"]
    expected = [*ODD_NAMES, "ends in \\x5c", "bell\\x07"]
    assert len(rows["names"]) == len(expected)
    for i, (name, value, ts, _) in enumerate(rows["names"]):
        # Perfetto 52 leaves most backslashes escaped.
        assert bytes.fromhex(str(name)).decode().replace("\\\\", "\\") == expected[i]
        assert value == name and ts + base_ns == OFFSET_NS + T0_NS + (500 + i) * 1000


def test_states_interrupts_and_loss(tmp_path):
    trace = both_running()
    trace.irq(200, 210, 0, MAIN, 11, "arch_timer")
    trace.preempt(1000, 2000, 1, ACL, SQ)
    trace.sleep(3000, 1, ACL, "D")
    trace.wake(3500, 0, MAIN, ACL, 1)
    trace.run(3600, 1, ACL)
    trace.run(100, 2, ("lossy", 7))
    trace.lose(4000, 2, 812)
    trace.irq(4001, 4002, 2, IDLE, 11, "arch_timer")
    lanes = convert_to_lanes(tmp_path, trace.save(tmp_path / "t.txt"))
    assert lanes["acl_thread:101"] == [
        ("Running", 0, 1000),
        ("Runnable (Preempted)", 1000, 2000),
        ("Running", 2000, 3000),
        ("Uninterruptible Sleep", 3000, 3500),
        ("Runnable", 3500, 3600),
        ("Running", 3600, 7000),
    ]
    assert lanes["CPU 001"][1] == ("dev14_sq_task:900", 1000, 2000)
    assert lanes["CPU 000 interrupts"] == [("arch_timer", 200, 210)]
    assert lanes["CPU 002"] == [("events lost", 100, 4001)]
    assert '"woken by":"python3:100"' in (tmp_path / "out.json").read_text()


@pytest.mark.parametrize(
    ("kind", "plant"), [("NPU", one_bubble), ("GPU", one_gpu_bubble), ("TPU", one_tpu_bubble)]
)
def test_a_device_is_titled_by_its_kind(tmp_path, kind, plant):
    hbtrace("convert", plant().save(tmp_path), "-o", tmp_path / "out.json")
    events = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    titles = " ".join(e["args"]["name"] for e in events if e["name"] == "process_name")
    assert set(re.findall(r"\b.PU\b", titles)) == {kind}


def test_outputs_beside_the_inputs_are_not_taken_for_profiles(tmp_path):
    both_running().save(tmp_path / "t.txt")
    one_bubble().save(tmp_path)
    before = hbtrace("advise", tmp_path)
    for name in ("job.json", "job.pftrace", "ftrace_data.db") * 2:
        hbtrace("convert", tmp_path, "-o", tmp_path / name)
    after = hbtrace("advise", tmp_path)
    assert (after.stdout, after.stderr) == (before.stdout, before.stderr)
    assert (
        "written by 'hbtrace convert'" in hbtrace("advise", tmp_path / "job.json", status=1).stderr
    )


def test_what_insight_needs(tmp_path):
    """It parses the text between the first event and the end of the last, in parts cut at "ph"."""
    profile = one_bubble()
    for i, name in enumerate(ODD_NAMES):
        profile.api(500 + i, 2000 + i, name, **{name: name})
    out = tmp_path / "out.json"
    hbtrace("convert", both_running().save(tmp_path / "t.txt"), profile.save(tmp_path), "-o", out)
    text = out.read_text()
    assert "profilingType" not in text[: text.index("[")]

    events, start = [], text.index("{", text.index('"traceEvents"'))
    for phase in re.finditer('"ph"', text):
        end = text.index("}", phase.start()) + 1
        assert "{" not in text[phase.start() : end]
        events.append(json.loads(text[start:end]))
        start = text.find("{", end)
    assert events == json.loads(text)["traceEvents"]
    assert {event["ph"] for event in events} == set("MXsf")
    assert {event["name"] for event in events if event["ph"] == "M"} == {
        f"{kind}_{what}" for kind in ("process", "thread") for what in ("name", "sort_index")
    }

    starts = {(e["pid"], e["tid"], e["ts"]) for e in events if e["ph"] == "X"}
    arrows = collections.defaultdict(str)
    for event in events:
        if event["ph"] in "sf":
            assert (event["pid"], event["tid"], event["ts"]) in starts
            arrows[event["id"]] += event["ph"]
    assert {"".join(sorted(ends)) for ends in arrows.values()} == {"fs"}
    named = {(e["pid"], e["tid"]) for e in events if e["name"] == "thread_name"}
    assert {start[:2] for start in starts} <= named
