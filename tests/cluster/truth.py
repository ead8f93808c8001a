"""What a right analysis must find, over the steps that every capture holds."""

import dataclasses
from typing import NamedTuple

from .engine import Run, simulate
from .job import KINDS


class Arrival(NamedTuple):
    group: str
    ranks: range  # of the group, or the two ends of a send
    step: int
    last_rank: int


@dataclasses.dataclass(frozen=True)
class Truth:
    kinds: dict[int, str]  # host, device or link, for each rank with a fault
    step_ns: int
    healthy_step_ns: int  # from the same seed, with no fault
    collectives: list[Arrival]  # in order within each `group` and `ranks`
    times_last: list[int]  # by rank
    waited_ns: list[int]  # by rank: inside collectives, until the last member came

    @property
    def cost(self) -> float:
        """The share of the step that the faults take."""
        return 1 - self.healthy_step_ns / self.step_ns


def truth_of(run: Run) -> Truth:
    job, steps = run.job, run.shared_steps
    collectives = [
        Arrival(link.channel.group.name, link.channel.ranks, meeting.step, meeting.last_rank)
        for link in run.links.values()
        for meeting in link.meetings
        if meeting.step in steps
    ]
    times_last = [0] * job.nr_ranks
    for collective in collectives:
        times_last[collective.last_rank] += 1
    return Truth(
        kinds={rank: KINDS[fault.name] for fault in job.faults for rank in fault.ranks},
        step_ns=run.step_ns,
        healthy_step_ns=(simulate(job.with_faults()) if job.faults else run).step_ns,
        collectives=collectives,
        times_last=times_last,
        waited_ns=[round(1000 * sum(r.waited_us[step] for step in steps)) for r in run.ranks],
    )
