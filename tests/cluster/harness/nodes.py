"""Starts and stops nodes. Each is containerd, a kubelet and kube-proxy, in namespaces of its own."""

import json
import os
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from tests.cluster.harness.downloads import Downloads
from tests.cluster.harness.layout import AUTHORITY, BRIDGE, HOST, KUBECONFIG, LOGS, PODS, REGISTRY, STATE
from tests.cluster.harness.shell import kubectl

_CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{registry}/pause:3.10"
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
cni = {{bin_dir = "{plugins}", conf_dir = "/opt/cni"}}
# Every image is looked up in the cluster's own registry, whichever one its name has.
registry.mirrors."*".endpoint = ["http://{host}"]
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "authentication": {"x509": {"clientCAFile": "/opt/ca.crt"}},
    "authorization": {"mode": "AlwaysAllow"},
    "clusterDNS": [HOST],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    # A user namespace can't write cgroups, so limits are not enforced. Resizing would crash the kubelet.
    "featureGates": {"KubeletInUserNamespace": True, "InPlacePodVerticalScaling": False},
    "cgroupDriver": "cgroupfs",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "evictionHard": {"memory.available": "1%", "nodefs.available": "1%", "imagefs.available": "1%"},
    "imageGCHighThresholdPercent": 100,
}
_KUBE_PROXY = {
    "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
    "kind": "KubeProxyConfiguration",
    "clientConnection": {"kubeconfig": "/opt/kubeconfig"},
    "mode": "iptables",
    "clusterCIDR": PODS,
    "oomScoreAdj": 0,
    # These are the machine's settings, and not a namespace's. Zero leaves them alone.
    "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
}


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


@dataclass(frozen=True)
class Node:
    number: int

    @property
    def name(self):
        return f"node-{self.number}"

    @property
    def address(self):
        return f"10.200.0.{10 + self.number}"

    @property
    def pods(self):
        return f"10.244.{self.number}.0/24"

    @property
    def is_running(self):
        return self._pid_file.exists()

    @property
    def _pid_file(self):
        return STATE / f"{self.name}.pid"

    def start(self):
        """Boots it with empty disks. It is Ready a few seconds later."""
        namespaces = ["--net", "--mount", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
        script = [Path(__file__).with_name("node.sh"), self.name, self._write_settings(), LOGS]
        with open(LOGS / f"{self.name}.log", "a") as log:
            command = ["unshare", *namespaces, "sh", *script]
            pid = os.posix_spawnp(
                "unshare",
                list(map(str, command)),
                os.environ,
                file_actions=[(os.POSIX_SPAWN_DUP2, log.fileno(), 1), (os.POSIX_SPAWN_DUP2, log.fileno(), 2)],
                setsid=True,
            )
        self._pid_file.write_text(str(pid))
        while os.readlink(f"/proc/{pid}/ns/net") == os.readlink("/proc/self/ns/net"):
            time.sleep(0.01)
        ip(
            # The same hardware address at each boot, or the others would go on sending to the old one.
            f"link add {self.name} type veth peer name eth0 address 02:00:00:00:00:0{self.number} netns {pid}",
            f"link set {self.name} master {BRIDGE} up",
            f"route replace {self.pods} via {self.address}",
        )

    async def until_ready(self):
        for state in ("create", "condition=Ready"):
            await kubectl("wait", f"--for={state}", f"node/{self.name}", "--timeout=90s")

    def stop(self):
        """Cuts its cable and then its power, so that nothing on it gets to say goodbye."""
        ip(f"link delete {self.name}")
        os.kill(int(self._pid_file.read_text()), signal.SIGKILL)
        self._pid_file.unlink()

    def _write_settings(self):
        folder = STATE / self.name
        plugins = Downloads.from_environment().debian / "usr/lib/cni"
        routes = [f"route add {other.pods} via {other.address}" for other in NODES if other != self]
        network = ["link set lo up", f"address add {self.address}/24 dev eth0", "link set eth0 up"]
        files = {
            "network": "\n".join([*network, f"route add default via {HOST}", *routes, ""]),
            "containerd.toml": _CONTAINERD.format(registry=REGISTRY, host=HOST, plugins=plugins),
            "kubelet.json": json.dumps(_KUBELET),
            "kube-proxy.json": json.dumps(_KUBE_PROXY),
            "cni/pods.conflist": json.dumps(self._pod_network()),
            "kubeconfig": KUBECONFIG.read_text().replace(str(AUTHORITY), "/opt/ca.crt"),
        }
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content)
        shutil.copy(AUTHORITY, folder)
        return folder

    def _pod_network(self):
        addresses = {"type": "host-local", "subnet": self.pods, "routes": [{"dst": "0.0.0.0/0"}]}
        plugins = [{"type": "ptp", "ipam": addresses}, {"type": "portmap", "capabilities": {"portMappings": True}}]
        return {"cniVersion": "0.4.0", "name": "pods", "plugins": plugins}


NODES = (Node(1), Node(2))
