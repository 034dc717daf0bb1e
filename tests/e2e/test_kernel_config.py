"""check-config.sh, which fails a kernel's build if Kconfig has dropped a line of a fragment."""

import subprocess

import pytest
from harness import PATIENCE, ROOT, environment_with

CONFIG = """\
CONFIG_SMP=y
CONFIG_NR_CPUS=64
CONFIG_EXT4_FS=m
CONFIG_PCI_MSI=y
CONFIG_LOCALVERSION="-mayfly"
# CONFIG_SWAP is not set
"""


def check(directory, *fragments):
    """The exit status, and the lines that were said to be dropped."""
    paths = [directory / f"file {number}" for number in range(1 + len(fragments))]
    for path, text in zip(paths, [CONFIG, *fragments], strict=True):
        path.write_text(text)
    command = [ROOT / "kernel-config/check-config.sh", *paths]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    return done.returncode, [line.partition("dropped: ")[2] for line in done.stderr.splitlines()]


def test_what_was_kept_passes_and_so_does_an_option_that_is_absent_and_unwanted(tmp_path):
    fragment = '# A comment\n\nCONFIG_SMP=y\r\nCONFIG_LOCALVERSION="-mayfly"\n'
    unwanted = "# CONFIG_SWAP is not set\n# CONFIG_PCI is not set\n"
    assert check(tmp_path, fragment, unwanted) == (0, [])


@pytest.mark.parametrize(
    "line",
    [
        "CONFIG_ACPI=y",
        "CONFIG_SWAP=y",
        "CONFIG_NR_CPUS=6",
        "CONFIG_EXT4_FS=y",
        'CONFIG_LOCALVERSION=".mayfly"',
        "# CONFIG_SMP is not set",
        "# CONFIG_EXT4_FS is not set",
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", ""])
def test_each_line_that_was_dropped_is_named(tmp_path, line, ending):
    assert check(tmp_path, line + ending, line + ending) == (1, [line, line])


def test_a_fragment_that_is_missing_is_a_failure(tmp_path):
    (tmp_path / "config").write_text(CONFIG)
    command = [ROOT / "kernel-config/check-config.sh", tmp_path / "config", tmp_path / "missing"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode != 0 and "missing" in done.stderr


def build_kernel(directory, dropped):
    """From a stand-in for Linux's source, whose Kconfig keeps every line but one."""
    merge = directory / "linux/scripts/kconfig/merge_config.sh"
    merge.parent.mkdir(parents=True)
    merge.write_text('#!/bin/sh\nconfig=$4; shift 4; cat "$@" >"$config"\n')
    merge.chmod(0o755)
    (directory / "linux/Makefile").write_text(
        "tinyconfig: ; mkdir $(O)\n"
        f"olddefconfig: ; sed -i /^{dropped}/d $(O)/.config\n"
        "Image: ; install -D /dev/null $(O)/arch/arm64/boot/Image\n"
    )
    command = [ROOT / "kernel-config/build-kernel.sh", "aarch64", directory / "vmlinux"]
    env = environment_with({"KERNEL_SRC": directory / "linux", "XDG_CACHE_HOME": directory})
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)


def test_a_build_that_drops_nothing_gives_a_kernel_and_keeps_it(tmp_path):
    done = build_kernel(tmp_path, "CONFIG_NEVER_ASKED_FOR=y")
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.rglob("vmlinux*"))) == 2


@pytest.mark.parametrize("line", ["CONFIG_VIRTIO_BLK=y", "CONFIG_ARM64_4K_PAGES=y"])
def test_a_build_that_drops_a_line_of_either_fragment_fails_and_leaves_no_kernel(tmp_path, line):
    done = build_kernel(tmp_path, line)
    assert done.returncode != 0 and f"dropped: {line}" in done.stderr
    assert not list(tmp_path.rglob("vmlinux*"))
