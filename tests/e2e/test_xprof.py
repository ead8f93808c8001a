"""The XProf reader, on planted profiles."""

import gzip
import json
import random

import pytest
from harness import advise, hbtrace
from perfetto import convert_and_query, needs_perfetto
from planted import MAIN, BinaryTrace
from planted_kineto import model_of
from planted_xprof import (
    CLOCK_PAIRS,
    EXECUTOR,
    HOST,
    ISSUER,
    START_NS,
    Space,
    encode_plane,
    field,
    one_gpu_bubble,
    one_tpu_bubble,
)

US = 1000
TASKS = ("compute", "collective", "copy")
both_forms = pytest.mark.parametrize("form", ["pb", "json"])


class Model:
    """What the reader makes of a planted profile, in microseconds after T0."""

    def __init__(self, space, tmp_path, form="pb"):
        self.origin_ns = START_NS if form == "pb" else 0
        model = model_of(space.save(tmp_path, form))
        self.spans, self.lanes, self.warnings = model["spans"], model["lanes"], model["warnings"]
        self.kinds = {span["name"]: span["kind"] for span in self.spans}
        self.threads = {(lane["name"], lane["tid"]) for lane in self.lanes if lane["is_thread"]}

    def us(self, ns):
        return None if ns is None else (ns - self.origin_ns) / US

    def of(self, kinds, *keys):
        """The start and end of each span of these kinds, and its other keys."""
        return sorted(
            tuple(
                self.us(s[k]) if k.endswith("_ns") else s[k] for k in ("start_ns", "end_ns", *keys)
            )
            for s in self.spans
            if s["kind"] in kinds
        )

    def place(self, span):
        return self.lanes[span["lane"]]["tid"], self.us(span["start_ns"])

    def queues(self):
        """The thread and start of each dequeue, and of its enqueue."""
        dequeues = [span for span in self.spans if span["kind"] == "dequeue"]
        enqueues = [s["enqueue"] is not None and self.spans[s["enqueue"]] for s in dequeues]
        assert all(span["kind"] == "enqueue" for span in enqueues if span)
        return {self.place(d): e and self.place(e) for d, e in zip(dequeues, enqueues, strict=True)}


def totals(report):
    return [(each["host"], each["span_ns"], each["free_ns"]) for each in report["devices"]]


ONE_BUBBLE = [("node1", 5900 * US, 4000 * US)]


def test_launch_chain_crosses_three_threads(tmp_path):
    space = one_tpu_bubble()
    # Neither leads to a launch.
    space.span(200, 210, "Allocator::Allocate", _pt=7, _p=900)
    space.span(220, 230, "Allocator::Allocate=>Done", ISSUER, _ct=7, _c=900)
    model = Model(space, tmp_path)
    assert model.threads == {MAIN, EXECUTOR, ISSUER}
    assert model.of(TASKS, "launch_ns") == [(100, 1000, 50), (5000, 6000, 4950)]
    assert model.queues() == {
        (101, 25): (100, 10),
        (102, 45): (101, 30),
        (101, 4750): (100, 4690),
        (102, 4900): (101, 4790),
    }
    assert len(model.of(["enqueue"])) == 4 and not model.warnings


def test_hand_over_within_a_thread_is_no_queue(tmp_path):
    space = Space()
    space.execute((10, 20), (25, 95))
    space.issue((30, 90), (40, 85), consumer=EXECUTOR)
    space.module(100, 1000, launch=(50, 80), thread=EXECUTOR)
    assert Model(space, tmp_path).queues() == {(101, 25): (100, 10)}


def test_repeated_id_goes_with_the_last_producer_of_its_type(tmp_path):
    space = Space()
    for start in (0, 2000):
        space.span(start + 10, start + 95, "Executable::Execute", _pt=5, _p=2**63)
        space.span(start + 15, start + 16, "Other::Type", _pt=7, _p=2**63)
        space.span(start + 20, start + 90, "Executable::Enqueue", EXECUTOR, _ct=5, _c=2**63)
        space.kernel(start + 100, start + 900, launch=(start + 50, start + 80), thread=EXECUTOR)
    assert Model(space, tmp_path).queues() == {(101, 20): (100, 10), (101, 2020): (100, 2010)}


def test_one_event_both_takes_and_hands_on(tmp_path):
    space = Space()
    space.span(10, 20, "A::Run", _pt=5, _p=1)
    space.span(25, 40, "B::Run", EXECUTOR, _ct=5, _c=1, _pt=5, _p=2)
    space.span(45, 90, "C::Run", ISSUER, _ct=5, _c=2)
    space.module(100, 1000, launch=(50, 80))
    assert Model(space, tmp_path).queues() == {(101, 25): (100, 10), (102, 45): (101, 25)}


def test_json_cannot_blame_the_pool_thread_for_waiting(tmp_path):
    model = Model(one_tpu_bubble(), tmp_path, "json")
    assert model.of(TASKS, "launch_ns") == [(100, 1000, 50), (5000, 6000, 4950)]
    assert model.queues() == {(102, 45): False, (102, 4900): False}
    assert "give the run's *.xplane.pb" in model.warnings[0]
    assert advise(tmp_path)["devices"][0]["causes"]["unknown"] == 3900 * US


@both_forms
def test_only_modules_are_launched(tmp_path, form):
    space = Space()
    space.op(0, 95)
    space.module(0, 40, ops=[(1, 10), (30, 40)])
    space.module(100, 900, (50, 60), [(101, 200), (700, 900)], thread=MAIN)
    space.module(110, 500, (70, 80), thread=MAIN, device=1)
    space.module(600, 800, (85, 90), thread=MAIN, device=1)
    space.span(910, 920, "CompleteCallbacks", ISSUER, run_id=2, device_ordinal=0)
    space.tpu_op(950, 960)
    assert Model(space, tmp_path, form).of(TASKS, "launch_ns", "in_graph") == [
        (1, 10, None, 0),
        (30, 40, None, 1),
        (101, 200, 50, 0),
        (110, 500, 70, 0),
        (600, 800, 85, 0),
        (700, 900, 50, 1),
        (950, 960, None, 0),
    ]


@both_forms
def test_only_xla_ops_make_a_tpu_busy(tmp_path, form):
    space = one_tpu_bubble()
    space.event("/device:TPU:0", ("Steps", 1), 0, 7000, "0", step_num=0)
    space.event("/device:TPU:0", ("Async XLA Ops", 4), 900, 5100, "copy-start")
    space.event("/device:TPU:0 SparseCore 0", ("XLA Ops", 3), 2000, 3000, "gather")
    space.event("/device:CUSTOM:Megascale Trace", ("XLA Ops", 3), 2000, 3000, "send")
    assert totals(advise(space.save(tmp_path, form))) == ONE_BUBBLE


@both_forms
def test_loop_does_not_hide_its_collectives(tmp_path, form):
    space = Space()
    ops = [(0, 100, "while.1", "while"), (10, 20), (30, 40, "copy-done", "copy-done")]
    ops += [(100, 300, "while.2", "while"), (110, 120), (150, 250, "call", "call")]
    ops += [(160, 200, "psum.7", "all-reduce"), (280, 300, "recv-done", "host recv-done")]
    space.module(0, 300, ops=ops)
    assert Model(space, tmp_path, form).of(TASKS, "name", "kind") == [
        (0, 100, "while.1", "compute"),
        (100, 150, "while.2", "compute"),
        (150, 160, "call", "compute"),
        (160, 200, "psum.7", "collective"),
        (200, 250, "call", "compute"),
        (250, 280, "while.2", "compute"),
        (280, 300, "recv-done", "collective"),
    ]


@both_forms
def test_picoseconds_do_not_make_neighbours_overlap(tmp_path, form):
    space = Space()
    space.module(0, 4, ops=[(1.0006, 2.0012), (2.0012, 3)])
    assert Model(space, tmp_path, form).of(TASKS) == [(1.001, 2.001), (2.001, 3)]


@both_forms
def test_dropped_trace_buffers_are_not_free(tmp_path, form):
    space = one_tpu_bubble()
    space.event("/device:TPU:0", ("XLA TraceMe", 6), 1500, 4500, "Trace Buffers Dropped")
    report = advise(space.save(tmp_path, form))
    assert totals(report) == [("node1", 2900 * US, 1000 * US)]
    assert any("ran out of trace buffer for 3.00 ms" in line for line in report["warnings"])


@both_forms
def test_gpu_tasks_and_graphs(tmp_path, form):
    space = Space()
    space.kernel(100, 200, (10, 20), "MemcpyH2D", memcpy_details="size:8")
    space.kernel(200, 300, (30, 40), "ncclDevKernel_AllReduce_Sum_f32_RING_LL")
    graph = space.kernel(400, 500, (50, 60))
    space.kernel(300, 350, correlation_id=graph, stream=14)
    space.kernel(600, 700, correlation_id=graph)
    space.kernel(800, 900)
    space.event("/device:GPU:0", ("XLA Ops", 99), 0, 2000, "derived")
    assert Model(space, tmp_path, form).of(TASKS, "kind", "launch_ns", "in_graph") == [
        (100, 200, "copy", 10, 0),
        (200, 300, "collective", 30, 0),
        (300, 350, "compute", 50, 0),
        (400, 500, "compute", 50, 1),
        (600, 700, "compute", 50, 1),
        (800, 900, "compute", None, 0),
    ]
    assert totals(advise(tmp_path)) == [("node1", 800 * US, 250 * US)]


@both_forms
def test_host_kinds(tmp_path, form):
    expected = {
        "PjitFunction(f)": "op",
        "my annotation": "op",
        "$train.py:12 step": "function",
        "$api.py:2479 block_until_ready": "sync",
        "PyArray::BatchedBlockUntilReady": "sync",
        "np.asarray(jax.Array)": "sync",
        "cuStreamSynchronize": "sync",
        "DevicePutWithSharding": "blocking_copy",
        "IteratorGetNextOp::DoCompute": "loader",
        "Iterator::Prefetch": "loader",
        "_BatchDatasetIterator.__next__": "loader",
        "$gc collect": "gc",
        "PythonRefManager::CollectGarbage": "api",
    }
    space = Space()
    space.step(0, 1000, 7)
    for index, name in enumerate(expected):
        space.span(10 * index, 10 * index + 5, name)
    space.span(1, 2, "ParseArguments")
    space.span(500, 600, "RangeMapDataset.__getitem__", _ipl_stage_cat="read")
    assert Model(space, tmp_path, form).kinds == {
        **expected,
        "train#7": "step",
        "ParseArguments": "api",
        "RangeMapDataset.__getitem__": "loader",
    }


def test_automatic_gc_lies_between_jax_callbacks(tmp_path):
    space = Space()
    space.span(0, 50, "$train.py:1 warm_up")
    space.span(100, 900, "$train.py:12 step")
    space.gc(950, 990)
    for start in (10, 200, 300, 500, 700, 960, 980):
        space.span(start, start + 1, "$__init__.py:132 _xla_gc_callback")
    assert Model(space, tmp_path).of(["gc"]) == [(200, 301), (500, 701), (950, 990)]


@pytest.mark.parametrize(
    "plant, cause",
    [(Space.sync, "sync"), (Space.copy, "copy"), (Space.loader, "input"), (Space.gc, "gc")],
)
@pytest.mark.parametrize("make", [one_tpu_bubble, one_gpu_bubble])
def test_bubble_reaches_its_cause_on_the_main_thread(tmp_path, make, plant, cause):
    space = make()
    plant(space, 1500, 4500)
    assert advise(space.save(tmp_path))["devices"][0]["causes"][cause] == 3000 * US


@pytest.mark.parametrize(
    "victim, times",
    [(MAIN, {}), (EXECUTOR, {"enqueued": 900}), (ISSUER, {"enqueued": 800, "issued": 900})],
)
def test_any_thread_of_the_chain_can_be_preempted(tmp_path, victim, times):
    trace = BinaryTrace(3, clock_pairs=CLOCK_PAIRS)
    for cpu, thread in enumerate([MAIN, EXECUTOR, ISSUER]):
        trace.run(0, cpu, thread)
        # It matters to just one of them.
        trace.preempt(1500, 4500, cpu, thread, (f"hog{thread[1]}", 900 + cpu))
        trace.sleep(7000, cpu, thread)
    report = advise(trace.save(tmp_path / "trace.dat"), one_tpu_bubble(**times).save(tmp_path))
    first = report["findings"][0]
    assert (first["cause"], first["free_ns"]) == ("preempted", 3000 * US)
    assert (first["victim"]["tid"], first["culprit"]["name"]) == (victim[1], f"hog{victim[1]}")


@both_forms
def test_hashed_thread_id_is_unknown(tmp_path, form):
    space = Space()
    space.span(0, 10, "work", ("pool", 5 << 32 | 100))
    assert Model(space, tmp_path, form).threads == {(f"pool/{5 << 32 | 100}", None)}


@pytest.mark.parametrize("rival_us, is_joined", [(500, True), (12, False)])
def test_hip_calls_join_their_thread_unless_another_fits(tmp_path, rival_us, is_joined):
    space = Space()
    for start in (1000, 2000):
        space.span(start - 10, start + 10, "thunk", ("worker", 2**40))
        space.span(start - rival_us, start + rival_us, "wait", ("rival", 2**41))
        space.kernel(start + 20, start + 90, (start - 5, start + 5), thread=("Host Threads", 583))
    apart = {("Host Threads", 583), (f"worker/{2**40}", None)}
    expected = {(f"rival/{2**41}", None), *({("worker", 583)} if is_joined else apart)}
    assert Model(space, tmp_path).threads == expected


def test_directory_has_one_profile_a_host(tmp_path):
    for host, forms in {"a.x": ["pb", "json"], "b": ["pb"], "c": ["json"]}.items():
        for form in forms:
            path = one_gpu_bubble(host=host).save(tmp_path, form)
    path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
    (path.parent / "d.xplane.pb").write_bytes(bytes(100))
    report = advise(tmp_path)
    assert sorted(totals(report)) == [(host, *ONE_BUBBLE[0][1:]) for host in ("a.x", "b", "c")]
    assert any("d.xplane.pb: is cut or damaged at byte 0" in line for line in report["warnings"])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_space_is_known_by_content(tmp_path, pack):
    (tmp_path / "profile").write_bytes(pack(one_gpu_bubble().encode()))
    assert totals(advise(tmp_path / "profile")) == ONE_BUBBLE


def test_respelled_json(tmp_path):
    document = json.loads(one_gpu_bubble().as_json())
    document["traceEvents"].reverse()
    text = json.dumps(document, indent=1, sort_keys=True).replace("/", "\\/").replace("\n", "\r\n")
    (tmp_path / "node1.trace.json").write_text(text, encoding="utf-8-sig")
    assert totals(advise(tmp_path)) == ONE_BUBBLE


def test_line_times_that_are_wall_time_already(tmp_path):
    line = field(1, 100) + field(3, START_NS) + field(4, field(1, 1) + field(2, 7000))
    kind = field(1, 1) + field(2, field(2, "work"))
    data = field(1, field(2, HOST) + field(3, line) + field(4, kind))
    data += encode_plane("Task Environment", {}, {"profile_start_time": START_NS})
    (tmp_path / "old").write_bytes(data)
    assert [span["start_ns"] for span in model_of(tmp_path / "old")["spans"]] == [START_NS + 7]


def report_on(tmp_path, data):
    (tmp_path / "node1.xplane.pb").write_bytes(data)
    report = advise(tmp_path / "node1.xplane.pb")
    return report, "\n".join(report["warnings"])


def test_cut_file_keeps_its_whole_planes(tmp_path):
    data = one_tpu_bubble().encode()
    size = data.index(b"DoEnqueueProgram")
    report, warnings = report_on(tmp_path, data[:size])
    assert totals(report) == ONE_BUBBLE
    assert report["devices"][0]["causes"]["unknown"] == 4000 * US
    assert f"cut short at byte {size}, inside the plane '/host:CPU'" in warnings


def test_file_cut_in_its_first_plane_is_an_error(tmp_path):
    (tmp_path / "cut").write_bytes(one_tpu_bubble().encode()[:60])
    done = hbtrace("advise", tmp_path / "cut", status=1)
    assert "inside the plane '/device:TPU:0', and no plane of it is whole" in done.stderr


def test_file_with_no_events_is_an_error(tmp_path):
    assert "holds no event" in hbtrace("advise", Space().save(tmp_path), status=1).stderr


def test_damage_is_counted_and_named(tmp_path):
    space = one_gpu_bubble()
    space.span(20, 10, "ends before it starts")
    broken = field(1, field(2, "/device:GPU:1") + b"\x07")
    report, warnings = report_on(tmp_path, broken + space.encode() + field(3, "CUPTI: \x1b[2J"))
    assert totals(report) == ONE_BUBBLE
    assert "byte 17: the plane '/device:GPU:1' is damaged" in warnings
    assert "skipped (1 in all" in warnings
    assert "the profiler reported: CUPTI: \\x1b[2J" in warnings


def test_random_damage_never_crashes(tmp_path):
    space = one_tpu_bubble()
    space.kernel(100, 200, (6, 8))
    space.tpu_op(200, 300, "psum", "all-reduce")
    chance = random.Random(1)
    for number in range(300):
        data = bytearray(space.encode())
        for _ in range(chance.randint(1, 4)):
            data[chance.randrange(len(data))] = chance.randrange(256)
        (tmp_path / f"{number}.xplane.pb").write_bytes(data)
    assert "damaged" in hbtrace("advise", tmp_path).stderr
    assert "damaged" in hbtrace("convert", tmp_path, "-o", tmp_path / "out.pftrace").stderr


@needs_perfetto
def test_perfetto_draws_the_chain(tmp_path):
    rows = convert_and_query(tmp_path, [one_tpu_bubble().save(tmp_path)])
    assert rows["problems"] == []
    arrows = {((row[0] - START_NS) // US, (row[2] - START_NS) // US) for row in rows["flows"]}
    assert arrows >= {(10, 25), (30, 45), (50, 100), (4690, 4750), (4790, 4900), (4950, 5000)}


def test_json_that_stops_at_xprofs_cap_is_incomplete(tmp_path):
    document = json.loads(one_tpu_bubble().as_json())
    spans = [event for event in document["traceEvents"] if event.get("ph") == "X"]
    filler = json.dumps({"ph": "X", "pid": 701, "tid": 999, "ts": 1, "dur": 0, "name": "x"}) + ","
    text = json.dumps(document).replace("{}]", filler * (1_000_000 - len(spans)) + "{}]")
    (tmp_path / "node1.trace.json").write_text(text)
    report = advise(tmp_path / "node1.trace.json")
    assert report["incomplete"] and any("XProf stops" in line for line in report["warnings"])
