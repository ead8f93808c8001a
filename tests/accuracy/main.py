"""Scores advise against faults planted in the lab, and prints Markdown. See docs/lab.md."""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cases
import recording
import scoring
import tables

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HBTRACE_BUILD", ROOT / "build")).resolve()
SAMPLES = Path(os.environ.get("HBTRACE_SAMPLES", ROOT.parent / "shared" / "samples"))
NR_ROUNDS = 8


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    kinds = [*cases.FAULTS, *cases.FAULTLESS, cases.DOUBLE]
    parser = argparse.ArgumentParser(prog="scripts/bench accuracy", description=__doc__)
    add = parser.add_argument
    add("--runs", type=positive, help=f"{NR_ROUNDS * len(cases.ROUND)}, or the share of --only")
    add("--only", action="append", choices=kinds, metavar="FAULT", help=", ".join(kinds))
    add("--seed", type=int, default=1, help="of strengths, placements and names (1)")
    add("--repeats", type=int, help="of disturbed recordings, at most (half of --runs)")
    add("--no-guest", action="store_true", help="leave out the faults that need scripts/guest")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--keep", type=Path, metavar="DIR", help="keep the recordings there")
    where.add_argument("--score", type=Path, metavar="DIR", help="score kept ones; run nothing")
    options = parser.parse_args()

    def is_wanted(kind: str) -> bool:
        needs_guest = kind in cases.FAULTS and cases.FAULTS[kind].needs_guest
        return kind in (options.only or kinds) and not (options.no_guest and needs_guest)

    options.kinds = list(filter(is_wanted, cases.ROUND))
    if not options.kinds:
        parser.error("--no-guest leaves nothing of --only")
    if options.keep and options.keep.exists() and not is_empty_directory(options.keep):
        parser.error(f"{options.keep} is in use; name a new directory, or --score it")
    return options


def is_empty_directory(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def skip(what: str, why: object) -> None:
    progress("")
    print(f"Skipped {what}: {why}\n", flush=True)


def record_on_host(drawn: list[cases.Case], directory: Path, nr_repeats: int) -> None:
    takes = []
    for number, case in enumerate(drawn):
        progress(f"{number + 1} of {len(drawn)}: {case.name}")
        try:
            takes += recording.run_on_host(BUILD, case, directory)
        except recording.CannotRunHere as reason:
            skip(case.name, reason)
            shutil.rmtree(directory / case.name)
    for number in range(nr_repeats):
        progress(f"repeating a disturbed recording: {number + 1} of at most {nr_repeats}")
        if not recording.repeat_worst(BUILD, takes):
            break


def record_all(options: argparse.Namespace, directory: Path) -> None:
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        sys.exit("bench: the lab needs two CPUs")
    profiles = sorted(SAMPLES.glob("ascend/**/ASCEND_PROFILER_OUTPUT/trace_view.json"))
    if not profiles:
        skip("played-back timings", f"no Ascend profiles in {SAMPLES}; set HBTRACE_SAMPLES")
    bench = cases.Bench(BUILD / "hblab", cpus, profiles)
    nr_runs = options.runs or NR_ROUNDS * len(options.kinds)
    drawn = list(itertools.islice(cases.draw_all(bench, options.seed, options.kinds), nr_runs))

    nr_repeats = nr_runs // 2 if options.repeats is None else options.repeats
    record_on_host([case for case in drawn if not case.in_guest], directory, nr_repeats)
    if in_guest := [case for case in drawn if case.in_guest]:
        progress(f"{len(in_guest)} runs in the guest")
        try:
            recording.run_in_guest(ROOT / "scripts" / "guest", BUILD, in_guest, directory)
        except (recording.CannotRunHere, recording.RunFailed) as reason:
            skip(f"{len(in_guest)} runs in the guest", reason)
    progress("")


def score_all(options: argparse.Namespace, directory: Path) -> None:
    results = [
        scoring.score(BUILD / "hbtrace", path.parent)
        for path in sorted(directory.glob("*/case.json"))
        if recording.read_json(path)["kind"] in options.kinds
    ]
    if not results:
        sys.exit(f"bench: {directory} holds no such runs; --keep makes them")
    print(tables.render(results))


def main() -> None:
    options = parse_options()
    if "HBTRACE_BUILD" not in os.environ:
        subprocess.run([ROOT / "scripts" / "build"], check=True)
    try:
        # On a disk, which one fault reads from.
        with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
            directory = (options.score or options.keep or Path(scratch)).resolve()
            if not options.score:
                record_all(options, directory)
            score_all(options, directory)
    except recording.RunFailed as failure:
        sys.exit(f"bench: failed: {failure}")


if __name__ == "__main__":
    main()
