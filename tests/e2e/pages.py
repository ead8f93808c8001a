"""Planted runs for the HTML pages, and a reader for pages that needs no browser."""

import re
from html.parser import HTMLParser

from harness import hbtrace
from planted import ACL, SQ, Profile, both_running, one_bubble
from planted_host import Host

# A thread's name holds 15 bytes.
HOSTILE_THREADS = ["</script><b id>", "<!--\"'&amp;%s\u00e9", "\u2028<img src=x>"]
HOSTILE = "</script></pre><img src=//x onerror=alert(1)>\"'<!--\u2028&lt;%n"


class Page(HTMLParser):
    """texts has the text nodes, and tags each start tag with its attributes."""

    def __init__(self, path):
        super().__init__()
        self.path, self.tags, self.texts, self.comments = path, [], [], []
        self.source = path.read_bytes().decode("utf-8")
        self.feed(self.source)
        self.close()
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if data.strip() and self.tags[-1][0] not in ("style", "script"):
            self.texts.append(data.strip())

    def handle_comment(self, data):
        self.comments.append(data)

    def rows(self, table_id):
        """The cells of each row of a heat map."""
        table = self.source.split(f"id={table_id}>")[1].split("</table>")[0]
        return [
            [re.sub("<.*?>", "", cell).strip() for cell in re.split("<t[hd]\\b[^>]*>", row)[1:]]
            for row in table.split("<tr")[1:]
        ]

    def culprits(self):
        """(name, start, length) of what the timelines mark, but for the row of causes."""
        marked = r'class="culprit[^>]*data-ns="(-?\d+) (\d+)">.*?&#9670; (.*?)</text>'
        return [(name, int(at), int(ns)) for at, ns, name in re.findall(marked, self.source)]


def page_of(directory, *arguments, command="advise"):
    path = directory / "page.html"
    hbtrace(command, *arguments, "--html", path)
    return Page(path)


def preempted(directory, culprit=SQ):
    """Of a bubble from 1000 to 5000 us, in a span of 5900, the culprit takes 1100 to 4800."""
    directory.mkdir(exist_ok=True)
    trace = both_running()
    trace.preempt(1100, 4800, 1, ACL, culprit)
    trace.save(directory / "trace.txt")
    one_bubble().save(directory)
    return directory


def stepped(directory, gaps_us, rank=0, op="aten::mm", host="node1"):
    """Each step of 10 ms is a gap, in which the host is in op, and then one task."""
    profile = Profile(pid=100 + rank, rank=rank)
    for number, gap in enumerate(gaps_us):
        start = number * 10_000
        ready = start + gap
        profile.op(start, start + 9999, f"ProfilerStep#{number}")
        profile.op(start + 1, ready - 50, op)
        profile.queued((ready - 60, ready - 50), (ready - 40, ready - 5))
        profile.task(ready, start + 10_000, launch=(ready - 30, ready - 10), name=op)
    profile.save(directory, host=host)
    return directory


def hostile_host(directory):
    """Each rank is struck by something with a hostile name, which the plan then moves."""
    host = Host()
    culprits = [host.thread(name, cgroup=HOSTILE) for name in HOSTILE_THREADS]
    for culprit in [*culprits, host.add("irq", HOSTILE)]:
        host.strike(host.rank(), culprit)
    return host.save(directory)
