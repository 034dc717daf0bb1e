"""The sandbox provider "mayfly" for Inspect AI, which finds it by its entry point."""

import errno
import os
import posixpath
from typing import Any, Literal, overload

from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
)
from pydantic import BaseModel, ConfigDict

from . import AsyncSandbox, Output, Result
from ._values import CANNOT_EXECUTE, CANNOT_PREPARE, NOT_FOUND

__all__ = ["MayflyConfig", "MayflyEnvironment"]

FILE_TIMEOUT = "10m"

# The package's file calls act as root, and Inspect's must have a user's rights, so programs do the
# work. They never come from the image's PATH, which the agent may be able to write to.
FILE_ENV = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C"}
READ = 'exec head -c "$2" "$1"'
WRITE = '[ -e "${1%/*}/" ] || mkdir -p "${1%/*}/" && exec tee "$1" >/dev/null'


class MayflyConfig(BaseModel):
    """The options of each sample's sandbox, and the user and directory of its commands."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    image: str | None = None
    snapshot: str | None = None
    cpus: int | None = None
    memory: int | str | None = None
    disk: int | str | None = None
    allow: tuple[str, ...] = ()
    tier: str | None = None
    risk: str | None = None
    ttl: float | str | None = None
    user: str | None = None
    workdir: str | None = None


def _settle(config: BaseModel | str | None) -> MayflyConfig:
    if config is None or isinstance(config, str):
        return MayflyConfig(image=config)
    if not isinstance(config, MayflyConfig):
        raise TypeError(f"mayfly takes an image's name or a MayflyConfig, not {config!r}")
    return config


def _file_error(result: Result, said: str, file: str) -> Exception:
    if result.exit_code in (CANNOT_PREPARE, CANNOT_EXECUTE, NOT_FOUND):
        return SandboxUnavailableError(result.message or said)
    for number in errno.errorcode:
        if said.endswith(f": {os.strerror(number)}"):
            return OSError(number, os.strerror(number), file)
    return OSError(f"{file}: {result.message or said}")


@sandboxenv(name="mayfly")
class MayflyEnvironment(SandboxEnvironment):
    """One sample's sandbox. `sandbox` is the AsyncSandbox, for forks, ports and the like."""

    def __init__(self, sandbox: AsyncSandbox, user: str | None, workdir: str) -> None:
        super().__init__()
        self.sandbox = sandbox
        self._user = user
        self._workdir = workdir

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> BaseModel:
        return MayflyConfig(**config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: BaseModel | str | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        settled = _settle(config)
        sandbox = await AsyncSandbox(**settled.model_dump(exclude={"user", "workdir"}))
        try:
            # The first command makes the directory, which then belongs to its user.
            found = await sandbox.run("pwd", user=settled.user, workdir=settled.workdir)
            return {"default": cls(sandbox, settled.user, found.check().stdout.removesuffix("\n"))}
        except BaseException:
            await sandbox.close()
            raise

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: BaseModel | str | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await environment.as_type(MayflyEnvironment).sandbox.close()

    async def _run(
        self, command: list[str], user: str | None, cwd: str | None, **options: Any
    ) -> Result:
        workdir = posixpath.join(self._workdir, cwd or "")
        try:
            result = await self.sandbox.run(
                command, user=user or self._user, workdir=workdir, **options
            )
            if result.status == "error" and result.exit_code == CANNOT_PREPARE:
                await self.sandbox.stat("/")  # raises if it is the sandbox that failed
        except ConnectionError as error:
            raise SandboxUnavailableError(str(error)) from error
        if result.status == "timeout":
            output = result.stdout + result.stderr
            raise SandboxTimeoutError(result.message or "timed out", output, reason="command")
        if result.status == "error" and "no such user" in (result.message or ""):
            raise SandboxUserUnsupportedError(result.message)
        return result

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        result = await self._run(
            cmd, user, cwd, stdin=input or b"", env=env, timeout=timeout or 0, max_output=limit
        )
        if result.stdout_truncated or result.stderr_truncated:
            raise OutputLimitExceededError(
                SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR, result.stdout + result.stderr
            )
        message = f"{result.message}\n" if result.message else ""
        if result.exit_code == CANNOT_EXECUTE and os.strerror(errno.EACCES) in message:
            raise PermissionError(result.message)
        return ExecResult(
            result.exit_code == 0, result.exit_code, result.stdout, result.stderr + message
        )

    async def _on_file(
        self, script: str, file: str, user: str | None, *arguments: str, **options: Any
    ) -> bytes:
        """The output is streamed, as a server has a ceiling on what it must hold whole."""
        command = ["/bin/sh", "-c", script, "sh", posixpath.join(self._workdir, file), *arguments]
        outputs: list[Output] = []
        result = await self._run(
            command,
            user,
            "/",
            env=FILE_ENV,
            timeout=FILE_TIMEOUT,
            on_output=outputs.append,
            **options,
        )
        if result.exit_code:
            said = b"".join(data for stream, data in outputs if stream == "stderr")
            raise _file_error(result, said.decode(errors="replace").strip(), file)
        return b"".join(data for stream, data in outputs if stream == "stdout")

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        await self._on_file(WRITE, file, user, stdin=contents, max_output="64K")

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        enough = limit + 1
        data = await self._on_file(READ, file, user, str(enough), max_output=enough)
        if len(data) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return data.decode() if text else data
