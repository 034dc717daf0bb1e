"""Choosing a tier through the server, `mayfly create`, the Python package and `mayfly mcp`."""

import json
import subprocess
import sys

import pytest
from harness import MIB, PATIENCE, mayfly, refusal, start, wait_until
from sdk import printed, run_command
from server import Server

NO_RUNSC = {"MAYFLY_RUNSC": "/nowhere/runsc"}


@pytest.fixture(scope="module", autouse=True)
def has_kvm(home):
    """Whatever tier the suite is run on, these tests name their own, and emulate no host."""
    findings = json.loads(mayfly("doctor", "--json", env={"MAYFLY_DATA_DIR": home / "none"}).stdout)
    for tier in "gvisor", "container":
        if not findings[tier]["ok"]:
            pytest.skip(findings[tier]["detail"])
    with pytest.MonkeyPatch.context() as env:
        env.delenv("MAYFLY_TIER", raising=False)
        env.delenv("MAYFLY_ACCEL")
        yield findings["kvm"]["ok"]


def offering(*tiers, flags="--pool 0", **env):
    return Server(*(f"--tier={tier}" for tier in tiers), *flags.split(), env=env)


@pytest.fixture(scope="module")
def server(has_kvm):
    with offering("container", "gvisor") as server:
        yield server


def attempt(server, **fields):
    return server.ask("POST", "/v1/run", {"cmd": ["true"]} | fields)


# --- The server ---


def test_the_first_tier_is_the_default_and_each_job_says_what_it_got(server):
    info = server.do("GET", "/v1/info")
    assert (info["isolation"], info["ceilings"]["tiers"]) == ("container", ["container", "gvisor"])
    assert server.run("true")["isolation"] == "container"
    assert "gVisor" in server.run("dmesg", risk="low")["stdout"]
    wait_until(lambda: len(server.log()) == 2)
    logged = [(line["tier"], line["risk"], line["isolation"]) for line in server.log()]
    assert logged == [("container", None, "container"), ("gvisor", "low", "gvisor")]
    assert [server.metric("tier_starts_total", tier=each) for each in ("gvisor", "wasm")] == [1, 0]
    assert "warning" not in server.said()


@pytest.mark.parametrize(
    "fields, refused",
    [
        ({"tier": "microvm"}, (403, "over_ceiling", "tier")),
        ({"risk": "high"}, (403, "over_ceiling", "risk")),
        ({"risk": "low", "cmd": ["job.wasm"]}, (403, "over_ceiling", "tier")),
        ({"risk": "high", "tier": "gvisor"}, (400, "invalid_request", "risk")),
        ({"risk": "low", "tier": "container"}, (400, "invalid_request", "risk")),
        ({"risk": "none"}, (400, "invalid_request", "risk")),
        ({"module_base64": "AGFzbQ=="}, (400, "invalid_request", "module_base64")),
    ],
)
def test_no_tier_stands_in_for_another(server, fields, refused):
    assert attempt(server, **fields).refusal() == refused


def test_only_the_servers_own_tier_is_offered_unless_more_are_named():
    with offering(MAYFLY_TIER="gvisor") as server:
        assert server.do("GET", "/v1/info")["ceilings"]["tiers"] == ["gvisor"]
        assert attempt(server, tier="container").refusal() == (403, "over_ceiling", "tier")
    with offering("container", MAYFLY_TIER="gvisor") as server:
        for fields in {"tier": "gvisor"}, {"risk": "low"}:
            assert attempt(server, **fields).status == 403
    assert "MAYFLY_TIER must be" in refusal(mayfly("serve", env={"MAYFLY_TIER": "vm"}))


def test_the_emulated_host_meets_no_risk():
    with offering("microvm", flags="--pool 0 --accel emulated") as server:
        for risk in "low", "high":
            assert attempt(server, risk=risk).refusal() == (403, "over_ceiling", "risk")
            assert "emulated isolation" in attempt(server, risk=risk, tier="microvm").message


def test_a_missing_runtime_is_told_and_never_made_up_for(tmp_path):
    alone = mayfly("serve", "--socket", tmp_path / "s", "--tier", "gvisor", env=NO_RUNSC)
    assert "/nowhere/runsc" in refusal(alone)
    with offering("gvisor", "container", **NO_RUNSC) as server:
        assert "requests for gvisor will be refused" in server.said()
        for answer in attempt(server), attempt(server, risk="low"):
            assert answer.refusal() == (501, "unavailable", "tier")
            assert "/nowhere/runsc" in answer.message


def test_what_a_tier_lacks_is_refused_and_does_no_harm(server):
    with server.create() as box:
        for route in "/fork", "/snapshot":
            answer = box.ask("POST", route)
            assert answer.refusal() == (422, "unsupported", None)
            assert "only a microVM" in answer.message
        assert box.sh("echo alive") == "alive\n"
    assert server.metric("sandboxes") == 0


def test_the_pool_keeps_tiers_apart():
    with offering("container", "gvisor", flags="--pool 1") as server:
        for pooled, tier, taken in (1, "gvisor", 0), (2, "container", 1), (2, "gvisor", 2):
            wait_until(lambda count=pooled: server.metric("pooled_sandboxes") == count)
            assert server.run("true", tier=tier)["isolation"] == tier
            assert server.metric("sandbox_starts_total", source="pool") == taken


def test_neither_a_burst_nor_the_queue_can_pass_the_cap_on_memory():
    flags = "--pool 0 --queue-timeout 1h --max-memory-in-use 256M"
    with offering("container", flags=flags) as server:

        def await_state(live, queued):
            wait_until(lambda: len(server.ids()) >= live)
            wait_until(lambda: server.metric("queued_requests") <= queued)
            assert (server.metric("sandboxes"), server.metric("queued_requests")) == (live, queued)

        burst = [server.begin("POST", "/v1/sandboxes", {"memory": "128M"}) for _ in range(5)]
        wait_until(lambda: server.metric("sandboxes") + server.metric("queued_requests") == 5)
        for queued in 3, 2, 1, 0:
            await_state(2, queued)
            wait_until(lambda: server.metric("memory_in_use_bytes") == 256 * MIB)
            server.do("DELETE", f"/v1/sandboxes/{server.ids()[0]}")
        assert [each.answer().status for each in burst] == 5 * [201]
        assert server.metric("memory_in_use_bytes") == 128 * MIB


# --- Its clients ---


def test_create_and_ls(server):
    def client(command, *flags, **env):
        return mayfly(command, "--socket", server.socket, *flags, env=env)

    low = client("create", "--risk", "low", MAYFLY_TIER="container").stdout.decode().strip()
    named = client("create", "--tier", "container", MAYFLY_TIER="microvm").stdout.decode().strip()
    rows = [row.split()[:3] for row in client("ls").stdout.decode().splitlines()[1:]]
    assert rows == [[low, "default", "gvisor"], [named, "default", "container"]]
    assert [each["risk"] for each in json.loads(client("ls", "--json").stdout)] == ["low", None]
    assert "the tier microvm" in refusal(client("create", MAYFLY_TIER="microvm"))
    assert "high risk needs" in refusal(client("create", "--risk", "high"))
    assert "cannot fork" in refusal(client("fork", low))
    assert client("rm", low, named).returncode == 0


def test_a_private_server_has_every_tier_that_the_host_does(has_kvm):
    script = """
import asyncio, io, mayfly
async def main():
    async with mayfly.AsyncSandbox(risk="low") as box:
        print((await box.run("true")).isolation)
asyncio.run(main())
with mayfly.Sandbox(tier="container") as box:
    print(mayfly.Sandbox.attach(box.id).run("true").isolation)
    try:
        box.fork()
    except io.UnsupportedOperation as error:
        print(error)
for machine in {}, {"risk": "high"}:
    try:
        print(mayfly.Sandbox(**machine).run("true").isolation)
    except OSError as error:
        print(error)
"""
    low, named, fork, usual, high = printed(script).splitlines()
    assert named == "container" and "cannot fork" in fork
    if has_kvm:
        assert low == usual == high == "kvm"
    else:
        assert low == "gvisor" and "The gvisor tier" in usual and "has no KVM" in high


def test_a_scripts_usual_tier_is_not_swapped_for_a_servers(server):
    command = sys.executable, "-c", "import mayfly; mayfly.Sandbox()"
    done = run_command(*command, MAYFLY_SOCKET=server.socket, MAYFLY_TIER="microvm")
    assert "PermissionError: this server does not offer the tier microvm" in done.stderr


def told_to_a_model(*flags):
    call = {"name": "run_command", "arguments": {"command": "dmesg"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    with start("mcp", "--timeout", str(PATIENCE), *flags, stdin=subprocess.PIPE) as mcp:
        mcp.stdin.write(json.dumps(request).encode() + b"\n")
        mcp.stdin.flush()
        answer = json.loads(mcp.stdout.readline())
        mcp.stdin.close()
    return answer["result"]["content"][0]["text"]


def test_mcp(has_kvm):
    assert "Starting gVisor" in told_to_a_model("--tier", "gvisor")
    assert "too weak for high risk" in told_to_a_model("--tier", "gvisor", "--risk", "high")
    assert "no shell" in refusal(mayfly("mcp", "--tier", "wasm"))
    assert ("--tier gvisor` needs no KVM" in told_to_a_model()) == (not has_kvm)
