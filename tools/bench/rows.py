"""What the report says, and how each figure follows from the probes' samples."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from statistics import median

Samples = dict[str, list[float]]
Formula = Callable[[Samples], float]


def percentile(values: list[float], share: float) -> float:
    """By nearest rank, so with under a hundred samples the 99th is the largest."""
    return sorted(values)[ceil(share * len(values)) - 1]


def middle(series: str) -> Formula:
    return lambda samples: median(samples[series])


def ratio(above: str, below: str) -> Formula:
    return lambda samples: median(samples[above]) / median(samples[below])


def worse_way(ours: str, theirs: str) -> Formula:
    ways = [ratio(f"{ours}_{way}_mib_s", f"{theirs}_{way}_mib_s") for way in ("in", "out")]
    return lambda samples: min(way(samples) for way in ways)


@dataclass(frozen=True)
class Row:
    key: str
    formula: Formula
    at_most: float | None = None
    at_least: float | None = None

    @property
    def target(self) -> str:
        if self.at_most:
            return f"at most {self.at_most:g}"
        return f"at least {self.at_least:g}" if self.at_least else ""

    def margin(self, value: float) -> float | None:
        """1 or more if the target is met."""
        if self.at_most:
            return self.at_most / max(value, 1e-9)
        return value / self.at_least if self.at_least else None


COUNTS = ["vm_exits", "host_syscalls", "page_faults", "pages_dirtied", "vsock_round_trips"]
BY_TIER = [
    f"{tier}_{figure}"
    for tier in ("microvm", "emulated_microvm", "gvisor", "container", "wasm")
    for figure in ("start_ms", "mib", "files_ms")
]

ROWS = [
    Row("start_vs_floor", ratio("start_ms", "floor_ms"), at_most=2.5),
    Row("pooled_vs_floor", ratio("pooled_ms", "floor_ms"), at_most=0.3),
    Row("run_vs_cold", ratio("cold_ms", "run_ms"), at_least=10),
    Row("run_vs_qemu_boot", ratio("qemu_boot_ms", "run_ms"), at_least=25),
    Row("run_vs_qemu_restore", ratio("qemu_restore_ms", "run_ms"), at_least=5),
    Row("cold_vs_qemu_boot", ratio("qemu_boot_ms", "cold_ms"), at_least=1.5),
    Row("run_vs_firecracker_boot", ratio("firecracker_boot_ms", "run_ms")),
    Row("run_vs_runc", ratio("runc_ms", "microvm_start_ms")),
    Row("run_vs_gvisor", ratio("runsc_ms", "microvm_start_ms")),
    Row("warm_python_speedup", ratio("new_python_ms", "warm_python_ms"), at_least=10),
    Row("monitor_kib", middle("monitor_kib"), at_most=1024),
    Row("idle_mib", middle("idle_mib"), at_most=1.5),
    Row("idle_wakeups_per_s", middle("idle_wakeups_per_s"), at_most=1),
    Row("block_vs_qemu", ratio("block_mib_s", "qemu_block_mib_s"), at_least=1),
    Row("vsock_vs_qemu", worse_way("vsock", "qemu_vsock"), at_least=1),
    Row("network_vs_vsock", worse_way("network", "plain"), at_least=0.5),
    Row("network_setup_vs_vsock", ratio("network_setup_ms", "plain_setup_ms")),
    Row("scale_1000_vs_10", ratio("among_many_yardsticks", "among_few_yardsticks"), at_most=1.2),
    Row("fork_4g_vs_512m", ratio("fork_4096m_ms", "fork_512m_ms"), at_most=1.5),
    Row("gvisor_vs_runsc", ratio("gvisor_start_ms", "runsc_ms"), at_most=1.2),
    Row("container_vs_runc", ratio("container_start_ms", "runc_ms"), at_most=1.2),
    *(Row(key, middle(key)) for key in COUNTS + BY_TIER),
]


def figures(samples: Samples) -> dict[str, float | None]:
    """A figure is None if its probe was not run, or its peer is not installed."""

    def figure(row: Row) -> float | None:
        try:
            return round(row.formula(samples), 3)
        except KeyError:
            return None

    return {row.key: figure(row) for row in ROWS}
