"""Brings up the control plane, DNS, the registry and the nodes, and then runs a command. Only `init` starts this."""

import asyncio
import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from autoscaler.sandbox.control_plane import ControlPlane, answers
from autoscaler.sandbox.process import Process
from tests.cluster.harness import programs
from tests.cluster.harness.downloads import Downloads
from tests.cluster.harness.images import build_base, push_pause
from tests.cluster.harness.layout import API_SERVICE, BRIDGE, HOST, KUBECONFIG, LOGS, SERVICES, STATE
from tests.cluster.harness.nodes import NODES, ip

_API_NAMES = (HOST, API_SERVICE, "kubernetes.default.svc")
_COREFILE = f""". {{
    bind {HOST}
    kubernetes cluster.local {{
        kubeconfig {KUBECONFIG} sandbox
    }}
}}
"""
_REGISTRY = {
    "version": "0.1",
    "log": {"level": "warn"},
    "storage": {"filesystem": {"rootdirectory": "/var/lib/registry"}},
    "http": {"addr": f"{HOST}:80"},
}


async def start_control_plane(downloads, processes):
    plane = ControlPlane(downloads.kubernetes, STATE, processes, (), addresses=_API_NAMES)
    plane.write_kubeconfig(KUBECONFIG, {"token": plane.token}, url=f"https://{HOST}:{plane.port}")
    plane.api_server_flags = {
        "bind-address": "0.0.0.0",
        "advertise-address": HOST,
        "endpoint-reconciler-type": "lease",
        "service-cluster-ip-range": SERVICES,
        "disable-admission-plugins": "",
        "kubelet-preferred-address-types": "InternalIP",
        "kubelet-client-certificate": plane.certificate,
        "kubelet-client-key": plane.private_key,
        # Kubernetes waits five minutes before it deletes a lost node's pods.
        "default-unreachable-toleration-seconds": 20,
    }
    for program in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        (STATE / f"{program}.log").symlink_to(LOGS / f"{program}.log")
    await plane.start_etcd()
    await plane.start_api_server()
    flags = {"root-ca-file": plane.authority, "service-account-private-key-file": plane.private_key}
    flags |= {"node-monitor-grace-period": "30s", "flex-volume-plugin-dir": STATE / "volume-plugins"}
    plane.start_controller_manager("*", flags=flags)
    plane.start_scheduler()


async def start_registry(processes):
    (STATE / "registry.json").write_text(json.dumps(_REGISTRY))
    command = ["docker-registry", "serve", STATE / "registry.json"]
    registry = processes.enter_context(Process(command, LOGS / "registry.log"))
    await registry.wait_until(lambda: answers(f"http://{HOST}/v2/"))


async def start_images(downloads, processes):
    await start_registry(processes)
    await push_pause(downloads)
    await build_base(downloads)


async def start_nodes(downloads, processes):
    await start_control_plane(downloads, processes)
    (STATE / "Corefile").write_text(_COREFILE)
    processes.enter_context(Process(["coredns", "-conf", STATE / "Corefile"], LOGS / "coredns.log"))
    for node in NODES:
        node.start()
    for node in NODES:
        await node.until_ready()


async def main(command):
    if Path("/proc/self/uid_map").read_text().split()[1] == "0" or os.getppid() != 1:
        sys.exit("Start this with `make test-cluster`. As the machine's own root, it would change the machine.")
    downloads = Downloads.from_environment()
    programs.set_up(downloads)
    ip(
        "link set lo up",
        f"link add {BRIDGE} type bridge",
        f"address add {HOST}/24 dev {BRIDGE}",
        f"link set {BRIDGE} up",
    )
    with ExitStack() as processes:
        await asyncio.gather(start_nodes(downloads, processes), start_images(downloads, processes))
        child = await asyncio.create_subprocess_exec(*command)
        return await child.wait()


if __name__ == "__main__":
    try:
        sys.exit(asyncio.run(main(sys.argv[1:])))
    except KeyboardInterrupt:
        sys.exit(130)
