"""Is process 1 of the cluster's namespaces. When it ends, the kernel ends every other, and drops every mount."""

import os
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path

from autoscaler.sandbox.binaries import cache_folder
from tests.cluster.harness.layout import LOGS
from tests.support.shared import ROOT

_IN_MEMORY = ("/run", "/tmp", "/opt", "/var/cache", "/var/lib", "/var/log", "/var/tmp")


def _mount(*arguments, fds=()):
    subprocess.run(["mount", "--no-mtab", "--no-canonicalize", *map(str, arguments)], check=True, pass_fds=fds)


def _bind(fd, target):
    target.mkdir(parents=True, exist_ok=True)
    _mount("--rbind", f"/proc/self/fd/{fd}", target, fds=[fd])


def _needed_folders():
    named = [os.environ[name] for name in ("AGONES", "AGONES_CRDS") if os.environ.get(name)]
    folders = [ROOT, sys.prefix, sys.base_prefix, cache_folder(), *named]
    resolved = {Path(folder).resolve() for folder in folders if Path(folder).exists()}
    return sorted(folder for folder in resolved if not resolved.intersection(folder.parents))


def _closed_parent(folder):
    """Returns the topmost folder above this one that other users can't enter, such as a home folder."""
    closed = [parent for parent in folder.parents if not parent.stat().st_mode & stat.S_IXOTH]
    return closed[-1] if closed else None


def _become_root(logs):
    """Covers what must stay unwritten, or could not be entered, and puts back only the folders that are needed."""
    needed = {folder: os.open(folder, os.O_PATH) for folder in _needed_folders()}
    covered = {*map(Path, _IN_MEMORY), *filter(None, map(_closed_parent, needed))}
    needed[LOGS] = os.open(logs, os.O_PATH)
    cgroups = os.open("/sys/fs/cgroup", os.O_PATH)
    os.environ["FLEETSCALE_CACHE"] = str(cache_folder().resolve())
    os.setgroups([])
    os.setresgid(0, 0, 0)
    os.setresuid(0, 0, 0)
    _mount("-t", "proc", "proc", "/proc")
    for folder in sorted(covered):
        if folder.exists():
            _mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)
    for folder, fd in needed.items():
        _bind(fd, folder)
    _mount("-t", "sysfs", "sysfs", "/sys")
    _bind(cgroups, Path("/sys/fs/cgroup"))  # A kubelet reads them. It can't write them.
    os.chdir(ROOT)


def _end_with(lifeline):
    os.read(lifeline, 1)
    os._exit(1)


def main(lifeline, started, logs, *command):
    os.write(int(started), b"\n")
    if not os.read(int(lifeline), 1):  # The ids have been mapped once this arrives.
        return 1
    threading.Thread(target=_end_with, args=[int(lifeline)], daemon=True).start()
    signal.signal(signal.SIGINT, lambda *_: None)
    _become_root(logs)
    child = subprocess.Popen([sys.executable, "-m", "tests.cluster.harness.cluster", *command])
    while True:
        pid, status = os.wait()  # Every orphan is this process's to reap.
        if pid == child.pid:
            return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
