"""Runs the tests of tests/cluster on real nodes. Arguments go to pytest, and `--shell` gives a shell instead."""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

from autoscaler.sandbox.binaries import SandboxError
from tests.cluster.harness.downloads import download_all
from tests.cluster.harness.namespaces import Unsupported, check_machine, run_in_namespaces

# Tells a script that the machine can't run the tests, as opposed to their having failed.
UNSUPPORTED = 77


def command_for(arguments):
    if arguments[:1] == ["--shell"]:
        return ["bash", "--norc", *arguments[1:]]
    paths = [] if any(argument.startswith("tests/") for argument in arguments) else ["tests/cluster"]
    return [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-v", *paths, *arguments]


def find_agones():
    """Makes its folders absolute, since a link to one may not exist in the namespaces."""
    if not os.environ.get("AGONES"):
        return
    for name in ("AGONES", "AGONES_CRDS"):
        if not (os.environ.get(name) and Path(os.environ[name]).is_dir()):
            raise SandboxError(f"{name} must name a folder, and is {os.environ.get(name, '')!r}")
        os.environ[name] = str(Path(os.environ[name]).resolve())
    for program in ("controller", "extensions", "sdk-server"):
        if not Path(os.environ["AGONES"], program).is_file():
            raise SandboxError(f"Agones's {program} is not in {os.environ['AGONES']}")


def main(arguments):
    try:
        check_machine()
    except Unsupported as error:
        print(f"This machine can't run real nodes: {error}", file=sys.stderr)
        return UNSUPPORTED
    if arguments == ["--check"]:
        return 0
    try:
        find_agones()
        downloads = asyncio.run(download_all())
    except SandboxError as error:
        print(error, file=sys.stderr)
        return 1
    with tempfile.TemporaryDirectory(prefix="fleetscale-cluster-") as private:
        logs = Path(private, "logs")
        logs.mkdir()
        logs.chmod(0o777)  # The namespace's root is another user.
        status = run_in_namespaces(downloads, logs, command_for(arguments))
        if status:
            kept = shutil.copytree(logs, tempfile.mkdtemp(prefix="fleetscale-logs-"), dirs_exist_ok=True)
            os.chmod(kept, 0o700)
            print(f"The cluster's logs are in {kept}", file=sys.stderr)
    return status


if __name__ == "__main__":
    os.umask(0o022)  # The namespace's root has to read what is downloaded.
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
