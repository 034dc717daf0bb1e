"""`--allow`, against servers in namespaces of the tests' own. They have no route to anywhere else.

Which addresses the rules open is tested without a socket, in tests/network.
"""

import hashlib
import json
import os
import random
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from harness import MAYFLY, MIB, PATIENCE, output, run_arguments, wait_until
from outside import HOST, HOST_6, PRIVATE, SERVER, SERVER_6

# The first namespace stands for the host. The second, inside it, is all the Internet there is.
BUILD_THE_WORLD = f"""
mount --bind resolv.conf /etc/resolv.conf; mount --bind hosts /etc/hosts
ip link set lo up
exec 3<&0
unshare --net sh -ec '
    ip link add name far type veth peer name near netns $0
    ip address add {SERVER}/24 dev far; ip address add {PRIVATE}/24 dev far
    ip address add {SERVER_6}/64 dev far nodad
    ip link set far up
    nsenter --target $0 --net sh -ec "
        ip address add {HOST}/24 dev near; ip address add 10.11.0.1/24 dev near
        ip address add {HOST_6}/64 dev near nodad; ip link set near up"
    exec "$1" "$2"' $$ "$@" <&3 &
wait
"""

# Root needs no user namespace, and in one could not give a container its users.
BECOME_ROOT = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]

# Nothing listens at the first. The rest is as in a Kubernetes pod.
RESOLV_CONF = f"nameserver {HOST}\nnameserver {SERVER}\nsearch corp.test\noptions ndots:5\n"

TRY_EACH = """
for destination; do
    (exec 3<>"/dev/tcp/$destination" && echo -e "HEAD / HTTP/1.0\\r\\n\\r" >&3 && read -u 3) \
        2>/dev/null && echo yes || echo no
done"""


class World:
    def __init__(self, directory, process):
        self.directory = directory
        self.www = directory / "www"
        self.enter = ["nsenter", f"--target={process.pid}", "-n", "-m"]
        self.enter += ["--user", "--preserve-credentials"] if BECOME_ROOT else []

    def run(self, *arguments, allow, input=b""):
        flags = [f"--allow={rule}" for rule in allow]
        argv = [*self.enter, MAYFLY, *run_arguments(*flags, *arguments)]
        return subprocess.run(argv, input=input, capture_output=True, timeout=PATIENCE)

    def result(self, *arguments, **options):
        found = json.loads(self.run("--json", *arguments, **options).stdout)
        assert found["exit_code"] == 0, found
        return found

    def attempt(self, *destinations, allow):
        """What was recorded of each HOST/PORT, after checking that only the allowed answered."""
        found = self.result("bash", "-c", TRY_EACH, "bash", *destinations, allow=allow)
        records = found["connections"]
        told = ["yes" if record["verdict"] == "allowed" else "no" for record in records]
        assert found["stdout"].split() == told and len(records) == len(destinations)
        return records

    def verdicts(self, *destinations, allow):
        return [record["verdict"] for record in self.attempt(*destinations, allow=allow)]

    def take_lookups(self):
        names = (self.directory / "lookups").read_text().split()
        (self.directory / "lookups").write_text("")
        return set(names)


def sh(script, cwd):
    subprocess.run(["sh", "-ec", script], cwd=cwd, check=True, capture_output=True)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    if subprocess.run(["unshare", *BECOME_ROOT, "-nm", "true"]).returncode:
        pytest.skip("this host allows no user namespaces, in which the tests' network is made")
    output("true")  # so that an emulated host is started outside the namespaces
    directory = tmp_path_factory.mktemp("world")
    (directory / "resolv.conf").write_text(RESOLV_CONF)
    (directory / "hosts").write_text(f"127.0.0.1 localhost\n{SERVER} listed.test\n")
    sh(
        """mkdir www; touch lookups; echo hello >www/hello
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
            -subj /CN=files.test -addext subjectAltName=DNS:files.test \
            -keyout key.pem -out certificate.pem""",
        directory,
    )
    servers = [sys.executable, Path(__file__).with_name("outside.py")]
    with subprocess.Popen(
        ["unshare", *BECOME_ROOT, "-nm", "sh", "-ec", BUILD_THE_WORLD, "sh", *servers],
        cwd=directory,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        yield World(directory, process)


def trusting(world):
    return ["--copy-in", f"{world.directory}/certificate.pem:/ca.pem"]


def test_without_rules_an_attempt_fails_at_once(world):
    script = f"curl -sS {SERVER}; curl -sS files.test; curl -sS [{SERVER_6}]; true"
    found = world.result("sh", "-c", script, allow=[])
    assert [line.split()[1] for line in found["stderr"].splitlines()] == ["(7)", "(6)", "(7)"]
    assert found["connections"] == [] and not world.take_lookups()


def test_curl_has_tls_from_end_to_end(world):
    command = ["curl", "-sS", "--cacert", "/ca.pem", "https://FILES.test./hello"]
    found = world.result(*trusting(world), *command, allow=["Files.Test:443"])
    [record] = found["connections"]
    assert found["stdout"] == "hello\n"
    assert record.pop("bytes_sent") > 500 and record.pop("bytes_received") > 500
    assert record == {
        "destination": "files.test:443",
        "address": SERVER,
        "verdict": "allowed",
        "reason": None,
    }


def test_git_clones(world):
    sh(
        """git init -q -b main source; cd source; echo cloned >file; git add file
        git -c user.name=test -c user.email=test@example.com commit -qm first
        git clone -q --bare . ../www/project.git; git -C ../www/project.git update-server-info""",
        world.directory,
    )
    script = "git clone -q https://files.test/project.git && cat project/file"
    flags = [*trusting(world), "-e", "GIT_SSL_CAINFO=/ca.pem"]
    assert world.result(*flags, "sh", "-c", script, allow=["files.test"])["stdout"] == "cloned\n"


def test_pip_installs(world):
    (world.www / "simple/tiny").mkdir(parents=True)
    with zipfile.ZipFile(world.www / "simple/tiny/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('installed')")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    script = """pip install -q --cert /ca.pem -i https://files.test/simple --target /lib2 tiny
        python3 /lib2/tiny.py"""
    flags = [*trusting(world), "--image", "dev"]
    found = world.result(*flags, "sh", "-ec", script, allow=["files.test:443"])
    assert found["stdout"] == "installed\n"


def test_apt_downloads_and_node_fetches(world):
    sh(
        """mkdir -p package/DEBIAN www/debian; cd www/debian
        printf 'Package: tiny\\nVersion: 1\\nArchitecture: all\\n' >../../package/DEBIAN/control
        dpkg-deb --root-owner-group --build ../../package tiny.deb
        { dpkg-deb --field tiny.deb; echo Filename: ./tiny.deb; stat -c 'Size: %s' tiny.deb
          echo SHA256: $(sha256sum <tiny.deb | cut -c-64); } >Packages""",
        world.directory,
    )
    fetch = "require('http').get('http://files.test/hello', r => r.pipe(process.stdout))"
    script = f"""rm -f /etc/apt/sources.list.d/*
        echo 'deb [trusted=yes] http://files.test/debian ./' >/etc/apt/sources.list
        cd /tmp; apt-get -qq update; apt-get -qq download tiny; ls; node -e {shlex.quote(fetch)}"""
    found = world.result("--image", "dev", "sh", "-ec", script, allow=["files.test:80"])
    assert found["stdout"].split() == ["tiny_1_all.deb", "hello"]


def test_a_half_close_passes_and_every_byte_is_counted(world):
    data = random.Random(3).randbytes(3 * MIB)
    script = """if True:
        import socket, sys
        with socket.create_connection(("files.test", 7)) as peer:
            peer.sendall(sys.stdin.buffer.read())
            peer.shutdown(socket.SHUT_WR)
            print(peer.makefile().read())"""
    found = world.result("python3", "-c", script, allow=["files.test"], input=data)
    [record] = found["connections"]
    assert found["stdout"].strip() == hashlib.sha256(data).hexdigest()
    assert (record["bytes_sent"], record["bytes_received"]) == (len(data), 64)


def test_a_download_is_exact(world):
    data = random.Random(4).randbytes(3 * MIB)
    (world.www / "big").write_bytes(data)
    assert world.run("curl", "-s", f"{SERVER}/big", allow=[SERVER]).stdout == data


def test_what_a_command_sends_as_it_exits_is_not_lost(world):
    script = f"head -c 300000 /dev/zero >/dev/tcp/{SERVER}/9"
    found = world.result("bash", "-c", script, allow=[SERVER])
    assert found["connections"][0]["bytes_sent"] == 300_000
    wait_until((world.directory / "sunk").exists)
    assert (world.directory / "sunk").read_bytes() == bytes(300_000)


def test_a_name_that_is_not_allowed_is_never_looked_up(world):
    world.take_lookups()
    destinations = ["deep.sub.files.test/80", "listed.test/80", "absent.files.test/80"]
    destinations += ["files.test/80", "secret.test/80", "leak.secret.test/80", "x.files.test/81"]
    verdicts = world.verdicts(*destinations, allow=["*.files.test:80", "listed.test", "public:1"])
    assert verdicts == ["allowed", "allowed", "failed"] + ["refused"] * 4
    assert world.take_lookups() == {"deep.sub.files.test", "absent.files.test"}


def test_a_name_does_not_open_its_address(world):
    assert world.verdicts(f"{SERVER}/80", allow=["files.test"]) == ["refused"]


def test_public_reaches_both_families_and_neither_the_host_nor_its_network(world):
    reachable = [SERVER, SERVER_6, f"::ffff:{SERVER}", "six.test", "mixed.test"]
    records = world.attempt(*(f"{host}/80" for host in reachable), allow=["public"])
    assert [each["address"] for each in records] == [SERVER, SERVER_6, SERVER, SERVER_6, SERVER]
    assert {each["verdict"] for each in records} == {"allowed"}

    closed = [HOST, HOST_6, "host.test", PRIVATE, "private.test", "mapped.test"]
    records = world.attempt(*(f"{host}/80" for host in closed), allow=["public"])
    assert {each["verdict"] for each in records} == {"refused"}
    assert ["host's own" in each["reason"] for each in records] == [True] * 3 + [False] * 3


def test_a_literal_range_opens_a_private_server(world):
    allow = ["10.11.0.0/24:80", "private.test"]
    verdicts = world.verdicts(f"{PRIVATE}/80", "private.test/80", "private.test/7", allow=allow)
    assert verdicts == ["allowed", "allowed", "refused"]


def test_a_resolver_that_changes_its_answer_gains_nothing(world):
    first, second = world.attempt("rebind.test/80", "rebind.test/80", allow=["rebind.test"])
    assert (first["verdict"], first["address"]) == ("allowed", SERVER)
    assert (second["verdict"], second["address"]) == ("refused", "127.0.0.1")


def test_an_answer_that_needs_tcp_or_a_second_try_arrives(world):
    assert world.verdicts("long.test/80", "slow.test/80", allow=["*.test"]) == ["allowed"] * 2


def test_a_closed_port_is_a_failure_and_not_a_refusal(world):
    [record] = world.attempt("files.test/81", allow=["files.test"])
    assert (record["verdict"], record["reason"]) == ("failed", "Connection refused")


FIRST_ERRORS = f"""
import socket
for destination in ("secret.test", 80), ("absent.test", 80), ("files.test", 81), ("{SERVER_6}", 80):
    step = "connect"
    try:
        peer = socket.create_connection(destination)
        step = "recv"
        print(peer.recv(1))
    except ConnectionError as error:
        print(step, type(error).__name__)"""


def first_errors(world):
    found = world.result("python3", "-c", FIRST_ERRORS, allow=["absent.test", "files.test"])
    return found["stdout"].splitlines()


def test_what_is_not_carried_fails_in_connect(world):
    assert first_errors(world) == ["connect ConnectionRefusedError"] * 4


def test_what_is_not_carried_is_an_error_and_never_an_empty_answer(world):
    assert [line.endswith("Error") for line in first_errors(world)] == [True] * 4


def test_a_syn_that_is_sent_again_is_one_attempt(world):
    script = f"""if True:
        import socket, struct
        raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
        ends = socket.inet_aton("127.0.0.1") + socket.inet_aton("{SERVER}")
        for sequence in 1, 1, 2:
            words = [5000, 80, 0, sequence, 0, 0, 0x5002, 1000]
            checksum = -(sum(struct.unpack(">4H", ends)) + 6 + 20 + sum(words)) % 0xFFFF
            raw.sendto(struct.pack(">10H", *words, checksum, 0), ("{SERVER}", 0))
            raw.recv(100)  # the reset"""
    assert len(world.result("python3", "-c", script, allow=["files.test"])["connections"]) == 2


def test_a_refusal_is_explained_once(world):
    done = world.run("sh", "-c", "curl -s secret.test secret.test", allow=["files.test"])
    assert done.returncode in (7, 55, 56)  # curl could not connect, send or receive
    assert done.stderr == b"mayfly: a connection to secret.test:80 was refused: no rule allows it\n"


def ask_by_udp(world):
    script = f"exec 3<>/dev/udp/{SERVER}/53; echo question >&3; read -u 3; true"
    return world.result("bash", "-c", script, allow=["public"])


def test_udp_is_not_carried(world):
    found = ask_by_udp(world)
    assert "read error" in found["stderr"] and found["connections"] == []


def test_udp_has_no_route(world):
    assert "No route to host" in ask_by_udp(world)["stderr"]


def test_connections_and_their_records_are_capped(world):
    script = f"""trap '' PIPE
        for n in $(seq 300); do
            exec {{fd}}<>/dev/tcp/{SERVER}/11 && echo >&$fd && read -u $fd && echo $((last = fd))
        done
        echo still >&$last; read -u $last word; echo $word"""
    found = world.result("bash", "-c", script, allow=[SERVER])
    *opened, word = found["stdout"].split()
    assert (len(opened), word) == (200, "still")
    assert (len(found["connections"]), found["connections_dropped"]) == (256, 44)
    assert "too many" in found["connections"][-1]["reason"]
