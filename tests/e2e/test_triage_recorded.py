"""Logs of real torchrun and MindSpore jobs with planted faults, from scripts/make-log-fixtures."""

import gzip
import json
import re

import pytest
from harness import ROOT
from verdicts import triage

LOGS = ROOT / "tests" / "logs"
PLANTED_RANKS = json.loads((LOGS / "planted.json").read_text())

# The verdict, and the cause to give the planted rank, if the logs can show it.
ANSWERS = {
    "torchrun-exception": ("failed", "exception"),
    "torchrun-sigkill": ("failed", "killed"),
    "torchrun-segfault": ("failed", "segfault"),
    "torchrun-stall": ("hung", "stalled"),
    "torchrun-mismatch": ("failed", "mismatch"),
    "torchrun-mismatch-unchecked": ("failed", None),
    "mindspore-clean": ("healthy", None),
    "mindspore-killed": ("failed", "no_exit"),
    "mindspore-exception": ("failed", "exception"),
    "mindspore-slow-compile": ("slow", "slow"),
    "mindspore-msrun-killed": ("failed", "killed"),
}


@pytest.mark.parametrize("run", ANSWERS)
def test_the_planted_rank(run):
    verdict, cause = ANSWERS[run]
    assert triage(LOGS / run).answer == (verdict, [(PLANTED_RANKS[run], cause)] if cause else [])


def test_the_schedulers_traceback_is_not_the_killed_workers():
    assert triage(LOGS / "mindspore-msrun-killed").culprit["traceback"] is None


def test_compile_times_against_the_jobs_own_clock():
    """The job times its first step, which is nearly all compiling."""
    run = LOGS / "mindspore-slow-compile"
    report = triage(run)
    culprit = next(p for p in report["processes"] if p["rank"] == report.culprit["rank"])
    text = gzip.decompress((run / f"worker_{culprit['rank']}.log.gz").read_bytes()).decode()
    first_step_s = float(re.search(r"step 0 took (\S+)", text)[1])
    assert culprit["compile_ns"] / 1e9 == pytest.approx(first_step_s, rel=0.1)
    assert report.finding("no_compile_cache")
