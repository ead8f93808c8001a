"""One bubble, from 1000 to 5000 us, with each cause planted in turn."""

import random

import pytest
from harness import advise, hbtrace
from planted import ACL, IDLE, MAIN, SQ, Profile, Trace, both_running, one_bubble

HOG = ("kubelet", 700)
HELPER = ("pt_pin_memory", 102)


@pytest.fixture
def blame(tmp_path):
    def run(trace, profile):
        inputs = [profile.save(tmp_path)] + ([trace.save(tmp_path / "t.txt")] if trace else [])
        report = advise(*inputs)
        (device,) = report["devices"]
        assert sum(device["causes"].values()) == device["free_ns"]
        report["us"] = {cause: ns / 1000 for cause, ns in device["causes"].items()}
        report["first"] = report["findings"][0] if report["findings"] else None
        report["text"] = hbtrace("advise", *inputs).stdout
        return report

    return run


def names(finding):
    return tuple(finding[who] and finding[who]["name"] for who in ("victim", "culprit"))


def culprits(report):
    return [finding["culprit"]["name"] for finding in report["findings"] if finding["culprit"]]


def test_preempted_launch_thread(blame):
    trace = both_running()
    trace.preempt(800, 4800, 1, ACL, SQ)
    report = blame(trace, one_bubble())
    # Only the 3800 us inside the bubble count. The call and the 20 us after it are the launch.
    assert report["us"] == {"preempted": 3800, "host_compute": 150, "launch": 50}
    first = report["first"]
    assert (first["victim"]["tid"], first["culprit"]["tid"]) == (101, 900)
    assert (first["rank"], first["cpus"], first["count"]) == (4, [1], 1)
    assert first["commands"] == ["taskset -pc 1 101", "taskset -pc 2 900"]
    # Without it, all that follows the enqueue at 900 would come 3900 us sooner.
    assert (first["free_ns"], first["recoverable_ns"]) == (3800_000, 3900_000)
    assert report["text"].startswith(
        "Rank 4: Free 67.8%. acl_thread was kept off CPU 1 by dev14_sq_task once, costing 3.90 ms."
    )


def test_preemption_while_the_device_is_busy_is_not_blamed(blame):
    trace = both_running()
    trace.preempt(200, 900, 1, ACL, SQ)
    trace.preempt(5100, 5900, 1, ACL, SQ)
    assert culprits(blame(trace, one_bubble())) == []


def test_preempted_consumer_with_nothing_to_take_is_not_blamed(blame):
    trace = both_running()
    trace.preempt(1000, 4000, 1, ACL, SQ)
    report = blame(trace, one_bubble(enqueued=4880))
    assert culprits(report) == []
    assert (report["first"]["cause"], report["first"]["op"]) == ("host_compute", "aten::mm")
    assert report["first"]["free_ns"] == 3880_000
    assert "binding will not help" in report["first"]["advice"]


def test_preempted_producer_with_work_already_queued_is_not_blamed(blame):
    trace = both_running()
    trace.preempt(1000, 4000, 0, MAIN, HOG)
    assert culprits(blame(trace, one_bubble())) == []


@pytest.mark.parametrize("spins", [True, False])
def test_preempted_producer_is_found_through_the_queue(blame, spins):
    trace = both_running()
    trace.preempt(1500, 4500, 0, MAIN, HOG)
    if not spins:
        trace.sleep(95, 1, ACL)
        trace.wake(4875, 0, MAIN, ACL, 1)
        trace.run(4895, 1, ACL)
    report = blame(trace, one_bubble(enqueued=4880))
    assert names(report["first"]) == ("python3", "kubelet")
    assert [link["name"] for link in report["first"]["chain"]] == ["acl_thread", "python3"]
    assert report["us"]["preempted"] == 3000
    assert report["us"].get("wakeup", 0) == (0 if spins else 20)


def test_preemption_inside_the_launch_call(blame):
    profile = Profile()
    profile.task(100, 1000, launch=(50, 80))
    profile.task(5000, 6000, launch=(1100, 4990))
    trace = both_running()
    trace.preempt(1200, 4400, 1, ACL, SQ)
    assert blame(trace, profile)["us"] == {"preempted": 3200, "launch": 700, "host_compute": 100}


def waiting_for_helper():
    trace = both_running()
    trace.run(0, 3, HELPER)
    trace.sleep(1000, 0, MAIN)
    trace.wake(4500, 3, HELPER, MAIN, 0)
    trace.run(4500, 0, MAIN)
    return trace


def test_chain_through_a_waker(blame):
    trace = waiting_for_helper()
    trace.preempt(1200, 4200, 3, HELPER, HOG)
    report = blame(trace, one_bubble(enqueued=4880))
    assert names(report["first"]) == ("pt_pin_memory", "kubelet")
    assert (report["us"]["preempted"], report["us"]["lock"]) == (3000, 500)
    chain = "acl_thread waited for python3, which waited for pt_pin_memory, which kubelet kept off"
    assert f"{chain} CPU 3." in report["text"]


def test_running_waker_is_a_lock(blame):
    first = blame(waiting_for_helper(), one_bubble(enqueued=4880))["first"]
    assert (first["cause"], *names(first)) == ("lock", "python3", "pt_pin_memory")
    assert first["free_ns"] == 3500_000 and first["commands"] == []


@pytest.mark.parametrize(
    "irq, state, cause",
    [("arch_timer", "S", "sleep"), ("ahci", "D", "io"), ("some_card", "S", "unknown")],
)
def test_task_under_a_waking_interrupt_is_not_the_waker(blame, irq, state, cause):
    trace = both_running()
    trace.run(0, 3, HOG)
    trace.sleep(1000, 0, MAIN, state)
    trace.irq(4490, 4510, 3, HOG, 11, irq)
    trace.wake(4500, 3, HOG, MAIN, 0, flags="d.h2.")
    trace.run(4500, 0, MAIN)
    report = blame(trace, one_bubble(enqueued=4880))
    assert report["us"][cause] == 3500 and culprits(report) == []


def test_nested_interrupts_count_the_innermost(blame):
    trace = both_running()
    trace.event(1000, 1, ACL, "softirq_entry: vec=6 [action=TASKLET]", "..s1.")
    trace.irq(1500, 3500, 1, ACL, 3008, "cq_update_irq")
    trace.event(4000, 1, ACL, "softirq_exit: vec=6 [action=TASKLET]", "..s1.")
    report = blame(trace, one_bubble())
    first, second = report["findings"][:2]
    assert (first["cause"], first["culprit"]["irq"], first["free_ns"]) == ("interrupt", 3008, 2e6)
    assert (second["culprit"]["name"], second["free_ns"]) == ("TASKLET", 1e6)
    # The tasklet runs where its IRQ fires, so one move ends both.
    moves = ["taskset -pc 1 101", "echo 2 > /proc/irq/3008/smp_affinity_list"]
    assert first["commands"] == second["commands"] == moves


def test_interrupt_with_no_exit_is_not_blamed(blame):
    trace = both_running()
    trace.event(1000, 1, ACL, "irq_handler_entry: irq=41 name=nvme0q1", "d.h1.")
    assert "interrupt" not in blame(trace, one_bubble())["us"]


def test_lost_events_are_unknown(blame):
    trace = both_running()
    trace.preempt(1000, 4800, 1, ACL, SQ)
    trace.lose(4799, 1, 812)
    report = blame(trace, one_bubble())
    assert report["us"]["unknown"] == 3800 and culprits(report) == []
    assert report["trace"]["lost_events"] == 812
    assert any("812" in warning for warning in report["warnings"])


def test_missing_switch_is_unknown(blame):
    trace = both_running()
    trace.switch(1000, 1, ACL, "R+", SQ)
    trace.irq(1400, 1500, 1, SQ, 11, "arch_timer")
    trace.irq(4800, 4800, 1, ACL, 11, "arch_timer")
    report = blame(trace, one_bubble())
    assert (report["us"]["preempted"], report["us"]["unknown"]) == (500, 3300)


def test_wait_beside_an_idle_cpu_blames_nobody(blame):
    """As under a cgroup quota: the hog ran, but did not keep the thread off."""
    trace = both_running()
    trace.switch(1000, 1, ACL, "R+", HOG)
    trace.sleep(3000, 1, HOG)
    trace.run(4800, 1, ACL)
    report = blame(trace, one_bubble())
    assert report["us"]["unknown"] == 3800 and culprits(report) == []


def test_woken_thread_waits_on_the_cpu_it_was_sent_to(blame):
    trace = Trace()
    trace.run(0, 0, MAIN)
    trace.run(0, 1, ACL)
    trace.run(0, 2, SQ)
    trace.switch(95, 1, ACL, "S", HOG)
    trace.wake(895, 0, MAIN, ACL, 1)
    trace.migrate(1100, 0, MAIN, ACL, 1, 2)
    trace.switch(4800, 2, SQ, "S", ACL)
    trace.sleep(7000, 2, ACL)
    report = blame(trace, one_bubble())
    assert culprits(report) == ["dev14_sq_task"]
    assert (report["first"]["cpus"], report["first"]["free_ns"]) == ([2], 3800_000)


def test_short_lived_culprits_count_as_one_and_their_parent_is_moved(blame):
    trace, parent = both_running(), ("monitor.sh", 600)
    trace.run(0, 3, parent)
    for tid, start in [(601, 1000), (602, 2000), (603, 3000)]:
        trace.birth(start - 50, 3, parent, tid)
        trace.switch(start, 1, ACL, "R", ("monitor.sh", tid))
        trace.switch(start + 900, 1, ("systemctl", tid), "Z", ACL)
    first = blame(trace, one_bubble())["first"]
    assert (first["culprit"]["name"], first["culprit"]["tids"]) == ("systemctl", [601, 602, 603])
    assert (first["count"], first["free_ns"]) == (3, 2700_000)
    assert first["commands"][-1] == "taskset -pc 2-3 600"


def test_kworker_is_named_by_its_work_and_the_victim_moves(blame):
    trace, kworker = both_running(), ("kworker/1:2", 77)
    trace.run(0, 2, HOG)
    trace.run(0, 3, ("sshd", 800))
    trace.sleep(10, 3, ("sshd", 800))
    trace.preempt(1000, 4000, 1, ACL, kworker)
    work = "workqueue_execute_start: work struct 00000000deadbeef: function vmstat_update"
    trace.event(1000, 1, kworker, work)
    first = blame(trace, one_bubble())["first"]
    assert first["culprit"]["work"] == "vmstat_update"
    assert first["commands"] == ["taskset -pc 3 101"]


def test_dispatch_threads_on_one_cpu_are_spread(blame):
    trace = Trace(nr_cpus=2)
    trace.run(0, 0, ACL)
    trace.switch(95, 0, ACL, "R", MAIN)
    trace.switch(4800, 0, MAIN, "S", ACL)
    trace.sleep(7000, 0, ACL)
    first = blame(trace, one_bubble())["first"]
    assert names(first) == ("acl_thread", "python3")
    assert first["commands"] == ["taskset -pc 1 101"]


def test_one_cpu_has_no_binding_fix(blame):
    trace = Trace(nr_cpus=1)
    trace.run(0, 0, ACL)
    trace.preempt(1000, 4800, 0, ACL, SQ)
    trace.sleep(7000, 0, ACL)
    first = blame(trace, one_bubble())["first"]
    assert first["commands"] == [] and "will not help" in first["advice"]


def test_many_small_culprits_are_pooled(blame):
    trace = both_running()
    for n in range(16):
        start = 1000 + 100 * n
        trace.preempt(start, start + 20 + (n == 7), 1, ACL, (f"dev{n}_sq_task", 900 + n))
    report = blame(trace, one_bubble())
    (found,) = [finding for finding in report["findings"] if finding["culprit"]]
    assert (found["count"], found["free_ns"]) == (16, 321_000)
    assert "by dev7_sq_task and 15 more" in found["summary"]
    assert sorted(found["culprit"]["tids"]) == list(range(900, 916))


@pytest.mark.parametrize("state", ["R+", "S"])
def test_thread_that_the_profile_shows_at_work_was_not_waiting(blame, state):
    """It ran on a CPU that was not recorded."""
    trace, profile = both_running(), one_bubble(enqueued=4880)
    trace.switch(1000, 0, MAIN, state, HOG)
    trace.wake(4690, 0, HOG, MAIN, 0)
    trace.switch(4700, 0, HOG, "S", MAIN)
    profile.op(2500, 2600, "aten::add")
    report = blame(trace, profile)
    assert culprits(report) == [] and report["us"]["unknown"] >= 3690
    assert report["text"].startswith("Rank 4: Free 67.8%. The inputs cannot explain 92.")


@pytest.mark.parametrize("drift_us, unknown_us", [(0, 0), (870, 19 * 290)])
def test_drifting_device_clock_is_not_taken_for_a_healthy_job(blame, drift_us, unknown_us):
    profile = Profile()
    for start in range(0, 6000, 300):
        profile.task(start + 10 + drift_us, start + 20 + drift_us, launch=(start, start + 5))
    report = blame(None, profile)
    assert report["us"].get("unknown", 0) == unknown_us
    assert bool(report["warnings"]) == bool(drift_us) and "nothing to fix" not in report["text"]


def test_trace_alone_says_when_it_hides_the_thread(tmp_path):
    trace = both_running()
    trace.lose(6999, 1, 5000)
    assert (
        "only 0.0% of the time of acl_thread"
        in hbtrace("advise", trace.save(tmp_path / "t")).stdout
    )


def test_profile_alone_names_the_late_thread_and_op(blame):
    report = blame(None, one_bubble(enqueued=4880))
    first = report["first"]
    assert (first["cause"], first["victim"]["tid"], first["op"]) == ("host", 100, "aten::mm")
    assert report["us"] == {"host": 3980, "launch": 20}
    assert "hbtrace record" in report["text"]


@pytest.mark.parametrize(
    "add, name, cause",
    [
        (Profile.api, "AscendCL@aclrtSynchronizeStream", "sync"),
        (Profile.api, "AscendCL@aclrtMemcpy", "copy"),
        (Profile.op, "enumerate(DataLoader)#_Iter.__next__", "input"),
    ],
)
def test_enclosing_range_beats_the_state_but_not_a_preemption(blame, add, name, cause):
    profile = one_bubble(enqueued=4880)
    add(profile, 1000, 4000, name)
    trace = both_running()
    trace.preempt(1000, 1500, 0, MAIN, HOG)
    report = blame(trace, profile)
    assert (report["us"][cause], report["us"]["preempted"]) == (2500, 500)


def test_task_held_by_a_copy(blame):
    profile = Profile()
    profile.task(100, 1000, launch=(50, 60))
    profile.task(2000, 4995, launch=(1980, 1990), name="MEMCPY_ASYNC", kind="Other")
    profile.task(5000, 6000, launch=(2100, 2110))
    assert blame(None, profile)["us"] == {"copy": 2995, "device_wait": 5, "launch": 10, "host": 990}


def test_task_held_by_an_event_hands_over_to_the_record(blame):
    profile = Profile()
    profile.task(100, 1000, launch=(50, 60))
    profile.task(1000, 5000, launch=(70, 80), name="EVENT_WAIT", kind="EVENT_WAIT")
    profile.task(5000, 6000, launch=(90, 95))
    profile.task(4999, 4999, (4980, 4990), name="EVENT_RECORD", kind="EVENT_RECORD", stream=3)
    trace = both_running()
    trace.preempt(1000, 4900, 1, ACL, SQ)
    assert blame(trace, profile)["us"]["preempted"] == 3900


@pytest.mark.parametrize(
    "launch, args, cause",
    [
        ((200, 210), {}, "device_wait"),
        (None, {"Model Id": 7}, "device_wait"),
        (None, {}, "unknown"),
    ],
)
def test_no_host_thread_is_blamed_without_a_late_launch(blame, launch, args, cause):
    profile = Profile()
    profile.task(100, 1000, launch=(50, 60))
    profile.task(5000, 6000, launch=launch, **args)
    trace = both_running()
    trace.preempt(1000, 4900, 1, ACL, SQ)
    report = blame(trace, profile)
    assert report["us"] == {cause: 4000}
    parties = [(found["cause"], found["victim"], found["culprit"]) for found in report["findings"]]
    assert parties == ([] if cause == "unknown" else [(cause, None, None)])


def test_task_that_seems_to_start_before_its_launch(blame):
    profile = Profile()
    profile.task(100, 1000, launch=(50, 60))
    profile.task(5000, 6000, launch=(5019, 5030))
    assert blame(None, profile)["us"] == {"host": 4000}


def test_trace_alone_names_who_delayed_the_dispatch_threads(tmp_path):
    trace, bystander = both_running(), ("make", 800)
    trace.run(0, 2, bystander)
    trace.preempt(100, 6900, 2, bystander, ("cc1", 801))
    trace.preempt(1000, 2000, 1, ACL, SQ)
    trace.preempt(3000, 4000, 1, ACL, SQ)
    trace.sleep(4500, 1, ACL)
    trace.wake(4600, 0, MAIN, ACL, 1)
    trace.run(4600, 1, ACL)
    trace.preempt(5000, 5500, 0, MAIN, HOG)
    report = advise(trace.save(tmp_path / "t.txt"))
    assert report["devices"] == []
    assert [(*names(f), f["count"], f["delay_ns"], f["free_ns"]) for f in report["findings"]] == [
        ("acl_thread", "dev14_sq_task", 2, 2000_000, None),
        ("python3", "kubelet", 1, 500_000, None),
    ]


@pytest.mark.parametrize("seed", range(25))
def test_parts_add_up_whatever_the_input(blame, seed):
    """Contradictory events, cycles of wakers and overlapping spans; `blame` checks the sum."""
    dice = random.Random(seed)
    tasks = [IDLE, MAIN, ACL, SQ, HELPER]
    trace, profile = both_running(), one_bubble()

    def moment(longest):
        start = dice.randrange(7000)
        return start, start + dice.randrange(longest)

    for _ in range(150):
        us, cpu, task, other = dice.randrange(7000), dice.randrange(3), *dice.sample(tasks, 2)
        trace.switch(us, cpu, task, "R" if task == IDLE else dice.choice("RSD"), other)
        trace.wake(us + 1, cpu, other, dice.choice(tasks), dice.randrange(4))
    for _ in range(3):
        kind = dice.choice(["AI_CORE", "EVENT_WAIT", "EVENT_RECORD", "MEMCPY_ASYNC"])
        name = "aclnnMm" if kind == "AI_CORE" else kind
        profile.task(*moment(300), moment(50), name, kind, stream=dice.randrange(2))
        profile.queued(moment(30), moment(300), tid=dice.choice([100, 101]))
        profile.op(*moment(900), "aten::add")
    assert blame(trace, profile)["devices"][0]["free_ns"] > 0
