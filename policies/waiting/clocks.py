"""Places a report's `renewTime` on our own clock, so that it can be compared with the changes to the servers."""

from collections import deque

# A report may take this long to reach us. If every one takes longer, the reporter's clock is behind.
_USUAL_DELAY_SECONDS = 1.5
_MIN_REPORTS = 2
# A slow watch comes and goes, and a wrong clock stays. So many reports tell the two apart.
_REPORTS_KEPT = 64


class ReporterClock:
    def __init__(self) -> None:
        self._delays: deque[float] = deque(maxlen=_REPORTS_KEPT)

    def counted_at(self, renewed_at: float, received_at: float, *, late: bool) -> float:
        """Returns when a report was counted. One that is `late` says nothing about the clocks."""
        if not late:
            self._delays.append(received_at - renewed_at)
        if len(self._delays) >= _MIN_REPORTS and received_at - renewed_at > _USUAL_DELAY_SECONDS:
            shortest = min(self._delays)
            if shortest > _USUAL_DELAY_SECONDS:
                return min(renewed_at + shortest, received_at)
        if renewed_at % 1 == 0:  # It was cut to the second.
            renewed_at += 1
        return min(renewed_at, received_at)
