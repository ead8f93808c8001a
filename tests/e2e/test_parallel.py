"""Work is spread over threads, and nothing in the output may show it."""

import json
import os

import pytest
from harness import BUILD, SAMPLES, TRACES, hbtrace, needs_samples, run
from planted_kineto import one_gpu_bubble


def with_threads(count, *arguments):
    done = hbtrace(*arguments, env=os.environ | {"HBTRACE_THREADS": str(count)})
    return done.stdout, done.stderr


def test_warnings_come_in_the_order_of_the_files(tmp_path):
    """The first file takes longest, so the others are done before it."""
    paths = []
    for rank in range(6):
        profile = one_gpu_bubble(pid=100 + rank, rank=rank)
        for i in range(20_000 if rank == 0 else 0):
            profile.op(2000 + i, 2001 + i, "aten::empty")
        path = profile.save(tmp_path)
        path.write_text(path.read_text()[:60] if rank == 2 else path.read_text() + "[]")
        paths.append(path)

    output = with_threads(6, "advise", "--json", *paths)
    report = json.loads(output[0])
    assert [device["rank"] for device in report["devices"]] == [0, 1, 3, 4, 5]
    assert [line.split(":")[0] for line in report["warnings"][:6]] == list(map(str, paths))
    assert "Going on without this profile" in report["warnings"][2]
    assert output == with_threads(1, "advise", "--json", *paths)


@pytest.mark.parametrize("name", ["trace.dat", "trace.txt"])
def test_a_trace_is_read_the_same_on_two_threads(tmp_path, name):
    """Long enough for many batches, with threads that are born all through it."""
    planted = json.loads(run(BUILD / "make-trace", tmp_path / name, 60_000, 80, 500).stdout)

    def results(count):
        out = tmp_path / "out.pftrace"
        reports = [
            with_threads(count, job, "--json", tmp_path / name) for job in ("stats", "advise")
        ]
        return (
            *reports,
            with_threads(count, "convert", tmp_path / name, "-o", out),
            out.read_bytes(),
        )

    on_two = results(2)
    assert json.loads(on_two[0][0])["events"]["sched_switch"] == planted["switches"]
    assert on_two == results(1)


@pytest.mark.parametrize(
    "job",
    [
        TRACES / "ranks",
        pytest.param(SAMPLES / "kineto/dlrm-8rank", marks=needs_samples),
        pytest.param(SAMPLES / "ascend/pt-2025-2rank-db/level2", marks=needs_samples),
    ],
    ids=["traced", "kineto", "databases"],
)
def test_reports_and_timelines_are_the_same_on_any_number_of_threads(tmp_path, job):
    def results(count):
        out = tmp_path / "out.pftrace"
        converted = with_threads(count, "convert", job, "-o", out)
        return with_threads(count, "advise", "--json", job), converted, out.read_bytes()

    assert results(5) == results(1)
