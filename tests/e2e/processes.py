"""Looks at the host's processes, any of which may end while it is being looked at."""

import subprocess
from pathlib import Path

from harness import PATIENCE


def children(parent, name=".*"):
    """/proc's own lists of children may skip one while another is ending."""
    command = ["pgrep", "--parent", str(parent), "--exact", name]
    listing = subprocess.run(command, capture_output=True, timeout=PATIENCE)
    return [int(pid) for pid in listing.stdout.split()]


def descendants(parent):
    """Each comes before its own children."""
    return [pid for child in children(parent) for pid in (child, *descendants(child))]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
