"""Runs a real etcd and kube-apiserver on loopback, with stand-ins for Agones's controllers and for players."""
