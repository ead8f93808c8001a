"""hbtrace bind on processes that the tests start. Their names are unique, so no other can match."""

import contextlib
import fcntl
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import STRANGER, hbtrace, needs_root, preloading, strangers_link

CPUS = sorted(os.sched_getaffinity(0))
FIRST, LAST = {CPUS[0]}, {CPUS[-1]}
BOOT_ID = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
pytestmark = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")

# Each line of input starts a thread with that name, or forks, and is answered with the id.
PROGRAM = """
import ctypes, os, sys, threading, time
def rename(name): ctypes.CDLL(None).prctl(15, os.fsencode(name))
def idle(name, named): rename(name); named.set(); time.sleep(300)
rename(sys.argv[1])
print(os.getpid(), flush=True)
for name in sys.stdin:
    if name == "fork\\n":
        print(os.fork() or os.read(os.pipe()[0], 1), flush=True)
        continue
    thread = threading.Thread(target=idle, args=(name[:-1], named := threading.Event()))
    thread.start()
    named.wait()
    print(thread.native_id, flush=True)
"""


def unique(prefix):
    return prefix + secrets.token_hex(4)


def start_ticks(tid):
    return int(Path(f"/proc/{tid}/stat").read_bytes().rpartition(b")")[2].split()[19])


def masks(*tids):
    return [os.sched_getaffinity(tid) for tid in tids]


class Process:
    def __init__(self, name, settings):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-SW", "ignore", "-c", PROGRAM, name]
        self.child = subprocess.Popen(command, env=settings, start_new_session=True, **pipes)
        self.pid, self.name, self.settings = int(self.child.stdout.readline()), name, settings
        os.sched_setaffinity(self.pid, FIRST)

    def spawn(self, name):
        print(name, file=self.child.stdin, flush=True)
        return int(self.child.stdout.readline())

    def end(self):
        if self.child.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.child.communicate()
            time.sleep(0.02)  # start times are counted in ticks of 10 ms


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def start(name=None, **settings):
            process = Process(name or unique("job-"), settings)
            stack.callback(process.end)
            return process

        yield start


class Plan:
    def __init__(self, path):
        self.path, self.state = path, path.with_name(f"{path.name}.undo")
        self.host = {"name": os.uname().nodename, "boot_id": BOOT_ID, "last_start_ticks": 0}
        self.moves, self.processes = [], {}

    def move(self, kind, process, tid=None, cpus=LAST, name=None, **facts):
        tid = tid or process.pid
        ids = {"tid": tid, "pid": process.pid, "start_ticks": start_ticks(tid)}
        self.moves.append({"kind": kind, "name": name or process.name, "cpus": sorted(cpus), **ids})
        self.host["last_start_ticks"] = max(self.host["last_start_ticks"], ids["start_ticks"])
        settings = " ".join(f"{key}={value}" for key, value in process.settings.items())
        row = {"pid": process.pid, "name": process.name, "start_ticks": start_ticks(process.pid)}
        self.processes.setdefault(process.pid, row | {"rank_settings": settings or None}).update(
            facts
        )

    def bind(self, *options, **run):
        plan = {"schema": 1, "host": self.host, "moves": self.moves}
        self.path.write_text(json.dumps(plan | {"processes": list(self.processes.values())}))
        return hbtrace("bind", self.path, *options, **run)


@pytest.fixture
def plan(tmp_path):
    return Plan(tmp_path / "plan.json")


def interfering(call, pid):
    return preloading("interfere", INTERFERE_AT=call, INTERFERE_WITH=pid)


def test_nothing_changes_without_apply(plan, start):
    plan.move("process", job := start())
    assert job.name in plan.bind().stdout
    assert masks(job.pid) == [FIRST] and not plan.state.exists()


def test_process_then_thread_and_back(plan, start):
    job = start()
    helper, pinned = job.spawn("helper"), job.spawn("pinned")
    os.sched_setaffinity(helper, FIRST | LAST)
    plan.move("process", job)
    plan.move("thread", job, pinned, FIRST | LAST, "pinned")
    assert "2 of 2" in plan.bind("--apply").stdout
    assert masks(job.pid, helper, pinned) == [LAST, LAST, FIRST | LAST]
    heirs = [job.spawn("between")]
    # A second apply must not take the planned masks for the old ones.
    plan.bind("--apply")
    heirs += [job.spawn("later"), job.spawn("fork")]
    assert masks(*heirs) == [LAST] * 3
    plan.bind("--undo")
    assert masks(job.pid, helper, pinned, *heirs) == [FIRST, FIRST | LAST] + [FIRST] * 4
    assert not plan.state.exists() and "Nothing to undo" in plan.bind("--undo").stdout


def test_undo_needs_no_plan(plan, start):
    plan.move("process", job := start())
    plan.bind("--apply")
    plan.path.unlink()
    hbtrace("bind", plan.path, "--undo")
    assert masks(job.pid) == [FIRST]
    assert "no such plan" in hbtrace("bind", plan.path, "--undo", status=1).stderr


def test_undo_points_out_a_later_change(plan, start):
    plan.move("process", job := start())
    plan.bind("--apply")
    os.sched_setaffinity(job.pid, FIRST | LAST)
    assert "something else" in plan.bind("--undo").stderr and masks(job.pid) == [FIRST]


def test_one_survivor_is_not_taken_for_two_processes(plan, start):
    name = unique("job-")
    for old in [start(name, RANK="0") for _ in range(2)]:
        plan.move("process", old, cpus=LAST, cgroup=f"/docker/{old.pid}")
        old.end()
    survivor = start(name, RANK="0")
    assert "may or may not" in plan.bind("--apply", status=1).stderr
    assert masks(survivor.pid) == [FIRST]


def test_rank_that_has_not_started_its_thread_yet_is_not_half_bound(plan, start):
    plan.move("process", old := start(RANK="0"))
    plan.move("thread", old, old.spawn("acl_thread"), name="acl_thread")
    plan.moves[1]["role"] = "launch"
    old.end()
    new = start(old.name, RANK="0")
    assert "has not started acl_thread yet" in plan.bind("--apply", status=1).stderr
    assert masks(new.pid) == [FIRST]


def test_mistyped_id_moves_nothing(plan, start):
    plan.move("process", job := start())
    stranger = start()
    for change in [
        f"{job.pid}={stranger.pid}",
        f"{job.pid}=2147483647",
        f"{stranger.pid}={job.pid}",
    ]:
        assert "--pid" in plan.bind("--apply", "--pid", change, status=1).stderr
    assert masks(job.pid, stranger.pid) == [FIRST, FIRST]


def test_reused_tid_is_never_moved(plan, start):
    plan.move("thread", stranger := start())
    # The same id and name, but it started after the thread that was recorded.
    plan.moves[0]["start_ticks"] = plan.processes[stranger.pid]["start_ticks"] = 1
    plan.host["last_start_ticks"] = 1
    assert "nothing was changed" in plan.bind("--apply", status=1).stderr
    assert masks(stranger.pid) == [FIRST]


def test_undo_spares_a_reused_tid(plan, start):
    plan.move("thread", job := start())
    plan.bind("--apply")
    state = json.loads(plan.state.read_text())
    state["masks"][0]["start_ticks"] -= 1
    plan.state.write_text(json.dumps(state))
    assert "Gone since: 1" in plan.bind("--undo").stdout and masks(job.pid) == [LAST]


def test_restarted_ranks_are_found_by_their_settings(plan, start):
    name = unique("python")
    for rank, cpus in enumerate([LAST, FIRST | LAST]):
        old = start(name, RANK=str(rank))
        plan.move("thread", old, old.spawn("acl_thread"), cpus, "acl_thread", witness="acl_thread")
        old.end()
    new = [start(name, RANK=str(rank)) for rank in (1, 0, 2)]
    launchers = [process.spawn("acl_thread") for process in new]
    new[0].spawn("fork")
    plan.bind("--apply")
    assert masks(*launchers) == [FIRST | LAST, LAST, FIRST]
    assert masks(*(process.pid for process in new)) == [FIRST] * 3


def test_namesake_that_was_there_all_along_is_no_restart(plan, start):
    namesake = start()
    plan.move("process", old := start(namesake.name))
    old.end()
    fork = namesake.spawn("fork")
    plan.bind("--apply", status=1)
    assert masks(namesake.pid, fork) == [FIRST, FIRST]


def test_todays_workers_stand_in_for_those_that_ended(plan, start):
    job = start()
    plan.move("process", job)
    plan.move("process", old := start(job.name), worker_of=job.pid)
    old.end()
    workers, stranger = [job.spawn("fork") for _ in range(2)], start(job.name)
    plan.bind("--apply")
    assert masks(*workers, stranger.pid) == [LAST, LAST, FIRST]


@pytest.mark.parametrize("prefix, nr_candidates", [("job-", 2), ("python", 1)])
def test_doubt_is_refused_until_the_user_says_which(plan, start, prefix, nr_candidates):
    plan.move("process", sure := start())
    plan.move("process", old := start(unique(prefix)))
    old.end()
    candidates = [start(old.name).pid for _ in range(nr_candidates)]
    plan.moves[1]["role"] = "main"
    assert f"--pid {old.pid}=NEW" in plan.bind("--apply", status=1).stderr
    assert masks(sure.pid, *candidates) == [FIRST] * (1 + nr_candidates)
    assert "was skipped" in plan.bind("--apply", "--skip", 2).stdout
    plan.bind("--apply", "--pid", f"{old.pid}={candidates[0]}")
    assert masks(sure.pid, *candidates) == [LAST, LAST, FIRST][: 1 + nr_candidates]


def test_doubt_about_another_program_only_leaves_it_out(plan, start):
    plan.move("process", sure := start())
    plan.move("process", old := start())
    old.end()
    candidates = [start(old.name).pid for _ in range(2)]
    assert f"--pid {old.pid}=NEW" in plan.bind("--apply").stderr
    assert masks(sure.pid, *candidates) == [LAST, FIRST, FIRST]


def test_name_that_is_not_utf8_is_found_again(plan, start):
    name = unique("x") + os.fsdecode(b"\xe4\xb8")
    plan.move("process", old := start(name), name=name[:-2] + "\ufffd" * 2)
    plan.processes[old.pid]["name"] = plan.moves[0]["name"]
    old.end()
    new = start(name)
    plan.bind("--apply")
    assert masks(new.pid) == [LAST]


@pytest.mark.parametrize(
    "host, options, words",
    [
        ({"name": "elsewhere", "boot_id": "0"}, ["--this-host"], "is for the host elsewhere"),
        ({"boot_id": "0", "cpus": "0-4095"}, ["--this-host"], "with CPUs 0-4095"),
        ({"name": None, "boot_id": None}, [], "--this-host"),
    ],
)
def test_plan_of_another_host_is_refused(plan, start, host, options, words):
    plan.move("process", job := start())
    plan.host |= host
    assert words in plan.bind("--apply", *options, status=1).stderr
    assert masks(job.pid) == [FIRST]


def test_plan_without_a_snapshot_goes_by_id_and_name(plan, start):
    plan.move("thread", job := start())
    plan.move("thread", other := start(), name=unique("other"))
    plan.host, plan.processes = {}, {}
    for move in plan.moves:
        del move["start_ticks"]
    assert "is gone" in plan.bind("--apply", "--this-host").stdout
    assert masks(job.pid, other.pid) == [LAST, FIRST]


def test_offline_cpu_stops_all_moves(plan, start):
    plan.move("process", job := start())
    plan.move("process", start(), cpus={4095})
    assert "CPU 4095 is not online" in plan.bind("--apply", status=1).stderr
    assert masks(job.pid) == [FIRST]


def test_nothing_moves_unless_the_old_masks_are_saved(plan, start, tmp_path):
    plan.move("process", job := start())
    for state in [tmp_path / "missing/state", "/etc/hbtrace.undo", plan.path]:
        assert "--state" in plan.bind("--apply", "--state", state, status=1).stderr
    assert masks(job.pid) == [FIRST] and not Path("/etc/hbtrace.undo").exists()


@needs_root
@pytest.mark.parametrize(
    "plant, words",
    [
        (strangers_link, "plain file"),
        (lambda state, saved: os.link(saved, state), "plain file"),
        (lambda state, saved: os.mkfifo(state), "plain file"),
        (lambda state, saved: os.chown(shutil.copy(saved, state), STRANGER, 0), "another user"),
        (lambda state, saved: os.chmod(shutil.copy(saved, state), 0o666), "another user"),
    ],
    ids=["symlink", "hard link", "fifo", "stranger's", "writable"],
)
def test_a_planted_state_is_neither_obeyed_nor_written(plan, start, tmp_path, plant, words):
    plan.move("process", job := start())
    plan.bind("--apply", "--state", saved := tmp_path / "saved")
    before = saved.read_bytes()
    plant(plan.state, saved)
    for action in ("--undo", "--apply"):
        assert words in plan.bind(action, status=1, timeout=60).stderr
    assert masks(job.pid) == [LAST] and saved.read_bytes() == before


@needs_root
def test_no_strangers_link_leads_to_the_state_or_the_plan(plan, start, tmp_path):
    plan.move("process", job := start())
    (vault := tmp_path / "vault").mkdir()
    strangers_link(tmp_path / "planted", vault)
    strangers_link(linked_plan := tmp_path / "linked.json", plan.path)
    for action in ("--apply", "--undo"):
        done = plan.bind(action, "--state", tmp_path / "planted/state", status=1)
        assert "'planted' is a link" in done.stderr
        assert "'linked.json' is a link" in hbtrace("bind", linked_plan, action, status=1).stderr
    os.mkfifo(fifo := tmp_path / "fifo.json")
    os.chown(fifo, STRANGER, STRANGER)
    assert "no plain file" in hbtrace("bind", fifo, "--apply", status=1, timeout=60).stderr
    assert masks(job.pid) == [FIRST] and list(vault.iterdir()) == []
    # To the user who made it, it is an ordinary link.
    hbtrace("bind", linked_plan, "--apply", env=os.environ | {"SUDO_UID": str(STRANGER)})
    assert masks(job.pid) == [LAST]


def test_one_bind_at_a_time(plan, start):
    plan.move("process", job := start())
    with open(plan.path, "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another 'hbtrace bind'" in plan.bind("--apply", status=1).stderr
    assert masks(job.pid) == [FIRST]


def test_process_that_ends_in_mid_apply_is_passed_over(plan, start):
    jobs = [start() for _ in range(3)]
    for job in jobs:
        plan.move("process", job)
    done = plan.bind("--apply", env=interfering(2, jobs[1].pid))
    assert f"({jobs[1].pid}) is gone" in done.stdout and "2 of 3" in done.stdout
    assert masks(jobs[0].pid, jobs[2].pid) == [LAST, LAST]


def test_undo_after_a_kill_half_way(plan, start):
    jobs = [start() for _ in range(3)]
    for job in jobs:
        plan.move("process", job)
    plan.bind("--apply", env=interfering(3, 0), status=-signal.SIGKILL)
    assert masks(*(job.pid for job in jobs)) == [LAST, LAST, FIRST]
    plan.bind("--undo", env=interfering(2, 0), status=-signal.SIGKILL)
    plan.bind("--undo")
    assert masks(*(job.pid for job in jobs)) == [FIRST] * 3


MOVE = {"kind": "thread", "name": "x", "tid": 5, "cpus": [1]}


@pytest.mark.parametrize(
    "text, words",
    [
        ("", "not one JSON object"),
        ('{"schema": 1, "moves": [{"kind": "thr', "byte"),
        ({"schema": 1, "devices": []}, "is not a plan"),
        ({"schema": 1, "moves": None}, "array of objects"),
        ({"schema": 1, "moves": [7, MOVE]}, "array of objects"),
        ({"schema": 1, "moves": [MOVE | {"role": "Launch"}]}, '"role"'),
        ({"schema": 2, "moves": [MOVE]}, "upgrade"),
        ({"schema": 1, "moves": [MOVE, MOVE | {"kind": "cgroup"}]}, 'move 2: its "kind"'),
        ({"schema": 1, "moves": [MOVE | {"cpus": [1, -1]}]}, 'move 1: its "cpus"'),
        ({"schema": 1, "moves": [MOVE | {"cpus": "1; reboot"}]}, 'move 1: its "cpus"'),
        ({"schema": 1, "moves": [MOVE | {"tid": 0}]}, '"tid"'),
        ({"schema": 1, "moves": [MOVE | {"kind": "workqueue", "name": "../x"}]}, "workqueue"),
    ],
)
def test_bad_plan_is_explained(plan, text, words):
    plan.path.write_text(text if isinstance(text, str) else json.dumps(text))
    done = hbtrace("bind", plan.path, status=1)
    assert str(plan.path) in done.stderr and words in done.stderr and done.stdout == ""


@pytest.mark.parametrize(
    "options", [["--apply", "--undo"], ["--emit", "yaml"], ["--skip", "1"], ["--pid", "1"], ["x"]]
)
def test_wrong_usage(plan, options):
    plan.bind(*options, status=2)
