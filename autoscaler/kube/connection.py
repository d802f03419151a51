"""Credentials and transport. The only module that knows the `kubernetes` library, which is slow to import."""

import asyncio
import logging
import os
import time
from pathlib import Path
from typing import Any, Self

import aiohttp
from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.client.rest import RESTClientObject
from kubernetes.aio.config.incluster_config import InClusterConfigLoader
from kubernetes.aio.config.kube_config import KubeConfigMerger, load_kube_config

from autoscaler.kube.resources import ClusterError

log = logging.getLogger(__name__)
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
REFRESH_SECONDS = 60.0
# A burst of 401s shares one refresh, since an exec plugin may be slow or prompt for a login.
_MIN_REFRESH_GAP_SECONDS = 1.0


class Credentials:
    """Where credentials come from: --kubeconfig, $KUBECONFIG, the pod's service account, or ~/.kube/config."""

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

    async def load(self) -> Configuration:
        configuration = Configuration()
        try:
            if self._in_cluster:
                token, authority = self._service_account / "token", self._service_account / "ca.crt"
                InClusterConfigLoader(str(token), str(authority), False).load_and_set(configuration)
            else:
                # Pinned, so that `kubectl config use-context` can't move a running controller.
                self._context = self._context or self._current_context()
                await load_kube_config(self._kubeconfig, self._context, configuration, persist_config=False)
        except ClusterError:
            raise
        except Exception as error:  # A malformed file makes the library raise nearly anything.
            source = "the pod's service account" if self._in_cluster else self._kubeconfig
            # A YAML error quotes the lines around it, which may hold a token.
            raise ClusterError(f"can't load credentials from {source}: {str(error).partition(chr(10))[0]}") from None
        return configuration

    def namespace(self) -> str:
        """The one that kubectl would use. Call it after `load`."""
        if self._in_cluster:
            file = self._service_account / "namespace"
            return file.read_text().strip() if file.exists() else "default"
        context = KubeConfigMerger(self._kubeconfig).config["contexts"].get_with_name(self._context)
        return str(context["context"].safe_get("namespace") or "default")

    def _current_context(self) -> str:
        """kubectl takes the first file's current context. The library would take the last one's."""
        if not any(os.path.isfile(os.path.expanduser(each)) for each in self._kubeconfig.split(os.pathsep)):
            raise ClusterError(f"no kubeconfig at {self._kubeconfig}; name one with --kubeconfig or KUBECONFIG")
        for config in KubeConfigMerger(self._kubeconfig).config_files.values():
            if config.get("current-context"):
                return str(config["current-context"])
        raise ClusterError(f"{self._kubeconfig} has no current context; name one with --context")


class Connection:
    """Sends requests with credentials that are read again every minute, and whenever one is refused."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._refreshing = asyncio.Lock()
        self._refreshed_at = 0.0

    async def __aenter__(self) -> Self:
        self._configuration = await self._credentials.load()
        self.host = str(self._configuration.host)
        try:
            self._transport = RESTClientObject(self._configuration)
        except OSError as error:
            raise ClusterError(f"can't load the certificates for {self.host}: {error}") from None
        self._refresher = asyncio.create_task(self._refresh_periodically())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._refresher.cancel()
        await self._transport.close()

    async def send(
        self, method: str, path: str, *, body: Any, content_type: str, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        async def attempt() -> aiohttp.ClientResponse:
            headers = {"Accept": "application/json", "Content-Type": content_type, "User-Agent": "fleetscale"}
            if token := self._configuration.api_key.get("BearerToken"):
                headers["Authorization"] = token.strip()
            reply = await self._transport.request(method, self.host + path, headers, body, None, timeout)
            response: aiohttp.ClientResponse = reply.response
            return response

        response = await attempt()
        if response.status != 401:
            return response
        response.close()
        await self._refresh()
        return await attempt()

    async def _refresh_periodically(self) -> None:
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            await self._refresh()

    async def _refresh(self) -> None:
        async with self._refreshing:
            if time.monotonic() - self._refreshed_at < _MIN_REFRESH_GAP_SECONDS:
                return
            try:
                fresh = await self._credentials.load()
                if fresh.host != self.host:
                    raise ClusterError(f"the context now names another server, {fresh.host}")
                if fresh.cert_file:
                    self._transport.ssl_context.load_cert_chain(fresh.cert_file, fresh.key_file)
                self._configuration.api_key = fresh.api_key
            except (ClusterError, OSError) as error:
                log.warning("Keeping the old credentials: %s", error)
            self._refreshed_at = time.monotonic()
