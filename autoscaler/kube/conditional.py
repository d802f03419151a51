"""Sends requests about an object that may have changed, or been deleted, since it was read."""

from collections.abc import Iterator
from contextlib import contextmanager

from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import ApiError, Outdated


@contextmanager
def _outdated_if_changed() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status in (404, 409):
            raise Outdated from error
        raise


async def get_if_there(client: Client, path: str) -> Json | None:
    try:
        return await client.get(path)
    except ApiError as error:
        if error.status != 404:
            raise
        return None


async def patch_version(client: Client, path: str, version: str, patch: Json, *, strategic: bool = False) -> Json:
    """Apply a merge patch if the object is still at this resourceVersion. Raises Outdated if not."""
    patch = patch | {"metadata": patch.get("metadata", {}) | {"resourceVersion": version}}
    with _outdated_if_changed():
        return await (client.patch(path, patch, strategic=True) if strategic else client.patch(path, patch))


async def delete_version(client: Client, path: str, version: str) -> Json:
    """Delete the object if it is still at this resourceVersion. Raises Outdated if not."""
    with _outdated_if_changed():
        return await client.delete(path, {"preconditions": {"resourceVersion": version}})
