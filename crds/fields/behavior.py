"""Defines how fast an autoscaler may act, as in a HorizontalPodAutoscaler, but an absent field sets no limit."""

from typing import Literal

from pydantic import Field

from crds.base import INT32_MAX, Model

_DAY = 86400


class RatePolicy(Model):
    type: Literal["Pods", "Percent"] = Field(description="Whether value is servers, or a percentage of the size.")
    value: int = Field(
        ge=1, le=INT32_MAX, description="The largest change in one period. A percentage lets an empty fleet grow to 1."
    )
    period_seconds: int = Field(ge=1, le=_DAY, description="The period.")


class ScalingRules(Model):
    stabilization_window_seconds: int = Field(
        0, ge=0, le=_DAY, description="Go only as far as every answer of the last so many seconds would."
    )
    select_policy: Literal["Max", "Min", "Disabled"] = Field(
        "Max", description="Whether the policy that allows the most or the least change binds, or none is allowed."
    )
    policies: list[RatePolicy] | None = Field(None, max_length=16, description="Limits on the rate of change.")


class Behavior(Model):
    scale_up: ScalingRules | None = Field(None, description="Limits on growth.")
    scale_down: ScalingRules | None = Field(None, description="Limits on shrinking.")


class ScaleToZero(Model):
    idle_seconds: int = Field(
        ge=1,
        le=INT32_MAX,
        description="Go to no servers after this long with none Allocated, Reserved or occupied. Allow more than a "
        "server's start-up time.",
    )
