"""The targets of scripts/fuzz, on the same changed copies of each specimen in every run."""

import gzip
import json
import os
from pathlib import Path

import pytest
from fuzz.bundle import bundle
from harness import BUILD, HAS_SANITIZERS, ROOT, hbtrace, run
from planted_kineto import ALL_REDUCE, one_gpu_bubble
from specimens import SPECIMENS, put, zstd

ROUNDS = 40
DOCUMENT = json.dumps({"traceEvents": [{"né\n盘😀": [-1.5e-3, None, True]}, {"": '"\\'}, []]})
OPTION_VALUES = b"1.5GiB @00:01:02.345 20ms 0=144-167 2(x3),1 %h-%r.dat 2026-01-02T03:04:05"
LONE_SEEDS = {
    "json": [
        DOCUMENT.encode(),
        json.dumps(json.loads(DOCUMENT), ensure_ascii=False, indent=1).encode(),
        b'[{"a": "x"y", "b": N/A,, "c": "C:\\dir\\"}, {"d": }]',
        b"[" * 256 + b"]" * 256,
        gzip.compress(DOCUMENT.encode(), mtime=0),
        DOCUMENT.encode("utf-16"),
    ],
    "state": [b"0-3,8,4090-4095", b"00000001,ffff0000", *OPTION_VALUES.split()],
}


def fuzz(tmp_path, target, seeds, rounds=ROUNDS):
    """If it fails, the input that did it is left in tmp_path, as last-input."""
    directory = Path(os.environ.get("HBFUZZ_SEEDS", tmp_path)) / target
    paths = [put(directory / f"{tmp_path.name}-{n}", seed) for n, seed in enumerate(seeds)]
    if not HAS_SANITIZERS:
        pytest.skip("the fuzz targets are built only with the sanitizers")
    variables = {"HBFUZZ_TARGET": target, "HBFUZZ_LAST_INPUT": str(tmp_path / "last-input")}
    run(BUILD / "hbfuzz", rounds, *paths, env=os.environ | variables | {"TMPDIR": str(tmp_path)})


@pytest.mark.parametrize("name", SPECIMENS)
def test_specimen(tmp_path, name):
    directory = tmp_path / "in"
    directory.mkdir()
    SPECIMENS[name].write(directory)
    paths = sorted(path for path in directory.rglob("*") if path.is_file())
    files = {str(path.relative_to(directory)): path.read_bytes() for path in paths}
    # A saved report names its inputs, and must be the same wherever it was made.
    fuzz(tmp_path, SPECIMENS[name].target, [bundle(files).replace(bytes(directory), b"in")])


@pytest.mark.parametrize("target, rounds", [("json", 4 * ROUNDS), ("state", ROUNDS)])
def test_lone_seeds(tmp_path, target, rounds):
    fuzz(tmp_path, target, [*LONE_SEEDS[target], zstd(LONE_SEEDS[target][0])], rounds)


def test_collectives_that_start_together_are_no_endless_loop(tmp_path):
    profile = one_gpu_bubble()
    for _ in range(2):
        profile.kernel(7000, 7500, name=ALL_REDUCE, stream=20)
    report = json.loads(hbtrace("advise", "--json", profile.save(tmp_path), timeout=60).stdout)
    assert report["devices"][0]["free_ns"] == 5000_000


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/fuzz/faults/*/*")), ids=lambda path: path.name
)
def test_input_that_once_caused_a_fault(tmp_path, path):
    fuzz(tmp_path, path.parent.name, [path.read_bytes()], rounds=0)
