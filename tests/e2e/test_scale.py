"""Hosts with hundreds of CPUs and thousands of threads, where advise must prune and bound."""

import json
import random

import pytest
from accuracy.covering import WALL_OFFSET_NS, covering_profile
from harness import BUILD, advise, hbtrace, run
from planted import Trace
from planted_host import Host

CUT_SHORT = "too many collisions to weigh them all"


def made(path, *numbers):
    return json.loads(run(BUILD / "make-trace", path, *numbers).stdout)


def test_plan_that_is_cut_short_says_so(tmp_path):
    """Every CPU has a dispatch thread, and some have two, so each search for room fails."""
    made(tmp_path / "trace.dat", 150_000, 640)
    report = advise(tmp_path / "trace.dat", "--plan", tmp_path / "plan.json")
    assert CUT_SHORT in (tmp_path / "plan.json").read_text()
    left = ["leaves this for later" in finding["advice"] for finding in report["findings"]]
    assert not left[0] and any(left)


def test_idle_threads_go_with_their_rank(tmp_path):
    host = Host()
    host.device(0)
    rank = host.rank(cpus={0, 1, 2, 3})
    idle = [host.thread("python3", {0, 1, 2, 3}, pid=rank.main.id) for _ in range(2000)]
    apart = [host.thread("python3", {12}, pid=rank.main.id) for _ in range(2)]
    host.strike(rank, host.kworker(rank.main_cpu), rank.main)
    plan = host.plan(tmp_path)
    changes = host.changes(plan)
    assert rank.main_cpu not in changes[rank.main]
    assert all(changes[thread] == changes[rank.main] for thread in idle)
    assert not any(thread in changes for thread in apart)
    assert CUT_SHORT not in json.dumps(plan)


def test_costliest_of_many_unknown_threads_are_kept(tmp_path):
    waits_us = random.Random(1).sample(range(100, 900), 200)
    trace = Trace(1)
    for number, wait_us in enumerate(waits_us):
        victim, at = ("server", 1000 + number), number * 1000
        trace.run(at, 0, victim)
        trace.preempt(at + 10, at + 10 + wait_us, 0, victim, ("kworker/0:1", 9))
        trace.sleep(at + 20 + wait_us, 0, victim)
    findings = advise(trace.save(tmp_path / "trace.txt"))["findings"]
    found_us = [waits_us[finding["victim"]["tid"] - 1000] for finding in findings]
    assert found_us == sorted(waits_us, reverse=True)[:20]


@pytest.fixture(scope="module")
def churning(tmp_path_factory):
    path = tmp_path_factory.mktemp("churning") / "trace.dat"
    return path, made(path, 300_000, 42, 100)


@pytest.mark.parametrize("in_container", [False, True])
def test_ranks_are_found_among_thousands_of_threads(churning, tmp_path, in_container):
    path, planted = churning
    covering_profile(tmp_path, planted, 2, in_container)
    found = {thread["tid"] for thread in advise(path, tmp_path)["trace"]["threads"]}
    assert found == {thread["tid"] for rank in planted["ranks"] for thread in rank.values()}


def test_clock_is_found_among_thousands_of_threads(churning, tmp_path):
    path, planted = churning
    covering_profile(tmp_path, planted, 1, late_ns=7_000_000)
    hint = hbtrace("advise", path, tmp_path).stderr.split("With --clock-offset ")[1]
    assert abs(int(hint.split(",")[0]) - WALL_OFFSET_NS) < 40_000
