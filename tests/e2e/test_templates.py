"""Templates, and what happens when they, or what they are made from, are not as they should be."""

import os
import shutil
import subprocess

import pytest
from harness import (
    LIBEXEC,
    MAYFLY,
    PATIENCE,
    TEST_IMAGES,
    environment_with,
    output,
    parts_with,
    refusal,
    run,
    run_arguments,
    start,
)

# A tmpfs draws its id when init mounts it, so that is the same in all clones of one boot.
WHICH_BOOT = ["-m", "64m", "stat", "--file-system", "-c", "%i", "/dev"]


@pytest.fixture
def cache(tmp_path):
    return {"MAYFLY_CACHE_DIR": tmp_path}


def templates(cache):
    return [path for path in (cache["MAYFLY_CACHE_DIR"] / "templates").iterdir() if path.is_dir()]


def identity(template):
    return (template / "manifest").read_bytes()


def test_the_first_run_makes_a_template_and_later_ones_clone_it(cache):
    first = output(*WHICH_BOOT, env=cache)
    [template] = templates(cache)
    made = identity(template)
    assert output(*WHICH_BOOT, env=cache) == first
    assert output("--cold", *WHICH_BOOT, env=cache) != first
    assert (templates(cache), identity(template)) == ([template], made)


def test_a_cold_run_makes_no_template(cache):
    assert output("--cold", "-m", "64m", "echo", "booted", env=cache) == "booted\n"
    assert not list(cache["MAYFLY_CACHE_DIR"].glob("templates/*"))


def test_twenty_first_runs_at_once_build_one_template(cache):
    runs = [start(*run_arguments(*WHICH_BOOT), env=cache) for _ in range(20)]
    answers = [(*process.communicate(timeout=PATIENCE), process.returncode) for process in runs]
    assert len(set(answers)) == 1 and answers[0][1:] == (b"", 0)
    assert len(templates(cache)) == 1


def overwrite(path, offset, size):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * size)


def rot(path):
    """Damage that leaves the file's time alone, as a failing disk's would."""
    before, whole = path.stat(), path.read_bytes()
    path.unlink()  # or the emulated host would still have the good bytes in its cache
    path.write_bytes(b"\xa5" * 64 + whole[64:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


DAMAGE = {
    "truncated": lambda template: os.truncate(template / "memory", 1 << 20),
    "overwritten": lambda template: overwrite(template / "memory", 1 << 20, 4 << 20),
    "rotted": lambda template: rot(template / "memory"),
    "missing": lambda template: (template / "memory").unlink(),
    "manifest": lambda template: overwrite(template / "manifest", 30, 1),
}


def test_a_damaged_template_is_rebuilt(cache):
    output(*WHICH_BOOT, env=cache)
    [template] = templates(cache)
    for kind, damage in DAMAGE.items():
        before = identity(template)
        damage(template)
        assert output("-m", "64m", "echo", kind, env=cache) == kind + "\n"
        assert templates(cache) == [template] and identity(template) != before


def test_a_template_is_stale_once_its_init_changes(tmp_path):
    settings = parts_with(tmp_path, initramfs=(LIBEXEC / "initramfs").read_bytes())
    first = output(*WHICH_BOOT, env=settings)
    with open(tmp_path / "parts/initramfs", "ab") as initramfs:
        initramfs.write(bytes(512))
    assert output(*WHICH_BOOT, env=settings) != first
    assert len(templates(settings)) == 1


@pytest.mark.parametrize("flags", [[], ["--cold"]])
@pytest.mark.parametrize("kept", [0, 10, 0.5, 0.9999])
def test_a_truncated_kernel_is_named(tmp_path, flags, kept):
    kernel = (LIBEXEC / "vmlinux").read_bytes()
    size = kept if isinstance(kept, int) else int(kept * len(kernel))
    line = refusal(run(*flags, "true", env=parts_with(tmp_path, vmlinux=kernel[:size])))
    assert "kernel is truncated" in line


def test_a_broken_initramfs_is_a_failure_to_boot(tmp_path):
    line = refusal(run("-m", "64m", "true", env=parts_with(tmp_path, initramfs=b"junk")))
    assert "did not boot: Kernel panic" in line


@pytest.mark.parametrize("kept", [0, 1100, 8 << 20])
def test_a_truncated_image_is_named(tmp_path, kept):
    (tmp_path / "images").mkdir()
    with open(TEST_IMAGES / "default.img", "rb") as whole:
        (tmp_path / "images/cut.img").write_bytes(whole.read(kept))
    line = refusal(run("--image", "cut", "true", env={"MAYFLY_DATA_DIR": tmp_path}))
    assert "cut.img is truncated" in line


def test_a_full_cache_disk_is_named_and_left_empty(cache):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-Urm", "true"]).returncode:
        pytest.skip("a small file system needs a mount namespace, and this host allows none")
    script = """mount -t tmpfs -o size=4m small "$MAYFLY_CACHE_DIR"; "$@"; status=$?
        find "$MAYFLY_CACHE_DIR" -type f -size +0; exit $status"""
    output("true")
    namespace = ["unshare", "-m"] if os.geteuid() == 0 else ["unshare", "-Ucm", "--keep-caps"]
    done = subprocess.run(
        [*namespace, "sh", "-c", script, "sh", MAYFLY, "run", "-m", "64m", "true"],
        env=environment_with(cache),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=PATIENCE,
    )
    line = refusal(done)
    assert "no room" in line and str(cache["MAYFLY_CACHE_DIR"]) in line
