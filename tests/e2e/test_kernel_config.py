"""check-config.sh, which fails a kernel's build if Kconfig has dropped a line of a fragment."""

import subprocess

import pytest
from harness import PATIENCE, ROOT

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
