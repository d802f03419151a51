"""Runs the commands that an operator would, on the test cluster."""

import asyncio
import json
from subprocess import PIPE

import yaml

from tests.support.shared import ROOT


class CommandFailed(AssertionError):
    """The message has the command, and what it printed."""


async def run(*command, stdin=None, cwd=ROOT):
    """Returns what the command printed."""
    words = list(map(str, command))
    process = await asyncio.create_subprocess_exec(*words, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=cwd)
    try:
        output, errors = await process.communicate((stdin or "").encode())
    except asyncio.CancelledError:
        process.kill()
        raise
    if process.returncode:
        raise CommandFailed(f"{' '.join(words)} exited with {process.returncode}:\n{output.decode()}{errors.decode()}")
    return output.decode()


async def kubectl(*arguments, stdin=None):
    return await run("kubectl", *arguments, stdin=stdin)


async def get(*arguments):
    return json.loads(await kubectl("get", *arguments, "-o", "json"))


async def apply(*manifests, namespace="default"):
    await kubectl("apply", "-n", namespace, "-f", "-", stdin=yaml.safe_dump_all(manifests))
