"""A run as PyTorch 2.4 would profile it: one file a rank, each on its host's own clock."""

import json
from collections.abc import Iterable
from pathlib import Path

from .engine import NR_TIMES, Rank, Run
from .groups import DATA, PIPELINE, TENSOR, WORLD, Group, groups_of
from .job import RANKS_A_HOST, Job
from .program import COLLECTIVE, KERNEL, LOAD, WAIT, Op

BASE_NS = 226 * 7889238 * 10**9
START_US = 3.6e9  # after the base; small enough for a float to keep nanoseconds
COMPUTE_STREAM = 7
FIRST_STEP_NUMBER = 100
MAX_LISTED_RANKS = 30  # in a kernel's arguments
MAX_CONFIGURED_RANKS = 1024  # a larger world is left empty, as PyTorch 2.3 leaves any
LOADER = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
SEND_RECV = "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)"
OPERATORS = {"allreduce": "c10d::allreduce_", "recv": "c10d::recv_"}
DESCRIPTIONS = {
    TENSOR: "TENSOR_MODEL_PARALLEL_GROUP",
    DATA: "DATA_PARALLEL_GROUP",
    PIPELINE: "PIPELINE_MODEL_PARALLEL_GROUP",
}


def description(job: Job, group: Group) -> str:
    if group.role == WORLD:
        return "default_pg"
    return DESCRIPTIONS[group.role] if job.describes_groups else "undefined"


def nccl_args(job: Job, rank: Rank, op: Op) -> str:
    channel = rank.channels[op.channel]
    ranks = channel.group.ranks
    listed = ", ".join(map(str, ranks[:MAX_LISTED_RANKS]))
    if len(ranks) > MAX_LISTED_RANKS:
        listed += f", ..., {ranks[-1]}"
    args = {
        "Collective name": op.name,
        "In msg nelems": op.nr_elements,
        "Out msg nelems": op.nr_elements,
        "Group size": len(ranks),
        "dtype": "BFloat16",
        "Process Group Name": channel.group.name,
        "Process Group Description": description(job, channel.group),
        "Process Group Ranks": f"[{listed}]",
    }
    if op.name in ("send", "recv"):
        args["Dst Rank" if op.name == "send" else "Src Rank"] = sum(channel.ranks) - rank.number
    return "," + json.dumps(args)[1:-1]


def distributed_info(job: Job, rank: int) -> dict[str, object]:
    info: dict[str, object] = {"backend": "nccl", "rank": rank, "world_size": job.nr_ranks}
    if job.has_pg_config:
        info["pg_config"] = [
            {
                "pg_name": group.name,
                "pg_desc": description(job, group),
                "backend_config": "cuda:nccl",
                "pg_size": len(group.ranks),
                "ranks": []
                if group.role == WORLD and job.nr_ranks > MAX_CONFIGURED_RANKS
                else list(group.ranks),
            }
            for group in dict.fromkeys(groups_of(job, rank).values())
        ]
    return info


class Profile:
    """Events are formatted by hand, several times faster than json would."""

    def __init__(self, run: Run, rank: Rank) -> None:
        self.job, self.rank = run.job, rank
        self.host, self.device = divmod(rank.number, RANKS_A_HOST)
        clock = run.job.random("clock", self.host)
        self.offset_us = START_US + clock.uniform(-1e6, 1e6) * run.job.max_skew_s
        self.rate = 1 + clock.uniform(-1e-6, 1e-6) * run.job.max_drift_ppm
        self.pid = clock.randrange(2000, 900_000) + self.device
        self.thread = f'"pid":{self.pid},"tid":{self.pid}'
        first = run.first_steps[self.host]
        self.steps = range(first, first + run.job.nr_steps)
        self.events = [
            f'{{"name":"thread_name","ph":"M",{self.thread},'
            f'"args":{{"name":"thread {self.pid} (python3)"}}}}'
        ]

    def span(
        self, category: str, name: str, track: str, start_us: float, end_us: float, args: str = ""
    ) -> None:
        self.events.append(
            f'{{"ph":"X","cat":"{category}","name":"{name}",{track},'
            f'"ts":{self.offset_us + start_us * self.rate:.3f},'
            f'"dur":{(end_us - start_us) * self.rate:.3f},"args":{{{args}}}}}'
        )

    def call(self, name: str, start_us: float, end_us: float, correlation: int) -> None:
        args = f'"correlation":{correlation}'
        self.span("cuda_runtime", name, self.thread, start_us, end_us, args)

    def host_side(self, op: Op, start_us: float, call_us: float, end_us: float, id_: int) -> None:
        if op.kind == LOAD:
            self.span("user_annotation", LOADER, self.thread, start_us, end_us)
        elif op.kind == WAIT:
            self.call("cudaStreamWaitEvent", call_us, end_us, id_)
        elif op.kind == COLLECTIVE:
            name = OPERATORS.get(op.name, "c10d::send")
            self.span("cpu_op", name, self.thread, start_us, end_us + 0.5)
            self.call("cudaEventRecord", call_us - 4, call_us - 3, id_ - 2)
            self.call("cudaStreamWaitEvent", call_us - 2, call_us - 1, id_ - 1)
            self.call("cudaLaunchKernelExC", call_us, end_us, id_)
        else:
            self.span("cpu_op", op.name, self.thread, start_us, end_us + 0.5)
            name = "cudaLaunchKernel" if op.kind == KERNEL else "cudaStreamSynchronize"
            self.call(name, call_us, end_us, id_)

    def kernel_of(self, op: Op) -> tuple[str, str, str]:
        """Its name, its track, and all arguments but the correlation."""
        name, stream, more = op.kernel, COMPUTE_STREAM, ""
        if op.kind == COLLECTIVE:
            name = ALL_REDUCE if op.name == "allreduce" else SEND_RECV
            stream = self.rank.channels[op.channel].stream
            more = nccl_args(self.job, self.rank, op) if self.job.has_nccl_args else ""
        track = f'"pid":{self.device},"tid":{stream}'
        return name, track, f'"device":{self.device},"stream":{stream}{more},"correlation":'

    def add_ops(self) -> None:
        rank, nr_ops = self.rank, len(self.rank.program)
        kernels = [self.kernel_of(op) for op in rank.program]
        opens_us = rank.step_starts_us[self.steps.start]
        for number in range(self.steps.stop * nr_ops):
            at = number * NR_TIMES
            start_us, call_us, end_us, begin_us, done_us = rank.times[at : at + NR_TIMES]
            correlation = 3 * number + 3
            if start_us >= opens_us:
                self.host_side(
                    rank.program[number % nr_ops], start_us, call_us, end_us, correlation
                )
            # As in real captures, kernels that were still queued appear with no launch.
            if begin_us >= opens_us:
                name, track, args = kernels[number % nr_ops]
                self.span("kernel", name, track, begin_us, done_us, f"{args}{correlation}")

    def add_ranges(self) -> None:
        starts_us = self.rank.step_starts_us
        for step in self.steps if self.job.has_step_ranges else ():
            name = f"ProfilerStep#{FIRST_STEP_NUMBER + step}"
            self.span(
                "user_annotation", name, self.thread, starts_us[step], starts_us[step + 1] - 1
            )
        for start_us, end_us in self.rank.collections:
            if starts_us[self.steps.start] <= start_us < starts_us[self.steps.stop]:
                self.span("python_function", "Python GC", self.thread, start_us, end_us)

    def write(self, directory: Path) -> Path:
        self.add_ops()
        self.add_ranges()
        head = {
            "schemaVersion": 1,
            "deviceProperties": [{"id": self.device, "name": "Simulated GPU"}],
            "distributedInfo": distributed_info(self.job, self.rank.number),
            "baseTimeNanoseconds": BASE_NS,
        }
        stamp_ns = BASE_NS + round(1000 * self.offset_us)
        path = directory / f"node{self.host:04}_{self.pid}.{stamp_ns}.pt.trace.json"
        events = ",\n".join(self.events)
        path.write_text(f'{json.dumps(head)[:-1]}, "traceEvents": [\n{events}\n]}}\n')
        return path


def write_profiles(run: Run, directory: Path, ranks: Iterable[int] | None = None) -> list[Path]:
    """Of all ranks, or of those given; never of the job's missing ones."""
    directory.mkdir(parents=True, exist_ok=True)
    return [
        Profile(run, run.ranks[rank]).write(directory)
        for rank in (range(run.job.nr_ranks) if ranks is None else ranks)
        if rank not in run.job.missing_ranks
    ]
