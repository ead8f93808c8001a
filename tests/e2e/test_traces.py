"""Reading scheduler traces, and relating them to profiles through the host snapshot."""

import re

import pytest
import tracedat
from harness import (
    TRACES,
    advise,
    hbtrace,
    needs_trace_cmd,
    thread_times,
    trace_cmd,
)
from planted import (
    ACL,
    IDLE,
    MAIN,
    OFFSET_NS,
    SQ,
    T0_NS,
    Trace,
    both_running,
    one_bubble,
    snapshot_trailer,
)

PREEMPTED, ASLEEP = 0x100, 1


def times_us(trace, tid):
    (thread,) = [thread for thread in thread_times(trace) if thread["tid"] == tid]
    return tuple(thread[f"{state}_ns"] / 1000 for state in ("running", "runnable", "sleeping"))


def page(*switches, **options):
    records = [(T0_NS + us * 1000, tracedat.switch(*rest)) for us, *rest in switches]
    return tracedat.page(records, **options)


def preempted_dat(path, main=MAIN, acl=ACL, idle_from=None, **options):
    """As in the bubble of one_bubble(): SQ keeps the launch thread off CPU 1 for 3800 us."""
    turns = [(4800, SQ, ASLEEP, acl)]
    if idle_from:
        turns = [(idle_from, SQ, ASLEEP, IDLE), (4800, IDLE, 0, acl)]
    cpus = [
        page((0, IDLE, 0, main), (7000, main, ASLEEP, IDLE)),
        page((0, IDLE, 0, acl), (1000, acl, PREEMPTED, SQ), *turns, (7000, acl, ASLEEP, IDLE)),
    ]
    return tracedat.write(path / "t.dat", cpus, **options)


@needs_trace_cmd
@pytest.mark.parametrize("trace", sorted(TRACES.glob("*/trace.dat")), ids=lambda p: p.parent.name)
def test_binary_reads_as_trace_cmd_prints_it(tmp_path, trace):
    text = tmp_path / "report.txt"
    text.write_text(trace_cmd("report", "-t", "-N", trace).stdout)
    nr_lines = len(re.findall(r"\[\d{3}\] +\d+\.\d{9}: ", text.read_text()))
    assert advise(trace)["trace"]["events"] == nr_lines

    def totals(path):
        return [{**thread, "pid": None, "name": None} for thread in thread_times(path)]

    assert totals(trace) == totals(text)


@pytest.mark.parametrize(
    "name", ["a b", "x-1 [002] 1.5:", "==> next_pid=1", "VLLM::Worker_TP", " prev_pid=7", "", "#"]
)
def test_awkward_thread_names(tmp_path, name):
    trace = both_running()
    trace.preempt(1000, 3000, 1, ACL, (name, 555))
    path = trace.save(tmp_path / "t.txt")
    assert [t["name"] for t in thread_times(path) if t["tid"] == 555] == [name]
    assert times_us(path, 101) == (5000, 2000, 0)


def test_stale_early_waking_does_not_turn_a_sleep_into_a_wait(tmp_path):
    trace = both_running()
    trace.wake(100, 0, MAIN, ACL, 1)
    trace.sleep(105, 1, ACL)
    trace.wake(4000, 0, MAIN, ACL, 1)
    trace.run(4010, 1, ACL)
    assert times_us(trace.save(tmp_path / "t.txt"), 101) == (3095, 10, 3895)


def test_wakeup_stands_in_for_waking(tmp_path):
    trace = Trace()
    trace.run(0, 1, ACL)
    trace.sleep(100, 1, ACL)
    trace.wake(400, 1, IDLE, ACL, 1, event="sched_wakeup")
    trace.run(450, 1, ACL)
    assert times_us(trace.save(tmp_path / "t.txt"), 101) == (100, 50, 300)


def test_640_cpus_and_64k_pages_merge_in_time_order(tmp_path):
    """One thread visits the CPUs from the last to the first, for 10 us each."""
    size = 65536
    cpus = [
        page((us, IDLE, 0, ACL), (us + 10, ACL, PREEMPTED, IDLE), size=size)
        for us in range(639 * 20, -1, -20)
    ]
    trace = tracedat.write(tmp_path / "t.dat", cpus, page_size=size)
    assert times_us(trace, 101) == (6400, 6390, 0)
    assert advise(trace)["warnings"] == []


def test_state_bits_come_from_the_file(tmp_path):
    """Before Linux 4.14, 256 was 'W' and 1024 preempted."""
    turns = [(0, IDLE, 0, ACL), (10, ACL, 1024, SQ), (30, SQ, 1, ACL), (40, ACL, 256 | 2, SQ)]
    cpus = [page(*turns, (100, SQ, 1, ACL))]
    trace = tracedat.write(tmp_path / "t.dat", cpus, states="SDTtZXxKWP")
    assert times_us(trace, 101) == (20, 20, 60)


@pytest.mark.parametrize("lost, reported", [(812, 812), (None, None)])
def test_lost_page_is_a_gap(tmp_path, lost, reported):
    before = page((0, IDLE, 0, ACL), (1000, ACL, PREEMPTED, SQ))
    after = page((4800, SQ, ASLEEP, ACL), (7000, ACL, ASLEEP, IDLE), lost=lost)
    report = advise(tracedat.write(tmp_path / "t.dat", [before + after]))
    assert report["findings"] == [] and report["trace"]["lost_events"] == reported
    assert any("lost" in warning for warning in report["warnings"])


def test_cut_file_hides_what_followed(tmp_path):
    first = page((0, IDLE, 0, MAIN), (7000, MAIN, ASLEEP, IDLE))
    second = page((0, IDLE, 0, ACL), (1000, ACL, PREEMPTED, SQ)) + page((1100, SQ, ASLEEP, ACL))
    trace = tracedat.write(tmp_path / "t.dat", [first, second])
    trace.write_bytes(trace.read_bytes()[:-2000])
    report = advise(trace)
    assert report["findings"] == [] and "byte 12288" in report["warnings"][-1]


def preempted_ns(*inputs):
    return advise(*inputs)["devices"][0]["causes"].get("preempted")


def test_without_start_info_the_nearest_clock_pair_aligns(tmp_path):
    """The wall clock was stepped before and after the profiler started."""
    pairs = [
        {"raw_ns": T0_NS + shift_ns, "realtime_ns": T0_NS + shift_ns + OFFSET_NS + step_ns}
        for shift_ns, step_ns in [(-(10**9), 700_000), (5000, 0), (10**9, -900_000)]
    ]
    trace = preempted_dat(tmp_path, trailer=snapshot_trailer(clock_pairs=pairs))
    assert preempted_ns(trace, one_bubble().save(tmp_path, start_info=False)) == 3800_000


def test_start_info_beats_clock_pairs(tmp_path):
    pairs = [{"raw_ns": T0_NS, "realtime_ns": T0_NS + OFFSET_NS + 700_000}]
    trace = preempted_dat(tmp_path, trailer=snapshot_trailer(clock_pairs=pairs))
    assert preempted_ns(trace, one_bubble().save(tmp_path)) == 3800_000


def test_unrelated_clocks_are_an_error_until_an_offset_is_given(tmp_path):
    inputs = [preempted_dat(tmp_path), one_bubble().save(tmp_path, start_info=False)]
    message = hbtrace("advise", *inputs, status=1).stderr
    assert "start_info" in message and "--clock-offset" in message
    assert preempted_ns(*inputs, "--clock-offset", OFFSET_NS) == 3800_000


@pytest.mark.parametrize("command", [["advise"], ["convert", "-o", "out.pftrace"]])
def test_no_overlap_shows_both_ranges(tmp_path, command):
    inputs = [preempted_dat(tmp_path), one_bubble().save(tmp_path)]
    early = ["--clock-offset", OFFSET_NS + 60 * 10**9]
    done = hbtrace(*command, *inputs, *early, status=1, cwd=tmp_path)
    assert "5000.000000000 to 5000.007000000" in done.stderr
    assert "4940.000010000 to 4940.006000000" in done.stderr
    assert done.stdout == "" and not (tmp_path / "out.pftrace").exists()


def test_other_clock_is_refused(tmp_path):
    inputs = [preempted_dat(tmp_path, clock="local"), one_bubble().save(tmp_path)]
    assert "'local'" in hbtrace("advise", *inputs, status=1).stderr


def test_other_host_name_only_warns(tmp_path):
    trace = preempted_dat(tmp_path, trailer=snapshot_trailer(host_name="metal7"))
    report = advise(trace, one_bubble().save(tmp_path, host="pod-3"))
    (warning,) = report["warnings"]
    assert "metal7" in warning and "pod-3" in warning
    assert report["findings"][0]["culprit"]["name"] == "dev14_sq_task"


def test_container_ids_are_translated(tmp_path):
    threads = [
        {"tid": 7100, "pid": 7100, "ns_tid": 100, "ns_pid": 100},
        {"tid": 7101, "pid": 7100, "ns_tid": 101, "ns_pid": 100},
        {"tid": 101, "pid": 101, "ns_tid": 101, "ns_pid": 101},
    ]
    ids = {"main": ("python3", 7100), "acl": ("acl_thread", 7101)}
    trailer = snapshot_trailer(threads=threads, cpus=[{"cpu": cpu} for cpu in range(3)])
    trace = preempted_dat(tmp_path, **ids, trailer=trailer)
    first = advise(trace, one_bubble().save(tmp_path))["findings"][0]
    assert (first["victim"]["tid"], first["victim"]["ns_tid"]) == (7101, 101)
    assert first["commands"][0] == "taskset -pc 1 7101"


def test_thread_that_slept_through_its_ops_is_not_the_same_thread(tmp_path):
    profile = one_bubble()
    for start in range(5100, 6100, 100):
        profile.api(start, start + 10, "Runtime@EventQuery", tid=101)
    trace = Trace()
    trace.run(0, 1, ACL)
    trace.switch(5, 1, ACL, "R", SQ)
    trace.switch(7000, 1, SQ, "S", ACL)
    report = advise(trace.save(tmp_path / "t.txt"), profile.save(tmp_path))
    assert report["findings"] == [] and any("off the CPU" in w for w in report["warnings"])


def test_wait_beside_an_idle_cpu_is_throttling_if_the_counters_rose(tmp_path):
    trailer = snapshot_trailer(
        threads=[{"tid": 101, "cgroup": "/pods/job"}],
        cgroups=[{"path": "/pods", "nr_throttled_before": 3, "nr_throttled_after": 4}],
    )
    trace = preempted_dat(tmp_path, idle_from=2500, trailer=trailer)
    first = advise(trace, one_bubble().save(tmp_path))["findings"][0]
    assert (first["cause"], first["culprit"], first["free_ns"]) == ("throttled", None, 3800_000)


@pytest.mark.parametrize("recorded, trusted", [("node1", [0]), ("metal7", [])])
def test_one_thread_cannot_serve_two_hosts(tmp_path, recorded, trusted):
    trace = preempted_dat(tmp_path, trailer=snapshot_trailer(host_name=recorded))
    ranks = [one_bubble(rank=r).save(tmp_path, host=h) for r, h in [(0, "node1"), (8, "node2")]]
    report = advise(trace, *ranks)
    assert [finding["rank"] for finding in report["findings"] if finding["culprit"]] == trusted


def test_mask_beyond_the_recorded_cpus_warns(tmp_path):
    trailer = snapshot_trailer(
        recorded_cpus="0-1",
        cpus=[{"cpu": n} for n in range(4)],
        threads=[{"tid": 100, "cpus": "0-3"}, {"tid": 101, "cpus": "1"}],
    )
    report = advise(preempted_dat(tmp_path, trailer=trailer), one_bubble().save(tmp_path))
    (warning,) = report["warnings"]
    assert warning.startswith("python3 may run on CPUs that were not recorded")


def test_newer_snapshot_asks_for_an_upgrade(tmp_path):
    trace = preempted_dat(tmp_path, trailer=snapshot_trailer(version=2))
    assert "upgrade" in hbtrace("advise", trace, status=1).stderr
