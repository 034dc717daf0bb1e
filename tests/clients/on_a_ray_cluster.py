"""mayfly.ray on a head and two nodes with two places each. The tests run in order."""

import functools
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import ray
from harness import PATIENCE, start, wait_until
from ray.cluster_utils import Cluster
from sdk import examples

import mayfly.ray
from mayfly._client import Client
from mayfly._drivers import Blocking, complete
from mayfly._ray_node import Node

ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])


@pytest.fixture(scope="module")
def cluster():
    assert [name for _, name in socket.if_nameindex() if name != "lo" and is_up(name)] == []
    cluster = Cluster()
    cluster.add_node(num_cpus=0, include_dashboard=False, node_ip_address="127.0.0.1")
    ray.init(address=cluster.address)
    yield cluster
    ray.shutdown()
    cluster.shutdown()


def is_up(interface):
    return b"UP" in subprocess.check_output(["ip", "-brief", "link", "show", interface])


@pytest.fixture(scope="module")
def nodes(cluster):
    options = {"num_cpus": 0, "resources": {"mayfly": 2}, "node_ip_address": "127.0.0.1"}
    return {node.node_id: node for node in (cluster.add_node(**options) for _ in range(2))}


def sandboxes():
    """The ids on each server."""
    listed = subprocess.run(["pgrep", "-a", "mayfly-serve"], capture_output=True, text=True).stdout
    clients = [
        Client.of(Blocking(), line.split()[-1])
        for line in listed.splitlines()
        if "--socket" in line
    ]
    return [
        [each["id"] for each in complete(client.ask("GET", "/sandboxes"))["sandboxes"]]
        for client in clients
    ]


def await_nothing_held(places):
    wait_until(lambda: ray.available_resources().get("mayfly") == places and not any(sandboxes()))


def here():
    return ray.get_runtime_context().get_node_id()


def nothing(_sandbox, _item):
    """A job. `print` would not do: Ray replaces it at some point, and then cannot pickle it."""


def test_a_cluster_without_the_resource_is_refused(cluster):
    for call in (mayfly.ray.Sandbox, lambda: mayfly.ray.map(nothing, [1])):
        with pytest.raises(ValueError, match="--resources"):
            call()


def test_a_tier_and_a_risk_reach_the_nodes(nodes, monkeypatch):
    for call in (mayfly.ray.Sandbox, functools.partial(mayfly.ray.map, nothing, [1])):
        with pytest.raises(ValueError, match="gvisor isolation is too weak for high risk"):
            call(tier="gvisor", risk="high")
        monkeypatch.setenv("MAYFLY_TIER", "the driver's")
        with pytest.raises(ValueError, match="tier must be"):
            call()


def test_the_manuals_example(nodes, capsys):
    script, promised = examples("ray.md")
    exec(script, {"__name__": "__main__"})
    assert capsys.readouterr().out.splitlines() == promised


def test_sandboxes_take_their_nodes_capacity(nodes):
    with mayfly.ray.Sandbox() as first:
        first.write("/state", bytes(range(256)) * 5000)
        with pytest.raises(FileNotFoundError):
            first.read("/missing")
        (fork,) = first.fork()
        with fork, mayfly.ray.Sandbox() as third, mayfly.ray.Sandbox() as fourth:
            assert first.node_id == fork.node_id != third.node_id == fourth.node_id
            assert sorted(sandboxes()) == sorted([[first.id, fork.id], [third.id, fourth.id]])
            with pytest.raises(BlockingIOError, match="no room"):
                mayfly.ray.Sandbox(wait=1)
            first.close()
            with fork.start(["cat"], timeout=PATIENCE) as process:
                process.write("echo")
                assert next(process).data == b"echo"
            assert fork.read("/state") == bytes(range(256)) * 5000
    with pytest.raises(FileNotFoundError, match="no image called nothing"):
        mayfly.ray.Sandbox(image="nothing")
    await_nothing_held(4)


def test_a_jobs_own_exception_is_raised_and_not_retried(nodes, tmp_path):
    def job(sandbox, _):
        (tmp_path / sandbox.id).touch()
        sandbox.read("/missing")

    with pytest.raises(FileNotFoundError):
        mayfly.ray.map(job, [1])
    assert len(list(tmp_path.iterdir())) == 1


def test_a_failure_ends_the_other_jobs_and_not_from_the_caller(nodes, tmp_path, monkeypatch):
    def job(sandbox, number):
        (tmp_path / str(number)).touch()
        if number > 0:
            sandbox.run("sleep 999", timeout=0)
        while len(list(tmp_path.iterdir())) < 4:
            time.sleep(0.1)
        raise KeyError(number)

    monkeypatch.delattr(ray, "cancel")  # it may abort the process that calls it
    with pytest.raises(KeyError):
        mayfly.ray.map(job, range(40))
    await_nothing_held(4)
    assert len(list(tmp_path.iterdir())) < 40
    assert mayfly.ray.map(job, []) == []


def test_a_maps_jobs_are_owned_on_the_callers_node(nodes):
    for _ in range(6):
        mayfly.ray.map(nothing, [])
    actors = ray._private.state.actors().values()
    owners = [actor for actor in actors if actor["ActorClassName"] == "_Foreman"]
    assert {owner["Address"]["NodeID"] for owner in owners} == {here()}


def test_the_jobs_go_with_the_worker_that_owns_them(nodes):
    def job(sandbox, _):
        for actor in ray._private.state.actors(actor_state_name="ALIVE").values():
            if actor["ActorClassName"] == "_Foreman":
                os.kill(actor["Pid"], signal.SIGKILL)
        sandbox.run("sleep 999", timeout=0)

    with pytest.raises(ConnectionError, match="with their owner"):
        mayfly.ray.map(job, [1])
    await_nothing_held(4)


def test_a_job_whose_sandbox_ends_under_it_is_retried(nodes, tmp_path):
    def job(sandbox, _):
        (tmp_path / sandbox.id).touch()
        if len(list(tmp_path.iterdir())) == 1:
            sandbox.run("echo; sleep 999", on_output=lambda _: sandbox.close(), timeout=0).check()
        return "second try"

    assert mayfly.ray.map(job, [1]) == ["second try"]


def test_a_dead_owners_sandbox_is_ended(nodes, cluster):
    with pytest.raises(ConnectionError, match="a job was lost"):
        mayfly.ray.map(lambda *_: os.kill(os.getpid(), signal.SIGKILL), [1], retries=0)
    script = "import mayfly.ray, os; mayfly.ray.Sandbox(); os.kill(os.getpid(), 9)"
    env = os.environ | {"RAY_ADDRESS": cluster.address}
    assert (
        subprocess.run([sys.executable, "-c", script], env=env, timeout=PATIENCE).returncode == -9
    )
    await_nothing_held(4)


def test_a_sandbox_whose_owner_died_while_it_was_being_made_is_ended(nodes):
    with subprocess.Popen(["true"]) as owner:
        pass
    Node(next(iter(nodes))).ask("create", {}, owner.pid)
    await_nothing_held(4)


def test_a_lost_nodes_jobs_are_retried_and_its_sandboxes_say_so(nodes, cluster, tmp_path):
    held = mayfly.ray.Sandbox()
    doomed = held.node_id
    process = held.start("sleep 999", timeout=0)

    def job(sandbox, number):
        Path(tmp_path, f"{here()} {number}").touch()
        if here() == doomed:
            sandbox.run("sleep 999", timeout=0)
        while not (tmp_path / "go").exists():
            time.sleep(0.1)
        return here(), sandbox.run(["echo", str(number)], timeout=PATIENCE).stdout

    with ThreadPoolExecutor() as pool:
        answers, waiting = pool.submit(mayfly.ray.map, job, range(3)), pool.submit(process.wait)
        try:
            wait_until(lambda: len(list(tmp_path.iterdir())) == 3)
            assert len(list(tmp_path.glob(doomed + "*"))) == 1
        finally:
            cluster.remove_node(nodes[doomed], allow_graceful=False)
            (tmp_path / "go").touch()
        (survivor,) = nodes.keys() - {doomed}
        assert answers.result() == [(survivor, f"{number}\n") for number in range(3)]

    for call in (waiting.result, lambda: held.run("true"), held.fork):
        with pytest.raises(ConnectionError, match=f"lost with its node, {doomed}"):
            call()
    held.close()
    await_nothing_held(2)
    assert len(sandboxes()) == 1


def test_a_node_can_have_a_server_of_its_own(nodes, cluster, tmp_path_factory, monkeypatch):
    own = tmp_path_factory.mktemp("own", numbered=False) / "s"
    with start("serve", "--socket", own, "--pool", "0") as server:
        try:
            wait_until(own.exists)
            monkeypatch.setenv("MAYFLY_SOCKET", str(own))
            node = cluster.add_node(
                num_cpus=0, resources={"mayfly": 1}, node_ip_address="127.0.0.1"
            )
            held = {each.node_id: each.id for each in (mayfly.ray.Sandbox() for _ in range(3))}
            assert mayfly.Sandbox.attach(held[node.node_id], server=own).read("/etc/passwd")
        finally:
            server.kill()
