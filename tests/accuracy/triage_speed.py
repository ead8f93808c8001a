"""Measures triage beside grep on generated logs of many ranks, each with one planted culprit.

Every kind of log is measured at two lengths, to show what memory depends on.
"""

import argparse
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
HBTRACE = ROOT / "build" / "hbtrace"
TARGET_MB_PER_S = 500
# How much more memory four times the bytes may take.
MAX_GROWTH = 1.1
GREP = ["grep", "-rcF", "-eTraceback", "-eWatchdog caught", "-eNCCL WARN", "-eStatus record:"]
RANKS_A_HOST = 8
STEPS_A_BLOCK = 8


class Rank(NamedTuple):
    number: int
    nr_ranks: int
    is_culprit: bool

    @property
    def pid(self) -> int:
        return 4000 + self.number

    def nccl(self, text: str) -> str:
        host, device = divmod(self.number, RANKS_A_HOST)
        return f"node-{host}:{self.pid}:{self.pid + 9000} [{device}] NCCL INFO {text}\n"

    def mindspore(self, text: str) -> str:
        prefix = f"[INFO] RUNTIME_FRAMEWORK({self.pid},7f53d4204b80,python)"
        place = "mindspore/ccsrc/backend/ms_backend/ms_backend_base.cc:1912"
        return f"{prefix}:2026-03-10-09:40:20.507.092 [{place}] Run] {text}\n"


class Log(NamedTuple):
    head: str
    block: str  # repeated to fill the length
    tail: str


def init(rank: Rank) -> str:
    ranks = f"rank {rank.number} nranks {rank.nr_ranks}"
    lines = [f"comm 0x55d5f5ac09e0 {ranks} cudaDev 0 busId 17000 commId 0xde84 - Init COMPLETE"]
    lines += [f"Channel {i:02}/0 : 0[0] -> 1[1] via P2P/CUMEM/read" for i in range(24)]
    return "".join(map(rank.nccl, lines))


def collective(rank: Rank, size: int) -> str:
    return rank.nccl(
        f"AllReduce: opCount 0 sendbuff 0x7f4c20000000 recvbuff 0x7f4c20000000 count {size} "
        f"datatype 7 op 0 root 0 comm 0x55d5f5ac09e0 [nranks={rank.nr_ranks}] stream 0x55d5f4d50b60"
    )


def progress(rank: Rank, step: int) -> str:
    return (
        f"[rank{rank.number}]: 2026-03-10 09:40:{step:02},507 INFO trainer.py:412 step {step} | "
        f"loss {2 + step * 0.137:.4f} | lr 3.0e-04 | {4401 + step * 7} ms | grad norm 0.{step}93\n"
    )


def training(rank: Rank) -> Log:
    timeout = (
        f"[rank{rank.number}]:[E310 09:50:00.86 ProcessGroupNCCL.cpp:616] [Rank {rank.number}] "
        "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=216, OpType=ALLREDUCE, "
        "Timeout(ms)=600000) ran for 600045 milliseconds before timing out.\n"
    )
    block = "".join(progress(rank, step) for step in range(STEPS_A_BLOCK))
    return Log(init(rank), block, "" if rank.is_culprit else timeout)


def collectives(rank: Rank) -> Log:
    block = "".join(collective(rank, 4096 << step) for step in range(STEPS_A_BLOCK))
    return Log(init(rank), block, "" if rank.is_culprit else collective(rank, 4096))


def mindspore(rank: Rank) -> Log:
    """A step as MindSpore 2.10 logs it: two records among a dozen other lines."""
    step = ["Status record: start run actor: kernel_graph_0"]
    step += [f"Actor kernel_graph_0 prepares input {i} of shape (4, 8)." for i in range(12)]
    step += ["Status record: end run actor: 0"]
    head = [f"This node {rank.number} rank id: {rank.number}", "Status record: system init."]
    tail = "" if rank.is_culprit else rank.mindspore("Status record: system exit.")
    return Log("".join(map(rank.mindspore, head)), "".join(map(rank.mindspore, step)), tail)


KINDS: list[tuple[str, Callable[[Rank], Log], bool]] = [
    ("training output", training, False),
    ("every line a collective", collectives, False),
    ("the same, in one file", collectives, True),
    ("MindSpore, GLOG_v=1", mindspore, False),
]


def generate(folder: Path, logs: list[Log], nr_bytes: int, is_one_file: bool) -> int:
    """Returns the bytes written. Every rank gets as many blocks, so that their calls match."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    nr_blocks = max(1, nr_bytes // sum(len(log.block) for log in logs))
    if is_one_file:
        lines = zip(*(log.block.splitlines(keepends=True) for log in logs), strict=True)
        block = "".join(line for turn in lines for line in turn)
        logs = [Log("".join(log.head for log in logs), block, "".join(log.tail for log in logs))]
    for number, log in enumerate(logs):
        with (folder / f"{number}.log").open("w") as out:
            out.writelines([log.head, *[log.block] * nr_blocks, log.tail])
    return sum(path.stat().st_size for path in folder.iterdir())


def measure(command: Sequence[str | Path], runs: int) -> tuple[float, float, str]:
    """The median of user plus system seconds, the largest resident size in MB, and the output."""
    seconds, peaks_kb = [], []
    for _ in range(runs):
        with tempfile.NamedTemporaryFile("r") as usage, tempfile.TemporaryFile("w+") as out:
            timed = ["time", "-q", "-o", usage.name, "-f", "%M", *command]
            child = subprocess.Popen(timed, stdout=out, env=os.environ | {"LC_ALL": "C"})
            _, _, used = os.wait4(child.pid, 0)
            seconds.append(used.ru_utime + used.ru_stime)
            peaks_kb.append(int(usage.read()))
            out.seek(0)
            output = out.read()
    return statistics.median(seconds), max(peaks_kb) / 1024, output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=1000)
    parser.add_argument("--mb", type=int, default=1000, help="of the longer logs, in all")
    parser.add_argument("--runs", type=int, default=3, help="of each command")
    options = parser.parse_args()

    subprocess.run([ROOT / "scripts" / "setup", "bench"], check=True)
    subprocess.run([ROOT / "scripts" / "build"], check=True)
    culprit = options.ranks * 2 // 3
    ranks = [Rank(i, options.ranks, i == culprit) for i in range(options.ranks)]
    meets_targets = True
    print(f"{platform.machine()}; {options.ranks} ranks; median of {options.runs} runs\n")
    print(f"{'':24} {'MB':>6} {'MB/CPU s':>9} {'grep -F':>8} {'peak MB':>8}  culprit")
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as name:
        folder = Path(name) / "logs"
        for title, log_of, is_one_file in KINDS:
            peaks_mb = []
            for nr_bytes in (options.mb * 10**6 // 4, options.mb * 10**6):
                size_mb = generate(folder, list(map(log_of, ranks)), nr_bytes, is_one_file) / 1e6
                seconds, peak_mb, output = measure(
                    [HBTRACE, "triage", "--json", folder], options.runs
                )
                grep_seconds, _, _ = measure([*GREP, folder], options.runs)
                is_right = [party["rank"] for party in json.loads(output)["culprits"]] == [culprit]
                print(
                    f"{title:24} {size_mb:6.0f} {size_mb / seconds:9.0f} "
                    f"{size_mb / grep_seconds:8.0f}"
                    f" {peak_mb:8.1f}  {'right' if is_right else 'WRONG'}",
                    flush=True,
                )
                meets_targets &= is_right and size_mb / seconds >= TARGET_MB_PER_S
                peaks_mb.append(peak_mb)
            meets_targets &= peaks_mb[1] <= peaks_mb[0] * MAX_GROWTH
    sys.exit(0 if meets_targets else "bench: a target was missed")


if __name__ == "__main__":
    main()
