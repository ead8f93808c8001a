"""hbtrace record on the running kernel. trace-cmd and Python's json are the independent readers."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import (
    HBTRACE,
    hbtrace,
    needs_trace_cmd,
    needs_tracefs,
    run,
)
from recorder import (
    HAS_HOST_IDS,
    LAST_CPU,
    MOUNT_TRACEFS,
    PING_PONG,
    TRACEFS,
    assert_whole,
    in_private_mounts,
    instance_file,
    instances_of,
    needs_host_ids,
    read_until,
    recorder_of,
    recording,
    report,
    snapshot_of,
)

NOBODY = 65534
NR_SLEEPS = 40
KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
IN_CONTAINER = not HAS_HOST_IDS or any(map(os.path.exists, ["/.dockerenv", "/run/.containerenv"]))

JOB = f"""
import ctypes, json, os, resource, threading, time

def rename(name):
    ctypes.CDLL(None).prctl(15, name)

def sleeper():
    rename(b"planted sleeper")
    os.sched_setaffinity(0, [{LAST_CPU}])
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    os.setpriority(os.PRIO_PROCESS, 0, 19)
    truth["tid"] = threading.get_native_id()
    truth["slept_from_ns"], switches = time_and_switches()
    # A sleep that is preempted until its time is up is no switch.
    while voluntary_switches() < switches + {NR_SLEEPS}:
        time.sleep(0.02)
    truth["slept_to_ns"], later_switches = time_and_switches()
    truth["nr_sleeps"] = later_switches - switches

def time_and_switches():
    while True:
        switches, now_ns = voluntary_switches(), time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
        if switches == voluntary_switches():
            return now_ns, switches

def voluntary_switches():
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw

truth = {{"pid": os.getpid(), "parent": os.getppid()}}
thread = threading.Thread(target=sleeper)
thread.start()
thread.join()
rename(b"odd\\n\\x1b[0m) name")
time.sleep(0.1)
truth["realtime_ns"] = time.time_ns()
print(json.dumps(truth))
"""

# Each thread prints its ids: its own, and the host's from a /proc of the host's, in argv[1].
CONTAINED_JOB = """
import os, sys, threading, time
def introduce():
    ids = os.readlink(sys.argv[1] + "/thread-self").split("/")
    os.write(1, f"{threading.get_native_id()} {os.getpid()} {ids[2]} {ids[0]}\\n".encode())
    time.sleep(0.3)
for _ in range(5):
    threading.Thread(target=introduce).start()
introduce()
"""

INTERRUPT_AND_EXEC = """
import os, signal, sys
os.kill(os.getpid(), signal.SIGINT)
os.execv(sys.argv[1], sys.argv[1:])
"""


def record_in_chroot(root, mount_sys):
    """Prints hbtrace's status, and fails if the mounts outside the chroot have changed."""
    for library in re.findall(r"(/\S+) \(0x", run("ldd", HBTRACE).stdout):
        copy = root / library.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)
    shutil.copy(HBTRACE, root)
    script = f"""
        mkdir proc sys; mount -t proc proc proc; {mount_sys}
        mount --make-rshared /
        before=$(cat /proc/self/mountinfo)
        status=0; chroot . /hbtrace record -d 0.05 || status=$?; echo $status
        test "$before" = "$(cat /proc/self/mountinfo)"
    """
    return in_private_mounts(script, cwd=root)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "trace.dat"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """One recording of JOB: the file, what JOB said about itself, and our messages."""
    directory = tmp_path_factory.mktemp("job")
    environment = os.environ | {
        "TASK_QUEUE_ENABLE": "2",
        "HF_TOKEN": "secret-in-environment",
        "SUDO_UID": str(NOBODY),
        "SUDO_GID": str(NOBODY),
    }
    command = [sys.executable, "-c", JOB, "secret-in-arguments"]
    done = hbtrace("record", "--", *command, cwd=directory, env=environment)
    return directory / "trace.dat", json.loads(done.stdout), done.stderr


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        (["-d", "0"], "-d takes seconds"),
        (["-d", "30ms"], "not '30ms'"),
        (["-d"], "-d needs a value"),
        (["--cpu", "3-1"], "--cpu takes a list"),
        (["--cpu", ""], "--cpu takes a list"),
        (["--buffer-kb", "-4"], "--buffer-kb takes"),
        (["--bf_size", "0"], "--bf_size takes"),
        (["--futex", "2"], "--futex takes 0, 1 or nothing"),
        (["--record_time", "long"], "--record_time takes seconds"),
        (["--backend", "perf"], "auto, trace-cmd or debugfs"),
        (["--sched", "0", "--irq", "0"], "nothing to record"),
        (["--sched", "0", "--stacks"], "--stacks needs"),
        (["--last", "0"], "--last takes seconds"),
        (["--keep", "3"], "--keep counts the files of --last"),
        (["--max-size", "5X"], "--max-size takes a size"),
        (["--max-size", "99999999T"], "--max-size takes a size"),
        (["--frequency"], "unknown option --frequency"),
        (["out.dat"], "a file goes after -o"),
        (["--"], "no command"),
        (["-d", "\x1b[2J"], "\\x1b[2J"),
        (["-o", "-"], "cannot go to stdout"),
        (["--NSpid", "-o", "./pid_mapping.json"], "give -o another name"),
    ],
)
def test_wrong_usage(arguments, complaint, tmp_path):
    done = hbtrace("record", *arguments, status=2, cwd=tmp_path)
    assert complaint in done.stderr and "hbtrace record --help" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_help_has_an_example():
    assert "sudo hbtrace record -d 30" in hbtrace("record", "--help").stdout


@needs_tracefs
class TestContents:
    def test_the_file_is_whole_private_and_the_sudo_users(self, job):
        path, _, messages = job
        assert_whole(path)
        assert (path.stat().st_uid, path.stat().st_mode & 0o777) == (NOBODY, 0o600)
        assert messages.endswith("none lost\nNext: hbtrace advise trace.dat PROFILE_DIR\n")

    @needs_trace_cmd
    @needs_host_ids
    def test_trace_cmd_finds_every_sleep_on_the_raw_clock(self, job):
        path, truth, _ = job
        switch = rf"(\d+)\.(\d{{9}}): sched_switch: .* prev_pid={truth['tid']} .*prev_state=[SD]"
        times_ns = [int(s + ns) for s, ns in re.findall(switch, report(path, "-N", "-t"))]
        inside = [ns for ns in times_ns if truth["slept_from_ns"] < ns < truth["slept_to_ns"]]
        assert len(inside) == truth["nr_sleeps"] >= NR_SLEEPS

    @needs_trace_cmd
    @needs_host_ids
    def test_trace_cmd_finds_names_and_options(self, job):
        path, truth, messages = job
        text = report(path)
        assert f"planted sleeper-{truth['tid']} " in text
        assert not re.search(r"workqueue_execute_start: .* function 0x", text)
        assert "sched_wakeup:" not in text and "sched_process_exec" not in text
        nr_events = len(re.findall(r"\[\d{3,}\].* \d+\.\d{6}: \w+:", text))
        assert f" {nr_events} events" in messages
        assert os.uname().release in report(path, "--uname")
        assert "overrun: 0" in report(path, "--stat")

    @needs_host_ids
    def test_a_thread_born_and_gone_is_described(self, job):
        path, truth, _ = job
        snapshot = snapshot_of(path)
        [thread] = [row for row in snapshot["threads"] if row["tid"] == truth["tid"]]
        expected = {
            "name": "planted sleeper",
            "pid": truth["pid"],
            "parent_pid": truth["parent"],
            "ns_tid": truth["tid"],
            "pid_namespace": os.stat("/proc/self/ns/pid").st_ino,
            "cpus": str(LAST_CPU),
            "policy": os.SCHED_BATCH,
            "nice": 19,
            "is_kernel": False,
        }
        assert {key: thread[key] for key in expected} == expected
        assert thread["cgroup"] in [group["path"] for group in snapshot["cgroups"]]
        assert snapshot["command_pid"] == truth["pid"]
        [recorder] = [row for row in snapshot["threads"] if row["tid"] == snapshot["recorder_pid"]]
        assert (recorder["name"], recorder["parent_pid"]) == ("hb-recorder", truth["parent"])
        [process] = [row for row in snapshot["threads"] if row["tid"] == truth["pid"]]
        assert process["name"] == "odd\n\x1b[0m) name"

    def test_the_host_and_its_clocks(self, job):
        path, truth, _ = job
        snapshot = snapshot_of(path)
        assert snapshot["host_name"] == os.uname().nodename
        assert snapshot["boot_id"] == Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        assert len(snapshot["cpus"]) == len(snapshot["losses"]) == os.cpu_count()
        first, *between, last = snapshot["clock_pairs"]
        assert between
        assert first["raw_ns"] <= snapshot["start_ns"] < truth["slept_from_ns"]
        assert truth["slept_to_ns"] < snapshot["stop_ns"] <= last["raw_ns"]
        assert first["realtime_ns"] < truth["realtime_ns"] < last["realtime_ns"]

    def test_tuning_variables_are_kept_and_secrets_are_not(self, job):
        path, truth, _ = job
        settings = [row for row in snapshot_of(path)["settings"] if row["ns_pid"] == truth["pid"]]
        assert ("TASK_QUEUE_ENABLE", "2") in [(row["name"], row["value"]) for row in settings]
        assert b"secret-in-" not in path.read_bytes()

    @needs_trace_cmd
    def test_only_chosen_cpus_are_recorded_and_buffered(self, out):
        arguments = ["--cpu", f"{LAST_CPU},4000", "--buffer-kb", "2048"]
        with recording(out, *arguments, "--", "taskset", "-c", str(LAST_CPU), "cat") as process:
            [name] = instances_of(recorder_of(process))
            assert int(instance_file(name, f"per_cpu/cpu{LAST_CPU}/buffer_size_kb")) >= 2048
            if LAST_CPU > 0:
                assert int(instance_file(name, "per_cpu/cpu0/buffer_size_kb")) <= 128
            process.communicate()
        cpus = re.findall(r" \[(\d+)\] .*\d: ", report(out, "-N"))
        assert set(map(int, cpus)) == {LAST_CPU}
        assert snapshot_of(out)["recorded_cpus"] == str(LAST_CPU)

    @needs_trace_cmd
    def test_loss_is_counted_and_marked(self, out):
        with recording(out, "--buffer-kb", "8") as process:
            os.kill(recorder_of(process), signal.SIGSTOP)
            run(sys.executable, "-c", PING_PONG + "play(10000)")
            os.kill(recorder_of(process), signal.SIGCONT)
            process.terminate()
            messages = process.communicate()[1]
        lost = sum(
            row["overrun"] + row["commit_overrun"] + row["dropped_events"]
            for row in snapshot_of(out)["losses"]
        )
        assert lost > 10000
        assert f"{lost} lost; to lose none, try --buffer-kb" in messages
        assert "EVENTS DROPPED" in report(out)


@needs_tracefs
class TestStopping:
    def test_duration(self, out):
        done = hbtrace("record", "-o", out, "-d", "0.2s")
        snapshot = snapshot_of(out)
        assert snapshot["stop_ns"] - snapshot["start_ns"] >= 200_000_000
        assert done.stdout == ""
        assert_whole(out)

    @pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
    def test_signals_repeated_to_the_end(self, out, stop):
        with recording(out, prefix=["env", "--default-signal=HUP"]) as process:
            assert not out.exists() and instances_of(recorder_of(process))
            while process.poll() is None:
                process.send_signal(stop)
                time.sleep(0.001)
            assert process.returncode == 0
        assert_whole(out)

    @pytest.mark.parametrize("arguments", [[], ["--", "touch", "ran"]], ids=["alone", "command"])
    def test_a_signal_during_start_up_spares_the_old_file(self, out, arguments):
        out.write_text("older")
        # A blocked signal stays pending across exec.
        prefix = ["env", "--block-signal=INT", sys.executable, "-c", INTERRUPT_AND_EXEC]
        done = run(*prefix, HBTRACE, "record", *arguments, status=1, cwd=out.parent)
        assert "stopped before recording began" in done.stderr
        assert list(out.parent.iterdir()) == [out] and out.read_text() == "older"

    def test_nohup_outlives_a_hangup_and_its_reader(self, out):
        with recording(out, prefix=["nohup"]) as process:
            process.stderr.close()
            process.send_signal(signal.SIGHUP)
            time.sleep(0.3)
            stopped_ns = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
            process.terminate()
            assert process.wait() == 0
        assert snapshot_of(out)["stop_ns"] > stopped_ns
        assert_whole(out)

    def test_closed_standard_streams(self, out):
        run("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", HBTRACE, "record", "-o", out, "-d", "0.1")
        assert b"hbtrace: recording" not in out.read_bytes()
        assert_whole(out)


@needs_tracefs
class TestCommand:
    @pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -USR1 $$", 128 + 10)])
    def test_its_status_is_passed_on(self, out, script, status):
        command = ["sh", "-c", f"sleep 0.05; {script}"]
        run(
            "env",
            "--ignore-signal=CHLD",
            HBTRACE,
            "record",
            "-o",
            out,
            "--",
            *command,
            status=status,
        )
        assert_whole(out)

    @pytest.mark.parametrize("program, status", [("./absent", 127), ("/dev/null", 126)])
    def test_one_that_cannot_run_spares_the_old_file(self, out, program, status):
        out.write_text("older")
        done = hbtrace("record", "--", program, status=status, cwd=out.parent)
        assert f"{program}: cannot run" in done.stderr
        assert out.read_text() == "older"

    def test_it_gets_the_process_state_that_we_were_given(self, out):
        probe = [
            "sh",
            "-c",
            "ulimit -Sn; ls /proc/self/fd; readlink /proc/self/ns/mnt; "
            "grep -E '^(Sig(Blk|Ign)|Cpus_allowed):' /proc/self/status",
        ]
        prefix = ["prlimit", "--nofile=12:", "env", "--ignore-signal=INT", "--block-signal=USR2"]
        recorder = [HBTRACE, "record", "-o", out, "--cpu", LAST_CPU, "--"]
        assert run(*prefix, *recorder, *probe).stdout == run(*prefix, *probe).stdout
        masks = ["grep", "^Sig[BI]", "/proc/self/status"]  # a shell would clear its mask
        prefix.append("--ignore-signal=CHLD")
        assert run(*prefix, *recorder, *masks).stdout == run(*prefix, *masks).stdout

    def test_the_timer_leaves_it_running(self, out):
        with recording(out, "-d", "0.1", "--", "sh", "-c", "cat; exit 5") as process:
            read_until(process.stderr, "Next:")
            assert_whole(out)
            assert process.communicate("still here")[0] == "still here"
            assert process.returncode == 5

    def test_a_signal_to_us_reaches_it(self, out):
        with recording(out, "--", "sh", "-c", "echo ready; exec cat") as process:
            read_until(process.stdout, "ready")
            process.terminate()
            assert process.wait() == 128 + signal.SIGTERM
        assert_whole(out)

    def test_ctrl_c_reaches_it_once(self, out):
        # Outside the foreground group the terminal passes it by: any SIGINT would be our copy.
        release_r, release_w = os.pipe()
        job = f"import os; os.setpgid(0, 0); print('ready', flush=True); os.read({release_r}, 1)"
        master, terminal = pty.openpty()
        command = ["setsid", "--ctty", HBTRACE, "record", "-o", out, "--"]
        with subprocess.Popen(
            [*command, sys.executable, "-c", job],
            stdin=terminal,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[release_r],
            text=True,
        ) as process:
            try:
                read_until(process.stdout, "ready")
                os.write(master, b"\x03")
                read_until(process.stdout, "Next:")
            finally:
                os.close(release_w)
            assert process.wait() == 0
        for fd in (master, terminal, release_r):
            os.close(fd)
        assert_whole(out)


@needs_tracefs
class TestEnvironment:
    @pytest.mark.parametrize(
        "before",
        [
            f"umount {TRACEFS} || true",
            MOUNT_TRACEFS,
            f"{MOUNT_TRACEFS}; mount -o remount,bind,ro {TRACEFS}",
        ],
        ids=["unmounted", "mounted", "read-only"],
    )
    def test_mounts_stay_as_they_were(self, out, before):
        show = "cat /proc/self/mountinfo"
        script = f'mount --make-rshared /; {before}; {show}; echo; "$@" -- {show}; echo; {show}'
        done = in_private_mounts(script, HBTRACE, "record", "-o", out)
        assert len({part.strip() for part in done.stdout.split("\n\n")}) == 1
        assert_whole(out)

    def test_in_a_plain_chroot_no_mount_escapes(self, tmp_path):
        done = record_in_chroot(tmp_path, "mount -t sysfs sysfs sys")
        assert done.stdout == "0\n", done.stderr
        assert snapshot_of(tmp_path / "trace.dat")["host_name"] == os.uname().nodename

    def test_in_a_chroot_where_nothing_can_be_made_private(self, tmp_path):
        mounts = "mkdir -p sys/devices sys/kernel/tracing; mount --rbind /sys/devices sys/devices"
        done = record_in_chroot(tmp_path, mounts)
        assert done.stdout == "1\n" and "mount -t sysfs sysfs /sys" in done.stderr

    @pytest.mark.parametrize("path", ["absent/trace.dat", ".", "/dev/null"])
    def test_a_bad_output_path_fails_before_anything_runs(self, tmp_path, path):
        done = hbtrace("record", "-o", path, "--", "touch", "ran", status=1, cwd=tmp_path)
        assert done.stderr.startswith(f"hbtrace: {path}: ") and "-o" in done.stderr
        assert list(tmp_path.iterdir()) == []

    @pytest.mark.skipif(KERNEL < (5, 8), reason="statx() cannot tell a mount point")
    def test_a_mounted_file_is_refused_before_anything_runs(self, out):
        out.write_text("older")
        script = 'mount --bind trace.dat trace.dat; "$@" -- touch ran'
        done = in_private_mounts(script, HBTRACE, "record", status=1, cwd=out.parent)
        assert "trace.dat: is a mount point" in done.stderr
        assert list(out.parent.iterdir()) == [out]

    def test_a_recording_that_cannot_have_its_name_is_kept(self, out):
        done = hbtrace("record", "-o", out, "--", "mkdir", out, status=1)
        out.rmdir()
        [kept] = out.parent.iterdir()
        assert f"kept as {kept}:" in done.stderr
        assert_whole(kept)

    def test_a_recording_outlives_its_directory(self, tmp_path):
        try:
            os.close(os.open(tmp_path, os.O_TMPFILE | os.O_RDWR))
        except OSError:
            pytest.skip("this file system has no unnamed files")
        directory = tmp_path / "run" / "logs"
        directory.mkdir(parents=True)
        done = hbtrace("record", "--", "rm", "-r", directory.parent, status=1, cwd=directory)
        [kept] = tmp_path.iterdir()
        assert f"kept as {kept}:" in done.stderr
        assert_whole(kept)

    def test_a_recording_needs_its_size_on_disk_only_once(self, tmp_path):
        script = 'mount -t tmpfs -o size=24m tmpfs "$1"; cd "$1"; shift; "$@"; stat -c %s trace.dat'
        fill = "import shutil\nwhile shutil.disk_usage('.').used < 15 << 20: play(1000)"
        options = ["--cpu", min(os.sched_getaffinity(0)), "--buffer-kb", 1024]
        load = [sys.executable, "-c", PING_PONG + fill]
        done = in_private_mounts(script, tmp_path, HBTRACE, "record", *options, "--", *load)
        assert int(done.stdout) > 12 << 20, "it must be over half of the disk"

    @pytest.mark.parametrize(
        "prefix", [[], ["unshare", "-pf", "--mount-proc"]], ids=["host", "container"]
    )
    def test_without_privilege(self, prefix):
        become_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        # By descriptor, as the build directory may be closed to other users.
        with open(HBTRACE, "rb") as program:
            fd = program.fileno()
            command = [*prefix, *become_nobody, f"/proc/self/fd/{fd}", "record", "-d", "1"]
            done = run(*command, status=1, pass_fds=[fd], cwd="/")
        docker = "--privileged --pid=host --cgroupns=host"
        assert (docker if prefix or IN_CONTAINER else "sudo") in done.stderr

    @pytest.mark.parametrize("offset_s", [0, 1000])
    def test_a_shifted_clock_warns(self, out, offset_s):
        prefix = ["unshare", "--time", "--fork", "--monotonic", offset_s]
        if run(*prefix, "true", status=None).returncode != 0:
            pytest.skip("needs time namespaces")
        done = run(*prefix, HBTRACE, "record", "-o", out, "-d", "0.05")
        assert ("time namespace" in done.stderr) == (offset_s != 0)

    @needs_host_ids
    def test_inside_a_pid_namespace_the_hosts_ids_are_learnt(self, out, tmp_path_factory):
        host_proc = tmp_path_factory.mktemp("proc")
        script = f'mount --bind /proc {host_proc}; exec unshare -pf --mount-proc "$@"'
        job = [sys.executable, "-c", CONTAINED_JOB, host_proc]
        others_instances = set(instances_of(2))
        done = in_private_mounts(script, HBTRACE, "record", "-o", out, "--", *job)
        truth = {tuple(map(int, line.split())) for line in done.stdout.splitlines()}
        snapshot = snapshot_of(out)
        [task] = [row["pid"] for row in snapshot["threads"] if row["ns_pid"] == 1]
        ours = (task, snapshot["recorder_pid"])
        rows = [row for row in snapshot["threads"] if row["pid"] not in ours]
        assert {(row["ns_tid"], row["ns_pid"], row["tid"], row["pid"]) for row in rows} == truth
        assert len(truth) == 6 and snapshot["command_pid"] == rows[0]["pid"]
        assert {row["parent_pid"] for row in rows} == {task}
        assert snapshot["has_host_ids"] and snapshot["is_from_container"]
        assert b"sched_process_wait" not in out.read_bytes()
        assert set(instances_of(2)) <= others_instances
        assert_whole(out)

    def test_inside_a_pid_namespace_with_anothers_proc_no_id_is_guessed(self, out):
        done = run("unshare", "-pf", HBTRACE, "record", "-o", out, "--", "true")
        snapshot = snapshot_of(out)
        assert "only by their timing" in done.stderr and "--pid=host" in done.stderr
        assert not snapshot["has_host_ids"] and snapshot["command_pid"] is None
        assert {(row["tid"], row["pid"]) for row in snapshot["threads"]} == {(None, None)}
        assert_whole(out)

    @needs_host_ids
    def test_a_job_in_a_pid_namespace_has_both_ids(self, out):
        job = "import os, time; time.sleep(0.5); print(os.readlink('/proc/self'))"
        done = hbtrace("record", "-o", out, "--", "unshare", "-pf", sys.executable, "-c", job)
        [row] = [row for row in snapshot_of(out)["threads"] if row["tid"] == int(done.stdout)]
        assert (row["ns_tid"], row["ns_pid"]) == (1, 1)
        assert row["pid_namespace"] != os.stat("/proc/self/ns/pid").st_ino
