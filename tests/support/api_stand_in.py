"""An in-memory STAND-IN for the API server, for tests that need thousands of steps, virtual time or control of lag."""

import asyncio
import copy
import re
from collections import Counter, defaultdict, deque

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
    """Returns the namespace, the plural, the name and the subresource. Agones's kinds of our names get others."""
    found = re.fullmatch(r"/(?:api|apis/([^/]+))/[^/]+(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(?:/(.+))?", path)
    group, namespace, plural, name, subresource = found.groups()
    renamed = {("autoscaling.agones.dev", "fleetautoscalers"): "rivals", ("agones.dev", "gameserversets"): "fleetsets"}
    return namespace, renamed.get((group, plural), plural), name, subresource


def _selects(selector, body):
    if not selector:
        return True
    key, one, several = re.fullmatch(r"([^ =]+)(?:=(.*)| in \((.*)\))?", selector).groups()
    labels = body["metadata"].get("labels", {})
    return key in labels and (key == selector or labels[key] in (one or several).split(","))


class ApiStandIn:
    """Names are unique across namespaces, of which the default is `ns`. It serves one client at a time.

    `faults` are dealt to the client's next writes, and `on_write(old, new)` sees each of those. A test either takes
    events from `undelivered` itself, or lets the client watch.
    """

    def __init__(self, on_write):
        self.objects = defaultdict(dict)
        self.undelivered = defaultdict(deque)
        self.faults = deque()
        # Every write to this plural is refused.
        self.refused = None
        # Every list of these plurals is refused, for want of a permission.
        self.forbidden = set()
        self.side_watches = defaultdict(list)
        self.writes = 0
        # How many lists of each plural have been made.
        self.lists = Counter()
        self.requests = Counter()
        # The seconds that each request takes, by its namespace.
        self.delays = Counter()
        self._version = 0
        self._on_write = on_write
        self._news = defaultdict(asyncio.Event)
        self._broken, self._silent = set(), set()

    def put(self, plural, body):
        self._version += 1
        name, namespace = body["metadata"]["name"], body["metadata"].get("namespace", "ns")
        if plural in ("nodes", "nodeclaims", "nodepools"):
            namespace = ""
        old = self.objects[plural].get(name)
        generation = old["metadata"]["generation"] + (old.get("spec") != body.get("spec")) if old else 1
        stamp = {"namespace": namespace, "uid": name, "resourceVersion": str(self._version), "generation": generation}
        self.objects[plural][name] = body = merged(body, {"metadata": stamp})
        self._announce(plural, "MODIFIED", body)
        return copy.deepcopy(body)

    def edit(self, plural, name, patch):
        self.put(plural, merged(self.objects[plural][name], patch))

    def remove(self, plural, name):
        self._version += 1
        last = merged(self.objects[plural].pop(name), {"metadata": {"resourceVersion": str(self._version)}})
        self._announce(plural, "DELETED", last)

    def break_watch(self, plural):
        """Ends the watch with an error. The next one opens only after `mend_watch`."""
        self._broken.add(plural)
        self._news[plural].set()

    def silence_watch(self, plural):
        """Leaves the watch open, and holds its events back until `mend_watch`."""
        self._silent.add(plural)

    def mend_watch(self, plural):
        self._broken.discard(plural)
        self._silent.discard(plural)
        self._news[plural].set()

    def _announce(self, plural, change, body):
        self.undelivered[plural].append(WatchEvent(change, _raw(body)))
        self._news[plural].set()
        for news in self.side_watches[plural]:
            news.put_nowait((change, body))

    async def _write(self, path, change):
        """`change` makes the new object from the stored one."""
        namespace, plural, name, _ = _parts(path)
        await self._wait(namespace)
        old = self._stored(plural, name) if name else None
        new = merged(change(old), {"metadata": {"namespace": namespace}})
        fault = self.faults.popleft() if self.faults else None
        if fault == "refused" or plural == self.refused:
            raise ApiError(429, "refused")
        if fault == "request lost":
            raise ClusterError(fault)
        self.writes += 1
        new["metadata"].setdefault("name", f"generated-{self.writes}")
        self._on_write(old, new)
        stored = self.put(plural, new)
        if fault == "answer lost":
            raise ClusterError(fault)
        return stored

    async def _wait(self, namespace):
        if self.delays[namespace]:
            await asyncio.sleep(self.delays[namespace])

    async def _next_news(self, plural):
        self._news[plural].clear()
        await self._news[plural].wait()

    def _stored(self, plural, name):
        if name not in self.objects[plural]:
            raise ApiError(404, "not found")
        return self.objects[plural][name]

    # From here on, it has the methods of `Client`.

    async def get(self, path):
        namespace, plural, name, _ = _parts(path)
        await self._wait(namespace)
        if plural == "namespaces":
            return {"metadata": {"name": name, "uid": f"namespace-{name}"}}
        return copy.deepcopy(self._stored(plural, name))

    async def items(self, path, selector=""):
        found = []
        await self._list(path, lambda raw: found.append(msgspec.json.decode(raw)), selector)
        return found

    async def scan(self, path, each, selector="", fields=""):
        namespace, plural, *_ = _parts(path)
        if not namespace and not selector:  # A cache lists everything, and then watches from there.
            self.undelivered[plural].clear()
        return await self._list(path, each, selector)

    async def _list(self, path, each, selector):
        namespace, plural, *_ = _parts(path)
        await self._wait(namespace)
        if plural in self.forbidden:
            raise ApiError(403, f'{plural} is forbidden: User "controller" cannot list resource "{plural}"')
        self.lists[plural] += 1
        for body in list(self.objects[plural].values()):
            if namespace in (None, body["metadata"]["namespace"]) and _selects(selector, body):
                each(_raw(body))
        return str(self._version)

    async def current_version(self, path):
        return str(self._version)

    async def watch(self, path, version, *, on_open, on_event, selector="", fields=""):
        namespace, plural, *_ = _parts(path)
        if namespace and plural in ("pods", "events"):
            return await self._watch_beside_others(namespace, plural, selector, on_open, on_event)
        while plural in self._broken:
            await self._next_news(plural)
        await on_open()
        while plural not in self._broken:
            while self.undelivered[plural] and plural not in self._silent:
                on_event(self.undelivered[plural].popleft())
            await self._next_news(plural)
        raise ClusterError("the watch broke")

    async def _watch_beside_others(self, namespace, plural, selector, on_open, on_event):
        """Watches from now on, and takes no event away from another watch of the same plural."""
        news = asyncio.Queue()
        self.side_watches[plural].append(news)
        try:
            await on_open()
            while True:
                change, body = await news.get()
                if body["metadata"]["namespace"] == namespace and _selects(selector, body):
                    on_event(WatchEvent(change, _raw(body)))
        finally:
            self.side_watches[plural].remove(news)

    async def create(self, path, body):
        return await self._write(path, lambda _: body)

    async def patch(self, path, patch):
        def change(old):
            if isinstance(patch, dict):
                if patch.get("metadata", {}).get("resourceVersion") not in (None, old["metadata"]["resourceVersion"]):
                    raise ApiError(409, "conflict")
                return merged(old, patch)
            if path.endswith("/status"):
                return old | {"status": patch[-1]["value"]}
            if patch[1]["value"].get("replicas", 0) != old["spec"]["replicas"]:
                raise ApiError(409, "conflict")
            return merged(old, {"spec": patch[-1]["value"]})

        return await self._write(path, change)

    async def delete(self, path, options=None):
        plural, name = _parts(path)[1:3]
        version = (options or {}).get("preconditions", {}).get("resourceVersion")
        stored = self.objects[plural].get(name)
        if stored and version not in (None, stored["metadata"]["resourceVersion"]):
            raise ApiError(409, "conflict")
        self.remove(plural, name)
