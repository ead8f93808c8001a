"""Runs the lab as the ranks of one job, under one recorder. Leaves trace.dat and rankN/."""

import dataclasses
import os
import random
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from recording import FAVOURED, Json, check, disturbance, read_json

# Each scenario, and the kind of slow rank that it makes.
KINDS = {
    "sq-task": "host",
    "preempted-producer": "host",
    "interrupts": "host",
    "slow-op": "host",
    "gc": "host",
    "sleep": "host",
    "copy": "host",
    "mutex": "host",
    "loader": "host",
    "device-wait": "device",
}
# A step of 20 ms that takes 0.6 ms of CPU, so that ranks which share one hardly delay each other.
LIGHT = ["--ops", "8", "--device-load", "50"]
MAX_DISTURBANCE = 0.02  # of the span
MAX_ATTEMPTS = 3


@dataclasses.dataclass(frozen=True)
class LabJob:
    nr_ranks: int
    planted_rank: int
    scenario: str  # of that rank; "healthy" for none
    strength: float = 2
    nr_steps: int = 13
    seed: int = 1

    def cpus_of(self, rank: int) -> tuple[int, int]:
        """The planted rank shares with no other, as its intruder would strike that one too."""
        cpus = sorted(os.sched_getaffinity(0), reverse=True)
        place = (rank - self.planted_rank) % self.nr_ranks
        if len(cpus) >= 2 * self.nr_ranks:
            return cpus[2 * place + 1], cpus[2 * place]
        cpu = cpus[1 + (place - 1) % (len(cpus) - 1)] if place else cpus[0]
        return cpu, cpu

    def arguments_of(self, rank: int, out: Path) -> list[str]:
        producer, launcher = self.cpus_of(rank)
        scenario = self.scenario if rank == self.planted_rank else "healthy"
        if scenario in ("mutex", "loader"):
            scenario += f",cpu={producer}"
        options = {
            "scenario": scenario,
            "strength": f"{self.strength:.2f}",
            "steps": self.nr_steps,
            "cpus": f"{producer},{launcher}",
            "seed": (self.seed * self.nr_ranks + rank) % 2**32,
            "ranks": self.nr_ranks,
            "rank": rank,
            "job": out / "job",
            "out": out / f"rank{rank}",
        }
        return [*LIGHT, *(f"--{name}={value}" for name, value in options.items())]

    def command(self, lab: Path, out: Path) -> list[str]:
        """It exits with the highest status of any rank, so that 77 is not hidden."""
        lines = [
            f'{shlex.join([str(lab), *self.arguments_of(rank, out)])} & pids="$pids $!"'
            for rank in range(self.nr_ranks)
        ]
        wait = "for pid in $pids; do wait $pid; s=$?; [ $s -lt $worst ] || worst=$s; done"
        remove = shlex.join(["rm", "-f", str(out / "job")])
        return ["sh", "-c", "\n".join(["worst=0 pids=", *lines, wait, remove, "exit $worst"])]

    def truths(self, out: Path) -> list[Json]:
        return [read_json(out / f"rank{rank}" / "truth.json") for rank in range(self.nr_ranks)]


def draw(seed: int) -> LabJob:
    rng = random.Random(seed)
    nr_ranks = rng.randint(2, 4)
    scenario = rng.choice(list(KINDS))
    return LabJob(nr_ranks, rng.randrange(nr_ranks), scenario, rng.uniform(1, 3), seed=seed)


def step_ns(truths: Sequence[Json]) -> int:
    return int(max(truth["span_ns"] for truth in truths) / len(truths[0]["step_free_ns"]))


def record(build: Path, job: LabJob, out: Path) -> float:
    """Returns how disturbed its worst rank was."""
    out.mkdir(parents=True)
    recorder = [str(build / "hbtrace"), "record", "-o", str(out / "trace.dat"), "--"]
    command = [*recorder, *FAVOURED, *job.command(build / "hblab", out)]
    check(subprocess.run(command, capture_output=True, text=True))
    return max(map(disturbance, job.truths(out)))


def record_calmly(build: Path, job: LabJob, out: Path) -> float:
    """Keeps the least disturbed of a few attempts, by the lab's clocks alone."""
    least = record(build, job, out)
    again = out.with_name("again")
    for _ in range(MAX_ATTEMPTS - 1):
        if least <= MAX_DISTURBANCE:
            break
        if (share := record(build, job, again)) < least:
            least = share
            shutil.rmtree(out)
            again.rename(out)
        else:
            shutil.rmtree(again)
    return least
