"""No command writes over a file that it reads, by whatever name it is given."""

import os
import shutil

import pytest
from harness import TRACES, hbtrace

WRITERS = {
    "convert": ["convert", "--format", "perfetto", "-o"],
    "plan": ["advise", "--plan"],
    "summary": ["advise", "--summary"],
    "page": ["advise", "--html"],
}
every_writer = pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)


@pytest.fixture
def run(tmp_path):
    directory = shutil.copytree(TRACES / "sq-task", tmp_path / "run")
    (directory / "pid_mapping.json").write_text('{"1": {"name": "init", "NSpid": ""}}')
    return directory


def assert_refused(writer, output, *inputs, **options):
    before = output.read_bytes()
    done = hbtrace(*writer, output, *inputs, status=1, **options)
    assert f"{output}: is also an input; give {writer[-1]} another name" in done.stderr
    assert output.read_bytes() == before and done.stdout == ""


@every_writer
def test_a_named_input_by_any_name(run, tmp_path, writer):
    trace = run / "trace.dat"
    (link := tmp_path / "link").symlink_to(trace)
    os.link(trace, second_name := tmp_path / "second-name")
    for output, source in [(trace, trace), (trace, link), (link, trace), (second_name, trace)]:
        assert_refused(writer, output, source)
    with open(trace) as stdin:
        assert_refused(writer, trace, "-", stdin=stdin)
    mapping = (run / "pid_mapping.json").rename(tmp_path / "ids")
    assert_refused(writer, mapping, trace, "--pid_mapping", mapping)


@every_writer
@pytest.mark.parametrize(
    "name", ["trace.dat", "pid_mapping.json", "trace_view.json", "profiler_info_4.json"]
)
def test_a_file_that_is_found_in_a_directory(run, tmp_path, writer, name):
    (found,) = run.rglob(name)
    os.link(found, output := tmp_path / "output")
    assert_refused(writer, output, run)


def test_each_input_of_compare(run, tmp_path):
    (saved := tmp_path / "saved.json").write_text(hbtrace("advise", "--json", run).stdout)
    hbtrace("advise", run, "--plan", plan := tmp_path / "plan.json")
    for output in (saved, run / "trace.dat", plan):
        assert_refused(["compare", "--html"], output, saved, run, "--plan", plan)


def test_a_summary_among_summaries(run, tmp_path):
    (summaries := tmp_path / "summaries").mkdir()
    hbtrace("advise", run, "--summary", summaries / "host.json")
    assert_refused(WRITERS["summary"], summaries / "host.json", summaries)


@every_writer
def test_an_earlier_output_in_an_input_directory_is_no_input(run, writer):
    inodes = set()
    for _ in range(2):
        hbtrace(*writer, run / "output", run)
        inodes.add((run / "output").stat().st_ino)
    assert len(inodes) == 2


def test_two_outputs_cannot_share_a_name(run):
    done = hbtrace("advise", ".", "--plan", "x", "--summary", run / "x", cwd=run, status=1)
    assert "is also the output of --plan" in done.stderr and not (run / "x").exists()
