"""record, advise --summary and the sbatch example on a real Slurm: see scripts/slurm-cluster.

The nodes share one kernel, so each one's trace also holds the others' threads.
"""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import HBTRACE, LAB, ROOT, hbtrace, needs_tracefs, run
from recorder import report, snapshot_of

pytestmark = needs_tracefs

EXAMPLE = ROOT / "examples/hbtrace.sbatch"
PRELUDE = """
await() {
    for _ in $(seq 600); do eval "$1" 2>/dev/null && return; sleep 0.1; done
    echo "never: $1"; exit 1
}
# Quicker than sbatch --wait, which looks after 2 s and then after 10.
job_ends_with() {
    await '[ -z "$(squeue -h)" ]'
    scontrol --oneliner show job | grep -q "JobName=hbtrace.sbatch .* ExitCode=$1:0"
}
for i in 0 1 2 3 4 5; do ln -s /bin/sh task-$i; done
"""
# A rank of the lab. Rank 1 is slowed by a real-time thread, and has a CPU to itself.
LAB_RANK = """#!/bin/sh
case $SLURM_PROCID in
1) options="--cpus $FAULTY_CPU,$FAULTY_CPU --scenario sq-task,strength=3" ;;
*) options="--cpus $HEALTHY_CPU,$HEALTHY_CPU --scenario healthy" ;;
esac
./hblab --ranks $SLURM_NTASKS --rank $SLURM_PROCID --job job.tmp --steps 16 --ops 8 \\
    --device-load 50 $options --out "$PROFILE_DIR/$SLURM_PROCID" || exit
echo $SLURMD_NODENAME >ran-$SLURM_PROCID
[ "$SLURMD_NODENAME" != "$DOOMED" ] || sleep 60
"""


@pytest.fixture
def place():
    """A directory that any user can reach, with the programs in it."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        for program in (HBTRACE, LAB, EXAMPLE):
            shutil.copy(program, name)
        (Path(name) / "rank").write_text(LAB_RANK)
        (Path(name) / "rank").chmod(0o755)
        yield Path(name)


def on_cluster(place, script, nr_nodes=2):
    cpus = sorted(os.sched_getaffinity(0))
    variables = {"HBTRACE": "./hbtrace", "HEALTHY_CPU": str(cpus[0]), "FAULTY_CPU": str(cpus[-1])}
    command = [ROOT / "scripts/slurm-cluster", "-n", nr_nodes, "bash", "-ec", PRELUDE + script]
    done = run(*command, status=None, cwd=place, env=os.environ | variables)
    if done.returncode == 77:
        pytest.skip(done.stderr.strip())
    logs = "".join(path.read_text() for path in place.glob("*.out"))
    assert done.returncode == 0, done.stdout + done.stderr + logs
    return done


def ended_in(path):
    return set(map(int, re.findall(r"sched_process_exit: +comm=task-(\d)", report(path))))


def verdict(*inputs):
    done = hbtrace("advise", "--json", *inputs)
    document = json.loads(done.stdout)
    hosts = {device["rank"]: device["host"] for device in document["devices"]}
    return document, hosts, done.stderr


def test_one_recorder_a_host(place):
    """Task 0 fails at once, task 1 is killed with its hbtrace, and the others outlast them."""
    done = on_cluster(
        place,
        """
        cat >job <<'END'
echo $SLURM_PROCID >>$SLURMD_NODENAME.tasks
case $SLURM_PROCID in
0) exec ./task-0 -c 'exit 3' ;;
1) kill -KILL $PPID; exec ./task-1 -c : ;;
*) sleep 0.5; exec ./task-$SLURM_PROCID -c : ;;
esac
END
        srun -N2 -n6 --ntasks-per-node=3 ./hbtrace record -o trace-%h.dat -- sh job || true
        srun -N2 -n5 ./hbtrace record -o timed-%h.dat -d 0.2
        """,
    )
    assert "task 0: Exited with exit code 3" in done.stderr and "task 1: Killed" in done.stderr
    assert sorted(re.findall(r"hbtrace: wrote (\S+):", done.stderr)) == [
        f"{kind}-node{i}.dat" for kind in ("timed", "trace") for i in (1, 2)
    ]
    for host in ("node1", "node2"):
        tasks = set(map(int, (place / f"{host}.tasks").read_text().split()))
        assert len(tasks) == 3 and ended_in(place / f"trace-{host}.dat") >= tasks
        assert snapshot_of(place / f"trace-{host}.dat")["host_name"] == host


# Only inside the nodes' mount namespaces, and only for this copy of hbtrace.
AS_USER = """
echo "nobody ALL=(root) NOPASSWD:SETENV: $PWD/hbtrace" >sudoers
srun -N2 sh -c 'mount -t tmpfs -o mode=755 none /etc/sudoers.d && cp sudoers /etc/sudoers.d'
"""


@pytest.mark.parametrize("sudo", ["", "sudo -E"])
def test_scancel_saves_every_recording_and_signals_each_task_once(place, sudo):
    on_cluster(
        place,
        f"""
        cat >job <<'END'
import os, signal, sys
task = os.environ["SLURM_PROCID"]
signals = {{signal.SIGUSR1, signal.SIGTERM}}
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
with open(f"signals-{{task}}", "w", buffering=1) as log:
    while info := signal.sigtimedwait(signals, 1 if log.tell() > 8 else 60):
        print(signal.Signals(info.si_signo).name, file=log)
END
        id=$(sbatch --parsable -N2 -n4 --ntasks-per-node=2 \\
            --wrap "srun {sudo} ./hbtrace record -o trace-%h.dat -- python3 job")
        await '[ $(ls signals-* | wc -l) = 4 ]'
        scancel --signal=USR1 $id
        await '[ $(cat signals-* | wc -l) -ge 4 ]'
        sleep 0.3
        test -z "$(ls *.dat)"
        scancel $id
        await '[ -z "$(squeue -h)" ]'
        """,
    )
    assert [path.read_text() for path in place.glob("signals-*")] == ["SIGUSR1\nSIGTERM\n"] * 4
    for host in ("node1", "node2"):
        assert "sched_switch" in report(place / f"trace-{host}.dat")


def summaries_in(place):
    return sorted((place / "run/summaries").iterdir())


def test_the_example_finds_the_slow_rank(place):
    on_cluster(place, "RUN_DIR=$PWD/run sbatch -N2 -n3 hbtrace.sbatch ./rank; job_ends_with 0")
    assert [path.name for path in summaries_in(place)] == ["node1.json", "node2.json"]
    merged, hosts, _ = verdict(place / "run/summaries")
    assert hosts == {rank: (place / f"ran-{rank}").read_text().strip() for rank in range(3)}
    assert merged["slow_ranks"][0] == 1
    assert (
        merged["slow_ranks"]
        == verdict(place / "run/traces", place / "run/profiles")[0]["slow_ranks"]
    )
    assert "dev14_sq_task" in (place / "run/report.txt").read_text()

    # The nodes share one clock, so any shift is error.
    stderr = hbtrace("convert", place / "run", "-o", place / "job.pftrace").stderr
    assert re.search(r"node2: within \S+ [nu]s of node1.* clock was (\S+ ns|\d\.\d+ us) ", stderr)


def test_the_example_as_a_user_who_has_sudo(place):
    submit = "setpriv --reuid=nobody --regid=nogroup --clear-groups sbatch -N2 -n4"
    job = "sh -c 'id -un >user-$SLURM_PROCID; exit 9'"
    on_cluster(
        place,
        f"""{AS_USER}
        RUN_DIR=$PWD/run {submit} --ntasks-per-node=2 hbtrace.sbatch {job}
        job_ends_with 9
        """,
    )
    assert [path.read_text() for path in place.glob("user-*")] == ["nobody\n"] * 4
    assert [path.owner() for path in (place / "run/traces").iterdir()] == ["nobody"] * 2


def test_a_dead_host_and_a_damaged_summary_cost_only_themselves(place):
    on_cluster(
        place,
        """
        DOOMED=node3 RUN_DIR=$PWD/run sbatch -N4 -n4 hbtrace.sbatch ./rank
        await '[ $(ls ran-* | wc -l) = 4 ]'
        kill -KILL $(cat $SLURM_CLUSTER_DIR/node3.host)
        await '[ -z "$(squeue -h)" ]'
        """,
        nr_nodes=4,
    )
    assert "node3 wrote no summary" in (place / "slurm-1.out").read_text()
    assert [path.stem for path in summaries_in(place)] == ["node1", "node2", "node4"]
    assert verdict(*summaries_in(place))[1] == {0: "node1", 1: "node2", 3: "node4"}
    assert re.search(r"[Rr]ank 2\b", (place / "slurm-1.out").read_text())

    damaged = summaries_in(place)[-1]
    damaged.write_bytes(damaged.read_bytes()[:500])
    _, hosts, stderr = verdict(place / "run/summaries")
    assert hosts == {0: "node1", 1: "node2"} and str(damaged) in stderr
