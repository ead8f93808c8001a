"""hbtrace record on a whole machine that the test may change: a QEMU guest, booted once."""

import os
import re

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

umount $T
echo 2 >/proc/sys/kernel/kptr_restrict
hbtrace record -o unmounted.dat --cpu 4-6 -- sh -c '
    echo 0 >/sys/devices/system/cpu/cpu6/online; sleep 0.2' 2>unmounted.txt
cat /proc/mounts >mounts.txt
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
    assert "not online, so not recorded: CPU 5" in messages
    assert "kptr_restrict" in messages
    cpus = re.findall(r" \[(\d+)\] .*\d: ", report(guest / "unmounted.dat", "-N"))
    assert "006" in cpus and set(cpus) <= {"004", "006"}
