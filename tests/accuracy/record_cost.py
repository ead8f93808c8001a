"""Measures what hbtrace record costs a job, beside the kernel's buffer alone. Needs root.

The conditions take turns, and each figure is the median of the rounds, with its 95% interval. On
perf bench sched pipe the turns are a tenth of a second, so that both see the same machine: there
the buffer alone is the recorder's own, with the recorder held by SIGSTOP.
"""

import argparse
import contextlib
import itertools
import json
import math
import os
import platform
import random
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from recording import FAVOURED

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HBTRACE_BUILD", ROOT / "build"))
TRACEFS = Path("/sys/kernel/tracing")
CPUS = sorted(os.sched_getaffinity(0))
FLOODED_CPUS = CPUS[-2:]
PARTS = ["pipe", "lab", "loss", "kill"]
PAIRS_A_RECORDING = 12
IN_OWN_MOUNTS = "HBTRACE_BENCH_IN_OWN_MOUNTS"

Condition = Callable[[], contextlib.AbstractContextManager[object]]


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"bench: {command[0]} failed: {done.stderr.strip()}")
    return done.stdout


@contextlib.contextmanager
def recording(path: Path, *options: str) -> Iterator[list[str]]:
    """Gives a list, which holds hbtrace's last messages afterwards."""
    command = [str(BUILD / "hbtrace"), "record", "-o", str(path), *options]
    messages: list[str] = []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        for line in process.stderr:
            if line.startswith("hbtrace: recording"):
                break
            messages.append(line)
        else:
            sys.exit("".join(messages))
        try:
            yield messages
        finally:
            process.terminate()
            messages.append(process.stderr.read())
    path.unlink()


def settings_of_record(path: Path) -> dict[str, str]:
    """Read from a live recorder, so that the peer has the same clock, buffers and events."""
    before = set((TRACEFS / "instances").iterdir())
    with recording(path):
        instance = min(set((TRACEFS / "instances").glob("hbtrace-*")) - before)
        return {
            "buffer_size_kb": (instance / "buffer_size_kb").read_text(),
            "trace_clock": re.findall(r"\[(.*)\]", (instance / "trace_clock").read_text())[0],
            "set_event": (instance / "set_event").read_text(),
        }


@contextlib.contextmanager
def buffer_alone(settings: dict[str, str]) -> Iterator[None]:
    instance = TRACEFS / "instances" / f"bench-record-{os.getpid()}"
    instance.mkdir()
    try:
        for file, text in settings.items():
            with open(instance / file, "wb", buffering=0) as setting:
                for line in text.splitlines():
                    setting.write(f"{line}\n".encode())
        yield
    finally:
        instance.rmdir()


def pipe_us(nr_loops: int) -> float:
    pinned = ["taskset", "-c", CPUS[-1], *FAVOURED]
    text = output_of(*pinned, "perf", "bench", "sched", "pipe", "-l", nr_loops)
    return float(re.findall(r"([\d.]+) usecs/op", text)[0])


def lab_step_us(directory: Path) -> float:
    """Of a job that the host holds up, so that any cost to its threads shows in the step."""
    nr_steps = 20
    with tempfile.TemporaryDirectory(dir=directory) as out:
        job = ["--scenario", "slow-op", "--steps", nr_steps, "--out", out]
        output_of(*FAVOURED, BUILD / "hblab", *job)
        return float(json.loads(Path(out, "truth.json").read_text())["span_ns"]) / nr_steps / 1000


def take_turns(
    conditions: dict[str, Condition], measure: Callable[[], float], nr_rounds: int
) -> dict[str, list[float]]:
    names = list(conditions)
    times: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(nr_rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            with conditions[name]():
                times[name].append(measure())
    return times


def with_interval(values: Sequence[float]) -> str:
    """The median, and the order statistics that enclose it 95 times in 100."""
    ordered, count = sorted(values), len(values)
    tails = itertools.accumulate(math.comb(count, k) for k in range(count))
    rank = sum(40 * tail <= 2**count for tail in tails) - 1
    return f"{statistics.median(ordered):+.2f} ({ordered[rank]:+.2f} to {ordered[-1 - rank]:+.2f})"


def print_costs(title: str, times: dict[str, list[float]]) -> None:
    def points_over(name: str, peer: str) -> str:
        rounds = zip(times[name], times[peer], times["nothing"], strict=True)
        return with_interval([100 * (ours - theirs) / bare for ours, theirs, bare in rounds])

    print(f"| {title} | Median us | % over nothing | Points over the buffer alone |")
    print("|---|---|---|---|")
    for name, values in times.items():
        over_nothing = "" if name == "nothing" else points_over(name, "nothing")
        over_buffer = points_over(name, "buffer alone") if name.startswith("record") else ""
        print(f"| {name} | {statistics.median(values):.2f} | {over_nothing} | {over_buffer} |")
    print(flush=True)


@contextlib.contextmanager
def recorder_beside_a_bound_job(path: Path) -> Iterator[int]:
    """Gives its pid. The job only waits on perf's CPU, so that the recorder keeps off that."""
    job = ["taskset", "-c", str(CPUS[-1]), "cat"]
    command = [str(BUILD / "hbtrace"), "record", "-o", str(path), "--", *job]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stderr
        while not (line := process.stderr.readline()).startswith(b"hbtrace: recording"):
            if not line:
                sys.exit("bench: hbtrace record did not start; run it to see why")
        pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[0])
        try:
            time.sleep(0.3)
            yield pid
        finally:
            # The file is of no use, and writing it would disturb the next rounds.
            os.kill(pid, signal.SIGKILL)
            process.communicate()


def print_pipe(path: Path, nr_loops: int, duration_s: float) -> None:
    deadline_s = time.monotonic() + duration_s
    turns = [signal.SIGSTOP, signal.SIGCONT]
    rounds: list[tuple[float, ...]] = []
    outside = []
    while time.monotonic() < deadline_s or not rounds:
        bare_us = statistics.median(pipe_us(nr_loops) for _ in range(3))
        if len(CPUS) > 1:
            with recording(path, "--cpu", str(CPUS[0])):
                outside_us = statistics.median(pipe_us(nr_loops) for _ in range(3))
            outside.append(100 * (outside_us / bare_us - 1))
        with recorder_beside_a_bound_job(path) as pid:
            for _ in range(PAIRS_A_RECORDING):
                times_us = {}
                for turn in random.sample(turns, 2):
                    os.kill(pid, turn)
                    times_us[turn] = pipe_us(nr_loops)
                rounds.append((bare_us, *(times_us[turn] for turn in turns)))

    bare, buffer, record = map(statistics.median, zip(*rounds, strict=True))
    points = with_interval([100 * (ours - theirs) / bare for _, theirs, ours in rounds])
    print(f"| perf bench sched pipe, {len(rounds)} pairs | Median us a loop | % over nothing |")
    print("|---|---|---|")
    for name, value in [("nothing", bare), ("buffer alone", buffer), ("record", record)]:
        print(f"| {name} | {value:.2f} | {100 * (value / bare - 1):+.1f} |")
    print(f"\nPoints over the buffer alone, pair by pair: {points}")
    if len(outside) >= 6:
        print(f"% over nothing on a CPU outside --cpu: {with_interval(outside)}")
    print(flush=True)


def flood(cpu: int) -> float:
    """That CPU's share of a million events a second. Returns the rate that it reached."""
    command = [*FAVOURED, BUILD / "rename-flood", 1000 // len(FLOODED_CPUS)]
    return float(output_of("taskset", "-c", cpu, *command))


def print_loss(path: Path) -> None:
    print("| Buffer a CPU | Events | M events a second | Lost |\n|---|---|---|---|")
    for title, options in [("default", []), ("2 MiB, as on 192 CPUs", ["--buffer-kb", "2048"])]:
        with recording(path, *options) as messages, ThreadPoolExecutor() as pool:
            rate = sum(pool.map(flood, FLOODED_CPUS))
        [(kept, lost)] = re.findall(r"(\d+) events, (\w+) lost", messages[-1])
        print(f"| {title} | {int(kept):,} | {rate / 1e6:.2f} | {lost} |")
    print()


def print_kill(path: Path) -> None:
    times_s = []
    for _ in range(5):
        command = [str(BUILD / "hbtrace"), "record", "-o", str(path)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            assert process.stderr
            process.stderr.readline()
            time.sleep(1)
            start_s = time.monotonic()
            process.kill()
            # The recorder removes its instance before it writes, and says so last.
            process.stderr.read()
            times_s.append(time.monotonic() - start_s)
        path.unlink()
    print(f"From kill -9 after 1 s to no instance and a file: at most {max(times_s):.2f} s in 5")


def footprint_mb(pid: int) -> tuple[float, float]:
    """Resident memory, and the disk under its open files."""
    resident_kb = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    nr_blocks = 0
    for file in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            nr_blocks += file.stat().st_blocks
    return int(resident_kb) * 1024 / 1e6, nr_blocks * 512 / 1e6


def print_soak(path: Path, minutes: float) -> None:
    """The flight recorder, beside a stream of short-lived threads."""
    print("| Minutes | Threads born | Resident MB | Most MB on disk |\n|---|---|---|---|")
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    with recording(path, "--last", "10"):
        first = children.read_text().split()[0]
        pid = int(Path(f"/proc/{first}/task/{first}/children").read_text().split()[0])
        start_s, nr_threads = time.monotonic(), 0
        for fifth in range(1, 6):
            most_disk_mb = 0.0
            while time.monotonic() < start_s + 12 * minutes * fifth:
                for _ in range(100):
                    threading.Thread(target=time.sleep, args=[0.2]).start()
                nr_threads += 100
                time.sleep(0.5)
                most_disk_mb = max(most_disk_mb, footprint_mb(pid)[1])
            figures = f"{footprint_mb(pid)[0]:.1f} | {most_disk_mb:.0f}"
            print(f"| {minutes * fifth / 5:g} | {nr_threads:,} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench record", description=__doc__)
    parser.add_argument("--rounds", type=int, default=24, help="of the lab, 6 or more")
    parser.add_argument("--seconds", type=float, default=120, help="for perf bench sched pipe")
    parser.add_argument("--loops", type=int, default=20_000, help="of that, in a turn")
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    parser.add_argument("--soak", type=float, metavar="MINUTES", help="of --last 10, instead")
    options = parser.parse_args()
    parts = [] if options.soak else options.only or PARTS
    if options.rounds < 6:
        parser.error("--rounds must be 6 or more, for an interval")
    if os.geteuid() != 0:
        sys.exit("bench: recording needs root; run: sudo scripts/bench record")
    if IN_OWN_MOUNTS not in os.environ:
        subprocess.run([ROOT / "scripts" / "setup", "perf"], check=True)
        subprocess.run([ROOT / "scripts" / "build", BUILD], check=True)
        command = ["unshare", "-m", sys.executable, *sys.argv]
        os.execvpe("unshare", command, os.environ | {IN_OWN_MOUNTS: "1"})
    if not (TRACEFS / "instances").is_dir():
        output_of("mount", "-t", "tracefs", "nodev", TRACEFS)

    print(f"{platform.machine()}, {len(CPUS)} CPUs, Linux {platform.release()}, ", end="")
    print(f"load {os.getloadavg()[0]:.1f}\n", flush=True)
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        directory = Path(name)
        path = directory / "trace.dat"
        settings = settings_of_record(path)
        conditions: dict[str, Condition] = {
            "nothing": contextlib.nullcontext,
            "buffer alone": lambda: buffer_alone(settings),
            "record": lambda: recording(path),
        }
        if options.soak:
            print_soak(path, options.soak)
        if "pipe" in parts:
            print_pipe(path, options.loops, options.seconds)
        if "lab" in parts:
            times = take_turns(conditions, lambda: lab_step_us(directory), options.rounds)
            print_costs(f"The lab, a step, {options.rounds} rounds", times)
        if "loss" in parts:
            print_loss(path)
        if "kill" in parts:
            print_kill(path)


if __name__ == "__main__":
    main()
