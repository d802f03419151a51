"""Puts into the cache folder all that the cluster needs from outside: programs, a base image's files and wheels."""

import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import asdict, dataclass
from pathlib import Path

from autoscaler.sandbox.binaries import HELM, PROMETHEUS, SandboxError, cache_folder, install
from tests.support.shared import ROOT

RELEASED = "024d518"
_CONDA = ("buildah=1.43", "coredns")
_DEBIAN = (
    "catatonit",
    "conntrack",
    "containerd",
    "containernetworking-plugins",
    "docker-registry",
    "iproute2",
    "iptables",
    "netavark",
    "runc",
)
# gRPC needs libstdc++, which the real image has because apt does.
_BASE_DEBIAN = ("coreutils", "dash", "findutils", "libgcc-s1", "libstdc++6", "netbase")
_BASE_PYTHON = ("python=3.11", "pip")
# The real image has none of these either. Above all, it has no bytecode for the standard library.
_NOT_IN_BASE = ("__pycache__", "*.a", "conda-meta", "include", "share", "man", "test", "compiler_compat", "libicu*")
_ENVIRONMENT = "FLEETSCALE_CLUSTER_"


@dataclass(frozen=True)
class Downloads:
    """Holds a folder for each thing. It travels into the namespace in the environment."""

    kubernetes: Path
    helm: Path
    prometheus: Path
    conda: Path
    debian: Path
    base: Path
    wheels: Path
    # The source of the last release. It is empty if the clone lacks that commit.
    released: Path

    def as_environment(self):
        return {_ENVIRONMENT + name.upper(): str(folder) for name, folder in asdict(self).items()}

    @classmethod
    def from_environment(cls):
        return cls(**{name: Path(os.environ[_ENVIRONMENT + name.upper()]) for name in cls.__annotations__})


async def download_all():
    python = (await install(_BASE_PYTHON)).parent
    has_release = _succeeds("git", "-C", ROOT, "cat-file", "-e", RELEASED)
    released = _cached("released", has_release, _unpack_release if has_release else lambda folder: None)
    sources = [ROOT, released] if has_release else [ROOT]
    requirements = [(_requirements(source), (source / "constraints.txt").read_text()) for source in sources]
    return Downloads(
        kubernetes=await install(),
        helm=await install(HELM),
        prometheus=await install(PROMETHEUS),
        conda=await install(_CONDA),
        debian=_cached("debian", _DEBIAN, lambda folder: _unpack_debian(_DEBIAN, folder)),
        base=_cached("base", (_BASE_DEBIAN, _BASE_PYTHON, _NOT_IN_BASE), lambda folder: _make_base(python, folder)),
        wheels=_cached("wheels", requirements, lambda folder: _download_wheels(python, sources, folder)),
        released=released,
    )


def _cached(name, inputs, fill):
    """Returns a folder that `fill` has filled. One that was interrupted is never used."""
    system = platform.freedesktop_os_release().get("PRETTY_NAME")
    digest = hashlib.sha256(repr((inputs, system)).encode()).hexdigest()[:12]
    folder = cache_folder() / f"{name}-{digest}"
    partial = folder.with_suffix(".partial")
    with open(cache_folder() / "cluster-lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"Preparing {folder}, once.", file=sys.stderr)
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder


def _succeeds(*command):
    return bool(shutil.which(command[0])) and subprocess.run(command, capture_output=True).returncode == 0


def _run(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    if done.returncode:
        raise SandboxError(f"{command[0]} failed: {done.stderr.decode(errors='replace')[-2000:]}")
    return done.stdout


def _unpack_release(folder):
    _run("tar", "-x", "-C", folder, input=_run("git", "-C", ROOT, "archive", RELEASED))


def _unpack_debian(packages, folder, *, with_installed=False):
    """Unpacks packages, and those of their dependencies that the machine lacks. It installs and starts nothing."""
    with tempfile.TemporaryDirectory() as apt:
        for partial in ("lists/partial", "archives/partial"):
            Path(apt, partial).mkdir(parents=True)
        settings = {"Dir::State::Lists": f"{apt}/lists", "Dir::Cache": apt, "Debug::NoLocking": 1}
        settings["APT::Sandbox::User"] = _run("id", "-un").decode().strip()
        if with_installed:
            settings["Dir::State::status"] = os.devnull
        options = [f"-o{name}={value}" for name, value in settings.items()]
        # A source that is out of reach is no obstacle, as long as another has the packages.
        subprocess.run(["apt-get", "-qq", *options, "update"], capture_output=True)
        flags = ["--download-only", "--no-install-recommends", "--reinstall", "--yes"]
        _run("apt-get", "-qq", *options, "install", *flags, *packages)
        for package in Path(apt).glob("archives/*.deb"):
            _run("dpkg-deb", "--extract", package, folder)


def _make_base(python, folder):
    """Makes the files of a STAND-IN for python:3.11-slim, so that the tests need no image registry."""
    _unpack_debian(_BASE_DEBIAN, folder, with_installed=True)
    for unused in ("doc", "info", "locale", "man"):
        shutil.rmtree(folder / "usr/share" / unused, ignore_errors=True)
    for merged in ("bin", "lib", "lib64"):
        if not (folder / merged).exists():
            (folder / merged).symlink_to(f"usr/{merged}")
    shutil.copytree(python, folder / "usr/local", symlinks=True, ignore=shutil.ignore_patterns(*_NOT_IN_BASE))
    (folder / "usr/local/bin/pip").write_text('#!/bin/sh\nexec /usr/local/bin/python -m pip "$@"\n')
    (folder / "etc/passwd").write_text("root:x:0:0:root:/root:/bin/sh\n")
    (folder / "etc/group").write_text("root:x:0:\n")
    (folder / "tmp").mkdir(exist_ok=True)
    (folder / "tmp").chmod(0o1777)


def _requirements(source):
    project = tomllib.loads((source / "pyproject.toml").read_text())
    needed = project["project"]["dependencies"] + project["project"]["optional-dependencies"]["wasm"]
    return needed + project["build-system"]["requires"]


def _download_wheels(python, sources, folder):
    for source in sources:
        constraints = source / "constraints.txt"
        download = [python / "bin/python", "-m", "pip", "download", "--only-binary=:all:"]
        _run(*download, "--dest", folder, "--constraint", constraints, *_requirements(source))
