"""Jobs and sandboxes across a Ray cluster. Each takes one of its node's resource "mayfly"."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, Unpack

import ray
from ray.exceptions import ActorDiedError, NodeDiedError, OwnerDiedError, WorkerCrashedError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from . import _blocking
from ._drivers import complete
from ._ray_node import Node, Tunnel
from ._sandbox import AsyncSandbox
from ._values import Duration, Machine, machine_fields, with_usual_tier

__all__ = ["Sandbox", "map"]

Item = TypeVar("Item")
Answer = TypeVar("Answer")

ONE_PLACE = {"mayfly": 1.0}
ROOM_SECONDS = 30.0
TIDY_SECONDS = 10.0


def _require_capacity() -> None:
    if not ray.is_initialized():
        ray.init()
    if not any(node["Alive"] and "mayfly" in node["Resources"] for node in ray.nodes()):
        raise ValueError(
            """no Ray node takes sandboxes; start one with --resources '{"mayfly": N}'"""
        )


# --- Jobs ---


def _job(
    function: Callable[[_blocking.Sandbox, Item], Answer], item: Item, machine: Machine
) -> Answer:
    node = Node(ray.get_runtime_context().get_node_id())
    server, sandbox_id = node.ask("create", machine_fields(machine), os.getpid())
    try:
        with _blocking.Sandbox.attach(sandbox_id, server=server) as sandbox:
            try:
                return function(sandbox, item)
            finally:
                sandbox.stat("/")  # raises if it was lost, which a command only puts in its result
    finally:
        node.keeper.forget.remote(sandbox_id)


class _Foreman:
    """Owns one map's jobs, and ends with it, taking along any that are left.

    Ray aborts a process that cancels a job just as the job ends, so that must not be the caller.
    """

    def __init__(self) -> None:
        self._jobs: list[Any] = []

    def submit(self, function: Any, items: list[Any], retries: int, machine: Machine) -> list[Any]:
        remote: Any = ray.remote(_job)
        job = remote.options(
            num_cpus=0,
            resources=ONE_PLACE,
            max_retries=retries,
            retry_exceptions=[ConnectionError],
            scheduling_strategy="SPREAD",
        )
        shared = ray.put(function)
        self._jobs.extend(job.remote(shared, item, machine) for item in items)
        return self._jobs

    def cancel(self) -> None:
        """By force: a worker that outlived its job would keep its claim on the job's sandbox."""
        for job in reversed(self._jobs):  # so that none starts in the place that another leaves
            ray.cancel(job, force=True, recursive=False)
        ray.wait(self._jobs, num_returns=len(self._jobs), fetch_local=False)


def map(
    function: Callable[[_blocking.Sandbox, Item], Answer],
    items: Iterable[Item],
    *,
    retries: int = 3,
    **machine: Unpack[Machine],
) -> list[Answer]:
    """Calls `function(sandbox, item)` on some node for each item, with a new sandbox each time.

    The answers are in the items' order. A job that is lost runs again, up to `retries` times.
    """
    machine = with_usual_tier(machine)  # by our environment, and not a worker's
    machine_fields(machine)
    _require_capacity()
    remote: Any = ray.remote(_Foreman)
    # So that it is lost only with the caller. Were this soft, Ray would choose a node at random.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    foreman = remote.options(num_cpus=0, scheduling_strategy=here).remote()
    try:
        return list(ray.get(ray.get(foreman.submit.remote(function, [*items], retries, machine))))
    except BaseException as error:
        ray.wait([foreman.cancel.remote()], timeout=TIDY_SECONDS)
        if isinstance(error, ActorDiedError | OwnerDiedError):
            raise ConnectionResetError("the jobs were lost, with their owner") from error
        if isinstance(error, NodeDiedError | WorkerCrashedError):
            raise ConnectionResetError(f"a job was lost, after {retries} retries") from error
        raise
    finally:
        ray.kill(foreman)


# --- Sandboxes that are held ---


@contextlib.contextmanager
def _places(count: int, wait: float, node_id: str | None = None) -> Iterator[list[Any]]:
    """Placement groups hold capacity with no process of their own. They are kept on success."""
    where = [{"ray.io/node-id": node_id}] if node_id else None
    groups = [
        ray.util.placement_group([ONE_PLACE], bundle_label_selector=where) for _ in range(count)
    ]
    deadline = time.monotonic() + wait
    try:
        if not all(group.wait(max(deadline - time.monotonic(), 1)) for group in groups):
            raise BlockingIOError(f"{'the node' if node_id else 'the cluster'} has no room")
        yield groups
    except BaseException:
        for group in groups:
            ray.util.remove_placement_group(group)
        raise


class Sandbox(_blocking.Sandbox):
    """A sandbox on some node, after waiting up to `wait` seconds for room. Forks stay with it."""

    def __init__(self, *, wait: float = ROOM_SECONDS, **machine: Unpack[Machine]) -> None:
        _require_capacity()
        with _places(1, wait) as (group,):
            node = Node(ray.util.placement_group_table(group)["bundles_to_node_id"][0])
            server, sandbox_id = node.ask("create", machine_fields(machine), group.id.hex())
            inner = _blocking.driven_by(Tunnel(node, group.id.hex()), AsyncSandbox(server=server))
            self._inner = complete(inner._attach(sandbox_id))
            self._settle(node, group, wait)

    def _settle(self, node: Node, group: Any, wait: float) -> None:
        self._node, self._group, self._wait = node, group, wait
        tunnel = self._inner._driver = Tunnel(node, group.id.hex())
        self._inner._place = dataclasses.replace(self._inner._client, driver=tunnel), self.id
        node.ask("watch", self.id, tunnel.claim)

    @property
    def node_id(self) -> str:
        return self._node.id

    def fork(self, count: int = 1, *, ttl: Duration | None = None) -> "list[Sandbox]":
        self.stat("/")  # if it has been lost, say that, and not that its node has no room
        with _places(count, self._wait, self.node_id) as groups:
            forks = super().fork(count, ttl=ttl)
            for fork, group in zip(forks, groups, strict=True):
                fork._settle(self._node, group, self._wait)
        return forks

    def close(self) -> None:
        try:
            super().close()
        finally:
            ray.util.remove_placement_group(self._group)
