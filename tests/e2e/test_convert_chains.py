"""The chain of causes and threads that is drawn for a bubble."""

import pytest
from perfetto import convert_and_query, convert_to_lanes, needs_perfetto
from planted import ACL, MAIN, T0_NS, Profile, both_running, one_bubble

KUBELET = ("kubelet", 800)
PIN = ("pt_pin_memory", 102)


def handed_on(tmp_path):
    """The main thread waits for another, which kubelet keeps off CPU 3; then it enqueues."""
    trace = both_running()
    trace.run(0, 3, PIN)
    trace.sleep(950, 0, MAIN)
    trace.preempt(1000, 4000, 3, PIN, KUBELET)
    trace.wake(4100, 3, PIN, MAIN, 0)
    trace.run(4100, 0, MAIN)
    return [trace.save(tmp_path / "t.txt"), one_bubble(enqueued=4800).save(tmp_path)]


@needs_perfetto
@pytest.mark.parametrize("ending", ["pftrace", "json"])
def test_arrows_lead_through_the_threads_to_the_task(tmp_path, ending):
    owner = "(select h.name from thread h join thread_track t using (utid) where t.id = b.track_id)"
    rows = convert_and_query(
        tmp_path,
        handed_on(tmp_path),
        ending,
        arrows=f"""select slice_out, slice_in, b.name, b.ts - {T0_NS}, {owner} from flow
            join slice b on b.id = slice_in""",
        hops=f"""select c.id, b.id, c.name, c.ts - {T0_NS}, c.dur from slice c
            join slice b on b.id = c.parent_id where b.name = 'preempted' order by c.ts""",
    )
    assert rows["problems"] == []
    assert rows["hops"][0][2:] == ("preempted: kubelet", 1000_000, 3000_000)
    ends = [start + dur for *_, start, dur in rows["hops"]]
    assert [start for *_, start, _ in rows["hops"][1:]] == ends[:-1] and ends[-1] == 5000_000

    following = {row[0]: row[1:] for row in rows["arrows"]}
    (at,) = following.keys() & rows["hops"][0][:2]
    path = []
    while at in following:
        at, *step = following[at]
        path.append(step)
    assert [start for _, start, _ in path] == [1000_000, 4100_000, 4800_000, 5000_000]
    assert (path[0][0], path[-1][0]) == ("preempted: kubelet", "aclnnMm")
    assert [thread.split()[0] for *_, thread in path[:-1]] == [PIN[0], MAIN[0], ACL[0]]


def test_only_the_longest_of_many_bubbles_get_a_chain(tmp_path):
    profile = Profile()
    for i in range(3000):
        start = 100 * i + (40 if i % 500 == 7 else 0)
        profile.task(start, 100 * i + 90, launch=(start - 4, start - 2))
    directory = profile.save(tmp_path)

    def chained(*cut):
        lanes = convert_to_lanes(tmp_path, directory, *cut)
        (turns,) = [slices for name, slices in lanes.items() if "holds up" in name]
        return [start for _, start, _ in turns]

    assert len(chained()) == 1000
    assert {100 * i - 10 for i in range(7, 3000, 500)} <= set(chained())
    assert len(chained("--from", "@5000.25")) == 499
