"""What each route of `mayfly serve` does, through real guests."""

import base64
import hashlib
import http.client
import json
import random
import re
import socket
import threading

import pytest
from harness import MIB, PATIENCE, ROOT, result, wait_until
from server import API, Box, Server, exact, operation_of
from tiers import TIER

EVERY_BYTE = bytes(range(256))
BUFFER = 64 << 10


@pytest.fixture(scope="module")
def server(home):
    with Server("--pool", "1", "--exec-buffer", str(BUFFER), "--allow", "127.0.0.0/8") as server:
        yield server


@pytest.fixture(scope="module")
def box(server):
    return server.create()


def encoded(data):
    return base64.b64encode(data).decode()


# --- The OpenAPI file. The client in server.py checks the rest, with every request. ---

OPERATIONS = [
    (method.upper(), path)
    for path, item in API["paths"].items()
    for method in item
    if method != "parameters"
]


def names_in(schema):
    if "$ref" in schema:
        return names_in(API["components"]["schemas"][schema["$ref"].split("/")[-1]])
    return set(schema.get("properties", ())).union(*map(names_in, schema.get("allOf", ())))


def test_no_comma_has_turned_part_of_a_description_into_a_key():
    assert not re.findall(r'"[^"]*": null', json.dumps(API))


def test_the_file_has_the_routes_that_the_server_has(server):
    table = re.findall(r'{"([A-Z]+)", +"(/\S+)",', (ROOT / "tools/serve/routes.c").read_text())
    assert sorted(table) == sorted(OPERATIONS)
    for path in API["paths"]:
        answer = server.ask("OPTIONS", re.sub(r"{\w+}", "x", path))
        assert answer.refusal() == (405, "method_not_allowed", None)
        allowed = {(method, path) for method in answer.headers["Allow"].split(", ")}
        assert allowed == {each for each in OPERATIONS if each[1] == path}
    assert server.ask("GET", "/v1/nothing").refusal() == (404, "no_such_route", None)


@pytest.mark.parametrize("method, path", OPERATIONS)
def test_the_file_has_the_fields_that_a_route_takes(server, box, method, path):
    route = re.sub(r"{\w+}", "x", path.replace("{id}", box.id))
    operation = operation_of(method, route)
    body = operation.get("requestBody", {}).get("content", {}).get("application/json")
    if body:
        answer, documented = server.ask(method, route, {"bogus": 1}), names_in(body["schema"])
    else:
        parameters = API["paths"][path].get("parameters", []) + operation.get("parameters", [])
        documented = {each["name"] for each in parameters if each["in"] == "query"}
        answer = server.ask(method, route, bogus=1)
    assert answer.refusal() == (400, "invalid_request", "bogus")
    taken = set(answer.message.split("it takes ")[1].split(", ")) - {"none"}
    assert taken == {name.removesuffix("_base64") for name in documented}
    for name in taken:
        if body:
            known = "no field" not in server.ask(method, route, {name + "_base64": 1}).message
            assert known == (name + "_base64" in documented)


def test_health_and_info(server, isolation):
    assert server.do("GET", "/healthz") == {"status": "ok"}
    info = server.do("GET", "/v1/info")
    assert (info["isolation"], info["exec_buffer_bytes"]) == (isolation, BUFFER)
    assert info["ceilings"]["tiers"] == [TIER]


# --- Jobs ---


def test_run_gives_what_mayfly_run_gives(server):
    command = ["sh", "-c", r"printf 'a\377\0'; echo oops >&2; exit 3"]
    ours, theirs = server.run(*command, tier=TIER), result("--", *command)
    assert exact(ours, "stdout") == b"a\xff\0"
    for measured in "wall_ms", "cpu_ms", "peak_memory_bytes":
        del ours[measured], theirs[measured]
    assert ours == theirs


def test_a_command_has_its_settings_and_limits(box):
    script = "echo $A $B $PWD $(id -u) $(ulimit -n); seq 1000"
    settings = {"env": {"A": "a=b", "B": 2}, "workdir": "/tmp/new", "user": "nobody"}
    done = box.exec("sh", "-c", script, ulimits={"nofile": 99}, max_output="0.5k", **settings)
    assert done["stdout"].startswith("a=b 2 /tmp/new 65534 99\n")
    assert (len(done["stdout"]), done["stdout_truncated"]) == (512, True)
    assert box.exec("sleep", "999", timeout=0.2)["status"] == "timeout"
    assert box.exec("sh", "-c", "while :; do :; done", cpu_time="100ms")["status"] == "timeout"
    assert box.exec("no-such-program")["exit_code"] == 127


def test_any_bytes_go_in_and_come_out(box):
    assert exact(box.exec("cat", stdin_base64=encoded(EVERY_BYTE)), "stdout") == EVERY_BYTE
    assert box.exec("cat", stdin="nul\0 é")["stdout"] == "nul\0 é"
    words = [b"sh", b"-c", b'printf %s "$0$V$PWD"', b"\xff"]
    odd = {"env_base64": {"V": encoded(b"\xfe")}, "workdir_base64": encoded(b"/\xfd")}
    done = box.do("POST", "/exec", {"cmd_base64": [*map(encoded, words)]} | odd)
    assert exact(done, "stdout") == b"\xff\xfe/\xfd"


def test_hanging_up_kills_a_command_that_is_not_streamed(server, box):
    before = server.metric("jobs_total", status="error")
    with box.begin("POST", "/exec", {"cmd": ["sh", "-c", "echo $$ >/p; sleep 999"], "timeout": 0}):
        wait_until(lambda: box.ask("GET", "/stat", path="/p").body.get("size"))
    wait_until(lambda: server.metric("jobs_total", status="error") > before)
    box.sh("while kill -0 $(cat /p); do sleep 0.1; done")


def test_a_shell_and_an_interpreter_keep_their_state(box):
    def say(route, code, **fields):
        return box.do("POST", route, {"code": code, "timeout": PATIENCE} | fields)

    say("/shell", "cd /etc; kept=yes")
    assert say("/shell", "echo $PWD $kept")["stdout"] == "/etc yes\n"
    assert say("/shell", "echo $kept", session="other")["stdout"] == "\n"
    assert say("/shell", "exit 4")["session_ended"]
    say("/code", "kept = 6")
    assert say("/code", "kept * 7", language="Python")["value"] == "42"
    output, done = box.begin("POST", "/code", {"code": "print(kept); 1", "stream": True}).rest()
    assert (output, done["value"]) == (b"6\n", "1")


# --- Streams ---


def test_a_stream_answers_as_its_stdin_comes(box):
    events, route = box.stream("cat; echo end >&2", open_stdin=True, stdin="first ")
    events.output_until(b"first ")
    box.do("POST", route + "/stdin", EVERY_BYTE)
    assert events.output_until(b"\xff") == EVERY_BYTE
    assert {"id": route.split("/")[-1], "running": True} in box.do("GET", "/execs")["execs"]
    box.do("POST", route + "/stdin", close="true")
    assert [(event["type"], event.get("data")) for event in events] == [
        ("stderr", "end\n"),
        ("result", None),
    ]
    assert box.ask("POST", route + "/stdin", b"late").refusal() == (409, "conflict", None)


def test_far_more_than_the_buffer_passes_both_ways_with_no_loss(box):
    data = random.Random(1).randbytes(2 * MIB)
    events, route = box.stream("cat", open_stdin=True)
    feeder = threading.Thread(target=lambda: box.do("POST", route + "/stdin", data, close="true"))
    feeder.start()
    assert events.rest()[0] == data
    feeder.join()


@pytest.mark.parametrize("signal", [15, "SIGTERM", "term"])
def test_signals(box, signal):
    events, route = box.stream("echo ready; exec sleep 999")
    events.output_until(b"ready")
    assert box.ask("POST", route + "/signal", {"signal": "NO"}).refusal()[2] == "signal"
    box.do("POST", route + "/signal", {"signal": signal})
    assert events.rest()[1]["signal"] == 15


def test_a_terminal_has_a_size_and_takes_keys(box):
    script = "stty size; read line; stty size; exec sleep 999"
    events, route = box.stream(script, tty=True, rows=30, columns=90, open_stdin=True)
    events.output_until(b"30 90\r\n")
    box.do("POST", route + "/resize", {"rows": 50, "columns": 132})
    box.do("POST", route + "/stdin", b"\r")
    events.output_until(b"50 132\r\n")
    box.do("POST", route + "/stdin", b"\x03")
    assert events.rest()[1]["exit_code"] == 130


def test_a_client_that_comes_back_gets_what_it_missed(box):
    script = "echo one; read go; echo two; touch /two; read go; echo three"
    events, route = box.stream(script, open_stdin=True)
    with events:
        last = next(events)
    box.do("POST", route + "/stdin", b"\n")
    wait_until(lambda: box.ask("GET", "/stat", path="/two").status == 200)
    again = box.begin("GET", route + "/events", after=last["seq"])
    box.do("POST", route + "/stdin", b"\n")
    assert again.rest()[0] == b"two\nthree\n"
    assert box.begin("GET", route + "/events").rest()[0] == b"one\ntwo\nthree\n"
    assert box.ask("GET", route + "/events", after=99).refusal()[2] == "after"


def test_what_is_past_the_buffer_is_reported_missing(box):
    id = box.exec("seq", "100000", detach=True)["id"]
    wait_until(lambda: {"id": id, "running": False} in box.do("GET", "/execs")["execs"])
    with box.begin("GET", f"/execs/{id}/events") as stream:
        _, gap, *pieces, last = stream
    whole = "".join(f"{number + 1}\n" for number in range(100000))
    kept = "".join(piece["data"] for piece in pieces)
    assert whole.endswith(kept) and 0 < len(kept) <= BUFFER
    assert gap == {"type": "gap", "missed": pieces[0]["seq"] - 1}
    assert last["result"]["stdout_bytes"] == len(whole)


def test_a_new_reader_takes_over_and_deleting_an_exec_kills_it(box):
    first, route = box.stream("sleep 999")
    second = box.begin("GET", route + "/events")
    with first:
        assert list(first) == [{"type": "replaced"}]
    box.do("DELETE", route)
    assert second.rest()[1]["signal"] == 9
    assert box.ask("GET", route + "/events").refusal() == (404, "no_such_exec", None)


# --- Files ---


def test_a_large_file_goes_both_ways_in_little_memory(server, box):
    def peak():
        with open(f"/proc/{server.process.pid}/status") as status:
            return int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) << 10

    before, block = peak(), random.Random(2).randbytes(MIB)
    box.do("PUT", "/files", (block for _ in range(20)), path="/deep/er/big")
    assert box.do("GET", "/files", path="/deep/er/big") == block * 20
    assert peak() - before < 8 * MIB
    assert box.sh("head -c 1M /deep/er/big | md5sum").split()[0] == hashlib.md5(block).hexdigest()
    assert box.ask("DELETE", "/files", path="/deep").body["error"]["errno"] == "ENOTEMPTY"
    box.do("DELETE", "/files", path="/deep", recursive="true")
    assert box.ask("GET", "/files", path="/deep/er/big").refusal() == (404, "no_such_file", "path")


def test_files_directories_and_links(box):
    odd = b"a +&%\xff"
    box.do("PUT", "/files", path="/made", type="directory", mode="700")
    box.do("PUT", "/files", b"one", path=b"/made/" + odd, mode="0755")
    box.do("PUT", "/files", b"two", path=b"/made/" + odd, append="true")
    box.do("PUT", "/files", path="/made/link", type="symlink", target=odd)
    box.do("PUT", "/files", b"", path="/made/empty")
    assert box.sh("cat /made/link; stat -c ' %a' /made") == "onetwo 700\n"
    entries = box.do("GET", "/list", path="/made")["entries"]
    assert {
        exact(each, "name"): (each["type"], each["mode"], each["size"]) for each in entries
    } == {
        odd: ("file", "0755", 6),
        b"link": ("symlink", "0777", len(odd)),
        b"empty": ("file", "0644", 0),
    }
    assert exact(box.do("GET", "/stat", path="/made/link"), "target") == odd
    answer = box.ask("GET", "/files", path="/made")
    assert (answer.status, answer.body["error"]["errno"]) == (409, "EISDIR")
    assert box.ask("GET", "/files", path="/made\0/x").refusal() == (400, "invalid_request", "path")


def test_an_upload_that_fails_midway_says_why(box):
    answer = box.ask("PUT", "/files", bytes(4 * MIB), path="/proc/self/oom_score_adj")
    assert answer.refusal() == (409, "file_error", "path")


def test_a_transfer_that_loses_its_sandbox_never_looks_whole(server):
    box = server.create()
    box.sh("head -c 8M /dev/zero >/big")
    upload = box.begin("PUT", "/files", headers={"Content-Length": "1"}, path="/late")
    wait_until(lambda: box.ask("GET", "/stat", path="/late").status == 200)
    with box.begin("GET", "/files", path="/big") as download:
        download.schema()
        box.do("DELETE")
        with pytest.raises(http.client.IncompleteRead):
            download.response.read()
    upload.connection.send(b"x")
    assert upload.answer().refusal() == (410, "sandbox_ended", None)


# --- Sandboxes ---


def test_a_sandbox_is_listed_named_and_deleted(server):
    box = server.create(name="Kept", ttl="10m")
    facts = server.do("GET", "/v1/sandboxes/kept")
    assert (facts["id"], facts["image"], facts["memory_bytes"]) == (box.id, "default", 512 * MIB)
    assert box.id in server.ids() and facts["expires_in_ms"] <= 600_000
    assert server.ask("POST", "/v1/sandboxes", {"name": "kept"}).refusal()[:2] == (409, "conflict")
    assert box.do("PATCH", "", {"ttl": "2h"})["expires_in_ms"] > 3_600_000

    events, _ = box.stream("sleep 999")
    box.do("DELETE")
    done = events.rest()[1]
    assert (done["status"], done["message"]) == ("error", "the sandbox was deleted")
    assert box.id not in server.ids()
    assert box.ask("GET").refusal() == box.ask("DELETE").refusal() == (404, "no_such_sandbox", None)


def test_a_sandbox_ends_when_its_time_is_up(server):
    box = server.create()
    events, _ = box.stream("sleep 999")
    box.do("PATCH", "", {"ttl": "100ms"})
    assert "time to live" in events.rest()[1]["message"]
    assert "time to live" in box.ask("GET").message
    brief = server.create(ttl=0.1)
    wait_until(lambda: brief.id not in server.ids())


def test_forks_start_alike_and_go_their_own_ways(server, box, keep):
    box.sh("echo parent >/who")
    ids = box.do("POST", "/fork", {"count": 2})["ids"]
    one, other = (keep(Box(server, id)) for id in ids)
    one.sh("echo one >>/who")
    assert [each.sh("cat /who") for each in (box, one, other)] == [
        "parent\n",
        "parent\none\n",
        "parent\n",
    ]
    assert other.do("GET")["parent"] == box.id


def test_snapshots(server, box):
    box.sh("echo saved >/note")
    assert box.do("POST", "/snapshot", {"name": "routes"}) == {"name": "routes"}
    assert {"name": "routes"} in server.do("GET", "/v1/snapshots")["snapshots"]
    assert server.run("cat", "/note", snapshot="routes")["stdout"] == "saved\n"
    server.do("DELETE", "/v1/snapshots/routes")
    assert server.ask("DELETE", "/v1/snapshots/routes").refusal()[1] == "no_such_snapshot"
    gone = server.ask("POST", "/v1/sandboxes", {"snapshot": "routes"})
    assert gone.refusal() == (404, "no_such_snapshot", "snapshot")


def test_a_published_port_leads_to_the_guest_until_it_ends(server):
    serve = """perl -MIO::Socket -e '$l = IO::Socket::INET->new(LocalPort => 80, Listen => 1);
               $| = 1; print "up"; print {$l->accept} "hello"'"""
    with server.create() as box:
        port = box.do("POST", "/ports", {"guest_port": 80})["host_port"]
        assert box.do("GET")["ports"] == [{"guest_port": 80, "host_port": port}]
        taken = box.ask("POST", "/ports", {"guest_port": 81, "host_port": port})
        assert taken.refusal() == (409, "conflict", "host_port")
        events, _ = box.stream(serve)
        events.output_until(b"up")
        with events, socket.create_connection(("127.0.0.1", port), PATIENCE) as visitor:
            assert visitor.makefile().read() == "hello"
        assert listening_on(port) == {"0100007F"}
    wait_until(lambda: not listening_on(port))


def listening_on(port):
    with open("/proc/net/tcp") as table:
        return set(re.findall(rf"(\w+):{port:04X} 0+:0000 0A", table.read()))


def test_a_sandbox_and_its_fork_reach_only_what_was_allowed(server, keep):
    def greet(listener):
        with listener.accept()[0] as visitor:
            visitor.sendall(b"hello")

    wanted, other = (keep(socket.create_server(("127.0.0.1", 0))) for _ in range(2))
    port, other_port = wanted.getsockname()[1], other.getsockname()[1]
    parent = keep(server.create(allow=[f"127.0.0.1:{port}"]))
    fork = keep(Box(server, parent.do("POST", "/fork")["ids"][0]))
    threading.Thread(target=greet, args=[wanted], daemon=True).start()
    done = fork.exec(
        "bash", "-c", f"cat </dev/tcp/127.0.0.1/{port}; : </dev/tcp/127.0.0.1/{other_port}"
    )
    assert done["stdout"] == "hello"
    assert [each["verdict"] for each in done["connections"]] == ["allowed", "refused"]


def test_one_connection_carries_many_requests(server, box):
    connection = http.client.HTTPConnection("localhost")
    connection.sock = first = server.connect()
    for route in "/healthz", "/nothing", box.route + "/files?path=/etc/passwd", "/metrics":
        connection.request("GET", route)
        assert connection.getresponse().read() and connection.sock is first
    connection.close()
