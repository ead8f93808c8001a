"""Writes trace.dat version 6 from its specification, with no code in common with hbtrace."""

import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

COMMON = [
    ("unsigned short common_type", 2),
    ("unsigned char common_flags", 1),
    ("unsigned char common_preempt_count", 1),
    ("int common_pid", 4),
]
MODERN_STATES = "SDTtXZPI"
SWITCH, WAKING, IRQ_ENTRY, IRQ_EXIT = 301, 302, 303, 304
MISSED_EVENTS, MISSED_COUNT_STORED = 1 << 31, 1 << 30
PAGE_HEADER_BYTES = 16


def _format(name: str, number: int, fields: Sequence[tuple[str, int]], printing: str) -> bytes:
    lines, offset = [], 0
    for declaration, size in [*COMMON, *fields]:
        lines.append(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:0;\n")
        offset += size
    body = "".join(lines[: len(COMMON)]) + "\n" + "".join(lines[len(COMMON) :])
    return f"name: {name}\nID: {number}\nformat:\n{body}\nprint fmt: {printing}\n".encode()


def formats(states: str, long_bytes: int = 8) -> list[bytes]:
    def task(prefix: str) -> list[tuple[str, int]]:
        return [(f"char {prefix}comm[16]", 16), (f"pid_t {prefix}pid", 4), (f"int {prefix}prio", 4)]

    table = ", ".join(f'{{ {1 << bit}, "{letter}" }}' for bit, letter in enumerate(states))
    return [
        _format(
            "sched_switch",
            SWITCH,
            [*task("prev_"), ("long prev_state", long_bytes), *task("next_")],
            '"prev_pid=%d prev_state=%s next_pid=%d", REC->prev_pid, '
            f'__print_flags(REC->prev_state, "|", {table}), REC->next_pid',
        ),
        _format(
            "sched_waking",
            WAKING,
            [*task(""), ("int target_cpu", 4)],
            '"comm=%s pid=%d", REC->comm, REC->pid',
        ),
    ]


def _irq_formats() -> list[bytes]:
    return [
        _format(
            "irq_handler_entry",
            IRQ_ENTRY,
            [("int irq", 4), ("__data_loc char[] name", 4)],
            '"irq=%d name=%s", REC->irq, __get_str(name)',
        ),
        _format(
            "irq_handler_exit", IRQ_EXIT, [("int irq", 4), ("int ret", 4)], '"irq=%d", REC->irq'
        ),
    ]


def irq_entry(current_tid: int, irq: int, name: str) -> bytes:
    text = name.encode().ljust(len(name) // 4 * 4 + 4, b"\0")
    return struct.pack("<HBBiiHH", IRQ_ENTRY, 0x09, 0, current_tid, irq, 16, len(text)) + text


def irq_exit(current_tid: int, irq: int) -> bytes:
    return struct.pack("<HBBiii", IRQ_EXIT, 0x09, 0, current_tid, irq, 1)


def _task(task: tuple[str, int]) -> bytes:
    return struct.pack("<16sii", task[0].encode(), task[1], 120)


def switch(prev: tuple[str, int], state: int, following: tuple[str, int]) -> bytes:
    header = struct.pack("<HBBi", SWITCH, 0, 0, prev[1])
    return header + _task(prev) + struct.pack("<q", state) + _task(following)


def waking(current_tid: int, woken: tuple[str, int], cpu: int) -> bytes:
    return struct.pack("<HBBi", WAKING, 0, 0, current_tid) + _task(woken) + struct.pack("<i", cpu)


def page(records: Sequence[tuple[int, bytes]], size: int = 4096, lost: int | None = 0) -> bytes:
    """One page of (time_ns, record). lost is a count of events before it, or None for uncounted."""
    data, last_ns = b"", records[0][0]
    for time_ns, record in records:
        delta_ns, last_ns = time_ns - last_ns, time_ns
        if delta_ns >> 27:
            data += struct.pack("<II", 30 | (delta_ns & (1 << 27) - 1) << 5, delta_ns >> 27)
            delta_ns = 0
        data += struct.pack("<I", len(record) // 4 | delta_ns << 5) + record
    commit = len(data) | (MISSED_EVENTS if lost != 0 else 0) | (MISSED_COUNT_STORED if lost else 0)
    data += struct.pack("<Q", lost) if lost else b""
    if len(data) > size - PAGE_HEADER_BYTES:
        raise ValueError("the records do not fit a page")
    return (struct.pack("<QQ", records[0][0], commit) + data).ljust(size, b"\0")


def _sized(width: str, data: bytes) -> bytes:
    return struct.pack(f"<{width}", len(data)) + data


def write(
    path: Path,
    cpus: Iterable[bytes],
    page_size: int = 4096,
    clock: str = "mono_raw",
    states: str = MODERN_STATES,
    trailer: bytes = b"",
) -> Path:
    """cpus holds each CPU's pages."""
    pages = list(cpus)
    layout = (
        "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
        "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
        "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
        f"\tfield: char data;\toffset:16;\tsize:{page_size - PAGE_HEADER_BYTES};\tsigned:1;\n"
    )
    systems = {b"sched": formats(states), b"irq": _irq_formats()}
    head = b"\x17\x08\x44tracing6\0" + struct.pack("<BBI", 0, 8, page_size)
    head += b"header_page\0" + _sized("Q", layout.encode()) + b"header_event\0" + _sized("Q", b"")
    head += struct.pack("<II", 0, len(systems))
    for system, texts in systems.items():
        head += system + b"\0" + struct.pack("<I", len(texts))
        head += b"".join(_sized("Q", text) for text in texts)
    head += struct.pack("<IIQI", 0, 0, 0, len(pages))
    head += b"options  \0" + struct.pack("<HIH", 4, 0, 0) + b"flyrecord\0"
    clocks = _sized("Q", f"[{clock}]".encode())
    start = -(-(len(head) + 16 * len(pages) + len(clocks)) // page_size) * page_size
    offset = start
    for data in pages:
        head += struct.pack("<QQ", offset, len(data))
        offset += len(data)
    with path.open("wb") as file:
        file.writelines([(head + clocks).ljust(start, b"\0"), *pages, trailer])
    return path
