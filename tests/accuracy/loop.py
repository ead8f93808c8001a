"""Measures the loop of record, advise, bind, record and compare on the lab. See docs/figures.md."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from recording import CannotRunHere, Json, RunFailed, check, read_json

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HBTRACE_BUILD", ROOT / "build")).resolve()
SCENARIOS = ["sq-task", "preempted-producer", "systemctl"]
PARTS = ["loss", "noise", "speed"]


def hbtrace(*arguments: str | Path) -> str:
    done = subprocess.run([BUILD / "hbtrace", *arguments], capture_output=True, text=True)
    check(done)
    return done.stdout


def record(arguments: Sequence[str], out: Path) -> Json:
    out.mkdir(parents=True)
    hbtrace("record", "-o", out / "trace.dat", "--", BUILD / "hblab", *arguments, "--out", out)
    return read_json(out / "truth.json")


def strangers_in(plan: Json, truth: Json) -> list[int]:
    """The numbers of the moves that are not of the lab, and so are not ours to make."""
    culprit = truth["culprit"]
    ours = [*truth["threads"], culprit, culprit["parent"] or culprit]
    tids = {thread["tid"] for thread in ours}
    return [number for number, move in enumerate(plan["moves"], 1) if move["tid"] not in tids]


def record_bound(arguments: Sequence[str], out: Path, plan: Path, skipped: Sequence[int]) -> Json:
    """Starts the lab anew, applies the plan while it holds, and records its run."""
    out.mkdir(parents=True)
    command = [str(BUILD / "hblab"), *arguments, "--hold", "--out", str(out)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as lab:
        assert lab.stdin and lab.stdout
        lab.stdout.readline()
        hbtrace("bind", plan, "--apply", *(f"--skip={number}" for number in skipped))
        # The recorded command lets the lab go, and ends with it.
        recorder = [
            str(BUILD / "hbtrace"),
            "record",
            "-o",
            str(out / "trace.dat"),
            "--",
            "sh",
            "-c",
        ]
        check(
            subprocess.run(
                [*recorder, "echo; exec cat"],
                stdin=lab.stdout,
                stdout=lab.stdin,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
    hbtrace("bind", plan, "--undo")
    return read_json(out / "truth.json")


def crowded(scenario: str, seed: int = 1) -> list[str]:
    """The job and its intruder on one CPU."""
    cpu = max(os.sched_getaffinity(0))
    return ["--scenario", scenario, "--cpus", f"{cpu},{cpu}", "--seed", str(seed)]


def close_loop(arguments: Sequence[str], out: Path) -> Json:
    before = record(arguments, out / "before")
    hbtrace("advise", out / "before", "--plan", out / "plan.json")
    plan = read_json(out / "plan.json")
    after = record_bound(arguments, out / "after", out / "plan.json", strangers_in(plan, before))
    runs = [out / "before", out / "after"]
    comparison = json.loads(hbtrace("compare", "--json", *runs, "--plan", out / "plan.json"))
    return {"before": before, "plan": plan, "after": after, "comparison": comparison}


def free_share(run: Json, prefix: str = "") -> float:
    return float(run[f"{prefix}free_ns"] / run[f"{prefix}span_ns"])


def measure_loss(nr_loops: int, out: Path) -> None:
    print(
        "| Fault | Loops | `better` | Free before | Predicted | After | With no fault | Loss gone |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for scenario in SCENARIOS:
        loops = []
        for seed in range(1, nr_loops + 1):
            arguments, here = crowded(scenario, seed), out / f"{scenario}-{seed}"
            loops.append(close_loop(arguments, here))
            loops[-1]["ideal"] = record([*arguments, "--without", "1"], here / "ideal")
        before_ns, after_ns, ideal_ns = (
            sum(loop[run]["free_ns"] for loop in loops) for run in ("before", "after", "ideal")
        )
        nr_better = sum(loop["comparison"]["verdict"] == "better" for loop in loops)
        runs = [("before", ""), ("plan", "predicted_"), ("after", ""), ("ideal", "")]
        shares = [statistics.mean(free_share(loop[r], p) for loop in loops) for r, p in runs]
        shares.append((before_ns - after_ns) / (before_ns - ideal_ns))
        cells = [f"`{scenario}`", nr_loops, nr_better, *(f"{share:.1%}" for share in shares)]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print()


def measure_noise(nr_pairs: int, out: Path) -> None:
    verdicts = []
    for pair in range(nr_pairs):
        runs = [out / f"healthy-{pair}-{side}" for side in "ab"]
        for run in runs:
            record(["--scenario", "healthy", "--seed", str(pair + 1)], run)
        verdicts.append(json.loads(hbtrace("compare", "--json", *runs))["verdict"])
    print(f"Two healthy runs are `same` in {verdicts.count('same')} of {nr_pairs} pairs.\n")


def measure_speed(out: Path) -> None:
    generator = ROOT / "tests" / "e2e" / "planted_host.py"
    command = [ROOT / ".venv" / "bin" / "python", generator, out / "large"]
    size = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    seconds = []
    for _ in range(5):
        start_s = time.monotonic()
        hbtrace("advise", out / "large", "--plan", out / "large.json")
        seconds.append(time.monotonic() - start_s)
    nr_moves = len(read_json(out / "large.json")["moves"])
    print(f"{size}: `advise --plan` takes {statistics.median(seconds):.2f} s for {nr_moves} moves.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench loop", description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="may be repeated")
    parser.add_argument("--loops", type=int, default=20, help="for each fault (20)")
    parser.add_argument("--pairs", type=int, default=100, help="of healthy runs (100)")
    options = parser.parse_args()
    parts = options.only or PARTS
    if options.loops < 1 or len(os.sched_getaffinity(0)) < 2:
        sys.exit("bench: this needs at least one loop, and two CPUs")
    subprocess.run([ROOT / "scripts" / "setup", "test"], check=True)
    subprocess.run([ROOT / "scripts" / "build"], check=True)
    try:
        with tempfile.TemporaryDirectory(dir=BUILD) as name:
            if "loss" in parts:
                measure_loss(options.loops, Path(name))
            if "noise" in parts:
                measure_noise(options.pairs, Path(name))
            if "speed" in parts:
                measure_speed(Path(name))
    except (CannotRunHere, RunFailed) as failure:
        sys.exit(f"bench: failed: {failure}")


if __name__ == "__main__":
    main()
