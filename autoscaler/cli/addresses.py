"""Reads the flags that name an address to listen on, or an object in the cluster."""

import re

import typer

from autoscaler.kube.resources import ObjectKey
from crds.base import LABEL_PATTERN, NAME_PATTERN
from crds.parsing.text import printable


def address_in(flag: str, text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise typer.BadParameter(f"{printable(text)} is not HOST:PORT, as in 127.0.0.1:8080", param_hint=flag)
    return host.strip("[]"), int(port)


def object_in(flag: str, text: str) -> ObjectKey:
    namespace, _, name = text.partition("/")
    if not (re.fullmatch(LABEL_PATTERN, namespace) and re.fullmatch(NAME_PATTERN, name)):
        raise typer.BadParameter(f"{printable(text)} is not NAMESPACE/NAME", param_hint=flag)
    return ObjectKey(namespace, name)


def services_in(flag: str, texts: list[str]) -> list[ObjectKey]:
    services = [object_in(flag, text) for text in texts]
    if len({service.namespace for service in services}) > 1:
        raise typer.BadParameter("they must all be in one namespace", param_hint=flag)
    return services
