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
        # A device whose tasks start before their launches is drawn later, by just enough.
        early_ns = -self.shortest_launch_delay()
        self.device_shift_ns = early_ns + 1 if early_ns > 0 else 0
        self.device_pids = {
            event["pid"]
            for event in self.events
            if event["name"] == "process_labels" and event["args"]["labels"].startswith("NPU")
        }

    def shortest_launch_delay(self):
        """From the call that has a task's id; at Level0, which has no calls, from its flow."""
        calls, tasks = {}, []
        for span in self.spans:
            link = (span.get("args", {}).get("connection_id"), to_ns(span["ts"]))
            if link[0] is not None and self.groups.get(span["pid"]) == "CANN":
                calls[link[0]] = link[1]
            elif "Task Type" in span.get("args", {}):
                tasks.append(link)
        if not calls:
            ends = [event for event in self.events if event.get("cat") == "HostToDevice"]
            calls = {end["id"]: to_ns(end["ts"]) for end in ends if end["ph"] == "s"}
            tasks = [(end["id"], to_ns(end["ts"])) for end in ends if end["ph"] == "f"]
        return min((start - calls[link] for link, start in tasks if link in calls), default=0)

    def host_ns(self, event):
        return to_ns(event["ts"]) + self.device_shift_ns * (event["pid"] in self.device_pids)

    def overlap_totals(self):
        totals = collections.Counter()
        for span in self.spans:
            if self.groups.get(span["pid"]) == "Overlap Analysis":
                totals[span["name"]] += to_ns(span["dur"])
        return totals

    def slices(self, offset_ns=0):
        return collections.Counter(
            (span["name"], self.host_ns(span) - offset_ns, to_ns(span["dur"]))
            for span in self.spans
        )

    def flow_ends(self, offset_ns=0):
        """When each flow that has a start ends, and when it starts."""
        starts = {(e["cat"], e["id"]): to_ns(e["ts"]) for e in self.events if e["ph"] == "s"}
        return [
            (self.host_ns(event) - offset_ns, starts[event["cat"], event["id"]] - offset_ns)
            for event in self.events
            if event["ph"] == "f" and (event["cat"], event["id"]) in starts
        ]

    def nr_samples(self):
        counters = [event for event in self.events if event["ph"] == "C"]
        return sum(len(event["args"].keys() - {"acc_id"}) for event in counters)
