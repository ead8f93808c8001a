"""Scores advise's slow ranks on simulated clusters and on lab jobs. See docs/lab.md."""

import argparse
import contextlib
import dataclasses
import functools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import lab_ranks
import recording
from main import BUILD, ROOT, is_empty_directory, positive, progress, skip
from rank_scoring import Result, render, verdicts

sys.path.insert(0, str(ROOT / "tests"))

import cluster  # noqa: E402
from cluster.draw import MAX_COST, MIN_COST  # noqa: E402

CASES_A_SEED = 100_000
LAB = "lab-"


def case_name(text: str) -> str:
    if not re.fullmatch(rf"({LAB})?\d+", text):
        raise ValueError(text)
    return text


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench ranks", description=__doc__)
    add = parser.add_argument
    add("--runs", type=int, default=400, help="simulated clusters, half of them healthy (400)")
    add("--lab-runs", type=int, default=20, help="lab jobs, each with and without its fault (20)")
    add("--seed", type=positive, default=1, help="(1)")
    add("--max-ranks", type=positive, default=1024, help="leave out larger clusters (1024)")
    add("--jobs", type=positive, default=os.cpu_count(), help="clusters at once (one a CPU)")
    add("--case", action="append", type=case_name, help="run only this, as a miss names it")
    add("--keep", type=Path, metavar="DIR", help="keep each case's files in DIR/CASE")
    options = parser.parse_args()
    if options.keep and options.keep.exists() and not is_empty_directory(options.keep):
        parser.error(f"{options.keep} is in use; name a new directory")
    return options


@contextlib.contextmanager
def directory_of(case: str, keep: Path | None) -> Iterator[Path]:
    if keep:
        (keep / case).mkdir(parents=True)
        yield (keep / case).resolve()
    else:
        with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
            yield Path(scratch)


def describe_job(job: cluster.Job) -> str:
    traits = {
        "host bound": job.host_load > 1,
        "no sync": not job.synchronises,
        "no loss": not job.reduces_loss,
        "batched": job.batches_sends and job.stages > 1,
        "no args": not job.has_nccl_args,
        "no pg_config": not job.has_pg_config,
        "no steps": not job.has_step_ranges,
        "late": job.max_late_steps > 0,
        "missing": bool(job.missing_ranks),
    }
    layout = f"{job.stages} stages x {job.tensor} tensor x {job.data} data"
    return ", ".join([layout, *(name for name, holds in traits.items() if holds)])


def describe_faults(job: cluster.Job) -> str:
    if len(job.faults) != 1:
        return "two faults" if job.faults else "healthy"
    return "whole host" if len(job.faults[0].ranks) > 1 else job.faults[0].name


def score_cluster(case: str, max_ranks: int, keep: Path | None) -> Result | None:
    if cluster.draw_job(int(case), is_healthy=True).nr_ranks > max_ranks:
        return None
    job = cluster.draw_job(int(case), is_healthy=int(case) % 2 == 1)
    run = cluster.simulate(job)
    truth = cluster.truth_of(run)
    with directory_of(case, keep) as directory:
        raw = directory / "run"
        hosts = [
            cluster.write_profiles(run, raw, job.ranks_of_host(host))
            for host in range(job.nr_hosts)
        ]
        facts = {**vars(truth), "collectives": len(truth.collectives), "cost": truth.cost}
        facts["job"] = dataclasses.asdict(job)
        facts["hiccups"] = {rank: vars(hiccup) for rank, hiccup in run.hiccups.items()}
        (directory / "truth.json").write_text(json.dumps(facts) + "\n")
        return Result(
            case,
            describe_job(job),
            describe_faults(job),
            truth.kinds,
            list(job.missing_ranks),
            truth.step_ns,
            truth.healthy_step_ns,
            *verdicts(BUILD / "hbtrace", raw, hosts, directory / "summaries"),
        )


def score_clusters(cases: list[str], options: argparse.Namespace) -> list[Result]:
    score = functools.partial(score_cluster, max_ranks=options.max_ranks, keep=options.keep)
    results = []
    with ProcessPoolExecutor(options.jobs) as pool:
        for number, result in enumerate(pool.map(score, cases)):
            progress(f"cluster {number + 1} of {len(cases)}")
            results += [result] if result else []
    return results


def score_lab_job(case: str, directory: Path) -> Iterator[Result]:
    """The job without its fault, then with it."""
    faulty = lab_ranks.draw(int(case.removeprefix(LAB)))
    healthy = dataclasses.replace(faulty, scenario="healthy")
    planted = {faulty.planted_rank: lab_ranks.KINDS[faulty.scenario]}
    for job, out in ((healthy, directory / "fixed"), (faulty, directory / "run")):
        disturbance = lab_ranks.record_calmly(BUILD, job, out)
        yield Result(
            case,
            f"{job.nr_ranks} ranks, {disturbance:.1%} disturbed",
            job.scenario,
            planted if job is faulty else {},
            [],
            lab_ranks.step_ns(job.truths(out)),
            lab_ranks.step_ns(healthy.truths(directory / "fixed")),
            *verdicts(BUILD / "hbtrace", out, [[out]], out.with_name(f"{out.name}-summaries")),
        )


def score_lab(cases: list[str], keep: Path | None) -> list[Result]:
    if len(os.sched_getaffinity(0)) < 2:
        raise recording.CannotRunHere("they need two CPUs")
    results = []
    for number, case in enumerate(cases):
        progress(f"lab job {number + 1} of {len(cases)}")
        with directory_of(case, keep) as directory:
            healthy, faulty = score_lab_job(case, directory)
        results.append(healthy)
        if MIN_COST <= (cost := 1 - faulty.healthy_step_ns / faulty.step_ns) <= MAX_COST:
            results.append(faulty)
        else:
            skip(f"{faulty.fault} in {case}", f"it cost {cost:.1%} of the step")
    return results


def may_record() -> bool:
    with directory_of("", None) as scratch:
        command = [str(BUILD / "hbtrace"), "record", "-o", str(scratch / "trace.dat"), "--", "true"]
        return subprocess.run(command, capture_output=True).returncode == 0


def main() -> None:
    options = parse_options()
    if "HBTRACE_BUILD" not in os.environ:
        subprocess.run([ROOT / "scripts" / "build"], check=True)
    first = options.seed * CASES_A_SEED
    cases = options.case or [
        *(str(first + number) for number in range(options.runs)),
        *(f"{LAB}{first + number}" for number in range(options.lab_runs)),
    ]
    lab_cases = [case for case in cases if case.startswith(LAB)]
    try:
        if results := score_clusters([c for c in cases if c not in lab_cases], options):
            progress("")
            print(render("Simulated clusters", results), flush=True)
        if lab_cases and not may_record():
            raise recording.CannotRunHere("they need root and tracefs")
        if lab_cases:
            results = score_lab(lab_cases, options.keep)
            progress("")
            print(render("Lab jobs", results))
    except recording.CannotRunHere as reason:
        skip("the lab's jobs", reason)
    except recording.RunFailed as failure:
        sys.exit(f"bench: failed: {failure}")


if __name__ == "__main__":
    main()
