"""Real XProf profiles, against the answers that an independent decoder gave for them."""

import collections

import pytest
from harness import SAMPLES, advise, needs_samples
from perfetto import convert_and_query, needs_perfetto
from planted_kineto import model_of

pytestmark = needs_samples
TPU = SAMPLES / "xprof/tpu-v6e-4chip"
ROCM = SAMPLES / "xprof/rocm-mi300-jax"
PAIR = SAMPLES / "xprof/cpu-jax-pair"
TASKS = ("compute", "collective", "copy")

# By device: modules, ops, the ops' span and busy time, and the modules' span and busy time, in ps;
# then the least time from an enqueue to its module, in ns.
TPU_ANSWERS = [
    (105, 1504, 92477083032672, 78784927635502, 92562843184000, 78809571544558, 48425),
    (103, 1503, 90429589579656, 78789509321754, 90456240600984, 78844068383388, 54744),
    (103, 1503, 90422145898000, 78781986874072, 90763123776750, 79123005848842, 47766),
    (103, 1503, 90406370267094, 78766281688068, 90418147509672, 78811108152280, 46030),
]
# Events, span and busy time in ns.
ROCM_ANSWERS = {
    0: (60, 138470832, 3995965),
    1: (25, 112106106, 3345845),
    7: (25, 90563059, 3502165),
}


def lanes_named(model, name):
    lanes = [index for index, lane in enumerate(model["lanes"]) if lane["name"] == name]
    return [[span for span in model["spans"] if span["lane"] == lane] for lane in lanes]


def length_ns(span):
    return span["end_ns"] - span["start_ns"]


def test_tpu_totals():
    """Each end is rounded to a nanosecond, so a sum may be off by one for each of its terms."""
    report = advise(TPU)
    assert report["warnings"] == []
    devices = {device["device"]: device for device in report["devices"]}
    assert sorted(devices) == [0, 1, 2, 3]
    for number, (_, nr_ops, span_ps, busy_ps, *_) in enumerate(TPU_ANSWERS):
        device = devices[number]
        assert abs(device["span_ns"] * 1000 - span_ps) <= 1000
        assert abs((device["span_ns"] - device["free_ns"]) * 1000 - busy_ps) <= nr_ops * 1000
    all_reduces_ps = 121687640000 + 121687589844 + 121701026500
    assert abs(devices[0]["communication_ns"] * 1000 - all_reduces_ps) <= 3000


def test_tpu_modules_and_launches():
    model = model_of(TPU)
    lanes = zip(lanes_named(model, "XLA Modules"), lanes_named(model, "XLA Ops"), strict=True)
    calls = {
        span["start_ns"]: span for span in model["spans"] if span["name"] == "DoEnqueueProgram"
    }
    assert len(calls) == 414
    assert 0 < min(span["start_ns"] for span in model["spans"]) - 1741722099081044120 < 10**9
    for (modules, ops), answers in zip(lanes, TPU_ANSWERS, strict=True):
        nr_modules, nr_ops, _, _, span_ps, busy_ps, least_delay_ns = answers
        assert (len(modules), len(ops)) == (nr_modules, nr_ops)
        assert abs((modules[-1]["end_ns"] - modules[0]["start_ns"]) * 1000 - span_ps) <= 1000
        assert abs(sum(map(length_ns, modules)) * 1000 - busy_ps) <= nr_modules * 1000
        # An op of no length, at the start of another, is only drawn.
        ops = [op for op in ops if op["kind"] in TASKS or length_ns(op) > 0]
        delays_ns = []
        for module in modules:
            own = [op for op in ops if module["start_ns"] <= op["start_ns"] < module["end_ns"]]
            assert [op["in_graph"] for op in own] == [index > 0 for index in range(len(own))]
            assert len({op["launch_ns"] for op in own}) <= 1
            delays_ns += [module["start_ns"] - calls[op["launch_ns"]]["start_ns"] for op in own]
        assert len(delays_ns) == len(ops) and abs(min(delays_ns) - least_delay_ns) <= 1

    names = collections.Counter(op["name"].split(".")[0] for op in lanes_named(model, "XLA Ops")[0])
    assert (names["copy-start"], names["copy-done"], names["all-reduce"]) == (600, 600, 3)


def test_every_tpu_launch_leads_back_to_the_main_thread():
    model = model_of(TPU)
    dequeues = collections.defaultdict(list)
    for span in model["spans"]:
        if span["kind"] == "dequeue":
            dequeues[span["lane"]].append(span)
    launched_ns = {span["launch_ns"] for span in model["spans"]}
    chain_lengths = set()
    for span in model["spans"]:
        if span["name"] != "DoEnqueueProgram" or span["start_ns"] not in launched_ns:
            continue
        length = 1
        while model["lanes"][span["lane"]]["tid"] != 3116817:
            around = [
                each
                for each in dequeues[span["lane"]]
                if each["start_ns"] <= span["start_ns"] < each["end_ns"]
            ]
            span = model["spans"][around[-1]["enqueue"]]
            length += 1
        chain_lengths.add(length)
    assert max(chain_lengths) == 3


def test_rocm():
    devices = {device["device"]: device for device in advise(ROCM)["devices"]}
    assert sorted(devices) == list(range(8))
    for number, (_, span_ns, busy_ns) in ROCM_ANSWERS.items():
        device = devices[number]
        assert (device["span_ns"], device["span_ns"] - device["free_ns"]) == (span_ns, busy_ns)

    model = model_of(ROCM)
    tasks = [span for span in model["spans"] if span["kind"] in TASKS]
    assert model["host"] == "tw003" and len(tasks) == 60 + 7 * 25
    assert all(task["launch_ns"] for task in tasks)
    # Each GPU has one thread, whose HIP calls are on a line of their own.
    workers = [lane["tid"] for lane in model["lanes"] if lane["name"] == "py_xla_execute"]
    assert sorted(workers) == list(range(583, 605, 3))


def test_both_forms_of_one_run():
    space, text = model_of(PAIR / "vm.xplane.pb"), model_of(PAIR / "vm.trace.json.gz")
    assert model_of(PAIR) == space
    assert len(space["spans"]) == 232 and space["pid"] == 9593
    for span in text["spans"]:
        span["start_ns"] += 1798170224184883320
        span["end_ns"] += 1798170224184883320
    assert (text["host"], text["lanes"], text["spans"]) == ("vm", space["lanes"], space["spans"])

    steps = [span for span in space["spans"] if span["kind"] == "step"]
    assert [(step["name"], step["start_ns"]) for step in steps] == [
        ("train#0", 1798170224184929868),
        ("train#1", 1798170224206160515),
        ("train#2", 1798170224231079440),
    ]
    assert {space["lanes"][step["lane"]]["tid"] for step in steps} == {9593}


@needs_perfetto
@pytest.mark.parametrize("path", [TPU, ROCM, PAIR / "vm.xplane.pb", PAIR / "vm.trace.json.gz"])
def test_perfetto_has_every_span(tmp_path, path):
    rows = convert_and_query(tmp_path, [path])
    assert rows["problems"] == []
    spans = [(span["start_ns"], length_ns(span)) for span in model_of(path)["spans"]]
    assert not collections.Counter(spans) - collections.Counter(row[1:] for row in rows["slices"])
