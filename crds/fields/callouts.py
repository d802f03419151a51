"""Defines the policies that ask something outside: Webhook, Wasm and Prometheus."""

import base64
from collections.abc import Iterator
from typing import ClassVar
from urllib.parse import quote, urlsplit

from pydantic import Field

from crds.base import INT32_MAX, NAME_PATTERN, Model, Rule, ordered
from crds.fields.buffers import Block, Buffered, BufferSize, percent_rule
from crds.fields.headers import Header


class Service(Model):
    name: str = Field(min_length=1, max_length=63, description="The Service's name.")
    namespace: str = Field(max_length=63, description="Its namespace.")
    path: str | None = Field(None, max_length=2048, description="The path to ask for.")
    port: int = Field(8000, ge=1, le=65535, description="Its port.")


class Endpoint(Block):
    url: str | None = Field(None, max_length=4096, description="An http or https address.")
    service: Service | None = Field(None, description="A Service, in place of url. With caBundle, it is https.")
    ca_bundle: str | None = Field(
        None, description="The certificates to trust, as PEM in base64. An intermediate needs no root."
    )

    rules_in_use: ClassVar[tuple[Rule, ...]] = (
        Rule(
            "url",
            "set exactly one of url and service",
            "has(self.url) != has(self.service)",
            lambda endpoint: (endpoint.url is None) != (endpoint.service is None),
        ),
    )

    @property
    def address(self) -> str:
        if self.service is None:
            return self.url or ""
        host = f"{self.service.name}.{self.service.namespace or 'default'}.svc:{self.service.port}"
        path = quote((self.service.path or "").removeprefix("/"), safe="/:@!$&'()*+,;=", errors="replace")
        scheme = "https" if self.ca_bundle else "http"
        return f"{scheme}://{host}/{path}"

    @property
    def certificates(self) -> str | None:
        return base64.b64decode(self.ca_bundle).decode("ascii", "ignore") if self.ca_bundle else None

    def faults(self) -> Iterator[tuple[str, str]]:
        """Lists what is wrong with the address. No message repeats it, because it may hold a password."""
        try:
            parts = urlsplit(self.address)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or not self.address.isprintable():
            yield "service" if self.service else "url", "is not an http or https address"
        if self.ca_bundle:
            import ssl  # Slow to import, and seldom needed.

            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=self.certificates)
            except (ValueError, TypeError, OSError):
                yield "caBundle", "holds no certificate; it must be PEM, encoded in base64"


class WebhookPolicy(Endpoint):
    timeout_seconds: int = Field(15, ge=1, le=60, description="The deadline for the whole reply.")


class WasmSource(Model):
    url: Endpoint = Field(description="Where to fetch the module.")


class WasmPolicy(Block):
    from_: WasmSource = Field(alias="from", description="Where the module comes from.")
    function: str = Field("scale", max_length=256, description="The exported function to call.")
    config: dict[str, str] | None = Field(None, description="Passed to the plugin as its configuration.")
    hash: str | None = Field(None, pattern="^([a-fA-F0-9]{64})?$", description="The module's SHA-256, in hex.")
    timeout_seconds: int = Field(5, ge=1, le=60, description="The longest that one call may run.")

    rules_in_use = tuple(rule.within("from.url", lambda wasm: wasm.from_.url) for rule in Endpoint.rules_in_use)

    def faults(self) -> Iterator[tuple[str, str]]:
        return ((f"from.url.{field}", message) for field, message in self.from_.url.faults())


class PrometheusQuery(WebhookPolicy):
    query: str = Field(min_length=1, max_length=8192, description="PromQL that gives exactly one number.")
    secret_name: str | None = Field(
        None,
        max_length=253,
        pattern=NAME_PATTERN,
        description="A Secret in this namespace with a token, a username and a password, or the keys of headers. "
        'It must have the label fleetscale.dev/credentials: "true".',
    )
    headers: list[Header] | None = Field(
        None,
        max_length=16,
        description="Up to 16 headers, such as a tenant's. Authorization must come from the Secret, and Host is "
        "refused.",
    )

    def faults(self) -> Iterator[tuple[str, str]]:
        yield from super().faults()
        names = set()
        for index, header in enumerate(self.headers or ()):
            for field, message in header.faults():
                yield f"headers[{index}].{field}", message
            if header.secret_key and not self.secret_name:
                yield f"headers[{index}].secretKey", "needs secretName"
            if header.name.lower() in names:
                yield f"headers[{index}].name", "is given twice"
            names.add(header.name.lower())


class PrometheusPolicy(PrometheusQuery, Buffered):
    target_per_server: int = Field(ge=1, description="How much of that number one server takes.")
    buffer_size: BufferSize = Field(0, description="Servers on top of those needed: a number or a percentage.")
    min_replicas: int = Field(0, ge=0, le=INT32_MAX, description="The fewest servers.")
    max_replicas: int = Field(ge=1, le=INT32_MAX, description="The most servers.")

    rules_in_use = (
        *Endpoint.rules_in_use,
        Rule(
            "bufferSize",
            "bufferSize must not be negative",
            "type(self.bufferSize) != int || self.bufferSize >= 0",
            lambda policy: policy.is_percent or policy.buffer_size >= 0,
        ),
        percent_rule(),
        ordered("minReplicas", "maxReplicas"),
        ordered("minBuffer", "maxBuffer"),
    )
