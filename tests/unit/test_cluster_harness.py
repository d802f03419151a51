"""`make test-cluster` says at once if it can't run, and leaves nothing behind however it ends."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from autoscaler.sandbox import binaries
from tests.cluster.harness.namespaces import Unsupported, check_machine
from tests.support.shared import ROOT

COMMAND = [sys.executable, "-m", "tests.cluster"]


def test_a_machine_that_gives_no_user_namespace_is_told_so_before_any_download(tmp_path):
    refuses = tmp_path / "unshare"
    refuses.write_text("#!/bin/sh\necho 'unshare failed: Operation not permitted' >&2; exit 1\n")
    refuses.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "FLEETSCALE_CACHE": str(tmp_path / "cache")}
    done = subprocess.run(COMMAND, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 77
    assert done.stderr.startswith("This machine can't run real nodes: ")
    assert not (tmp_path / "cache").exists()


def machine():
    """What a kubelet, containerd or kube-proxy would change."""
    sysctls = ["kernel/panic", "vm/overcommit_memory", "net/ipv4/ip_forward", "kernel/keys/root_maxkeys"]
    cgroups = {path for path in Path("/sys/fs/cgroup").glob("**/") if {"kubepods", "k8s.io"} & set(path.parts)}
    return (
        [Path("/proc/sys", name).read_text() for name in sysctls],
        cgroups,
        Path("/proc/self/mounts").read_text(),
        set(psutil.net_if_addrs()),
        [Path(folder).exists() for folder in ("/var/lib/kubelet", "/run/containerd", "/var/lib/containers")],
    )


def test_a_killed_cluster_leaves_nothing_and_never_saw_the_users_kubeconfig(tmp_path):
    binaries.cache_folder()  # With --fast, this skips the test.
    try:
        check_machine()
    except Unsupported as error:
        pytest.skip(f"this machine can't run real nodes: {error}")
    before = machine()
    users = tmp_path / "kubeconfig"
    users.write_text("not for the tests")
    environment = os.environ | {"KUBECONFIG": str(users), "TMPDIR": str(tmp_path)}
    command = [*COMMAND, "--shell", "-c", "kubectl get nodes -o name | xargs; sleep 1h"]
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True) as run:
        try:
            assert run.stdout.readline() == "node/node-1 node/node-2\n"
            started = psutil.Process(run.pid).children(recursive=True)
            kubelets = [process for process in started if process.name() == "kubelet"]
            assert [process.uids().real in (0, os.getuid()) for process in kubelets] == [False, False]
        finally:
            run.kill()
    _, alive = psutil.wait_procs(started, timeout=30)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert machine() == before
