"""A whole host, with its topology, masks and faults planted, as a recording and its profiles.

Ranks take turns, so that any number of them can share a CPU. Each has the one bubble of
planted.one_bubble(), which a planted fault fills. As a program, this writes the largest host into
a directory, for `scripts/bench loop`.
"""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path

from harness import hbtrace
from planted import BinaryTrace, Profile, one_bubble

TURN_US = 8000


def cpulist(cpus):
    return ",".join(map(str, sorted(cpus)))


def cpus_of(text):
    ranges = [[int(n) for n in part.split("-")] for part in text.split(",") if part]
    return {cpu for ends in ranges for cpu in range(ends[0], ends[-1] + 1)}


@dataclass(eq=False)
class Thing:
    """A thread, an IRQ or a workqueue."""

    kind: str
    name: str
    id: int
    cpus: set
    cpuset: set
    node: int | None = None  # of its device
    pid: int | None = None
    is_fixed: bool = False
    facts: dict = field(default_factory=dict)

    @property
    def task(self):
        return self.name, self.id


@dataclass(eq=False)
class Rank:
    number: int
    main: Thing
    launch: Thing
    start_us: int
    main_cpu: int
    launch_cpu: int
    victim: Thing | None = None
    culprit: Thing | None = None
    is_slow: bool = False  # its own work fills the bubble


class Host:
    def __init__(self, nr_nodes=2, nr_cores=8, nr_siblings=1, offline=(), isolated=()):
        """nr_cores is for each node. As on x86, a CPU's siblings come after all the cores."""
        total = nr_nodes * nr_cores
        self.online = set(range(total * nr_siblings)) - set(offline)
        self.isolated = set(isolated) & self.online
        self.node_of = {cpu: cpu % total // nr_cores for cpu in self.online}
        self.core_of = {cpu: cpu % total for cpu in self.online}
        self.things, self.ranks, self.busy = [], [], []
        self.accelerators, self.settings = [], []
        self.trace = BinaryTrace(total * nr_siblings)

    def node(self, number):
        return {cpu for cpu in self.online if self.node_of[cpu] == number}

    def cores(self, cpus):
        cores = {self.core_of[cpu] for cpu in cpus}
        return {cpu for cpu in self.online if self.core_of[cpu] in cores}

    def add(self, kind, name, cpus=None, cpuset=None, node=None, pid=None, is_fixed=False, **facts):
        number, cpuset = 1000 + len(self.things), set(cpuset or self.online)
        thing = Thing(kind, name, number, set(cpus or cpuset), cpuset, node, pid or number)
        thing.is_fixed, thing.facts = is_fixed, facts
        self.things.append(thing)
        return thing

    def thread(self, name, cpus=None, **facts):
        return self.add("thread", name, cpus, **facts)

    def kworker(self, cpu):
        return self.thread(f"kworker/{cpu}:1", {cpu}, is_fixed=True, is_kernel=True)

    def device(self, node, nr_irqs=3, cpus=None):
        """An Ascend card and its driver. The ids run against PCI order, as on real hosts."""
        number = len(self.accelerators)
        address = f"0000:{0xF0 - number:02x}:00.0"
        card = {"address": address, "vendor_id": 0x19E5, "node": node, "driver_id": number}
        self.accelerators.insert(0, card)
        return {
            "sq": self.thread(
                f"dev{number}_sq_task", cpus, node=node, is_kernel=True, rt_priority=1
            ),
            "queue": self.add("workqueue", f"dev{number}_sq_send_wq", cpus, node=node),
            "irqs": [
                self.add("irq", "cq_update_irq", cpus, node=node, accelerator=address)
                for _ in range(nr_irqs)
            ],
        }

    def rank(self, cpus=None, launch_cpus=None, cpuset=None, on=None, facts=(), **settings):
        """Rank N uses device N. on is the two CPUs on which its threads are seen."""
        number = len(self.ranks)
        cards = [card for card in self.accelerators if card["driver_id"] == number]
        common = {"cpuset": cpuset, "node": cards[0]["node"] if cards else None, **dict(facts)}
        main = self.thread("python3", cpus, **common)
        launch = self.thread("acl_thread", launch_cpus or cpus, pid=main.id, **common)
        near = main.cpus & self.node(main.node) or main.cpus
        on = on or (min(near), min(launch.cpus & near - {min(near)} or launch.cpus))
        for name, value in {"RANK": number, **settings}.items():
            self.settings.append({"pid": main.id, "name": name, "value": str(value)})
        self.ranks.append(Rank(number, main, launch, number * TURN_US, *on))
        return self.ranks[-1]

    def strike(self, rank, culprit, victim=None):
        rank.victim, rank.culprit = victim or rank.launch, culprit

    def keep_busy(self, thread, cpu):
        self.busy.append((thread, cpu))

    def play(self, rank):
        trace, at = self.trace, rank.start_us
        ids = {"pid": rank.main.id, "acl": rank.launch.id, "rank": rank.number}
        ids |= {"device": rank.number, "delay_us": at}
        cpus = {rank.main: rank.main_cpu, rank.launch: rank.launch_cpu}
        if rank.main_cpu == rank.launch_cpu:
            cpu = rank.main_cpu
            trace.run(at, cpu, rank.launch.task)
            trace.sleep(at + 7000, cpu, rank.launch.task)
            turn = (95, 4800) if rank.culprit is rank.main else (95, 950)
            trace.preempt(at + turn[0], at + turn[1], cpu, rank.launch.task, rank.main.task)
        else:
            for thread, cpu in cpus.items():
                trace.run(at, cpu, thread.task)
                trace.sleep(at + 7000, cpu, thread.task)
        if rank.is_slow and not rank.culprit:
            return one_bubble(enqueued=4880, **ids)
        if not rank.culprit:
            profile = Profile(**ids)
            profile.queued((10, 20), (30, 90))
            profile.task(100, 6000, launch=(50, 80))
            return profile
        victim, culprit, cpu = rank.victim, rank.culprit, cpus[rank.victim]
        if culprit.kind == "irq":
            trace.irq(at + 1000, at + 4800, cpu, victim.task, culprit.id, culprit.name)
        elif culprit is not rank.main:
            trace.preempt(at + 1000, at + 4800, cpu, victim.task, culprit.task)
        return one_bubble(enqueued=4880 if victim is rank.main else 900, **ids)

    def rows(self, kind):
        for thing in self.things:
            row = {"name": thing.name, "cpus": cpulist(thing.cpus), "is_unmovable": thing.is_fixed}
            if thing.kind == kind == "thread":
                row |= {"tid": thing.id, "pid": thing.pid, "ns_pid": thing.pid, "start_ticks": 7}
                yield row | {"cpuset": cpulist(thing.cpuset)} | thing.facts
            elif thing.kind == kind:
                yield row | {"irq": thing.id} | thing.facts

    def save(self, directory):
        directory.mkdir(exist_ok=True)
        for rank in self.ranks:
            self.play(rank).save(directory)
        for thread, cpu in self.busy:
            self.trace.run(0, cpu, thread.task)
            self.trace.sleep(len(self.ranks) * TURN_US, cpu, thread.task)
        self.trace.snapshot = {
            "host_name": "node1",
            "boot_id": "b007",
            "recorded_cpus": cpulist(self.online),
            "cpus": [
                {
                    "cpu": cpu,
                    "node": self.node_of[cpu],
                    "siblings": cpulist(self.cores({cpu})),
                    "is_isolated": cpu in self.isolated,
                }
                for cpu in sorted(self.online)
            ],
            "accelerators": self.accelerators,
            "settings": self.settings,
            "threads": list(self.rows("thread")),
            "irqs": list(self.rows("irq")),
            "workqueues": list(self.rows("workqueue")),
        }
        self.trace.save(directory / "trace.dat")
        return directory

    def plan(self, directory, *options):
        path = directory / "plan.json"
        self.report = json.loads(
            hbtrace("advise", "--json", self.save(directory), "--plan", path, *options).stdout
        )
        return json.loads(path.read_text())

    def targets(self, move):
        key = {"thread": "id", "process": "pid", "irq": "id", "workqueue": "name"}[move["kind"]]
        value = move["name"] if key == "name" else move["tid"] or move["irq"]
        kind = "thread" if move["kind"] == "process" else move["kind"]
        return [t for t in self.things if t.kind == kind and getattr(t, key) == value]

    def changes(self, plan):
        """The new CPUs of all that the plan changes, by making its moves in order."""
        masks = {t: set(move["cpus"]) for move in plan["moves"] for t in self.targets(move)}
        return {thing: cpus for thing, cpus in masks.items() if cpus != thing.cpus}


def largest_host():
    """Nothing is bound, and every rank is struck: by the driver, an IRQ, a service or a rank."""
    host = Host(nr_nodes=8, nr_cores=40, nr_siblings=2)
    drivers = [host.device(number // 2, nr_irqs=256) for number in range(16)]
    ranks = [host.rank() for _ in drivers]
    for rank, driver in zip(ranks, drivers, strict=True):
        for number in range(200):
            host.thread("python3", pid=rank.main.id)
            if number < 8:
                host.thread("pt_data_worker", parent_pid=rank.main.id)
        others = [
            driver["sq"],
            driver["irqs"][0],
            host.thread("agent"),
            ranks[rank.number - 1].main,
        ]
        host.strike(rank, others[rank.number % 4])
    for cpu in list(host.online) * 5:
        host.kworker(cpu)
    return host


if __name__ == "__main__":
    host = largest_host()
    host.save(Path(sys.argv[1]))
    nr_threads, nr_irqs = (len(list(host.rows(kind))) for kind in ("thread", "irq"))
    print(
        f"{len(host.online)} CPUs, {len(host.ranks)} devices, {nr_threads} threads, {nr_irqs} IRQs"
    )
