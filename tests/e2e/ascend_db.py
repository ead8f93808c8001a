"""Writes the database that Ascend's profilers would export for the events of a JSON timeline."""

import sqlite3
from contextlib import closing

from chrome import to_ns

COLUMNS = {
    "STRING_IDS": "id INTEGER PRIMARY KEY, value TEXT",
    "META_DATA": "name TEXT, value TEXT",
    "HOST_INFO": "hostUid TEXT, hostName TEXT",
    "RANK_DEVICE_MAP": "rankId, deviceId",
    "TASK": "startNs, endNs, deviceId, connectionId, globalTaskId, taskType, contextId, streamId, "
    "taskId, modelId",
    "COMPUTE_TASK_INFO": "name, globalTaskId INTEGER PRIMARY KEY, taskType",
    "COMMUNICATION_OP": "opName, startNs, endNs, connectionId, groupName",
    "CANN_API": "startNs, endNs, type, globalTid, connectionId, name",
    "PYTORCH_API": "startNs TEXT, endNs TEXT, globalTid, connectionId, name, type",
    "CONNECTION_IDS": "id, connectionId",
    "GC_RECORD": "startNs, endNs, globalTid",
    "STEP_TIME": "id, startNs, endNs",
    "OVERLAP_ANALYSIS": "deviceId, startNs, endNs, type",
}
CALL_TYPES = {"AscendCL": 20000, "Node": 10000, "Runtime": 5000, "Hccl": 5500}
OP_TYPES = {"cpu_op": 50001, "enqueue": 50002, "dequeue": 50002, "python_function": 50003}
NONE = 2**32 - 1


def write_database(path, events, version="1.0.0", **extra_rows):
    """As the vendor does, leaves out tables that have no rows."""
    rows = {table: list(extra_rows.get(table, [])) for table in COLUMNS}
    strings = {}
    groups = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    threads = {
        (e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"
    }

    def string(text):
        return strings.setdefault(text, len(strings))

    for number, event in enumerate(event for event in events if event["ph"] == "X"):
        group, name, args = groups.get(event["pid"]), event["name"], event.get("args", {})
        start = to_ns(event["ts"])
        times = (start, start + to_ns(event["dur"]))
        link = args.get("connection_id", -1)
        link = link if link < 2**63 else -1
        tid = (event["pid"] if group == "Python" else event["pid"] >> 10) << 32 | event["tid"]
        if group == "Python":
            link = number if "correlation_id" in args else None
            rows["PYTORCH_API"].append((*times, tid, link, string(name), OP_TYPES[event["cat"]]))
            if link is not None:
                rows["CONNECTION_IDS"].append((link, args["correlation_id"]))
        elif group == "CANN":
            level, bare_name = name.split("@", 1)
            rows["CANN_API"].append((*times, CALL_TYPES[level], tid, link, string(bare_name)))
        elif group == "Python GC":
            rows["GC_RECORD"].append((*times, tid))
        elif group == "Ascend Hardware":
            is_operator = name not in (name.upper(), args["Task Type"])
            kind = string("KERNEL_AICORE" if is_operator else name)
            ids = (NONE, event["tid"], number, args.get("Model Id", NONE))
            rows["TASK"].append((*times, event["pid"] & 31, link, number, kind, *ids))
            if is_operator:
                rows["COMPUTE_TASK_INFO"].append((string(name), number, string(args["Task Type"])))
        elif threads.get((event["pid"], event["tid"]), "").startswith("Group "):
            rows["COMMUNICATION_OP"].append((string(name), *times, link, string("world")))
    rows["STRING_IDS"] = [(number, text) for text, number in strings.items()]
    rows["META_DATA"] = [("SCHEMA_VERSION", version)]

    with closing(sqlite3.connect(path)) as database, database:
        database.execute("pragma synchronous = off")
        for table, values in rows.items():
            if values:
                database.execute(f"create table {table} ({COLUMNS[table]})")
                marks = ",".join("?" * len(values[0]))
                database.executemany(f"insert into {table} values ({marks})", values)
    return path
