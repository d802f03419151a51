"""A throwaway cluster on loopback, for `fleetscale demo`, the tests and the benchmarks.

The control plane is real: `binaries` installs etcd and kube-apiserver, `control_plane` runs them, and `definitions`
gives them the CRDs. `controller` and `gateway` run fleetscale against them, and `prometheus` a Prometheus. Each is a
`process` that is killed when its block ends. There is no kubelet, so whatever would run or use a game server is a
stand-in, and has that in its file's name. `stand_in` is their base, which lags and is rate-limited as a real controller
is. `demo` and `demo_surge` put all this together.
"""
