"""Starts or releases a hold for an operator. It writes one annotation, and so no field that a manifest in Git has."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from typing import NamedTuple

from autoscaler.kube.client import Client
from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import AUTOSCALERS, ApiError, ClusterError, ObjectKey
from autoscaler.operations.refusal import Refused
from autoscaler.platforms.registry import find_platform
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
_CONFIRM_SECONDS = 5.0
_POLL_SECONDS = 0.1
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
    at = _time_of_request(record.hold, now)
    until = to_timestamp(ceil(now + seconds))
    hold = Hold(min=servers, until=until, reason=reason, forced=force, since=to_timestamp(at))
    template = await _template(client, record.model.target)
    if cap := cap_on(hold, record.model.spec, template):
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
    requested_at = sources.request.at if sources.request else None
    stored_at = from_timestamp(sources.stored.since) if sources.stored else None
    just_after = [earlier + 1 for earlier in (requested_at, stored_at) if earlier]
    return min(LAST_TIME, max([now, *just_after]))


async def _template(client: Client, target: TargetId) -> dict[Key, Usage]:
    """Returns one server's counters and lists. If they can't be read, `maxCapacity` is left to the controller."""
    if platform := find_platform(target):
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
        left = deadline - monotonic()
        if left <= 0:
            return None
        await asyncio.sleep(_POLL_SECONDS)
        with suppress(ClusterError, TimeoutError):  # The request stands, so this must not look like its failure.
            record = autoscaler_record(await asyncio.wait_for(client.get(AUTOSCALERS.path(*key)), left))
    return record


def _obstacles(record: AutoscalerRecord) -> Iterator[str]:
    if "scale-up" in record.paused:
        yield "scale-up is paused, so the hold adds no servers until the annotation fleetscale.dev/paused is removed."
    able = find_condition(record.status, "AbleToScale")
    conflict = find_condition(record.status, "Conflict")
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
    platform = find_platform(target)
    if platform is None or platform.native_autoscalers is None:
        return False
    try:
        bodies = await client.items(platform.native_autoscalers.path(target.namespace))
    except ClusterError as error:
        return not (isinstance(error, ApiError) and error.status == 404)
    for body in bodies:
        if body.get("spec", {}).get("fleetName") != target.name:
            continue
        model = autoscaler_record(body).model
        if model is None or any(node.policy.type == "Webhook" for node in model.spec.policy.nodes):
            return True
    return False
