"""Several tasks on a host share one recorder. Slurm is only its variables here: see test_slurm."""

import os
import re
import signal
import subprocess
import time

import pytest
from harness import HBTRACE, needs_tracefs
from recorder import (
    children_of,
    is_waiting,
    needs_host_ids,
    read_until,
    report,
    snapshot_of,
    wait_until,
)

pytestmark = needs_tracefs

# Says that it runs, waits for a line, and ends with that status in a process named after the task.
COMMAND = ["sh", "-c", 'echo $$; read s; exec "./task-$SLURM_LOCALID" -c "exit $s"']


@pytest.fixture
def start(tmp_path):
    """Starts task `local` of `count` on node n1, the third of a step."""
    started = []

    def start(local, count=2, arguments=("--", *COMMAND), step=0, output="trace-%h.dat", **more):
        if not (link := tmp_path / f"task-{local}").exists():
            link.symlink_to("/bin/sh")
        variables = {
            "SLURM_JOB_ID": os.getpid(),
            "SLURM_STEP_ID": step,
            "SLURM_STEP_TASKS_PER_NODE": f"7(x2),{count},5",
            "SLURM_NODEID": 2,
            "SLURMD_NODENAME": "n1",
            "SLURM_LOCALID": local,
            "SLURM_PROCID": 14 + local,
            **more,
        }
        pipe = subprocess.PIPE
        started.append(
            subprocess.Popen(
                [HBTRACE, "record", "--buffer-kb", "512", "-o", output, *arguments],
                env=os.environ | {name: str(value) for name, value in variables.items()},
                cwd=tmp_path,
                **{"stdin": pipe, "stdout": pipe, "stderr": pipe, "text": True},
            )
        )
        return started[-1]

    yield start
    for task in started:
        task.kill()
        task.stdin.close()
    for task in started:
        with task:
            assert "Sanitizer" not in task.stderr.read()


def running(*tasks):
    return [int(task.stdout.readline()) for task in tasks]


def end(task, status=0):
    task.stdin.write(f"{status}\n")
    task.stdin.flush()


def statuses(*tasks):
    return [task.wait(timeout=60) for task in tasks]


def stderr_of(*tasks):
    text = "".join(task.stderr.read() for task in tasks)
    assert "Sanitizer" not in text and "runtime error:" not in text, text
    return text


def ended_in(path):
    return set(map(int, re.findall(r"sched_process_exit: +comm=task-(\d)", report(path))))


@needs_host_ids
def test_one_recording_holds_every_task_from_birth_to_end(tmp_path, start):
    first = start(0, 3)
    time.sleep(0.1)
    tasks = [first, start(1, 3), start(2, 3)]
    pids = running(*tasks)
    end(first, 7)
    assert statuses(first) == [7], "a failure must reach the launcher at once"
    end(tasks[1])
    time.sleep(0.1)
    assert tasks[1].poll() is None and not list(tmp_path.glob("*.dat"))
    end(tasks[2])
    assert statuses(*tasks) == [7, 0, 0]

    [path] = tmp_path.glob("*.dat")
    assert path.name == "trace-n1.dat" and ended_in(path) == {0, 1, 2}
    assert set(pids) <= set(map(int, re.findall(r"task_newtask: +pid=(\d+)", report(path))))
    assert snapshot_of(path)["command_pid"] is None
    assert stderr_of(*tasks).count("hbtrace: recording") == 1


def test_the_last_task_waits_for_the_file_even_if_it_fails(tmp_path, start):
    tasks = [start(0), start(1)]
    running(*tasks)
    end(tasks[0], 3)
    statuses(tasks[0])
    end(tasks[1], 4)
    assert statuses(*tasks) == [3, 4] and ended_in(tmp_path / "trace-n1.dat") == {0, 1}


def test_killing_the_task_that_started_the_recorder(tmp_path, start):
    first = start(0, arguments=["--wait-for-tasks", "0", "--", *COMMAND])
    running(first)
    running(late := start(1))
    first.kill()
    statuses(first)
    end(late)
    assert statuses(late) == [0] and ended_in(tmp_path / "trace-n1.dat") == {1}


def test_cancelling_saves_the_file_though_the_commands_hang_on(tmp_path, start):
    deaf = ["--", "sh", "-c", "trap '' TERM; echo $$; read s"]
    tasks = [start(local, arguments=deaf) for local in (0, 1)]
    running(*tasks)
    for task in tasks:
        task.terminate()
    wait_until((tmp_path / "trace-n1.dat").exists)
    assert [task.poll() for task in tasks] == [None, None]


def test_a_killed_recorder_is_reported_and_the_commands_go_on(tmp_path, start):
    tasks = [start(0), start(1)]
    pids = running(*tasks)
    [recorder] = (children_of(tasks[0].pid) | children_of(tasks[1].pid)) - set(pids)
    os.kill(recorder, signal.SIGKILL)
    end(tasks[0], 0)
    end(tasks[1], 5)
    assert statuses(*tasks) == [1, 5] and not list(tmp_path.glob("*.dat"))
    assert "trace-n1.dat: was not written: the recorder on n1 was killed" in stderr_of(*tasks)


def test_a_warning_signal_reaches_the_command_and_stops_nothing(tmp_path, start):
    script = "trap 'echo warned' USR1; echo $$; read s || read s; exec ./task-$SLURM_LOCALID -c :"
    task = start(0, count=1, arguments=["--", "sh", "-c", script])
    [pid] = running(task)
    wait_until(lambda: is_waiting(pid))
    task.send_signal(signal.SIGUSR1)
    assert task.stdout.readline() == "warned\n"
    end(task)
    assert statuses(task) == [0] and ended_in(tmp_path / "trace-n1.dat") == {0}


@pytest.mark.parametrize("launcher", [{}, {"OMPI_COMM_WORLD_LOCAL_SIZE": 3}])
def test_a_duration_is_recorded_once(tmp_path, start, launcher):
    count = 1 if launcher else 3
    tasks = [start(local, count, ["-d", "0.05"], **launcher) for local in range(3)]
    assert statuses(*tasks) == [0, 0, 0] and (tmp_path / "trace-n1.dat").exists()
    assert stderr_of(*tasks).count("hbtrace: wrote") == 1


def test_unrelated_recorders_stay_apart(tmp_path, start):
    ours = [start(local, output="a.dat") for local in (0, 1)]
    theirs = [start(local, step=1, output="b.dat") for local in (2, 3)]
    running(*ours, *theirs)
    for tasks in (ours, theirs):
        for task in tasks:
            end(task)
        assert statuses(*tasks) == [0, 0]
    assert ended_in(tmp_path / "a.dat") == {0, 1} and ended_in(tmp_path / "b.dat") >= {2, 3}


def test_a_name_with_the_rank_gives_each_task_a_recorder(tmp_path, start):
    tasks = [start(local, arguments=["-d", "0.01"], output="%r.dat") for local in (0, 1)]
    assert statuses(*tasks) == [0, 0]
    assert sorted(path.name for path in tmp_path.glob("*.dat")) == ["14.dat", "15.dat"]


def test_tasks_that_ask_a_flight_recorder_at_once_get_one_file(tmp_path, start):
    tasks = [start(local, 3, ["--last", "60", "--", *COMMAND]) for local in range(3)]
    pids = running(*tasks)
    [recorder] = set().union(*(children_of(task.pid) for task in tasks)) - set(pids)
    # Held, so that it finds all three requests waiting however slow this machine is.
    os.kill(recorder, signal.SIGSTOP)
    for task in tasks:
        task.send_signal(signal.SIGUSR1)
    end(tasks[0], 3)
    end(tasks[1], 4)
    wait_until(lambda: all(is_waiting(task.pid) for task in tasks))
    os.kill(recorder, signal.SIGCONT)
    wait_until((tmp_path / "trace-n1.1.dat").exists)
    end(tasks[2])
    assert statuses(*tasks) == [3, 4, 0], "SIGUSR1 would have killed the commands"
    assert sorted(path.name for path in tmp_path.glob("*.dat")) == [
        "trace-n1.1.dat",
        "trace-n1.dat",
    ]
    assert 2 in ended_in(tmp_path / "trace-n1.dat") - ended_in(tmp_path / "trace-n1.1.dat")


def test_a_task_that_never_comes(tmp_path, start):
    arguments = ["--wait-for-tasks", "0.05", "--", "true"]
    task = start(0, 2, arguments, output="t.dat", SLURM_STEP_NUM_NODES=4, SLURM_PROCID=0)
    read_until(task.stderr, "put %h in the name")
    read_until(task.stderr, "only 1 of the 2 tasks on n1")
    assert statuses(task) == [0] and (tmp_path / "t.dat").exists()


def test_no_command_runs_if_the_recorder_cannot_start(start):
    tasks = [start(local, output="nowhere/%h.dat") for local in (0, 1)]
    assert statuses(*tasks) == [1, 1] and [task.stdout.read() for task in tasks] == ["", ""]
    assert stderr_of(*tasks).count("nowhere/n1.dat: cannot write") == 1


def test_a_missing_command_leaves_an_older_file(tmp_path, start):
    (tmp_path / "trace-n1.dat").write_text("older")
    tasks = [start(local, arguments=["--", "./absent"]) for local in (0, 1)]
    assert statuses(*tasks) == [127, 127] and (tmp_path / "trace-n1.dat").read_text() == "older"
