"""mayfly.h through ctypes, for tests. Keyword arguments are the fields of its structures.

    with Sandbox(memory_bytes=128 * MIB) as box:
        assert box.run("cat", input=b"hi").out == b"hi"

A call that fails raises OSError, with the library's errno and message.
"""

import ctypes as c
import functools
import os
from types import SimpleNamespace

from harness import BUILD, PATIENCE

PROGRAM, SHELL, PYTHON = range(3)
STDOUT, STDERR, WRITABLE, DONE = range(4)
READ, WRITE, APPEND = range(3)
STATUSES = ["exited", "signaled", "timeout", "oom", "error"]

u16, u32, u64, size_t, pointer = c.c_uint16, c.c_uint32, c.c_uint64, c.c_size_t, c.c_void_p
text, texts = c.c_char_p, c.POINTER(c.c_char_p)


def structure(**fields):
    return type("Structure", (c.Structure,), {"_fields_": list(fields.items())})


# fmt: off
Options = structure(size=size_t, image=text, snapshot=text, memory_bytes=u64, disk_bytes=u64,
                    cpus=u32, accel=c.c_int, cold=c.c_bool, allow=texts,
                    tier=c.c_int, risk=c.c_int)
Ulimit = structure(resource=c.c_int, soft=u64, hard=u64)
Command = structure(size=size_t, language=c.c_int, argv=texts, code=text, session=text, env=texts,
                    directory=text, user=text, timeout_ms=u64, cpu_time_ms=u64, memory_bytes=u64,
                    max_output_bytes=u64, pids=u32, ulimits=c.POINTER(Ulimit), ulimit_count=size_t,
                    input=text, input_size=size_t, open_stdin=c.c_bool, terminal=c.c_bool,
                    rows=u16, columns=u16)
Output = structure(data=pointer, size=size_t, total_bytes=u64, truncated=c.c_bool)
Connection = structure(next=pointer, destination=text, address=text, verdict=text, reason=text,
                       bytes_sent=u64, bytes_received=u64)
Result = structure(status=c.c_int, exit_code=c.c_int, signal=c.c_int, out=Output, err=Output,
                   wall_ms=u64, cpu_ms=u64, peak_memory_bytes=u64, isolation=text, message=text,
                   console=text, value=text, session_ended=c.c_bool, connections=pointer,
                   connections_dropped=u64)
Event = structure(type=c.c_int, data=pointer, size=size_t, result=c.POINTER(Result))
Entry = structure(name=text, link_target=text, mode=u32, uid=u32, gid=u32, size=u64,
                  modified_ns=c.c_int64)
CopyLimits = structure(size=size_t, bytes=u64, entries=u64, seconds=u32)
# fmt: on
EntryFunction = c.CFUNCTYPE(c.c_int, pointer, c.POINTER(Entry))


@functools.cache
def library():
    loaded = c.CDLL(str(BUILD / "lib/libmayfly.so"))
    loaded.mayfly_error.restype = loaded.mayfly_isolation.restype = text
    loaded.mayfly_exec_write.restype = loaded.mayfly_file_read.restype = c.c_ssize_t
    for name in ("destroy", "kill", "result_free", "exec_free"):
        getattr(loaded, "mayfly_" + name).restype = None
    return loaded


def to_c(value):
    if isinstance(value, list):
        return (text * (len(value) + 1))(*map(os.fsencode, value))
    return os.fsencode(value) if isinstance(value, str | os.PathLike) else value


def call(name, *arguments):
    returned = getattr(library(), "mayfly_" + name)(*map(to_c, arguments))
    if isinstance(returned, int) and returned < 0:
        raise OSError(-returned, os.fsdecode(library().mayfly_error()))
    return returned


def sized(kind, **fields):
    assert fields.keys() <= dict(kind._fields_).keys()
    fields = {"size": c.sizeof(kind)} | fields
    return c.byref(kind(**{name: to_c(value) for name, value in fields.items()}))


def command(argv, ulimits=(), input=b"", **fields):
    """`ulimits` are (resource, soft, hard). Unless told otherwise, nothing runs for ever."""
    fields = {"timeout_ms": PATIENCE * 1000, "argv": list(argv) or None} | fields
    limits = {"ulimits": (Ulimit * len(ulimits))(*ulimits), "ulimit_count": len(ulimits)}
    return sized(Command, input=input, input_size=len(input), **limits, **fields)


def from_c(record):
    values = {name: getattr(record, name) for name, _ in record._fields_}
    strings = {name: os.fsdecode(value) for name, value in values.items() if type(value) is bytes}
    return SimpleNamespace(**values | strings)


def result_from_c(record):
    """`out` and `err` are bytes. `out_bytes` is the total, and `out_truncated` the flag."""
    result = from_c(record)
    result.status = STATUSES[record.status]
    for name, stream in (("out", record.out), ("err", record.err)):
        setattr(result, name, c.string_at(stream.data, stream.size))
        setattr(result, name + "_bytes", stream.total_bytes)
        setattr(result, name + "_truncated", stream.truncated)
    result.connections, address = [], record.connections
    while address:
        result.connections.append(from_c(Connection.from_address(address)))
        address = result.connections[-1].next
    return result


class Handle:
    """Closing one twice is harmless, as freeing NULL is."""

    free = None

    def __init__(self, maker, *arguments):
        self.handle = pointer()
        call(maker, *arguments, c.byref(self.handle))

    def close(self):
        handle, self.handle = self.handle, pointer()
        call(self.free, handle)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Exec(Handle):
    free = "exec_free"
    out = err = b""  # so far
    result = None

    def fileno(self):
        return call("exec_fd", self.handle)

    def next(self, timeout_ms=PATIENCE * 1000):
        """Takes in one event and returns its type, or None."""
        event = Event()
        if not call("exec_next", self.handle, c.byref(event), timeout_ms):
            return None
        if event.type == STDOUT:
            self.out += c.string_at(event.data, event.size)
        elif event.type == STDERR:
            self.err += c.string_at(event.data, event.size)
        elif event.type == DONE:
            self.result = result_from_c(event.result.contents)
            self.result.out, self.result.err = self.out, self.err
        return event.type

    def expect(self, wanted):
        while wanted not in self.out:
            assert self.next() not in (None, DONE), (self.out, self.err, self.result)
        return self

    def wait(self):
        while not self.result:
            assert self.next() is not None, (self.out, self.err)
        return self.result

    def write(self, data):
        return call("exec_write", self.handle, data, size_t(len(data)))

    def close_stdin(self):
        call("exec_close_stdin", self.handle)

    def signal(self, number):
        call("exec_signal", self.handle, int(number))

    def resize(self, rows, columns):
        call("exec_resize", self.handle, rows, columns)


class File(Handle):
    free = "file_close"

    def read(self, size=1 << 16):
        buffer = c.create_string_buffer(size)
        return c.string_at(buffer, call("file_read", self.handle, buffer, size_t(size)))

    def write(self, data):
        call("file_write", self.handle, data, size_t(len(data)))


class Sandbox(Handle):
    free = "destroy"

    def __init__(self, handle=None, **options):
        self.handle = handle
        if not handle:
            super().__init__("create", sized(Options, **options))

    @property
    def isolation(self):
        return call("isolation", self.handle).decode()

    def fork(self, count=1):
        handles = (pointer * count)()
        call("fork", self.handle, size_t(count), handles)
        return [Sandbox(pointer(handle)) for handle in handles]

    def save(self, name):
        call("save", self.handle, name)

    def start(self, *argv, **fields):
        return Exec("exec_start", self.handle, command(argv, **fields))

    def run(self, *argv, **fields):
        record = c.POINTER(Result)()
        call("run", self.handle, command(argv, **fields), c.byref(record))
        result = result_from_c(record.contents)
        call("result_free", record)
        return result

    def output(self, *argv, **fields):
        """The stdout of a command that must succeed, as text."""
        result = self.run(*argv, **fields)
        assert result.exit_code == 0, result
        return os.fsdecode(result.out)

    def sh(self, script, **fields):
        """As output(), in a shell of its own."""
        return self.output("sh", "-ec", script, **fields)

    def shell(self, code, **fields):
        return self.run(language=SHELL, code=code, **fields)

    def python(self, code, **fields):
        return self.run(language=PYTHON, code=code, **fields)

    def open(self, path, mode=READ, permissions=0):
        return File("file_open", self.handle, path, mode, permissions)

    def read(self, path):
        with self.open(path) as file:
            return b"".join(iter(file.read, b""))

    def write(self, path, data, mode=WRITE, permissions=0):
        with self.open(path, mode, permissions) as file:
            file.write(data)

    def entries(self, function, path):
        found = []
        keep = EntryFunction(lambda _, entry: found.append(from_c(entry.contents)) or 0)
        call(function, self.handle, path, keep, None)
        return found

    def stat(self, path):
        [entry] = self.entries("stat", path)
        return entry

    def list(self, path):
        return {entry.name: entry for entry in self.entries("list", path)}

    def remove(self, path, recursive=False):
        call("remove", self.handle, path, recursive)

    def copy_in(self, host_path, guest_path):
        call("copy_in", self.handle, host_path, guest_path)

    def copy_out(self, guest_path, host_path, **limits):
        given = sized(CopyLimits, **limits) if limits else None
        call("copy_out", self.handle, guest_path, host_path, given)


def failure(function, *arguments, **options):
    """The errno and message of a call that must fail."""
    try:
        returned = function(*arguments, **options)
    except OSError as error:
        return error.errno, error.strerror
    raise AssertionError(f"it succeeded, and gave {returned!r}")
