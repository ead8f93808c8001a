"""What holds for the file in every format, at a size that takes many blocks to write."""

import itertools
import json
import os
import resource
import signal

import pytest
from harness import BUILD, hbtrace, run
from perfetto import convert_and_query, convert_to_lanes, needs_perfetto
from planted import MAIN, both_running, one_bubble

NR_EVENTS = 40_000
NAMES = ["out.pftrace", "out.json", "ftrace_data.db"]


def threads(count):
    return {**os.environ, "HBTRACE_THREADS": count}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A trace of 64 CPUs with interrupts and short-lived threads, and what was planted in it."""
    trace = tmp_path_factory.mktemp("made") / "trace.dat"
    return trace, json.loads(run(BUILD / "make-trace", trace, NR_EVENTS, 64, 200).stdout)


@pytest.mark.parametrize("name", NAMES)
def test_threads_do_not_change_a_byte(tmp_path, made, name):
    outputs = set()
    for nr_threads in "1", "4":
        variables = threads(nr_threads)
        hbtrace("convert", made[0], "-o", tmp_path / name, env=variables)
        outputs.add((tmp_path / name).read_bytes())
    assert len(outputs) == 1


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("on_full_disk", "status", "nr_threads"),
    [(signal.SIG_IGN, 1, "1"), (signal.SIG_IGN, 1, "2"), (signal.SIG_DFL, None, "2")],
)
def test_a_failed_or_killed_write_leaves_the_old_file_alone(
    tmp_path, made, name, on_full_disk, status, nr_threads
):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, on_full_disk)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    old = tmp_path / name
    old.write_text("old")
    options = {"preexec_fn": limit_file_size, "env": threads(nr_threads)}
    done = hbtrace("convert", made[0], "-o", old, status=status, **options)

    assert done.returncode == -signal.SIGXFSZ or "cannot write: File too large" in done.stderr
    assert old.read_text() == "old" and list(tmp_path.iterdir()) == [old]


@needs_perfetto
def test_perfetto_gets_every_switch_from_under_12_bytes_an_event(tmp_path, made):
    trace, planted = made
    rows = convert_and_query(tmp_path, [trace], slices="select 1")
    assert rows["problems"] == [] and len(rows["switches"]) == planted["switches"]
    assert (tmp_path / "out.pftrace").stat().st_size < 12 * NR_EVENTS


def test_json_has_the_outer_interrupt_first(tmp_path):
    trace = both_running()
    trace.event(100, 0, MAIN, "softirq_entry: vec=1 [action=TIMER]", "..s1.")
    trace.irq(100, 110, 0, MAIN, 7, "eth0")
    trace.event(150, 0, MAIN, "softirq_exit: vec=1 [action=TIMER]", "..s1.")
    lanes = convert_to_lanes(tmp_path, trace.save(tmp_path / "t.txt"))
    assert lanes["CPU 000 interrupts"] == [("TIMER", 100, 150), ("eth0", 100, 110)]


def test_many_ops_that_straddle_each_other_share_their_lanes(tmp_path):
    profile, depth = one_bubble(), 100
    ops = {(f"op {i}", 10_000 + i, 10_000 + i + depth) for i in range(3000)}
    for name, start, end in sorted(ops):
        profile.op(start, end, name)
    hbtrace("convert", profile.save(tmp_path), "-o", tmp_path / "out.json")
    lanes = {}
    for event in json.loads((tmp_path / "out.json").read_text())["traceEvents"]:
        if event["name"].startswith("op "):
            lanes.setdefault(event["tid"], []).append(int(event["name"][3:]))
    assert sum(map(len, lanes.values())) == len(ops) and len(lanes) == depth
    assert all(b - a >= depth for lane in lanes.values() for a, b in itertools.pairwise(lane))
