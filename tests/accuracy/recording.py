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
    lost_ns = sum(fault["lost_ns"] for fault in truth["faults"])
    return float(((truth["disturbed_ns"] or 0) + lost_ns) / truth["span_ns"])


def check(done: "subprocess.CompletedProcess[str]") -> None:
    if done.returncode == CANNOT_RUN_HERE:
        raise CannotRunHere(done.stderr.strip())
    if done.returncode != 0:
        raise RunFailed(f"{shlex.join(map(str, done.args))}\n{done.stderr.strip()}")


def record(build: Path, arguments: Sequence[str], out: Path, max_attempts: int) -> int:
    """Keeps the least disturbed attempt. advise has no say in that. Returns their number."""
    attempt = out.with_name("attempt")
    least = float("inf")
    nr_attempts = 0
    while least > MAX_DISTURBANCE and nr_attempts < max_attempts:
        nr_attempts += 1
        attempt.mkdir(parents=True)
        job = [*FAVOURED, str(build / "hblab"), *arguments, "--out", str(attempt)]
        command = [str(build / "hbtrace"), "record", "-o", str(attempt / "trace.dat"), "--", *job]
        check(subprocess.run(command, capture_output=True, text=True))
        share = disturbance(read_json(attempt / "truth.json"))
        if share < least:
            least = share
            shutil.rmtree(out, ignore_errors=True)
            attempt.rename(out)
        else:
            shutil.rmtree(attempt)
    return nr_attempts


def finish(case: Case, directory: Path, nr_repeats: int) -> None:
    facts = {"schema": 1, **dataclasses.asdict(case), "nr_repeats": nr_repeats}
    (directory / case.name / "case.json").write_text(json.dumps(facts, indent=1) + "\n")


def run_on_host(build: Path, case: Case, directory: Path, max_attempts: int) -> None:
    out = directory / case.name
    nr_repeats = record(build, case.arguments, out / "run", max_attempts) - 1
    if case.kind in FAULTS:
        # Recorded too, so that both runs bear the cost of tracing.
        fixed = [*case.arguments, "--without", "1"]
        nr_repeats += record(build, fixed, out / "fixed", max_attempts) - 1
    finish(case, directory, nr_repeats)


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
        finish(case, directory, nr_repeats=0)
