"""Fixtures and helpers for the tests of the wasm tier. Modules are compiled as they are needed."""

import subprocess
import sys
from pathlib import Path

import pytest
import wasmtime
from libmayfly import Sandbox

SOURCES = Path(__file__).parent / "wasm"
[LIBRARY] = Path(wasmtime.__file__).parent.glob("linux-*/_libwasmtime.so")
WASM = 4  # in mayfly.h


@pytest.fixture(autouse=True)
def runtime(monkeypatch, tmp_path):
    """Wasmtime is found as a user's would be, and there is no image."""
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("MAYFLY_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.delenv("MAYFLY_WASMTIME", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def toolbox(tmp_path_factory):
    module = tmp_path_factory.mktemp("modules") / "toolbox.wasm"
    compiler = ["clang", "--target=wasm32-wasi", "-O1", "-s"]
    subprocess.run([*compiler, "-o", module, SOURCES / "toolbox.c"], check=True)
    return module


@pytest.fixture
def new_box(toolbox, keep):
    """Makes a sandbox that has the toolbox as /toolbox."""

    def make(**options):
        box = keep(Sandbox(tier=WASM, **options))
        box.copy_in(toolbox, "/toolbox")
        return box

    return make


def assemble(text):
    """Returns the module's path."""
    Path("module.wasm").write_bytes(wasmtime.wat2wasm(text))
    return "module.wasm"


def program(body="", declarations='(memory (export "memory") 1)'):
    return assemble(f'(module {declarations} (func $start (export "_start") {body}))')


def wrap_wasmtime(source, directory):
    """An environment in which some of Wasmtime's functions are the source's."""
    library = directory / "libwasmtime.so"
    linking = ["-shared", "-fPIC", "-Wl,--no-as-needed", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}"]
    subprocess.run(
        ["gcc", "-w", "-D_GNU_SOURCE", "-o", library, SOURCES / source, *linking], check=True
    )
    return {"MAYFLY_WASMTIME": library}
