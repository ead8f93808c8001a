"""One small, sound input of every kind that hbtrace reads, to be cut or mutated.

Each function fills a directory, and returns the file that it is about. SPECIMENS has them by name,
with the fuzz target that takes the directory, and the command that reads it.
"""

import gzip
import json
import shutil
import sqlite3
import subprocess
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import planted_logs as logs
from ascend_db import write_database
from dat_variants import Variant
from harness import ROOT, hbtrace
from planted import ACL, IDLE, MAIN, SQ, T0_NS, both_running, one_bubble
from planted_hccl import write_mesh
from planted_hlo import worked_example
from planted_host import Host
from planted_kineto import ALL_REDUCE, one_gpu_bubble
from planted_xprof import one_tpu_bubble


class Specimen(NamedTuple):
    target: str
    write: Callable[[Path], Path]
    # DIR is the directory, and FILE the file in it. None if no command reads it alone.
    command: str | None = "advise --json DIR"


def unzstd(path):
    return subprocess.run(["zstd", "-dc", path], capture_output=True, check=True).stdout


def gzipped(data):
    return gzip.compress(data, mtime=0)


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def packed(write, pack, directory):
    path = write(directory)
    return put(path, pack(path.read_bytes()))


def recording(directory):
    host = Host(nr_nodes=1, nr_cores=3)
    driver = host.device(0, nr_irqs=1, cpus={1})
    host.strike(host.rank({0}, {1}), driver["sq"])
    return host.save(directory) / "trace.dat"


def container(variant, directory):
    def page(*switches):
        return variant.page(*[(T0_NS + us * 1000, *rest) for us, *rest in switches])

    first = page((0, IDLE, 0, ACL), (1000, ACL, 0x100, SQ))
    second = page((4800, SQ, 1, ACL), (7000, ACL, 1, IDLE))
    return variant.write(directory / "trace.dat", {"": [page((0, IDLE, 0, MAIN)), first + second]})


def text(directory):
    trace = both_running()
    trace.birth(10, 0, MAIN, 102)
    trace.wake(900, 0, MAIN, SQ, 2)
    trace.migrate(950, 0, MAIN, SQ, 2, 1)
    trace.preempt(1000, 4800, 1, ACL, SQ)
    trace.irq(2000, 2100, 0, MAIN, 40, "eth0")
    one_bubble().save(directory)
    return trace.save(directory / "trace.txt")


def dialect(name, directory):
    lines = unzstd(ROOT / f"tests/dialects/{name}.txt.zst").splitlines(keepends=True)
    switches = [number for number, line in enumerate(lines) if b"sched_switch" in line]
    header = [line for line in lines[:20] if line.startswith(b"#")]
    return put(directory / "trace.txt", b"".join(header + lines[switches[0] :][:60]))


def pid_mapping(directory):
    text(directory)
    ids = {str(tid): {"NSpid": str(tid), "Tgid": "100"} for tid in (100, 101)}
    return put(directory / "pid_mapping.json", json.dumps(ids))


def ascend(pattern, directory):
    text(directory)
    return next(directory.rglob(pattern))


def mesh(directory):
    write_mesh(directory, [0, 1], [0, 1], nr_steps=3, lists_ranks=True)
    return min(directory.rglob("profiler_metadata.json"))


def database(directory):
    path = directory / "ascend_pytorch_profiler_4.db"
    rows = {"HOST_INFO": [("1", "node1")], "RANK_DEVICE_MAP": [(4, 2)]}
    with closing(sqlite3.connect(write_database(path, one_bubble().events, **rows))) as opened:
        opened.executescript("pragma page_size = 512; vacuum")
    return path


def kineto(directory):
    profile = one_gpu_bubble()
    profile.step(0, 9000, 1)
    profile.kernel(200, 900, launch=(81, 85), stream=20, name=ALL_REDUCE)
    profile.wait(90, stream=7, for_stream=20)
    profile.graph([(7000, 7010), (7020, 7030)], launch=(6000, 6100))
    profile.copy(8000, 8100, (7900, 8110))
    return profile.save(directory)


def xprof_json(directory):
    return put(directory / "node1.trace.json", one_tpu_bubble().as_json())


def made_by_advise(directory, *options):
    """What advise prints, with its inputs taken away again."""
    inputs = recording(directory / "inputs").parent
    output = hbtrace("advise", "--json", inputs, *options).stdout
    shutil.rmtree(inputs)
    return output


def plan(directory):
    made_by_advise(directory, "--plan", directory / "plan.json")
    return directory / "plan.json"


def saved_report(directory):
    report = json.dumps(json.loads(made_by_advise(directory, "--plan", directory / "plan.json")))
    put(directory / "after.json", report)
    return put(directory / "before.json", report)


def summary(directory):
    return Path(shutil.copy(ROOT / "tests/formats/summary-1.json", directory))


def journal(directory):
    mask = {"kind": "thread", "name": "acl_thread", "id": 101, "old_cpus": "0-3", "cpus": "1"}
    owner = {"schema": 1, "format": "hbtrace-undo", "host_name": "node1", "boot_id": "3f1c"}
    return put(directory / "plan.json.undo", json.dumps({**owner, "masks": [mask]}))


def job_log(directory):
    error = logs.entry(1, 1, error="ValueError: bad batch")
    return logs.write(
        directory / "job.log",
        logs.init(2),
        logs.nccl(0, logs.call(2)),
        logs.watchdog(0),
        logs.dmesg("Out of memory: Killed process 5001 (python) total-vm:1kB", 1),
        logs.summary(error, logs.entry(0, -15, 2)),
    )


def mindspore_log(directory):
    return logs.write(directory / "worker_0.log", logs.lifetime(5000))


def error_file(directory):
    return put(directory / "run/attempt_0/1/error.json", logs.error_file("ValueError: x", 10**9))


def topology(directory):
    devices = "".join(
        f'<pci busid="0000:{own}b:00.0" link_speed="16 GT/s" link_width="16"><gpu dev="{own}">'
        f'<nvlink target="0000:{1 - own}b:00.0" count="2"/></gpu></pci>\n'
        for own in range(2)
    )
    logs.write(directory / "job.log", logs.init(2))
    return put(
        directory / "topo.xml", f'<system version="1"><cpu numaid="0">{devices}</cpu></system>'
    )


def host(version, directory):
    """A little of /proc and /sys, with cgroups of that version."""
    card, cpus = "sys/bus/pci/devices/0000:c1:00.0", "sys/devices/system/cpu"
    files = {
        "proc/100/task/100/stat": "100 (python3) S " + " ".join(map(str, range(4, 53))),
        "proc/100/status": "Tgid:\t100\nNStgid:\t100\t7\nNSpid:\t100\t7\nCpus_allowed_list:\t0-1",
        "proc/100/environ": "RANK=3\0TASK_QUEUE_ENABLE=2\0",
        "proc/100/cgroup": "0::/a/b" if version == 2 else "5:cpuset:/a\n4:cpu,cpuacct:/a",
        "proc/self/mountinfo": "30 24 0:26 / /cg rw shared:4 - "
        + ("cgroup2 cgroup2 rw" if version == 2 else "cgroup cgroup rw,cpu,cpuset"),
        "proc/self/timens_offsets": "monotonic 0 0",
        "proc/loadavg": "0.16 0.07 0.02 2/134 100",
        "proc/kallsyms": "ffffffff81000100 t work\nffffffff81000200 T schedule\t[module]",
        "proc/irq/9/smp_affinity_list": "0-1",
        "cg/a/cpu.max" if version == 2 else "cg/a/cpu.cfs_quota_us": "250000 50000",
        "cg/a/cpu.cfs_period_us": "100000",
        "cg/a/cpu.stat": "nr_throttled 3\nthrottled_usec 40\nthrottled_time 1234",
        "cg/a/cpuset.cpus.effective": "0-1",
        "sys/kernel/irq/9/actions": "sq_send_trigger_irq",
        "sys/devices/virtual/workqueue/dev0_sq_send_wq/cpumask": "00000000,00000003",
        "sys/devices/system/node/node0/cpulist": "0-1",
        f"{cpus}/online": "0-1",
        f"{cpus}/cpu0/topology/thread_siblings_list": "0,1",
        f"{card}/vendor": "0x19e5",
        f"{card}/device": "0xd802",
        f"{card}/class": "0x120000",
        f"{card}/msi_irqs/9": "msix",
        f"{card}/devdrv_sysfs_bdf_to_devid": "c1:00.0 ---> 0",
    }
    return [put(directory / name, f"{content}\n") for name, content in files.items()][0]


def utf16(data):
    return data.decode().encode("utf-16")


STATS, TRIAGE = "stats --json FILE", "triage --json DIR"
SPECIMENS = {
    "recording": Specimen("dat", recording),
    "dat-v6-big-endian": Specimen("dat", partial(container, Variant(6, ">", 4)), STATS),
    "dat-v7": Specimen("dat", partial(container, Variant(7)), STATS),
    "dat-v7-zstd": Specimen("dat", partial(container, Variant(7, packer="zstd")), STATS),
    "dat-v7-zlib": Specimen("dat", partial(container, Variant(7, packer="zlib")), STATS),
    "dat-gzip": Specimen("dat", partial(packed, recording, gzipped), STATS),
    "text": Specimen("text", text),
    "text-latency": Specimen("text", partial(dialect, "kernel-latency"), STATS),
    "text-perf": Specimen("text", partial(dialect, "perf-stacks"), STATS),
    "text-zstd": Specimen("text", partial(packed, text, zstd), STATS),
    "text-utf16": Specimen("text", partial(packed, text, utf16), STATS),
    "pid-mapping": Specimen("text", pid_mapping),
    "ascend": Specimen("profile", partial(ascend, "trace_view.json")),
    "ascend-info": Specimen("profile", partial(ascend, "profiler_info_*")),
    "ascend-clocks": Specimen("profile", partial(ascend, "start_info")),
    "ascend-groups": Specimen("profile", mesh, "collectives --json DIR"),
    "kineto": Specimen("profile", kineto),
    "kineto-gzip": Specimen("profile", partial(packed, kineto, gzipped)),
    "xprof-json": Specimen("profile", xprof_json),
    "database": Specimen("database", database),
    "xplane": Specimen("xplane", lambda directory: one_tpu_bubble().save(directory)),
    "xplane-hlo": Specimen(
        "xplane", lambda directory: worked_example().save(directory), "collectives --json DIR"
    ),
    "plan": Specimen("state", plan, "bind FILE"),
    "saved-report": Specimen("state", saved_report, "compare --json FILE DIR/after.json"),
    "summary": Specimen("state", summary),
    "journal": Specimen("state", journal, None),
    "host-cgroup-v1": Specimen("state", partial(host, 1), None),
    "host-cgroup-v2": Specimen("state", partial(host, 2), None),
    "job-log": Specimen("logs", job_log, TRIAGE),
    "mindspore-log": Specimen("logs", mindspore_log, TRIAGE),
    "error-file": Specimen("logs", error_file, TRIAGE),
    "topology": Specimen("logs", topology, TRIAGE),
}
