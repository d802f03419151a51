"""Installs the sandbox's programs from conda-forge, once."""

import hashlib
import os
import platform
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

CONTROL_PLANE = ("kubernetes-server=1.34", "kubernetes-client=1.34", "etcd=3.4")
PROMETHEUS = ("prometheus>=2.34",)
HELM = ("kubernetes-helm>=3.14",)
BUBBLEWRAP = ("bubblewrap>=0.8",)
_PLATFORMS = {("Linux", "x86_64"), ("Linux", "aarch64"), ("Darwin", "arm64")}


class SandboxError(Exception):
    """The sandbox could not be installed or started."""


class UnsupportedPlatform(SandboxError):
    """conda-forge has no etcd and kube-apiserver for this machine."""


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fleetscale"
    return Path(os.environ.get("FLEETSCALE_CACHE") or default)


async def install(packages: Sequence[str] = CONTROL_PLANE) -> Path:
    """Install the packages if they are not cached yet, and return the folder that holds their programs."""
    if (platform.system(), platform.machine()) not in _PLATFORMS:
        raise UnsupportedPlatform(
            f"conda-forge has no etcd and kube-apiserver for {platform.system()} on {platform.machine()}"
        )
    import fcntl  # Windows lacks this module, and must reach the error above.

    digest = hashlib.sha256(" ".join(packages).encode()).hexdigest()
    prefix = cache_folder() / digest[:12]
    complete = prefix / "complete"
    try:
        if not complete.exists():
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with open(prefix.parent / "lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not complete.exists():  # Another process may have installed them while we waited.
                    await _download(packages, prefix)
                    complete.touch()
    except OSError as error:
        raise SandboxError(f"can't install into {prefix.parent}: {error}; set FLEETSCALE_CACHE") from None
    return prefix / "bin"


async def _download(packages: Sequence[str], prefix: Path) -> None:
    try:
        import rattler
    except ImportError:
        raise SandboxError("the sandbox needs its extra: pip install '.[sandbox]' in a checkout") from None

    print(f"Installing {', '.join(packages)} from conda-forge into {prefix.parent}, once.", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)  # An interrupted install may have left files.
    try:
        records = await rattler.solve(
            ["conda-forge"],
            list(packages),
            gateway=rattler.Gateway(cache_dir=prefix.parent / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=True)
    except Exception as error:  # rattler's errors share no base class.
        raise SandboxError(f"can't install from conda-forge: {error}") from None
