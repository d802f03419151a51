"""An in-memory STAND-IN for the API server, for state machines, which need thousands of steps and control of lag."""

import copy
from collections import defaultdict, deque

import msgspec

from autoscaler.kube.client import WatchEvent
from autoscaler.kube.resources import ApiError, ClusterError


def merged(base, patch):
    if not isinstance(patch, dict):
        return patch
    result = dict(base) if isinstance(base, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def _raw(body):
    return msgspec.Raw(msgspec.json.encode(body))


def _parts(path):
    """The plural and the name."""
    return (
        [*path.partition("/namespaces/ns/")[2].split("/"), None][:2]
        if "/namespaces/" in path
        else [path.rpartition("/")[2], None]
    )


class ApiStandIn:
    """One namespace, `ns`. `faults` are dealt to the client's next writes; `on_write(old, new)` sees each of them."""

    def __init__(self, on_write):
        self.objects = defaultdict(dict)
        self.undelivered = defaultdict(deque)
        self.faults = deque()
        self.writes = 0
        self._version = 0
        self._on_write = on_write

    def put(self, plural, body):
        self._version += 1
        name = body["metadata"]["name"]
        old = self.objects[plural].get(name)
        generation = old["metadata"]["generation"] + (old.get("spec") != body.get("spec")) if old else 1
        stamp = {"namespace": "ns", "uid": name, "resourceVersion": str(self._version), "generation": generation}
        self.objects[plural][name] = body = merged(body, {"metadata": stamp})
        self.undelivered[plural].append(WatchEvent("MODIFIED", _raw(body)))
        return copy.deepcopy(body)

    def edit(self, plural, name, patch):
        self.put(plural, merged(self.objects[plural][name], patch))

    def remove(self, plural, name):
        self.undelivered[plural].append(WatchEvent("DELETED", _raw(self.objects[plural].pop(name))))

    def _write(self, plural, old, new):
        fault = self.faults.popleft() if self.faults else None
        if fault == "refused":
            raise ApiError(429, "refused")
        if fault == "request lost":
            raise ClusterError(fault)
        self.writes += 1
        self._on_write(old, new)
        stored = self.put(plural, new)
        if fault == "answer lost":
            raise ClusterError(fault)
        return stored

    async def get(self, path):
        plural, name = _parts(path)
        if name not in self.objects[plural]:
            raise ApiError(404, "not found")
        return copy.deepcopy(self.objects[plural][name])

    async def items(self, path, selector=""):
        return copy.deepcopy(list(self.objects[_parts(path)[0]].values()))

    async def scan(self, path, each, selector=""):
        if not selector:  # A cache lists everything, and then watches from there. A direct read selects.
            self.undelivered[_parts(path)[0]].clear()
        for body in await self.items(path):
            each(_raw(body))
        return str(self._version)

    async def create(self, path, body):
        return self._write(_parts(path)[0], None, body)

    async def patch(self, path, patch):
        old = await self.get(path)
        if isinstance(patch, list):
            return self._write(_parts(path)[0], old, old | {"status": patch[-1]["value"]})
        if patch.get("metadata", {}).get("resourceVersion") not in (None, old["metadata"]["resourceVersion"]):
            raise ApiError(409, "conflict")
        return self._write(_parts(path)[0], old, merged(old, patch))

    async def delete(self, path):
        self.remove(*_parts(path))
