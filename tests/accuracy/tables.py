"""The results as Markdown."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence

from cases import DOUBLE, FAULTLESS, FAULTS
from recording import Json
from scoring import Result, free_percent

NO_FINDING = "none"
PREDICTED_CAUSES = ("preempted", "input")
Row = Sequence[object]


def table(head: Row, rows: Iterable[Row]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in [head, *rows]]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def target(text: str, figure: str | None, is_reached: bool = False) -> Row:
    if figure is None:
        return [text, "no such runs", ""]
    return [text, figure, "yes" if is_reached else "**no**"]


def share_target(text: str, hits: Sequence[bool], least: int, most: int = 100) -> Row:
    if not hits:
        return target(text, None)
    figure = f"{sum(hits)} of {len(hits)}, {sum(hits) / len(hits):.1%}"
    return target(text, figure, least * len(hits) <= 100 * sum(hits) <= most * len(hits))


def error_target(text: str, errors: Sequence[float], percent: int, most_points: int) -> Row:
    if not errors:
        return target(text, None)
    points = statistics.median(errors) if percent == 50 else percentile(errors, percent)
    return target(text, f"{points:.2f} points in {len(errors)} runs", points <= most_points)


def unknown_target(results: Sequence[Result]) -> Row:
    text = "`unknown` is under 2% of Free when no events were lost"
    devices = [
        result.report["devices"][0]
        for result in results
        if result.report["trace"]["lost_events"] == 0 and not result.case["in_guest"]
    ]
    if not devices:
        return target(text, None)
    parts = [(device["causes"].get("unknown", 0), device["free_ns"]) for device in devices]
    share = sum(unknown_ns for unknown_ns, _ in parts) / sum(free_ns for _, free_ns in parts)
    nr_over = sum(unknown_ns >= 0.02 * free_ns for unknown_ns, free_ns in parts)
    figure = f"{share:.2%} of all; 2% or more in {nr_over} of {len(parts)} runs"
    return target(text, figure, share < 0.02)


def targets(results: Sequence[Result]) -> str:
    singles = [result for result in results if result.kind in FAULTS]
    errors = [
        abs(result.error_points)
        for result in singles
        if FAULTS[result.kind].cause in PREDICTED_CAUSES
    ]
    prediction = "Preemption and the loader: predicted Free is within"
    rows = [
        target("At least 200 runs", str(len(results)), len(results) >= 200),
        share_target(
            "One fault: the first finding has its cause and culprit, in 97%",
            [result.is_right for result in singles],
            least=97,
        ),
        share_target(
            "Two faults: both are among the first three findings, in 90%",
            [result.is_right for result in results if result.kind == DOUBLE],
            least=90,
        ),
        share_target(
            "Healthy and decoy runs: a finding against a thread in at most 1%",
            [not result.is_right for result in results if result.kind in FAULTLESS],
            least=0,
            most=1,
        ),
        error_target(f"{prediction} 1 point of a rerun (median)", errors, 50, 1),
        error_target(f"{prediction} 3 points (95th percentile)", errors, 95, 3),
        unknown_target(results),
    ]
    return table(["Target", "Measured", "Reached"], rows)


def first_cause(result: Result) -> str:
    return str(result.findings[0]["cause"]) if result.findings else NO_FINDING


def confusion(results: Sequence[Result]) -> str:
    counts = Counter((each.kind, first_cause(each)) for each in results if each.kind != DOUBLE)
    kinds = [kind for kind in [*FAULTS, *FAULTLESS] if any(key[0] == kind for key in counts)]
    planted = [FAULTS[kind].cause for kind in kinds if kind in FAULTS]
    causes = list(dict.fromkeys([*planted, *sorted(cause for _, cause in counts)]))

    def cell(kind: str, cause: str) -> str:
        is_planted = cause == (FAULTS[kind].cause if kind in FAULTS else NO_FINDING)
        return f"**{counts[kind, cause]}**" if is_planted else str(counts[kind, cause] or "")

    rows = ([f"`{kind}`", *(cell(kind, cause) for cause in causes)] for kind in kinds)
    return table(["Planted", *causes], rows)


def fault_row(kind: str, results: Sequence[Result]) -> Row:
    row = [
        f"`{kind}`",
        len(results),
        sum(result.is_right for result in results),
        sum(result.has_right_victim for result in results),
        f"{statistics.median(free_percent(result.truth) for result in results):.1f}%",
    ]
    reruns = [free_percent(result.fixed) for result in results if result.fixed]
    if not reruns:
        return [*row, "guest", "", "", ""]
    errors = [result.error_points for result in results]
    return [
        *row,
        f"{statistics.median(reruns):.1f}%",
        sum(result.predicted_percent is not None for result in results),
        f"{statistics.median(map(abs, errors)):.2f}",
        f"{max(errors, key=abs):+.2f}",
    ]


def by_fault(results: Sequence[Result]) -> str:
    head = ["Fault", "Runs", "Cause and culprit", "And victim", "Free", "Free of rerun"]
    head += ["Predictions", "Median error", "Worst error"]
    groups = {kind: [result for result in results if result.kind == kind] for kind in FAULTS}
    return table(head, (fault_row(kind, group) for kind, group in groups.items() if group))


def describe(party: Json) -> str:
    """A planted fault or a finding. A stranger's name is anybody's text."""
    name = re.sub(r"[^\w ./:-]", "?", party["culprit"]["name"] or "") if party["culprit"] else ""
    return f"`{party['cause']}`" + (f" by `{name}`" if name else "")


def is_mispredicted(result: Result) -> bool:
    is_held_to_it = result.fixed and FAULTS[result.kind].cause in PREDICTED_CAUSES
    return bool(is_held_to_it) and abs(result.error_points) > 3


def miss_row(result: Result) -> Row:
    found = [
        f"{describe(finding)} {(finding['recoverable_ns'] or finding['free_ns']) / 1e6:.1f} ms"
        for finding in result.findings[:3]
    ]
    notes = [word for word in ("--spin", "--playback") if word in result.case["arguments"]]
    if result.is_disturbed:
        notes.append("disturbed")
    if result.is_right:
        notes.append(f"prediction off by {result.error_points:+.1f}")
    free = [f"{free_percent(truth):.1f}%" for truth in (result.truth, result.fixed) if truth]
    planted = ", ".join(map(describe, result.faults)) or "nothing"
    name = result.case["name"]
    return [name, planted, ", ".join(found) or "nothing", " to ".join(free), ", ".join(notes)]


def overview(results: Sequence[Result]) -> str:
    def nr_with(word: str) -> int:
        return sum(word in result.case["arguments"] for result in results)

    return (
        f"{len(results)} runs on a modelled device: {nr_with('--spin')} with a spinning consumer, "
        f"{nr_with('--playback')} on played-back timings, "
        f"{sum(result.case['in_guest'] for result in results)} in the guest.\n"
        f"{sum(result.is_disturbed for result in results)} were disturbed, "
        "by the lab's own clocks, and count like the rest."
    )


def render(results: Sequence[Result]) -> str:
    missed = [miss_row(each) for each in results if not each.is_right or is_mispredicted(each)]
    sections = [
        overview(results),
        "### Targets",
        targets(results),
        "### Cause of the first finding",
        confusion(results),
        "### Single faults",
        "Free is a median. An error is predicted less real Free after the fix, in points.",
        by_fault(results),
        "### Missed runs",
        table(["Run", "Planted", "Found", "Free", "Notes"], missed) if missed else "None.",
    ]
    return "\n\n".join(sections)
