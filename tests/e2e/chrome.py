"""An independent reading of an Ascend JSON timeline, in exact decimals."""

import collections
import json
from decimal import ROUND_HALF_UP, Decimal


def to_ns(us):
    return int((Decimal(us) * 1000).to_integral_value(ROUND_HALF_UP))


class ChromeTrace:
    def __init__(self, path):
        self.events = json.loads(path.read_text(), parse_float=Decimal)
        self.spans = [event for event in self.events if event["ph"] == "X"]
        self.groups = {
            event["pid"]: event["args"]["name"]
            for event in self.events
            if event["name"] == "process_name"
        }

    def overlap_totals(self):
        totals = collections.Counter()
        for span in self.spans:
            if self.groups.get(span["pid"]) == "Overlap Analysis":
                totals[span["name"]] += to_ns(span["dur"])
        return totals

    def slices(self, offset_ns=0):
        return collections.Counter(
            (span["name"], to_ns(span["ts"]) - offset_ns, to_ns(span["dur"])) for span in self.spans
        )

    def flow_ends(self, offset_ns=0):
        """When each flow that has a start ends, and when it starts."""
        starts = {(e["cat"], e["id"]): to_ns(e["ts"]) for e in self.events if e["ph"] == "s"}
        return [
            (to_ns(event["ts"]) - offset_ns, starts[event["cat"], event["id"]] - offset_ns)
            for event in self.events
            if event["ph"] == "f" and (event["cat"], event["id"]) in starts
        ]

    def nr_samples(self):
        counters = [event for event in self.events if event["ph"] == "C"]
        return sum(len(event["args"].keys() - {"acc_id"}) for event in counters)
