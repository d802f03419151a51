"""Limits how deeply an object may nest.

The API server stores JSON that nests almost 10,000 levels deep. Python's decoders recurse, even over what they skip,
and give up at about 1,000. So nothing here recurses.
"""

import re
from collections.abc import Callable
from typing import TypeVar

import msgspec

T = TypeVar("T")
MAX_DEPTH = 100
TOO_DEEP = f"nesting is deeper than the limit of {MAX_DEPTH} levels"
# This leaves room for the list or the event around an object, so that an object that was cut is still over the limit.
_KEPT_DEPTH = MAX_DEPTH + 20
# This matches up to the next run of opening or of closing brackets that is outside a string.
_TO_BRACKETS = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+(?:([\[{]++)|([\]}]++))', re.DOTALL)


def nests_deeper(value: object, levels: int) -> bool:
    """Returns whether `value` has more than this many levels of dicts and lists."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(levels):
        if not level:
            return False
        items = (item for node in level for item in (node.values() if isinstance(node, dict) else node))
        # Going by identity keeps shared and circular values from multiplying.
        level = list({id(item): item for item in items if isinstance(item, (dict, list))}.values())
    return bool(level)


def cut_deep_parts(data: bytes) -> bytes:
    """Returns JSON with null in place of whatever nests well over the limit. What remains keeps its line numbers."""
    if data.count(b"[") + data.count(b"{") <= _KEPT_DEPTH:
        return data
    kept: list[bytes] = []
    depth = position = mark = 0  # The mark is where the part that is being kept, or being cut, began.
    while match := _TO_BRACKETS.match(data, position):
        before = depth
        position = match.end()
        depth += len(match[1]) if match[1] else -len(match[2])
        if before <= _KEPT_DEPTH < depth:
            start = position - (depth - _KEPT_DEPTH)
            kept += data[mark:start], b"null"
            mark = start
        elif depth <= _KEPT_DEPTH < before:
            end = position - (_KEPT_DEPTH - depth)
            kept.append(b"\n" * data.count(b"\n", mark, end))
            mark = end
    return b"".join(kept) + (data[mark:] if depth <= _KEPT_DEPTH else b"")


def decode_any_depth(decode: Callable[[bytes | msgspec.Raw], T], data: bytes | msgspec.Raw) -> T:
    """Decodes JSON, without its deepest parts if those are too deep for `decode`.

    No field that we read lies that deep. Whoever copies a whole value must check it with `nests_deeper` first.
    """
    try:
        return decode(data)
    except RecursionError:
        return decode(cut_deep_parts(bytes(data)))
