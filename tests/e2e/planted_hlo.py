"""XLA programs with collectives, as HLO text and as an HloProto that XLA itself can load.

They are laid out like the HLO dump of a real multislice job. Times are as in planted_xprof.py.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from planted_xprof import DCN_INFO, Space, field, varint

TYPES = {"pred": 1, "s8": 2, "u32": 8, "f32": 11, "bf16": 16, "token": 17, "f8e4m3fn": 20}
TUPLE = 13
RENDEZVOUS = "_xla_host_transfer_rendezvous"
TRANSFER_TYPE = "_xla_megascale_transfer_type"
TRANSFER_TYPES = ("ALL_TO_ALL", "ONE_TO_ONE", "REDUCE_SCATTER", "ALL_GATHER", "ALL_REDUCE")


class Array(NamedTuple):
    element: str
    dimensions: tuple[int, ...] = ()


Shape = Array | list["Shape"]
TOKEN = Array("token")
FOUR_MIB = Array("f32", (1024, 1024))


def packed(number: int, values: Sequence[int]) -> bytes:
    return bytes(field(number, b"".join(map(varint, values)))) if values else b""


def shape_text(shape: Shape) -> str:
    if isinstance(shape, list):
        return f"({', '.join(map(shape_text, shape))})"
    order = ",".join(map(str, reversed(range(len(shape.dimensions)))))
    layout = f"{{{order}:T(8,128)(2,1)}}" if shape.dimensions else ""
    return f"{shape.element}[{','.join(map(str, shape.dimensions))}]{layout}"


def shape_proto(shape: Shape) -> bytes:
    if isinstance(shape, list):
        return b"".join([field(2, TUPLE), *(field(4, shape_proto(member)) for member in shape)])
    rank = len(shape.dimensions)
    layout = b"" if shape == TOKEN else field(5, packed(1, range(rank)[::-1]))
    parts = [field(2, TYPES[shape.element]), packed(3, shape.dimensions), packed(6, [0] * rank)]
    return b"".join([*parts, layout])


@dataclass(frozen=True)
class Op:
    name: str
    opcode: str
    shape: Shape
    operands: tuple["Op", ...] = ()
    channel: int = 0
    is_host_transfer: bool = False
    attributes: tuple[tuple[str, str], ...] = ()
    groups: tuple[int, int] | None = None  # how many, and of what size
    groups_field: int = 92  # or the older 87 and 49, which list them
    wraps: "Op | None" = None
    category: str = ""
    dcn_info: bytes = b""

    def listed_groups(self) -> list[range]:
        count, size = self.groups or (0, 0)
        return [range(first, first + size) for first in range(0, count * size, size or 1)]

    def text(self) -> str:
        operands = ", ".join(f"{shape_text(op.shape)} %{op.name}" for op in self.operands)
        shown = self.wraps if self.wraps and self.opcode == "async-start" else self
        opcode = self.opcode if shown is self else f"{shown.opcode}-start"
        parts = [f"%{self.name} = {shape_text(self.shape)} {opcode}({operands})"]
        if shown.channel:
            parts.append(f"channel_id={shown.channel}")
        if shown.groups and shown.groups_field == 92:
            count, size = shown.groups
            parts.append(f"replica_groups=[{count},{size}]<=[{count * size}]")
        elif shown.groups:
            groups = (f"{{{','.join(map(str, group))}}}" for group in shown.listed_groups())
            parts.append(f"replica_groups={{{','.join(groups)}}}")
        if self.is_host_transfer:
            pairs = ",".join(f'{key}="{value}"' for key, value in self.attributes)
            parts += ["is_host_transfer=true", f"frontend_attributes={{{pairs}}}"]
        return ", ".join(parts)

    def groups_proto(self) -> bytes:
        if not self.groups:
            return b""
        if self.groups_field == 92:
            return bytes(field(92, field(1, self.groups[0]) + field(2, self.groups[1])))
        number = 1 if self.groups_field == 87 else 49
        listed = b"".join(field(number, packed(1, group)) for group in self.listed_groups())
        return bytes(field(87, listed)) if self.groups_field == 87 else listed

    def proto(self, ids: dict[str, int]) -> bytes:
        pairs = (field(1, field(1, key) + field(2, value)) for key, value in self.attributes)
        parts = [
            field(1, self.name) + field(2, self.opcode) + field(3, shape_proto(self.shape)),
            field(26, self.channel) + field(35, ids[self.name]),
            packed(36, [ids[op.name] for op in self.operands]),
            packed(38, [ids[self.wraps.name]] if self.wraps else []),
            field(47, int(self.is_host_transfer)) + field(68, b"".join(pairs)),
            self.groups_proto(),
        ]
        return b"".join(parts)


class Transfer(NamedTuple):
    send: Op
    recv: Op
    send_done: Op
    recv_done: Op


def dcn_info(transfer_type: str, nr_slices: int) -> bytes:
    endpoints = [field(1, number) + field(2, 0) for number in range(nr_slices)]
    kind = field(1, TRANSFER_TYPES.index(transfer_type) + 1)
    if transfer_type == "ONE_TO_ONE":
        return bytes(kind + field(3, field(1, endpoints[0]) + field(2, endpoints[1])))
    return bytes(kind + field(2, b"".join(field(1, endpoint) for endpoint in endpoints)))


class Program:
    def __init__(self, name: str = "jit_step", program_id: int = 2**63 + 7) -> None:
        self.name, self.program_id = name, program_id
        self.token = Op("after-all", "after-all", TOKEN)
        self.ops = [self.token]

    def add(self, op: Op) -> Op:
        self.ops.append(op)
        return op

    def transfer(
        self, name: str, kind: str = "ALL_REDUCE", result: Array = FOUR_MIB, nr_slices: int = 4
    ) -> Transfer:
        """The four ops of one collective between slices. Its two halves have a channel each."""
        number = len(self.ops) // 5
        suffix = f".{number}" if number else ""
        data = self.add(Op(f"data{suffix}", "custom-call", result))
        shape: Shape = [result, Array("u32"), TOKEN]
        base = Op("", "", shape, is_host_transfer=True)
        named = replace(base, attributes=((RENDEZVOUS, name), (TRANSFER_TYPE, kind)))

        def add(like: Op, opcode: str, shape: Shape, operands: tuple[Op, ...]) -> Op:
            is_send = opcode.startswith("send")
            return self.add(
                replace(
                    like,
                    name=opcode + suffix,
                    opcode=opcode,
                    shape=shape,
                    operands=operands,
                    channel=2 * number + 1 + is_send,
                    category=f"host {opcode}",
                    dcn_info=dcn_info(kind, nr_slices) if opcode == "send" else b"",
                )
            )

        send = add(named, "send", shape, (data, self.token))
        recv = add(named, "recv", shape, (self.token,))
        send_done = add(base, "send-done", TOKEN, (send,))
        return Transfer(send, recv, send_done, add(base, "recv-done", [result, TOKEN], (recv,)))

    def proto(self) -> bytes:
        wrapped = [op.wraps for op in self.ops if op.wraps]
        ids = {op.name: number for number, op in enumerate([*wrapped, *self.ops], start=1)}
        signature = field(2, shape_proto(self.ops[-1].shape))

        def computation(name: str, ops: list[Op]) -> bytes:
            body = b"".join(field(2, op.proto(ids)) for op in ops)
            root = ids[ops[-1].name]
            return bytes(field(3, field(1, name) + body + field(5, root) + field(6, root)))

        parts = [field(1, self.name), field(2, "main")]
        parts += [computation(f"wrapped_{op.name}", [op]) for op in wrapped]
        parts += [computation("main", self.ops), field(4, signature), field(6, len(ids))]
        return bytes(field(1, b"".join(parts)))


# An op, its start and its duration.
Run = Sequence[tuple[Op, float, float]]


def add_run(space: Space, program: Program, run: Run, device: int = 0, hlo: str = "both") -> None:
    """One run of a program on a TPU, with compute between its ops.

    `hlo` is what the profile says of them: "proto", "text" or "both".
    """
    plane, title = f"/device:TPU:{device}", f"{program.name}({program.program_id})"
    ordered = sorted(run, key=lambda entry: entry[1])
    free = first = ordered[0][1] - 1
    for op, start, duration in ordered:
        if start > free:
            space.tpu_op(free, start, device=device)
        stats: dict[str, str | bytes] = {"hlo_category": op.category or op.opcode}
        stats["long_name"] = op.name if hlo == "proto" else op.text()
        if op.dcn_info:
            stats[DCN_INFO] = op.dcn_info
        free = round(start + duration, 6)
        space.event(plane, ("XLA Ops", 3), start, free, op.name, **stats)
    space.event(plane, ("XLA Modules", 2), first, free, title)
    if hlo != "text" and all(known[0] != title for known in space.modules):
        space.modules.append((title, program.program_id, program.proto()))


def slice_host(name: str = "node1") -> Space:
    """XProf reports on a host only if the MegaScale runtime left an event there."""
    space = Space(host=name)
    space.span(1, 2, "MegaScale: Communication Transport Receive")
    return space


def worked_example(hlo: str = "both") -> Space:
    """The one in docs/collectives.md."""
    program, space = Program(), slice_host()
    a, b = program.transfer("A", "ALL_REDUCE"), program.transfer("B", "ALL_GATHER")
    calls = [
        (a, [(1000, 10), (1010, 5), (2000, 15), (3000, 500)]),
        (b, [(1400, 20), (1420, 5), (3600, 10), (4000, 100)]),
        (a, [(6000, 10), (6010, 5), (7000, 15), (8001, 1001)]),
        (b, [(9500, 20)]),
    ]
    run = [(op, *time) for ops, times in calls for op, time in zip(ops, times, strict=False)]
    add_run(space, program, run, hlo=hlo)
    return space


def random_job(seed: int, hlo: str = "both") -> list[Space]:
    """Hosts of two cores, whose collectives interleave and are cut at both ends of the profile."""
    draw = random.Random(seed)
    program = Program()
    transfers = [
        program.transfer(
            f"collective.{number}_0",
            draw.choice(TRANSFER_TYPES),
            Array(draw.choice(["bf16", "f32", "s8", "f8e4m3fn"]), (draw.randint(1, 9999), 8, 128)),
            draw.randint(2, 9),
        )
        for number in range(draw.randint(1, 6))
    ]
    # Each collective keeps the order of its ops, but for the middle two.
    queues = [[t.send, *draw.sample([t.recv, t.send_done], 2), t.recv_done] for t in transfers]
    turns = draw.sample(queues * 4, 4 * len(queues))
    schedule = [queue.pop(0) for queue in turns]
    steps = [schedule[draw.randrange(len(schedule)) :], *[schedule] * draw.randint(2, 5)]
    steps.append(schedule[: draw.randint(1, len(schedule))])
    spaces = [slice_host(f"node{number}") for number in range(draw.randint(1, 4))]
    for space, device in [(space, device) for space in spaces for device in range(2)]:
        now_ns = 10_000
        for step in steps:
            run = []
            for op in step:
                start_ns = now_ns + draw.randint(2000, 900_000)
                now_ns = start_ns + draw.randint(1, 700_000 if "done" in op.opcode else 20_000)
                run.append((op, start_ns / 1000, (now_ns - start_ns) / 1000))
            add_run(space, program, run, device, hlo)
    return spaces
