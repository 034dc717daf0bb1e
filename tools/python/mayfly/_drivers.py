"""All that differs between blocking calls and asyncio.

The rest of the package is written once, as coroutines that wait only through a driver. Under the
blocking driver they never suspend, so `complete` runs them with no event loop.
"""

import asyncio
import contextlib
import functools
import socket
import ssl
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, cast

T = TypeVar("T")
Work = Coroutine[Any, Any, T]

CONNECT_SECONDS = 30
PIECE = 1 << 20

# A command may be silent for hours, so it is for the kernel to notice that a server has vanished.
KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}


@dataclass(frozen=True)
class Host:
    name: str
    port: int
    tls: bool


Address = Host | str  # or the path of a Unix socket


class Wire(Protocol):
    async def send(self, data: bytes) -> None: ...

    async def receive(self) -> bytes:
        """Some bytes, and none only at the end."""

    def close(self) -> None: ...


class Driver(Protocol):
    async def connect(self, address: Address) -> Wire: ...

    async def call(self, function: Callable[[], T]) -> T:
        """Calls something that blocks."""

    def spawn(self, work: Work[None]) -> Awaitable[None]:
        """Starts work that goes on beside the caller's."""

    async def protect(self, work: Work[T], undo: Callable[[T], Work[None]] | None = None) -> T:
        """If the caller is cancelled, the work still finishes, and is then undone."""


def complete(work: Work[T]) -> T:
    try:
        work.send(None)
    except StopIteration as stop:
        return cast(T, stop.value)
    raise RuntimeError("a blocking call tried to suspend")


@functools.cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def _keep_alive(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in KEEPALIVE.items():
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


@dataclass
class _SocketWire:
    connection: socket.socket

    async def send(self, data: bytes) -> None:
        self.connection.sendall(data)

    async def receive(self) -> bytes:
        return self.connection.recv(PIECE)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)  # wakes any thread that is receiving
        self.connection.close()


class Blocking:
    async def connect(self, address: Address) -> Wire:
        with contextlib.ExitStack() as on_failure:
            if isinstance(address, str):
                connection = on_failure.enter_context(socket.socket(socket.AF_UNIX))
                connection.connect(address)
            else:
                connection = socket.create_connection((address.name, address.port), CONNECT_SECONDS)
                _keep_alive(on_failure.enter_context(connection))
                if address.tls:
                    connection = _tls().wrap_socket(connection, server_hostname=address.name)
            on_failure.pop_all()
        connection.settimeout(None)
        return _SocketWire(connection)

    async def call(self, function: Callable[[], T]) -> T:
        return function()

    def spawn(self, work: Work[None]) -> Awaitable[None]:
        thread = ThreadPoolExecutor(1)
        future = thread.submit(lambda: complete(work))
        thread.shutdown(wait=False)
        return self.call(lambda: future.result())

    async def protect(self, work: Work[T], undo: Callable[[T], Work[None]] | None = None) -> T:
        return await work


@dataclass
class _StreamWire:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def send(self, data: bytes) -> None:
        self.writer.write(data)
        await self.writer.drain()

    async def receive(self) -> bytes:
        return await self.reader.read(PIECE)

    def close(self) -> None:
        self.writer.transport.abort()


class Asyncio:
    _tasks: set["asyncio.Task[Any]"] = set()  # a loop holds its tasks only weakly

    async def connect(self, address: Address) -> Wire:
        if isinstance(address, str):
            return _StreamWire(*await asyncio.open_unix_connection(address))
        async with asyncio.timeout(CONNECT_SECONDS):
            reader, writer = await asyncio.open_connection(
                address.name, address.port, ssl=_tls() if address.tls else None
            )
        _keep_alive(writer.get_extra_info("socket"))
        return _StreamWire(reader, writer)

    async def call(self, function: Callable[[], T]) -> T:
        return await asyncio.to_thread(function)

    def spawn(self, work: Work[T]) -> "asyncio.Task[T]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def protect(self, work: Work[T], undo: Callable[[T], Work[None]] | None = None) -> T:
        task = self.spawn(work)

        async def clean_up() -> None:
            with contextlib.suppress(Exception):  # nobody is left to tell
                made = await task
                if undo:
                    await undo(made)

        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            self.spawn(clean_up())
            raise
