"""hbtrace compare, on runs whose steps are planted."""

import json
import random
import statistics

import pytest
from cluster.steps import draw_run, saved
from harness import TRACES, advise, hbtrace
from planted import Profile

BUSY_US = 9000


def run_of(directory, gaps_us, rank=0, has_steps=True, busy_us=BUSY_US):
    """Each step is a gap, in which the host computes, and then one task."""
    profile, start = Profile(pid=100 + rank, rank=rank), 0
    for number, gap in enumerate([100, *gaps_us]):
        ready = start + gap
        if has_steps:
            profile.op(start, ready + busy_us - 1, f"ProfilerStep#{number}")
        profile.op(start + 1, ready - 50, "aten::mm")
        profile.queued((ready - 60, ready - 50), (ready - 40, ready - 5))
        profile.task(ready, ready + busy_us, launch=(ready - 30, ready - 10))
        start = ready + busy_us
    profile.save(directory)
    return directory


def compare(*arguments, **options):
    return json.loads(hbtrace("compare", "--json", *arguments, **options).stdout)


def compare_steps(tmp_path, before, after):
    """Each run is a list of devices, and each of those a list of step times."""
    return compare(saved(tmp_path / "a.json", *before), saved(tmp_path / "b.json", *after))


def test_figures_verdicts_and_exit_status(tmp_path):
    slow, quick = run_of(tmp_path / "slow", [3000] * 5), run_of(tmp_path / "quick", [1000] * 5)
    result = compare(slow, quick, "--fail-if-worse")
    assert (result["schema"], result["verdict"], result["warnings"]) == (1, "better", [])
    assert result["before"] == {"free_ns": 15_000_000, "span_ns": 69_000_000}
    assert result["after"] == {"free_ns": 5_000_000, "span_ns": 59_000_000}
    (device,) = result["devices"]
    assert (device["before"]["step_ns"], device["after"]["step_ns"]) == (12_000_000, 10_000_000)
    assert device["change_ppm"] == -166_667 and sum(device["after"]["causes"].values()) == 5_000_000
    assert compare(quick, slow)["verdict"] == "worse"
    assert compare(quick, slow, "--fail-if-worse", status=3)["verdict"] == "worse"
    result = compare(quick, quick, "--fail-if-worse")
    assert (result["verdict"], result["unclear"]) == ("same", False)
    headline = hbtrace("compare", slow, quick).stdout.splitlines()[0]
    assert headline == "Better: step time changed by -16.7%, and Free went from 21.7% to 8.5%."


def test_saved_reports_give_what_their_runs_give(tmp_path):
    runs = [TRACES / "sq-task", run_of(tmp_path / "run", [500, 900, 700, 800], rank=4)]
    for number, run in enumerate(runs):
        (tmp_path / f"{number}.json").write_text(json.dumps(advise(run), sort_keys=number))
    assert compare(tmp_path / "0.json", tmp_path / "1.json") == compare(*runs)
    assert compare("-", runs[1], input=(tmp_path / "0.json").read_text()) == compare(*runs)


def test_prediction_stands_beside_the_outcome(tmp_path):
    run, plan = TRACES / "sq-task", tmp_path / "plan.json"
    (device,) = advise(run, "--plan", plan)["devices"]
    (rank,) = json.loads(plan.read_text())["ranks"]
    assert rank["predicted_free_ns"] > device["predicted_free_ns"]
    for options, source in [([], device), (["--plan", plan], rank)]:
        predicted = compare(run, run, *options)["devices"][0]["predicted"]
        assert predicted == {key: source[f"predicted_{key}"] for key in predicted}
    other = TRACES / "healthy"
    assert "was not made from" in hbtrace("compare", other, other, "--plan", plan, status=1).stderr


@pytest.mark.parametrize("nr_steps, t", [(3, 4.604), (6, 3.169), (16, 2.750)])
def test_noise_is_students(tmp_path, nr_steps, t):
    """t is the two-sided 1% point for 2 * (nr_steps - 1) degrees of freedom, from a table."""
    steps = [10**7 + 5 * 10**5 * (n % 3) for n in range(nr_steps)]
    limit_ns = t * statistics.stdev(steps) * (2 / nr_steps) ** 0.5
    for factor, verdict in [(0.99, "same"), (1.01, "worse")]:
        later = [ns + round(factor * limit_ns) for ns in steps]
        result = compare(saved(tmp_path / "a.json", steps), saved(tmp_path / "b.json", later))
        assert result["verdict"] == verdict


def test_steady_runs_need_a_change_of_one_percent(tmp_path):
    before = saved(tmp_path / "a.json", [1000] * 9)
    for ns, verdict in [(991, "same"), (989, "better")]:
        assert compare(before, saved(tmp_path / "b.json", [ns] * 9))["verdict"] == verdict


def test_stalls_do_not_hide_in_their_own_noise(tmp_path):
    stalls = run_of(tmp_path / "b", [1000, 30_000, 1000, 45_000, 20_000])
    result = compare(run_of(tmp_path / "a", [1000] * 5), stalls)
    assert result["verdict"] == "worse" and "unsure" in result["warnings"][0]


@pytest.mark.parametrize("nr_ranks", [1, 16])
def test_one_slow_step_does_not_hide_a_gain(tmp_path, nr_ranks):
    slow, quick = [1000, 1030, 970, 1020, 980, 1000], [780, 800, 760, 1250, 790, 770]
    for before, after, verdict in [(slow, quick, "better"), (quick, slow, "worse")]:
        result = compare_steps(tmp_path, [before] * nr_ranks, [after] * nr_ranks)
        assert (result["verdict"], result["unclear"], result["warnings"]) == (verdict, False, [])
        assert {device["basis"] for device in result["devices"]} == {"typical_steps"}
    text = hbtrace("compare", tmp_path / "b.json", tmp_path / "a.json").stdout
    assert "better: a typical step changed by -21.5%" in text


@pytest.mark.parametrize("nr_steps", [4, 10, 100])
def test_a_stall_in_the_first_run_excuses_no_loss(tmp_path, nr_steps):
    """It is so long that the first run has the higher mean."""
    before = saved(tmp_path / "a.json", [1000 * nr_steps] + [1000] * (nr_steps - 1))
    after = saved(tmp_path / "b.json", [1200] * nr_steps)
    result = compare(before, after, "--fail-if-worse", status=3)
    assert result["devices"][0]["change_ppm"] == 200_000 and "unsure" in result["warnings"][0]


@pytest.mark.parametrize("ns, verdict, is_unclear", [(1000, "better", False), (1200, "same", True)])
def test_losing_two_stalls_is_a_gain_unless_the_rest_slowed(tmp_path, ns, verdict, is_unclear):
    result = compare_steps(tmp_path, [[9000] * 2 + [1000] * 8], [[ns] * 10])
    assert (result["verdict"], result["unclear"]) == (verdict, is_unclear)


def test_noise_of_typical_steps_is_yuens(tmp_path):
    """Of 10 steps 6 are kept, which gives 10 degrees of freedom, and a 1% point of 3.169."""
    kept = [10**7 + 2 * 10**5 * n for n in range(6)]
    steps = [9 * 10**6, 98 * 10**5, *kept, 2 * 10**7, 3 * 10**7]
    squares = 10 * statistics.pvariance([kept[0]] * 2 + kept + [kept[-1]] * 2)
    limit_ns = 3.169 * (2 * squares / (6 * 5)) ** 0.5
    for factor, verdict in [(0.99, "same"), (1.01, "worse")]:
        later = [ns + round(factor * limit_ns) for ns in steps]
        assert compare_steps(tmp_path, [steps], [later])["verdict"] == verdict


@pytest.mark.parametrize(
    "after",
    [
        [1000, 1010, 990, 9000, 1000, 1000],
        [780, 790, 770, 2000, 780, 780],
        [700, 1100, 750, 1000, 650, 1050],
    ],
    ids=["one long stall", "a stall that undoes a gain", "scatter"],
)
def test_too_much_noise_is_not_called_no_change(tmp_path, after):
    result = compare_steps(tmp_path, [[1000, 1010, 990, 1000, 1005, 995]], [after])
    (device,) = result["devices"]
    assert (result["verdict"], result["unclear"], device["unclear"]) == ("same", True, True)
    assert abs(device["change_ppm"]) <= device["noise_ppm"]
    assert "vary too much to tell" in result["warnings"][0]
    page = tmp_path / "page.html"
    runs = [tmp_path / "a.json", tmp_path / "b.json"]
    text = hbtrace("compare", *runs, "--fail-if-worse", "--html", page).stdout
    assert text.startswith("Too noisy to tell: ") and "same" not in text.lower()
    assert "<h1>Too noisy to tell: " in page.read_text() and "? unclear<" in page.read_text()


def test_ranks_that_move_together_need_no_more_proof_than_two(tmp_path):
    """t is 4.0. With 10 degrees of freedom, 0.5% needs 3.58, and 1% shared by 16 needs over 4.5."""
    steps = [10**7 + 5 * 10**5 * (n % 3) for n in range(6)]
    later = [ns + round(4.0 * statistics.stdev(steps) * (2 / 6) ** 0.5) for ns in steps]
    for nr_later, verdict in [(8, "worse"), (7, "same")]:
        after = [later] * nr_later + [steps] * (16 - nr_later)
        assert compare_steps(tmp_path, [steps] * 16, after)["verdict"] == verdict


def test_long_stalls_seldom_raise_an_alarm_or_hide_a_gain(tmp_path):
    draw = random.Random(3)

    def results(gain):
        runs = [[draw_run(draw, 4, 7, "long", each) for each in (0, gain)] for _ in range(40)]
        return [compare_steps(tmp_path, *pair) for pair in runs]

    assert [result["verdict"] for result in results(0)].count("same") >= 39
    quicker = results(0.22)
    assert all(result["unclear"] for result in quicker if result["verdict"] == "same")
    assert [result["verdict"] for result in quicker].count("better") >= 26


def test_few_steps_give_a_coarse_verdict(tmp_path):
    before = run_of(tmp_path / "before", [1000])
    for gap_us, verdict in [(1900, "same"), (2100, "worse")]:
        result = compare(before, run_of(tmp_path / verdict, [gap_us]))
        assert result["verdict"] == verdict and "coarse" in result["warnings"][0]
    assert hbtrace("compare", before, tmp_path / "same").stdout.startswith("Too few steps to tell")


def test_missing_rank_fails_a_check(tmp_path):
    both, one = saved(tmp_path / "a.json", [9] * 5, [9] * 5), saved(tmp_path / "b.json", [9] * 5)
    assert compare(both, one, "--fail-if-worse", status=3)["verdict"] == "same"


def test_many_noisy_ranks_are_not_different_by_chance(tmp_path):
    draw, verdicts = random.Random(1), []
    for _ in range(40):
        runs = [[[int(draw.gauss(1e7, 1e6)) for _ in range(8)] for _ in range(32)] for _ in "ab"]
        paths = [saved(tmp_path / f"{n}.json", *run) for n, run in enumerate(runs)]
        verdicts.append(compare(*paths)["verdict"])
    assert verdicts.count("same") >= 38


def test_one_worse_rank_decides_and_a_missing_one_is_named(tmp_path):
    before = saved(tmp_path / "a.json", [1000] * 5, [1000] * 5, [1000] * 5)
    result = compare(before, saved(tmp_path / "b.json", [500] * 5, [1100] * 5))
    assert [device["verdict"] for device in result["devices"]] == ["better", "worse"]
    assert result["verdict"] == "worse" and "Rank 2 is only in" in result["warnings"][0]
    assert result["before"]["span_ns"] == 2 * 10**9


def test_without_steps_free_decides(tmp_path):
    draw = random.Random(2)
    runs = [
        run_of(
            tmp_path / str(n), [draw.randint(mean - 900, mean + 900) for _ in range(99)], 0, False
        )
        for n, mean in enumerate([3000, 3000, 1000])
    ]
    results = [compare(runs[0], other) for other in runs[1:]]
    assert [result["verdict"] for result in results] == ["same", "better"]
    assert results[0]["devices"][0]["basis"] == "slices" and "steps" in results[0]["warnings"][0]


def test_other_work_is_pointed_out(tmp_path):
    before = run_of(tmp_path / "a", [1000] * 5)
    result = compare(before, run_of(tmp_path / "b", [1000] * 5, busy_us=4500))
    assert "may not be runs of the same job" in result["warnings"][0]


def test_runs_that_cannot_be_compared(tmp_path):
    good, other = run_of(tmp_path / "a", [1000]), run_of(tmp_path / "b", [1000], rank=1)
    (tmp_path / "new.json").write_text('{"schema": 2, "devices": []}')
    (tmp_path / "odd.json").write_text('{"schema": 1, "devices": [{"span_ns": 1, "free_ns": 2}]}')
    (tmp_path / "cut.json").write_text(json.dumps(advise(good))[:200])
    for path, words in [
        (other, "no rank in common"),
        (TRACES / "sq-task/trace.dat", "has no device"),
        (tmp_path / "new.json", "upgrade"),
        (tmp_path / "odd.json", "device 1"),
        (tmp_path / "cut.json", "byte"),
        (tmp_path / "missing", "No such file"),
    ]:
        done = hbtrace("compare", good, path, status=1)
        assert words in done.stderr and str(path) in done.stderr and done.stdout == ""
    hbtrace("compare", good, status=2)
    assert "in one directory" in hbtrace("compare", good, good, other, other, status=2).stderr


@pytest.mark.parametrize("order", [1, -1])
def test_a_cut_profile_gets_no_verdict(tmp_path, order):
    (whole,) = (TRACES / "sq-task").rglob("trace_view.json")
    cut, page = tmp_path / "cut.json", tmp_path / "page.html"
    cut.write_bytes(whole.read_bytes()[:109_127])
    runs = [whole, cut][::order]
    result = compare(*runs, "--fail-if-worse", status=3)
    assert (result["verdict"], result["unclear"], result["incomplete"]) == ("same", True, True)
    assert hbtrace("compare", *runs, "--html", page).stdout.startswith("Too damaged to tell")
    assert "<h1>Too damaged to tell" in page.read_text()
    assert compare(whole, whole, "--fail-if-worse")["incomplete"] is False
