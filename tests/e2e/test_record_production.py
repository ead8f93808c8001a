"""hbtrace record left alone: killed, out of room, beside another, and as a flight recorder."""

import os
import re
import resource
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
from harness import HBTRACE, ROOT, hbtrace, needs_trace_cmd, needs_tracefs, preloading, run, stats
from recorder import (
    LAST_CPU,
    PING_PONG,
    assert_whole,
    children_of,
    in_private_mounts,
    instance_file,
    instances_of,
    needs_host_ids,
    open_files_of,
    read_until,
    recorder_of,
    recording,
    report,
    snapshot_of,
    wait_until,
)

pytestmark = [needs_tracefs, needs_trace_cmd, needs_host_ids]

MIB = 1 << 20
ALL_CPUS = os.sched_getaffinity(0)

# Renames itself to a count, each time between two readings of the clock, which it prints.
TICKER = """
import ctypes, itertools, time
prctl = ctypes.CDLL(None).prctl
counts = itertools.count()
def now_ns():
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
def tick():
    count, before_ns = next(counts), now_ns()
    prctl(15, b"tick-%d" % count)
    print(os.getpid(), count, before_ns, now_ns(), flush=True)
"""

# Over a mebibyte of events.
BURST = """
import os
comm = os.open("/proc/self/comm", os.O_WRONLY)
for _ in range(25_000): os.write(comm, b"burst")
"""


def python(script):
    return [sys.executable, "-c", PING_PONG + TICKER + script]


def now_ns():
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)


def assert_holds_its_span(path, ticker_output):
    """Every tick of the span is there at its time, and no event from outside. Returns those."""
    snapshot = snapshot_of(path)
    start_ns, stop_ns = snapshot["start_ns"], snapshot["stop_ns"]
    text = report(path, "-N", "-t")
    times_ns = [int(s + ns) for s, ns in re.findall(r" (\d+)\.(\d{9}): ", text)]
    assert start_ns <= min(times_ns) and max(times_ns) < stop_ns
    assert stats(path)["last_ns"] == max(times_ns)

    ticks = [tuple(map(int, line.split())) for line in ticker_output.splitlines()]
    rename = rf"-{ticks[0][0]} .* (\d+)\.(\d{{9}}): task_rename: .*newcomm=tick-(\d+)"
    found = {int(count): int(s + ns) for s, ns, count in re.findall(rename, text)}
    for _, count, before_ns, after_ns in ticks:
        if count in found:
            assert before_ns <= found[count] <= after_ns
        else:
            assert before_ns < start_ns or after_ns >= stop_ns
    return sorted(found)


def documented(name):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/recording.md").read_text(), re.S)
    [block] = [block for block in blocks if f"def {name}(" in block]
    return block


def on_a_disk(tmp_path, size, *arguments, **options):
    """Records on a new file system of that size, and moves what is left there to tmp_path."""
    (disk := tmp_path / "disk").mkdir()
    script = f'mount -t tmpfs -o size={size} tmpfs .; cd "$PWD"; "$@"; mv * ..'
    return in_private_mounts(script, HBTRACE, "record", *arguments, cwd=disk, **options)


def nr_unread(instance, cpu):
    return int(instance_file(instance, f"per_cpu/cpu{cpu}/stats").split()[1])


def names_in(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.fixture
def out(tmp_path):
    return tmp_path / "trace.dat"


class TestKilling:
    @pytest.mark.parametrize("arguments", [[], ["--last", "60"]], ids=["whole", "last"])
    def test_the_file_outlives_the_process_group(self, out, arguments):
        job = python("tick(); time.sleep(600)")
        with recording(out, *arguments, "--", *job, start_new_session=True) as process:
            ticks = process.stdout.readline()
            os.killpg(process.pid, signal.SIGKILL)
            assert "hbtrace: wrote" in process.stderr.read()
        assert_whole(out)
        assert "newcomm=tick-0" in report(out, "-N")
        assert snapshot_of(out)["command_pid"] == int(ticks.split()[0])

    def test_the_file_outlives_all_that_a_pattern_for_the_job_matches(self, out):
        with recording(out, "--", "sh", "-c", "echo ready; read _", "train.py") as process:
            read_until(process.stdout, "ready")
            pids = [process.pid, *children_of(process.pid)]
            lines = {pid: Path(f"/proc/{pid}/cmdline").read_bytes() for pid in pids}
            for pid in [pid for pid in pids if re.search(b"hbtrace|train.py", lines[pid])]:
                os.kill(pid, signal.SIGKILL)
            assert "hbtrace: wrote" in process.stderr.read()
            assert process.wait() == -signal.SIGKILL
        assert_whole(out)

    def test_a_killed_recorder_is_cleared_away_by_its_task(self, out):
        with recording(out) as process:
            os.kill(pid := recorder_of(process), signal.SIGKILL)
            assert "was not written" in process.communicate()[1] and process.returncode == 1
        assert instances_of(pid) == [] and not out.exists()

    def test_with_both_killed_tracing_stops_and_the_next_clears_up(self, tmp_path, out):
        with recording(tmp_path / "killed.dat") as killed:
            [name] = instances_of(pid := recorder_of(killed))
            killed.send_signal(signal.SIGSTOP)
            os.kill(pid, signal.SIGKILL)
            wait_until(lambda: "Z (zombie)" in Path(f"/proc/{pid}/status").read_text())
        # Empty if another hbtrace on this machine has removed it already.
        wait_until(lambda: instance_file(name, "tracing_on") in ("0\n", ""))
        hbtrace("record", "-o", out, "-d", "0.05")
        assert instances_of(pid) == []
        assert_whole(out)


class TestRoom:
    # It goes on until the file is there, which shows that recording ended before the command.
    FLOOD = "while not os.path.exists('trace.dat'): tick(); play(100)"

    @pytest.mark.parametrize("arguments", [[], ["--last", "600"]], ids=["whole", "last"])
    def test_a_full_disk(self, tmp_path, out, arguments):
        done = on_a_disk(tmp_path, "3m", *arguments, "--", *python(self.FLOOD))
        assert "trace.dat: the disk is full (No space left on device)" in done.stderr
        assert out.stat().st_size > 2 * MIB
        assert assert_holds_its_span(out, done.stdout)
        assert instances_of(snapshot_of(out)["recorder_pid"]) == []

    def test_a_disk_that_the_job_fills(self, tmp_path, out):
        script = "cat /dev/zero >ballast 2>/dev/null; exec true"
        on_a_disk(tmp_path, "8m", "--", "sh", "-c", script)
        assert "sched_switch" in report(out) and snapshot_of(out)["threads"]

    def test_a_disk_that_is_full_already_fails_before_anything_runs(self, tmp_path):
        done = on_a_disk(tmp_path, "64k", "--", "echo", "ran", status=1)
        assert "trace.dat: cannot write: No space left on device; free some" in done.stderr
        assert done.stdout == ""

    def test_max_size(self, out):
        done = hbtrace("record", "--max-size", "1.5M", "--", *python(self.FLOOD), cwd=out.parent)
        assert "trace.dat: reached --max-size, so recording stopped" in done.stderr
        assert 1.4 * MIB < out.stat().st_size <= 1.5 * MIB
        assert assert_holds_its_span(out, done.stdout)

    def test_a_limit_on_the_size_of_files(self, out):
        command = [HBTRACE, "record", "--", *python(self.FLOOD)]
        done = run("prlimit", f"--fsize={2 * MIB}", *command, cwd=out.parent)
        assert "(File too large), so recording stopped" in done.stderr
        assert assert_holds_its_span(out, done.stdout)

    def test_a_max_size_that_holds_nothing_is_refused(self, out):
        done = hbtrace("record", "-o", out, "--max-size", "10K", status=1)
        assert "--max-size leaves no room" in done.stderr and not out.exists()


class TestFlightRecorder:
    def test_each_signal_saves_the_last_moments_and_recording_goes_on(self, tmp_path, out):
        (tmp_path / "trace.2.dat").write_text("an earlier run's")
        job = python("import select\nwhile not select.select([0], [], [], 0.005)[0]: tick()")
        asked_ns = []
        with recording(out, "--last", "0.3", "--keep", "2", "--", *job) as process:
            ticks = read_until(process.stdout, " 70 ")
            for name in ("trace.1.dat", "trace.3.dat", "trace.4.dat"):
                asked_ns.append(now_ns())
                process.send_signal(signal.SIGUSR1)
                read_until(process.stderr, f"wrote {tmp_path / name}")
            assert out.samefile(tmp_path / "trace.4.dat")
            asked_ns.append(now_ns())
            process.stdin.close()
            ticks += process.stdout.read()
            assert process.wait() == 0, "SIGUSR1 would have killed the command"
        assert names_in(tmp_path) == ["trace.2.dat", "trace.3.dat", "trace.4.dat", "trace.dat"]
        assert (tmp_path / "trace.2.dat").read_text() == "an earlier run's"
        kept = ["trace.3.dat", "trace.4.dat", "trace.dat"]
        for name, moment_ns in zip(kept, asked_ns[1:], strict=True):
            snapshot = snapshot_of(tmp_path / name)
            assert snapshot["start_ns"] >= moment_ns - 300_000_000
            assert snapshot["stop_ns"] - snapshot["start_ns"] >= 300_000_000
            assert 0 not in assert_holds_its_span(tmp_path / name, ticks)

    def test_it_outlasts_a_disk_smaller_than_all_its_events(self, tmp_path, out):
        # Each round is two switches of 68 bytes at least, so this is over 9 MiB.
        job = python("for _ in range(140): tick(); play(500); time.sleep(0.002)")
        options = ["--last", "600", "--max-size", "1M"]
        done = on_a_disk(tmp_path, "9m", *options, "--", *job)
        assert (
            "so the file holds only the last" in done.stderr and "disk is full" not in done.stderr
        )
        assert out.stat().st_size <= MIB
        assert 0 not in assert_holds_its_span(out, done.stdout)

    def test_bursts_as_large_as_max_size_do_not_pile_up_on_disk(self, out):
        with recording(out, "--cpu", str(LAST_CPU), "--last", "600", "--max-size", "1M") as process:
            pid = recorder_of(process)
            [name] = instances_of(pid)
            # While the recorder is held, over a mebibyte gathers, which it then takes at once.
            for _ in range(5):
                os.kill(pid, signal.SIGSTOP)
                run("taskset", "-c", LAST_CPU, sys.executable, "-Sc", BURST)
                os.kill(pid, signal.SIGCONT)
                wait_until(lambda: nr_unread(name, LAST_CPU) < 1000)
            files = open_files_of(pid).items()
            spool = [fd for fd, target in files if target.startswith(f"{out.parent}/")]
            # Five bursts are over 6 MiB. The last file is the reserve, which grows with the host.
            segments = sorted(spool, key=lambda fd: int(fd.name))[:-1]
            wait_until(lambda: MIB <= sum(fd.stat().st_size for fd in segments) < 5 * MIB)

    def test_old_threads_and_their_names_are_forgotten(self, out):
        job = """
import threading
def live(name, until):
    prctl(15, name)
    until.wait()
threading.Thread(target=live, args=(b"survivor", threading.Event()), daemon=True).start()
done = threading.Event()
for count in range(700):
    threading.Thread(target=live, args=(b"gone-%d" % count, done)).start()
time.sleep(0.8)
done.set()
time.sleep(2.2)
"""
        hbtrace("record", "-o", out, "--last", "0.05", "--", *python(job))
        snapshot = snapshot_of(out)
        names = [row["name"] for row in snapshot["threads"]]
        assert "survivor" in names and sum(name.startswith("gone-") for name in names) < 700 / 2
        assert snapshot["clock_pairs"][1]["raw_ns"] >= snapshot["start_ns"]
        assert snapshot["host_name"] == os.uname().nodename

    def test_loss_is_told(self, out):
        with recording(out, "--last", "600", "--buffer-kb", "8") as process:
            os.kill(recorder_of(process), signal.SIGSTOP)
            run(*python("play(2000)"))
            os.kill(recorder_of(process), signal.SIGCONT)
            process.terminate()
            assert "; to lose none, try --buffer-kb" in process.communicate()[1]
        assert "EVENTS DROPPED" in report(out)

    def test_an_old_kernels_buffer_is_still_emptied_after_a_signal(self, out):
        old_kernel = preloading("old-splice", OLD_SPLICE_FILE=f"/cpu{LAST_CPU}/trace_pipe_raw")
        with recording(out, "--last", "600", env=old_kernel) as process:
            [name] = instances_of(recorder_of(process))
            process.send_signal(signal.SIGUSR1)
            read_until(process.stderr, "Next:")
            for cpu in (min(ALL_CPUS), LAST_CPU):
                run("taskset", "-c", cpu, sys.executable, "-Sc", BURST)
                wait_until(lambda cpu=cpu: nr_unread(name, cpu) < 1000)

    def test_the_documented_trigger(self, tmp_path):
        job = documented("trace_if_slower_than") + (
            "with trace_if_slower_than(600): pass\n"
            "with trace_if_slower_than(0.01): tick(); time.sleep(0.02)\n"
        )
        done = hbtrace("record", "--last", "60", "--", *python(job), cwd=tmp_path)
        assert names_in(tmp_path) == ["trace.1.dat", "trace.dat"]
        assert assert_holds_its_span(tmp_path / "trace.1.dat", done.stdout) == [0]


def test_the_documented_window(out):
    job = documented("recording") + "tick()\nwith recording('trace.dat'): tick()\ntick()"
    path = f"{HBTRACE.parent}:{os.environ['PATH']}"
    done = run(*python(job), cwd=out.parent, env=os.environ | {"PATH": path})
    pid = done.stdout.split()[0]
    assert re.findall(rf"-{pid} .*newcomm=tick-(\d)", report(out, "-N")) == ["1"]


def test_two_recorders_at_once(tmp_path):
    paths = [tmp_path / "first.dat", tmp_path / "second.dat"]
    with recording(paths[0]) as first, recording(paths[1], "--last", "600") as second:
        shared = run(*python("tick()")).stdout
        first.terminate()
        assert first.wait() == 0
        later = run(*python("tick()")).stdout
        second.terminate()
        assert second.wait() == 0
    pids = [ticks.split()[0] for ticks in (shared, later)]
    for path, expected in zip(paths, ([True, False], [True, True]), strict=True):
        renamed = re.findall(r"-(\d+) .*newcomm=tick-0", report(path, "-N", "-F", "task_rename"))
        assert [pid in renamed for pid in pids] == expected


@pytest.mark.skipif(len(ALL_CPUS) < 2, reason="needs two CPUs")
def test_it_keeps_off_the_cpu_that_the_job_is_bound_to(out):
    with recording(out, "--", "taskset", "-c", str(LAST_CPU), "cat") as process:
        tids = list(map(int, os.listdir(f"/proc/{recorder_of(process)}/task")))
        wait_until(lambda: all(LAST_CPU not in os.sched_getaffinity(tid) for tid in tids))
        process.communicate()


@pytest.mark.skipif(
    resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 2048, reason="needs 2,048 files"
)
@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_descriptors_past_1024(out):
    crowd = 'ulimit -Sn 2048; for fd in {3..1100}; do eval "exec $fd</dev/null"; done'
    prefix = ["bash", "-c", f'{crowd}; ulimit -Sn 1110; exec "$@"', "bash"]
    with recording(out, "--last", "60", prefix=prefix) as process:
        files = open_files_of(recorder_of(process)).items()
        assert min(int(fd.name) for fd, target in files if "trace_pipe_raw" in target) > 1100
        process.terminate()
        assert process.wait() == 0
    assert_whole(out)
