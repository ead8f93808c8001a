"""Runs cases. Each leaves NAME/case.json, NAME/run (trace, profile, truth) and maybe NAME/fixed."""

import dataclasses
import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cases import FAULTS, Case

Json = dict[str, Any]

CANNOT_RUN_HERE = 77
MAX_DISTURBANCE = 0.01  # of the span
MAX_ATTEMPTS = 4
# Ahead of the recorder and of bystanders, and well behind the lab's own intruders.
# Under autogroup, nice counts only within a session, so the job gets one and raises that too.
RAISE = '{ echo -15 >/proc/self/autogroup; } 2>/dev/null; exec nice -n -10 "$@"'
FAVOURED = ["setsid", "--wait", "sh", "-c", RAISE, "sh"]
GUEST_SECONDS_A_RUN = 60


class CannotRunHere(Exception):
    pass


class RunFailed(Exception):
    pass


def read_json(path: Path) -> Json:
    document: Json = json.loads(path.read_text())
    return document


def disturbance(truth: Json) -> float:
    """The share of the span lost to stalls that the lab did not plant, by its own clocks."""
    # A burst overruns a little by itself: its last interrupt, or its victim's fair share.
    lost_ns = sum(max(0, fault["lost_ns"] - fault["meant_ns"] / 5) for fault in truth["faults"])
    return float(((truth["disturbed_ns"] or 0) + lost_ns) / truth["span_ns"])


def check(done: "subprocess.CompletedProcess[str]") -> None:
    if done.returncode == CANNOT_RUN_HERE:
        raise CannotRunHere(done.stderr.strip())
    if done.returncode != 0:
        raise RunFailed(f"{shlex.join(map(str, done.args))}\n{done.stderr.strip()}")


def record(build: Path, arguments: Sequence[str], out: Path) -> float:
    """Returns how disturbed it was."""
    out.mkdir(parents=True)
    job = [*FAVOURED, str(build / "hblab"), *arguments, "--out", str(out)]
    command = [str(build / "hbtrace"), "record", "-o", str(out / "trace.dat"), "--", *job]
    check(subprocess.run(command, capture_output=True, text=True))
    return disturbance(read_json(out / "truth.json"))


@dataclasses.dataclass
class Take:
    """A recording that may be made again."""

    arguments: Sequence[str]
    out: Path
    disturbance: float
    nr_attempts: int = 1


def finish(case: Case, directory: Path) -> None:
    facts = {"schema": 1, **dataclasses.asdict(case)}
    (directory / case.name / "case.json").write_text(json.dumps(facts, indent=1) + "\n")


def run_on_host(build: Path, case: Case, directory: Path) -> list[Take]:
    wanted = {directory / case.name / "run": case.arguments}
    if case.kind in FAULTS:
        # Recorded too, so that both runs bear the cost of tracing.
        wanted[directory / case.name / "fixed"] = [*case.arguments, "--without", "1"]
    takes = [Take(words, out, record(build, words, out)) for out, words in wanted.items()]
    finish(case, directory)
    return takes


def repeat_worst(build: Path, takes: Sequence[Take]) -> bool:
    """Keeps the less disturbed attempt; advise has no say. False if none is worth repeating."""
    worth_it = [
        take
        for take in takes
        if take.disturbance > MAX_DISTURBANCE and take.nr_attempts < MAX_ATTEMPTS
    ]
    if not worth_it:
        return False
    take = max(worth_it, key=lambda take: take.disturbance / take.nr_attempts)
    take.nr_attempts += 1
    again = take.out.with_name("again")
    share = record(build, take.arguments, again)
    if share < take.disturbance:
        take.disturbance = share
        shutil.rmtree(take.out)
        again.rename(take.out)
    else:
        shutil.rmtree(again)
    return True


def run_in_guest(guest: Path, build: Path, cases: Sequence[Case], directory: Path) -> None:
    lines = [
        "set -e",
        "echo +cpu +memory >/sys/fs/cgroup/cgroup.subtree_control",
        # This warms the emulator's code cache, while the kernel settles on its clock source.
        "hbtrace record -o /tmp/warm.dat -- hblab --scenario healthy --out /tmp/warm --steps 3",
        "while grep -q early /sys/devices/system/clocksource/*0/current_clocksource",
        "do sleep 0.2; done",
    ]
    for case in cases:
        out = f"{case.name}/run"
        job = ["hblab", *case.arguments, "--out", out, "--cgroup", f"/sys/fs/cgroup/{case.name}"]
        lines += [f"mkdir -p {out}", f"hbtrace record -o {out}/trace.dat -- {shlex.join(job)}"]
    limit_s = GUEST_SECONDS_A_RUN * (len(cases) + 1)
    command = [str(guest), "-c", "2", "-n", "1", "-t", str(limit_s), "-o", str(directory)]
    environment = {**os.environ, "HBTRACE_BUILD": str(build)}
    script = "\n".join(lines) + "\n"
    check(
        subprocess.run(
            [*command, "-"], input=script, env=environment, capture_output=True, text=True
        )
    )
    for case in cases:
        finish(case, directory)
