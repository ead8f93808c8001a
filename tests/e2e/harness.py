"""Where things are, and how to run them. HBTRACE_BUILD names the build directory under test."""

import functools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HBTRACE_BUILD", ROOT / "build")).resolve()
HBTRACE = BUILD / "hbtrace"
LAB = BUILD / "hblab"
TRACES = ROOT / "traces"
SAMPLES = Path(os.environ.get("HBTRACE_SAMPLES", ROOT.parent / "shared" / "samples"))

# `advise` speaks the locale's language, and so do the tools whose output the tests read.
os.environ["LC_ALL"] = "C.UTF-8"
os.environ.pop("LANGUAGE", None)
CACHE = BUILD / "CMakeCache.txt"
HAS_SANITIZERS = CACHE.exists() and "HB_SANITIZE:BOOL=ON" in CACHE.read_text()

# libtracefs and trace-cmd mount tracefs when they find none; keep that out of the host's mounts.
PRIVATE_MOUNTS = ["unshare", "-m"] if os.geteuid() == 0 else []


def skip_if_quick(what):
    """For a second pass over the tests, which only looks for faults in hbtrace's use of memory."""
    if os.environ.get("HBTRACE_QUICK"):
        pytest.skip(f"HBTRACE_QUICK leaves out {what}")


def run(*command, status=0, **options):
    """Runs a command and checks its exit status, unless status is None."""
    options.setdefault("timeout", 300)
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, errors="replace", **options
    )
    assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr, done.stderr
    assert status is None or done.returncode == status, f"{done.stdout}\n{done.stderr}"
    return done


def hbtrace(*arguments, **options):
    return run(HBTRACE, *arguments, **options)


def advise(*inputs):
    return json.loads(hbtrace("advise", "--json", *inputs).stdout)


@functools.cache
def succeeds_with_private_mounts(*command):
    if not PRIVATE_MOUNTS or not shutil.which("unshare"):
        return False
    return run(*PRIVATE_MOUNTS, *command, status=None).returncode == 0


def trace_cmd(*arguments, **options):
    if not HAS_TRACE_CMD:
        pytest.skip("needs trace-cmd 3.1")
    prefix = PRIVATE_MOUNTS if succeeds_with_private_mounts("true") else []
    return run(*prefix, "trace-cmd", *arguments, **options)


def may_trace():
    tracefs = "/sys/kernel/tracing"
    return succeeds_with_private_mounts(
        "sh", "-c", f"mount -t tracefs nodev {tracefs}; test -w {tracefs}/instances"
    )


def has_version(program, least):
    """Whether the program is there, and its (major, minor) version is new enough."""
    if not shutil.which(program):
        return False
    found = re.search(r"(\d+)\.(\d+)", run(program, "--version", status=None).stdout)
    return bool(found) and (int(found[1]), int(found[2])) >= least


# Older ones know no version 7, and complain of newer kernels' events.
HAS_TRACE_CMD = has_version("trace-cmd", (3, 1))

needs_tracefs = pytest.mark.skipif(not may_trace(), reason="needs root and tracefs")
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason=f"no public samples in {SAMPLES}")
needs_trace_cmd = pytest.mark.skipif(not HAS_TRACE_CMD, reason="needs trace-cmd 3.1")


def in_guest(script, out, *options):
    """Returns out, which has what the script left. Skips where there can be no guest."""
    skip_if_quick("guests")
    command = [ROOT / "scripts" / "guest", "-o", out, *options, "-"]
    environment = os.environ | {"HBTRACE_BUILD": str(BUILD)}
    done = run(*command, input=script, status=None, env=environment, timeout=400)
    if done.returncode == 77:
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stdout + done.stderr
    return out


def thread_times(trace, *options):
    return json.loads(run(BUILD / "thread-times", trace, *options).stdout)


def stats(trace, *options):
    return json.loads(hbtrace("stats", "--json", trace, *options).stdout)


def preloading(library, **settings):
    """An environment in which hbtrace gets one of the libraries of tests/tools."""
    preload = {"LD_PRELOAD": BUILD / f"lib{library}.so"}
    return os.environ | {name: str(value) for name, value in (preload | settings).items()}


STRANGER = 4343
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give files away")


def strangers_link(path, target):
    path.symlink_to(target)
    os.lchown(path, STRANGER, STRANGER)
