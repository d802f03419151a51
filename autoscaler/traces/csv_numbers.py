"""Reads numbers as spreadsheets write them. The decimal mark is settled once, for a whole column."""

import math
import re
from collections.abc import Sequence

from autoscaler.traces.trace import TraceError

_BLANKS = frozenset({"", "-", "--", "\u2013", "\u2014", "n/a", "#n/a", "na", "null", "none", "undefined", "\\n"})
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity|∞)", re.IGNORECASE | re.ASCII)
# Spaces and apostrophes only ever group digits. U+FFFD is what remains of one saved in a Windows code page.
_GROUPING = " \u00a0\u202f\u2009'\u2019\ufffd"


def _form(decimal: str, thousands: str) -> re.Pattern[str]:
    # Groups of two are Indian: 12,34,567. A number with an exponent, such as 3.447E+03, is never grouped.
    grouped = rf"(?!.*[eE])[1-9]\d{{0,2}}(?:[{thousands}{_GROUPING}]\d{{2,3}})*[{thousands}{_GROUPING}]\d{{3}}"
    return re.compile(rf"([+-]?)({grouped}|\d+|(?=[{decimal}]\d))(?:[{decimal}](\d*))?([eE][+-]?\d+)?")


_FORMS = {".": _form(".", ","), ",": _form(",", ".")}
# As Grafana abbreviates.
_MULTIPLE = re.compile(r"(?<=\d)\s?(K|k|Mil|M)$")
_EXPONENTS = {"K": "e3", "k": "e3", "Mil": "e6", "M": "e6"}
_NOT_DIGIT = re.compile(r"\D")


def is_blank(text: str) -> bool:
    return text.lower() in _BLANKS


def looks_like_number(text: str) -> bool:
    return number(text, ".") is not None or number(text, ",") is not None


def number(text: str, decimal: str) -> float | None:
    """Returns the number in the text, or None if it is no number with this decimal mark."""
    if text.isdecimal():
        return float(text)
    plain = _MULTIPLE.sub(lambda end: _EXPONENTS[end[1]], text).replace("\u2212", "-")
    if match := _FORMS[decimal].fullmatch(plain):
        sign, whole, fraction, exponent = match.groups("")
        return float(f"{sign}{_NOT_DIGIT.sub('', whole)}.{fraction}{exponent}")
    return float(text.replace("∞", "inf")) if _NOT_FINITE.fullmatch(text) else None


def read_numbers(cells: Sequence[tuple[int, str]], decimal: str | None, notes: list[str]) -> list[float]:
    """Reads (line, text) cells, none of them blank."""
    reason = "--decimal"
    if not decimal:
        decimal, reason = _decimal_mark(cells, notes)
    values = []
    for line, text in cells:
        value = number(text, decimal)
        if value is None and looks_like_number(text):
            raise TraceError(
                f"line {line}: {text!r} doesn't fit the decimal mark {decimal!r}, set by {reason}; "
                "correct the cell, or check --decimal"
            )
        if value is None:
            raise TraceError(f"line {line}: {text[:60]!r} is not a number; correct the cell, or check --value-column")
        if not math.isfinite(value):
            raise TraceError(f"line {line}: {text[:60]!r} is not a finite number; leave the cell blank to skip it")
        if value < 0:
            raise TraceError(f"line {line}: {text!r} is negative, which demand can't be; leave it blank to skip it")
        values.append(value)
    if short := next((text for _, text in cells if text[-1] in "KkMl"), None):
        notes.append(f"Values such as {short!r} are rounded, which hides small changes; export them unformatted.")
    return values


def _decimal_mark(cells: Sequence[tuple[int, str]], notes: list[str]) -> tuple[str, str]:
    """Returns the column's decimal mark, and the evidence for it to quote in messages."""
    doubtful = None
    for line, text in cells:
        with_point = number(text, ".")
        with_comma = number(text, ",")
        if (with_point is None) != (with_comma is None):
            return "," if with_point is None else ".", f"{text!r} on line {line}"
        if not doubtful and with_point != with_comma and ("." in text or "," in text):
            doubtful = line, text
    if not doubtful:
        return ".", "default"
    line, text = doubtful
    thousands, decimal = (",", ".") if "," in text else (".", ",")
    # 987 beside 1,012 is a count passing a thousand. But 2 beside 1.125 may be an average, and 1012 isn't grouped.
    largest_plain = max((float(cell) for _, cell in cells if cell.isdecimal()), default=0)
    if 100 <= largest_plain < 1000:
        notes.append(
            f"Took {thousands!r} in {text!r} (line {line}) to separate thousands, as the other values are in the "
            "hundreds; --decimal overrides this."
        )
        return decimal, f"{text!r} on line {line}"
    raise TraceError(
        f"line {line}: {text!r} is ambiguous, as {thousands!r} may separate thousands or decimals; "
        f"pass --decimal {decimal} for {text.replace(thousands, '')}, or --decimal {thousands} for a fraction"
    )
