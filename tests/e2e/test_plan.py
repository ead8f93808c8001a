"""advise --plan, on hosts with one planted problem. By default they have 2 nodes of 8 CPUs."""

import json

import pytest
from harness import TRACES, hbtrace
from planted import ACL, SQ, both_running, one_bubble
from planted_host import Host

NODE_0, NODE_1 = set(range(8)), set(range(8, 16))


def notes(plan, kind):
    return [note["text"] for note in plan["notes"] if note["kind"] == kind]


def gain_us(plan):
    return (plan["free_ns"] - plan["predicted_free_ns"]) // 1000


def test_healthy_host_gets_an_empty_plan(tmp_path):
    host = Host()
    for node in range(2):
        host.device(node)
        host.rank()
    plan = host.plan(tmp_path)
    assert (plan["schema"], plan["moves"], plan["notes"], gain_us(plan)) == (1, [], [], 0)
    assert "empty" in hbtrace("bind", tmp_path / "plan.json").stdout


def test_bound_job_stays_and_only_the_culprit_moves(tmp_path):
    host = Host()
    near, far = host.device(1, cpus={9}), host.device(0, cpus={3})
    host.strike(host.rank({10, 11}, {9}), near["sq"])
    host.rank({0, 1}, {3})
    changes = host.changes(plan := host.plan(tmp_path))
    # Its workqueue submits tasks too. The other device's driver harms nobody where it is.
    assert changes.keys() == {near["sq"], near["queue"]} and far["sq"] not in changes
    assert len(changes[near["sq"]]) == 1
    assert changes[near["sq"]] | changes[near["queue"]] == NODE_1 - {9, 10, 11}
    assert "kept off CPU 9 by dev0_sq_task" in plan["moves"][0]["reason"]
    assert gain_us(plan) == 3800


def test_unbound_host_gives_each_driver_thread_a_cpu_next_to_its_device(tmp_path):
    host = Host()
    drivers = [host.device(node) for node in (1, 0, 1)]
    ranks = [host.rank() for _ in drivers]
    host.strike(ranks[0], drivers[1]["sq"])
    changes = host.changes(plan := host.plan(tmp_path))
    homes = [changes[driver["sq"]] for driver in drivers]
    assert [len(cpus) for cpus in homes] == [1, 1, 1] and len(set.union(*homes)) == 3
    assert homes[0] | homes[2] <= NODE_1 and homes[1] <= NODE_0
    taken = set.union(*homes, *(changes[driver["queue"]] for driver in drivers))
    assert all(changes[r.main] == changes[r.launch] == host.online - taken for r in ranks)
    assert [move["kind"] for move in plan["moves"][:3]] == ["process"] * 3


def test_rank_that_was_not_profiled_is_spared_too(tmp_path):
    host = Host(nr_nodes=1)
    host.strike(host.rank({0, 1}), agent := host.thread("agent", {1}))
    main = host.thread("python3", {2, 3})
    host.trace.run(0, 2, host.thread("acl_thread", {2, 3}, pid=main.id).task)
    assert host.changes(host.plan(tmp_path)) == {agent: {4, 5, 6, 7}}


@pytest.mark.parametrize("nr_irqs, nr_cpus", [(17, 1), (200, 4)])
def test_all_irqs_of_a_device_move_together(tmp_path, nr_irqs, nr_cpus):
    host = Host()
    driver, other = host.device(1, nr_irqs), host.device(0)
    host.strike(host.rank({8, 9}), driver["irqs"][5])
    changes = host.changes(host.plan(tmp_path))
    assert changes.keys() == set(driver["irqs"]) and other["irqs"][0] not in changes
    (cpus,) = {frozenset(cpus) for cpus in changes.values()}
    assert len(cpus) == nr_cpus and cpus <= NODE_1 - {8, 9}


@pytest.mark.parametrize("culprit", ["kworker", "managed", "confined", "left", "launcher"])
def test_victim_moves_when_the_culprit_cannot(tmp_path, culprit):
    host = Host(nr_siblings=2)
    launcher = host.thread("torchrun", {3})
    rank = host.rank({1, 2}, {3}, facts={"parent_pid": launcher.id})
    culprits = {
        "kworker": lambda: host.kworker(3),
        "managed": lambda: host.add("irq", "some_card", {3}, is_fixed=True),
        "confined": lambda: host.thread("agent", cpuset={3}),
        "left": lambda: host.thread("etcd", {3}),
        "launcher": lambda: launcher,
    }
    host.strike(rank, culprits[culprit]())
    host.keep_busy(host.thread("tenant", {20}), 20)
    plan = host.plan(tmp_path, "--leave", "etc?")
    # CPU 4 is nearer, but shares its core with the tenant.
    assert host.changes(plan) == {rank.launch: {5}} and gain_us(plan) == 3800


def test_only_names_what_may_move(tmp_path):
    host = Host(nr_nodes=1)
    driver = host.device(0, cpus={1})
    host.strike(host.rank({0, 1}), driver["sq"])
    host.strike(host.rank({2, 3}), host.thread("agent", {3}))
    plan = host.plan(tmp_path, "--only", "dev*_sq_task")
    assert host.changes(plan).keys() == {driver["sq"]} and "agent" in notes(plan, "left")[0]


def test_service_moves_whole_unless_its_threads_have_their_own_masks(tmp_path):
    host = Host(nr_nodes=1)
    kubelet, database = host.thread("kubelet"), host.thread("postgres")
    helper = host.thread("kubelet", pid=kubelet.id)
    writer = host.thread("writer", {3}, pid=database.id)
    host.strike(host.rank({0, 1}), helper)
    host.strike(host.rank({2, 3}), writer)
    spare = {4, 5, 6, 7}
    assert host.changes(host.plan(tmp_path)) == {kubelet: spare, helper: spare, writer: spare}


def test_command_that_has_ended_is_moved_through_what_started_it(tmp_path):
    host = Host(nr_nodes=1)
    rank, script = host.rank({0, 1}), host.thread("monitor.sh")
    command = host.thread("du", parent_pid=script.id)
    host.strike(rank, command)
    host.trace.run(4900, 5, command.task)
    host.trace.sleep(5000, 5, command.task, "Z")
    assert host.changes(host.plan(tmp_path)) == {script: {2, 3, 4, 5, 6, 7}}


def test_unbound_kworker_is_moved_by_the_workqueue_mask(tmp_path):
    host = Host(nr_nodes=1)
    queues = host.add("workqueue", "*")
    host.strike(host.rank({0, 1}), host.thread("kworker/u17:2", is_fixed=True, is_kernel=True))
    assert host.changes(host.plan(tmp_path)) == {queues: {2, 3, 4, 5, 6, 7}}
    commands = host.report["findings"][0]["commands"]
    assert commands == ["echo fc > /sys/devices/virtual/workqueue/cpumask"]


def test_only_the_launch_thread_is_pinned(tmp_path):
    host = Host(nr_nodes=1, nr_siblings=2)
    rank = host.rank(on=(0, 1))
    worker = host.thread("pt_data_worker", parent_pid=rank.main.id)
    release = host.thread("release_thread", pid=rank.main.id)
    host.strike(rank, worker)
    changes = host.changes(plan := host.plan(tmp_path))
    rest = host.online - {1, 9}
    assert changes == {rank.launch: {1}, rank.main: rest, worker: rest, release: rest}
    assert [(move["kind"], move["role"]) for move in plan["moves"]] == [
        ("process", "main"),
        ("process", "worker"),
        ("thread", "launch"),
    ]


def test_too_few_cpus_give_a_partial_plan(tmp_path):
    host = Host(nr_nodes=1, nr_cores=5)
    free, confined = host.thread("agent", {1}), host.thread("backup", cpuset={2, 3})
    host.strike(host.rank({0, 1}), free)
    host.strike(host.rank(cpuset={2, 3}), confined)
    plan = host.plan(tmp_path)
    assert host.changes(plan) == {free: {4}}
    (left,) = notes(plan, "left")
    assert "rank 1" in left and "backup" in left
    assert [r["free_ns"] - r["predicted_free_ns"] for r in plan["ranks"]] == [3800_000, 0]


def test_prediction_counts_only_what_the_plan_ends(tmp_path):
    host = Host(nr_nodes=1, nr_cores=3)
    rank = host.rank(cpuset={0, 1}, cpus={0}, launch_cpus={1})
    culprits = [host.thread("agent", {1}), host.thread("backup", {1}), host.kworker(1)]
    for culprit, (start, end) in zip(
        culprits, [(1000, 2000), (2100, 3300), (3400, 4800)], strict=True
    ):
        host.trace.preempt(start, end, 1, rank.launch.task, culprit.task)
    host.play = lambda _: one_bubble(pid=rank.main.id, acl=rank.launch.id, rank=0)
    for cpu, thread in enumerate([rank.main, rank.launch]):
        host.keep_busy(thread, cpu)
    plan = host.plan(tmp_path)
    assert host.changes(plan).keys() == set(culprits[:2]) and gain_us(plan) == 1000 + 1200


def test_last_resort_is_named_as_one(tmp_path):
    host = Host(nr_nodes=1, nr_cores=2, nr_siblings=2)
    host.strike(host.rank({0}, {1}), host.thread("agent", {1}))
    (move,) = host.plan(tmp_path)["moves"]
    assert set(move["cpus"]) <= {2, 3} and "shares a core" in move["compromise"]


@pytest.mark.parametrize("cpus, nr_moves", [({0, 1}, 1), (NODE_0, 2)])
def test_two_ranks_on_the_same_cores_are_parted(tmp_path, cpus, nr_moves):
    host = Host(nr_nodes=1)
    first, second = host.rank(cpus), host.rank(cpus)
    host.strike(first, second.main)
    changes = host.changes(plan := host.plan(tmp_path))
    a, b = (changes.get(rank.main, cpus) for rank in (first, second))
    assert len(plan["moves"]) == nr_moves and not a & b and len(a) == len(b) >= 2
    assert bool(notes(plan, "shared_cores")) == (cpus != NODE_0)


def test_another_job_on_the_same_cores_is_named(tmp_path):
    host = Host(nr_nodes=1)
    tenant = host.thread("vllm", {0, 1, 2})
    host.strike(host.rank({0, 1, 2}), tenant)
    host.keep_busy(host.thread("engine", {0, 1, 2}, pid=tenant.id), 2)
    plan = host.plan(tmp_path)
    assert "vllm" in notes(plan, "shared_cores")[0]
    assert host.changes(plan)[tenant] == {3, 4, 5, 6, 7}


def test_mask_from_omp_proc_bind_is_widened(tmp_path):
    host = Host()
    host.device(1, cpus={15})
    rank = host.rank({8}, OMP_PROC_BIND="true")
    host.strike(rank, rank.main)
    changes = host.changes(plan := host.plan(tmp_path))
    assert changes == {rank.main: {8, 9}, rank.launch: {8, 9}} and gain_us(plan) > 3700
    assert "OMP_PROC_BIND" in notes(plan, "inherited_mask")[0]
    assert [row["kind"] for row in host.report["bad_bindings"]] == ["inherited_mask"]
    assert "Bad bindings:" in hbtrace("advise", tmp_path).stdout


def far_host(is_slow=True, cpus=(0, 1, 2, 3), **rank):
    host = Host()
    host.device(1, cpus={15})
    host.device(0, cpus={7})
    rank = host.rank(set(cpus), **rank)
    rank.is_slow = is_slow
    return host, rank


def test_rank_far_from_its_device_moves_only_if_its_own_work_is_slow(tmp_path):
    host, rank = far_host(cpus=range(1, 6), launch_cpus={0})
    changes = host.changes(plan := host.plan(tmp_path / "slow"))
    assert changes.keys() == {rank.main, rank.launch}
    # It keeps its width and its pin.
    assert [len(changes[thread]) for thread in (rank.main, rank.launch)] == [5, 1]
    assert changes[rank.main] | changes[rank.launch] == set(range(8, 14))
    assert "8-15" in notes(plan, "far_from_device")[0] and "memory" in notes(plan, "assumed")[0]

    plan = far_host(is_slow=False)[0].plan(tmp_path / "healthy")
    assert plan["moves"] == [] and notes(plan, "far_from_device")

    host, rank = far_host(is_slow=False)
    host.strike(rank, agent := host.thread("agent", {1}))
    assert host.changes(host.plan(tmp_path / "struck")).keys() == {agent}


def test_rank_is_not_moved_into_a_tight_spot(tmp_path):
    host, _ = far_host(cpus=range(7))
    for cpu in range(8, 12):
        host.keep_busy(host.thread("tenant", {cpu}), cpu)
    plan = host.plan(tmp_path)
    assert plan["moves"] == [] and "no room" in notes(plan, "left")[0]


def test_idle_node_is_used_before_the_jobs_range_is_cut(tmp_path):
    host = Host()
    host.strike(host.rank(NODE_0), agent := host.thread("agent", {1}))
    assert host.changes(host.plan(tmp_path)) == {agent: NODE_1}


def test_program_keeps_a_share_of_every_node(tmp_path):
    host = Host(nr_nodes=8, nr_cores=24)
    host.strike(host.rank(), runtime := host.thread("containerd"))
    changes = host.changes(plan := host.plan(tmp_path))
    assert len(changes[runtime]) == 24 and all(changes[runtime] & host.node(n) for n in range(8))
    assert "inherits" in plan["moves"][-1]["compromise"]


def test_busy_pool_moves_whole_and_keeps_room_for_its_load(tmp_path):
    host = Host(nr_nodes=1, nr_cores=64)
    parent = host.thread("postmaster")
    pool = [host.thread("postgres", parent_pid=parent.id) for _ in range(41)]
    host.strike(rank := host.rank(), pool[0])
    for cpu, process in enumerate(pool[1:], 8):
        host.keep_busy(process, cpu)
    changes = host.changes(host.plan(tmp_path))
    assert len(changes[rank.main]) == 16
    assert all(changes[process] == host.online - changes[rank.main] for process in pool)


@pytest.mark.parametrize("release", ["release_thread", "Release_thread"])
def test_cpus_that_a_binder_set_aside_stay_so(tmp_path, release):
    host = Host(nr_nodes=1)
    driver, rank = host.device(0, cpus={3}), host.rank({4, 5}, {3})
    for irq in driver["irqs"]:
        irq.cpus = {1}
    host.thread(release, {2}, pid=rank.main.id)
    host.strike(rank, driver["sq"])
    changes = host.changes(host.plan(tmp_path))
    assert changes[driver["sq"]] | changes[driver["queue"]] == {0, 6, 7}


def test_mailbox_irq_is_the_drivers(tmp_path):
    host = Host(nr_nodes=1)
    host.strike(host.rank({0, 1}), host.add("irq", "trs-mbox-3-0"))
    assert [(move["kind"], move["role"]) for move in host.plan(tmp_path)["moves"]] == [
        ("irq", "driver")
    ]


def test_peer_is_known_by_its_rank_variable(tmp_path):
    host = Host(nr_nodes=1)
    peer = host.thread("python3")
    host.settings.append({"pid": peer.id, "name": "RANK", "value": "1"})
    host.strike(host.rank(), peer)
    plan = host.plan(tmp_path)
    assert [(row["rank"], len(row["cpus"])) for row in plan["ranks"]] == [(0, 4), (1, 4)]


def test_rank_on_isolated_cpus_is_spread_over_them(tmp_path):
    host = Host(nr_nodes=1, isolated={4, 5, 6, 7})
    rank = host.rank({4, 5, 6, 7}, on=(4, 4))
    host.strike(rank, rank.main)
    changes = host.changes(plan := host.plan(tmp_path))
    assert changes == {rank.launch: {4}, rank.main: {5, 6, 7}} and notes(plan, "isolated_range")


def test_cpuset_that_keeps_a_rank_from_its_device_is_named(tmp_path):
    plan = far_host(cpuset=NODE_0)[0].plan(tmp_path)
    assert "its cpuset has none of them" in notes(plan, "left")[0]


@pytest.mark.parametrize(
    "rank, options, is_far",
    [
        ({"ASCEND_RT_VISIBLE_DEVICES": "1"}, [], False),
        ({"ASCEND_RT_VISIBLE_DEVICES": "1,0"}, [], None),
        ({"facts": {"cgroup": "/docker/abc"}}, [], None),
        ({"facts": {"has_unknown_settings": True}}, [], None),
        ({"facts": {"cgroup": "/docker/abc"}}, ["--device-cpus", "0=8-15"], True),
    ],
)
def test_device_is_never_guessed(tmp_path, rank, options, is_far):
    (row,) = (plan := far_host(**rank)[0].plan(tmp_path, *options))["ranks"]
    assert row["device_cpus"] == {True: "8-15", False: "0-7", None: None}[is_far]
    assert bool(notes(plan, "far_from_device")) == bool(is_far)


def test_wandering_rank_is_kept_to_its_devices_node(tmp_path):
    host = Host()
    host.device(1, cpus={15})
    rank = host.rank()
    host.play = lambda _: one_bubble(enqueued=4880, pid=rank.main.id, acl=rank.launch.id, device=0)
    host.trace.run(0, 9, rank.launch.task)
    host.trace.sleep(7000, 9, rank.launch.task)
    for turn in range(7):
        cpu = 8 * (turn % 2)
        host.trace.run(1000 * turn + 1, cpu, rank.main.task)
        host.trace.sleep(1000 * turn + 1000, cpu, rank.main.task)
    plan = host.plan(tmp_path)
    assert host.changes(plan) == {rank.main: NODE_1, rank.launch: NODE_1} and gain_us(plan) == 0
    assert "changed NUMA node 5 times" in notes(plan, "wandering")[0]


def test_trace_from_another_tool_says_what_it_assumed(tmp_path):
    trace, path = both_running(), tmp_path / "plan.json"
    trace.preempt(1000, 4800, 1, ACL, SQ)
    hbtrace("advise", trace.save(tmp_path / "t.txt"), one_bubble().save(tmp_path), "--plan", path)
    plan = json.loads(path.read_text())
    moves = [(move["tid"], move["cpus"], move["old_cpus"]) for move in plan["moves"]]
    assert moves == [(ACL[1], [1], None), (SQ[1], [2], None)]
    assert (
        "no host snapshot" in notes(plan, "assumed")[0] and "CPUs 0-3" in notes(plan, "assumed")[0]
    )


def test_trace_alone_gives_moves_but_no_prediction(tmp_path):
    path, truth = tmp_path / "plan.json", json.loads((TRACES / "sq-task/truth.json").read_text())
    hbtrace("advise", TRACES / "sq-task/trace.dat", "--plan", path)
    plan = json.loads(path.read_text())
    assert [move["tid"] for move in plan["moves"]] == [truth["culprit"]["tid"]]
    assert plan["predicted_free_ns"] is None and "no prediction" in hbtrace("bind", path).stdout


def test_profile_alone_gives_no_plan(tmp_path):
    done = hbtrace("advise", one_bubble().save(tmp_path), "--plan", tmp_path / "p.json", status=1)
    assert "hbtrace record" in done.stderr and not (tmp_path / "p.json").exists()


def test_plan_replaces_only_a_plan(tmp_path):
    host, _ = far_host()
    assert host.plan(tmp_path)["moves"]
    hbtrace("advise", tmp_path, "--plan", tmp_path / "plan.json")
    (tmp_path / "notes.md").write_text("mine")
    inputs = [tmp_path / "trace.dat", *tmp_path.glob("*/*/trace_view.json")]
    for path in [tmp_path / "notes.md", *inputs]:
        before = path.read_bytes()
        reason = "is also an input" if path in inputs else "not a plan"
        assert reason in hbtrace("advise", tmp_path, "--plan", path, status=1).stderr
        assert path.read_bytes() == before
