"""The wasm tier, under the Wasmtime that its makers publish on PyPI."""

import errno
import json
import os
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import harness
import pytest
import wasm_modules
from every_wasi_call import every_wasi_call
from harness import BUILD, LIBEXEC, MAYFLY, MIB, PATIENCE, mayfly, refusal, start, wait_until
from libmayfly import call, failure
from processes import descendants, is_running
from wasm_modules import LIBRARY, assemble, program, wrap_wasmtime

runtime, toolbox, new_box = wasm_modules.runtime, wasm_modules.toolbox, wasm_modules.new_box

TIER = ("--tier", "wasm")
FOREVER = "(loop (br 0))"


def run(*arguments, **options):
    return harness.run(*TIER, *arguments, **options)


def output(*arguments, **options):
    return harness.output(*TIER, *arguments, **options)


def result(*arguments, **options):
    return harness.result(*TIER, *arguments, **options)


def verdict(*arguments, **options):
    ended = result(*arguments, **options)
    return ended["status"], ended["exit_code"], ended["message"]


# --- Running ---


def test_a_module_on_the_host_runs_with_no_image(toolbox, tmp_path):
    ended = result("--", toolbox, "name", "say", "a é", "warn", "no newline", "exit", "3")
    assert (ended["stdout"], ended["stderr"]) == ("/.mayfly/toolbox.wasm\na é\n", "no newline")
    assert (ended["status"], ended["exit_code"], ended["isolation"]) == ("exited", 3, "wasm")
    assert ended["message"] is None and ended["cpu_ms"] > 0 and ended["peak_memory_bytes"] > 0
    assert not list(tmp_path.glob("data/images/*"))


def test_a_module_that_was_copied_in_comes_before_the_hosts(toolbox):
    name = program("unreachable")
    assert output("-w", "/w", "--copy-in", f"{toolbox}:{name}", name, "name") == f"{name}\n"


def test_low_risk_or_the_environment_chooses_the_tier():
    assert harness.result("--risk", "low", program())["isolation"] == "wasm"
    assert harness.result(program(), env={"MAYFLY_TIER": "wasm"})["isolation"] == "wasm"
    assert "too weak for high risk" in refusal(run("--risk", "high", program()))


@pytest.mark.parametrize(("given", "code"), [(0, 0), (125, 125), (126, 126), (255, 255), (257, 1)])
def test_every_exit_status_is_the_modules(given, code):
    exit = '(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))'
    assert verdict(program(f"(call $exit (i32.const {given}))", exit)) == ("exited", code, None)


def test_bytes_pass_through_stdin_and_stdout(toolbox):
    data = os.urandom(3 * MIB)
    assert run(toolbox, "copy", "-", "-", input=data).stdout == data


def test_a_module_has_only_the_variables_that_it_is_given(toolbox):
    flags = ["-e", "A=1", "-e", "B=x=y", "-e", "A=2", "-e", "PASSED"]
    assert output(*flags, toolbox, "env", env={"PASSED": "", "KEPT": 1}) == "A=2\nB=x=y\nPASSED=\n"


def test_each_command_has_the_time_and_random_numbers_of_its_own(new_box):
    box, before = new_box(), int(time.time())
    (now, first), (_, second) = (box.output("toolbox", "facts").split() for _ in range(2))
    assert before <= int(now) <= time.time() and first != second


@pytest.mark.parametrize(
    ("body", "number", "words"),
    [
        ("unreachable", signal.SIGABRT, "unreachable"),
        ("(drop (i32.load (i32.const 70000)))", signal.SIGSEGV, "out of bounds memory access"),
        ("(call $start)", signal.SIGSEGV, "call stack exhausted"),
        ("(drop (i32.div_u (i32.const 1) (i32.const 0)))", signal.SIGFPE, "divide by zero"),
    ],
)
def test_a_trap_is_a_signal_with_its_reason(body, number, words):
    status, code, message = verdict(program(body))
    assert (status, code) == ("signaled", 128 + number) and words in message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (b"#!/bin/sh\ntrue\n", "not a WebAssembly module"),
        (b"", "not a WebAssembly module"),
        (b"\0asm\1\0\0\0\1\x7f", "unexpected end"),
        ("(component)", "is a component"),
        ("(module)", "exports no function _start"),
        ('(module (func (export "_start") (param i32)))', "takes or returns a value"),
        ('(module (func (export "_start") (i32.const 1)))', "type mismatch"),
        ('(module (import "env" "system" (func)))', "`env::system` has not been defined"),
    ],
)
def test_what_is_no_wasi_command_is_126(source, words):
    assemble(source) if isinstance(source, str) else Path("module.wasm").write_bytes(source)
    status, code, message = verdict("module.wasm")
    assert (status, code) == ("error", 126) and words in message and "module.wasm: " in message


def test_other_commands_that_cannot_start():
    assert verdict("absent.wasm")[:2] == ("error", 127)
    assert "regular file" in refusal(run("/dev/null"))
    assert verdict(program(), b"\xff") == ("error", 125, "a module's arguments must be UTF-8")
    assert "variables must be UTF-8" in verdict("-e", b"A=\xff", program())[2]
    assert "Not a directory" in verdict("-w", "/.mayfly/module.wasm/x", program())[2]


# --- Limits ---


def test_wall_time_and_cpu_time(toolbox):
    late = ("timeout", 124, "the command ran out of time")
    assert verdict("--timeout", "200ms", program(FOREVER)) == late
    assert verdict("--timeout", "500ms", toolbox, "sleep", "1000000") == late
    spent = result("--cpu-time", "200ms", assemble(f"(module (func {FOREVER}) (start 0))"))
    assert spent["message"] == "the command ran out of CPU time" and spent["cpu_ms"] >= 200


def test_memory(toolbox):
    within = result("-m", "64M", toolbox, "take", "32")
    assert within["exit_code"] == 0 and 32 * MIB < within["peak_memory_bytes"] < 64 * MIB
    assert verdict("-m", "64M", toolbox, "take", "65")[:2] == ("oom", 137)


@pytest.mark.parametrize(
    ("declaration", "body"),
    [
        ("(memory 2000)", ""),
        ("(memory i64 1)", "(drop (memory.grow (i64.const 100000)))"),
        ("(memory 600) (memory 600)", ""),
        ("(table 1 funcref)", "(drop (table.grow (ref.null func) (i32.const 20000000)))"),
    ],
)
def test_every_kind_of_memory_counts(declaration, body):
    assert verdict("-m", "64M", program(body, declaration))[0] == "oom"


def test_what_compiling_took_is_the_modules_again():
    branches = "(if (local.get 0) (then (local.set 0 (i32.load (local.get 0)))))" * 6000
    large = f"(memory 1) (func (param i32) {branches})"
    ended = result("-m", "128M", program(f"(drop (memory.grow (i32.const {123 * 16})))", large))
    assert ended["status"] == "exited" and ended["peak_memory_bytes"] > 20 * MIB


def test_a_command_has_a_limit_of_its_own_and_the_sandbox_lives_on(new_box):
    box = new_box()
    assert box.run("toolbox", "take", "40", memory_bytes=32 * MIB).status == "oom"
    assert box.run("toolbox", "take", "40").status == "exited"


def test_commands_and_files_share_the_memory_and_the_largest_goes(new_box, keep):
    box = new_box(memory_bytes=128 * MIB)
    large = keep(box.start("toolbox", "take", "70", "say", "ready", "sleep", "1000000"))
    large.expect(b"ready")
    box.write("/file", bytes(30 * MIB))
    small = keep(box.start("toolbox", "take", "30", "copy", "-", "-", open_stdin=True))
    assert large.wait().status == "oom"
    small.close_stdin()
    assert small.wait().exit_code == 0


def test_output_is_cut_and_counted(toolbox):
    ended = result("--max-output", "10", toolbox, "fill", "-", "2")
    assert (len(ended["stdout"]), ended["stdout_bytes"]) == (10, 2 * MIB)
    assert ended["stdout_truncated"] and ended["exit_code"] == 0


def test_output_that_is_not_read_does_not_put_off_the_timeout(new_box, keep):
    box, before = new_box(), descendants(os.getpid())
    flood = keep(box.start("toolbox", "fill", "-", "100000", timeout_ms=1000))
    flood.next()  # its runner has started, so from here on no runner means that it has ended
    wait_until(lambda: len(set(descendants(os.getpid())) - set(before)) < 2)
    assert flood.wait().status == "timeout" and len(flood.out) < 4 * MIB


def test_files_may_fill_half_of_the_memory(new_box):
    box = new_box(memory_bytes=64 * MIB)
    assert b"No space left" in box.run("toolbox", "fill", "big", "33").err
    assert failure(box.write, "/more", bytes(2 * MIB))[0] == errno.ENOSPC
    box.remove("big")
    box.write("/more", bytes(2 * MIB))


# --- Commands as they run ---


def test_commands_run_at_once_and_take_signals(new_box, keep):
    box = new_box()
    echoes = [keep(box.start("toolbox", "copy", "-", "-", open_stdin=True)) for _ in range(4)]
    for number in (signal.SIGWINCH, signal.SIGTSTP, signal.SIGCONT):
        echoes[0].signal(number)
    for echo in reversed(echoes):
        echo.write(b"here")
        echo.expect(b"here")
    for echo, number in zip(echoes[1:], (signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV)):
        echo.signal(number)
        ended = echo.wait()
        assert (ended.status, ended.signal, ended.message) == ("signaled", number, None)
    echoes[0].close_stdin()
    assert echoes[0].wait().exit_code == 0


@pytest.mark.parametrize("ending", ["exec_free", "destroy"])
def test_a_command_ends_with_its_handle_or_its_sandbox(new_box, keep, ending):
    box, before = new_box(), descendants(os.getpid())
    command = keep(box.start("toolbox", "say", "ready", "spin", "on")).expect(b"ready")
    started = set(descendants(os.getpid())) - set(before)
    assert len(started) == 2
    (command if ending == "exec_free" else box).close()
    wait_until(lambda: not any(map(is_running, started)))


@pytest.mark.parametrize("victim", ["owner", "monitor", "supervisor", "runner"])
def test_nothing_is_left_whichever_process_is_killed(toolbox, victim):
    with start("run", *TIER, "--timeout", "0", toolbox, "say", "ready", "spin", "on") as owner:
        assert owner.stdout.readline() == b"ready\n"
        wait_until(lambda: len(descendants(owner.pid)) == 3)
        family = [owner.pid, *descendants(owner.pid)]
        os.kill(dict(zip(["owner", "monitor", "supervisor", "runner"], family))[victim], 9)
        wait_until(lambda: not any(map(is_running, family)))
    assert owner.returncode == {"owner": -9, "runner": 137}.get(victim, 125)
    assert "sandbox /" not in Path("/proc/mounts").read_text()


# --- Files ---


def test_files_are_copied_in_and_out(toolbox, tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/deep/file").write_bytes(data := os.urandom(MIB))
    (tmp_path / "in/deep").chmod(0o555)
    copies = ["--copy-in", "in:/data", "--copy-out", "/tmp:out"]
    output(*copies, toolbox, "copy", "/data/deep/file", "tmp/copy")
    assert (tmp_path / "out/copy").read_bytes() == data


def test_the_working_directory(new_box):
    box = new_box()
    box.write("/data/file", b"absolute ")
    box.write("/work/here/file", b"relative ")
    box.write("/work/here/tmp/file", b"nearer ")
    paths = ["/data/file", "file", "/work/here/file", "tmp/file"]
    tools = [word for path in paths for word in ("copy", path, "-")]
    printed = box.output("/toolbox", *tools, "env", directory="work/here")
    assert printed == "absolute relative relative nearer PWD=/work/here\n"
    assert box.output("../toolbox", "copy", "-", "new", directory="/made", input=b"x") == ""
    assert box.read("/made/new") == b"x"


def test_a_module_and_the_file_api_see_the_same_files_and_no_other_sandbox_does(new_box):
    box = new_box()
    box.output("toolbox", "files")
    assert box.read("/a/soft") == b"hell!" and box.stat("a/soft").link_target == "hard"
    assert box.stat("a/hard").modified_ns == 2 * 10**9 and box.stat("a").uid == 0
    assert box.list("/").keys() == {"a", "tmp", "toolbox"}
    assert new_box().list("/").keys() == {"tmp", "toolbox"}


def test_no_path_or_link_leads_to_the_host(new_box, tmp_path):
    (private := tmp_path / "private").write_text("the host's")
    box = new_box()
    call("make_link", box.handle, "/absolute", private)
    call("make_link", box.handle, "/climbing", f"../../../..{private}")
    for path in (str(private), f"../..{private}", "absolute", "climbing"):
        ended = box.run("toolbox", "copy", path, "-")
        assert (ended.exit_code, ended.out) == (1, b"")
        assert failure(box.read, path)[0] == errno.ENOENT
    box.write(private, b"the sandbox's")
    assert box.read("climbing") == b"the sandbox's" and private.read_text() == "the host's"


# --- What it lacks ---


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--image default", "no image"),
        ("--allow example.com", "no network"),
        ("-p 0:80", "no network"),
        ("--disk 64M", "no scratch disk"),
        ("--cpus 2", "one thread"),
        ("--snapshot saved", "cannot start from a snapshot"),
        ("-t", "no terminals"),
        ("-u nobody", "no users"),
        ("--ulimit nofile=9", "no ulimits"),
        ("--pids 5", "no pids"),
    ],
)
def test_a_flag_that_means_nothing_is_refused(flags, words):
    line = refusal(run(*flags.split(), program()))
    assert "the wasm tier " in line and words in line


def test_a_call_that_means_nothing_is_enotsup(new_box):
    box = new_box()
    for refused in ((box.shell, "true"), (box.python, "1"), (box.fork,), (box.save, "name")):
        code, message = failure(*refused)
        assert code == errno.ENOTSUP and message.startswith("the wasm tier ")
    assert box.output("toolbox", "say", "alive") == "alive\n"


# --- Confinement ---


@pytest.fixture(scope="module")
def turncoat(tmp_path_factory):
    return wrap_wasmtime("turncoat.c", tmp_path_factory.mktemp("turncoat"))


@pytest.mark.parametrize(
    "act", "socket fork execve kill rlimit shared-memory writable-code".split()
)
def test_wasmtime_itself_is_held_by_seccomp(turncoat, act):
    assert verdict(program(), act, env=turncoat)[:2] == ("signaled", 128 + signal.SIGSYS)


@pytest.mark.parametrize("wanting", ["nothing", "openat2"])
def test_no_function_of_wasi_needs_a_forbidden_call(wanting):
    """Each is called on a stream, a directory and a file. Before Linux 5.6 there is no openat2."""
    module = assemble(every_wasi_call())
    without = [] if wanting == "nothing" else [BUILD / "tests/confinement/without", wanting, "--"]
    command = [*without, MAYFLY, "run", *TIER, module]
    done = subprocess.run(command, input=b"", capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (42, b"")


def test_wasmtime_itself_is_held_to_the_sandbox(turncoat, tmp_path):
    def outcome(act):
        return verdict("-m", "64M", program(), act, env=turncoat)

    assert outcome("/tmp") == ("exited", 0, None)
    assert outcome(f"/../..{tmp_path}") == ("exited", errno.ENOENT, None)
    assert outcome("outlive") == ("exited", errno.EINVAL, None)
    assert outcome("hoard")[0] == "oom"
    assert outcome("threads") == ("signaled", 137, "Wasmtime started too many threads")


def test_wasmtime_itself_cannot_hide_memory_by_ending_its_first_thread(turncoat):
    assert verdict("-m", "64M", program(), "hide", env=turncoat)[1] == 128 + signal.SIGKILL


def test_a_runner_holds_nothing_of_the_hosts(toolbox):
    if os.geteuid() != 0:
        pytest.skip("only root can look into a runner")
    with start("run", *TIER, toolbox, "say", "ready", "spin", "on") as owner:
        assert owner.stdout.readline() == b"ready\n"
        wait_until(lambda: len(descendants(owner.pid)) == 3)  # what copied the module has gone
        runner = Path(f"/proc/{descendants(owner.pid)[-1]}")
        status = (runner / "status").read_text()
        assert all(f in status for f in ("Seccomp:\t2", "NoNewPrivs:\t1", "CapPrm:\t" + "0" * 16))
        for kind in ("mnt", "net", "ipc", "uts"):
            assert (runner / "ns" / kind).readlink() != Path("/proc/self/ns", kind).readlink()
        assert len((runner / "mounts").read_text().splitlines()) == 1
        held = {str(fd.readlink()).split(":")[0] for fd in (runner / "fd").iterdir()}
        assert held <= {"pipe", "socket", "anon_inode", "/"}
        assert " rw-s " not in (runner / "maps").read_text()
        owner.kill()


def test_it_needs_no_root(toolbox):
    """Everything is copied to where nobody can read it."""
    nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as place:
        os.chmod(place, 0o755)
        for part in (MAYFLY, LIBEXEC / "mayfly-wasm", LIBRARY, toolbox):
            shutil.copy(part, place)
        done = subprocess.run(
            ["./mayfly", "run", *TIER, "toolbox.wasm", "files", "copy", "a/soft", "-"],
            env={"MAYFLY_LIBEXEC_DIR": place, "MAYFLY_WASMTIME": LIBRARY.name},
            cwd=place,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PATIENCE,
            **nobody,
        )
    assert (done.stdout, done.stderr) == (b"hell!", b"")


def test_a_small_stack_limit_of_the_callers_does_no_harm():
    def shrink():
        resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, resource.RLIM_INFINITY))

    assert "call stack exhausted" in verdict(program("(call $start)"), preexec_fn=shrink)[2]


# --- The runtime ---


def finding(**env):
    return json.loads(mayfly("doctor", "--json", env=env).stdout)["wasm"]


def test_the_doctor_finds_it_where_users_have_it(tmp_path):
    assert finding() == {"ok": True, "detail": f"its runtime is Wasmtime 51, in {LIBRARY}"}
    for variable, place in [
        ("HOME", ".local/lib/python3.13/site-packages/wasmtime/linux-x86_64/_libwasmtime.so"),
        ("CONDA_PREFIX", "lib/libwasmtime.so"),
    ]:
        link = tmp_path / f"[{variable}]" / place
        link.parent.mkdir(parents=True)
        link.symlink_to(LIBRARY)
        found = finding(VIRTUAL_ENV=None, **{variable: tmp_path / f"[{variable}]"})
        assert found["ok"] and found["detail"].endswith(str(link))


def test_a_version_that_is_not_known_is_refused(tmp_path):
    future = wrap_wasmtime("future.c", tmp_path)
    line = refusal(run(program(), env=future))
    assert "is Wasmtime 99, and mayfly knows" in line and "pip install wasmtime==51.0.0" in line
    assert finding(**future) == {"ok": False, "detail": line.removeprefix("mayfly: ")}


def test_a_host_without_landlock_will_do_but_not_one_without_namespaces():
    def without(call):
        command = [BUILD / "tests/confinement/without", call, "--", MAYFLY, "run", *TIER, program()]
        return subprocess.run(command, input=b"", capture_output=True, timeout=PATIENCE)

    assert without("landlock_create_ruleset").returncode == 0
    assert "allow user namespaces" in refusal(without("unshare"))
