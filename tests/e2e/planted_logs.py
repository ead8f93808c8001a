"""Lines as launchers, libraries and kernels print them, for jobs whose fault is known."""

import datetime
import json
from pathlib import Path

START = datetime.datetime(2026, 3, 10, 9, 40)
RANKS_A_HOST = 4
PEER_LOST = "RuntimeError: [gloo/transport/tcp/pair.cc:553] Connection closed by peer [192.0.2.2]:5"
TIMED_OUT = "RuntimeError: [gloo/tcp/unbound_buffer.cc:78] Timed out waiting 6000ms for recv"


def at(seconds: float) -> datetime.datetime:
    return START + datetime.timedelta(seconds=seconds)


def host_of(rank: int) -> str:
    return f"node-{rank // RANKS_A_HOST}"


def pid_of(rank: int) -> int:
    """The same on every host, as in containers."""
    return 5000 + rank % RANKS_A_HOST


def write(path: Path, *parts: str | list[str]) -> Path:
    lines = [line for part in parts for line in ([part] if isinstance(part, str) else part)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def nccl(rank: int, text: str, level: str = "INFO") -> str:
    where = "" if level == "INFO" else "transport/net.cc:93 "
    pid = pid_of(rank)
    return f"{host_of(rank)}:{pid}:{pid + 90} [{rank % RANKS_A_HOST}] {where}NCCL {level} {text}"


def pccl(rank: int, text: str, level: str = "INFO") -> str:
    pid = pid_of(rank)
    return f"[{host_of(rank)}][{pid}:{pid + 90}][0][init.cc:120 func] PCCL {level} {text}"


def communicator(rank: int, nr_ranks: int, stage: str, group: int = 1, place: int = -1) -> str:
    """The text of an init or destroy line. @place is the rank within a subgroup."""
    return (
        f"comm 0x55d{group} rank {rank if place < 0 else place} nranks {nr_ranks} cudaDev 0 "
        f"busId {rank % RANKS_A_HOST + 1}b000 commId 0xde8{group} - {stage}"
    )


def init(nr_ranks: int) -> list[str]:
    stages = ("Init START", "Init COMPLETE")
    return [nccl(r, communicator(r, nr_ranks, s)) for s in stages for r in range(nr_ranks)]


def call(
    nr_ranks: int,
    op: str = "AllReduce",
    size: int = 1024,
    kind: int = 7,
    number: int = 0,
    group: int = 1,
) -> str:
    return (
        f"{op}: opCount {number:x} sendbuff 0x7f4c00000 recvbuff 0x7f4c00000 count {size} datatype "
        f"{kind} op 0 root 0 comm 0x55d{group} [nranks={nr_ranks}] stream 0x55d5f4d50b60"
    )


def watchdog(rank: int, number: int = 216, op: str = "ALLREDUCE", size: int = 32) -> str:
    return (
        f"[rank{rank}]:[E310 09:50:00.864467604 ProcessGroupNCCL.cpp:616] [Rank {rank}] Watchdog "
        f"caught collective operation timeout: WorkNCCL(SeqNum={number}, OpType={op}, NumelIn="
        f"{size}, NumelOut={size}, Timeout(ms)=600000) ran for 600045 milliseconds before "
        "timing out."
    )


def traceback(exception: str, prefix: str = "", file: str = "/job/train.py") -> list[str]:
    lines = [
        "Traceback (most recent call last):",
        f'  File "{file}", line 10, in main',
        "    step()",
    ]
    return [prefix + line for line in (*lines, exception)]


def agent(text: str, seconds: float = 0, pid: int = 4000) -> str:
    return f"E{at(seconds):%m%d %H:%M:%S}.620000 {pid} torch/distributed/elastic/api.py:869] {text}"


def stops(rank: int, seconds: float = 0) -> str:
    return agent(f"Sending process {pid_of(rank)} closing signal SIGTERM", seconds)


def gives_up(rank: int, code: int, seconds: float = 0) -> str:
    worker = f"local_rank: {rank % RANKS_A_HOST} (pid: {pid_of(rank)})"
    return agent(f"failed (exitcode: {code}) {worker} of binary: /usr/bin/python", seconds)


def entry(rank: int, code: int, seconds: float = 0, error: str = "", file: str = "") -> list[str]:
    first, *rest = traceback(error) if error else ["To enable traceback see: errors.html"]
    return [
        "[0]:",
        f"  time      : {at(seconds):%Y-%m-%d_%H:%M:%S}",
        f"  host      : {host_of(rank)}.example.org",
        f"  rank      : {rank} (local_rank: {rank % RANKS_A_HOST})",
        f"  exitcode  : {code} (pid: {pid_of(rank)})",
        f"  error_file: {file or '<N/A>'}",
        f"  traceback : {first}",
        *(f"  {line}" for line in rest),
    ]


def summary(root_cause: list[str], *others: list[str]) -> list[str]:
    raised = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: "
    return [
        *traceback(raised, file="/lib/torch/distributed/launcher/api.py"),
        "=" * 60,
        "train.py FAILED",
        "-" * 60,
        "Failures:",
        *([line for other in others for line in other] or ["  <NO_OTHER_FAILURES>"]),
        "-" * 60,
        "Root Cause (first observed failure):",
        *root_cause,
        "=" * 60,
    ]


def error_file(message: str, epoch_s: int) -> str:
    extra = {"py_callstack": "\n".join(traceback(message)), "timestamp": str(epoch_s)}
    return json.dumps({"message": {"message": message, "extraInfo": extra}})


def dmesg(text: str, seconds: float) -> str:
    return f"[{at(seconds):%a %b %e %H:%M:%S %Y}] {text}"


def mindspore(pid: int, seconds: float, text: str, thread: str = "7f53d4204b80") -> str:
    time = at(seconds)
    stamp = f"{time:%Y-%m-%d-%H:%M:%S}.{time.microsecond // 1000:03}.{time.microsecond % 1000:03}"
    return f"[INFO] PIPELINE({pid},{thread},python):{stamp} [mindspore/ccsrc/a.cc:9] Run] {text}"


def records(pid: int, *timed: tuple[float, str]) -> list[str]:
    return [mindspore(pid, seconds, f"Status record: {text}") for seconds, text in timed]


def lifetime(pid: int, compile_s: float = 10, step_s: float = 5, skew_s: float = 0) -> list[str]:
    """Init, one compile action, two steps and exit, on a clock that is off by @skew_s."""
    ready_s = 1 + compile_s
    timed = [
        (0.0, "system init."),
        (1, "start optimize action."),
        (ready_s, "end optimize action."),
    ]
    for step in range(2):
        timed.append((ready_s + step * step_s, "start run graph. graph id: 3"))
        timed.append((ready_s + (step + 1) * step_s, "end run graph. graph id: 3"))
    timed.append((ready_s + 2 * step_s + 1, "system exit."))
    return records(pid, *((seconds + skew_s, text) for seconds, text in timed))
