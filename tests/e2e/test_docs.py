"""The manual against the program and the tree: links, paths, flags, causes and shown output."""

import re

import pytest
from harness import ROOT, TRACES, hbtrace

READMES = [ROOT / "README.md", ROOT / "README.zh.md"]
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*READMES, *DOCS, TRACES / "README.md"]
COMMANDS = ["record", "advise", "bind", "compare", "stats", "collectives", "convert", "triage"]
FLAG = r"(?<![\w-])--[A-Za-z][\w-]*"
CODE_BLOCK = re.compile(r"^```.*?^```", re.M | re.S)
# Pages about scripts and other programs, whose flags are not hbtrace's.
NOT_ABOUT_COMMANDS = {"architecture.md", "development.md", "figures.md", "install.md", "lab.md"}
NOT_IN_THE_TREE = {"scripts/ftrace_tools", "tests/fuzz/faults/TARGET/"}
# Those of other programs, on the remaining pages.
OTHERS_FLAGS = """
    --cgroupns --cpuset-cpus --privileged --banirq --bind_core --header --ns --show-lost-events
    --ts-diff --jobid --no-kill --nodes --ntasks-per-node --overlap --signal --log-dir --tag-output
    --tee
"""


def links_of(page):
    """Each as the file and the anchor that it leads to."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", CODE_BLOCK.sub("", page.read_text())):
        name, _, anchor = target.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def flags():
    return {name: set(re.findall(FLAG, hbtrace(name, "--help").stdout)) for name in COMMANDS}


def test_links_lead_somewhere():
    broken = [
        f"{page.name}: {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links_of(page)
        if not path.exists() or (anchor and anchor not in anchors_of(path))
    ]
    assert broken == []


@pytest.mark.parametrize("readme", READMES, ids=lambda path: path.name)
def test_a_readme_leads_to_every_page(readme):
    assert set(DOCS) - {path for path, _ in links_of(readme)} == set()


def test_named_files_exist():
    tops = "analyze|capture|cli|convert|core|examples|scripts|tests|traces"
    missing = {
        f"{page.name}: {name}"
        for page in PAGES
        for name in re.findall(rf"`(?:sudo )?((?:{tops})/[\w./-]+)[` ]", page.read_text())
        if not (ROOT / name).exists() and name not in NOT_IN_THE_TREE
    }
    assert missing == set()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_page_has_all_its_flags(command, flags):
    pages = {"record": ["recording"]}.get(command, [command])
    pages += ["from-vendor-scripts"] * (command in ("record", "convert"))
    text = "".join((ROOT / "docs" / f"{name}.md").read_text() for name in pages)
    quoted = {"--help", "--bind_core", "--NSpid"}  # in the help, but not as its own
    own = flags[command] - quoted - {"bind": {"--plan"}}.get(command, set())
    assert own - set(re.findall(FLAG, text)) == set()


def test_documented_flags_exist(flags):
    known = set().union(*flags.values(), ["--version"], OTHERS_FLAGS.split())
    wrong = set()
    for page in PAGES:
        text = page.read_text()
        if page.name not in NOT_ABOUT_COMMANDS:
            wrong |= {f"{page.name}: {flag}" for flag in set(re.findall(FLAG, text)) - known}
        for name, rest in re.findall(rf"(?:hbtrace |`)({'|'.join(COMMANDS)}) ([^`#|\n]*)", text):
            used = set(re.findall(FLAG, rest.split(" -- ")[0]))
            wrong |= {f"{page.name}: {name} {flag}" for flag in used - flags[name]}
    assert wrong == set()


def test_every_cause_is_explained():
    causes = re.findall(r'\[HB_CAUSE_\w+\] = "(\w+)"', (ROOT / "core/report.c").read_text())
    assert "preempted" in causes
    for page in (ROOT / "docs/causes.md", ROOT / "README.zh.md"):
        first_cells = "".join(re.findall(r"^\|[^|]*", page.read_text(), re.M))
        assert [cause for cause in causes if f"`{cause}`" not in first_cells] == []


@pytest.mark.parametrize(
    ("page", "start", "command"),
    [
        ("README.md", "Rank 4", "advise traces/sq-task"),
        ("docs/clusters.md", "Rank 1", "advise traces/ranks"),
        ("docs/stats.md", "1.15 s", "stats traces/sq-task"),
    ],
)
def test_shown_output_is_real(page, start, command):
    shown = re.search(rf"^({start}.*?)^```", (ROOT / page).read_text(), re.M | re.S)[1]
    printed = hbtrace(*command.split(), cwd=ROOT).stdout
    assert set(shown.splitlines()) - {"..."} <= set(printed.splitlines())
