"""Public traces, and cases made after other parsers' bugs. Their READMEs give the answers."""

import re

import pytest
from harness import SAMPLES, advise, hbtrace, needs_samples, stats
from perfetto import convert_and_query, needs_perfetto

pytestmark = needs_samples

PUBLIC = SAMPLES / "ftrace"
CASES = SAMPLES / "ftrace-cases"

# Events, switches, wakings, wakeups, CPUs with events and declared, first and last time.
ANSWERS = {
    "tracecompass-x86-critical-path": (146, 28, 12, 12, 3, None, 26186336630000, 26186338971000),
    "tracecompass-x86-syscalls": (1052, 60, 30, 30, 8, None, 395705673000, 395708272000),
    "tracecompass-android-irq": (139, 67, 0, 45, 1, 2, 108255501000, 108279671000),
    "catapult-no-flags": (91, 58, 0, 33, 1, None, 50260647576000, 50260767491000),
    "trappy-android-tgid": (2506, 715, 0, 421, 8, 8, 538064659000, 538802729000),
    "lisa-report-raw": (2941, 1856, 0, 1068, 6, 6, 76211513000, 82888010000),
    "trappy-arm64-v6": (757, 755, 0, 0, 4, 6, 106439675570920, 106439679363540),
    "lisa-arm64-idle-migrate-v6": (3724, 399, 0, 0, 6, 6, 2084021442860, 2084449525380),
    "lisa-arm64-converted-v7": (3724, 399, 0, 0, 6, 6, 2084021442860, 2084449525380),
}


def public(name):
    (path,) = (PUBLIC / name).iterdir()
    return path


def case(name):
    return stats(CASES / name / "input.txt")


def thread(report, tid):
    (found,) = [row for row in report["threads"] if row["tid"] == tid]
    return found


def times_us(report, tid):
    row = thread(report, tid)
    return tuple(row[f"{state}_ns"] / 1000 for state in ("running", "runnable", "sleeping"))


def waits_us(report, tid):
    rows = [row for row in report["delays"] if row["tid"] == tid]
    return {row["culprit_tid"]: row["time_ns"] / 1000 for row in rows}


def wakers(tmp_path, name, tid):
    """Who Perfetto says woke a thread, and whether from an interrupt."""
    sql = f"""select w.tid, w.name, s.irq_context from thread_state s join thread t using (utid)
        join thread w on w.utid = s.waker_utid where t.tid = {tid}"""
    return convert_and_query(tmp_path, [CASES / name / "input.txt"], wakers=sql)["wakers"]


@pytest.mark.parametrize("name", ANSWERS)
def test_public_trace(name):
    report = stats(public(name))
    counts = [report["events"].get(f"sched_{kind}", 0) for kind in ("switch", "waking", "wakeup")]
    rest = [report[key] for key in ("cpus", "declared_cpus", "first_ns", "last_ns")]
    assert (sum(report["events"].values()), *counts, *rest) == ANSWERS[name]
    assert not [warning for warning in report["warnings"] if "damaged" in warning]
    assert not [row for row in report["threads"] if re.fullmatch("<.*>", row["name"] or "")]


@pytest.mark.parametrize("command", ["stats", "advise"])
def test_trace_without_scheduler_events_says_so(command):
    done = hbtrace(command, public("trappy-arm32-no-sched-v6"), status=1)
    assert "holds no sched_switch" in done.stderr


def test_overwritten_events_are_counted():
    assert stats(public("tracecompass-android-irq"))["lost_events"] == 223807 - 69657


@pytest.mark.parametrize(
    "name, runnable",
    [
        ("lisa-report-raw", "0|4096"),
        ("tracecompass-x86-critical-path", r"R\+?"),
        ("trappy-android-tgid", r"R\+?"),
        ("catapult-no-flags", r"R\+?"),
    ],
)
def test_preemptions_of_old_kernels(name, runnable):
    pattern = rf"prev_pid=[1-9]\d* prev_prio=\S+ prev_state=(?:{runnable}) "
    expected = len(re.findall(pattern, public(name).read_text()))
    assert stats(public(name))["totals"]["preemptions"] == expected


def test_shifted_states_are_corrected():
    """Only jbd2 was preempted. It alone blocked, too, which that kernel prints as T."""
    report = stats(public("tracecompass-x86-syscalls"))
    for key in ("preemptions", "blocked_ns"):
        assert [row["name"] for row in report["threads"] if row[key]] == ["jbd2/sdd1-8"]
    (warning,) = report["warnings"]
    assert "shifted" in warning


def test_no_flags_column():
    report = case("no-flags-column")
    assert report["events"] == {"sched_switch": 2}
    assert (report["first_ns"], report["last_ns"]) == (99999_999900_000, 100000_000400_000)
    (row,) = report["thread_cpus"]
    assert (row["tid"], row["cpu"], row["running_ns"]) == (4100, 3, 500_000)


def test_seven_flag_columns():
    report = case("seven-flag-columns")
    assert report["total_events"] == 3 and times_us(report, 4100) == (250, 0, 0)


def test_placeholder_comm():
    assert {row["name"] for row in case("placeholder-comm")["threads"]} == {"feeder", "sink"}


def test_state_idle():
    report = case("state-I")
    assert times_us(report, 77) == (0, 20, 5000) and thread(report, 77)["blocked_ns"] == 0


def test_preempted_is_not_asleep():
    report = case("preempted-is-not-asleep")
    assert times_us(report, 4100) == (800, 3700, 0)
    assert waits_us(report, 4100) == {900: 3200, 950: 500}


def test_waking_before_switch_out():
    report = case("waking-before-switch-out")
    assert times_us(report, 4101) == (102, 4000, 0) and waits_us(report, 4101) == {5000: 4000}


@needs_perfetto
@pytest.mark.parametrize("name", ["placeholder-comm", "waking-before-switch-out"])
def test_the_waker_is_feeder(tmp_path, name):
    ((tid, waker, in_interrupt),) = wakers(tmp_path, name, 4101)
    assert (tid, waker) == (4100, "feeder") and not in_interrupt


@needs_perfetto
def test_the_waker_is_an_interrupt(tmp_path):
    assert [row[2] for row in wakers(tmp_path, "seven-flag-columns", 4101)] == [1]


def test_idle_is_not_preempted():
    report = case("idle-is-not-preempted")
    assert report["events"] == {"sched_switch": 4} and report["totals"]["preemptions"] == 1
    left = {row["tid"]: (row["switches"], row["preemptions"]) for row in report["threads"]}
    assert left == {4100: (1, 1), 4101: (1, 0), 5000: (0, 0)}


def test_unpaired_irq():
    report = case("unpaired-irq")
    own_us = {row["interrupt"]: row["self_ns"] / 1000 for row in report["interrupts"]}
    assert own_us == {"eth0 rx-0": 10, "NET_RX": 90, "nvme0q1": 0}
    assert [row["number"] for row in report["interrupts"] if row["unpaired"]] == [41]
    assert thread(report, 4100)["interrupt_ns"] == 100_000
    assert thread(report, 4100)["running_ns"] is None


def test_lost_events():
    report = case("lost-events")
    (cpu,) = report["per_cpu"]
    assert (report["lost_events"], cpu["cpu"], cpu["gap_ns"]) == (812, 2, 900_000_000)
    assert times_us(report, 5000) == (0, 0, 0) and 5000 not in waits_us(report, 4100)
    assert advise(CASES / "lost-events/input.txt")["findings"] == []


def test_perf_script_in_container():
    keys = ("tid", "ns_tid", "name", "running_ns")
    found = [[row[key] for key in keys] for row in case("perf-script-in-container")["threads"]]
    assert found == [[88123, 37, "data loader", 900_000], [88124, 38, "sink", 100_000]]


@pytest.mark.parametrize(
    "path, switches, last_ns, running_us",
    [
        ("page-size-64k/input.dat", 100, 5_000_990_000, 500),
        ("dat-new-option-and-v7/input-v6.dat", 4, 5_000_030_000, 20),
        ("dat-new-option-and-v7/input-v7.dat", 4, 5_000_030_000, 20),
    ],
)
def test_binary_cases(path, switches, last_ns, running_us):
    report = stats(CASES / path)
    assert report["events"] == {"sched_switch": switches}
    assert (report["first_ns"], report["last_ns"]) == (5_000_000_000, last_ns)
    assert times_us(report, 4100)[0] == running_us
