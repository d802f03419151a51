"""Asks Prometheus for one number."""

import asyncio
import base64
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from math import isfinite
from typing import Any

import msgspec
import requests
from prometheus_api_client.prometheus_connect import PrometheusConnect

from crds.fields.callouts import PrometheusQuery
from crds.fields.headers import header_fault
from crds.parsing.text import excerpt
from webhooks.client.errors import CalloutError
from webhooks.client.http import Http, Reply
from webhooks.client.partial import PartialNumber, partial_reason
from webhooks.client.threads import in_own_thread


class _GuardedSession(requests.Session):
    """Sends the library's requests through our own client, which has the host rules, the deadline and the limits."""

    def __init__(self, http: Http, policy: PrometheusQuery, headers: dict[str, str], secrets: list[str]) -> None:
        super().__init__()
        self.trust_env = False
        self._loop = asyncio.get_running_loop()
        self._http = http
        self._policy = policy
        self._headers = headers
        self._secrets = secrets
        # This says why the reply is partial, if it is. The library returns only the result, and drops the rest.
        self.partial = ""

    def send(self, request: requests.PreparedRequest, **_: Any) -> requests.Response:
        policy = self._policy
        sending = self._http.send(
            "GET",
            str(request.url),
            seconds=policy.timeout_seconds,
            certificates=policy.certificates,
            headers=self._headers,
        )
        reply = asyncio.run_coroutine_threadsafe(sending, self._loop).result()
        self._explain_bad_query(reply)
        response = requests.Response()
        response.status_code = reply.status
        response._content = reply.ok()
        self.partial = partial_reason(response.json(), self._secrets)
        return response

    def _explain_bad_query(self, reply: Reply) -> None:
        if reply.status in (400, 422):
            with suppress(msgspec.DecodeError, LookupError, TypeError, RecursionError):
                message = excerpt(msgspec.json.decode(reply.body)["error"], self._secrets)
                raise CalloutError(f"the query was refused: {message}")


def _authorization(credentials: Mapping[str, str]) -> str | None:
    if token := credentials.get("token", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise CalloutError("the Secret's token has characters that can't go in a header")
        return f"Bearer {token}"
    if "username" in credentials and "password" in credentials:
        pair = ":".join(credentials[key].rstrip("\r\n") for key in ("username", "password"))
        return f"Basic {base64.b64encode(pair.encode()).decode()}"
    return None


def _secret_headers(policy: PrometheusQuery, credentials: Mapping[str, str]) -> dict[str, str]:
    """Return the headers whose values come from the Secret. A key that a header names is used for nothing else."""
    keys = {header.name.lower(): header.secret_key for header in policy.headers or () if header.secret_key}
    if missing := [key for key in keys.values() if key not in credentials]:
        raise CalloutError(f'the Secret has no key "{missing[0]}"')
    headers = {name: credentials[key].strip() for name, key in keys.items()}
    unused = {key: value for key, value in credentials.items() if key not in keys.values()}
    if login := _authorization(unused):
        headers.setdefault("authorization", login)
    if not headers:
        raise CalloutError('the Secret needs the key "token", or "username" and "password"')
    return headers


async def query(http: Http, policy: PrometheusQuery, credentials: Mapping[str, str] | None) -> Fraction:
    """Return the query's result, as a PartialNumber if the server says that some data is missing.

    Raises CalloutError unless the result is exactly one number that is not negative.
    """
    private = {} if credentials is None else _secret_headers(policy, credentials)
    headers = {header.name: header.value for header in policy.headers or () if header.value is not None} | private
    for name, value in headers.items():
        if fault := header_fault(name, value):
            raise CalloutError(fault)
    # A server may repeat a credential without the scheme in front of it.
    secrets = [value.rpartition(" ")[2] for value in private.values()]
    secrets += [value.strip() for value in (credentials or {}).values()]
    session = _GuardedSession(http, policy, headers, secrets)
    prometheus = PrometheusConnect(policy.address.rstrip("/"), session=session)
    try:
        number = _one_number(await in_own_thread(lambda: prometheus.custom_query(policy.query)))
    except (LookupError, TypeError, ValueError, RecursionError):
        raise CalloutError("the reply is not that of a Prometheus query for a number") from None
    if session.partial:
        number = PartialNumber(number)
        number.partial = session.partial
    return number


def _one_number(result: Any) -> Fraction:
    is_scalar = len(result) == 2 and isinstance(result[1], str)
    if not is_scalar:
        if not result:
            raise CalloutError("the query gives no result; if that means zero, end it with `or vector(0)`")
        if len(result) > 1:
            raise CalloutError(f"the query gives {len(result)} series, not one; wrap it in sum() or max()")
        if "values" in result[0]:
            raise CalloutError("the query gives a range, not one number")
        result = result[0]["value"]
    number = float(result[1])
    if not isfinite(number) or not 0 <= number < 2**63:
        raise CalloutError(f"the query gives {number}, not a finite number of 0 or more")
    return Fraction(repr(number))
