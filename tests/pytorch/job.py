"""Trains three small models on the CPU, one a thread, under PyTorch's profiler.

    job.py HOST_PROC_FD OUT_DIRECTORY

Writes the profile and truth.json: each thread's ids, and readings of the raw clock on either side
of the start of each of its steps. HOST_PROC_FD is the host's /proc, opened as a directory.
"""

import json
import os
import random
import sys
import threading
import time
from pathlib import Path

import torch

NR_THREADS = 3
NR_STEPS = 150


def raw_ns() -> int:
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)


def train(host_proc_fd: int, truth: list[dict[str, object]]) -> None:
    host_tid = int(os.readlink("thread-self", dir_fd=host_proc_fd).rpartition("/")[2])
    model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 8))
    batch = torch.randn(16, 64)
    brackets = []
    for _ in range(NR_STEPS):
        # A thread that never left its CPU would fit any clock.
        time.sleep(random.uniform(0.002, 0.02))
        before_ns = raw_ns()
        with torch.profiler.record_function(f"step of {host_tid}"):
            brackets.append((before_ns, raw_ns()))
            model(batch).square().mean().backward()
    truth.append({"host_tid": host_tid, "tid": threading.get_native_id(), "steps": brackets})


def main() -> None:
    host_proc_fd, out = int(sys.argv[1]), Path(sys.argv[2])
    truth: list[dict[str, object]] = []
    others = [
        threading.Thread(target=train, args=(host_proc_fd, truth)) for _ in range(NR_THREADS - 1)
    ]
    torch.set_num_threads(1)
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU],
        experimental_config=torch.profiler._ExperimentalConfig(profile_all_threads=True),
    ) as profiler:
        for thread in others:
            thread.start()
        train(host_proc_fd, truth)
        for thread in others:
            thread.join()
    out.mkdir()
    profiler.export_chrome_trace(str(out / "job.pt.trace.json"))
    (out / "truth.json").write_text(json.dumps(truth))


if __name__ == "__main__":
    main()
