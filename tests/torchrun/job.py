"""A small data-parallel job on gloo, in which one rank does one thing wrong and says nothing."""

import argparse
import ctypes
import datetime
import os
import signal
import time

import torch
import torch.distributed as dist
from torch.distributed.elastic.multiprocessing.errors import record

NR_STEPS = 8
NR_VALUES = 1024


def take_step(fault: str | None) -> None:
    if fault == "exception":
        raise ValueError("bad sample in this batch")
    if fault == "sigkill":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "segfault":
        ctypes.string_at(0)
    if fault == "stall":
        time.sleep(600)
    gradient = torch.ones(NR_VALUES * (2 if fault == "other-size" else 1))
    if fault == "other-op":
        dist.broadcast(gradient, 0)
    else:
        dist.all_reduce(gradient)


def train(options: argparse.Namespace) -> None:
    dist.init_process_group("gloo")
    # Starting can take long on a busy host, so only the steps get the short timeout.
    dist.barrier()
    dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=options.timeout))
    is_faulty = dist.get_rank() == options.rank
    for step in range(NR_STEPS):
        take_step(options.fault if is_faulty and step == options.step else None)
        print(f"step {step} done", flush=True)
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fault", required=True)
    parser.add_argument("--rank", type=int, required=True)
    parser.add_argument("--step", type=int, required=True)
    parser.add_argument("--timeout", type=float, default=4)
    parser.add_argument("--record", action="store_true", help="write error.json")
    options = parser.parse_args()
    (record(train) if options.record else train)(options)


if __name__ == "__main__":
    main()
