"""Starts `fleetscale` by forking a process that has already imported it.

Imports are most of the CPU time that a test's controller uses. The child is still a process of its own, with the real
command line, but it skips the interpreter's start and shutdown. A test of those starts the program itself.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
from contextlib import suppress

from autoscaler.cli.main import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "autoscaler.cli.app", "autoscaler.cli.run", "autoscaler.manager"])


def _run(arguments, log, environment):
    os.setpgid(0, 0)
    with open(log, "ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["fleetscale", *arguments]
    main()


class ForkedCommand:
    """Runs `fleetscale` with these arguments. It has as much of Popen's interface as the sandbox's Process uses."""

    def __init__(self, arguments, log):
        log.touch()
        self._process = _CONTEXT.Process(target=_run, args=(list(map(str, arguments)), log, dict(os.environ)))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("fleetscale", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)
