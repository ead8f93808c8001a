"""The pages of advise and compare, read as text. test_html_browser.py opens them."""

import base64
import hashlib
import html
import json
import os
import re
import shutil

import pytest
from cluster import Fault, Job, simulate, write_profiles
from harness import HBTRACE, ROOT, SAMPLES, TRACES, hbtrace, needs_samples, run, skip_if_quick
from pages import HOSTILE, HOSTILE_THREADS, Page, hostile_host, page_of, preempted, stepped
from planted import ACL, MAIN, SQ, Profile, both_running, one_bubble

MAX_BYTES = 5_000_000
TAGS = """html head meta link title style body header main footer nav section h1 h2 h3 p ul li dl dt
    dd div span small b br a code pre button details summary figure figcaption output table caption
    thead tbody tr th td svg pattern rect path line text script"""


def assert_is_inert(page):
    """Only the page's own markup is markup, and it refers to nothing outside."""
    names = [tag for tag, _ in page.tags]
    assert set(names) <= set(TAGS.split()) and not page.comments
    assert names.count("script") == names.count("style") == names.count("h1") == 1
    ids = [attributes["id"] for _, attributes in page.tags if "id" in attributes]
    assert len(ids) == len(set(ids)) and all(ids)
    for _, attributes in page.tags:
        assert not any(key.startswith("on") or key in ("src", "style") for key in attributes)
        assert attributes.get("href", "data:,") in ["data:,", *(f"#{each}" for each in ids)]
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e]", page.source)


def test_a_planted_preemption(tmp_path):
    page = page_of(tmp_path, preempted(tmp_path / "run"))
    assert_is_inert(page)
    verdict = "Rank 4: Free 67.8%. acl_thread was kept off CPU 1 by dev14_sq_task once"
    assert f"<h1>{verdict}, costing 3.70 ms.</h1>" in page.source
    assert page.culprits() == [("dev14_sq_task", 100_000, 3_700_000)]
    for row in ("NPU, Rank 4", "acl_thread (101)", "python3 (100)", "CPU 1", "CPU 0"):
        assert row in page.texts
    assert "preempted 3.70 ms 92.5% Ready to run" in page.text


def test_an_interrupt_or_an_op_is_marked(tmp_path):
    trace = both_running()
    trace.irq(1200, 4700, 1, ACL, 77, "eth0")
    page = page_of(tmp_path, trace.save(tmp_path / "trace.txt"), one_bubble().save(tmp_path / "a"))
    assert page.culprits() == [("eth0", 200_000, 3_500_000)]

    deep = one_bubble(enqueued=4880)
    for depth in range(1, 6):
        deep.op(100 + depth, 4800 - depth, f"level{depth}")
    page = page_of(tmp_path, deep.save(tmp_path / "b"))
    assert page.culprits() == [("level5", -895_000, 4_690_000)]
    assert "nested ops are left out" in page.text and "sudo hbtrace record" in page.text


def test_a_trace_alone(tmp_path):
    page = page_of(tmp_path, preempted(tmp_path / "run") / "trace.txt")
    assert_is_inert(page)
    assert "<h1>acl_thread was kept off CPU 1 by dev14_sq_task once, for 3.70 ms" in page.source
    assert page.culprits() == [("dev14_sq_task", 0, 3_700_000)]
    assert "To learn what these cost, add the profile" in page.text


def test_the_policy_allows_only_the_pages_own_style_and_script(tmp_path):
    page = page_of(tmp_path, preempted(tmp_path / "run"))
    (policy,) = (each["content"] for _, each in page.tags if "http-equiv" in each)
    assert policy.startswith("default-src 'none';") and "unsafe" not in policy
    for tag in ("style", "script"):
        text = page.source.split(f"<{tag}>")[1].split(f"</{tag}>")[0]
        digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        assert f"{tag}-src 'sha256-{digest}';" in policy


def test_the_heat_map_has_each_rank_and_step(tmp_path):
    stepped(tmp_path / "run", [100, 1000, 4000, 500], rank=0)
    stepped(tmp_path / "run", [100, 200, 300, 2500], rank=1)
    assert page_of(tmp_path, tmp_path / "run").rows("free-map") == [
        ["step", "0", "1", "2", "3"],
        ["Rank 0", "0", "10", "40", "5"],
        ["Rank 1", "0", "2", "3", "25"],
    ]


def test_one_bad_step_shows_among_many(tmp_path):
    gaps_us = [6000 if step == 70 else 100 for step in range(100)]
    page = page_of(tmp_path, stepped(tmp_path / "run", gaps_us))
    steps, cells = (row[1:] for row in page.rows("free-map"))
    assert steps == [str(step) for step in range(0, 100, 4)]
    assert cells == ["60" if step == "68" else "1" for step in steps]
    assert "largest of up to 4 steps" in page.text and "Left out: 91 more bubbles" in page.text


def test_summaries_give_the_slow_rank_and_its_steps(tmp_path):
    job = Job(16, tensor=4, nr_hiccups=0, faults=(Fault("device", (13,), 0.3),))
    simulated = simulate(job)
    for host in range(job.nr_hosts):
        (tmp_path / f"raw{host}").mkdir()
        write_profiles(simulated, tmp_path / f"raw{host}", job.ranks_of_host(host))
        hbtrace("advise", tmp_path / f"raw{host}", "--summary", tmp_path / f"{host}.summary")
    page = page_of(tmp_path, *tmp_path.glob("*.summary"))
    assert_is_inert(page)
    assert re.search(r"<h1>Rank 13 \(node0001\) cost the job .* its device is slow", page.source)
    rows = {row[0]: [int(cell) for cell in row[1:]] for row in page.rows("computing-map")[1:]}
    slow = rows.pop("Rank 13 slow")
    assert len(rows) == 15 and len(slow) == job.nr_steps
    assert all(own > other for row in rows.values() for own, other in zip(slow, row, strict=True))
    assert "The worst bubbles" not in page.text

    # Where the slow rank's host has its own files, its bubbles are drawn.
    page = page_of(tmp_path, tmp_path / "0.summary", tmp_path / "raw1")
    assert set(re.findall(r"Bubble \d+: (Rank \d+)", page.text)) == {"Rank 13"}


def test_a_thousand_ranks(tmp_path):
    skip_if_quick("a cluster of 1,000 ranks")
    job = Job(1040, tensor=8, nr_steps=3, nr_layers=1, faults=(Fault("loader", (777,), 2.0),))
    (tmp_path / "run").mkdir()
    write_profiles(simulate(job), tmp_path / "run")
    page = page_of(tmp_path, tmp_path / "run")
    assert_is_inert(page)
    assert page.path.stat().st_size < MAX_BYTES
    assert "<h1>Rank 777 " in page.source and "Left out: 16 more" in page.text
    assert len(set(re.findall(r"<th>Rank (\d+) \(", page.source))) == 1024
    titles = [row[0] for row in page.rows("free-map")]
    at = titles.index("Rank 777 slow")
    assert [html.unescape(titles[at + step]) for step in (-1, 1)] == [
        "Rank 768\u2013776",
        "Rank 778\u2013831",
    ]


def test_a_crowded_bubble_is_merged_and_says_so(tmp_path):
    profile = one_bubble(enqueued=4880)
    for number in range(6000):
        profile.op(1000 + number / 2, 1000.25 + number / 2, "&" * 70 + str(number % 7))
    page = page_of(tmp_path, profile.save(tmp_path))
    assert page.path.stat().st_size < 600_000
    assert "are drawn as the longest of them" in page.text
    crowd = [text for text in page.texts if re.fullmatch(r"&+\.\.\.( \(\+\d+\))?", text)]
    assert sum(1 + int((re.findall(r"\d+", text) or [0])[0]) for text in crowd) == 6000


def test_the_timelines_share_one_budget(tmp_path):
    skip_if_quick("a profile of 40,000 ops")
    profile = Profile()
    for start in range(0, 50_000, 5000):
        profile.task(start, start + 100, launch=(start - 30, start - 10))
        for number in range(4000):
            profile.api(start + 100 + number, start + 100.5 + number, "<" * 70, profile.acl)
    page = page_of(tmp_path, profile.save(tmp_path))
    assert page.source.count("<figure class=timeline") == 8
    assert 1_000_000 < page.path.stat().st_size < 2_100_000


def test_hostile_names_of_threads_and_interrupts(tmp_path):
    directory = hostile_host(tmp_path / "<b id=\"'>")
    for inputs in (directory, directory / "trace.dat"):
        page = page_of(tmp_path, inputs, "--plan", directory / "<i>.json")
        assert_is_inert(page)
        assert "<i>.json" in page.text
        for name in HOSTILE_THREADS:
            assert f"\u25c6 {name}" in page.texts and f"process {name} (" in page.text
        assert HOSTILE[:30] in page.text


def test_hostile_names_in_profiles_summaries_and_warnings(tmp_path):
    directory = tmp_path / os.fsdecode(b"<b id>\xff\x1b'")
    stepped(directory, [100, 3000, 3000], op=HOSTILE + "\u202e\x07", host="<h1>\"'")
    stepped(directory, [100, 3000, 3000], rank=1)
    damaged = next(directory.glob("node1*/*/trace_view.json"))
    damaged.write_bytes(damaged.read_bytes()[:-40].replace(b"aten::mm", b"<\xc0\xbci>"))
    hbtrace("advise", directory, "--summary", tmp_path / "all.summary")
    for arguments in ([directory], [directory, "--lang", "zh"], [tmp_path / "all.summary"]):
        page = page_of(tmp_path, *arguments)
        assert_is_inert(page)
        assert HOSTILE in page.text and "<h1>\"'" in page.text
        assert "<b id>\\xff\\x1b'" in page.text and "class=caution" in page.source
    page = page_of(tmp_path, directory, directory, command="compare")
    assert_is_inert(page)
    assert "<h1>\"'" in page.text and "<b id>\\xff\\x1b'" in page.text


def test_bad_utf8_in_a_thread_name(tmp_path):
    trace = preempted(tmp_path / "run") / "trace.txt"
    trace.write_bytes(trace.read_bytes().replace(SQ[0].encode(), b"\xe4<b>\xc0\xbc"))
    page = page_of(tmp_path, trace.parent)
    assert_is_inert(page)
    assert "\u25c6 \\xe4<b>\\xc0\\xbc" in page.texts


def test_a_chinese_page_has_no_english_of_its_own(tmp_path):
    page = page_of(tmp_path, preempted(tmp_path / "run"), "--lang", "zh")
    assert ("html", {"lang": "zh-CN"}) in page.tags
    spoken = ("title", "aria-label", "data-done")
    labels = [each[key] for _, each in page.tags for key in spoken if key in each]
    commands = re.findall("<pre>(.*?)</pre>", page.source, re.S)
    texts = [text for text in page.texts + labels if text not in commands]
    texts = [text for text in texts if str(tmp_path) not in text]
    # A term that stays English in one of the table's Chinese rows may stay so anywhere.
    rows = re.findall(r'".*?"', (ROOT / "analyze/report/messages.c").read_text())
    terms = " ".join(row for row in rows if re.search("[\u4e00-\u9fff]", row))
    names = f"{ACL[0]} {MAIN[0]} {SQ[0]} aclnnMm aten mm Enqueue Dequeue Node launch node1"
    keys = "preempted host_compute unknown NPU ms us ns"

    def words(text):
        return set(re.findall(r"[A-Za-z]\w+", text, re.ASCII))

    assert words(" ".join(texts)) - words(f"{terms} {names} {keys}") == set()


def test_compare(tmp_path):
    for run_name, gaps_us in (("before", (3000, 500)), ("after", (1000, 500))):
        for rank, gap_us in enumerate(gaps_us):
            stepped(tmp_path / run_name, [100] + [gap_us] * 5, rank)
    report = {
        run_name: json.loads(hbtrace("advise", "--json", tmp_path / run_name).stdout)
        for run_name in ("before", "after")
    }
    for step in report["after"]["devices"][1]["steps"][1:]:
        step["period_ns"] = 12_000_000
    report["after"]["devices"][1]["step_ns"] = 12_000_000
    (tmp_path / "after.json").write_text(json.dumps(report["after"]))
    path = tmp_path / "page.html"
    arguments = [tmp_path / "before", tmp_path / "after.json", "--html", path, "--fail-if-worse"]
    hbtrace("compare", *arguments, status=3)
    page = Page(path)
    assert_is_inert(page)
    assert "<h1>Worse: step time changed by up to +20.0%" in page.source
    assert "Rank 1 (node1) \u2717 worse 10.0 ms \u2192 12.0 ms" in page.text
    assert "Free of Rank 0 25.0% \u2192 8.3%" in page.text
    assert page.texts.count("12.0 ms") == 5, "each step of the second run is drawn"


@pytest.mark.parametrize("options", [[], ["--json"], ["--bubble", "1"]])
def test_the_page_changes_no_other_output(tmp_path, options):
    plain = hbtrace("advise", TRACES / "ranks", *options)
    paged = hbtrace("advise", TRACES / "ranks", *options, "--html", tmp_path / "page.html")
    assert (paged.stdout, paged.stderr) == (plain.stdout, plain.stderr)
    assert_is_inert(Page(tmp_path / "page.html"))


def test_the_file_appears_whole_or_not_at_all(tmp_path):
    inputs, out = preempted(tmp_path / "run"), tmp_path / "out"
    out.mkdir()
    old = page_of(out, inputs).source
    hbtrace("advise", tmp_path / "missing", "--html", out / "page.html", status=1)
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 8; exec "$@"', "sh", HBTRACE]
    done = run(*limited, "advise", TRACES / "sq-task", "--html", out / "page.html", status=1)
    assert "page.html" in done.stderr
    assert os.listdir(out) == ["page.html"] and (out / "page.html").read_text() == old


@pytest.mark.parametrize("command", ["advise", "compare"])
def test_a_forgotten_name_costs_no_trace(tmp_path, command):
    trace = shutil.copy(TRACES / "healthy" / "trace.dat", tmp_path)
    runs = [TRACES / "healthy"] * (2 if command == "compare" else 1)
    assert "is no HTML page" in hbtrace(command, "--html", trace, *runs, status=1).stderr
    assert (tmp_path / "trace.dat").read_bytes() == (TRACES / "healthy" / "trace.dat").read_bytes()
    assert "needs a file name" in hbtrace(command, "--html", "--json", *runs, status=2).stderr


@pytest.mark.parametrize("name", ["sq-task", "preempted-producer", "systemctl", "slow-op"])
def test_the_culprit_of_a_recording_is_marked_first(tmp_path, name):
    page = page_of(tmp_path, TRACES / name)
    assert_is_inert(page)
    planted = {"sq-task": SQ[0], "preempted-producer": "kubelet", "slow-op": "aten::nonzero"}
    assert page.culprits()[0][0] == planted.get(name, name)


@needs_samples
def test_slight_bubbles_do_not_crowd_out_the_longest(tmp_path):
    """One finding of this job is spread over 196 bubbles of a few microseconds each."""
    path = tmp_path / "page.html"
    text = hbtrace("advise", SAMPLES / "kineto/dlrm-8rank", "--html", path).stdout
    assert {"1", "2", "3", "4"} <= set(re.findall(r"id=bubble-(\d+)", path.read_text()))
    # Its leading rank has no fix of its own to replay, but gains by those of its peers.
    assert "all fixes but" in text and "all fixes but" in path.read_text()


def test_a_missing_directory_is_named(tmp_path):
    done = hbtrace("advise", TRACES / "sq-task", "--html", tmp_path / "no/page.html", status=1)
    assert "make its directory" in done.stderr
