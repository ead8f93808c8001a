"""Process groups, and the channels on which their members meet."""

import dataclasses

from .job import Job

WORLD, TENSOR, DATA, PIPELINE = "world", "tensor", "data", "pipeline"
PREVIOUS, NEXT = "previous", "next"


@dataclasses.dataclass(frozen=True)
class Group:
    name: str  # PyTorch numbers groups as they are made, and every rank makes them all
    role: str
    ranks: range


@dataclasses.dataclass(frozen=True)
class Channel:
    """A whole group, or two neighbours in a pipeline."""

    group: Group
    ranks: range
    stream: int


def groups_of(job: Job, rank: int) -> dict[str, Group]:
    stage, place = divmod(rank, job.ranks_a_stage)
    row, column = divmod(rank, job.tensor)
    stage_start = stage * job.ranks_a_stage
    world = Group("0", WORLD, range(job.nr_ranks))
    if job.data == job.nr_ranks:
        return {WORLD: world, DATA: world}

    first_tensor = 1 + job.stages * job.tensor
    first_pipeline = first_tensor + job.nr_ranks // job.tensor
    replicas = range(stage_start + column, stage_start + job.ranks_a_stage, job.tensor)
    subgroups = [
        Group(str(1 + stage * job.tensor + column), DATA, replicas),
        Group(str(first_tensor + row), TENSOR, range(rank - column, rank - column + job.tensor)),
        Group(str(first_pipeline + place), PIPELINE, range(place, job.nr_ranks, job.ranks_a_stage)),
    ]
    return {WORLD: world} | {group.role: group for group in subgroups if len(group.ranks) > 1}


def channels_of(job: Job, rank: int) -> dict[str, Channel]:
    groups = groups_of(job, rank)
    streams = {WORLD: 20, DATA: 24, TENSOR: 28}
    channels = {
        role: Channel(group, group.ranks, streams[group.role])
        for role, group in groups.items()
        if role != PIPELINE
    }
    stride = job.ranks_a_stage
    # Batched sends use the group's communicator; others get one for each pair.
    for way, low, stream in ((PREVIOUS, rank - stride, 32), (NEXT, rank, 36)):
        if low >= 0 and low + stride < job.nr_ranks:
            pair = range(low, low + stride + 1, stride)
            channels[way] = Channel(groups[PIPELINE], pair, 32 if job.batches_sends else stream)
    return channels
