"""The pool, the log and the metrics of `mayfly serve`, and how it stops."""

import fcntl
import json
import os
import select
import signal

from harness import PATIENCE, mayfly, wait_until
from server import Server


def starts(server):
    return [server.metric("sandbox_starts_total", source=each) for each in ("pool", "demand")]


def test_the_pool_is_refilled_for_each_shape_and_nothing_is_reused():
    with Server("--pool", "1", "--allow", "127.0.0.1") as server:
        seen = set()
        for done in range(3):
            wait_until(lambda: server.metric("pooled_sandboxes") == 1)
            script = "test ! -e /mark && touch /mark && head -c 16 /dev/urandom | od -x"
            result = server.run("sh", "-c", script)
            assert result["exit_code"] == 0 and starts(server) == [done + 1, 0]
            seen.add(result["stdout"])
        assert len(seen) == 3

        server.run("true", allow=["127.0.0.1:9"])
        assert starts(server) == [3, 1]
        wait_until(lambda: server.metric("pooled_sandboxes") == 2)
        server.run("true", allow=["127.0.0.1:9"])
        assert starts(server) == [4, 1]
        assert server.metric("sandbox_ends_total", reason="finished") == 5
        assert (
            server.metric("jobs_total", status="exited") == server.metric("job_seconds_count") == 5
        )


def test_the_pool_does_not_outlive_an_image(home, tmp_path):
    image = tmp_path / "images/default.img"
    image.parent.mkdir()
    image.symlink_to(home / "data/images/default.img")
    with Server("--pool", "1", env={"MAYFLY_DATA_DIR": tmp_path}) as server:
        wait_until(lambda: server.metric("pooled_sandboxes") == 1)
        image.unlink()
        image.write_text("no longer an image")
        answer = server.ask("POST", "/v1/run", {"cmd": ["true"]})
        assert answer.refusal() == (500, "failed", None) and "not an image" in answer.message


def test_each_job_is_one_line_of_the_log_with_no_secret():
    with Server("--pool", "0") as server:
        secret = "s3cret"
        script = f"cat; echo $KEY {secret} >&2; exit 3"
        server.run("sh", "-c", script, env={"KEY": secret}, stdin=secret, workdir=f"/{secret}")
        box = server.create()
        box.do("POST", "/shell", {"code": f"echo {secret}", "timeout": PATIENCE})
        box.exec(f"curl\n-u {secret}")
        events, route = box.stream(f"echo {secret}")
        events.rest()
        wait_until(lambda: len(server.log()) >= 4)
        log = server.log()
        assert [(line["kind"], line["program"], line["exit_code"]) for line in log] == [
            ("run", "sh", 3),
            ("shell", None, 0),
            ("exec", "curl", 127),
            ("exec", "sh", 0),
        ]
        assert (log[3]["sandbox"], log[3]["job"]) == (box.id, route.split("/")[-1])
        assert log[0]["client"] == f"uid {os.getuid()} pid {os.getpid()}"
        assert secret not in json.dumps(log) + server.said()


def test_a_log_that_nobody_reads_stalls_no_job(keep):
    ends = os.pipe()
    reader, writer = keep(os.fdopen(ends[0], "rb")), keep(os.fdopen(ends[1], "wb"))
    filler = b"\n" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)
    os.write(writer.fileno(), filler)
    with Server("--pool", "0", stdout=writer) as server:
        assert server.run("true")["exit_code"] == server.run("false")["exit_code"] - 1
        reader.read(len(filler))
        assert [json.loads(reader.readline())["program"] for _ in range(2)] == ["true", "false"]


def test_sigterm_lets_jobs_finish_and_takes_no_more():
    with Server("--pool", "0", "--drain-timeout", "1h", "--max-sandboxes", "1") as server:
        box = server.create()
        events, route = box.stream("read line; echo $line", open_stdin=True)
        queued = server.begin("POST", "/v1/sandboxes")
        wait_until(lambda: server.metric("queued_requests") == 1)
        server.process.terminate()
        for answer in [
            queued.answer(),
            server.ask("GET", "/healthz"),
            server.ask("POST", "/v1/run", {"cmd": ["true"]}),
            box.ask("POST", "/exec", {"cmd": ["true"]}),
        ]:
            assert answer.refusal() == (503, "draining", None)
        box.do("POST", route + "/stdin", b"finished\n")
        assert events.rest()[0] == b"finished\n"
        assert server.process.wait(PATIENCE) == 0 and not server.socket.exists()
        assert [line["status"] for line in server.log()] == ["exited"]


def test_a_drain_ends_at_its_timeout_or_a_second_signal():
    for timeout, signals in ("100ms", []), ("1h", [signal.SIGINT]):
        with Server("--pool", "0", "--drain-timeout", timeout) as server:
            job = server.begin("POST", "/v1/run", {"cmd": ["sleep", "999"], "timeout": 0})
            wait_until(lambda: server.metric("running_jobs") == 1)
            for each in signal.SIGTERM, *signals:
                server.process.send_signal(each)
            result = job.answer().body
            assert (result["status"], result["message"]) == ("error", "the server was shut down")
            assert server.process.wait(PATIENCE) == 0 and len(server.log()) == 1


def is_saving(server):
    """A snapshot is written to a file with no name."""
    for fd in os.scandir(f"/proc/{server.process.pid}/fd"):
        try:
            if "/snapshots/#" in os.readlink(fd):
                return True
        except FileNotFoundError:
            continue
    return False


def test_a_restart_after_sigkill_finds_images_and_snapshots_whole(tmp_path):
    """That no monitor is left is seen in test_serve_load.py, where they are its children."""
    images = mayfly("image", "ls").stdout
    with Server("--pool", "0", socket_path=tmp_path / "s") as server:
        box = server.create()
        box.sh("echo old >/note")
        box.do("POST", "/snapshot", {"name": "whole"})
        box.sh("echo new >/note")
        with box.begin("POST", "/snapshot", {"name": "whole"}) as saving:
            wait_until(
                lambda: is_saving(server) or select.select([saving.connection.sock], [], [], 0)[0]
            )
            server.process.kill()
    assert (tmp_path / "s").exists()
    with Server("--pool", "0", socket_path=tmp_path / "s") as server:
        assert server.ids() == [] and mayfly("image", "ls").stdout == images
        assert server.run("cat", "/note", snapshot="whole")["stdout"] in ("old\n", "new\n")
        assert server.run("true")["exit_code"] == 0
