"""`make test-cluster` leaves nothing behind however it ends. This starts a cluster, so it runs outside of one."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.shared import ROOT

COMMAND = [sys.executable, "-m", "tests.cluster"]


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
