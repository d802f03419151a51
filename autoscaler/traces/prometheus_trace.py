"""Reads past demand from Prometheus."""

import base64
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
import requests
from prometheus_api_client.prometheus_connect import PrometheusConnect

from autoscaler.kube.proxies import ProxyError
from autoscaler.traces.prometheus_session import PrometheusSession
from autoscaler.traces.strays import without_strays
from autoscaler.traces.trace import Trace, TraceError
from crds.fields.headers import header_fault
from crds.parsing.text import excerpt
from webhooks.client.partial import partial_reason

_POINTS_PER_REQUEST = 10_000  # Prometheus refuses more than 11,000.
_MAX_POINTS = 2_000_000
_TIMEOUT_SECONDS = 60


class _Series(msgspec.Struct):
    metric: dict[str, str]
    values: list[tuple[float, str]]


def default_query(namespace: str, fleet: str) -> str:
    """Returns the query for a fleet's allocated servers.

    A scrape without honor_labels, such as that of Agones's own ServiceMonitor, puts the exporter's namespace in
    `namespace` and moves the fleet's to `exported_namespace`. Either form is found.
    """
    # JSON's escapes are all valid in PromQL. Every replica of an exporter reports the whole fleet, hence max, not sum.
    name = json.dumps(fleet, ensure_ascii=False)
    space = json.dumps(namespace, ensure_ascii=False)
    series = f'agones_fleets_replicas_count{{type="allocated",name={name}'
    return f'max({series},namespace={space},exported_namespace=""}} or {series},exported_namespace={space}}})'


def fetch_trace(
    url: str,
    query: str,
    *,
    start: float,
    end: float,
    step: int = 60,
    token: str | None = None,
    headers: Mapping[str, str] | None = None,
    keep_outliers: bool = False,
    allow_partial: bool = False,
) -> Trace:
    """Fetches a trace, and blocks meanwhile. Raises only TraceError, which quotes no credentials or header values."""
    if step < 1 or not 0 <= start < end < math.inf:
        raise TraceError("the period must start after 1970 and end after it starts, in steps of at least a second")
    if (end - start) / step > _MAX_POINTS:
        raise TraceError(f"the period has more than {_MAX_POINTS:,} steps of {step} s; shorten --last")
    address, login, secrets = _login(url, token)
    headers = dict(headers or {})
    for name, value in headers.items():
        if fault := header_fault(name, value):
            raise TraceError(fault)
        if login and name.lower() == "authorization":
            raise TraceError("give either an Authorization header, or a login in the URL or PROMETHEUS_TOKEN")
        secrets += [value, value.rpartition(" ")[2]]
    replies = _Replies(secrets)
    try:
        pieces = _fetch(address, headers | login, replies, query, range(math.floor(start), math.floor(end) + 1, step))
        trace = _trace(pieces, query, step)
    except TraceError as error:
        cause = f"{excerpt(error, most=800)}. {replies.partial}".removesuffix(". ")
        raise TraceError(f"Prometheus at {address}: {cause}") from None
    if replies.partial and not allow_partial:
        raise TraceError(
            f"{replies.partial} A buffer that is sized from it may be too small; try again, or pass --allow-partial"
        )
    if not keep_outliers:
        trace = without_strays(trace, lambda time: f"at {_shown(time)}")
    warnings = [f"{replies.partial} Demand may have been higher than this trace shows."] if replies.partial else []
    return Trace(trace.times, trace.values, (*warnings, *trace.notes))


def _login(url: str, token: str | None) -> tuple[str, dict[str, str], list[str]]:
    """Returns the address without credentials, the headers that carry them, and the texts to keep out of messages."""
    try:
        parts = urlsplit(url.strip())
        # An unescaped / ? or # in a password moves the rest of it out of the host part.
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.path
    except ValueError:
        valid = False
    if not valid or parts.query or parts.fragment:
        raise TraceError(
            "--prometheus takes a URL like http://prometheus:9090, with no ? or # part and any password percent-encoded"
        )
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    user = unquote(parts.username or "")
    password = unquote(parts.password or "")
    token = (token or "").strip()
    if token:
        if user or password:
            raise TraceError("give either a login in the --prometheus URL or PROMETHEUS_TOKEN, not both")
        if not re.fullmatch(r"[!-~]+", token):
            raise TraceError("PROMETHEUS_TOKEN has characters that can't go in a header")
        return address, {"Authorization": f"Bearer {token}"}, [token]
    if user or password:
        basic = base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode()
        return address, {"Authorization": f"Basic {basic}"}, [basic, password or user, parts.password or ""]
    return address, {}, []


class _Replies:
    """Looks at each reply before the client library does, which keeps only a result and garbles a refusal."""

    def __init__(self, secrets: Iterable[str]) -> None:
        # A proxy may repeat the request's headers in its answer.
        self.secrets = list(secrets)
        self.partial = ""

    def inspect(self, response: requests.Response, **_: Any) -> None:
        if response.is_redirect:
            return
        if response.status_code == 200:
            self.partial = self.partial or partial_reason(response.json(), self.secrets)
            return
        if response.status_code in (401, 403):
            raise TraceError(
                f"access was refused (HTTP {response.status_code}); "
                "check PROMETHEUS_TOKEN or the URL's login, and whether it needs a --prometheus-header"
            )
        if response.status_code == 429:
            raise TraceError("it is still busy (HTTP 429); try again later, or shorten --last")
        try:
            cause = f"the query was refused: {excerpt(response.json()['error'], self.secrets, 500)}"
        except (ValueError, KeyError, TypeError, RecursionError):
            cause = f"the answer was HTTP {response.status_code}; check the URL"
        raise TraceError(cause)


def _fetch(address: str, headers: dict[str, str], replies: _Replies, query: str, times: range) -> Iterator[_Series]:
    with PrometheusSession(private=headers) as session:
        session.hooks["response"].append(replies.inspect)
        client = PrometheusConnect(address, headers, session=session, timeout=_TIMEOUT_SECONDS)
        for index in range(0, len(times), _POINTS_PER_REQUEST):
            part = times[index : index + _POINTS_PER_REQUEST]
            try:
                period = datetime.fromtimestamp(part[0], UTC), datetime.fromtimestamp(part[-1], UTC)
                yield from msgspec.convert(client.custom_query_range(query, *period, str(times.step)), list[_Series])
            except (requests.JSONDecodeError, msgspec.ValidationError, KeyError, TypeError, RecursionError):
                raise TraceError("the answer is not that of a Prometheus query for numbers; check the URL") from None
            except ProxyError as error:
                raise TraceError(str(error)) from None
            except (OSError, ValueError, OverflowError) as error:
                raise TraceError(f"the request failed: {excerpt(_first_cause(error), replies.secrets)}") from None


def _first_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


def _trace(pieces: Iterator[_Series], query: str, step: int) -> Trace:
    labels = None
    samples: dict[float, float] = {}
    for piece in pieces:
        # Compared across pieces too: one series may end in the first and another begin in the second.
        if labels is not None and piece.metric != labels:
            raise TraceError(
                f"{query} gives more than one series, such as {labels} and {piece.metric}; "
                "wrap --query in sum(...) or max(...)"
            )
        labels = piece.metric
        samples.update((time, _value(text, time, query)) for time, text in piece.values)
    times = sorted(time for time, value in samples.items() if not math.isnan(value))
    if len(times) < 2:
        raise TraceError(
            f"{query} gives {'only one sample' if times else 'no samples'} in this period, and a trace needs two; "
            "check the names in it, or change --query or --last"
        )
    notes = []
    if missing := round((times[-1] - times[0]) / step) + 1 - len(times):
        notes.append(f"Bridged gaps of {missing:,} missing or NaN samples in all with straight lines.")
    notes.append(f"Prometheus has samples from {_shown(times[0])} to {_shown(times[-1])}.")
    return Trace(times, [samples[time] for time in times], tuple(notes))


def _value(text: str, time: float, query: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.inf
    if value < 0 or math.isinf(value):
        raise TraceError(f"{query} gives {text} at {_shown(time)}, but demand is finite and not negative; see --query")
    return value


def _shown(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC"
