"""`mayfly image import` keeps what an honest source holds."""

import bz2
import gzip
import json
import lzma
import os
import random
import shutil
import stat
import struct
import subprocess
import tarfile
import tempfile
from pathlib import Path

import image_archives as make
import pytest
from image_archives import directory, file, hard_link, opaque, symlink, tar, whiteout
from image_store import TOOL, Store, output_of

COMPRESSORS = [bytes, gzip.compress, make.zstd, lzma.compress, bz2.compress]
LAYERS = [tar(file("a", "old"), file("b", "gone")), tar(file("a", "new"), whiteout("b"))]
SETTINGS = {"Env": ["A=1", "B=two\nlines=2"], "WorkingDir": "/app", "User": "7:8"}
NOBODY = 65534


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def stack(store, *layers):
    return store.load(make.oci_archive([tar(*members) for members in layers]))


def test_the_stored_format(store):
    image = store.load(tar(file("hello", "no shell, no libc")))
    assert store.files() == ["test.img"]
    assert stat.S_IMODE(image.path.stat().st_mode) == 0o444
    magic, block_bits = struct.unpack_from("<I8xB", image.path.read_bytes(), 1024)
    assert (magic, 1 << block_bits) == (0xE0F5E1E2, 4096)
    assert sorted(os.listdir(image.top)) == ["config", "root"]
    assert image.config() == ["version=1"]
    assert image.contents() == {"hello": "no shell, no libc"}


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_compressed_root_tarball(store, compress):
    assert store.load(compress(tar(file("./a", "1")))).contents() == {"a": "1"}


@pytest.mark.parametrize("compress", COMPRESSORS[:3])
def test_compressed_layers(store, compress):
    source = make.oci_archive([compress(layer) for layer in LAYERS])
    assert store.load(source).contents() == {"a": "new"}


@pytest.mark.parametrize("layout", [make.oci_layout, make.docker_layout])
@pytest.mark.parametrize("form", ["pipe", "file", "directory"])
def test_a_container_image(store, tmp_path, layout, form):
    files = layout(LAYERS, **SETTINGS)
    source = tmp_path / "source"
    if form == "pipe":
        source = make.archive(files)
    elif form == "file":
        source.write_bytes(gzip.compress(make.archive(files)))
    else:
        make.write_layout(files, source)
    image = store.load(source)
    assert image.contents() == {"a": "new", "app": None}
    assert image.config() == [
        "version=1",
        "env=A=1",
        "env=B=two\nlines=2",
        "workdir=/app",
        "user=7:8",
    ]


@pytest.mark.parametrize("transport", ["docker-archive", "oci-archive"])
def test_an_archive_that_skopeo_wrote(store, tmp_path, transport):
    layout = make.write_layout(make.oci_layout(LAYERS, User="7"), tmp_path / "layout")
    output_of("skopeo", "copy", f"oci:{layout}", f"{transport}:{tmp_path}/saved")
    image = store.load(tmp_path / "saved")
    assert (image.contents(), image.config()) == ({"a": "new"}, ["version=1", "user=7"])


def test_docker_25_names_blobs_by_digest_and_may_leave_some_out(store):
    config = make.image_config(LAYERS, make.ARCHITECTURE, {})
    manifest = [{"Config": make.blob_path(config), "Layers": list(map(make.blob_path, LAYERS))}]
    layout = {make.blob_path(blob): blob for blob in [config, *LAYERS]}
    layout = make.finish_layout(layout, {"digest": make.digest(b"left out")})
    layout["manifest.json"] = make.encode(manifest)
    assert store.load(make.archive(layout)).contents() == {"a": "new"}


def test_docker_links_a_repeated_layer_to_the_first(store):
    layout = make.docker_layout([LAYERS[0], LAYERS[1], LAYERS[0]])
    first, _, third = json.loads(layout["manifest.json"])[0]["Layers"]
    members = [file(name, data) for name, data in layout.items() if name != third]
    image = store.load(tar(symlink(third, "../" + first), *members))
    assert image.contents() == {"a": "old", "b": "gone"}


def test_this_machine_s_platform_is_chosen(store):
    layout = {}
    builds = [
        make.add_image(layout, [tar(file("cpu", cpu))], architecture=cpu)
        for cpu in ["s390x", make.ARCHITECTURE, "unknown"]
    ]
    layout = make.finish_layout(layout, make.add_index(layout, *builds))
    assert store.load(make.archive(layout)).contents() == {"cpu": make.ARCHITECTURE}


def test_unset_and_relative_settings(store):
    source = make.oci_archive(LAYERS, Env=["UNSET", "EMPTY="], WorkingDir="x/y", User=None)
    assert store.load(source).config() == ["version=1", "env=EMPTY=", "workdir=/x/y"]


def test_a_layer_of_several_gzip_members(store):
    layer = gzip.compress(LAYERS[0][:700]) + gzip.compress(LAYERS[0][700:])
    assert store.load(make.oci_archive([layer])).contents() == {"a": "old", "b": "gone"}


def test_an_empty_layer(store):
    source = make.oci_archive([LAYERS[0], gzip.compress(tar()), b""])
    assert store.load(source).contents() == {"a": "old", "b": "gone"}


def test_a_root_tarball_has_no_whiteouts_and_may_have_a_web_manifest(store):
    image = store.load(tar(file("a"), whiteout("a"), file("manifest.json", "{}")))
    assert image.contents() == {"a": "", ".wh.a": "", "manifest.json": "{}"}


@pytest.mark.parametrize(
    "upper, expected",
    [
        ([whiteout("d")], {}),
        ([directory(".wh.d")], {}),
        ([make.member("d", tarfile.CHRTYPE)], {}),
        ([whiteout("d/e"), whiteout("absent/x")], {"d": None}),
        ([opaque("d"), file("d/new")], {"d": None, "d/new": ""}),
        ([file("d/e/new"), opaque("d")], {"d": None, "d/e": None, "d/e/new": ""}),
        ([file("d/new"), whiteout("d")], {"d": None, "d/new": ""}),
        ([whiteout("d"), directory("d")], {"d": None}),
        ([opaque(""), file("new")], {"new": ""}),
        ([file("d", "now a file")], {"d": "now a file"}),
        ([symlink("d", "elsewhere")], {"d": "-> elsewhere"}),
        ([directory("d/e/old")], {"d": None, "d/e": None, "d/e/old": None}),
    ],
)
def test_a_layer_hides_and_replaces(store, upper, expected):
    assert stack(store, [file("d/e/old")], upper).contents() == expected


def test_a_layer_writes_through_a_link_to_a_directory(store):
    lower = [directory("usr/bin"), symlink("bin", "usr/bin"), symlink("sbin", "/bin")]
    contents = stack(store, lower, [file("bin/a", "1"), file("sbin/b", "2")]).contents()
    assert (contents["usr/bin/a"], contents["usr/bin/b"]) == ("1", "2")


@pytest.mark.parametrize("seed", range(5))
def test_random_layers_agree_with_a_model(store, seed):
    """The model deletes at once, which is right if a layer's whiteouts come first."""
    chance, model, layers = random.Random(seed), {}, []

    def any_path():
        return "/".join(chance.choices("abc", k=chance.randint(1, 4)))

    def delete(path):
        for name in [name for name in model if f"{name}/".startswith(f"{path}/")]:
            del model[name]

    for number in range(30):
        removed, added = any_path(), [any_path() for _ in range(4)]
        delete(removed)
        layers.append([whiteout(removed)])
        for path in added:
            for parent in (path[:end] for end in range(1, len(path), 2)):
                model[parent] = None
                layers[-1].append(directory(parent))
            delete(path)
            model[path] = str(number)
            layers[-1].append(file(path, str(number)))
    assert stack(store, *layers).contents() == model


def test_hard_links_share_an_inode_and_outlive_the_first_name(store):
    lower = [file("a", "first", uid=5), hard_link("b", "a"), file("x", "kept"), hard_link("y", "x")]
    image = stack(store, lower, [hard_link("c", "./b"), file("a", "second"), whiteout("x")])
    assert image.contents() == {"a": "second", "b": "first", "c": "first", "y": "kept"}
    assert image.stat("b") == image.stat("c")
    assert (image.stat("b").links, image.stat("b").owner, image.stat("y").links) == (2, (5, 0), 1)


def test_times_are_kept(store):
    image = store.load(tar(directory("d", mtime=1000), file("d/a", mtime=4_000_000_000)))
    assert [(image.root / name).stat().st_mtime for name in ["d", "d/a"]] == [1000, 4_000_000_000]


def test_set_id_and_sticky_bits_are_kept(store):
    image = store.load(tar(file("su", mode=0o6755), directory("tmp", 0o1777)))
    top = store.home / "modes"
    output_of("fsck.erofs", f"--extract={top}", "--no-preserve", "--preserve-perms", image.path)
    modes = [stat.S_IMODE((top / "root" / name).stat().st_mode) for name in ["su", "tmp"]]
    assert modes == [0o6755, 0o1777]


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_any_name_is_kept(store, format):
    names = ["\u00e9", "e\u0301", "\u65e5" * 84, "\udcff", "a\nb", "-x", " ", "\\", "A", "a"]
    members = [file(name, str(number)) for number, name in enumerate(names)]
    links = [symlink("soft", names[2]), hard_link("hard", names[1])]
    expected = {name: str(number) for number, name in enumerate(names)}
    expected |= {"soft": f"-> {names[2]}", "hard": "1"}
    assert store.load(tar(*members, *links, format=format)).contents() == expected


def test_lost_and_found_is_left_out_but_not_in_silence(store):
    source = tar(file("lost+found/a"), hard_link("b", "lost+found/a"), file("d/lost+found.txt"))
    _, _, stderr = store.run("import", "test", "-", input=source)
    assert "leaving out /lost+found," in stderr and "leaving out /d/lost+found.txt," in stderr
    assert store.image("test").contents() == {"b": "", "d": None}


def test_sizes_around_a_block(store):
    data = {str(size): os.urandom(size) for size in [0, 1, 4031, 4032, 4095, 4096, 4097, 1 << 20]}
    image = store.load(make.archive(data))
    assert {name: (image.root / name).read_bytes() for name in data} == data


@pytest.mark.parametrize("through_tar", [False, True])
def test_a_directory_of_the_host_s(store, tmp_path, through_tar):
    source = make.write_layout({"d/a": b"1", "sparse": b""}, tmp_path / "source")
    os.link(source / "d/a", source / "b")
    (source / "link").symlink_to(tmp_path)
    with open(source / "sparse", "wb") as sparse:
        sparse.seek(1 << 16)
        sparse.write(b"x")
        sparse.truncate(1 << 18)
    source.chmod(0o700)
    image = store.load(output_of("tar", "-cSC", source, ".") if through_tar else source)
    holes = ("\0" * (1 << 16) + "x").ljust(1 << 18, "\0")
    expected = {"d": None, "d/a": "1", "b": "1", "link": f"-> {tmp_path}", "sparse": holes}
    assert image.contents() == expected
    assert image.stat("b").links == 2
    assert image.stat(".").permissions == 0o755


def test_a_directory_that_holds_the_store(store):
    assert store.load(store.home).contents() == {"data": None, "data/images": None}


@pytest.fixture
def rootless_store():
    """pytest's own directories are private, so another user needs one elsewhere."""
    with tempfile.TemporaryDirectory() as home:
        if os.geteuid() != 0:
            yield Store(Path(home))
            return
        os.chown(home, NOBODY, NOBODY)
        yield Store(Path(home), shutil.copy(TOOL, home), user=NOBODY, group=NOBODY, extra_groups=[])


def test_owners_devices_and_capabilities_need_no_root(rootless_store):
    capability = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
    xattrs = {
        "SCHILY.xattr.security.capability": capability.decode(),
        "SCHILY.xattr.trusted.overlay.redirect": "/elsewhere",
    }
    image = rootless_store.load(
        tar(
            directory("shut", 0, uid=70000, gid=4_000_000_000),
            file("shut/ping", mode=0, uid=1, gid=2, pax_headers=xattrs),
            symlink("link", "shut", uid=3, gid=4),
            make.member("null", tarfile.CHRTYPE, devmajor=1, devminor=3),
            make.member("disk", tarfile.BLKTYPE, devmajor=8),
            make.member("pipe", tarfile.FIFOTYPE),
        )
    )
    assert subprocess.run(["fsck.erofs", image.path]).returncode == 0
    shut, ping, link = map(image.stat, ["shut", "shut/ping", "link"])
    assert (shut.owner, ping.owner, link.owner) == ((70000, 4_000_000_000), (1, 2), (3, 4))
    assert (shut.permissions, ping.permissions) == (0, 0)
    kinds = [image.stat(name).kind for name in ["null", "disk", "pipe"]]
    assert kinds == ["char dev", "block dev", "FIFO file"]
    assert ping.xattr_size > 0 and b"capability" + capability in image.path.read_bytes()
    assert b"overlay" not in image.path.read_bytes()
    assert rootless_store.files() == ["test.img"]


def test_a_user_s_own_files_become_root_s(rootless_store):
    source = make.write_layout({"mine": b""}, rootless_store.home / "source")
    owner = rootless_store.home.stat()
    os.chown(source / "mine", owner.st_uid, owner.st_gid)
    assert rootless_store.load(source).stat("mine").owner == (0, 0)
