"""Several files as one input of a fuzz target, in the form that scratch.c unpacks."""

MAX_BYTES = 48 << 10


def bundle(files: dict[str, bytes]) -> bytes:
    return b"".join(
        b"\n==> %s <==\n%s" % (name.encode(errors="replace"), data) for name, data in files.items()
    )


def target_of(command: str, files: dict[str, bytes]) -> str:
    def any_starts(magic: bytes) -> bool:
        return any(data.startswith(magic) for data in files.values())

    if command == "triage" or any(".log" in name for name in files):
        return "logs"
    if command == "bind" or any(b'"hbtrace_summary"' in data for data in files.values()):
        return "state"
    if any_starts(b"SQLite format 3"):
        return "database"
    if any(".xplane.pb" in name for name in files):
        return "xplane"
    if any_starts(b"\x17\x08\x44tracing"):
        return "dat"
    return (
        "text"
        if any(b" sched_" in data or b":sched_" in data for data in files.values())
        else "profile"
    )
