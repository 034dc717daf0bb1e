"""The blocking classes, whose methods are the asyncio ones run to their end on the spot."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar, Unpack

from ._drivers import Blocking, Driver, Work, complete
from ._process import AsyncProcess
from ._sandbox import AsyncSandbox
from ._values import Command, Duration, Limits, Machine, Output, StrPath

P = ParamSpec("P")
T = TypeVar("T")
Same = TypeVar("Same", bound="Sandbox")


def _blocking(method: Callable[Concatenate[Any, P], Work[T]]) -> Callable[Concatenate[Any, P], T]:
    def call(self: Any, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return complete(method(self._inner, *arguments, **keywords))

    functools.update_wrapper(call, method)
    return call


class Process:
    """A running command. Iterating gives its output, and output that is not read holds it up."""

    def __init__(self, inner: AsyncProcess) -> None:
        self._inner = inner

    wait = _blocking(AsyncProcess.wait)
    write = _blocking(AsyncProcess.write)
    signal = _blocking(AsyncProcess.signal)
    resize = _blocking(AsyncProcess.resize)
    close = _blocking(AsyncProcess.close)

    def __iter__(self) -> "Process":
        return self

    def __next__(self) -> Output:
        if output := complete(self._inner._output()):
            return output
        raise StopIteration

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def driven_by(driver: Driver, sandbox: AsyncSandbox) -> AsyncSandbox:
    sandbox._driver = driver
    return sandbox


class Sandbox:
    """A Linux machine of its own, from now until it is closed. Any thread may use it.

    `server` is a socket's path or a URL, and by default $MAYFLY_URL or $MAYFLY_SOCKET. With none,
    a private server is started. `token` is for a URL, and by default $MAYFLY_TOKEN.
    """

    def __init__(
        self, *, server: StrPath | None = None, token: str | None = None, **machine: Unpack[Machine]
    ) -> None:
        inner = driven_by(Blocking(), AsyncSandbox(server=server, token=token, **machine))
        self._inner = complete(inner._open())

    @classmethod
    def _around(cls: type[Same], inner: AsyncSandbox) -> Same:
        sandbox = cls.__new__(cls)
        sandbox._inner = inner
        return sandbox

    @staticmethod
    def attach(
        id_or_name: str, *, server: StrPath | None = None, token: str | None = None
    ) -> "Sandbox":
        """A sandbox that is running already."""
        inner = driven_by(Blocking(), AsyncSandbox(server=server, token=token))
        return Sandbox._around(complete(inner._attach(id_or_name)))

    @staticmethod
    def delete_snapshot(
        name: str, *, server: StrPath | None = None, token: str | None = None
    ) -> None:
        """Sandboxes that were started from the snapshot run on."""
        complete(driven_by(Blocking(), AsyncSandbox(server=server, token=token))._forget(name))

    @property
    def id(self) -> str:
        return self._inner.id

    set_ttl = _blocking(AsyncSandbox.set_ttl)
    snapshot = _blocking(AsyncSandbox.snapshot)
    publish = _blocking(AsyncSandbox.publish)
    run = _blocking(AsyncSandbox.run)
    shell = _blocking(AsyncSandbox.shell)
    code = _blocking(AsyncSandbox.code)
    read = _blocking(AsyncSandbox.read)
    write = _blocking(AsyncSandbox.write)
    mkdir = _blocking(AsyncSandbox.mkdir)
    remove = _blocking(AsyncSandbox.remove)
    stat = _blocking(AsyncSandbox.stat)
    listdir = _blocking(AsyncSandbox.listdir)

    def start(
        self, command: Command, *, tty: tuple[int, int] | None = None, **limits: Unpack[Limits]
    ) -> Process:
        """Starts a command with stdin open; on a terminal, if `tty` gives its rows and columns."""
        return Process(complete(self._inner.start(command, tty=tty, **limits)))

    def fork(self: Same, count: int = 1, *, ttl: Duration | None = None) -> list[Same]:
        """Makes independent copies, with the processes, memory and files of this instant."""
        return [self._around(fork) for fork in complete(self._inner.fork(count, ttl=ttl))]

    def close(self) -> None:
        """Ends the sandbox, unless it has ended already."""
        complete(self._inner.close())

    def __enter__(self: Same) -> Same:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
