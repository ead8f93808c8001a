"""Measures advise on the summaries of large simulated clusters. See docs/lab.md."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from main import BUILD, ROOT, is_empty_directory, positive, progress
from rank_scoring import run_advise
from recording import RunFailed
from tables import table, target

sys.path.insert(0, str(ROOT / "tests"))

import cluster  # noqa: E402

TARGET_RANKS, MAX_CPU_S, MAX_MB, MAX_BYTES_A_RANK = 10_000, 30, 2000, 10**6
# Of the cost of a rank, from the smallest cluster to the largest; caches account for some.
MAX_GROWTH = 1.5


class Measurement(NamedTuple):
    nr_ranks: int
    nr_collectives: int  # of each rank
    bytes_a_rank: int
    cpu_s: float
    peak_mb: float
    is_right: bool


def nr_ranks(text: str) -> int:
    if positive(text) % cluster.RANKS_A_HOST or int(text) == cluster.RANKS_A_HOST:
        raise argparse.ArgumentTypeError(f"give two or more whole hosts of {cluster.RANKS_A_HOST}")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench merge", description=__doc__)
    add = parser.add_argument
    add("--ranks", type=nr_ranks, nargs="+", default=[1000, 3000, 10_000], help="(1000 3000 10000)")
    add("--steps", type=positive, default=20, help="of 13 collectives each (20)")
    add("--runs", type=positive, default=3, help="of each merge (3)")
    add("--keep", type=Path, metavar="DIR", help="keep the summaries in DIR/RANKS")
    options = parser.parse_args()
    if options.keep and options.keep.exists() and not is_empty_directory(options.keep):
        parser.error(f"{options.keep} is in use; name a new directory")
    return options


def summarise(run: cluster.Run, out: Path) -> None:
    """Host by host, as the profiles of all would not fit on many a disk."""

    def summarise_host(host: int) -> None:
        progress(f"{run.job.nr_ranks} ranks: host {host + 1} of {run.job.nr_hosts}")
        with tempfile.TemporaryDirectory(dir=BUILD) as raw:
            cluster.write_profiles(run, Path(raw), run.job.ranks_of_host(host))
            run_advise(BUILD / "hbtrace", raw, "--summary", out / f"node{host:04}.summary")

    out.mkdir(parents=True)
    # One writes profiles while the other waits for hbtrace.
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(summarise_host, range(run.job.nr_hosts)))


def merge(summaries: Path) -> tuple[float, float, list[int]]:
    """CPU seconds, peak MB and the slow ranks."""
    with tempfile.NamedTemporaryFile("r") as usage:
        # GNU time is small; a child of Python would start with Python's own peak.
        timer = ["time", "-o", usage.name, "-f", "%U %S %M"]
        command = [*timer, str(BUILD / "hbtrace"), "advise", "--json", str(summaries)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            raise RunFailed(f"merging {summaries}: {done.stderr.strip()}")
        user_s, system_s, peak_kb = map(float, usage.read().split())
    return user_s + system_s, peak_kb / 1024, json.loads(done.stdout)["slow_ranks"]


def measure(size: int, options: argparse.Namespace, out: Path) -> Measurement:
    planted = size * 2 // 3
    fault = cluster.Fault("device", (planted,), 0.25)
    progress(f"{size} ranks: simulating")
    run = cluster.simulate(cluster.Job(size, tensor=8, nr_steps=options.steps, faults=(fault,)))
    summarise(run, out)
    seconds, peaks_mb, named = zip(*(merge(out) for _ in range(options.runs)), strict=True)
    return Measurement(
        size,
        options.steps * sum(op.nr_elements > 0 for op in run.programs[0]),
        sum(path.stat().st_size for path in out.iterdir()) // size,
        statistics.median(seconds),
        max(peaks_mb),
        named[0] == [planted],
    )


def render(results: list[Measurement]) -> str:
    head = ["Ranks", "Collectives a rank", "Bytes a rank", "CPU s", "Peak MB", "Right rank"]
    rows = [
        [*(f"{n:,}" for n in each[:3]), f"{each.cpu_s:.2f}", f"{each.peak_mb:.0f}"]
        + ["yes" if each.is_right else "**no**"]
        for each in results
    ]
    small, large = results[0], results[-1]
    full = next((each for each in results if each.nr_ranks == TARGET_RANKS), None)
    cost, growth = None, None
    if full:
        cost = f"{full.cpu_s:.2f} s, {full.peak_mb:.0f} MB"
    scale = large.nr_ranks / small.nr_ranks
    ratios = [large.cpu_s / max(small.cpu_s, 0.01), large.peak_mb / small.peak_mb]
    if scale > 1:
        growth = (
            f"{scale:.1f} x the ranks: {ratios[0]:.1f} x the time, {ratios[1]:.1f} x the memory"
        )
    nr_bytes = max(each.bytes_a_rank for each in results)
    targets = [
        target(
            f"{TARGET_RANKS:,} ranks in under {MAX_CPU_S} CPU-seconds and 2 GB",
            cost,
            full is not None and full.cpu_s < MAX_CPU_S and full.peak_mb < MAX_MB,
        ),
        target(f"Linear, to within {MAX_GROWTH} x", growth, max(ratios) <= MAX_GROWTH * scale),
        target("Under 1 MB a rank", f"{nr_bytes:,} bytes", nr_bytes < MAX_BYTES_A_RANK),
    ]
    return f"{table(head, rows)}\n\n{table(['Target', 'Figure', 'Reached'], targets)}"


def main() -> None:
    options = parse_options()
    if "HBTRACE_BUILD" not in os.environ:
        subprocess.run([ROOT / "scripts" / "setup", "bench"], check=True)
        subprocess.run([ROOT / "scripts" / "build"], check=True)
    try:
        with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
            directory = options.keep or Path(scratch)
            results = [measure(n, options, directory / str(n)) for n in sorted(set(options.ranks))]
    except RunFailed as failure:
        sys.exit(f"bench: failed: {failure}")
    progress("")
    print(render(results))


if __name__ == "__main__":
    main()
