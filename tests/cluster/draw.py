"""Jobs drawn from a seed, with faults sized by what they cost."""

import dataclasses
from random import Random

from .engine import simulate
from .job import RANKS_A_HOST, Fault, Job

# Ranks, and their weight.
SIZES = {8: 30, 16: 26, 32: 20, 64: 12, 128: 6, 256: 3, 512: 2, 1024: 1}
MIN_COST, MAX_COST = 0.05, 0.5
RANK_FAULTS = ["ops", "loader", "gc", "device", "device"]
MAX_SIZINGS = 12


def with_cost(job: Job, fault: Fault, cost: float) -> Fault:
    """Resizes a fault until, alone, it takes that share of the step, to within a tenth of it."""
    healthy_ns = simulate(job.with_faults()).step_ns
    wanted = cost / (1 - cost)
    # The delay grows with the size, but only once the job's slack is used up.
    low, high = (0.0, 0.0), None
    for _ in range(MAX_SIZINGS):
        step_ns = simulate(job.with_faults(fault)).step_ns
        if abs(1 - healthy_ns / step_ns - cost) <= cost / 10:
            return fault
        delay = step_ns / healthy_ns - 1
        if delay < wanted:
            low = fault.size, delay
        else:
            high = fault.size, delay
        if high:
            share = (wanted - low[1]) / (high[1] - low[1])
            size = low[0] + (high[0] - low[0]) * min(0.8, max(0.2, share))
        else:
            size = fault.size * min(4, wanted / max(delay, 1e-9))
        fault = dataclasses.replace(fault, size=size)
    raise ValueError(f"{fault} cannot be made to cost {cost:.0%}")


def draw_healthy(random: Random, seed: int, nr_ranks: int) -> Job:
    layout = random.choice(["data", "tensor", "pipeline"])
    stages = random.choice([2, 4]) if layout == "pipeline" else 1
    widths = [width for width in (1, 2, 4, 8) if 2 * width * stages <= nr_ranks]
    tensor = 1 if layout == "data" else random.choice(widths if stages > 1 else widths[1:])
    has_nccl_args = random.random() < 0.75
    return Job(
        nr_ranks=nr_ranks,
        tensor=tensor,
        stages=stages,
        nr_steps=random.randint(6, 12),
        nr_layers=2 if stages > 1 else random.randint(3, 6),
        nr_microbatches=random.choice([4, 6]) if stages > 1 else 1,
        host_load=random.uniform(1.1, 1.8) if random.random() < 0.3 else random.uniform(0.1, 0.5),
        synchronises=random.random() < 0.75,
        reduces_loss=random.random() < 0.7,
        batches_sends=random.random() < 0.4,
        seed=seed,
        work_spread=random.choice([0, 0.03, 0.08]),
        nr_hiccups=random.randint(0, 2) + nr_ranks // 256,
        has_nccl_args=has_nccl_args,
        has_pg_config=has_nccl_args or random.random() < 0.5,
        describes_groups=random.random() < 0.5,
        has_step_ranges=random.random() < 0.8,
        max_late_steps=2 if random.random() < 0.2 else 0,
    )


def draw_faults(random: Random, job: Job) -> list[Fault]:
    rank, other = random.sample(range(job.nr_ranks), 2)
    name, shape = random.choice(RANK_FAULTS), random.random()
    every = random.choice([2, 3])
    if shape < 0.2 and job.data < job.nr_ranks:
        return [Fault("link", (rank,), 1)]
    if 0.2 <= shape < 0.3:
        second = Fault(random.choice(RANK_FAULTS), (other,), 0.5, every)
        return [Fault(name, (rank,), 0.5, every), second]
    if 0.3 <= shape < 0.45 and job.nr_hosts >= 4:
        return [Fault(name, tuple(job.ranks_of_host(rank // RANKS_A_HOST)), 0.5, every)]
    return [Fault(name, (rank,), 0.5, every)]


def draw_job(seed: int, is_healthy: bool, max_ranks: int = max(SIZES)) -> Job:
    random = Random(seed)
    sizes = [size for size in SIZES if size <= max_ranks]
    (nr_ranks,) = random.choices(sizes, [SIZES[size] for size in sizes])
    job = draw_healthy(random, seed, nr_ranks)
    faults = [] if is_healthy else draw_faults(random, job)
    if random.random() < 0.15:
        spared = [r for r in range(nr_ranks) if not any(r in fault.ranks for fault in faults)]
        missing = random.sample(spared, random.randint(1, 1 + nr_ranks // 32))
        job = dataclasses.replace(job, missing_ranks=tuple(sorted(missing)))
    # Evenly on a log scale, so that mild faults are as common as gross ones. The costs of two
    # faults may add up.
    least, most = MIN_COST / 0.9, MAX_COST / 1.1 / max(1, len(faults))
    costs = [least * (most / least) ** random.random() for _ in faults]
    return job.with_faults(*(with_cost(job, f, c) for f, c in zip(faults, costs, strict=True)))
