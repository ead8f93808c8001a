"""The main job on an arm64 kernel. scripts/check-arm64 runs this, with each size of page."""

import json
import os
import re
import struct
from collections import Counter

import pytest
from harness import in_guest
from planted_host import cpus_of
from recorder import report, snapshot_of
from test_main_job import check_books, truth_of

PAGE_BYTES = int(os.environ.get("HBTRACE_GUEST_PAGE_KB", 4)) * 1024
NR_MARKS = 3000

SCRIPT = rf"""
set -e
uname -m >machine.txt
awk '/KernelPageSize/ {{ print $2 * 1024; exit }}' /proc/self/smaps >page.txt

job="hblab --scenario sq-task --cpus 2,3 --time-scale 16 --steps 4 --ops 24"
mkdir job
hbtrace record -o job/trace.dat --futex --stacks -- $job --out job
hbtrace advise job --json --plan plan.json --only dev14_sq_task >advice.json
hbtrace stats job/trace.dat --json >stats.json

mkfifo /tmp/go /tmp/said
$job --hold --out /tmp/next </tmp/go >/tmp/said &
exec 3>/tmp/go 4</tmp/said
read -r _ <&4
culprit=$(dirname "$(grep -slx dev14_sq_task /proc/[0-9]*/task/*/comm)")
mask() {{ sed -n 's/^Cpus_allowed_list:.//p' $culprit/status >>masks.txt; }}
mask
hbtrace bind plan.json --apply
mask
hbtrace bind plan.json --undo
mask
kill $!

# Enough events on one CPU to fill several pages.
mark='for n in $(seq $0 $1); do printf mark-$n >/proc/self/comm; done'
hbtrace record -o flight.dat --last 600 -- taskset -c 1 sh -ec "
    sh -c '$mark' 1 {NR_MARKS}
    kill -USR1 \$HBTRACE_PID
    until [ -e flight.1.dat ]; do sleep 0.1; done
    sh -c '$mark' {NR_MARKS + 1} {2 * NR_MARKS}"
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    return in_guest(SCRIPT, tmp_path_factory.mktemp("guest"), "-c", 4, "-n", 1)


def test_the_file_has_the_kernels_page_size(guest):
    assert (guest / "machine.txt").read_text() == "aarch64\n"
    assert int((guest / "page.txt").read_text()) == PAGE_BYTES
    header = (guest / "job" / "trace.dat").read_bytes()[:18]
    assert struct.unpack("<10s2s2BI", header)[2:] == (0, 8, PAGE_BYTES)


def test_the_planted_fault_is_found(guest):
    advice, truth = json.loads((guest / "advice.json").read_text()), truth_of(guest / "job")
    check_books(advice, truth)
    # A busy host stalls the emulated CPUs, often in an interrupt, which is then rightly blamed.
    preemptions = [finding for finding in advice["findings"] if finding["cause"] == "preempted"]
    first = max(preemptions, key=lambda finding: finding["free_ns"])
    assert first["cpus"] == [truth["cpu"]]
    assert first["culprit"]["tid"] == truth["culprit"]["tid"]
    assert first["victim"]["tid"] == truth["victim"]["tid"]


def test_trace_cmd_finds_the_same_events(guest):
    trace = guest / "job" / "trace.dat"
    theirs = Counter(re.findall(r"\[\d+\] .*?\d\.\d+: (\w+):", report(trace, "-N")))
    ours = json.loads((guest / "stats.json").read_text())["events"]
    assert snapshot_of(trace)["missing_events"] == []
    for name in ("sched_switch", "irq_handler_entry", "ipi_entry", "ipi_exit", "sys_enter_futex"):
        assert ours[name] == theirs[name] > 0, name


def test_an_ipi_is_one_interrupt(guest):
    """arm64 reports it twice: as an IRQ, and within that as an IPI."""
    text = report(guest / "job" / "trace.dat", "-N")
    nr_entered = len(re.findall(r"\d: (?:irq_handler|softirq)_entry:", text))
    nr_left = len(re.findall(r"\d: (?:irq_handler|softirq)_exit:", text))
    nr_counted = json.loads((guest / "stats.json").read_text())["totals"]["interrupts"]
    at_the_ends = 2 * 4  # an IRQ and a softirq on each CPU
    assert min(nr_entered, nr_left) - at_the_ends <= nr_counted <= nr_entered + at_the_ends


def test_bind_moves_the_culprit_and_moves_it_back(guest):
    before, bound, undone = map(cpus_of, (guest / "masks.txt").read_text().split())
    assert before == undone == {truth_of(guest / "job")["cpu"]}
    assert bound and not bound & {2, 3}


@pytest.mark.parametrize(("name", "nr"), [("flight.1.dat", NR_MARKS), ("flight.dat", 2 * NR_MARKS)])
def test_the_flight_recorder_loses_nothing_between_pages(guest, name, nr):
    marks = re.findall(r"newcomm=mark-(\d+)", report(guest / name, "-N"))
    assert list(map(int, marks)) == list(range(1, nr + 1))
