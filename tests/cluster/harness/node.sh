#!/bin/sh
# Is process 1 of one node, in namespaces of its own. Arguments: its name, its settings' folder, and the logs' folder.
set -eu
name=$1 settings=$2 logs=$3

hostname "$name"
mount --no-mtab --rbind "$settings" /opt
mount --no-mtab --rbind "$logs" /var/tmp
for folder in /run /var/lib /var/log; do
    mount --no-mtab -t tmpfs -o mode=755 tmpfs "$folder"
done
mkdir /run/cgroup
mount --no-mtab --rbind /sys/fs/cgroup /run/cgroup
mount --no-mtab -t sysfs sysfs /sys
mount --no-mtab --move /run/cgroup /sys/fs/cgroup
mount --no-mtab --make-rshared /

until ip link show eth0 >/dev/null 2>&1; do sleep 0.05; done
ip -batch /opt/network
echo 1 >/proc/sys/net/ipv4/ip_forward

containerd --config /opt/containerd.toml >>"/var/tmp/$name-containerd.log" 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.05; done
kubelet --config /opt/kubelet.json --kubeconfig /opt/kubeconfig >>"/var/tmp/$name-kubelet.log" 2>&1 &
kube-proxy --config /opt/kube-proxy.json >>"/var/tmp/$name-kube-proxy.log" 2>&1 &
wait
