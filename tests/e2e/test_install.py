"""A clone is built, packaged, installed and deleted. Then a user with no privilege uses each."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import CACHE_HOME, LIBEXEC, PATIENCE, ROOT, TEST_IMAGES, environment_with, mayfly

MANUAL = (ROOT / "docs/install.md").read_text()
MAKE_DEB, MAKE_INSTALL, MAIN_JOB = re.findall(r"```sh\n(.*?)```", MANUAL, re.S)
NOBODY = 65534
PREFIXES = {"package": "unpacked/usr", "clone": "builder/.local"}
each_prefix = pytest.mark.parametrize("prefix", PREFIXES.values(), ids=PREFIXES)


def tool(*command, timeout=PATIENCE, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(tree):
    return {str(path.relative_to(tree)) for path in tree.rglob("*") if not path.is_dir()}


def clone_this_checkout(place):
    """By way of a new repository, so that work which is not yet committed is what is tested."""
    origin = place / "origin"
    shutil.copytree(ROOT, origin, symlinks=True, ignore=shutil.ignore_patterns("build", ".git"))
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]:
        tool(*git, *step)
    tool("git", "clone", origin.as_uri(), place / "clone")
    shutil.rmtree(origin)
    return place / "clone"


@pytest.fixture(scope="module")
def place():
    """Not pytest's directory, which other users cannot enter."""
    with tempfile.TemporaryDirectory(prefix="mayfly-install-") as name:
        place = Path(name)
        place.chmod(0o755)
        clone = clone_this_checkout(place)
        changes = {"HOME": place / "builder", "XDG_CACHE_HOME": CACHE_HOME, "MAKEFLAGS": None}
        script = f"""umask 077\n{MAKE_DEB}{MAKE_INSTALL}
            make install DESTDIR='../staged here' PREFIX=/opt/m
            make install DESTDIR=../emptied; touch ../emptied/usr/local/lib/other
            make uninstall DESTDIR=../emptied; mv build/mayfly_*.deb ../mayfly.deb"""
        tool("sh", "-ec", script, cwd=clone, env=environment_with(changes), timeout=4 * PATIENCE)
        shutil.rmtree(clone)
        tool("dpkg-deb", "--extract", place / "mayfly.deb", place / "unpacked")
        yield place


def make_home(place):
    """Returns it, with the default image, and the words that run a command as its owner."""
    home = Path(tempfile.mkdtemp(dir=place))
    images = home / ".local/share/mayfly/images"
    images.mkdir(parents=True)
    shutil.copy(TEST_IMAGES / "default.img", images)
    if os.geteuid() != 0:
        return home, []
    tool("chown", "-R", f"{NOBODY}:{NOBODY}", home)
    kvm_group = os.stat("/dev/kvm").st_gid if os.path.exists("/dev/kvm") else 0
    groups = f"--groups={kvm_group}" if kvm_group else "--clear-groups"
    return home, ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", groups, "--no-new-privs"]


@each_prefix
def test_an_unprivileged_user_runs_the_main_job_and_the_library(place, prefix):
    prefix = place / prefix
    home, as_user = make_home(place)
    env = {
        "HOME": home,
        "PATH": f"{prefix}/bin:/usr/bin:/bin",
        "PKG_CONFIG_PATH": prefix / "lib/pkgconfig",
        "LD_LIBRARY_PATH": prefix / "lib",
        "MAYFLY_RUNTIME_DIR": home / "run",
        "MAYFLY_EMUHOST_TIMEOUT": str(PATIENCE),
    }

    def shell(script):
        return tool(*as_user, "sh", "-ec", script, cwd=home, env=env, timeout=2 * PATIENCE)

    try:
        assert shell("id -u") != "0\n"
        assert shell(MAIN_JOB) == "42\n"
        shell(f"cc {prefix}/share/doc/mayfly/example.c $(pkg-config --cflags --libs mayfly)")
        assert "copy 42" in shell("MAYFLY_ACCEL=auto ./a.out")
    finally:
        shell(f"[ ! -d run ] || {prefix}/lib/mayfly/mayfly-emuhost --stop run")


def test_every_way_delivers_the_same_files_and_uninstall_takes_only_those(place):
    files = files_in(place / PREFIXES["package"])
    assert files == files_in(place / PREFIXES["clone"]) == files_in(place / "staged here/opt/m")
    promised = re.findall(r"`(\w+/[^`]*)`", "".join(re.findall(r"^\| `[^|]*", MANUAL, re.M)))
    promised += [f"lib/mayfly/{part.name}" for part in LIBEXEC.iterdir()]
    promised += [f"lib/systemd/system/{unit.name}" for unit in ROOT.glob("tools/*/*.service")]
    assert [path for path in promised if not any(file.startswith(path) for file in files)] == []
    assert files_in(place / "emptied") == {"usr/local/lib/other"}


def test_the_package_is_roots_and_names_what_it_needs(place):
    listing = tool("dpkg-deb", "--contents", place / "mayfly.deb").splitlines()
    modes = {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"}
    assert {tuple(line.split()[:2]) for line in listing} == {(mode, "root/root") for mode in modes}
    fields = tool("dpkg-deb", "--field", place / "mayfly.deb", "Depends", "Recommends")
    names = set(re.findall(r"(?:: |, )([^ ,\n]+)", fields))
    assert {"libc6", "libjansson4", "erofs-utils"} <= names
    assert ("qemu-system-x86" in names) == (LIBEXEC / "mayfly-emuhost").exists()
    tool("dpkg-query", "--show", *names)


def first_words(pattern, *command):
    return re.findall(pattern, mayfly(*command, "--help").stdout.decode(), re.M)


def commands_and_flags():
    commands = first_words(r"^  ([a-z]+) ")
    assert {"run", "image", "mcp", "firecracker"} <= set(commands)
    return {name: first_words(r"^ +(?:-., )?(--[a-z-]+)", name) for name in commands}


def test_the_man_page_has_every_command_and_flag(place):
    page = place / PREFIXES["package"] / "share/man/man1/mayfly.1"
    env = environment_with({"MANWIDTH": 200, "LC_ALL": "C"})
    done = subprocess.run(
        ["man", "--warnings", "-l", page], capture_output=True, text=True, env=env
    )
    assert (done.returncode, done.stderr) == (0, "")
    parts = re.split(r"^ {3}mayfly ([a-z]+)$", done.stdout, flags=re.M)[1:]
    flags = [re.findall(r"^ {7}(?:-., )?(--[a-z-]+)", text, re.M) for text in parts[1::2]]
    assert dict(zip(parts[::2], flags, strict=True)) == commands_and_flags()


def test_completion_offers_commands_and_flags(place):
    prefix = place / PREFIXES["package"]
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        $(complete -p mayfly | grep -o '_[a-z]*') "$1" "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[@]}" """

    def offered(*words):
        file = prefix / "share/bash-completion/completions/mayfly"
        return tool("bash", "-c", script, file, prefix / "bin/mayfly", *words).split()

    expected = commands_and_flags()
    assert offered("") == ["--help", "--version", *expected]
    for command, flags in expected.items():
        assert offered(command, "-") == ["--help", *flags]
    assert offered("run", "--cpu") == ["--cpus", "--cpu-time"]
    assert offered("run", "--accel", "e") == ["emulated"]
    assert offered("create", "--tier", "g") == ["gvisor"]
    assert offered("mcp", "--risk", "") == ["low", "high"]
    assert offered("image", "p") == ["pull"]
    assert offered("run", "--", "ls", "-") == []
