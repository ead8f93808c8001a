"""Reads back the database that `convert` writes for MindStudio Insight."""

import json
import sqlite3
from contextlib import closing
from typing import NamedTuple

from harness import hbtrace
from planted import T0_NS


class Slice(NamedTuple):
    name: str
    start_us: float
    end_us: float
    args: dict


def query(database, sql):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


def convert(directory, *arguments):
    hbtrace("convert", *arguments, "-o", directory / "ftrace_data.db")
    return directory / "ftrace_data.db"


def lanes(database, origin_ns=T0_NS):
    """Each lane's slices, in the order in which Insight nests them."""
    found = {}
    for lane, name, start_ns, duration_ns, end_ns, args in query(
        database,
        "SELECT tid, name, timestamp, duration, end_time, args FROM slice"
        " LEFT JOIN thread USING (track_id) ORDER BY timestamp, id",
    ):
        assert lane and end_ns == start_ns + duration_ns
        times = (start_ns - origin_ns) / 1000, (end_ns - origin_ns) / 1000
        found.setdefault(lane, []).append(Slice(name, *times, json.loads(args or "{}")))
    return found


def spans(slices):
    return [each[:3] for each in slices if each.name != "sched_switch"]
