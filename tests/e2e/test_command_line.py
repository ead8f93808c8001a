"""What all commands have in common: help, suggestions, and manners on standard output."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess

import pytest
from harness import HBTRACE, ROOT, TRACES, hbtrace

JOB = TRACES / "sq-task"
COMMANDS = ["record", "advise", "bind", "compare", "stats", "collectives", "convert", "triage"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_fits_a_terminal(command):
    text = hbtrace(command, "--help").stdout
    assert re.search(rf"^Examples?\b.*:\n  (sudo )?hbtrace {command} ", text, re.M)
    assert max(map(len, text.splitlines())) <= 100
    assert hbtrace("help", command).stdout == text


def test_version_is_the_projects():
    version = re.search(r"project\(hbtrace VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    assert hbtrace("--version").stdout == f"hbtrace {version[1]}\n"


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("advice", "unknown command advice; did you mean 'hbtrace advise'?"),
        ("recrod", "unknown command recrod; did you mean 'hbtrace record'?"),
        ("stat", "unknown command stat; did you mean 'hbtrace stats'?"),
        ("coll", "unknown command coll; did you mean 'hbtrace collectives'?"),
        ("help BIND", "unknown command BIND; did you mean 'hbtrace bind'?"),
        ("--verison", "unknown option --verison; did you mean 'hbtrace version'?"),
        ("trace.dat", "unknown command trace.dat; did you mean 'hbtrace advise trace.dat'?"),
        ("frobnicate", "unknown command frobnicate"),
        ("x" * 200, "unknown command " + "x" * 200),
        ("record --duratoin=3", "unknown option --duratoin=3; did you mean --duration?"),
        ("record --max_size 1G", "unknown option --max_size; did you mean --max-size?"),
        ("record --cpus 0", "unknown option --cpus; did you mean --cpu?"),
        ("advise a - b --jsno", "unknown option --jsno; did you mean --json?"),
        ("advise --json -plan p", "unknown option -plan; did you mean --plan?"),
        ("advise --json=yes", "--json takes no value"),
        ("advise . --plan", "--plan needs a value"),
        ("bind p --aply", "unknown option --aply; did you mean --apply?"),
        ("bind p --emit sytemd", "--emit has no form 'sytemd'; did you mean systemd?"),
        (
            "compare --fail-if-wrose",
            "unknown option --fail-if-wrose; did you mean --fail-if-worse?",
        ),
        ("stats --t 3", "--t is ambiguous; did you mean --thread or --top?"),
        ("stats --json -x", "unknown option -x"),
        ("stats --zebra", "unknown option --zebra"),
        ("collectives --cvs", "unknown option --cvs; did you mean --csv?"),
        ("convert . -output a.json", "unknown option -output; did you mean --output?"),
        ("triage --phase-list", "unknown option --phase-list"),
        ("triage --snice 1", "unknown option --snice; did you mean --since?"),
    ],
)
def test_a_mistyped_word_gets_a_suggestion_only_if_one_is_near(words, complaint):
    done = hbtrace(*words.split(), status=2, cwd=JOB)
    first, second = done.stderr.splitlines()
    assert (done.stdout, first) == ("", f"hbtrace: {complaint}")
    assert second.endswith("--help'.")


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    path = tmp_path_factory.mktemp("plan") / "plan.json"
    hbtrace("advise", JOB, "--plan", path)
    return path


@pytest.fixture(params=COMMANDS)
def printing(request, plan):
    """A command line that prints on standard output."""
    arguments = {
        "advise": [JOB],
        "bind": [plan],
        "compare": [JOB, JOB],
        "stats": [JOB, "--json"],
        "collectives": [TRACES / "ranks"],
        "triage": [ROOT / "tests" / "logs" / "torchrun-sigkill"],
    }
    return [HBTRACE, request.param, *arguments.get(request.param, ["--help"])]


def run_into(stdout, command, **options):
    """Returns the exit status, and what is on standard error besides warnings."""
    done = subprocess.run(
        command, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=300, **options
    )
    return done.returncode, re.sub(r"hbtrace: warning: .*\n", "", done.stderr)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_a_closed_pipe_ends_it_in_silence(printing, closed_pipe):
    assert run_into(closed_pipe, printing) == (-signal.SIGPIPE, "")
    # Python ignores SIGPIPE, as systemd does, and here passes that on.
    assert run_into(closed_pipe, printing, restore_signals=False) == (128 + signal.SIGPIPE, "")


def test_a_closed_pipe_does_not_cost_the_plan(tmp_path, closed_pipe):
    run_into(closed_pipe, [HBTRACE, "advise", JOB, "--json", "--plan", tmp_path / "plan.json"])
    assert [path.name for path in tmp_path.iterdir()] == ["plan.json"]
    assert json.loads((tmp_path / "plan.json").read_text())["moves"]


def test_a_full_disk_is_a_failure(printing):
    with open("/dev/full", "w") as full:
        status, errors = run_into(full, printing)
    assert status == 1
    assert errors.startswith("hbtrace: cannot write to standard output")


def test_a_terminal_gets_no_colour_under_no_color(printing):
    ours, theirs = pty.openpty()
    environment = os.environ | {"NO_COLOR": "1", "TERM": "xterm-256color"}
    process = subprocess.Popen(printing, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):  # how a terminal says that its other end is closed
        while data := os.read(ours, 65536):
            shown += data
    os.close(ours)
    assert process.wait(300) == 0
    assert shown and not re.search(rb"\x1b\[[0-9;]*m", shown)


def test_a_long_path_keeps_its_file_name(tmp_path):
    plan = tmp_path / ("目录" * 40) / "tonight.json"
    plan.parent.mkdir()
    said = hbtrace("advise", TRACES / "sq-task", "--plan", plan).stdout
    assert "目录/tonight.json" in said.replace("\n", "") and "\\x" not in said
