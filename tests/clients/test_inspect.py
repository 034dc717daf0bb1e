"""The provider for Inspect AI: Inspect's own checks, the rest of its contract, and an eval."""

import json

import pytest
from harness import BUILD, PATIENCE
from inspect_ai.util import (
    OutputLimitExceededError,
    SandboxTimeoutError,
    SandboxUnavailableError,
    override_sandbox_output_limit,
)
from inspect_ai.util._sandbox.self_check import *  # noqa: F403
from installing import install
from sdk import NO_SERVER, PACKAGE, blocks, printed

from mayfly.inspect_ai import MayflyConfig, MayflyEnvironment

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


class Patient(MayflyEnvironment):
    """The ten seconds that Inspect's checks give a command are for real processors."""

    async def exec(self, *arguments, timeout=None, **options):
        is_generous = timeout and timeout >= 10
        return await super().exec(
            *arguments, timeout=PATIENCE if is_generous else timeout, **options
        )


async def start(config):
    return (await Patient.sample_init("test", config, {}))["default"]


@pytest.fixture(scope="module")
async def sandbox_env(home):
    with pytest.MonkeyPatch.context() as env:
        env.setenv("PATH", str(BUILD / "bin"), prepend=":")
        for name in NO_SERVER:
            env.delenv(name, raising=False)
        environment = await start(MayflyConfig(user="nobody", workdir="/task"))
        yield environment
        await MayflyEnvironment.sample_cleanup("test", None, {"default": environment}, False)


async def test_limits_keep_the_output_so_far(sandbox_env):
    with override_sandbox_output_limit(4), pytest.raises(OutputLimitExceededError) as caught:
        await sandbox_env.exec(["seq", "100"])
    assert caught.value.truncated_output == "1\n2\n"
    with pytest.raises(SandboxTimeoutError) as caught:
        await sandbox_env.exec(["sleep", "999"], timeout=1)
    assert caught.value.reason == "command"


async def test_a_missing_program_is_a_result(sandbox_env):
    result = await sandbox_env.exec(["no-such-program"])
    assert result.returncode == 127 and "no-such-program" in result.stderr


async def test_a_tier_and_a_risk_reach_the_server(sandbox_env):
    with pytest.raises(ValueError, match="container isolation is too weak for low risk"):
        await start(MayflyConfig(tier="container", risk="low"))


async def test_names_and_text_stay_as_they_are(sandbox_env):
    for name in ("-", "-n", "$(id) *\n/'"):
        await sandbox_env.write_file(name, f"\ufeff{name}\r\n")
        assert await sandbox_env.read_file(name) == f"\ufeff{name}\r\n"
    await sandbox_env.write_file("binary", b"\xff")
    with pytest.raises(UnicodeDecodeError):
        await sandbox_env.read_file("binary")
    with pytest.raises(PermissionError):
        await sandbox_env.write_file("/etc/new/file", "")


async def test_file_calls_take_no_program_from_the_images_path(sandbox_env):
    planted = [f"/usr/local/bin/{name}" for name in ("head", "tee")]
    for path in planted:
        await sandbox_env.sandbox.write(path, "#!/bin/sh\necho planted", mode=0o755)
    assert (await sandbox_env.exec(["head"])).stdout == "planted\n"
    await sandbox_env.write_file("honest", "text")
    assert await sandbox_env.read_file("honest") == "text"
    await sandbox_env.exec(["rm", *planted], user="root")


async def test_an_image_by_name_and_a_sandbox_that_has_ended(sandbox_env):
    with pytest.raises(FileNotFoundError, match="no image called nothing"):
        await start("nothing")
    environment = await start("default")
    assert (await environment.exec(["whoami"])).stdout == "root\n"
    await MayflyEnvironment.sample_cleanup("test", None, {"default": environment}, False)
    for call in (environment.exec(["true"]), environment.read_file("/etc/passwd")):
        with pytest.raises(SandboxUnavailableError):
            await call


# The model asks for the note, and then repeats what it was told. Given a usage, it needs no
# tokenizer, which Inspect would download.
EVAL = """
import json, sys
from inspect_ai import eval
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv

assert "mayfly" not in sys.modules
registry_find_sandboxenv("mayfly")

def answer(messages, tools, *_):
    if messages[-1].role == "tool":
        output = ModelOutput.from_content("mockllm", messages[-1].text)
    else:
        (argument,) = tools[0].parameters.required
        command = "whoami; pwd; ls; cat note; touch used"
        output = ModelOutput.for_tool_call("mockllm", "bash", {argument: command})
    output.usage = ModelUsage()
    return output

model = get_model("mockllm/model", custom_outputs=answer)
(log,) = eval("task.py", model=model, display="none")
log = read_eval_log(log.location)
assert log.status == "success", log.error
accuracy = log.results.scores[0].metrics["accuracy"].value
answers = [sample.output.completion.split() for sample in log.samples]
print(json.dumps([accuracy, log.eval.sandbox.config.user, answers]))
"""


def test_the_manuals_eval_finds_the_provider_by_its_entry_point(tmp_path):
    install(PACKAGE, tmp_path / "site")
    (tmp_path / "task.py").write_text(blocks("inspect.md", "python")[0])
    said = printed(EVAL, cwd=tmp_path, PYTHONPATH=tmp_path / "site", XDG_DATA_HOME=tmp_path)
    answers = [["nobody", "/task", "note", word] for word in ("heron", "otter")]
    assert json.loads(said) == [1, "nobody", answers]
