"""The controller as the chart runs it. With no kubelet here, bubblewrap stands in for the container runtime.

It gives the process the pod's user, a read-only file system, no capabilities and the service account's files. It needs
no root, only user namespaces.
"""

import json
import os
import shutil
import subprocess
import sys
import warnings

import pytest

from autoscaler.sandbox.binaries import BUBBLEWRAP, install
from autoscaler.sandbox.control_plane import answers
from autoscaler.sandbox.process import LOOPBACK, Process, free_ports
from tests.support.accounts import token_of
from tests.support.chart import pod_of
from tests.support.ci import IN_CI
from tests.support.cluster import eventually
from tests.support.manifests import autoscaler, every, fleet, wasm
from tests.support.shared import ROOT
from tests.support.wasm import SEVEN
from tools.chart import render

PROBE = """\
import os
places = ".", "/", "/dev/shm", "/run", "/tmp", "/var/tmp", os.path.expanduser("~")
print(os.getuid(), os.getgid(), [each for each in places if os.access(each, os.W_OK)])
"""


async def confinement(pod, account, history):
    """Returns the start of a command that runs the rest as the pod's container, or None if this machine can't."""
    if sys.platform != "linux":
        return None
    user, (container,) = pod["securityContext"], pod["containers"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert container["volumeMounts"] == [{"name": "history", "mountPath": "/history"}]
    bubblewrap = [await install(BUBBLEWRAP) / "bwrap", "--unshare-user", "--ro-bind", "/", "/"]
    if subprocess.run([*bubblewrap, "true"], check=False).returncode:
        return None
    run = os.path.realpath("/var/run")
    return [
        *bubblewrap,
        *("--uid", str(user["runAsUser"]), "--gid", str(user["runAsGroup"]), "--cap-drop", "ALL"),
        *("--dev", "/dev", "--remount-ro", "/dev", "--chdir", ROOT, "--die-with-parent"),
        *("--tmpfs", run, "--ro-bind", account, f"{run}/secrets/kubernetes.io/serviceaccount", "--remount-ro", run),
        *("--bind", history, history),
    ]


@pytest.mark.parametrize("home", [["HOME=/"], []], ids=["HOME=/, as a runtime sets it", "no HOME"])
async def test_a_wasm_policy_scales_as_uid_65532_with_only_its_volume(plane, space, apply, responder, tmp_path, home):
    apply(text := await render(space.name, {"replicas": 0, "watchNamespace": space.name}))
    (account := tmp_path / "account").mkdir()
    (account / "token").write_text(token := await token_of(space.client, space.name, "fleetscale"))
    shutil.copy(plane.authority, account / "ca.crt")

    pod, address = pod_of(text), f"{LOOPBACK}:{free_ports(1)[0]}"
    arguments = [each.replace("--listen=:8080", f"--listen={address}") for each in pod["containers"][0]["args"]]
    assert f"--listen={address}" in arguments
    arguments = [each.replace(":8081", f":{free_ports(1)[0]}") for each in arguments]
    (history := tmp_path / "history").mkdir()  # A read-only root has no place to mount it at.
    arguments = [each.replace("=/history/", f"={history}/") for each in arguments]
    variables = [f"{each['name']}={each['value']}" for each in pod["containers"][0].get("env", ())]
    variables += [f"KUBERNETES_SERVICE_HOST={LOOPBACK}", f"KUBERNETES_SERVICE_PORT={plane.port}"]
    if confined := await confinement(pod, account, history):
        python = [*confined, "env", "-i", *variables, *home, sys.executable]
        assert subprocess.check_output([*python, "-c", PROBE], text=True) == "65532 65532 []\n"
    else:
        assert not IN_CI, "CI must allow user namespaces"
        warnings.warn("With no user namespaces here, the controller lacks only a home, not every right.", stacklevel=1)
        python = ["env", "-i", *variables, "HOME=/dev/null", sys.executable]
        arguments += ["--kubeconfig", plane.write_kubeconfig(tmp_path / "kubeconfig", {"token": token})]

    responder.reply = SEVEN
    await space.create(fleet(1), scaler := autoscaler(wasm(responder.url), sync=every(1)))

    async def outcome():
        return await space.replicas(), await space.events("PolicyFailed")

    with Process([*python, "-m", "autoscaler", *arguments], tmp_path / "controller.log") as controller:
        await controller.wait_until(lambda: answers(f"http://{address}/readyz"))
        await eventually(outcome, (7, []))
        await eventually(lambda: space.status(scaler, "desiredReplicas"), 7)
    assert {json.loads(line)["level"] for line in controller.log.read_text().splitlines()} == {"info"}
    assert (history / "record.db").stat().st_size
