"""Files and trees, in and out of a sandbox, and the scratch disk."""

import errno
import os
import random
import stat
from pathlib import Path

import pytest
from harness import MIB, output, refusal, run, wait_until
from libmayfly import APPEND, WRITE, EntryFunction, Sandbox, call, failure

ODD_NAMES = ["a b", "-rf", "new\nline", "$(x)'\"\\*", "é😀", "\udcff\udcfe", "...", " ", "x" * 255]
NOISE = random.Random(0).randbytes(3 * MIB + 1)


@pytest.fixture
def there(box, tmp_path):
    """A directory in the guest for this test alone."""
    box.write(f"/{tmp_path.name}/made", b"")
    box.remove(f"/{tmp_path.name}/made")
    return "/" + tmp_path.name


def describe(root):
    """All that a copy should keep."""
    found = {}
    for path in [root, *root.rglob("*")]:
        status = path.lstat()
        link, file = stat.S_ISLNK(status.st_mode), stat.S_ISREG(status.st_mode)
        contents = os.readlink(path) if link else path.read_bytes() if file else None
        found[str(path.relative_to(root))] = (oct(status.st_mode), status.st_mtime_ns, contents)
    return found


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "tree"
    (root / "deep/er/empty").mkdir(parents=True)
    for name in ODD_NAMES:
        (root / name).write_bytes(os.fsencode(name))
    for name, data, mode in [("noise", NOISE, 0o600), ("none", b"", 0o444), ("run", b"", 0o751)]:
        (root / "deep" / name).write_bytes(data)
        (root / "deep" / name).chmod(mode)
    for name, target in [("near", "deep/run"), ("far", "/etc/passwd"), ("loop", "loop")]:
        (root / name).symlink_to(target)
    os.utime(root / "deep/none", ns=(0, -1_500_000_001))
    (root / "deep/er").chmod(0o550)
    return root


# --- Streams ---


def test_a_file_is_streamed_in_pieces_of_any_size(box, there):
    pieces = random.Random(1)
    with box.open(f"{there}/new/parents/file", WRITE) as file:
        done = 0
        while done < len(NOISE):
            size = pieces.choice([0, 1, 1000, 65536, 65537, 500_000])
            file.write(NOISE[done : done + size])
            done += size
    assert box.run("cmp", "-", f"{there}/new/parents/file", input=NOISE).exit_code == 0
    with box.open(f"{there}/new/parents/file") as file:
        assert b"".join(iter(lambda: file.read(pieces.choice([1, 999, MIB])), b"")) == NOISE
        assert file.read() == b""


def test_writing_truncates_and_appending_adds(box, there):
    path = f"{there}/file"
    box.write(path, b"a long first version", APPEND, permissions=0o750)
    box.write(path, b"second", permissions=0o600)
    box.write(path, b" and more", APPEND)
    assert (box.read(path), box.stat(path).mode) == (b"second and more", stat.S_IFREG | 0o750)
    box.write(f"{there}/plain", b"")
    assert box.stat(f"{there}/plain").mode == stat.S_IFREG | 0o644


def test_any_name_will_do(box, there):
    for name in ODD_NAMES:
        box.write(f"{there}/{name}", os.fsencode(name))
        assert box.stat(f"{there}/{name}").name == name
        assert box.read(f"{there}/{name}") == os.fsencode(name)
    assert box.list(there).keys() == set(ODD_NAMES)


def test_a_stream_that_is_left_early_holds_nothing_up(box):
    def count_inits():
        return box.sh("cat /proc/[0-9]*/comm || true").split().count("init")

    with box.open("/usr/bin/python3") as file:
        assert file.read(4) == b"\x7fELF"
        assert box.read("/proc/version").startswith(b"Linux")
        assert count_inits() > 1
    wait_until(lambda: count_inits() == 1)


def test_a_stream_goes_one_way(box, there):
    with box.open(f"{there}/file", WRITE) as writer, box.open(f"{there}/file") as reader:
        assert failure(writer.read)[0] == failure(reader.write, b"x")[0] == errno.EBADF


def test_a_full_file_system_is_reported_with_the_path(box, tree):
    full = (errno.ENOSPC, "/dev/big: No space left on device")
    assert failure(box.write, "/dev/big", NOISE) == full
    box.remove("/dev/big")
    assert failure(box.copy_in, tree / "deep/noise", "/dev/big") == full
    assert "big" not in box.list("/dev")


# --- Entries ---


def test_entries_say_what_stat_says(box, there):
    script = "printf abc >f; chown 7:8 f; chmod 4750 f; touch -d @12.5 f; ln -s f l; mkfifo p"
    box.sh(script + "; mkdir d", directory=there)
    entries = box.list(there)
    assert entries == {name: box.stat(f"{there}/{name}") for name in "flpd"}
    assert [stat.filemode(entries[name].mode)[0] for name in "flpd"] == list("-lpd")
    assert (entries["l"].link_target, entries["f"].link_target) == ("f", None)
    file = entries["f"]
    assert (stat.S_IMODE(file.mode), file.uid, file.gid, file.size) == (0o4750, 7, 8, 3)
    assert file.modified_ns == 12_500_000_000
    assert [box.stat(path).name for path in ("/", "/etc/", "etc")] == ["/", "etc", "etc"]


def test_a_long_listing_is_whole_and_can_be_stopped(box, there):
    box.sh("seq -f %060g 2000 | xargs touch", directory=there)
    assert box.list(there).keys() == {f"{n:060}" for n in range(1, 2001)}
    seen = []
    stop = EntryFunction(lambda *_: seen.append(1) or 77)
    assert (call("list", box.handle, there, stop, None), seen) == (77, [1])
    box.remove(there, recursive=True)
    assert failure(box.stat, there)[0] == errno.ENOENT


def test_removing_follows_no_link(box, there):
    box.sh("mkdir -p kept tree/a empty; touch kept/f; ln -s $PWD/kept link", directory=there)
    box.sh("cp -P link tree/a", directory=there)
    box.remove(f"{there}/empty")
    box.remove(f"{there}/link", recursive=True)
    box.remove(f"{there}/tree", recursive=True)
    assert box.sh("find", directory=there).split() == [".", "./kept", "./kept/f"]


def test_the_images_own_files_can_be_removed(box):
    box.remove("/usr/share/perl5", recursive=True)
    assert "perl5" not in box.list("/usr/share")


def test_an_error_keeps_its_errno_and_path(box, there, tmp_path):
    box.sh("mkfifo fifo; ln -s loop loop", directory=there)

    def write(path):
        box.write(path, b"x")

    for operation, path, code in [
        (box.read, "/missing", errno.ENOENT),
        (box.read, "/etc", errno.EISDIR),
        (box.read, f"{there}/loop", errno.ELOOP),
        (box.read, f"{there}/fifo", errno.EINVAL),
        (box.read, "/dev/zero", errno.EINVAL),
        (write, "/etc", errno.EISDIR),
        (write, "/etc/passwd/below", errno.ENOTDIR),
        (write, "/proc/sys/kernel/hostname", errno.EROFS),
        (write, "/" + "x" * 256, errno.ENAMETOOLONG),
        (box.stat, "/missing", errno.ENOENT),
        (box.list, "/etc/passwd", errno.ENOTDIR),
        (box.remove, "/missing", errno.ENOENT),
        (box.remove, "/etc", errno.ENOTEMPTY),
        (lambda path: box.copy_in(path, "/x"), f"{tmp_path}/missing", errno.ENOENT),
        (lambda path: box.copy_in(tmp_path, path), "/etc/passwd", errno.ENOTDIR),
        (lambda path: box.copy_out(path, tmp_path / "x"), "/missing", errno.ENOENT),
        (lambda path: box.copy_out(path, tmp_path / "x"), f"{there}/fifo", errno.EINVAL),
        (lambda path: box.copy_out("/etc/passwd", path), "/dev/null", errno.EINVAL),
    ]:
        refused, message = failure(operation, path)
        assert (refused, message.partition(": ")[0]) == (code, path)
    assert failure(box.read, "")[0] == errno.ENOENT
    assert failure(box.read, "x/" * 3000)[0] == errno.ENAMETOOLONG
    assert list(tmp_path.iterdir()) == []


# --- Trees ---


def test_a_tree_comes_back_as_it_went_in(box, there, tree, tmp_path):
    box.copy_in(tree, f"{there}/new/tree")
    seen = box.sh("stat -c '%a %u' deep/run; readlink far", directory=f"{there}/new/tree")
    assert seen == "751 0\n/etc/passwd\n"
    box.copy_out(f"{there}/new/tree", tmp_path / "new/copy")
    assert describe(tmp_path / "new/copy") == describe(tree)


def test_a_directory_is_merged_and_a_file_goes_inside_one(box, there, tmp_path):
    for path in ("in/sub/both", "in/sub/new", "out/sub/both", "out/sub/old"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(path)
    box.write(f"{there}/sub/both", b"replaced")
    box.copy_in(tmp_path / "in", there)
    box.copy_in(tmp_path / "in/sub/new", there)
    box.copy_in(tmp_path / "in/sub/new", f"{there}/renamed")
    box.copy_out(there, tmp_path / "out")
    box.copy_out(f"{there}/sub/both", tmp_path / "out")
    assert {name: kept[2] for name, kept in describe(tmp_path / "out").items() if kept[2]} == {
        **dict.fromkeys(["both", "sub/both"], b"in/sub/both"),
        **dict.fromkeys(["new", "renamed", "sub/new"], b"in/sub/new"),
        "sub/old": b"out/sub/old",
    }


def test_nothing_special_comes_out(box, there, tmp_path):
    box.sh("mkdir d; touch f; chmod 7755 d f; mkfifo p", directory=there)
    box.copy_out(there, tmp_path / "out")
    modes = {path.name: stat.filemode(path.lstat().st_mode) for path in tmp_path.glob("out/*")}
    assert modes == {"d": "drwxr-xr-x", "f": "-rwxr-xr-x"}
    box.copy_out("/dev/pts", tmp_path / "devices")
    assert "ptmx" in box.list("/dev/pts") and list(tmp_path.glob("devices/*")) == []


def test_links_from_one_tree_lead_the_next_nowhere(box, there, tmp_path):
    outside, out = tmp_path / "outside", tmp_path / "out"
    outside.mkdir()
    (outside / "file").write_text("precious")
    out.mkdir(mode=0o700)
    (out / "hard").hardlink_to(outside / "file")
    before = describe(outside)
    box.sh(f"ln -s {outside} directory; ln -s ../outside/file file; chmod 777 .", directory=there)
    box.copy_out(there, out)

    box.sh("rm *; echo new | tee file hard", directory=there)
    assert failure(box.copy_out, f"{there}/file", out / "file")[0] == errno.ELOOP
    box.copy_out(there, out)
    assert (out / "file").read_text() == (out / "hard").read_text() == "new\n"

    box.write(f"{there}/directory/file", b"new")
    assert failure(box.copy_out, there, out)[0] in (errno.ELOOP, errno.ENOTDIR)
    for spelling in ("", "/", "/."):
        assert failure(box.copy_out, there, f"{out}/directory{spelling}")[0] == errno.ELOOP
    assert describe(outside) == before and stat.S_IMODE(out.stat().st_mode) == 0o700


def test_size_and_count_are_capped(box, there, tmp_path):
    box.sh("for n in 1 2 3 4; do head -c 1000 /dev/zero >$n; done", directory=there)
    box.copy_out(there, tmp_path / "fits", bytes=4000, entries=4)
    for name, limit, word in [("bytes", 3999, "size"), ("entries", 3, "entries")]:
        code, message = failure(box.copy_out, there, tmp_path / name, **{name: limit})
        assert code == errno.EFBIG and word in message
        assert [path.stat().st_size for path in (tmp_path / name).iterdir()] == [1000] * 3


def test_a_file_that_does_not_arrive_whole_leaves_the_old_one(box, there, tmp_path):
    box.sh("truncate -s 1T vast", directory=there)
    (tmp_path / "vast").write_text("old")
    assert failure(box.copy_out, f"{there}/vast", tmp_path, bytes=MIB)[0] == errno.EFBIG
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"vast": "old"}


def test_depth_is_capped(box, there, tmp_path):
    box.write(there + "/d" * 199 + "/file", b"deep")
    box.copy_out(there, tmp_path / "fits")
    assert (tmp_path / "fits" / ("d/" * 199) / "file").read_text() == "deep"
    box.write(there + "/d" * 1000 + "/file", b"")
    code, message = failure(box.copy_out, there, tmp_path / "cut")
    assert code == errno.ELOOP and "200 directories deep" in message
    box.remove(there, recursive=True)


def test_run_copies_in_and_out_even_when_the_command_fails(tree, tmp_path):
    copies = [f"--copy-in={tree}:tree", f"--copy-out=tree:{tmp_path}/a:b"]
    done = run(*copies, f"--copy-out=/w/log:{tmp_path}", "-w", "/w", "sh", "-c", "ls >log; exit 3")
    assert (done.returncode, (tmp_path / "log").read_text()) == (3, "log\ntree\n")
    assert describe(tmp_path / "a:b") == describe(tree)


def test_run_names_what_it_could_not_copy(tmp_path):
    assert f"{tmp_path}/no: No such" in refusal(run(f"--copy-in={tmp_path}/no:/x", "echo", "ran"))
    copies = [f"--copy-out=/no:{tmp_path}", f"--copy-out=/etc/hostname:{tmp_path}"]
    assert "/no: No such" in refusal(run(*copies, "true"))
    assert (tmp_path / "hostname").read_text() == "mayfly\n"


# --- The scratch disk ---


def open_disks(size):
    found = [path.stat() for path in Path("/proc/self/fd").iterdir() if path.exists()]
    return [status for status in found if status.st_size == size]


def test_a_scratch_disk_is_sparse_private_nameless_and_larger_than_memory(home):
    shape = {"memory_bytes": 64 * MIB, "disk_bytes": 20_000 * MIB}
    with Sandbox(**shape) as box, Sandbox(**shape) as other:
        names = set(home.rglob("*"))
        disks = open_disks(shape["disk_bytes"])
        assert [(disk.st_nlink, disk.st_blocks * 512 < 8 * MIB) for disk in disks] == [
            (0, True)
        ] * 2

        box.write("/noise", NOISE)
        box.sh("for n in $(seq 25); do cat /noise; done >/big; sync")
        assert box.stat("/big").size == 25 * len(NOISE) > shape["memory_bytes"]
        box.sh("for n in $(seq 25); do cat /noise; done | cmp - /big")
        assert failure(other.stat, "/big")[0] == errno.ENOENT
        used = sorted(disk.st_blocks * 512 for disk in open_disks(shape["disk_bytes"]))
        assert used[0] < 8 * MIB and 75 * MIB < used[1] < 100 * MIB
    assert open_disks(shape["disk_bytes"]) == [] and set(home.rglob("*")) == names
    script = "test ! -e /big && df -BG --output=size /"
    assert output("-m", "64m", "--disk", "20000m", "sh", "-c", script).split()[1] == "20G"


def test_a_link_from_one_tree_cannot_lead_another_astray(box, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    box.sh(f"mkdir /planter; ln -s {tmp_path}/elsewhere /planter/sub")
    box.copy_out("/planter", tmp_path / "out")
    code, message = failure(box.copy_out, "/etc/hostname", tmp_path / "out/sub/deeper/file")
    assert code == errno.ELOOP and "symbolic link" in message
    assert not list((tmp_path / "elsewhere").iterdir())


def test_a_tree_has_a_limit_on_its_time(box, tmp_path):
    box.sh("truncate -s 1T /endless")
    code, message = failure(box.copy_out, "/endless", tmp_path / "out", seconds=1, bytes=1 << 40)
    assert code == errno.ETIMEDOUT and "limit on its time" in message
    assert not list(tmp_path.iterdir())
