"""Provides two neighbours that could delay everyone else: a costly policy, and a slow admission webhook."""

import asyncio
import base64
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import trustme
from aiohttp import web

from autoscaler.kube.client import Json
from autoscaler.kube.resources import Resource
from autoscaler.platforms.agones import GAMESERVERS
from autoscaler.sandbox.process import LOOPBACK
from tests.support.cluster import Space, eventually
from tests.support.manifests import autoscaler, buffer, chain, every, largest, schedule, server
from tests.support.responder import responding

ADMISSION_SECONDS = 4
_WEBHOOKS = Resource("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations")


def costly_autoscaler(fleet_name: str) -> Json:
    """Return an autoscaler that ticks each second, with a Chain of 20 Max of 16 Schedules with distinct crons.

    The crons fire nearly every minute of a weekday that is three days off, so no entry ends the Chain early.
    """
    day = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")[(datetime.now(UTC).weekday() + 3) % 7]

    def one_max(minute: int) -> Json:
        crons = (f"{minute}-59 {hour}-23 * * {day}" for hour in range(16))
        return largest(**{f"s{n}": schedule(buffer(5), cron, "1h") for n, cron in enumerate(crons)})

    policy = chain(**{f"m{minute}": one_max(minute) for minute in range(20)})
    return autoscaler(policy, fleet_name, fleetName=fleet_name, sync=every(1))


async def _admit_slowly(request: web.Request) -> web.Response:
    review = await request.json()
    asked = review.pop("request")
    if not asked["dryRun"]:
        await asyncio.sleep(ADMISSION_SECONDS)
    return web.json_response(review | {"response": {"uid": asked["uid"], "allowed": True}})


@asynccontextmanager
async def slow_admission(space: Space) -> AsyncIterator[None]:
    """Delay the creation of every GameServer in one namespace, with a validating webhook on loopback."""
    authority = trustme.CA()
    async with responding(authority.issue_cert(LOOPBACK)) as responder:
        responder.reply = _admit_slowly
        rule = {"apiGroups": ["agones.dev"], "apiVersions": ["v1"], "resources": ["gameservers"]}
        webhook = {
            "name": "slow.fleetscale.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": responder.url, "caBundle": base64.b64encode(authority.cert_pem.bytes()).decode()},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
            "rules": [rule | {"operations": ["CREATE"]}],
        }
        await space.client.create(_WEBHOOKS.path(), {"metadata": {"name": space.name}, "webhooks": [webhook]})

        async def is_called() -> bool:
            await space.client.create(f"{GAMESERVERS.path(space.name)}?dryRun=All", server("trial", owner=None))
            return bool(responder.reviews)

        await eventually(is_called)
        yield
