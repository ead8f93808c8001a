"""What cmake --install delivers. scripts/check-install runs the packages themselves."""

import gzip
import os
import re
import shlex
import shutil

import pytest
from harness import BUILD, HBTRACE, ROOT, TRACES, hbtrace, run, skip_if_quick
from test_command_line import COMMANDS

pytestmark = pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason="needs a build")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


def squeezed(text):
    return re.sub(r"\s+", "", text)


def accepted_options(command):
    """From the tables that getopt is given, which the help text has no part in."""
    sources = "".join(path.read_text() for path in (ROOT / "cli").glob(f"{command}*.c"))
    if "CLI_INPUT_OPTIONS" in sources:
        sources += (ROOT / "cli" / "inputs.h").read_text()
    return {f"--{name}" for name in re.findall(r'\{ "([\w-]+)", \w+_argument,', sources)}


def test_the_installed_program_works_elsewhere(prefix, tmp_path):
    done = run(prefix / "bin" / "hbtrace", "advise", TRACES / "sq-task", cwd=tmp_path)
    assert "dev14_sq_task" in done.stdout
    assert (prefix / "share" / "doc" / "hbtrace" / "docs" / "advise.md").is_file()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_names_every_option(command):
    named = set(re.findall(r"--[\w-]+", hbtrace(command, "--help").stdout))
    assert "--help" in accepted_options(command)
    assert accepted_options(command) - named <= {"--pid-mapping"}  # a second spelling


@pytest.mark.skipif(not shutil.which("mandoc"), reason="needs mandoc")
def test_the_man_page_has_every_word_of_every_help(prefix):
    source = gzip.decompress((prefix / "share" / "man" / "man1" / "hbtrace.1.gz").read_bytes())
    page = run("mandoc", "-Tascii", "-Werror", input=source.decode()).stdout
    page = re.sub(".\b", "", page)
    for command in COMMANDS:
        assert f"\nHBTRACE {command.upper()}\n" in page
        text = hbtrace(command, "--help").stdout.removeprefix("usage:")
        assert squeezed(text) in squeezed(page)
    assert re.search(r"\nENVIRONMENT\n +HBTRACE_THREADS\n", page)


def complete(prefix, line):
    """What Tab offers at the end of the line, in a directory with one recording."""
    words = [str(HBTRACE), *line.replace("=", " = ").split(" ")]
    script = f"""
        . {shlex.quote(str(prefix))}/share/bash-completion/completions/hbtrace
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _hbtrace "$1" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    done = run("bash", "-c", script, "bash", *words, cwd=TRACES / "sq-task")
    assert done.stderr == ""
    return set(done.stdout.split())


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("", " ".join([*COMMANDS, "--help", "--version"])),
        ("help co", "collectives compare convert"),
        ("advise tra", "trace.dat trace.txt"),
        ("advise --json tra", "trace.dat trace.txt"),
        ("advise --pla", "--plan"),
        ("advise --plan tru", "truth.json"),
        ("convert -o tru", "truth.json"),
        ("convert --format ", "perfetto json db"),
        ("record -d ", ""),
        ("record -- taskse", "taskset"),
        ("stats --by ", "thread name thread-cpu cpu culprit interrupt interrupted"),
        ("stats --by=c", "cpu culprit"),
        ("collectives --by ", "collective host device instance call"),
        ("bind p --emit s", "shell systemd"),
        ("nonsense --", ""),
    ],
)
def test_completion(prefix, line, offered):
    assert complete(prefix, line) == set(offered.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_completion_offers_the_options_that_exist(prefix, command):
    vendors = {"--record_time", "--bf_size", "--sched", "--irq", "--NSpid", "--backend"}
    assert complete(prefix, f"{command} --") == (
        accepted_options(command) - vendors - {"--pid-mapping"}
    )


def test_an_old_libtracefs_is_refused_with_what_to_do(tmp_path):
    skip_if_quick("CMake's own checks")
    (tmp_path / "libtracefs.pc").write_text("Name: libtracefs\nDescription:\nVersion: 1.0.2\n")
    environment = os.environ | {"PKG_CONFIG_PATH": str(tmp_path)}
    done = run("cmake", "-S", ROOT, "-B", tmp_path / "build", env=environment, status=1)
    assert "libtracefs 1.0.2 is too old: hbtrace needs 1.2.5" in done.stderr
    assert "scripts/package" in done.stderr
