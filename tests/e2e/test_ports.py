"""The network on loopback: published ports, the host's servers, forks, and the egress process."""

import errno
import os
import signal
import socket
import socketserver
import threading
from pathlib import Path

import pytest
from harness import (
    LIBEXEC,
    MAYFLY,
    PATIENCE,
    on_a_real_host,
    parts_with,
    refusal,
    run,
    start,
    wait_until,
)
from libmayfly import Sandbox, call, failure
from processes import children, is_running

# Answers each connection with all that it sent, in capitals, once it has finished sending.
SHOUTING_SERVER = """
import socket, sys
family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
server = socket.create_server((sys.argv[1], int(sys.argv[2])), family=family)
print("listening", flush=True)
while True:
    with server.accept()[0] as caller:
        caller.sendall(caller.makefile("rb").read().upper())
"""


def exchange(port, data, host="127.0.0.1"):
    with socket.create_connection((host, port), PATIENCE) as peer:
        peer.sendall(data)
        peer.shutdown(socket.SHUT_WR)
        return peer.makefile("rb").read()


class Echo(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            self.wfile.write(b"host " + line)


@pytest.fixture(scope="module")
def port():
    """That of an echo server on the host's loopback."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Echo) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def talk(box, port):
    script = f"exec 3<>/dev/tcp/127.0.0.1/{port} && echo hi >&3 && read -u 3 line && echo $line"
    return box.run("bash", "-c", script)


def egress_processes(parent):
    return children(parent, "mayfly-egress")


@pytest.mark.parametrize("rule", ["https://pypi.org", "10.0.0.1/8", "a.org:http", "0x7f.1", ""])
def test_a_malformed_rule_is_named(rule):
    assert f'"{rule}"' in refusal(run("--allow", "public", "--allow", rule, "true"))


@pytest.mark.parametrize("ports", ["80:0", "a:b", "70000:80", "53:53/udp", "nowhere:80:80"])
def test_a_malformed_port_is_named(ports):
    assert ports in refusal(run("-p", ports, "true"))


def test_a_port_that_is_taken_is_named(port):
    assert "already in use" in refusal(run("-p", f"{port}:80", "true"))


def test_a_published_port_is_on_loopback_unless_told_otherwise():
    server = ["python3", "-c", SHOUTING_SERVER, "127.0.0.1", "80"]
    with start("run", "--timeout", "0", "-p", "0:80", "-p", "127.0.0.9:0:80", *server) as process:
        try:
            usual, chosen = (int(process.stderr.readline().split()[-1]) for _ in range(2))
            assert process.stdout.readline() == b"listening\n"
            assert exchange(usual, b"a" * 1_000_000) == b"A" * 1_000_000
            assert exchange(chosen, b"b", "127.0.0.9") == b"B"
            with pytest.raises(ConnectionRefusedError):
                exchange(usual, b"", "127.0.0.9")
            [egress] = egress_processes(process.pid)
        finally:
            process.kill()
    wait_until(lambda: not is_running(egress))
    with pytest.raises(ConnectionRefusedError):
        exchange(usual, b"")


def test_the_library_publishes_and_only_then_has_an_egress_process():
    with Sandbox() as box:
        assert egress_processes(os.getpid()) == []
        published = call("publish", box.handle, None, 0, 8000)
        assert exchange(published, b"") == b""
        with box.start("python3", "-c", SHOUTING_SERVER, "::1", "8000") as server:
            server.expect(b"listening")
            assert exchange(published, b"six") == b"SIX"
        assert len(egress_processes(os.getpid())) == 1
        assert box.sh("tail -n +2 /proc/net/route") == ""
        assert failure(call, "publish", box.handle, None, 0, 0)[0] == errno.EINVAL
    assert egress_processes(os.getpid()) == []


def test_a_sandbox_that_has_ended_publishes_nothing():
    with Sandbox() as box:
        call("kill", box.handle)
        assert failure(call, "publish", box.handle, None, 0, 80)[0] == errno.EPIPE
        assert egress_processes(os.getpid()) == []


def test_a_start_that_failed_leaves_nothing_and_then_64_ports_can_be_published(monkeypatch):
    def held():
        logs = Path("/proc/self/maps").read_text().count("mayfly-connections")
        return logs, len(os.listdir("/proc/self/fd"))

    with Sandbox() as box:
        logs, descriptors = held()
        with monkeypatch.context() as patch:
            patch.setenv("MAYFLY_LIBEXEC_DIR", "/nonexistent")
            for _ in range(3):
                assert failure(call, "publish", box.handle, None, 0, 80)[0] == errno.ENOENT
        assert held()[0] == logs + 1
        assert held()[1] <= descriptors  # an earlier sandbox's may have closed since
        ports = [call("publish", box.handle, None, 0, 80) for _ in range(64)]
        assert failure(call, "publish", box.handle, None, 0, 80)[0] == errno.EBUSY
        assert exchange(ports[-1], b"") == b""


def test_too_many_rules_are_refused():
    assert "1024 network rules" in refusal(run(*["--allow=files.test"] * 1025, "true"))


def test_the_hosts_loopback_needs_a_literal_rule_and_the_guests_own_comes_first(port):
    with Sandbox(allow=["localhost"]) as box:
        refused = talk(box, port)
        assert b"refused" in refused.err and refused.connections == []
    with Sandbox(allow=[f"127.0.0.1:{port}"]) as box:
        assert talk(box, port).out == b"host hi\n"
        own = f"import socket as s; a = s.create_server(('', {port})); print('up', flush=True)\n"
        with box.start("python3", "-c", own + "a.accept()[0].send(b'guest\\n'); input()") as server:
            server.expect(b"up")
            assert talk(box, port).out == b"guest\n"


def test_a_rule_for_the_hosts_loopback_leaves_the_guests_other_ports_closed(port):
    with Sandbox(allow=[f"127.0.0.1:{port}"]) as box:
        assert b"connect: Connection refused" in talk(box, 9).err


def test_the_last_of_many_rules_for_the_hosts_loopback_holds(port):
    with Sandbox(allow=[f"127.0.0.1:{each}" for each in [*range(1, 40), port]]) as box:
        assert talk(box, port).out == b"host hi\n"


def test_a_call_to_inits_own_port_leads_nowhere(port):
    with Sandbox(allow=["127.0.0.1"]) as box:
        assert talk(box, 65533).exit_code != 0
        assert talk(box, port).out == b"host hi\n"


def test_urgent_data_does_not_stall_a_connection():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        port = server.getsockname()[1]
        script = f"cat </dev/tcp/127.0.0.1/{port}"
        with Sandbox(allow=["127.0.0.1"]) as box, box.start("bash", "-c", script) as cat:
            with server.accept()[0] as peer:
                peer.sendall(b"before !", socket.MSG_OOB)
                peer.sendall(b"after")
            assert cat.wait().out == b"before after"


def test_each_result_has_the_connections_made_while_it_ran(port):
    with Sandbox(allow=[f"127.0.0.1:{port}"]) as box:
        for _ in range(2):
            [record] = talk(box, port).connections
            assert (record.destination, record.verdict) == (f"127.0.0.1:{port}", "allowed")
            assert (record.bytes_sent, record.bytes_received) == (3, 8)
        assert box.run("true").connections == []


def test_a_fork_has_the_rules_and_not_the_connections(port):
    ask = "echo again >&3; read -u 3 line; echo $line"
    with Sandbox(allow=[f"127.0.0.1:{port}"]) as parent:
        parent.shell(f"trap '' PIPE; exec 3<>/dev/tcp/127.0.0.1/{port}")
        with parent.fork()[0] as child:
            assert b"reset by peer" in child.shell(ask).err
            assert parent.shell(ask).out == b"host again\n"
            parent.close()
            with child.fork()[0] as grandchild:
                assert talk(child, port).out == talk(grandchild, port).out == b"host hi\n"


def test_a_snapshot_has_only_the_rules_that_it_is_started_with(port):
    with Sandbox(allow=[f"127.0.0.1:{port}"], memory_bytes=64 << 20) as box:
        assert talk(box, port).exit_code == 0
        box.save("networked")
    with Sandbox(snapshot="networked") as box:
        assert b"refused" in talk(box, port).err
    with Sandbox(snapshot="networked", allow=["127.0.0.0/8"]) as box:
        assert talk(box, port).out == b"host hi\n"


def test_the_egress_process_is_confined_and_its_death_only_closes_the_network(port):
    with Sandbox(allow=[f"127.0.0.1:{port}"]) as box:
        [egress] = egress_processes(os.getpid())
        lines = Path(f"/proc/{egress}/status").read_text().splitlines()
        status = dict(line.split(":\t") for line in lines)
        assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapPrm"], 16)) == ("2", "1", 0)
        os.kill(egress, signal.SIGKILL)
        assert b"refused" in talk(box, port).err


def test_an_egress_process_that_cannot_start_is_an_error(tmp_path):
    settings = parts_with(tmp_path, **{"mayfly-egress": (LIBEXEC / "mayfly-egress").read_bytes()})
    assert "mayfly-egress" in refusal(
        run("-m", "64m", "--allow", "127.0.0.1", "true", env=settings)
    )


def test_it_works_with_monitors_that_are_the_callers_children(tmp_path):
    script = f"""port=$((20000 + $$ % 10000))
        {MAYFLY} run -m 64m --timeout {PATIENCE} --allow 127.0.0.1:$port -p $port:80 -- \
            python3 -c "$0" $port"""
    loop = """if True:
        import socket, sys
        server = socket.create_server(("", 80))
        socket.create_connection(("127.0.0.1", int(sys.argv[1]))).send(b"out and in")
        print(server.accept()[0].recv(10).decode())"""
    done = on_a_real_host("sh", "-c", script, loop, cwd=tmp_path)
    assert done.stdout == "out and in\n", done.stderr
