"""What advise says a fix gives back, against the same job simulated without the fault."""

import random

import pytest
from harness import SAMPLES, advise, hbtrace, needs_samples
from planted import ACL, MAIN, SQ, Profile, Trace, both_running, one_bubble
from planted_kineto import KinetoProfile
from rerun import HOG, TRUTH, VENDORS, Fault, Op, Run

DEVICE_BOUND = [Op(40, 300)] * 10
HOST_BOUND = [Op(200, 10)] * 10


def named(finding):
    return finding["cause"], finding["culprit"] and finding["culprit"]["name"]


def step_with(fault):
    """A synchronise costs nothing until host-bound ops follow it."""
    if fault.kind == "sync":
        return [*DEVICE_BOUND, fault, *HOST_BOUND]
    return [Op(40, 300), fault, *DEVICE_BOUND]


@pytest.mark.parametrize("kind", TRUTH)
@pytest.mark.parametrize("vendor", VENDORS)
def test_each_cause_is_first_and_priced_as_a_rerun(tmp_path, vendor, kind):
    program = [step_with(Fault(kind, 2000))] * 3
    run, fixed = Run(vendor, program), Run(vendor, program, without=[kind])
    report = advise(*run.save(tmp_path))
    (device,), first = report["devices"], report["findings"][0]
    assert named(first) == TRUTH[kind]
    assert (device["span_ns"], device["free_ns"]) == (run.span_ns, run.free_ns)
    assert first["predicted_span_ns"] == pytest.approx(fixed.span_ns, abs=20_000)
    assert first["predicted_free_ns"] == pytest.approx(fixed.free_ns, abs=20_000)
    assert first["predicted_step_ns"] == pytest.approx(fixed.step_ns, abs=10_000)
    assert device["step_ns"] == run.step_ns
    assert first["count"] == 3 and first["replayed"] and device["unknown"] == {}


@pytest.mark.parametrize("vendor", VENDORS)
def test_delay_that_only_eats_the_lead_outranks_the_op_that_looks_late(tmp_path, vendor):
    program = [[*DEVICE_BOUND, Fault("preempted", 2400), *HOST_BOUND]] * 3
    run, fixed = Run(vendor, program), Run(vendor, program, without=["preempted"])
    first = advise(*run.save(tmp_path))["findings"][0]
    assert (named(first), first["free_ns"]) == (TRUTH["preempted"], 0)
    assert first["recoverable_ns"] == pytest.approx(run.span_ns - fixed.span_ns, abs=20_000)


@pytest.mark.parametrize("vendor", VENDORS)
def test_frequent_preemption_that_costs_nothing_is_no_finding(tmp_path, vendor):
    program = [[Op(40, 300), *[Op(40, 300), Fault("preempted", 200)] * 30]] * 3
    run = Run(vendor, program)
    assert run.span_ns == Run(vendor, program, without=["preempted"]).span_ns
    inputs = run.save(tmp_path)
    assert advise(*inputs)["findings"] == []
    assert "not host bound" in hbtrace("advise", *inputs).stdout


@pytest.mark.parametrize("longer_us", [0, 300])
def test_fault_that_another_hides_is_priced_with_it(tmp_path, longer_us):
    """Both threads are preempted at once, for 4 ms. Freeing one gains only its longer wait."""
    resumed = 5000 + longer_us
    profile, trace = Profile(), both_running()
    profile.queued((10, 20), (30, 90))
    profile.task(100, 200, launch=(50, 80))
    profile.queued((900, 910), (920, 5010))
    profile.task(5020, 5025, launch=(5001, 5009))
    trace.preempt(1000, 5000, 1, ACL, HOG)
    profile.op(920, resumed + 30, "aten::mm")
    trace.preempt(1000, resumed, 0, MAIN, SQ)
    profile.queued((resumed + 10, resumed + 20), (resumed + 30, resumed + 50))
    profile.task(resumed + 60, resumed + 100, launch=(resumed + 35, resumed + 45))

    findings = advise(profile.save(tmp_path), trace.save(tmp_path / "trace.txt"))["findings"]
    (main,) = (finding for finding in findings if named(finding) == TRUTH["preempted"])
    assert main["recoverable_ns"] == pytest.approx(longer_us * 1000, abs=30_000)
    assert main["joint_recoverable_ns"] == pytest.approx((resumed - 1000) * 1000, abs=30_000)


def test_preempted_consumer_that_catches_up_is_charged_but_no_finding(tmp_path):
    run = Run("ascend", [[Op(1000, 10)] * 10])
    # The fifth op is enqueued at 5024, and its dequeue is held up until 5825.
    for event in run.spans.profile.events:
        if event["name"] in ("Dequeue@aclnnMm", "Node@launch", "aclnnMm"):
            micros, rest = event["ts"].split(".")
            if 5020 < int(micros) - int(run.spans.profile.stamp(0).split(".")[0]) < 5100:
                event["ts"] = f"{int(micros) + 800}.{rest}"
    run.trace.preempt(5025, 5825, 1, ACL, SQ)
    report = advise(*run.save(tmp_path))
    assert report["devices"][0]["causes"]["preempted"] == 800_000
    assert [finding["cause"] for finding in report["findings"] if finding["culprit"]] == []


@pytest.mark.parametrize("vendor", VENDORS)
def test_all_fixes_together(tmp_path, vendor):
    tail = [*[Op(40, 300)] * 3, Fault("sync"), *HOST_BOUND]
    program = [[*DEVICE_BOUND, Fault("gc", 9000), *tail, Op(40, 300)]] * 3
    run, fixed = Run(vendor, program), Run(vendor, program, without=["gc", "sync"])
    report = advise(*run.save(tmp_path))
    assert [finding["cause"] for finding in report["findings"] if finding["replayed"]] == [
        "gc",
        "sync",
    ]
    assert report["devices"][0]["predicted_span_ns"] == pytest.approx(fixed.span_ns, abs=20_000)


@pytest.mark.parametrize("vendor", ["kineto", "xprof"])
def test_full_launch_queue_caps_the_lead(tmp_path, vendor):
    program = [[*DEVICE_BOUND * 2, *HOST_BOUND * 2]] * 3
    run, fixed = Run(vendor, program, slots=5), Run(vendor, program)
    first = advise(*run.save(tmp_path))["findings"][0]
    assert (first["cause"], first["victim"]["tid"]) == ("queue_full", MAIN[1])
    assert "launch queue full" in first["summary"]
    assert first["worst"]["duration_ns"] == pytest.approx(max(run.launches_us) * 1000, abs=10_000)
    assert first["predicted_span_ns"] == pytest.approx(fixed.span_ns, abs=20_000)


def test_consumer_that_is_too_slow_fills_the_queue(tmp_path):
    profile, done, now = Profile(), [], 0
    for _ in range(60):
        pushed = max(now + 2, done[-8] + 1 if len(done) >= 8 else 0)
        taken = max(pushed, done[-1] if done else 0) + 1
        done.append(taken + 200)
        profile.queued((now, pushed), (taken, done[-1]))
        profile.task(taken + 200, taken + 210, launch=(taken + 190, taken + 195))
        now = pushed + 5
    first = advise(profile.save(tmp_path))["findings"][0]
    assert (first["cause"], first["op"]) == ("queue_full", "Dequeue@aclnnMm")
    assert (first["victim"]["tid"], first["culprit"]["tid"]) == (MAIN[1], ACL[1])


def test_step_time_does_not_include_the_hosts_lead(tmp_path):
    """Each step's upload starts two steps early, on a stream of its own."""
    profile = KinetoProfile()
    for number in range(4):
        profile.step(100 * number, 100 * number + 100, number)
        profile.kernel(100 * number + 20, 100 * number + 30, (100 * number + 10,) * 2, stream=8)
        start = 2000 + 1000 * number
        profile.kernel(start, start + 1000, (100 * number + 50, 100 * number + 55))
    assert advise(profile.save(tmp_path))["devices"][0]["step_ns"] == 1000_000


def test_synchronises_with_a_name_each_are_one_finding(tmp_path):
    profile = KinetoProfile()
    for number in range(2000):
        start = 100 * number
        profile.kernel(start + 10, start + 50, (start, start + 5))
        profile.op(start + 6, start + 56, f"request_{number}")
        profile.sync(start + 7, start + 55)
    (found,) = [each for each in advise(profile.save(tmp_path))["findings"] if each["replayed"]]
    assert (found["cause"], found["op"]) == ("sync", None)
    assert found["recoverable_ns"] > 1900 * 45_000


def test_long_gaps_inside_a_graph_are_unknown(tmp_path):
    profile = KinetoProfile()
    profile.graph([(100, 200), (205, 300), (5300, 5400)], launch=(50, 90))
    (device,) = advise(profile.save(tmp_path))["devices"]
    assert (device["unknown"], device["causes"]["device_wait"]) == ({"graph_gap": 5000_000}, 5000)


def random_program(dice):
    kinds = dice.sample(sorted(set(TRUTH) - {"gil", "sync"}), 3)
    steps = []
    for _ in range(3):
        step = [Op(40, 300)]
        for _ in range(25):
            if dice.random() < 0.25:
                step.append(Fault(dice.choice(kinds), dice.randint(50, 3000)))
            step.append(Op(dice.randint(10, 200), dice.randint(10, 400)))
        steps.append(step)
    return kinds, steps


@pytest.mark.parametrize("seed", range(24))
def test_random_jobs(tmp_path, seed):
    vendor = VENDORS[seed % 3]
    kinds, program = random_program(random.Random(seed))
    run = Run(vendor, program)
    inputs = run.save(tmp_path)
    report = advise(*inputs)
    (device,) = report["devices"]
    assert sum(device["causes"].values()) == run.free_ns
    assert device["replayed_span_ns"] == run.span_ns

    slack_ns = run.span_ns / 1000
    found = {named(finding): finding for finding in report["findings"]}
    for kind in kinds:
        gain_ns = run.span_ns - Run(vendor, program, without=[kind]).span_ns
        if TRUTH[kind] in found:
            assert found[TRUTH[kind]]["recoverable_ns"] == pytest.approx(gain_ns, abs=slack_ns)
        else:
            assert gain_ns < run.span_ns / 100
    fixed = Run(vendor, program, without=[kind for kind in kinds if TRUTH[kind] in found])
    assert device["predicted_span_ns"] == pytest.approx(fixed.span_ns, abs=slack_ns)

    for number in (1, device["bubbles"]):
        bubble = advise(*inputs, "--bubble", number)
        now_ns = bubble["start_ns"]
        for part in bubble["parts"]:
            assert part["start_ns"] == now_ns and part["duration_ns"] > 0
            now_ns += part["duration_ns"]
        assert now_ns == bubble["start_ns"] + bubble["duration_ns"]


@pytest.mark.parametrize("seed", range(12))
def test_wake_cycles_end(tmp_path, seed):
    """Threads wake each other at random, many in the same nanosecond."""
    dice = random.Random(seed)
    threads = [MAIN, ACL, ("a", 102), ("b", 103)]
    trace, awake = Trace(), {0}
    trace.run(0, 0, MAIN)
    for us in sorted(dice.randrange(0, 7000, 250) for _ in range(300)):
        waker, other = dice.choice(sorted(awake)), dice.randrange(4)
        if other not in awake:
            trace.wake(us, waker, threads[waker], threads[other], other)
            trace.run(us, other, threads[other])
            awake.add(other)
        elif other != waker:
            trace.sleep(us, other, threads[other])
            awake.remove(other)
    report = advise(trace.save(tmp_path / "t.txt"), one_bubble(enqueued=4880).save(tmp_path))
    (device,) = report["devices"]
    assert sum(device["causes"].values()) == 4000_000
    assert sum(device["unknown"].values()) == device["causes"].get("unknown", 0)
    assert device["replayed_span_ns"] == 5900_000
    assert all(len(finding["chain"]) <= 8 for finding in report["findings"])


def test_bubble_as_a_timeline(tmp_path):
    trace = both_running()
    trace.preempt(800, 4800, 1, ACL, SQ)
    inputs = [trace.save(tmp_path / "t.txt"), one_bubble().save(tmp_path)]
    assert "Worst bubbles: #1 at 0.001000 s." in hbtrace("advise", *inputs).stdout
    lines = hbtrace("advise", *inputs, "--bubble", 1).stdout.splitlines()
    assert lines[0] == (
        "Bubble 1: Rank 4 sat idle for 4.00 ms, from 0.001000 s. 95.0% of it is 'preempted'."
    )
    assert " ".join(lines[3].split()) == (
        "0 ns 3.80 ms 95.0% preempted acl_thread was kept off CPU 1 by dev14_sq_task"
    )
    assert lines[-1] == "Then aclnnMm started."
    assert "the inputs have 1" in hbtrace("advise", *inputs, "--bubble", 2, status=1).stderr
    assert "add the profile" in hbtrace("advise", inputs[0], "--bubble", 1, status=1).stderr
    assert "from 1 up" in hbtrace("advise", *inputs, "--bubble", "0", status=2).stderr


def test_report_says_why_it_does_not_know(tmp_path):
    trace = both_running()
    trace.preempt(800, 2000, 1, ACL, SQ)
    trace.lose(3000, 1, 50)
    trace.preempt(4000, 4800, 1, ACL, SQ)
    inputs = [trace.save(tmp_path / "t.txt"), one_bubble().save(tmp_path)]
    assert advise(*inputs)["devices"][0]["unknown"] == {"lost_events": 2000_000}
    text = hbtrace("advise", *inputs).stdout
    assert "Unknown: 50.0% of Free.\n     50.0%: events were lost" in text


def sample_profiles():
    found = [path for kind in ("ascend", "kineto", "xprof") for path in SAMPLES.glob(f"{kind}/*/")]
    return sorted(path for path in found if path.is_dir() and "cpu-" not in path.name)


@needs_samples
@pytest.mark.parametrize("path", sample_profiles(), ids=lambda path: path.name)
def test_replay_gives_back_a_real_run(path):
    for device in advise(path)["devices"]:
        assert device["replayed_span_ns"] == pytest.approx(device["span_ns"], rel=0.001)


@needs_samples
def test_loader_is_first_only_without_workers():
    def causes(name):
        return [each["cause"] for each in advise(SAMPLES / "kineto" / name)["findings"]]

    assert causes("resnet50-2021-workers0")[0] == "input"
    assert "input" not in causes("resnet50-2021-workers4")
