"""Runs on the emulated host for test_host_cgroup.py, and prints what it saw there as JSON."""

import json
import os
import subprocess
from pathlib import Path

import stage
from stage import MAYFLY, USER, finish, monitor_of, run, sandbox, wait_until

TOP = Path("/sys/fs/cgroup")
TRUE = [MAYFLY, "run", "--timeout", "0", "true"]
READINGS = ["cpu.max", "memory.max", "pids.max", "cgroup.procs", "cpu.stat"]


def make(name, owner=0):
    cgroup = TOP / name
    cgroup.mkdir()
    for path in cgroup, cgroup / "cgroup.procs", cgroup / "cgroup.subtree_control":
        os.chown(path, owner, owner)
    return cgroup


def children(parent):
    return sorted(child.name for child in parent.glob("mayfly-*"))


def cgroup_of(process):
    return TOP / (process / "cgroup").read_text().strip().removeprefix("0::/")


def is_empty(cgroup):
    return "populated 0" in (cgroup / "cgroup.events").read_text()


def exceed_limits(cgroup):
    """Other processes put in the monitor's cgroup do what its filter would not let it."""
    hog = ["dd", "if=/dev/zero", "of=/dev/null", "bs=900M", "count=1"]
    crowd = ["sh", "-c", "true | true | true | true | true | true"]
    return {
        "hog": run(*hog, cgroup=cgroup),
        "crowd": run(*crowd, cgroup=cgroup),
        "crowd outside": run(*crowd),
        "memory.events": (cgroup / "memory.events").read_text(),
    }


def watch_named(parent):
    """The first sandbox builds its template, so its owner has had two monitors."""
    with sandbox(MAYFLY_CGROUP=parent) as owner:
        monitor = monitor_of(owner)
        cgroup = cgroup_of(monitor)
        wait_until(lambda: children(parent) == [cgroup.name])
        seen = {name: (cgroup / name).read_text() for name in READINGS}
        seen |= {"monitor": monitor.name, "owner": owner.pid, "path": str(cgroup)}
        seen["after a template's build"] = children(parent)
        seen |= exceed_limits(cgroup)
        seen["doctor"] = run(MAYFLY, "doctor", "--json", MAYFLY_CGROUP=parent)
        owner.kill()
    wait_until(lambda: is_empty(parent))
    seen["after a kill"] = children(parent)
    with sandbox(MAYFLY_CGROUP=parent) as owner:
        seen["during the next"] = children(parent)
        seen["the next"] = cgroup_of(monitor_of(owner)).name
        return seen | {"ending": finish(owner)}


def watch_taken_name(parent):
    """The name that mayfly will try first belongs to a process in, say, another container."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        script = (
            'mkdir $0/mayfly-$$-0 && echo $1 >$0/mayfly-$$-0/cgroup.procs && shift && exec "$@"'
        )
        done = run("sh", "-c", script, parent, str(other.pid), *TRUE, MAYFLY_CGROUP=parent)
        return done | {"limit": (cgroup_of(Path(f"/proc/{other.pid}")) / "pids.max").read_text()}


def watch_delegated(name, marked):
    """As systemd lays out a unit with Delegate=yes and DelegateSubgroup=."""
    unit = make(name, USER)
    if marked:
        os.setxattr(unit, "user.delegate", b"1")
    own = make(f"{name}/main", USER)
    with sandbox(user=USER, cgroup=own) as owner:
        found = str(cgroup_of(monitor_of(owner)))
    return {"path": found, "doctor": run(MAYFLY, "doctor", "--json", user=USER, cgroup=own)}


def watch_refusals():
    make("bare")
    busy = make("busy")
    return {
        "missing": run(*TRUE, MAYFLY_CGROUP=TOP / "missing"),
        "no cgroup": run(*TRUE, MAYFLY_CGROUP="/tmp"),
        "no controllers": run(*TRUE, MAYFLY_CGROUP=make("bare/child")),
        "has processes": run(*TRUE, MAYFLY_CGROUP=busy, cgroup=busy),
        "root's": run(*TRUE, MAYFLY_CGROUP=make("roots"), user=USER),
        "from outside": run(*TRUE, MAYFLY_CGROUP=make("outside", USER), user=USER),
    }


stage.prepare()
seen = {"named": watch_named(make("named")), "taken": watch_taken_name(make("taken"))}
stage.share_templates()
seen["delegated"] = watch_delegated("delegated", marked=True)
seen["undelegated"] = watch_delegated("undelegated", marked=False)
seen["refusals"] = watch_refusals()
seen["left by refusals"] = children(TOP / "outside")
print(json.dumps(seen))
