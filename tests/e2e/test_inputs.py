"""Command lines, finding inputs, and input that is respelled, damaged or hostile."""

import gzip
import json
import random
import re

import pytest
from harness import HBTRACE, TRACES, advise, hbtrace, run
from planted import ACL, SQ, Profile, both_running, one_bubble

RECORDING = TRACES / "sq-task"


@pytest.fixture
def timeline(tmp_path):
    (path,) = one_bubble().save(tmp_path).rglob("trace_view.json")
    return path


@pytest.mark.parametrize(
    "words",
    [
        "",
        "advize",
        "advise",
        "advise --jsom x",
        "advise x --clock-offset",
        "advise x --clock-offset 1s",
        "convert x",
        "convert -o x.pftrace",
        "convert x -o x.txt",
    ],
)
def test_wrong_usage(words):
    done = hbtrace(*words.split(), status=2)
    assert done.stdout == "" and "--help" in done.stderr


@pytest.mark.parametrize("command", ["record", "advise", "convert"])
def test_help_has_an_example(command):
    assert re.search(rf"Example.*hbtrace {command} ", hbtrace(command, "--help").stdout, re.S)


@pytest.mark.parametrize(
    "content, words",
    [
        (b"", "is empty"),
        (b"hello\n", "is not a trace.dat"),
        (b"\n\nhello\n", "starts with 'hello'"),
        (b"\n\x202\x1a\n\x04\x08\x06\x10\x00", "A Perfetto trace cannot be read"),
        (gzip.compress(b"[]")[:12], "cut short"),
        (b"\x28\xb5\x2f\xfd\xff\xff\xff\xff\xff\xff", "cannot unpack"),
        (b"PK\x03\x04", "unzip"),
        (b"name".ljust(257, b"\0") + b"ustar", "tar xf"),
        (b"[]", "no Ascend tasks"),
        (b'{"a": 1}', "not a list of trace events"),
        (b'[{"ph": "X", "na', "before any whole event"),
        (b'[{"ph":"X","cat":"cpu_op","name":"a","pid":1,"tid":1,"ts":1,"dur":1}]', "no Ascend"),
        (b"[" * 200, "before any whole event"),
        (b"# tracer: nop\n", "no sched_switch"),
        (b"\x17\x08\x44tracing6\0", "byte 12"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_nothing_usable_is_an_error_that_names_the_file(tmp_path, content, words):
    path = tmp_path / "input"
    path.write_bytes(content)
    done = hbtrace("advise", path, status=1)
    assert done.stdout == "" and str(path) in done.stderr and words in done.stderr


def test_missing_path_and_empty_directory(tmp_path):
    assert "No such file" in hbtrace("advise", tmp_path / "nothing", status=1).stderr
    assert "holds no trace" in hbtrace("advise", tmp_path, status=1).stderr


def test_profile_without_device_tasks(tmp_path):
    profile = Profile()
    profile.op(0, 10, "aten::mm")
    assert "no device tasks" in hbtrace("advise", profile.save(tmp_path), status=1).stderr


def test_two_traces_are_refused():
    done = hbtrace("advise", RECORDING / "trace.dat", RECORDING / "trace.txt", status=1)
    assert "name just one" in done.stderr


def test_full_disk_under_the_report_is_an_error(timeline):
    run("sh", "-c", '"$0" advise "$1" >/dev/full', HBTRACE, timeline, status=1)


def test_parent_of_ranks_counts_each_once(tmp_path):
    parent = tmp_path / "odd [name]*"
    ranks = [one_bubble(rank=rank).save(parent) for rank in (10, 2, 1)]
    (parent / "loop").symlink_to(parent)
    report = advise(parent, ranks[0], f"{parent}/")
    assert [device["rank"] for device in report["devices"]] == [1, 2, 10]
    assert report["warnings"] == []


def test_one_bad_rank_costs_only_itself(tmp_path):
    ranks = [one_bubble(rank=rank).save(tmp_path) for rank in range(3)]
    next(ranks[0].rglob("trace_view.json")).write_text("")
    next(ranks[2].rglob("trace_view.json")).unlink()
    report = advise(tmp_path)
    assert [device["rank"] for device in report["devices"]] == [1]
    assert all(ranks[i].name in " ".join(report["warnings"]) for i in (0, 2))


def test_slices_are_joined_and_old_exports_ignored(tmp_path):
    events = one_bubble().events
    sliced, exported = tmp_path / "sliced", tmp_path / "exported"
    for directory, files in [
        (sliced, {"slice_0_20260101": events[::2], "slice_1_20260101": events[1::2]}),
        (exported, {"20260101": events[:3], "20260102": events}),
    ]:
        (directory / "mindstudio_profiler_output").mkdir(parents=True)
        for name, part in files.items():
            path = directory / f"mindstudio_profiler_output/msprof_{name}.json"
            path.write_text(json.dumps(part))
        report = advise(directory)
        assert [d["causes"] for d in report["devices"]] == [{"host": 3980_000, "launch": 20_000}]
        assert report["warnings"] == []


@pytest.mark.parametrize(
    "respell",
    [
        lambda events: "\ufeff" + json.dumps(events, indent="\t").replace("\n", "\r\n"),
        lambda events: json.dumps(events[::-1], sort_keys=True, separators=(",", ":")),
        lambda events: json.dumps({"other": [{"ph": "X"}], "traceEvents": events}),
        lambda events: json.dumps(events)[:-1] + ",]",
        lambda events: re.sub(r'"ts": "([\d.]+)"', r'"ts": \1', json.dumps(events)),
        lambda events: re.sub(r'"(pid|tid|dur)": ([\d.]+)', r'"\1": "\2"', json.dumps(events)),
        lambda events: re.sub(r'(id": \d+)', r"\1.0", json.dumps(events)),
        lambda events: json.dumps(events).replace("Ascend", "\\u0041scend"),
    ],
)
def test_respelled_json(timeline, respell):
    timeline.write_text(respell(json.loads(timeline.read_text())))
    report = advise(timeline)
    assert report["devices"][0]["causes"] == {"host": 3980_000, "launch": 20_000}
    assert report["warnings"] == []


@pytest.mark.parametrize("line_end", [b"\r\n\r\n", b"\r"])
def test_respelled_text(tmp_path, line_end):
    trace = both_running()
    trace.preempt(1000, 3000, 1, ACL, SQ)
    path = trace.save(tmp_path / "t.txt")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().rstrip().replace(b"\n", line_end))
    report = advise(path)
    assert report["findings"][0]["delay_ns"] == 2000_000
    assert (report["trace"]["switches"], report["warnings"]) == (6, [])


@pytest.mark.parametrize("damage", ['"dur": @@', '"dur" 5', '"dur": -3', '"dur": 1e99'])
def test_damaged_event_is_skipped_and_located(timeline, damage):
    text = timeline.read_text()
    offset = text.index('{"ph": "X", "name": "aten::mm"')
    timeline.write_text(text[:offset] + text[offset:].replace('"dur": 800.0', damage, 1))
    report = advise(timeline)
    assert report["devices"][0]["free_ns"] == 4000_000
    assert f"1 in all, the first at byte {offset}" in report["warnings"][0]


def test_cut_profile_gives_what_it_has_with_a_warning(timeline):
    timeline.write_text(timeline.read_text()[:-1] + ', {"ph": "X", "ts": "17')
    report = advise(timeline)
    assert report["devices"][0]["free_ns"] == 4000_000 and "cut short" in report["warnings"][0]


def test_damaged_line_is_skipped_and_located(tmp_path):
    path = both_running().save(tmp_path / "t.txt")
    path.write_text(path.read_text().replace("prev_pid=100", "prev_pid=1oo"))
    assert "line 5" in advise(path)["warnings"][0]


def test_names_stay_text(tmp_path):
    name = b'\x1b[2J$(x);"\xc2\x9b\xff'
    trace = both_running()
    trace.preempt(1000, 4800, 1, ACL, ("NAME", 900))
    path = trace.save(tmp_path / "t.txt")
    path.write_bytes(path.read_bytes().replace(b"NAME", name))
    profile = one_bubble().save(tmp_path)
    text = hbtrace("advise", path, profile).stdout
    assert '\\x1b[2J$(x);"\\xc2\\x9b\\xff' in text and text.isascii() and "\x1b" not in text
    first = advise(path, profile)["findings"][0]
    assert first["culprit"]["name"] == name.decode(errors="replace")
    assert all(re.fullmatch(r"taskset -pc [\d,-]+ \d+", line) for line in first["commands"])


@pytest.mark.parametrize("pattern", ["trace.dat", "trace.txt", "*/*/trace_view.json"])
def test_cut_or_corrupted_input_never_crashes(tmp_path, pattern):
    (source,) = RECORDING.glob(pattern)
    other = RECORDING if pattern.startswith("trace.") else RECORDING / "trace.dat"
    whole, dice, path = source.read_bytes(), random.Random(1), tmp_path / source.name
    for attempt in range(60):
        # Headers and the trailer are small, and the most varied parts.
        place = dice.choice([range(len(whole)), range(16000), range(len(whole))[-30000:]])
        data = bytearray(whole[: dice.choice(place)] if attempt % 3 == 0 else whole)
        for _ in range(attempt % 3 * 8):
            data[dice.choice(place)] = dice.choice([0, 0xFF, ord("9"), dice.randrange(256)])
        path.write_bytes(data)
        command = ["convert", "-o", tmp_path / "o.pftrace"] if attempt % 2 else ["advise"]
        done = hbtrace(*command, path, other, status=None, timeout=60)
        assert done.returncode == 0 or (done.returncode == 1 and done.stderr), attempt
