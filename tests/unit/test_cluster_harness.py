"""`make test-cluster` says at once if it can't run."""

import os
import subprocess
import sys

from tests.support.shared import ROOT

COMMAND = [sys.executable, "-m", "tests.cluster"]


def test_a_machine_that_gives_no_user_namespace_is_told_so_before_any_download(tmp_path):
    refuses = tmp_path / "unshare"
    refuses.write_text("#!/bin/sh\necho 'unshare failed: Operation not permitted' >&2; exit 1\n")
    refuses.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "FLEETSCALE_CACHE": str(tmp_path / "cache")}
    done = subprocess.run(COMMAND, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 77
    assert done.stderr.startswith("This machine can't run real nodes: ")
    assert not (tmp_path / "cache").exists()
