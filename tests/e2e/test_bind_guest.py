"""advise --plan and bind on a whole machine: the guest, with 8 CPUs in 2 nodes, booted once.

Rank 0 is on CPUs 1 and 2, with a service on one and the serial port's IRQ on the other. Rank 1 is
confined to a cpuset of CPUs 5 to 7, with a real-time thread on its launch thread's CPU.
"""

import json
import re

import pytest
from harness import BUILD, in_guest
from planted_host import cpus_of

SCRIPT = r"""
set -e
G=/sys/fs/cgroup
echo +cpuset >$G/cgroup.subtree_control
mkdir -p $G/pod $G/system.slice/kubelet.service
echo 5-7 >$G/pod/cpuset.cpus
irq=4
echo 1 >/proc/irq/$irq/smp_affinity_list

state() {
    {
        cat /proc/[0-9]*/stat 2>/dev/null | awk 'int($9 / 67108864) % 2 { print "unmovable:" $1 }'
        grep -E '^(Name|Cpus_allowed_list):' /proc/[0-9]*/task/*/status 2>/dev/null || true
        grep . /proc/irq/*/smp_affinity_list
        grep . /sys/devices/virtual/workqueue/cpumask /sys/devices/virtual/workqueue/*/cpumask
    } >$1.state
}
try() {
    name=$1
    shift
    "$@" >$name.out 2>$name.err && echo 0 >$name.status || echo $? >$name.status
    state $name
}
# DIRECTORY: starts both ranks, which then wait for descriptors 3 and 4.
hold_ranks() {
    lab="hblab --hold --time-scale 10 --steps 5 --strength 3"
    mkfifo /tmp/$1.go0 /tmp/$1.go1 /tmp/$1.said0 /tmp/$1.said1
    RANK=0 $lab --scenario preempted-producer,victim=launch --cpus 1,2 --rank 0 \
        --device-load 1.02 --out $1/0 </tmp/$1.go0 >/tmp/$1.said0 &
    rank0=$!
    RANK=1 sh -c "echo \$\$ >$G/pod/cgroup.procs
        exec $lab --scenario sq-task --cpus 6,7 --rank 1 --out $1/1" </tmp/$1.go1 >/tmp/$1.said1 &
    rank1=$!
    exec 3>/tmp/$1.go0 5</tmp/$1.said0 4>/tmp/$1.go1 6</tmp/$1.said1
    read -r _ <&5
    read -r _ <&6
    service=$(basename "$(dirname "$(grep -slx kubelet /proc/[0-9]*/comm)")")
    echo $service >$G/system.slice/kubelet.service/cgroup.procs
    taskset -pc 2 $service >/dev/null
}

mkdir run next
hold_ranks run
# With a pause, or its CPU would do nothing else. Rank 0 has too little lead to hide it.
taskset -c 4 sh -c 'for _ in $(seq 300); do printf "%3000s" ""; sleep 0.01; done; sleep 99' \
    >/dev/ttyS0 3>&- 4>&- &
chatter=$!
# One after the other, as the emulator may have only two real CPUs.
hbtrace record -o run/trace.dat -- sh -c "echo >&3; cat <&5; kill $chatter; echo >&4; cat <&6"
# Fleeing from a stray kworker would cure a planted fault too, and spare its culprit the move.
hbtrace advise run --plan plan.json --device-cpus 0=0-3 --device-cpus 1=4-7 \
    --leave python3 --leave acl_thread >advice.txt

hold_ranks next
state first
try apply hbtrace bind plan.json --apply
try undo hbtrace bind plan.json --undo

move() { printf '{"kind": "%s", "name": "%s", "%s": %s, "cpus": "%s"}' "$@"; }
plan() {
    queues="$(move workqueue '*' tid null 0-1), $(move workqueue writeback tid null 0)"
    moves="$(move irq ttyS0 irq $irq 3), $queues, $(move process python3 tid $rank0 3-4)"
    printf '{"schema": 1, "host": {"name": "guest"}, "moves": [%s, %s]}' "$moves" "$(move "$@")"
}
plan thread ksoftirqd/2 tid "$(pidof ksoftirqd/2)" 0 >unmovable.json
plan irq timer irq 0 3 >refused.json
plan process python3 tid $rank1 4-5 >confined.json
for name in unmovable refused confined; do try $name hbtrace bind $name.json --apply; done

sleep 600 &
brief=$!
while [ "$(cat /proc/$brief/comm)" != sleep ]; do :; done
plan process sleep tid $brief 0 >exits.json
interfere="env LD_PRELOAD=/in/libinterfere.so"
try exits $interfere INTERFERE_AT=3 INTERFERE_WITH=$brief hbtrace bind exits.json --apply
try exits-undo hbtrace bind exits.json --undo
try killed $interfere INTERFERE_AT=2 hbtrace bind exits.json --apply
try killed-undo hbtrace bind exits.json --undo
plan process python3 tid $rank1 6 >shrunk.json
hbtrace bind shrunk.json --apply >/dev/null 2>&1
echo 5-6 >$G/pod/cpuset.cpus
try shrunk hbtrace bind shrunk.json --undo
echo 5-7 >$G/pod/cpuset.cpus
ls >files.txt

hostname localhost
sed s/guest/localhost/ exits.json >nameless.json
try nameless hbtrace bind nameless.json --apply

hbtrace bind plan.json --emit shell >bind.sh
hbtrace bind plan.json --emit systemd >systemd.txt
try script sh bind.sh
"""
IRQ = "/proc/irq/4/smp_affinity_list"
QUEUES = "/sys/devices/virtual/workqueue"


class Step:
    """One command's outcome, and every mask of the machine after it."""

    def __init__(self, directory, name):
        if name != "first":
            self.out, self.err = (
                (directory / f"{name}.{end}").read_text() for end in ("out", "err")
            )
            self.status = int((directory / f"{name}.status").read_text())
        self.masks, names, unmovable = {}, {}, set()
        for line in (directory / f"{name}.state").read_text().splitlines():
            path, _, value = line.partition(":")
            if path == "unmovable":
                unmovable.add(value)
            elif value.startswith("Name:"):
                names[path] = value.split(None, 1)[1]
            elif path not in names:
                self.masks[path] = value
            # The kernel moves its workers and rescuers itself, and lets nobody else.
            elif path.split("/")[4] not in unmovable and not names[path].startswith("kworker/"):
                self.masks[names[path], int(path.split("/")[4])] = value.split()[1]

    def cpus(self, name):
        return [cpus_of(cpus) for key, cpus in self.masks.items() if key[0] == name]


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    return in_guest(SCRIPT, tmp_path_factory.mktemp("guest"), "-i", BUILD / "libinterfere.so")


def changes(guest, name):
    first, step = Step(guest, "first"), Step(guest, name)
    assert len(step.cpus("acl_thread")) == 2 and len(first.masks.keys() & step.masks.keys()) > 30
    return {key: cpus for key, cpus in step.masks.items() if first.masks.get(key, cpus) != cpus}


def moves_of(guest):
    return {move["name"]: move for move in json.loads((guest / "plan.json").read_text())["moves"]}


def test_plan_moves_the_thread_the_service_and_the_irq(guest):
    moves, plan = moves_of(guest), json.loads((guest / "plan.json").read_text())
    job_cpus = {cpu for rank in plan["ranks"] for cpu in rank["cpus"]}
    kinds = {"dev14_sq_task": "thread", "kubelet": "process", "ttyS0": "irq"}
    assert {name: moves.get(name, {}).get("kind") for name in kinds} == kinds, plan
    assert not any(set(moves[name]["cpus"]) & job_cpus for name in kinds)
    assert set(moves["dev14_sq_task"]["cpus"]) <= {5, 6, 7}, "it must keep to its cpuset"
    assert not any(re.match("kworker|ksoftirqd|migration", name) for name in moves)
    assert "/kubelet.service.d/" in (guest / "systemd.txt").read_text()


@pytest.mark.parametrize("name", ["apply", "script"])
def test_restarted_job_gets_the_planned_masks(guest, name):
    step, moves = Step(guest, name), moves_of(guest)
    assert step.status == 0, step.err
    assert step.cpus("dev14_sq_task") == [set(moves["dev14_sq_task"]["cpus"])]
    assert step.cpus("kubelet") == [set(moves["kubelet"]["cpus"])]
    assert cpus_of(step.masks[IRQ]) == set(moves["ttyS0"]["cpus"])


@pytest.mark.parametrize("name", ["undo", "exits-undo", "killed-undo"])
def test_undo_gives_exactly_the_first_state(guest, name):
    assert Step(guest, name).status == 0 and changes(guest, name) == {}
    assert ".undo\n" not in (guest / "files.txt").read_text()


@pytest.mark.parametrize(
    "name, words",
    [
        ("unmovable", ["move 5", "ksoftirqd/2", "Nothing was changed"]),
        ("refused", ["IRQ 0 (timer)", "--leave irq:0", "put back"]),
        ("confined", ["was given CPUs 4-5, but has 5", "cpuset", "put back"]),
    ],
)
def test_failure_leaves_the_first_state(guest, name, words):
    step = Step(guest, name)
    assert step.status == 1 and all(word in step.err for word in words), step.err
    assert changes(guest, name) == {}


def test_thread_that_exits_in_mid_apply_stops_nothing(guest):
    step, changed = Step(guest, "exits"), changes(guest, "exits")
    assert step.status == 0 and "is gone" in step.out and "4 of 5" in step.out
    files = {IRQ: "3", f"{QUEUES}/cpumask": "03", f"{QUEUES}/writeback/cpumask": "01"}
    assert files.items() <= changed.items() and step.cpus("acl_thread").count({3, 4}) == 1


def test_kill_leaves_the_plan_half_applied(guest):
    step = Step(guest, "killed")
    assert step.status == 137 and {3, 4} in step.cpus("python3") and {2} in step.cpus("acl_thread")


def test_undo_ends_even_if_a_cpuset_has_lost_the_old_cpus(guest):
    step = Step(guest, "shrunk")
    assert step.status == 0 and "no longer has" in step.err and step.masks[IRQ] == "1"


def test_name_localhost_does_not_identify_a_host(guest):
    step = Step(guest, "nameless")
    assert step.status == 1 and "--this-host" in step.err and step.masks[IRQ] == "1"
