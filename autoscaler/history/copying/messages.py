"""Defines what pods send each other, as MessagePack. Both ends may be of different versions, so fields stay."""

import msgspec

from autoscaler.history.entries import ChangeMark, Span
from autoscaler.history.levels import Interval

OFFER_PATH = "/history/v1/copy"
EXCERPT_PATH = f"{OFFER_PATH}/excerpt"
# A row of the table `pieces`, without its id.
Columns = list[bytes | None]


class Offer(msgspec.Struct):
    """Says which times a pod can give."""

    now: float
    held: list[Interval]
    # The times of which it has the leader's account. Only that one says which decisions were applied.
    led: list[Interval]
    # It has had its own turn at copying.
    has_copied: bool


class PackedBlock(msgspec.Struct):
    start: float
    end: float
    # By autoscaler.
    pieces: dict[str, Columns]


class ShortageRow(msgspec.Struct, array_like=True):
    autoscaler: str
    start: float
    end: float
    json: bytes


class Excerpt(msgspec.Struct):
    """Holds every autoscaler's record from `start` to `end`. Only shortages and marks may reach beyond those."""

    start: float
    end: float
    # The oldest first.
    blocks: list[PackedBlock] = []
    spans: list[Span] = []
    marks: list[ChangeMark] = []
    shortages: list[ShortageRow] = []
    # Before this time, blocks were dropped for room.
    blocks_from: float = 0.0
