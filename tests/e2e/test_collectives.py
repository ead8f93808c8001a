"""hbtrace collectives, on planted profiles. scripts/check-xprof compares DCN with XProf itself."""

import csv
import io
import json
import random
from dataclasses import replace

import pytest
from harness import TRACES, hbtrace
from planted_hlo import FOUR_MIB, TOKEN, Array, Op, Program, add_run, slice_host, worked_example
from planted_kineto import ALL_REDUCE, KinetoProfile
from planted_xprof import Space, one_tpu_bubble

MIB = 2**20
FIGURES = ("occurrences", "slack_ns", "observed_ns", "stall_ns", "total_stall_ns", "bytes")


def collectives(*arguments):
    return json.loads(hbtrace("collectives", "--json", *arguments).stdout)


def pick(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def one_transfer(slack=1000, blocked=100, host="node1", cores=1, hlo="both", **transfer):
    """A send, recv and send-done of 1 us each, then the slack, then the recv-done."""
    program, space = Program(), slice_host(host)
    ops = program.transfer(**{"name": "psum.7_0", **transfer})
    for core in range(cores):
        times = [(100, 1), (101, 1), (102, 1), (103 + slack, blocked * (core + 1))]
        run = [(op, *time) for op, time in zip(ops, times, strict=True)]
        add_run(space, program, run, core, hlo)
    return space


@pytest.mark.parametrize("hlo", ["both", "proto", "text"])
def test_worked_example(tmp_path, hlo):
    report = collectives(worked_example(hlo).save(tmp_path))
    assert pick(report["collectives"], "name", *FIGURES) == [
        ("A", 2, 1958_000, 2751_000, 780_500, 1561_000, 6_291_456),
        ("B", 1, 2050_000, 2700_000, 135_000, 135_000, 3_145_728),
    ]
    rates = [row["required_gbps"] for row in report["collectives"]]
    assert rates == pytest.approx([25.706, 12.276], abs=0.0005)
    assert pick(report["calls"], "op", "done_op", "slack_ns", "stall_ns") == [
        ("send", "recv-done", 1945_000, 530_000),
        ("send.1", "recv-done.1", 2050_000, 135_000),
        ("send", "recv-done", 1971_000, 1031_000),
    ]
    assert (report["schema"], report["unfinished"], report["warnings"]) == (1, 1, [])


def test_json_trace_gives_times_but_no_size(tmp_path):
    report = collectives(worked_example().save(tmp_path, "json"))
    assert pick(report["collectives"], *FIGURES)[0] == (2, 1958e3, 2751e3, 780_500, 1561e3, None)
    assert report["collectives"][0]["required_gbps"] is None
    assert "how many slices" in report["warnings"][0]


@pytest.mark.parametrize("hlo", ["proto", "text"])
def test_bytes_of_each_transfer_type(tmp_path, hlo):
    sent = {"ONE_TO_ONE": 3000, "ALL_GATHER": 2400, "ALL_TO_ALL": 2400, "ALL_REDUCE": 4800}
    sent["REDUCE_SCATTER"] = 12000
    program, space = Program(), slice_host()
    ops = [op for kind in sent for op in program.transfer(kind, kind, Array("bf16", (3, 500)), 5)]
    add_run(space, program, [(op, 10 * (1 + i), 2) for i, op in enumerate(ops)], hlo=hlo)
    assert dict(pick(collectives(space.save(tmp_path))["collectives"], "name", "bytes")) == sent


def test_programs_with_the_same_op_names_stay_apart(tmp_path):
    space = slice_host()
    for number, name in enumerate(["first", "second"], start=1):
        program = Program(program_id=100 + number)
        run = [(op, 1000 * number + 10 * i, number) for i, op in enumerate(program.transfer(name))]
        add_run(space, program, run, hlo="proto")
    rows = collectives(space.save(tmp_path))["collectives"]
    assert pick(rows, "name", "stall_ns") == [("second", 8000), ("first", 4000)]


def test_only_whole_calls_count(tmp_path):
    program, space = Program(), slice_host()
    send, recv, _, done = program.transfer("A")
    run = [(done, 10, 5), (send, 20, 1), (send, 30, 1), (recv, 31, 1), (done, 50, 5), (done, 70, 5)]
    add_run(space, program, run)
    report = collectives(space.save(tmp_path))
    assert pick(report["collectives"], *FIGURES[:4]) == [(1, 18_000, 25_000, 7000)]
    assert report["unfinished"] == 3


def test_no_call_spans_dropped_buffers(tmp_path):
    space = worked_example()
    space.event("/device:TPU:0", ("XLA TraceMe", 9), 7100, 7900, "Trace Buffers Dropped")
    report = collectives(space.save(tmp_path))
    assert pick(report["collectives"], "name", "total_stall_ns") == [("A", 530e3), ("B", 135e3)]
    assert report["unfinished"] == 3


def test_two_captures_of_one_host_are_pointed_out(tmp_path):
    space = worked_example()
    space.save(tmp_path / "first")
    space.start_ns += 60 * 10**9
    space.save(tmp_path / "second")
    assert "give the directory of one capture" in collectives(tmp_path)["warnings"][0]


def test_damaged_module_falls_back_on_text(tmp_path):
    space = worked_example()
    title, program_id, proto = space.modules[0]
    space.modules[0] = (title, program_id, proto[: len(proto) // 2])
    report = collectives(space.save(tmp_path))
    assert pick(report["collectives"], "name", "bytes") == [("A", 6 * MIB), ("B", 3 * MIB)]
    assert "the HLO of 'jit_step(" in report["warnings"][0]


def test_ops_with_no_hlo_are_named_and_not_guessed_at(tmp_path):
    space = worked_example("proto")
    space.modules.clear()
    error = hbtrace("collectives", space.save(tmp_path), status=1).stderr
    assert "13 ops, the first of them send, were left out" in error
    assert "none from start to end" in error


def test_damaged_hlo_never_crashes(tmp_path):
    draw = random.Random(1)
    for number in range(60):
        data = bytearray(worked_example(["proto", "text"][number % 2]).encode())
        for _ in range(4):
            data[draw.randrange(len(data))] = draw.choice(b'\0\xff\x7f(){}[],"9')
        (tmp_path / f"node{number}.xplane.pb").write_bytes(data)
    assert "A" in [row["name"] for row in collectives(tmp_path)["collectives"]]


def test_first_core_unless_all_are_asked_for(tmp_path):
    path = one_transfer(cores=4).save(tmp_path)
    assert pick(collectives(path)["collectives"], "occurrences", "stall_ns") == [(1, 103_000)]
    rows = collectives(path, "--all-cores")["devices"]
    assert pick(rows, "device", "done_ns") == [(core, 100_000 * (core + 1)) for core in range(4)]


@pytest.mark.parametrize(
    ("blocked", "expected"),
    [
        ([100, 110, 900, 90], [("host_stalls_most", "node2")]),
        ([800, 10, 810, 790], [("host_stalls_least", "node1")]),
        ([100, 110, 130, 90], []),
    ],
)
def test_a_host_is_not_averaged_away(tmp_path, blocked, expected):
    for number, us in enumerate(blocked):
        one_transfer(blocked=us, host=f"node{number}").save(tmp_path)
    report = collectives(tmp_path)
    stalls = [(us + 3) * 1000 for us in blocked]
    assert pick(report["collectives"], "occurrences", "total_stall_ns") == [(4, sum(stalls))]
    assert pick(report["hosts"], "host", "stall_ns") == [(f"node{i}", stalls[i]) for i in range(4)]
    assert [found for found in pick(report["findings"], "kind", "host") if found[1]] == expected
    assert "node3" in hbtrace("collectives", tmp_path).stdout


@pytest.mark.parametrize("common_us", [1, 300])
def test_a_slow_host_is_found_outside_the_leading_collective(tmp_path, common_us):
    for number in range(16):
        program, space = Program(), slice_host(f"node{number}")
        run = []
        for name, at, us in [("A", 100, common_us), ("B", 5000, 900 if number == 7 else 1)]:
            times = [(at, 1), (at + 1, 1), (at + 2, 1), (at + 4000, us)]
            run += [(op, *time) for op, time in zip(program.transfer(name), times, strict=True)]
        add_run(space, program, run)
        space.save(tmp_path)
    report = collectives(tmp_path)
    assert "negligible" not in kinds(report)
    assert pick(report["findings"][-2:], "kind", "name", "host") == [
        ("one_host", "B", "node7"),
        ("host_stalls_most", "B", "node7"),
    ]


def test_a_late_host_does_not_accuse_the_hardware(tmp_path):
    for number in range(4):
        one_transfer(blocked=1 if number == 2 else 300, host=f"node{number}").save(tmp_path)
    found = pick(collectives(tmp_path)["findings"], "kind", "host")
    assert found == [("stands_out", None), ("host_stalls_least", "node2")]


def test_congestion_that_cannot_be_checked_does_not_accuse_the_hardware(tmp_path):
    path = worked_example().save(tmp_path, "json")
    assert kinds(collectives(path, "--link-gbps", "100")) == ["stands_out", "unknown"]


def test_a_module_is_found_by_its_name(tmp_path):
    space = worked_example("proto")
    title, _, proto = space.modules[0]
    space.modules[0] = (title, 1, proto)
    assert pick(collectives(space.save(tmp_path))["collectives"], "name") == [("A",), ("B",)]


def test_an_empty_file_is_called_empty(tmp_path):
    worked_example().save(tmp_path)
    (tmp_path / "node2.xplane.pb").touch()
    assert "node2.xplane.pb: is empty" in collectives(tmp_path)["warnings"][0]


# With 1 ms of slack, a core needs 50.3 Gbit/s.
@pytest.mark.parametrize(
    ("slack", "blocked", "options", "expected"),
    [
        (1000, 100, ["--link-gbps", "402"], ["stands_out", "congestion"]),
        (1000, 100, ["--link-gbps", "403"], ["stands_out", "hardware"]),
        (1000, 100, ["--link-gbps", "402", "--cores-per-host", "4"], ["stands_out", "hardware"]),
        (1000, 2000, ["--link-gbps", "100"], ["stands_out", "congestion", "bandwidth"]),
        (1000, 2000, [], ["stands_out", "bandwidth"]),
        (20, 2000, [], ["stands_out", "too_close"]),
        # Over the whole 2 ms, a host sends 199 Gbit/s.
        (20, 2000, ["--link-gbps", "200"], ["stands_out", "congestion", "too_close"]),
        (20, 2000, ["--link-gbps", "1000"], ["stands_out", "too_close"]),
        (0, 2000, ["--link-gbps", "100"], ["stands_out", "too_close"]),
        (1000, 2, [], ["negligible"]),
    ],
)
def test_diagnosis(tmp_path, slack, blocked, options, expected):
    assert kinds(collectives(one_transfer(slack, blocked).save(tmp_path), *options)) == expected


@pytest.mark.parametrize(("model", "cores"), [("TPU v4", 8), ("TPU v6 Lite", 4)])
def test_cores_of_a_host(tmp_path, model, cores):
    space = one_transfer(cores=4)
    space.device_stats = {"device_type_string": model}
    assert collectives(space.save(tmp_path))["cores_per_host"] == cores


def test_none_stands_out_among_equals(tmp_path):
    program, space = Program(), slice_host()
    ops = [op for name in "AB" for op in program.transfer(name)]
    add_run(space, program, [(op, 100 * (1 + i), 10) for i, op in enumerate(ops)])
    assert kinds(collectives(space.save(tmp_path))).count("among_largest") == 2


def test_small_stalls_do_not_accuse_the_hardware(tmp_path):
    program, space = Program(), slice_host()
    ops = [op for name in "ABCDEFGH" for op in program.transfer(name)]
    add_run(space, program, [(op, 100 * (1 + i), 5) for i, op in enumerate(ops)])
    assert kinds(collectives(space.save(tmp_path))) == ["among_largest", "exposed"] * 3


def async_ops(program, groups_field=92):
    grouped = {"groups": (2, 4), "groups_field": groups_field}
    share = Array("f32", (256, 1024))
    gather = Op("all-gather-start.1", "all-gather-start", [share, FOUR_MIB], channel=1, **grouped)
    inner = Op("inner", "reduce-scatter", share, channel=2, **grouped)
    scatter = Op("rs.call-start", "async-start", [[FOUR_MIB], share, Array("u32")], wraps=inner)
    ops = [
        gather,
        Op("all-gather-done.7", "all-gather-done", FOUR_MIB, (gather,)),
        scatter,
        Op("rs.call-done", "async-done", share, (scatter,), category="reduce-scatter"),
        Op("all-reduce.2", "all-reduce", [share, share], channel=3, **grouped),
    ]
    return [program.add(op) for op in ops]


@pytest.mark.parametrize(
    ("hlo", "groups_field"),
    [("proto", 92), ("proto", 87), ("proto", 49), ("text", 92), ("text", 49)],
)
def test_async_pairs_and_a_synchronous_op(tmp_path, hlo, groups_field):
    program, space = Program(), Space()
    gather, gathered, scatter, scattered, reduce = async_ops(program, groups_field)
    if hlo == "proto":
        scatter = replace(scatter, category="reduce-scatter")
    run = [(gather, 100, 2), (scatter, 200, 3), (reduce, 300, 50), (gathered, 500, 400)]
    add_run(space, program, [*run, (scattered, 1000, 7)], hlo=hlo)
    rows = collectives(space.save(tmp_path))["collectives"]
    assert pick(rows, "name", "kind", "pattern", "group_size", "module") == [
        ("all-gather-start.1", "xla_async", "all_gather", 4, "jit_step"),
        ("all-reduce.2", "xla_sync", "all_reduce", 4, "jit_step"),
        ("rs.call-start", "xla_async", "reduce_scatter", 4, "jit_step"),
    ]
    assert pick(rows, *FIGURES) == [
        (1, (400 - 2 - 3 - 50) * 1000, 800_000, 402_000, 402_000, 3 * MIB),
        (1, 0, 50_000, 50_000, 50_000, 3 * MIB),
        (1, (800 - 3 - 50 - 400) * 1000, 807_000, 10_000, 10_000, 3 * MIB),
    ]
    assert rows[1]["required_gbps"] is None


def test_a_send_and_a_recv_that_share_a_channel_within_a_slice(tmp_path):
    program, space = Program(), Space()
    shape = [FOUR_MIB, Array("u32"), TOKEN]
    run = [
        (Op("recv.1", "recv", shape, channel=5), 10, 1),
        (Op("send.1", "send", shape, channel=5), 20, 2),
        (Op("recv-done.1", "recv-done", [FOUR_MIB, TOKEN], channel=5), 30, 40),
        (Op("send-done.1", "send-done", TOKEN, channel=5), 80, 4),
    ]
    add_run(space, program, run, hlo="text")
    assert pick(collectives(space.save(tmp_path))["collectives"], "name", "stall_ns", "bytes") == [
        ("recv.1", 41_000, 4 * MIB),
        ("send.1", 6000, 4 * MIB),
    ]


def test_a_fused_pair_takes_its_size_from_the_collective_inside(tmp_path):
    program, space = Program(), Space()
    inner = Op("inner", "all-gather", FOUR_MIB, channel=1, groups=(1, 2))
    start = Op("async-collective-start.3", "fusion", [TOKEN], wraps=inner, category="custom fusion")
    done = Op("async-collective-done.3", "fusion", FOUR_MIB, category="custom fusion")
    add_run(space, program, [(program.add(start), 10, 1), (program.add(done), 50, 9)])
    rows = collectives(space.save(tmp_path))["collectives"]
    assert pick(rows, "pattern", *FIGURES) == [("all_gather", 1, 39e3, 49e3, 10e3, 10e3, 2 * MIB)]


def test_a_late_tpu_is_found_in_the_dones(tmp_path):
    program, space = Program(), Space()
    start = program.add(Op("ar-start", "all-reduce-start", FOUR_MIB, channel=1, groups=(1, 4)))
    done = program.add(Op("ar-done", "all-reduce-done", FOUR_MIB, (start,)))
    for device in range(4):
        late = 600 if device == 2 else 0
        for end in (1000, 2300, 3400):
            run = [(start, end - 900 + late, 2), (done, end - 700 + late, 700 - late)]
            add_run(space, program, run, device)
    report = collectives(space.save(tmp_path))
    assert pick(report["instances"], "devices", "last_device") == [(4, 2)] * 3
    waits = [(0 if device == 2 else 600_000, 102_000) for device in range(4)]
    assert pick(report["devices"], "wait_ns", "transfer_ns") == waits
    assert kinds(report) == ["stands_out", "late_peer"]


def test_an_xla_kernel_on_a_gpu_is_sized_from_its_module(tmp_path):
    program, space = Program(program_id=9), Space()
    async_ops(program)
    space.modules.append(("jit_step(9)", 9, program.proto()))
    source = {"hlo_op": "all-gather-start.1", "hlo_module": "jit_step", "program_id": 9}
    space.kernel(100, 400, name="ncclDevKernel_AllGather_RING_LL(void*)", stream=14, **source)
    space.kernel(50, 200)
    rows = collectives(space.save(tmp_path))["collectives"]
    assert pick(rows, "name", "kind", *FIGURES) == [
        ("all-gather-start.1", "nccl", 1, 100_000, 300_000, 200_000, 200_000, 3 * MIB)
    ]


def nccl_job(parent, late_us, ranks=range(4), ends=(2000, 4500, 6100)):
    """All-reduces of 4 MB take 200 us once all have come. Compute hides the last 50 us of each."""
    group = {"Process Group Name": "0", "Group size": 4, "Process Group Ranks": "[0, 1, 2, 3]"}
    size = {"In msg nelems": 10**6, "Out msg nelems": 10**6, "dtype": "Float"}
    for rank in ranks:
        profile = KinetoProfile(pid=100 + rank, rank=rank, device=rank)
        skew = 7777 * rank
        for end in (us + skew for us in ends):
            start = end - 200 - (0 if rank == 3 else late_us)
            profile.on_device("kernel", ALL_REDUCE, start, end, 20, None, **group, **size)
            profile.kernel(end - 50, end + 100)
            profile.kernel(end - 30, end + 10, stream=8)
        profile.save(parent)
    return parent


def test_nccl_waiting_is_split_from_transfer(tmp_path):
    report = collectives(nccl_job(tmp_path, 800))
    (row,) = report["collectives"]
    assert pick([row], *FIGURES) == [(12, 50_000, 800_000, 750_000, 9_000_000, 6_000_000)]
    assert pick([row], "transfer_ns", "wait_ns", "achieved_gbps") == [(200_000, 600_000, 240)]
    assert pick([row], "last_rank", "times_last", "instances", "partial") == [(3, 3, 3, 0)]
    assert pick(report["devices"], "rank", "came_last") == [(0, 0), (1, 0), (2, 0), (3, 3)]
    assert "Rank 3 was waited for longest, and came last in 3 of 3" in report["findings"][1]["text"]


@pytest.mark.parametrize(("link", "kind"), [("250", "bandwidth"), ("1000", "exposed")])
def test_nccl_transfer_against_the_link(tmp_path, link, kind):
    report = collectives(nccl_job(tmp_path, 0), "--link-gbps", link)
    assert kinds(report) == ["stands_out", kind]
    assert report["collectives"][0]["last_rank"] is None


def test_waiting_for_an_absent_rank_is_not_called_transfer(tmp_path):
    nccl_job(tmp_path, 800, ranks=range(3))
    assert kinds(collectives(tmp_path)) == ["stands_out", "unknown"]
    assert "<= 1.00 ms" in hbtrace("collectives", tmp_path).stdout


def test_a_late_rank_whose_capture_stops_early_is_not_called_transfer(tmp_path):
    ends = [2000, 4500, 6100, 8900, 10_300, 13_400, 15_200]
    nccl_job(tmp_path, 800, range(3), ends)
    nccl_job(tmp_path, 800, [3], ends[:4])
    assert kinds(collectives(tmp_path))[1] in ("unknown", "late_peer")


def test_one_rank_has_no_split(tmp_path):
    (row,) = collectives(nccl_job(tmp_path, 800, ranks=[0]))["collectives"]
    assert pick([row], "observed_ns", "transfer_ns", "wait_ns") == [(1_000_000, None, None)]


@pytest.mark.parametrize("view", ["collective", "host", "device", "instance", "call"])
def test_csv_has_the_rows_of_json(tmp_path, view):
    nccl_job(tmp_path, 800)
    text = hbtrace("collectives", tmp_path, "--csv", "--by", view).stdout
    rows = collectives(tmp_path)[f"{view}s"]
    for cells, row in zip(csv.DictReader(io.StringIO(text)), rows, strict=True):
        assert list(cells) == list(row)
        read = {k: type(row[k])(cell.lstrip("'")) if cell else None for k, cell in cells.items()}
        assert read == row
    lines = hbtrace("collectives", tmp_path, "--by", view).stdout.splitlines()
    assert len(lines) == 1 + len(rows) and max(map(len, lines)) <= 100


def test_names_stay_text(tmp_path):
    path = one_transfer(name='=cmd|"x"\x1b[2J', hlo="proto").save(tmp_path)
    assert collectives(path)["collectives"][0]["name"] == '=cmd|"x"\x1b[2J'
    (row,) = csv.DictReader(io.StringIO(hbtrace("collectives", path, "--csv").stdout))
    assert row["name"] == '\'=cmd|"x"\\x1b[2J'
    assert "\x1b" not in hbtrace("collectives", path).stdout


def test_input_without_collectives(tmp_path):
    path = one_tpu_bubble(host="idle").save(tmp_path)
    assert f"{path}: holds no collective" in hbtrace("collectives", path, status=1).stderr
    trace = TRACES / "healthy/trace.dat"
    assert f"{trace}: holds no profile" in hbtrace("collectives", trace, status=1).stderr
    worked_example().save(tmp_path)
    report = collectives(tmp_path, trace)
    assert len(report["collectives"]) == 2 and report["warnings"][0].startswith(str(path))


@pytest.mark.parametrize(
    "options",
    [
        ["--link-gbps", "0"],
        ["--link-gbps", "100G"],
        ["--cores-per-host", "-1"],
        ["--by", "slice"],
        ["--json", "--csv"],
    ],
)
def test_wrong_usage(options):
    assert options[0] in hbtrace("collectives", "x", *options, status=2).stderr
