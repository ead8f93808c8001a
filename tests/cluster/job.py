"""What to simulate. Ranks are laid out as in Megatron: tensor innermost, then data, then stage."""

import dataclasses
import random

RANKS_A_HOST = 8
# Each fault, and the kind of slow rank that it makes.
KINDS = {"ops": "host", "loader": "host", "gc": "host", "device": "device", "link": "link"}


@dataclasses.dataclass(frozen=True)
class Fault:
    """`size` is a share: of extra time for `ops`, `device` and `link`, else of a step's work."""

    name: str
    ranks: tuple[int, ...]
    size: float
    every_nr_steps: int = 3  # between two pauses of `gc`


@dataclasses.dataclass(frozen=True)
class Job:
    nr_ranks: int = 8
    tensor: int = 1
    stages: int = 1
    nr_steps: int = 8  # in each capture
    nr_layers: int = 4  # in each stage
    nr_microbatches: int = 1
    host_load: float = 0.25  # host time for each unit of kernel time; above 1 is host bound
    synchronises: bool = True  # at the end of a step
    reduces_loss: bool = True  # over all ranks, in each step
    batches_sends: bool = False  # a send and a receive are one kernel, which names no peer
    faults: tuple[Fault, ...] = ()
    seed: int = 1

    # Noise. Each share is one standard deviation.
    speed_spread: float = 0.005  # lasting, between devices and between host threads
    step_jitter: float = 0.005  # of one device in one step; a host has four times as much
    work_spread: float = 0.03  # between steps, alike on all ranks
    nr_hiccups: int = 1  # stalls of 10 to 60% of a step, each on another rank

    # What the profiles show.
    has_nccl_args: bool = True
    has_pg_config: bool = True
    describes_groups: bool = True  # else each is "undefined"
    has_step_ranges: bool = True
    max_skew_s: float = 2.0
    max_drift_ppm: float = 40.0
    max_late_steps: int = 0  # each host's capture starts up to this many steps late
    missing_ranks: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if self.nr_ranks % (self.tensor * self.stages):
            raise ValueError("tensor times stages must divide the number of ranks")
        if self.max_late_steps >= self.nr_steps:
            raise ValueError("the captures would share no step")
        for fault in self.faults:
            if fault.name not in KINDS or not all(0 <= r < self.nr_ranks for r in fault.ranks):
                raise ValueError(f"cannot plant {fault}")

    @property
    def data(self) -> int:
        return self.nr_ranks // (self.tensor * self.stages)

    @property
    def ranks_a_stage(self) -> int:
        return self.nr_ranks // self.stages

    @property
    def nr_hosts(self) -> int:
        return -(-self.nr_ranks // RANKS_A_HOST)

    def ranks_of_host(self, host: int) -> range:
        return range(host * RANKS_A_HOST, min(self.nr_ranks, (host + 1) * RANKS_A_HOST))

    def random(self, *purpose: object) -> random.Random:
        """A stream for each purpose, so that a fault changes no other draw."""
        return random.Random(repr((self.seed, *purpose)))

    def with_faults(self, *faults: Fault) -> "Job":
        return dataclasses.replace(self, faults=faults)
