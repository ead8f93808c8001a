"""Real Kineto profiles. The answers are those listed with the samples, or read from the files."""

import collections
import gzip
import json
import os
from decimal import Decimal

import pytest
from chrome import to_ns
from harness import SAMPLES, advise, hbtrace, needs_samples
from perfetto import convert_and_query, needs_perfetto
from planted_kineto import model_of

pytestmark = needs_samples
KINETO = SAMPLES / "kineto"
TASKS = ("compute", "collective", "copy")

# For each file: rank, device events, those without a launch, and span and idle time in us.
ANSWERS = {
    "dlrm-8rank": [
        (0, 261, 0, "13009", "6419"),
        (1, 326, 64, "18749", "6428"),
        (2, 262, 0, "11350", "7046"),
        (3, 337, 64, "18853", "8145"),
        (4, 273, 0, "16589", "8887"),
        (5, 261, 0, "16392", "9121"),
        (6, 262, 0, "11410", "7051"),
        (7, 262, 0, "10967", "8308"),
    ],
    "resnet50-2021-workers0": [(None, 9096, 0, "996477", "392919")],
    "resnet50-2021-workers4": [(None, 9258, 0, "801550", "187137")],
    "neg-queue": [(0, 7747, 872, "1231461", "793037")],
    "alexnet-sync": [(0, 98, 0, "12920244", "12854103")],
    "event-sync-multistream": [(0, 6, 0, "19506", "19134")],
    "ns-resolution": [(0, 6095, 0, "480029.179", "7574.738")],
    "nccl-args": [(0, 3774, 0, "660551.005", "503050.991")],
    "rocm62-mi250-toy": [(None, 16, 0, "8911.887", "8762.845")],
    "h100-qwen": [(None, 1707, 509, "49652.832", "4005.532")],
    "vllm-graph-decode": [(0, 434, 0, "10743.181", "25.473")],
    "xdit-sd35": [(0, 8066, 0, "1171628.656", "459138.912")],
}
DRAWN_BY_DEFAULT = {"alexnet-sync", "cpu-only", "resnet50-2021-workers0", "rocm62-mi250-toy"}


def files(name):
    return sorted((KINETO / name).iterdir())


def of_kind(model, *kinds):
    spans = [span for span in model["spans"] if span["kind"] in kinds]
    return sorted(spans, key=lambda span: span["start_ns"])


def duration_ns(span):
    return span["end_ns"] - span["start_ns"]


def test_every_sample_has_an_answer():
    assert {path.name for path in KINETO.glob("*/") if path.is_dir()} == {*ANSWERS, "cpu-only"}


@pytest.mark.parametrize("name", ANSWERS)
def test_free_and_launches(name):
    report = advise(KINETO / name)
    assert report["warnings"] == []
    for path, device, answer in zip(files(name), report["devices"], ANSWERS[name], strict=True):
        rank, nr_tasks, nr_unlaunched, span_us, idle_us = answer
        assert device["rank"] == rank
        assert (device["span_ns"], device["free_ns"]) == (to_ns(span_us), to_ns(idle_us))
        assert sum(device["causes"].values()) == device["free_ns"]
        launches = [task["launch_ns"] for task in of_kind(model_of(path), *TASKS)]
        assert (len(launches), launches.count(None)) == (nr_tasks, nr_unlaunched)


def test_computing_is_htas():
    ours = [device["computing_ns"] for device in advise(KINETO / "dlrm-8rank")["devices"]]
    assert ours == [us * 1000 for us in (1034, 1246, 1068, 1240, 1126, 1041, 1051, 1059)]
    (device,) = advise(KINETO / "h100-qwen")["devices"]
    assert device["computing_ns"] == pytest.approx(45432_700, abs=50)


def test_collectives_of_ranks_are_on_one_clock():
    ranks = [of_kind(model_of(path), "collective") for path in files("dlrm-8rank")]
    rounds = list(zip(*ranks, strict=True))
    latest = [max(range(8), key=lambda rank: each[rank]["start_ns"]) for each in rounds]
    assert latest == [7, 7, 7, 7, 7, 5, 5, 4]
    first_us = [duration_ns(span) / 1000 for span in rounds[0]]
    assert first_us == [2146, 7635, 518, 6132, 4882, 4679, 514, 10]


@pytest.mark.parametrize("workers, limits_us", [(0, (62633, 73418)), (4, (83, 4331))])
def test_loader_steps_and_autograd_thread_of_2021(workers, limits_us):
    model = model_of(KINETO / f"resnet50-2021-workers{workers}")
    waits_us = [duration_ns(span) / 1000 for span in of_kind(model, "loader")]
    assert (len(waits_us), (min(waits_us), max(waits_us))) == (6, limits_us)
    assert len(of_kind(model, "step")) == 6
    launchers = [lane["tid"] for lane in model["lanes"] if lane["launches"]]
    assert len(launchers) == 2 and launchers[0] == model["pid"] < launchers[1]


def test_false_tids_of_both_signs():
    lanes = [lane for lane in model_of(KINETO / "neg-queue")["lanes"] if lane["is_thread"]]
    assert [lane["tid"] for lane in lanes if lane["tid"] is not None] == [4515, 25556]
    false = {f"Thread {tid} (not a tid)" for tid in (1507853888, -1107294656)}
    assert false <= {lane["name"] for lane in lanes}


def test_graph_replay():
    tasks = of_kind(model_of(KINETO / "vllm-graph-decode"), *TASKS)
    ((launch_ns, count),) = collections.Counter(task["launch_ns"] for task in tasks).most_common(1)
    assert count == 421
    assert [task["in_graph"] for task in tasks if task["launch_ns"] == launch_ns] == [0] + [1] * 420


def test_wait_between_streams():
    model = model_of(KINETO / "event-sync-multistream")
    ends = of_kind(model, "event_record", "event_wait")
    assert [(span["kind"], model["lanes"][span["lane"]]["tid"]) for span in ends] == [
        ("event_record", 20),
        ("event_wait", 24),
    ]


def test_cpu_only_profile():
    model = model_of(KINETO / "cpu-only")
    assert (model["rank"], model["pid"]) == (34, 1074)
    assert [lane["tid"] for lane in model["lanes"] if lane["tid"]] == [1074, 3553, 3554]
    done = hbtrace("advise", KINETO / "cpu-only", status=None)
    assert "no device tasks" in done.stdout + done.stderr


def check_drawing(tmp_path, path):
    """Every slice is there to the nanosecond, with every arrow that has both of its ends."""
    document = json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal)
    events, base_ns = document["traceEvents"], document.get("baseTimeNanoseconds", 0)
    rows = convert_and_query(tmp_path, [path])
    assert rows["problems"] == []

    def when(event):
        return base_ns + to_ns(event["ts"])

    spans = [event for event in events if event["ph"] == "X"]
    slices = collections.Counter((span["name"], when(span), to_ns(span["dur"])) for span in spans)
    assert not slices - collections.Counter((str(row[0]), *row[1:]) for row in rows["slices"])

    starts = {(event["cat"], event["id"]): when(event) for event in events if event["ph"] == "s"}
    ends = [event for event in events if event["ph"] == "f"]
    arrows = collections.Counter((starts.get((end["cat"], end["id"])), when(end)) for end in ends)
    drawn = collections.Counter((row[0], row[2]) for row in rows["flows"])
    assert [arrow for arrow in arrows - drawn if arrow[0] is not None] == []
    assert drawn.total() <= len(ends)


@needs_perfetto
@pytest.mark.parametrize("name", [*ANSWERS, "cpu-only"])
def test_perfetto_shows_everything(tmp_path, name):
    if name not in DRAWN_BY_DEFAULT and not os.environ.get("HBTRACE_DRAW_ALL"):
        pytest.skip("slow; set HBTRACE_DRAW_ALL=1")
    for path in files(name):
        check_drawing(tmp_path, path)
