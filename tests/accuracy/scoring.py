"""Holds a report of advise against the lab's truth."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cases import DOUBLE, FAULTS
from recording import MAX_DISTURBANCE, Json, RunFailed, disturbance, read_json

# Both threads suffer these.
WITHOUT_ONE_VICTIM = ("wakeup", "throttled")


def free_percent(times: Json, prefix: str = "") -> float:
    return float(100 * times[f"{prefix}free_ns"] / times[f"{prefix}span_ns"])


def tid_of(thread: Json | None) -> int | None:
    """As the lab knows it."""
    return (thread.get("ns_tid") or thread["tid"]) if thread else None


def has_culprit(finding: Json, fault: Json) -> bool:
    planted, found = fault["culprit"], finding["culprit"]
    if not planted:
        return True
    if not found or found["name"] != planted["name"]:
        return False
    return not planted["tids"] or tid_of(found) in planted["tids"]


@dataclass(frozen=True)
class Result:
    case: Json
    truth: Json
    fixed: Json | None  # the truth of the rerun without the fault
    report: Json

    @property
    def kind(self) -> str:
        return str(self.case["kind"])

    @property
    def faults(self) -> list[Json]:
        return [fault for fault in self.truth["faults"] if fault["scenario"] in FAULTS]

    @property
    def findings(self) -> list[Json]:
        return list(self.report["findings"])

    @property
    def is_disturbed(self) -> bool:
        truths = [self.truth, self.fixed] if self.fixed else [self.truth]
        return not self.case["in_guest"] and max(map(disturbance, truths)) > MAX_DISTURBANCE

    def matches(self, finding: Json, fault: Json) -> bool:
        return bool(finding["cause"] == fault["cause"]) and (
            self.case["in_guest"] or has_culprit(finding, fault)
        )

    def is_against_a_thread(self, finding: Json) -> bool:
        decoys = {fault["helper_tid"] for fault in self.truth["faults"]} - {None}
        return tid_of(finding["culprit"]) is not None or tid_of(finding["victim"]) in decoys

    @property
    def is_right(self) -> bool:
        if not self.faults:
            return not any(map(self.is_against_a_thread, self.findings))
        leading = self.findings[: 3 if self.kind == DOUBLE else 1]
        return all(any(self.matches(each, fault) for each in leading) for fault in self.faults)

    @property
    def has_right_victim(self) -> bool:
        """For a single fault."""
        (fault,) = self.faults
        if not self.is_right or not fault["victim"] or fault["cause"] in WITHOUT_ONE_VICTIM:
            return self.is_right
        return tid_of(self.findings[0]["victim"]) == tid_of(fault["victim"])

    @property
    def predicted_percent(self) -> float | None:
        """Free after the single fault is fixed, by the first finding that names it."""
        for finding in self.findings:
            if self.matches(finding, self.faults[0]):
                has_one = finding.get("predicted_span_ns")
                return free_percent(finding, "predicted_") if has_one else None
        return None

    @property
    def error_points(self) -> float:
        """Predicted less real. A report with no prediction has promised no gain."""
        assert self.fixed
        predicted = self.predicted_percent
        if predicted is None:
            predicted = free_percent(self.truth)
        return predicted - free_percent(self.fixed)


def score(hbtrace: Path, directory: Path) -> Result:
    command = [str(hbtrace), "advise", "--json", str(directory / "run")]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise RunFailed(f"{' '.join(command)}: status {done.returncode}\n{done.stderr.strip()}")
    fixed = directory / "fixed" / "truth.json"
    return Result(
        read_json(directory / "case.json"),
        read_json(directory / "run" / "truth.json"),
        read_json(fixed) if fixed.exists() else None,
        json.loads(done.stdout),
    )
