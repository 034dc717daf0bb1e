"""`mayfly image pull`, from a real registry on loopback."""

import gzip
import re
import shutil
import subprocess

import image_archives as make
import pytest
from harness import wait_until
from image_archives import file, tar, whiteout
from image_store import Store, output_of

LAYERS = [tar(file("a", "old"), file("b")), tar(file("a", "new"), whiteout("b"))]


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    """The address of a registry, on a port that it chose itself."""
    if not shutil.which("docker-registry"):
        pytest.skip("the package docker-registry is not installed")
    home = tmp_path_factory.mktemp("registry")
    settings, log = home / "config.yml", home / "log"
    settings.write_text(
        "version: 0.1\n"
        "http: {addr: '127.0.0.1:0'}\n"
        f"storage: {{filesystem: {{rootdirectory: '{home}/data'}}}}\n"
    )

    def address():
        return re.search(r"listening on (127\.0\.0\.1:\d+)", log.read_text())

    with open(log, "w") as output:
        argv = ["docker-registry", "serve", settings]
        server = subprocess.Popen(argv, stdout=output, stderr=output)
    try:
        wait_until(lambda: address() or server.poll() is not None)
        assert address(), log.read_text()
        yield address()[1]
    finally:
        server.kill()
        server.wait()


def push(store, layout, reference, *options):
    """Returns the digest that the registry knows the image by."""
    source, digest = make.write_layout(layout, store.home / "layout"), store.home / "digest"
    options = ["--dest-tls-verify=false", f"--digestfile={digest}", *options]
    output_of("skopeo", "copy", *options, f"oci:{source}", f"docker://{reference}")
    return digest.read_text()


@pytest.mark.parametrize("format", ["oci", "v2s2"])
def test_pull_by_tag(store, registry, format):
    reference = f"{registry}/team/{format}:1.0"
    push(store, make.oci_layout(LAYERS, Env=["A=1"]), reference, f"--format={format}")
    store.succeed("pull", "--insecure", reference)
    assert store.files() == [f"{format}:1.0.img"]
    image = store.image(f"{format}:1.0")
    assert (image.contents(), image.config()) == ({"a": "new"}, ["version=1", "env=A=1"])


def test_pull_by_digest_under_a_name(store, registry):
    digest = push(store, make.oci_layout([make.zstd(LAYERS[0])]), f"{registry}/pinned")
    store.succeed("pull", "mine", f"docker://{registry}/Pinned:moved@{digest}", "--insecure")
    assert store.image("mine").contents() == {"a": "old", "b": ""}


def test_this_machine_s_platform_is_pulled(store, registry):
    layout = {}
    builds = [
        make.add_image(layout, [gzip.compress(tar(file("cpu", cpu)))], architecture=cpu)
        for cpu in ["s390x", make.ARCHITECTURE]
    ]
    layout = make.finish_layout(layout, make.add_index(layout, *builds))
    push(store, layout, f"{registry}/both", "--all")
    store.succeed("pull", "--insecure", f"{registry}/both")
    assert store.image("both").contents() == {"cpu": make.ARCHITECTURE}


def test_plain_http_has_to_be_asked_for(store, registry):
    assert "add --insecure" in store.refuse("pull", f"{registry}/any")


def test_an_image_that_is_not_there(store, registry):
    assert "manifest unknown" in store.refuse("pull", "--insecure", f"{registry}/absent")


@pytest.mark.parametrize("reference", ["", "a b", "/etc", "https://127.0.0.1/a", "a" * 513])
def test_what_is_no_reference(store, reference):
    store.replace_program("skopeo", "exit 1")
    assert "is not an image reference" in store.refuse("pull", "a", reference)
