"""Runs hbtrace record, and reads back its file and the kernel's state by other means."""

import contextlib
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    HAS_TRACE_CMD,
    HBTRACE,
    PRIVATE_MOUNTS,
    run,
    trace_cmd,
)

TRACEFS = "/sys/kernel/tracing"
MOUNT_TRACEFS = f"mountpoint -q {TRACEFS} || mount -t tracefs nodev {TRACEFS}"
LAST_CPU = max(os.sched_getaffinity(0))
HAS_HOST_IDS = os.readlink("/proc/self/ns/pid") == "pid:[4026531836]"
needs_host_ids = pytest.mark.skipif(not HAS_HOST_IDS, reason="needs the host's PID namespace")

# Two context switches a round, as fast as they go.
PING_PONG = """
import os
def play(rounds):
    (ping_r, ping_w), (pong_r, pong_w) = os.pipe(), os.pipe()
    if os.fork() == 0:
        for _ in range(rounds):
            os.write(pong_w, os.read(ping_r, 1))
        os._exit(0)
    for _ in range(rounds):
        os.write(ping_w, b"x")
        os.read(pong_r, 1)
    os.wait()
    for fd in (ping_r, ping_w, pong_r, pong_w):
        os.close(fd)
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
"""


def snapshot_of(path):
    data = Path(path).read_bytes()
    footer = re.search(rb"hbtrace-snapshot 0001 (\d{16})\n\Z", data)
    assert footer, f"{path} has no trailer"
    return json.loads(data[footer.start() - int(footer[1]) : footer.start()])


def report(path, *options):
    done = trace_cmd("report", *options, path)
    assert done.stderr == ""
    # Some kernels print their reclaim events in a way that trace-cmd 3.1 cannot follow.
    assert not re.findall(r" (?!mm_vmscan_)\w+: +\[FAILED TO PARSE.*", done.stdout)
    return done.stdout


def in_private_mounts(script, *arguments, **options):
    return run(*PRIVATE_MOUNTS, "sh", "-ec", script, "sh", *arguments, **options)


def instances_of(pid):
    names = in_private_mounts(f"{MOUNT_TRACEFS}; ls {TRACEFS}/instances").stdout.split()
    return [name for name in names if name.startswith(f"hbtrace-{pid}-")]


def instance_file(name, file):
    script = f"{MOUNT_TRACEFS}; cat {TRACEFS}/instances/{name}/{file}"
    return in_private_mounts(script, status=None).stdout


def assert_whole(path):
    """The file is complete, nothing else is beside it, and the kernel is as it was."""
    assert list(path.parent.iterdir()) == [path]
    pid = snapshot_of(path)["recorder_pid"]
    assert pid is None or instances_of(pid) == []
    if HAS_TRACE_CMD:
        assert "sched_switch" in report(path)


def children_of(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as file:
        return set(map(int, file.read().split()))


def recorder_of(process):
    """The pid of the process that records for the hbtrace that was started."""
    children = children_of(process.pid)
    [pid] = [pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "hb-recorder\n"]
    return pid


def open_files_of(pid):
    """Its links in /proc/PID/fd, and their targets. Those that close meanwhile are left out."""
    files = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            files[link] = os.readlink(link)
    return files


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_waiting(pid):
    """Asleep, with every signal taken."""
    status = Path(f"/proc/{pid}/status").read_text()
    return "State:\tS" in status and not re.search(r"Pnd:\t0*[1-9a-f]", status)


def read_until(stream, text):
    seen = ""
    while text not in seen:
        line = stream.readline()
        assert line, f"no {text!r} in: {seen}"
        seen += line
    return seen


@contextlib.contextmanager
def recording(path, *arguments, prefix=(), **options):
    """A recorder that has started tracing."""
    command = [*prefix, HBTRACE, "record", "-o", path, *arguments]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes, **options) as process:
        try:
            read_until(process.stderr, "hbtrace: recording")
            time.sleep(0.05)
            yield process
        finally:
            process.kill()
