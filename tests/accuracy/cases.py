"""Draws the runs: which faults, how strong, where, under what names and on whose timings."""

import itertools
import json
import random
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

NR_STEPS = 13
NR_GUEST_STEPS = 6
GUEST_TIME_SCALE = 5
MS = 1_000_000


@dataclass(frozen=True)
class Fault:
    """What may vary in one of the lab's scenarios."""

    cause: str
    at: tuple[float, float] | None = (0.0, 0.6)  # share of a step's ops; None for its start
    strength: tuple[float, float] = (0.5, 2.0)
    names: tuple[str, ...] = ()  # the settings that name a thread
    has_either_victim: bool = False
    stops_producer: bool = False  # so it cannot overlap another that does
    needs_guest: bool = False

    @property
    def allows_poller(self) -> bool:
        """It would cure churn, hold up a lock holder or worker, and swamp an emulated CPU."""
        return self.cause not in ("wakeup", "lock", "input") and not self.needs_guest


FAULTS = {
    "sq-task": Fault("preempted", names=("culprit",)),
    # A later burst would put the next fork at the start of a step, as a second fault.
    "systemctl": Fault(
        "preempted", at=(0.0, 0.15), strength=(0.9, 2.0), names=("culprit", "parent")
    ),
    "preempted-producer": Fault("preempted", names=("culprit",)),
    "chain": Fault("preempted", at=None, names=("culprit", "helper"), stops_producer=True),
    "interrupts": Fault("interrupt", has_either_victim=True),
    "churn": Fault("wakeup", at=(0.0, 0.03), strength=(1.0, 2.5)),
    "quota": Fault("throttled", at=None, needs_guest=True),
    "mutex": Fault("lock", names=("culprit",), stops_producer=True),
    "gil": Fault("lock", names=("culprit",), stops_producer=True),
    "loader": Fault("input", at=None, names=("culprit",), stops_producer=True),
    "disk": Fault("io", stops_producer=True),
    "reclaim": Fault("memory", at=(0.0, 0.1), strength=(2.0, 4.0), needs_guest=True),
    "sleep": Fault("sleep", stops_producer=True),
    "sync": Fault("sync", at=(0.5, 0.9)),
    "copy": Fault("copy", stops_producer=True),
    "queue-full": Fault("queue_full", at=(0.7, 0.9), strength=(0.9, 1.5)),
    "gc": Fault("gc", stops_producer=True),
    "slow-op": Fault("host_compute", stops_producer=True),
    "slow-start": Fault("launch", at=None),
    "device-wait": Fault("device_wait", at=(0.2, 0.8)),
}
FAULTLESS = ("healthy", "harmless", "poller")
DOUBLE = "double"
# Interleaved, so that a short run has some of each.
ROUND = [
    kind
    for kinds in itertools.zip_longest(FAULTS, [*FAULTLESS, DOUBLE, DOUBLE] * 2)
    for kind in kinds
    if kind
]

STRANGERS = ("kubelet", "containerd", "node_exporter", "dev5_sq_task", "irqbalance", "npu-smi")
JOB_THREADS = ("python3", "pt_data_pin", "pt_data_worker", "pt_main_thread", "hccl_watchdog_t")


@dataclass(frozen=True)
class Case:
    name: str
    kind: str  # a fault, DOUBLE, or one of FAULTLESS
    arguments: list[str]  # of hblab
    in_guest: bool


@dataclass(frozen=True)
class Bench:
    lab: Path
    cpus: Sequence[int]
    profiles: Sequence[Path]  # to play back


def thread_name(rng: random.Random, usual: Sequence[str], taken: set[str]) -> str:
    """Half are names that no table can hold."""
    name = rng.choice(usual)
    while name in taken or rng.random() < 0.5:
        name = "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(4, 15)))
    taken.add(name)
    return name


def fault_setting(rng: random.Random, kind: str, nr_ops: int, taken: set[str]) -> str:
    fault = FAULTS[kind]
    words = [kind, f"strength={rng.uniform(*fault.strength):.2f}"]
    if fault.at:
        words.append(f"at={int(rng.uniform(*fault.at) * nr_ops)}")
    for key in fault.names:
        is_stranger = fault.cause == "preempted" and key != "helper"
        words.append(f"{key}={thread_name(rng, STRANGERS if is_stranger else JOB_THREADS, taken)}")
    if fault.has_either_victim:
        words.append(f"victim={rng.choice(['producer', 'launch'])}")
    if kind == "loader":
        words.append(f"workers={rng.randint(1, 4)}")
    return ",".join(words)


def poller_setting(rng: random.Random, taken: set[str]) -> str:
    return f"poller,helper={thread_name(rng, ['release_thread'], taken)}"


def draw_pair(rng: random.Random) -> tuple[str, str]:
    """Two faults that a report can tell apart, by cause or by culprit."""
    while True:
        first, second = rng.sample([kind for kind in FAULTS if not FAULTS[kind].needs_guest], 2)
        if FAULTS[first].cause != FAULTS[second].cause or FAULTS[first].names:
            return first, second


def double_settings(
    rng: random.Random, pair: tuple[str, str], nr_ops: int, taken: set[str]
) -> list[str]:
    """Neither may hide the other: they take turns, unless they hold up one thread in turn."""
    if "loader" in pair:
        # A slow step would give the workers time for the next batch.
        timing = [",from=2,every=2"] * 2
    elif all(FAULTS[kind].stops_producer for kind in pair) and rng.random() < 0.5:
        timing = ["", ""]
    else:
        timing = [",from=1,every=2", ",from=2,every=2"]
    return [
        fault_setting(rng, kind, nr_ops, taken) + when
        for kind, when in zip(pair, timing, strict=True)
    ]


def scenarios(
    rng: random.Random, kind: str, pair: tuple[str, str], nr_ops: int, taken: set[str]
) -> list[str]:
    if kind == DOUBLE:
        return double_settings(rng, pair, nr_ops, taken)
    if kind == "healthy":
        return [kind]
    if kind == "poller":
        return [poller_setting(rng, taken)]
    if kind == "harmless":
        return [
            f"harmless,strength={rng.uniform(0.5, 2):.2f}"
            f",victim={rng.choice(['producer', 'launch'])}"
            f",culprit={thread_name(rng, STRANGERS, taken)}"
        ]
    settings = [fault_setting(rng, kind, nr_ops, taken)]
    if FAULTS[kind].allows_poller and rng.random() < 0.25:
        settings.append(poller_setting(rng, taken))
    return settings


def is_sound(lab: Path, arguments: list[str]) -> bool:
    """By the lab's arithmetic: a short step, fed but for the faults, all of which strike."""
    done = subprocess.run([lab, "--dry-run", *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        return False
    plan = json.loads(done.stdout)
    step_ns = plan["ideal_step_ns"]
    kinds = [b.partition(",")[0] for a, b in itertools.pairwise(arguments) if a == "--scenario"]
    return (
        8 * MS <= step_ns <= 30 * MS
        and plan["ideal_free_ns"] <= step_ns / 50
        and all(
            fault["nr_strikes"] > 0 and (kind not in FAULTS or fault["burst_ns"] >= step_ns / 10)
            for kind, fault in zip(kinds, plan["faults"], strict=True)
        )
    )


def draw(bench: Bench, seed: int, kind: str, number: int) -> Case:
    """A case depends on nothing but its name and the seed, so that --only can repeat it."""
    name = f"{kind}-{number:02}"
    rng = random.Random(f"{seed} {name}")
    in_guest = kind in FAULTS and FAULTS[kind].needs_guest
    pair = draw_pair(rng)
    # A consumer that polls is the cure for churn.
    spins = number % 2 == 1 and "churn" not in (pair if kind == DOUBLE else [kind])
    plays_back = number % 4 >= 2 and bool(bench.profiles) and not in_guest

    for _ in range(500):
        taken: set[str] = set()
        names = [thread_name(rng, [usual], taken) for usual in ("python3", "acl_thread")]
        nr_ops = rng.randint(20, 90) if plays_back else rng.randint(32, 48)
        cpus = rng.sample(range(2) if in_guest else bench.cpus, 2)
        arguments = [
            word
            for setting in scenarios(rng, kind, pair, nr_ops, taken)
            for word in ("--scenario", setting)
        ]
        arguments += ["--ops", str(nr_ops), "--seed", str(rng.getrandbits(32))]
        arguments += ["--names", ",".join(names), "--cpus", f"{cpus[0]},{cpus[1]}"]
        arguments += ["--steps", str(NR_GUEST_STEPS if in_guest else NR_STEPS)]
        if spins:
            arguments.append("--spin")
        if plays_back:
            arguments += ["--playback", str(rng.choice(bench.profiles))]
            arguments += ["--first-op", str(rng.randrange(1000))]
            arguments += ["--device-load", f"{rng.uniform(3, 8):.1f}"]
        if is_sound(bench.lab, arguments):
            slowly = ["--time-scale", str(GUEST_TIME_SCALE)] if in_guest else []
            return Case(name, kind, arguments + slowly, in_guest)
    raise LookupError(f"no draw gives a sound job for {name}; the last: {' '.join(arguments)}")


def draw_all(bench: Bench, seed: int, kinds: Sequence[str]) -> Iterator[Case]:
    """Without end."""
    numbers = {kind: itertools.count() for kind in kinds}
    for kind in itertools.cycle(kinds):
        yield draw(bench, seed, kind, next(numbers[kind]))
