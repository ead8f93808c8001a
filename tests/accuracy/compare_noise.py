"""Scores compare on simulated pairs of runs, with and without a gain. See docs/compare.md."""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from cluster.steps import STALLS, draw_run, saved  # noqa: E402

GAIN = 0.22
SIZES = [(1, 5), (1, 7), (16, 7), (16, 30)]


def answer(program: Path, scratch: Path, runs: list[list[list[int]]]) -> str:
    paths = [saved(scratch / f"{number}.json", *run) for number, run in enumerate(runs)]
    done = subprocess.run([program, "compare", "--json", *paths], capture_output=True, check=True)
    result = json.loads(done.stdout)
    return "unclear" if result.get("unclear") else str(result["verdict"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench compare", description=__doc__)
    parser.add_argument("--pairs", type=int, default=500, help="for each case (500)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--program", type=Path, help="another build of hbtrace")
    options = parser.parse_args()
    if not options.program:
        subprocess.run([ROOT / "scripts" / "build"], check=True)
    program = options.program or ROOT / "build" / "hbtrace"
    print("| Stalls | Ranks | Steps | No change: false alarm | unclear ", end="")
    print(f"| {GAIN:.0%} gain: better | unclear | same or worse |\n{'|---' * 8}|")
    with tempfile.TemporaryDirectory() as name:
        for stalls, size in itertools.product(STALLS, SIZES):
            draw = Random(repr((options.seed, stalls, size)))
            healthy, quicker = (
                Counter(
                    answer(program, Path(name), [draw_run(draw, *size, stalls, g) for g in gains])
                    for _ in range(options.pairs)
                )
                for gains in ((0, 0), (0, GAIN))
            )
            counts = [healthy["better"] + healthy["worse"], healthy["unclear"]]
            counts += [quicker["better"], quicker["unclear"], quicker["same"] + quicker["worse"]]
            cells = [stalls, *size, *(f"{count / options.pairs:.1%}" for count in counts)]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
