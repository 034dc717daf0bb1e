"""A probe of the container runtimes that are installed: /bin/true in our default image.

usage: containers.py COUNT
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNTIMES = {"runc": ["runc"], "gvisor": ["runsc", "--network=none"]}

SPECIFICATION = {
    "ociVersion": "1.0.2",
    "process": {"args": ["/bin/true"], "cwd": "/", "user": {"uid": 0, "gid": 0}},
    "root": {"path": "image/root", "readonly": True},
    "mounts": [
        {"destination": "/proc", "type": "proc", "source": "proc"},
        {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
    ],
    "linux": {"namespaces": [{"type": kind} for kind in ("pid", "network", "ipc", "uts", "mount")]},
}


def milliseconds_to_run(runtime: list[str], bundle: str) -> float:
    began = time.monotonic()
    argv = [*runtime, f"--root={bundle}/state", "run", f"mayfly-bench-{os.getpid()}"]
    subprocess.run(argv, cwd=bundle, stdin=subprocess.DEVNULL, check=True, timeout=300)
    return 1000 * (time.monotonic() - began)


def main(count: int) -> None:
    """The runtimes need root. The first run of each is not counted."""
    installed = {name: argv for name, argv in RUNTIMES.items() if shutil.which(argv[0])}
    if not installed or os.geteuid() != 0:
        return
    image = Path(os.environ["MAYFLY_DATA_DIR"], "images/default.img")
    with tempfile.TemporaryDirectory() as bundle:
        subprocess.run(["fsck.erofs", f"--extract={bundle}/image", str(image)], check=True)
        Path(bundle, "config.json").write_text(json.dumps(SPECIFICATION))
        for name, runtime in installed.items():
            for took in [milliseconds_to_run(runtime, bundle) for _ in range(count + 1)][1:]:
                print(f"{name}_ms {took:.3f}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
