"""The actor that keeps a Ray node's server, and the way to that server from other nodes."""

import asyncio
import contextlib
import itertools
import os
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ._client import Client, named_server, parse_address
from ._drivers import Address, Asyncio, Blocking, Wire
from ._private import private_socket
from ._sandbox import needs_default_image

# Whose a sandbox is: the id of a placement group, or the pid of a worker on the same node.
Claim = str | int

REAP_SECONDS = 2


def _stands(claim: Claim, groups: dict[str, Any]) -> bool:
    if isinstance(claim, int):
        return os.path.exists(f"/proc/{claim}")
    return claim in groups and groups[claim]["state"] != "REMOVED"


class Keeper:
    """Ray gives a dead owner's capacity to others, so this ends what such an owner left behind."""

    def __init__(self) -> None:
        self._driver = Asyncio()
        self._server = ""
        self._sandboxes: dict[str, Claim] = {}
        self._wires: dict[int, tuple[Wire, Claim]] = {}
        self._numbers = itertools.count()
        self._reaper: asyncio.Task[None] | None = None

    async def create(self, fields: dict[str, Any], claim: Claim) -> tuple[str, str]:
        """Gives the server and the id. Here, as an owner may die before it has heard either."""
        self._reaper = self._reaper or self._driver.spawn(self._reap())
        if (server := named_server(None)) is None:
            server = await self._driver.call(lambda: private_socket(needs_default_image(fields)))
        self._server = server
        sandbox = (await Client.of(self._driver, server).ask("POST", "/sandboxes", fields))["id"]
        await self.watch(sandbox, claim)
        return server, sandbox

    async def watch(self, sandbox: str, claim: Claim) -> None:
        self._sandboxes[sandbox] = claim

    async def forget(self, sandbox: str) -> None:
        self._sandboxes.pop(sandbox, None)

    async def _reap(self) -> None:
        while True:
            await asyncio.sleep(REAP_SECONDS)
            if self._sandboxes or self._wires:
                with contextlib.suppress(RayError, OSError):  # and try again
                    await self._reap_once()

    async def _reap_once(self) -> None:
        # Listed before the groups are, or one that is new could be taken for one that has gone.
        sandboxes, wires = dict(self._sandboxes), dict(self._wires)
        groups = await self._driver.call(ray.util.placement_group_table)
        for sandbox, claim in sandboxes.items():
            if not _stands(claim, groups):
                await Client.of(self._driver, self._server).delete(f"/sandboxes/{sandbox}")
                await self.forget(sandbox)
        for number, (_, claim) in wires.items():
            if not _stands(claim, groups):
                await self.hang_up(number)

    async def connect(self, claim: Claim) -> int:
        wire = await self._driver.connect(parse_address(self._server))
        self._wires[number := next(self._numbers)] = wire, claim
        return number

    def _wire(self, number: int) -> Wire:
        if number not in self._wires:
            raise ConnectionResetError("the sandbox has been closed")
        return self._wires[number][0]

    async def send(self, number: int, data: bytes) -> None:
        await self._wire(number).send(data)

    async def receive(self, number: int) -> bytes:
        return await self._wire(number).receive()

    async def hang_up(self, number: int) -> None:
        if number in self._wires:
            self._wires.pop(number)[0].close()


class Node:
    """A node's keeper, which the first to need it starts, and which lasts as long as the node."""

    def __init__(self, node_id: str) -> None:
        self.id = node_id
        keeper: Any = ray.remote(Keeper)
        self.keeper = keeper.options(
            name=node_id,
            namespace="mayfly",
            get_if_exists=True,
            lifetime="detached",
            num_cpus=0,
            max_concurrency=100_000,  # a call waits for each command that is running
            scheduling_strategy=NodeAffinitySchedulingStrategy(node_id, soft=False),
        ).remote()

    def ask(self, method: str, *arguments: object) -> Any:
        try:
            return ray.get(getattr(self.keeper, method).remote(*arguments))
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except RayError as error:
            raise ConnectionResetError(f"the sandbox was lost with its node, {self.id}") from error


@dataclass
class _TunnelWire:
    node: Node
    number: int

    async def send(self, data: bytes) -> None:
        self.node.ask("send", self.number, data)

    async def receive(self) -> bytes:
        return bytes(self.node.ask("receive", self.number))

    def close(self) -> None:
        self.node.keeper.hang_up.remote(self.number)


@dataclass
class Tunnel(Blocking):
    """Reaches a node's server through its keeper, so that no server needs to listen on TCP."""

    node: Node
    claim: Claim

    async def connect(self, address: Address) -> Wire:
        return _TunnelWire(self.node, self.node.ask("connect", self.claim))
