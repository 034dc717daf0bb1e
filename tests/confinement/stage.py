"""Sets a throwaway emulated host up so that both root and an ordinary user can run mayfly."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
STAGE = Path("/run/stage")
MAYFLY = STAGE / "bin/mayfly"
WITHOUT = STAGE / "bin/without"
ROOT, USER = 0, 1234


def prepare():
    """The build and the image may be in a home directory that only root can enter."""
    assert " / 9p " in Path("/proc/mounts").read_text(), "this changes the host; use run.sh"
    for folder in "bin", "lib/mayfly", "images":
        (STAGE / folder).mkdir(parents=True)
    for program in "bin/mayfly", "tests/confinement/without":
        shutil.copy(BUILD / program, STAGE / "bin")
    for part in "mayfly-vmm", "vmlinux", "initramfs":
        shutil.copy(BUILD / "lib/mayfly" / part, STAGE / "lib/mayfly")
    image = STAGE / "images/default.img"
    image.touch()
    source = Path(os.environ["MAYFLY_DATA_DIR"]) / "images/default.img"
    subprocess.run(["mount", "--bind", source, image], check=True)
    os.chmod("/dev/kvm", 0o666)
    os.chdir("/")


def share_templates():
    """Spares the user a boot of its own."""
    shutil.copytree(f"/tmp/cache-{ROOT}", f"/tmp/cache-{USER}")
    subprocess.run(["chown", "-R", str(USER), f"/tmp/cache-{USER}"], check=True)


def start(*command, user=ROOT, cgroup=None, **settings):
    settings |= {
        "MAYFLY_ACCEL": "kvm",
        "MAYFLY_DATA_DIR": STAGE,
        "MAYFLY_CACHE_DIR": f"/tmp/cache-{user}",
        "PATH": "/usr/bin",
    }

    def enter():
        if cgroup:
            (cgroup / "cgroup.procs").write_text("0")
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)

    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, env=settings, preexec_fn=enter, text=True, **pipes)


def finish(process):
    stdout, stderr = process.communicate()
    return {"status": process.returncode, "stdout": stdout, "stderr": stderr}


def run(*command, **options):
    return finish(start(*command, **options))


def wait_until(condition):
    """run.sh has the time limit."""
    while not condition():
        time.sleep(0.02)


def monitor_of(owner):
    """Waits for one that built a template to be reaped."""
    children = Path(f"/proc/{owner.pid}/task/{owner.pid}/children")
    wait_until(lambda: len(children.read_text().split()) == 1)
    return Path("/proc", children.read_text().strip())


@contextmanager
def sandbox(*flags, **options):
    """Gives a `mayfly run` whose guest is waiting for the end of its input."""
    command = [MAYFLY, "run", "--timeout", "0", *flags, "sh", "-c", "echo ready; cat"]
    with start(*command, **options) as owner:
        assert owner.stdout.readline() == "ready\n", owner.stderr.read()
        yield owner
