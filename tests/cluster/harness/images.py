"""Builds images with buildah, and pushes them to the cluster's registry."""

import hashlib
import json

from tests.cluster.harness.layout import REGISTRY
from tests.cluster.harness.shell import run

BASE = "docker.io/library/python:3.11-slim"
_SOURCES = ("autoscaler", "crds", "policies", "webhooks", "deploy/Dockerfile", "pyproject.toml", "constraints.txt")


async def from_files(name, files, *settings):
    """Makes an image of nothing but these files, by their place in it. `settings` are for `buildah config`."""
    container = (await run("buildah", "from", "scratch")).strip()
    for place, source in files.items():
        await run("buildah", "copy", container, source, place)
    await run("buildah", "config", *settings, container)
    await run("buildah", "commit", "--rm", container, name)


async def push(name):
    # Nothing is far away, and compressing takes longer than all the rest.
    await run("buildah", "push", "--compression-level=0", name)


async def build_base(downloads):
    await from_files(BASE, {"/": downloads.base}, "--env=PATH=/usr/local/bin:/usr/bin:/bin", "--env=LANG=C.UTF-8")


async def push_pause(downloads, repository="pause:3.10"):
    """Pushes a STAND-IN for Kubernetes's pause image: a program that only waits."""
    name = f"{REGISTRY}/{repository}"
    files = {"/pause": downloads.debian / "usr/bin/catatonit"}
    await from_files(name, files, '--entrypoint=["/pause", "-P"]', "--user=65535:65535")
    await push(name)


async def build(repository, context, dockerfile, sources, *flags):
    """Returns the tag. It is a digest of the sources, so a cluster that is kept up builds each version once."""
    tag = "sources-" + _digest([context / source for source in sources])
    name = f"{REGISTRY}/{repository}:{tag}"
    if name not in (await run("buildah", "images", "--format={{.Name}}:{{.Tag}}")).split():
        await run("buildah", "build", "-f", context / dockerfile, "-t", name, *flags, context)
        await push(name)
    return tag


async def build_fleetscale(source):
    return await build("fleetscale", source, "deploy/Dockerfile", _SOURCES)


async def size_of(tag):
    """Returns the bytes of one of fleetscale's images, unpacked."""
    found = await run("buildah", "inspect", "--type=image", "--format={{.Manifest}}", f"{REGISTRY}/fleetscale:{tag}")
    return sum(layer["size"] for layer in json.loads(found)["layers"])


def _digest(paths):
    files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file() and file.suffix != ".pyc"]
    digest = hashlib.sha256()
    for file in sorted(files):
        digest.update(bytes(file) + file.read_bytes())
    return digest.hexdigest()[:12]
