"""Each form in which Ascend's profilers export a run, with planted content."""

import gzip
import json
import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from ascend_db import write_database
from harness import HBTRACE, advise, hbtrace, run
from perfetto import convert_and_query, needs_perfetto
from planted import OFFSET_NS, T0_NS, Profile, ns, one_bubble

OUTPUT = "ASCEND_PROFILER_OUTPUT"
DATABASE = "ascend_pytorch_profiler_4.db"
ONE_BUBBLE = {"host": 3980_000, "launch": 20_000}


def at(us):
    return OFFSET_NS + T0_NS + ns(us)


def causes(report):
    (device,) = report["devices"]
    return device["causes"]


def alter(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def name_group(profile, pid, name):
    profile.events.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}})


def write_json(path, events):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(events))
    return path


@pytest.fixture
def database(tmp_path):
    return write_database(tmp_path / DATABASE, one_bubble().events)


@pytest.fixture(params=["json", "db"])
def export(request, tmp_path):
    if request.param == "json":
        return lambda profile: write_json(tmp_path / "run", profile.events)
    return lambda profile: write_database(tmp_path / "run", profile.events)


def gap_with(call):
    """One thread, and a device that idles from 1000 to 5000. `call` adds what fills the gap."""
    profile = Profile(acl=100)
    profile.task(100, 1000, launch=(50, 80))
    call(profile)
    profile.task(5000, 6000, launch=(4950, 4980))
    return profile


def collection(profile):
    name_group(profile, 100 << 10 | 1 << 5, "Python GC")
    profile.span(100 << 10 | 1 << 5, 100, 2000, 4000, "GC")


@pytest.mark.parametrize(
    "cause, call",
    [
        ("sync", lambda p: p.api(2000, 4000, "AscendCL@aclrtSynchronizeStreamWithTimeout")),
        ("copy", lambda p: p.api(2000, 4000, "AscendCL@aclrtMemcpy")),
        ("copy", lambda p: p.api(2000, 4000, "AscendCL@aclrtMemcpy2d")),
        ("input", lambda p: p.op(2000, 4000, "enumerate(DataLoader)#_SingleProcess.__next__")),
        ("gc", collection),
    ],
)
def test_waits_of_the_host(export, cause, call):
    assert causes(advise(export(gap_with(call))))[cause] == 2000_000


def test_queue_leads_to_the_producer(export):
    first = advise(export(one_bubble(enqueued=4800)))["findings"][0]
    assert (first["victim"]["tid"], first["op"]) == (100, "aten::mm")


def test_event_wait_leads_to_the_launch_of_its_record(export):
    profile = Profile(acl=100)
    profile.task(100, 1000, launch=(50, 80))
    profile.task(1000, 4998, launch=(200, 210), name="EVENT_WAIT", kind="EVENT_WAIT")
    profile.task(5000, 6000, launch=(300, 310))
    profile.op(1000, 4900, "aten::late")
    record = {"name": "EVENT_RECORD", "kind": "EVENT_RECORD", "stream": 3}
    profile.task(4997, 4998, launch=(4950, 4980), **record)
    assert advise(export(profile))["findings"][0]["op"] == "aten::late"


@pytest.mark.parametrize("model, cause", [(48, "device_wait"), (2**32 - 1, "unknown")])
def test_gaps_in_a_graph_are_the_devices(export, model, cause):
    profile = Profile()
    for start in (100, 5000):
        profile.task(start, start + 900, **{"Model Id": model})
    assert causes(advise(export(profile))) == {cause: 4000_000}


@pytest.mark.parametrize(
    "version, overlap, free_us",
    [
        ("1.0.0", [], 4000),
        ("1.1.1", [], 4000),
        ("1.2.0", [], 4500),
        ("1.10.0", [], 4500),
        ("2.0.0", [], 4500),
        ("1.2.0", [(2, at(30), at(100), 3), (2, at(5000), at(6000), 0)], 4070),
    ],
)
def test_window_follows_the_schema(tmp_path, version, overlap, free_us):
    profile = one_bubble()
    profile.task(0, 1, name="PROFILING_ENABLE", kind="PLACE_HOLDER_SQE")
    profile.task(6400, 6500, name="MEMCPY_ASYNC", kind="SDMA_SQE")
    profile.task(7000, 7100, name="KERNEL_AIVEC", kind="KERNEL_AIVEC")
    path = write_database(tmp_path / "x.db", profile.events, version, OVERLAP_ANALYSIS=overlap)
    assert advise(path)["devices"][0]["free_ns"] == ns(free_us)


@pytest.mark.parametrize("has_device_column", [False, True])
def test_collective_goes_to_its_own_device(tmp_path, has_device_column):
    profile = one_bubble()
    profile.hardware += 1
    name_group(profile, profile.hardware, "Ascend Hardware")
    profile.task(100, 200, launch=(20, 25))
    profile.task(2000, 2100, launch=(1990, 1995), name="SDMA", kind="SDMA")
    link = -1 if has_device_column else profile.last_id
    collectives = [(0, at(2000), at(2500), link, 0)]
    path = write_database(tmp_path / "x.db", profile.events, COMMUNICATION_OP=collectives)
    if has_device_column:
        alter(path, "alter table COMMUNICATION_OP add deviceId default 3")
    devices = advise(path)["devices"]
    assert [(d["device"], d["communication_ns"]) for d in devices] == [(2, 0), (3, 500_000)]


def test_msprof_database_of_the_last_export(tmp_path):
    (tmp_path / "PROF_1").mkdir()
    events = gap_with(lambda _: None).events
    write_database(tmp_path / "PROF_1/msprof_20260101000000.db", events[:-1])
    write_database(tmp_path / "PROF_1/msprof_20260102000000.db", events)
    assert causes(advise(tmp_path)) == ONE_BUBBLE


def test_databases_of_several_ranks_in_one_directory(tmp_path):
    for rank in range(3):
        path = tmp_path / f"ascend_pytorch_profiler_{rank}.db"
        write_database(path, one_bubble().events, RANK_DEVICE_MAP=[(rank, 2)])
    assert [device["rank"] for device in advise(tmp_path)["devices"]] == [0, 1, 2]


def test_run_in_both_forms_counts_once(tmp_path):
    profile = one_bubble()
    root = profile.save(tmp_path)
    path = write_database(root / OUTPUT / DATABASE, profile.events)
    cann_only = [event for event in profile.events if event["pid"] != profile.pid]
    write_database(root / "PROF_1/msprof_20260101000000.db", cann_only)
    for inputs in [[tmp_path], [root], [root / OUTPUT]]:
        report = advise(*inputs)
        assert (causes(report), report["warnings"]) == (ONE_BUBBLE, [])
    for inputs in [[root / "PROF_1", root / OUTPUT], [path, root / OUTPUT / "trace_view.json"]]:
        report = advise(*inputs)
        assert causes(report) == ONE_BUBBLE and OUTPUT in report["devices"][0]["profile"]
        assert "is the same run as" in report["warnings"][0]


@pytest.mark.parametrize("is_same_run", [True, False])
def test_level0_takes_its_calls_from_the_database(tmp_path, is_same_run):
    profile = gap_with(lambda p: p.api(2000, 4000, "AscendCL@aclrtSynchronizeStream"))
    profile.op(10, 20, "aten::mm")
    path = write_database(tmp_path / DATABASE, profile.events)
    if not is_same_run:
        alter(path, f"update CANN_API set startNs = startNs - {10**11}, endNs = endNs - {10**11}")
    stripped = [event for event in profile.events if event["pid"] != profile.cann]
    write_json(tmp_path / "trace_view.json", stripped)
    expected = ("sync", 2000_000) if is_same_run else ("unknown", 4000_000)
    assert expected in causes(advise(tmp_path)).items()


def test_database_stands_in_for_an_unreadable_json(tmp_path, database):
    (tmp_path / "trace_view.json").write_text("")
    report = advise(tmp_path)
    assert causes(report) == ONE_BUBBLE and "database beside it" in report["warnings"][0]


def test_other_databases_are_not_profiles(tmp_path):
    root = one_bubble().save(tmp_path)
    for directory in (tmp_path, root / OUTPUT):
        insight = directory / "ftrace_data.db"
        alter(insight, "create table slice (id); create table thread (tid)")
        alter(directory / "analysis.db", "create table StepTraceTime (step)")
    report = advise(tmp_path)
    assert (causes(report), report["warnings"]) == (ONE_BUBBLE, [])
    assert "not of an Ascend profile" in hbtrace("advise", insight, status=1).stderr


def test_profile_that_was_never_exported_says_how(tmp_path):
    (tmp_path / "node_1_2_ascend_ms/FRAMEWORK").mkdir(parents=True)
    assert "export it" in hbtrace("advise", tmp_path, status=1).stderr


@pytest.mark.parametrize("form", ["json", "db"])
@pytest.mark.parametrize("tool", ["gzip", "zstd"])
def test_directory_that_was_compressed_file_by_file(tmp_path, tool, form):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    root = one_bubble().save(tmp_path)
    if form == "db":
        (root / OUTPUT / "trace_view.json").unlink()
        write_database(root / OUTPUT / DATABASE, one_bubble().events)
    plain = advise(tmp_path)
    run(tool, "-rq", *(["--rm"] if tool == "zstd" else []), root)
    report = advise(tmp_path)
    assert causes(report) == ONE_BUBBLE and report["devices"][0]["rank"] == 4
    assert report["findings"] == plain["findings"]


def test_slices_of_the_last_export_whatever_their_times(tmp_path):
    events = one_bubble().events
    directory = tmp_path / "mindstudio_profiler_output"
    for name in ["20260101000000", *(f"slice_{i}_20260102000000" for i in range(3))]:
        write_json(directory / f"msprof_{name}.json", events)
    for i in range(11):
        path = directory / f"msprof_slice_{i}_2026010300000{i // 2}.json"
        write_json(path, events[:3] + events[3 + i :: 11])
    path = directory / "msprof_slice_1_20260103000000.json"
    path.with_suffix(".json.gz").write_bytes(gzip.compress(path.read_bytes()))
    report = advise(tmp_path)
    assert (causes(report), report["warnings"]) == (ONE_BUBBLE, [])

    (directory / "msprof_slice_9_20260103000004.json").unlink()
    assert "without slice 9" in advise(tmp_path)["warnings"][0]


def mindspore(tmp_path):
    """The main thread is slow to hand an op to the thread that launches it."""
    profile = Profile()
    profile.events = profile.events[1:]
    for pid, name in enumerate(["MindSpore", "CPU OP", "Scope Layer"], 1):
        name_group(profile, pid, name)
    profile.span(3, 0, 100, 6000, "Default")
    profile.span(1, 100, 0, 7000, "ProfilerStep#3")
    profile.span(1, 100, 100, 4800, "PynativeFramework::RunOp::MatMul")
    for start, sent, taken in [(100, 10, 30), (5000, 4790, 4900)]:
        profile.span(1, 101, taken, start - 10, "PynativeFramework::PyNativeLaunchTask::MatMul")
        profile.task(start, start + 900, launch=(start - 50, start - 20))
        for phase, tid, us in [("s", 100, sent), ("f", 101, taken)]:
            flow = {"name": "mindspore_to_self", "cat": "async_mindspore", "id": start, "pid": 1}
            profile.events.append({**flow, "ph": phase, "tid": tid, "ts": profile.stamp(us)})
    profile.api(5, 6, "AscendCL@aclrtGetDevice")
    root = profile.save(tmp_path)
    return profile, root.rename(str(root).replace("_ascend_pt", "_ascend_ms"))


def test_mindspore_pipeline_leads_to_the_main_thread(tmp_path):
    report = advise(mindspore(tmp_path)[1])
    (device,) = report["devices"]
    assert (device["host"], device["rank"], device["device"]) == ("node1", 4, 2)
    assert [(step["step"], step["free_ns"]) for step in device["steps"]] == [(3, 4000_000)]
    first = report["findings"][0]
    assert (first["victim"]["tid"], first["op"]) == (100, "PynativeFramework::RunOp::MatMul")
    assert first["free_ns"] == 3790_000


def test_mindspore_database_has_its_steps_in_a_table(tmp_path):
    profile, root = mindspore(tmp_path)
    (root / OUTPUT / "trace_view.json").unlink()
    path = root / OUTPUT / "ascend_mindspore_profiler_4.db"
    write_database(path, profile.events, STEP_TIME=[(3, at(0), at(7000))])
    (device,) = advise(tmp_path)["devices"]
    assert [(step["step"], step["free_ns"]) for step in device["steps"]] == [(3, 4000_000)]


@needs_perfetto
def test_database_is_drawn_as_its_json_is(tmp_path, database):
    timeline = write_json(tmp_path / "run.json", one_bubble().events)
    theirs, ours = [convert_and_query(tmp_path, [path]) for path in (timeline, database)]
    assert ours["problems"] == [] and len(ours["flows"]) >= 4
    assert all(sorted(ours[key]) == sorted(theirs[key]) for key in ("slices", "flows"))


def test_database_is_left_as_it_was(tmp_path, database):
    alter(database, "pragma journal_mode = wal")
    before = database.read_bytes(), tmp_path.stat().st_mtime_ns
    assert causes(advise(database)) == ONE_BUBBLE
    assert (database.read_bytes(), tmp_path.stat().st_mtime_ns) == before


def test_rows_in_a_write_ahead_log_are_not_lost_silently(database):
    with closing(sqlite3.connect(database)) as writer:
        writer.executescript("pragma journal_mode = wal; insert into TASK select * from TASK")
        assert "-wal file" in advise(database)["warnings"][0]
    assert advise(database)["warnings"] == []


def test_database_on_a_pipe(database):
    done = run("sh", "-c", 'cat "$1" | "$0" advise --json -', HBTRACE, database)
    assert causes(json.loads(done.stdout)) == ONE_BUBBLE


@pytest.mark.parametrize(
    "script, status, words",
    [
        ("update PYTORCH_API set startNs = 'soon' where rowid = 2", 0, "PYTORCH_API, first row 2"),
        ("update CANN_API set name = 999", 0, "skipped 2 damaged of 2 rows"),
        ("update TASK set endNs = 9223372036854775807", 1, "no device tasks"),
        ("update TASK set deviceId = -9223372036854775807", 1, "no device tasks"),
        ("alter table TASK rename streamId to queue", 1, "TASK has no column streamId"),
        (
            """alter table TASK drop streamId;
            alter table TASK add streamId as (length(zeroblob(1e7)))""",
            1,
            "TASK has no column streamId",
        ),
        (
            """drop table TASK; create view TASK as with recursive t(startNs) as
            (select 1 union all select startNs + 1 from t) select * from t""",
            1,
            "no device tasks",
        ),
    ],
)
def test_bad_tables_are_named(database, script, status, words):
    alter(database, script)
    assert words in hbtrace("advise", database, status=status, timeout=60).stderr


def test_cut_database_says_so(tmp_path, database):
    database.write_bytes(database.read_bytes()[:-5000])
    for path in (database, tmp_path):
        assert "damaged or cut short" in hbtrace("advise", path, status=1).stderr


def test_random_damage_never_crashes(tmp_path, database):
    alter(database, "pragma page_size = 512; vacuum")
    sound = database.read_bytes()
    used = [i for i, byte in enumerate(sound) if byte and i > 16]
    chance = random.Random(1)
    for _ in range(60):
        damaged = bytearray(sound)
        for i in chance.sample(used, 3):
            damaged[i] = chance.choice([0, 1, 0x7F, 0x80, 0xFF, chance.randrange(256)])
        database.write_bytes(damaged)
        done = hbtrace("convert", database, "-o", tmp_path / "x.pftrace", status=None, timeout=60)
        assert done.returncode == 0 or (done.returncode == 1 and DATABASE in done.stderr)
