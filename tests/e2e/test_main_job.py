"""The lab's planted faults, found in the saved recordings and live on this kernel."""

import json
import re

import pytest
from chrome import ChromeTrace
from harness import LAB, TRACES, advise, hbtrace, needs_trace_cmd, needs_tracefs
from live import FAVOURED, is_calm, judge_runs
from perfetto import WAITS, check_profile, check_scheduler, convert_and_query, needs_perfetto
from planted_host import cpus_of

SCENARIOS = ["healthy", "sq-task", "systemctl", "preempted-producer", "slow-op"]


def truth_of(directory):
    return json.loads((directory / "truth.json").read_text())


def check_fix(finding, truth, nr_cpus):
    job_cpus = {thread["cpu"] for thread in truth["threads"]}
    if nr_cpus == len(job_cpus):
        assert finding["commands"] == [] and "binding will not help" in finding["advice"]
        return
    moved = truth["culprit"]["parent"] or truth["culprit"]
    (words,) = [line.split() for line in finding["commands"] if line.endswith(f" {moved['tid']}")]
    assert words[0] == "taskset" and not cpus_of(words[2]) & job_cpus


def check_books(report, truth):
    """These hold however disturbed the run was."""
    (device,) = report["devices"]
    assert (device["rank"], device["span_ns"]) == (truth["rank"], truth["span_ns"])
    assert device["free_ns"] == truth["free_ns"] == sum(device["causes"].values())


def check_verdict(report, truth, strangers_ns=0):
    if not truth["culprit"]:
        blamed = [f for f in report["findings"] if f["culprit"] and f["culprit"]["tid"]]
        assert sum(f["free_ns"] for f in blamed) <= strangers_ns, blamed
        assert not {f["culprit"]["tid"] for f in blamed} & {t["tid"] for t in truth["threads"]}
    if truth["scenario"] == "healthy":
        return
    first = report["findings"][0]
    assert (first["cause"], first["op"]) == (truth["cause"], truth["op"])
    assert first["free_ns"] >= 0.85 * truth["planted_free_ns"]
    # A new process also takes the CPU to start and to exit, which the lab cannot time.
    if truth["scenario"] != "systemctl":
        assert first["free_ns"] <= 1.15 * truth["planted_free_ns"]
    if truth["culprit"]:
        assert {key: first["victim"][key] for key in ("tid", "name")} == truth["victim"]
        assert first["culprit"]["name"] == truth["culprit"]["name"]
        assert first["culprit"]["tid"] in truth["culprit"]["tids"]
        assert first["cpus"] == [truth["cpu"]]
        check_fix(first, truth, report["trace"]["cpus"])


@pytest.mark.parametrize("trace", sorted(TRACES.glob("*/trace.*")), ids=lambda p: str(p)[-24:])
def test_recording(trace):
    report = advise(trace, trace.parent)
    check_books(report, truth_of(trace.parent))
    check_verdict(report, truth_of(trace.parent))
    assert report["warnings"] == []


def test_every_scenario_has_a_recording():
    assert sorted(path.parent.name for path in TRACES.glob("*/trace.dat")) == sorted(SCENARIOS)


def test_text_leads_with_the_verdict_and_fits_a_screen():
    truth = truth_of(TRACES / "sq-task")
    lines = hbtrace("advise", TRACES / "sq-task").stdout.splitlines()
    assert lines[0].startswith(
        f"Rank 4: Free {truth['free_ns'] / truth['span_ns']:.1%}. acl_thread was kept off "
        f"CPU {truth['cpu']} by dev14_sq_task {truth['nr_bursts']} times, costing "
    )
    assert lines[1].endswith(" Put them on different CPUs:")
    # The quietest CPU of the job's node, 4 to 7, that the job does not use.
    assert re.fullmatch(rf"    taskset -pc [45] {truth['culprit']['tid']}", lines[2])
    assert len(lines) <= 30 and max(map(len, lines[1:])) <= 100


@pytest.mark.parametrize("scenario", ["sq-task", "systemctl", "preempted-producer"])
def test_trace_alone(scenario):
    truth = truth_of(TRACES / scenario)
    first = advise(TRACES / scenario / "trace.dat")["findings"][0]
    assert first["victim"]["tid"] == truth["victim"]["tid"]
    assert first["culprit"]["name"] == truth["culprit"]["name"]


def record_lab(out, scenario, *options, prefix=()):
    """Returns whether the run was calm."""
    out.mkdir()
    lab = [*FAVOURED, *prefix, LAB, "--scenario", scenario, "--out", out, *options]
    done = hbtrace("record", "-o", out / "trace.dat", "--", *lab, status=None)
    if done.returncode == 77:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stderr
    check_books(advise(out), truth := truth_of(out))
    return is_calm(truth)


def check_live_verdict(out):
    """A stranger that did preempt the job is rightly blamed, for as long as the kernel counted."""
    truth = truth_of(out)
    waited_ns = sum(thread["runqueue_ns"] for thread in truth["threads"])
    unplanted_ns = truth["free_ns"] - (truth["planted_free_ns"] or 0)
    was_preempted = min(unplanted_ns, waited_ns) >= truth["span_ns"] / 200
    check_verdict(advise(out), truth, waited_ns if was_preempted else 0)


@needs_tracefs
@pytest.mark.parametrize(
    "words",
    [*SCENARIOS, "preempted-producer --spin", "sq-task --no-start-info", "slow-op --spin"],
)
def test_live(tmp_path, words):
    judge_runs(tmp_path, lambda out: record_lab(out, *words.split()), check_live_verdict)


@needs_tracefs
def test_live_job_in_a_pid_namespace(tmp_path):
    def check(out):
        findings = [finding for finding in advise(out)["findings"] if finding["culprit"]]
        (found,) = [each for each in findings if each["culprit"]["name"] == "dev14_sq_task"]
        assert found["victim"]["ns_tid"] == truth_of(out)["victim"]["tid"] != found["victim"]["tid"]

    container = ["unshare", "--pid", "--fork", "--mount-proc"]
    judge_runs(tmp_path, lambda out: record_lab(out, "sq-task", prefix=container), check)


@needs_tracefs
@needs_trace_cmd
@needs_perfetto
def test_live_recording_in_perfetto(tmp_path):
    record_lab(out := tmp_path / "run", "systemctl")
    rows = convert_and_query(tmp_path, [out], waits=WAITS)
    assert rows["problems"] == []
    check_scheduler(rows, out / "trace.dat")
    (timeline,) = out.rglob("trace_view.json")
    check_profile(rows, ChromeTrace(timeline), truth_of(out)["profile_offset_ns"])
