"""Prepares the interpreter for a quick start, and runs the `fleetscale` command."""

import gc
import io
import os
import sys


def main() -> None:
    # Start-up is most of a small what-if, so skip garbage collection during imports, and pydantic's plugin search.
    gc.disable()
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # The kubernetes library can't be imported by a user who has neither $HOME nor an entry in /etc/passwd.
    if os.path.expanduser("~") == "~":
        os.environ["HOME"] = "/"
    from autoscaler.cli.app import make_app

    app = make_app(sys.argv[1] if len(sys.argv) > 1 else None)
    gc.freeze()
    gc.enable()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The terminal may not be able to show a user's text.
    app(prog_name="fleetscale")
