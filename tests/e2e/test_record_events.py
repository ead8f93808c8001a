"""Which events hbtrace record takes. trace-cmd is the independent reader."""

import json
import os
import re
import subprocess
import sys

import pytest
from harness import HBTRACE, hbtrace, needs_trace_cmd, needs_tracefs
from recorder import (
    LAST_CPU,
    instance_file,
    instances_of,
    needs_host_ids,
    recorder_of,
    recording,
    report,
    snapshot_of,
)

pytestmark = [needs_tracefs, needs_trace_cmd, needs_host_ids]

# Blocks in three known places, and says how often the kernel counted it blocking.
BLOCKER = """
import json, os, resource, select, threading, time
now = lambda: time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
blocks = lambda: resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
lock = threading.Lock()
lock.acquire()
from_ns, before = now(), blocks()
time.sleep(0.02)
select.select([], [], [], 0.02)
lock.acquire(timeout=0.02)
print(json.dumps([os.getpid(), from_ns, blocks() - before, now()]))
"""


def record_blocker(tmp_path, *options):
    path = tmp_path / "trace.dat"
    command = ["taskset", "-c", LAST_CPU, sys.executable, "-c", BLOCKER]
    done = hbtrace("record", "-o", path, *options, "--", *command, cwd=tmp_path)
    return path, json.loads(done.stdout)


def event_names(path):
    return set(re.findall(r"^name: (\w+)$", report(path, "--events"), re.MULTILINE))


def test_memory_stalls_come_by_default_and_costly_events_do_not(tmp_path):
    path, _ = record_blocker(tmp_path)
    names = event_names(path)
    assert {"mm_vmscan_direct_reclaim_begin", "mm_vmscan_direct_reclaim_end"} <= names
    assert not {"sys_enter_futex", "kernel_stack"} & names
    assert not snapshot_of(path)["has_futexes"] and not snapshot_of(path)["has_stacks"]


def test_futex_calls_of_a_lock_that_times_out(tmp_path):
    path, (pid, *_) = record_blocker(tmp_path, "--futex")
    text = report(path, "-R")
    assert re.search(rf"-{pid} .* sys_enter_futex: .* uaddr=", text)
    assert re.search(rf"-{pid} .* sys_exit_futex: .* ret=(-110|0xffffffffffffff92)", text)
    assert snapshot_of(path)["has_futexes"]


def test_each_block_has_a_named_stack_and_no_other_symbol_leaves_the_host(tmp_path):
    path, (pid, from_ns, nr_blocks, to_ns) = record_blocker(tmp_path, "--stacks", "--cpu", LAST_CPU)
    text = report(path, "-t")
    pattern = rf"-{pid} .* (\d+)\.(\d{{9}}): kernel_stack: .*\n((?:=> .*\n)+)"
    stacks = [f for s, ns, f in re.findall(pattern, text) if from_ns < int(s + ns) < to_ns]
    assert len(stacks) == nr_blocks
    for function in ["nanosleep", "do_select", "futex"]:
        assert any(function in frames for frames in stacks)
    assert not re.search(r"^=> (0x)?[0-9a-f]{8,}", text, re.MULTILINE)

    used = set(re.findall(r"(?:^=> |: function )(\S+)", text, re.MULTILINE))
    saved = set(re.findall(r"^[0-9a-f]{8,} (\S+)", report(path, "-f"), re.MULTILINE))
    assert saved - {"unknown"} == used - {"unknown"}
    assert snapshot_of(path)["has_stacks"]


@pytest.mark.parametrize(
    "options, present, absent",
    [
        ("--futex 1", {"sys_enter_futex", "sched_switch", "softirq_entry"}, set()),
        ("--futex=1 --irq 0", {"sys_exit_futex", "sched_switch"}, {"softirq_entry", "ipi_entry"}),
        ("--futex 0 --sched 1 --irq 0", {"sched_waking"}, {"sys_enter_futex", "local_timer_entry"}),
        ("--sched 0 --backend trace-cmd", {"irq_handler_entry"}, {"sched_switch", "task_newtask"}),
    ],
)
def test_the_vendors_switches(tmp_path, options, present, absent):
    path = tmp_path / "named.dat"
    hbtrace("record", *options.split(), "--record_time", "0.05", "--output", path)
    names = event_names(path)
    assert present <= names and not absent & names


@pytest.mark.parametrize(
    "options, announced",
    [
        ("--backend auto", "for 30.0 s"),
        ("--futex 1", "for 30.0 s"),
        ("--futex", "until Ctrl-C"),
        ("--record_time -1", "until Ctrl-C"),
        ("--record_time 7 --duration 30", "for 7.00 s"),
        ("--irq 1 -- sleep 5", "until the command ends"),
    ],
)
def test_the_vendors_duration(tmp_path, options, announced):
    command = [HBTRACE, "record", *options.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        line = next(line for line in process.stderr if "hbtrace: recording" in line)
        process.terminate()
        process.communicate()
    assert line.endswith(f" {announced}\n")


def test_the_vendors_buffer_size(tmp_path):
    with recording(tmp_path / "trace.dat", "--bf_size", "3000") as process:
        [name] = instances_of(recorder_of(process))
        assert 3000 <= int(instance_file(name, "buffer_size_kb")) <= 3064
        process.terminate()
        process.communicate()


def test_nspid_writes_the_vendors_map(tmp_path):
    job = "import os, time; time.sleep(0.3); print(os.readlink('/proc/self'))"
    command = ["unshare", "-pf", sys.executable, "-c", job]
    pid = hbtrace("record", "--NSpid", "--", *command, cwd=tmp_path).stdout.strip()
    mapping = json.loads((tmp_path / "pid_mapping.json").read_text())
    assert (mapping[pid]["NSpid"], mapping[pid]["Tgid"]) == ("1", pid)
    assert mapping[mapping[pid]["PPid"]]["name"] == "unshare"
    assert mapping[str(os.getpid())]["NSpid"] == ""
