"""A random scheduler that writes its own trace and keeps its own books, in microseconds."""

import random
from collections import Counter, defaultdict

from planted import IDLE, Trace


class Host:
    """Each CPU starts with a thread of its own, and the others start asleep at time 0.

    With `plain`, it keeps to what the vendor's converter handles: sched_wakeup, no idle CPU, no
    migration of a queued thread, and no state left open at the end.
    """

    def __init__(self, seed, nr_cpus=3, nr_threads=12, nr_steps=4000, plain=False):
        self.random, self.plain = random.Random(seed), plain
        self.trace = Trace(nr_cpus)
        self.now = 0
        self.tasks = [(f"worker {i % 4}", 200 + i) for i in range(nr_threads)]
        self.current = [IDLE] * nr_cpus
        self.state, self.queued_at, self.last_cpu = {}, {}, {}
        self.figures = defaultdict(Counter)  # by (tid, cpu)
        self.delays = Counter()  # by (tid, culprit's tid)
        self.waits = defaultdict(list)  # by tid
        self.interrupts = defaultdict(Counter)  # by (tid, cpu, name)
        self.idle = Counter()  # by cpu

        for index, task in enumerate(self.tasks):
            self.switch(index % nr_cpus, "S", task)
        for _ in range(nr_steps):
            self.advance(self.random.choice([0, 1, 3, 17, 250, 4000]))
            act = self.random.choice([self.reschedule, self.wake, self.migrate, self.interrupt])
            act(self.random.randrange(nr_cpus))
        self.advance(1)
        self.finish()

    def advance(self, us):
        self.now += us
        for task, (state, cpu) in self.state.items():
            self.figures[task[1], cpu][state] += us
            if state == "runnable":
                self.delays[task[1], self.current[cpu][1]] += us
        self.idle.update({cpu: us for cpu, task in enumerate(self.current) if task == IDLE})

    def those(self, state, cpu=None):
        return [
            task for task, now in self.state.items() if now[0] == state and cpu in (None, now[1])
        ]

    def switch(self, cpu, letter, following):
        prev = self.current[cpu]
        self.trace.switch(self.now, cpu, prev, "R" if prev == IDLE else letter, following)
        if prev != IDLE:
            self.figures[prev[1], cpu].update(switches=1, preemptions=letter[0] == "R")
            self.state[prev] = ("runnable" if letter[0] == "R" else "sleeping", cpu)
            self.queued_at[prev] = self.now
        if following != IDLE:
            if following in self.state:
                self.waits[following[1]].append(self.now - self.queued_at[following])
            self.figures[following[1], cpu]["migrations"] += (
                self.last_cpu.get(following, cpu) != cpu
            )
            self.state[following], self.last_cpu[following] = ("running", cpu), cpu
        self.current[cpu] = following

    def reschedule(self, cpu):
        if queue := self.those("runnable", cpu):
            letters = ["S", "D", "R"] if self.plain else ["S", "D", "R", "R+"]
            self.switch(cpu, self.random.choice(letters), self.random.choice(queue))
        elif not self.plain and self.current[cpu] != IDLE:
            self.switch(cpu, "S", IDLE)

    def wake(self, cpu, task=None):
        if not self.those("sleeping"):
            return
        task = task or self.random.choice(self.those("sleeping"))
        origin, target = self.state[task][1], self.random.randrange(len(self.current))
        if self.plain:
            self.trace.wake(self.now, cpu, self.current[cpu], task, target, event="sched_wakeup")
        else:
            self.trace.wake(self.now, cpu, self.current[cpu], task, origin)
            if origin != target:
                self.trace.migrate(self.now, cpu, self.current[cpu], task, origin, target)
        self.state[task], self.queued_at[task] = ("runnable", target), self.now

    def migrate(self, cpu):
        others = [task for task in self.those("runnable") if self.state[task][1] != cpu]
        if self.plain or not others or self.random.random() < 0.7:
            return
        task = self.random.choice(others)
        # Straight after a wake, a migration would be that wake's choice of CPU.
        self.interrupt(cpu)
        self.trace.migrate(self.now, cpu, self.current[cpu], task, self.state[task][1], cpu)
        self.state[task] = ("runnable", cpu)

    def interrupt(self, cpu):
        task, start = self.current[cpu], self.now
        is_nested = self.random.random() < 0.5
        if is_nested:
            self.trace.event(start, cpu, task, "softirq_entry: vec=3 [action=NET_RX]", "..s1.")
            self.advance(self.random.randrange(3))
        hard_us = self.random.randrange(1, 9)
        self.trace.irq(self.now, self.now + hard_us, cpu, task, 40, "eth0")
        self.advance(hard_us)
        self.interrupts[task[1], cpu, "eth0"].update(count=1, time=hard_us, self=hard_us)
        if is_nested:
            self.advance(self.random.randrange(1, 30))
            self.trace.event(self.now, cpu, task, "softirq_exit: vec=3 [action=NET_RX]", "..s1.")
            us = self.now - start
            self.interrupts[task[1], cpu, "NET_RX"].update(count=1, time=us, self=us - hard_us)

    def finish(self):
        self.trace.event(self.now, 0, self.current[0], "tracing_mark_write: done")
        if not self.plain:
            return
        for task in self.those("sleeping"):
            self.wake(0, task)
        for cpu in range(len(self.current)):
            for task in self.those("runnable", cpu):
                self.switch(cpu, "S", task)

    def total(self, tid, figure):
        return sum(row[figure] for key, row in self.figures.items() if key[0] == tid)
