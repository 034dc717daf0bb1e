"""Runs on the emulated host for test_confinement.py, and prints what it saw there as JSON."""

import json
import os
import signal
from pathlib import Path

import stage
from stage import BUILD, MAYFLY, ROOT, USER, WITHOUT, finish, monitor_of, run, sandbox, wait_until

PROBE = BUILD / "tests/confinement/probe"


def fields(path):
    pairs = (line.partition(":") for line in path.read_text().splitlines())
    return {name: value.strip() for name, _, value in pairs}


def links(directory):
    return {link.name: os.readlink(link) for link in directory.iterdir()}


def stop_and_continue(monitor):
    os.kill(int(monitor.name), signal.SIGSTOP)
    wait_until(lambda: fields(monitor / "status")["State"].startswith("T"))
    os.kill(int(monitor.name), signal.SIGCONT)


def watch(user):
    with sandbox("--cpus", "2", "--memory", "64m", "--disk", "16m", user=user) as owner:
        monitor = monitor_of(owner)
        seen = {
            name: (monitor / name).read_text() for name in ["maps", "limits", "mounts", "environ"]
        }
        seen |= {
            "threads": [fields(thread / "status") for thread in (monitor / "task").iterdir()],
            "root": os.listdir(monitor / "root"),
            "cwd": os.listdir(monitor / "cwd"),
            "namespaces": links(monitor / "ns"),
            "host's namespaces": links(Path("/proc/self/ns")),
            "descriptors": [
                (int(fd), target, int(fields(monitor / "fdinfo" / fd)["flags"], 8))
                for fd, target in links(monitor / "fd").items()
            ],
            "reading the monitor": run("cat", monitor / "maps", user=USER),
            "reading its owner": run("cat", f"/proc/{owner.pid}/maps", user=USER),
        }
        stop_and_continue(monitor)
        owner.stdin.write("still here")
        return seen | {"after a stop": finish(owner)}


def try_walls(user):
    def probe(walls, *without):
        return run(WITHOUT, *without, "--", PROBE, "acts", walls, str(user))["stdout"]

    tried = {
        "none": probe("none"),
        "jail": probe("jail"),
        "no Landlock": probe("jail", "landlock_create_ruleset"),
    }
    limit = Path("/proc/sys/user/max_user_namespaces")
    before = limit.read_text()
    limit.write_text("0")
    tried["no user namespaces"] = probe("jail")
    limit.write_text(before)
    return tried


def lacking(*calls):
    return run(WITHOUT, *calls, "--", MAYFLY, "doctor", "--json")


def with_descriptors(limit):
    powerless = ["setpriv", "--bounding-set=-sys_resource"]
    return run(*powerless, "prlimit", f"--nofile={limit}", MAYFLY, "run", "--timeout", "0", "true")


stage.prepare()
seen = {"root": watch(ROOT)}
stage.share_templates()
seen["user"] = watch(USER)
seen["doctor"] = {
    call: lacking(call)
    for call in [
        "acct",
        "unshare",
        "mount",
        "pivot_root",
        "umount2",
        "landlock_restrict_self",
        "seccomp",
    ]
}
seen["no seccomp"] = run(WITHOUT, "seccomp", "--", MAYFLY, "run", "echo", "ran")
seen["low soft limit"] = with_descriptors("64:1024")
seen["low hard limit"] = with_descriptors("64:64")
seen["probe"] = {"root": try_walls(ROOT), "user": try_walls(USER)}
print(json.dumps(seen))
