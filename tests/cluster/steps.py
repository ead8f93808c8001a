"""Step times of a job whose ranks move together, with a chosen kind of noise."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

STEP_NS = 10**8
JITTER = 0.03
RANK_JITTER = 0.001


def one_stall(draw: Random, nr_steps: int) -> list[float]:
    stalled = draw.randrange(nr_steps)
    return [draw.uniform(0.1, 0.6) * (step == stalled) for step in range(nr_steps)]


def long_stalls(draw: Random, nr_steps: int) -> list[float]:
    """In one step of ten. Pareto from 20% of a step, with no finite variance."""
    return [0.2 * draw.paretovariate(1.2) * (draw.random() < 0.1) for _ in range(nr_steps)]


# Each gives what is added to every step, as a share of a step.
STALLS: dict[str, Callable[[Random, int], list[float]]] = {
    "none": lambda _, nr_steps: [0.0] * nr_steps,
    "one": one_stall,
    "long": long_stalls,
}


def draw_run(
    draw: Random, nr_ranks: int, nr_steps: int, stalls: str, gain: float = 0
) -> list[list[int]]:
    """Each rank's step times. The first of nr_steps has none, as in a profile."""
    steps = [draw.gauss(1 - gain, JITTER) + extra for extra in STALLS[stalls](draw, nr_steps - 1)]
    return [[int(STEP_NS * draw.gauss(s, RANK_JITTER)) for s in steps] for _ in range(nr_ranks)]


def saved(path: Path, *devices: Sequence[int]) -> Path:
    """A report with only what compare reads. A device is its list of step times."""
    rows = [
        {
            "rank": rank,
            "span_ns": 10**9,
            "free_ns": 10**8,
            "steps": [{"period_ns": ns} for ns in steps],
        }
        for rank, steps in enumerate(devices)
    ]
    path.write_text(json.dumps({"schema": 1, "devices": rows}))
    return path
