"""Sends requests about an object that may have changed, or been deleted, since it was read, and sorts their errors."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import ApiError, Outdated


@contextmanager
def outdated_if_changed() -> Iterator[None]:
    """Raises Outdated in place of an error which says that the object has gone, or that a condition has failed."""
    try:
        yield
    except ApiError as error:
        # A failed test in a JSON Patch is a 422 that names no cause; an admission check's 422 names one.
        is_failed_test = error.status == 422 and "rejected our request" in str(error)
        if error.status in (404, 409) or is_failed_test:
            raise Outdated from error
        raise


def as_operations(body: Json, patch: Json, path: str = "") -> Iterator[Json]:
    """Turns a merge patch of `body` into the operations of a JSON Patch, which leave all other keys alone."""
    for key, value in patch.items():
        escaped = key.replace("~", "~0").replace("/", "~1")
        pointer = f"{path}/{escaped}"
        if isinstance(value, dict):
            inner = body.get(key)
            if not isinstance(inner, dict):
                # Somebody may have made this map since `body` was read. A test for null passes where there is none.
                yield {"op": "test", "path": pointer, "value": inner}
                yield {"op": "add", "path": pointer, "value": {}}
                inner = {}
            yield from as_operations(inner, value, pointer)
        elif value is not None:
            yield {"op": "add", "path": pointer, "value": value}
        elif key in body:
            yield {"op": "remove", "path": pointer}


async def get_if_there(client: Client, path: str) -> Json | None:
    try:
        return await client.get(path)
    except ApiError as error:
        if error.status != 404:
            raise
        return None


async def patch_version(client: Client, path: str, version: str, patch: Json, *, strategic: bool = False) -> Json:
    """Applies a merge patch if the object is still at this resourceVersion. Raises Outdated if not."""
    metadata = patch.get("metadata", {}) | {"resourceVersion": version}
    patch = patch | {"metadata": metadata}
    with outdated_if_changed():
        if strategic:
            return await client.patch(path, patch, strategic=True)
        return await client.patch(path, patch)


async def patch_generation(client: Client, path: str, body: Json, patch: Json) -> Json:
    """Applies a merge patch if the object still has the spec of `body`. Raises Outdated if not.

    A condition on the resourceVersion could fail for ever on a busy object, whose status never stops changing.
    """
    operations = [
        {"op": "test", "path": "/metadata/uid", "value": body["metadata"]["uid"]},
        {"op": "test", "path": "/metadata/generation", "value": body["metadata"]["generation"]},
        *as_operations(body, patch),
    ]
    with outdated_if_changed():
        return await client.patch(path, operations)


async def delete_version(client: Client, path: str, version: str) -> Json:
    """Deletes the object if it is still at this resourceVersion. Raises Outdated if not."""
    with outdated_if_changed():
        return await client.delete(path, {"preconditions": {"resourceVersion": version}})


def was_rejected(error: BaseException) -> bool:
    """Whether the API server said that it did not make a write. After any other failure, it may have."""
    return isinstance(error, ApiError) and error.status < 500


def is_final(error: BaseException) -> bool:
    """Whether a request failed for its own sake, and not because the API server is down or busy."""
    return isinstance(error, ApiError) and error.status < 500 and error.status != 429


def is_refusal(error: BaseException) -> bool:
    """Whether validation, admission or a missing permission stopped a write, so that trying again won't help."""
    return isinstance(error, ApiError) and error.status in (400, 403, 422)


def is_switched_off(error: BaseException) -> bool:
    """Whether a list failed as it does for a platform that is not installed, or that the chart has switched off."""
    return isinstance(error, ApiError) and error.status in (403, 404)


async def failures(writes: Iterable[Awaitable[object]]) -> list[BaseException]:
    """Makes the writes at once, so that one that fails stops none of the others. Returns their errors."""
    results = await asyncio.gather(*writes, return_exceptions=True)
    return [result for result in results if isinstance(result, BaseException)]


def raise_worst(errors: Sequence[BaseException]) -> None:
    """Raises one of the errors, if there are any. Any other matters more than an object that has changed."""
    if errors:
        raise min(errors, key=lambda error: isinstance(error, Outdated))


async def write_unchanged(writes: Iterable[Awaitable[object]]) -> int:
    """Makes the writes at once. Returns how many found their object changed, and raises any other error."""
    errors = await failures(writes)
    raise_worst([error for error in errors if not isinstance(error, Outdated)])
    return len(errors)
