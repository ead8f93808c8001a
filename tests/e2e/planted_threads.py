"""Threads that work in bursts, planted in both a trace and a profile.

Each op is named after the host tid that ran it, so a timeline shows whether it was matched rightly.
"""

import json
import random

from harness import hbtrace

LENGTH_US = 200_000
NAME = "ran on {}"


def bursts(seed, length=LENGTH_US):
    """Irregular (start, end) pairs that fill about a third of the time."""
    rng, result, at = random.Random(seed), [], 0
    while (at := at + rng.randint(500, 3000)) < length - 2000:
        result.append((at, at := at + rng.randint(300, 1500)))
    return result


def plant_runs(trace, cpu, host_tid, runs, name="python3"):
    for start, end in runs:
        trace.run(start, cpu, (name, host_tid))
        trace.sleep(end, cpu, (name, host_tid))


def plant_ops(profile, tid, host_tid, runs):
    """Ops that fill each run but for 5 us at either end, with some edges in between."""
    for start, end in runs:
        middle = (start + end) // 2
        profile.op(start + 5, middle - 5, NAME.format(host_tid), tid)
        profile.op(middle + 5, end - 5, NAME.format(host_tid), tid)


def plant_job(trace, profile, host_tids, first_cpu=0):
    """host_tids maps the profile's ids to the host's. Each thread has a CPU to itself."""
    for cpu, (tid, host_tid) in enumerate(host_tids.items(), first_cpu):
        plant_runs(trace, cpu, host_tid, bursts(host_tid))
        plant_ops(profile, tid, host_tid, bursts(host_tid))


def rows_of(host_tids):
    """What `hbtrace record` saves of a process, whose main thread comes first."""
    ns_pid, pid = next(iter(host_tids.items()))
    return [
        {"tid": tid, "pid": pid, "ns_tid": ns_tid, "ns_pid": ns_pid}
        for ns_tid, tid in host_tids.items()
    ]


def drawn_ops(tmp_path, *inputs):
    """Returns the planted ops of the merged timeline, and the warnings."""
    out = tmp_path / "merged.json"
    stderr = hbtrace("convert", *inputs, "-o", out).stderr
    document = json.loads(out.read_text())
    out.unlink()
    events = document["traceEvents"] if isinstance(document, dict) else document
    ops = [event for event in events if event.get("name", "").startswith(NAME.format(""))]
    assert ops
    return ops, [line for line in stderr.splitlines() if "warning" in line and "Free" not in line]


def matched(tmp_path, *inputs):
    """Returns the host tids whose ops are drawn on them, and the warnings.

    Fails if an op is drawn on another thread. An unmatched lane has an id that no thread can have.
    """
    ops, warnings = drawn_ops(tmp_path, *inputs)
    places = {(int(op["name"].split()[-1]), op["tid"]) for op in ops}
    assert all(drawn == true or drawn > 1 << 22 for true, drawn in places), places
    return {true for true, drawn in places if drawn == true}, warnings
