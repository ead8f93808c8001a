"""Logs as they arrive: torn, coloured, packed and mixed with other files."""

import gzip
import json
import re

import pytest
from harness import hbtrace
from planted_logs import PEER_LOST, entry, init, nccl, summary, traceback, write
from verdicts import triage

BUG = "ValueError: bad sample"
LINES = [
    *traceback(PEER_LOST, "[rank0]: "),
    *traceback(BUG, "[rank1]: "),
    *summary(entry(0, 1), entry(1, -15)),
]
TEXT = "".join(f"{line}\n" for line in LINES)
BAR = "\r 42%|####      | 42/100 [00:42<00:58]"

FORMS = {
    "plain": TEXT.encode(),
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "CR": TEXT.replace("\n", "\r").encode(),
    "no last line end": TEXT.rstrip().encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "UTF-16": TEXT.encode("utf-16"),
    "Latin-1": TEXT.replace("step()", "étape()").encode("latin-1"),
    "coloured": re.sub(
        r"(\w+Error|Traceback|exitcode|rank)", "\x1b[1;35m\\1\x1b[0m", TEXT
    ).encode(),
    "hole": b"\0" * 5000 + TEXT.encode(),
    "progress bar": TEXT.replace("[rank1]: Trace", BAR * 9 + "[rank1]: Trace").encode(),
    "megabytes of bar": (BAR * 80000 + "\r" + TEXT).encode(),
    "megabytes of line": TEXT.replace(BUG, BUG + "x" * 3_000_000).encode(),
    "srun": "".join(f" 0: {line}\n" for line in LINES).encode(),
    "tee": re.sub(r"(?m)^\[rank(\d)", r"[default\1]:[rank\1", TEXT).encode(),
    "from a web page": TEXT.replace(" ", "\xa0").encode(),
    "pasted": re.sub(r"(?<=\w) +:", " :", TEXT).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_log(tmp_path, form):
    (tmp_path / "log").write_bytes(FORMS[form])
    report = triage(tmp_path)
    assert (report.answer, report.victims) == (("failed", [(1, "exception")]), [(0, "peer_lost")])
    assert (report.culprit["line"], report.culprit["pid"]) == (8, 5001)


def test_standard_input():
    assert triage("-", input=TEXT).answer == ("failed", [(1, "exception")])


def test_a_message_at_every_offset_and_across_buffers(tmp_path):
    message = nccl(0, "Channel 00 : 0[0] -> 1[1] via P2P/IPC")
    log = write(tmp_path / "log", [" " * (i % 9) + message for i in range(9000)])
    assert triage(log).finding("transport")["text"] == "Connections: 9000 over P2P."


def test_lines_torn_by_another_writer(tmp_path):
    lines = init(2)
    torn = lines[2][:60] + lines[3]
    report = triage(write(tmp_path / "log", lines[:3], torn, nccl(1, "Cuda failure 'x'", "WARN")))
    assert (report.answer, report.culprit["host"]) == (("failed", [(1, "device_error")]), "node-0")


def test_control_characters_never_reach_the_terminal(tmp_path):
    nasty = "\x1b]0;title\x07\x08\x9b2J\x7f"
    log = write(
        tmp_path / f"a{nasty}.log", traceback(f"ValueError: {nasty}", "[rank0]: ", file=nasty)
    )
    write(tmp_path / f"b{nasty}.xml", "<system><")
    done = hbtrace("triage", tmp_path)
    assert "\\x1b]0;title\\x07" in done.stdout and "\\x1b" in done.stderr
    assert not re.search("[\0-\x09\x0b-\x1f\x7f-\x9f]", done.stdout + done.stderr)
    as_json = hbtrace("triage", "--json", log).stdout
    assert not re.search("[\0-\x09\x0b-\x1f\x7f-\x9f]", as_json)
    assert nasty in json.loads(as_json)["summary"]


def test_the_text_report(tmp_path):
    write(tmp_path / "job.log", LINES)
    assert hbtrace("triage", "job.log", cwd=tmp_path).stdout.splitlines()[:16] == [
        "Verdict: failed (user error). Rank 1 on node-0 (pid 5001) raised ValueError: bad sample.",
        "",
        "Culprit",
        "  rank 1 on node-0 (pid 5001), local rank 1: exception, ended by SIGTERM",
        *(f"    {line}" for line in traceback(BUG)),
        "",
        "Victims",
        "  rank 0 on node-0 (pid 5000), local rank 0: peer_lost, exit code 1",
        "",
        "Evidence",
        "  Rank 1 on node-0 (pid 5001) raised an exception.",
        "    job.log:8",
        f"    | {BUG}",
    ]


def test_a_jobs_directory_holds_more_than_logs(tmp_path):
    other = write(tmp_path / "other", traceback("KeyError: x", "[rank7]: "))
    job = tmp_path / "job"
    write(job / "job.log", LINES)
    write(job / "train.py", other.read_text())
    write(job / "old-report.txt", hbtrace("triage", other).stdout)
    write(job / "old-report.json", hbtrace("triage", "--json", other).stdout)
    (job / "weights").write_bytes(bytes(range(256)) * 99 + other.read_bytes())
    (job / "loop").symlink_to(job)
    report = triage(job, job / "job.log")
    assert (report.answer, report["warnings"]) == (("failed", [(1, "exception")]), [])


def test_damaged_files_are_named_and_used(tmp_path):
    packed = gzip.compress((TEXT + "".join(f"step {i}\n" for i in range(99999))).encode())
    (tmp_path / "job.log.gz").write_bytes(packed[: len(packed) // 2])
    write(tmp_path / "error.json", '{"mess')
    report = triage(tmp_path)
    assert report.answer == ("failed", [(1, "exception")])
    assert ["error.json" in report["warnings"][0], "job.log.gz" in report["warnings"][1]] == [
        True,
        True,
    ]


def test_two_runs_in_one_directory(tmp_path):
    write(tmp_path / "a.log", summary(entry(1, -9)))
    write(tmp_path / "b.log", [line.replace("5001", "6001") for line in summary(entry(1, -9))])
    assert "several runs" in triage(tmp_path)["warnings"][0]


@pytest.mark.parametrize(
    "content, words",
    [
        (b"", "NCCL_DEBUG=INFO"),
        (b"loss 0.3\n", "no line of"),
        (bytes(range(9)) * 9, "is not text"),
        (None, "No such file"),
    ],
)
def test_nothing_usable_is_an_error(tmp_path, content, words):
    if content is not None:
        (tmp_path / "x.log").write_bytes(content)
    done = hbtrace("triage", tmp_path / "x.log", status=1)
    assert (done.stdout, "x.log" in done.stderr, words in done.stderr) == ("", True, True)


def test_usage():
    assert "needs a job's logs" in hbtrace("triage", status=2).stderr
