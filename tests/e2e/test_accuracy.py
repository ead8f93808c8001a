"""scripts/bench accuracy: what it draws, and that it tells a right report from a wrong one."""

import itertools
import os
import sys

import pytest
from harness import BUILD, LAB, ROOT, SAMPLES, needs_samples, needs_tracefs, run

sys.path.insert(0, str(ROOT / "tests" / "accuracy"))

import cases  # noqa: E402
import tables  # noqa: E402
from scoring import Result  # noqa: E402

VICTIM = {"tid": 10, "name": "python3"}
KUBELET = {"tid": 20, "name": "kubelet"}
PREEMPTION = {
    "scenario": "sq-task",
    "cause": "preempted",
    "victim": VICTIM,
    "culprit": {**KUBELET, "tids": [20]},
}
GC = {"scenario": "gc", "cause": "gc", "victim": VICTIM, "culprit": None}
POLLER = {"scenario": "poller", "cause": None, "helper_tid": 30}


def finding(cause, culprit=None, victim=VICTIM, **more):
    costs = {"free_ns": 100, "recoverable_ns": 100}
    return {"cause": cause, "culprit": culprit, "victim": victim, **costs, **more}


def result(kind, faults, findings):
    """Free is 20%, and 5% in the rerun."""
    faults = [{"helper_tid": None, "lost_ns": 0, "meant_ns": 0, **fault} for fault in faults]
    truth = {"faults": faults, "free_ns": 200, "span_ns": 1000, "disturbed_ns": 0}
    return Result(
        {"name": f"{kind}-00", "kind": kind, "arguments": [], "in_guest": False},
        truth,
        {**truth, "free_ns": 40, "span_ns": 800} if kind in cases.FAULTS else None,
        {
            "findings": findings,
            "devices": [{"free_ns": 200, "causes": {"unknown": 6, "gc": 194}}],
            "trace": {"lost_events": 0},
        },
    )


@pytest.mark.parametrize(
    ("findings", "is_right"),
    [
        ([finding("preempted", KUBELET)], True),
        ([finding("preempted", {"tid": 999, "ns_tid": 20, "name": "kubelet"})], True),
        ([], False),
        ([finding("preempted")], False),
        ([finding("lock", KUBELET)], False),
        ([finding("preempted", {"tid": 21, "name": "kubelet"})], False),
        ([finding("gc"), finding("preempted", KUBELET)], False),
    ],
)
def test_one_fault_must_come_first_with_its_culprit(findings, is_right):
    assert result("sq-task", [PREEMPTION, POLLER], findings).is_right == is_right


def test_two_faults_must_be_among_the_first_three():
    findings = [finding("gc"), finding("sleep"), finding("preempted", KUBELET)]
    assert result("double", [PREEMPTION, GC], findings).is_right
    assert not result("double", [PREEMPTION, GC], [finding("io"), *findings]).is_right


def test_a_decoy_must_not_be_blamed():
    assert result("poller", [POLLER], [finding("host_compute")]).is_right
    assert not result("poller", [POLLER], [finding("preempted", KUBELET)]).is_right
    assert not result("poller", [POLLER], [finding("wakeup", victim={"tid": 30})]).is_right


def test_the_tables_hold_the_figures_and_the_misses():
    predicted = finding("preempted", KUBELET, predicted_free_ns=36, predicted_span_ns=800)
    good = result("sq-task", [PREEMPTION], [predicted])
    missed = result("sq-task", [PREEMPTION], [finding("sleep")])
    text = tables.render([good, good, missed])
    assert "in 97% | 2 of 3, 66.7% | **no** |" in text
    assert "(median) | 0.50 points in 3 runs | yes |" in text
    # The missed run promised no gain: 20% against 5%.
    assert "(95th percentile) | 15.00 points in 3 runs | **no** |" in text
    assert "| 3.00% of all; 2% or more in 3 of 3 runs | **no** |" in text
    assert "| Planted | preempted | sleep |\n|---|---|---|\n| `sq-task` | **2** | 1 |" in text
    assert text.count("| sq-task-00 | `preempted` by `kubelet` | `sleep`") == 1


def drawn(seed, kinds, count, profiles=()):
    bench = cases.Bench(LAB, [0, 1], profiles)
    return list(itertools.islice(cases.draw_all(bench, seed, kinds), count))


def test_the_seed_decides_a_case_whatever_else_is_run():
    everything = drawn(1, cases.ROUND, len(cases.ROUND))
    assert {case.kind for case in everything} == {*cases.FAULTS, *cases.FAULTLESS, cases.DOUBLE}
    (alone,) = drawn(1, ["gil"], 1)
    assert alone in everything
    assert drawn(2, ["gil"], 1) != [alone]


@needs_samples
def test_a_fault_meets_both_consumers_on_both_timings():
    profiles = sorted(SAMPLES.glob("ascend/pt-2025-2rank-json/level2/**/trace_view.json"))
    words = [case.arguments for case in drawn(1, ["sync"], 4, profiles)]
    assert len({("--spin" in each, "--playback" in each) for each in words}) == 4


@needs_tracefs
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_kept_recordings_score_the_same_again(tmp_path):
    bench = [ROOT / "scripts" / "bench", "accuracy"]
    env = {**os.environ, "HBTRACE_BUILD": str(BUILD), "HBTRACE_SAMPLES": str(tmp_path / "none")}
    options = ["--only", "gc", "--only", "healthy", "--runs", "3", "--keep", tmp_path / "kept"]
    first = run(*bench, *options, env=env).stdout
    skipped, _, scores = first.partition("\n\n")
    assert skipped.startswith("Skipped played-back timings")
    assert scores.startswith("3 runs") and "| `gc` | 1 |" in scores
    assert run(*bench, "--score", tmp_path / "kept", env=env).stdout == scores
    assert "is in use" in run(*bench, *options, env=env, status=2).stderr
