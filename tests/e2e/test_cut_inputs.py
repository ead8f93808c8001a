"""Every kind of input, cut short or wiped at many places: an error, or a result that admits it."""

import json
import os

import pytest
from harness import hbtrace
from specimens import SPECIMENS

STRIDE = 5 if os.environ.get("HBTRACE_QUICK") else 1
NR_SPREAD = 24
SECTOR_BYTES = 512


def sizes(whole):
    """Spread over the file, and close to both ends, where magic numbers and footers are."""
    spread = [len(whole) * (2 * n + 1) // (2 * NR_SPREAD) for n in range(NR_SPREAD)]
    ends = [0, 1, 3, 10, 19, *(len(whole) - n for n in (1, 2, 3, 9, 20, 40))]
    return sorted({*spread, *ends})[::STRIDE]


def protobuf_field_ends(data):
    at = 0
    while at < len(data):
        length = shift = 0
        while shift == 0 or data[at] & 128:
            at += 1
            length, shift = length | (data[at] & 127) << shift, shift + 7
        at += 1 + length
        yield at


def sound_sizes(name, whole, size):
    """Lines and planes have no count, so a cut between two leaves a sound file. These are near."""
    if name.startswith("xplane"):
        return [size] if size in protobuf_field_ends(whole) else []
    if not name.startswith("text") or name == "text-zstd":
        return []
    end = b"\n\0" if name == "text-utf16" else b"\n"
    places = whole.rfind(end, 0, size), whole.find(end, size)
    return [place + len(end) for place in places if place >= 0]


def may_go_unsaid(name, size):
    """A killed job's log stops anywhere, and triage passes over files that are nothing it knows."""
    return name.endswith("-log") or (name == "topology" and size < len("<system"))


def write_specimen(directory, name):
    path = SPECIMENS[name].write(directory)
    words = SPECIMENS[name].command.split()
    return path, [word.replace("DIR", str(directory)).replace("FILE", str(path)) for word in words]


each_specimen = pytest.mark.parametrize("name", [n for n in SPECIMENS if SPECIMENS[n].command])


@each_specimen
def test_wiped_sector(tmp_path, name):
    path, command = write_specimen(tmp_path, name)
    whole, sound = path.read_bytes(), hbtrace(*command)
    for at in range(0, len(whole) - SECTOR_BYTES, SECTOR_BYTES)[::STRIDE]:
        path.write_bytes(whole[:at] + bytes(SECTOR_BYTES) + whole[at + SECTOR_BYTES :])
        done = hbtrace(*command, status=None)
        news = set(done.stderr.splitlines()) - set(sound.stderr.splitlines())
        assert done.returncode in (0, 1) and (news or done.stdout == sound.stdout), at


@each_specimen
def test_cut(tmp_path, name):
    path, command = write_specimen(tmp_path, name)
    whole, sound = path.read_bytes(), hbtrace(*command)

    def cut_to(size):
        path.write_bytes(whole[:size])
        return hbtrace(*command, status=None, timeout=120)

    for size in sizes(whole):
        done = cut_to(size)
        assert done.returncode == 0 or (done.returncode == 1 and done.stderr), (size, done.stderr)
        if done.returncode == 0 and "--json" in command:
            json.loads(done.stdout)
        news = set(done.stderr.splitlines()) - set(sound.stderr.splitlines())
        if any(f"{path}: " in line or f"{tmp_path}: " in line for line in news):
            continue
        if may_go_unsaid(name, size) or done.stdout == sound.stdout:
            continue
        shorter = (cut_to(near) for near in sound_sizes(name, whole, size))
        assert any(done.stdout == other.stdout for other in shorter), f"cut to {size}: {news}"
