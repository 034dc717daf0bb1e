"""Commands on terminals, through the library and through `mayfly run -it`."""

import contextlib
import fcntl
import os
import select
import signal
import termios

import pytest
from harness import PATIENCE, output, run_arguments, start, wait_until

ON_RESIZE = "trap 'stty size' WINCH; stty size; while :; do sleep 0.1; done"


def test_all_three_streams_are_the_controlling_terminal(box):
    script = "test -t 0 -a -t 1 -a -t 2 && echo $TERM; stty size >&2; echo direct >/dev/tty; exit 3"
    for user in ("root", "nobody"):
        result = box.run("sh", "-c", script, terminal=True, user=user)
        assert (result.out, result.err) == (b"xterm\r\n24 80\r\ndirect\r\n", b"")
        assert result.exit_code == 3
    assert box.run("test", "-t", "1").exit_code == 1


def test_a_resize_reaches_only_its_terminal(box, keep):
    first, second = (
        keep(box.start("sh", "-c", ON_RESIZE, terminal=True, open_stdin=True, rows=rows, columns=9))
        for rows in (5, 6)
    )
    first.expect(b"5 9\r\n").resize(50, 132)
    first.expect(b"50 132\r\n")
    second.expect(b"6 9\r\n").signal(signal.SIGWINCH)
    second.expect(b"6 9\r\n6 9\r\n")


def test_keys_are_echoed_edited_and_turned_into_signals(box):
    with box.start("tr", "a-z", "A-Z", terminal=True, open_stdin=True) as running:
        running.write(b"quiex\x7ft\r")
        assert running.expect(b"QUIET\r\n").out.startswith(b"quiex")
        running.write(b"\x03")
        assert (running.wait().status, running.result.signal) == ("signaled", signal.SIGINT)


@pytest.mark.parametrize("typed", [b"", b"a line\n", b"half a line"])
def test_input_is_followed_by_the_end_of_file(box, typed):
    result = box.run("sh", "-c", "cat >/typed", terminal=True, input=typed)
    assert (result.exit_code, box.read("/typed")) == (0, typed)


def test_no_output_is_lost_at_the_exit(box):
    expected = b"".join(b"%d\r\n" % n for n in range(1, 20_001))
    assert box.run("seq", "20000", terminal=True).out == expected


def test_a_background_process_does_not_hold_up_the_verdict(box):
    result = box.run("sh", "-c", "trap '' HUP; sleep 1000 & echo left", terminal=True)
    assert (result.exit_code, result.out) == (0, b"left\r\n")


def test_a_terminal_is_given_back(box):
    with box.start("sh", "-c", "tty; sleep 1000", terminal=True) as running:
        path = running.expect(b"\r\n").out.decode().strip()
        assert box.run("test", "-c", path).exit_code == 0
    wait_until(lambda: box.run("test", "-c", path).exit_code == 1)


def test_a_terminal_needs_none_on_the_host():
    assert output("-t", "sh", "-c", "stty size; cat >/dev/null") == "24 80\r\n"


class Person:
    """Sits at a terminal that controls `mayfly`."""

    def __init__(self, keep, *arguments, command=None):
        self.keyboard, self.terminal = os.openpty()
        keep(contextlib.closing(os.fdopen(self.keyboard)))
        keep(contextlib.closing(os.fdopen(self.terminal)))
        self.screen = b""
        self.resize(30, 100)
        self.settings = termios.tcgetattr(self.terminal)
        self.mayfly = keep(
            start(
                *(command or run_arguments()),
                *arguments,
                **dict.fromkeys(["stdin", "stdout", "stderr"], self.terminal),
                start_new_session=True,
                preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            )
        )
        keep(contextlib.ExitStack()).callback(self.mayfly.kill)

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.keyboard, (rows, columns))

    def sees(self, wanted, after_typing=b""):
        os.write(self.keyboard, after_typing)
        while wanted not in self.screen:
            assert select.select([self.keyboard], [], [], PATIENCE)[0], self.screen
            self.screen += os.read(self.keyboard, 4096)
        self.screen = self.screen.partition(wanted)[2]

    def has_the_terminal_back(self):
        return termios.tcgetattr(self.terminal) == self.settings


def test_an_interactive_bash_has_job_control_and_follows_the_window(keep):
    prompt, sleep = b":/# ", b"sh -c 'echo $((6 * 7)); exec sleep 1000'\r"
    person = Person(keep, "-it", "--", "bash")
    person.sees(prompt)
    assert not person.has_the_terminal_back()
    person.sees(b"30 100\r\n", b"stty size\r")
    person.sees(prompt)

    person.sees(b"42\r\n", sleep)
    person.sees(prompt, b"\x03")
    person.sees(b"status 130", b"echo status $?\r")
    person.sees(b"42\r\n", sleep)
    person.sees(b"Stopped", b"\x1a")
    person.sees(b"Killed", b"kill -KILL %1; while jobs %1; do sleep 0.1; done\r")

    # Not at the prompt: a new size may arrive after the keys, and readline writes back the old one.
    watch = b"echo $((6 * 8)); until stty size | grep -v 30; do sleep 0.1; done\r"
    person.sees(b"48\r\n", watch)
    person.resize(40, 120)
    person.sees(b"40 120\r\n")
    person.sees(b"exit", b"exit 9\r")
    assert person.mayfly.wait(PATIENCE) == 9 and person.has_the_terminal_back()


def test_the_terminal_is_restored_when_mayfly_is_killed(keep):
    person = Person(keep, "-it", "--", "sh", "-c", "echo ready; cat")
    person.sees(b"ready")
    person.mayfly.terminate()
    assert person.mayfly.wait(PATIENCE) == -signal.SIGTERM and person.has_the_terminal_back()
