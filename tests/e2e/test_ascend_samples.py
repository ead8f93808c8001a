"""Real Ascend profiles. The right answers are the vendor's own, read from the same files."""

import csv
import json
import re
import shutil
import sqlite3
from decimal import Decimal

import pytest
from ascend_db import write_database
from chrome import ChromeTrace, to_ns
from harness import SAMPLES, advise, hbtrace, needs_samples
from planted import Trace

pytestmark = needs_samples
ASCEND = SAMPLES / "ascend"
TIMELINES = sorted([*ASCEND.rglob("trace_view.json"), *ASCEND.rglob("msprof_*.json")])
DATABASES = sorted(ASCEND.rglob("ascend_pytorch_profiler*.db"))
LEVEL2 = ASCEND / "pt-2025-2rank-json/level2"


def short(path):
    return "/".join(path.relative_to(ASCEND).parts[:3] + (path.name,))[-70:]


def test_every_profile_is_found():
    assert (len(TIMELINES), len(DATABASES)) == (11, 4)


@pytest.mark.parametrize("path", TIMELINES, ids=short)
def test_totals_are_the_vendors(path):
    report = advise(path)
    (device,) = report["devices"]
    vendor = ChromeTrace(path).overlap_totals()
    assert vendor["Free"] > 0
    for key, lane in [
        ("free_ns", "Free"),
        ("computing_ns", "Computing"),
        ("communication_ns", "Communication"),
        ("exposed_communication_ns", "Communication(Not Overlapped)"),
    ]:
        assert abs(device[key] - vendor[lane]) <= 200, key
    assert sum(device["causes"].values()) == device["free_ns"]
    early_ns = -ChromeTrace(path).shortest_launch_delay()
    assert len(report["warnings"]) == (early_ns > 0)
    for warning in report["warnings"]:
        behind_us = float(re.search(r"at least ([\d.]+) us behind", warning)[1])
        assert behind_us == pytest.approx(early_ns / 1000, rel=0.01)


@pytest.mark.parametrize("path", TIMELINES, ids=short)
def test_bubbles_are_the_vendors_free_slices(tmp_path, path):
    vendor = [to_ns(span["dur"]) for span in ChromeTrace(path).spans if span["name"] == "Free"]
    assert advise(path)["devices"][0]["bubbles"] == len(vendor)
    hbtrace("convert", path, "-o", tmp_path / "out.json")
    events = json.loads((tmp_path / "out.json").read_text(), parse_float=Decimal)["traceEvents"]
    (lane,) = [(e["pid"], e["tid"]) for e in events if e.get("args") == {"name": "Bubbles"}]
    drawn = [to_ns(e["dur"]) for e in events if e["ph"] == "X" and (e["pid"], e["tid"]) == lane]
    assert abs(max(drawn) - max(vendor)) <= 2


@pytest.mark.parametrize("path", sorted(ASCEND.rglob("step_trace_time.csv")), ids=short)
def test_steps_are_the_vendors(path):
    with path.open() as file:
        vendor = {int(row["Step"]): float(row["Free"]) * 1000 for row in csv.DictReader(file)}
    (device,) = advise(path.parents[1])["devices"]
    ours = {step["step"]: step["free_ns"] for step in device["steps"]}
    assert ours == pytest.approx(vendor, abs=200)


@pytest.mark.parametrize(
    "directory, expected",
    [
        ("pt-2025-2rank-json/level2", [(None, 0, 0), (None, 1, 1)]),
        ("pt-2025-2rank-db/level0", [("ubuntu", 0, 0), ("ubuntu", 1, 1)]),
        ("pt-2026-matmul", [("hdspace-32g-outer-17", None, 0)]),
        ("msprof-2026-tiny", [(None, None, 0)]),
        ("msprof-2023-mindspore", [("A2007104679", 0, 0), ("A2007104679", 1, 1)]),
    ],
)
def test_directories_give_each_device_once(directory, expected):
    devices = advise(ASCEND / directory)["devices"]
    assert [(device["host"], device["rank"], device["device"]) for device in devices] == expected


def test_iterations_add_up_without_the_gap_between_them():
    devices = advise(ASCEND / "msprof-2023-mindspore")["devices"]
    assert [device["free_ns"] for device in devices] == [113630 + 114640, 115110 + 118870]


def test_iterations_of_a_graph_are_not_host_bound():
    for device in advise(ASCEND / "msprof-2023-mindspore")["devices"]:
        assert device["causes"].get("device_wait", 0) > 0.8 * device["free_ns"]


@pytest.mark.parametrize("path", DATABASES, ids=short)
def test_database_totals_and_steps_are_the_vendors(path):
    analysis = sqlite3.connect(f"file:{path.with_name('analysis.db')}?immutable=1", uri=True)
    columns = "step, free, computing, communication, communication_not_overlapped"
    ((step, *vendor_us),) = analysis.execute(f"select {columns} from StepTraceTime")
    analysis.close()
    report = advise(path)
    (device,) = report["devices"]
    keys = ["free_ns", "computing_ns", "communication_ns", "exposed_communication_ns"]
    assert [device[key] for key in keys] == [round(us * 1000) for us in vendor_us]
    assert [(s["step"], s["free_ns"]) for s in device["steps"]] == [(int(step), device["free_ns"])]
    assert sum(device["causes"].values()) == device["free_ns"]
    # Launches grow prompter as the step goes on, which must not pass for a drifting clock.
    assert all("was at least" in warning for warning in report["warnings"])


@pytest.mark.parametrize(
    "path", [path for path in TIMELINES if "level2" in str(path) or "2026" in str(path)], ids=short
)
def test_database_of_the_same_run_gives_the_same_report(tmp_path, path):
    """No sample has both forms, so the database is written from the JSON."""
    version = "1.0.0" if "level2" in str(path) else "1.2.0"
    database = write_database(tmp_path / "run.db", ChromeTrace(path).events, version)
    reports = [advise(shutil.copy(path, tmp_path / "run.json")), advise(database)]
    (theirs,), (ours,) = [report["devices"] for report in reports]
    for key in ["device", "free_ns", "computing_ns", "communication_ns"]:
        assert ours[key] == theirs[key], key
    for cause in ours["causes"].keys() | theirs["causes"].keys():
        assert abs(ours["causes"].get(cause, 0) - theirs["causes"].get(cause, 0)) <= 2, cause
    assert ours["steps"] == theirs["steps"]
    findings = [[(f["cause"], f["op"], f["count"]) for f in r["findings"]] for r in reports]
    assert findings[0] == findings[1]


@pytest.mark.parametrize("group", ["Ascend Hardware", "HCCL", "Python", "CANN"])
def test_renamed_group_is_known_by_its_content(tmp_path, group):
    original = shutil.copy(next(LEVEL2.glob("rank0*/*/trace_view.json")), tmp_path / "a.json")
    text, count = re.subn(f'"name": ?"{group}"', '"name": "New name"', original.read_text())
    assert count > 0
    (tmp_path / "b.json").write_text(text)
    (before,), (after,) = [advise(tmp_path / name)["devices"] for name in ("a.json", "b.json")]
    for key in ["free_ns", "computing_ns", "communication_ns", "causes"]:
        assert after[key] == before[key], key


@pytest.mark.parametrize("form", ["json", "db"])
@pytest.mark.parametrize("level", ["level0", "level2"])
def test_every_launch_is_followed(form, level):
    for device in advise(ASCEND / f"pt-2025-2rank-{form}" / level)["devices"]:
        assert device["causes"].get("unknown", 0) < device["free_ns"] / 1000


def test_preemption_planted_in_a_real_profile(tmp_path):
    """The longest bubble of this rank lies inside a Dequeue@Conv2D, which compiles a kernel."""
    profile = shutil.copytree(LEVEL2 / "rank0_ascend_pt", tmp_path / "rank0_ascend_pt")
    main, acl = ("python3", 3178231), ("acl_thread", 3181770)
    bubble_ns, planted_at_us = 1736412474733239964, 200_000
    trace = Trace(nr_cpus=192)
    for cpu, task in [(88, main), (89, ("pt_autograd_0", 3186523)), (90, acl)]:
        trace.run(0, cpu, task)
        trace.sleep(600_000, cpu, task)
    trace.preempt(planted_at_us + 100, planted_at_us + 1100, 90, acl, ("dev14_sq_task", 900))
    offset_ns = bubble_ns - 5000 * 10**9 - planted_at_us * 1000

    inputs = [trace.save(tmp_path / "t.txt"), profile, "--clock-offset", offset_ns]
    assert advise(*inputs)["devices"][0]["causes"]["preempted"] == 1000_000
    (part,) = [part for part in advise(*inputs, "--bubble", 1)["parts"] if part["culprit"]]
    assert (part["thread"]["tid"], part["culprit"], part["cpu"]) == (3181770, "dev14_sq_task", 90)
