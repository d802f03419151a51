"""Starts `init` in new namespaces, as a root that is no user of the machine.

A kubelet and kube-proxy that ran as the real root would change the machine's cgroups, sysctls and firewall.
"""

import getpass
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.shared import ROOT

_IDS = 65536
_FIRST_ID_FOR_ROOT = 100_000
_UNSHARE = ["unshare", "--user", "--keep-caps", "--mount", "--net", "--uts", "--ipc", "--cgroup", "--pid", "--fork"]


class Unsupported(Exception):
    """The machine can't run the cluster. The message says why."""


def check_machine():
    if platform.system() != "Linux":
        raise Unsupported("they need a user namespace, which only Linux has.")
    needed = {"unshare": "util-linux", "nsenter": "util-linux", "apt-get": "Debian"}
    if os.geteuid():
        needed |= {"newuidmap": "the package uidmap", "newgidmap": "the package uidmap"}
    for program, source in needed.items():
        if not shutil.which(program):
            raise Unsupported(f"there is no {program}. It comes with {source}.")
    script = "echo; read _; setpriv --reuid=0 --regid=0 --clear-groups mount -t proc proc /proc"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*_UNSHARE, "sh", "-c", script], text=True, **pipes) as trial:
        if trial.stdout.readline():
            _map_ids(trial.pid)
        _, complaint = trial.communicate("\n")
    if trial.returncode:
        raise Unsupported(f"it gives no user namespace in which to mount ({complaint.strip()}).")


def run_in_namespaces(downloads, logs, command):
    """Returns the command's status. If this process dies in any way, `init` sees its pipe close, and ends too."""
    lifeline, held_end = os.pipe()
    started, signal_end = os.pipe()
    init = [sys.executable, "-m", "tests.cluster.harness.init", str(lifeline), str(signal_end), str(logs), *command]
    environment = os.environ | downloads.as_environment()
    child = subprocess.Popen([*_UNSHARE, *init], pass_fds=(lifeline, signal_end), env=environment, cwd=ROOT)
    os.close(lifeline)
    os.close(signal_end)
    try:
        if os.read(started, 1):
            _map_ids(child.pid)
            os.write(held_end, b"\n")
        return child.wait()
    finally:
        os.close(held_end)
        child.wait()


def _map_ids(pid):
    for kind in ("uid", "gid"):
        if os.geteuid():
            command = [f"new{kind}map", str(pid), "0", str(_first_subordinate_id(kind)), str(_IDS)]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                raise Unsupported(f"it gives no user namespace with {_IDS} ids ({done.stderr.strip()}).")
            continue
        try:
            Path(f"/proc/{pid}/{kind}_map").write_text(f"0 {_FIRST_ID_FOR_ROOT} {_IDS}")
        except OSError as error:
            raise Unsupported(f"it gives no user namespace with {_IDS} ids ({error.strerror}).") from None


def _first_subordinate_id(kind):
    path = Path(f"/etc/sub{kind}")
    for line in path.read_text().split() if path.exists() else ():
        user, first, count = line.split(":")
        if user in (getpass.getuser(), str(os.getuid())) and int(count) >= _IDS:
            return int(first)
    raise Unsupported(f"a user namespace needs {_IDS} ids for {getpass.getuser()} in {path}.")
