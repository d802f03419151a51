"""Keeps apart the end of a condition's message that may quote the template, since the record must not have that."""

_OPENING = " In its own words: "


def with_quote(message: str, quote: str) -> str:
    return f"{message}{_OPENING}{quote}" if quote else message


def without_quote(message: str) -> str:
    return message.partition(_OPENING)[0]
