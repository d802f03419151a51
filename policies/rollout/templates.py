"""Tells which of a Fleet's GameServerSets has the Fleet's template, although Agones rewrites each copy a little."""

from collections.abc import Iterator, Mapping


def _leaves(value: object, path: tuple[object, ...]) -> Iterator[int]:
    if isinstance(value, dict | list):
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        for key, inner in entries:
            yield from _leaves(inner, (*path, key))
    elif value:  # Go writes out some empty values, and leaves out others.
        yield hash((path, str(value)))


def template_digest(template: object) -> frozenset[int]:
    """Returns a hash of each value with its place. They can be compared only within one process."""
    return frozenset(_leaves(template, ()))


def closest_template(template: object, digests: Mapping[str, frozenset[int]]) -> str:
    """Returns the first name whose digest differs least. None need be equal: `cpu: 0.5` is copied as `500m`."""
    ours = template_digest(template)
    return min(digests, key=lambda name: len(digests[name] ^ ours))
