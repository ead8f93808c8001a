"""`hbtrace stats`, against traces whose every figure was planted."""

import csv
import gzip
import io
import json
import math
import subprocess

import pytest
import tracedat
from harness import HBTRACE, SAMPLES, TRACES, hbtrace, needs_samples
from planted import ACL, IDLE, MAIN, SQ, T0_NS, BinaryTrace, Trace, both_running, one_bubble
from simulated import Host

HOG = ("hog", 5000)
STATES = ("running", "runnable", "sleeping")
COUNTS = ("switches", "preemptions", "migrations")
TABLES = {
    "thread": "threads",
    "name": "names",
    "thread-cpu": "thread_cpus",
    "cpu": "per_cpu",
    "culprit": "delays",
    "interrupt": "interrupts",
    "interrupted": "interrupted",
}


def stats(path, *options):
    return json.loads(hbtrace("stats", "--json", path, *options).stdout)


def row_of(rows, **wanted):
    (row,) = [row for row in rows if wanted.items() <= row.items()]
    return row


def delays_us(report, victim):
    return {
        row["culprit_tid"] or row["cause"]: row["time_ns"] / 1000
        for row in report["delays"]
        if row["tid"] == victim[1]
    }


def read_csv(*arguments):
    return list(csv.DictReader(io.StringIO(hbtrace("stats", "--csv", *arguments).stdout)))


@pytest.fixture(scope="module", params=[1, 2, 3])
def simulated(request, tmp_path_factory):
    host = Host(request.param)
    return host, stats(host.trace.save(tmp_path_factory.mktemp("stats") / "t.txt"))


def test_time_and_counts_by_thread_name_and_cpu(simulated):
    host, report = simulated

    def check(row, keeps):
        books = [figures for key, figures in host.figures.items() if keeps(*key)]
        for state in STATES:
            assert row[f"{state}_ns"] == 1000 * sum(figures[state] for figures in books)
        for count in COUNTS:
            assert row[count] == sum(figures[count] for figures in books)

    assert len(report["threads"]) == 12 and len(report["names"]) == 4
    for name, tid in host.tasks:
        check(row_of(report["threads"], tid=tid, name=name), lambda t, _, tid=tid: t == tid)
        tids = [task[1] for task in host.tasks if task[0] == name]
        check(row_of(report["names"], name=name, threads=3), lambda t, _, tids=tids: t in tids)
    for key in host.figures:
        check(row_of(report["thread_cpus"], tid=key[0], cpu=key[1]), lambda *k, key=key: k == key)
    for cpu in range(3):
        row = row_of(report["per_cpu"], cpu=cpu)
        assert (row["idle_ns"], row["unknown_ns"]) == (host.idle[cpu] * 1000, 0)
        assert row["busy_ns"] == (host.now - host.idle[cpu]) * 1000


def test_each_wait_is_shared_among_those_who_held_the_cpu(simulated):
    host, report = simulated
    found = {(row["tid"], row["culprit_tid"] or 0): row["time_ns"] for row in report["delays"]}

    assert found == {pair: us * 1000 for pair, us in host.delays.items() if us}
    assert {row["cause"] for row in report["delays"]} == {"preempted", "wakeup"}
    assert list(found.values()) == sorted(found.values(), reverse=True)


def test_percentiles_are_within_a_64th(simulated):
    host, report = simulated
    rows = [(row, host.waits[row["tid"]]) for row in report["threads"]]
    rows.append((report["totals"], sum(host.waits.values(), [])))
    rows.append(
        (
            row_of(report["names"], name="worker 1"),
            sum((host.waits[t] for t in (201, 205, 209)), []),
        )
    )

    for row, waits_us in rows:
        assert (row["waits"], row["wait_max_ns"]) == (len(waits_us), max(waits_us) * 1000)
        for percent in (50, 90, 99):
            exact_ns = sorted(waits_us)[math.ceil(len(waits_us) * percent / 100) - 1] * 1000
            assert abs(row[f"wait_p{percent}_ns"] - exact_ns) <= exact_ns / 64


def test_interrupts_by_victim_count_nested_time_once(simulated):
    host, report = simulated

    assert {
        (row["tid"], row["cpu"], row["interrupt"]): (row["count"], row["time_ns"], row["self_ns"])
        for row in report["interrupted"]
    } == {
        key: (books["count"], books["time"] * 1000, books["self"] * 1000)
        for key, books in host.interrupts.items()
    }
    stolen_ns = sum(books["self"] for books in host.interrupts.values()) * 1000
    assert report["totals"]["interrupt_ns"] == stolen_ns
    assert sum(row["self_ns"] for row in report["interrupts"]) == stolen_ns


@pytest.mark.parametrize(("is_wrapped", "name", "time_us"), [(True, "IPI", 8), (False, "ipi", 4)])
def test_an_arm64_ipi_counts_once(tmp_path, is_wrapped, name, time_us):
    trace = Trace()
    trace.run(0, 1, ACL)
    for us in (10, 30):
        if is_wrapped:
            trace.irq(us, us + 4, 1, ACL, 2, "IPI")
        trace.event(us + 1, 1, ACL, "ipi_entry: (Function call interrupts)", "d.h1.")
        trace.event(us + 3, 1, ACL, "ipi_exit: (Function call interrupts)", "d.h1.")
    trace.sleep(50, 1, ACL)

    rows = stats(trace.save(tmp_path / "trace.txt"))["interrupts"]
    assert [(row["interrupt"], row["count"], row["self_ns"]) for row in rows] == [
        (name, 2, time_us * 1000)
    ]


def starved(nr_rounds):
    """ACL waits on CPU 1 from time 10, while HOG runs 3 us and SQ 1 us, turn by turn."""
    trace = Trace()
    trace.run(0, 1, ACL)
    trace.switch(10, 1, ACL, "R+", HOG)
    for us in range(10, 10 + 4 * nr_rounds, 4):
        trace.switch(us + 3, 1, HOG, "R", SQ)
        trace.switch(us + 4, 1, SQ, "R", HOG)
    return trace


def test_a_wait_through_thousands_of_switches(tmp_path):
    trace = starved(2000)
    trace.switch(8010, 1, HOG, "S", ACL)
    report = stats(trace.save(tmp_path / "t.txt"))

    assert delays_us(report, ACL) == {HOG[1]: 6000, SQ[1]: 2000}
    row = row_of(report["delays"], tid=ACL[1], culprit_tid=HOG[1])
    assert (row["count"], row["max_at_ns"], row["max_cpu"]) == (1, T0_NS + 10_000, 1)


def test_nobody_is_blamed_when_the_victim_moved_unseen(tmp_path):
    trace = starved(2000)
    trace.run(8010, 2, ACL)

    assert delays_us(stats(trace.save(tmp_path / "t.txt")), ACL) == {"unknown": 8000}


def test_a_gap_is_its_own_figure(tmp_path):
    trace = both_running()
    trace.switch(1000, 1, ACL, "R+", HOG)
    trace.irq(1100, 1200, 1, HOG, 40, "eth0")
    trace.lose(4999, 1, 812)
    trace.switch(5000, 1, HOG, "S", ACL)
    path = trace.save(tmp_path / "t.txt")
    report = stats(path)

    assert (report["lost_events"], report["gaps"], report["gap_ns"]) == (812, 1, 3_800_000)
    assert delays_us(report, ACL) == {HOG[1]: 200}
    assert row_of(report["threads"], tid=ACL[1])["unknown_ns"] == 3_800_000
    assert row_of(report["threads"], tid=HOG[1])["running_ns"] == 200_000
    cpu = row_of(report["per_cpu"], cpu=1)
    assert (cpu["busy_ns"], cpu["unknown_ns"], cpu["gap_ns"]) == (3_200_000, 3_800_000, 3_800_000)
    assert "Lost in 1 gap: 3.80 ms" in hbtrace("stats", path).stdout


def test_a_gap_reported_after_the_victim_was_pulled_away(tmp_path):
    trace = Trace()
    trace.run(0, 1, ACL)
    trace.switch(1000, 1, ACL, "R+", HOG)
    trace.irq(1100, 1200, 1, HOG, 40, "eth0")
    trace.migrate(3000, 2, IDLE, ACL, 1, 2)
    trace.run(3010, 2, ACL)
    trace.lose(4999, 1, 812)
    trace.sleep(5000, 1, HOG)
    report = stats(trace.save(tmp_path / "t.txt"))

    assert delays_us(report, ACL) == {HOG[1]: 200, "unknown": 1800, "wakeup": 10}
    assert row_of(report["delays"], culprit_tid=HOG[1])["max_ns"] == 200_000


def test_loss_that_was_not_counted_is_null(tmp_path):
    first = tracedat.page([(T0_NS, tracedat.switch(IDLE, 0, ACL))])
    second = tracedat.page([(T0_NS + 500, tracedat.switch(ACL, 1, IDLE))], lost=None)
    report = stats(tracedat.write(tmp_path / "t.dat", [first + second]))

    assert (report["lost_events"], report["gap_ns"]) == (None, 500)


def test_a_kworker_is_named_by_its_work(tmp_path):
    kworker = ("kworker/1:0", 77)
    trace = both_running()
    trace.preempt(1000, 2000, 1, ACL, kworker)
    for us, function in [(1010, "vmstat_update"), (1100, "sq_send_work")]:
        text = f"workqueue_execute_start: work struct 00000000c0ffee00: function {function}"
        trace.event(us, 1, kworker, text)
    trace.preempt(3000, 3005, 1, ACL, kworker)
    path = trace.save(tmp_path / "t.txt")

    assert [(row["culprit_work"], row["time_ns"]) for row in stats(path)["delays"]] == [
        ("sq_send_work", 900_000),
        ("vmstat_update", 90_000),
        (None, 15_000),
    ]
    assert "kworker/1:0 sq_send_work" in hbtrace("stats", path).stdout


def test_migrations_across_nodes_need_the_snapshot(tmp_path):
    binary = BinaryTrace(3, cpus=[{"cpu": cpu, "node": cpu // 2} for cpu in range(3)])
    text = Trace()
    for trace in (binary, text):
        for turn, cpu in enumerate([0, 0, 1, 2, 0]):
            trace.run(100 * turn, cpu, ACL)
            trace.sleep(100 * turn + 50, cpu, ACL)
    (known,) = stats(binary.save(tmp_path / "t.dat"))["threads"]
    report = stats(text.save(tmp_path / "t.txt"))

    assert (known["migrations"], known["node_migrations"]) == (3, 2)
    assert (report["totals"]["migrations"], report["totals"]["node_migrations"]) == (3, None)
    assert any("no wake event" in line for line in report["warnings"])


def test_the_preemptor_planted_in_a_real_kernel_comes_first():
    first = stats(TRACES / "sq-task")["delays"][0]

    assert (first["name"], first["culprit_name"]) == ("acl_thread", "dev14_sq_task")


@pytest.mark.parametrize("word, key", TABLES.items())
def test_csv_and_text_hold_the_rows_of_the_json(word, key):
    trace = TRACES / "sq-task/trace.dat"
    rows = stats(trace)[key]

    assert rows and read_csv(trace, "--by", word) == [
        {name: "" if value is None else str(value) for name, value in row.items()} for row in rows
    ]
    assert len(hbtrace("stats", trace, "--by", word).stdout.splitlines()) == 2 + len(rows)
    assert len(read_csv(trace, "--by", word, "--top", "2")) == 2


def test_names_stay_text(tmp_path):
    marked = ["=1+1", "+A1", "-2", "@SUM(A1)", "1e5", "007", "3/4", "TRUE", "mar-1", "\\x1b[2J"]
    plain = ['a,"b"', "rank: 0", "marble", "dec"]
    trace = Trace()
    for index, name in enumerate([*marked, *plain]):
        task = (name.replace("\\x1b", "\x1b"), 300 + index)
        trace.run(10 * index, 0, task)
        trace.sleep(10 * index + 5, 0, task)
    path = trace.save(tmp_path / "t.txt")

    assert [row["name"] for row in read_csv(path)] == [f"'{name}" for name in marked] + plain
    assert "\x1b" not in hbtrace("stats", path, "--by", "thread").stdout


def test_the_summary_of_a_large_host_fits_a_screen(tmp_path):
    trace = Trace(192)
    for cpu in range(192):
        victim, culprit = (
            (f"pt_autograd_{cpu:03}", 4000000 + cpu),
            ("kworker/u384:12", 4100000 + cpu),
        )
        trace.run(0, cpu, victim)
        trace.irq(10, 20, cpu, victim, 1000 + cpu, "a-very-long-interrupt-name@pci:0000:c1:00.0")
        trace.preempt(100, 200 + cpu, cpu, victim, culprit)
        text = "workqueue_execute_start: work struct 00000000c0ffee00: function " + "f" * 60
        trace.event(101, cpu, culprit, text)
    lines = hbtrace("stats", trace.save(tmp_path / "t.txt")).stdout.splitlines()

    assert len(lines) <= 40 and max(map(len, lines)) <= 100
    assert "pt_autograd_191" in lines[5] and "kworker/u384:12" in lines[5]


@pytest.mark.parametrize("choice", ["acl_thread", "acl*", "101"])
def test_one_thread(tmp_path, choice):
    trace = both_running()
    trace.preempt(1000, 2000, 1, ACL, SQ)
    trace.preempt(1000, 3000, 0, MAIN, HOG)
    report = stats(trace.save(tmp_path / "t.txt"), "--thread", choice)

    assert [row["tid"] for row in report["threads"]] == [ACL[1]]
    assert [(row["tid"], row["culprit_tid"]) for row in report["delays"]] == [(ACL[1], SQ[1])]


@pytest.mark.parametrize("name", ["trace.dat", "trace.txt"])
def test_compressed_input_on_stdin(name):
    path = TRACES / "sq-task" / name
    packed = gzip.compress(path.read_bytes())
    done = subprocess.run([HBTRACE, "stats", "-", "--csv"], input=packed, capture_output=True)

    assert done.returncode == 0 and done.stdout.decode() == hbtrace("stats", path, "--csv").stdout


def test_no_result_is_an_error(tmp_path):
    trace = both_running().save(tmp_path / "t.txt")

    for arguments, message in [
        ([one_bubble().save(tmp_path)], "no scheduler trace"),
        ([trace, "--thread", "nobody"], "no thread has the name or id 'nobody'"),
        ([tmp_path / "missing"], "No such file"),
    ]:
        done = hbtrace("stats", "--json", *arguments, status=1)
        assert message in done.stderr and not done.stdout


@pytest.mark.parametrize(
    "words", ["", "a b", "a --json --csv", "a --json --by cpu", "a --by rank", "a --top 0", "a -x"]
)
def test_wrong_usage(words):
    assert "hbtrace stats --help" in hbtrace("stats", *words.split(), status=2).stderr


@needs_samples
def test_listed_answers_of_the_public_cases():
    def case(name):
        return stats(SAMPLES / "ftrace-cases" / name / "input.txt")

    assert delays_us(case("preempted-is-not-asleep"), ("", 4100)) == {900: 3200, 950: 500}
    assert delays_us(case("waking-before-switch-out"), ("", 4101))[5000] >= 3997
    totals = case("idle-is-not-preempted")["totals"]
    assert (totals["switches"], totals["preemptions"]) == (4, 1)
    report = case("unpaired-irq")
    assert row_of(report["interrupts"], interrupt="NET_RX")["self_ns"] == 90_000
    assert report["totals"]["interrupt_ns"] == 100_000
    assert sum(row["unpaired"] for row in report["interrupts"]) == 1
    report = case("lost-events")
    assert (report["lost_events"], report["gap_ns"], report["delays"]) == (812, 900_000_000, [])
