"""Reads triage's report."""

import json

from harness import hbtrace


class Verdict(dict):
    """The JSON report, with short cuts to what tests compare."""

    @property
    def answer(self):
        """The verdict, and each culprit's rank and cause."""
        return self["verdict"], [(party["rank"], party["cause"]) for party in self["culprits"]]

    @property
    def culprit(self):
        (only,) = self["culprits"]
        return only

    @property
    def victims(self):
        return [(party["rank"], party["cause"]) for party in self["victims"]]

    @property
    def warnings(self):
        return [finding["kind"] for finding in self["findings"] if finding["weight"] == "warning"]

    @property
    def advice(self):
        return " ".join(self["next_steps"])

    def finding(self, kind):
        return next((finding for finding in self["findings"] if finding["kind"] == kind), None)


def triage(*arguments, **options):
    return Verdict(json.loads(hbtrace("triage", "--json", *arguments, **options).stdout))
