"""Runs a kubeconfig's exec plugin as kubectl does.

The kubernetes library's own runner hides a failure, ignores `provideClusterInfo`, and can't be stopped.
"""

import asyncio
import os
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from typing import Any, Literal

import msgspec

from crds.parsing.text import excerpt


class ExecError(Exception):
    """The plugin gave no credentials."""


class _Variable(msgspec.Struct):
    name: str
    value: str = ""


class _Plugin(msgspec.Struct, rename="camel"):
    command: str
    api_version: str
    args: list[str] | None = None
    env: list[_Variable] | None = None
    install_hint: str | None = None
    provide_cluster_info: bool | None = None
    interactive_mode: Literal["Never", "IfAvailable", "Always"] | None = None


class ExecStatus(msgspec.Struct, rename="camel"):
    """Holds what a plugin returned: a token, a certificate with its key in PEM, or both."""

    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None


class _Output(msgspec.Struct, rename="camel"):
    api_version: str
    status: ExecStatus


async def run_plugin(settings: object, cluster: dict[str, Any]) -> ExecStatus:
    """Run the plugin of a user's `exec` block. It is told `cluster` if it asks. Raises ExecError."""
    try:
        plugin = msgspec.convert(settings, _Plugin)
    except msgspec.ValidationError as error:
        raise ExecError(f"exec: {error}") from None
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise ExecError("exec: interactiveMode is Always, but standard input is not a terminal")
    spec = {"interactive": interactive} | ({"cluster": cluster} if plugin.provide_cluster_info else {})
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    variables = {variable.name: variable.value for variable in plugin.env or ()}
    variables["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(request).decode()
    return _status(plugin, await _output(plugin, variables, interactive))


async def _output(plugin: _Plugin, variables: dict[str, str], interactive: bool) -> bytes:
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args or (),
            env=os.environ | variables,
            # The plugin must not read piped input, which may hold manifests. On a terminal, its prompts must show.
            stdin=None if interactive else DEVNULL,
            stdout=PIPE,
            stderr=None if os.isatty(2) else PIPE,
        )
    except OSError as error:
        hint = f". {_one_line(plugin.install_hint)}" if plugin.install_hint else ""
        raise ExecError(f"exec: can't run {plugin.command}: {error.strerror}{hint}") from None
    try:
        output, complaint = await process.communicate()
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            process.kill()
        raise
    if process.returncode:
        said = f": {_one_line(complaint.decode(errors='replace'))}" if complaint else ""
        raise ExecError(f"exec: {plugin.command} exited with status {process.returncode}{said}")
    return output


def _status(plugin: _Plugin, output: bytes) -> ExecStatus:
    try:
        credential = msgspec.json.decode(output, type=_Output)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ExecError(f"exec: {plugin.command} printed no ExecCredential: {error}") from None
    status = credential.status
    if credential.api_version != plugin.api_version:
        found = excerpt(credential.api_version)
        raise ExecError(f"exec: apiVersion is {plugin.api_version}, but {plugin.command} answered in {found}")
    if bool(status.client_certificate_data) != bool(status.client_key_data):
        raise ExecError(f"exec: {plugin.command} gave a certificate or a key, but not both")
    if not (status.token or status.client_certificate_data):
        raise ExecError(f"exec: {plugin.command} gave neither a token nor a certificate")
    return status


def _one_line(text: str) -> str:
    return excerpt(" ".join(text.split()), most=400)
