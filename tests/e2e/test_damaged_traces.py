"""Damage that leaves a trace well-formed: blocks of zeros, and a time far in the future."""

import re
import struct

import pytest
from harness import TRACES, advise, hbtrace, stats
from planted import ACL, IDLE, MAIN, SQ, Trace

RUN = TRACES / "sq-task"
PAGE_BYTES = 4096


def pages_by_cpu(dat):
    """The offsets of the pages of a version 6 file, from the table after "flyrecord"."""
    table = dat.index(b"flyrecord\0") + len(b"flyrecord\0")
    extents = struct.iter_unpack("<QQ", dat[table : table + 16 * 8])
    return [range(offset, offset + size, PAGE_BYTES) for offset, size in extents]


def overwritten(tmp_path, name, offset, new):
    data = bytearray((RUN / name).read_bytes())
    data[offset : offset + len(new)] = new
    (tmp_path / name).write_bytes(data)
    return tmp_path / name


def test_each_zeroed_page_is_named(tmp_path):
    offsets = [at for cpu in pages_by_cpu((RUN / "trace.dat").read_bytes()) for at in cpu]
    assert len(offsets) > 20
    for at in offsets:
        said = hbtrace("stats", overwritten(tmp_path, "trace.dat", at, bytes(PAGE_BYTES))).stderr
        assert f"(1 in all, the first at byte {at})" in said and "counts as unknown" in said


def test_a_page_from_the_future_costs_only_itself(tmp_path):
    dat = (RUN / "trace.dat").read_bytes()
    pages = max(pages_by_cpu(dat), key=len)
    for at in pages[:-1]:
        stamp = struct.pack("<Q", struct.unpack_from("<Q", dat, at)[0] + 900 * 10**9)
        zeroed = stats(overwritten(tmp_path, "trace.dat", at, bytes(PAGE_BYTES)))
        assert stats(overwritten(tmp_path, "trace.dat", at, stamp)) == zeroed


def turns():
    """On CPU 1, SQ takes 1,000 us of every 2,000 from ACL, 40 times. CPU 0 has one switch."""
    trace = Trace()
    trace.switch(0, 0, IDLE, "R", MAIN)
    trace.run(1, 1, ACL)
    for start in range(2000, 82_000, 2000):
        trace.preempt(start, start + 1000, 1, ACL, SQ)
    return trace


def thread_of(result, task):
    return next(each for each in result["threads"] if each["tid"] == task[1])


@pytest.mark.parametrize("start", ["line", "time", "payload"])
def test_zeros_in_a_text_hide_what_they_cover(tmp_path, start):
    path = turns().save(tmp_path / "trace.txt")
    text = path.read_bytes()
    taken = [found.start() for found in re.finditer(rb"(?m)^.*next_comm=dev14_sq_task", text)]
    first = text.index({"line": b"", "time": b"] ", "payload": b"next_prio"}[start], taken[10])
    path.write_bytes(text[:first] + bytes(taken[30] - 1 - first) + text[taken[30] - 1 :])
    result = stats(path)
    line = text[:first].count(b"\n") + 1
    assert f"(1 in all, the first at line {line})" in " ".join(result["warnings"])
    # The switches on both sides of the hole fit together, so nothing else betrays it.
    assert thread_of(result, ACL)["runnable_ns"] == 20 * 1_000_000
    assert thread_of(result, ACL)["running_ns"] < 21 * 1_000_000


@pytest.mark.parametrize("seconds", [1, 900])
def test_a_line_from_the_future_costs_only_itself(tmp_path, seconds):
    trace = turns()
    trace.wake(40_500, 0, MAIN, ("sleeper", 300), 0)
    path = trace.save(tmp_path / "trace.txt")
    lines = path.read_text().splitlines()
    (index,) = [at for at, line in enumerate(lines) if "sleeper" in line]
    lines[index] = re.sub(r"\d+(?=\.\d+:)", lambda s: str(int(s[0]) + seconds), lines[index])
    path.write_text("\n".join(lines) + "\n")
    result = stats(path)
    assert thread_of(result, ACL)["runnable_ns"] == 40 * 1_000_000
    assert f"(1 in all, the first at line {index + 1})" in " ".join(result["warnings"])


@pytest.mark.parametrize("name, kept", [("trace.txt", 0.3), ("trace.dat", 0.55)])
def test_a_trace_that_misses_the_fault_gets_no_all_clear(tmp_path, name, kept):
    whole, cut, plan = (RUN / name).read_bytes(), tmp_path / name, tmp_path / "plan.json"
    cut.write_bytes(whole[: int(len(whole) * kept)])
    inputs = [cut, *RUN.glob("*_pt")]
    (device,) = advise(*inputs)["devices"]
    assert device["causes"]["unknown"] > device["free_ns"] / 2
    assert "needs rebinding" not in hbtrace("advise", *inputs, "--plan", plan).stdout
    shown = hbtrace("bind", plan).stdout
    assert "needs rebinding" not in shown and "cannot explain" in shown
