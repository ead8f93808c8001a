"""hbtrace record on a whole machine that the test may change: a QEMU guest, booted once."""

import os
import re
from itertools import pairwise

import pytest
from harness import in_guest, needs_trace_cmd
from recorder import report, snapshot_of

SCRIPT = r"""
set -e
T=/sys/kernel/tracing
G=/sys/fs/cgroup
kernel_state() {
    cat $T/trace_options $T/trace_clock $T/tracing_on $T/set_event $T/tracing_cpumask
    # The size that the next user of the top-level buffer gets, in MiB.
    sed 's/.*expanded: //; s/)//' $T/buffer_total_size_kb | awk '{ print int($1 / 1024) }'
    cat /proc/mounts
    ls $T/instances
}

echo 0 >/sys/devices/system/cpu/cpu5/online
irq=$(awk -F: '/ttyS1/ { print $1 + 0 }' /proc/interrupts)
echo 2-3 >/proc/irq/$irq/smp_affinity_list
echo '+cpu +cpuset' >$G/cgroup.subtree_control
mkdir -p $G/pod/job
echo '10000 50000' >$G/pod/cpu.max
echo 6-7 >$G/pod/cpuset.cpus

# What a new instance would inherit, and an instance that is somebody else's.
echo 0 >$T/options/overwrite
echo 1 >$T/options/stacktrace
mkdir $T/instances/hbtrace-of-mine

kernel_state >before.txt
cat $G/pod/cpu.stat >stat-before.txt
hbtrace record -o job.dat -- sh -c "
    cat $T/instances/hbtrace-[0-9]*/options/overwrite >overwrite.txt
    echo \$\$ >$G/pod/job/cgroup.procs
    timeout 1 sh -c 'while :; do :; done' || true"
cat $G/pod/cpu.stat >stat-after.txt
kernel_state >after.txt

mkdir $G/recorder
sh -c "echo \$\$ >$G/recorder/cgroup.procs; exec /usr/local/bin/unshare -Cm sh -ec '
    umount $G; mount -t cgroup2 none $G; hbtrace record -o /tmp/ns.dat -d 0.1'" 2>cgroupns.txt

# CPU 5 is new to the recorder, and CPU 4 goes and comes back. Each then runs a marked process.
hbtrace record -o changes.dat -- sh -ec '
    cpus=/sys/devices/system/cpu
    echo 0 >$cpus/cpu4/online; echo 1 >$cpus/cpu5/online; echo 1 >$cpus/cpu4/online
    for cpu in 4 5; do taskset -c $cpu sh -c "printf on-cpu-$cpu >/proc/self/comm"; done
    date -s @$(($(date +%s) - 86400)) >/dev/null
    printf after-the-step >/proc/self/comm' 2>changes.txt
echo 0 >/sys/devices/system/cpu/cpu5/online

hbtrace record -o late.dat --cpu 4-5 --buffer-kb 1024 -- sh -ec '
    echo 1 >/sys/devices/system/cpu/cpu5/online
    cat $0/instances/hbtrace-[0-9]*/per_cpu/cpu5/buffer_size_kb >late.txt
    for cpu in 3 5; do taskset -c $cpu sh -c "printf on-cpu-$cpu >/proc/self/comm"; done' $T
echo 0 >/sys/devices/system/cpu/cpu5/online

umount $T
echo 2 >/proc/sys/kernel/kptr_restrict
hbtrace record -o unmounted.dat --cpu 4-6 -- sh -c '
    echo 0 >/sys/devices/system/cpu/cpu6/online; sleep 0.2' 2>unmounted.txt
cat /proc/mounts >mounts.txt
"""

LARGE_SCRIPT = r"""
set -e
T=/sys/kernel/tracing
buffers='cat $0/instances/hbtrace-*/per_cpu/cpu*/buffer_size_kb'
mark='for cpu in $(seq 0 $(($(nproc) - 1))); do
    taskset -c $cpu sh -c "printf on-cpu-$cpu >/proc/self/comm"; done'
ulimit -Sn 32
ask='kill -USR1 $HBTRACE_PID'
hbtrace record -o all.dat --last 600 -- sh -ec "$buffers >all.txt; $mark; $ask" $T
hbtrace record -o one.dat --cpu 63 -- sh -c "$buffers >one.txt" $T
ls $T/instances >instances.txt
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """The directory of what SCRIPT left."""
    return in_guest(SCRIPT, tmp_path_factory.mktemp("guest"), "-k", "isolcpus=3", "-p", "unshare")


def test_topology_is_the_guests(guest):
    snapshot = snapshot_of(guest / "job.dat")
    cpus = snapshot["cpus"]
    assert snapshot["recorded_cpus"] == "0-4,6-7"
    assert [(row["cpu"], row["node"], row["package"], row["core"]) for row in cpus] == [
        (cpu, cpu // 4, cpu // 4, cpu % 4) for cpu in range(8) if cpu != 5
    ]
    assert [row["cpu"] for row in cpus if row["is_isolated"]] == [3]
    [serial] = [row for row in snapshot["irqs"] if row["name"] == "ttyS1"]
    assert serial["cpus"] == "2-3"
    assert snapshot["missing_events"] == []


def test_kernel_threads_are_marked(guest):
    threads = {row["name"]: row for row in snapshot_of(guest / "job.dat")["threads"]}
    assert threads["migration/2"]["is_unmovable"] and threads["migration/2"]["cpus"] == "2"
    assert threads["migration/2"]["policy"] == os.SCHED_FIFO
    assert threads["kswapd0"]["is_kernel"] and not threads["kswapd0"]["is_unmovable"]


def test_the_quota_of_a_parent_group_is_found(guest):
    def nr_throttled(name):
        return int(re.findall(r"nr_throttled (\d+)", (guest / name).read_text())[0])

    groups = {row["path"]: row for row in snapshot_of(guest / "job.dat")["cgroups"]}
    pod = groups["/pod"]
    assert (groups["/pod/job"]["cpus"], groups["/pod/job"]["quota_ns"]) == ("6-7", None)
    assert (pod["quota_ns"], pod["period_ns"]) == (10_000_000, 50_000_000)
    assert nr_throttled("stat-before.txt") <= pod["nr_throttled_before"]
    assert pod["nr_throttled_before"] < pod["nr_throttled_after"] <= nr_throttled("stat-after.txt")
    assert pod["throttled_before_ns"] < pod["throttled_after_ns"]


def test_threads_have_their_cpusets(guest):
    threads = snapshot_of(guest / "job.dat")["threads"]
    assert {row["cpuset"] for row in threads if row["cgroup"] == "/pod/job"} == {"6-7"}


def test_a_private_cgroup_namespace_warns_once(guest):
    assert (guest / "cgroupns.txt").read_text().count("--cgroupns=host") == 1


def test_the_kernel_is_left_as_found(guest):
    assert "hbtrace-of-mine" in (guest / "before.txt").read_text()
    assert (guest / "after.txt").read_text() == (guest / "before.txt").read_text()
    assert "tracefs" not in (guest / "mounts.txt").read_text()


@needs_trace_cmd
def test_top_level_options_do_not_leak_in(guest):
    assert (guest / "overwrite.txt").read_text() == "1\n"
    text = report(guest / "job.dat")
    assert "UNKNOWN" not in text and "kernel_stack" not in text
    assert re.search(r"workqueue_execute_start: .* function [a-z_]+$", text, re.M)


@needs_trace_cmd
def test_offline_cpus_and_hidden_symbols_only_warn(guest):
    messages = (guest / "unmounted.txt").read_text()
    assert "not online, so not recorded unless that changes: CPU 5" in messages
    assert "kptr_restrict" in messages
    cpus = re.findall(r" \[(\d+)\] .*\d: ", report(guest / "unmounted.dat", "-N"))
    assert "006" in cpus and set(cpus) <= {"004", "006"}


def marked_cpus(path):
    marks = re.findall(r" \[(\d+)\] .*newcomm=on-cpu-(\d+)", report(path, "-N"))
    assert all(int(seen) == int(meant) for seen, meant in marks)
    return sorted(int(seen) for seen, _ in marks)


@needs_trace_cmd
def test_cpus_that_come_online_are_recorded(guest):
    snapshot = snapshot_of(guest / "changes.dat")
    assert marked_cpus(guest / "changes.dat") == [4, 5]
    assert snapshot["recorded_cpus"] == "0-7"
    assert [(row["cpu"], row["node"]) for row in snapshot["cpus"]] == [
        (n, n // 4) for n in range(8)
    ]
    assert "none lost" in (guest / "changes.txt").read_text()


@needs_trace_cmd
def test_a_chosen_cpu_that_comes_late_has_a_whole_buffer(guest):
    assert int((guest / "late.txt").read_text()) >= 1024
    assert marked_cpus(guest / "late.dat") == [5]


@needs_trace_cmd
def test_a_clock_step_shows_in_the_pairs_and_not_in_the_events(guest):
    snapshot = snapshot_of(guest / "changes.dat")
    offsets_ns = [pair["realtime_ns"] - pair["raw_ns"] for pair in snapshot["clock_pairs"]]
    steps_h = [round((after - before) / 3600e9) for before, after in pairwise(offsets_ns)]
    assert [step for step in steps_h if step] == [-24]
    text = report(guest / "changes.dat", "-N", "-t")
    renames = re.findall(r"(\d+)\.(\d{9}): task_rename.*newcomm=(\S+)", text)
    times_ns = {name: int(s + ns) for s, ns, name in renames}
    # Only the job's own: tracing is on a moment before start_ns, so others may come earlier.
    assert snapshot["start_ns"] < times_ns["on-cpu-5"] < times_ns["after-the-step"]
    assert times_ns["after-the-step"] < snapshot["stop_ns"]


@needs_trace_cmd
@pytest.mark.skipif(
    "HBTRACE_GUEST_CPUS" not in os.environ, reason="slow; set HBTRACE_GUEST_CPUS to 64 or more"
)
def test_a_large_machine(tmp_path):
    nr_cpus = int(os.environ["HBTRACE_GUEST_CPUS"])
    # So many emulated CPUs on so few real ones look stalled to the kernel.
    patience = "softlockup_panic=0 rcupdate.rcu_cpu_stall_suppress=1"
    in_guest(LARGE_SCRIPT, tmp_path, "-c", nr_cpus, "-m", 1024, "-k", patience, "-t", 390)

    def buffers_kb(name):
        return sorted(map(int, (tmp_path / name).read_text().split()))

    assert marked_cpus(tmp_path / "all.1.dat") == list(range(nr_cpus))
    assert marked_cpus(tmp_path / "all.dat") == list(range(nr_cpus))
    assert len(buffers_kb("all.txt")) == nr_cpus and sum(buffers_kb("all.txt")) < 1 << 20
    *others, recorded = buffers_kb("one.txt")
    assert max(others) <= 8 and recorded >= 8192
    assert (tmp_path / "instances.txt").read_text() == ""
