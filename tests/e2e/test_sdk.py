"""The Python package against a server. Each test of `box` runs once blocking, once on asyncio."""

import asyncio
import dataclasses
import errno
import hashlib
import inspect
import os
import random
import signal
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath

import pytest
import sdk
from harness import MIB, PATIENCE, wait_until
from server import API, Server

from mayfly import AsyncProcess, AsyncSandbox, Process, Result, Sandbox

TOKEN = "a-token-for-the-tests"
LONG = {"timeout": PATIENCE}


class Awaited:
    """An asyncio object, each of whose calls is run to its end on a loop."""

    def __init__(self, loop, inner):
        self.loop, self.inner = loop, inner

    def wrap(self, value):
        if isinstance(value, list):
            return [self.wrap(each) for each in value]
        is_async = isinstance(value, AsyncSandbox | AsyncProcess)
        return Awaited(self.loop, value) if is_async else value

    def __getattr__(self, name):
        found = getattr(self.inner, name)
        if not callable(found):
            return found
        return lambda *a, **k: self.wrap(self.loop.run_until_complete(found(*a, **k)))

    def __call__(self, **options):
        return self.wrap(self.loop.run_until_complete(self.inner(**options)))

    def __iter__(self):
        return self

    def __next__(self):
        try:
            return self.__getattr__("__anext__")()
        except StopAsyncIteration:
            raise StopIteration from None

    def __enter__(self):
        return self.__getattr__("__aenter__")()

    def __exit__(self, *error):
        self.__getattr__("__aexit__")(*error)


@pytest.fixture(scope="module")
def server(home):
    flags = ["--listen", "0", "--pool", "0", "--max-sandboxes", "8"]
    with Server(*flags, env={"MAYFLY_TOKEN": TOKEN}) as server, pytest.MonkeyPatch.context() as env:
        env.setenv("MAYFLY_SOCKET", str(server.socket))
        env.delenv("MAYFLY_URL", raising=False)
        env.delenv("MAYFLY_TOKEN", raising=False)
        server.url = "http://" + server.said().split("http://")[1].split()[0]
        yield server


@pytest.fixture(scope="module", params=["blocking", "asyncio"])
def new(request, server):
    with asyncio.Runner() as runner:
        yield Sandbox if request.param == "blocking" else Awaited(runner.get_loop(), AsyncSandbox)


@pytest.fixture(scope="module")
def box(new):
    with new() as sandbox:
        yield sandbox


def output_until(process, wanted):
    output = b""
    while wanted not in output:
        output += next(process).data
    return output


def is_running(box, word):
    return box.run(["pgrep", "-f", word], **LONG).exit_code == 0


# --- The two kinds ---


@pytest.mark.parametrize("kinds", [(Sandbox, AsyncSandbox), (Process, AsyncProcess)])
def test_both_kinds_have_the_same_methods(kinds):
    def parameters(kind):
        functions = inspect.getmembers(kind, inspect.isfunction)
        return {
            name: [(each.name, each.default) for each in inspect.signature(it).parameters.values()]
            for name, it in functions
            if not name.startswith("_")
        }

    assert parameters(kinds[0]) == parameters(kinds[1]) != {}


def test_a_result_has_every_field_of_the_servers():
    fields = set(API["components"]["schemas"]["Result"]["properties"])
    ours = {field.name.replace("_raw", "_base64") for field in dataclasses.fields(Result)}
    assert ours | {"stdout", "stderr"} == fields


# --- Commands ---


def test_run(box, isolation):
    result = box.run("echo out; echo err >&2; exit 3", **LONG)
    assert (result.status, result.exit_code, result.isolation) == ("exited", 3, isolation)
    assert (result.stdout, result.stderr) == ("out\n", "err\n")
    with pytest.raises(ChildProcessError, match="exit code 3\nerr"):
        result.check()


def test_words_and_bytes_arrive_as_they_are(box):
    words = ["$HOME `id`", "é\r\n", b"\xff", PurePosixPath("/a b"), ""]
    result = box.run(["printf", "%s|", *words], **LONG)
    assert result.stdout_raw == b"$HOME `id`|\xc3\xa9\r\n|\xff|/a b||"
    assert "|\ufffd|" in result.stdout
    assert box.run(["cat"], stdin=bytes(range(256)), **LONG).stdout_raw == bytes(range(256))


def test_options(box):
    options = {"env": {"A": "x=é"}, "workdir": PurePosixPath("/new dir"), "user": "nobody"}
    result = box.run("echo $A; pwd; id -un; ulimit -n", ulimits={"nofile": 99}, **options, **LONG)
    assert result.stdout == "x=é\n/new dir\nnobody\n99\n"
    result = box.run("seq 1000", max_output=4, **LONG)
    assert (result.stdout, result.stdout_bytes, result.stdout_truncated) == ("1\n2\n", 3893, True)


@pytest.mark.parametrize(
    "command, timeout, exception",
    [
        (["sleep", "999"], "200ms", TimeoutError),
        (["no-such-program"], PATIENCE, FileNotFoundError),
        (["/etc/passwd"], PATIENCE, PermissionError),
    ],
)
def test_check_raises_pythons_own(box, command, timeout, exception):
    result = box.run(command, timeout=timeout)
    with pytest.raises(exception):
        result.check()


def test_running_out_of_memory_is_a_memory_error(server):
    with Sandbox(memory="64M") as small, pytest.raises(MemoryError):
        small.run(["tail", "/dev/zero"], **LONG).check()


def test_more_stdin_than_a_request_holds(box):
    """It is echoed, so neither side can finish first. The result keeps its usual 16 MiB."""
    data = random.Random(1).randbytes(MIB).hex().encode() * 9
    result = box.run(["cat"], stdin=data, **LONG)
    assert (result.stdout_bytes, result.stdout_truncated) == (18 * MIB, True)
    assert hashlib.sha256(result.stdout_raw).digest() == hashlib.sha256(data[: 16 * MIB]).digest()
    assert box.run(["head", "-c", "3"], stdin=data, **LONG).check().stdout_raw == data[:3]


def test_output_comes_as_it_is_made(box):
    with box.start("echo ready; read line; echo $line >&2; cat; exit 7", **LONG) as process:
        assert next(process) == ("stdout", b"ready\n")
        process.write("one\n")
        assert next(process) == ("stderr", b"one\n")
        process.write(b"\xff", close=True)
        result = process.wait()
        assert (result.exit_code, result.stdout_raw, result.stderr) == (7, b"\xff", "")
        assert list(process) == [] and process.wait() == result
        with pytest.raises(BrokenPipeError):
            process.write("late")
        with pytest.raises(ProcessLookupError):
            process.signal("TERM")


def test_a_terminal_and_signals(box):
    with box.start("stty size; read line; stty size; sleep 999", tty=(30, 90), **LONG) as process:
        output_until(process, b"30 90")
        process.resize(40, 100)
        process.write("\n")
        output_until(process, b"40 100")
        process.signal(signal.SIGTERM)
        assert process.wait().signal == signal.SIGTERM


def test_leaving_a_command_kills_it(box):
    with box.start("echo; sleep 9871", timeout=0) as process:
        next(process)
        assert is_running(box, "9871")
    with pytest.raises(ZeroDivisionError):
        box.run("echo; sleep 9871", on_output=lambda _: 1 / 0, timeout=0)
    wait_until(lambda: not is_running(box, "9871"))


def test_shell_and_code_keep_their_state(box):
    box.shell("cd /etc; X=1", **LONG)
    assert box.shell("echo $PWD $X", **LONG).stdout == "/etc 1\n"
    assert box.shell("echo [$X]", session="other", **LONG).stdout == "[]\n"
    box.code("x = 6", **LONG)
    seen = []
    assert box.code("print('hi'); x * 7", on_output=seen.append, **LONG).value == "42"
    assert b"".join(output.data for output in seen) == b"hi\n"


# --- Files ---


def test_files(box):
    odd = os.fsdecode(b"/files/a &?#%+\xff")
    box.write(odd, b"\0\xff\r\n", mode=0o600)
    box.write(odd, "é", append=True)
    assert box.read(odd) == b"\0\xff\r\n\xc3\xa9"
    box.mkdir(PurePosixPath("/files/b/c"), mode=0o700)
    box.run(["ln", "-s", odd, "/files/link"], **LONG).check()
    file, directory, link = box.listdir("/files")
    assert (f"/files/{file.name}", file.type, file.mode, file.size) == (odd, "file", 0o600, 6)
    assert (directory.type, link.target, box.stat("/files/b/c").mode) == ("directory", odd, 0o700)
    box.remove("/files", recursive=True)
    assert "files" not in [entry.name for entry in box.listdir("/")]


def test_a_large_file(box):
    data = random.Random(2).randbytes(3 * MIB + 1)
    box.write("large", data)
    assert box.read("large", limit=len(data)) == data
    with pytest.raises(ValueError, match="limit"):
        box.read("large", limit=len(data) - 1)
    with pytest.raises(IsADirectoryError):
        box.write("/etc", data)


@pytest.mark.parametrize(
    "method, path, number",
    [
        ("read", "/missing", errno.ENOENT),
        ("read", "/etc", errno.EISDIR),
        ("listdir", "/etc/passwd", errno.ENOTDIR),
        ("remove", "/etc", errno.ENOTEMPTY),
    ],
)
def test_file_errors_are_pythons_own(box, method, path, number):
    with pytest.raises(type(OSError(number, ""))) as caught:
        getattr(box, method)(path)
    assert (caught.value.errno, caught.value.filename) == (number, path)


# --- Sandboxes ---


def test_fork_snapshot_and_ports(new, box, server):
    box.write("/state", "parent")
    before = server.ids()
    one, two = box.fork(2)
    with one, two:
        one.write("/state", "one")
        assert [each.read("/state") for each in (box, one, two)] == [b"parent", b"one", b"parent"]
        name = one.snapshot()
        port = two.publish(8000)
        with pytest.raises(FileExistsError):
            two.publish(8001, port)
        greet = "s = socket.create_server(('', 8000)); print(); s.accept()[0].send(b'hello')"
        with two.start(["python3", "-Suc", "import socket; " + greet], **LONG) as process:
            next(process)
            with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
                assert connection.recv(5) == b"hello"
    with new(snapshot=name) as restored:
        assert restored.read("/state") == b"one"
    new.delete_snapshot(name)
    with pytest.raises(FileNotFoundError, match=name):
        new(snapshot=name)
    assert server.ids() == before


def test_a_sandbox_by_name_and_after_its_end(new, server):
    with new(name="mine", ttl="1h") as mine:
        assert new.attach("mine").id == mine.id
        with pytest.raises(FileExistsError):
            new(name="mine")
        for name in ("", "mine/execs", "mine?"):
            with pytest.raises((ValueError, ConnectionResetError)):
                new.attach(name)
        mine.set_ttl("1ms")
        wait_until(lambda: mine.id not in server.ids())
        with pytest.raises(ConnectionResetError, match="time to live"):
            mine.run("true")


@pytest.mark.parametrize(
    "options, exception, words",
    [
        ({"image": "nothing"}, FileNotFoundError, "no image called nothing"),
        ({"memory": "lots"}, ValueError, "memory"),
        ({"memory": "1T"}, PermissionError, "ceiling"),
        ({"allow": "example.test"}, PermissionError, '"example.test"'),
        ({"memroy": "1G"}, TypeError, "memroy"),
        ({"server": "/no/such/socket"}, ConnectionError, "cannot reach /no/such/socket"),
        ({"server": "127.0.0.1:1"}, ValueError, "http://HOST:PORT"),
        ({"server": ""}, ValueError, "http://HOST:PORT"),
    ],
)
def test_refusals(new, options, exception, words):
    with pytest.raises(exception, match=words):
        new(**options)


def test_bad_commands(box):
    for command, options in ([], {}), (["a\0"], {}), ("true", {"env": {"A=B": "C"}}):
        with pytest.raises(ValueError):
            box.run(command, **options)


def test_tcp_needs_the_token(new, box, server, monkeypatch):
    for token in (None, TOKEN + "x"):
        with pytest.raises(PermissionError, match="token"):
            new.attach(box.id, server=server.url, token=token)
    with pytest.raises(ValueError, match="one word"):
        new.attach(box.id, server=server.url, token=TOKEN + "\r\nX: y")
    remote = new.attach(box.id, server=server.url.upper() + "/", token=f"\ufeff{TOKEN}\r\n")
    assert remote.run(["echo", "far"], **LONG).stdout == "far\n"
    monkeypatch.setenv("MAYFLY_URL", server.url)
    with pytest.raises(PermissionError):
        new.attach(box.id)
    monkeypatch.setenv("MAYFLY_TOKEN", TOKEN)
    assert new.attach(box.id).id == box.id


def test_https_is_verified(server, tmp_path, keep):
    pem = tmp_path / "pem"
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    listener = keep(socket.create_server(("127.0.0.1", 0)))

    def proxy():
        for _ in range(4):
            try:
                near = context.wrap_socket(listener.accept()[0], server_side=True)
            except OSError:
                continue
            with near, server.connect() as far:
                far.sendall(near.recv(MIB))
                near.sendall(far.makefile("rb").read())

    threading.Thread(target=proxy, daemon=True).start()
    box = keep(Sandbox())
    url = f"https://127.0.0.1:{listener.getsockname()[1]}"
    for call in ("Sandbox.attach(id)", "asyncio.run(AsyncSandbox.attach(id))"):
        script = f"from mayfly import *; import asyncio; id = {box.id!r}; print({call}.id)"
        assert sdk.printed(script, MAYFLY_URL=url, SSL_CERT_FILE=pem) == box.id + "\n"
        refused = sdk.run_command("/usr/bin/python3", "-c", script, MAYFLY_URL=url)
        assert "certificate verify failed" in refused.stderr.splitlines()[-1]


# --- At once. Each command waits for all the others, so they cannot have run in turn. ---

MEET = "touch /met/$0; until [ $(ls /met | wc -l) = 4 ]; do sleep 0.1; done; echo $0"


def meet(box, number):
    return box.run(["sh", "-c", MEET, str(number)], workdir="/met", **LONG)


def test_threads_share_a_sandbox(server):
    with Sandbox() as box, ThreadPoolExecutor(4) as pool:
        results = pool.map(meet, [box] * 4, range(4))
        assert [result.stdout for result in results] == ["0\n", "1\n", "2\n", "3\n"]


def test_tasks_share_a_sandbox_and_can_be_cancelled(server):
    async def until(box, script):
        await box.run(f"until {script}; do sleep 0.1; done", **LONG)
        (await box.run(script, **LONG)).check()

    async def main():
        async with AsyncSandbox() as box:
            threads = threading.active_count()
            results = await asyncio.gather(*(meet(box, number) for number in range(4)))
            assert [result.stdout for result in results] == ["0\n", "1\n", "2\n", "3\n"]
            assert threading.active_count() == threads
            for on_output in (None, print):
                task = asyncio.create_task(
                    box.run(["sleep", "999"], on_output=on_output, timeout=0)
                )
                await until(box, "pgrep -fx 'sleep 999'")
                task.cancel()
                await until(box, "! pgrep -fx 'sleep 999'")

    asyncio.run(main())


def test_a_cancelled_start_leaves_no_sandbox(server):
    async def main():
        sandbox = AsyncSandbox()
        task = asyncio.create_task(sandbox.__aenter__())
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait(asyncio.all_tasks() - {asyncio.current_task()})
        await asyncio.to_thread(wait_until, lambda: sandbox.id not in server.ids())
        assert task.cancelled()

    asyncio.run(main())


def test_a_full_server_and_a_dead_one(home):
    with Server("--max-sandboxes", "1", "--queue", "0") as server:
        box = Sandbox(server=server.socket)
        with pytest.raises(BlockingIOError, match="cap"):
            Sandbox(server=server.socket)
        process = box.start("sleep 999", timeout=0)
    with box, process, pytest.raises(ConnectionError):
        process.wait()
