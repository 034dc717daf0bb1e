"""The benchmark runs and reports. What it finds is not for a test to judge."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

from harness import PATIENCE, ROOT, TEST_IMAGES

BENCH = ROOT / "tools/bench"


def test_the_figures_follow_from_the_samples(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    from report import table
    from rows import figures, percentile

    samples = {"run_ms": [1, 2, 9], "qemu_boot_ms": [60], "idle_mib": [3]}
    samples |= {"vsock_in_mib_s": [8], "qemu_vsock_in_mib_s": [2]}
    samples |= {"vsock_out_mib_s": [1], "qemu_vsock_out_mib_s": [2]}
    found = {key: value for key, value in figures(samples).items() if value is not None}
    assert found == {"run_vs_qemu_boot": 30, "idle_mib": 3, "vsock_vs_qemu": 0.5}
    assert [percentile(list(range(200, 0, -1)), share) for share in (0.5, 0.99)] == [100, 198]
    rows = table(samples, dict.fromkeys(samples, "paper")).splitlines()
    assert "| `run_vs_qemu_boot` | 30 | at least 25 | yes |" in rows
    assert "| `idle_mib` | 3 | at most 1.5 | no |" in rows


def test_a_short_run_writes_its_three_files(tmp_path):
    options = ["--only", "start", "fork", "--rounds", "2", "--output", tmp_path]
    done = subprocess.run(
        [sys.executable, "-B", BENCH / "bench.py", *options],
        env=os.environ | {"MAYFLY_DATA_DIR": str(TEST_IMAGES.parent)},
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
    )
    assert done.returncode == 0, done.stderr
    found = json.loads((tmp_path / "bench.json").read_text())
    assert found["start_vs_floor"] > 0 and found["fork_4g_vs_512m"] > 0
    assert found["idle_mib"] is None and found["series"]["pooled_ms"]["n"] == 2
    assert (tmp_path / "bench.md").read_text() == done.stdout
    assert "fork_4g_vs_512m" in "".join(
        ElementTree.parse(tmp_path / "bench.svg").getroot().itertext()
    )
