"""`mayfly image build`, around a stand-in for mmdebstrap, and the images that the real one made."""

import os
import platform
import re
import shutil
import struct
from pathlib import Path

import pytest
from image_archives import file, tar
from image_store import Image, Store, output_of

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TEST_IMAGES = CACHE / "mayfly-build/test-data/images"


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    (tmp_path / "debian.tar").write_bytes(
        tar(
            file("etc/hostname", "the host's"),
            file("etc/resolv.conf", "the host's"),
            file("etc/apt/apt.conf.d/99mmdebstrap", "the host's"),
        )
    )
    script = 'echo "$@" >>~/calls; cat >~/settings; echo "I: extracting archives..." >&2\n'
    store.replace_program("mmdebstrap", script + "sleep ${DELAY:-0}; cat ~/debian.tar")
    return store


def calls(store):
    return (store.home / "calls").read_text().splitlines()


def test_a_build_shows_progress_and_keeps_no_trace_of_the_host(store):
    status, stdout, stderr = store.run("build", "a", "--packages", "gcc, Make", "--packages=g++")
    assert (status, stdout) == (0, "")
    assert "extracting archives\n" in stderr and "the image a is ready" in stderr
    assert "--include gcc,make,g++ " in calls(store)[0]
    assert "the host's" not in store.image("a").contents().values()
    assert store.image("a").config() == ["version=1", "env=LANG=C.UTF-8"]


def test_progress_counts_from_one_start(store):
    store.environment["DELAY"] = "1"
    _, _, stderr = store.run("build", "a")
    seconds = [int(number) for number in re.findall(r"\[ *(\d+) s\]", stderr)]
    assert len(seconds) > 2 and seconds == sorted(seconds)


def test_many_at_once_build_a_missing_image_once(store):
    store.environment["DELAY"] = "0.5"
    processes = [store.start("build", "--if-missing", "default") for _ in range(12)]
    for process in processes:
        _, stderr = process.communicate()
        assert process.returncode == 0, stderr
    assert store.run("build", "--if-missing", "default") == (0, "", "")
    assert (len(calls(store)), store.files()) == (1, ["default.img"])


def test_a_failure_names_its_first_cause(store):
    script = "echo 'E: Unable to locate package nope' >&2; echo 'E: apt-get failed' >&2; exit 1"
    store.replace_program("mmdebstrap", script)
    assert store.refuse("build", "a").endswith("Unable to locate package nope")


def build_from(store, uri, settings=""):
    """Builds on a machine whose apt has one source. Nothing is fetched from it."""
    system = platform.freedesktop_os_release()
    if system["ID"] != "debian" or not shutil.which("apt-get"):
        pytest.skip("only Debian has apt sources of its own to build from")
    home = store.home
    (home / "sources.list").write_text(f"deb {uri} {system['VERSION_CODENAME']} main\n")
    (home / "apt.conf").write_text(f'Dir::Etc "{home}"; Dir::Cache "{home}"; {settings}\n')
    store.environment["APT_CONFIG"] = str(home / "apt.conf")
    status, _, stderr = store.run("build", "a")
    assert status == 0, stderr
    return stderr, store.image("a").contents()["etc/apt/sources.list"]


def test_the_machine_s_mirror_is_used_by_the_build_and_the_guest(store):
    _, guest_sources = build_from(store, "http://mirror.invalid/debian")
    assert "deb http://mirror.invalid/debian/ " in calls(store)[0]
    assert guest_sources.startswith("deb http://mirror.invalid/debian/ ")


def test_a_mirror_on_loopback_is_no_use_to_a_guest(store):
    _, guest_sources = build_from(store, "http://127.0.0.1:3142/debian")
    assert "deb http://127.0.0.1:3142/debian/ " in calls(store)[0]
    assert guest_sources.startswith("deb http") and "127.0.0.1" not in guest_sources


def test_passwords_reach_only_the_build(store):
    proxy = 'Acquire::http::Proxy "http://me:hunter2@127.0.0.1:1";'
    stderr, _ = build_from(store, "http://me:swordfish@mirror.invalid/debian", proxy)
    assert "hunter2" in (store.home / "settings").read_text()
    assert "hunter2" not in calls(store)[0]
    for password in ["hunter2", "swordfish"]:
        assert password not in stderr
        assert password.encode() not in store.image("a").path.read_bytes()


def built_image(name, scratch):
    if not (TEST_IMAGES / f"{name}.img").exists():
        pytest.skip(f"the image {name} is not built; run `make test-images`")
    return Image(TEST_IMAGES / f"{name}.img", scratch)


@pytest.mark.parametrize(
    "name, programs",
    [
        ("default", "python3 bash ls ps curl git apt-get ../sbin/adduser"),
        ("dev", "python3 gcc make node pip3"),
    ],
)
def test_the_real_images_have_their_programs(tmp_path, name, programs):
    image = built_image(name, tmp_path)
    for program in programs.split():
        assert image.stat(f"usr/bin/{program}").permissions & 0o111
    assert image.stat("etc/ssl/certs/ca-certificates.crt").kind == "regular file"


def test_the_default_image_s_python_is_compiled(tmp_path):
    """A stale .pyc file would be compiled again in every sandbox."""
    image, top = built_image("default", tmp_path), tmp_path / "top"
    output_of("fakeroot", "fsck.erofs", f"--extract={top}", image.path)
    (library,) = (top / "root/usr/lib").glob("python3.*")
    sources = [path for path in library.rglob("*.py") if not path.is_symlink()]
    assert len(sources) > 400
    for source in sources:
        (compiled,) = source.parent.glob(f"__pycache__/{source.stem}.cpython-*.pyc")
        expected = (0, int(source.stat().st_mtime), source.stat().st_size)
        assert struct.unpack_from("<4xIII", compiled.read_bytes()) == expected, source
    shutil.rmtree(top)
