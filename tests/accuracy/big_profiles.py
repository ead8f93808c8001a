"""Writes profiles of any size, laid out as Kineto and torch_npu write them.

Events are as long, and come in about the same mix, as in the public samples of training runs that
have no shapes or stacks. Those are the densest, and so the slowest for their size.
"""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

OPS_A_STEP = 2000
OPS_A_COLLECTIVE = 100
OPS_A_COPY = 8
OPS = ["addmm", "mul", "add_", "convolution", "native_batch_norm", "relu_", "sum", "_softmax"]
KERNEL = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::{0}_functor<float>, "
    "at::detail::Array<char*, 3> >(int, at::native::{0}_functor<float>, "
    "at::detail::Array<char*, 3>)"
)


class Op(NamedTuple):
    """Times are nanoseconds. The op's launch is its third quarter."""

    number: int
    name: str
    start: int
    length: int
    task_start: int
    task_length: int

    @property
    def is_collective(self) -> bool:
        return self.number % OPS_A_COLLECTIVE == OPS_A_COLLECTIVE - 1

    @property
    def is_copy(self) -> bool:
        return self.number % OPS_A_COPY == 2

    @property
    def task_end(self) -> int:
        return self.task_start + self.task_length

    def quarter(self, index: int) -> tuple[int, int]:
        return self.start + self.length // 4 * index, self.length // 4 - 100


class Step(NamedTuple):
    number: int
    ops: list[Op]
    start: int
    sync_start: int
    end: int


def steps(count: int, now: int) -> Iterator[Step]:
    """The host is ahead in the first half of a step, and behind in the second."""
    draw = random.Random(1).randrange
    device = 0
    for step in range(count):
        start, ops = now, []
        now += 1000
        for i in range(OPS_A_STEP):
            length = draw(12_000, 60_000)
            task = draw(3000, 80_000 if i < OPS_A_STEP // 2 else 30_000)
            begin = max(device + 1000, now + length + 9000)
            ops.append(Op(step * OPS_A_STEP + i, OPS[draw(len(OPS))], now, length, begin, task))
            device = begin + task
            now += length + draw(500, 3000)
        yield Step(step, ops, start, now, device + 5000)
        now = device + 6000


def us(ns: int) -> str:
    return f"{ns // 1000}.{ns % 1000:03}"


class Kineto:
    NAME = "rank.pt.trace.json"
    STEP_BYTES = 4_900_000
    FIRST_NS = 4_458_676_520_675_255

    def __init__(self, out: TextIO, rank: int, nr_ranks: int) -> None:
        self.write, self.rank, self.nr_ranks = out.write, rank, nr_ranks
        self.pid = 2910249 + rank
        self.host = f'"pid": {self.pid}, "tid": {self.pid}'

    def span(self, cat: str, name: str, where: str, time: tuple[int, int], args: str) -> None:
        self.write(
            f'  {{\n    "ph": "X", "cat": "{cat}", "name": "{name}", {where},\n'
            f'    "ts": {us(time[0])}, "dur": {us(time[1])},\n'
            f'    "args": {{\n      {args}\n    }}\n  }},\n'
        )

    def flow(self, phase: str, number: int, where: str, ns: int) -> None:
        binding = ', "bp": "e"' if phase == "f" else ""
        self.write(
            f'  {{\n    "ph": "{phase}", "id": {number}, {where}, "ts": {us(ns)},\n'
            f'    "cat": "ac2g", "name": "ac2g"{binding}\n  }},\n'
        )

    def op(self, cat: str, name: str, time: tuple[int, int], number: int) -> None:
        args = f'"External id": {number},"Record function id": 0, "Ev Idx": {number}'
        self.span(cat, name, self.host, time, args)

    def call(self, name: str, time: tuple[int, int], number: int, phase: str = "f") -> None:
        args = f'"External id": {number},      "cbid": 211, "correlation": {number}'
        self.span("cuda_runtime", name, self.host, time, args)
        self.flow(phase, number, self.host, time[0])

    def task(self, op: Op, number: int) -> None:
        stream = 40 if op.is_collective else 7
        where = f'"pid": {self.rank}, "tid": {stream}'
        cat, name = "kernel", KERNEL.format(op.name)
        args = (
            f'"External id": {number},      "queued": 0, "device": {self.rank}, "context": 1,      '
            f'"stream": {stream}, "correlation": {number},      '
        )
        if op.is_copy:
            cat, name = "gpu_memcpy", "Memcpy DtoD (Device -> Device)"
            args += '"bytes": 8192, "memory bandwidth (GB/s)": 4.923076923076923'
        else:
            args += (
                '"registers per thread": 40,      "shared memory": 400,      "blocks per SM": '
                '4.740741,      "warps per SM": 75.851852,      "grid": [512, 1, 1],      '
                '"block": [512, 1, 1],      "est. achieved occupancy %": 75'
            )
        if op.is_collective:
            name = "ncclKernel_AllReduce_RING_LL_Sum_float(ncclDevComm*, unsigned long, ncclWork*)"
            args += (
                ', "Collective name": "allreduce", "In msg nelems": 6637568, "Out msg nelems": '
                f'6637568, "Group size": {self.nr_ranks}, "dtype": "Float", "Process Group Name": '
                f'"0", "Process Group Ranks": "{list(range(self.nr_ranks))}"'
            )
        self.span(cat, name, where, (op.task_start, op.task_length), args)
        self.flow("f", number, where, op.task_start)

    def document(self, nr_steps: int) -> None:
        self.write(
            '{\n  "schemaVersion": 1,\n  "distributedInfo": {"backend": "nccl", "rank": '
            f'{self.rank}, "world_size": {self.nr_ranks}}},\n  "traceEvents": [\n'
        )
        for step in steps(nr_steps, self.FIRST_NS):
            whole = step.start, step.end - step.start
            self.op("user_annotation", f"ProfilerStep#{step.number}", whole, 0)
            for op in step.ops:
                self.op("cpu_op", f"aten::{op.name}", (op.start, op.length), 4 * op.number + 1)
                for i, name in enumerate(["aten::empty", "aten::as_strided", "aten::_run"]):
                    self.op("cpu_op", name, op.quarter(i), 4 * op.number + i + 2)
        for step in steps(nr_steps, self.FIRST_NS):
            for op in step.ops:
                number = 3 * op.number + 1
                self.call("cudaStreamIsCapturing", op.quarter(1), number)
                self.task(op, number + 1)
                name = "cudaMemcpyAsync" if op.is_copy else "cudaLaunchKernel"
                self.call(name, op.quarter(2), number + 1, "s")
            sync = step.sync_start, step.end - step.sync_start
            self.call("cudaDeviceSynchronize", sync, 3 * step.ops[-1].number + 3)
        self.write(
            f'  {{"name": "thread_name", "ph": "M", "ts": 0, {self.host}, '
            f'"args": {{"name": "thread {self.pid} (python)"}}}}\n  ],\n'
            '  "baseTimeNanoseconds": 1711964646000000000\n}\n'
        )


class Ascend:
    """An op enqueues in its second quarter. Its third and fourth are the consumer's."""

    NAME = "trace_view.json"
    STEP_BYTES = 6_000_000
    FIRST_NS = 1_736_412_474_714_258_990

    def __init__(self, out: TextIO, rank: int, nr_ranks: int) -> None:
        self.write, self.rank, self.nr_ranks = out.write, rank, nr_ranks
        self.pid = pid = 3178231 + 10 * rank
        self.cann, self.hardware, self.hccl, self.overlap = (
            pid << 10 | index << 5 | rank for index in (7, 13, 15, 23)
        )
        self.main = f'"pid": {pid}, "tid": {pid}'
        self.consumer = f'"pid": {pid}, "tid": {pid + 1}'

    def span(self, name: str, where: str, time: tuple[int, int], rest: str) -> None:
        self.write(
            f'{{"ph": "X", "name": "{name}", {where}, "ts": "{us(time[0])}", '
            f'"dur": {us(time[1])}{rest}}}, '
        )

    def flow(self, cat: str, name: str, number: int, *ends: tuple[str, int]) -> None:
        for phase, (where, ns) in zip("sf", ends, strict=True):
            self.write(
                f'{{"ph": "{phase}", "bp": "e", "name": "{name}", "id": {number}, {where}, '
                f'"ts": "{us(ns)}", "cat": "{cat}"}}, '
            )

    def host_side(self, op: Op) -> None:
        rest = ', "cat": "cpu_op", "args": {"Sequence number": -1, "Fwd thread id": 0}'
        self.span(f"aten::{op.name}", self.main, (op.start, op.length), rest)
        for i, name in enumerate(["empty_tensor", f"aclnn{op.name}", "aten::as_strided"]):
            self.span(name, self.main, op.quarter(i), rest)
        args = f'"args": {{"correlation_id": {op.number}}}'
        self.span("Enqueue", self.main, op.quarter(1), f', "cat": "enqueue", {args}')
        taken = op.quarter(2)[0], op.length // 2
        self.span(f"Dequeue@aclnn{op.name}", self.consumer, taken, f', "cat": "dequeue", {args}')
        ends = (self.main, op.quarter(1)[0]), (self.consumer, taken[0])
        self.flow("async_task_queue", "enqueue_to_dequeue", op.number, *ends)

    def call(self, name: str, tid: int, time: tuple[int, int], number: int) -> None:
        args = (
            f', "args": {{"Thread Id": {tid}, "Mode": "ACL_NN", "level": "acl", "id": "launch", '
            f'"item_id": "0", "connection_id": {number}}}'
        )
        self.span(name, f'"pid": {self.cann}, "tid": {tid}', time, args)

    def device_side(self, op: Op) -> None:
        time, number = (op.task_start, op.task_length), 3 * op.number + 1
        self.call(f"AscendCL@aclnn{op.name}", self.pid + 1, op.quarter(2), number - 1)
        self.call("Node@launch", self.pid + 1, op.quarter(3), number)
        if op.is_collective:
            where = f'"pid": {self.hccl}, "tid": 0'
            name = f"hcom_allReduce__612_{op.number // OPS_A_COLLECTIVE}_1"
            args = '"data_type": "FP32", "alg_type": "MESH-RING", "count": 6637568'
        else:
            where = f'"pid": {self.hardware}, "tid": 2'
            name = f"aclnn{op.name}_{op.name}AiCore_{op.name}"
            args = (
                '"Model Id": 4294967295, "Task Type": "AI_CORE", "Physic Stream Id": 2, '
                f'"Task Id": {op.number % 65536}, "Batch Id": 0, "Subtask Id": 4294967295'
            )
        self.span(name, where, time, f', "args": {{{args}, "connection_id": {number}}}')
        launch = f'"pid": {self.cann}, "tid": {self.pid + 1}', op.quarter(3)[0]
        end = where, op.task_start
        self.flow("HostToDevice", f"HostToDevice{number}", number, launch, end)
        self.flow("async_npu", "torch_to_npu", op.task_start, (self.main, op.start), end)
        self.span("Computing", f'"pid": {self.overlap}, "tid": 0', time, "")

    def label(self, what: str, pid: int, text: str) -> str:
        key = "labels" if what == "process_labels" else "name"
        args = f'{{"{key}": "{text}"}}'
        return f'{{"ph": "M", "name": "{what}", "pid": {pid}, "tid": 0, "args": {args}}}'

    def document(self, nr_steps: int) -> None:
        self.write("[")
        for step in steps(nr_steps, self.FIRST_NS):
            whole = step.start, step.end - step.start
            self.span(f"ProfilerStep#{step.number}", self.main, whole, ', "cat": "cpu_op"')
            for op in step.ops:
                self.host_side(op)
        for step in steps(nr_steps, self.FIRST_NS):
            for op in step.ops:
                self.device_side(op)
            sync = step.sync_start, step.end - step.sync_start
            self.call("AscendCL@aclrtSynchronizeDevice", self.pid, sync, 3 * op.number + 2)
        npu = f"NPU {self.rank}"
        labels = [self.label("thread_name", self.hccl, "Group 0 Communication")]
        for pid, name, place in [
            (self.pid, "Python", "CPU"),
            (self.cann, "CANN", "CPU"),
            (self.hardware, "Ascend Hardware", npu),
            (self.hccl, "HCCL", npu),
            (self.overlap, "Overlap Analysis", npu),
        ]:
            labels += [self.label("process_name", pid, name)]
            labels += [self.label("process_labels", pid, place)]
        self.write(", ".join(labels) + "]")


Form = type[Kineto] | type[Ascend]


def write(form: Form, directory: Path, size_mb: int, rank: int = 0, nr_ranks: int = 2) -> int:
    """Writes one rank's profile of about this size into a new directory. Returns its Free."""
    nr_steps = max(1, round(size_mb * 1e6 / form.STEP_BYTES))
    directory.mkdir(parents=True)
    with (directory / form.NAME).open("w", buffering=1 << 20) as out:
        form(out, rank, nr_ranks).document(nr_steps)

    free_ns, busy_until = 0, None
    for step in steps(nr_steps, form.FIRST_NS):
        for op in step.ops:
            free_ns += op.task_start - (busy_until or op.task_start)
            busy_until = op.task_end
    return free_ns
