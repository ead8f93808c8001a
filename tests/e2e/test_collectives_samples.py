"""hbtrace collectives on real profiles, against their vendors' own files and listed answers."""

import csv
import json
import sqlite3
from contextlib import closing

import pytest
from harness import SAMPLES, needs_samples
from test_collectives import collectives, kinds, pick

pytestmark = needs_samples
TPU = SAMPLES / "xprof/tpu-v6e-4chip/tpu_inference_2.xplane.pb"
TIMES = ("observed_ns", "hccl_transit_ns", "hccl_wait_ns")
# The vendor sums floating-point times, and we sum whole nanoseconds.
ROUNDING_NS = 2


def output_of(form, rank):
    run = SAMPLES / f"ascend/pt-2025-2rank-{form}/level2"
    return run / f"rank{rank}_ascend_pt/ASCEND_PROFILER_OUTPUT"


def vendor_ops(form, rank):
    """Elapse, transit and wait in ms, and MB sent, by op."""
    if form == "db":
        query = """select hccl_op_name, elapse_time, t.transit_time, wait_time, max(transit_size)
            from CommAnalyzerTime t join CommAnalyzerBandwidth using (hccl_op_name) group by 1"""
        uri = f"file:{output_of(form, rank)}/analysis.db?immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as database:
            return {name: figures for name, *figures in database.execute(query)}
    (step,) = json.loads((output_of(form, rank) / "communication.json").read_text()).values()
    return {
        name.split("@")[0]: [
            *(
                op["Communication Time Info"][f"{t} Time(ms)"]
                for t in ("Elapse", "Transit", "Wait")
            ),
            op["Communication Bandwidth Info"]["HCCS"]["Transit Size(MB)"],
        ]
        for name, op in step["collective"].items()
        if name != "Total Op Info"
    }


@pytest.mark.parametrize("form", ["json", "db"])
def test_hccl_times_are_the_vendors(form):
    report = collectives(output_of(form, 0).parents[1])
    for rank in range(2):
        calls = {call["op"]: call for call in report["calls"] if call["rank"] == rank}
        expected = vendor_ops(form, rank)
        assert calls.keys() == expected.keys() and len(calls) == 4
        for name, (*times_ms, sent_mb) in expected.items():
            times_ns = [calls[name][key] for key in TIMES]
            assert times_ns == pytest.approx([ms * 1e6 for ms in times_ms], abs=ROUNDING_NS)
            assert calls[name]["bytes"] == pytest.approx(sent_mb * 1e6, rel=0.0012)
        if form == "json":
            with open(output_of(form, rank) / "step_trace_time.csv") as file:
                (step,) = csv.DictReader(file)
            exposed_ns = float(step["Communication(Not Overlapped)"]) * 1000
            assert sum(c["stall_ns"] for c in calls.values()) == pytest.approx(exposed_ns, abs=20)
    assert report["collectives"][0]["transfer_ns"] < 400_000
    assert kinds(report) == ["stands_out", "late_peer"]


@pytest.mark.parametrize("form", ["json", "db"])
def test_without_plane_tasks_a_wait_for_absent_ranks_is_not_called_transfer(form):
    report = collectives(SAMPLES / f"ascend/pt-2025-2rank-{form}/level0")
    assert set(pick(report["calls"], *TIMES[1:], "partial")) == {(None, None, 1)}
    assert kinds(report) == ["stands_out", "unknown"]


def test_who_came_last_on_eight_gpus():
    report = collectives(SAMPLES / "kineto/dlrm-8rank")
    assert pick(report["instances"], "devices", "last_rank") == [
        (8, rank) for rank in (7, 7, 7, 7, 7, 5, 5, 4)
    ]
    durations_us = [2146, 7635, 518, 6132, 4882, 4679, 514, 10]
    assert pick(report["calls"][:8], "rank", "transfer_ns", "wait_ns") == [
        (rank, 10_000, (us - 10) * 1000) for rank, us in enumerate(durations_us)
    ]


@pytest.mark.parametrize("spoiled", [b"Hlo Proto", b"%all-reduce = "])
def test_a_real_module_and_a_real_ops_text_each_suffice(tmp_path, spoiled):
    data = TPU.read_bytes()
    assert spoiled in data
    (tmp_path / TPU.name).write_bytes(data.replace(spoiled, b"?" * len(spoiled)))
    report = collectives(tmp_path)
    assert pick(report["collectives"], "kind", "occurrences", "group_size", "buffer_bytes") == [
        ("xla_sync", 12, 2, 4 * 5 * 1024 * 1024 * 256)
    ]
    stalls_ns = [call["stall_ns"] for call in report["calls"] if call["device"] == 0]
    assert stalls_ns == pytest.approx([121687640.000, 121687589.844, 121701026.500], abs=1)
