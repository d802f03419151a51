"""Holds, with times in seconds since the start of virtual time."""

import json

from crds.conditions import to_timestamp
from tests.support.virtual_time import START

HOLD = "fleetscale.dev/hold"


def hold(servers, until=3600, since=None, **fields):
    times = {"until": to_timestamp(START + until)} | ({} if since is None else {"since": to_timestamp(START + since)})
    return {"min": servers} | times | fields


def annotation(value):
    """A patch that sets the annotation to a hold or a text, or with None removes it."""
    return {"metadata": {"annotations": {HOLD: json.dumps(value) if isinstance(value, dict) else value}}}


def held(scaler, value, **annotations):
    written = annotation(value)["metadata"]["annotations"] if value is not None else {}
    return scaler | {"metadata": scaler["metadata"] | {"annotations": written | annotations}}
