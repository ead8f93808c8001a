"""The commands that advise gives, on hosts whose topology and masks are planted."""

import subprocess

import pytest
from harness import advise, hbtrace
from planted import ACL, MAIN, SQ, BinaryTrace, one_bubble

NR_CPUS = 12


def host(threads=(), **snapshot):
    """Two nodes of six CPUs. MAIN is on CPU 0 and ACL on 1; 2 and 3 share those cores."""
    siblings = {0: "0,2", 2: "0,2", 1: "1,3", 3: "1,3"}
    cpus = [{"cpu": n, "node": n // 6, "siblings": siblings.get(n, str(n))} for n in range(NR_CPUS)]
    trace = BinaryTrace(NR_CPUS, cpus=cpus, threads=list(threads), **snapshot)
    for cpu, task in enumerate([MAIN, ACL]):
        trace.run(0, cpu, task)
        trace.sleep(7000, cpu, task)
    return trace


def masks_after(tmp_path, trace, *profiles):
    """Runs every command in a shell whose taskset only prints. No two may disagree."""
    report = advise(trace.save(tmp_path / "t.dat"), *(each.save(tmp_path) for each in profiles))
    lines = [line for finding in report["findings"] for line in finding["commands"]]
    script = "\n".join(['taskset() { echo "$3 $2"; }', *lines])
    masks = {}
    for line in subprocess.check_output(["sh", "-c", script], text=True).splitlines():
        tid, cpulist = line.split()
        ranges = [[int(n) for n in part.split("-")] for part in cpulist.split(",")]
        cpus = {cpu for ends in ranges for cpu in range(ends[0], ends[-1] + 1)}
        assert masks.setdefault(int(tid), cpus) == cpus
    return masks


@pytest.mark.parametrize(
    "cpuset, expected", [("0-11", {4}), ("0-2,8", {8}), ("0-2", {2}), ("0-1,8-9", {8})]
)
def test_culprit_keeps_to_its_cpuset_the_node_and_free_cores(tmp_path, cpuset, expected):
    trace = host([{"tid": 900, "cpuset": cpuset}])
    trace.preempt(1000, 4800, 1, ACL, SQ)
    assert masks_after(tmp_path, trace, one_bubble()) == {101: {1}, 900: expected}


def test_wide_mask_loses_cpus_and_is_the_same_in_every_finding(tmp_path):
    trace = host([{"tid": 100, "cpus": "0-11"}, {"tid": 700, "cpuset": "0,10-11"}])
    trace.preempt(1000, 2000, 0, MAIN, SQ)
    trace.preempt(2100, 3000, 0, MAIN, ("kubelet", 700))
    trace.preempt(3100, 4000, 0, MAIN, ("kworker/0:1", 77))
    masks = masks_after(tmp_path, trace, one_bubble(enqueued=4880))
    assert masks.keys() == {100, 700, 900}
    # CPU 2 is the sibling of the kworker's, which the main thread has left to the others.
    assert masks[100] == set(range(1, NR_CPUS)) - masks[700] - masks[900] - {2}
    assert len(masks[100]) > NR_CPUS / 2


def test_main_threads_of_two_ranks_share_out_their_cpus(tmp_path):
    other = ("python3", 200)
    trace = host([{"tid": tid, "cpus": "0-11"} for tid in (100, 200)])
    trace.preempt(1000, 4000, 0, MAIN, other)
    ranks = [one_bubble(enqueued=4880), one_bubble(pid=200, acl=201, rank=5)]
    masks = masks_after(tmp_path, trace, *ranks)
    assert masks == {100: set(range(6)), 200: set(range(6, 12))}


def test_many_culprits_are_moved_by_one_line(tmp_path):
    trace = host()
    for n in range(12):
        trace.preempt(1000 + 300 * n, 1290 + 300 * n, 1, ACL, ("worker", 300 + n))
    masks = masks_after(tmp_path, trace, one_bubble())
    assert masks == {101: {1}, **{300 + n: set(range(4, NR_CPUS)) for n in range(12)}}


def test_recorder_is_not_given_a_fix(tmp_path):
    trace = host([{"tid": 51, "pid": 50}], recorder_pid=50)
    trace.preempt(1000, 4800, 1, ACL, ("hbtrace", 51))
    assert masks_after(tmp_path, trace, one_bubble()) == {}
    assert "That is the recorder" in hbtrace("advise", tmp_path).stdout


def test_recorder_is_named_without_a_profile_too(tmp_path):
    trace = host([{"tid": 51, "pid": 50}], recorder_pid=50)
    trace.preempt(1000, 4800, 1, ACL, ("hbtrace-drain", 51))
    assert "hbtrace itself" in hbtrace("advise", trace.save(tmp_path / "t.dat")).stdout


def test_idlest_rank_leads_even_if_only_another_has_a_fix(tmp_path):
    trace, busy = host(), one_bubble()
    busy.task(6000, 200_000)
    trace.preempt(1000, 4800, 1, ACL, SQ)
    masks_after(tmp_path, trace, busy, one_bubble(pid=200, acl=201, rank=5))
    lines = hbtrace("advise", tmp_path).stdout.splitlines()
    assert lines[0].startswith("Rank 5: Free 67.8%.") and lines[1].startswith("Rank 4: Free 2.0%.")
