"""trace.dat from every kind of machine. trace-cmd vouches for the files that the tests write."""

import itertools
import re

import pytest
from dat_variants import Variant
from harness import HAS_TRACE_CMD, TRACES, hbtrace, needs_trace_cmd, stats, trace_cmd
from planted import ACL, IDLE, MAIN, SQ, T0_NS

PREEMPTED, ASLEEP = 0x100, 1
TIME_EXTEND, TIME_STAMP = 30, 31
CONTAINERS = [(6, "none"), (7, "none"), (7, "zlib"), (7, "zstd")]
VARIANTS = [
    Variant(version, order, long_bytes, page_bytes, packer)
    for (version, packer), order, (long_bytes, page_bytes) in itertools.product(
        CONTAINERS, "<>", [(8, 4096), (4, 4096), (8, 65536)]
    )
]
each_container = pytest.mark.parametrize(
    "variant", [Variant(version, packer=packer) for version, packer in CONTAINERS], ids=str
)


def page(variant, *switches, **options):
    return variant.page(*[(T0_NS + us * 1000, *rest) for us, *rest in switches], **options)


def job(variant, lost=0):
    """CPU 1 is empty. SQ keeps ACL off CPU 2 for 3800 us, across the end of a page."""
    return [
        page(variant, (0, IDLE, 0, MAIN), (7000, MAIN, ASLEEP, IDLE)),
        b"",
        page(variant, (0, IDLE, 0, ACL), (1000, ACL, PREEMPTED, SQ))
        + page(variant, (4800, SQ, ASLEEP, ACL), (7000, ACL, ASLEEP, IDLE), lost=lost),
    ]


def delays(report):
    return [(row["name"], row["culprit_name"], row["time_ns"]) for row in report["delays"]]


def check_job(report):
    assert report["events"] == {"sched_switch": 6} and report["warnings"] == []
    assert (report["cpus"], report["declared_cpus"], report["clock"]) == (2, 3, "mono_raw")
    assert (report["first_ns"], report["last_ns"]) == (T0_NS, T0_NS + 7000_000)
    assert delays(report) == [("acl_thread", "dev14_sq_task", 3800_000)]


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_same_job_on_every_machine(tmp_path, variant):
    check_job(stats(variant.write(tmp_path / "t.dat", {"": job(variant)})))


@needs_trace_cmd
@pytest.mark.parametrize("variant", [v for v in VARIANTS if v.packer != "zlib"], ids=str)
def test_trace_cmd_reads_the_same_files(tmp_path, variant):
    """Debian builds trace-cmd without zlib."""
    text = trace_cmd(
        "report", "-N", variant.write(tmp_path / "t.dat", {"job": job(variant)})
    ).stdout
    # trace-cmd 3.1 now and then prints a file's times as bare nanoseconds.
    time = r"5000(\.004800|004800000)"
    assert re.search(rf"\[002\] *{time}: sched_switch: +prev_pid=900 prev_state=S next", text)
    assert text.count("sched_switch") == 6


@pytest.mark.parametrize("variant", [v for v in VARIANTS if v.version == 6], ids=str)
def test_every_kind_of_entry_in_a_page(tmp_path, variant):
    long_record, padding = 0, 29
    enter, leave = variant.switch(IDLE, 0, ACL), variant.switch(ACL, ASLEEP, IDLE)
    words = len(enter) // 4
    entries = [
        variant.entry(words, 0, enter),
        variant.time_entry(TIME_EXTEND, 9_000_000_000),
        variant.entry(words, 7, leave),
        variant.entry(padding, 1000, variant.pack("I", len(enter)) + enter[4:]),
        variant.entry(long_record, 30, variant.pack("I", len(enter) + 204) + enter + bytes(200)),
        variant.time_entry(TIME_STAMP, T0_NS + 20_000_000_000),
        variant.entry(words, 0, leave),
    ]
    times_ns = [0, 9_000_000_007, 9_000_001_037, 20_000_000_000]
    path = variant.write(tmp_path / "t.dat", {"": [variant.page_of(T0_NS, b"".join(entries))]})

    (thread,) = stats(path)["threads"]
    assert (thread["running_ns"], thread["sleeping_ns"]) == (20_000_000_000 - 1030, 1030)
    if HAS_TRACE_CMD:
        theirs = re.findall(r"(\d+)\.(\d{9}): sched_switch", trace_cmd("report", "-t", path).stdout)
        assert [int(seconds + ns) - T0_NS for seconds, ns in theirs] == times_ns


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_loss_is_counted_and_blamed_on_nobody(tmp_path, variant):
    report = stats(variant.write(tmp_path / "t.dat", {"": job(variant, lost=812)}))
    assert (report["lost_events"], report["gap_ns"]) == (812, 3800_000)
    assert not [row for row in report["delays"] if row["culprit_tid"]]


def two_switches(variant):
    enter, leave = variant.switch(IDLE, 0, ACL), variant.switch(ACL, ASLEEP, IDLE)
    return variant.entry(len(enter) // 4, 0, enter) + variant.entry(len(leave) // 4, 900, leave)


def test_loss_on_a_page_that_begins_with_a_time_extension(tmp_path):
    variant = Variant()
    entries = variant.time_entry(TIME_EXTEND, 0) + two_switches(variant)
    cpus = [variant.page_of(T0_NS, entries, lost=812)]
    assert stats(variant.write(tmp_path / "t.dat", {"": cpus}))["lost_events"] == 812


def test_absolute_time_on_a_clock_that_outgrows_its_bits(tmp_path):
    variant, tai_ns = Variant(), 1_790_000_000 * 10**9
    entries = variant.time_entry(TIME_STAMP, (tai_ns + 50) % 2**59) + two_switches(variant)
    cpus = [variant.page_of(tai_ns, entries)]
    report = stats(variant.write(tmp_path / "t.dat", {"": cpus}, {"": "tai"}))
    assert (report["first_ns"], report["last_ns"]) == (tai_ns + 50, tai_ns + 950)


@pytest.mark.parametrize(
    "variant", [Variant(), Variant(7, page_bytes=65536, packer="zlib")], ids=str
)
def test_640_cpus(tmp_path, variant):
    """One thread visits the CPUs from the last to the first, for 10 us each."""
    starts = range(639 * 20, -1, -20)
    cpus = [page(variant, (us, IDLE, 0, ACL), (us + 10, ACL, PREEMPTED, IDLE)) for us in starts]
    report = stats(variant.write(tmp_path / "t.dat", {"": cpus}))
    (thread,) = report["threads"]
    assert (thread["running_ns"], thread["runnable_ns"]) == (6400_000, 6390_000)
    assert report["cpus"] == 640 and report["warnings"] == []


@each_container
def test_instance_beside_an_empty_top_level(tmp_path, variant):
    check_job(stats(variant.write(tmp_path / "t.dat", {"job": job(variant)})))


@each_container
def test_instances_are_merged(tmp_path, variant):
    first, _, last = job(variant)
    check_job(stats(variant.write(tmp_path / "t.dat", {"a": [first], "b": [b"", b"", last]})))


@each_container
def test_event_in_two_instances_counts_once(tmp_path, variant):
    check_job(stats(variant.write(tmp_path / "t.dat", {"": job(variant), "b": job(variant)})))


@each_container
def test_instance_on_another_clock_is_left_out(tmp_path, variant):
    buffers = {"": job(variant), "other": [page(variant, (50, IDLE, 0, SQ))]}
    report = stats(variant.write(tmp_path / "t.dat", buffers, {"other": "local"}))
    assert report["total_events"] == 6 and "'other' is on another clock" in report["warnings"][0]


@each_container
def test_clock_that_counts_cycles_is_refused(tmp_path, variant):
    path = variant.write(tmp_path / "t.dat", {"": job(variant)}, {"": "x86-tsc"})
    assert "'x86-tsc'" in hbtrace("stats", path, status=1).stderr


@each_container
def test_cut_file_never_passes_for_whole(tmp_path, variant):
    path = variant.write(tmp_path / "t.dat", {"": job(variant)})
    whole = path.read_bytes()
    for size in [12, *range(20, len(whole) - 64, len(whole) // 12)]:
        path.write_bytes(whole[:size])
        done = hbtrace("stats", path, status=None)
        assert done.returncode in (0, 1) and "t.dat: " in done.stderr, size


def test_stray_byte_in_a_format(tmp_path):
    path = Variant().write(tmp_path / "t.dat", {"": job(Variant())})
    path.write_bytes(path.read_bytes().replace(b"prev_comm[16]", b"prev_comm[\x016]"))
    assert "format cannot be used" in hbtrace("stats", path, status=1).stderr


@needs_trace_cmd
@pytest.mark.parametrize("packer", ["none", "zstd"])
def test_recording_converted_by_trace_cmd(tmp_path, packer):
    original, converted = TRACES / "sq-task/trace.dat", tmp_path / "v7.dat"
    options = ["--file-version", 7, "--compression", packer]
    trace_cmd("convert", *options, "-i", original, "-o", converted)

    def figures(path):
        report = stats(path)
        return report["events"], [row["time_ns"] for row in report["delays"]]

    assert figures(converted) == figures(original)
