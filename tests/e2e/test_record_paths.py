"""record runs as root, in directories that others can write to."""

import os
import shutil
import signal

import pytest
from harness import STRANGER, TRACES, hbtrace, needs_tracefs, strangers_link
from recorder import assert_whole, open_files_of, read_until, recorder_of, recording, snapshot_of

pytestmark = needs_tracefs

CALLER = 4242
UNDER_SUDO = os.environ | {"SUDO_UID": str(CALLER), "SUDO_GID": str(CALLER + 1)}


@pytest.fixture
def vault(tmp_path):
    """A directory with files that nothing may change."""
    (directory := tmp_path / "vault").mkdir()
    names = ["trace.dat", "trace.1.dat"]
    for name in names:
        (directory / name).write_text("precious")
    yield directory
    found = {path.name: (path.read_text(), path.stat().st_uid) for path in directory.iterdir()}
    assert found == dict.fromkeys(names, ("precious", 0))


def privacy_of(path):
    info = path.lstat()
    return info.st_uid, info.st_gid, info.st_mode


PRIVATE = (CALLER, CALLER + 1, 0o100600)


@pytest.mark.parametrize(
    "path, words",
    [
        ("planted/trace.dat", "'planted' is a link that another user may have planted"),
        ("planted/../vault/trace.dat", "'planted' is a link"),
        ("ours/trace.dat", "'planted' is a link"),
        ("second-name/trace.dat", "'second-name' is a link"),
        ("circle/trace.dat", "circle"),
        ("link.dat", "name of a plain file"),
        ("dangling.dat", "name of a plain file"),
        ("fifo.dat", "name of a plain file"),
    ],
)
def test_what_was_planted_is_refused_before_anything_runs(tmp_path, vault, path, words):
    strangers_link(tmp_path / "planted", vault)
    strangers_link(tmp_path / "link.dat", vault / "trace.dat")
    strangers_link(tmp_path / "dangling.dat", vault / "new")
    (tmp_path / "ours").symlink_to("planted")
    (tmp_path / "circle").symlink_to("circle")
    (tmp_path / "first-name").symlink_to(vault)
    os.link(tmp_path / "first-name", tmp_path / "second-name", follow_symlinks=False)
    os.mkfifo(tmp_path / "fifo.dat")
    done = hbtrace("record", "-o", path, "--", "echo", "ran", cwd=tmp_path, status=1)
    assert words in done.stderr and done.stdout == ""


def test_own_links_are_followed_and_a_hard_link_is_only_replaced(tmp_path, vault):
    (real := tmp_path / "real").mkdir()
    os.link(vault / "trace.dat", real / "trace.dat")
    (tmp_path / "roots").symlink_to(real)
    (tmp_path / "callers").symlink_to("real/../roots/")
    os.lchown(tmp_path / "callers", CALLER, CALLER)
    path = "/proc/self/cwd/callers/trace.dat"
    hbtrace("record", "-o", path, "-d", "0.01", cwd=tmp_path, env=UNDER_SUDO)
    assert privacy_of(real / "trace.dat") == PRIVATE
    assert_whole(real / "trace.dat")


def test_a_directory_that_becomes_a_link_meanwhile(tmp_path, vault):
    (run := tmp_path / "run").mkdir()
    with recording(run / "trace.dat", "--last", "1", "--keep", "1", env=UNDER_SUDO) as process:
        process.send_signal(signal.SIGUSR1)
        read_until(process.stderr, "Next:")
        run.rename(moved := tmp_path / "moved")
        strangers_link(run, vault)
        process.send_signal(signal.SIGUSR1)
        read_until(process.stderr, f"may have planted (owner {STRANGER})")
        process.terminate()
        messages = process.communicate()[1]
    [kept] = moved.glob("*.part")
    assert process.returncode == 1 and f"kept as {kept}:" in messages
    assert privacy_of(kept) == PRIVATE and snapshot_of(kept)["threads"]


def test_a_series_skips_links_removes_only_its_own_and_stays_private(tmp_path, vault):
    (run := tmp_path / "run").mkdir()
    strangers_link(run / "trace.1.dat", vault / "new")
    options = ["--last", "1", "--keep", "1", "--NSpid"]
    with recording("trace.dat", *options, cwd=run, env=UNDER_SUDO, umask=0) as process:
        files = open_files_of(recorder_of(process))
        spool = [fd for fd, target in files.items() if target.startswith(f"{run}/")]
        assert {(fd.stat().st_nlink, fd.stat().st_mode) for fd in spool} == {(0, 0o100600)}

        process.send_signal(signal.SIGUSR1)
        read_until(process.stderr, "wrote trace.2.dat")
        (run / "trace.2.dat").rename(run / "interesting.dat")
        (run / "trace.2.dat").write_text("somebody's notes")
        process.send_signal(signal.SIGUSR1)
        read_until(process.stderr, "wrote trace.3.dat")
        (run / "trace.dat").unlink()
        strangers_link(run / "trace.dat", vault / "trace.dat")
        process.kill()
        read_until(process.stderr, "wrote trace.dat")
    assert (run / "trace.2.dat").read_text() == "somebody's notes"
    for name in ("interesting.dat", "trace.3.dat", "trace.dat", "pid_mapping.json"):
        assert privacy_of(run / name) == PRIVATE


def test_a_directory_that_the_job_makes_anew_gets_the_file(tmp_path):
    (run := tmp_path / "run").mkdir()
    hbtrace("record", "-o", "run/trace.dat", "--", "sh", "-c", "rmdir run; mkdir run", cwd=tmp_path)
    assert list(tmp_path.iterdir()) == [run]
    assert_whole(run / "trace.dat")


def test_the_jobs_script_is_no_output_but_an_earlier_recording_is(tmp_path):
    (script := tmp_path / "job.sh").write_text("echo ran")
    done = hbtrace("record", "-o", script, "--", "sh", "job.sh", cwd=tmp_path, status=2)
    assert "job.sh: is also an input" in done.stderr and script.read_text() == "echo ran"
    shutil.copy(TRACES / "healthy/trace.dat", earlier := tmp_path / "trace.dat")
    done = hbtrace("record", "--", "sh", "job.sh", earlier, cwd=tmp_path)
    assert done.stdout == "ran\n" and "wrote trace.dat" in done.stderr


def test_a_link_in_place_of_the_pid_mapping(tmp_path, vault):
    strangers_link(tmp_path / "pid_mapping.json", vault / "trace.dat")
    done = hbtrace("record", "--NSpid", "--", "echo", "ran", cwd=tmp_path, status=1)
    assert "pid_mapping.json: --NSpid cannot write it" in done.stderr and done.stdout == ""
