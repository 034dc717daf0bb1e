"""Imported images, as their guests see them."""

import gzip
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, MIB, mayfly, output
from image_archives import (
    directory,
    docker_archive,
    file,
    hard_link,
    oci_archive,
    opaque,
    symlink,
    tar,
    whiteout,
    zstd,
)
from libmayfly import Sandbox, call

REPORT = file("opt/report", (BUILD / "tests/library/report").read_bytes(), mode=0o755)


def load(name, archive):
    done = mayfly("image", "import", name, "-", input=archive)
    assert done.returncode == 0, done.stderr


def boot(name):
    return Sandbox(image=name, memory_bytes=64 * MIB)


def report(box, **fields):
    user, where, *settings = box.output("/opt/report", **fields).splitlines()
    return user, where, dict(setting.split("=", 1) for setting in settings)


@pytest.fixture(scope="module")
def app(home):
    """Like Alpine, it has BusyBox and no bash."""
    base = tar(
        REPORT,
        file("bin/busybox", Path(shutil.which("busybox")).read_bytes(), mode=0o755),
        *(symlink(f"bin/{name}", "busybox") for name in ("sh", "cat", "id", "stat", "sleep")),
        file("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1234:99::/home/app:/bin/sh\n"),
        file("etc/group", "root:x:0:\napps:x:99:\nextra:x:77:app\n"),
        *(file(f"layers/{name}", "base") for name in ("kept", "changed", "gone", "hidden/old")),
    )
    middle = tar(
        directory("srv/app", uid=1234, gid=99),
        file("srv/app/secret", "mine", mode=0o600, uid=1234, gid=99),
        hard_link("srv/app/twin", "srv/app/secret"),
        file("srv/roots", "not yours", mode=0o600),
        file("layers/changed", "middle"),
        whiteout("layers/gone"),
    )
    top = tar(opaque("layers/hidden"), file("layers/hidden/new", "top"))
    settings = {"Env": ["PATH=/opt:/bin", "A=image", "B=x=y z"], "WorkingDir": "/srv/app"}
    load("app", oci_archive([base, gzip.compress(middle), zstd(top)], User="app", **settings))
    with boot("app") as box:
        yield box


def test_env_workingdir_and_user_are_honoured(app):
    env = {"PATH": "/opt:/bin", "HOME": "/home/app", "A": "image", "B": "x=y z"}
    assert report(app) == ("1234:99", "/srv/app", env)
    assert app.output("id", "-G") == "99 77\n"
    assert output("--image", "app", "-m", "64m", "report").startswith("1234:99\n/srv/app\n")


def test_an_image_of_format_1_opens(home, tmp_path):
    """It is made as docs/images.md says, and not by us. This test must never need changing."""
    (tmp_path / "root/opt").mkdir(parents=True)
    shutil.copy(BUILD / "tests/library/report", tmp_path / "root/opt")
    (tmp_path / "config").write_bytes(b"version=1\0env=A=x=y\nz\0workdir=/opt\0user=12:34\0")
    image = home / "data/images/first.img"
    subprocess.run(["mkfs.erofs", "--quiet", "--all-root", image, tmp_path], check=True)
    with boot("first") as box:
        printed = box.output("/opt/report")
    assert printed.startswith("12:34\n/opt\n") and "\nA=x=y\nz\n" in printed
    assert b"first" in mayfly("image", "ls").stdout


def test_a_command_overrides_them(app):
    user, where, env = report(app, user="root", directory="below", env=["A=command"])
    assert (user, where, env["A"], env["HOME"]) == ("0:0", "/srv/app/below", "command", "/root")


def test_layers_and_whiteouts_are_applied(app):
    assert app.list("/layers").keys() == {"kept", "changed", "hidden"}
    assert app.list("/layers/hidden").keys() == {"new"}
    assert [app.read(f"/layers/{name}") for name in ("kept", "changed")] == [b"base", b"middle"]


def test_owners_modes_and_hard_links_hold(app):
    secret = app.stat("secret")
    assert (secret.uid, secret.gid, stat.S_IMODE(secret.mode)) == (1234, 99, 0o600)
    first, second = app.output("stat", "-c", "%h %i", "secret", "twin").splitlines()
    assert first == second and first.startswith("2 ")
    assert app.sh("cat secret >copy; cat copy") == "mine"
    assert b"Permission denied" in app.run("cat", "/srv/roots").err


def test_busyboxs_shell_will_do_for_a_session(app):
    assert app.shell("kept=yes; echo 'open").exit_code == 2
    app.shell("kept=yes; nap() { sleep 1000; }")
    assert app.shell("while :; do nap; done", timeout_ms=300).status == "timeout"
    assert app.shell("echo $kept $PWD $A").out == b"yes /srv/app image\n"


def test_an_image_with_no_shell_or_libc_works(keep, tmp_path):
    load("bare", docker_archive([tar(REPORT)], User="7:8", WorkingDir="/not/there"))
    box = keep(boot("bare"))
    assert report(box)[:2] == ("7:8", "/not/there")
    box.copy_out("/opt/report", tmp_path)
    box.copy_in(tmp_path / "report", "/tmp")
    assert keep(box.fork()[0]).output("/tmp/report", terminal=True).startswith("7:8\r\n")
    result = box.shell("true")
    assert (result.exit_code, result.message) == (127, "sh: not found in the sandbox")


def test_an_image_may_have_odd_things_where_the_guest_needs_directories(keep):
    odd = [file("proc"), symlink("dev", "/nowhere"), symlink("etc/hosts", "/opt/report")]
    load("odd", tar(REPORT, *odd, symlink("etc/resolv.conf", "../run/missing")))
    box = keep(boot("odd"))
    assert report(box)[:2] == ("0:0", "/")
    assert b"localhost" in box.read("/etc/hosts") and "null" in box.list("/dev")


def test_sandboxes_and_snapshots_outlive_their_image(keep):
    load("fleeting", tar(REPORT, file("version", "first"), file("unread", "first too")))
    old = keep(boot("fleeting"))
    old.save("before")
    load("fleeting", tar(file("version", "second")))
    assert keep(boot("fleeting")).read("/version") == b"second"
    assert mayfly("image", "rm", "fleeting").returncode == 0

    assert keep(Sandbox(snapshot="before")).read("/version") == b"first"
    call("forget", "before")
    old.save("after")
    for box in (old, keep(old.fork()[0]), keep(Sandbox(snapshot="after"))):
        assert box.read("/unread") == b"first too"
