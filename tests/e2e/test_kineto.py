"""Planted Kineto profiles: what each span becomes, and every spelling and damage of the format."""

import gzip
import json
import random
import re

import pytest
from harness import advise, hbtrace
from perfetto import convert_and_query, needs_perfetto
from planted import MAIN, OFFSET_NS, SQ, BinaryTrace, both_running
from planted_kineto import (
    ALL_REDUCE,
    AUTOGRAD,
    BASE_NS,
    CLOCK_PAIRS,
    LOADER,
    KinetoProfile,
    dumps,
    model_of,
    one_gpu_bubble,
    wall_ns,
)


def us(time_ns):
    return None if time_ns is None else (time_ns - wall_ns(0)) / 1000


def spans(model, *kinds):
    """Start, end and launch of the spans of these kinds, in time order."""
    chosen = [span for span in model["spans"] if span["kind"] in kinds]
    return sorted((us(s["start_ns"]), us(s["end_ns"]), us(s["launch_ns"])) for s in chosen)


def kinds(model):
    return {span["name"]: span["kind"] for span in model["spans"]}


def threads(model):
    lanes = [lane for lane in model["lanes"] if lane["is_thread"]]
    return [(lane["name"], lane["tid"], lane["launches"]) for lane in lanes]


def written(tmp_path, text):
    """Under a name that says nothing of the format."""
    path = tmp_path / "profile"
    path.write_bytes(text.encode(errors="surrogateescape"))
    return path


def check_one_bubble(model, rank=0):
    assert spans(model, "compute") == [(100, 1000, 50), (5000, 6000, 4950)]
    assert (model["rank"], model["pid"], threads(model)) == (rank, 100, [(*MAIN, 1)])


def test_names_give_kinds(tmp_path):
    expected = {
        "user_annotation": {"ProfilerStep#3": "step", LOADER: "loader", "## forward ##": "op"},
        "Operator": {"ProfilerStep#4": "step", "enumerate(DataLoader)#_Single": "loader"},
        "cpu_op": {"aten::mm": "op", "nccl:all_reduce": "op"},
        "python_function": {
            "Python GC": "gc",
            "<built-in function collect>": "gc",
            "torch/cuda/__init__.py(9): Synchronize": "function",
        },
        "cuda_runtime": {
            "cudaStreamSynchronize": "sync",
            "cudaDeviceSynchronize": "sync",
            "hipEventSynchronize": "sync",
            "cudaEventQuery": "api",
            "cudaMemcpy": "blocking_copy",
            "cudaMemcpyAsync": "api",
            "cudaGraphAddMemcpyNode": "api",
        },
        "cuda_driver": {"cuLaunchKernelEx": "api", "cuCtxSynchronize": "sync"},
        "kernel": {
            ALL_REDUCE: "collective",
            "ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t": "collective",
            "void rcclGenericKernel<2, false>(ncclDevComm*)": "collective",
            "void dpsk::ep::internode::dispatch<true>()": "collective",
            "void reduce_1Block_kernel<float>()": "compute",
            "hipblaslt_gemm": "compute",
        },
        "gpu_memset": {"Memset (Device)": "copy"},
        "gpu_user_annotation": {"ProfilerStep#5": "other"},
        "cuda_sync": {"Context Sync": "other"},
        "overhead": {"Activity Buffer Request": "other"},
    }
    profile = KinetoProfile()
    for category, names in expected.items():
        for name in names:
            profile.op(0, 10, name, category=category)
    flat = {name: kind for names in expected.values() for name, kind in names.items()}
    assert kinds(model_of(profile.save(tmp_path))) == flat


def test_only_kernels_copies_and_memsets_are_work(tmp_path):
    profile = one_gpu_bubble()
    profile.copy(1500, 2000, (1400, 1410), "HtoD (Pinned -> Device)")
    profile.memset(3000, 3100, (2900, 2910))
    profile.on_device("gpu_user_annotation", "ProfilerStep#1", 0, 9000, 7, 0)
    profile.on_device("cuda_sync", "Stream Sync", 3200, 4000, 7, profile.sync(3200, 4000))
    profile.op(4000, 4500, "triton_poi_fused_0", stream=7)
    (device,) = advise(profile.save(tmp_path))["devices"]
    assert (device["span_ns"], device["free_ns"]) == (5900_000, 3400_000)
    assert device["computing_ns"] == 1900_000


@pytest.mark.parametrize(
    "call, way, returns, kind",
    [
        ("cudaMemcpyAsync", "DtoH (Device -> Pageable)", 210, "blocking_copy"),
        ("cudaMemcpyAsync", "HtoD (Pageable -> Device)", 190, "blocking_copy"),
        ("cudaMemcpyAsync", "HtoD (Pageable -> Device)", 20, "api"),
        ("cudaMemcpyAsync", "HtoD (Pinned -> Device)", 210, "api"),
        ("cudaMemcpyAsync", "DtoD (Device -> Device)", 210, "api"),
        ("cudaMemcpy", "HtoD (Pinned -> Device)", 210, "blocking_copy"),
        ("cudaMemcpy", "DtoD (Device -> Device)", 20, "api"),
        ("hipMemcpyWithStream", "HtoD (Host -> Device)", 210, "blocking_copy"),
        ("hipMemcpyAsync", "DtoH (Device -> Host)", 210, "blocking_copy"),
        ("hipMemcpyAsync", "DtoH (Device -> Host)", 110, "api"),
    ],
)
def test_a_copy_call_blocks_if_it_waited_for_its_transfer(tmp_path, call, way, returns, kind):
    profile = KinetoProfile()
    profile.copy(100, 200, (10, returns), way, call)
    assert kinds(model_of(profile.save(tmp_path)))[call] == kind


def test_graph_nodes_share_a_launch(tmp_path):
    profile = KinetoProfile()
    for start in (0, 20):
        profile.on_device("kernel", "node", start, start + 10, 7, 999)
    profile.graph([(120, 130), (140, 150)], launch=(50, 90))
    profile.on_device("kernel", "node", 100, 110, 8, profile.last_id)
    nodes = [s for s in model_of(profile.save(tmp_path))["spans"] if s["name"] == "node"]
    assert sorted((us(s["start_ns"]), us(s["launch_ns"]), s["in_graph"]) for s in nodes) == [
        (0, None, 0),
        (20, None, 1),
        (100, 50, 0),
        (120, 50, 1),
        (140, 50, 1),
    ]


def test_a_wait_lies_where_the_stream_was_held(tmp_path):
    profile = KinetoProfile()
    profile.kernel(20, 300, launch=(0, 5))
    profile.kernel(20, 900, launch=(6, 10), name=ALL_REDUCE, stream=20)
    profile.wait(30, stream=7, for_stream=20)
    profile.kernel(905, 950, launch=(40, 45))
    profile.kernel(902, 2000, launch=(50, 55), stream=20)
    profile.wait(3000, stream=20, for_stream=7)
    profile.wait(3010, stream=7, for_stream=21)
    model = model_of(profile.save(tmp_path))
    assert spans(model, "event_wait") == [(300, 900, 32), (3002, 3002, 3002)]
    assert spans(model, "event_record") == [(900, 900, 30), (3000, 3000, 3000)]


def test_false_tids_are_not_believed(tmp_path):
    profile = one_gpu_bubble(tid=AUTOGRAD[1])
    for name in ("pt_main_thread", AUTOGRAD[0], "pt_main_thread"):
        profile.name_thread(AUTOGRAD[1], name)
    profile.name_thread(1507853888, "python3")
    for tid in (-549452224, 4096, 1507853888):
        profile.call(0, 1, "cudaEventQuery", tid)
    profile.call(0, 1, "hipEventQuery", 200)
    assert threads(model_of(profile.save(tmp_path))) == [
        ("Thread -549452224 (not a tid)", None, 0),
        (*MAIN, 1),
        (*AUTOGRAD, 1),
        ("Thread 200", 200, 0),
        ("Thread 4096 (not a tid)", None, 0),
        ("python3", None, 0),
    ]


def in_2021(document):
    names = {"cpu_op": "Operator", "cuda_runtime": "Runtime", "kernel": "Kernel"}
    for event in document["traceEvents"]:
        is_task = event.get("cat") == "kernel"
        event["tid"] = f"stream {event['tid']}" if is_task else str(event["tid"])
        event["cat"] = names.get(event.get("cat"))
    return dumps(document)


def reverse_keys(value):
    if isinstance(value, dict):
        return {key: reverse_keys(value[key]) for key in reversed(value)}
    return [reverse_keys(item) for item in value[::-1]] if isinstance(value, list) else value


@pytest.mark.parametrize("base_ns", [BASE_NS, 0])
@pytest.mark.parametrize(
    "respell",
    [
        dumps,
        in_2021,
        lambda document: re.sub(r'"(device|stream)": \d+, ', "", in_2021(document)),
        lambda document: dumps(reverse_keys(document), separators=(",", ":")),
        lambda document: "\ufeff" + dumps(document, indent=1, sort_keys=True).replace("\n", "\r\n"),
        lambda document: re.sub(r": ([\d.]+)", r': "\1"', dumps(document)),
        lambda document: dumps({"metadata": {"rank": 9, "traceEvents": [1]}, **document}),
        lambda document: dumps({**document, "traceEvents": [*document["traceEvents"], {}]}),
    ],
)
def test_respellings_keep_every_nanosecond(tmp_path, respell, base_ns):
    model = model_of(written(tmp_path, respell(one_gpu_bubble(base_ns=base_ns).document())))
    check_one_bubble(model)
    assert model["warnings"] == []


def test_bare_array_of_2020_with_pthread_ids(tmp_path):
    text = in_2021(one_gpu_bubble(base_ns=0).document())
    text = text[text.index('[{"name"') : text.rindex("]") + 1]
    model = model_of(written(tmp_path, text.replace('"tid": "100"', '"tid": "140230129538880"')))
    assert spans(model, "compute") == [(100, 1000, 50), (5000, 6000, 4950)]
    assert (threads(model), model["rank"], model["warnings"]) == ([("python3", None, 1)], None, [])


def test_pytorch_without_kineto_has_no_clock_and_no_ids(tmp_path):
    event = {"name": "aten::mm", "ph": "X", "ts": 5.5, "dur": 2, "tid": 1, "pid": "CPU functions"}
    model = model_of(written(tmp_path, json.dumps([event])))
    assert [(s["kind"], s["start_ns"], s["end_ns"]) for s in model["spans"]] == [("op", 5500, 7500)]
    assert model["lanes"][0]["tid"] is None and "--clock-offset" in model["warnings"][0]


@pytest.mark.parametrize(
    "name, warns",
    [
        ('<string>(1): print("a", "b")', True),
        ('x["key"]', True),
        ('say "hi"', True),
        ("C:\\Users\\new\\", True),
        ("C:\\Users\\new\\train.py(3): run", False),
        ("two\nlines\x01", False),
        ("\udcff\udcfe", False),
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_unescaped_names_are_read_as_written(tmp_path, name, warns, indent):
    text = dumps(one_gpu_bubble().document(), indent=indent)
    model = model_of(written(tmp_path, text.replace("sgemm", name)))
    check_one_bubble(model)
    assert kinds(model)[name.encode(errors="surrogateescape").decode(errors="replace")] == "compute"
    place = f"2 in all, the first at byte {text.index('sgemm') - 1})"
    assert [place in warning for warning in model["warnings"]] == [True] * warns


@pytest.mark.parametrize(
    "junk",
    ['"a": N/A, ', '"a": 0x7f162bc09600, ', '"a": inf, "b": -nan, ', ", ", '"a": 1,, ', '"a": , '],
)
def test_odd_arguments_cost_nothing(tmp_path, junk):
    text = dumps(one_gpu_bubble().document()).replace('"args": {', '"args": {' + junk)
    model = model_of(written(tmp_path, text.replace("}}", ",\n}}")))
    check_one_bubble(model)
    assert model["warnings"] == []


@pytest.mark.parametrize("before", ["distributedInfo", "traceEvents", "baseTimeNanoseconds"])
@pytest.mark.parametrize("log", ['["a "b" c\n", "d"]', '["got {"x": "y", "z"]', '"a", b"'])
def test_damaged_logs_cost_no_other_key(tmp_path, before, log):
    text = dumps(one_gpu_bubble().document())
    model = model_of(written(tmp_path, text.replace(f'"{before}"', f'"INFO": {log}, "{before}"')))
    check_one_bubble(model)
    assert len(model["warnings"]) == 1 and "byte" in model["warnings"][0]


@pytest.mark.parametrize("position", [1, 6], ids=["early", "last"])
@pytest.mark.parametrize("keys_follow", [True, False])
@pytest.mark.parametrize("damage", ['"name": "split(",")"', '"name" "x"', '"dur": nan', '"ts": -1'])
def test_damaged_event_is_skipped_and_located(tmp_path, position, keys_follow, damage):
    document = one_gpu_bubble().document()
    document["traceEvents"].insert(position, "BAD")
    if not keys_follow:
        document["traceEvents"] = document.pop("traceEvents")
    text = dumps(document)
    bad = f'{{"ph": "X", "cat": "kernel", "pid": 0, "tid": 7, "ts": 1, "dur": 1, {damage}}}'
    model = model_of(written(tmp_path, text.replace('"BAD"', bad)))
    check_one_bubble(model)
    (warning,) = model["warnings"]
    assert f"1 in all, the first at byte {text.index('BAD') - 1})" in warning


def test_task_that_cupti_could_not_time_is_skipped(tmp_path):
    profile = one_gpu_bubble()
    profile.events.append({**profile.events[-1], "ts": 0, "dur": 0})
    model = model_of(profile.save(tmp_path))
    check_one_bubble(model)
    assert "1 in all" in model["warnings"][0]


def test_cut_file_says_that_it_lost_its_base(tmp_path):
    text = dumps(one_gpu_bubble().document())
    report = advise(written(tmp_path, text[: text.rindex("]")] + ', {"ph": "X", "ca'))
    assert report["devices"][0]["free_ns"] == 4000_000
    assert "cut short" in report["warnings"][0] and "baseTimeNanoseconds" in report["warnings"][1]


@pytest.mark.parametrize(
    "change, words",
    [
        (lambda text: text[:60], "stops before its end"),
        (lambda text: text[: text.index("thread_name")], "before any whole event"),
        (lambda text: dumps(KinetoProfile().document()), "active step"),
        (lambda text: text.replace(str(BASE_NS), str(2**63 - 1)), "add up to a date"),
    ],
)
def test_nothing_usable_is_an_error(tmp_path, change, words):
    path = written(tmp_path, change(dumps(one_gpu_bubble().document())))
    message = hbtrace("advise", path, status=1).stderr
    assert str(path) in message and words in message


def test_merged_processes_are_warned_of(tmp_path):
    profile = one_gpu_bubble()
    profile.events += one_gpu_bubble(pid=200, device=1).events
    assert "several processes" in advise(profile.save(tmp_path))["warnings"][0]


def test_directory_of_ranks_counts_each_once(tmp_path):
    paths = [one_gpu_bubble(rank=r, pid=100 + r).save(tmp_path, f"node_{r}") for r in (10, 2, 1)]
    for path in paths[:2]:
        path.with_suffix(".json.gz").write_bytes(gzip.compress(path.read_bytes()))
    paths[0].unlink()
    (tmp_path / "metrics.json").write_text('{"schemaVersion": 2, "correlation": 0.9}')
    report = advise(tmp_path)
    assert [(d["host"], d["rank"], d["free_ns"]) for d in report["devices"]] == [
        (f"node_{rank}", rank, 4000_000) for rank in (1, 2, 10)
    ]
    assert report["warnings"] == []


def test_host_name_in_the_profile_beats_the_file_name(tmp_path):
    profile = one_gpu_bubble()
    path = profile.save(tmp_path, host="renamed")
    path.write_text(dumps({**profile.document(), "host_name": "node7"}))
    assert model_of(path)["host"] == "node7"
    assert (
        model_of(profile.save(tmp_path).rename(tmp_path / "rank_1.5.pt.trace.json"))["host"] is None
    )


@pytest.mark.parametrize("thread, cpu", [(MAIN, 0), (AUTOGRAD, 1)])
def test_clock_pairs_align_it_to_a_trace(tmp_path, thread, cpu):
    trace = BinaryTrace(2, clock_pairs=CLOCK_PAIRS)
    for each_cpu, task in enumerate([MAIN, AUTOGRAD]):
        trace.run(0, each_cpu, task)
        trace.sleep(7000, each_cpu, task)
    trace.preempt(500, 4000, cpu, thread, SQ)
    report = advise(trace.save(tmp_path / "t.dat"), one_gpu_bubble(thread[1]).save(tmp_path))
    assert report["devices"][0]["causes"]["preempted"] == 3000_000
    first = report["findings"][0]
    assert (first["victim"]["tid"], first["culprit"]["tid"]) == (thread[1], SQ[1])


def test_text_trace_takes_an_offset(tmp_path):
    trace = both_running()
    trace.preempt(500, 4000, 0, MAIN, SQ)
    inputs = [trace.save(tmp_path / "t.txt"), one_gpu_bubble().save(tmp_path)]
    report = advise(*inputs, "--clock-offset", OFFSET_NS)
    assert report["devices"][0]["causes"]["preempted"] == 3000_000


@needs_perfetto
def test_arguments_memory_and_marks_are_drawn(tmp_path):
    profile = one_gpu_bubble()
    profile.op(200, 300, "aten::add", **{"Input Dims": [[8, 3], []]})
    profile.op(400, 400, "[memory]", **{"Device Id": 0, "Bytes": 5, "Total Allocated": 4096})
    profile.op(500, 500, "[OutOfMemory]")
    for event in profile.events[-2:]:
        event["ph"] = "i"
        del event["dur"]
    rows = convert_and_query(
        tmp_path,
        [profile.save(tmp_path)],
        dims="select string_value from args where key glob '*Input*Dims'",
        memory="select name, cast(value as int) from counter join track t on t.id = track_id",
    )
    assert rows["problems"] == [] and rows["dims"] == [("[[8, 3], []]",)]
    assert rows["memory"] == [("GPU 0 memory: Total Allocated", 4096)]
    assert ("[OutOfMemory]", wall_ns(500), 0) in rows["slices"]


def test_cut_or_corrupted_input_never_crashes(tmp_path):
    profile = one_gpu_bubble()
    profile.kernel(200, 900, launch=(81, 85), stream=20)
    profile.wait(90, stream=7, for_stream=20)
    profile.graph([(7000, 7010), (7020, 7030)], launch=(6000, 6100))
    profile.copy(8000, 8100, (7900, 8110))
    path = profile.save(tmp_path)
    whole, dice = path.read_bytes(), random.Random(1)
    for attempt in range(150):
        data = bytearray(whole[: dice.randrange(len(whole))] if attempt % 5 == 0 else whole)
        for _ in range(attempt % 5 * 2):
            data[dice.randrange(len(data))] = dice.choice(b'\0"\\,:{}[]-999')
        path.write_bytes(data)
        command = ["convert", "-o", tmp_path / "o.pftrace"] if attempt % 2 else ["advise"]
        done = hbtrace(*command, path, status=None, timeout=60)
        assert done.returncode == 0 or (done.returncode == 1 and done.stderr), attempt
