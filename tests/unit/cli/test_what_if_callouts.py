"""`what-if` calls a webhook only when it is told to."""

import asyncio

from aiohttp import web

from tests.support.manifests import (
    autoscaler,
    buffer,
    chain,
    fleet,
    pool,
    webhook,
)


async def test_what_if_calls_only_when_asked(responder, cli, write):
    responder.reply = lambda _: web.Response(status=500) if len(responder.reviews) > 1 else 12
    path = write([autoscaler(chain(hook=webhook(responder.url), fallback=buffer(1))), fleet(5)])

    async def desired(*flags):
        return (await asyncio.to_thread(cli, "what-if", "-f", path, "-o", "json", *flags)).json["decisions"][0][
            "desiredReplicas"
        ]

    assert [await desired(), await desired("--answer", "hook=8"), await desired("--answer", "3", "--call")] == [5, 8, 3]
    assert not responder.connections
    assert [await desired("--call"), await desired("--call")] == [12, 5]


async def test_what_if_asks_once_for_an_autoscaler_in_a_pool(responder, cli, write):
    responder.reply = 12
    path = write([autoscaler(webhook(responder.url)), fleet(5), pool(maxServers=9)])
    report = (await asyncio.to_thread(cli, "what-if", "-f", path, "-o", "json", "--call")).json
    assert (report["decisions"][0]["desiredReplicas"], report["pools"][0]["short"]) == (9, {"scaler": 3})
    assert len(responder.reviews) == 1
