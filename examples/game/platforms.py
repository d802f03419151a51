"""Tells Agones, or Kubernetes, how the game is doing."""

import asyncio
import json
import os
import ssl
import urllib.request
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


async def send(method: str, url: str, body: dict, headers: dict | None = None, context=None) -> bool:
    """Returns whether the request succeeded."""
    headers = headers or {"Content-Type": "application/json"}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers, method=method)
    try:
        response = await asyncio.to_thread(urllib.request.urlopen, request, timeout=5, context=context)
    except OSError as error:
        print(f"{method} {url} failed: {error}", flush=True)
        return False
    response.close()
    return True


async def until_done(attempt) -> None:
    while not await attempt():
        await asyncio.sleep(0.5)


class Agones:
    """Speaks to the sidecar, over the REST form of Agones's SDK."""

    def __init__(self, port: str) -> None:
        self._url = f"http://localhost:{port}"

    async def start(self) -> None:
        await self.ready_again()
        self._health = asyncio.create_task(self._send_health())

    async def ready_again(self) -> None:
        await until_done(lambda: send("POST", f"{self._url}/ready", {}))

    async def report_players(self, count: int, capacity: int) -> bool:
        if not os.environ.get("COUNTER"):
            return True
        return await send("PATCH", f"{self._url}/v1beta1/counters/{os.environ['COUNTER']}", {"count": count})

    async def shut_down(self) -> None:
        await until_done(lambda: send("POST", f"{self._url}/shutdown", {}))
        await asyncio.Event().wait()  # Agones ends the pod. An exit before that would count as a crash.

    async def _send_health(self) -> None:
        while True:
            await send("POST", f"{self._url}/health", {})
            await asyncio.sleep(2)


class Pod:
    """Follows fleetscale's conventions for a plain pod. It writes to its pod only if POD_NAME is set."""

    def __init__(self, port: int) -> None:
        self._port = port

    async def start(self) -> None:
        """The kubelet can't probe a UDP port, so the same TCP port answers HTTP while the game runs."""
        self._probes = await asyncio.start_server(self._answer_probe, port=self._port)

    async def _answer_probe(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.read(4096)
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
        writer.close()

    async def ready_again(self) -> None:
        await until_done(lambda: self._patch({"labels": {"fleetscale.dev/state": None}}))

    async def report_players(self, count: int, capacity: int) -> bool:
        if not os.environ.get("COUNTER"):
            return True
        counter = {f"counters.fleetscale.dev/{os.environ['COUNTER']}": f"{count}/{capacity}"}
        # The label keeps the pod from being evicted, also while fleetscale is down.
        labels = {"fleetscale.dev/in-use": "true"} if count else {}
        return await self._patch({"annotations": counter, "labels": labels})

    async def shut_down(self) -> None:
        """Exiting is enough: fleetscale replaces a claimed pod whose game has exited."""

    async def _patch(self, metadata: dict) -> bool:
        namespace = (ACCOUNT / "namespace").read_text()
        url = f"https://kubernetes.default.svc/api/v1/namespaces/{namespace}/pods/{os.environ['POD_NAME']}"
        token = (ACCOUNT / "token").read_text()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/merge-patch+json"}
        context = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
        return await send("PATCH", url, {"metadata": metadata}, headers, context)


def find_platform(port: int) -> Agones | Pod:
    sidecar_port = os.environ.get("AGONES_SDK_HTTP_PORT")
    return Agones(sidecar_port) if sidecar_port else Pod(port)
