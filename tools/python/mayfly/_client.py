"""Finds a server, makes requests of it, and turns its refusals into Python's own exceptions."""

import contextlib
import errno
import io
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode, urlsplit

from ._drivers import Address, Driver, Host
from ._http import Exchange
from ._values import StrPath

Body = Mapping[str, object] | bytes

EXCEPTIONS: dict[str, type[Exception]] = {
    "invalid_request": ValueError,
    "too_large": ValueError,
    "unsupported": io.UnsupportedOperation,
    "unauthorized": PermissionError,
    "over_ceiling": PermissionError,
    "no_such_image": FileNotFoundError,
    "no_such_snapshot": FileNotFoundError,
    "no_such_exec": ProcessLookupError,
    "no_such_sandbox": ConnectionResetError,
    "sandbox_ended": ConnectionResetError,
    "draining": ConnectionRefusedError,
    "busy": BlockingIOError,
    "conflict": FileExistsError,
}


def named_server(given: StrPath | None) -> str | None:
    if given is not None:
        return os.fspath(given)
    return os.environ.get("MAYFLY_URL") or os.environ.get("MAYFLY_SOCKET") or None


def parse_address(server: str) -> Address:
    if server and "://" not in server and not re.fullmatch(r"[^/]*:\d+", server):
        return os.path.abspath(server)
    url = urlsplit(server.strip())
    is_bare = url.path in ("", "/") and not (url.query or url.fragment or "@" in url.netloc)
    if url.scheme not in ("http", "https") or not url.hostname or not is_bare:
        raise ValueError("a server is the path of a socket, http://HOST:PORT or https://HOST:PORT")
    tls = url.scheme == "https"
    return Host(url.hostname, url.port or (443 if tls else 80), tls)


def _headers_for(address: Address, token: str | None) -> dict[str, str]:
    if isinstance(address, str):
        return {"Host": "localhost"}
    name = f"[{address.name}]" if ":" in address.name else address.name
    headers = {"Host": f"{name}:{address.port}"}
    token = os.environ.get("MAYFLY_TOKEN", "") if token is None else token
    if token := token.removeprefix("\ufeff").strip():
        if re.search(r"[\x00-\x20\x7f]", token):
            raise ValueError("a token is one word")
        headers["Authorization"] = f"Bearer {token}"
    return headers


def _exception_for(status: int, body: bytes, path: object) -> Exception:
    try:
        error = json.loads(body)["error"]
        code, message, name = error["code"], error["message"], error["errno"]
    except (ValueError, LookupError, TypeError):
        return ConnectionError(f"the answer is not mayfly's: HTTP {status}, {body[:200]!r}")
    if number := getattr(errno, name or "", None):
        name = os.fsdecode(path) if isinstance(path, bytes) else None
        return OSError(number, os.strerror(number), name)  # which picks the subclass
    return EXCEPTIONS.get(code, OSError)(message)


@dataclass(frozen=True)
class Client:
    """It holds no connection, so any thread or task may use it."""

    driver: Driver
    server: str
    address: Address
    headers: Mapping[str, str] = field(repr=False)

    @staticmethod
    def of(driver: Driver, server: str, token: str | None = None) -> "Client":
        address = parse_address(server)
        return Client(driver, server, address, _headers_for(address, token))

    async def open(self, method: str, route: str, body: Body = b"", **query: object) -> Exchange:
        """Returns an answer that is a success, for the caller to read and close."""
        kind = "octet-stream"
        if not isinstance(body, bytes):
            kind, body = "json", json.dumps(body, allow_nan=False).encode()
        headers = {**self.headers, "Content-Type": f"application/{kind}"}
        given = urlencode({key: value for key, value in query.items() if value is not None})
        target = f"/v1{route}?{given}".removesuffix("?")
        try:
            exchange = Exchange(await self.driver.connect(self.address))
        except OSError as error:
            reason = error.strerror or str(error) or "timed out"
            raise ConnectionError(f"cannot reach {self.server}: {reason}") from error
        try:
            if (status := await exchange.ask(method, target, headers, body)) >= 300:
                raise _exception_for(status, await exchange.rest(), query.get("path"))
        except BaseException:
            exchange.close()
            raise
        return exchange

    async def fetch(self, method: str, route: str, body: Body = b"", **query: object) -> bytes:
        with contextlib.closing(await self.open(method, route, body, **query)) as exchange:
            return await exchange.rest()

    async def ask(self, method: str, route: str, body: Body = b"", **query: object) -> Any:
        return json.loads(await self.fetch(method, route, body, **query) or "null")

    async def delete(self, route: str) -> None:
        """What has gone already, perhaps with its whole server, needs no deleting."""
        with contextlib.suppress(ConnectionError, ProcessLookupError):
            await self.driver.protect(self.fetch("DELETE", route))
