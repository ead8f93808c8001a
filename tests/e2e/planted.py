"""Small traces and profiles written by hand, so that every right answer follows from the input.

Times are microseconds after T0. Tasks are (name, tid).
"""

import json
from decimal import Decimal

import tracedat

T0_NS = 5000 * 10**9
OFFSET_NS = 1784095010972015820
IDLE = ("swapper", 0)
MAIN = ("python3", 100)
ACL = ("acl_thread", 101)
SQ = ("dev14_sq_task", 900)


def ns(us):
    return int(Decimal(str(us)) * 1000)


def snapshot_trailer(version=1, **facts):
    body = json.dumps({"schema": version, **facts}).encode()
    return body + f"hbtrace-snapshot {version:04} {len(body):016}\n".encode()


class Trace:
    """The kernel's text. Each event names its current task, and all are sorted on saving."""

    def __init__(self, nr_cpus=4):
        self.nr_cpus = nr_cpus
        self.lines = []

    def event(self, us, cpu, current, text, flags="d..2."):
        seconds, rest = divmod(T0_NS + ns(us), 10**9)
        head = f"{current[0]:>16}-{current[1]:<7} [{cpu:03}] {flags} {seconds}.{rest:09}"
        self.lines.append((us, f"{head}: {text}"))

    def switch(self, us, cpu, prev, state, following):
        self.event(
            us,
            cpu,
            prev,
            f"sched_switch: prev_comm={prev[0]} prev_pid={prev[1]} prev_prio=120 "
            f"prev_state={state} ==> next_comm={following[0]} next_pid={following[1]} "
            "next_prio=120",
        )

    def run(self, us, cpu, task):
        self.switch(us, cpu, IDLE, "R", task)

    def sleep(self, us, cpu, task, state="S"):
        self.switch(us, cpu, task, state, IDLE)

    def preempt(self, start, end, cpu, victim, culprit):
        self.switch(start, cpu, victim, "R+", culprit)
        self.switch(end, cpu, culprit, "S", victim)

    def wake(self, us, cpu, current, task, target, flags="d..2.", event="sched_waking"):
        text = f"{event}: comm={task[0]} pid={task[1]} prio=120 target_cpu={target:03}"
        self.event(us, cpu, current, text, flags)

    def migrate(self, us, cpu, current, task, origin, target):
        text = f"comm={task[0]} pid={task[1]} prio=120 orig_cpu={origin} dest_cpu={target}"
        self.event(us, cpu, current, f"sched_migrate_task: {text}")

    def birth(self, us, cpu, parent, tid):
        text = f"task_newtask: pid={tid} comm={parent[0]} clone_flags=1200000 oom_score_adj=0"
        self.event(us, cpu, parent, text)

    def irq(self, start, end, cpu, current, number, name):
        self.event(start, cpu, current, f"irq_handler_entry: irq={number} name={name}", "d.h1.")
        self.event(end, cpu, current, f"irq_handler_exit: irq={number} ret=handled", "d.h1.")

    def lose(self, us, cpu, count):
        self.lines.append((us, f"CPU:{cpu} [LOST {count} EVENTS]"))

    def save(self, path):
        lines = [text for _, text in sorted(self.lines, key=lambda line: line[0])]
        path.write_text("\n".join(["# tracer: nop", f"#P:{self.nr_cpus}", *lines, ""]))
        return path


class Profile:
    """A torch_npu profile of one rank."""

    def __init__(self, pid=100, acl=101, rank=4, device=2, delay_us=0):
        self.pid, self.acl, self.rank, self.delay_us = pid, acl, rank, delay_us
        self.cann, self.hardware = pid << 10 | 7 << 5 | 31, pid << 10 | 13 << 5 | device
        self.last_id = 0
        self.events = [
            {"ph": "M", "name": "process_name", "pid": lane, "tid": 0, "args": {"name": name}}
            for lane, name in [
                (pid, "Python"),
                (self.cann, "CANN"),
                (self.hardware, "Ascend Hardware"),
            ]
        ]

    @staticmethod
    def stamp(us):
        return "{}.{:03}".format(*divmod(OFFSET_NS + T0_NS + ns(us), 1000))

    def span(self, lane, tid, start, end, name, **rest):
        event = {"ph": "X", "name": name, "pid": lane, "tid": tid}
        event["ts"] = self.stamp(start + self.delay_us)
        self.events.append({**event, "dur": (ns(end) - ns(start)) / 1000, **rest})

    def op(self, start, end, name, tid=None):
        self.span(self.pid, tid or self.pid, start, end, name, cat="cpu_op")

    def api(self, start, end, name, tid=None, **args):
        self.span(self.cann, tid or self.pid, start, end, name, args=args)

    def queued(self, enqueue, dequeue, tid=None):
        self.last_id += 1
        args = {"correlation_id": self.last_id}
        self.span(self.pid, tid or self.pid, *enqueue, "Enqueue", cat="enqueue", args=args)
        self.span(self.pid, self.acl, *dequeue, "Dequeue@aclnnMm", cat="dequeue", args=args)

    def task(self, start, end, launch=None, name="aclnnMm", kind="AI_CORE", stream=2, **args):
        self.last_id += 1
        if launch:
            self.api(*launch, "Node@launch", self.acl, connection_id=self.last_id)
        args = {"Task Type": kind, "connection_id": self.last_id, **args}
        self.span(self.hardware, stream, start, end, name, args=args)

    def save(self, parent, host="node1", start_info=True):
        root = parent / f"{host}_{self.pid}_2026010100000000{self.rank}_ascend_pt"
        (root / "ASCEND_PROFILER_OUTPUT").mkdir(parents=True)
        (root / "ASCEND_PROFILER_OUTPUT/trace_view.json").write_text(json.dumps(self.events))
        info = {"start_info": {"start_monotonic": T0_NS}, "rank_id": self.rank}
        (root / f"profiler_info_{self.rank}.json").write_text(json.dumps(info))
        if start_info:
            raw_ns = T0_NS - OFFSET_NS % 1000
            clocks = {
                "collectionTimeBegin": str((OFFSET_NS + raw_ns) // 1000),
                "clockMonotonicRaw": str(raw_ns),
            }
            (root / "PROF_1/host").mkdir(parents=True)
            (root / "PROF_1/host/start_info").write_text(json.dumps(clocks))
        return root


def one_bubble(enqueued=900, **ids):
    """The device idles from 1000 to 5000. The task that ends that is enqueued at `enqueued`.

    Its dequeue starts at 4900, and its launch call lasts from 4950 to 4980.
    """
    profile = Profile(**ids)
    profile.queued((10, 20), (30, 90))
    profile.task(100, 1000, launch=(50, 80))
    profile.op(100, enqueued, "aten::mm")
    profile.queued((enqueued - 10, enqueued), (4900, 4990))
    profile.task(5000, 6000, launch=(4950, 4980))
    return profile


def both_running(nr_cpus=4):
    """MAIN on CPU 0 and ACL on CPU 1, from 0 to 7000."""
    trace = Trace(nr_cpus)
    for cpu, task in enumerate([MAIN, ACL]):
        trace.run(0, cpu, task)
        trace.sleep(7000, cpu, task)
    return trace


class BinaryTrace(Trace):
    """Switches and IRQs alone, as a trace.dat with a host snapshot."""

    def __init__(self, nr_cpus, **snapshot):
        self.records = [[] for _ in range(nr_cpus)]
        self.snapshot = snapshot

    def switch(self, us, cpu, prev, state, following):
        bits = {"R": 0, "S": 1, "R+": 0x100, "Z": 0x20}[state]
        self.records[cpu].append((T0_NS + ns(us), tracedat.switch(prev, bits, following)))

    def irq(self, start, end, cpu, current, number, name):
        self.records[cpu].append((T0_NS + ns(start), tracedat.irq_entry(current[1], number, name)))
        self.records[cpu].append((T0_NS + ns(end), tracedat.irq_exit(current[1], number)))

    def save(self, path, clock="mono_raw"):
        cpus = [
            b"".join(tracedat.page(records[at : at + 50]) for at in range(0, len(records), 50))
            for records in map(sorted, self.records)
        ]
        return tracedat.write(path, cpus, clock=clock, trailer=snapshot_trailer(**self.snapshot))
