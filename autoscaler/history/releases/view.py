"""Defines the view of a release. It is part of the history routes' JSON, with the names in camelCase."""

import msgspec


class _Struct(msgspec.Struct, rename="camel"):
    pass


class Step(_Struct):
    """Holds a command that can be pasted into a shell, and what it does."""

    command: str
    purpose: str


class ReleaseNow(_Struct):
    phase: str
    revision: str
    # The controller's sentence: what the release waits for, or how it ended.
    message: str = ""
    # If the release is trouble: its name among an autoscaler's troubles, and how bad it is.
    trouble: str = ""
    severity: int = 0
    steps: list[Step] = []
