"""record, advise, bind, record and compare, live. Only the lab's own threads are moved."""

import os
import sys

import pytest
from harness import ROOT, needs_tracefs
from live import is_calm, judge_runs

sys.path.insert(0, str(ROOT / "tests" / "accuracy"))

import loop  # noqa: E402


def check(result):
    truth, plan = result["before"], result["plan"]
    (move,) = [move for move in plan["moves"] if move["tid"] == truth["culprit"]["tid"]]
    assert (move["name"], move["old_cpus"]) == (truth["culprit"]["name"], str(truth["cpu"]))
    assert move["cpus"] and not set(move["cpus"]) & set(plan["ranks"][0]["cpus"])
    assert plan["predicted_free_ns"] < plan["free_ns"] / 2

    comparison = result["comparison"]
    assert comparison["verdict"] == "better"
    for run in ("before", "after"):
        assert comparison[run] == {key: result[run][key] for key in ("free_ns", "span_ns")}
    assert result["after"]["nr_bursts"] == truth["nr_bursts"], "the intruder must still run"


@needs_tracefs
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("scenario", ["sq-task", "preempted-producer"])
def test_plan_parts_job_and_intruder_and_the_next_run_is_better(tmp_path, scenario):
    results = {}

    def close_loop(out):
        # So strong that a busy machine seldom hides it.
        results[out] = loop.close_loop([*loop.crowded(scenario), "--strength", "4"], out)
        return is_calm(results[out]["before"], results[out]["after"])

    judge_runs(tmp_path, close_loop, lambda out: check(results[out]))
