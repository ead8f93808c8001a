"""The lab and the guest, checked without hbtrace: other tests take their word as the truth."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

import pytest
from harness import LAB, ROOT, SAMPLES, TRACES, needs_samples, run, skip_if_quick
from live import FAVOURED, is_calm, judge_runs

SKIPPED = 77
SHORT = ["--steps", "5", "--ops", "12"]
SCENARIOS = ["healthy", "preempted-producer", "slow-op", "sq-task", "systemctl"]
# The victim and the culprit.
INTRUSIONS = {
    "sq-task": ("acl_thread", "dev14_sq_task"),
    "systemctl": ("acl_thread", "systemctl"),
    "preempted-producer": ("python3", "kubelet"),
}


def nanoseconds(microseconds):
    return int(Decimal(microseconds) * 1000)


class Profile:
    def __init__(self, path):
        self.events = json.loads(path.read_text(), parse_float=Decimal)
        self.lanes = {
            event["args"]["name"]: event["pid"]
            for event in self.events
            if event["name"] == "process_name"
        }
        for event in self.events:
            if "ts" in event:
                event["start"] = nanoseconds(event["ts"])
                event["end"] = event["start"] + nanoseconds(event.get("dur", 0))

    def slices(self, lane, prefix=""):
        found = (
            event
            for event in self.events
            if event["ph"] == "X"
            and event["pid"] == self.lanes[lane]
            and event["name"].startswith(prefix)
        )
        return sorted(found, key=lambda event: event["start"])


class Run:
    def __init__(self, directory):
        self.truth = json.loads((directory / "truth.json").read_text())
        (self.directory,) = directory.glob("*_ascend_pt")
        self.profile = Profile(self.directory / "ASCEND_PROFILER_OUTPUT" / "trace_view.json")


def duration_ns(events):
    return sum(event["end"] - event["start"] for event in events)


def unless_skipped(done):
    if done.returncode == SKIPPED:
        pytest.skip(done.stderr.strip())
    return done


def lab(out, scenario, *options):
    # That intruder wins by its nice value alone, so favouring its victim would weaken it.
    favour = [] if scenario == "systemctl" else FAVOURED
    command = [*favour, LAB, "--scenario", scenario, "--out", out, *options]
    done = unless_skipped(run(*command, status=None))
    assert done.returncode == 0, done.stderr
    return Run(out)


@pytest.fixture(
    scope="module",
    params=[(source, name) for source in ("live", "recorded") for name in SCENARIOS],
    ids="-".join,
)
def any_run(request, tmp_path_factory):
    source, scenario = request.param
    if source == "recorded":
        return Run(TRACES / scenario)
    return lab(tmp_path_factory.mktemp("lab"), scenario, *SHORT)


def test_tasks_overlap_lane_and_truth_agree_on_free(any_run):
    profile, truth = any_run.profile, any_run.truth
    tasks = profile.slices("Ascend Hardware")
    gaps = [after["start"] - before["end"] for before, after in zip(tasks, tasks[1:], strict=False)]
    assert min(gaps) >= 0
    assert sum(gaps) == duration_ns(profile.slices("Overlap Analysis", "Free")) == truth["free_ns"]
    assert duration_ns(profile.slices("Overlap Analysis", "Computing")) == duration_ns(tasks)
    assert tasks[-1]["end"] - tasks[0]["start"] == truth["span_ns"]
    assert tasks[0]["start"] == truth["start_ns"] + truth["profile_offset_ns"]
    assert truth["step_free_ns"] == [
        sum(
            gap
            for gap, task in zip(gaps, tasks[1:], strict=True)
            if step["start"] <= task["start"] < step["end"]
        )
        for step in profile.slices("Python", "ProfilerStep#")
    ]


def test_flows_pair_up_and_run_forwards_between_slices(any_run):
    events = any_run.profile.events
    starts = {(each["pid"], each["tid"], each["ts"]) for each in events if each["ph"] == "X"}
    flows = defaultdict(list)
    for event in events:
        if event["ph"] in ("s", "f"):
            assert (event["pid"], event["tid"], event["ts"]) in starts
            flows[event["cat"], event["id"]].append(event)
    for ends in flows.values():
        assert [end["ph"] for end in sorted(ends, key=lambda end: end["start"])] == ["s", "f"]
    assert Counter(category for category, _ in flows) == dict.fromkeys(
        ["async_task_queue", "async_npu", "HostToDevice"],
        len(any_run.profile.slices("Ascend Hardware")),
    )


def test_each_task_follows_its_launch_inside_its_dequeue(any_run):
    profile = any_run.profile
    producer, launcher = any_run.truth["threads"]
    for enqueue, dequeue, launch, task in zip(
        profile.slices("Python", "Enqueue@"),
        profile.slices("Python", "Dequeue@"),
        profile.slices("CANN", "Node@launch"),
        profile.slices("Ascend Hardware"),
        strict=True,
    ):
        assert enqueue["args"]["correlation_id"] == dequeue["args"]["correlation_id"]
        assert launch["args"]["connection_id"] == task["args"]["connection_id"]
        assert enqueue["tid"] == producer["tid"]
        assert dequeue["tid"] == launch["tid"] == launcher["tid"]
        assert dequeue["start"] <= launch["start"] < launch["end"] <= dequeue["end"]
        assert launch["end"] < task["start"]


def test_start_info_puts_the_profile_on_the_raw_clock(tmp_path):
    before_ns = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
    done = lab(tmp_path, "healthy", *SHORT, "--rank", "20")
    after_ns = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)

    (path,) = done.directory.glob("PROF_*/host/start_info")
    start_info = json.loads(path.read_text())
    offset_ns = int(start_info["collectionTimeBegin"]) * 1000 - int(start_info["clockMonotonicRaw"])
    assert offset_ns == done.truth["profile_offset_ns"]
    info = json.loads((done.directory / "profiler_info_20.json").read_text())
    first_step = done.profile.slices("Python", "ProfilerStep#")[0]
    assert before_ns < info["start_info"]["start_monotonic"] <= first_step["start"] - offset_ns
    assert first_step["end"] - offset_ns < after_ns
    assert done.profile.lanes["Ascend Hardware"] == done.profile.lanes["Python"] << 10 | 13 << 5 | 4


def test_start_info_can_be_left_out(tmp_path):
    done = lab(tmp_path, "healthy", *SHORT, "--no-start-info")
    assert [path.name for path in done.directory.glob("PROF_*/host/*")] == ["info.json"]


def victim_of(truth):
    (victim,) = (each for each in truth["threads"] if each["tid"] == truth["victim"]["tid"])
    return victim


def judge_pairs(tmp_path, faulty, fixed, check):
    """Calls check() with a run of the lab for each list of words. Returns the two that passed."""

    def run_pair(out):
        return is_calm(lab(out / "with", *faulty).truth, lab(out / "without", *fixed).truth)

    def check_pair(out):
        check(*(runs := [Run(out / "with"), Run(out / "without")]))
        return runs

    return judge_runs(tmp_path, run_pair, check_pair)


def check_bursts_struck(faulty, fixed):
    truth = faulty.truth
    assert truth["planted_free_ns"] > max(truth["bursts_ns"] / 2, 2 * fixed.truth["free_ns"])
    if truth["culprit"]:
        # The kernel's count and the lab's clocks must both have seen the victim wait.
        victim = victim_of(truth)
        assert min(victim["runqueue_ns"], victim["late_ns"]) > truth["planted_free_ns"] / 2


@pytest.mark.parametrize("scenario", [*INTRUSIONS, "slow-op"])
def test_a_fault_starves_the_device(scenario, tmp_path):
    job = [scenario, *SHORT, "--strength"]
    faulty, fixed = judge_pairs(tmp_path, [*job, "4"], [*job, "0"], check_bursts_struck)
    truth, control = faulty.truth, fixed.truth
    assert (control["cause"], control["culprit"], control["nr_bursts"]) == (None, None, 0)

    if scenario == "slow-op":
        assert (truth["cause"], truth["op"]) == ("host_compute", "aten::nonzero")
        assert truth["culprit"] is None
        return
    assert truth["cause"] == "preempted"
    assert (truth["victim"]["name"], truth["culprit"]["name"]) == INTRUSIONS[scenario]
    assert len(truth["culprit"]["tids"]) == (truth["nr_bursts"] if scenario == "systemctl" else 1)
    assert victim_of(truth)["cpu"] == truth["cpu"]


# The cause, and the settings that make a short run show it.
OTHER_FAULTS = {
    "chain": ("preempted", "strength=3"),
    "interrupts": ("interrupt", "strength=3"),
    "churn": ("wakeup", "strength=3"),
    "mutex": ("lock", "strength=3"),
    "gil": ("lock", "strength=2"),
    "loader": ("input", "strength=3"),
    "disk": ("io", "strength=3"),
    "sleep": ("sleep", "strength=3"),
    "sync": ("sync", "strength=2"),
    "copy": ("copy", "strength=3"),
    "queue-full": ("queue_full", "strength=1.5"),
    "gc": ("gc", "strength=3"),
    "slow-start": ("launch", "strength=3"),
    "device-wait": ("device_wait", "strength=3"),
}


@pytest.mark.parametrize("scenario", OTHER_FAULTS)
def test_a_rerun_without_the_fault_has_the_same_tasks_and_less_free(scenario, tmp_path):
    cause, settings = OTHER_FAULTS[scenario]
    job = [f"{scenario},{settings}", "--steps", "3"]
    least_ns = {"with": [], "without": []}

    def check(faulty, fixed):
        # Noise only adds Free, so the best step of each kind counts.
        least_ns["with"] += faulty.truth["step_free_ns"][1:]
        least_ns["without"] += fixed.truth["step_free_ns"][1:]
        assert min(least_ns["with"]) > 2 * min(least_ns["without"])

    faulty, fixed = judge_pairs(tmp_path, job, [*job, "--without", "1"], check)
    assert (faulty.truth["cause"], fixed.truth["cause"]) == (cause, None)
    assert [(task["name"], task["dur"]) for task in faulty.profile.slices("Ascend Hardware")] == [
        (task["name"], task["dur"]) for task in fixed.profile.slices("Ascend Hardware")
    ]


def test_two_faults_keep_their_own_steps_and_names(tmp_path):
    second = ["--scenario", "mutex,culprit=holder,from=2,every=2"]
    done = lab(tmp_path, "gc,every=2", *second, *SHORT, "--names", "maker,sender")
    steps = done.profile.slices("Python", "ProfilerStep#")

    def steps_struck(fault):
        ends = [burst["end_ns"] + done.truth["profile_offset_ns"] for burst in fault["bursts"]]
        return [sum(step["start"] <= end for step in steps) - 1 for end in ends]

    gc, mutex = done.truth["faults"]
    assert (steps_struck(gc), steps_struck(mutex)) == ([1, 3], [2, 4])
    assert (mutex["victim"]["name"], mutex["culprit"]["name"]) == ("maker", "holder")
    assert len(done.profile.slices("Python GC")) == 2


def test_the_loader_strikes_where_another_fault_adds_the_first_ops(tmp_path):
    truth = lab(tmp_path, "loader", "--scenario", "churn,at=0", *SHORT).truth
    assert (truth["cause"], truth["nr_bursts"]) == ("input", 4)


def test_a_cgroup_fault_is_skipped_unless_given_one(tmp_path):
    done = run(LAB, "--scenario", "quota", "--out", tmp_path, "--cpus", "0,0", status=SKIPPED)
    assert "scripts/guest" in done.stderr


def test_a_full_ring_holds_the_producer_back(tmp_path):
    # One burst outlasts the producer's 4200 ops, which are more than the ring holds.
    size = ["--steps", "2", "--ops", "4200", "--time-scale", "0.01", "--strength", "1000"]
    profile = lab(tmp_path, "sq-task", *size, "--spin").profile
    dequeues = profile.slices("Python", "Dequeue@")
    assert [each["args"]["correlation_id"] for each in dequeues] == list(range(1, 8401))
    a_ring_later = profile.slices("Python", "Enqueue@")[4095:]
    assert all(new["end"] >= old["end"] for old, new in zip(dequeues, a_ring_later, strict=False))


def test_the_seed_decides_the_durations(tmp_path):
    def durations(name, seed):
        profile = lab(tmp_path / name, "healthy", *SHORT, "--seed", seed).profile
        return [task["dur"] for task in profile.slices("Ascend Hardware")]

    assert durations("first", 7) == durations("again", 7) != durations("other", 8)


def living_members(session):
    """The names of the session's processes, zombies aside."""
    names = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            head, _, tail = path.read_text().rpartition(") ")
        except OSError:
            continue
        state, _parent, _group, its_session = tail.split()[:4]
        if int(its_session) == session and state not in "ZX":
            names.append(head.partition("(")[2])
    return names


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.mark.parametrize("scenario", ["sq-task", "systemctl"])
@pytest.mark.parametrize("is_killed", [False, True], ids=["finished", "killed"])
def test_no_process_outlives_the_lab(scenario, is_killed, tmp_path):
    lab(tmp_path / "may-run", scenario, "--steps", "1")
    command = [LAB, "--scenario", scenario, "--out", tmp_path]
    command += ["--steps", "1000"] if is_killed else SHORT
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            if is_killed:
                eventually(lambda: INTRUSIONS[scenario][1] in living_members(process.pid))
        finally:
            if is_killed:
                process.kill()
    assert process.returncode == (-signal.SIGKILL if is_killed else 0)
    eventually(lambda: not living_members(process.pid))


@needs_samples
def test_playback_repeats_a_real_step(tmp_path):
    (path,) = SAMPLES.glob("ascend/pt-2026-matmul/*/ASCEND_PROFILER_OUTPUT/trace_view.json")
    real = Profile(path)
    (step,) = real.slices("Python", "ProfilerStep#5")
    tasks = [
        task
        for task in real.slices("Ascend Hardware", "aclnn")
        if step["start"] <= task["start"] < step["end"]
    ]
    played = lab(tmp_path, "healthy", "--steps", "2", "--playback", path).profile
    played_tasks = played.slices("Ascend Hardware")
    assert [task["name"] for task in played_tasks] == [task["name"] for task in tasks] * 2
    assert duration_ns(played_tasks) == pytest.approx(2 * duration_ns(tasks), rel=0.1)
    assert {op["name"] for op in played.slices("Python", "aten::")} == {"aten::addmm", "aten::gelu"}


@pytest.mark.parametrize(
    ("options", "status", "complaint"),
    [
        (["--scenario", "sunny"], 2, "no scenario 'sunny'"),
        (["--steps", "0"], 2, "--steps takes a whole number"),
        (["--scenario", "gc,workers=2"], 2, "gc has no setting 'workers'"),
        (["--without", "2"], 2, "of which there are 1"),
        (["--steps"], 2, "--steps needs a value"),
        (["--scenario", "sq-task", "--time-scale", "200"], 2, "dev14_sq_task is real-time"),
        (["--cpus", "4095,4095"], 1, "cannot put python3 on CPU 4095"),
        (["--cpus", "0,0", "--playback", __file__], 1, "test_lab.py is not a JSON array"),
    ],
)
def test_refusals_say_why(options, status, complaint, tmp_path):
    done = run(LAB, "--scenario", "healthy", "--out", tmp_path, *options, status=status)
    assert complaint in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_fault_that_needs_privilege_is_skipped_without_it(tmp_path):
    cpu = min(os.sched_getaffinity(0))
    drop = ["setpriv", "--bounding-set=-sys_nice"] if os.geteuid() == 0 else []
    options = ["--scenario", "sq-task", "--out", tmp_path, "--cpus", f"{cpu},{cpu}"]
    done = run("prlimit", "--rtprio=0", *drop, LAB, *options, status=SKIPPED)
    assert "CAP_SYS_NICE" in done.stderr


def test_the_guest_brings_back_status_output_and_files(tmp_path):
    skip_if_quick("guests")
    (tmp_path / "given").write_bytes(bytes(range(256)))
    script = """
        cat /sys/devices/system/node/node*/cpulist
        echo "$1" >&2
        mkdir deep && cp /in/given deep/returned
        hblab --help >help
        sleep 1000 &
        exit 42
    """
    options = ["-t", "90", "-i", tmp_path / "given", "-o", tmp_path / "out"]
    done = run(ROOT / "scripts/guest", *options, "-", "it's $HOME", input=script, status=None)
    assert unless_skipped(done).returncode == 42, done.stderr
    assert done.stdout == "0-3\n4-7\n"
    assert done.stderr.endswith("it's $HOME\n")
    assert (tmp_path / "out/deep/returned").read_bytes() == bytes(range(256))
    assert (tmp_path / "out/help").read_text().startswith("usage: hblab")


def test_a_guest_that_hangs_silently_in_boot_is_started_over(tmp_path):
    skip_if_quick("guests")
    real, mock = shutil.which("qemu-system-x86_64"), tmp_path / "qemu-system-x86_64"
    if not real:
        pytest.skip("there is no qemu-system-x86_64")
    mock.write_text(f'#!/bin/sh\nmkdir "$0.hung" && exec sleep 90\nexec {real} "$@"\n')
    mock.chmod(0o755)
    options = ["-c", "1", "-n", "1", "-b", "1", "-t", "90"]
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = run(ROOT / "scripts/guest", *options, "-", input="exit 42", env=env, status=None)
    assert unless_skipped(done).returncode == 42, done.stderr
    assert "starting over" in done.stderr
