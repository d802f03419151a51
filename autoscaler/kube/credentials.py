"""Finds the API server and the credentials for it, with the `kubernetes` library, which is slow to import."""

import os
from collections.abc import Sequence
from pathlib import Path

from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.config.incluster_config import InClusterConfigLoader
from kubernetes.aio.config.kube_config import load_kube_config_from_dict

from autoscaler.kube.kubeconfig import Entry, check_cluster, impersonation, read_file, resolved, uses_tls, with_login
from autoscaler.kube.proxies import proxy_for
from autoscaler.kube.resources import ClusterError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class ClusterConfig(Configuration):
    """Adds the impersonation headers to the library's configuration."""

    impersonation: Sequence[tuple[str, str]] = ()

    @property
    def authorization(self) -> str:
        """Return the value of the Authorization header, or "" if there is none."""
        return str(self.api_key.get("BearerToken", "")).strip()


class Credentials:
    """Loads credentials from --kubeconfig, $KUBECONFIG, the pod's service account, or ~/.kube/config."""

    def __init__(
        self,
        kubeconfig: str | os.PathLike[str] | None = None,
        context: str | None = None,
        service_account: Path = SERVICE_ACCOUNT,
    ) -> None:
        named = os.fspath(kubeconfig or os.environ.get("KUBECONFIG", ""))
        self._in_cluster = not (named or context) and "KUBERNETES_SERVICE_HOST" in os.environ
        self._kubeconfig = named or "~/.kube/config"
        self._context = context
        self._service_account = service_account

    async def load(self) -> ClusterConfig:
        """Read the files again, and run any exec plugin. Raises ClusterError."""
        config = ClusterConfig()
        try:
            if self._in_cluster:
                token = self._service_account / "token"
                authority = self._service_account / "ca.crt"
                InClusterConfigLoader(str(token), str(authority), False).load_and_set(config)
            else:
                await self._load_kubeconfig(config)
            if config.authorization.lower() == "bearer" or not config.authorization.isprintable():
                raise ValueError("the token is blank, or has characters that can't go in a header")
            config.proxy = proxy_for(config.host, config.proxy)
        except ClusterError:
            raise
        except Exception as error:  # A malformed file makes the library raise nearly anything.
            source = "the pod's service account" if self._in_cluster else self._kubeconfig
            first_line = str(error).partition("\n")[0]
            raise ClusterError(f"can't load credentials from {source}: {first_line}") from None
        return config

    def namespace(self) -> str:
        """Return the namespace that kubectl would use. Call it after `load`."""
        if self._in_cluster:
            file = self._service_account / "namespace"
            return file.read_text().strip() if file.exists() else "default"
        return str(_entry(self._files(), "context", self._context).get("namespace", "default"))

    async def _load_kubeconfig(self, config: ClusterConfig) -> None:
        files = self._files()
        # Keep the first context found, so that `kubectl config use-context` can't move a running controller.
        self._context = self._context or self._current_context(files)
        context = _entry(files, "context", self._context)
        cluster = _entry(files, "cluster", context.get("cluster"))
        user = _entry(files, "user", context["user"]) if "user" in context else {}
        check_cluster(cluster)
        config.impersonation = impersonation(user)
        if not uses_tls(cluster):
            # As in kubectl, no login is read and no plugin is run. Impersonation is no secret, and is still sent.
            user = {}
        chosen = {
            "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
            "clusters": [{"name": "chosen", "cluster": cluster}],
            "users": [{"name": "chosen", "user": await with_login(user, cluster)}],
        }
        await load_kube_config_from_dict(chosen, "chosen", config)

    def _files(self) -> dict[str, Entry]:
        """Return each file's content by its path, in order. As for kubectl, a missing or empty file is passed over."""
        paths = map(os.path.expanduser, self._kubeconfig.split(os.pathsep))
        present = [path for path in paths if os.path.isfile(path) and os.path.getsize(path)]
        if not present:
            raise ClusterError(f"no kubeconfig at {self._kubeconfig}; name one with --kubeconfig or KUBECONFIG")
        return {path: read_file(path) for path in present}

    def _current_context(self, files: dict[str, Entry]) -> str:
        """Return the first file's current context, as kubectl does. The library would take the last file's."""
        for content in files.values():
            if content.get("current-context"):
                return str(content["current-context"])
        raise ClusterError(f"{self._kubeconfig} has no current context; name one with --context")


def _entry(files: dict[str, Entry], kind: str, name: str | None) -> Entry:
    """Return the first context, cluster or user of that name."""
    for path, content in files.items():
        for entry in content.get(f"{kind}s") or ():
            if entry.get("name") == name:
                return resolved(entry.get(kind), path)
    raise ValueError(f"it has no {kind} named {name}")
