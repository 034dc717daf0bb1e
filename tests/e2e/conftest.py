"""Gives the tests a mayfly of their own, on hardware KVM if there is any, and else emulated."""

import contextlib
import json
import os
import signal
import subprocess

import pytest
from harness import LIBEXEC, PATIENCE, TEST_IMAGES, mayfly
from libmayfly import Sandbox
from tiers import TIER, pytest_collection_modifyitems  # noqa: F401 (pytest looks for it here)

# A shell's background job ignores these two, and so would every program that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

# Some tests run make, and it must not take itself for a part of the one that started us.
for variable in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS"):
    os.environ.pop(variable, None)


def choose_accel(home):
    """With no image, the doctor starts no sandbox."""
    findings = json.loads(mayfly("doctor", "--json", env={"MAYFLY_DATA_DIR": home / "none"}).stdout)
    return os.environ.get("MAYFLY_ACCEL") or ("kvm" if findings["kvm"]["ok"] else "emulated")


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "run").mkdir(mode=0o700)
    (home / "data/images").mkdir(parents=True)
    for image in TEST_IMAGES.glob("*.img"):
        (home / "data/images" / image.name).symlink_to(image)
    os.environ.update(
        MAYFLY_DATA_DIR=str(home / "data"),
        MAYFLY_CACHE_DIR=str(home / "cache"),
        MAYFLY_RUNTIME_DIR=str(home / "run"),
        MAYFLY_EMUHOST_IDLE=str(2 * PATIENCE),
        MAYFLY_EMUHOST_TIMEOUT=str(PATIENCE),
    )
    os.environ["MAYFLY_ACCEL"] = choose_accel(home)
    yield home
    if (launcher := LIBEXEC / "mayfly-emuhost").exists():
        subprocess.run([launcher, "--stop", home / "run"], timeout=PATIENCE)


@pytest.fixture
def isolation():
    return os.environ["MAYFLY_ACCEL"] if TIER == "microvm" else TIER


@pytest.fixture(scope="module")
def box(home):
    """A sandbox that a file's tests share."""
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def keep():
    """Closes a sandbox, exec or file when the test ends: `box = keep(Sandbox())`."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context
