"""One HTTP/1.1 exchange on a connection of its own. The standard library has none for asyncio."""

import contextlib
import re
from collections.abc import Mapping

from ._drivers import PIECE, Wire

LONGEST_LINE = 64 << 10
MOST_HEADERS = 200


def _parse(pattern: bytes, line: bytes) -> bytes:
    if match := re.fullmatch(pattern, line):
        return match[1]
    raise ConnectionError(f"the server does not speak HTTP: it sent {line[:80]!r}")


class Exchange:
    """Whatever goes wrong on the wire is a ConnectionError, and never looks like a file's error."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._buffer = bytearray()
        self._chunked = False  # and the last chunk is still to come
        self._left: int | None = 0  # of the chunk or the body; None is "until the wire ends"

    async def ask(self, method: str, target: str, headers: Mapping[str, str], body: bytes) -> int:
        """Sends the request, and returns the status of the answer."""
        headers = {**headers, "Connection": "close", "Content-Length": str(len(body))}
        lines = [f"{method} {target} HTTP/1.1", *map(": ".join, headers.items()), "", ""]
        # A server may refuse a request before it has read all of it, and its answer says why.
        with contextlib.suppress(OSError):
            await self._wire.send("\r\n".join(lines).encode() + body[:PIECE])
            for start in range(PIECE, len(body), PIECE):
                await self._wire.send(body[start : start + PIECE])
        status = int(_parse(rb"HTTP/1\.[01] (\d{3})(?: .*)?", await self._line()))
        await self._read_headers(has_body=status != 204)
        return status

    async def piece(self) -> bytes:
        """The next part of the body, which is empty only at its true end."""
        if self._left == 0 and self._chunked:
            line = await self._line() or await self._line()  # an empty one ends the chunk before
            self._left = int(_parse(rb"([0-9A-Fa-f]{1,15})\s*(?:;.*)?", line), 16)
            self._chunked = self._left > 0
        if self._left != 0 and not self._buffer:
            await self._fill(may_end=self._left is None)
        piece = bytes(self._buffer[: self._left])
        del self._buffer[: len(piece)]
        if self._left is not None:
            self._left -= len(piece)
        return piece

    async def rest(self) -> bytes:
        pieces = []
        while piece := await self.piece():
            pieces.append(piece)
        return b"".join(pieces)

    def close(self) -> None:
        self._wire.close()

    async def _read_headers(self, has_body: bool) -> None:
        self._left = None if has_body else 0
        for _ in range(MOST_HEADERS):
            name, _colon, value = (await self._line()).lower().partition(b":")
            if not name:
                return
            if name == b"transfer-encoding":
                self._chunked, self._left = bool(_parse(rb"\s*(chunked)\s*", value)), 0
            elif name == b"content-length" and not self._chunked:
                self._left = int(_parse(rb"\s*(\d{1,18})\s*", value))
        raise ConnectionError(f"the server sent more than {MOST_HEADERS} headers")

    async def _line(self) -> bytes:
        while (end := self._buffer.find(b"\n")) < 0:
            if len(self._buffer) > LONGEST_LINE:
                raise ConnectionError("the server does not speak HTTP: its line has no end")
            await self._fill(may_end=False)
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        return line.removesuffix(b"\r")

    async def _fill(self, may_end: bool) -> None:
        try:
            data = await self._wire.receive()
        except ConnectionError:
            raise
        except OSError as error:
            raise ConnectionError(f"the connection to the server failed: {error}") from error
        if not data and not may_end:
            raise ConnectionResetError("the server hung up before the end of its answer")
        self._buffer += data
