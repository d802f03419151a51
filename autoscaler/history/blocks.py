"""Packs the record's lists into bytes, and unpacks them. Unpacking raises zlib.error or msgspec.DecodeError."""

import zlib
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple, TypeVar

import msgspec

from autoscaler.history.entries import Piece
from autoscaler.history.levels import Stretch
from autoscaler.history.waits import BlockWaits

T = TypeVar("T", bound=tuple[Any, ...])
MINUTE = 60.0
_encode = msgspec.msgpack.encode
_decode_batch = msgspec.msgpack.Decoder(dict[str, msgspec.Raw]).decode
_decode_piece = msgspec.msgpack.Decoder(Piece).decode
_decode_columns = msgspec.msgpack.Decoder(list[list[int | bool | str]]).decode


class BlockSummary(NamedTuple):
    """Stands for a whole block in a chart of many days, or for a minute of a busy one in a chart of hours."""

    stretch: Stretch
    requests: int


decode_summary = msgspec.msgpack.Decoder(BlockSummary).decode
_decode_minutes = msgspec.msgpack.Decoder(list[BlockSummary]).decode
_decode_waits = msgspec.msgpack.Decoder(BlockWaits).decode


def pack_minutes(minutes: list[BlockSummary], waits: BlockWaits | None = None) -> bytes | None:
    """The waits are a second zlib stream. Release 024d518 reads only the first, and can have no further column."""
    if waits is None:
        return zlib.compress(_encode(minutes)) if minutes else None
    return zlib.compress(_encode(minutes)) + zlib.compress(_encode(waits))


def unpack_waits(packed: bytes | None) -> BlockWaits | None:
    """Returns what `pack_minutes` has put behind the minutes."""
    first = zlib.decompressobj()
    first.decompress(packed or b"")
    return _decode_waits(zlib.decompress(first.unused_data)) if first.unused_data else None


def unpack_minutes(packed: bytes | None) -> list[BlockSummary]:
    return _decode_minutes(zlib.decompress(packed)) if packed else []


def pack_batch(pieces: dict[str, Piece]) -> bytes:
    return zlib.compress(_encode(pieces), 1)


def unpack_batch(packed: bytes) -> dict[str, msgspec.Raw]:
    """Returns each autoscaler's piece, for `join_pieces`."""
    return _decode_batch(zlib.decompress(packed))


def join_pieces(encoded: Iterable[msgspec.Raw]) -> Piece:
    whole = Piece()
    for piece in map(_decode_piece, encoded):
        whole.extend(piece)
    return whole


def pack_rows(rows: Sequence[tuple[Any, ...]]) -> bytes | None:
    """Packs rows that begin with a time. They compress best by column, with the times as differences."""
    if not rows:
        return None
    times, *columns = zip(*rows, strict=True)
    steps = [later - earlier for earlier, later in pairwise((0, *times))]
    return zlib.compress(_encode([steps, *columns]))


def unpack_rows(packed: bytes | None, row: type[T]) -> list[T]:
    if packed is None:
        return []
    steps, *columns = _decode_columns(zlib.decompress(packed))
    return list(starmap(row, zip(accumulate(steps), *columns, strict=True)))
