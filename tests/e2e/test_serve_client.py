"""`mayfly create`, `exec`, `cp`, `fork`, `snapshot`, `ls` and `rm`."""

import json
import os
import signal
import socket
import subprocess

import pytest
from harness import MAYFLY, MIB, PATIENCE, mayfly, refusal, start, wait_until
from server import Box, Server, exact
from test_terminals import Person

EXEC = ["exec", "--timeout", str(PATIENCE)]


@pytest.fixture(scope="module")
def server(home):
    """On the default socket, so that no command here needs to be told of it."""
    with Server("--pool", "0", socket_path=home / "run/serve.sock") as server:
        yield server


@pytest.fixture(scope="module")
def box(server):
    return Box(server, said("create", "--name", "box").strip())


def said(*arguments, **options):
    done = mayfly(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def test_the_flag_wins_then_the_variable_then_the_default(server, box, tmp_path):
    elsewhere = {"MAYFLY_SOCKET": tmp_path / "s", "http_proxy": "unusable://"}
    assert f"listening on {tmp_path}/s; start one" in refusal(mayfly("ls", env=elsewhere))
    assert said("ls", "-q", "--socket", server.socket, env=elsewhere) == said("ls", "-q")
    assert "another server" in refusal(mayfly("serve"))
    with start("serve", "--pool", "0", env=elsewhere) as other:
        wait_until(lambda: mayfly("ls", env=elsewhere).returncode == 0)
        assert said("ls", "-q", env=elsewhere) == ""
        other.terminate()


def test_run_loads_none_of_the_servers_libraries():
    libraries = subprocess.check_output(["ldd", MAYFLY], text=True)
    assert "curl" not in libraries and "microhttpd" not in libraries


def test_a_sandboxs_life(server, box, isolation):
    done = mayfly("create", "default", "--name", "life", "--ttl", "90m", "-p", "0:80")
    id = done.stdout.decode().strip()
    (facts,) = (each for each in json.loads(said("ls", "--json")) if each["id"] == id)
    port = facts["ports"][0]["host_port"]
    assert f"host's port {port}" in done.stderr.decode()
    row = said("ls", "-a").splitlines()[-1].split()
    assert row[:5] + row[6:] == [id, "default", isolation, "1", "512M", f"{port}->80", "life"]
    assert row[5].startswith("1:")

    said(*EXEC, id[:8], "sh", "-c", "echo kept >/note")
    forks = said("fork", "life", "--count", "2").split()
    assert said(*EXEC, forks[1], "--", "cat", "/note") == "kept\n"
    assert said("snapshot", forks[0], "saved") == "saved\n"
    restored = said("create", "--snapshot", "saved").strip()
    assert said(*EXEC, restored, "cat", "/note") == "kept\n"
    assert "saved" in said("ls", "--snapshots").split()
    assert said("rm", "--snapshots", "saved") == "saved\n"

    done = mayfly("rm", "life", "nothing", *forks, restored)
    assert (done.returncode, done.stdout.decode().split()) == (125, ["life", *forks, restored])
    assert said("ls", "-q").split() == [box.id]
    assert "was deleted" in refusal(mayfly("rm", id))
    assert said("rm", "-f", id) == ""


@pytest.mark.parametrize(
    "words, cause",
    [
        ("create --cpus 60", "ceiling of 8"),
        ("create --name box", "already"),
        ("create -p 0.0.0.0:0:80", "only on 127.0.0.1"),
        ("create --accel kvm", "mayfly serve"),
        ("exec box", "usage"),
        ("exec nothing true", "no sandbox nothing"),
        ("exec ../info true", "not the id"),
        ("fork", "usage"),
        ("cp a b", "exactly one"),
        ("cp box:/nothing .", "No such file"),
        ("cp /nothing box:/", "No such file"),
    ],
)
def test_refusals(box, words, cause):
    assert cause in refusal(mayfly(*words.split()))


def test_a_sandbox_whose_port_is_taken_is_not_left_behind(server, box):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in refusal(mayfly("create", "-p", f"{taken.getsockname()[1]}:80"))
    assert server.ids() == [box.id]


# --- exec ---


def test_exec_has_runs_flags_streams_and_status(box):
    flags = [
        "-e",
        "PASSED",
        "-e",
        b"ODD=\xfe",
        "-w",
        "/tmp",
        "-u",
        "nobody",
        "--ulimit",
        "nofile=99",
    ]
    script = "cat; echo $PASSED $ODD $0 $PWD $(id -u) $(ulimit -n) >&2; exit 7"
    data = os.urandom(MIB)
    done = mayfly(
        *EXEC, *flags, "box", "sh", "-c", script, b"\xff", input=data, env={"PASSED": "on"}
    )
    assert (done.returncode, done.stdout) == (7, data)
    assert done.stderr == b"on \xfe \xff /tmp 65534 99\n"

    late = mayfly("exec", "--timeout", "100ms", "box", "sleep", "999")
    assert (late.returncode, late.stderr) == (124, b"mayfly: the command ran out of time\n")
    result = json.loads(said(*EXEC, "--json", "--max-output", "2", "box", "printf", r"\377\0b"))
    assert (exact(result, "stdout"), result["stdout_bytes"]) == (b"\xff\0", 3)
    assert json.loads(mayfly("exec", "--json", "nothing", "true").stdout)["status"] == "error"


def test_exec_can_detach(box):
    id = said(*EXEC, "-d", "box", "echo", "later").strip()
    assert box.begin("GET", f"/execs/{id}/events").rest()[0] == b"later\n"


def test_exec_passes_signals_on(box):
    script = "trap 'echo caught; exit 5' INT; echo ready; while :; do sleep 0.1; done"
    usual = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with start(*EXEC, "box", "sh", "-c", script, **usual) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait(PATIENCE)) == (b"caught\n", 5)


def test_a_closed_pipe_ends_the_command(server, box):
    with start("exec", "--timeout", "0", "box", "yes") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(PATIENCE), process.stderr.read()) == (-signal.SIGPIPE, b"")
    wait_until(lambda: server.metric("running_jobs") == 0)


def test_exec_on_a_terminal(box, keep):
    script = "trap 'stty size' WINCH; stty size; while :; do sleep 0.1; done"
    person = Person(keep, "-it", "box", "sh", "-c", script, command=EXEC)
    person.sees(b"30 100\r\n")
    assert not person.has_the_terminal_back()
    person.resize(40, 120)
    person.sees(b"40 120\r\n")
    person.sees(b"^C", b"\x03")
    assert person.mayfly.wait(PATIENCE) == 130 and person.has_the_terminal_back()


# --- cp ---


def contents(top):
    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.stat().st_mode, path.read_bytes() if path.is_file() else None

    return {path.relative_to(top): describe(path) for path in top.rglob("*")}


def test_a_tree_goes_in_and_comes_back(box, tmp_path):
    tree = tmp_path / "tree"
    (tree / "empty").mkdir(parents=True, mode=0o750)
    (tree / os.fsdecode(b"odd &+%\xff")).write_bytes(os.urandom(300_000))
    (tree / "script").touch(mode=0o755)
    (tree / "link").symlink_to("/etc/hostname")
    said("cp", tree, "box:/renamed")
    said("cp", "box:/renamed", tmp_path / "back")
    assert contents(tmp_path / "back") == contents(tree)


def test_where_a_copy_goes_is_as_with_docker(box, tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/a:b").write_text("x")
    (tmp_path / "link").symlink_to("d/a:b")
    box.sh("mkdir /to")
    for paths in "d box:/to", "d/. box:/to", "d/a:b box:to/c", "link box:/to/", "-L link box:/to/f":
        said("cp", *paths.split(), cwd=tmp_path)
    listing = "d d\nd/a:b f\na:b f\nc f\nlink l\nf f\n"
    found = box.sh(r"find /to -mindepth 1 -printf '%P %y\n'")
    assert sorted(found.splitlines()) == sorted(listing.splitlines())

    (tmp_path / "out").mkdir()
    for paths in "box:/to/d out", "box:/to/d/. out", "box:/to/c out", "-L box:/to/link out":
        said("cp", *paths.split(), cwd=tmp_path)
    files = {str(path) for path, seen in contents(tmp_path / "out").items() if seen[1] == b"x"}
    assert files == {"d/a:b", "a:b", "c", "link"}
    assert "no directory" in refusal(mayfly("cp", "box:/to/c", "new/", cwd=tmp_path))


def test_nothing_lands_outside_a_copy(box, tmp_path):
    outside, copy = tmp_path / "outside", tmp_path / "copy"
    outside.mkdir()
    (outside / "file").write_text("kept")
    box.sh(f"mkdir /a; cd /a; ln -s {outside} d; ln -s {outside}/file f; mkfifo p")
    box.sh("mkdir -p /b /c/d; echo new | tee /c/d/file >/b/f; chmod 6755 /b/f")
    said("cp", "box:/a", copy)
    said("cp", "box:/b/.", copy)
    assert (copy / "f").lstat().st_mode == 0o100755 and not (copy / "p").exists()
    assert refusal(mayfly("cp", "box:/c/.", copy)) and refusal(mayfly("cp", "box:/c/d", copy / "d"))
    assert [path.read_text() for path in outside.iterdir()] == ["kept"]

    box.sh("mkdir -p /deep/$(printf 'd/%.0s' $(seq 201))")
    assert "200 deep" in refusal(mayfly("cp", "box:/deep", tmp_path))
