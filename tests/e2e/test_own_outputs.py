"""What hbtrace writes often lies among its inputs, and must not become one."""

import contextlib
import gzip
import json
import shutil
import sqlite3

import pytest
from harness import TRACES, advise, hbtrace
from planted import both_running, one_bubble
from planted_kineto import one_gpu_bubble as kineto_bubble
from planted_xprof import one_gpu_bubble


def ascend(directory):
    one_bubble().save(directory)
    both_running().save(directory / "trace.txt")


def kineto(directory):
    plain = kineto_bubble().save(directory)
    (directory / "run.json.gz").write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()


def xprof(directory):
    one_gpu_bubble().save(directory)


@pytest.mark.parametrize("plant", [ascend, kineto, xprof])
def test_outputs_in_an_input_directory_change_nothing(tmp_path, plant):
    plant(tmp_path)
    before = advise(tmp_path)
    assert len(before["devices"]) == 1
    names = ["run.json", "a.pt.trace.json", "trace_view.json", "msprof_1.json", "run.pftrace"]
    names += ["ftrace_data.db"] * (plant is ascend)
    (tmp_path / "report.json").write_text(json.dumps(before))
    for name in [*names, names[0]]:
        hbtrace("convert", tmp_path, "-o", tmp_path / name)
        assert advise(tmp_path) == before, name


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text,
        gzip.compress,
        lambda text: json.dumps(json.loads(text), indent=2, sort_keys=True).encode(),
    ],
)
def test_named_output_is_refused_with_the_reason(tmp_path, respell):
    ascend(tmp_path)
    output = tmp_path / "out.json"
    hbtrace("convert", tmp_path, "-o", output)
    output.write_bytes(respell(output.read_bytes()))
    assert "was written by 'hbtrace convert'" in hbtrace("advise", output, status=1).stderr


@pytest.mark.parametrize("name", ["profiler_info_4.json", "trace_view.json", "analysis.db"])
def test_no_file_of_a_profile_is_replaced(tmp_path, name):
    run = shutil.copytree(TRACES / "sq-task", tmp_path / "run")
    with contextlib.closing(sqlite3.connect(run / "analysis.db")) as database:
        database.execute("create table StepTraceTime (step)")
    (target,) = run.rglob(name)
    before = target.read_bytes()
    done = hbtrace("convert", run / "trace.dat", "-o", target, status=1)
    assert "did not write" in done.stderr and target.read_bytes() == before


@pytest.mark.parametrize("name", ["out.json", "out.db", "out.pftrace"])
def test_an_earlier_output_is_replaced(tmp_path, name):
    outputs = []
    for scenario in ("sq-task", "healthy"):
        hbtrace("convert", TRACES / scenario / "trace.dat", "-o", tmp_path / name)
        outputs.append((tmp_path / name).read_bytes())
    assert outputs[0] != outputs[1]
