"""Holds advise's slow ranks against the planted ones, and prints the results as Markdown."""

import json
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from recording import Json, RunFailed
from tables import Row, percentile, share_target, table

MAX_LISTED_RANKS = 9


def run_advise(hbtrace: Path, *arguments: str | Path) -> str:
    done = subprocess.run([hbtrace, "advise", *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        words = " ".join(map(str, arguments))
        raise RunFailed(f"hbtrace advise {words}: status {done.returncode}\n{done.stderr.strip()}")
    return done.stdout


@dataclass(frozen=True)
class Verdict:
    slow_ranks: list[int]
    kinds: dict[int, str]
    slow_links: list[list[int]]
    missing_ranks: list[int]
    step_ns: int | None
    predicted_step_ns: int | None

    @classmethod
    def of(cls, report: Json) -> "Verdict":
        cluster = report.get("cluster") or {}
        return cls(
            report["slow_ranks"],
            {slow["rank"]: slow["kind"] for slow in cluster.get("slow", [])},
            [link["ranks"] for link in cluster.get("slow_links", [])],
            cluster.get("missing_ranks", []),
            cluster.get("step_ns"),
            cluster.get("predicted_step_ns"),
        )


def verdicts(
    hbtrace: Path, raw: Path, hosts: Iterable[Sequence[Path]], summaries: Path
) -> tuple[Verdict, Verdict]:
    """From the raw files, and from one summary of each host's."""
    summaries.mkdir()
    for number, inputs in enumerate(filter(None, hosts)):
        run_advise(hbtrace, *inputs, "--summary", summaries / f"host{number}.summary")
    direct, merged = (json.loads(run_advise(hbtrace, "--json", path)) for path in (raw, summaries))
    return Verdict.of(direct), Verdict.of(merged)


@dataclass(frozen=True)
class Result:
    case: str  # as --case takes it
    job: str
    fault: str
    planted: dict[int, str]  # each rank's kind
    missing_ranks: list[int]
    step_ns: int
    healthy_step_ns: int
    found: Verdict
    from_summaries: Verdict

    @property
    def is_link(self) -> bool:
        return "link" in self.planted.values()

    @property
    def spares_others(self) -> bool:
        return set(self.found.slow_ranks) <= set(self.planted)

    @property
    def is_right(self) -> bool:
        named = self.found.slow_ranks
        if self.is_link:
            (rank,) = self.planted
            is_seen = bool(named) or any(rank in ranks for ranks in self.found.slow_links)
            return is_seen and self.spares_others
        return (bool(named) and named[0] in self.planted) if self.planted else not named

    @property
    def has_right_kind(self) -> bool:
        """A link that is pinned on no rank has only its entry to show."""
        named = [rank for rank in self.found.slow_ranks if rank in self.planted]
        return self.is_right and all(self.found.kinds.get(r) == self.planted[r] for r in named)

    @property
    def has_same_verdict(self) -> bool:
        return self.found == self.from_summaries

    @property
    def error_percent(self) -> float:
        """Of the predicted step. A report with no prediction has promised no gain."""
        predicted_ns = self.found.predicted_step_ns or self.step_ns
        return 100 * (predicted_ns / self.healthy_step_ns - 1)

    @property
    def flaws(self) -> list[str]:
        checks = {
            "verdict": self.is_right,
            "kind": self.has_right_kind or not self.is_right,
            "others named": self.spares_others or not self.is_right,
            "false link": self.is_link or not self.found.slow_links,
            "missing ranks": self.found.missing_ranks == self.missing_ranks,
            "summaries": self.has_same_verdict,
        }
        return [name for name, holds in checks.items() if not holds]


def share(hits: Sequence[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}" if hits else "no such runs"


def spread(errors: Sequence[float]) -> str:
    sizes = list(map(abs, errors))
    if not sizes:
        return "no such runs"
    return f"median {statistics.median(sizes):.1f}%, 95th percentile {percentile(sizes, 95):.1f}%"


def figures(results: Sequence[Result]) -> list[Row]:
    healthy = [each for each in results if not each.planted]
    faulty = [each for each in results if each.planted]
    slow = [each for each in faulty if not each.is_link]
    step_errors = [100 * (r.found.step_ns / r.step_ns - 1) for r in results if r.found.step_ns]
    others = {
        "Every planted rank is named": share(
            [set(r.planted) <= set(r.found.slow_ranks) for r in slow]
        ),
        "No other rank is named": share([r.spares_others for r in slow]),
        "The kind is right": share([r.has_right_kind for r in slow]),
        "A slow link is found, and no other rank named": share(
            [r.is_right for r in faulty if r.is_link]
        ),
        "No link is named where none is slow": share(
            [not r.found.slow_links for r in results if not r.is_link]
        ),
        "The missing ranks are listed": share(
            [r.found.missing_ranks == r.missing_ranks for r in results if r.missing_ranks]
        ),
        "Summaries give the same verdict": share([r.has_same_verdict for r in results]),
        "The step time is given": share([bool(r.found.step_ns) for r in results]),
        "Error of the recorded step": spread(step_errors),
        "Error of the predicted step": spread([r.error_percent for r in faulty]),
    }
    return [
        share_target("The planted rank is first in at least 98%", [r.is_right for r in slow], 98),
        share_target(
            "At most 1% of healthy runs name a rank", [not r.is_right for r in healthy], 0, 1
        ),
        *([text, figure, ""] for text, figure in others.items()),
    ]


def by_fault(results: Sequence[Result]) -> Iterable[Row]:
    groups = defaultdict(list)
    for result in results:
        if result.planted:
            groups[result.fault].append(result)
    for fault, group in sorted(groups.items()):
        right, kind = [r.is_right for r in group], [r.has_right_kind for r in group]
        yield [fault, share(right), share(kind), spread([r.error_percent for r in group])]


def ranks_text(kinds: Iterable[tuple[int, str | None]]) -> str:
    words = [f"{rank} {kind}" for rank, kind in kinds]
    more = len(words) - MAX_LISTED_RANKS
    return ", ".join(words[:MAX_LISTED_RANKS]) + (f" and {more} more" if more > 0 else "")


def miss_row(result: Result) -> Row:
    found = result.found
    named = ranks_text((rank, found.kinds.get(rank)) for rank in found.slow_ranks) or "none"
    return [
        result.case,
        ", ".join(result.flaws),
        result.job,
        f"{result.fault} {ranks_text(result.planted.items())}".strip(),
        f"{1 - result.healthy_step_ns / result.step_ns:.1%}",
        named + (f"; {len(found.slow_links)} links" if found.slow_links else ""),
    ]


def render(title: str, results: Sequence[Result]) -> str:
    parts = [
        f"## {title}: {len(results)} runs",
        table(["Target", "Figure", "Reached"], figures(results)),
        table(["Fault", "Right", "Right kind", "Error of the predicted step"], by_fault(results)),
    ]
    if misses := [miss_row(result) for result in results if result.flaws]:
        parts.append(table(["Case", "Wrong", "Job", "Planted", "Cost", "Named"], misses))
    return "\n\n".join(parts) + "\n"
