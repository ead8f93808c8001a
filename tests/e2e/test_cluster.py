"""The cluster simulator, checked without hbtrace: other tests take its word as the truth."""

import json
import sys
from collections import Counter, defaultdict

import pytest
from cluster import Fault, Job, draw_job, simulate, truth_of, write_profiles
from harness import ROOT

sys.path.insert(0, str(ROOT / "tests" / "accuracy"))

from rank_scoring import Result, Verdict  # noqa: E402

PIPELINE = {"nr_ranks": 16, "tensor": 2, "stages": 4, "nr_microbatches": 4, "nr_layers": 1}


def instances(paths):
    """Each collective as (start, duration, rank) of its members, matched by group and order."""
    found = defaultdict(list)
    for rank, path in enumerate(paths):
        counts = Counter()
        for event in json.loads(path.read_text())["traceEvents"]:
            if group := event["args"].get("Process Group Name"):
                peer = event["args"].get("Dst Rank", event["args"].get("Src Rank"))
                channel = group, None if peer is None else min(rank, peer)
                found[channel, counts[channel]].append((event["ts"], event["dur"], rank))
                counts[channel] += 1
    return list(found.values())


@pytest.mark.parametrize("layout", [{}, {"nr_ranks": 16, "tensor": 4}, PIPELINE], ids=str)
def test_profiles_on_one_clock_show_the_truth(tmp_path, layout):
    fault = Fault("device", (5,), 1.0)
    run = simulate(Job(**layout, nr_steps=2, faults=(fault,), max_skew_s=0, max_drift_ppm=0))
    truth = truth_of(run)
    times_last, waited_us = Counter(), Counter()
    for members in instances(write_profiles(run, tmp_path)):
        ends = [start + duration for start, duration, _ in members]
        last_start, _, last_rank = max(members, key=lambda member: member[0])
        assert len(members) > 1 and last_start < min(ends) and max(ends) - min(ends) < 7
        times_last[last_rank] += 1
        waited_us.update({rank: last_start - start for start, _, rank in members})
    assert times_last.total() == len(truth.collectives) and times_last[5] == truth.times_last[5]
    waits_ns = [1000 * waited_us[rank] for rank in range(run.job.nr_ranks)]
    assert waits_ns == pytest.approx(truth.waited_ns, abs=100)
    assert truth.kinds == {5: "device"} and truth.cost > 0.05


def test_a_fault_of_no_size_leaves_the_run_as_it_was():
    faults = [Fault(name, (3,), 0) for name in ("ops", "loader", "device", "link")]
    job = Job(**PIPELINE, nr_steps=3)
    assert simulate(job.with_faults(*faults)).step_ns == simulate(job).step_ns


def test_drawn_faults_cost_from_5_to_50_percent():
    for seed in range(4):
        assert 0.05 <= truth_of(simulate(draw_job(seed, False, max_ranks=8))).cost <= 0.5


@pytest.mark.parametrize(
    ("planted", "named", "links", "flaws"),
    [
        ({}, {}, [], []),
        ({}, {3: "host"}, [], ["verdict"]),
        ({}, {}, [[2, 3]], ["false link"]),
        ({3: "host"}, {3: "host"}, [], []),
        ({3: "host"}, {}, [], ["verdict"]),
        ({3: "host"}, {3: "device"}, [], ["kind"]),
        ({3: "host"}, {2: "host", 3: "host"}, [], ["verdict"]),
        ({3: "host"}, {3: "host", 2: "host"}, [], ["others named"]),
        ({3: "link"}, {3: "link"}, [], []),
        ({3: "link"}, {}, [[2, 3]], []),
        ({3: "link"}, {}, [[0, 1]], ["verdict"]),
        ({3: "link"}, {2: "link"}, [[2, 3]], ["verdict"]),
    ],
)
def test_the_bench_tells_a_right_verdict_from_a_wrong_one(planted, named, links, flaws):
    found = Verdict(list(named), named, links, [], 120, 100)
    assert Result("1", "", "", planted, [], 120, 100, found, found).flaws == flaws
