"""What an input does not show is said, and never made up."""

import pytest
from harness import TRACES, advise, hbtrace, stats
from perfetto import check_scheduler, convert_and_query, needs_perfetto
from planted import ACL, IDLE, MAIN, SQ, Trace

RUN = TRACES / "sq-task"


def sent_to_an_unrecorded_cpu(tmp_path, ending):
    """Only CPU 0 has events. ACL waits 500 us there, and at 2000 is woken onto CPU 1."""
    trace = Trace()
    trace.run(0, 0, MAIN)
    trace.wake(100, 0, MAIN, ACL, 0)
    trace.switch(600, 0, MAIN, "S", ACL)
    trace.switch(700, 0, ACL, "S", SQ)
    trace.wake(2000, 0, SQ, ACL, 1)
    trace.wake(2000, 0, SQ, ("twin", 102), 1)
    trace.wake(3000, 0, SQ, MAIN, 1)
    if ending == "woken again":
        trace.wake(8000, 0, SQ, ACL, 1)
    trace.switch(8100, 0, SQ, "S", ACL if ending == "comes back" else IDLE)
    return trace.save(tmp_path / "trace.txt")


ENDINGS = {"never seen": 500_000, "comes back": 500_000, "woken again": 600_000}


@pytest.mark.parametrize("ending", ENDINGS)
def test_time_on_an_unrecorded_cpu_is_no_wait(tmp_path, ending):
    threads = stats(sent_to_an_unrecorded_cpu(tmp_path, ending))["threads"]
    (thread,) = [each for each in threads if each["tid"] == ACL[1]]
    assert thread["runnable_ns"] == ENDINGS[ending]


@needs_perfetto
@pytest.mark.parametrize("ending", ENDINGS)
def test_nor_is_it_one_in_perfetto(tmp_path, ending):
    trace = sent_to_an_unrecorded_cpu(tmp_path, ending)
    rows = convert_and_query(tmp_path, [trace])
    assert rows["problems"] == []
    check_scheduler(rows, trace)


def test_trace_with_no_switch_counts_none(tmp_path):
    trace = Trace()
    trace.irq(0, 10, 0, MAIN, 40, "eth0")
    first_line = hbtrace("stats", trace.save(tmp_path / "t.txt")).stdout.splitlines()[0]
    assert first_line == "10.0 us on 1 CPU: 2 events, none of them a switch"


def test_cut_recording_is_blamed_and_not_a_container(tmp_path):
    cut = tmp_path / "cut.dat"
    cut.write_bytes((RUN / "trace.dat").read_bytes()[:100_000])
    said = hbtrace("advise", cut, *RUN.glob("*_pt")).stderr
    assert "cut.dat: is cut short at byte 100000" in said
    assert "container" not in said and "clock" not in said


def test_cut_profile_gets_no_all_clear(tmp_path):
    (whole,) = RUN.rglob("trace_view.json")
    cut = tmp_path / "cut.json"
    cut.write_bytes(whole.read_bytes()[:100_000])
    text = hbtrace("advise", cut).stdout
    assert text.startswith("Part of a profile is missing") and "nothing to fix" not in text
    assert (advise(cut)["incomplete"], advise(whole)["incomplete"]) == (True, False)


def test_utf32_is_named(tmp_path):
    path = tmp_path / "trace.txt"
    path.write_text((RUN / "trace.txt").read_text(), encoding="utf-32")
    assert "is in UTF-32" in hbtrace("stats", path, status=1).stderr


def test_tables_of_the_whole_host_take_no_thread():
    done = hbtrace("stats", RUN / "trace.dat", "--thread", "acl*", "--by", "cpu", status=2)
    assert "--by thread-cpu" in done.stderr


def test_two_runs_of_one_rank_are_told_apart(tmp_path):
    runs = [TRACES / "healthy", TRACES / "slow-op"]
    text = hbtrace("advise", *(next(run.glob("*_pt")) for run in runs)).stdout
    assert all(f"    in {run}/" in text for run in runs)
