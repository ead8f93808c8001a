"""Times commands for the speed benchmarks, and makes their traces."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
HBTRACE = BUILD / "hbtrace"

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    cpu_s: float  # user plus system, of all threads
    wall_s: float
    peak_mb: float  # resident; a megabyte is 10^6 bytes


@cache
def private_mounts() -> tuple[str, ...]:
    """trace-cmd mounts tracefs when it finds none."""
    usable = subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode == 0
    return ("unshare", "-m") if usable else ()


def run_once(command: Command, cores: int | None) -> Cost:
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    with tempfile.NamedTemporaryFile("r") as usage:
        # GNU time is small; a child of Python would start with Python's own peak.
        timed: Command = [*private_mounts(), "taskset", "-c", allowed]
        timed = [*timed, "time", "-o", usage.name, "-f", "%M", *command]
        start_s = time.perf_counter()
        child = subprocess.Popen(timed, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, used = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - start_s
        if status != 0:
            sys.exit(f"bench: failed: {' '.join(map(str, command))}")
        return Cost(used.ru_utime + used.ru_stime, wall_s, int(usage.read()) * 1024 / 1e6)


def summarise(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.cpu_s for cost in costs),
        statistics.median(cost.wall_s for cost in costs),
        max(cost.peak_mb for cost in costs),
    )


def measure(command: Command, runs: int = 3, cores: int | None = 1) -> Cost:
    """The median times and the largest peak, on that many cores (None for all)."""
    return summarise([run_once(command, cores) for _ in range(runs)])


def measure_in_turns(commands: Sequence[Command], runs: int) -> list[Cost]:
    """As measure(), so that a slow spell of the machine hits all alike."""
    rounds = [[run_once(command, 1) for command in commands] for _ in range(runs)]
    return [summarise(costs) for costs in zip(*rounds, strict=True)]


def make_trace(path: Path, nr_events: int, nr_cpus: int, events_a_birth: int = 0) -> dict[str, int]:
    """A simulated host's trace.dat, or its text for a path in .txt. Returns what was planted."""
    numbers = map(str, (nr_events, nr_cpus, events_a_birth))
    planted: dict[str, int] = json.loads(
        subprocess.check_output([BUILD / "make-trace", path, *numbers])
    )
    return planted


def print_head(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|", flush=True)


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
