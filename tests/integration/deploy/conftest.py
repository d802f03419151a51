import subprocess

import pytest


@pytest.fixture
def apply(plane, write):
    def apply(text, *flags):
        command = [plane.programs / "kubectl", "--kubeconfig", plane.kubeconfig, "--cache-dir", plane.folder, "apply"]
        done = subprocess.run([*command, "--server-side", *flags, "-f", write(text)], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")

    return apply
