"""Judges hbtrace on live runs of the lab, which other programs and a hypervisor can spoil."""

import sys

import pytest
from harness import ROOT

sys.path.insert(0, str(ROOT / "tests" / "accuracy"))

import recording  # noqa: E402

FAVOURED = recording.FAVOURED
MAX_RUNS = 12
MAX_CALM_MISSES = 5


def is_calm(*truths):
    """By the lab's own clocks, and never by the report."""
    return all(recording.disturbance(truth) <= recording.MAX_DISTURBANCE for truth in truths)


def judge_runs(tmp_path, make_run, check):
    """make_run(directory) returns whether it was calm, and check(directory) asserts.

    The lab's clocks miss some stalls, so one calm run that fails the check proves nothing. A fault
    of hbtrace fails them all.
    """
    nr_calm_misses = 0
    for attempt in range(MAX_RUNS):
        out = tmp_path / f"run{attempt}"
        try:
            was_calm = make_run(out)
        except recording.CannotRunHere as reason:
            pytest.skip(str(reason))
        try:
            return check(out)
        except (AssertionError, LookupError, ValueError):
            nr_calm_misses += was_calm
            if nr_calm_misses == MAX_CALM_MISSES:
                raise
    pytest.skip(f"other programs disturbed {MAX_RUNS - nr_calm_misses} of {MAX_RUNS} runs")
