"""The wasm tier through the server and the Python package."""

import base64
import os
from pathlib import Path

import pytest
import wasm_modules
from harness import PATIENCE
from sdk import printed
from server import Server

runtime, toolbox = wasm_modules.runtime, wasm_modules.toolbox


@pytest.mark.parametrize("choice", [{}, {"risk": "low", "workdir": "/work"}])
def test_a_job_brings_its_module(toolbox, choice):
    module = base64.b64encode(toolbox.read_bytes()).decode()
    with Server("--tier", "wasm", "--max-pids", "10") as server:
        ended = server.run("job.wasm", "say", "hello", module_base64=module, **choice)
        assert (ended["stdout"], ended["isolation"]) == ("hello\n", "wasm")
        job = {"cmd": ["job.wasm"]} | choice
        assert server.ask("POST", "/v1/run", job).refusal()[::2] == (400, "module_base64")
        job["module_base64"] = module
        assert server.ask("POST", "/v1/run", job | {"cpus": 2}).refusal()[1] == "unsupported"
        assert server.ask("POST", "/v1/run", job | {"cmd": ["/"], "risk": None}).status == 409
        assert server.metric("sandboxes") == server.metric("memory_in_use_bytes") == 0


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
