"""Runs Agones's real allocator service as a pod, with the names and kinds of certificate that its chart gives it."""

import asyncio
import base64
import json
import os
import ssl
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from autoscaler.sandbox.process import LOOPBACK
from tests.cluster.harness.images import from_files, push
from tests.cluster.harness.layout import LOGS, REGISTRY
from tests.cluster.harness.shell import apply, get, kubectl, run

NAMESPACE = "agones-system"
IS_GIVEN = bool(os.environ.get("AGONES")) and Path(os.environ["AGONES"], "allocator").exists()
_IMAGE = f"{REGISTRY}/agones-allocator:test"
_LABELS = {"app": "allocator"}
# Helm makes them, as for Agones: neither the server's nor the client's has any name, and the client's signs itself.
_CERTIFICATES = """
{{- $authority := genCA "allocation" 1 }}
{{- $server := genSignedCert "" nil nil 1 $authority }}
{{- $client := genSelfSignedCert "" nil nil 1 }}
{{- $secrets := dict
  "allocator-tls" (dict "tls.crt" $server.Cert "tls.key" $server.Key)
  "allocator-tls-ca" (dict "tls-ca.crt" $authority.Cert)
  "allocator-client-ca" (dict "client-ca.crt" $authority.Cert "allocator-client.default.crt" $client.Cert)
  "matchmaker" (dict "tls.crt" $client.Cert "tls.key" $client.Key) }}
{{- range $name, $files := $secrets }}
---
{{ toJson (dict "apiVersion" "v1" "kind" "Secret" "metadata" (dict "name" $name) "stringData" $files) }}
{{- end }}
"""


def _manifests():
    secrets = {"tls": "allocator-tls", "client-ca": "allocator-client-ca"}
    container = {
        "name": "allocator",
        "image": _IMAGE,
        "args": ["--http-port=8443", "--grpc-port=8443"],
        "volumeMounts": [{"name": name, "mountPath": f"/home/allocator/{name}"} for name in secrets],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 1},
    }
    volumes = [{"name": name, "secret": {"secretName": secret}} for name, secret in secrets.items()]
    pod = {"containers": [container], "volumes": volumes, "terminationGracePeriodSeconds": 1}
    deployment = {"selector": {"matchLabels": _LABELS}, "template": {"metadata": {"labels": _LABELS}, "spec": pod}}
    service = {"selector": _LABELS, "ports": [{"port": 443, "targetPort": 8443}]}
    metadata = {"name": "agones-allocator"}
    return [
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment},
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service},
    ]


@asynccontextmanager
async def running_allocator():
    await from_files(_IMAGE, {"/allocator": Path(os.environ["AGONES"], "allocator")}, '--entrypoint=["/allocator"]')
    await push(_IMAGE)
    with tempfile.TemporaryDirectory() as chart:
        Path(chart, "templates").mkdir()
        Path(chart, "templates/secrets.yaml").write_text(_CERTIFICATES)
        Path(chart, "Chart.yaml").write_text(json.dumps({"apiVersion": "v2", "name": "secrets", "version": "1.0.0"}))
        await run("helm", "install", "secrets", chart, "--namespace", NAMESPACE, "--create-namespace")
    account = f"--serviceaccount={NAMESPACE}:default"
    await kubectl("create", "clusterrolebinding", "allocator", "--clusterrole=cluster-admin", account)
    try:
        await apply(*_manifests(), namespace=NAMESPACE)
        await kubectl("rollout", "status", "-n", NAMESPACE, "deployment/agones-allocator", "--timeout=2m")
        yield
    finally:
        logs = await kubectl("logs", "-n", NAMESPACE, "--selector=app=allocator", "--tail=-1", "--ignore-errors")
        (LOGS / "agones-allocator.log").write_text(logs)
        await kubectl("delete", "clusterrolebinding", "allocator")
        await kubectl("delete", "namespace", NAMESPACE, "--wait=false")


async def client_context(protocol, *, with_certificate=True):
    """Returns a matchmaker's TLS settings. It checks who signed the server's certificate, since that has no name."""

    async def secret(name):
        data = (await get("secret", name, "-n", NAMESPACE))["data"]
        return "".join(base64.b64decode(value).decode() for value in data.values())

    context = ssl.create_default_context(cadata=await secret("allocator-tls-ca"))
    context.check_hostname = False
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["h2" if protocol == "grpc" else "http/1.1"])
    if with_certificate:
        with tempfile.NamedTemporaryFile("w") as pair:
            pair.write(await secret("matchmaker"))
            pair.flush()
            context.load_cert_chain(pair.name)
    return context


@asynccontextmanager
async def tls_tunnel(address, context):
    """Yields a plain port on loopback that leads to this address. Python's gRPC can't skip the check of a name."""

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def connect(reader, writer):
        try:
            far_reader, far_writer = await asyncio.open_connection(*address, ssl=context)
        except OSError:
            writer.close()
        else:
            await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    server = await asyncio.start_server(connect, LOOPBACK)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
