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


def read_until(stream, text):
    seen = ""
    while text not in seen:
        line = stream.readline()
        assert line, f"no {text!r} in: {seen}"
        seen += line


@contextlib.contextmanager
def recording(path, *arguments, prefix=()):
    """A recorder that has started tracing."""
    command = [*prefix, HBTRACE, "record", "-o", path, *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            read_until(process.stderr, "hbtrace: recording")
            time.sleep(0.05)
            yield process
        finally:
            process.kill()
