"""Kernel logs beside a job's, tied to it by time, host, pid and device."""

import pytest
from harness import hbtrace
from planted_logs import agent, at, dmesg, entry, init, nccl, summary, watchdog, write
from verdicts import triage

STARTED = agent("Setting OMP_NUM_THREADS environment variable for each process to be 1")
BOOTED = dmesg("Linux version 6.1.0", -9000)
LOST = "NVRM: Xid (PCI:0000:2b:00): 79, pid=77, name=nvidia-smi, GPU has fallen off the bus."


def oom(pid):
    return f"Out of memory: Killed process {pid} (python) total-vm:9kB"


def killed_job(path):
    return write(path / "job.log", STARTED, summary(entry(6, -9, 600), entry(5, -15, 600)))


def hung_job(path):
    return write(path / "job.log", STARTED, init(8), [watchdog(rank) for rank in range(8)])


def test_a_device_lost_hours_after_the_timeouts(tmp_path):
    kernel = write(tmp_path / "dmesg-node-1.txt", BOOTED, dmesg(LOST, 6 * 3600))
    assert triage(hung_job(tmp_path), kernel).answer == ("hung", [])


@pytest.mark.parametrize(
    "line",
    [
        dmesg(oom(5002), 599),
        f"{at(599):%b %d %H:%M:%S} node-1 kernel: {oom(5002)}",
        f"{at(599):%b %d %H:%M:%S} node-1.example.org kernel: [68185.875052] {oom(5002)}",
        f"{at(599):%Y-%m-%dT%H:%M:%S}+0800 node-1 kernel: {oom(5002)}",
        f"kern  :err   : {at(599):%Y-%m-%dT%H:%M:%S},283302+00:00 {oom(5002)}",
        f"[44930.378157] {oom(5002)}",
        f"3,3973,227996636,-;{oom(5002)}",
    ],
)
def test_an_oom_kill_explains_a_sigkill(tmp_path, line):
    report = triage(killed_job(tmp_path), write(tmp_path / "kernel", line))
    assert (report.answer, report.culprit["inferred"]) == (("failed", [(6, "oom_kill")]), False)


@pytest.mark.parametrize(
    "line, cause",
    [
        (dmesg(oom(5002), -3600), "killed"),
        (dmesg(oom(5002), 3600), "killed"),
        (f"{at(599):%b %d %H:%M:%S} node-0 kernel: {oom(5002)}", "killed"),
        (dmesg(oom(812345), 100), "killed"),
        (f"[44930.378157] {oom(812345)}", "killed"),
        (dmesg(oom(812345), 599), "oom_kill"),
    ],
    ids=["before", "after", "other host", "other pid", "no time", "pid outside a container"],
)
def test_which_oom_kills_count(tmp_path, line, cause):
    assert triage(killed_job(tmp_path), write(tmp_path / "kernel", line)).answer == (
        "failed",
        [(6, cause)],
    )


def test_a_job_log_that_has_times_only_at_its_end(tmp_path):
    write(tmp_path / "job.log", summary(entry(6, -9, 600)))
    write(tmp_path / "kernel", BOOTED, dmesg(oom(5002), 580))
    assert triage(tmp_path).answer == ("failed", [(6, "oom_kill")])


def test_an_xid_is_tied_by_its_device(tmp_path):
    report = triage(
        hung_job(tmp_path), write(tmp_path / "dmesg-node-1.txt", BOOTED, dmesg(LOST, 30))
    )
    assert (report.answer, report["error_class"]) == (
        ("failed", [(5, "device_lost")]),
        "infrastructure",
    )
    assert (report.finding("device_lost")["line"], report.warnings) == (2, [])


def test_an_xid_of_no_known_host_names_no_rank(tmp_path):
    """Both hosts have a device at that address."""
    report = triage(hung_job(tmp_path), write(tmp_path / "dmesg.txt", BOOTED, dmesg(LOST, 30)))
    assert (report.answer, report["cause"]) == (("failed", []), "device_lost")


def test_only_events_after_the_start_count(tmp_path):
    paths = hung_job(tmp_path), write(tmp_path / "dmesg-node-1.txt", BOOTED, dmesg(LOST, -600))
    report = triage(*paths)
    assert report.answer == ("hung", [])
    assert report.finding("kernel_events_left_out")["text"].endswith(": 1.")
    assert triage(*paths, "--since", "2026-03-10 09:00").answer == ("failed", [(5, "device_lost")])
    assert "--since" in hbtrace("triage", *paths, "--since", "noon", status=2).stderr


def test_a_kernel_log_in_another_time_zone(tmp_path):
    log = write(tmp_path / "kernel", BOOTED, dmesg(oom(5002), 599 + 8 * 3600))
    report = triage(killed_job(tmp_path), log)
    assert (report.answer, report.warnings) == (("failed", [(6, "killed")]), ["clocks_differ"])


def test_other_services_in_a_journal(tmp_path):
    lines = ["kernel: Linux version 6.1.0", "agent[7]: OSError: [Errno 98] Address already in use"]
    log = write(tmp_path / "journal", [f"Mar 10 09:00:00 node-0 {line}" for line in lines])
    assert triage(log).answer == ("healthy", [])


def test_new_years_eve(tmp_path):
    write(
        tmp_path / "job.log",
        "I1231 23:50:00.000000 4000 a.py:1] start",
        init(4),
        nccl(0, "Connection closed by remote peer x", "WARN"),
    )
    write(
        tmp_path / "kernel",
        "[Wed Dec 30 00:00:00 2026] Linux",
        f"[Fri Jan  1 00:10:00 2027] {LOST}",
    )
    assert triage(tmp_path).answer == ("failed", [(1, "device_lost")])


def test_a_kernel_log_that_begins_late(tmp_path):
    report = triage(hung_job(tmp_path), write(tmp_path / "dmesg.txt", dmesg("eth0: renamed", 300)))
    assert report.warnings == ["kernel_log_late"]
    only_the_end = write(tmp_path / "job.log", summary(entry(6, -9, 200)))
    assert triage(only_the_end, tmp_path / "dmesg.txt").warnings == ["kernel_log_late"]


def test_an_event_that_did_the_job_no_harm(tmp_path):
    write(tmp_path / "job.log", STARTED, init(4))
    write(tmp_path / "dmesg.txt", BOOTED, dmesg(LOST.replace("2b", "ee"), 30), dmesg(oom(99), 40))
    report = triage(tmp_path)
    assert (report.answer, report.warnings) == (("healthy", []), ["device_lost", "oom_kill"])


def test_a_port_that_goes_down_during_the_job(tmp_path):
    down = "mlx5_core 0000:12:00.0 ens1: Link down"
    log = write(tmp_path / "dmesg-node-1.txt", BOOTED, dmesg(down, -8990), dmesg(down, 30))
    report = triage(hung_job(tmp_path), log)
    assert (report.culprit["host"], report.culprit["rank"], report.culprit["line"]) == (
        "node-1",
        None,
        3,
    )
    assert triage(write(tmp_path / "boot", BOOTED, dmesg(down, -8990)))["findings"] == []


def test_a_flood_keeps_its_newest_events(tmp_path):
    flood = [dmesg(oom(100000 + i), -8000 + i) for i in range(5000)]
    report = triage(killed_job(tmp_path), write(tmp_path / "kernel", flood, dmesg(oom(5002), 599)))
    assert report.answer == ("failed", [(6, "oom_kill")])
    assert "905 oldest" in report["warnings"][0]
