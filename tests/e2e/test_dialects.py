"""One job as the kernel, trace-cmd and perf print it. scripts/make-dialects says what it does."""

import functools
import re
import subprocess

import pytest
from harness import (
    BUILD,
    PRIVATE_MOUNTS,
    ROOT,
    needs_trace_cmd,
    needs_tracefs,
    run,
    stats,
    thread_times,
    trace_cmd,
)

DIALECTS = ROOT / "tests/dialects"
AWKWARD_NAMES = ["VLLM::Worker_TP", "two\nlines", "x-1 [002] 1.5:", "a:1 [120] S ==>"]
KERNEL = ["kernel", "kernel-tgid", "kernel-no-flags", "kernel-pipe", "kernel-latency"]
PERF = ["perf-ns", "perf-stacks", "perf-symbol"]
STATES = ["running_ns", "runnable_ns", "sleeping_ns"]


def path_of(name):
    return DIALECTS / f"{name}.txt.zst"


@functools.cache
def text_of(name):
    return subprocess.check_output(["zstd", "-dc", path_of(name)], text=True)


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    path = tmp_path_factory.mktemp("dialects") / "trace.dat"
    run("zstd", "-d", DIALECTS / "trace.dat.zst", "-o", path)
    return path


def by_name(rows):
    return {row["name"]: row for row in rows}


def notes(path):
    threads = by_name(thread_times(path, "--notes"))
    return {name: [tuple(note[1:]) for note in row["notes"]] for name, row in threads.items()}


def figures(path, keys=(*STATES, "switches", "preemptions", "migrations", "interrupt_ns")):
    return {row["tid"]: [row[key] for key in keys] for row in stats(path)["threads"]}


@pytest.mark.parametrize("name", KERNEL + PERF)
def test_counts_and_names(name):
    report = stats(path_of(name))
    for event in ["sched_switch", "sched_waking", "softirq_entry", "task_rename"]:
        assert report["events"][event] == len(re.findall(f"[ :]{event}: ", text_of(name)))
    assert report["events"]["sys_enter_futex"] == report["events"]["sys_exit_futex"] > 0
    assert set(AWKWARD_NAMES) <= by_name(report["threads"]).keys()
    assert not [warning for warning in report["warnings"] if "damaged" in warning]


@pytest.mark.parametrize("name", KERNEL[1:-1])
def test_one_buffer_gives_one_result(name):
    assert figures(path_of(name)) == figures(path_of("kernel"))


@pytest.mark.parametrize("name", ["kernel-latency", *KERNEL[:1], *PERF])
def test_threads_switch_as_in_the_binary_trace(binary, name):
    """The three recorders start and stop at different times, but all saw the whole of these."""
    ours, theirs = (by_name(stats(path)["threads"]) for path in (path_of(name), binary))
    for thread in [*AWKWARD_NAMES, "usleep", "ping-pong", "acl_thread"]:
        for key in ["tid", "switches", "preemptions", "waits"]:
            assert ours[thread][key] == theirs[thread][key], (thread, key)
    assert ours["usleep"]["sleeping_ns"] == pytest.approx(theirs["usleep"]["sleeping_ns"], rel=0.02)


@pytest.mark.parametrize("name", ["kernel-tgid", "perf-ns"])
def test_process_ids(name):
    threads = by_name(stats(path_of(name))["threads"])
    assert threads["acl_thread"]["pid"] == threads["ping-pong"]["tid"]


@pytest.mark.parametrize("name", [None, *KERNEL, "perf-stacks"])
def test_stalls_futexes_and_stacks(binary, name):
    found = notes(path_of(name) if name else binary)
    assert ("timer", "do_nanosleep") in found["usleep"]
    assert ("poll", "do_sys_poll") in found["two\nlines"]
    assert ("poll", "pipe_read") in found["acl_thread"] + found["ping-pong"]
    assert {("futex", ""), ("futex", "futex_wait_queue")} <= set(found["ping-pong"])
    nr_stalls = text_of("kernel").count("mm_vmscan_memcg_reclaim_begin")
    assert found["dd"].count(("stall", "cgroup reclaim")) == nr_stalls > 0
    assert found["dd"].count(("stall end", "")) == nr_stalls
    assert ("memory", "mem_cgroup_handle_over_high") in found["dd"]
    assert any(("work", "vmpressure_work_fn") in thread for thread in found.values())


def test_perf_in_a_pid_namespace():
    """perf is process 1 there, and starts ping-pong, which starts a thread."""
    threads = by_name(stats(path_of("perf-container"))["threads"])
    for ns_tid, name in enumerate(["perf", "ping-pong", "acl_thread"], 1):
        tid = re.findall(rf"prev_comm={name} prev_pid=(\d+)", text_of("perf-container"))[-1]
        assert (threads[name]["tid"], threads[name]["ns_tid"]) == (int(tid), ns_tid)


@needs_trace_cmd
@pytest.mark.parametrize("options", ["", "-N", "-R", "-l", "--ts-diff"])
def test_trace_cmd_report(tmp_path, binary, options):
    text = tmp_path / "report.txt"
    text.write_text(trace_cmd("report", "-t", *options.split(), binary).stdout)
    assert stats(text)["events"] == stats(binary)["events"] and stats(text)["warnings"] == []
    assert figures(text) == figures(binary)
    # -N prints only eight frames of a stack, and -R none.
    if options not in ("-N", "-R"):
        assert notes(text) == notes(binary)


@needs_trace_cmd
def test_trace_cmd_report_of_two_files(tmp_path, binary):
    """Each line then starts with a file's name, and here each event comes twice."""
    copy, text = tmp_path / "copy.dat", tmp_path / "report.txt"
    copy.write_bytes(binary.read_bytes())
    text.write_text(trace_cmd("report", "-t", "-i", binary, "-i", copy).stdout)
    assert figures(text) == figures(binary)


LIVE = """
mount -t tracefs nodev /sys/kernel/tracing
I=/sys/kernel/tracing/instances/test-dialects-$$
mkdir $I
trap "rmdir $I" EXIT
test -e $I/options/fields || exit 77
echo mono_raw >$I/trace_clock
echo sched:sched_switch sched:sched_waking sched:sched_migrate_task task: irq: >$I/set_event
"$0" 50
echo 0 >$I/tracing_on
cat $I/trace >plain.txt
echo 1 >$I/options/fields
cat $I/trace >fields.txt
"""


@needs_tracefs
def test_the_kernels_option_fields(tmp_path):
    command = [*PRIVATE_MOUNTS, "sh", "-ec", LIVE, BUILD / "ping-pong"]
    done = run(*command, cwd=tmp_path, status=None)
    if done.returncode == 77:
        pytest.skip("needs Linux 6.4")
    assert done.returncode == 0, done.stderr
    assert "prev_pid=0x" in (tmp_path / "fields.txt").read_text(errors="replace")
    assert figures(tmp_path / "fields.txt") == figures(tmp_path / "plain.txt")
