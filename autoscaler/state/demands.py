"""Works out which FleetDemands count for each autoscaler, whether or not that exists yet.

One counts if it is valid, is not being deleted, and has one of the autoscaler's places. When those are all taken, an
object with nothing more to say gives its place up, so that what dead reporters leave behind never shuts out a live one.
"""

from collections.abc import Callable, Mapping
from math import inf

from autoscaler.kube.resources import ObjectKey
from autoscaler.state.demand_records import DemandRecord
from crds.fleetdemand import MAX_PER_AUTOSCALER, FleetDemand, FleetDemandSpec

# An `expected` keeps its place for this long after its end, since players come late.
_LATE_SECONDS = 600.0


class DemandIndex:
    """Calls `on_change(autoscaler, name, demand, is_new)` when what counts changes.

    A `demand` of None counts no more. `is_new` is false for one that was written earlier, and only now gets a place.
    """

    def __init__(self, on_change: Callable[[ObjectKey, str, FleetDemand | None, bool], object]) -> None:
        self._on_change = on_change
        # By autoscaler, and then by the FleetDemand's name.
        self._counted: dict[ObjectKey, dict[str, FleetDemand]] = {}
        # By autoscaler whose places are all taken: no place is given up before this time.
        self._full_until: dict[ObjectKey, float] = {}
        # These are by FleetDemand. The first has those without a place, each with its autoscaler.
        self.left_out: dict[ObjectKey, tuple[ObjectKey, FleetDemand]] = {}
        self.dated_ahead: set[ObjectKey] = set()

    def counted_for(self, autoscaler: ObjectKey) -> Mapping[str, FleetDemand]:
        return self._counted.get(autoscaler, {})

    def update(self, old: DemandRecord | None, new: DemandRecord | None, now: float) -> None:
        """Follows a change in the cache."""
        demand = new.model if new and not new.deleting else None
        if old:
            self.left_out.pop(old.key, None)
            self.dated_ahead.discard(old.key)
            is_renewed = new and demand and (new.uid, new.autoscaler) == (old.uid, old.autoscaler)
            if not is_renewed:
                self._remove(old.autoscaler, old.key.name)
        if new is None or demand is None:
            return
        # This is judged once, on arrival. Otherwise a wrong time would come true one day, and start servers for nobody.
        if demand.spec.is_dated_ahead(now):
            self.dated_ahead.add(new.key)
            demand = _without_waiting(demand)
        self._offer(new.key, new.autoscaler, demand, now, is_new=True)

    def admit_left_out(self, now: float) -> None:
        """Gives out the places that have become free. An object that is being renewed does not wait for this."""
        for key, (autoscaler, demand) in list(self.left_out.items()):
            self._offer(key, autoscaler, demand, now, is_new=False)

    def _offer(self, key: ObjectKey, autoscaler: ObjectKey, demand: FleetDemand, now: float, *, is_new: bool) -> None:
        counted = self.counted_for(autoscaler)
        has_place = key.name in counted or len(counted) < MAX_PER_AUTOSCALER
        if not (has_place or (_useful_until(demand.spec) > now and self._free_a_place(autoscaler, now))):
            self.left_out[key] = autoscaler, demand
            return
        self.left_out.pop(key, None)
        self._full_until.pop(autoscaler, None)
        self._counted.setdefault(autoscaler, {})[key.name] = demand
        self._on_change(autoscaler, key.name, demand, is_new)

    def _free_a_place(self, autoscaler: ObjectKey, now: float) -> bool:
        """Leaves out the object that has been of no use for longest. Returns whether there was one."""
        if now < self._full_until.get(autoscaler, -inf):
            return False
        counted = self._counted[autoscaler]
        until, name = min((_useful_until(demand.spec), name) for name, demand in counted.items())
        if until > now:
            self._full_until[autoscaler] = until
            return False
        self.left_out[ObjectKey(autoscaler.namespace, name)] = autoscaler, counted[name]
        self._remove(autoscaler, name)
        return True

    def _remove(self, autoscaler: ObjectKey, name: str) -> None:
        if name not in self.counted_for(autoscaler):
            return
        del self._counted[autoscaler][name]
        if not self._counted[autoscaler]:
            del self._counted[autoscaler]
        self._full_until.pop(autoscaler, None)
        self._on_change(autoscaler, name, None, True)


def _useful_until(spec: FleetDemandSpec) -> float:
    ends = [entry.starts_at + entry.over_seconds + _LATE_SECONDS for entry in spec.expected]
    return max([spec.lapses_at or -inf, *ends])


def _without_waiting(demand: FleetDemand) -> FleetDemand:
    cleared: dict[str, object] = {"waiting": None, "parties": [], "renew_time": None, "longest_wait_seconds": None}
    spec = demand.spec.model_copy(update=cleared)
    return demand.model_copy(update={"spec": spec})
