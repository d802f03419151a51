"""Every client accepts the certificate authorities that Go does, and still verifies. A stand-in is the TLS server."""

import asyncio
import base64
import json

import pytest
import trustme

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import ClusterError
from autoscaler.traces.prometheus_trace import fetch_trace
from autoscaler.traces.trace import TraceError
from tests.support.certificates import be_as_strict_as_python_3_13, intermediate_only, without_key_identifiers
from tests.support.manifests import prometheus, webhook
from tests.support.responder import responding
from webhooks.client.errors import CalloutError

# Good as the answer to each of the clients.
SERIES = {"metric": {}, "value": [1, "7"]}
REPLY = {"response": {"scale": True, "replicas": 7}, "data": {"result": [SERIES]}}
RANGE = {"data": {"result": [{"metric": {}, "values": [[1, "7"], [2, "7"]]}]}}


@pytest.fixture(params=["kubeconfig", "webhook", "Prometheus policy", "trace reader"])
def seven_from(request, ask, write, monkeypatch):
    """Has one kind of client fetch the number from a server, trusting only the given bundle."""

    async def seven_from(url, bundle):
        encoded = base64.b64encode(bundle).decode()
        if request.param == "webhook":
            return await ask(webhook(url, caBundle=encoded))
        if request.param == "Prometheus policy":
            return await ask(prometheus("up", url, caBundle=encoded))
        if request.param == "trace reader":
            monkeypatch.setenv("REQUESTS_CA_BUNDLE", write(bundle, "ca.crt"))
            return (await asyncio.to_thread(fetch_trace, url, "up", start=1, end=2)).values[0]
        config = {
            "clusters": [{"name": "a", "cluster": {"server": url, "certificate-authority-data": encoded}}],
            "users": [{"name": "a", "user": {"token": "t"}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        }
        async with connect(Credentials(write([config]), "a")) as client:
            return (await client.get("/"))["response"]["replicas"]

    return seven_from


@pytest.mark.parametrize("authority", [intermediate_only, without_key_identifiers])
async def test_an_unusual_authority_is_accepted_and_the_server_is_still_verified(seven_from, authority, monkeypatch):
    bundle, certificate = authority()
    be_as_strict_as_python_3_13(monkeypatch)
    async with responding(certificate) as server:
        server.reply = lambda request: json.dumps(RANGE if "query_range" in request.path else REPLY).encode()
        assert await seven_from(server.url, bundle) == 7
        other_name = server.url.replace("127.0.0.1", "localhost")
        for url, trusted in ((server.url, trustme.CA().cert_pem.bytes()), (other_name, bundle)):
            with pytest.raises((CalloutError, ClusterError, TraceError), match="certificate verify failed"):
                await seven_from(url, trusted)
        assert len(server.reviews) == 1
