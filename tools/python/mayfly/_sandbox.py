"""What can be done with a sandbox. This is the one implementation, for asyncio and without."""

import contextlib
from collections.abc import Callable, Generator, Mapping
from typing import Any, Unpack
from urllib.parse import quote

from ._client import Client, named_server
from ._drivers import Asyncio, Driver
from ._private import private_socket
from ._process import AsyncProcess
from ._values import (
    Command,
    Duration,
    Entry,
    Limits,
    Machine,
    Output,
    Result,
    StrPath,
    entry_from,
    limit_fields,
    machine_fields,
    program_fields,
    result_from,
    to_base64,
    to_bytes,
)

OnOutput = Callable[[Output], object] | None

LARGEST_INLINE_STDIN = 1 << 20  # more is streamed, as a request's JSON has a limit


def needs_default_image(fields: Mapping[str, Any]) -> bool:
    if str(fields.get("tier")).strip().lower() in ("wasm", "webassembly"):
        return False
    return "snapshot" not in fields and str(fields.get("image", "default")).lower() == "default"


async def _feed(process: AsyncProcess, stdin: bytes) -> None:
    try:
        with contextlib.suppress(BrokenPipeError):  # a command need not read all of its input
            await process.write(stdin, close=True)
    except Exception:
        await process.close()  # or it would wait for the rest
        raise


class AsyncSandbox:
    """A Linux machine of its own. It starts with `async with`, or with `await`.

    `server` is a socket's path or a URL, and by default $MAYFLY_URL or $MAYFLY_SOCKET. With none,
    a private server is started. `token` is for a URL, and by default $MAYFLY_TOKEN.
    """

    def __init__(
        self, *, server: StrPath | None = None, token: str | None = None, **machine: Unpack[Machine]
    ) -> None:
        self._server, self._token = named_server(server), token
        self._fields = machine_fields(machine)
        self._driver: Driver = Asyncio()
        self._place: tuple[Client, str] | None = None

    # --- Its life ---

    async def _connect(self, with_default_image: bool = False) -> Client:
        if (server := self._server) is None:
            server = await self._driver.call(lambda: private_socket(with_default_image))
        return Client.of(self._driver, server, self._token)

    async def _open(self) -> "AsyncSandbox":
        async def create(client: Client) -> AsyncSandbox:
            self._place = client, (await client.ask("POST", "/sandboxes", self._fields))["id"]
            return self

        if self._place:
            return self
        client = await self._connect(needs_default_image(self._fields))
        return await self._driver.protect(create(client), AsyncSandbox.close)

    async def _attach(self, id_or_name: str) -> "AsyncSandbox":
        client = await self._connect()
        self._place = client, (await client.ask("GET", f"/sandboxes/{_segment(id_or_name)}"))["id"]
        return self

    async def _forget(self, snapshot: str) -> None:
        await (await self._connect()).ask("DELETE", f"/snapshots/{_segment(snapshot)}")

    @staticmethod
    async def attach(
        id_or_name: str, *, server: StrPath | None = None, token: str | None = None
    ) -> "AsyncSandbox":
        """A sandbox that is running already."""
        return await AsyncSandbox(server=server, token=token)._attach(id_or_name)

    @staticmethod
    async def delete_snapshot(
        name: str, *, server: StrPath | None = None, token: str | None = None
    ) -> None:
        """Sandboxes that were started from the snapshot run on."""
        await AsyncSandbox(server=server, token=token)._forget(name)

    def __await__(self) -> Generator[Any, None, "AsyncSandbox"]:
        return self._open().__await__()

    async def __aenter__(self) -> "AsyncSandbox":
        return await self._open()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _where(self) -> tuple[Client, str]:
        if not self._place:
            raise RuntimeError("the sandbox has not been started; use `async with` or `await`")
        return self._place

    @property
    def id(self) -> str:
        return self._where()[1]

    @property
    def _client(self) -> Client:
        return self._where()[0]

    @property
    def _route(self) -> str:
        return f"/sandboxes/{self.id}"

    async def close(self) -> None:
        """Ends the sandbox, unless it has ended already."""
        if self._place:
            await self._client.delete(self._route)

    async def set_ttl(self, ttl: Duration) -> None:
        """Sets how long from now the sandbox may live. 0 is for ever."""
        await self._client.ask("PATCH", self._route, {"ttl": ttl})

    async def fork(self, count: int = 1, *, ttl: Duration | None = None) -> "list[AsyncSandbox]":
        """Makes independent copies, with the processes, memory and files of this instant."""

        async def make() -> list[AsyncSandbox]:
            fields = {"count": count, "ttl": ttl}
            ids = (await self._client.ask("POST", f"{self._route}/fork", fields))["ids"]
            forks = [AsyncSandbox() for _ in ids]
            for fork, id in zip(forks, ids, strict=True):
                fork._driver, fork._place = self._driver, (self._client, id)
            return forks

        async def undo(forks: list[AsyncSandbox]) -> None:
            for fork in forks:
                await fork.close()

        return await self._driver.protect(make(), undo)

    async def snapshot(self, name: str | None = None) -> str:
        """Saves the sandbox on its server, and returns the name to give as `snapshot=`."""
        saved = await self._client.ask("POST", f"{self._route}/snapshot", {"name": name})
        return str(saved["name"])

    async def publish(self, guest_port: int, host_port: int = 0) -> int:
        """Carries a port of the server's 127.0.0.1 to the guest's loopback, and returns it."""
        fields = {"guest_port": guest_port, "host_port": host_port}
        return int((await self._client.ask("POST", f"{self._route}/ports", fields))["host_port"])

    # --- Commands ---

    async def run(
        self,
        command: Command,
        *,
        stdin: str | bytes = b"",
        on_output: OnOutput = None,
        **limits: Unpack[Limits],
    ) -> Result:
        """Runs a program with its arguments, or a string in a new /bin/sh, to its end."""
        fields, data = program_fields(command, limits), to_bytes(stdin)
        if len(data) > LARGEST_INLINE_STDIN:
            return await self._finish("exec", fields | {"open_stdin": True}, on_output, data)
        return await self._finish("exec", fields | {"stdin_base64": to_base64(data)}, on_output)

    async def shell(
        self,
        script: str,
        *,
        session: str | None = None,
        on_output: OnOutput = None,
        **limits: Unpack[Limits],
    ) -> Result:
        """Runs a script in a shell that keeps its directory and variables."""
        fields = {"code": script, "session": session, **limit_fields(limits)}
        return await self._finish("shell", fields, on_output)

    async def code(
        self,
        source: str,
        *,
        session: str | None = None,
        on_output: OnOutput = None,
        **limits: Unpack[Limits],
    ) -> Result:
        """Runs Python in an interpreter that keeps its variables. The result has a `value`."""
        fields = {"code": source, "session": session, **limit_fields(limits)}
        return await self._finish("code", fields, on_output)

    async def start(
        self, command: Command, *, tty: tuple[int, int] | None = None, **limits: Unpack[Limits]
    ) -> AsyncProcess:
        """Starts a command with stdin open; on a terminal, if `tty` gives its rows and columns."""
        fields = program_fields(command, limits) | {"open_stdin": True}
        if tty:
            fields |= {"tty": True, "rows": tty[0], "columns": tty[1]}
        return await AsyncProcess._start(self._client, self._route, "exec", fields)

    async def _finish(
        self, kind: str, fields: Mapping[str, Any], on_output: OnOutput, stdin: bytes = b""
    ) -> Result:
        if not on_output and not stdin:
            return result_from(await self._client.ask("POST", f"{self._route}/{kind}", fields))
        process = await AsyncProcess._start(self._client, self._route, kind, fields)
        feeding = self._driver.spawn(_feed(process, stdin)) if stdin else None
        try:
            async with process:
                if on_output:
                    async for output in process:
                        on_output(output)
                return await process.wait()
        finally:
            if feeding:
                await feeding

    # --- Files. These act as root, and a relative path starts at the image's directory. ---

    async def read(self, path: StrPath, *, limit: int = 1 << 30) -> bytes:
        """A file's bytes. As the guest chooses their number, more than `limit` is a ValueError."""
        exchange = await self._client.open("GET", f"{self._route}/files", path=to_bytes(path))
        with contextlib.closing(exchange):
            data = bytearray()
            while piece := await exchange.piece():
                data += piece
                if len(data) > limit:
                    raise ValueError(f"{path} is over the limit of {limit} bytes")
        return bytes(data)

    async def write(
        self, path: StrPath, data: str | bytes, *, mode: int = 0o644, append: bool = False
    ) -> None:
        """Writes a file, and makes any missing directories. `mode` is for a file that is new."""
        await self._on_path("PUT", "files", path, data, mode=f"{mode:o}", append=append or None)

    async def mkdir(self, path: StrPath, *, mode: int = 0o755) -> None:
        """Makes a directory and any missing above it. One that exists is left alone."""
        await self._on_path("PUT", "files", path, type="directory", mode=f"{mode:o}")

    async def remove(self, path: StrPath, *, recursive: bool = False) -> None:
        """Removes a file, a link or an empty directory; with `recursive`, a whole tree."""
        await self._on_path("DELETE", "files", path, recursive=recursive or None)

    async def stat(self, path: StrPath) -> Entry:
        """Describes a path, not following a link at its end."""
        return entry_from(await self._on_path("GET", "stat", path))

    async def listdir(self, path: StrPath = ".") -> list[Entry]:
        """Describes what is in a directory, in the order of the names."""
        entries = map(entry_from, (await self._on_path("GET", "list", path))["entries"])
        return sorted(entries, key=lambda entry: entry.name)

    async def _on_path(
        self, method: str, what: str, path: StrPath, data: str | bytes = b"", **query: object
    ) -> Any:
        route = f"{self._route}/{what}"
        return await self._client.ask(method, route, to_bytes(data), path=to_bytes(path), **query)


def _segment(name: str) -> str:
    """The server decodes a route before it splits it, so escaping a slash is not enough."""
    if not name or "/" in name or "\0" in name:
        raise ValueError(f"{name!r} is not a name")
    return quote(name)
