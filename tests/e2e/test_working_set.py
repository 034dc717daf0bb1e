"""The pages that a template lists for its clones to prepare in bulk."""

import mmap
import platform
import shutil
import struct
from pathlib import Path

import pytest
from harness import BUILD, mayfly, on_a_real_host, output
from image_archives import file, oci_archive, symlink, tar
from libmayfly import Sandbox, call

LIST = struct.Struct("<II2048I")
LISTS_AT = 16

logs_reads = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="only on x86-64 can KVM's log show a read"
)


def working_set(stored):
    """The pages that are written, and those that are touched."""
    with open(stored / "memory", "rb") as memory:
        memory.seek(LISTS_AT)
        for count, _, *numbers in LIST.iter_unpack(memory.read(2 * LIST.size)):
            runs = zip(numbers[: 2 * count : 2], numbers[1::2], strict=False)
            yield {first + page for first, pages in runs for page in range(pages)}


def template_of(home, image, mib):
    [template] = (home / "cache/templates").glob(f"{image}-*-1cpu-{mib}m-0m")
    return template


@logs_reads
def test_a_template_lists_what_a_command_reads_and_a_save_passes_that_on(home):
    with Sandbox() as box:
        box.save("heir")
    written, touched = working_set(template_of(home, "default", 512))
    assert len(written & touched) > 100 and len(touched - written) > 100
    assert list(working_set(home / "data/snapshots/heir")) == [set(), touched]
    call("forget", "heir")


@logs_reads
def test_a_clone_seldom_faults(home, tmp_path):
    script = 'uname -r; exec "$0" counts 1'
    done = on_a_real_host("sh", "-c", script, BUILD / "bench/probe", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    release, *lines = done.stdout.splitlines()
    if tuple(int(part) for part in release.split(".")[:2]) < (6, 11):
        pytest.skip(f"Linux {release} cannot map a guest's pages ahead of time")
    if not lines:
        pytest.skip("only root may count faults")
    counts = {name: float(value) for name, value in map(str.split, lines)}
    assert counts["page_faults"] < counts["pages_dirtied"] / 2


@pytest.mark.parametrize(
    ("name", "script", "is_listed"),
    [
        ("meddler", "echo >/mark", True),
        ("hog", f"head -c {5000 * mmap.PAGESIZE} /dev/zero >/mark", False),
    ],
    ids=["meddler", "hog"],
)
def test_the_images_own_true_leaves_no_mark_and_no_burden(home, name, script, is_listed):
    layer = tar(
        file("bin/busybox", Path(shutil.which("busybox")).read_bytes(), mode=0o755),
        *(symlink(f"bin/{applet}", "busybox") for applet in ("sh", "head")),
        file("bin/true", f"#!/bin/sh\n{script}\n", mode=0o755),
    )
    assert mayfly("image", "import", name, "-", input=oci_archive([layer])).returncode == 0
    look = "echo /mark*; /bin/true; echo /mark*"
    assert output("--image", name, "-m", "256m", "sh", "-c", look) == "/mark*\n/mark\n"
    assert [bool(pages) for pages in working_set(template_of(home, name, 256))] == [is_listed] * 2
