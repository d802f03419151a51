"""Makes the downloaded programs usable inside the namespaces, and sets up buildah for the cluster's registry."""

import os
import platform
import subprocess
import sys
from pathlib import Path

from tests.cluster.harness.layout import HOST, KUBECONFIG, PROGRAMS, REGISTRY, STATE

# A STAND-IN for Docker, and for the package index: a build finds the downloaded wheels, and nothing else.
_BUILDER = """#!/bin/sh
if [ "$1" = build ]; then
    shift
    set -- build --volume {wheels}:/wheels:ro --volume {settings}/pip.conf:/etc/pip.conf:ro "$@"
fi
exec {buildah} "$@"
"""
_SETTINGS = {
    "hosts": f"127.0.0.1 localhost\n{HOST} {REGISTRY}\n",
    "pip.conf": "[global]\nno-index = true\nfind-links = /wheels\n",
    "registries.conf": f'[[registry]]\nlocation = "{REGISTRY}"\ninsecure = true\n',
    "storage.conf": '[storage]\ndriver = "overlay"\nrunroot = "/run/containers"\ngraphroot = "/var/lib/containers"\n',
    "home/.config/containers/policy.json": '{"default": [{"type": "insecureAcceptAnything"}]}',
}
# The rest of the user's environment, with its kubeconfig, proxies and Helm settings, stays outside.
_KEPT = ("AGONES", "CI", "FLEETSCALE_", "LANG", "TERM")


def set_up(downloads):
    settings = _SETTINGS | {
        "containers.conf": f'[engine]\nhelper_binaries_dir = ["{downloads.debian}/usr/lib/podman"]\n'
    }
    for name, content in settings.items():
        (STATE / name).parent.mkdir(parents=True, exist_ok=True)
        (STATE / name).write_text(content)
    subprocess.run(["mount", "--no-mtab", "--bind", STATE / "hosts", "/etc/hosts"], check=True)
    _link_programs(downloads)
    environment = _environment(downloads)
    os.environ.clear()
    os.environ.update(environment)


def _link_programs(downloads):
    PROGRAMS.mkdir()
    for name in ("buildah", "docker"):
        script = _BUILDER.format(wheels=downloads.wheels, settings=STATE, buildah=downloads.conda / "buildah")
        (PROGRAMS / name).write_text(script)
        (PROGRAMS / name).chmod(0o755)
    links = {name: downloads.kubernetes / name for name in ("kubectl", "kubelet", "kube-proxy")}
    links |= {"helm": downloads.helm / "helm", "coredns": downloads.conda / "coredns"}
    for name in ("iptables", "iptables-save", "iptables-restore"):
        links[name] = downloads.debian / "usr/sbin/xtables-nft-multi"
    for name, program in links.items():
        (PROGRAMS / name).symlink_to(program)


def _environment(downloads):
    debian = downloads.debian
    libraries = debian / f"usr/lib/{platform.machine()}-linux-gnu"
    folders = ("usr/bin", "usr/sbin", "bin", "sbin")
    path = [
        PROGRAMS,
        Path(sys.executable).parent,
        *(root / folder for root in (debian, Path("/")) for folder in folders),
    ]
    kept = {name: value for name, value in os.environ.items() if name.startswith(_KEPT)}
    return kept | {
        "PATH": os.pathsep.join(map(str, path)),
        "PYTHONPATH": os.getcwd(),
        "HOME": str(STATE / "home"),
        "KUBECONFIG": str(KUBECONFIG),
        "LD_LIBRARY_PATH": f"{libraries}:{debian}/lib/{libraries.name}",
        "XTABLES_LIBDIR": str(libraries / "xtables"),
        "BUILDAH_ISOLATION": "chroot",
        "CONTAINERS_CONF": str(STATE / "containers.conf"),
        "CONTAINERS_REGISTRIES_CONF": str(STATE / "registries.conf"),
        "CONTAINERS_STORAGE_CONF": str(STATE / "storage.conf"),
        "PIP_NO_INDEX": "true",
        "PIP_FIND_LINKS": str(downloads.wheels),
    }
