"""Service accounts' tokens, from the real API server."""

from autoscaler.kube.resources import Resource

ACCOUNTS = Resource("v1", "serviceaccounts")


async def token_of(client, namespace, account, **spec):
    return (await client.create(ACCOUNTS.path(namespace, account, "token"), {"spec": spec}))["status"]["token"]
