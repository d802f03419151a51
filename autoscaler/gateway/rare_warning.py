"""Logs a trouble that may come with every request, without flooding the log."""

import logging
import time

from crds.parsing.text import excerpt

log = logging.getLogger(__name__)
_QUIET_SECONDS = 10


class RareWarning:
    """Logs its sentence with a cause, at most once in ten seconds."""

    def __init__(self, sentence: str) -> None:
        self._sentence = sentence
        self._quiet_until = 0.0

    def log(self, cause: object, *, with_trace: bool = False) -> None:
        now = time.monotonic()
        if now >= self._quiet_until:
            self._quiet_until = now + _QUIET_SECONDS
            log.warning("%s: %s", self._sentence, excerpt(str(cause) or repr(cause), most=300), exc_info=with_trace)
