"""Measures the image beside the last release's: make test-cluster ARGS="--shell -c 'python -m benchmarks.image'"."""

import asyncio
import statistics

from tests.cluster.harness.images import build_fleetscale, size_of
from tests.cluster.harness.shell import kubectl
from tests.cluster.support import chart

_STARTS = 9
# Starts one more controller in the pod, which acts on nothing, and prints the seconds until it has read the cluster.
_TIME_A_START = """
import subprocess, time
began = time.monotonic()
command = ["/opt/fleetscale/bin/fleetscale", "run", "--selector=no=autoscaler"]
with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as controller:
    next(line for line in controller.stdout if "Caches are synced" in line)
    print(time.monotonic() - began)
    controller.kill()
"""


async def main():
    for name, version in (("The last release", chart.released()), ("Today", chart.TODAY)):
        await chart.uninstall()
        await version.install(replicas=1)
        start = ["exec", "-n", chart.NAMESPACE, "deployment/fleetscale", "--", "python", "-c", _TIME_A_START]
        seconds = [float(await kubectl(*start)) for _ in range(_STARTS)]
        size = await size_of(await build_fleetscale(version.source))
        print(f"{name}: {size / 1e6:.0f} MB, and a median start of {statistics.median(seconds):.2f} s")


if __name__ == "__main__":
    asyncio.run(main())
