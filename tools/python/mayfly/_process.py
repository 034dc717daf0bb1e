"""A command as it runs: its stream of events, and what can be sent to it."""

import contextlib
import dataclasses
import json
from collections import deque
from collections.abc import Mapping
from typing import Any

from ._client import Body, Client
from ._http import Exchange
from ._values import Output, Result, exact_bytes, result_from, to_bytes

USUAL_MAX_OUTPUT = 16 << 20  # the server's too, for a command that is not streamed


class AsyncProcess:
    """A running command. Iterating gives its output, and output that is not read holds it up."""

    def __init__(self, client: Client, exchange: Exchange, most_kept: int | None) -> None:
        self._client = client
        self._exchange = exchange
        self._most_kept = most_kept
        self._route = ""
        self._lines: deque[bytes] = deque()
        self._partial_line = b""
        self._kept = {"stdout": bytearray(), "stderr": bytearray()}
        self._dropped: set[str] = set()
        self._result: Result | None = None

    @staticmethod
    async def _start(
        client: Client, sandbox: str, kind: str, fields: Mapping[str, Any]
    ) -> "AsyncProcess":
        async def attach() -> AsyncProcess:
            exchange = await client.open("POST", f"{sandbox}/{kind}", {**fields, "stream": True})
            most_kept = None if "max_output" in fields else USUAL_MAX_OUTPUT
            process = AsyncProcess(client, exchange, most_kept)
            try:
                process._route = f"{sandbox}/execs/{(await process._event())['exec']}"
            except BaseException:
                exchange.close()
                raise
            return process

        return await client.driver.protect(attach(), AsyncProcess.close)

    async def _event(self) -> Any:
        while not self._lines:
            if not (piece := await self._exchange.piece()):
                raise ConnectionResetError("the command's events ended without a result")
            *lines, self._partial_line = (self._partial_line + piece).split(b"\n")
            self._lines.extend(lines)
        return json.loads(self._lines.popleft())

    async def _output(self) -> Output | None:
        while not self._result:
            event = await self._event()
            if event["type"] in ("stdout", "stderr"):
                return Output(event["type"], exact_bytes(event, "data"))
            if event["type"] in ("gap", "replaced"):
                raise ConnectionAbortedError("another client has taken the command's output")
            if event["type"] == "result":
                self._result = result_from(event["result"])
                self._exchange.close()
        return None

    def __aiter__(self) -> "AsyncProcess":
        return self

    async def __anext__(self) -> Output:
        if output := await self._output():
            return output
        raise StopAsyncIteration

    async def wait(self) -> Result:
        """Waits for the end. The result has the output that has not been iterated over."""
        async for stream, data in self:
            kept = self._kept[stream]
            kept += data
            if self._most_kept and len(kept) > self._most_kept:
                del kept[self._most_kept :]
                self._dropped.add(stream)
        assert self._result
        changes: dict[str, Any] = {f"{name}_raw": bytes(kept) for name, kept in self._kept.items()}
        changes |= {f"{name}_truncated": True for name in self._dropped}
        return dataclasses.replace(self._result, **changes)

    async def _tell(self, what: str, body: Body, **query: object) -> None:
        try:
            await self._client.ask("POST", f"{self._route}/{what}", body, **query)
        except (FileExistsError, ProcessLookupError) as error:
            raise (BrokenPipeError if what == "stdin" else ProcessLookupError)(str(error)) from None

    async def write(self, data: str | bytes = b"", *, close: bool = False) -> None:
        """Sends to stdin, as fast as the command reads. `close` then ends stdin."""
        await self._tell("stdin", to_bytes(data), close=close or None)

    async def signal(self, signal: int | str) -> None:
        """Signals the command's process group. SIGKILL ends all its descendants."""
        await self._tell("signal", {"signal": signal})

    async def resize(self, rows: int, columns: int) -> None:
        """Sets the size of the command's terminal."""
        await self._tell("resize", {"rows": rows, "columns": columns})

    async def close(self) -> None:
        """Kills the command if it is still running."""
        with contextlib.closing(self._exchange):
            await self._client.delete(self._route)

    async def __aenter__(self) -> "AsyncProcess":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
