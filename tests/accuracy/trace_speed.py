"""Measures stats and advise on traces: beside their peers, as traces grow, and on two cores.

The traces are those of a simulated host, and one recorded here where that is permitted.
"""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from covering import covering_profile
from measure import (
    BUILD,
    HBTRACE,
    ROOT,
    Command,
    make_trace,
    measure,
    measure_in_turns,
    print_head,
    print_row,
)

MILLION = 10**6
CPU_COUNTS = (8, 640)
PEER_EVENTS = 10 * MILLION
TEXT_EVENTS = 4 * MILLION
LIVE_EVENTS = 5 * MILLION
# Its rate falls as a trace grows, until millions of events take it minutes.
TRACE_CMD_EVENTS = 400_000


def output_of(command: Command, nr_threads: int = 1) -> bytes:
    variables = os.environ | {"HBTRACE_THREADS": str(nr_threads)}
    return subprocess.check_output(command, env=variables, stderr=subprocess.DEVNULL)


@dataclass(frozen=True)
class Bench:
    directory: Path
    runs: int
    millions: list[int]

    @property
    def trace(self) -> Path:
        return self.directory / "trace.dat"

    def job(self, nr_events: int, nr_cpus: int) -> list[Path]:
        """Makes the trace. Returns it, and a profile that spans it, so that advise keeps it all."""
        shutil.rmtree(self.directory / "profiles", ignore_errors=True)
        planted = make_trace(self.trace, nr_events, nr_cpus)
        return [self.trace, *covering_profile(self.directory / "profiles", planted, 1)]

    def record(self, nr_events: int) -> bool:
        """Two threads that only switch. A round is two switches, and one or two wakings."""
        job: Command = [BUILD / "ping-pong", str(nr_events * 2 // 7)]
        options: Command = ["-o", self.trace, "--buffer-kb", "32768"]
        done = subprocess.run([HBTRACE, "record", *options, "--", *job], capture_output=True)
        return done.returncode == 0

    def count_events(self) -> int:
        report = json.loads(output_of([HBTRACE, "stats", "--json", self.trace]))
        return sum(map(int, report["events"].values()))

    def print_beside_peers(self, title: str, make: Callable[[int], object], nr_events: int) -> None:
        if not make(TRACE_CMD_EVENTS):
            print_row([title, "skipped: cannot record here"])
            return
        peer = self.count_events() / measure(["trace-cmd", "report", "--profile", self.trace]).cpu_s
        make(nr_events)
        nr_events = self.count_events()
        commands: list[Command] = [
            [HBTRACE, "stats", self.trace],
            [BUILD / "kbuffer-loop", self.trace],
        ]
        own, bare = (nr_events / cost.cpu_s for cost in measure_in_turns(commands, self.runs))
        rates = (f"{rate / MILLION:.2f}" for rate in (own, peer, bare))
        print_row(
            [title, f"{nr_events / MILLION:.0f}", *rates, f"{own / peer:.1f}", f"{bare / own:.2f}"]
        )

    def peers(self) -> None:
        rates = ["`stats`, M events per CPU s", "`trace-cmd report --profile`", "kbuffer loop"]
        ratios = ["Times trace-cmd's rate", "Times the loop's time"]
        print_head("Trace", "M events", *rates, *ratios)
        self.print_beside_peers(f"Recorded, {os.cpu_count()} CPUs", self.record, LIVE_EVENTS)
        for nr_cpus in CPU_COUNTS:
            simulate = partial(make_trace, self.trace, nr_cpus=nr_cpus)
            self.print_beside_peers(f"Simulated, {nr_cpus} CPUs", simulate, PEER_EVENTS)

    def growth(self) -> None:
        titles = ["`stats`, CPU ns an event", "Peak MB"]
        for inputs in "the trace alone", "with a profile":
            titles += [f"`advise`, {inputs}: times `stats`", "Peak bytes an event"]
        print_head("CPUs", "M events", *titles)
        for nr_cpus in CPU_COUNTS:
            for millions in self.millions:
                trace, profile = self.job(millions * MILLION, nr_cpus)
                commands: list[Command] = [
                    [HBTRACE, "stats", trace],
                    [HBTRACE, "advise", trace],
                    [HBTRACE, "advise", trace, profile],
                ]
                stats, *advice = measure_in_turns(commands, self.runs if millions < 50 else 1)
                cells = [f"{stats.cpu_s * 1000 / millions:.0f}", f"{stats.peak_mb:.0f}"]
                for cost in advice:
                    cells += [f"{cost.cpu_s / stats.cpu_s:.2f}", f"{cost.peak_mb / millions:.1f}"]
                print_row([str(nr_cpus), str(millions), *cells])

    def text(self) -> None:
        print_head("ftrace text, CPUs", "MB", "`stats`, MB per CPU s", "Peak MB")
        path = self.directory / "trace.txt"
        for nr_cpus in CPU_COUNTS:
            make_trace(path, TEXT_EVENTS, nr_cpus)
            size_mb = path.stat().st_size / MILLION
            cost = measure([HBTRACE, "stats", path], self.runs)
            figures = size_mb, size_mb / cost.cpu_s, cost.peak_mb
            print_row([str(nr_cpus), *map("{:.0f}".format, figures)])
        path.unlink()

    def churn(self) -> None:
        """Each thread that ever lived takes memory to the end."""
        print_head("Threads that lived", "`stats`, peak MB", "`advise`, peak MB")
        for events_a_birth in (0, 200, 20):
            make_trace(self.trace, 2 * MILLION, 8, events_a_birth)
            nr_threads = output_of([HBTRACE, "stats", "--csv", self.trace]).count(b"\n") - 1
            costs = (measure([HBTRACE, job, self.trace], 1) for job in ("stats", "advise"))
            print_row([f"{nr_threads:,}", *(f"{cost.peak_mb:.0f}" for cost in costs)])

    def cores(self) -> None:
        print_head("At 640 CPUs", "One core, s", "Two cores, s", "Times as fast", "Output")
        inputs = self.job(PEER_EVENTS, 640)
        for job, paths in ("stats", inputs[:1]), ("advise", inputs):
            command: Command = [HBTRACE, job, *paths]
            one, two = (measure(command, self.runs, cores).wall_s for cores in (1, 2))
            if output_of([*command, "--json"], 1) != output_of([*command, "--json"], 2):
                sys.exit(f"bench: the output of {job} depends on the number of cores")
            print_row([f"`{job}`", *map("{:.2f}".format, (one, two, one / two)), "same"])


def main() -> None:
    tables = ("peers", "growth", "text", "churn", "cores")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of each short command")
    parser.add_argument("--millions", type=int, nargs="+", default=[1, 10, 100], help="of events")
    parser.add_argument("--only", choices=tables, action="append", help="just this table")
    options = parser.parse_args()

    subprocess.run([ROOT / "scripts" / "setup", "bench"], check=True)
    subprocess.run([ROOT / "scripts" / "build"], check=True)
    print(f"{platform.machine()}, {os.cpu_count()} CPUs; median of {options.runs} runs")
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        bench = Bench(Path(name), options.runs, options.millions)
        for table in options.only or tables:
            getattr(bench, table)()


if __name__ == "__main__":
    main()
