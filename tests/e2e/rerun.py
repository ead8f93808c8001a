"""A job simulated forwards, so that running it again without a fault gives the truth of a replay.

A program is a list of steps, each a list of actions: Op, or Fault. Every step ends with a
synchronise. Times are whole microseconds. Under Ascend a spinning launch thread takes ops from a
queue; under Kineto and XProf the main thread launches them itself.
"""

from typing import NamedTuple

from planted import ACL, IDLE, MAIN, OFFSET_NS, SQ, Profile, Trace
from planted_kineto import KinetoProfile
from planted_xprof import Space

VENDORS = ["ascend", "kineto", "xprof"]
HELPER = ("logger", 102)
WORKER = ("pt_data_worker", 103)
HOG = ("kubelet", 700)
LAUNCH_US, LATENCY_US, RETURN_US, ENQUEUE_US = 6, 5, 3, 2
MAIN_CPU, ACL_CPU, HELPER_CPU, WORKER_CPU = range(4)


class Op(NamedTuple):
    host_us: int
    device_us: int


class Fault(NamedTuple):
    kind: str
    us: int = 0


# The cause and culprit that a right report gives each.
TRUTH = {
    "preempted": ("preempted", SQ[0]),
    "chain": ("preempted", HOG[0]),
    "interrupt": ("interrupt", "eth0"),
    "wakeup": ("wakeup", None),
    "lock": ("lock", HELPER[0]),
    "gil": ("lock", HELPER[0]),
    "input": ("input", WORKER[0]),
    "io": ("io", None),
    "memory": ("memory", None),
    "sleep": ("sleep", None),
    "sync": ("sync", None),
    "copy": ("copy", None),
    "gc": ("gc", None),
}


class AscendSpans:
    GC_GROUP = MAIN[1] << 10 | 1 << 5

    def __init__(self):
        self.profile = Profile()
        group = {"ph": "M", "name": "process_name", "pid": self.GC_GROUP, "tid": 0}
        self.profile.events.append({**group, "args": {"name": "Python GC"}})
        self.save = self.profile.save

    def op(self, start, end):
        self.profile.op(start, end, "aten::mm")

    def step(self, start, end, number):
        self.profile.op(start, end, f"ProfilerStep#{number}")

    def sync(self, start, end):
        self.profile.api(start, end, "AscendCL@aclrtSynchronizeStream")

    def copy(self, start, end):
        self.profile.api(start, end, "AscendCL@aclrtMemcpy")

    def loader(self, start, end):
        self.profile.op(start, end, "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__")

    def gc(self, start, end):
        self.profile.span(self.GC_GROUP, MAIN[1], start, end, "GC")

    def kernel(self, start, end, launch):
        self.profile.task(start, end, launch)


class KinetoSpans(KinetoProfile):
    def op(self, start, end, name="aten::mm", *rest, **options):
        super().op(start, end, name, *rest, **options)

    def copy(self, start, end):
        self.call(start, end, "cudaMemcpy")


class Run:
    """`slots` is how many tasks the device takes before a launch has to wait."""

    def __init__(self, vendor, program, without=(), slots=None):
        self.spans = {"ascend": AscendSpans, "kineto": KinetoSpans, "xprof": Space}[vendor]()
        self.has_queue, self.slots = vendor == "ascend", slots
        self.trace = Trace()
        self.tasks, self.launches_us = [], []
        step_ends = []
        self.now = self.consumer_free = 10
        threads = {MAIN_CPU: MAIN, **({ACL_CPU: ACL} if self.has_queue else {})}
        for cpu, thread in threads.items():
            self.trace.run(0, cpu, thread)
        for cpu, thread in [(HELPER_CPU, HELPER), (WORKER_CPU, WORKER)]:
            self.trace.run(0, cpu, thread)
            self.trace.sleep(1, cpu, thread)
        for number, step in enumerate(program):
            start = self.now
            for action in step:
                if isinstance(action, Op):
                    self.op(action)
                elif action.kind not in without:
                    self.now = getattr(self, f"plant_{action.kind}")(self.now, self.now + action.us)
            step_ends.append(self.tasks[-1][1])
            self.now = self.plant_sync(self.now, None)
            self.spans.step(start, self.now + 1, number)
            self.now += 2
        for cpu, thread in threads.items():
            self.trace.sleep(self.now + 10, cpu, thread)
        self.step_ns = (step_ends[-1] - step_ends[0]) * 1000 / max(len(program) - 1, 1)
        self.span_ns = (self.tasks[-1][1] - self.tasks[0][0]) * 1000
        self.free_ns = self.span_ns - sum(end - start for start, end in self.tasks) * 1000

    def save(self, directory):
        """Returns the arguments of advise."""
        inputs = [self.spans.save(directory), self.trace.save(directory / "trace.txt")]
        return inputs if self.has_queue else [*inputs, "--clock-offset", OFFSET_NS]

    def launch(self, start, device_us):
        end = start + LAUNCH_US
        if self.slots and len(self.tasks) >= self.slots:
            end = max(end, self.tasks[-self.slots][1] + 1)
        self.launches_us.append(end - start)
        begin = max(end + LATENCY_US, self.tasks[-1][1] if self.tasks else 0)
        self.tasks.append((begin, begin + device_us))
        self.spans.kernel(*self.tasks[-1], (start, end))
        return end

    def op(self, op):
        start, worked = self.now, self.now + op.host_us
        if self.has_queue:
            self.now = worked + ENQUEUE_US
            taken = max(self.now, self.consumer_free) + 1
            self.consumer_free = self.launch(taken + 1, op.device_us) + 1
            self.spans.profile.queued((worked, self.now), (taken, self.consumer_free))
        else:
            self.now = self.launch(worked, op.device_us)
        self.now += 1
        self.spans.op(start, self.now)

    def plant_sync(self, start, _):
        end = max(start, self.tasks[-1][1]) + RETURN_US
        self.spans.sync(start, end)
        return end

    def plant_preempted(self, start, end):
        self.trace.preempt(start, end, MAIN_CPU, MAIN, SQ)
        return end

    def plant_interrupt(self, start, end):
        self.trace.irq(start, end, MAIN_CPU, MAIN, 40, "eth0")
        return end

    def plant_memory(self, start, end):
        self.trace.event(start, MAIN_CPU, MAIN, "mm_vmscan_direct_reclaim_begin: order=0")
        self.trace.event(end, MAIN_CPU, MAIN, "mm_vmscan_direct_reclaim_end: nr_reclaimed=32")
        return end

    def plant_copy(self, start, end):
        """Like any blocking copy, it first waits for the device."""
        end += max(0, self.tasks[-1][1] - start)
        self.spans.copy(start, end)
        return end

    def plant_gc(self, start, end):
        self.spans.gc(start, end)
        return end

    def nap(self, start, woken, end, irq="arch_timer", state="S"):
        self.trace.sleep(start, MAIN_CPU, MAIN, state)
        self.trace.irq(woken - 0.002, woken - 0.001, MAIN_CPU, IDLE, len(irq), irq)
        self.trace.wake(woken - 0.002, MAIN_CPU, IDLE, MAIN, MAIN_CPU, "d.h2.")
        self.trace.run(end, MAIN_CPU, MAIN)
        return end

    def plant_sleep(self, start, end):
        return self.nap(start, end, end)

    def plant_io(self, start, end):
        return self.nap(start, end, end, "nvme0q1", "D")

    def plant_wakeup(self, start, end):
        return self.nap(start, start + 0.01, end)

    def await_thread(self, start, end, cpu, thread, asleep_from=None):
        """The main thread sets another to work at `start`, and that one wakes it at `end`."""
        self.trace.wake(start, MAIN_CPU, MAIN, thread, cpu)
        self.trace.run(start, cpu, thread)
        self.trace.sleep(asleep_from or start, MAIN_CPU, MAIN)
        self.trace.wake(end, cpu, thread, MAIN, MAIN_CPU)
        self.trace.run(end, MAIN_CPU, MAIN)
        self.trace.sleep(end, cpu, thread)
        return end

    def plant_lock(self, start, end):
        return self.await_thread(start, end, HELPER_CPU, HELPER)

    def plant_gil(self, start, end):
        """The wait times out, the thread asks for the lock, and then the holder hands it over."""
        self.await_thread(start, end, HELPER_CPU, HELPER, end - 5)
        self.nap(start, end - 5.01, end - 5.01)
        return end

    def plant_chain(self, start, end):
        self.trace.preempt(start + 0.01, end - 0.01, HELPER_CPU, HELPER, HOG)
        return self.plant_lock(start, end)

    def plant_input(self, start, end):
        self.spans.loader(start, end)
        return self.await_thread(start, end, WORKER_CPU, WORKER)
