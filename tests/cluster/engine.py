"""Runs a job. Times are microseconds on one true clock, which no profile shows.

Each rank is a coroutine that times its ops in order, and yields when it needs the end of a
collective that some member has yet to reach.
"""

import dataclasses
from array import array
from collections import deque
from collections.abc import Iterator

from .groups import Channel, channels_of
from .job import Job
from .program import COLLECTIVE, KERNEL, LOAD, WAIT, Op, program_of, work_us

NR_WARM_UP_STEPS = 2
CALL_US, LATENCY_US, GAP_US, MAX_END_SPREAD_US = 6.0, 4.0, 1.5, 6.0
INTERPRETER_SHARE = 0.2  # of an op's host time, spent before its range opens
# Of each op in Rank.times.
OP_START, CALL_START, CALL_END, DEVICE_START, DEVICE_END = range(NR_TIMES := 5)


@dataclasses.dataclass(slots=True)
class Meeting:
    """One collective, or one send with its receive."""

    channel: Channel
    step: int
    arrivals: list[tuple[float, "Rank", int]]  # and where the rank keeps that op's times
    is_over: bool = False
    last_rank: int = -1


class Link:
    """A channel's state: members meet in the order in which each one arrives."""

    def __init__(self, job: Job, channel: Channel) -> None:
        self.channel = channel
        self.random = job.random("link", channel.group.name, channel.ranks.start)
        self.slowness = self.random.gauss(1, 0.01)
        for fault in job.faults:
            if fault.name == "link" and any(rank in channel.ranks for rank in fault.ranks):
                self.slowness *= 1 + fault.size
        self.meetings: list[Meeting] = []

    def arrive(self, number: int, step: int, op: Op, arrival: tuple[float, "Rank", int]) -> Meeting:
        if number == len(self.meetings):
            self.meetings.append(Meeting(self.channel, step, []))
        meeting = self.meetings[number]
        meeting.arrivals.append(arrival)
        if len(meeting.arrivals) == len(self.channel.ranks):
            self.transfer(meeting, op.device_us * self.slowness * self.random.gauss(1, 0.02))
        return meeting

    def transfer(self, meeting: Meeting, transfer_us: float) -> None:
        last_us, last, _ = max(meeting.arrivals, key=lambda arrival: arrival[0])
        meeting.is_over, meeting.last_rank = True, last.number
        for arrival_us, rank, at in sorted(meeting.arrivals, key=lambda arrival: arrival[1].number):
            end_us = last_us + transfer_us + MAX_END_SPREAD_US * self.random.random()
            rank.times[at + DEVICE_END] = end_us
            rank.waited_us[meeting.step] += last_us - arrival_us
            if rank.awaited is meeting:
                rank.run.ready.append(rank)
        meeting.arrivals = []


class Rank:
    def __init__(self, run: "Run", number: int) -> None:
        self.run, self.number = run, number
        self.program = run.programs[number // run.job.ranks_a_stage]
        self.channels = channels_of(run.job, number)
        self.times = array("d")
        self.step_starts_us: list[float] = []  # on the host, and then the last step's end
        self.step_ends_us: list[float] = []  # on the device
        self.collections: list[tuple[float, float]] = []
        self.waited_us = [0.0] * run.nr_steps
        self.awaited: Meeting | None = None
        self.coroutine = self.execute()

    def fault_size(self, name: str) -> float:
        faults = self.run.job.faults
        return sum(f.size for f in faults if f.name == name and self.number in f.ranks)

    def pauses(self, step: int) -> dict[int, float]:
        """Garbage collections, by the op that they precede."""
        pauses = {}
        for fault in self.run.job.faults:
            if fault.name == "gc" and self.number in fault.ranks:
                phase = self.run.job.random("gc", self.number).randrange(fault.every_nr_steps)
                if step % fault.every_nr_steps == phase:
                    at = self.run.job.random("gc", self.number, step).randrange(len(self.program))
                    pauses[at] = fault.size * work_us(self.program)
        return pauses

    def await_end(self, latest: tuple[Meeting, int] | None) -> Iterator[None]:
        if latest and not latest[0].is_over:
            self.awaited = latest[0]
            yield

    def execute(self) -> Iterator[None]:
        job, times = self.run.job, self.times
        random = job.random("rank", self.number)
        uniform = random.random
        host_slowness = random.gauss(1, job.speed_spread) * (1 + self.fault_size("ops"))
        device_slowness = random.gauss(1, job.speed_spread) * (1 + self.fault_size("device"))
        stall_us = self.fault_size("loader") * work_us(self.program)
        hiccup = self.run.hiccups.get(self.number)
        links = {role: self.run.link_of(channel) for role, channel in self.channels.items()}
        nr_met = dict.fromkeys(links.values(), 0)
        latest: dict[int, tuple[Meeting, int]] = {}  # by stream
        # A real launch queue holds about a step of a real job, which has many more kernels.
        queued_ends_us = deque([0.0] * sum(op.kind == KERNEL for op in self.program))
        host_us, compute_us = 200 * uniform(), 0.0

        for step, work in enumerate(self.run.step_work):
            host_pace = host_slowness * random.gauss(1, 4 * job.step_jitter)
            device_pace = device_slowness * work * random.gauss(1, job.step_jitter)
            pauses = self.pauses(step)
            hiccup_at = hiccup.at if hiccup and hiccup.step == step else -1
            self.step_starts_us.append(host_us)
            for index, op in enumerate(self.program):
                kind, own_us = op.kind, op.host_us * host_pace * (0.9 + 0.2 * uniform())
                if index in pauses:
                    self.collections.append((host_us + 1, host_us + 1 + pauses[index]))
                    host_us += 1 + pauses[index]
                start_us = host_us + own_us * INTERPRETER_SHARE
                call_us = host_us + own_us
                host_us = call_us + CALL_US
                begin_us = end_us = 0.0

                if kind == KERNEL:
                    kernel_us = op.device_us * device_pace * (0.99 + 0.02 * uniform())
                    if hiccup and index == hiccup_at:
                        if hiccup.is_on_host:
                            call_us, host_us = call_us + hiccup.us, host_us + hiccup.us
                        else:
                            kernel_us += hiccup.us
                    host_us = max(host_us, queued_ends_us.popleft())
                    begin_us = max(host_us + LATENCY_US, compute_us + GAP_US)
                    compute_us = end_us = begin_us + kernel_us
                    queued_ends_us.append(end_us)
                elif kind == COLLECTIVE:
                    link, stream = links[op.channel], self.channels[op.channel].stream
                    yield from self.await_end(before := latest.get(stream))
                    stream_us = times[before[1] + DEVICE_END] if before else 0.0
                    begin_us = max(host_us + LATENCY_US, compute_us + GAP_US, stream_us + GAP_US)
                    at = len(times)
                    times.extend((start_us, call_us, host_us, begin_us, 0.0))
                    latest[stream] = link.arrive(nr_met[link], step, op, (begin_us, self, at)), at
                    nr_met[link] += 1
                    continue
                elif kind == WAIT:
                    yield from self.await_end(before := latest[self.channels[op.channel].stream])
                    compute_us = max(compute_us, times[before[1] + DEVICE_END])
                elif kind == LOAD:
                    host_us += stall_us * (0.8 + 0.4 * uniform())
                else:
                    host_us = max(host_us, compute_us + LATENCY_US)
                times.extend((start_us, call_us, host_us, begin_us, end_us))
            host_us += 2
            self.step_ends_us.append(compute_us)
        self.step_starts_us.append(host_us)


@dataclasses.dataclass(frozen=True)
class Hiccup:
    step: int
    at: int
    us: float
    is_on_host: bool


class Run:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.nr_steps = NR_WARM_UP_STEPS + job.max_late_steps + job.nr_steps
        self.programs = [program_of(job, stage) for stage in range(job.stages)]
        work, late = job.random("work"), job.random("late")
        self.step_work = [work.gauss(1, job.work_spread) for _ in range(self.nr_steps)]
        self.first_steps = [
            NR_WARM_UP_STEPS + late.randint(0, job.max_late_steps) for _ in range(job.nr_hosts)
        ]
        self.hiccups = self.draw_hiccups()
        self.links: dict[tuple[str, range], Link] = {}
        self.ranks = [Rank(self, number) for number in range(job.nr_ranks)]
        self.ready = deque(self.ranks)

    def draw_hiccups(self) -> dict[int, Hiccup]:
        job, hiccups = self.job, {}
        random = job.random("hiccups")
        for rank in random.sample(range(job.nr_ranks), job.nr_hiccups):
            program = self.programs[rank // job.ranks_a_stage]
            hiccups[rank] = Hiccup(
                step=random.randrange(NR_WARM_UP_STEPS, self.nr_steps),
                at=random.choice([i for i, op in enumerate(program) if op.kind == KERNEL]),
                us=random.uniform(0.1, 0.6) * work_us(program),
                is_on_host=random.random() < 0.75,
            )
        return hiccups

    def link_of(self, channel: Channel) -> Link:
        key = channel.group.name, channel.ranks
        if key not in self.links:
            self.links[key] = Link(self.job, channel)
        return self.links[key]

    @property
    def shared_steps(self) -> range:
        """Those in every host's capture."""
        return range(max(self.first_steps), min(self.first_steps) + self.job.nr_steps)

    @property
    def step_ns(self) -> int:
        steps = self.shared_steps
        start_us, end_us = (
            max(rank.step_ends_us[step - 1] for rank in self.ranks)
            for step in (steps.start, steps.stop)
        )
        return round(1000 * (end_us - start_us) / len(steps))


def simulate(job: Job) -> Run:
    run = Run(job)
    while run.ready:
        rank = run.ready.popleft()
        rank.awaited = None
        next(rank.coroutine, None)
    if stuck := [rank.number for rank in run.ranks if rank.awaited]:
        raise RuntimeError(f"ranks {stuck} wait for each other")
    return run
