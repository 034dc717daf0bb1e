"""`mayfly run`: exit statuses, the JSON result, and a command's surroundings."""

import base64
import json

import pytest
from harness import mayfly, output, refusal, result, run, shell


@pytest.mark.parametrize("code", [0, 1, 42, 255])
def test_the_exit_status_is_the_payloads(code):
    assert run("sh", "-c", f"exit {code}").returncode == code


def test_the_json_result_has_the_documented_shape(isolation):
    found = result("sh", "-c", "echo out; printf err >&2; exit 3")
    measured = {name: found.pop(name) for name in ("wall_ms", "cpu_ms", "peak_memory_bytes")}
    assert found == {
        "status": "exited",
        "exit_code": 3,
        "signal": None,
        "stdout": "out\n",
        "stdout_bytes": 4,
        "stdout_truncated": False,
        "stderr": "err",
        "stderr_bytes": 3,
        "stderr_truncated": False,
        "isolation": isolation,
        "message": None,
        "console": None,
        "connections": [],
        "connections_dropped": 0,
    }
    assert all(isinstance(value, int) and value >= 0 for value in measured.values())
    assert measured["peak_memory_bytes"] > 0


def test_the_counters_measure_the_command():
    script = """if True:
        import time
        held = b"x" * (40 << 20)
        while time.process_time() < 0.6: pass  # gVisor counts in ticks
        time.sleep(0.5)"""
    found = result("python3", "-c", script)
    assert 500 <= found["cpu_ms"] <= found["wall_ms"] - 400
    assert 40 << 20 <= found["peak_memory_bytes"] < 100 << 20


@pytest.mark.parametrize(("name", "number"), [("TERM", 15), ("SEGV", 11), ("KILL", 9)])
def test_a_signal_is_told_from_an_exit(name, number):
    found = result("sh", "-c", f"kill -{name} $$")
    assert (found["status"], found["signal"]) == ("signaled", number)
    assert found["exit_code"] == 128 + number


def test_an_exit_that_looks_like_a_verdict_is_still_an_exit():
    found = result("sh", "-c", "exit 124")
    assert (found["status"], found["signal"]) == ("exited", None)


@pytest.mark.parametrize(
    ("program", "code"), [("no-such-program", 127), ("/etc/passwd", 126), ("/etc", 126)]
)
def test_a_program_that_cannot_start_is_named(program, code):
    done = run(program)
    assert (done.returncode, done.stdout) == (code, b"")
    assert program.encode() in done.stderr
    found = result(program)
    assert found["status"] == "error" and program in found["message"]


def test_bytes_that_are_not_utf8_survive_json():
    found = result("printf", r"a\377\000\300b")
    assert base64.b64decode(found["stdout_base64"]) == b"a\xff\0\xc0b"
    assert found["stdout"] == "a\ufffd\0\ufffdb"


def test_arguments_stay_text():
    words = ["", " ", "$HOME", "`id`", "a\nb", "'\"\\", "*", "--json", "é✓"]
    assert output("printf", r"%s\0", *words).split("\0")[:-1] == words


def test_the_environment_is_what_was_asked_for():
    flags = ["-e", "A=1", "--env=B=x=y z", "-eA=2", "-e", "PASSED", "-e", "UNSET", "-e", "E="]
    lines = output(*flags, "env", env={"PASSED": "on", "SECRET": "s"}).splitlines()
    found = dict(line.split("=", 1) for line in lines)
    assert found.pop("PATH") and found.pop("HOME") == "/root"
    found.pop("LANG", None)
    assert found == {"A": "2", "B": "x=y z", "PASSED": "on", "E": ""}


def test_the_directory_is_made_for_the_user():
    found = shell("pwd; touch made; id -un; echo $HOME", "-w", "/new/place", "-u", "nobody")
    assert found.split() == ["/new/place", "nobody", "/nonexistent"]


@pytest.mark.parametrize(
    ("user", "ids"), [("1234", "1234 0"), ("12:34", "12 34"), ("daemon:tty", "1 5")]
)
def test_users_are_spelled_as_in_docker(user, ids):
    assert shell("echo $(id -u) $(id -G) >/dev/stdout", "-u", user) == ids + "\n"


def test_an_unknown_user_is_named():
    assert "stranger" in refusal(run("-u", "stranger", "true"))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--bogus", "true"], "--bogus"),
        (["--mem", "1g", "true"], "--mem"),
        (["--memory"], "--memory"),
        (["--memory", "lots", "true"], "lots"),
        (["--memory", "8m", "true"], "64 MiB"),
        (["--memory", "9999t", "true"], "too much"),
        (["--cpus", "0", "true"], "--cpus"),
        (["--cpus", "1000", "true"], "64 CPUs"),
        (["--timeout", "-1", "true"], "--timeout"),
        (["--ulimit", "sweets=3", "true"], "sweets"),
        (["--accel", "magic", "true"], "magic"),
        (["--image", "absent", "true"], "absent"),
        (["--image", "../default", "true"], "../default"),
        (["-e", "=1", "true"], "KEY=VALUE"),
        (["--cpus", "1\nmayfly: fine", "true"], "--cpus"),
        ([], "name a command"),
    ],
)
def test_a_bad_flag_gets_one_line(arguments, named):
    assert named in refusal(mayfly("run", *arguments))


def test_a_failure_is_json_too_when_json_was_asked_for():
    found = result("--image", "absent", "true")
    assert (found["status"], found["exit_code"]) == ("error", 125)
    assert "absent" in found["message"]


def test_values_may_be_typed_as_people_do(home):
    for size in ["128M", "128mb", "0.125GiB", " 131072 K "]:
        output("-m", size, "--cpus", "1.0", "--cpu-time", "5MIN", "--image", "Default", "true")
    assert len(list((home / "cache/templates").glob("[Dd]efault-*-1cpu-128m-0m"))) == 1


def test_help_lists_the_flags():
    done = mayfly("run", "--help")
    assert done.returncode == 0 and b"--max-output SIZE" in done.stdout


def test_the_doctor_agrees_with_what_happens():
    done = mayfly("doctor", "--json")
    findings = json.loads(done.stdout)
    assert done.returncode == 0 and findings["seccomp"]["ok"] and findings["image"]["ok"]

    by_itself = run("true", env={"MAYFLY_ACCEL": None})
    on_kvm = run("--accel", "kvm", "true")
    assert by_itself.returncode == 0
    if findings["kvm"]["ok"]:
        assert (by_itself.stderr, on_kvm.returncode) == (b"", 0)
    else:
        [warning] = by_itself.stderr.decode().splitlines()
        assert "no security boundary" in warning and findings["kvm"]["detail"] in warning
        assert findings["kvm"]["detail"] in refusal(on_kvm)


def test_the_doctor_says_how_to_get_an_image(tmp_path):
    done = mayfly("doctor", env={"MAYFLY_DATA_DIR": tmp_path})
    assert done.returncode == 1 and b"mayfly image build default" in done.stdout
