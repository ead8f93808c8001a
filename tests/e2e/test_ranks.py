"""Slow ranks and links. The truth is the simulator's, a planted mesh's, or the samples' own."""

import dataclasses
import json
import re

import pytest
from cluster import Fault, Job, simulate, truth_of, write_profiles
from harness import SAMPLES, TRACES, advise, hbtrace, needs_samples
from planted_hccl import write_mesh

DATA = Job(nr_ranks=8)
TENSOR = Job(nr_ranks=16, tensor=4)
PIPELINE = Job(nr_ranks=16, tensor=2, stages=2, nr_layers=2, nr_microbatches=4)
LAYOUTS = {
    "data": DATA,
    "tensor": TENSOR,
    "pipeline": PIPELINE,
    "batched sends": dataclasses.replace(PIPELINE, tensor=1, stages=4, batches_sends=True),
    "host bound": dataclasses.replace(DATA, host_load=1.4),
    "host far ahead": dataclasses.replace(TENSOR, synchronises=False),
    "no steps": dataclasses.replace(DATA, has_step_ranges=False),
    "no group names": dataclasses.replace(TENSOR, has_nccl_args=False, has_pg_config=False),
}


def run_job(directory, job, *faults):
    run = simulate(job.with_faults(*faults))
    write_profiles(run, directory)
    return advise(directory), truth_of(run)


def text_of(*inputs):
    return " ".join(hbtrace("advise", *inputs).stdout.split())


def kinds_of(report):
    return {slow["rank"]: slow["kind"] for slow in report["cluster"]["slow"]}


def cost_of(report):
    return report["cluster"]["cost_ppm"] / 1e6


def edit_profiles(directory, edit):
    for path in directory.glob("*.json"):
        document = json.loads(path.read_text())
        edit(document, document["distributedInfo"]["rank"])
        path.write_text(json.dumps(document))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_healthy_job_names_nobody(tmp_path, layout):
    report, _ = run_job(tmp_path, LAYOUTS[layout])
    assert report["slow_ranks"] == report["cluster"]["slow_links"] == []
    assert all(rank["matched"] >= 0.95 * rank["collectives"] for rank in report["cluster"]["ranks"])


@pytest.mark.parametrize("fault", ["device", "loader"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_slow_rank_is_named_and_priced(tmp_path, layout, fault):
    size = 1.2 if fault == "device" or layout == "host far ahead" else 0.4
    report, truth = run_job(tmp_path, LAYOUTS[layout], Fault(fault, (5,), size))
    assert truth.cost > 0.1
    assert kinds_of(report) == truth.kinds
    assert cost_of(report) == pytest.approx(truth.cost, abs=0.05)


def test_waits_and_last_arrivals_are_the_simulators(tmp_path):
    report, truth = run_job(tmp_path, TENSOR, Fault("device", (6,), 0.3))
    for rank in report["cluster"]["ranks"]:
        # Ends lie up to 6 us apart, so a closer finish can go either way.
        slack_ns = 6000 * rank["matched"]
        assert rank["waited_ns"] == pytest.approx(truth.waited_ns[rank["rank"]], abs=slack_ns)
    mates = next(g for g in report["cluster"]["groups"] if sorted(g["ranks"]) == [4, 5, 6, 7])
    assert mates["last_ranks"] == [c.last_rank for c in truth.collectives if c.ranks == range(4, 8)]
    assert report["cluster"]["step_ns"] == pytest.approx(truth.step_ns, rel=0.02)


@pytest.mark.parametrize("job", [TENSOR, PIPELINE])
def test_blame_passes_through_the_ranks_that_only_relay_it(tmp_path, job):
    job = dataclasses.replace(job, nr_hiccups=0)
    report, truth = run_job(tmp_path, job, Fault("device", (6,), 0.8))
    caused_ns = [rank["caused_wait_ns"] for rank in report["cluster"]["ranks"]]
    assert truth.times_last[7] >= job.nr_steps, "its mate comes last to its other group"
    assert max(caused_ns) == caused_ns[6] > 15 * caused_ns[7]
    waited_ns = sum(rank["waited_ns"] for rank in report["cluster"]["ranks"])
    assert sum(caused_ns) == pytest.approx(waited_ns, rel=1e-6)


def test_findings_are_priced_for_the_job(tmp_path):
    """Rank 2's loader costs nothing while rank 5's is slower, and rank 5's only the difference."""
    job = dataclasses.replace(DATA, nr_hiccups=0, work_spread=0)
    mild, gross = Fault("loader", (2,), 0.2), Fault("loader", (5,), 0.5)
    report, truth = run_job(tmp_path, job, mild, gross)
    assert report["slow_ranks"] == [5, 2]
    found = {f["rank"]: f for f in report["findings"] if f["cause"] == "input"}
    assert report["findings"][0] == found[5]
    without_gross_ns = simulate(job.with_faults(mild)).step_ns
    assert found[5]["predicted_step_ns"] == pytest.approx(without_gross_ns, rel=0.03)
    assert found[2]["recoverable_ns"] < found[2]["own_recoverable_ns"] / 20
    assert found[2]["joint_recoverable_ns"] > found[2]["own_recoverable_ns"] / 2
    assert report["cluster"]["predicted_step_ns"] == pytest.approx(truth.healthy_step_ns, rel=0.03)
    for device in report["devices"]:
        assert device["predicted_step_ns"] == pytest.approx(truth.healthy_step_ns, rel=0.03)
        assert 0 <= device["predicted_free_ns"] <= device["free_ns"]


def test_pauses_in_some_steps_name_their_cause(tmp_path):
    report, _ = run_job(tmp_path, DATA, Fault("gc", (3,), 0.6))
    assert [(slow["rank"], slow["cause"]) for slow in report["cluster"]["slow"]] == [(3, "gc")]


def test_pauses_that_every_rank_has_name_nobody(tmp_path):
    report, truth = run_job(tmp_path, DATA, Fault("gc", tuple(range(8)), 0.8))
    assert truth.cost > 0.2 and report["slow_ranks"] == []
    assert report["cluster"]["waiting_ppm"] > 100_000


def test_one_bad_step_is_no_slow_rank(tmp_path):
    job = dataclasses.replace(DATA, nr_steps=6, nr_hiccups=0)
    report, truth = run_job(tmp_path, job, Fault("gc", (3,), 2, every_nr_steps=6))
    assert truth.cost > 0.2 and report["slow_ranks"] == []


def test_a_whole_host_is_named_although_its_ranks_hide_each_other(tmp_path):
    report, _ = run_job(tmp_path, Job(nr_ranks=32), Fault("device", tuple(range(8, 16)), 0.3))
    assert sorted(report["slow_ranks"]) == list(range(8, 16))
    assert "ranks 8-15 are slow, each of them on node0001" in text_of(tmp_path)


@pytest.mark.parametrize("fault", ["device", "loader", "ops"])
def test_a_whole_stage_is_set_against_the_other_stages(tmp_path, fault):
    job = dataclasses.replace(PIPELINE, nr_ranks=8, tensor=1, stages=4)
    report, truth = run_job(tmp_path, job, Fault(fault, (0, 1), 6 if fault == "ops" else 0.6))
    assert kinds_of(report) == truth.kinds


@pytest.mark.parametrize("fault", ["device", "loader"])
def test_half_the_ranks_can_be_slow(tmp_path, fault):
    report, truth = run_job(tmp_path, Job(nr_ranks=16), Fault(fault, tuple(range(8, 16)), 0.4))
    assert kinds_of(report) == truth.kinds


@pytest.mark.parametrize("fault", ["device", "loader"])
def test_a_synchronise_that_the_profile_lacks_is_still_a_wait(tmp_path, fault):
    """As at Ascend's Level0."""
    _, truth = run_job(tmp_path, DATA, Fault(fault, (5,), 0.6))

    def drop_synchronises(document, _):
        events = document["traceEvents"]
        events[:] = [e for e in events if "Synchronize" not in e.get("name", "")]

    edit_profiles(tmp_path, drop_synchronises)
    report = advise(tmp_path)
    assert kinds_of(report) == truth.kinds
    assert cost_of(report) == pytest.approx(truth.cost, abs=0.05)


def test_three_steps_show_a_gross_fault(tmp_path):
    job = Job(nr_ranks=2, nr_steps=3, nr_hiccups=0)
    run_job(tmp_path, job, Fault("loader", (1,), 1))

    def hide_the_loader(document, _):
        events = document["traceEvents"]
        events[:] = [e for e in events if "DataLoader" not in e.get("name", "")]

    edit_profiles(tmp_path, hide_the_loader)
    assert advise(tmp_path)["slow_ranks"] == [1]


def test_layers_of_one_step_are_not_taken_for_steps(tmp_path):
    job = Job(2, 2, nr_steps=1, nr_layers=12, nr_hiccups=0, has_step_ranges=False)
    report, truth = run_job(tmp_path, job, Fault("device", (1,), 0.07))
    assert truth.cost > 0.04 and report["slow_ranks"] == []


@pytest.mark.parametrize("faults", [(), (Fault("device", (1,), 0.8),)])
def test_a_pipeline_without_replicas(tmp_path, faults):
    """Its last stage is the heaviest by design."""
    job = dataclasses.replace(PIPELINE, nr_ranks=4, tensor=1, stages=4)
    report, truth = run_job(tmp_path, job, *faults)
    assert kinds_of(report) == truth.kinds


def test_a_slow_link_is_pinned_where_two_slow_groups_cross(tmp_path):
    report, truth = run_job(tmp_path, TENSOR, Fault("link", (6,), 2))
    assert kinds_of(report) == {6: "link"}
    links = sorted(link["ranks"] for link in report["cluster"]["slow_links"])
    assert links == [[2, 6, 10, 14], [4, 5, 6, 7]]
    assert cost_of(report) == pytest.approx(truth.cost, abs=0.03)


def test_a_slow_link_with_nothing_to_compare_blames_nobody(tmp_path):
    report, truth = run_job(tmp_path, DATA, Fault("link", (6,), 4))
    assert truth.cost > 0.2
    assert report["slow_ranks"] == report["cluster"]["slow_links"] == []


def test_missing_ranks_are_listed_and_the_rest_compared(tmp_path):
    job = dataclasses.replace(TENSOR, missing_ranks=(2, 7, 15))
    report, truth = run_job(tmp_path, job, Fault("device", (6,), 0.4))
    assert report["slow_ranks"] == [6] and report["cluster"]["missing_ranks"] == [2, 7, 15]
    assert cost_of(report) == pytest.approx(truth.cost, abs=0.05)
    assert any(line.startswith("ranks 2,7,15: no profile") for line in report["warnings"])


def test_the_mates_of_a_missing_slow_rank_are_not_blamed(tmp_path):
    job = dataclasses.replace(TENSOR, missing_ranks=(6,))
    report, _ = run_job(tmp_path, job, Fault("device", (6,), 0.5))
    assert report["slow_ranks"] == report["cluster"]["slow_links"] == []
    assert "but some are missing" in text_of(tmp_path)


def test_a_mildly_slow_rank_is_not_blamed_for_a_missing_one(tmp_path):
    job = dataclasses.replace(DATA, missing_ranks=(6,), nr_layers=1)
    report, _ = run_job(tmp_path, job, Fault("loader", (6,), 2), Fault("loader", (1,), 0.15))
    assert report["slow_ranks"] == []


def test_ends_that_lie_milliseconds_apart_are_still_one_collective(tmp_path):
    """As with NCCL over sockets."""
    run_job(tmp_path, dataclasses.replace(DATA, nr_layers=1), Fault("loader", (5,), 2))

    def end_sooner(document, rank):
        calls = [e for e in document["traceEvents"] if e.get("name", "").startswith("ncclDev")]
        for number, call in enumerate(calls):
            call["dur"] -= 1500 * (call["dur"] > 9000) * (number // 2 % 2) * (rank != 5)

    edit_profiles(tmp_path, end_sooner)
    report = advise(tmp_path)
    assert report["slow_ranks"] == [5]
    assert all(rank["matched"] == rank["collectives"] for rank in report["cluster"]["ranks"])


@pytest.mark.parametrize("numbers_agree", [True, False])
def test_captures_that_start_at_different_steps(tmp_path, numbers_agree):
    job = Job(nr_ranks=24, nr_steps=10, max_late_steps=3, seed=3)
    run = simulate(job.with_faults(Fault("device", (9,), 0.3)))
    late_steps = max(run.first_steps) - min(run.first_steps)
    assert late_steps > 0
    write_profiles(run, tmp_path)

    def count_from_own_start(document, rank):
        for event in document["traceEvents"]:
            if found := re.fullmatch(r"ProfilerStep#(\d+)", event.get("name", "")):
                event["name"] = f"ProfilerStep#{int(found[1]) - run.first_steps[rank // 8]}"

    if not numbers_agree:
        edit_profiles(tmp_path, count_from_own_start)
    report = advise(tmp_path)
    assert report["slow_ranks"] == [9]
    assert report["cluster"]["steps"] == len(run.shared_steps)
    assert any(f"start up to {late_steps} step" in line for line in report["warnings"])


def test_a_dropped_kernel_costs_only_itself(tmp_path):
    run_job(tmp_path, DATA, Fault("device", (5,), 0.3))

    def drop_one(document, rank):
        events = document["traceEvents"]
        if rank == 2:
            events.remove([e for e in events if e.get("name", "").startswith("ncclDev")][17])

    edit_profiles(tmp_path, drop_one)
    report = advise(tmp_path)
    assert report["slow_ranks"] == [5]
    assert all(rank["matched"] == rank["collectives"] for rank in report["cluster"]["ranks"])


def test_ranks_of_another_run_are_not_compared(tmp_path):
    write_profiles(simulate(DATA), tmp_path, range(7))
    other = dataclasses.replace(DATA, seed=2).with_faults(Fault("device", (7,), 0.5))
    write_profiles(simulate(other), tmp_path, [7])
    report = advise(tmp_path)
    assert report["slow_ranks"] == []
    assert any(line.startswith("rank 7: no collective ends") for line in report["warnings"])


class TestPlanes:
    @pytest.mark.parametrize(
        "ranks, present, lists_ranks",
        [
            ([0, 1, 2, 3], [0, 1], False),
            ([1, 9, 17, 25], [1, 9], False),
            ([1, 9, 17, 25], [9], True),
        ],
    )
    def test_they_name_a_rank_with_no_profile(self, tmp_path, ranks, present, lists_ranks):
        write_mesh(tmp_path, ranks, present, {ranks[2]: 2000}, lists_ranks=lists_ranks)
        report = advise(tmp_path)
        assert kinds_of(report) == {ranks[2]: "unknown"}
        assert cost_of(report) == pytest.approx(2000 / 8500, abs=0.01)

    def test_a_rank_with_a_profile_gets_its_reason(self, tmp_path):
        write_mesh(tmp_path, [0, 1, 2, 3], [0, 1, 2, 3], {2: 2000})
        assert kinds_of(advise(tmp_path)) == {2: "device"}

    def test_a_healthy_mesh_names_nobody(self, tmp_path):
        assert advise(write_mesh(tmp_path, [0, 1, 2, 3], [0, 1]))["slow_ranks"] == []

    def test_they_show_one_slow_link_within_a_group(self, tmp_path):
        write_mesh(tmp_path, [0, 1, 2, 3], [0, 1, 2, 3], slow_links={frozenset((1, 3)): 4})
        report = advise(tmp_path)
        (link,) = report["cluster"]["slow_links"]
        assert (link["ranks"], link["medium"], report["slow_ranks"]) == ([1, 3], "HCCS", [])
        assert link["cost_ppm"] / 1e6 == pytest.approx(1200 / 7700, abs=0.01)


def test_the_blame_goes_on_to_the_thread():
    text = text_of(TRACES / "ranks")
    assert re.match(r"Rank 1 .* cost the job [\d.]+% because acl_thread .* by dev14_sq_task", text)


@needs_samples
def test_dlrm_has_its_listed_order_and_one_step_names_nobody():
    report = advise(SAMPLES / "kineto/dlrm-8rank")
    (group,) = report["cluster"]["groups"]
    assert group["last_ranks"] == [7, 7, 7, 7, 7, 5, 5, 4]
    assert report["slow_ranks"] == []


@needs_samples
def test_both_ascend_ranks_wait_for_one_that_is_not_in_the_sample():
    root = SAMPLES / "ascend/pt-2025-2rank-json/level2"
    (path,) = root.glob("rank0*/*/trace_view.json")
    waits = [e for e in json.loads(path.read_text()) if e["name"] == "Notify_Wait"]
    awaited = max(waits, key=lambda event: event["dur"])["args"]["dst rank"]
    report = advise(root)
    assert report["slow_ranks"] == [awaited] and report["cluster"]["slow"][0]["tentative"]
    assert report["cluster"]["missing_ranks"] == [2, 3, 4, 5, 6, 7]


@needs_samples
def test_two_captures_of_each_rank_are_not_mixed():
    report = advise(SAMPLES / "ascend/pt-2025-2rank-json")
    assert sorted(rank["matched"] for rank in report["cluster"]["ranks"]) == [0, 0, 4, 4]
    assert any("more than once" in line for line in report["warnings"])
