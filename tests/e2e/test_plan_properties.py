"""No plan breaks a constraint, on hosts drawn at random. The checks share no code with the planner.

HBTRACE_PLAN_SEEDS sets how many hosts are drawn.
"""

import os
import random

import pytest
from planted_host import Host

NR_SEEDS = int(os.environ.get("HBTRACE_PLAN_SEEDS", 120))
LAYOUTS = ["unbound", "ranges", "pinned", "far", "same", "collapsed"]
FAULTS = ["sq", "service", "kworker", "unbound", "irq", "managed", "rank", "helper"]


def draw_topology(draw, is_roomy):
    nr_nodes, nr_siblings = draw.choice([1, 2, 2, 4, 8]), draw.choice([1, 2])
    most_cores = 640 // nr_nodes // nr_siblings
    nr_cores = draw.choice([most_cores, 40]) if is_roomy else draw.choice([1, 2, 3, 4, 6, 12])
    cpus = range(1, nr_nodes * nr_cores * nr_siblings)
    offline, isolated = (draw.sample(cpus, draw.choice([0, len(cpus) // 16])) for _ in range(2))
    host = Host(nr_nodes, nr_cores, nr_siblings, offline, isolated)
    most_ranks = min(16, nr_nodes * nr_cores // 20) if is_roomy else 6
    return host, nr_nodes, draw.choice([most_ranks, draw.randint(1, most_ranks)])


def add_rank(host, draw, layout, node, nr_nodes, is_roomy):
    number = len(host.ranks)
    home = (node + 1) % nr_nodes if layout == "far" else node
    usable = host.node(home) - host.isolated or host.online
    cores = sorted({host.core_of[cpu] for cpu in usable})
    first = 0 if layout == "same" else number // nr_nodes * 4 % len(cores)
    own = {cpu for cpu in usable if host.core_of[cpu] in cores[first : first + 4]}
    cpusets = [host.online, usable | host.node(node)] + ([] if is_roomy else [own, usable])
    cpuset = draw.choice(cpusets)
    if layout == "unbound":
        return host.rank(cpuset=cpuset)
    if layout == "collapsed":
        return host.rank({min(own)}, cpuset=cpuset, OMP_PROC_BIND="true")
    if layout == "pinned" and own - host.cores({min(own)}):
        return host.rank(own - host.cores({min(own)}), {min(own)}, cpuset)
    return host.rank(own, cpuset=cpuset)


def add_fault(host, draw, rank, drivers):
    fault = draw.choice(FAULTS)
    is_apart = rank.main_cpu != rank.launch_cpu
    victim = draw.choice([rank.main, rank.launch]) if is_apart else rank.launch
    cpu = rank.main_cpu if victim is rank.main else rank.launch_cpu
    mask = draw.choice([None, {cpu}, victim.cpus])
    peers = [other.main for other in host.ranks if other is not rank and cpu in other.main.cpus]
    if not is_apart and draw.random() < 0.5:
        culprit = rank.main
    elif fault in ("sq", "irq"):
        driver = draw.choice(drivers)
        culprit = driver["sq"] if fault == "sq" else driver["irqs"][0]
    elif fault == "kworker":
        culprit = host.kworker(cpu)
    elif fault == "unbound":
        culprit = host.thread("kworker/u9:0", is_fixed=True, is_kernel=True)
    elif fault == "managed":
        culprit = host.add("irq", "nvme0q3", {cpu}, is_fixed=True)
    elif fault == "rank" and peers and is_apart:
        culprit = draw.choice(peers)
    elif fault == "helper" and cpu in rank.main.cpus:
        culprit = host.thread(
            "logger", rank.main.cpus, cpuset=rank.main.cpuset, pid=rank.main.id, node=rank.main.node
        )
    else:
        cpuset = draw.choice([None, None, {cpu}, victim.cpus])
        culprit = host.thread("agent", cpuset or mask, cpuset=cpuset)
    host.strike(rank, culprit, victim)


def draw_host(seed):
    """Every third host has CPUs to spare, and every tenth is healthy."""
    draw, is_roomy = random.Random(seed), seed % 3 == 0
    host, nr_nodes, nr_ranks = draw_topology(draw, is_roomy)
    drivers = [host.device(n % nr_nodes, draw.choice([2, 17])) for n in range(nr_ranks)]
    host.all_queues = host.add("workqueue", "*")
    layouts = draw.sample(LAYOUTS, draw.choice([1, 1, 2]))
    for number in range(nr_ranks):
        add_rank(host, draw, draw.choice(layouts), number % nr_nodes, nr_nodes, is_roomy)
    for rank in host.ranks:
        if seed % 10 and (rank.number == 0 or draw.random() < 0.6):
            add_fault(host, draw, rank, drivers)
        elif seed % 10:
            rank.is_slow = rank.main_cpu != rank.launch_cpu and draw.random() < 0.5
    bound = [t.cpus for r in host.ranks for t in (r.main, r.launch) if len(t.cpus) < 16]
    seen = {cpu for rank in host.ranks for cpu in (rank.main_cpu, rank.launch_cpu)}
    unused = sorted(host.online - seen.union(*bound))
    for cpu in draw.sample(unused, draw.choice([0, len(unused) // 10])):
        host.keep_busy(host.thread("tenant", {cpu}), cpu)
    return host, is_roomy


def count_seated(masks):
    """How many threads can each have a CPU of their own: a largest bipartite matching."""
    holders = {}

    def seat(thread, tried):
        for cpu in sorted(masks[thread], key=lambda cpu: cpu in holders):
            if cpu not in tried:
                tried.add(cpu)
                if cpu not in holders or seat(holders[cpu], tried):
                    holders[cpu] = thread
                    return True
        return False

    return sum(seat(thread, set()) for thread in range(len(masks)))


class Outcome:
    def __init__(self, host, plan):
        self.host, self.plan = host, plan
        self.changes = host.changes(plan)
        self.after = {thing: self.changes.get(thing, thing.cpus) for thing in host.things}
        self.hot = [thread for rank in host.ranks for thread in (rank.main, rank.launch)]
        self.hot_cpus = set().union(*(self.after[thread] for thread in self.hot))
        self.busy_cores = host.cores({cpu for _, cpu in host.busy})
        moves = {thing: move for move in plan["moves"] for thing in host.targets(move)}
        self.compromises = {thing: move["compromise"] or "" for thing, move in moves.items()}

    def is_in_job(self, thing):
        return thing.kind == "thread" and any(thing.pid == r.main.id for r in self.host.ranks)

    def is_ended(self, rank):
        culprit = self.host.all_queues if "kworker/u" in rank.culprit.name else rank.culprit
        if culprit.kind == "irq" and culprit not in self.changes:
            cpus = {rank.main_cpu if rank.victim is rank.main else rank.launch_cpu}
        else:
            cpus = self.after[culprit]
        return not cpus & self.after[rank.victim]

    def is_eased(self, rank):
        """Threads of one rank may also be given more room, which helps if it is enough."""
        is_wider = len(self.after[rank.victim]) > len(rank.victim.cpus)
        return rank.culprit.pid == rank.main.id and is_wider


def check_hard_limits(outcome):
    host = outcome.host
    for move in outcome.plan["moves"]:
        assert host.targets(move) and move["reason"], move
        assert all(set(move["cpus"]) <= thing.cpuset for thing in host.targets(move)), move
    for thing, cpus in outcome.changes.items():
        assert cpus and not thing.is_fixed and thing.name != "tenant"
        assert thing.cpus <= host.isolated or not (cpus - thing.cpus) & host.isolated, thing
    for rank in host.ranks:
        assert len(outcome.after[rank.main]) >= min(2, len(rank.main.cpus)), (
            "a main thread is pinned"
        )
    before, after = zip(*((t.cpus, outcome.after[t]) for t in outcome.hot), strict=True)
    assert count_seated(after) >= count_seated(before)


def check_job_threads(outcome):
    host = outcome.host
    for thread in set(outcome.hot) & outcome.changes.keys():
        cpus, node = outcome.after[thread], host.node(thread.node)
        if thread.cpus & node:
            assert cpus - thread.cpus <= node, thread
        if not cpus - thread.cpus <= node:
            assert "NUMA" in outcome.compromises[thread]
        assert not (cpus - thread.cpus) & {cpu for _, cpu in host.busy}
        if len(cpus) == 1 and "shares a core" not in outcome.compromises[thread]:
            others = [outcome.after[other] for other in outcome.hot if other is not thread]
            assert not any(host.cores(cpus) & other and not cpus & other for other in others)
            assert not cpus & outcome.busy_cores, thread


def check_exiles(outcome):
    host = outcome.host
    clean = host.online - host.cores(outcome.hot_cpus) - outcome.busy_cores - host.isolated
    for rank in host.ranks:
        if rank.culprit and rank.culprit not in outcome.changes:
            clean -= host.cores({rank.main_cpu, rank.launch_cpu})
    for thing, cpus in outcome.changes.items():
        if outcome.is_in_job(thing):
            continue
        near = host.online if thing.node is None else host.node(thing.node)
        compromise = outcome.compromises[thing]
        assert not cpus & outcome.hot_cpus, thing
        assert cpus <= near or "NUMA" in compromise, thing
        assert not cpus & host.cores(outcome.hot_cpus) or "shares a core" in compromise, thing
        if len(cpus) == 1 and cpus & outcome.busy_cores:
            assert "shares a core" in compromise, thing
        if compromise:
            assert not clean & near & thing.cpuset, f"a needless compromise: {thing}"


def check_faults(outcome, is_roomy):
    rows = {row["rank"]: row for row in outcome.plan["ranks"]}
    left = {note["rank"] for note in outcome.plan["notes"] if note["kind"] == "left"}
    for rank in outcome.host.ranks:
        gain_ns = rows[rank.number]["free_ns"] - rows[rank.number]["predicted_free_ns"]
        if not rank.culprit:
            assert gain_ns == 0
        elif outcome.is_ended(rank) or (outcome.is_eased(rank) and gain_ns > 1_000_000):
            assert 3_700_000 <= gain_ns <= 4_000_000, rank
        else:
            assert not is_roomy and rank.number in left and gain_ns < 1_000_000, rank
    if is_roomy:
        homes = [min(cpus) for thing, cpus in outcome.changes.items() if "sq_task" in thing.name]
        assert len(homes) == len(set(homes)), "driver threads would delay each other"
        assert not any("for want of CPUs" in text for text in outcome.compromises.values())
    if not any(rank.culprit for rank in outcome.host.ranks):
        assert outcome.plan["moves"] == []


@pytest.mark.parametrize("seed", range(NR_SEEDS))
def test_random_host(tmp_path, seed):
    host, is_roomy = draw_host(seed)
    outcome = Outcome(host, host.plan(tmp_path))
    check_hard_limits(outcome)
    check_job_threads(outcome)
    check_exiles(outcome)
    check_faults(outcome, is_roomy)
