"""Planted ftrace text: old kernels, loss, and what happens to a file on its way to us."""

import re

import pytest
from harness import advise, hbtrace, stats
from planted import ACL, IDLE, MAIN, SQ, Trace, both_running, one_bubble

WORKER = ("kworker/1:0", 77)


def thread(report, task):
    (found,) = [row for row in report["threads"] if row["tid"] == task[1]]
    return found


def culprits(report):
    rows = [row for row in report["delays"] if row["culprit_tid"]]
    return {(row["tid"], row["culprit_tid"]): row["time_ns"] // 1000 for row in rows}


def preempted():
    trace = both_running()
    trace.preempt(1000, 4800, 1, ACL, SQ)
    return trace


def rewritten(trace, path, change):
    path.write_bytes(change(trace.save(path).read_text()).encode())
    return path


# Runnable, preempted, asleep, blocked, an idle worker, and dead.
@pytest.mark.parametrize(
    "states",
    [
        pytest.param("R R+ S D I Z", id="4.20"),
        pytest.param("S R+ D T R+ P", id="4.15"),
        pytest.param("R R+ S D t D|T", id="early-4.14"),
        pytest.param("R R+ S D|K D|N x", id="4.9"),
        pytest.param("0 256 1 2 128 32", id="raw-4.20"),
        pytest.param("0x1 0x100 0x2 0x4 0x100 0x40", id="raw-4.15"),
        pytest.param("0 4096 1 130 1026 64", id="raw-4.9"),
        pytest.param("0 1024 1 130 1 64", id="raw-3.10"),
    ],
)
def test_states_of_every_kernel(tmp_path, states):
    """The idle task, which gives a shifted kernel away, leaves only after the others have."""
    runnable, forced, asleep, blocked, idle, dead = states.split()
    trace = Trace()
    trace.switch(0, 1, ACL, runnable, SQ)
    trace.switch(10, 1, SQ, asleep, ACL)
    trace.switch(30, 1, ACL, forced, WORKER)
    trace.switch(70, 1, WORKER, idle, ACL)
    trace.switch(150, 1, ACL, blocked, MAIN)
    trace.switch(310, 1, MAIN, dead, IDLE)
    trace.switch(1000, 1, IDLE, runnable, ACL)
    report = stats(trace.save(tmp_path / "t.txt"))

    def waits_us(task):
        row = thread(report, task)
        return [row[f"{state}_ns"] // 1000 for state in ("runnable", "sleeping", "blocked")]

    assert waits_us(ACL) == [50, 850, 850] and waits_us(MAIN) == [0, 0, 0]
    assert waits_us(SQ) == [0, 990, 0] and waits_us(WORKER) == [0, 930, 0]


def test_shifted_states_that_show_too_late_blame_nobody(tmp_path):
    trace = Trace()
    for us in range(0, 70_000, 2):
        trace.switch(us, 1, ACL, "R+", SQ)
        trace.switch(us + 1, 1, SQ, "D", ACL)
    trace.switch(70_000, 0, IDLE, "S", MAIN)
    report = stats(trace.save(tmp_path / "t.txt"))
    assert report["delays"] == [] and thread(report, ACL)["runnable_ns"] is None
    assert any("misreport" in warning for warning in report["warnings"])


@pytest.mark.parametrize(
    "success, expected_us", [("", 3000), (" success=1", 3000), (" success=0", 0)]
)
def test_wakeup_alone_starts_a_wait(tmp_path, success, expected_us):
    trace = Trace()
    trace.switch(0, 1, ACL, "S", SQ)
    trace.wake(1000, 1, SQ, ACL, 1, event="sched_wakeup")
    trace.switch(4000, 1, SQ, "S", ACL)
    path = rewritten(trace, tmp_path / "t.txt", lambda s: s.replace(" target", f"{success} target"))
    assert culprits(stats(path)).get((101, 900), 0) == expected_us


def test_a_wakeup_from_a_trace_cmd_older_than_the_kernel(tmp_path):
    trace = Trace()
    trace.switch(0, 1, ACL, "S", SQ)
    trace.event(1000, 1, SQ, "sched_wakeup: acl_thread:101 [120]<CANT FIND FIELD success> CPU:001")
    trace.switch(4000, 1, SQ, "S", ACL)
    report = stats(trace.save(tmp_path / "t.txt"))
    assert culprits(report) == {(101, 900): 3000} and report["warnings"] == []


@pytest.mark.parametrize(
    "marker, count",
    [
        ("CPU:1 [LOST 812 EVENTS]", 812),
        ("CPU:1 [LOST EVENTS]", None),
        ("CPU:1 [812 EVENTS DROPPED]", 812),
        ("CPU:1 [EVENTS DROPPED]", None),
        ("job: CPU:1 [812 EVENTS DROPPED]", 812),
    ],
)
def test_loss_is_a_gap(tmp_path, marker, count):
    """The same two tasks are on either side, so only the marker shows that something is missing."""
    trace = preempted()
    trace.lines.append((4799, marker))
    path = trace.save(tmp_path / "t.txt")
    report = stats(path)
    assert (report["lost_events"], report["gap_ns"], culprits(report)) == (count, 3800_000, {})
    causes = advise(path, one_bubble().save(tmp_path))["devices"][0]["causes"]
    assert causes["unknown"] >= 3800_000 and not causes.get("preempted")


def test_wait_that_ends_elsewhere_before_the_marker_is_not_blamed(tmp_path):
    """Text tells of a loss only when that CPU has its next event."""
    trace = Trace()
    trace.run(0, 0, MAIN)
    trace.switch(1000, 1, ACL, "R+", SQ)
    trace.migrate(4000, 0, MAIN, ACL, 1, 0)
    trace.switch(4000, 0, MAIN, "S", ACL)
    trace.lose(6000, 1, 812)
    trace.sleep(6000, 1, SQ)
    path = trace.save(tmp_path / "t.txt")
    assert culprits(stats(path)) == {} and advise(path)["findings"] == []


def test_cpu_whose_start_was_overwritten(tmp_path):
    trace = Trace()
    trace.run(0, 0, MAIN)
    trace.wake(1000, 0, MAIN, ACL, 1)
    trace.lines.append((4800, "##### CPU 1 buffer started ####"))
    trace.switch(4800, 1, SQ, "S", ACL)
    report = stats(trace.save(tmp_path / "t.txt"))
    assert (report["lost_events"], report["gap_ns"], culprits(report)) == (None, 4800_000, {})
    assert thread(report, SQ)["running_ns"] == 0


def test_damaged_switch_is_not_blamed_on_its_neighbour(tmp_path):
    trace = both_running()
    trace.switch(1000, 1, ACL, "R+", SQ)
    trace.event(1100, 1, SQ, "sched_switch: prev_comm=dev14_sq_task prev_pid=9")
    trace.switch(4800, 1, WORKER, "I", ACL)
    report = stats(trace.save(tmp_path / "t.txt"))
    assert culprits(report) == {} and "line 6" in report["warnings"][0]


def as_perf(text):
    pattern = r"(?m)^( *\S+)-(\d+) +(\[\d+\]) d..2. (\S+) "
    return re.sub(pattern, r"\1 \2 \3 \4 sched:", text)


def as_plugin(text):
    task = r"{0}_comm=(\S+) {0}_pid=(\d+) {0}_prio=120"
    pattern = rf"{task.format('prev')} prev_state=(\w)\+? ==> {task.format('next')}"
    return re.sub(pattern, r"\1:\2 [120] \3 ==> \4:\5 [120]", text)


def test_perf_loss(tmp_path):
    trace = preempted()
    trace.lines.append(
        (4799, "   dev14_sq_task   900 [001]  5000.004799: PERF_RECORD_LOST lost 812")
    )
    report = stats(rewritten(trace, tmp_path / "t.txt", as_perf))
    assert (report["lost_events"], report["gap_ns"], culprits(report)) == (812, 3800_000, {})


def test_perf_sample_saved_twice(tmp_path):
    trace = preempted()
    trace.switch(1000, 1, ACL, "R+", SQ)
    report = stats(rewritten(trace, tmp_path / "t.txt", as_perf))
    assert culprits(report) == {(101, 900): 3800} and report["warnings"] == []


RESPELLINGS = {
    "perf with the plugin": lambda s: as_plugin(as_perf(s)),
    "trace-cmd 3.3": lambda s: "cpus=4\n" + as_plugin(s.split("\n", 2)[2]),
    "instance": lambda s: re.sub(r"(?m)^ ", "job:  ", s),
    "unknown tgid": lambda s: s.replace(" [00", " (-------) [00"),
    "eight flags": lambda s: s.replace("d..2.", "dNl.2.11"),
    "CRLF": lambda s: s.replace("\n", "\r\n"),
    "CR": lambda s: s.replace("\n", "\r"),
    "blank lines": lambda s: s.replace("\n", "\n\n"),
    "trailing blanks": lambda s: s.replace("\n", " \t\n"),
    "no indentation": lambda s: re.sub(r"(?m)^ +", "", s),
    "squeezed": lambda s: re.sub(" +", " ", s),
    "no-break spaces": lambda s: s.replace(" ", "\xa0").replace("#\xa0", "# "),
    "grep's colours": lambda s: s.replace("switch", "\033[01;31m\033[Kswitch\033[m\033[K"),
    "no last line end": str.rstrip,
}


@pytest.mark.parametrize("name", RESPELLINGS)
def test_respelling(tmp_path, name):
    report = stats(rewritten(preempted(), tmp_path / "t.txt", RESPELLINGS[name]))
    assert report["events"] == {"sched_switch": 6} and report["warnings"] == []
    assert culprits(report) == {(101, 900): 3800}


def test_times_that_are_counts_are_refused(tmp_path):
    path = rewritten(preempted(), tmp_path / "t.txt", lambda s: s.replace(" 5000.", " 5000"))
    assert "counts, not seconds" in hbtrace("stats", path, status=1).stderr


def test_relative_times_cannot_be_aligned(tmp_path):
    def as_latency(text):
        return re.sub(r"\[00(\d)\] d..2. 5000.00(\d{4})000:", r"\1d..2. \2us+:", text)

    path = rewritten(preempted(), tmp_path / "t.txt", as_latency)
    assert culprits(stats(path)) == {(101, 900): 3800}
    message = hbtrace("advise", path, one_bubble().save(tmp_path), status=1).stderr
    assert "time since the first event" in message


def test_interrupts_alone_are_not_enough_for_advice(tmp_path):
    trace = Trace()
    trace.irq(0, 10, 1, ACL, 40, "eth0")
    path = trace.save(tmp_path / "t.txt")
    assert stats(path)["totals"]["interrupt_ns"] == 10_000
    assert "holds no sched_switch" in hbtrace("advise", path, status=1).stderr
