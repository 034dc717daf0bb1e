"""libmayfly as something to link: what it exports, and how it behaves in others' programs."""

import ctypes
import errno
import json
import re
import shutil
import subprocess

import pytest
from harness import BUILD, LIBEXEC, MIB, PATIENCE, ROOT, environment_with, on_a_real_host
from libmayfly import Options, Sandbox, call, failure, pointer

HEADER = BUILD / "include/mayfly.h"


def tool(*argv, **env):
    done = subprocess.run(
        argv, env=environment_with(env), capture_output=True, text=True, timeout=PATIENCE
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def flags(*options):
    return tool("pkg-config", *options, "mayfly", PKG_CONFIG_PATH=BUILD / "lib/pkgconfig").split()


@pytest.mark.parametrize(("name", "table"), [("libmayfly.so", "-D"), ("libmayfly.a", "-g")])
def test_it_exports_what_the_header_declares_and_nothing_else(name, table):
    declared = re.findall(r"^(?!typedef)\w.*\b(mayfly_\w+)\(", HEADER.read_text(), re.MULTILINE)
    exported = tool("nm", table, "--defined-only", "--just-symbols", BUILD / "lib" / name)
    assert sorted(exported.split()) == sorted(declared) and "mayfly_create" in declared


def test_it_has_a_soname_and_needs_only_libc():
    dynamic = tool("readelf", "-d", BUILD / "lib/libmayfly.so")
    assert re.findall(r"SONAME.*\[(.*)\]", dynamic) == ["libmayfly.so.0"]
    assert all(re.match("libc.so|ld-", name) for name in re.findall(r"NEEDED.*\[(.*)\]", dynamic))


@pytest.mark.parametrize("compiler", [["gcc", "-xc", "-std=c99"], ["g++", "-xc++"]])
def test_the_header_stands_alone(compiler):
    tool(*compiler, "-Wall", "-Wextra", "-pedantic", "-fsyntax-only", HEADER)


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_the_example_builds_through_pkg_config_and_runs(tmp_path, static):
    source, example = ROOT / "docs/example.c", tmp_path / "example"
    libraries = flags("--libs")
    if static:
        libraries = ["-Wl,-Bstatic", *flags("--static", "--libs"), "-Wl,-Bdynamic"]
    tool("gcc", "-Wall", "-Wextra", source, "-o", example, *flags("--cflags"), *libraries)
    assert ("libmayfly.so.0" in tool("readelf", "-d", example)) != static
    printed = tool(example, LD_LIBRARY_PATH=None if static else BUILD / "lib")
    assert printed == "exit code 0\ncopy 42\nexit code 0\noriginal 21\nexit code 0\n"
    assert len(source.read_text().splitlines()) <= 30


@pytest.mark.parametrize(
    ("options", "code", "named"),
    [
        ({"size": 0}, errno.EINVAL, "size"),
        ({"memory_bytes": MIB}, errno.EINVAL, "64 MiB"),
        ({"cpus": 1000}, errno.EINVAL, "CPUs"),
        ({"disk_bytes": 1}, errno.EINVAL, "16 MiB"),
        ({"accel": 9}, errno.EINVAL, "accelerator"),
        ({"image": "none"}, errno.ENOENT, "no image called none"),
    ],
)
def test_options_that_cannot_be_met_are_refused(options, code, named):
    refused, message = failure(Sandbox, **options)
    assert refused == code and named in message


def test_a_program_built_for_a_later_header_works_unless_it_sets_a_later_field():
    class Later(ctypes.Structure):
        _fields_ = [("known", Options), ("later", ctypes.c_uint64)]

    options, handle = Later(Options(size=ctypes.sizeof(Later))), pointer()
    call("create", ctypes.byref(options), ctypes.byref(handle))
    with Sandbox(handle) as box:
        assert box.output("echo", "works") == "works\n"
    options.later = 1
    assert "too old" in failure(call, "create", ctypes.byref(options), ctypes.byref(handle))[1]


def install(program, prefix):
    """Puts a program under a prefix of its own, with the parts that it must find there."""
    for directory in ("bin", "lib/mayfly"):
        (prefix / directory).mkdir(parents=True)
    for part in ("mayfly-vmm", "vmlinux", "initramfs"):
        shutil.copy(LIBEXEC / part, prefix / "lib/mayfly")
    return shutil.copy(BUILD / "tests/library" / program, prefix / "bin")


def test_it_is_safe_among_threads_signals_and_thousands_of_descriptors(tmp_path):
    done = on_a_real_host(install("busy_host", tmp_path), cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "done\n", "")


def test_500_cycles_leak_no_descriptor_process_or_memory(tmp_path):
    # Without the allocator's cache, what has been freed is not counted as in use.
    no_cache = "GLIBC_TUNABLES=glibc.malloc.tcache_count=0"
    done = on_a_real_host("env", no_cache, install("cycles", tmp_path), "500", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    before, after = map(json.loads, done.stdout.splitlines())
    assert after["descriptors"] == before["descriptors"]
    # libc keeps a few dead threads' stacks. The smallest allocation, 500 times, would be 16,000.
    assert after["heap"] - before["heap"] < 8000
    assert after["address_space"] - before["address_space"] < 8 * MIB
