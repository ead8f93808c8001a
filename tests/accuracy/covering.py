"""Writes small torch_npu profiles that span a trace of make-trace, so that advise keeps all of it.

Each op and launch lies in a run of its thread, as advise requires of a profile that it believes.
"""

import json
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Run = list[int]  # its start and end, in nanoseconds

WALL_OFFSET_NS = 1_784_095_010_000_000_000
CONTAINER_PID = 70
PERIOD_NS = 3_000_000
MAX_BUBBLES = 4000


def turns(rank: dict[str, Any], period_ns: int) -> Iterator[tuple[Run, Run]]:
    """A run of the main thread and a later one of the launch thread, about once a period."""
    launches = rank["launch"]["runs_ns"]
    earliest_ns = 0
    for main in rank["main"]["runs_ns"]:
        at = bisect_left(launches, [main[1]])
        if main[0] >= earliest_ns and at < len(launches):
            yield main, launches[at]
            earliest_ns = max(main[0] + period_ns, launches[at][1] + period_ns // 3)


def events(pairs: list[tuple[Run, Run]], pid: int, tid: int, device: int) -> Iterator[object]:
    cann, hardware = pid << 10 | 7 << 5 | 31, pid << 10 | 13 << 5 | device

    def span(lane: int, thread: int, run: Run, inset_ns: int, name: str, **rest: object) -> object:
        start_ns, end_ns = run[0] + inset_ns, run[1] - inset_ns
        stamp = "{}.{:03}".format(*divmod(WALL_OFFSET_NS + start_ns, 1000))
        times = {"ts": stamp, "dur": (end_ns - start_ns) / 1000}
        return {"ph": "X", "name": name, "pid": lane, "tid": thread, **times, **rest}

    for lane, name in (pid, "Python"), (cann, "CANN"), (hardware, "Ascend Hardware"):
        yield {"ph": "M", "name": "process_name", "pid": lane, "tid": 0, "args": {"name": name}}
    for number, (main, launch) in enumerate(pairs, 1):
        queued, launched = {"correlation_id": number}, {"connection_id": number}
        # The device idles from the start of the next op until that is launched.
        end_ns = pairs[number][0][0] if number < len(pairs) else launch[1] + 1000
        task = {"Task Type": "AI_CORE", **launched}
        yield span(pid, pid, main, 1000, "aten::mm", cat="cpu_op")
        yield span(pid, pid, main, 5000, "Enqueue", cat="enqueue", args=queued)
        yield span(pid, tid, launch, 1000, "Dequeue@aclnnMm", cat="dequeue", args=queued)
        yield span(cann, tid, launch, 5000, "Node@launch", args=launched)
        yield span(hardware, 2, [launch[1], end_ns], 0, "aclnnMm", args=task)


def covering_profile(
    directory: Path,
    planted: dict[str, Any],
    nr_ranks: int,
    in_container: bool = False,
    late_ns: int = 0,
) -> list[Path]:
    """Returns each rank's directory. planted is what make-trace printed: a rank for 40 CPUs.

    There is a bubble every 3 ms, or 4,000 in all if that is fewer. With in_container, the threads
    have ids that the trace does not know. late_ns is the error of the profiles' clock.
    """
    if nr_ranks > len(planted["ranks"]):
        raise ValueError(f"the trace has {len(planted['ranks'])} ranks, and not {nr_ranks}")
    period_ns = max(PERIOD_NS, (planted["end_ns"] - planted["start_ns"]) // MAX_BUBBLES)
    roots = []
    for number, rank in enumerate(planted["ranks"][:nr_ranks]):
        pid, tid = rank["main"]["tid"], rank["launch"]["tid"]
        if in_container:
            pid, tid = CONTAINER_PID + 2 * number, CONTAINER_PID + 2 * number + 1
        raw_ns = planted["start_ns"] + late_ns
        files = {
            "ASCEND_PROFILER_OUTPUT/trace_view.json": list(
                events(list(turns(rank, period_ns)), pid, tid, number)
            ),
            f"profiler_info_{number}.json": {"rank_id": number},
            "PROF_1/host/start_info": {
                "collectionTimeBegin": str((WALL_OFFSET_NS + planted["start_ns"]) // 1000),
                "clockMonotonicRaw": str(raw_ns),
            },
        }
        roots.append(directory / f"node1_{pid}_20260101000000{number:03}_ascend_pt")
        for name, content in files.items():
            (roots[-1] / name).parent.mkdir(parents=True, exist_ok=True)
            (roots[-1] / name).write_text(json.dumps(content))
    return roots
