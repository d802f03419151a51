"""Defines a hold, a floor on the size that expires, and reads it from an autoscaler's annotation and status.

The annotation is the request, and the status is the controller's copy, which stays in force if a GitOps sync wipes the
annotation. Removing the annotation therefore ends nothing, and a hold is ended early with the value `released`. A
request includes its time, so that an old one, which a manifest may bring back, does not undo a newer hold.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from pydantic import Field, ValidationError, field_validator

from crds.base import INT32_MAX, ExternalModel
from crds.conditions import LAST_TIME, Timestamp, from_timestamp, to_timestamp
from crds.labels import HOLD
from crds.parsing.text import excerpt, printable

RELEASED = "released"
MAX_REASON_CHARACTERS = 200
MAX_HOURS = 7 * 24
# Whoever asks for the longest hold may have a clock that is ahead of ours.
_CLOCK_SKEW_SECONDS = 300
_NOT_A_TIME = "must be a time with an offset, such as 2027-01-01T17:00:00Z"


class Hold(ExternalModel):
    min: int = Field(ge=1, le=INT32_MAX, description="The fewest servers while it lasts.")
    until: Timestamp = Field(description="When it expires.")
    reason: str = Field("", max_length=MAX_REASON_CHARACTERS, description="Why it was asked for.")
    forced: bool = Field(False, description="Whether it may pass the maximum.")
    since: Timestamp | None = Field(None, description="When it was asked for.")

    @field_validator("until", "since")
    @classmethod
    def _in_utc(cls, text: str) -> str:
        """Python reads more forms of a time than the API server accepts in a status."""
        seconds = from_timestamp(text)
        if seconds is None or not 0 <= seconds <= LAST_TIME:
            raise ValueError(_NOT_A_TIME)
        return to_timestamp(seconds)

    @field_validator("reason", mode="before")
    @classmethod
    def _printable(cls, text: object) -> object:
        return printable(text) if isinstance(text, str) else text

    @property
    def ends_at(self) -> float:
        """`until`, in seconds since 1970."""
        return from_timestamp(self.until) or 0.0

    def is_too_long(self, now: float) -> bool:
        return self.ends_at > now + MAX_HOURS * 3600 + _CLOCK_SKEW_SECONDS

    def in_words(self) -> str:
        reason = f" ({self.reason})" if self.reason else ""
        kind = "forced hold" if self.forced else "hold"
        return f"{kind} of {self.min} until {self.until}{reason}"


def in_force(hold: Hold | None, now: float) -> Hold | None:
    """Returns the hold, or None if it has expired or ends too far ahead."""
    if hold and now < hold.ends_at and not hold.is_too_long(now):
        return hold
    return None


class HoldRequest(NamedTuple):
    """What the annotation asks for: a hold, or with None its end. A request written by hand may have no time."""

    hold: Hold | None
    at: float | None

    @classmethod
    def read(cls, text: str) -> "HoldRequest":
        """Parses the annotation's value. Raises ValueError."""
        word, _, time = text.strip().partition(" ")
        if word == RELEASED:
            if time and from_timestamp(time) is None:
                raise ValueError(f"what follows {RELEASED} {_NOT_A_TIME}")
            return cls(None, from_timestamp(time))
        try:
            hold = Hold.model_validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            if not first["loc"]:
                raise ValueError(f"it is neither a JSON object with min and until, nor {RELEASED}") from None
            raise ValueError(f"{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}") from None
        return cls(hold, from_timestamp(hold.since))

    def written(self) -> str:
        """Returns the annotation's value."""
        if self.hold:
            return self.hold.model_dump_json(exclude_defaults=True)
        return RELEASED if self.at is None else f"{RELEASED} {to_timestamp(self.at)}"


@dataclass(frozen=True)
class HoldSources:
    """What one autoscaler's annotation and status say about a hold, expired or not."""

    request: HoldRequest | None = None
    stored: Hold | None = None
    # Why the annotation can't be read. It then counts as absent.
    error: str = ""

    @classmethod
    def read(cls, annotations: Mapping[str, Any], status: object) -> "HoldSources":
        stored = stored_hold(status)
        text = annotations.get(HOLD)
        if text is None:
            return cls(None, stored)
        try:
            if not isinstance(text, str):
                raise ValueError("it must be a string, so put it in quotes")
            return cls(HoldRequest.read(text), stored)
        except ValueError as error:
            return cls(None, stored, f"{HOLD} can't be read, so it starts and ends no hold: {excerpt(error)}")

    @property
    def latest(self) -> Hold | None:
        """The newer of the requested hold and the stored one, expired or not."""
        return self.after(self.stored)

    def in_force_at(self, now: float) -> Hold | None:
        return in_force(self.stored if self.asks_too_much(now) else self.latest, now)

    def asks_too_much(self, now: float) -> bool:
        """Whether the request is for a hold that ends too far ahead. It then counts as absent."""
        return bool(self.request and self.request.hold and self.request.hold.is_too_long(now))

    def problem_at(self, now: float) -> str:
        """Says why the annotation has no effect, if it has none."""
        if self.asks_too_much(now):
            return (
                f"{HOLD} starts no hold while its until is more than {MAX_HOURS}h away; "
                "for a lasting floor, set spec.minReplicas"
            )
        return self.error

    def after(self, known: Hold | None) -> Hold | None:
        """Applies the request to a known hold, and returns the result. A request older than that hold is ignored."""
        if self.request is None:
            return known
        known_at = from_timestamp(known.since) if known else None
        is_outdated = self.request.at is not None and self.request.at < (known_at or -inf)
        return known if is_outdated else self.request.hold


def stored_hold(status: object) -> Hold | None:
    """Returns the hold in a status, or None if it has none that can be read."""
    if not (isinstance(status, dict) and status.get("hold")):
        return None
    try:
        return Hold.model_validate(status["hold"])
    except ValidationError:
        return None
