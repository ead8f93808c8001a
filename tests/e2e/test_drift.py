"""A device clock with a planted error. The truth is the same job on a sound clock."""

import random

import pytest
from harness import SAMPLES, advise, needs_samples
from perfetto import convert_and_query, needs_perfetto
from planted import T0_NS, Profile, ns

PERIOD_US = 20_000
NR_TASKS = 500
TASK_US = 1000
CALL_US = 8


def job(ppm=0, offset_us=0, sync=None, delay_us=lambda _: 10, nr_tasks=NR_TASKS):
    """Returns 10 s of a mostly idle device, and its Free by its own clock."""
    profile, starts, ends = Profile(), [], []
    for i in range(nr_tasks):
        launch = 10_000 + i * PERIOD_US
        start = launch + delay_us(i)
        own = [round(us + offset_us + us * ppm / 1e6, 3) for us in (start, start + TASK_US)]
        profile.op(launch - PERIOD_US // 2, launch, "aten::mm", tid=profile.acl)
        profile.task(*own, launch=(launch, launch + CALL_US))
        if sync:
            profile.api(launch + 20, start + TASK_US + 5, f"AscendCL@{sync}", profile.acl)
        starts.append(ns(own[0]))
        ends.append(ns(own[1]))
    return profile, sum(starts[1:]) - sum(ends[:-1])


def analyse(tmp_path, profile, free_ns):
    """Returns the mean of each cause a bubble in us, and the warnings."""
    report = advise(profile.save(tmp_path))
    (device,) = report["devices"]
    assert device["free_ns"] == pytest.approx(free_ns, abs=2)
    assert sum(device["causes"].values()) == device["free_ns"]
    causes = {cause: total / device["bubbles"] / 1000 for cause, total in device["causes"].items()}
    return causes, report["warnings"]


def jitter(seed):
    chance = random.Random(seed)
    return lambda _: round(10 + chance.expovariate(1 / 15), 3)


@pytest.mark.parametrize("ppm, verb", [(29, "gained"), (-29, "lost"), (400, "gained")])
def test_rate_is_found_and_free_stays_the_vendors(tmp_path, ppm, verb):
    causes, (warning,) = analyse(tmp_path, *job(ppm))
    assert f"{verb} {abs(ppm):#.3g}".rstrip(".") + " us a second" in warning
    assert causes["launch"] == pytest.approx(10 - CALL_US, abs=abs(ppm) / 90)
    assert "unknown" not in causes


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("ppm", [-29, 6, 29])
def test_rate_is_found_through_jitter(tmp_path, ppm, seed):
    truth, warnings = analyse(tmp_path / "sound", *job(delay_us=jitter(seed)))
    assert warnings == []
    causes, (_,) = analyse(tmp_path, *job(ppm, delay_us=jitter(seed)))
    assert causes["launch"] == pytest.approx(truth["launch"], abs=1)


def test_tasks_before_their_launches_are_moved_just_enough(tmp_path):
    _, (warning,) = analyse(tmp_path, *job(offset_us=-310))
    assert "device 2 was at least 300 us behind" in warning


@pytest.mark.parametrize(
    "ppm, sync, is_proven",
    [
        (0, "aclrtSynchronizeStream", True),
        (29, None, True),
        (0, None, False),
        (0, "aclrtSynchronizeEvent", False),
    ],
)
def test_clock_that_is_ahead_is_moved_only_on_evidence(tmp_path, ppm, sync, is_proven):
    causes, (warning,) = analyse(tmp_path, *job(ppm, offset_us=870, sync=sync))
    assert ("ahead of the host's" in warning) == is_proven
    assert causes.get("unknown", 0) == pytest.approx(0 if is_proven else 872)
    assert causes.get("launch", 0) < 1


@pytest.mark.parametrize(
    "delay_us",
    [
        lambda i: 10 if i < NR_TASKS / 2 else 300,
        lambda i: 10 + min(i, NR_TASKS - i),
        lambda i: 10 + 100 * i,
        lambda i: 200,
    ],
    ids=["step", "hump", "filling queue", "slow launches"],
)
def test_real_delays_are_not_drift(tmp_path, delay_us):
    _, warnings = analyse(tmp_path, *job(delay_us=delay_us, sync="aclrtSynchronizeStream"))
    assert not any("corrected" in warning for warning in warnings)


@pytest.mark.parametrize("ppm", [0, 29])
def test_one_wrong_link_does_not_move_the_device(tmp_path, ppm):
    causes, warnings = analyse(tmp_path, *job(ppm, delay_us=lambda i: -5000 if i == 77 else 10))
    assert "ignored the launch of 1 of 500 tasks" in warnings[0]
    assert len(warnings) == 1 + bool(ppm)
    assert causes["launch"] == pytest.approx(10 - CALL_US, abs=0.5)


def test_each_device_has_its_own_clock(tmp_path):
    profile, _ = job(offset_us=-110, nr_tasks=20)
    profile.hardware += 1
    profile.task(1000, 2000, launch=(990, 995))
    (warning,) = advise(profile.save(tmp_path))["warnings"]
    assert "device 2 was at least 100 us behind" in warning


@needs_perfetto
def test_timeline_shows_the_true_times(tmp_path):
    profile, _ = job(-29)
    tasks = "select ts from slice where name = 'aclnnMm' order by ts"
    rows = convert_and_query(tmp_path, [profile.save(tmp_path)], tasks=tasks)
    truth = [ns(10_010 + i * PERIOD_US) for i in range(NR_TASKS)]
    assert [ts - T0_NS for (ts,) in rows["tasks"]] == pytest.approx(truth, abs=500)


@needs_samples
@needs_perfetto
def test_no_arrow_of_a_real_profile_points_backwards(tmp_path):
    backwards = """select count(*), sum(b.name glob 'Node@*' or b.name glob 'Dequeue*')
        from flow join slice a on a.id = slice_out join slice b on b.id = slice_in
        where a.name glob 'aclnn*_*' or b.name glob 'aclnn*_*'"""
    profile = SAMPLES / "ascend/pt-2025-2rank-json/level2/rank1_ascend_pt"
    ((nr_arrows, nr_backwards),) = convert_and_query(tmp_path, [profile], arrows=backwards)[
        "arrows"
    ]
    assert nr_arrows > 200 and nr_backwards == 0
