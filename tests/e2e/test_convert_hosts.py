"""Several hosts in one Perfetto file. Their clocks are planted, so each event has a true time."""

import dataclasses
import random
import re

import cluster
import pytest
from harness import hbtrace
from perfetto import convert_and_query, needs_perfetto
from planted import OFFSET_NS, T0_NS, BinaryTrace, ns, one_bubble
from planted_kineto import ALL_REDUCE, KinetoProfile, wall_ns
from planted_xprof import one_gpu_bubble as one_xprof_bubble

JITTER_US = 4
LENGTH_US = 2_000_000
# When each collective truly ends. The gaps differ, as they do in any real job.
ENDS_US = [50_000 * i + random.Random(i).randrange(20_000) for i in range(1, 39)]
# A thread runs for 3 ms before each, and another host's would not fit its ops.
RUN_US = 3000
LEAD_US = 9000


@dataclasses.dataclass
class Host:
    rank: int
    uptime_us: int = 0
    raw_ppm: float = 0
    skew_us: float = 0
    wall_ppm: float = 0

    @property
    def name(self):
        return f"n{self.rank}"

    def raw(self, true_us):
        return round(self.uptime_us + true_us * (1 + self.raw_ppm / 1e6), 3)

    def wall(self, true_us):
        return round(self.skew_us + true_us * (1 + self.wall_ppm / 1e6), 3)

    def runs_us(self):
        return [end - LEAD_US + 1000 * self.rank for end in ENDS_US]

    def save_trace(self, parent):
        pairs = [
            {"raw_ns": T0_NS + ns(self.raw(us)), "realtime_ns": wall_ns(self.wall(us))}
            for us in range(0, LENGTH_US + 1, 50_000)
        ]
        trace = BinaryTrace(2, host_name=self.name, clock_pairs=pairs)
        trace.snapshot["threads"] = [{"tid": 100, "pid": 100, "ns_tid": 100, "ns_pid": 100}]
        for start in self.runs_us():
            trace.run(self.raw(start), 0, ("python3", 100))
            trace.irq(self.raw(start + 9), self.raw(start + 10), 0, ("python3", 100), 7, self.name)
            trace.sleep(self.raw(start + RUN_US), 0, ("python3", 100))
        for start in (0, LENGTH_US - 10):
            trace.run(self.raw(start), 1, (f"on {self.name}", 200))
            trace.sleep(self.raw(start + 10), 1, (f"on {self.name}", 200))
        return trace.save(parent / f"trace-{self.name}.dat")

    def save_profile(self, parent, kernel=ALL_REDUCE):
        profile, jitter = KinetoProfile(rank=self.rank), random.Random(self.rank)
        for start, end in zip(self.runs_us(), ENDS_US, strict=True):
            profile.op(self.wall(start + 20), self.wall(start + RUN_US - 20), f"op of {self.name}")
            launch = self.wall(start + 100), self.wall(start + 110)
            end += jitter.uniform(-JITTER_US, JITTER_US)
            profile.kernel(self.wall(start + 120), self.wall(end), launch, kernel)
        return profile.save(parent, self.name)


HOSTS = [
    Host(0, raw_ppm=30),
    Host(1, uptime_us=7 * 10**10, raw_ppm=-45, skew_us=312_000),
    Host(2, uptime_us=-(4 * 10**9), raw_ppm=80, skew_us=-7500, wall_ppm=60),
]
# Perfetto numbers each machine's CPUs from a multiple of 4096.
SCHED = """select cpu / 4096, cpu % 4096, ts from sched join thread using (utid)
    where tid = 100 order by 1, ts"""
OPS = """select distinct s.name, tid, p.name, (select group_concat(distinct state)
        from thread_state st where st.utid = tt.utid and st.ts <= s.ts and st.ts + st.dur > s.ts)
    from slice s join thread_track tt on tt.id = s.track_id join thread using (utid)
    join process p using (upid) where s.name glob 'op of *' order by 1"""
PLACEMENTS = """select p.name, extract_arg(s.arg_set_id, 'debug.error_ns'),
        extract_arg(s.arg_set_id, 'debug.moved_ns')
    from slice s join process_track t on t.id = s.track_id join process p using (upid)
    where t.name = 'Alignment' order by 1"""


def save(parent, hosts=HOSTS, traces=True, **options):
    parent.mkdir()
    for host in hosts:
        host.save_profile(parent, **options)
        if traces:
            host.save_trace(parent)
    return parent


def worst_error_us(found_ns, true_us):
    pairs = zip(sorted(found_ns), true_us, strict=True)
    return max(abs(found - wall_ns(true)) for found, true in pairs) / 1000


def starts_of(rows, name):
    return [ts for found, ts, _ in rows["slices"] if found == name]


@needs_perfetto
def test_hosts_stay_apart_and_line_up(tmp_path):
    others = "select name from thread where tid = 200 order by 1"
    queries = {"sched": SCHED, "ops": OPS, "placements": PLACEMENTS, "others": others}
    unprofiled = Host(3, uptime_us=10**9, raw_ppm=-20, skew_us=900)
    unprofiled.save_trace(save(tmp_path / "run"))
    rows = convert_and_query(tmp_path, [tmp_path / "run"], **queries)
    assert rows["problems"] == []
    runs = [ts for machine, _, ts in rows["sched"] if machine == 3]
    assert worst_error_us(runs, map(unprofiled.wall, unprofiled.runs_us())) < 0.1
    assert rows["placements"].pop() == ("n3: Clock", None, None)
    assert rows["others"] == [(f"on {host.name}",) for host in [*HOSTS, unprofiled]]
    assert rows["ops"] == [
        (f"op of {host.name}", 100, f"{host.name}: python3 (Rank {host.rank})", "Running")
        for host in HOSTS
    ]
    assert len(rows["flows"]) == len(HOSTS) * len(ENDS_US)
    for host, (title, error_ns, moved_ns) in zip(HOSTS, rows["placements"], strict=True):
        runs = [ts for machine, cpu, ts in rows["sched"] if (machine, cpu) == (host.rank, 0)]
        ops, irqs = starts_of(rows, f"op of {host.name}"), starts_of(rows, f"IRQ ({host.name})")
        error_us = max(
            worst_error_us(runs, host.runs_us()),
            worst_error_us(ops, [start + 20 for start in host.runs_us()]),
            worst_error_us(irqs, [start + 9 for start in host.runs_us()]),
        )
        assert title == f"{host.name}: Clock"
        if host.rank == 0:
            assert error_us < 0.1 and error_ns is None
        else:
            assert error_us <= error_ns / 1000 <= 2.5 * JITTER_US
            assert abs(moved_ns / 1000 + host.wall(10**6) - 10**6) < 2 * JITTER_US


@needs_perfetto
def test_cutting_counts_on_the_common_timeline(tmp_path):
    inputs = [save(tmp_path / "run"), "--rank", "1-2", "--from", "0.5", "--to", "1"]
    rows = convert_and_query(tmp_path, inputs, sched=SCHED, placements=PLACEMENTS)
    assert rows["problems"] == [] and [row[0] for row in rows["placements"]] == [
        "n1: Clock",
        "n2: Clock",
    ]
    for machine, host in enumerate(HOSTS[1:]):
        runs = [ts for found, _, ts in rows["sched"] if found == machine]
        kept = [max(start, 500_000) for start in host.runs_us() if 500_000 - RUN_US < start < 10**6]
        assert worst_error_us(runs, kept) < 3 * JITTER_US


@needs_perfetto
def test_profiles_alone(tmp_path):
    rows = convert_and_query(tmp_path, [save(tmp_path / "run", traces=False)], ops=OPS)
    assert rows["problems"] == []
    assert rows["ops"] == [
        (f"op of {host.name}", 100, f"{host.name}: Rank {host.rank} host", None) for host in HOSTS
    ]
    for host in HOSTS:
        true_us = [start + 20 for start in host.runs_us()]
        assert worst_error_us(starts_of(rows, f"op of {host.name}"), true_us) < JITTER_US


def stated(stderr):
    """{host: (error, how far its wall clock was ahead)}, in microseconds."""
    scales = {"ns": 1e-3, "us": 1, "µs": 1, "ms": 1e3, "s": 1e6}
    pattern = r"  (\S+): within (\S+) (\S+) of .*wall clock was (\S+) (\S+) (ahead|behind)"
    return {
        host: (float(error) * scales[unit], float(by) * scales[by_unit] * (way == "ahead" or -1))
        for host, error, unit, by, by_unit, way in re.findall(pattern, stderr)
    }


@pytest.mark.parametrize("layout", [{}, {"tensor": 8, "stages": 3, "reduces_loss": False}])
def test_a_simulated_cluster(tmp_path, layout):
    """With a stage a host, only sends connect the hosts, and the third only through the second."""
    job = cluster.Job(nr_ranks=24, nr_layers=2, max_skew_s=0.0004, max_drift_ppm=0, **layout)
    cluster.write_profiles(cluster.simulate(job), tmp_path / "run")
    skews_us = [job.random("clock", host).uniform(-400, 400) for host in range(3)]
    stderr = hbtrace("convert", tmp_path / "run", "-o", tmp_path / "out.pftrace").stderr
    assert list(stated(stderr)) == ["node0001", "node0002"]
    for skew_us, (error_us, ahead_us) in zip(skews_us[1:], stated(stderr).values(), strict=True):
        assert abs(ahead_us - (skew_us - skews_us[0])) <= error_us + 0.5 < 30
    assert ("sends" in stderr) == bool(layout)


@pytest.mark.parametrize("stages", [1, 4])
def test_groups_with_no_names_never_give_a_wrong_time(tmp_path, stages):
    """Each host has a tensor group of its own, whose calls are spaced like the next host's."""
    job = cluster.Job(32, 8, stages, nr_steps=4, max_skew_s=0, has_nccl_args=False)
    cluster.write_profiles(cluster.simulate(job), tmp_path / "run")
    stderr = hbtrace("convert", tmp_path / "run", "-o", tmp_path / "out.pftrace").stderr
    assert all(abs(ahead_us) < 50 for _, ahead_us in stated(stderr).values())
    assert len(stated(stderr)) == 3 or "the error between them is unknown" in stderr


@pytest.mark.parametrize(("first", "is_doubted"), [(0, False), (300, True)])
def test_other_steps_do_not_pass_for_a_wrong_clock(tmp_path, first, is_doubted):
    """Either n1's clock is 3 s ahead, or it is right and n1 profiled 300 steps later."""
    for rank in range(2):
        profile = KinetoProfile(rank=rank)
        for step in range(first * rank, first * rank + 20):
            end = 10_000 * (step + 1) + random.Random(step).randrange(300)
            end += 0 if first else 3_000_000 * rank
            profile.kernel(end - 200, end, (end - 300, end - 290), ALL_REDUCE)
        profile.save(tmp_path, f"n{rank}")
    stderr = hbtrace("convert", tmp_path, "-o", tmp_path / "out.pftrace").stderr
    assert ("n1: may be whole steps off n0" in stderr) == is_doubted
    assert list(stated(stderr)) == ([] if is_doubted else ["n1"])


def test_a_host_that_nothing_ties_is_the_least_exact(tmp_path):
    group = {"Process Group Name": "0", "Group size": 9}
    for rank in range(9):
        profile, kernel = KinetoProfile(rank=rank), "sgemm" if rank == 5 else ALL_REDUCE
        for end in ENDS_US:
            profile.op(end - 400, end - 300, "step")
            profile.on_device("kernel", kernel, end - 200, end, 20, None, **group)
        profile.save(tmp_path, f"n{rank}")
    stderr = hbtrace("convert", tmp_path, "-o", tmp_path / "out.pftrace").stderr
    assert "the least exact:\n  n5: on its own wall clock" in stderr


def test_without_collectives_the_error_is_unknown(tmp_path):
    run = save(tmp_path / "run", kernel="sgemm")
    stderr = hbtrace("convert", run, "-o", tmp_path / "out.pftrace").stderr
    assert stated(stderr) == {} and stderr.count(": on its own wall clock\n") == 3
    assert "no collectives tie n1 and 1 more to n0, so the error between them is unknown" in stderr


def test_only_the_hosts_in_the_file_are_listed(tmp_path):
    run = save(tmp_path / "run")
    Host(3).save_trace(run)
    stderr = hbtrace("convert", run, "--rank", "1", "-o", tmp_path / "out.pftrace").stderr
    assert "1 of 4 hosts on one timeline" in stderr and "n3" not in stderr
    assert re.findall(r"^  (\S+):", stderr, re.MULTILINE) == ["n1"] == list(stated(stderr))


def test_an_earlier_capture_is_said_not_to_align_its_host(tmp_path):
    run = save(tmp_path / "run", traces=False)
    assert "capture" not in hbtrace("convert", run, "-o", tmp_path / "out.pftrace").stderr
    earlier = dataclasses.replace(HOSTS[1], skew_us=-(10**8)).save_profile(run / "old")
    stderr = hbtrace("convert", run, "-o", tmp_path / "out.pftrace").stderr
    assert f"{earlier}: drawn, but not used to align the hosts" in stderr
    assert abs(stated(stderr)["n1"][1] - HOSTS[1].skew_us) < 1000


def test_hosts_that_only_reading_tells_apart(tmp_path):
    paths = [one_xprof_bubble(host=name).save(tmp_path) for name in ("a", "b")]
    stderr = hbtrace("convert", *paths, "-o", tmp_path / "out.pftrace").stderr
    assert "2 hosts on one timeline" in stderr


def test_workers_of_one_host_are_not_hosts(tmp_path):
    for rank in (0, 1):
        root = one_bubble(rank=rank, pid=100 + 10 * rank).save(tmp_path, host=f"worker{rank}")
        (root / "PROF_1/host/info.json").write_text('{"hostname": "n0"}')
    assert "hosts" not in hbtrace("convert", tmp_path, "-o", tmp_path / "out.pftrace").stderr
    (root / "PROF_1/host/info.json").write_text('{"hostname": "n1"}')
    assert "  n1: " in hbtrace("convert", tmp_path, "-o", tmp_path / "out.pftrace").stderr


def test_a_damaged_host_is_named_and_the_rest_are_drawn(tmp_path):
    run = save(tmp_path / "run")
    for path in run.glob("*n1*"):
        path.write_bytes(path.read_bytes()[:200])
    stderr = hbtrace("convert", run, "-o", tmp_path / "out.pftrace").stderr
    assert list(stated(stderr)) == ["n2"] and "trace-n1.dat" in stderr and "n1_100." in stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "out.json"], "json holds one host's trace, and the inputs are of 3 hosts"),
        (["-o", "ftrace_data.db"], "db holds one host's trace"),
        (["-o", "o.pftrace", "--rank", "5"], "no rank 5; the inputs have ranks 0-2"),
        (["-o", "o.pftrace", "--from", "9"], "the hosts cover 0 to 2.0000"),
        (["-o", "o.pftrace", "--clock-offset", OFFSET_NS], "can fit only one host"),
        (["-o", "run/trace-n2.dat", "--format", "perfetto"], "is also an input"),
    ],
)
def test_what_cannot_be_done_leaves_no_file(tmp_path, arguments, words):
    before = {path: path.read_bytes() for path in save(tmp_path / "run").iterdir()}
    assert words in hbtrace("convert", "run", *arguments, cwd=tmp_path, status=1).stderr
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_json_says_that_it_does_not_align_profiles(tmp_path):
    run = save(tmp_path / "run", traces=False)
    assert "a .pftrace aligns them" in hbtrace("convert", run, "-o", tmp_path / "o.json").stderr
