"""The wasm tier without its runtime. tests/clients/test_wasm.py has it with one."""

import errno
import json

import pytest
from harness import BUILD, mayfly, refusal, run
from libmayfly import Sandbox, failure

CURE = "run `pip install wasmtime=="


@pytest.fixture(autouse=True)
def nowhere(monkeypatch, tmp_path):
    for variable in ("MAYFLY_WASMTIME", "VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MAYFLY_DATA_DIR", str(tmp_path / "data"))


def finding():
    return json.loads(mayfly("doctor", "--json").stdout)["wasm"]


@pytest.mark.parametrize("choice", ["--tier=wasm", "--risk=low"])
def test_no_other_tier_takes_its_place(tmp_path, choice):
    found = finding()
    if " /usr/" in found["detail"] or found["detail"].startswith("/usr/"):
        pytest.skip("this host has a Wasmtime under /usr")
    line = refusal(run(choice, "--", "hello.wasm"))
    assert line.startswith("mayfly: the wasm tier has no runtime; " + CURE)
    assert found == {"ok": False, "detail": line.removeprefix("mayfly: ")}
    assert not list(tmp_path.glob("data/images/*"))


@pytest.mark.parametrize(
    ("library", "words"),
    [
        ("/no/such.so", "MAYFLY_WASMTIME is /no/such.so, and there is no such file"),
        (__file__, f"cannot be loaded (invalid ELF header); {CURE}"),
        (BUILD / "lib/libmayfly.so", f"as it has no wasm_config_new; {CURE}"),
    ],
    ids=["absent", "no library", "another library"],
)
def test_what_is_named_is_not_wasmtime(monkeypatch, library, words):
    monkeypatch.setenv("MAYFLY_WASMTIME", str(library))
    code, message = failure(Sandbox, tier=4)
    assert code == errno.ENODEV and words in message
    assert finding() == {"ok": False, "detail": message}
