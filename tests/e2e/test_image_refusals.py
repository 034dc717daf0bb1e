"""Hostile, damaged and oversized sources: the host is untouched, and the refusal says why."""

import gzip
import json
import os
import re
import resource
import tarfile

import image_archives as make
import pytest
from image_archives import directory, file, hard_link, opaque, symlink, tar, whiteout
from image_store import Store

LAYER = tar(file("a", "original"))
LONGEST_PATH = ("x" * 254 + "/") * 12 + "x" * 11  # 3072 bytes with a leading slash


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


@pytest.fixture
def outside(tmp_path):
    """A directory of the host's that every test here aims at, and must leave as it was."""
    path = make.write_layout({"secret": b"the host's"}, tmp_path / "outside")

    def state():
        return [(s.st_ctime_ns, s.st_nlink) for s in [path.stat(), (path / "secret").stat()]]

    before = state()
    yield path
    assert state() == before
    assert (path / "secret").read_bytes() == b"the host's"


@pytest.mark.parametrize("prefix", ["", "../" * 30])
def test_links_lead_only_into_the_image(store, outside, prefix):
    layers = [
        tar(symlink("out", f"{prefix}{outside}"), symlink("file", f"{prefix}{outside}/secret")),
        tar(whiteout("out/secret"), opaque("out")),
        tar(file("out/secret", "the image's", mode=0o4777), file("file", "replaced")),
    ]
    contents = store.load(make.oci_archive(layers, WorkingDir="/out/made")).contents()
    inside = str(outside).lstrip("/")
    assert (contents[f"{inside}/secret"], contents["file"]) == ("the image's", "replaced")
    assert contents[f"{inside}/made"] is None


def test_an_absolute_name_is_inside_the_image(store, outside):
    image = store.load(tar(file(f"{outside}/secret", "the image's")))
    assert image.contents()[f"{outside}/secret".lstrip("/")] == "the image's"


def test_a_hard_link_to_a_symbolic_link_does_not_follow_it(store, outside):
    image = store.load(tar(symlink("a", outside / "secret", mtime=1), hard_link("b", "a")))
    assert image.contents() == dict.fromkeys("ab", f"-> {outside}/secret")


def test_a_hard_link_cannot_fetch_a_host_file(store, outside):
    for target in [outside / "secret", "out/secret", f"{'../' * 30}{outside}/secret"]:
        source = tar(symlink("out", outside), hard_link("stolen", target))
        assert "not a file in the image" in store.refuse_to_load(source)


def test_a_manifest_cannot_fetch_a_host_file(store, outside):
    for name in [f"{outside}/secret", f"{'../' * 30}{outside}/secret", "link"]:
        layout = {"manifest.json": make.encode([{"Config": name, "Layers": [name]}])}
        source = make.write_layout(layout, store.home / f"source{len(name)}")
        (source / "link").symlink_to(outside / "secret")
        assert "is missing" in store.refuse("import", "test", source)


def test_a_layer_cannot_write_the_image_s_config(store):
    image = store.load(tar(symlink("up", ".."), file("up/config", "user=0"), file("config")))
    assert image.config() == ["version=1"]


@pytest.mark.parametrize(
    "members, cause",
    [
        ([file("../a")], 'may not contain ".."'),
        ([file("a/../../b")], 'may not contain ".."'),
        ([file(".wh...")], "names no file"),
        ([file(".wh.")], "names no file"),
        ([symlink(".", "/")], "replace the root"),
        ([symlink("a", "b"), symlink("b", "a"), file("a/c")], "too many symbolic links"),
        ([symlink("a", "")], "empty or overlong target"),
        ([symlink("a", "x" * 4096)], "empty or overlong target"),
        ([file("a"), file("a/b")], "not a directory"),
        ([directory("a"), hard_link("b", "a")], "not a file in the image"),
        ([file("a", uid=1 << 32)], "owner is out of range"),
        ([make.member("a", tarfile.CHRTYPE, devmajor=4096)], "device number is out of range"),
        ([file("x" * 255)], "limit of 254 bytes"),
        ([file("d/" * 256 + "a")], "limit of 256 levels"),
        ([file(LONGEST_PATH + "x")], "limit of 3072 bytes"),
        ([file("x/" * 5000)], "limit of 3072 bytes"),
    ],
)
def test_a_bad_member(store, members, cause):
    line = store.refuse_to_load(make.oci_archive([LAYER, tar(*members)]))
    assert "layer 2" in line and cause in line


def test_names_at_the_limits_are_taken(store):
    deep, long = "d/" * 255 + "a", LONGEST_PATH
    contents = store.load(tar(file(deep, "1"), file(long, "2"))).contents()
    assert (contents[deep], contents[long]) == ("1", "2")


def test_a_huge_file_is_refused_by_its_header(store):
    header, _ = file("huge", size=65 << 30)
    assert "limit of 64 GiB" in store.refuse_to_load(header.tobuf())


def test_members_that_add_nothing_count_towards_the_limit(store):
    thousand = make.zstd(directory("same")[0].tobuf() * 1000)
    assert "limit of 1000000 files" in store.refuse_to_load(thousand * 1001)


@pytest.mark.parametrize(
    "layers, settings, cause",
    [
        ([], {}, "no layers"),
        ([LAYER] * 1001, {}, "limit of 1000 layers"),
        ([b"not a tar archive" * 100], {}, "not a readable tar archive"),
        ([LAYER], {"architecture": "s390x"}, "is for linux/s390x"),
        ([LAYER], {"Env": ["A=" + "x" * 65536]}, "limit of 64 KiB"),
        ([LAYER], {"Labels": "x" * (4 << 20)}, "limit of 4 MiB"),
        ([LAYER], {"Env": ["A=1\0user=0"]}, "holds a NUL"),
        ([LAYER], {"Env": "A=1"}, "Env is not a list"),
        ([LAYER], {"Env": [1]}, "not a string"),
        ([LAYER], {"User": 0}, "User is not a string"),
        ([LAYER], {"WorkingDir": "/a"}, "not a directory"),
    ],
)
@pytest.mark.parametrize("pack", [make.oci_archive, make.docker_archive])
def test_a_bad_image(store, pack, layers, settings, cause):
    assert cause in store.refuse_to_load(pack(layers, **settings))


@pytest.mark.parametrize("layout", [make.oci_layout, make.docker_layout])
def test_every_blob_is_verified(store, layout):
    files = layout([LAYER])
    for name in set(files) - {"index.json", "oci-layout", "manifest.json"}:
        changed = files | {name: files[name] + b" "}
        assert "do not match the digest" in store.refuse_to_load(make.archive(changed))
        missing = {other: data for other, data in files.items() if other != name}
        assert "is missing" in store.refuse_to_load(make.archive(missing))


def test_several_images_in_one_archive(store):
    layout = {}
    images = [make.add_image(layout, [LAYER], User=user) for user in "12"]
    oci = make.finish_layout(layout, *images)
    first, second = (make.docker_layout([LAYER], User=user) for user in "12")
    manifest = json.loads(first["manifest.json"]) + json.loads(second["manifest.json"])
    docker = first | second | {"manifest.json": make.encode(manifest)}
    for files in [oci, docker]:
        assert "several images" in store.refuse_to_load(make.archive(files))


def test_indexes_nested_too_deep(store):
    layout = {}
    descriptor = make.add_image(layout, [LAYER])
    for _ in range(8):
        descriptor = make.add_index(layout, descriptor)
    source = make.archive(make.finish_layout(layout, descriptor))
    assert "limit of 8 deep" in store.refuse_to_load(source)


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"", "it is empty"),
        (tar(), "it is empty"),
        (b"FROM debian\n", "not a readable tar archive"),
        (make.archive({"oci-layout": b"", "index.json": b"{"}), "not JSON"),
        (make.archive({"oci-layout": b"", "index.json": b"{}"}), "lists no image"),
    ],
    ids=range(5),
)
def test_what_is_no_image(store, data, cause):
    assert cause in store.refuse_to_load(data)


@pytest.mark.parametrize("length", [600, 1024, 1100, 1536])
def test_a_tarball_cut_short_even_between_members(store, length):
    whole = tar(file("a", "1"), file("b", "2"))
    assert "truncated" in store.refuse_to_load(whole[:length]).lower()


@pytest.mark.parametrize("compress", [gzip.compress, make.zstd])
def test_a_compressed_tarball_cut_short(store, compress):
    whole = compress(tar(file("a", os.urandom(1 << 20))))
    assert "truncated" in store.refuse_to_load(whole[: len(whole) // 2]).lower()


@pytest.mark.parametrize("padding", [0, 1 << 20])
def test_a_gzip_checksum_is_checked(store, padding):
    whole = gzip.compress(LAYER + bytes(padding), compresslevel=0)
    assert "gzip data is damaged" in store.refuse_to_load(whole.replace(b"original", b"0riginal"))


def test_a_layer_needs_no_end_marker_as_it_has_a_digest(store):
    assert store.load(make.oci_archive([LAYER[:1024]])).contents() == {"a": "original"}


def test_a_name_cannot_drive_the_terminal(store):
    line = store.refuse_to_load(tar(file("../\x1b[2J\n\x9b")))
    assert line.isprintable()


@pytest.mark.parametrize("files", [1, 8], ids=["unpacking", "packing"])
def test_a_store_that_fills_up(store, files):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    source = tar(*(file(str(number), b"x" * ((2 << 20) // files)) for number in range(files)))
    assert re.search(
        "too large|size limit", store.refuse("import", "a", "-", input=source, preexec_fn=limit)
    )
