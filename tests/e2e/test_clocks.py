"""A trace and a profile whose clocks differ by a planted amount."""

import re

import pytest
from harness import advise, hbtrace
from planted import OFFSET_NS, SQ, T0_NS, BinaryTrace, Profile, Trace, ns
from planted_kineto import KinetoProfile
from planted_threads import LENGTH_US, bursts, drawn_ops, matched, plant_ops, plant_runs

TIDS = {100, 101}


def moved(runs, by_us):
    return [(start + by_us, end + by_us) for start, end in runs]


def job(tmp_path, trace_ahead_us, trace=None, profile=None, **saving):
    trace, profile = trace or Trace(2), profile or Profile()
    for cpu, tid in enumerate(sorted(TIDS)):
        plant_runs(trace, cpu, tid, moved(bursts(tid), trace_ahead_us))
        plant_ops(profile, tid, tid, bursts(tid))
    return trace.save(tmp_path / "trace", **saving), profile.save(tmp_path)


def check_hint(message, trace_ahead_us):
    """Ops stop 5 us short of their runs' ends, which is all that the offset can be known to."""
    hinted_ns = int(re.search(r"With --clock-offset (\d+)", message)[1])
    assert abs(hinted_ns - (OFFSET_NS - ns(trace_ahead_us))) <= 5000


@pytest.mark.parametrize("ahead_us", [0, 20, -20])
def test_text_is_taken_to_be_on_the_raw_clock(tmp_path, ahead_us):
    assert matched(tmp_path, *job(tmp_path, ahead_us)) == (TIDS, [])


@pytest.mark.parametrize("ahead_us", [150, -150, 300, -2000, 50_000])
def test_text_on_another_clock_is_noticed(tmp_path, ahead_us):
    inputs = job(tmp_path, ahead_us)
    tids, [warning] = matched(tmp_path, *inputs)
    assert tids == set() and "mono_raw does not seem to fit" in warning
    check_hint(warning, ahead_us)
    assert matched(tmp_path, *inputs, "--clock-offset", OFFSET_NS - ns(ahead_us)) == (TIDS, [])


def test_text_that_misses_the_profile_altogether(tmp_path):
    message = hbtrace("advise", *job(tmp_path, 7_000_000), status=1).stderr
    assert "do not overlap" in message and "taken to be on mono_raw" in message
    check_hint(message, 7_000_000)


def test_the_offset_is_found_after_a_long_start_up(tmp_path):
    """For seconds only one thread exists, and it hardly leaves its CPU: any offset fits that."""
    trace, profile = Trace(3), Profile()
    plant_runs(trace, 0, 100, [(at, at + 9950) for at in range(0, 9_000_000, 10_000)])
    for cpu, tid in enumerate([100, 101, 102]):
        plant_runs(trace, cpu, tid, moved(bursts(tid, 2_000_000), 9_000_000))
        plant_ops(profile, tid, tid, bursts(tid, 2_000_000))
    inputs = trace.save(tmp_path / "trace"), profile.save(tmp_path)
    message = hbtrace("advise", *inputs, "--clock-offset", 0, status=1).stderr
    check_hint(message, 9_000_000)


def test_trace_dat_on_another_clock_needs_the_offset(tmp_path):
    inputs = job(tmp_path, 9000, BinaryTrace(2), clock="local")
    message = hbtrace("advise", *inputs, status=1).stderr
    assert "'local'" in message
    check_hint(message, 9000)
    assert matched(tmp_path, *inputs, "--clock-offset", OFFSET_NS - 9000_000) == (TIDS, [])


def test_kineto_beside_text_needs_the_offset(tmp_path):
    inputs = job(tmp_path, 0, profile=KinetoProfile())
    message = hbtrace("convert", *inputs, "-o", tmp_path / "out.json", status=1).stderr
    assert "on the wall clock" in message
    check_hint(message, 0)
    assert matched(tmp_path, *inputs, "--clock-offset", OFFSET_NS) == (TIDS, [])


def test_a_wrong_offset_overrides_the_files_and_is_checked_too(tmp_path):
    tids, [warning] = matched(tmp_path, *job(tmp_path, 0), "--clock-offset", OFFSET_NS + 700_000)
    assert tids == set() and "--clock-offset does not seem to fit" in warning
    check_hint(warning, 0)


def test_a_regular_loop_fits_many_offsets_so_none_is_named(tmp_path):
    trace, profile = Trace(1), Profile()
    runs = [(at, at + 600) for at in range(0, LENGTH_US, 2000)]
    plant_runs(trace, 0, 100, moved(runs, 1000))
    plant_ops(profile, 100, 100, runs[10:-10])
    tids, [warning] = matched(tmp_path, trace.save(tmp_path / "trace"), profile.save(tmp_path))
    assert tids == set() and "With --clock-offset" not in warning


def test_a_wrong_clock_blames_nobody_even_for_a_thread_that_fits_any(tmp_path):
    """The launch thread spins, so only the main thread shows that the clock is wrong."""
    trace, profile = Trace(2), Profile()
    plant_runs(trace, 0, 100, moved(bursts(100), 700))
    plant_ops(profile, 100, 100, bursts(100))
    plant_runs(trace, 1, 101, [(0, LENGTH_US)])
    trace.preempt(2700, 3700, 1, ("python3", 101), SQ)
    profile.task(100, 1000, launch=(50, 80))
    profile.task(5000, 6000, launch=(4950, 4980))
    inputs = trace.save(tmp_path / "trace"), profile.save(tmp_path)
    assert "preempted" not in advise(*inputs)["devices"][0]["causes"]
    right = advise(*inputs, "--clock-offset", OFFSET_NS - 700_000)
    assert right["devices"][0]["causes"]["preempted"] == 1000_000


def steered_job(tmp_path, wall_us):
    """wall_us gives the wall clock's reading at a time of the raw clock."""
    pairs = [
        {"raw_ns": T0_NS + ns(us), "realtime_ns": T0_NS + OFFSET_NS + ns(wall_us(us))}
        for us in range(0, 2_000_001, 100_000)
    ]
    trace, profile, runs = BinaryTrace(1, clock_pairs=pairs), KinetoProfile(), bursts(1, 2_000_000)
    plant_runs(trace, 0, 100, runs)
    for start, end in runs:
        profile.op(wall_us(start + 5), wall_us(end - 5), "ran on 100")
    return runs, (trace.save(tmp_path / "trace"), profile.save(tmp_path))


@pytest.mark.parametrize("ppm", [400, -400, 30])
def test_ntps_steering_is_taken_out_of_a_wall_clock_profile(tmp_path, ppm):
    runs, inputs = steered_job(tmp_path, lambda us: round(us * (1 + ppm / 1e6), 3))
    ops, warnings = drawn_ops(tmp_path, *inputs)
    assert warnings == []
    for op, (start, _) in zip(ops, runs, strict=True):
        assert op["ts"] == pytest.approx(T0_NS / 1000 + start + 5, abs=0.1)


def test_a_step_of_the_wall_clock_is_told(tmp_path):
    _, inputs = steered_job(tmp_path, lambda us: us + 30_000 * (us > 1_050_000))
    assert "the wall clock jumped by 30" in drawn_ops(tmp_path, *inputs)[1][0]
