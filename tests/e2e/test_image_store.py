"""The command line, and a store in which an image appears whole or not at all."""

import json
import os
import signal

import pytest
from harness import wait_until
from image_archives import file, tar
from image_store import Store

OLD, NEW = tar(file("a", "old")), tar(file("a", "new"))


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def test_ls_and_rm(store):
    assert json.loads(store.succeed("ls", "--json")) == []
    for name in ["python:3.12", "Alpine"]:
        store.load(OLD, name)
    listed = json.loads(store.succeed("ls", "--json"))
    assert [image["name"] for image in listed] == ["alpine", "python:3.12"]
    assert listed[0]["size_bytes"] == store.image("alpine").path.stat().st_size
    rows = [line.split() for line in store.succeed("ls").splitlines()]
    assert [row[0] for row in rows] == ["NAME", "alpine", "python:3.12"]
    assert rows[1][-1] == listed[0]["created"]

    store.succeed("rm", "ALPINE", "python:3.12")
    assert store.files() == []


def test_rm_carries_on_after_a_missing_image(store):
    store.load(OLD)
    status, _, stderr = store.run("rm", "absent", "test")
    assert (status, store.files()) == (125, [])
    assert stderr.startswith("mayfly: there is no image absent") and stderr.count("\n") == 1


@pytest.mark.parametrize("arguments", [[], ["--help"], ["import", "-h"]])
def test_help(store, arguments):
    assert store.succeed(*arguments).startswith("Usage: mayfly image")


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["frobnicate"], "is not one of"),
        (["import", "a"], "usage: mayfly image import"),
        (["ls", "--insecure"], "there is no option --insecure"),
        (["import", "a", "/no/such/file"], "No such file"),
        (["import", "../a", "-"], "cannot name an image"),
        (["rm", "../a"], "cannot name an image"),
        (["build", "--if-missing", ""], "cannot name an image"),
        (["build", "a", "--packages"], "needs a list"),
        (["build", "a", "--packages", "gcc,--setup-hook=x"], "not the name of a Debian package"),
        (["build", "a", "--packages", "bash-"], "not the name of a Debian package"),
    ],
)
def test_a_mistake(store, arguments, cause):
    store.replace_program("mmdebstrap", "exit 1")
    assert cause in store.refuse(*arguments)


def test_a_terminal_is_no_archive(store):
    primary, secondary = os.openpty()
    with open(primary), open(secondary):
        assert "it is a terminal" in store.refuse("import", "a", "-", stdin=secondary, input=None)


def test_a_missing_tool_is_named(store):
    store.environment["PATH"] = str(store.home)
    assert "fakeroot is not installed" in store.refuse_to_load(OLD)


def test_replacing_an_image_leaves_the_open_one_alone(store):
    with open(store.load(OLD).path, "rb") as in_use:
        before = in_use.read()
        assert store.load(NEW).contents() == {"a": "new"}
        assert os.pread(in_use.fileno(), len(before) + 1, 0) == before


def start_unfinished_import(store):
    process = store.start("import", "test", "-")
    process.stdin.write(tar(file("a", bytes(1 << 20)))[: 1 << 19])
    process.stdin.flush()
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_import_interrupted_while_reading(store, number):
    store.load(OLD)
    store.process_options["preexec_fn"] = lambda: signal.signal(number, signal.SIG_DFL)
    with start_unfinished_import(store) as process:
        process.send_signal(number)
        assert process.wait() == -number
    assert store.files() == ["test.img"]
    assert store.image("test").contents() == {"a": "old"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_import_interrupted_while_packing(store, number):
    store.load(OLD)
    started = store.home / "started"
    store.replace_program("mkfs.erofs", f"echo half >image; echo $$ >{started}; exec sleep 600")
    with store.start("import", "test", "-") as process:
        process.stdin.write(NEW)
        process.stdin.close()
        wait_until(lambda: started.exists() and started.read_text())
        process.send_signal(number)
    wait_until(lambda: not os.path.exists(f"/proc/{int(started.read_text())}"))
    wait_until(lambda: "test" in store.succeed("ls") and store.files() == ["test.img"])
    assert store.image("test").contents() == {"a": "old"}


def test_what_a_killed_import_leaves_is_unlisted_and_swept(store):
    with start_unfinished_import(store) as process:
        process.kill()
        process.stderr.read()  # which ends when the worker has
    assert store.files() == [".test.work"]
    wait_until(lambda: store.succeed("ls", "--json") == "[]\n" and store.files() == [])


def test_an_import_in_progress_is_not_swept_and_blocks_no_other(store):
    with start_unfinished_import(store) as process:
        store.load(OLD, "other")
        process.communicate(tar(file("a", bytes(1 << 20)))[1 << 19 :])
    assert (process.returncode, store.files()) == (0, ["other.img", "test.img"])
