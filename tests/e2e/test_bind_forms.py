"""What bind prints: the moves, the map, and each lasting form, read by the tool it is for."""

import configparser
import json
import os
import secrets
import shlex
import subprocess
import sys

import pytest
from harness import hbtrace, run
from planted_host import Host, cpus_of

JOB_ID, TENANT_ID = "a1" * 32, "b2" * 32
FORMS = ["shell", "torch_npu", "msrun", "systemd", "irqbalance", "docker"]


class Planned:
    """Four ranks in one container, struck by a service, a container, a driver thread and an IRQ."""

    def __init__(self, directory, name="kubelet", unit="kubelet", **settings):
        host, job = Host(isolated={15}), {"cgroup": f"/system.slice/docker-{JOB_ID}.scope"}
        self.host, self.path = host, directory / "plan.json"
        self.drivers = [host.device(node, cpus={1 + 8 * node}) for node in (0, 1, 0, 1)]
        self.service = host.thread(name, cgroup=f"/system.slice/{unit}.service")
        self.tenant = host.thread("nginx", cgroup=f"/docker/{TENANT_ID}")
        culprits = [self.drivers[0]["sq"], self.drivers[1]["irqs"][0], self.service, self.tenant]
        for cpus, culprit in zip([{0, 1}, {8, 9}, {2, 3}, {10, 12}], culprits, strict=True):
            host.strike(host.rank(cpus, facts=job, **settings), culprit)
        self.changes = host.changes(host.plan(directory))

    def emit(self, form):
        return hbtrace("bind", self.path, "--emit", form).stdout


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    return Planned(tmp_path_factory.mktemp("planned"))


def variable(script, name, **settings):
    return run("sh", "-c", f'{script}\nprintf %s "${name}"', env=settings).stdout


def test_map_shows_each_cpu_before_and_after(tmp_path):
    host = Host(nr_cores=4)
    host.strike(host.rank({0, 1}), host.device(0, cpus={1})["irqs"][0])
    host.device(1, cpus={7})
    host.strike(host.rank({4, 5}), host.thread("agent", {5, 6}, cpuset={5, 6}))
    host.plan(tmp_path)
    text = hbtrace("bind", tmp_path / "plan.json").stdout
    lines = [line.split() for line in text.splitlines()]
    assert [line[1] for line in lines if line[:1] == ["before"]] == ["0*..", "1*o."]
    assert [line[1] for line in lines if line[:1] == ["after"]] == ["00i.", "11o."]
    assert "5-6 -> 6" in text and "Rank 1     Free  67.8% -> 9.5%" in text


def test_cpu_affinity_conf(planned):
    assert variable(planned.emit("torch_npu"), "CPU_AFFINITY_CONF") == (
        "1,npu0:0-1,npu1:8-9,npu2:2-3,npu3:10-10,npu3:12-12,force:1"
    )


def test_ranks_that_each_see_one_device_get_a_value_each(tmp_path):
    host = Host(nr_nodes=1)
    for number, cpus in enumerate([{0, 1}, {2, 3}]):
        rank = host.rank(cpus, ASCEND_RT_VISIBLE_DEVICES=number)
    host.strike(rank, host.thread("agent"))
    host.plan(tmp_path)
    script = hbtrace("bind", tmp_path / "plan.json", "--emit", "torch_npu").stdout
    assert variable(script, "CPU_AFFINITY_CONF", RANK="1") == "1,npu0:2-3,force:1"


def test_msrun(planned):
    (word,) = shlex.split(planned.emit("msrun"), comments=True)
    assert json.loads(word.removeprefix("--bind_core=")) == {
        "scheduler": [],
        "device0": ["0-1"],
        "device1": ["8-9"],
        "device2": ["2-3"],
        "device3": ["10-10", "12-12"],
    }


def test_systemd(planned):
    text, unit = planned.emit("systemd"), configparser.ConfigParser(strict=False)
    unit.read_string(text)
    assert cpus_of(unit["Service"]["CPUAffinity"]) == planned.changes[planned.service]
    assert text.count("[Service]") == 1 and "/kubelet.service.d/" in text


def test_irqbalance_keeps_its_ban_on_isolated_cpus(planned):
    text = planned.emit("irqbalance")
    assert variable(text, "IRQBALANCE_BANNED_CPULIST") == "0-3,8-10,12,15"
    bans = [f"--banirq={irq.id}" for irq in planned.drivers[1]["irqs"]]
    assert variable(text, "IRQBALANCE_ARGS").split() == bans and "CPUS=970f\n" in text
    assert "nohz_full" in text


def test_docker(planned):
    calls = run("sh", "-c", f'docker() {{ echo "$@"; }}\n{planned.emit("docker")}').stdout
    cpus = {line.split()[2]: cpus_of(line.split()[1].split("=")[1]) for line in calls.splitlines()}
    job_cpus = {0, 1, 2, 3, 8, 9, 10, 12}
    assert cpus == {JOB_ID[:12]: job_cpus, TENANT_ID[:12]: planned.changes[planned.tenant]}


def test_forms_say_what_they_leave_out(tmp_path):
    host = Host(nr_nodes=1, nr_cores=12)
    host.thread("nginx", {11})
    host.strike(host.rank({0, 1}), host.thread("nginx", {1}))
    host.strike(host.rank({2, 3}), host.thread("rsync", cgroup="/system.slice/ssh.service"))
    host.strike(host.rank({4, 5, 6}), host.kworker(5))
    host.plan(tmp_path)
    done = {form: hbtrace("bind", tmp_path / "plan.json", "--emit", form) for form in FORMS}
    assert "move_process 'rsync'" in done["shell"].stdout and "'nginx'" not in done["shell"].stdout
    assert "leaves out 1 of the 3 moves" in done["shell"].stderr
    assert done["systemd"].stdout == "" and "ssh.service is left out" in done["systemd"].stderr
    assert all("single threads" in done[form].stderr for form in ["torch_npu", "msrun", "docker"])


def test_form_with_nothing_to_say_warns(tmp_path):
    host = Host()
    host.rank()
    host.plan(tmp_path)
    for form in FORMS:
        assert "has nothing" in hbtrace("bind", tmp_path / "plan.json", "--emit", form).stderr


@pytest.mark.skipif(not os.sched_getaffinity(0) >= {0, 1}, reason="needs CPUs 0 and 1")
def test_script_starts_a_rank_on_its_cpus_and_pins_its_thread_later(tmp_path):
    ranks = [{"rank": n, "pid": 10 + n, "cpus": [0, 1]} for n in range(2)]
    common = {"rank": 1, "pid": 11}
    moves = [
        {"kind": "process", "role": "main", "name": "python3", "tid": 11, "cpus": [0], **common},
        {"kind": "thread", "role": "launch", "name": "it's", "tid": 12, "cpus": [1], **common},
    ]
    (tmp_path / "plan.json").write_text(json.dumps({"schema": 1, "ranks": ranks, "moves": moves}))
    (tmp_path / "bind.sh").write_text(
        hbtrace("bind", tmp_path / "plan.json", "--emit", "shell").stdout
    )
    job = """if True:
        import os, pathlib, time
        first = os.sched_getaffinity(0)
        pathlib.Path("/proc/self/comm").write_text("it's")
        while os.environ["RANK"] == "1" and os.sched_getaffinity(0) == first:
            time.sleep(0.05)
        print(sorted(first), sorted(os.sched_getaffinity(0)))
    """
    everywhere = sorted(os.sched_getaffinity(0))
    for rank, expected in [("0", f"{everywhere} {everywhere}"), ("1", "[0] [1]")]:
        command = ["sh", tmp_path / "bind.sh", sys.executable, "-c", job]
        done = run(*command, env=os.environ | {"RANK": rank}, timeout=30)
        assert done.stdout.strip() == expected


@pytest.mark.parametrize("name", ["';>ran;'", "$(>ran)`>ran`", "\n>ran\n#", "\x1b[2J\\", '*">ran'])
def test_names_stay_text_in_every_form(tmp_path, name):
    name = secrets.token_hex(1) + name
    planned = Planned(tmp_path, name, f"{name}\n[Install]\nx")
    plan = json.loads(planned.path.read_text())
    # With the service alone, the script can match no process of this machine.
    plan["moves"] = [move for move in plan["moves"] if move["name"] == name]
    planned.path.write_text(json.dumps(plan))
    assert len(plan["moves"]) == 1 and "\x1b" not in hbtrace("bind", planned.path).stdout
    texts = {form: planned.emit(form) for form in FORMS}
    assert not any("\x1b" in text for text in texts.values())
    assert "\n[Install]" not in texts["systemd"] and "\\\n" not in texts["systemd"]
    for form in ["shell", "torch_npu", "irqbalance", "docker"]:
        script = "docker() { :; }\ntaskset() { :; }\n" + texts[form]
        done = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True)
        is_sought = form == "shell" and name.isprintable()
        assert (done.returncode, done.stderr) == (is_sought, f"not found: {name}\n" * is_sought)
    assert not (tmp_path / "ran").exists()
