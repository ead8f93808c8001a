"""Inputs that are compressed, in UTF-16, or on a pipe."""

import gzip
import json
import os
import subprocess

import pytest
from harness import HBTRACE, TRACES, advise, hbtrace, run
from planted import ACL, both_running, one_bubble
from planted_xprof import one_tpu_bubble

CULPRIT = "né盘😀"


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def in_two(pack):
    return lambda data: pack(data[:100]) + pack(data[100:])


PACKINGS = {
    "gzip": gzip.compress,
    "gzip members": in_two(gzip.compress),
    "padded gzip": lambda data: gzip.compress(data) + bytes(1000),
    "zstd": zstd,
    "zstd frames": in_two(zstd),
    "zstd after a skippable frame": lambda data: b"\x5e\x2a\x4d\x18\1\0\0\0x" + zstd(data),
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "utf-16-be, no mark": lambda data: data.decode().encode("utf-16-be"),
    "gzip of utf-16": lambda data: gzip.compress(data.decode().encode("utf-16")),
    "gzip of a mark": lambda data: gzip.compress(b"\xef\xbb\xbf" + data),
}


@pytest.fixture
def text(tmp_path):
    trace = both_running()
    trace.preempt(1000, 3000, 1, ACL, (CULPRIT, 900))
    # Longer than the first window, so that reading goes on from the middle.
    return b"# tracer: nop\n" * 40000 + trace.save(tmp_path / "plain.txt").read_bytes()


def check_planted_delay(report):
    first = report["findings"][0]
    assert (first["culprit"]["name"], first["delay_ns"]) == (CULPRIT, 2000_000)
    assert report["warnings"] == []


@pytest.mark.parametrize("packing", PACKINGS)
def test_text(tmp_path, text, packing):
    (tmp_path / "input").write_bytes(PACKINGS[packing](text))
    check_planted_delay(advise(tmp_path / "input"))


@pytest.mark.parametrize("packing", PACKINGS)
def test_json(tmp_path, packing):
    (tmp_path / "input").write_bytes(PACKINGS[packing](json.dumps(one_bubble().events).encode()))
    report = advise(tmp_path / "input")
    assert (report["devices"][0]["free_ns"], report["warnings"]) == (4000_000, [])


@pytest.mark.parametrize("feed", ['cat "$1" | "$0" $2 -', '"$0" $2 - <"$1"', '"$0" $2 <(cat "$1")'])
def test_pipe(tmp_path, text, feed):
    (tmp_path / "input").write_bytes(gzip.compress(text))
    done = run("bash", "-c", feed, HBTRACE, tmp_path / "input", "advise --json")
    check_planted_delay(json.loads(done.stdout))


def test_packed_recording_on_a_pipe_is_read_twice_with_its_snapshot(tmp_path):
    recording = TRACES / "sq-task"
    (profile,) = recording.glob("*_ascend_pt")
    hbtrace("convert", recording / "trace.dat", profile, "-o", tmp_path / "plain.pftrace")
    script = 'gzip -c "$1" | "$0" convert - "$2" -o piped.pftrace'
    run("sh", "-c", script, HBTRACE, recording / "trace.dat", profile, cwd=tmp_path)
    assert (tmp_path / "piped.pftrace").read_bytes() == (tmp_path / "plain.pftrace").read_bytes()


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_cut_or_corrupt_is_an_error(tmp_path, text, pack):
    whole, path = pack(text), tmp_path / "input"
    for damaged in (whole[:-20], whole[:-1] + bytes([whole[-1] ^ 1])):
        path.write_bytes(damaged)
        assert "cannot unpack" in hbtrace("advise", path, status=1).stderr


def test_no_room_for_the_copy(tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path / "none")}
    assert "set TMPDIR" in hbtrace("advise", "-", input="x", env=environment, status=1).stderr


def test_device_is_refused():
    assert "give a file or a pipe" in hbtrace("advise", "/dev/zero", status=1).stderr


def test_more_packed_profiles_than_the_soft_limit_on_descriptors(tmp_path):
    paths = [tmp_path / f"host{number}.xplane.pb.gz" for number in range(40)]
    for path in paths:
        path.write_bytes(gzip.compress(one_tpu_bubble(host=path.name.split(".")[0]).encode()))
    limited = ["sh", "-c", 'ulimit -Sn 32 && exec "$@"', "sh", HBTRACE]
    report = json.loads(run(*limited, "advise", "--json", *paths).stdout)
    assert len(report["devices"]) == len(paths)
