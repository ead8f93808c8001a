"""advise in Chinese says what it says in English, and changes nothing that scripts read."""

import json
import os
import re
import textwrap
import unicodedata

import pytest
from cluster import Fault as SlowRank
from cluster import Job, simulate, write_profiles
from harness import ROOT, TRACES, advise, hbtrace
from messages import rows
from pages import Page, page_of
from planted import ACL, SQ, both_running, one_bubble
from planted_hccl import write_mesh
from rerun import TRUTH, Fault, Op, Run
from test_advice import churn
from test_plan_properties import draw_host

RECORDED = sorted(path.name for path in TRACES.iterdir() if path.is_dir())
WORD = re.compile(r"[A-Za-z][A-Za-z_]*")
SENTENCE_KEYS = ("summary", "advice", "text", "warnings", "commands")
COMMAND = re.compile(r"    (taskset|echo|export|for) .*")
KEPT_WORDS = {"hbtrace", "sudo", "record", "d", "dat", "PROFILE_DIR", "ns", "us", "ms", "s"} | {
    *("Rank", "IRQ", "kworker", "tid", "CPUAffinity", "host", "unknown"),
    *(word for table in rows() for chinese in table.values() for word in WORD.findall(chinese)),
}


def columns(text):
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def is_chinese(text):
    return columns(text) > len(text)


def names_in(value):
    """The words of a JSON report that are names or keys, and so are not to be translated."""
    if isinstance(value, dict):
        inner = [each for key, each in value.items() if key not in SENTENCE_KEYS]
        return names_in(inner) | set(value.get("causes", ()))
    if isinstance(value, list):
        return set().union(*map(names_in, value))
    return set(WORD.findall(value)) if isinstance(value, str) else set()


def numbers_in(text):
    counted = re.sub(r"\sonce(?=[,.]|\sin\s)", " 1", text)
    return sorted(re.findall(r"\d+(?:\.\d+)?%?", counted))


def check(*arguments, names=()):
    """Returns the Chinese text, after comparing it and the warnings with the English."""
    english, chinese = (hbtrace("advise", "--lang", lang, *arguments) for lang in ("en", "zh"))
    both = [done.stdout + done.stderr for done in (english, chinese)]
    assert numbers_in(both[1]) == numbers_in(both[0])
    assert [*map(re.Match.group, COMMAND.finditer(both[1]))] == [
        *map(re.Match.group, COMMAND.finditer(both[0]))
    ]
    known = KEPT_WORDS | names_in([advise(*arguments), *map(str, arguments), *names])
    cut_short = r"\.\.\.\w+|\w+\.\.\."  # paths lose their start, and names their end
    prose = re.sub(cut_short, "", COMMAND.sub("", both[1]))
    assert set(WORD.findall(prose)) - known == set(), both[1]
    for line in chinese.stdout.splitlines():
        assert not line.lstrip().startswith(tuple("，。、；：）"))
        is_wrapped = line.startswith("  ") and not COMMAND.match(line)
        assert columns(line) <= 100 or not is_wrapped or re.match(r" +[!-~]{90}", line), line
    return chinese.stdout


@pytest.mark.parametrize("name", RECORDED)
def test_recorded_runs(tmp_path, name):
    run = TRACES / name
    check(run, "--plan", tmp_path / "plan.json")
    check(
        run,
        "--bubble",
        1,
        names=re.findall(r"Then (\S+) started", hbtrace("advise", run, "--bubble", 1).stdout),
    )
    check(next(run.glob("*.dat")))
    check(*(path for path in run.iterdir() if path.is_dir()))


def test_the_verdict_reads_as_a_sentence():
    first = hbtrace("advise", "--lang", "zh", TRACES / "sq-task").stdout.splitlines()[0]
    assert re.fullmatch(
        r"Rank 4：Free [\d.]+%。acl_thread 在 CPU 7 上被 dev14_sq_task 抢占，"
        r"共 3 次，损失 \d+ ms。",
        first,
    )


def test_the_readme_shows_real_output():
    shown = re.search(r"^```\n(Rank 4.*?)^```", (ROOT / "README.zh.md").read_text(), re.M | re.S)
    printed = hbtrace("advise", "--lang", "zh", TRACES / "sq-task").stdout
    assert set(shown[1].splitlines()) <= set(printed.splitlines())


@pytest.mark.parametrize("kind", TRUTH)
def test_each_cause_on_its_host_and_from_its_summary(tmp_path, kind):
    step = [*[Op(40, 300)] * (10 if kind == "sync" else 1), Fault(kind, 2000), *[Op(200, 10)] * 10]
    inputs = Run("ascend", [step] * 3).save(tmp_path)
    own = check(*inputs)
    check(*inputs, "--bubble", 1)
    summary = tmp_path / "summary.json"
    hbtrace("advise", *inputs, "--summary", summary)
    events = re.findall(r"^.*Free [\d.]+%。(.*)，自身损失", check(summary), re.M)
    assert events and events[0] + "，损失" in own


@pytest.mark.parametrize("settings", [{}, {"TASK_QUEUE_ENABLE": "2"}, {"graph": True}])
def test_advice_from_settings(tmp_path, settings):
    trace, profile = churn(**settings)
    check(trace.save(tmp_path / "t.dat"), profile.save(tmp_path))


@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("HBTRACE_PLAN_SEEDS", 8))))
def test_bindings_of_random_hosts(tmp_path, seed):
    """Only the page has the reasons for a plan's moves, and all of its notes."""
    host, _ = draw_host(seed)
    run, names = host.save(tmp_path / "run"), [thing.name for thing in host.things]
    check(run, "--plan", tmp_path / "plan.json", names=names)
    plan = json.loads((tmp_path / "plan.json").read_text())
    stored = [note["text"] for note in plan["notes"]]
    stored += [move[key] or "" for move in plan["moves"] for key in ("reason", "compromise")]
    english = set(re.findall(r"\b[a-z]+\b", " ".join(stored))) - KEPT_WORDS - names_in(names)
    for text in page_of(tmp_path, run, "--lang", "zh").texts:
        words = re.findall(
            r"(?<![!-~])[a-z]+(?![!-~])", COMMAND.sub("", textwrap.indent(text, "    "))
        )
        assert english & set(words) <= {"launch"}, text  # which is also a cause


@pytest.mark.parametrize(
    "faults",
    [
        [],
        [SlowRank("device", (1,), 1.2)],
        [SlowRank("loader", (0, 1, 2, 5), 0.6)],
        [SlowRank("link", (5,), 3)],
    ],
)
def test_clusters(tmp_path, faults):
    job = Job(nr_ranks=12, tensor=2, nr_steps=4, nr_layers=2).with_faults(*faults)
    write_profiles(simulate(job), tmp_path)
    check(tmp_path)
    check(*sorted(tmp_path.glob("*.json"))[1:])


def test_slow_link_and_a_rank_without_a_profile(tmp_path):
    ranks = list(range(8))
    write_mesh(tmp_path / "link", ranks, ranks, slow_links={frozenset((2, 5)): 4})
    assert "慢链路" in check(tmp_path / "link")
    write_mesh(tmp_path / "absent", ranks, [0, 1, 2], late_us={6: 600})
    assert "Rank 6 使作业损失了" in check(tmp_path / "absent")


def test_warnings_of_damaged_inputs(tmp_path):
    trace = both_running()
    trace.preempt(1000, 4800, 1, ACL, SQ)
    path = trace.save(tmp_path / "t.txt")
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join([*lines[:-2], "CPU:1 [LOST 12 EVENTS]\n", "junk\n", *lines[-2:]]))
    inputs = [path, one_bubble().save(tmp_path)]
    check(*inputs)
    warnings = hbtrace("advise", "--lang", "zh", *inputs).stderr
    assert "警告：" in warnings and "丢失了 12 个事件" in warnings and "已跳过损坏" in warnings


def test_columns_end_where_they_do_in_english():
    def ends(lang, cell):
        lines = hbtrace("advise", "--lang", lang, TRACES / "ranks").stdout.splitlines()
        table = [line for line in lines if re.search(r"\S   +\S", line)]
        return [columns(line[: each.end()]) for line in table for each in re.finditer(cell, line)]

    figures = r"\d(%| [num]?s)"
    headings = "Gain|Step|Span|Computing|Waited|Caused wait|Came last|7x"
    assert len(ends("en", figures)) > 30 and ends("zh", figures) == ends("en", figures)
    assert ends("zh", "(?<= )(收益|单步耗时|总时长|计算|等待|造成等待|最后到达|7 次)") == ends(
        "en", headings
    )


def test_wide_names_keep_the_columns_in_english_too(tmp_path):
    trace = both_running()
    trace.preempt(1000, 4800, 1, ACL, ("监控", 700))
    trace.preempt(5000, 6800, 1, ACL, ("monitor", 701))
    text = hbtrace("advise", trace.save(tmp_path / "t.txt")).stdout
    table = re.findall(r"^  preempted .*", text, re.M)
    assert len(table) == 2 and is_chinese(table[0]) and columns(table[0]) == columns(table[1])


def test_json_plans_and_summaries_have_no_language(tmp_path):
    def outputs(lang):
        plan, summary = tmp_path / "plan.json", tmp_path / "summary.json"
        saving = ["advise", "--lang", lang, TRACES / "ranks", "--plan", plan]
        hbtrace(*saving, "--html", tmp_path / "page.html")
        hbtrace(*saving, "--summary", summary)
        saved = [plan.read_bytes(), summary.read_bytes()]
        printed = [
            [*saving, "--html", tmp_path / "page.html"],
            [*saving, "--bubble", 1],
            ["advise", "--lang", lang, summary],
        ]
        return saved + [hbtrace(*each, "--json").stdout.encode() for each in printed]

    chinese = outputs("zh")
    assert chinese == outputs("en")
    assert all(each.isascii() and json.loads(each) for each in chinese)


@pytest.mark.parametrize(
    "locale, options, expects_chinese",
    [
        ({}, [], False),
        ({"LANG": "zh_CN.UTF-8"}, [], True),
        ({"LANG": "zh_SG.utf8", "LC_ALL": ""}, [], True),
        ({"LANG": "en_US.UTF-8", "LC_MESSAGES": "zh_CN.UTF-8"}, [], True),
        ({"LANG": "zh_CN.UTF-8", "LC_MESSAGES": "en_US.UTF-8"}, [], False),
        ({"LC_MESSAGES": "zh_CN.UTF-8", "LC_ALL": "C"}, [], False),
        ({"LANG": "zh_CN.GBK"}, [], False),
        ({"LANG": "zh_CN"}, [], False),
        ({"LANG": "zh_CN.UTF-8", "LC_CTYPE": "zh_CN.GB18030"}, [], False),
        ({"LANG": "zh_TW.UTF-8"}, [], False),
        ({"LANG": "zh_CN.UTF-8"}, ["--lang", "en"], False),
        ({"LC_ALL": "zh_CN.GBK"}, ["--lang", "zh"], True),
    ],
)
def test_language_comes_from_the_locale(tmp_path, locale, options, expects_chinese):
    others = {k: v for k, v in os.environ.items() if not k.startswith(("LC_", "LANG"))}
    done = hbtrace("advise", one_bubble().save(tmp_path), *options, env=others | locale)
    assert is_chinese(done.stdout) == expects_chinese


def test_a_page_is_chinese_on_a_terminal_that_could_not_show_it(tmp_path):
    page = tmp_path / "page.html"
    gbk = os.environ | {"LC_ALL": "zh_CN.GBK"}
    text = hbtrace("advise", one_bubble().save(tmp_path), "--html", page, env=gbk).stdout
    assert text.isascii() and is_chinese(" ".join(Page(page).texts[:20]))


def test_unknown_language_is_refused():
    assert "en or zh, not 'fr'" in hbtrace("advise", "--lang", "fr", TRACES, status=2).stderr
