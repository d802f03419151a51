"""Starts or releases a hold for an operator. It writes one annotation, and so no field that a manifest in Git has."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from typing import NamedTuple

from autoscaler.kube.client import Client
from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import AUTOSCALERS, ApiError, ClusterError, ObjectKey
from autoscaler.platforms.agones import AGONES_AUTOSCALERS
from autoscaler.platforms.refusal import Refused
from autoscaler.platforms.registry import platform_of, unsupported
from autoscaler.reporting.conditions import find_condition
from autoscaler.state.records import AutoscalerRecord, autoscaler_record, target_record
from crds.conditions import LAST_TIME, from_timestamp, to_timestamp
from crds.fields.hold import Hold, HoldRequest, HoldSources
from crds.fleetautoscaler import TargetId
from crds.labels import HOLD
from policies.scaler.hold import cap_on
from policies.servers import Key, Usage
from policies.wording import counted

# Flux removes the fields of kubectl's managers, and leaves those of others alone.
_FIELD_MANAGER = "fleetscale-hold"
_CONFIRM_SECONDS, _POLL_SECONDS = 5.0, 0.1
_CHECK_CONTROLLER = "Check that `fleetscale run` is running for it, and that the CRDs are up to date."


class Receipt(NamedTuple):
    message: str
    # Why it may not have the effect that was meant.
    warnings: list[str]


async def start_hold(
    client: Client, key: ObjectKey, *, servers: int, seconds: float, reason: str, force: bool, now: float
) -> Receipt:
    """Asks for a hold, in place of any other. Raises Refused and ClusterError."""
    record = await _read(client, key)
    if record.model is None:
        raise Refused(f"{key} is not valid, so it scales nothing: {record.error}")
    if record.deleting:
        raise Refused(f"{key} is being deleted")
    at, until = _time_of_request(record.hold, now), to_timestamp(ceil(now + seconds))
    hold = Hold(min=servers, until=until, reason=reason, forced=force, since=to_timestamp(at))
    if cap := cap_on(hold, record.model.spec, await _template(client, record.model.target)):
        raise Refused(f"{servers} is above the maximum of {cap.servers} ({cap.setting}); to pass it, add --force")
    message = f"Holding {key} at {counted(servers, 'server')} or more until {until}."
    if old := record.hold.in_force_at(now):
        message += f" That replaces the {old.in_words()}."
    confirmed = await _request(client, key, HoldRequest(hold, at))
    warnings = list(_obstacles(confirmed or record))
    if record.model.spec.mode == "Advise":
        warnings.append(await _advice_warning(client, record.model.target))
    if confirmed is None:
        warnings.append(
            f"no controller has confirmed the hold within {_CONFIRM_SECONDS:g} s. Until one does, expect no effect, "
            f"and a sync can remove it. {_CHECK_CONTROLLER}"
        )
    return Receipt(message, warnings)


async def release_hold(client: Client, key: ObjectKey, *, now: float) -> Receipt:
    """Ends the hold. It writes even if it sees none, since a controller may be about to store one."""
    record = await _read(client, key)
    old = record.hold.in_force_at(now)
    message = f"Released the {old.in_words()} on {key}." if old else f"{key} has no hold."
    if await _request(client, key, HoldRequest(None, _time_of_request(record.hold, now))):
        return Receipt(message, [])
    warning = (
        f"no controller has confirmed the release within {_CONFIRM_SECONDS:g} s. If a sync removes it before one "
        f"does, the hold goes on. {_CHECK_CONTROLLER}"
    )
    return Receipt(message, [warning])


async def _read(client: Client, key: ObjectKey) -> AutoscalerRecord:
    try:
        return autoscaler_record(await client.get(AUTOSCALERS.path(*key)))
    except ApiError as error:
        if error.status == 404:
            raise Refused(f"there is no autoscaler {key} in fleetscale.dev; Agones's own can't be held") from None
        raise


def _time_of_request(sources: HoldSources, now: float) -> float:
    """Returns a time after that of every earlier request, even if that came from a clock that is ahead of ours."""
    earlier = (sources.request and sources.request.at, sources.stored and from_timestamp(sources.stored.since))
    return min(LAST_TIME, max([now, *(each + 1 for each in earlier if each)]))


async def _template(client: Client, target: TargetId) -> dict[Key, Usage]:
    """Returns one server's counters and lists. If they can't be read, `maxCapacity` is left to the controller."""
    if not unsupported(target):
        platform = platform_of(target)
        with suppress(ApiError):
            body = await client.get(platform.resource.path(target.namespace, target.name))
            if found := target_record(platform, body).target:
                return dict(found.template)
    return {}


async def _request(client: Client, key: ObjectKey, request: HoldRequest) -> AutoscalerRecord | None:
    """Writes the annotation. Returns the autoscaler once its status agrees, or None if that takes too long."""
    patch = {"metadata": {"annotations": {HOLD: request.written()}}}
    record = autoscaler_record(await client.patch(AUTOSCALERS.path(*key), patch, manager=_FIELD_MANAGER))
    deadline = monotonic() + _CONFIRM_SECONDS
    while record.hold.stored != request.hold:
        if (left := deadline - monotonic()) <= 0:
            return None
        await asyncio.sleep(_POLL_SECONDS)
        with suppress(ClusterError, TimeoutError):  # The request stands, so this must not look like its failure.
            record = autoscaler_record(await asyncio.wait_for(client.get(AUTOSCALERS.path(*key)), left))
    return record


def _obstacles(record: AutoscalerRecord) -> Iterator[str]:
    if "scale-up" in record.paused:
        yield "scale-up is paused, so the hold adds no servers until the annotation fleetscale.dev/paused is removed."
    able, conflict = (find_condition(record.status, kind) for kind in ("AbleToScale", "Conflict"))
    if able.get("status") == "False" and able["reason"] != "PolicyFailed":
        yield f"the hold has no effect while the autoscaler reports {able['reason']}. {able.get('message', '')}"
    elif conflict.get("status") == "True":
        yield f"the hold may have no effect. {conflict.get('message', '')}"


async def _advice_warning(client: Client, target: TargetId) -> str:
    if await _may_be_asked(client, target):
        return "in Advise mode, the hold has an effect only while Agones's autoscaler asks fleetscale's webhook."
    return f"the hold has no effect: the autoscaler is in Advise mode, and nothing asks a webhook about {target}."


async def _may_be_asked(client: Client, target: TargetId) -> bool:
    """Whether an Agones autoscaler of the target has a Webhook policy, or might have."""
    if target != TargetId.fleet(target.namespace, target.name):
        return False
    try:
        bodies = await client.items(AGONES_AUTOSCALERS.path(target.namespace))
    except ClusterError as error:
        return not (isinstance(error, ApiError) and error.status == 404)
    theirs = (autoscaler_record(each).model for each in bodies if each.get("spec", {}).get("fleetName") == target.name)
    return any(each is None or any(node.policy.type == "Webhook" for node in each.spec.policy.nodes) for each in theirs)
