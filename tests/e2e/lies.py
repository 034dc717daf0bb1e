"""Writes scripts for tests/guests/liar.c, and the frames of vmm/proto/messages.h to put in them."""

import enum
import stat
import struct

from bare_metal import GUESTS
from harness import parts_with

Action = enum.IntEnum("Action", "CALL ANSWER SEND RECEIVE SHUTDOWN HANG_UP PRINT CRASH")
Type = enum.IntEnum(
    "Type",
    "HELLO PING FREEZE COMMAND FILE DONE STDIN END SIGNAL RESIZE STDOUT STDERR VALUE CREDIT "
    "VERDICT ENTRY DATA",
)
Ending = enum.IntEnum("Ending", "EXIT SIGNAL TIMEOUT CPU_TIME OOM NEVER_STARTED", start=0)

FRAME_MAX = 64 << 10
STDIN_WINDOW = 256 << 10
FOR_EVER = 2**32 - 1

# --- Frames ---


def header(size, kind, version=1):
    return struct.pack("<IHH", size, kind, version)


def frame(kind, body=b""):
    return header(len(body), kind) + body


def string(text):
    return struct.pack("<I", len(text) + 1) + text + b"\0"


def done(code=0, text=b""):
    return frame(Type.DONE, struct.pack("<I", code) + string(text))


def credit(size):
    return frame(Type.CREDIT, struct.pack("<I", size))


def verdict(ending=Ending.EXIT, code=0, stdout_bytes=0, wall_ms=1, message=b""):
    numbers = struct.pack("<II5QI", ending, code, stdout_bytes, 0, wall_ms, 0, 0, 0)
    return frame(Type.VERDICT, numbers + string(message))


def entry(name, mode, target=b""):
    return frame(Type.ENTRY, struct.pack("<3I2Q", mode, 0, 0, 0, 0) + string(name) + string(target))


END = frame(Type.END)


def file(name, data=b"planted", mode=0o644):
    return entry(name, stat.S_IFREG | mode) + frame(Type.DATA, data) + END


def link(name, target):
    return entry(name, stat.S_IFLNK | 0o777, target)


def opening(name, mode=0o755):
    return entry(name, stat.S_IFDIR | mode)


def directory(name, *children, mode=0o755):
    return opening(name, mode) + b"".join(children) + END


# --- Steps, which are joined with + ---


def step(action, number=0, data=b"", pause_ms=0):
    return struct.pack("<4I", action, number, pause_ms, len(data)) + data + bytes(-len(data) % 4)


def send(data, times=1, pause_ms=0):
    return step(Action.SEND, times, data, pause_ms)


def flood(frames):
    return send(frames * max(1, FRAME_MAX // len(frames)), FOR_EVER)


def trickle(start):
    """The start of something, and then five bytes a second."""
    return send(start) + send(b"x", FOR_EVER, pause_ms=200)


def on_console(text):
    return step(Action.PRINT, data=text)


CALL = step(Action.CALL)
HANG_UP = step(Action.HANG_UP)
CRASH = step(Action.CRASH)
BOOT = CALL + send(done()) + HANG_UP
ANSWER_AND_READ_NOTHING = step(Action.ANSWER, 0)

# It waits for the first of the request, so that the library has sent it before it hears anything.
ANSWER = step(Action.ANSWER, 1 << 30) + step(Action.RECEIVE, 1)


def liar(directory, script):
    """An environment in which every guest that boots follows the script."""
    kernel = (GUESTS / "liar.elf").read_bytes()
    return parts_with(directory, vmlinux=kernel, initramfs=script + step(0))
