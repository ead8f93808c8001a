"""MindStudio Insight's own scripts as an oracle.

HBTRACE_VENDOR_SCRIPTS names scripts/ftrace_tools in a checkout of Ascend/msinsight.
"""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from harness import TRACES, hbtrace, run
from insight import convert, query
from simulated import Host

SCRIPTS = os.environ.get("HBTRACE_VENDOR_SCRIPTS", "")
FIGURES = ("running_ns", "runnable_ns", "sleeping_ns", "switches", "preemptions")

pytestmark = pytest.mark.skipif(not SCRIPTS, reason="HBTRACE_VENDOR_SCRIPTS is not set")


def script(name, *arguments):
    run(sys.executable, "-B", Path(SCRIPTS) / name, *arguments)


def analysed(database):
    """What trace_analyze.py makes of a database: threads by CPU, and interrupts by victim."""
    script("trace_analyze.py", "--input", database)
    assert database.with_name(f"{database.stem}_report.xlsx").stat().st_size > 0
    tasks = query(
        database,
        "SELECT comm, pid, cpu_id, running_ns, runnable_ns, sleeping_ns, cs_count,"
        " cs_involuntary_count FROM trace_task_summary",
    )
    interrupts = query(
        database, "SELECT comm, pid, cpu_id, irq_name, count, time_ns FROM trace_irq_detail"
    )
    return {row[:3]: row[3:] for row in tasks}, {row[:4]: row[4:] for row in interrupts}


def our_stats(trace):
    report = json.loads(hbtrace("stats", "--json", trace).stdout)
    tasks = {
        (row["name"], row["tid"], row["cpu"]): tuple(row[key] for key in FIGURES)
        for row in report["thread_cpus"]
        if any(row[key] for key in FIGURES[:3])
    }
    interrupts = {
        (row["name"], row["tid"], row["cpu"], row["interrupt"]): (row["count"], row["time_ns"])
        for row in report["interrupted"]
        if row["tid"] and row["count"]
    }
    assert tasks and interrupts
    return tasks, interrupts


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """A trace that the vendor's converter handles correctly, and its database."""
    directory = tmp_path_factory.mktemp("vendor")
    trace = Host(seed=6, plain=True).trace.save(directory / "t.txt")
    # It needs microseconds, and an uptime of five digits.
    trace.write_text(re.sub(r" (\d{4}\.\d{6})000:", r" 1\1:", trace.read_text()))
    script("trace_convert.py", "--input", trace, "--output", directory / "theirs.db")
    return trace, directory / "theirs.db"


def test_the_schema_is_the_vendors(converted, tmp_path):
    def schema(database):
        tables = ("process", "thread", "slice", "counter", "flow")
        indexes = "SELECT name FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL"
        return (
            [query(database, f"PRAGMA table_info({table})") for table in tables],
            {
                row: query(database, f"PRAGMA index_info({row[0]})")
                for row in query(database, indexes)
            },
            sorted(query(database, "SELECT * FROM process")),
        )

    assert schema(convert(tmp_path, converted[0])) == schema(converted[1])


def test_both_databases_and_stats_give_the_same_totals(converted, tmp_path):
    trace, theirs = converted

    assert analysed(convert(tmp_path, trace)) == analysed(theirs) == our_stats(trace)


@pytest.mark.parametrize("name", ["sq-task", "systemctl"])
def test_its_analysis_of_a_real_recording_agrees_with_stats(name, tmp_path):
    trace = TRACES / name / "trace.dat"
    tasks, interrupts = our_stats(trace)
    for key, figures in tasks.items():
        # trace_analyze.py itself declines to count these threads' switches.
        if re.search("kworker|migration|swapper", key[0]):
            tasks[key] = (*figures[:3], 0, 0)

    assert analysed(convert(tmp_path, trace)) == (tasks, interrupts)
