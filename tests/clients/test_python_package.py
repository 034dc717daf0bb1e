"""The Python package as pip installs it, and as a type checker sees it."""

import re
import shutil
import sys

import pytest
from harness import PATIENCE, ROOT
from installing import PIP, install
from sdk import PACKAGE, printed_by, run_command

SCRIPT = f"""
import importlib.metadata, mayfly
with mayfly.Sandbox() as sandbox:
    print(sandbox.run("echo installed", timeout={PATIENCE}).stdout)
print(importlib.metadata.version("mayfly"))
"""


def wheel_of(checkout, tmp_path):
    printed_by(
        *PIP,
        "wheel",
        "--no-index",
        "--no-build-isolation",
        "-w",
        tmp_path,
        checkout / "tools/python",
    )
    (wheel,) = tmp_path.glob("mayfly-*-py3-none-any.whl")
    return wheel


def git_url_of(checkout, _):
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.test"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        printed_by(*git, *arguments)
    return f"git+file://{checkout}#subdirectory=tools/python"


@pytest.mark.parametrize("source_of", [wheel_of, git_url_of])
def test_it_installs_and_needs_nothing_else(source_of, tmp_path):
    checkout, site = tmp_path / "checkout", tmp_path / "site"
    shutil.copytree(PACKAGE, checkout / "tools/python")
    install(source_of(checkout, tmp_path), site)
    shutil.rmtree(checkout)
    (version,) = re.findall(r"^VERSION := (.*)", (ROOT / "Makefile").read_text(), re.M)
    said = printed_by(sys.executable, "-S", "-c", SCRIPT, PYTHONPATH=site, cwd=tmp_path)
    assert said.split() == ["installed", version]


USES = """
import mayfly

async def use(blocking: mayfly.Sandbox, awaited: mayfly.AsyncSandbox) -> None:
    text: str = blocking.fork()[0].run(["ls"], timeout="1m").check().stdout
    data: bytes = await awaited.read(text) + next(blocking.start("ls")).data
    number: int = blocking.read("a")  # wrong
    blocking.run("ls", timeuot=1)  # wrong
    blocking.shell(data)  # wrong
    await awaited.code("1", pids="many")  # wrong
    mayfly.Sandbox(cpus="two")  # wrong
"""


def test_a_type_checker_finds_a_users_mistakes(tmp_path):
    install(PACKAGE, tmp_path / "site")
    (tmp_path / "uses.py").write_text(USES)
    mypy = [sys.executable, "-m", "mypy", "--strict", "uses.py"]
    said = run_command(*mypy, cwd=tmp_path, PYTHONPATH=tmp_path / "site").stdout
    wrong = [str(at) for at, line in enumerate(USES.split("\n"), 1) if line.endswith("# wrong")]
    assert re.findall(r"(\d+): error", said) == wrong, said
