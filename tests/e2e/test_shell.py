"""The persistent shell: bash where there is one, and otherwise any sh."""

import functools
import itertools
import signal

import pytest
from harness import MIB, PATIENT_HOG, wait_until
from libmayfly import SHELL

names = map(str, itertools.count())

# It says so only once it is a process of its own, which a signal cannot miss.
SLEEP = "sh -c 'echo ready >&2; exec sleep 1000'"

# These say so only once both ends of their pipeline are.
SOURCE, SINK = "sh -c 'echo; exec sleep 1000'", "sh -c 'read _; echo ready >&2; exec cat'"


@pytest.fixture(scope="module")
def paths(box):
    box.sh("mkdir /plain; for name in sh sleep cat setsid; do ln -s /bin/$name /plain; done")
    return {"bash": [], "sh": ["PATH=/plain"]}


@pytest.fixture(params=["bash", "sh"])
def settings(request, paths):
    return {"language": SHELL, "session": next(names), "env": paths[request.param]}


@pytest.fixture
def shell(box, settings):
    """A new session, in which $kept is set."""

    def shell(code, **fields):
        return box.run(code=code, **settings | fields)

    shell("kept=yes")
    return shell


@pytest.fixture
def start(box, keep, settings, shell):
    return lambda code, **fields: keep(box.start(code=code, **settings | fields))


def summary(result):
    return result.exit_code, result.out.decode(), result.session_ended


def is_intact(shell):
    result = shell("echo $kept")
    return summary(result) == (0, "yes\n", False) and result.err == b""


def is_new(shell):
    return summary(shell("echo ${kept-new}")) == (0, "new\n", False)


def await_sleep(running):
    while b"ready" not in running.err:
        assert running.next() is not None and not running.result
    return running


def test_it_is_bash_if_it_can_be(shell, settings):
    assert shell('echo "${BASH_VERSION:+bash}"').out == (b"\n" if settings["env"] else b"bash\n")


def test_it_keeps_its_state(shell):
    shell("cd /tmp; export A=1; greet() { echo hello $1; }; alias hi='greet alias'; umask 027")
    result = shell("pwd; sh -c 'echo $A'; greet you; hi; umask")
    assert summary(result) == (0, "/tmp\n1\nhello you\nhello alias\n0027\n", False)


def test_each_command_has_its_own_output_and_status(shell):
    result = shell(r"printf 'no newline\0\377'; printf err >&2; (exit 42)")
    assert (result.status, result.exit_code) == ("exited", 42)
    assert (result.out, result.err) == (b"no newline\0\xff", b"err")
    for code, status in [("", 0), ("# comment", 0), ("false", 1), ("nothing", 127), ("cat", 0)]:
        assert summary(shell(code)) == (status, "", False)
    assert summary(shell("return 5; echo no")) == (5, "", False)


def test_text_stays_text(shell):
    text = "'a' \"b\" $c `d` !! \\\n\t\udcff é\n" + "x" * 200_000 + "\n"
    assert shell(f"cat <<'END'\n{text}END").out == text.encode(errors="surrogateescape")
    assert shell('echo "a!b $kept"').out == b"a!b yes\n"


def test_an_open_heredoc_swallows_nothing_more(shell):
    assert summary(shell("cat <<END\n$kept\n")) == (0, "yes\n", False)
    assert is_intact(shell)


def test_an_error_is_reported_and_loses_nothing(shell):
    broken = ["echo 'open", 'echo "open', "echo $(open", "if true; then", "fi", "echo a |", "{ a"]
    for code in [*broken, "echo ${unset?}", "set -u; echo $unset", ". /missing", "cat </missing"]:
        result = shell(code)
        assert result.exit_code != 0 and result.err, code
        assert is_intact(shell), code


@pytest.mark.parametrize(
    ("code", "status", "out"),
    [
        ("echo bye; exit 3; echo no", 3, "bye\n"),
        ("set -e; echo before; false; echo no", 1, "before\n"),
        ("exec sh -c 'echo replaced; exit 4'", 4, "replaced\n"),
        ("kill -KILL $$", 137, ""),
    ],
)
def test_the_end_of_the_shell_is_reported(shell, code, status, out):
    assert summary(shell(code)) == (status, out, True)
    assert is_new(shell)


def test_options_last_from_one_command_to_the_next(shell):
    shell("set -euC")
    assert is_intact(shell) and is_intact(shell)
    assert summary(shell("false; echo no")) == (1, "", True)


def test_tracing_shows_only_the_users_code(shell):
    shell("set -x")
    assert shell("echo traced").err.lstrip(b"+") == b" echo traced\n"


def test_an_interrupt_abandons_the_whole_command(shell, start):
    shell(f"inner() {{ {SLEEP}; echo no; }}; outer() {{ inner; echo no; }}")
    for code in [SLEEP, "while :; do outer; done", f"x=$({SLEEP})", f"{SOURCE} | {SINK}"]:
        running = await_sleep(start(code + "; echo no"))
        running.signal(signal.SIGINT)
        assert summary(running.wait()) == (130, "", False), code
        assert is_intact(shell)


def test_a_command_may_interrupt_itself(shell):
    assert summary(shell("kill -INT $$; while :; do :; done")) == (130, "", False)
    assert is_intact(shell)


def test_an_early_interrupt_is_not_lost_and_a_late_one_harms_nothing(shell, start):
    for round in range(15):
        endless = start("while :; do :; done")
        for _ in range(1 + round % 3):
            endless.signal(signal.SIGINT)
        assert summary(endless.wait()) == (130, "", False)
        brief, following = start("echo brief"), start("echo $kept")
        brief.expect(b"brief").signal(signal.SIGINT)
        assert brief.wait().exit_code in (0, 130)
        assert summary(following.wait()) == (0, "yes\n", False)


def test_a_timeout_keeps_the_shell_if_it_can(shell):
    result = shell("nap() { sleep 1000; }; while :; do nap; done", timeout_ms=300)
    assert (result.status, result.exit_code, result.session_ended) == ("timeout", 124, False)
    assert is_intact(shell)


def test_a_timeout_ends_a_shell_that_will_not_be_interrupted(box, shell):
    result = shell("trap '' INT; setsid sleep 1000 & while :; do :; done", cpu_time_ms=500)
    assert (result.status, result.exit_code, result.session_ended) == ("timeout", 124, True)
    assert is_new(shell)
    wait_until(lambda: "sleep\x001000" not in box.sh("cat /proc/[0-9]*/cmdline || true"))


def test_freeing_a_command_interrupts_it(shell, start):
    await_sleep(start(SLEEP)).close()
    assert is_intact(shell)


def test_running_out_of_memory_ends_the_shell(box, settings):
    shell = functools.partial(box.run, **settings, memory_bytes=24 * MIB)
    result = shell(code=f"kept=yes; {PATIENT_HOG}")
    assert (result.status, result.session_ended) == ("oom", True)
    assert shell(code="echo ${kept-new}").out == b"new\n"


def test_redirections_left_open_do_not_hold_it_up(shell):
    log = "/tmp/log$$"
    for code in [f"exec >{log} 2>&1; echo logged", "exec 3>&1 4>&2 5<&0", "exec <&- >&- 2>&-"]:
        assert summary(shell(code)) == (0, "", False)
        assert is_intact(shell)
    shell(f"exec 6>>{log}")
    assert shell(f"echo late >&3; echo more >&6; cat {log}").out == b"logged\nmore\n"


def test_a_background_job_lives_on_and_stays_out_of_later_output(shell, start):
    assert summary(shell("(while sleep 0.05; do echo noise; done) >&2 & job=$!"))[0] == 0
    running = await_sleep(start(f"({SOURCE}; echo no) | {SINK}"))
    running.signal(signal.SIGINT)
    assert summary(running.wait()) == (130, "", False)
    result = shell("sleep 0.3; kill -0 $job && echo alive")
    assert (result.out, result.err) == (b"alive\n", b"")
    shell("kill -KILL $job")


def test_commands_take_turns_and_a_waiting_one_can_time_out(shell, start):
    first = await_sleep(start(SLEEP))
    later = [start(f"order=${{order}}{n}; echo $order") for n in range(3)]
    impatient = shell("kept=no", timeout_ms=100)
    assert (impatient.status, impatient.session_ended) == ("timeout", False)
    first.signal(signal.SIGINT)
    # Each has a connection of its own, so they may arrive in any order.
    one, two, three = sorted((running.wait().out.strip() for running in later), key=len)
    assert sorted(three) == list(b"012") and (one, two) == (three[:1], three[:2])
    assert is_intact(shell)


def test_sessions_are_apart_and_start_as_their_first_command_says(box):
    box.shell("where=usual")
    box.shell("where=other", session="other", user="nobody", directory="/made", env=["A=1"])
    report = 'echo $where $(id -un) $PWD "$A" >/dev/stdout'
    assert box.shell(report, session="other").out == b"other nobody /made 1\n"
    assert box.shell(report).out == b"usual root / \n"


def test_a_shell_that_cannot_start_is_an_error(box):
    for fields, named in [({"user": "ghost"}, "ghost"), ({"env": ["PATH=/none"]}, "sh: not found")]:
        result = box.shell("true", session="never", **fields)
        assert result.status == "error" and named in result.message


def test_it_leaves_no_files(box):
    box.shell("echo secret; exit", session="tidy", env=["HOME=/tidy"], directory="/tidy")
    assert box.list("/tidy") == {}
