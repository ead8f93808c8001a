"""What hbtrace writes often lies among its inputs, and must not become one."""

import gzip
import json

import pytest
from harness import advise, hbtrace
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
