"""Gives a kubeconfig's cluster and user the meaning that they have for kubectl.

The kubernetes library passes over several settings in silence. Here each is either applied, or refused by name with a
ValueError. What is left for the library is a server, certificates, and a token or password.
"""

import base64
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec
import yaml

from autoscaler.kube.exec_plugin import run_plugin

Entry = dict[str, Any]
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_STATIC_LOGINS = ("token", "tokenFile", "username", "client-certificate", "client-certificate-data")
_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


def read_file(path: str) -> Entry:
    try:
        content = yaml.safe_load(Path(path).read_bytes()) or {}
    except yaml.MarkedYAMLError as error:  # Its own text quotes the lines around it, which may hold a token.
        place = f"line {error.problem_mark.line + 1} of " if error.problem_mark else ""
        raise ValueError(f"{place}{os.path.basename(path)} is not YAML: {error.problem}") from None
    except RecursionError:
        raise ValueError(f"{os.path.basename(path)} nests too deeply to be a kubeconfig") from None
    if not isinstance(content, dict):
        raise ValueError(f"{os.path.basename(path)} is not a kubeconfig")
    return content


def resolved(entry: Entry | None, file: str) -> Entry:
    """Return a cluster or user without its empty settings, and with its paths taken from the folder of its file."""
    folder = os.path.dirname(os.path.abspath(file))
    entry = {key: value for key, value in (entry or {}).items() if value}
    entry |= {key: os.path.join(folder, entry[key]) for key in _PATHS if key in entry}
    # A bare name is looked up in PATH.
    plugin = entry.get("exec")
    if isinstance(plugin, dict) and os.path.dirname(plugin.get("command") or ""):
        entry["exec"] = plugin | {"command": os.path.join(folder, plugin["command"])}
    return entry


def check_cluster(cluster: Entry) -> None:
    server = urlsplit(cluster.get("server", ""))
    if server.scheme not in ("http", "https") or not server.hostname:
        raise ValueError("server is not an address like https://cluster:6443")
    if "@" in server.netloc:
        raise ValueError("server holds a login, which belongs in the user's username and password")
    if "insecure-skip-tls-verify" in cluster and any(key.startswith("certificate-authority") for key in cluster):
        raise ValueError("insecure-skip-tls-verify can't be combined with certificate-authority")


def uses_tls(cluster: Entry) -> bool:
    return urlsplit(cluster["server"]).scheme == "https"


class _Impersonation(msgspec.Struct, rename="kebab"):
    user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


def impersonation(user: Entry) -> list[tuple[str, str]]:
    """Return the headers that `as`, `as-uid`, `as-groups` and `as-user-extra` call for. A name may repeat."""
    wanted = msgspec.convert(user, _Impersonation)
    headers = [("Impersonate-Uid", wanted.as_uid)] if wanted.as_uid else []
    headers += [("Impersonate-Group", group) for group in wanted.as_groups]
    for key, values in wanted.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if wanted.user:
        headers.append(("Impersonate-User", wanted.user))
    elif headers:
        raise ValueError("as-uid, as-groups and as-user-extra need a user in `as`")
    if not all(value.isprintable() for _, value in headers):
        raise ValueError("as, as-uid, as-groups and as-user-extra can't hold control characters")
    return headers


async def with_login(user: Entry, cluster: Entry) -> Entry:
    """Return the user with whatever its exec plugin or auth provider gives written in as plain settings."""
    user = dict(user)
    plugin = user.pop("exec", None)
    if os.path.isfile(user.get("tokenFile", "")):
        # The file is fresher than a token beside it. It can be empty for a moment, while it is rewritten.
        user["token"] = Path(user.pop("tokenFile")).read_text().strip() or user.get("token")
        if not user["token"]:
            raise ValueError("tokenFile is empty")
    # The library runs the gcp provider's command itself.
    provider = user.get("auth-provider")
    if provider and provider.get("name") != "gcp":
        user["token"] = _provider_token(user.pop("auth-provider"))
    if plugin and not any(key in user for key in _STATIC_LOGINS):
        status = await run_plugin(plugin, _cluster_info(cluster))
        if status.token:
            user["token"] = status.token
        if status.client_certificate_data and status.client_key_data:
            user["client-certificate-data"] = base64.b64encode(status.client_certificate_data.encode())
            user["client-key-data"] = base64.b64encode(status.client_key_data.encode())
    return user


def _provider_token(provider: Entry) -> str:
    """Return an OIDC ID token that is still valid. The library would renew it without verifying the issuer's TLS."""
    if provider.get("name") != "oidc":
        raise ValueError(f"auth-provider {provider.get('name')} is not supported; use an exec plugin")
    with suppress(LookupError, TypeError, ValueError, RecursionError):
        token: str = provider["config"]["id-token"]
        claims = msgspec.json.decode(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        if claims["exp"] > time.time():
            return token
    raise ValueError("auth-provider oidc has no valid id-token; run kubectl to renew it, or use an exec plugin")


def _cluster_info(cluster: Entry) -> Entry:
    """Return the cluster as `provideClusterInfo` describes it to a plugin."""
    keys = "server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression"
    info = {key: cluster[key] for key in (*keys, "certificate-authority-data") if key in cluster}
    if file := cluster.get("certificate-authority"):
        info.setdefault("certificate-authority-data", base64.b64encode(Path(file).read_bytes()).decode())
    extensions = {entry.get("name"): entry.get("extension") for entry in cluster.get("extensions", ())}
    return info | {"config": extensions.get(_EXEC_EXTENSION)}
