"""The profile has a container's ids, and the trace the host's."""

import gzip
import json

import pytest
from harness import advise, hbtrace
from planted import SQ, BinaryTrace, Profile, Trace, one_bubble
from planted_threads import LENGTH_US, bursts, matched, plant_job, plant_ops, plant_runs, rows_of

FIRST = {100: 7100, 101: 7101, 102: 7102}
SECOND = {100: 8100, 101: 8101, 102: 8102}
ALWAYS = [(0, LENGTH_US)]


def one_job(tmp_path, trace=None):
    tmp_path.mkdir(exist_ok=True)
    trace, profile = trace or Trace(), Profile()
    plant_job(trace, profile, FIRST)
    return trace.save(tmp_path / "trace"), profile.save(tmp_path)


def two_jobs(tmp_path, trace):
    profiles = [Profile(rank=0), Profile(rank=1)]
    plant_job(trace, profiles[0], FIRST)
    plant_job(trace, profiles[1], SECOND, first_cpu=3)
    return trace.save(tmp_path / "trace"), *(profile.save(tmp_path) for profile in profiles)


def mapping_of(*jobs, with_threads=True):
    """As trace_record.py writes it, which lists no threads; ours does."""
    entries = {"1": {"name": "systemd", "NSpid": "", "Tgid": "1", "PPid": "0"}, "55": {}}
    for row in (row for job in jobs for row in rows_of(job)):
        if with_threads or row["tid"] == row["pid"]:
            ids = {"NSpid": str(row["ns_tid"]), "Tgid": str(row["pid"])}
            entries[str(row["tid"])] = {"name": "python3", **ids, "PPid": "1"}
    return json.dumps(entries, indent=4)


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


class TestSnapshot:
    def test_every_thread_is_mapped(self, tmp_path):
        inputs = one_job(tmp_path, BinaryTrace(3, threads=rows_of(FIRST)))
        assert matched(tmp_path, *inputs) == ({7100, 7101, 7102}, [])

    @pytest.mark.parametrize("ranks", [(0,), (1,), (0, 1)])
    def test_two_containers_use_the_same_ids(self, tmp_path, ranks):
        trace = BinaryTrace(6, threads=rows_of(FIRST) + rows_of(SECOND))
        trace, *profiles = two_jobs(tmp_path, trace)
        expected = {tid for rank in ranks for tid in [FIRST, SECOND][rank].values()}
        assert matched(tmp_path, trace, *(profiles[rank] for rank in ranks)) == (expected, [])

    def test_a_thread_that_fits_both_containers_goes_with_its_process(self, tmp_path):
        trace, profile = BinaryTrace(4, threads=rows_of(FIRST) + rows_of(SECOND)), Profile()
        plant_runs(trace, 0, 7100, bursts(7100))
        plant_job(trace, profile, {100: 8100}, first_cpu=1)
        plant_runs(trace, 2, 7101, ALWAYS)
        plant_runs(trace, 3, 8101, ALWAYS)
        plant_ops(profile, 101, 8101, bursts(1))
        inputs = trace.save(tmp_path / "trace"), profile.save(tmp_path)
        assert matched(tmp_path, *inputs) == ({8100, 8101}, [])

    def test_containers_that_both_fit_are_not_guessed_at(self, tmp_path):
        trace, profile = BinaryTrace(2, threads=rows_of(FIRST) + rows_of(SECOND)), Profile()
        plant_runs(trace, 0, 7100, ALWAYS)
        plant_runs(trace, 1, 8100, ALWAYS)
        plant_ops(profile, 100, 8100, bursts(1))
        profile.queued((10, 20), (30, 90))
        tids, warnings = matched(tmp_path, trace.save(tmp_path / "trace"), profile.save(tmp_path))
        assert tids == set() and "thread 100 fits threads of several containers" in warnings[0]

    def test_a_host_process_has_the_containers_ids(self, tmp_path):
        trace = BinaryTrace(6, threads=rows_of(FIRST) + rows_of({tid: tid for tid in FIRST}))
        for cpu, tid in enumerate(FIRST, 3):
            plant_runs(trace, cpu, tid, bursts(tid))
        assert matched(tmp_path, *one_job(tmp_path, trace)) == ({7100, 7101, 7102}, [])

    def test_recorded_inside_where_the_other_container_is_not_described(self, tmp_path):
        trace = BinaryTrace(6, threads=rows_of(FIRST), is_from_container=True, has_host_ids=True)
        tids, warnings = matched(tmp_path, *two_jobs(tmp_path, trace))
        assert tids == {*FIRST.values(), *SECOND.values()}
        assert len(warnings) == 1 and "100 is python3 (8100)" in warnings[0]

    def test_a_thread_that_the_snapshot_missed_is_matched_by_timing(self, tmp_path):
        inputs = one_job(tmp_path, BinaryTrace(3, threads=rows_of(FIRST)[:2]))
        tids, [warning] = matched(tmp_path, *inputs)
        assert tids == {7100, 7101, 7102}
        assert "102 is python3 (7102)" in warning and "7101" not in warning


class TestPidMapping:
    @pytest.mark.parametrize(
        "name, flag",
        [
            ("ids", ["--pid_mapping"]),
            ("ids", ["--pid-mapping"]),
            ("ids", []),
            ("pid_mapping.json", None),
        ],
        ids=["vendor's flag", "our spelling", "by content", "beside the trace"],
    )
    def test_ways_to_give_it(self, tmp_path, name, flag):
        inputs = two_jobs(tmp_path, Trace(6))
        path = write(tmp_path / name, mapping_of(FIRST, SECOND))
        given = [] if flag is None else [*flag, path]
        assert matched(tmp_path, *inputs, *given) == ({*FIRST.values(), *SECOND.values()}, [])

    def test_a_directory_holds_all_three(self, tmp_path):
        (capture := tmp_path / "capture").mkdir()
        one_job(capture)[0].rename(capture / "trace.txt")
        write(capture / "pid_mapping.json", mapping_of(FIRST))
        assert matched(tmp_path, capture) == ({7100, 7101, 7102}, [])

    @pytest.mark.parametrize(
        "respell",
        [
            lambda text: "\ufeff" + text.replace("\n", "\r\n"),
            lambda text: text.encode("utf-16"),
            lambda text: gzip.compress(text.encode()),
            lambda text: json.dumps(json.loads(text), separators=(",", ":"), sort_keys=True),
            lambda text: json.dumps(dict(reversed(json.loads(text).items()))),
            lambda text: text.replace('"101"', "101").replace('""', "null"),
        ],
        ids=["bom crlf", "utf-16", "gzip", "compact", "reversed", "numbers"],
    )
    def test_respellings(self, tmp_path, respell):
        path = write(tmp_path / "ids", respell(mapping_of(FIRST)))
        assert matched(tmp_path, *one_job(tmp_path), path) == ({7100, 7101, 7102}, [])

    def test_the_vendors_lists_no_threads_so_those_go_by_timing(self, tmp_path):
        path = write(tmp_path / "ids", mapping_of(FIRST, SECOND, with_threads=False))
        tids, warnings = matched(tmp_path, *two_jobs(tmp_path, Trace(6)), path)
        assert tids == {*FIRST.values(), *SECOND.values()} and len(warnings) == 2
        assert "101 is python3 (7101), 102 is python3 (7102)." in warnings[0]
        assert "100 is" not in warnings[0]

    def test_a_stale_one_is_not_believed(self, tmp_path):
        trace, first, _ = two_jobs(tmp_path, Trace(6))
        tids, [warning] = matched(tmp_path, trace, first, write(tmp_path / "m", mapping_of(SECOND)))
        assert tids == {7100, 7101, 7102} and "by their timing" in warning

    def test_blame_gives_both_ids(self, tmp_path):
        trace = Trace()
        plant_runs(trace, 0, 7100, [(0, 7000)])
        plant_runs(trace, 1, 7101, [(0, 7000)], "acl_thread")
        trace.preempt(1000, 4800, 1, ("acl_thread", 7101), SQ)
        inputs = trace.save(tmp_path / "trace"), one_bubble().save(tmp_path)
        first = advise(*inputs, write(tmp_path / "ids", mapping_of(FIRST)))["findings"][0]
        assert (first["cause"], first["free_ns"]) == ("preempted", 3800_000)
        assert (first["victim"]["tid"], first["victim"]["ns_tid"]) == (7101, 101)

    @pytest.mark.parametrize(
        "text, cause",
        [
            (mapping_of(FIRST)[:-30], "is cut short at byte"),
            ("7100 100\n", "it should look like"),
            ("{}", "maps no id"),
            ('{"7100": {"NSpid": "-3"}}', "maps no id"),
        ],
        ids=["cut", "not json", "empty", "no id"],
    )
    def test_a_bad_one_fails_if_named_and_warns_if_found(self, tmp_path, text, cause):
        inputs, path = one_job(tmp_path), write(tmp_path / "pid_mapping.json", text)
        message = hbtrace("advise", *inputs, "--pid_mapping", path, status=1).stderr
        assert str(path) in message and cause in message
        tids, warnings = matched(tmp_path, *inputs)
        assert tids == {7100, 7101, 7102} and cause in warnings[0]

    def test_a_damaged_entry_is_counted(self, tmp_path):
        path = write(tmp_path / "ids", mapping_of(FIRST).replace('"55": {}', '"55": [1], "x": {}'))
        tids, [warning] = matched(tmp_path, *one_job(tmp_path), path)
        assert tids == {7100, 7101, 7102} and "skipped (2 in all" in warning

    def test_it_needs_a_trace_and_is_not_overwritten(self, tmp_path):
        inputs, path = one_job(tmp_path), write(tmp_path / "ids.json", mapping_of(FIRST))
        assert "give that too" in hbtrace("advise", inputs[1], path, status=1).stderr
        hbtrace("convert", *inputs, path, "-o", path, status=1)
        assert path.read_text() == mapping_of(FIRST)

    def test_two_of_them_are_refused(self, tmp_path):
        paths = [write(tmp_path / name, mapping_of(FIRST)) for name in ("one", "two")]
        for given in (paths, [paths[0], "--pid_mapping", paths[1]]):
            message = hbtrace("advise", *one_job(tmp_path / str(len(given))), *given, status=1)
            assert all(str(path) in message.stderr for path in paths)


class TestTiming:
    def test_it_finds_both_jobs_and_says_so(self, tmp_path):
        tids, warnings = matched(tmp_path, *two_jobs(tmp_path, Trace(6)))
        assert tids == {*FIRST.values(), *SECOND.values()} and len(warnings) == 2
        assert "by their timing" in warnings[1] and "101 is python3 (8101)" in warnings[1]

    @pytest.mark.parametrize("runs", [ALWAYS, bursts(3), [(0, 10)]], ids=["spins", "busy", "idle"])
    def test_strangers_do_not_mislead_it(self, tmp_path, runs):
        trace = Trace()
        plant_runs(trace, 3, 500, runs, "stranger")
        assert matched(tmp_path, *one_job(tmp_path, trace))[0] == {7100, 7101, 7102}

    @pytest.mark.parametrize("runs", [ALWAYS, bursts(3), [(0, 10)]], ids=["spins", "busy", "idle"])
    def test_nor_does_a_host_thread_with_a_containers_id(self, tmp_path, runs):
        trace = Trace()
        plant_runs(trace, 3, 101, runs, "stranger")
        assert matched(tmp_path, *one_job(tmp_path, trace))[0] == {7100, 7101, 7102}

    def test_twins_are_not_told_apart(self, tmp_path):
        trace = Trace()
        plant_runs(trace, 3, 500, bursts(7101))
        assert matched(tmp_path, *one_job(tmp_path, trace))[0] == {7100, 7102}

    def test_a_spinning_thread_is_no_evidence(self, tmp_path):
        trace, profile = Trace(), Profile()
        plant_runs(trace, 0, 500, ALWAYS)
        plant_ops(profile, 100, 7100, bursts(7100))
        profile.queued((10, 20), (30, 90))
        tids, warnings = matched(tmp_path, trace.save(tmp_path / "trace"), profile.save(tmp_path))
        assert tids == set() and "is not in the trace" in warnings[0]
        assert "--pid_mapping" in warnings[0]

    def test_a_few_ops_are_no_evidence(self, tmp_path):
        trace, profile = Trace(), Profile()
        plant_runs(trace, 0, 7100, bursts(7100))
        plant_ops(profile, 100, 7100, bursts(7100)[:5])
        inputs = trace.save(tmp_path / "trace"), profile.save(tmp_path)
        assert matched(tmp_path, *inputs)[0] == set()

    @pytest.mark.parametrize("header", ["#P:8\n", ""], ids=["of 8 CPUs", "of unknown CPUs"])
    def test_a_spinning_stranger_is_not_taken_for_an_unrecorded_thread(self, tmp_path, header):
        trace, profile = Trace(8), Profile()
        plant_job(trace, profile, {100: 7100})
        plant_ops(profile, 101, 7101, bursts(7101))
        plant_runs(trace, 1, 500, ALWAYS, "stranger")
        inputs = trace.save(tmp_path / "trace"), profile.save(tmp_path)
        write(inputs[0], inputs[0].read_text().replace("#P:8\n", header))
        assert matched(tmp_path, *inputs)[0] == {7100}

    def test_no_thread_of_another_run_is_taken(self, tmp_path):
        trace, profile = Trace(64), Profile()
        for cpu in range(64):
            plant_runs(trace, cpu, 500 + cpu, bursts(cpu))
        for tid, host_tid in FIRST.items():
            plant_ops(profile, tid, host_tid, bursts(host_tid))
        inputs = trace.save(tmp_path / "trace"), profile.save(tmp_path)
        tids, [warning] = matched(tmp_path, *inputs)
        assert tids == set() and "is not in the trace" in warning

    def test_on_the_host_an_absent_thread_leaves_the_others_their_ids(self, tmp_path):
        """Thread 102 works only while 100 does, so 100 fits its ops too."""
        trace, profile = Trace(8), Profile()
        plant_job(trace, profile, {100: 100})
        plant_runs(trace, 1, 101, ALWAYS)
        plant_ops(profile, 101, 101, bursts(101))
        plant_ops(profile, 102, 102, bursts(100))
        inputs = trace.save(tmp_path / "trace"), profile.save(tmp_path)
        assert matched(tmp_path, *inputs) == ({100, 101}, [])

    @pytest.mark.parametrize("seed, expected", [(7101, {7100, 7101}), (7100, set())])
    def test_a_thread_that_spins_is_the_one_left(self, tmp_path, seed, expected):
        """But if both lanes have the same timing, they could as well be swapped."""
        trace, profile = Trace(2), Profile()
        plant_job(trace, profile, {100: 7100})
        plant_runs(trace, 1, 7101, ALWAYS)
        plant_ops(profile, 101, 7101, bursts(seed))
        inputs = trace.save(tmp_path / "trace"), profile.save(tmp_path)
        assert matched(tmp_path, *inputs)[0] == expected
