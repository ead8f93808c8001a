"""Advice follows the cause and the recorded settings."""

import pytest
from harness import advise, hbtrace
from planted import (
    ACL,
    IDLE,
    MAIN,
    SQ,
    T0_NS,
    BinaryTrace,
    Profile,
    Trace,
    both_running,
    ns,
    one_bubble,
)
from planted_kineto import ALL_REDUCE, CLOCK_PAIRS, one_gpu_bubble
from rerun import Fault, Op, Run
from tracedat import waking

ROUND_US = 200


def job_threads(**facts):
    return [{"tid": tid, "pid": MAIN[1], "name": name, **facts} for name, tid in (MAIN, ACL)]


def settings(**variables):
    return [{"pid": MAIN[1], "name": name, "value": value} for name, value in variables.items()]


def running(**snapshot):
    trace = BinaryTrace(4, clock_pairs=CLOCK_PAIRS, **snapshot)
    for cpu, task in enumerate([MAIN, ACL]):
        trace.run(0, cpu, task)
        trace.sleep(7000, cpu, task)
    return trace


def first_finding(tmp_path, trace, profile):
    return advise(trace.save(tmp_path / "t.dat"), profile.save(tmp_path))["findings"][0]


def churn(graph=False, **variables):
    """The launch thread takes 150 us to wake for each of 20 ops, which the producer waits for."""
    trace = BinaryTrace(2, threads=job_threads(), settings=settings(**variables))
    profile = Profile()
    trace.run(0, 0, MAIN)
    for start in range(0, 20 * ROUND_US, ROUND_US):
        trace.records[0].append((T0_NS + ns(start + 20), waking(MAIN[1], ACL, 1)))
        trace.sleep(start + 21, 0, MAIN)
        trace.run(start + 170, 1, ACL)
        profile.queued((start + 18, start + 20), (start + 171, start + 190))
        profile.task(start + 190, start + 195, launch=(start + 180, start + 185))
        trace.records[1].append((T0_NS + ns(start + 199), waking(ACL[1], MAIN, 0)))
        trace.switch(start + 199.5, 1, ACL, "S", IDLE)
        trace.run(start + 200, 0, MAIN)
    if graph:
        profile.task(4010, 4011, **{"Model Id": 48})
    return trace, profile


def test_churn_is_a_finding_with_its_rate_and_cost(tmp_path):
    first = first_finding(tmp_path, *churn())
    assert (first["cause"], first["victim"]["tid"]) == ("wakeup", ACL[1])
    assert first["sleeps_per_s"] == pytest.approx(10**6 / ROUND_US, rel=0.05)
    assert first["recoverable_ns"] == pytest.approx(19 * 151_000, rel=0.01)
    assert first["commands"] == ["export TASK_QUEUE_ENABLE=2"]


def test_churn_shows_in_a_trace_alone(tmp_path):
    first = advise(churn()[0].save(tmp_path / "t.dat"))["findings"][0]
    assert (first["cause"], first["victim"]["tid"]) == ("wakeup", ACL[1])
    assert first["delay_ns"] == pytest.approx(20 * 150_000, rel=0.06)


@pytest.mark.parametrize(
    "options, words",
    [
        ({"TASK_QUEUE_ENABLE": "2"}, "level 2 already"),
        ({"graph": True}, "captures graphs"),
        ({"ASCEND_LAUNCH_BLOCKING": "1"}, "unset ASCEND_LAUNCH_BLOCKING"),
    ],
)
def test_level_2_is_not_advised_where_it_cannot_help(tmp_path, options, words):
    first = first_finding(tmp_path, *churn(**options))
    assert (first["cause"], first["commands"]) == ("wakeup", [])
    assert words in first["advice"]


def test_level_2_is_not_advised_for_a_gpu(tmp_path):
    run = Run("kineto", [[Op(10, 10), Fault("wakeup", 150)] * 30])
    first = advise(*run.save(tmp_path))["findings"][0]
    assert first["cause"] == "wakeup" and first["sleeps_per_s"] > 1000
    assert "TASK_QUEUE" not in first["advice"]


def test_idle_polling_is_no_finding(tmp_path):
    trace, poller = both_running(), ("release_thread", 104)
    for us in range(0, 7000, 50):
        trace.wake(us, 2, IDLE, poller, 2, "d.h2.")
        trace.run(us + 30, 2, poller)
        trace.sleep(us + 35, 2, poller)
    path = trace.save(tmp_path / "t.txt")
    assert advise(path)["findings"] == []
    findings = advise(path, one_bubble().save(tmp_path))["findings"]
    assert findings and "wakeup" not in [finding["cause"] for finding in findings]


def test_quota_is_named_with_the_thread_count(tmp_path):
    group = {"path": "/pod", "quota_ns": 150 * 10**6, "period_ns": 100 * 10**6}
    trace = running(
        threads=job_threads(cgroup="/pod/job"),
        cgroups=[{**group, "nr_throttled_before": 0, "nr_throttled_after": 1}],
        settings=settings(OMP_NUM_THREADS="96"),
    )
    trace.switch(1000, 1, ACL, "R+", IDLE)
    trace.run(4800, 1, ACL)
    first = first_finding(tmp_path, trace, one_bubble())
    assert (first["cause"], first["recoverable_ns"]) == ("throttled", 3800_000)
    for words in ["/pod may use 1.50 CPUs", "OMP_NUM_THREADS is 96", "Binding will not help"]:
        assert words in first["advice"]


@pytest.mark.parametrize(
    "job_cgroup, lasts", [("/pod", True), ("/system.slice/agent.service/job", False)]
)
def test_service_gets_its_unit_unless_the_job_runs_in_it(tmp_path, job_cgroup, lasts):
    agent = {"tid": 700, "pid": 700, "name": "agent", "cgroup": "/system.slice/agent.service"}
    trace = running(threads=[*job_threads(cgroup=job_cgroup), agent])
    trace.preempt(1000, 4800, 1, ACL, ("agent", 700))
    first = first_finding(tmp_path, trace, one_bubble())
    assert first["culprit"]["cgroup"] == agent["cgroup"]
    assert ("CPUAffinity=2-3 (or AllowedCPUs) in agent.service" in first["advice"]) == lasts


def test_driver_thread_is_moved_and_never_reniced(tmp_path):
    trace = running()
    trace.preempt(1000, 4800, 1, ACL, SQ)
    first = first_finding(tmp_path, trace, one_bubble())
    assert "real-time" in first["advice"] and "renice" not in first["advice"]
    assert [command.split()[0] for command in first["commands"]] == ["taskset", "taskset"]


@pytest.mark.parametrize("name", ["dev3_sq_send_wq", "dev14_sq_send_w"])
def test_rescuer_of_a_drivers_queue_is_neither_real_time_nor_movable(tmp_path, name):
    trace = both_running()
    trace.preempt(1000, 4800, 1, ACL, (name, 900))
    finding = advise(trace.save(tmp_path / "t.txt"), one_bubble().save(tmp_path))["findings"][0]
    assert finding["culprit"]["name"] == name and "real-time" not in finding["advice"]
    assert finding["commands"] and not any(" 900" in line for line in finding["commands"])


def test_short_lived_culprits_are_one_with_their_parent(tmp_path):
    trace, parent = Trace(), ("monitor.sh", 600)
    for cpu, task in enumerate([MAIN, ACL, parent]):
        trace.run(0, cpu, task)
        trace.sleep(7000, cpu, task)
    for tid, start in [(601, 1000), (602, 3000)]:
        trace.birth(start - 10, 2, parent, tid)
        trace.switch(start, 1, ACL, "R+", ("systemctl", tid))
        trace.switch(start + 1800, 1, ("systemctl", tid), "Z", ACL)
    inputs = [trace.save(tmp_path / "t.txt"), one_bubble().save(tmp_path)]
    culprit = advise(*inputs)["findings"][0]["culprit"]
    assert (culprit["tids"], culprit["parent"]["tid"]) == ([601, 602], 600)
    text = hbtrace("advise", *inputs).stdout
    assert "monitor.sh (tid 600) started these 2 short-lived processes" in text


@pytest.mark.parametrize(
    "kind, words",
    [
        ("gc", "gc.freeze()"),
        ("input", "num_workers"),
        ("lock", "GIL"),
        ("lock", "record with --futex"),
        ("io", "record with --stacks"),
        ("copy", "pinned memory"),
    ],
)
def test_advice_fits_the_cause(tmp_path, kind, words):
    run = Run("kineto", [[Op(40, 300), Fault(kind, 2000), Op(40, 300)]])
    first = advise(*run.save(tmp_path))["findings"][0]
    assert words in first["advice"] and "inding will not help" in first["advice"]
    assert first["commands"] == []


def test_op_that_synchronises_is_named(tmp_path):
    run = Run("kineto", [[*[Op(40, 300)] * 10, Fault("sync"), *[Op(200, 10)] * 10]])
    done = run.tasks[9][1]
    run.spans.op(10 + 10 * 47, done + 3, "aten::item")
    first = advise(run.spans.save(tmp_path))["findings"][0]
    assert (first["cause"], first["op"]) == ("sync", "aten::item")
    assert "Remove aten::item" in first["advice"]


def test_copy_that_synchronises_is_made_asynchronous_and_not_removed(tmp_path):
    run = Run("kineto", [[*[Op(40, 300)] * 10, Fault("sync"), *[Op(200, 10)] * 10]])
    run.spans.op(10 + 10 * 47, run.tasks[9][1] + 3, "aten::copy_")
    advice = advise(run.spans.save(tmp_path))["findings"][0]["advice"]
    assert "non_blocking=True" in advice and "Remove" not in advice


def test_long_call_of_the_runtime_is_named(tmp_path):
    profile = one_gpu_bubble()
    profile.call(1200, 4200, "cudaFree")
    first = advise(profile.save(tmp_path))["findings"][0]
    assert first["op"] == "aten::mm" and "3.00 ms inside the runtime's cudaFree" in first["advice"]


@pytest.mark.parametrize("has_peers", [False, True])
def test_gains_are_upper_bounds_beside_collectives_but_not_copies(tmp_path, has_peers):
    profile = one_gpu_bubble()
    profile.copy(6000, 6300, (5000, 5010), "DtoD (Device -> Device)")
    if has_peers:
        profile.kernel(6100, 6500, (5020, 5030), ALL_REDUCE, stream=8)
    path = profile.save(tmp_path)
    (device,) = advise(path)["devices"]
    parts = device["communication_ns"], device["exposed_copy_ns"], device["has_peers"]
    assert parts == ((400_000, 100_000, True) if has_peers else (0, 300_000, False))
    assert ("upper bounds" in hbtrace("advise", path).stdout) == has_peers


def test_group_is_named_when_its_quota_was_lifted_meanwhile(tmp_path):
    group = {"path": "/pod", "nr_throttled_before": 0, "nr_throttled_after": 1}
    trace = running(threads=job_threads(cgroup="/pod"), cgroups=[group])
    trace.switch(1000, 1, ACL, "R+", IDLE)
    trace.run(4800, 1, ACL)
    assert "cgroup /pod" in first_finding(tmp_path, trace, one_bubble())["advice"]
