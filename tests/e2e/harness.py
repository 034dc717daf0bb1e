"""What every end-to-end test needs: where things are, and ways to run `mayfly` and to wait."""

import json
import os
import subprocess
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
MAYFLY = BUILD / "bin/mayfly"
LIBEXEC = BUILD / "lib/mayfly"
CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TEST_IMAGES = CACHE_HOME / "mayfly-build/test-data/images"

PATIENCE = 300  # seconds; only a test that fails waits this long
MIB = 1 << 20

# It takes 100 MiB and waits, so a tier that samples memory finds it before it has taken more.
PATIENT_HOG = "{ /bin/head -c 100M /dev/zero; /bin/sleep 1000; } | /bin/tail"


def wait_until(condition):
    """Returns what the condition gave, once that is true."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "what was awaited never happened"
        time.sleep(0.02)
    return value


def environment_with(changes):
    """A value of None removes the variable."""
    merged = os.environ | (changes or {})
    return {name: str(value) for name, value in merged.items() if value is not None}


class Process(subprocess.Popen):
    """Leaving its `with` block waits for it, but not for ever, and not after a failure."""

    def __exit__(self, failure, *details):
        watchdog = threading.Timer(0 if failure else PATIENCE, self.kill)
        watchdog.start()
        try:
            super().__exit__(failure, *details)
        finally:
            watchdog.cancel()


def start(*arguments, env=None, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return Process([MAYFLY, *arguments], env=environment_with(env), **pipes | options)


def mayfly(*arguments, input=None, **options):
    if input is not None:
        options["stdin"] = subprocess.PIPE
    with start(*arguments, **options) as process:
        try:
            stdout, stderr = process.communicate(input, timeout=PATIENCE)
        finally:
            process.kill()
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def run_arguments(*arguments):
    """The default timeout is for real processors, and is not what most tests are about."""
    return ["run", "--timeout", str(PATIENCE), *arguments]


def run(*arguments, **options):
    return mayfly(*run_arguments(*arguments), **options)


def output(*arguments, **options):
    """The stdout of a command that must succeed."""
    done = run(*arguments, **options)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode()


def shell(script, *flags, **options):
    return output(*flags, "--", "sh", "-ec", script, **options)


def result(*arguments, **options):
    """The JSON result, whose exit code must also be mayfly's."""
    done = run("--json", *arguments, **options)
    parsed = json.loads(done.stdout)
    assert parsed["exit_code"] == done.returncode, done.stderr
    return parsed


def refusal(done):
    """The one line with which mayfly itself failed."""
    lines = done.stderr.decode().splitlines()
    assert (done.returncode, done.stdout, len(lines)) == (125, b"", 1), done.stderr
    assert lines[0].startswith("mayfly: ")
    return lines[0]


def parts_with(directory, **replacements):
    """An environment in which some of mayfly's parts are other bytes, with a cache of its own."""
    parts = directory / "parts"
    parts.mkdir()
    for part in LIBEXEC.iterdir():
        if part.name in replacements:
            (parts / part.name).write_bytes(replacements[part.name])
        else:
            (parts / part.name).symlink_to(part)
    return {"MAYFLY_LIBEXEC_DIR": parts, "MAYFLY_CACHE_DIR": directory / "cache"}


def on_a_real_host(*command, cwd, **options):
    """Runs a command as root where /dev/kvm runs Linux, and monitors are its own children."""
    if os.environ["MAYFLY_ACCEL"] != "kvm":
        command = [ROOT / "tools/emuhost/run.sh", "--timeout", str(2 * PATIENCE), "--", *command]
    settings = {
        "MAYFLY_ACCEL": "kvm",
        "MAYFLY_DATA_DIR": TEST_IMAGES.parent,
        "MAYFLY_CACHE_DIR": cwd / "cache" if os.environ["MAYFLY_ACCEL"] == "kvm" else "/tmp/cache",
    }
    return subprocess.run(
        command,
        cwd=cwd,
        env=environment_with(settings),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=3 * PATIENCE,
        **options,
    )
