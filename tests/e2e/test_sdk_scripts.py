"""Scripts that name no server, the manual's among them, and the private server that they get."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import MAYFLY, PATIENCE, TEST_IMAGES, mayfly, wait_until
from sdk import examples, printed, run_command, script_environment

START = "import mayfly, os, signal, sys, threading, time\n"


@pytest.fixture
def scratch():
    """The script's TMPDIR. pytest's own are too long for a socket."""
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


def servers_in(scratch):
    """The server and its watcher both have their directory among their arguments."""
    return subprocess.run(["pgrep", "-f", f"{scratch}/mayfly-"], capture_output=True).stdout.split()


def test_the_manuals_examples(scratch):
    script, promised = examples("python.md")
    assert printed(script, TMPDIR=scratch, PYTHONWARNINGS="error").splitlines() == promised
    wait_until(lambda: not servers_in(scratch) and not any(scratch.iterdir()))


@pytest.mark.parametrize(
    "ending",
    [
        "raise SystemError",
        "os.kill(os.getpid(), signal.SIGKILL)",
        "os.killpg(0, signal.SIGKILL)",
        "os.fork() and os._exit(0); time.sleep(999)",
        "os.execvp('sleep', ['sleep', '999'])",
    ],
)
def test_the_server_ends_with_the_script(scratch, ending):
    script = START + f"mayfly.Sandbox(); print(flush=True); input(); {ending}"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    env = script_environment(TMPDIR=scratch)
    with subprocess.Popen([sys.executable, "-c", script], env=env, process_group=0, **pipes) as it:
        try:
            assert it.stdout.readline() == b"\n", it.stderr.read()
            assert len(servers_in(scratch)) == 2
            os.write(it.stdin.fileno(), b"\n")
            wait_until(lambda: not servers_in(scratch) and not any(scratch.iterdir()))
        finally:
            os.killpg(it.pid, signal.SIGKILL)


def test_the_server_outlasts_its_thread_and_an_interrupt_and_is_replaced(scratch):
    script = f"""
os.setpgrp()
boxes = []
threads = [threading.Thread(target=lambda: boxes.append(mayfly.Sandbox())) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
signal.signal(signal.SIGINT, lambda *_: None)
os.killpg(0, signal.SIGINT)
print(mayfly.Sandbox.attach(boxes[0].id).run("echo alive", timeout={PATIENCE}).stdout, end="")
(server,) = os.popen(f"pgrep -P {{os.getpid()}} mayfly-serve").read().split()
os.kill(int(server), signal.SIGKILL)
os.waitid(os.P_PID, int(server), os.WEXITED | os.WNOWAIT)
print(mayfly.Sandbox().stat("/").type)
"""
    assert printed(START + script, TMPDIR=scratch) == "alive\ndirectory\n"
    wait_until(lambda: not servers_in(scratch))


def test_a_private_server_allows_what_the_script_asks_for(tmp_path):
    script = f"""
import socket
listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
box = mayfly.Sandbox(allow=[f"127.0.0.1:{{port}}"])
result = box.shell(f"echo hi >/dev/tcp/127.0.0.1/{{port}}", timeout={PATIENCE}).check()
print(listener.accept()[0].recv(2), result.connections[0]["verdict"])
"""
    deep = tmp_path / ("long" * 30)
    deep.mkdir()
    assert printed(START + script, TMPDIR=deep) == "b'hi' allowed\n"


def last_words(**env):
    done = run_command(sys.executable, "-c", START + "mayfly.Sandbox()", **env)
    assert done.returncode == 1
    return done.stderr.splitlines()[-1]


def test_without_kvm_it_says_what_to_set(scratch, tmp_path, monkeypatch):
    monkeypatch.delenv("MAYFLY_TIER", raising=False)
    script = START + f"print(mayfly.Sandbox().run('true', timeout={PATIENCE}).isolation)"
    auto = run_command(sys.executable, "-c", script, MAYFLY_ACCEL="auto")
    findings = json.loads(mayfly("doctor", "--json", env={"MAYFLY_DATA_DIR": tmp_path}).stdout)
    if findings["kvm"]["ok"]:
        assert (auto.stdout, printed(script, MAYFLY_ACCEL=None)) == ("kvm\n", "kvm\n")
    else:
        assert auto.stdout == "emulated\n" and "no security boundary" in auto.stderr
        assert "Setting MAYFLY_ACCEL=emulated" in last_words(MAYFLY_ACCEL=None, TMPDIR=scratch)
    assert "MAYFLY_ACCEL must be" in last_words(MAYFLY_ACCEL="fast", TMPDIR=scratch)
    wait_until(lambda: not servers_in(scratch) and not any(scratch.iterdir()))


def test_without_the_program_it_says_so(scratch):
    assert last_words(PATH=scratch).startswith("FileNotFoundError: there is no `mayfly` in PATH")


def test_a_missing_default_image_is_built(scratch):
    """The real build takes minutes and has its own tests, so this `mayfly image` makes a link."""
    (scratch / "images").mkdir()
    (scratch / "mayfly").write_text(f"""#!/bin/sh
[ "$*" = "image build --if-missing default" ] || exec {MAYFLY} "$@"
echo building; ln -s {TEST_IMAGES}/default.img {scratch}/images
""")
    (scratch / "mayfly").chmod(0o755)
    env = {"PATH": f"{scratch}:{Path(shutil.which('ln')).parent}", "MAYFLY_DATA_DIR": scratch}
    assert printed(START + "print(mayfly.Sandbox().stat('/').type)", **env) == "directory\n"
    assert "cannot build the default image" in last_words(**env)
