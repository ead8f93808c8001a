"""Several lab processes as the ranks of one job."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BUILD, LAB, ROOT, TRACES, advise, needs_tracefs, run
from live import judge_runs
from test_lab import Run, duration_ns, unless_skipped

sys.path.insert(0, str(ROOT / "tests" / "accuracy"))

import lab_ranks  # noqa: E402
from scoring import has_culprit  # noqa: E402

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


@pytest.fixture(params=["recorded", "gc", "sync", "queue-full"])
def ranks(request, tmp_path):
    """The last two make one rank wait for its device, and so for its peers, in mid-step."""
    if request.param == "recorded":
        return [Run(path) for path in sorted((TRACES / "ranks").glob("rank*"))]
    job = lab_ranks.LabJob(3, 1, request.param, nr_steps=3)
    assert unless_skipped(run(*job.command(LAB, tmp_path), status=None)).returncode == 0
    return [Run(tmp_path / f"rank{rank}") for rank in range(3)]


def test_collectives_end_together_after_the_last_rank_arrives(ranks):
    lanes = [
        [
            (event["name"], event["start"] - offset_ns, event["end"] - offset_ns)
            for event in rank.profile.slices("Communication", "hcom_")
        ]
        for rank in ranks
        for offset_ns in [rank.truth["profile_offset_ns"]]
    ]
    assert len(lanes) == 3 and len(lanes[0]) == 2 * len(ranks[0].truth["step_free_ns"])
    waits_ns = [0, 0, 0]
    for number, members in enumerate(zip(*lanes, strict=True)):
        names, starts, ends = zip(*members, strict=True)
        assert set(names) == {f"hcom_allReduce__271_{number}_1"}
        assert len(set(ends)) == 1 and ends[0] > max(starts)
        for index, rank in enumerate(ranks):
            assert starts[rank.truth["collectives"][number]["last_rank"]] == max(starts)
            waits_ns[index] += max(starts) - starts[index]
    assert waits_ns == [rank.truth["waited_ns"] for rank in ranks]
    for rank in ranks:
        rows = ("Computing", "Communication(", "Free")
        parts = [duration_ns(rank.profile.slices("Overlap Analysis", row)) for row in rows]
        assert sum(parts) == rank.truth["span_ns"] and parts[-1] == rank.truth["free_ns"]


def test_a_rank_that_fails_ends_the_job_and_its_file_is_not_used_again(tmp_path):
    def rank(number, *options):
        job = ["--ranks", 2, "--rank", number, "--job", tmp_path / "job", "--steps", 2]
        out = tmp_path / f"rank{number}"
        return run(LAB, "--scenario", "healthy", *job, "--out", out, *options, status=1).stderr

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(rank, 0)
        assert "cannot put python3 on CPU 1023" in rank(1, "--cpus", "1023,1023")
        assert "rank 1 has left the job" in waiting.result()
    assert "has had a rank 0 already" in rank(0)


@needs_tracefs
def test_advise_names_the_preempted_rank_and_its_culprit(tmp_path):
    job = lab_ranks.LabJob(2, 1, "sq-task", strength=4, nr_steps=12)

    def check(out):
        report = advise(out)
        first, planted = report["findings"][0], job.truths(out)[1]
        assert report["slow_ranks"][:1] == [1]
        assert (first["rank"], first["cause"]) == (1, "preempted")
        assert has_culprit(first, planted)

    def record(out):
        return lab_ranks.record(BUILD, job, out) <= lab_ranks.MAX_DISTURBANCE

    judge_runs(tmp_path, record, check)
