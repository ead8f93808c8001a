"""Small XProf profiles written by hand, as XSpace or as the JSON that XProf makes of one.

Times are microseconds after T0, as in planted.py, so that its traces go with these profiles: use
a BinaryTrace with clock_pairs=CLOCK_PAIRS, or --clock-offset OFFSET_NS. Threads are (name, tid).
"""

import gzip
import json
import struct
from decimal import Decimal

from planted import MAIN, OFFSET_NS, T0_NS

START_NS = OFFSET_NS + T0_NS
CLOCK_PAIRS = [{"raw_ns": T0_NS, "realtime_ns": START_NS}]
EXECUTOR = ("py_xla_execute", 101)
ISSUER = ("tfrt-queue", 102)
HOST = "/host:CPU"
DCN_INFO = "dcn_collective_info"
# XProf's types of hand-over.
PJRT, TPU_RUNTIME, TPU_LAUNCH = 5, 7, 12


def ps(us):
    return int(Decimal(str(us)) * 10**6)


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def encode_plane(name, lines, plane_stats, modules=()):
    keys, types = {}, {}

    def key(text):
        return keys.setdefault(text, len(keys) + 1)

    def stats(number, values):
        kinds = {float: 2, int: 4, bytes: 6}
        return b"".join(
            field(
                number,
                field(1, key(text))
                + (field(7, key(value)) if isinstance(value, str) else b"")
                + (field(kinds[type(value)], value) if type(value) in kinds else b""),
            )
            for text, value in values.items()
        )

    def event(start_ps, duration_ps, title, values):
        own = dict(values)
        # A TPU op's category is stored once, with its name.
        shared = {key: own.pop(key) for key in ("hlo_category", DCN_INFO) if key in own}
        text = own.pop("long_name", f"%{title} = f32[8] op()")
        naming = field(2, text) + field(4, title) if shared else field(2, title)
        kind = types.setdefault(naming + stats(5, shared), len(types) + 1)
        return field(1, kind) + field(2, start_ps) + field(3, duration_ps) + stats(4, own)

    parts = [field(2, name)]
    for (title, line_id), events in lines.items():
        body = b"".join(field(4, event(*each)) for each in events)
        parts.append(field(3, field(1, line_id) + field(2, title) + body))
    for title, program_id, proto in modules:
        types[field(2, title) + stats(5, {"Hlo Proto": proto})] = program_id
    own_stats = stats(6, plane_stats)
    parts += [field(4, field(1, n) + field(2, field(1, n) + body)) for body, n in types.items()]
    parts += [
        field(5, field(1, n) + field(2, field(1, n) + field(2, text))) for text, n in keys.items()
    ]
    return field(1, b"".join(parts) + own_stats)


class Space:
    """The profile of one host."""

    def __init__(self, host="node1", pid=100, start_ns=START_NS):
        self.host, self.pid, self.start_ns = host, pid, start_ns
        self.planes = {}
        self.modules = []  # name, program id and HloProto
        self.device_stats = {}
        self.last_id = 0

    def event(self, plane, line, start, end, name, **stats):
        events = self.planes.setdefault(plane, {}).setdefault(line, [])
        events.append((ps(start), ps(end) - ps(start), name, stats))

    def span(self, start, end, name, thread=MAIN, **stats):
        self.event(HOST, (f"{thread[0]}/{thread[1]}", thread[1]), start, end, name, **stats)

    def step(self, start, end, number):
        self.span(start, end, "train", _r=1, step_num=number)

    def op(self, start, end, function="f"):
        self.span(start, end, f"PjitFunction({function})")

    def sync(self, start, end):
        self.span(start, end, "$api.py:2479 block_until_ready")

    def copy(self, start, end):
        self.span(start, end, "DevicePut")

    def loader(self, start, end, thread=MAIN):
        self.span(start, end, "IteratorGetNextOp::DoCompute", thread)

    def gc(self, start, end):
        self.span(start, end, "$gc collect")

    def new_id(self):
        self.last_id += 1
        return self.last_id

    def execute(self, enqueue, dequeue, consumer=EXECUTOR):
        """The main thread hands a program to a thread of the device."""
        context = self.new_id()
        name = "TpuLoadedExecutable::Execute"
        self.span(*enqueue, name, _pt=PJRT, _p=context)
        self.span(*dequeue, f"Scheduled {name}", consumer, _ct=PJRT, _c=context)

    def issue(self, enqueue, dequeue, producer=EXECUTOR, consumer=ISSUER):
        """That thread hands it to the one that launches it."""
        context = self.new_id()
        name = "tpu::System::Execute"
        self.span(*enqueue, name, producer, _pt=TPU_RUNTIME, _p=context)
        self.span(*dequeue, f"{name}=>IssueSequencedEvent", consumer, _ct=TPU_RUNTIME, _c=context)

    def tpu_op(self, start, end, name="fusion", category="loop fusion", device=0):
        self.event(f"/device:TPU:{device}", ("XLA Ops", 3), start, end, name, hlo_category=category)

    def module(self, start, end, launch=None, ops=None, thread=ISSUER, device=0):
        """A program on a TPU. Unless `ops` lists the arguments of tpu_op(), one op fills it."""
        context = self.new_id()
        plane = f"/device:TPU:{device}"
        run = {"run_id": 1 + len(self.planes.get(plane, {}).get(("XLA Modules", 2), []))}
        if launch:
            ids = {"device_ordinal": device, "_pt": TPU_LAUNCH, "_p": context}
            self.span(*launch, "DoEnqueueProgram", thread, **run, **ids)
        ids = {"_ct": TPU_LAUNCH, "_c": context}
        self.event(plane, ("XLA Modules", 2), start, end, "jit_f(1)", **run, **ids)
        for op in [(start, end)] if ops is None else ops:
            self.tpu_op(*op, device=device)

    def kernel(self, start, end, launch=None, name="fusion", thread=MAIN, stream=13, **stats):
        """A task on GPU 0. Give the last one's correlation_id, and no launch, for a graph."""
        stats = {"correlation_id": self.new_id(), **stats}
        if launch:
            self.span(*launch, name, thread, **stats)
        self.event("/device:GPU:0", (f"Stream #{stream}", stream), start, end, name, **stats)
        return stats["correlation_id"]

    def encode(self):
        """In XProf's order: devices, the host, then the start time."""
        data = b"".join(
            encode_plane(
                name, lines, {"process_id": self.pid} if name == HOST else self.device_stats
            )
            for name, lines in sorted(self.planes.items())
        )
        if self.modules:
            data += encode_plane("/host:metadata", {}, {}, self.modules)
        if self.start_ns:
            data += encode_plane("Task Environment", {}, {"profile_start_time": self.start_ns})
        return data + field(4, self.host)

    def as_json(self):
        names, events = [], []
        for index, (plane, lines) in enumerate(self.planes.items()):
            pid = 701 if plane == HOST else index + 1
            names.append({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": plane}})
            for (title, line_id), line in lines.items():
                place = {"pid": pid, "tid": line_id % 2**32}
                names.append({"ph": "M", **place, "name": "thread_name", "args": {"name": title}})
                for start_ps, duration_ps, name, stats in line:
                    hidden = ("_p", "_pt", "_c", "_ct", "_r", DCN_INFO)
                    args = {key: str(stats[key]) for key in stats if key not in hidden}
                    times = {"ts": start_ps / 1e6, "dur": duration_ps / 1e6}
                    events.append({"ph": "X", **place, **times, "name": name, "args": args})
        return json.dumps({"displayTimeUnit": "ns", "traceEvents": [*names, *events, {}]})

    def save(self, parent, form="pb"):
        """Writes the file where XProf would, under plugins/profile, and returns its path."""
        directory = parent / "plugins/profile/2026_01_01_00_00_00"
        directory.mkdir(parents=True, exist_ok=True)
        path = directory / f"{self.host}.{'xplane.pb' if form == 'pb' else 'trace.json.gz'}"
        path.write_bytes(self.encode() if form == "pb" else gzip.compress(self.as_json().encode()))
        return path


def one_tpu_bubble(enqueued=4700, issued=4800, dequeued=4900, **ids):
    """The TPU idles from 1000 to 5000, and any of three threads can be the late one.

    MAIN hands the second program over at `enqueued`, EXECUTOR takes it 50 us before it hands it on
    at `issued`, and ISSUER takes it at `dequeued` and launches it from 4950 to 4980.
    """
    space = Space(**ids)
    space.op(5, 25)
    space.execute((10, 20), (25, 45))
    space.issue((30, 40), (45, 90))
    space.module(100, 1000, launch=(50, 80))
    space.op(100, enqueued)
    space.execute((enqueued - 10, enqueued), (issued - 50, issued))
    space.issue((issued - 10, issued), (dequeued, 4990))
    space.module(5000, 6000, launch=(4950, 4980))
    return space


def one_gpu_bubble(**ids):
    """The GPU idles from 1000 to 5000. MAIN has nothing open from 90 to 4900."""
    space = Space(**ids)
    space.op(30, 90)
    space.kernel(100, 1000, launch=(50, 80))
    space.op(4900, 4990)
    space.kernel(5000, 6000, launch=(4950, 4980))
    return space
