"""Measures advise on profiles alone: its speed, memory and growth, and its use of a second core.

The public samples are measured where they are present. HolisticTraceAnalysis is the peer once
--install-peer has put it into build-hta/.
"""

import argparse
import gzip
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import big_profiles
from big_profiles import Ascend, Form, Kineto
from measure import BUILD, HBTRACE, ROOT, measure, print_head, print_row

VENV = ROOT / "build-hta" / "venv"
# It fails with pandas 3.
PEER = ["HolisticTraceAnalysis==0.5.0", "pandas<3"]
# Its imports take most of a second, and are not counted.
IDLE_BREAKDOWN = """
import os, sys, time
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
from hta.trace_analysis import TraceAnalysis
start = time.process_time()
analysis = TraceAnalysis(trace_dir=sys.argv[1])
analysis.get_idle_time_breakdown(ranks=list(analysis.t.traces), visualize=False)
print(time.process_time() - start)
"""
# It needs about eight times the file in memory.
PEER_MOST_MB = 300
SAMPLES = Path(os.environ.get("HBTRACE_SAMPLES", ROOT.parent / "shared" / "samples"))
LARGEST_SAMPLES = ["ns-resolution", "neg-queue", "resnet50-2021-workers0", "xdit-sd35"]
NR_RANKS = 8


def install_peer() -> None:
    subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    subprocess.run([VENV / "bin" / "pip", "install", "-q", *PEER], check=True)


def peer_cpu_s(directory: Path) -> float | None:
    command = [VENV / "bin" / "python", "-c", IDLE_BREAKDOWN, directory]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    return float(done.stdout.split()[-1]) if done.returncode == 0 else None


def size_mb(directory: Path) -> float:
    return sum(path.stat().st_size for path in directory.rglob("*.json")) / 1e6


def report_of(directory: Path, nr_threads: int) -> tuple[bytes, bytes]:
    done = subprocess.run(
        [HBTRACE, "advise", "--json", directory],
        capture_output=True,
        check=True,
        env=os.environ | {"HBTRACE_THREADS": str(nr_threads)},
    )
    return done.stdout, done.stderr


def generate(form: Form, directory: Path, wanted_mb: int) -> Path:
    planted_ns = big_profiles.write(form, directory, wanted_mb)
    found_ns = json.loads(report_of(directory, 1)[0])["devices"][0]["free_ns"]
    if found_ns != planted_ns:
        sys.exit(f"bench: {directory}: Free is {planted_ns} ns, but advise says {found_ns}")
    return directory


def unpack(sample: Path, directory: Path) -> Path:
    directory.mkdir()
    with gzip.open(next(sample.glob("*.json.gz"))) as packed:
        (directory / Kineto.NAME).write_bytes(packed.read())
    return directory


def print_speed(title: str, directory: Path, runs: int) -> None:
    mb = size_mb(directory)
    cost = measure([HBTRACE, "advise", directory], runs)
    peer = ["", ""]
    if VENV.exists() and (directory / Kineto.NAME).exists() and mb <= PEER_MOST_MB:
        peer_s = peer_cpu_s(directory)
        peer = [f"{mb / peer_s:.1f}", f"{peer_s / cost.cpu_s:.0f}"] if peer_s else ["fails", ""]
    memory = [f"{cost.peak_mb:.0f}", f"{cost.peak_mb / mb:.0%}"]
    print_row([title, f"{mb:.0f}", f"{mb / cost.cpu_s:.0f}", *peer, *memory])
    shutil.rmtree(directory)


def print_speeds(directory: Path, sizes_mb: list[int], runs: int) -> None:
    if not VENV.exists():
        print("Skipping HolisticTraceAnalysis: run this once with --install-peer")
    if not SAMPLES.is_dir():
        print(f"Skipping the public samples: there is no {SAMPLES}")
    head = ["MB per CPU-second", "HTA's", "Times HTA", "Peak MB", "Of the JSON"]
    print_head("Profile", "MB", *head)
    for name in LARGEST_SAMPLES if SAMPLES.is_dir() else []:
        print_speed(f"Kineto, {name}", unpack(SAMPLES / "kineto" / name, directory), runs)
    for form in (Kineto, Ascend):
        for wanted_mb in sizes_mb:
            print_speed(f"{form.__name__}, generated", generate(form, directory, wanted_mb), runs)


def print_cores(directory: Path, runs: int) -> None:
    if len(os.sched_getaffinity(0)) < 2:
        print("\nSkipping two cores: there is only one")
        return
    print_head("Ranks", "MB", "One core, s", "Two cores, s", "Times as fast", "Output")
    for form in (Kineto, Ascend):
        for rank in range(NR_RANKS):
            big_profiles.write(form, directory / f"rank{rank}", 40, rank, NR_RANKS)
        one, two = (measure([HBTRACE, "advise", directory], runs, n).wall_s for n in (1, 2))
        is_same = report_of(directory, 1) == report_of(directory, NR_RANKS)
        times = [f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}"]
        title = f"{NR_RANKS}, {form.__name__}"
        print_row([title, f"{size_mb(directory):.0f}", *times, "same" if is_same else "DIFFERS"])
        shutil.rmtree(directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mb", type=int, nargs="*", default=[20, 200, 2000], help="to generate")
    parser.add_argument("--runs", type=int, default=3, help="of each hbtrace command")
    parser.add_argument("--install-peer", action="store_true", help="from PyPI")
    options = parser.parse_args()

    subprocess.run([ROOT / "scripts" / "setup", "bench"], check=True)
    subprocess.run([ROOT / "scripts" / "build"], check=True)
    if options.install_peer:
        install_peer()
    print(f"{platform.machine()}, {os.cpu_count()} CPUs; median of {options.runs} runs")
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        print_speeds(Path(name) / "profile", options.mb, options.runs)
        print_cores(Path(name) / "job", options.runs)


if __name__ == "__main__":
    main()
