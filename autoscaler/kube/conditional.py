"""Sends requests about an object that may have changed, or been deleted, since it was read."""

from collections.abc import Iterator
from contextlib import contextmanager

from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import ApiError, Outdated


@contextmanager
def outdated_if_changed() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        # A failed test in a JSON Patch is a 422 that names no cause; an admission check's 422 names one.
        if error.status in (404, 409) or (error.status == 422 and "rejected our request" in str(error)):
            raise Outdated from error
        raise


def as_operations(body: Json, patch: Json, path: str = "") -> Iterator[Json]:
    """Turns a merge patch of `body` into the operations of a JSON Patch, which leave all other keys alone."""
    for key, value in patch.items():
        place = f"{path}/{key.replace('~', '~0').replace('/', '~1')}"
        if isinstance(value, dict):
            if not isinstance(inner := body.get(key), dict):
                # Somebody may have made this map since `body` was read. A test for null passes where there is none.
                yield {"op": "test", "path": place, "value": inner}
                yield {"op": "add", "path": place, "value": (inner := {})}
            yield from as_operations(inner, value, place)
        elif value is not None:
            yield {"op": "add", "path": place, "value": value}
        elif key in body:
            yield {"op": "remove", "path": place}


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
    with outdated_if_changed():
        return await (client.patch(path, patch, strategic=True) if strategic else client.patch(path, patch))


async def patch_generation(client: Client, path: str, body: Json, patch: Json) -> Json:
    """Applies a merge patch if the object still has the spec of `body`. Raises Outdated if not.

    A condition on the resourceVersion could fail for ever on a busy object, whose status never stops changing.
    """
    tests = [
        {"op": "test", "path": f"/metadata/{key}", "value": body["metadata"][key]} for key in ("uid", "generation")
    ]
    with outdated_if_changed():
        return await client.patch(path, [*tests, *as_operations(body, patch)])


async def delete_version(client: Client, path: str, version: str) -> Json:
    """Delete the object if it is still at this resourceVersion. Raises Outdated if not."""
    with outdated_if_changed():
        return await client.delete(path, {"preconditions": {"resourceVersion": version}})
