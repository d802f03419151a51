"""Writes the parts of the chart that follow from the platforms: their switches, the schema for those, and RBAC."""

import json
import re
from pathlib import Path

from autoscaler.platforms.rbac import Permission, Switch
from autoscaler.platforms.registry import PLATFORMS
from tools.chart import CHART

# The key, and all that is indented under it.
_PLATFORMS_BLOCK = re.compile(r"^platforms:\n(?:  .*\n)*", re.MULTILINE)


def chart_files() -> dict[Path, str]:
    """Returns the text of each file. The values and their schema stay as they were written, but for `platforms`."""
    switches = list(dict.fromkeys(switch for platform in PLATFORMS.values() for switch in platform.switches))
    values = CHART / "values.yaml"
    schema = CHART / "values.schema.json"
    return {
        values: _with_values(values.read_text(encoding="utf-8"), switches),
        schema: _with_schema(schema.read_text(encoding="utf-8"), switches),
        CHART / "templates/_platforms.tpl": _rules_template(switches),
    }


def _with_values(values: str, switches: list[Switch]) -> str:
    block = "platforms:\n"
    for name, switch in {switch.name: switch for switch in switches}.items():
        block += f"  # {switch.description}\n"
        block += f"  {name}: {json.dumps(switch.is_on_by_default)}\n"
    return _PLATFORMS_BLOCK.sub(lambda _: block, values)


def _with_schema(text: str, switches: list[Switch]) -> str:
    """Adds no switch to `required`, or an upgrade with --reuse-values would be refused for lacking it."""
    schema = json.loads(text)
    schema["properties"]["platforms"]["properties"] = {switch.name: {"type": "boolean"} for switch in switches}
    return json.dumps(schema, indent=2) + "\n"


def _rules_template(switches: list[Switch]) -> str:
    """Returns a named template that grants each permission once, if any switch that needs it is on."""
    needed_by: dict[Permission, list[Switch]] = {}
    for switch in switches:
        for permission in switch.permissions:
            needed_by.setdefault(permission, []).append(switch)
    by_condition: dict[str, list[Permission]] = {}
    for permission, users in needed_by.items():
        by_condition.setdefault(_any_is_on(users), []).append(permission)

    lines = [
        "{{- /* Generated from autoscaler/platforms by `make generate`. Do not edit. */}}",
        '{{- define "fleetscale.platformRules" }}',
    ]
    for condition, permissions in by_condition.items():
        lines.append("{{- if " + condition + " }}")
        for permission in permissions:
            if permission.why:
                lines.append(f"# {permission.why}")
            lines.append(_rule(permission))
        lines.append("{{- end }}")
    lines.append("{{- end }}")
    return "\n".join(lines) + "\n"


def _any_is_on(switches: list[Switch]) -> str:
    tests = [_is_on(switch) for switch in switches]
    return tests[0] if len(tests) == 1 else f"or {' '.join(tests)}"


def _is_on(switch: Switch) -> str:
    value = f".Values.platforms.{switch.name}"
    return f"(and {value} (not .Values.{switch.unless}))" if switch.unless else value


def _rule(permission: Permission) -> str:
    group = permission.group or '""'
    fields = [f"apiGroups: [{group}]", f"resources: [{permission.resource}]"]
    if permission.names:
        fields.append(f"resourceNames: [{', '.join(permission.names)}]")
    fields.append(f"verbs: [{', '.join(permission.verbs)}]")
    return "- {" + ", ".join(fields) + "}"
