"""Small Kineto profiles written by hand, on the clock and with the ids of planted.py.

Times are microseconds after T0. A profile names no raw clock, so beside a planted text trace give
`--clock-offset OFFSET_NS`, and beside a BinaryTrace give that `clock_pairs=CLOCK_PAIRS`.
"""

import json
import re

from harness import BUILD, run
from planted import MAIN, OFFSET_NS, T0_NS, ns

BASE_NS = 226 * 7889238 * 10**9
CLOCK_PAIRS = [{"raw_ns": T0_NS, "realtime_ns": T0_NS + OFFSET_NS}]
AUTOGRAD = ("pt_autograd_0", 101)
LOADER = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"


def wall_ns(us):
    return OFFSET_NS + T0_NS + ns(us)


def exact_us(nanoseconds):
    """A number that a float cannot hold; dumps() takes the quotes off."""
    return "#{}.{:03}".format(*divmod(nanoseconds, 1000))


def dumps(document, **options):
    return re.sub(r'"#([\d.]+)"', r"\1", json.dumps(document, **options))


class KinetoProfile:
    """One rank of PyTorch 2.4 or later on CUDA. Methods that make a call return its id."""

    def __init__(self, pid=MAIN[1], rank=0, device=0, base_ns=BASE_NS):
        self.pid, self.rank, self.device, self.base_ns = pid, rank, device, base_ns
        self.last_id = 0
        self.events = []
        self.name_thread(pid, MAIN[0])

    def name_thread(self, tid, name):
        args = {"name": f"thread {tid} ({name})"}
        self.events.append(
            {"name": "thread_name", "ph": "M", "pid": self.pid, "tid": tid, "args": args}
        )

    def span(self, category, name, pid, tid, start, end, **args):
        event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid}
        times = {
            "ts": exact_us(wall_ns(start) - self.base_ns),
            "dur": exact_us(ns(end) - ns(start)),
        }
        self.events.append({**event, **times, "args": {"External id": len(self.events), **args}})

    def op(self, start, end, name, tid=None, category="cpu_op", **args):
        self.span(category, name, self.pid, tid or self.pid, start, end, **args)

    def step(self, start, end, number):
        self.op(start, end, f"ProfilerStep#{number}", category="user_annotation")

    def loader(self, start, end):
        self.op(start, end, LOADER, category="user_annotation")

    def gc(self, start, end, tid=None):
        self.op(start, end, "Python GC", tid, "python_function")

    def call(self, start, end, name="cudaLaunchKernel", tid=None):
        self.last_id += 1
        self.op(start, end, name, tid, "cuda_runtime", correlation=self.last_id)
        return self.last_id

    def sync(self, start, end, what="Stream", tid=None):
        return self.call(start, end, f"cuda{what}Synchronize", tid)

    def on_device(self, category, name, start, end, stream, call_id, **args):
        ids = {"device": self.device, "stream": stream, "correlation": call_id}
        self.span(category, name, self.device, stream, start, end, **ids, **args)

    def kernel(self, start, end, launch=None, name="sgemm", stream=7, tid=None):
        """`launch` is the call's start and end. With none, it preceded the profile."""
        if launch:
            self.call(*launch, tid=tid)
        else:
            self.last_id += 1
        self.on_device("kernel", name, start, end, stream, self.last_id)

    def copy(self, start, end, launch, way="HtoD (Pageable -> Device)", call="cudaMemcpyAsync"):
        self.on_device("gpu_memcpy", f"Memcpy {way}", start, end, 7, self.call(*launch, call))

    def memset(self, start, end, launch):
        call_id = self.call(*launch, "cudaMemsetAsync")
        self.on_device("gpu_memset", "Memset (Device)", start, end, 7, call_id)

    def graph(self, nodes, launch, stream=7):
        call_id = self.call(*launch, "cudaGraphLaunch")
        for start, end in nodes:
            self.on_device("kernel", "node", start, end, stream, call_id)

    def wait(self, at, stream, for_stream):
        """Records an event on one stream, and makes another wait for it, within 4 us."""
        record_id = self.call(at, at + 1, "cudaEventRecord")
        call_id = self.call(at + 2, at + 4, "cudaStreamWaitEvent")
        waited = {"wait_on_stream": for_stream, "wait_on_cuda_event_record_corr_id": record_id}
        self.on_device("cuda_sync", "Stream Wait Event", at + 3, at + 4, stream, call_id, **waited)

    def document(self):
        """In the order of 2024, with the base after the events."""
        return {
            "schemaVersion": 1,
            "deviceProperties": [{"id": self.device, "name": "GPU"}],
            "distributedInfo": {"backend": "nccl", "rank": self.rank, "world_size": 16},
            "traceEvents": self.events,
            "traceName": "planted",
            **({"baseTimeNanoseconds": self.base_ns} if self.base_ns else {}),
        }

    def save(self, parent, host="node1"):
        parent.mkdir(parents=True, exist_ok=True)
        path = parent / f"{host}_{self.pid}.178410001097201582{self.rank}.pt.trace.json"
        path.write_text(dumps(self.document()))
        return path


def one_gpu_bubble(tid=None, **options):
    """The GPU idles from 1000 to 5000, until a launch that lasts from 4950 to 4980.

    The thread is in aten::mm from 100 to 4990.
    """
    profile = KinetoProfile(**options)
    profile.kernel(100, 1000, launch=(50, 80))
    profile.op(100, 4990, "aten::mm", tid)
    profile.kernel(5000, 6000, launch=(4950, 4980), tid=tid)
    return profile


def model_of(path):
    """The lanes and spans that the reader makes of a profile."""
    return json.loads(run(BUILD / "profile-spans", path).stdout)
