"""The options that calls take and the values that they give, to and from the server's JSON."""

import base64
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypedDict

StrPath = str | os.PathLike[str]
Command = str | Sequence[StrPath | bytes]
Size = int | str  # bytes, or such as "512M"
Duration = float | str  # seconds, or such as "2m"

CANNOT_PREPARE, CANNOT_EXECUTE, NOT_FOUND = 125, 126, 127


class Machine(TypedDict, total=False):
    """A sandbox's options. One that is None or left out has the server's default."""

    image: str | None
    snapshot: str | None
    cpus: int | None
    memory: Size | None
    disk: Size | None
    allow: Sequence[str] | None
    tier: str | None
    risk: str | None
    name: str | None
    ttl: Duration | None


class Limits(TypedDict, total=False):
    """A command's options, likewise."""

    timeout: Duration | None
    cpu_time: Duration | None
    pids: int | None
    ulimits: Mapping[str, Size] | None
    max_output: Size | None
    env: Mapping[str, str] | None
    workdir: StrPath | None
    user: str | None


def to_bytes(data: StrPath | bytes) -> bytes:
    """Text goes as UTF-8 whatever the locale, and os.fsdecode's escapes become bytes again."""
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    return os.fspath(data).encode(errors="surrogateescape")


def to_base64(data: StrPath | bytes) -> str:
    return base64.b64encode(to_bytes(data)).decode()


def exact_bytes(fields: Mapping[str, Any], name: str) -> bytes:
    encoded = fields.get(f"{name}_base64")
    return base64.b64decode(encoded) if encoded else to_bytes(fields.get(name) or "")


def _given(options: Mapping[str, Any], known: Mapping[str, object]) -> dict[str, Any]:
    for name in options.keys() - known.keys():
        raise TypeError(f"unexpected keyword argument {name!r}; there are {', '.join(known)}")
    return {name: value for name, value in options.items() if value is not None}


def with_usual_tier(machine: Machine) -> Machine:
    """As in the library, the environment has a say only where the caller has said nothing."""
    settled = machine.copy()
    if machine.get("tier") is None and machine.get("risk") is None:
        settled["tier"] = os.environ.get("MAYFLY_TIER") or None
    return settled


def machine_fields(machine: Machine) -> dict[str, Any]:
    fields = _given(with_usual_tier(machine), Machine.__annotations__)
    if allow := fields.pop("allow", None):
        fields["allow"] = [allow] if isinstance(allow, str) else list(allow)
    return fields


def limit_fields(limits: Limits) -> dict[str, Any]:
    fields = _given(limits, Limits.__annotations__)
    if env := fields.pop("env", None):
        if any("=" in name for name in env):
            raise ValueError('the name of a variable in env cannot have "="')
        fields["env_base64"] = [to_base64(f"{name}={value}") for name, value in env.items()]
    if "workdir" in fields:
        fields["workdir_base64"] = to_base64(fields.pop("workdir"))
    if "ulimits" in fields:
        fields["ulimits"] = dict(fields["ulimits"])
    return fields


def program_fields(command: Command, limits: Limits) -> dict[str, Any]:
    words = ["/bin/sh", "-c", command] if isinstance(command, str) else command
    return {"cmd_base64": [to_base64(word) for word in words], **limit_fields(limits)}


class Output(NamedTuple):
    """A piece of a running command's output. It may end in the middle of a character."""

    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True)
class Result:
    """How a command ended, with the fields of `mayfly run --json`."""

    status: Literal["exited", "signaled", "timeout", "oom", "error"]
    exit_code: int
    signal: int | None
    stdout_raw: bytes
    stdout_bytes: int
    stdout_truncated: bool
    stderr_raw: bytes
    stderr_bytes: int
    stderr_truncated: bool
    wall_ms: int
    cpu_ms: int
    peak_memory_bytes: int
    isolation: str
    message: str | None
    console: str | None = field(repr=False)
    connections: list[dict[str, Any]]
    connections_dropped: int
    value: str | None = None
    session_ended: bool = False

    @property
    def stdout(self) -> str:
        """`stdout_raw` as text, with U+FFFD for what is not UTF-8."""
        return self.stdout_raw.decode(errors="replace")

    @property
    def stderr(self) -> str:
        """`stderr_raw` as text, with U+FFFD for what is not UTF-8."""
        return self.stderr_raw.decode(errors="replace")

    def check(self) -> "Result":
        """Returns itself if the command succeeded, and otherwise raises."""
        if self.status == "timeout":
            raise TimeoutError(self.message)
        if self.status == "oom":
            raise MemoryError(self.message)
        if self.status == "error":
            kinds = {NOT_FOUND: FileNotFoundError, CANNOT_EXECUTE: PermissionError}
            raise kinds.get(self.exit_code, OSError)(self.message)
        if self.exit_code:
            last_words = self.stderr_raw[-2000:].decode(errors="replace")
            raise ChildProcessError(f"exit code {self.exit_code}\n{last_words}".strip())
        return self


def result_from(fields: Mapping[str, Any]) -> Result:
    """A newer server's answer may have fields that we do not know."""
    known = {name: fields[name] for name in Result.__annotations__ if name in fields}
    for stream in ("stdout", "stderr"):
        known[f"{stream}_raw"] = exact_bytes(fields, stream)
    return Result(**known)


@dataclass(frozen=True)
class Entry:
    """A name in a guest's file system. `mode` is its permissions, and `target` is a link's."""

    name: str
    type: Literal["file", "directory", "symlink", "other"]
    mode: int
    uid: int
    gid: int
    size: int
    modified_ns: int
    target: str | None


def entry_from(fields: Mapping[str, Any]) -> Entry:
    known = {name: fields[name] for name in Entry.__annotations__}
    for name in ("name", "target"):
        known[name] = exact_bytes(fields, name).decode(errors="surrogateescape") or None
    known["mode"] = int(fields["mode"], 8)
    return Entry(**known)
