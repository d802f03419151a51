"""Describes, for the protobuf library, the few fields that the gateway reads, or writes in a stamp.

The names and numbers of the fields are those of the allocator's API. The library keeps any other field as unknown.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, wrappers_pb2

_Field = descriptor_pb2.FieldDescriptorProto
_PACKAGE = "fleetscale.gateway"
_SCALARS = {"string": _Field.TYPE_STRING, "int64": _Field.TYPE_INT64, "bool": _Field.TYPE_BOOL}
_WRAPPERS = ("Int64Value", "StringValue")

_ENUMS = {"State": ("READY", "ALLOCATED"), "Operator": ("In", "NotIn", "Exists", "DoesNotExist")}
# Each field has a number and a type. "[T]" is a list of T, and "{T}" a map from strings to T.
_MESSAGES = {
    "Request": {
        "namespace": (1, "string"),
        "multiClusterSetting": (2, "MultiCluster"),
        "requiredGameServerSelector": (3, "Selector"),
        "preferredGameServerSelectors": (4, "[Selector]"),
        "metaPatch": (6, "Metadata"),
        "metadata": (7, "Metadata"),
        "gameServerSelectors": (8, "[Selector]"),
        "counters": (10, "{CounterChange}"),
        "lists": (11, "{ListChange}"),
    },
    "MultiCluster": {"enabled": (1, "bool"), "policySelector": (2, "Labels")},
    "Labels": {"matchLabels": (1, "{string}")},
    "Metadata": {"labels": (1, "{string}"), "annotations": (2, "{string}")},
    "Selector": {
        "matchLabels": (1, "{string}"),
        "gameServerState": (2, "State"),
        "counters": (4, "{CounterFilter}"),
        "lists": (5, "{ListFilter}"),
        "matchExpressions": (6, "[Expression]"),
    },
    "Expression": {"key": (1, "string"), "operator": (2, "Operator"), "values": (3, "[string]")},
    "CounterFilter": {
        "minCount": (1, "int64"),
        "maxCount": (2, "int64"),
        "minAvailable": (3, "int64"),
        "maxAvailable": (4, "int64"),
    },
    "ListFilter": {"containsValue": (1, "string"), "minAvailable": (2, "int64"), "maxAvailable": (3, "int64")},
    "CounterChange": {"action": (1, "StringValue"), "amount": (2, "Int64Value"), "capacity": (3, "Int64Value")},
    "ListChange": {"addValues": (1, "[string]"), "capacity": (2, "Int64Value")},
    "Response": {"gameServerName": (2, "string")},
    # These two are gRPC's own health check. The status is an enum, which is written as an integer is.
    "HealthRequest": {"service": (1, "string")},
    "HealthResponse": {"status": (1, "int64")},
}


def _add_field(message: descriptor_pb2.DescriptorProto, name: str, number: int, kind: str) -> None:
    is_repeated = kind[0] in "[{"
    field = message.field.add(name=name, json_name=name, number=number)
    field.label = _Field.LABEL_REPEATED if is_repeated else _Field.LABEL_OPTIONAL
    item = kind.strip("[]{}")
    if kind[0] == "{":
        entry = message.nested_type.add(name=f"{name[0].upper()}{name[1:]}Entry")
        entry.options.map_entry = True
        _add_field(entry, "key", 1, "string")
        _add_field(entry, "value", 2, item)
        field.type = _Field.TYPE_MESSAGE
        field.type_name = f".{_PACKAGE}.{message.name}.{entry.name}"
    elif item in _SCALARS:
        field.type = _SCALARS[item]
    else:
        field.type = _Field.TYPE_ENUM if item in _ENUMS else _Field.TYPE_MESSAGE
        field.type_name = f".google.protobuf.{item}" if item in _WRAPPERS else f".{_PACKAGE}.{item}"


def _pool() -> descriptor_pool.DescriptorPool:
    wrappers = wrappers_pb2.DESCRIPTOR
    file = descriptor_pb2.FileDescriptorProto(
        name="gateway.proto", package=_PACKAGE, syntax="proto3", dependency=[wrappers.name]
    )
    for name, values in _ENUMS.items():
        enum = file.enum_type.add(name=name)
        for number, value in enumerate(values):
            enum.value.add(name=value, number=number)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field, (number, kind) in fields.items():
            _add_field(message, field, number, kind)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers.serialized_pb)
    pool.AddSerializedFile(file.SerializeToString())
    return pool


_POOL = _pool()


def _class_of(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"{_PACKAGE}.{name}"))


WireRequest = _class_of("Request")
WireResponse = _class_of("Response")
HealthRequest = _class_of("HealthRequest")
HealthResponse = _class_of("HealthResponse")
