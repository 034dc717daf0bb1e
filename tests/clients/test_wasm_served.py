"""The wasm tier through the server and the Python package."""

import base64
import io
import os
from pathlib import Path

import pytest
import wasm_modules
from harness import PATIENCE, start
from sdk import printed

from mayfly._client import Client
from mayfly._drivers import Blocking, complete

runtime, toolbox = wasm_modules.runtime, wasm_modules.toolbox


@pytest.fixture
def post_job(runtime):
    with start("serve", "--socket", "s", "--tier", "wasm", "--max-pids", "10") as server:
        assert b"listening" in server.stderr.readline()
        client = Client.of(Blocking(), "s")
        yield lambda **job: complete(client.ask("POST", "/run", job | {"timeout": PATIENCE}))
        server.terminate()


def test_a_job_brings_its_module(toolbox, post_job):
    job = {"cmd": ["job.wasm", "say", "hello"]}
    with pytest.raises(ValueError, match="module_base64 is needed"):
        post_job(**job)
    job["module_base64"] = base64.b64encode(toolbox.read_bytes()).decode()
    for choice in {}, {"risk": "low", "workdir": "/work"}:
        ended = post_job(**job, **choice)
        assert (ended["stdout"], ended["isolation"]) == ("hello\n", "wasm")
    with pytest.raises(io.UnsupportedOperation, match="CPUs"):
        post_job(**job, cpus=2)
    with pytest.raises(OSError, match="directory"):
        post_job(**job | {"cmd": ["/"]})


def test_a_script_needs_no_image(toolbox):
    script = f"""
import io, mayfly, pathlib
with mayfly.Sandbox(tier="wasm") as box:
    box.write("/job.wasm", pathlib.Path("{toolbox}").read_bytes())
    print(box.run(["/job.wasm", "say", "hello"], timeout={PATIENCE}).stdout, end="")
    try:
        box.shell("true")
    except io.UnsupportedOperation as error:
        print(error)
"""
    hello, refused = printed(script).splitlines()
    assert hello == "hello" and "no shell" in refused
    assert not list(Path(os.environ["MAYFLY_DATA_DIR"]).glob("images/*"))
