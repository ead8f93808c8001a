"""Long work shows a line on a terminal, and takes it away. A pipe that stays open makes it long."""

import os
import pty
import re
import select
import subprocess
import termios
import time

import pytest
from harness import HBTRACE, TRACES
from test_convert_hosts import HOSTS

TRACE = TRACES / "sq-task" / "trace.dat"


def read_some(terminal):
    assert select.select([terminal], [], [], 60)[0], "nothing was shown"
    try:
        return os.read(terminal, 4096)
    except OSError:  # the other end is closed
        return b""


def screen(shown):
    """What a terminal has on it after those bytes."""
    rows = []
    for line in shown.decode().split("\r\n"):
        rows.append("")
        for part in line.split("\r"):
            rows[-1] = part + rows[-1][len(part) :]
    return "\n".join(row.rstrip() for row in rows)


@pytest.mark.parametrize(
    ("command", "content"),
    [("stats", TRACE.read_bytes()), ("triage", b"nothing to go on\n")],
    ids=["result", "error"],
)
def test_progress_is_shown_and_leaves_nothing_behind(command, content):
    ours, theirs = pty.openpty()
    arguments = [command, "/dev/stdin"]
    ends = {"stdin": subprocess.PIPE, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(
        [HBTRACE, *arguments], env=os.environ | {"TERM": "xterm"}, **ends
    ) as child:
        os.close(theirs)
        os.write(child.stdin.fileno(), content[:1])
        shown = read_some(ours)
        child.stdin.write(content[1:])
        child.stdin.close()
        while more := read_some(ours):
            shown += more
    os.close(ours)

    assert re.match(rb"\rhbtrace: [a-z ]+: \d+ s\r", shown)
    piped = subprocess.run(
        [HBTRACE, *arguments], input=content, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert sorted(screen(shown).splitlines()) == sorted(
        screen(piped.stdout.replace(b"\n", b"\r\n")).splitlines()
    )
    assert b"\r" not in piped.stdout


def test_nothing_is_drawn_among_the_lines_about_hosts(tmp_path):
    """A terminal that is paused holds those lines up for as long as progress takes to show."""
    traces = [host.save_trace(tmp_path) for host in HOSTS]
    command = [HBTRACE, "convert", *traces, "-o", tmp_path / "out.pftrace"]
    ours, theirs = pty.openpty()
    termios.tcflow(theirs, termios.TCOOFF)
    with subprocess.Popen(command, env=os.environ | {"TERM": "xterm"}, stderr=theirs):
        time.sleep(1.4)
        termios.tcflow(theirs, termios.TCOON)
        os.close(theirs)
        shown = b""
        while more := read_some(ours):
            shown += more
    os.close(ours)

    _, rest = shown.split(b"3 hosts on one timeline")
    assert b"\r" not in rest.replace(b"\r\n", b"")
