"""Inputs from several hosts: which profile goes with which trace, and names with %h and %r."""

import os
import shutil

import pytest
from harness import BUILD, advise, hbtrace, run
from planted import T0_NS, BinaryTrace, Trace, both_running, one_bubble
from planted_kineto import CLOCK_PAIRS, KinetoProfile, dumps
from planted_threads import bursts, plant_ops, plant_runs

RANK_VARIABLES = ["SLURM_PROCID", "RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK"]


def environment(**variables):
    kept = {key: value for key, value in os.environ.items() if key not in RANK_VARIABLES}
    return kept | variables


def save_trace(path, host, seed, **snapshot):
    """On every host the job's thread is 100, and runs at times that follow from the seed."""
    trace = BinaryTrace(1, host_name=host, **{"clock_pairs": CLOCK_PAIRS, **snapshot})
    plant_runs(trace, 0, 100, bursts(seed))
    path.parent.mkdir(parents=True, exist_ok=True)
    return trace.save(path)


def save_profile(parent, host, rank, seed):
    profile = KinetoProfile(rank=rank)
    plant_ops(profile, 100, 100, bursts(seed))
    profile.kernel(1000 + rank, 2000)
    if host:
        return profile.save(parent, host)
    parent.mkdir(parents=True, exist_ok=True)
    (parent / f"rank{rank}.json").write_text(dumps(profile.document()))


def hosts_of(*inputs, own_host=None, status=0):
    """Returns {host: (the trace's file or None, ranks)}, and stderr."""
    variables = {"OWN_HOST": own_host} if own_host else {}
    done = run(BUILD / "list-hosts", *inputs, env=environment(**variables), status=status)
    rows = [line.split("\t") for line in done.stdout.splitlines()]
    return {
        name: (None if trace == "-" else os.path.basename(trace), [int(rank) for rank in ranks])
        for name, trace, *ranks in rows
    }, done.stderr


def save_run(parent, profile_hosts, seeds=(1, 2)):
    for rank, (host, seed) in enumerate(zip(profile_hosts, seeds, strict=True)):
        save_trace(parent / f"trace-n{rank}.dat", f"n{rank}", seed)
        save_profile(parent / "profiles", host, rank, seed)


BOTH = {"n0": ("trace-n0.dat", [0]), "n1": ("trace-n1.dat", [1])}


@pytest.mark.parametrize("names", [("n0", "n1"), ("n0.cluster", "n1.cluster")])
def test_names_decide_even_if_the_threads_are_alike(tmp_path, names):
    save_run(tmp_path, names, seeds=(1, 1))
    found, stderr = hosts_of(tmp_path)
    assert found == BOTH and "container" not in stderr


@pytest.mark.parametrize("names", [(None, None), ("pod-a", "pod-b"), ("pod", "pod"), ("n0", None)])
def test_threads_decide_where_names_do_not(tmp_path, names):
    save_run(tmp_path, names)
    assert hosts_of(tmp_path)[0] == BOTH


def test_a_profile_that_fits_two_traces_gets_neither(tmp_path):
    save_run(tmp_path, (None, None), seeds=(1, 1))
    found, stderr = hosts_of(tmp_path)
    assert found == {"n0": ("trace-n0.dat", []), "n1": ("trace-n1.dat", []), "-": (None, [0, 1])}
    assert "rank0.json: fits the traces of several hosts" in stderr


def test_the_recorded_rank_tells_alike_threads_apart(tmp_path):
    for rank in (0, 1):
        settings = [{"pid": 100, "ns_pid": 100, "name": "RANK", "value": str(rank)}]
        save_trace(tmp_path / f"trace-n{rank}.dat", f"n{rank}", 1, settings=settings)
        save_profile(tmp_path, None, rank, 1)
    assert hosts_of(tmp_path)[0] == BOTH


def test_a_directory_for_each_host(tmp_path):
    for rank in (0, 1):
        save_trace(tmp_path / f"d{rank}/trace-n{rank}.dat", f"n{rank}", 1)
        save_profile(tmp_path / f"d{rank}/profiles", "pod", rank, 1)
    assert hosts_of(tmp_path)[0] == hosts_of(tmp_path / "d1", tmp_path / "d0")[0] == BOTH


def test_text_traces_are_named_after_their_directories(tmp_path):
    for rank in (0, 1):
        (tmp_path / f"d{rank}").mkdir()
        both_running().save(tmp_path / f"d{rank}/trace.txt")
        one_bubble(rank=rank).save(tmp_path / f"d{rank}")
    found, _ = hosts_of(tmp_path / "d0", tmp_path / "d1")
    assert found == {"d0": ("trace.txt", [0]), "d1": ("trace.txt", [1])}


def test_two_runs_of_one_host_are_not_two_hosts(tmp_path):
    traces = [save_trace(tmp_path / name / "trace.dat", "n0", 1) for name in ("before", "after")]
    save_profile(tmp_path / "before", "n0", 0, 1)
    hosts, stderr = hosts_of(tmp_path)
    assert hosts == {"-": (None, [0])} and "name just one. Going on without a trace" in stderr
    assert "of one host; name just one" in hosts_of(*traces, status=1)[1]


def test_two_kernels_called_localhost(tmp_path):
    pairs = [CLOCK_PAIRS[0], {key: value + 10**9 for key, value in CLOCK_PAIRS[0].items()}]
    for rank in (0, 1):
        path = tmp_path / f"n{rank}.dat"
        save_trace(path, "localhost", rank, boot_id=f"boot {rank}", clock_pairs=pairs)
        save_profile(tmp_path, "localhost", rank, rank)
    assert hosts_of(tmp_path)[0] == {"n0": ("n0.dat", [0]), "n1": ("n1.dat", [1])}


def test_a_host_with_no_trace_has_a_job_of_its_own(tmp_path):
    save_run(tmp_path, ("n0", "n1"))
    save_profile(tmp_path, "n2", 2, 1)
    found, stderr = hosts_of(tmp_path)
    assert found == BOTH | {"n2": (None, [2])} and "no trace is of host 'n2'" in stderr


@pytest.mark.parametrize("fault", ["cut", "late"])
def test_a_useless_trace_costs_only_itself(tmp_path, fault):
    save_run(tmp_path, ("n0", "n1"))
    path = tmp_path / "trace-n1.dat"
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:100])
    else:
        pair = {**CLOCK_PAIRS[0], "raw_ns": T0_NS - 60 * 10**9}
        save_trace(path, "n1", 2, clock_pairs=[pair])
    found, stderr = hosts_of(tmp_path)
    assert found == BOTH | {"n1": (None, [1])} and str(path) in stderr


@pytest.mark.parametrize("names", [("n0", "n1"), ("pod-a", "pod-b"), (None, None)])
def test_keeping_the_profiles_of_the_one_trace(tmp_path, names):
    save_run(tmp_path, names)
    inputs = tmp_path / "trace-n1.dat", tmp_path / "profiles"
    found, stderr = hosts_of(*inputs, own_host="login")
    assert found == {"n1": BOTH["n1"]} and ("left out" in stderr) == (names[0] != "n0")
    assert hosts_of(*inputs)[0] == {"n1": ("trace-n1.dat", [0, 1])}
    assert hosts_of(tmp_path, own_host="n0")[0] == {"n0": BOTH["n0"]}


def test_keeping_this_host_with_no_trace(tmp_path):
    save_run(tmp_path, ("n0", "n1"))
    profiles = tmp_path / "profiles"
    assert hosts_of(profiles, own_host="n1")[0] == {"n1": (None, [1])}
    assert "none is this one, 'login'" in hosts_of(profiles, own_host="login", status=1)[1]
    assert hosts_of(*profiles.glob("n0*"), own_host="login")[0] == {"n0": (None, [0])}


def test_a_trace_that_no_profile_belongs_to(tmp_path):
    save_run(tmp_path, ("n0", "n1"))
    inputs = save_trace(tmp_path / "n7.dat", "n7", 7), tmp_path / "profiles"
    assert "none of the 2 profiles is of its host" in hosts_of(*inputs, own_host="n7", status=1)[1]


def summaries_by_tasks(tmp_path, name, *inputs, status=0):
    """Runs advise as two tasks on each of n0 and n1. Returns each file's hosts and ranks."""
    (tmp_path / "sums").mkdir()
    said = ""
    for rank in range(4):
        place = {"SLURMD_NODENAME": f"n{rank // 2}", "SLURM_LOCALID": str(rank % 2)}
        variables = environment(SLURM_PROCID=str(rank), **place)
        words = "advise", "--summary", f"sums/{name}", *inputs
        done = hbtrace(*words, env=variables, cwd=tmp_path, status=status)
        said += done.stdout + done.stderr
    files = sorted((tmp_path / "sums").iterdir())
    assert said.count("Wrote") == len(files)
    return {
        path.stem: [(device["host"], device["rank"]) for device in advise(path)["devices"]]
        for path in files
    }, said


@pytest.mark.parametrize("inputs", [("trace-%h.dat", "profiles"), ("profiles",), (".",)])
@pytest.mark.parametrize("name", ["%h", "%r"])
def test_tasks_summarise_only_what_is_theirs(tmp_path, name, inputs):
    expected = {}
    for rank in range(4):
        host = f"n{rank // 2}"
        save_trace(tmp_path / f"trace-{host}.dat", host, rank // 2)
        save_profile(tmp_path / "profiles", host, rank, rank // 2)
        expected.setdefault(host if name == "%h" else str(rank), []).append((host, rank))
    assert summaries_by_tasks(tmp_path, f"{name}.json", *inputs)[0] == expected


def test_a_rank_finds_its_profile_under_any_host_name(tmp_path):
    for rank in range(4):
        save_profile(tmp_path / "profiles", f"pod{rank}", rank, rank)
    found, _ = summaries_by_tasks(tmp_path, "%r.json", "profiles")
    assert found == {str(rank): [(f"pod{rank}", rank)] for rank in range(4)}


def test_a_rank_with_no_profile(tmp_path):
    save_profile(tmp_path / "profiles", "n0", 9, 1)
    found, said = summaries_by_tasks(tmp_path, "%r.json", "profiles", status=1)
    assert found == {} and "says that it is rank 3; put %h in place of %r" in said


def small_trace(path):
    trace = Trace(1)
    plant_runs(trace, 0, 100, [(0, 10)])
    return trace.save(path)


@pytest.mark.parametrize("first", range(len(RANK_VARIABLES)))
def test_patterns_in_names(tmp_path, first):
    ranks = {name: str(10 + i) for i, name in enumerate(RANK_VARIABLES) if i >= first}
    small_trace(tmp_path / "n3.txt")
    variables = environment(SLURMD_NODENAME="n3", **ranks)
    hbtrace("convert", "%h.txt", "-o", "%h-%r-%%h-5%.json", env=variables, cwd=tmp_path)
    assert (tmp_path / f"n3-{10 + first}-%h-5%.json").exists()


def test_an_input_that_has_the_literal_name_wins(tmp_path):
    shutil.copy(small_trace(tmp_path / "%h%r.txt"), tmp_path / "copy")
    variables = environment(SLURMD_NODENAME="")
    hbtrace("convert", "%h%r.txt", "-o", "%h.json", env=variables, cwd=tmp_path)
    assert (tmp_path / f"{os.uname().nodename}.json").exists()


@pytest.mark.parametrize(
    "words", [("record", "-o", "%r.dat"), ("convert", "x", "-o", "%r.json"), ("advise", "%r")]
)
def test_a_rank_is_never_made_up(tmp_path, words):
    done = hbtrace(*words, env=environment(RANK="x"), cwd=tmp_path, status=2)
    assert "%r needs a rank" in done.stderr and not list(tmp_path.iterdir())
