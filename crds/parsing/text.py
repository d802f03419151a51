"""Makes text from outside safe to show."""

from collections.abc import Iterable


def printable(text: object) -> str:
    """Spells out control characters, so that a name can't move the cursor or forge a line."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def excerpt(text: object, secrets: Iterable[str] = (), most: int = 200) -> str:
    """Returns at most `most` printable characters of what another program said, with each secret masked."""
    text = str(text)
    # The longest go first and the cut comes last, so that no part of a secret is left.
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return printable(text[:most])[:most]
