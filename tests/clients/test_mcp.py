"""`mayfly mcp`, through the official SDK's client, and by hand for what that would never send."""

import asyncio
import contextlib
import json
import os
import random
import re
import socket
import subprocess
import sys

import pytest
from harness import MAYFLY, MIB, PATIENCE, ROOT, mayfly, refusal, start
from mcp import Client, MCPError, StdioServerParameters

MANUAL = (ROOT / "docs/mcp.md").read_text()
DONE = "[exit code 0]"


def example(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.S)[1]


@pytest.fixture(autouse=True)
def mayfly_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{MAYFLY.parent}:{os.environ['PATH']}")


class Model:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, is_error, arguments):
        result = await self.client.call_tool(tool, arguments)
        [content] = result.content
        assert result.is_error == is_error, content.text
        return content.text

    async def does(self, tool, **arguments):
        return await self.call(tool, False, arguments)

    async def fails(self, tool, **arguments):
        return await self.call(tool, True, arguments)


@contextlib.asynccontextmanager
async def connect(*flags, mode="auto", command=("mayfly", "mcp", "--timeout", str(PATIENCE))):
    arguments = [*command[1:], *flags]
    server = StdioServerParameters(command=command[0], args=arguments, env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        yield Model(client)


def in_a_loop(test):
    def run():
        asyncio.run(asyncio.wait_for(test(), 2 * PATIENCE))

    return run


# --- With the SDK ---


def test_the_script_in_the_manual():
    command = [sys.executable, "-c", example("python")]
    assert subprocess.check_output(command, text=True, timeout=PATIENCE) == example("console")


@in_a_loop
async def test_both_eras_list_the_tools_that_the_manual_does():
    rows = re.findall(r"^\| `([a-z_]+)` \|(.*?)\|", MANUAL, re.M)
    documented = {name: [*re.findall(r"\w+", arguments), "sandbox"] for name, arguments in rows}
    for mode, revision in ("auto", "2026-07-28"), ("legacy", "2025-11-25"):
        async with connect("--allow", "127.0.0.1:9", mode=mode) as model:
            client = model.client
            assert (client.protocol_version, client.server_info.name) == (revision, "mayfly")
            assert re.search(rf"{PATIENCE} seconds.*127.0.0.1:9", client.instructions)
            tools = (await client.list_tools()).tools
            assert {t.name: list(t.input_schema["properties"]) for t in tools} == documented
            assert "afresh" in await model.does("reset")
            with pytest.raises(MCPError, match="no such tool"):
                await client.call_tool("escape", {})


@in_a_loop
async def test_commands_code_and_files_share_a_sandbox_and_failures_are_results():
    async with connect("-w", "/work", "-e", "GREETING=hi") as model:
        text = "caf\u00e9 \0 '$(x)'\r\n"
        assert await model.does("write_file", path="a/b", content=text) == "wrote 16 bytes"
        assert await model.does("read_file", path="/work/a/b", offset=None) == text
        assert await model.does("run_command", command="cd a; n=$(wc -c <b)") == DONE
        said = await model.fails(
            "run_command", command="echo $GREETING $n $PWD; printf x >&2; (exit 3)"
        )
        assert said == "hi 16 /work/a\n[stderr]\nx\n[exit code 3]"
        assert await model.does("run_command", command=r"printf '\377'") == f"\ufffd\n{DONE}"
        assert "session ended" in await model.does("run_command", command="exit")

        assert await model.does("run_code", code="size = len(open('a/b', 'rb').read())") == DONE
        assert await model.does("run_code", code="print(1); size") == f"1\n[value]\n16\n{DONE}"
        assert "ZeroDivisionError" in await model.fails("run_code", code="1 / 0")
        assert "No such file" in await model.fails("read_file", path="absent")
        assert "directory" in await model.fails("write_file", path="/work", content="")


@in_a_loop
async def test_long_output_keeps_both_ends_and_a_long_file_comes_in_parts():
    async with connect("--max-output", "100") as model:
        assert await model.does("run_command", command="printf %099d 0; echo") == f"{0:099}\n{DONE}"
        whole = "".join(f"{number}\n" for number in range(1, 100001))
        mark = f"\n[truncated: {len(whole) - 100} of {len(whole)} bytes are left out here]\n"
        ends = whole[:50] + mark + whole[-50:]
        said = await model.does("run_command", command="seq 100000; seq 100000 >&2")
        assert said == f"{ends}[stderr]\n{ends}{DONE}"

        text = "\u20ac" * 90
        await model.does("write_file", path="/f", content=text)
        mark = "\n[truncated: 174 of 270 bytes are left out here]\n"
        assert (
            await model.does("run_command", command="cat /f")
            == f"{text[:16]}{mark}{text[:16]}\n{DONE}"
        )
        parts = [await model.does("read_file", path="/f", offset=at) for at in (0, 99, 198, 999)]
        more = text[:33] + "\n[truncated: read on with offset %d]"
        assert parts == [more % 99, more % 198, text[:24], ""]


@in_a_loop
async def test_forks_are_independent_and_bounded_and_a_reset_forgets():
    async with connect("--max-sandboxes", "2") as model:

        async def state(**where):
            return await model.does("run_command", command="echo $x $(cat /f 2>&-)", **where)

        await model.does("run_command", command="x=kept; echo one >/f")
        await model.does("fork", name="try")
        await model.does("write_file", path="/f", content="two", sandbox="TRY")
        assert await state() == f"kept one\n{DONE}"
        assert "already" in await model.fails("fork", name="try")
        assert "only 2" in await model.fails("fork", name="more")
        await model.does("reset")
        assert (await state(), await state(sandbox="try")) == (f"\n{DONE}", f"kept two\n{DONE}")
        await model.does("reset", sandbox="try")
        assert (await model.fails("reset", sandbox="try")).endswith("there are: main")
        await model.does("fork", name="more")


@in_a_loop
async def test_limits_and_network_come_from_flags_and_never_from_the_model():
    server = json.loads(example("json"))["mcpServers"]["sandbox"]
    with socket.create_server(("127.0.0.1", 0)) as allowed, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port, deaf_port = allowed.getsockname()[1], deaf.getsockname()[1]
        flags = [
            "--allow",
            f"127.0.0.1:{port}",
            "--allow",
            f"127.0.0.1:{deaf_port}",
            "--ulimit",
            "nofile=77",
        ]
        async with connect(*flags, command=[server["command"], *server["args"]]) as model:
            for name in "timeout", "memory", "allow":
                assert "no argument" in await model.fails("run_command", command=":", **{name: 1})
            said = await model.does("run_command", command="ulimit -n; grep MemTotal /proc/meminfo")
            assert said.startswith("77\n") and 128 << 10 < int(said.split()[2]) <= 256 << 10
            await model.does("run_command", command=f"echo hi >/dev/tcp/127.0.0.1/{port}")
            allowed.settimeout(PATIENCE)
            with allowed.accept()[0] as stream:
                assert stream.recv(9) == b"hi\n"
            said = await model.fails("run_command", command=f"echo >/dev/tcp/127.0.0.1/{deaf_port}")
            assert f"[connection to 127.0.0.1:{deaf_port} failed: " in said
    async with connect("--timeout", "1s") as model:
        assert "no network" in model.client.instructions
        assert (await model.fails("run_command", command="sleep 999")).endswith("[exit code 124]")


@in_a_loop
async def test_wrong_arguments_and_a_sandbox_that_cannot_start_are_told_to_the_model():
    async with connect("--image", "absent") as model:
        assert await model.fails("run_command") == "command is required"
        assert await model.fails("run_code", code=1) == "code must be a string"
        assert "NUL" in await model.fails("run_command", command="rm -r /tmp/\0x")
        assert "whole number" in await model.fails("read_file", path="x", offset=-1)
        assert "64 bytes" in await model.fails("fork", name="x" * 65)
        assert "absent" in await model.fails("run_command", command=":")


@in_a_loop
async def test_the_sdks_cancellation_stops_a_command():
    async with connect("--timeout", "0") as model:
        await model.does("run_command", command="x=kept")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(model.does("run_command", command="sleep 9999"), 1)
        assert await model.does("run_command", command="echo $x") == f"kept\n{DONE}"


# --- By hand ---


def request(id, method, **params):
    message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})
    return json.dumps(message).encode() + b"\n"


def command(id, text):
    return request(id, "tools/call", name="run_command", arguments={"command": text})


def answers(lines):
    done = mayfly("mcp", "--image", "absent", input=b"".join(lines))
    assert (done.returncode, done.stderr) == (0, b"")
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_long_command_holds_up_neither_ping_nor_cancellation_nor_the_end():
    with start("mcp", "--timeout", "0", stdin=subprocess.PIPE) as server:

        def ask(*lines):
            server.stdin.write(b"".join(lines))
            server.stdin.flush()
            return json.loads(server.stdout.readline())

        assert ask(command(1, "x=kept"), command("long", "sleep 9999"))["id"] == 1
        assert ask(request(2, "ping")) == {"jsonrpc": "2.0", "id": 2, "result": {}}
        waiting = range(100, 200)
        assert "too many" in ask(*(command(id, "x=lost") for id in waiting))["error"]["message"]
        while ask(request(3, "ping"))["id"] != 3:
            pass
        cancels = [request(None, "notifications/cancelled", requestId=id) for id in waiting]
        cancels.append(request(None, "notifications/cancelled", requestId="long"))
        answer = ask(*cancels, command(4, "echo $x"))
        while answer["id"] == 3 or "error" in answer:
            answer = ask(command(4, "echo $x") if "error" in answer else b"")
        assert (answer["id"], answer["result"]["content"][0]["text"]) == (4, f"kept\n{DONE}")
        assert ask(command(5, "sleep 9999"), request(6, "ping"))["id"] == 6
        server.stdin.close()
        assert server.wait(PATIENCE) == 0


def test_revisions_are_negotiated():
    asked = ["2024-11-05", "2025-06-18", "1999-01-01", None]
    said = answers(request(1, "initialize", protocolVersion=revision) for revision in asked)
    assert [each["result"]["protocolVersion"] for each in said] == asked[:2] + ["2025-11-25"] * 2
    [said] = answers(
        [request(1, "tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "x"})]
    )
    assert said["error"]["code"] == -32022
    assert said["error"]["data"] == {"supported": ["2026-07-28"], "requested": "x"}


def test_bad_messages_get_their_errors_and_ordinary_variants_none():
    ping = request(7, "ping")
    cases = [
        (b"{\n", None, -32700),
        (b'"\xff"\n', None, -32700),
        (b"[" * 100000 + b"\n", None, -32700),
        (b"[" + ping.strip() + b"]\n", None, -32600),
        (b"x" * (16 * MIB + 1) + b"\n", None, -32600),
        (b'{"id": 1, "method": "ping"}\n', 1, -32600),
        (request([1], "ping"), None, -32600),
        (request("a", "resources/list"), "a", -32601),
        (request(1, "tools/call", name="reset", arguments=[]), 1, -32602),
        (b"\xef\xbb\xbf" + ping.strip() + b"\r\n", 7, None),
        (b'\r\n\n{"id": 1, "result": {}}\n' + request(None, "unknown") + ping.strip(), 7, None),
    ]
    said = answers(line for line, _, _ in cases)
    assert [(each["id"], each.get("error", {}).get("code")) for each in said] == [
        case[1:] for case in cases
    ]


def test_mutated_messages_never_stop_it():
    generator = random.Random(1)
    seeds = [command(1, "x"), request(1, "initialize", protocolVersion="2025-06-18", _meta={})]
    seeds += [request(None, "notifications/cancelled", requestId=1)]
    values = [b"null", b"1", b"[]", b"{}", b'"\\u0000"', b"1e9", b'"ping"', b"\xff", b""]

    def mutated():
        line = generator.choice(seeds)
        spans = [found.span() for found in re.finditer(rb'"[^"]*"|\d+|\{[^{}]*\}', line)]
        begin, end = generator.choice(spans)
        return line[:begin] + generator.choice(values) + line[end:]

    said = answers([*(mutated() for _ in range(5000)), request("last", "ping")])
    assert {"jsonrpc": "2.0", "id": "last", "result": {}} in said


@pytest.mark.parametrize("flags", ["--max-output 1", "--max-sandboxes 0", "--json", "word"])
def test_bad_flags_are_refused(flags):
    assert flags.split()[0] in refusal(mayfly("mcp", *flags.split()))
