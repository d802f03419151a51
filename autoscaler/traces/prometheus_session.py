"""Provides the trace reader's HTTP session, which treats proxies and certificates as the cluster's client does."""

import os
import ssl
import time
from collections.abc import Iterable
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from autoscaler.kube.proxies import proxy_for
from autoscaler.kube.throttle import MAX_RETRIES, MAX_WAIT_SECONDS, requested_wait
from webhooks.tls import verify_as_go_does


class _Adapter(HTTPAdapter):
    def __init__(self, context: ssl.SSLContext) -> None:
        super().__init__()
        self._context = context

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, {**pool, "ssl_context": self._context}

    def send(self, request: requests.PreparedRequest, *arguments: Any, **options: Any) -> requests.Response:
        proxy = proxy_for(str(request.url))
        options["proxies"] = {"all": proxy} if proxy else {}
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        for _ in range(MAX_RETRIES):
            response = super().send(request, *arguments, **options)
            seconds = requested_wait(response.status_code, response.headers.get("Retry-After", ""))
            if seconds is None or time.monotonic() + seconds > deadline:
                return response
            response.close()
            time.sleep(seconds)
        return super().send(request, *arguments, **options)


class PrometheusSession(requests.Session):
    """Obeys Retry-After, and keeps the `private` headers from any other host that a redirect leads to."""

    def __init__(self, private: Iterable[str]) -> None:
        super().__init__()
        self._private = list(private)
        # Otherwise a login from ~/.netrc would replace ours, and be sent to a server that it was not meant for.
        self.trust_env = False
        bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        self.verify = bundle or True
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if bundle else ssl.create_default_context()
        self._adapter = self.adapters["https://"] = _Adapter(verify_as_go_does(context))

    def get_adapter(self, url: str) -> HTTPAdapter:
        """Returns our own adapter, in place of the one that the Prometheus library mounts."""
        return self._adapter

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        super().rebuild_auth(prepared_request, response)
        if self.should_strip_auth(str(response.request.url), str(prepared_request.url)):
            for name in self._private:
                prepared_request.headers.pop(name, None)
