"""The build under test, for aarch64, says byte for byte what this machine's own build says."""

import pytest
from harness import HBTRACE, ROOT, SAMPLES, TRACES, run

NATIVE = ROOT / "build" / "hbtrace"
RECORDINGS = sorted(path for path in TRACES.iterdir() if path.is_dir())
PROFILES = sorted(
    path for kind in ("ascend", "kineto", "xprof") for path in SAMPLES.glob(f"{kind}/*")
)
CASES = [
    *(["advise", "--json", path] for path in RECORDINGS + PROFILES if path.suffix != ".md"),
    *(["stats", "--json", path] for path in TRACES.glob("*/trace.*")),
    ["advise", "--lang", "zh", TRACES / "sq-task"],
    ["compare", "--json", TRACES / "sq-task", TRACES / "healthy"],
    ["collectives", "--json", TRACES / "ranks"],
    ["triage", "--json", ROOT / "tests" / "logs" / "torchrun-sigkill"],
]


def test_the_builds_differ():
    assert "qemu-aarch64" in HBTRACE.read_text()


@pytest.mark.parametrize("words", sorted(CASES, key=str), ids=lambda words: str(words[-1])[-40:])
def test_same_answer(words):
    ours, theirs = (run(program, *words, status=None) for program in (HBTRACE, NATIVE))
    assert (ours.returncode, ours.stderr) == (theirs.returncode, theirs.stderr)
    assert ours.stdout == theirs.stdout
