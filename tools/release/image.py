"""Builds a release's image with buildah: one manifest list, with an image for each platform."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tools.release.plan import Release
from tools.release.programs import ask, run


@contextmanager
def manifest_list() -> Iterator[str]:
    """Gives the name of an empty list in buildah's storage, and remove the list afterwards.

    The name is new each time, since buildah adds to a list that exists, and an earlier run's images would be released.
    """
    name = f"localhost/fleetscale-release:{uuid.uuid4().hex}"
    run("create a manifest list", "buildah", "manifest", "create", name)
    try:
        yield name
    finally:
        ask("buildah", "manifest", "rm", name)


def build_image(release: Release, list_name: str, source: Path, flags: Sequence[str]) -> None:
    labels = {"version": release.version.semver, "revision": release.commit}
    if release.github:
        labels["source"] = f"https://github.com/{release.github}"
    options = [f"--label=org.opencontainers.image.{name}={value}" for name, value in labels.items()]
    options += ["--file=deploy/Dockerfile", f"--manifest={list_name}", *flags]
    for platform in release.platforms:
        run(f"build the image for {platform}", "buildah", "build", f"--platform={platform}", *options, ".", cwd=source)


def save_image(release: Release, list_name: str, output: Path) -> None:
    # The path is relative, since a colon in a folder's name would end it.
    archive = f"oci-archive:{release.image_file}:{release.image}"
    run("save the image", "buildah", "manifest", "push", "--all", list_name, archive, cwd=output)
