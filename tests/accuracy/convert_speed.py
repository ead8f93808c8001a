"""Measures convert: beside its peers, as traces and profiles grow, and on one core and two.

HBTRACE_VENDOR_SCRIPTS names scripts/ftrace_tools in a checkout of Ascend/msinsight.
"""

import argparse
import hashlib
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import big_profiles
from measure import BUILD, HBTRACE, ROOT, Cost, make_trace, measure, print_head, print_row

Lengths = dict[str, tuple[int, ...]]

MILLION = 10**6
CPU_COUNTS = (8, 640)
# Millions of events: by default, and with --long as many as 6 GB of disk allow.
LENGTHS: Lengths = {".pftrace": (1, 10, 100), ".json": (1, 10), ".db": (1, 3)}
LONG_LENGTHS: Lengths = {".pftrace": (1, 10, 100), ".json": (1, 10, 30), ".db": (1, 3, 10)}
# These take a second or a few.
SHORT_EVENTS = {".pftrace": 10 * MILLION, ".json": 3 * MILLION, ".db": MILLION}
PEER_EVENTS = 2 * MILLION
VENDOR_EVENTS = 200_000  # it takes 1 KB of memory for each


@dataclass(frozen=True)
class Bench:
    directory: Path
    runs: int

    def trace(self, nr_events: int, nr_cpus: int, events_a_birth: int = 0) -> Path:
        make_trace(self.directory / "trace.dat", nr_events, nr_cpus, events_a_birth)
        return self.directory / "trace.dat"

    def output(self, ending: str) -> Path:
        return self.directory / f"ftrace_data{ending}"

    def convert(self, source: Path, ending: str, runs: int = 1, cores: int = 1) -> Cost:
        """Leaves only the latest output. Replacing a file would cost the time to free it."""
        costs = []
        for _ in range(runs):
            for old in self.directory.glob("ftrace_data.*"):
                old.unlink()
            costs.append(measure([HBTRACE, "convert", source, "-o", self.output(ending)], 1, cores))
        return sorted(costs, key=lambda cost: cost.wall_s)[runs // 2]

    def vendor_s_an_event(self, nr_cpus: int) -> float | None:
        if not (scripts := os.environ.get("HBTRACE_VENDOR_SCRIPTS")):
            return None
        script = ROOT / ".venv/bin/python", "-B", Path(scripts) / "trace_convert.py"
        trace, out = self.trace(VENDOR_EVENTS, nr_cpus), self.directory / f"vendor{nr_cpus}.db"
        return measure([*script, "--input", trace, "--output", out], 1).cpu_s / VENDOR_EVENTS

    def perfetto(self) -> None:
        print_head(
            "To Perfetto, CPUs",
            "M events per CPU s",
            "Times `trace-cmd report`",
            "Times `trace_convert.py`",
            "Bytes an event",
        )
        for nr_cpus in CPU_COUNTS:
            vendor_s = self.vendor_s_an_event(nr_cpus)
            trace = self.trace(PEER_EVENTS, nr_cpus)
            report_s = measure(["trace-cmd", "report", trace], 1).cpu_s
            own_s = self.convert(trace, ".pftrace", 2 * self.runs - 1).cpu_s
            print_row(
                [
                    str(nr_cpus),
                    f"{PEER_EVENTS / own_s / MILLION:.1f}",
                    f"{report_s / own_s:.1f}",
                    f"{vendor_s * PEER_EVENTS / own_s:.0f}" if vendor_s else "skipped",
                    f"{self.output('.pftrace').stat().st_size / PEER_EVENTS:.1f}",
                ]
            )

    def database(self) -> None:
        print_head("To the database, CPUs", "Rows", "CPU s", "Bare SQLite", "Times that")
        copy = self.directory / "bare.db"
        for nr_cpus in CPU_COUNTS:
            trace, own_s, bare_s = self.trace(MILLION // 2, nr_cpus), [], []
            for _ in range(self.runs):
                own_s.append(self.convert(trace, ".db").cpu_s)
                peer = [BUILD / "bare-sqlite", self.output(".db"), copy]
                nr_rows, seconds = subprocess.check_output(peer).split()
                bare_s.append(float(seconds))
                copy.unlink()
            own, bare = statistics.median(own_s), statistics.median(bare_s)
            figures = (f"{figure:.2f}" for figure in (own, bare, own / bare))
            print_row([str(nr_cpus), f"{int(nr_rows):,}", *figures])

    def growth(self, lengths: Lengths) -> None:
        print_head("CPUs", "M events", "Format", "CPU ns an event", "Peak MB", "Output MB")
        for nr_cpus in CPU_COUNTS:
            for millions in sorted({length for each in lengths.values() for length in each}):
                trace = self.trace(millions * MILLION, nr_cpus)
                for ending in (ending for ending in lengths if millions in lengths[ending]):
                    cost = self.convert(trace, ending, cores=2)
                    size_mb = self.output(ending).stat().st_size / MILLION
                    figures = cost.cpu_s * 1000 / millions, cost.peak_mb, size_mb
                    print_row([str(nr_cpus), str(millions), ending, *map("{:.0f}".format, figures)])
                    self.output(ending).unlink()

    def churn(self) -> None:
        """Each thread that ever lived takes memory to the end."""
        nr_events, events_a_birth = MILLION, 20
        print_head("Format", "Peak MB", "With short-lived threads", "Bytes a thread")
        calm = self.trace(nr_events, 8)
        calm_mb = {ending: self.convert(calm, ending).peak_mb for ending in LENGTHS}
        busy = self.trace(nr_events, 8, events_a_birth)
        table = subprocess.check_output([HBTRACE, "stats", "--csv", busy])
        nr_threads = table.count(b"\n") - 1
        for ending, before_mb in calm_mb.items():
            peak_mb = self.convert(busy, ending).peak_mb
            each = f"{(peak_mb - before_mb) * MILLION / nr_threads:.0f}"
            print_row([ending, f"{before_mb:.0f}", f"{peak_mb:.0f}, for {nr_threads:,}", each])

    def cores(self) -> bool:
        """Returns whether the outputs were the same."""
        print_head("At 640 CPUs", "One core, s", "Two cores, s", "Times as fast", "Same bytes")
        all_same = True
        for ending, nr_events in SHORT_EVENTS.items():
            trace, walls_s, digests = self.trace(nr_events, 640), [], set()
            for cores in (1, 2):
                walls_s.append(self.convert(trace, ending, self.runs, cores).wall_s)
                digests.add(hashlib.sha1(self.output(ending).read_bytes()).digest())
            figures = (f"{figure:.2f}" for figure in (*walls_s, walls_s[0] / walls_s[1]))
            print_row([ending, *figures, "yes" if len(digests) == 1 else "NO"])
            all_same &= len(digests) == 1
        return all_same

    def profiles(self) -> None:
        print_head("Profile", "MB", "Format", "MB per CPU s", "Peak MB", "Output MB")
        source = self.directory / "profile"
        for form in (big_profiles.Kineto, big_profiles.Ascend):
            for wanted_mb in (30, 300):
                big_profiles.write(form, source, wanted_mb)
                size_mb = (source / form.NAME).stat().st_size / MILLION
                for ending in (".pftrace", ".json"):
                    cost = self.convert(source / form.NAME, ending)
                    out_mb = self.output(ending).stat().st_size / MILLION
                    figures = map("{:.0f}".format, (size_mb / cost.cpu_s, cost.peak_mb, out_mb))
                    print_row([form.__name__, f"{size_mb:.0f}", ending, *figures])
                shutil.rmtree(source)


def main() -> None:
    tables = ("perfetto", "database", "growth", "churn", "cores", "profiles")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of each short command")
    parser.add_argument("--long", action="store_true", help="longer traces for .json and .db")
    parser.add_argument("--only", choices=tables, action="append", help="just this table")
    options = parser.parse_args()

    subprocess.run([ROOT / "scripts" / "setup", "bench"], check=True)
    subprocess.run([ROOT / "scripts" / "build"], check=True)
    print(f"{platform.machine()}, {os.cpu_count()} CPUs")
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        bench = Bench(Path(name), options.runs)
        for table in options.only or tables:
            if table == "growth":
                bench.growth(LONG_LENGTHS if options.long else LENGTHS)
            elif getattr(bench, table)() is False:
                sys.exit("bench: the output depends on the number of cores")


if __name__ == "__main__":
    main()
