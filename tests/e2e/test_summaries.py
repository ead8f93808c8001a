"""advise --summary, and advise on summaries."""

import gzip
import json
import random
import shutil

import pytest
from cluster import Fault, Job, simulate, write_profiles
from harness import ROOT, TRACES, advise, hbtrace

JOB = Job(nr_ranks=24, tensor=4, faults=(Fault("loader", (13,), 0.4),))


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    root, run = tmp_path_factory.mktemp("hosts"), simulate(JOB)
    (root / "sums").mkdir()
    for host in range(JOB.nr_hosts):
        raw = root / "raw" / str(host)
        raw.mkdir(parents=True)
        write_profiles(run, raw, JOB.ranks_of_host(host))
        hbtrace("advise", raw, "--summary", root / "sums" / f"{host}.json")
    return root


@pytest.fixture
def sums(hosts, tmp_path):
    return shutil.copytree(hosts / "sums", tmp_path / "sums")


def test_summaries_give_the_verdict_of_the_raw_files(hosts):
    raw, merged = advise(hosts / "raw"), advise(hosts / "sums")
    assert merged["slow_ranks"] == [13] and merged["cluster"] == raw["cluster"]
    for key in ("cause", "rank", "op", "count", "free_ns", "recoverable_ns", "advice"):
        assert merged["findings"][0][key] == raw["findings"][0][key]
    assert [d["causes"] for d in merged["devices"]] == [d["causes"] for d in raw["devices"]]


def test_the_order_and_the_form_of_inputs_do_not_matter(hosts, sums):
    packed = sums / "2.json.gz"
    packed.write_bytes(gzip.compress((sums / "2.json").read_bytes()))
    sorted_keys = sums / "0.json"
    sorted_keys.write_text(
        json.dumps(json.loads(sorted_keys.read_text()), sort_keys=True, indent=1)
    )
    mixed = advise(packed, hosts / "raw/1", sorted_keys)
    assert mixed["cluster"] == advise(hosts / "sums")["cluster"]


def test_summaries_merge_into_one(hosts, tmp_path):
    hbtrace("advise", hosts / "sums", "--summary", tmp_path / "all.json")
    assert advise(tmp_path / "all.json")["cluster"] == advise(hosts / "sums")["cluster"]


def test_a_summary_carries_the_thread_and_the_fix(tmp_path):
    hbtrace("advise", TRACES / "ranks", "--summary", tmp_path / "host.json")
    text = hbtrace("advise", tmp_path).stdout
    assert text.splitlines()[0] == hbtrace("advise", TRACES / "ranks").stdout.splitlines()[0]
    assert "dev14_sq_task" in text.splitlines()[0] and "taskset -pc" in text


def test_a_summary_of_format_1_opens():
    report = advise(ROOT / "tests/formats/summary-1.json")
    assert report["slow_ranks"] == [1]
    assert report["cluster"]["slow"][0]["culprit"]["name"] == "dev14_sq_task"


def changed_digit(text):
    at = text.index('"calls"') + 400
    at += next(n for n, character in enumerate(text[at:]) if character in "12345678")
    return text[:at] + str(int(text[at]) + 1) + text[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "",
        lambda text: "\0" * 4096,
        changed_digit,
        lambda text: text.replace('"size": 4', '"size": 5', 1),
        lambda text: text.replace('"hbtrace_summary": 1', '"hbtrace_summary": 2'),
    ],
)
@pytest.mark.parametrize("is_named", [False, True])
def test_a_damaged_summary_is_named_and_the_rest_merge(sums, damage, is_named):
    path = sums / "2.json"
    path.write_text(damage(path.read_text()))
    report = advise(*(sorted(sums.iterdir()) if is_named else [sums]))
    assert report["slow_ranks"] == [13]
    assert report["cluster"]["missing_ranks"] == list(range(16, 24))
    assert any(line.startswith(str(path)) for line in report["warnings"])


def test_a_summary_that_was_never_written_is_named(sums):
    report = advise(sums / "0.json", sums / "1.json", sums / "dead.json")
    assert report["slow_ranks"] == [13]
    assert any("dead.json" in line for line in report["warnings"])


def test_a_damaged_summary_alone_is_an_error(sums):
    path = sums / "0.json"
    path.write_text(path.read_text()[:5000])
    done = hbtrace("advise", path, status=1)
    assert done.stdout == "" and done.stderr.count(str(path)) == 1


CHECKED = {
    "findings": "free_ns own_recoverable_ns variant",
    "groups": "size own_place first_rank stride",
    "traffic": "group place bytes busy_ns",
    "kinds": "group bytes peer peer_place",
}


def checksum_of(members):
    """So that the checks behind it are reached."""
    total = 0
    for member in members:
        numbers = [member["rank"], member["span_ns"], member["free_ns"]]
        for table, keys in CHECKED.items():
            numbers += [row[key] for row in member[table] for key in keys.split()]
        for table, width in (("kernels", 2), ("calls", 6), ("awaits", 4), ("ties", 4)):
            numbers += [n for row in member[table] for n in (row + [0] * width)[:width]]
        for number in numbers:
            total = (total + (1 << 63 if number is None else number) + 1) * 0x9E3779B97F4A7C15
            total %= 1 << 64
    return total >> 16


def test_odd_figures_never_crash(sums):
    path, rng = sums / "1.json", random.Random(1)
    text = path.read_text()
    assert checksum_of(json.loads(text)["members"]) == json.loads(text)["checksum"]
    for _ in range(25):
        document = json.loads(text)
        member = rng.choice(document["members"])
        rows = [member, *rng.choice([member[key] for key in ("calls", "ties", "groups", "kinds")])]
        for row in rng.sample(rows, 3):
            keys = list(row) if isinstance(row, dict) else range(len(row))
            numbers = [key for key in keys if isinstance(row[key], int)]
            if numbers:
                row[rng.choice(numbers)] = rng.choice([0, 1, 2, -1, 2**19, 2**39, 2**48, 2**63 - 1])
        document["checksum"] = checksum_of(document["members"])
        path.write_text(json.dumps(document))
        assert len(advise(sums)["devices"]) in (16, 24)


def test_text_from_a_summary_stays_text(sums):
    path = sums / "1.json"
    document = json.loads(path.read_text())
    for member in document["members"]:
        member["host"] = "a\x1b[2J"
        for finding in member["findings"]:
            finding.update(event="b\x1b[2J", advice="c\x1b[2J", commands=[{"line": "d\x1b[2J"}])
    document["warnings"] = [{"text": "e\x1b[2J"}]
    path.write_text(json.dumps(document))
    done = hbtrace("advise", sums)
    assert "\x1b" not in done.stdout + done.stderr
    assert all(f"{letter}\\x1b" in done.stdout + done.stderr for letter in "abcde")


def test_a_long_capture_is_cut_to_a_megabyte_a_rank(tmp_path):
    job = Job(nr_ranks=2, tensor=2, nr_steps=40, nr_layers=250, nr_hiccups=0)
    write_profiles(simulate(job.with_faults(Fault("device", (1,), 0.2))), tmp_path)
    path = tmp_path / "sums" / "host.json"
    path.parent.mkdir()
    hbtrace("advise", tmp_path, "--summary", path)
    assert 10**6 < path.stat().st_size < 2 * 10**6
    report = advise(path)
    assert report["slow_ranks"] == [1]
    assert any("only the first were compared" in line for line in report["warnings"])


def test_it_replaces_nothing_but_a_summary(hosts, sums):
    hbtrace("advise", hosts / "raw/0", "--summary", sums / "0.json")
    profile = next((hosts / "raw/0").iterdir())
    before = profile.read_bytes()
    assert "is no summary" in hbtrace("advise", sums, "--summary", profile, status=1).stderr
    assert profile.read_bytes() == before


def test_a_summary_beside_its_own_profiles_is_passed_over(hosts, tmp_path):
    raw = shutil.copytree(hosts / "raw/1", tmp_path / "raw")
    hbtrace("advise", raw, "--summary", raw / "host.json")
    assert len(advise(raw)["devices"]) == 8


@pytest.mark.parametrize("option", [("--bubble", "1"), ("--plan", "plan.json")])
def test_what_needs_raw_files_says_so(sums, option):
    assert f"{option[0]} needs the trace" in hbtrace("advise", sums, *option, status=1).stderr
