"""The persistent Python interpreter."""

import signal

import pytest
from harness import MIB
from libmayfly import PYTHON


@pytest.fixture
def python(box):
    """The usual interpreter, which must still have its variables when the test is over."""
    box.python("kept = 'yes'")
    yield box.python
    result = box.python("kept")
    assert (result.value, result.out, result.err) == ("'yes'", b"", b"")


def test_it_keeps_variables_functions_and_imports(python):
    python("import math\nsides = [3, 4]\ndef length(): return math.hypot(*sides)")
    assert python("length()").value == "5.0"
    assert python("_ + 1").value == "6.0"


def test_output_and_the_last_value_are_apart(python):
    result = python("import sys\nprint('out')\nprint('err', file=sys.stderr)\n1 + 1\n'é'")
    assert (result.status, result.exit_code, result.session_ended) == ("exited", 0, False)
    assert (result.out, result.err, result.value) == (b"out\n", b"err\n", "'é'")


@pytest.mark.parametrize("code", ["", "# comment", "x = 1", "None", "if True:\n    5"])
def test_only_a_final_expression_has_a_value(python, code):
    result = python(code)
    assert (result.exit_code, result.value, result.err) == (0, None, b"")


def test_line_ends_and_a_byte_order_mark_make_no_difference(python):
    assert python("\ufeffif True:\r\n    x = 7\r\nx\r\n").value == "7"


def test_a_huge_value_is_cut_short(python):
    value = python("'é' * 1_000_000").value
    assert value.startswith("'éé") and value.endswith("é...") and len(value.encode()) < 1 << 16


def test_all_that_the_process_and_its_children_write_is_output(python):
    code = r"""import os, sys
sys.stdout.buffer.write(b"\xff\0")
os.system("echo child")
os.write(1, b"x" * 300_000)"""
    assert python(code).out == b"\xff\0child\n" + b"x" * 300_000


def test_a_traceback_shows_the_users_lines_and_no_others(python):
    python("def divide(n):\n    return 1 / n")
    result = python("print('before')\nreached = True\ndivide(0)")
    assert (result.exit_code, result.out, result.value) == (1, b"before\n", None)
    text = result.err.decode()
    assert text.startswith("Traceback") and text.endswith("ZeroDivisionError: division by zero\n")
    assert "divide(0)" in text and "return 1 / n" in text and text.count("File ") == 2
    assert python("reached").value == "True"


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("kept = 'no'\ndef broken(:", "SyntaxError"),
        ("'''open", "SyntaxError"),
        ("'\udcff'", "SyntaxError"),
        ("input()", "EOFError"),
        ("def again(): again()\nagain()", "RecursionError"),
        ("class Shy:\n    def __repr__(self): raise KeyError\nShy()", "KeyError"),
        ("raise GeneratorExit", "GeneratorExit"),
    ],
)
def test_an_error_is_reported_and_loses_nothing(python, code, error):
    result = python(code)
    assert (result.exit_code, result.session_ended) == (1, False) and error.encode() in result.err


def test_pickle_and_multiprocessing_find_the_users_definitions(python):
    python("import multiprocessing\ndef square(n): return n * n")
    code = "with multiprocessing.Pool(2) as pool: squares = pool.map(square, [2, 3])\nsquares"
    assert python(code).value == "[4, 9]"
    assert python("import os\nif pid := os.fork(): os.waitpid(pid, 0)\nbool(pid)").value == "True"


def test_an_interrupt_is_a_keyboard_interrupt(box, python):
    code = "import time\nprint('ready')\nwhile True: time.sleep(0.1)"
    for early in (False, True):
        with box.start(language=PYTHON, code=code) as running:
            (running if early else running.expect(b"ready")).signal(signal.SIGINT)
            result = running.wait()
        assert (result.exit_code, result.session_ended) == (130, False)
        assert result.err.endswith(b"KeyboardInterrupt\n")


def test_an_interrupt_spares_a_server_that_an_earlier_command_started(box, python):
    python("import subprocess; server = subprocess.Popen(['cat'], stdin=-1, stdout=-1)")
    with box.start(language=PYTHON, code="while True: pass") as running:
        running.signal(signal.SIGINT)
        assert running.wait().exit_code == 130
    assert python("server.communicate(b'alive')[0]").value == "b'alive'"


@pytest.mark.parametrize("limit", [{"timeout_ms": 300}, {"cpu_time_ms": 300}])
def test_a_timeout_keeps_the_variables(python, limit):
    result = python("while True: pass", **limit)
    assert (result.status, result.exit_code, result.session_ended) == ("timeout", 124, False)


def test_counters_start_afresh_for_each_command(python):
    python("from time import process_time as now")
    heavy = python("held = b'x' * (60 << 20)\nenough = now() + 1\nwhile now() < enough: pass")
    python("del held")
    light = python("1")
    assert light.peak_memory_bytes + 40 * MIB < heavy.peak_memory_bytes
    assert light.cpu_ms < heavy.cpu_ms


def test_memory_that_a_short_command_keeps_is_in_its_peak(python):
    before = python("held = []").peak_memory_bytes
    for count in range(1, 9):
        peak = python("held.append(b'x' * (8 << 20))").peak_memory_bytes
        assert peak > before + (8 * count - 4) * MIB
    python("del held")


def test_memory_that_is_held_for_a_moment_is_in_the_peak(python):
    before = python("1").peak_memory_bytes
    assert python("len(b'x' * (60 << 20))").peak_memory_bytes > before + 40 * MIB


@pytest.mark.parametrize(
    ("code", "status", "exit_code"),
    [
        ("raise SystemExit(3)", "exited", 3),
        ("import os; os.abort()", "signaled", 134),
        ("b'x' * (100 << 20)", "oom", 137),
        ("import signal; signal.signal(2, signal.SIG_IGN)\nwhile True: pass", "timeout", 124),
    ],
)
def test_the_end_of_the_interpreter_is_reported(box, python, code, status, exit_code):
    doomed = {"session": "doomed", "memory_bytes": 40 * MIB}
    assert box.python("fresh = 'fresh' not in dir(); fresh", **doomed).value == "True"
    result = box.python(code, cpu_time_ms=1000 if status == "timeout" else 0, **doomed)
    assert (result.status, result.exit_code, result.session_ended) == (status, exit_code, True)


def test_the_working_directory_is_importable_and_cannot_break_the_interpreter(box):
    box.write("/project/mine.py", b"answer = 42")
    for name in ("ast", "signal", "token", "traceback"):
        box.write(f"/project/{name}.py", b"raise SystemExit('shadowed')")
    settings = {"session": "project", "directory": "/project", "user": "nobody"}
    assert box.python("import mine; mine.answer", **settings).value == "42"
    assert b"ZeroDivisionError" in box.python("1 / 0", **settings).err


def test_an_image_without_python_says_so(box):
    result = box.python("1", session="none", env=["PATH=/none"])
    assert (result.status, result.exit_code) == ("error", 127)
    assert result.message == "python3: not found in the sandbox"
