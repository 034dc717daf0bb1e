"""What `mayfly serve` refuses, and that no client, guest or template holds up another."""

import contextlib
import fcntl
import http.client
import json
import re
import select
import stat
import subprocess
from pathlib import Path

import pytest
from harness import MAYFLY, MIB, PATIENCE, environment_with, mayfly, refusal, wait_until
from server import Server
from tiers import TIER

TOKEN = "0123456789abcdef-token"
CEILINGS = "--max-cpus 2 --max-memory 1G --max-disk 0 --max-ports 1 --max-pids 100 --max-output 1k"
CEILINGS += " --max-timeout 1h --max-cpu-time 1h --max-ttl 2h --pool 0"
CEILINGS += f" --allow *.example.test:443 --allow 127.0.0.0/8:1000-2000 --tier {TIER}"


@pytest.fixture(scope="module")
def server(home):
    with Server(*CEILINGS.split()) as server:
        yield server


@pytest.fixture(scope="module")
def box(server):
    return server.create()


def run_with(**fields):
    return json.dumps({"cmd": ["true"]} | fields)


# --- Starting ---


def test_the_socket_is_its_owners_alone():
    with Server("--pool", "0", umask=0) as server:
        assert stat.S_IMODE(server.socket.stat().st_mode) == 0o600


@pytest.mark.parametrize("flags", [[], ["--accel", "auto"], ["--tier", "microvm"]])
def test_it_will_not_start_without_kvm_unless_asked(tmp_path, flags):
    hide_kvm = 'mount -t tmpfs none /dev && exec "$0" "$@"'
    done = subprocess.run(
        [
            "unshare",
            "-rm",
            "sh",
            "-c",
            hide_kvm,
            MAYFLY,
            "serve",
            "--socket",
            tmp_path / "s",
            *flags,
        ],
        env=environment_with({"MAYFLY_ACCEL": None, "MAYFLY_TIER": None}),
        capture_output=True,
        timeout=PATIENCE,
    )
    assert "The gvisor tier" in refusal(done)
    assert "--accel emulated" in refusal(done) and not (tmp_path / "s").exists()


def test_emulation_comes_with_a_warning():
    unset = {"MAYFLY_ACCEL": None, "MAYFLY_TIER": None}
    with Server("--accel", "emulated", "--pool", "0", env=unset) as server:
        assert "no security boundary; `--tier gvisor`" in server.said()


def test_it_takes_nothing_that_is_not_its_own(server, tmp_path):
    assert "another server" in refusal(mayfly("serve", "--socket", server.socket))
    assert server.do("GET", "/healthz")
    (tmp_path / "file").write_text("kept")
    assert "not a socket" in refusal(mayfly("serve", "--socket", tmp_path / "file"))
    assert (tmp_path / "file").read_text() == "kept"


@pytest.mark.parametrize(
    "flags, token, cause",
    [
        ("--listen 0", None, "needs a bearer token"),
        ("--listen 0", "short", "16 to"),
        ("--listen 0 --token-file /nowhere", None, "/nowhere"),
        ("--listen 127.0.0.1:99999", TOKEN, "HOST:PORT"),
        ("--allow http://a", None, "URL"),
        ("--tier bogus", None, "microvm"),
        ("--max-sandboxes 4000000000", None, "ulimit -Hn"),
        ("--socket /" + "x" * 200, None, "107 bytes"),
    ],
)
def test_flags_that_cannot_work(tmp_path, flags, token, cause):
    done = mayfly("serve", "--socket", tmp_path / "s", *flags.split(), env={"MAYFLY_TOKEN": token})
    assert cause in refusal(done)


def test_tcp_needs_the_token(tmp_path):
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    with Server("--listen", "0", "--token-file", tmp_path / "token", "--pool", "0") as server:
        port = int(re.search(r"http://127\.0\.0\.1:(\d+)", server.said())[1])

        def ask(authorization, method="GET", route="/v1/sandboxes", body=None):
            headers = {"Authorization": authorization} if authorization else {}
            tcp = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
            return server.ask(method, route, body, headers=headers, connection=tcp)

        wrong = [
            None,
            "Bearer",
            f"Bearer {TOKEN}x",
            f"Bearer {TOKEN[:-1]}x",
            f"Basic {TOKEN}",
            TOKEN,
        ]
        for answer in [*map(ask, wrong), ask(None, route="/metrics"), ask(None, "POST", body="{}")]:
            assert answer.refusal() == (401, "unauthorized", None)
            assert answer.headers["WWW-Authenticate"] == "Bearer"
        assert ask(None, route="/healthz").status == ask(f"bearer  {TOKEN}").status == 200
        assert ask(f"Bearer {TOKEN}", "POST", "/v1/run", run_with()).body["exit_code"] == 0
        (line,) = wait_until(server.log)
        assert line["client"] == "127.0.0.1" and TOKEN not in str(line) + server.said()


# --- Requests ---

MALFORMED = [
    ("", "cmd"),
    ("[]", "body"),
    ("cmd=true", "body"),
    ('{"cmd": ["true"], "env": {"A": oops}}', "env"),
    ('{"cmd": ["true"], "cmd": ["false"]}', "cmd"),
    (b'{"cmd": ["\xff"]}', "cmd"),
    ('{"cmd": ["true"], "cpus": 99999999999999999999}', "cpus"),
    ('{"cmd": ["true"], "env": ' + "[" * 100_000, "env"),
    (run_with(cmd="echo hello"), "cmd"),
    (run_with(cmd=[]), "cmd"),
    (run_with(cmd=["a", 1]), "cmd"),
    (run_with(cmd=["a\0b"]), "cmd"),
    (run_with(cmd_base64=["YQ=="]), "cmd_base64"),
    (run_with(stdin_base64="not base64!"), "stdin_base64"),
    (run_with(timeout="soon"), "timeout"),
    (run_with(timeout=-1), "timeout"),
    (run_with(cpus=1.5), "cpus"),
    (run_with(cpus=0), "cpus"),
    (run_with(memory=512), "memory"),
    (run_with(memory=[]), "memory"),
    (run_with(tty="perhaps"), "tty"),
    (run_with(ulimits={"nothing": 1}), "ulimits"),
    (run_with(allow=["http://a.example.test"]), "allow"),
    (run_with(tier="bogus"), "tier"),
    (run_with(snapshot="a", cpus=1), "snapshot"),
    (run_with(timout=1), "timout"),
    # Nothing of the host's can be named.
    (run_with(env=["HOME"]), "env"),
    (run_with(image="/etc/passwd"), "image"),
    (run_with(image="../images/default"), "image"),
    (run_with(snapshot=".."), "snapshot"),
    (run_with(disk="/dev/sda"), "disk"),
    (run_with(copy_in=["/etc:/loot"]), "copy_in"),
    (run_with(accel="emulated"), "accel"),
]


@pytest.mark.parametrize("body, field", MALFORMED, ids=range(len(MALFORMED)))
def test_a_malformed_request_is_told_its_field(server, body, field):
    answer = server.ask("POST", "/v1/run", body)
    assert answer.refusal() == (400, "invalid_request", field)
    assert field in answer.message


def test_paths_are_the_guests(server, box, tmp_path):
    (tmp_path / "secret").write_text("the host's")
    assert box.ask("GET", "/files", path=tmp_path / "secret").status == 404
    box.do("PUT", "/files", b"the guest's", path=tmp_path / "secret")
    assert (tmp_path / "secret").read_text() == "the host's"
    assert box.ask("POST", "/snapshot", {"name": str(tmp_path / "s")}).refusal()[2] == "name"
    assert server.ask("DELETE", "/v1/snapshots/..").refusal() == (400, "invalid_request", "name")
    assert server.ask("POST", "/v1/run", run_with(image="none")).refusal()[1] == "no_such_image"


def test_ordinary_variants_are_one_request(box):
    text = '\ufeff{\r\n"cmd": ["echo", "hi"], "user": null, "timeout": "5 MIN", "pids": 20.0}\r\n'
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert box.do("POST", "/exec", text.encode(), headers=form)["stdout"] == "hi\n"
    assert box.do("POST", "/exec", iter([b'{"cmd": ["e', b'cho", "hi"]}']))["stdout"] == "hi\n"


def test_an_oversized_request_is_refused_without_being_read(server, box):
    huge = run_with(stdin="x" * 17 * MIB).encode()
    assert server.ask("POST", "/v1/run", huge).refusal() == (413, "too_large", "body")
    never_sent = server.ask("POST", "/v1/run", headers={"Content-Length": str(1 << 40)})
    assert never_sent.refusal() == (413, "too_large", "body")
    assert server.ask("POST", "/v1/run", iter([huge])).refusal() == (413, "too_large", "stdin")
    many = run_with(cmd=["a"] * 200_000)
    assert server.ask("POST", "/v1/run", many).refusal() == (413, "too_large", "cmd")
    long = {"code": "#" * 9 * MIB}
    assert box.ask("POST", "/shell", long).refusal() == (413, "too_large", "code")


@pytest.mark.parametrize(
    "head", ["Content-Length: many", "No colon", "Long: " + "x" * 100_000], ids=range(3)
)
def test_what_is_not_http_gets_a_4xx(server, head):
    with server.connect() as connection:
        with contextlib.suppress(BrokenPipeError):
            connection.sendall(f"POST /v1/run HTTP/1.1\r\nHost: a\r\n{head}\r\n\r\n".encode())
        assert connection.recv(10) == b"HTTP/1.1 4"


# --- Ceilings ---


@pytest.mark.parametrize(
    "field, value",
    [
        *{"cpus": 3, "memory": "1025M", "disk": "1G", "pids": 101, "max_output": 1025}.items(),
        *{"timeout": "61m", "cpu_time": "61m"}.items(),
        *[(unlimited, 0) for unlimited in ("timeout", "cpu_time", "pids", "max_output")],
        *[("allow", [rule]) for rule in ("public:443", "example.test:443", "a.example.test")],
        ("allow", ["a.example.test:443", "127.0.0.1:999-1000"]),
    ],
)
def test_a_request_cannot_exceed_a_ceiling(server, field, value):
    answer = server.ask("POST", "/v1/run", run_with(**{field: value}))
    assert answer.refusal() == (403, "over_ceiling", field)


def test_ceilings_hold_on_every_route(server, box):
    for method, route, body in [
        ("POST", "/exec", {"cmd": ["true"], "stream": True, "timeout": 0}),
        ("POST", "/shell", {"code": "", "pids": 101}),
        ("POST", "/fork", {"count": 100_000}),
        ("POST", "/fork", {"ttl": "3h"}),
        ("PATCH", "", {"ttl": "2h"}),  # it has lived a little already
        ("POST", "/ports", {"guest_port": 80, "host_port": 80}),
    ]:
        assert box.ask(method, route, body).refusal() == (403, "over_ceiling", [*body][-1])
    assert server.ask("POST", "/v1/sandboxes", {"ttl": 0}).refusal()[:2] == (403, "over_ceiling")
    box.do("POST", "/ports", {"guest_port": 80})
    assert box.ask("POST", "/ports", {"guest_port": 81}).status == 403


def test_defaults_fit_under_the_ceilings_and_so_can_a_request(server, box):
    assert len(box.do("POST", "/exec", {"cmd": ["seq", "1000"]})["stdout"]) == 1024
    with server.create(allow=["a.example.test:443", "127.0.0.1:1500"]) as allowed:
        assert allowed.do("GET")["allow"] == ["a.example.test:443", "127.0.0.1/32:1500-1500"]


def test_by_default_there_is_no_network_and_a_snapshot_is_no_way_round(box):
    name = box.do("POST", "/snapshot")["name"]
    with Server("--max-memory", "256M", "--pool", "0") as small:
        assert small.ask("POST", "/v1/sandboxes", {"allow": ["127.0.0.1"]}).status == 403
        answer = small.ask("POST", "/v1/sandboxes", {"snapshot": name})
        assert answer.refusal() == (403, "over_ceiling", "snapshot")
        assert small.metric("sandboxes") == 0


# --- Admission ---


def test_requests_wait_in_a_bounded_queue_and_then_get_429():
    flags = ["--max-sandboxes", "2", "--queue", "1", "--queue-timeout", "1h", "--pool", "1"]
    with Server(*flags) as server:
        first, _ = server.create(), server.create()
        wait_until(lambda: server.metric("pooled_sandboxes") == 0)
        with server.begin("POST", "/v1/sandboxes"):
            wait_until(lambda: server.metric("queued_requests") == 1)
        wait_until(lambda: server.metric("queued_requests") == 0)  # it hung up

        waiting = server.begin("POST", "/v1/run", run_with())
        wait_until(lambda: server.metric("queued_requests") == 1)
        for answer in server.ask("POST", "/v1/run", run_with()), first.ask("POST", "/fork"):
            assert answer.refusal() == (429, "busy", None)
            assert int(answer.headers["Retry-After"]) > 0
        first.do("DELETE")
        assert waiting.answer().body["exit_code"] == 0
        assert server.metric("sandboxes") == 1


def test_a_wait_has_an_end_and_memory_has_a_cap():
    with Server("--max-memory-in-use", "1", "--queue-timeout", "100ms", "--pool", "0") as server:
        with server.create():
            answer = server.ask("POST", "/v1/sandboxes")
            assert answer.status == 429 and "memory in use" in answer.message
        assert server.create().id


# --- Nobody stalls anybody else. Each stall here lasts until the test ends it. ---


def resident(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) << 10


def test_slow_clients_and_a_flooding_guest(server, keep):
    box = keep(server.create())
    box.sh("head -c 8M /dev/zero >/big")
    for half in [b"", b"POST /v1/ru", b"POST /v1/run HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"] * 20:
        keep(server.connect()).sendall(half)
    keep(box.begin("PUT", "/files", headers={"Content-Length": "9"}, path="/slow"))
    keep(box.begin("GET", "/files", path="/big"))
    keep(box.stream("exec yes")[0])
    deaf, route = box.stream("sleep 999", open_stdin=True)
    keep(deaf)
    feeder = keep(server.connect())
    feeder.sendall(
        f"POST {box.route}{route}/stdin HTTP/1.1\r\nContent-Length: {1 << 30}\r\n\r\n".encode()
    )
    feeder.settimeout(1)
    with pytest.raises(TimeoutError):
        feeder.sendall(bytes(64 * MIB))
    box.exec("yes", detach=True)

    assert server.run("echo", "unhindered")["stdout"] == "unhindered\n"
    assert resident(server) < 64 * MIB


def test_a_template_that_is_being_built(server, home, box):
    server.run("true")
    with open(home / "cache/templates/.lock", "w") as builders:
        fcntl.lockf(builders, fcntl.LOCK_EX)
        before = server.metric("sandboxes")
        with server.begin("POST", "/v1/run", run_with(memory="333M", timeout=PATIENCE)) as slow:
            wait_until(lambda: server.metric("sandboxes") == before + 1)
            assert server.run("echo", "unhindered")["stdout"] == "unhindered\n"
            assert not select.select([slow.connection.sock], [], [], 0)[0]
            fcntl.lockf(builders, fcntl.LOCK_UN)
            assert slow.answer().body["exit_code"] == 0


def test_a_silent_client_is_hung_up_on_but_a_silent_command_is_not():
    with Server("--client-timeout", "3s", "--pool", "0") as server, server.connect() as silent:
        silent.sendall(b"GET /healthz HT")
        assert server.run("sleep", "4")["exit_code"] == 0
        assert silent.recv(1) == b""
