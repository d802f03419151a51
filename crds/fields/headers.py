"""Checks the HTTP headers that a user may add to a request, such as the one that names a tenant."""

import re
from collections.abc import Iterator

from pydantic import Field

from crds.base import Model

_NAME = r"^[-A-Za-z0-9_.]+$"
_VALUE = r"^[ -~]*$"
# These steer the connection or frame the message, so only the HTTP client may set them.
_RESERVED = ("host", "connection", "content-length", "expect", "te", "trailer", "transfer-encoding", "upgrade")


def header_fault(name: str, value: str = "") -> str:
    """Says why a header can't be sent, or returns "" if it can. The value, which may be secret, is never quoted."""
    if not re.fullmatch(_NAME, name):
        return "a header's name may have only letters, digits, dashes, underscores and dots"
    if name.lower() in _RESERVED or name.lower().startswith("proxy-"):
        return f"the header {name} can't be set"
    if not re.fullmatch(_VALUE, value):
        return f"the value of the header {name} may have only printable ASCII characters"
    return ""


class Header(Model):
    name: str = Field(max_length=128, pattern=_NAME, description="The header's name, such as X-Scope-OrgID.")
    value: str | None = Field(None, max_length=4096, pattern=_VALUE, description="Its value, if that is no secret.")
    secret_key: str | None = Field(
        None,
        max_length=253,
        pattern=_NAME,
        description="In place of value, the key that holds it in the Secret of secretName.",
    )

    def faults(self) -> Iterator[tuple[str, str]]:
        fault = header_fault(self.name)
        if fault:
            yield "name", fault
        if (self.value is None) == (self.secret_key is None):
            yield "value", "set exactly one of value and secretKey"
        elif self.value is not None and self.name.lower() == "authorization":
            yield "value", "would show a credential to whoever can read the autoscaler; use secretKey"
