"""Writes manifests as YAML that kubectl reads back unchanged."""

from collections.abc import Iterable
from typing import Any

import yaml

from autoscaler.manifests.document import Fields
from autoscaler.manifests.yaml_builder import plain_scalar


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """Writes a string, with quotes where kubectl would read a number or a boolean, as with `1e3`, `08` and `y`."""
    ambiguous = text.lower() in ("y", "n") or not isinstance(plain_scalar(text), str)
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style="'" if ambiguous else None)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(Fields, _Dumper.represent_dict)


def to_yaml(manifests: Iterable[dict[str, Any]]) -> str:
    return yaml.dump_all(manifests, Dumper=_Dumper, sort_keys=False, width=110)
