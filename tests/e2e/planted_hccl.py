"""Ascend profiles of ranks that meet in a mesh all-reduce, with the tasks on its planes."""

import json

from planted import Profile

PAYLOAD_BYTES = 4 << 20
WORK_US, TRANSFER_US = 6_000, 400


class MeshRank(Profile):
    def __init__(self, rank, place, size, group):
        super().__init__(pid=100 + 10 * rank, acl=101 + 10 * rank, rank=rank, device=rank % 8)
        self.place, self.size = place, size
        self.hccl = self.pid << 10 | 16 << 5 | rank % 8
        names = [f"Group {group} Communication", *(f"Plane {n}" for n in range(size))]
        self.events.append(
            {"ph": "M", "name": "process_name", "pid": self.hccl, "args": {"name": "HCCL"}}
        )
        self.events += [
            {"ph": "M", "name": "thread_name", "pid": self.hccl, "tid": n, "args": {"name": name}}
            for n, name in enumerate(names)
        ]

    def part(self, plane, start, end, name, peer, size=0, link="INVALID_TYPE"):
        args = {"src rank": self.place, "dst rank": peer, "size(Byte)": size, "link type": link}
        self.span(self.hccl, 1 + plane, start, end, name, args=args)

    def all_reduce(self, number, arrivals, transfers, end):
        """Both are by place: when each peer came, and how long the copy from it took."""
        start, moved = arrivals[self.place], max(arrivals) + 2
        args = {"count": PAYLOAD_BYTES // 4 * self.size, "data_type": "FP32"}
        self.span(self.hccl, 0, start, end, f"hcom_allReduce__271_{number}_1", args=args)
        for plane in range(1, self.size):
            peer = (self.place + plane) % self.size
            self.part(plane, start + 1, max(start + 1, arrivals[peer]), "Notify_Wait", peer)
            copied = moved + transfers[peer]
            self.part(plane, moved, copied, "Reduce_Inline", peer, PAYLOAD_BYTES, "HCCS")


def write_mesh(
    parent, ranks, present, late_us=None, slow_links=None, nr_steps=6, lists_ranks=False
):
    """late_us is by rank; slow_links gives a factor for a set of two ranks."""
    late_us, slow_links = late_us or {}, slow_links or {}
    group = "group_name_3" if lists_ranks else "0"
    profiles = [MeshRank(rank, ranks.index(rank), len(ranks), group) for rank in present]
    now = 100
    for step in range(nr_steps):
        works = [WORK_US + late_us.get(rank, 0) + (7 * rank + 3 * step) % 11 for rank in ranks]
        arrivals = [now + 60 + work for work in works]
        end = max(arrivals) + 4 + TRANSFER_US * max(slow_links.values(), default=1)
        for profile in profiles:
            factors = [slow_links.get(frozenset((profile.rank, peer)), 1) for peer in ranks]
            profile.op(now, end + 10, f"ProfilerStep#{step}")
            profile.task(now + 50, now + 50 + works[profile.place], launch=(now + 10, now + 40))
            profile.all_reduce(step, arrivals, [TRANSFER_US * f for f in factors], end)
            profile.task(end + 2, end + 8, launch=(now + 50, now + 60))
            profile.api(now + 70, end + 9, "AscendCL@aclrtSynchronizeStream", profile.acl)
        now = end + 20
    for profile in profiles:
        root = profile.save(parent)
        if lists_ranks:
            groups = {group: {"group_rank": profile.place, "global_ranks": ranks}}
            (root / "profiler_metadata.json").write_text(
                json.dumps({"parallel_group_info": groups})
            )
    return parent
