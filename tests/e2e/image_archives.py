"""Makes the archives that `mayfly image import` reads: root tarballs, OCI and `docker save`.

    layer = tar(file("bin/hello", program, mode=0o755), whiteout("etc/motd"))
    path.write_bytes(oci_archive([gzip.compress(layer)], Env=["A=1"], User="7:7"))

A layout is a dict from file name to contents, which a test can damage before archive() packs it.
"""

import hashlib
import io
import json
import platform
import posixpath
import subprocess
import tarfile

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
MEDIA_TYPE = "application/vnd.oci.image."
MTIME = 1_600_000_000


def member(name, kind, data=b"", **fields):
    """One member of a tar archive. `fields` are those of tarfile.TarInfo, such as uid and mode."""
    info = tarfile.TarInfo(name)
    info.type, info.size, info.mtime = kind, len(data), MTIME
    for field, value in fields.items():
        setattr(info, field, value)
    return info, data


def file(name, data=b"", **fields):
    return member(name, tarfile.REGTYPE, data.encode() if isinstance(data, str) else data, **fields)


def directory(name, mode=0o755, **fields):
    return member(name, tarfile.DIRTYPE, mode=mode, **fields)


def symlink(name, target, **fields):
    return member(name, tarfile.SYMTYPE, linkname=str(target), **fields)


def hard_link(name, existing):
    return member(name, tarfile.LNKTYPE, linkname=str(existing))


def whiteout(path):
    parent, name = posixpath.split(path)
    return file(posixpath.join(parent, ".wh." + name))


def opaque(path):
    return file(posixpath.join(path, ".wh..wh..opq"))


def tar(*members, format=tarfile.PAX_FORMAT):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w", format=format) as writer:
        for info, data in members:
            writer.addfile(info, io.BytesIO(data))
    return output.getvalue()


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def blob_path(data):
    return "blobs/" + digest(data).replace(":", "/")


def encode(document):
    return json.dumps(document).encode()


def add_blob(layout, kind, data):
    """Stores a blob, and returns its descriptor."""
    layout[blob_path(data)] = data
    return {"mediaType": MEDIA_TYPE + kind, "digest": digest(data), "size": len(data)}


def add_layer(layout, layer):
    compression = {b"\x1f\x8b": "+gzip", b"\x28\xb5": "+zstd"}.get(layer[:2], "")
    return add_blob(layout, "layer.v1.tar" + compression, layer)


def image_config(layers, architecture, settings):
    """Its diff_ids are right for uncompressed layers, the only ones that depend on them."""
    rootfs = {"type": "layers", "diff_ids": [digest(layer) for layer in layers]}
    return encode(
        {"os": "linux", "architecture": architecture, "config": settings, "rootfs": rootfs}
    )


def add_image(layout, layers, architecture=ARCHITECTURE, **settings):
    manifest = {
        "schemaVersion": 2,
        "mediaType": MEDIA_TYPE + "manifest.v1+json",
        "config": add_blob(layout, "config.v1+json", image_config(layers, architecture, settings)),
        "layers": [add_layer(layout, layer) for layer in layers],
    }
    descriptor = add_blob(layout, "manifest.v1+json", encode(manifest))
    return descriptor | {"platform": {"os": "linux", "architecture": architecture}}


def index(descriptors):
    kind = MEDIA_TYPE + "index.v1+json"
    return encode({"schemaVersion": 2, "mediaType": kind, "manifests": descriptors})


def add_index(layout, *descriptors):
    return add_blob(layout, "index.v1+json", index(descriptors))


def finish_layout(layout, *descriptors):
    marker = encode({"imageLayoutVersion": "1.0.0"})
    return layout | {"index.json": index(descriptors), "oci-layout": marker}


def oci_layout(layers, **settings):
    """`settings` are Env, WorkingDir and User, or `architecture`."""
    layout = {}
    return finish_layout(layout, add_image(layout, layers, **settings))


def docker_layout(layers, architecture=ARCHITECTURE, **settings):
    """What `docker save` wrote before version 25. The layers are uncompressed."""
    config = image_config(layers, architecture, settings)
    config_name = digest(config).removeprefix("sha256:") + ".json"
    names = [f"{number:064x}/layer.tar" for number in range(len(layers))]
    manifest = [{"Config": config_name, "RepoTags": ["test:latest"], "Layers": names}]
    layout = dict(zip(names, layers, strict=True))
    return layout | {config_name: config, "manifest.json": encode(manifest)}


def archive(layout):
    return tar(*(file(name, data) for name, data in layout.items()))


def oci_archive(layers, **settings):
    return archive(oci_layout(layers, **settings))


def docker_archive(layers, **settings):
    return archive(docker_layout(layers, **settings))


def write_layout(layout, path):
    for name, data in layout.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
    return path
