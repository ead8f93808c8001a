"""Which events hbtrace record takes. trace-cmd is the independent reader."""

import json
import re
import sys

from harness import hbtrace, needs_trace_cmd, needs_tracefs
from test_record import LAST_CPU, needs_host_ids, report, snapshot_of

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
