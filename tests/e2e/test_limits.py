"""Past a limit comes a quick refusal that names it. Odd entries of a directory stop nothing."""

import json
import os
import random
import resource
import shutil
import sqlite3
import struct
from contextlib import closing

import pytest
from dat_variants import BUFFER, Variant
from harness import HAS_SANITIZERS, advise, hbtrace, skip_if_quick
from planted import ACL, IDLE, MAIN, T0_NS, Trace, one_bubble
from planted_xprof import one_gpu_bubble
from specimens import SPECIMENS, put

MIB = 1 << 20


def capped(*arguments, status=1, memory_mib=512, cpu_s=20):
    """The kernel ends hbtrace at the cap on CPU time, and fails its allocations at the other."""

    def set_caps():
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_s, cpu_s))
        resource.setrlimit(resource.RLIMIT_FSIZE, (512 * MIB, 512 * MIB))
        if not HAS_SANITIZERS:  # ASan maps terabytes
            resource.setrlimit(resource.RLIMIT_DATA, (memory_mib * MIB, memory_mib * MIB))

    return hbtrace(*arguments, status=status, preexec_fn=set_caps)


def zstd_run(head, filler, nr_bytes, tail=b""):
    """A zstd frame in which each 128 KiB of one filler byte takes four bytes."""

    def block(kind, size, data, is_last=False):
        return struct.pack("<I", size << 3 | kind << 1 | is_last)[:3] + data

    runs = block(1, 128 << 10, filler) * (nr_bytes >> 17)
    return (
        b"\x28\xb5\x2f\xfd\0\x50"
        + block(0, len(head), head)
        + runs
        + block(0, len(tail), tail, True)
    )


def nested(depth):
    """A profile whose one event has arguments, to this depth in all."""
    events = json.dumps(one_bubble().events)
    return (
        events[:-1] + ', {"ph": "i", "args": {"a": ' + "[" * (depth - 3) + "]" * (depth - 3) + "}}]"
    )


def test_nesting_of_json(tmp_path):
    assert advise(put(tmp_path / "a.json", nested(256)))["warnings"] == []
    for text in (nested(257), "[" * 10**7, '{"a":' * 10**6):
        assert (
            "deeper than the limit of 256"
            in capped("advise", put(tmp_path / "a.json", text)).stderr
        )


def test_nesting_of_xml(tmp_path):
    path = put(tmp_path / "topo.xml", "<system>" + "<pci>" * 10**6)
    assert "deeper than the limit of 256" in capped("triage", path).stderr


@pytest.mark.parametrize(
    "command, head",
    [
        ("stats", b"# tracer: nop\n"),
        ("advise", b'[{"name": "'),
        ("advise", b'[{"ts": '),
        ("bind", b'{"host": "'),
    ],
)
def test_length_of_a_line_or_token(tmp_path, command, head):
    path = put(tmp_path / "input", zstd_run(head, b"7", 1 << 34))
    assert "longer than the limit of 64 MiB" in capped(command, path).stderr


def test_length_of_a_name_in_an_xplane(tmp_path):
    space = one_gpu_bubble()
    space.span(10, 20, "x" * (64 * MIB + 1))
    assert "name longer than the limit of 64 MiB" in capped("advise", space.save(tmp_path)).stderr
    shutil.rmtree(tmp_path / "plugins")


def altered_database(directory, script):
    path = SPECIMENS["database"].write(directory)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"pragma synchronous = off; {script}")
    return path


def test_length_of_a_name_in_a_database(tmp_path):
    insert = f"insert into STRING_IDS values (99, zeroblob({64 * MIB + 1}))"
    path = altered_database(tmp_path, f"pragma page_size = 65536; vacuum; {insert}")
    assert "name longer than the limit of 64 MiB" in capped("advise", path).stderr
    path.unlink()


def assert_only_meta_data_is_lost(path):
    done = capped("advise", "--json", path, status=0)
    assert "table META_DATA is damaged" in done.stderr
    assert json.loads(done.stdout)["devices"][0]["free_ns"] == 4000_000


ENDLESS = "with recursive t(n) as (select 1 union all select n + 1 from t) select n, n from t"


@pytest.mark.parametrize(
    "definition",
    [
        f"view META_DATA(name, value) as {ENDLESS}",
        "virtual table META_DATA using fts4(name, value, content=STRING_IDS)",
    ],
    ids=["view", "virtual table"],
)
def test_program_that_passes_for_a_table_does_not_run(tmp_path, definition):
    path = altered_database(
        tmp_path,
        "pragma writable_schema = on;"
        f"update sqlite_master set sql = 'create {definition}' where name = 'META_DATA'",
    )
    said = capped("advise", path).stderr
    assert "META_DATA has no column name" in said or "is damaged" in said


def test_trigger_does_not_run(tmp_path):
    triggers = (
        f"create trigger on_{change} before {change} on TASK begin {ENDLESS}; end;"
        for change in ("insert", "update", "delete")
    )
    assert capped("advise", altered_database(tmp_path, "".join(triggers)), status=0).stderr == ""


def test_long_default_in_every_row(tmp_path):
    path = altered_database(
        tmp_path,
        "drop table META_DATA; create table META_DATA(value);"
        f"insert into META_DATA select 1 from ({ENDLESS} limit 100000);"
        f"alter table META_DATA add name default '{'x' * 900_000}'",
    )
    assert_only_meta_data_is_lost(path)


@pytest.mark.parametrize("unread_bytes", [0, MIB])
def test_tree_that_leads_to_one_row_for_ever(tmp_path, unread_bytes):
    path = altered_database(
        tmp_path,
        "drop table META_DATA; create table META_DATA(unread, name, value);"
        f"insert into META_DATA values (zeroblob({unread_bytes}), 'a', 'b')",
    )
    with closing(sqlite3.connect(path)) as database:
        query = "select rootpage from sqlite_master where name = 'META_DATA'"
        root = slice(*(512 * (database.execute(query).fetchone()[0] + n) for n in (-1, 0)))

    def fork_to(page):
        """An interior page of a table, whose 60 cells and right pointer all lead to that page."""
        head = struct.pack(">BHHHBI60H", 5, 0, 60, 212, 0, page, *range(212, 512, 5))
        return head.ljust(212, b"\0") + struct.pack(">IB", page, 1) * 60

    data = bytearray(path.read_bytes())
    for _ in range(8):
        data += data[root]
        data[root] = fork_to(len(data) // 512)
    struct.pack_into(">I", data, 28, len(data) // 512)
    assert_only_meta_data_is_lost(put(path, data))


@pytest.mark.parametrize(
    "head, filler", [(b"[", b" "), (b"\x17\x08\x44tracing6\0", b"\0")], ids=["stream", "copy"]
)
def test_unpacked_size(tmp_path, head, filler):
    skip_if_quick("256 MiB of unpacking")
    path = put(tmp_path / "input", zstd_run(head, filler, 1 << 36))
    assert "over the limit of 500 times its size" in capped("advise", path).stderr


def test_unpacked_size_inside_a_trace_dat(tmp_path):
    skip_if_quick("256 MiB of unpacking")

    class Repeating(Variant):
        """400 CPUs name the same pages, which in themselves keep to the limit."""

        def _option(self, number, data):
            if number == BUFFER:
                extents = [self.pack("I", cpu) + data[-16:] for cpu in range(400)]
                data = data[:-24] + self.pack("I", len(extents)) + b"".join(extents)
            return super()._option(number, data)

    page = random.Random(1).randbytes(512).rjust(64 << 10, b"\0")
    variant = Repeating(7, page_bytes=len(page), packer="zlib")
    path = variant.write(tmp_path / "trace.dat", {"": [page * 16]})
    assert "over the limit of 500 times its size" in capped("stats", path).stderr


def trace_with_cpus(path, nr_cpus):
    if path.suffix == ".dat":
        page = Variant().page((T0_NS, IDLE, 0, MAIN), (T0_NS + 1000, MAIN, 1, ACL))
        return Variant().write(path, {"": [b""] * (nr_cpus - 1) + [page]})
    trace = Trace(nr_cpus)
    trace.preempt(0, 1, nr_cpus - 1, MAIN, ACL)
    return trace.save(path)


@pytest.mark.parametrize("name", ["trace.dat", "trace.txt"])
def test_cpus(tmp_path, name):
    most = json.loads(
        capped("stats", "--json", trace_with_cpus(tmp_path / name, 4096), status=0).stdout
    )
    assert (most["declared_cpus"], most["events"]) == (4096, {"sched_switch": 2})
    said = capped("stats", trace_with_cpus(tmp_path / name, 4097)).stderr
    assert f"{name}: has more CPUs than the limit of 4096" in said


def add_wakes(path, tids):
    start, end = "a-1 [000] 5001.000000: sched_waking: comm=a pid=", " prio=1 target_cpu=0\n"
    with path.open("a") as file:
        for at in range(0, len(tids), 10**5):
            file.write(start + (end + start).join(map(str, tids[at : at + 10**5])) + end)


def test_threads(tmp_path):
    skip_if_quick("millions of threads")
    trace = Trace()
    trace.run(0, 0, ("a", 1))
    path = trace.save(tmp_path / "trace.txt")
    add_wakes(path, range(2, 10**6 + 1))
    done = capped("stats", path, status=0, memory_mib=2048)
    assert "1000000 events" in done.stdout.replace(",", "") and done.stderr == ""
    add_wakes(path, range(10**6 + 1, 2**22 + 2))
    done = capped("convert", path, "-o", tmp_path / "o.pftrace", memory_mib=4096, cpu_s=60)
    assert "has more threads than the limit of 4194304" in done.stderr
    path.unlink()


NAMES_THAT_ARE_LOOKED_FOR = [
    "a.dat", "a.json", "a.xplane.pb", "a.log", "pid_mapping.json", "trace_view.json", "msprof_1.db",
    "ascend_pytorch_profiler_9.db", "profiler_info_9.json", "profiler_metadata.json", "error.json",
]  # fmt: skip
ODD_ENTRIES = {
    "fifo": os.mkfifo,
    "device": lambda path: path.symlink_to("/dev/zero"),
    "loop": lambda path: path.symlink_to(path.name),
    "link upwards": lambda path: path.symlink_to("."),
}


@pytest.mark.parametrize("kind", ODD_ENTRIES)
@pytest.mark.parametrize("name", ["text", "kineto-gzip", "summary", "job-log"])
def test_odd_entries_change_no_result(tmp_path, name, kind):
    SPECIMENS[name].write(tmp_path)
    command = SPECIMENS[name].command.replace("DIR", str(tmp_path)).split()
    before = json.loads(hbtrace(*command).stdout)
    for directory in [tmp_path, *(path for path in tmp_path.rglob("*") if path.is_dir())]:
        for entry in NAMES_THAT_ARE_LOOKED_FOR:
            if not (directory / entry).exists():
                ODD_ENTRIES[kind](directory / entry)
    after = json.loads(capped(*command, status=0).stdout)
    assert {**after, "warnings": []} == {**before, "warnings": []}
