"""Says what each mark in a fleet's charts means, for the key below them."""

from collections.abc import Iterable

from autoscaler.web.charts.figures import ChartSeries, Figure

# By the kind of a series' paint.
MEANINGS = {
    "demand": "What players had taken.",
    "asked": "The number of servers that the target was set to have.",
    "size": "The servers that existed: in use, spare or starting.",
    "cordoned": "Servers that kept their players, and took no new ones.",
    "maximum": "The limit in today's spec. An earlier one is not drawn, nor one far above the rest.",
    "spare": "What a request could get, at each interval's worst moment. Even a second with nothing free reaches 0.",
    "waiting": "The longest line in each interval, as the matchmaker reported it.",
    "wait": "How long the first in that line had waited.",
    "served": "Requests that got a server or a slot.",
    "missed": "Requests that got none, on top of those that did. Unless the matchmaker counts them, it is an estimate.",
}


def explained_series(figures: Iterable[Figure]) -> list[tuple[ChartSeries, str]]:
    """Returns each series that is drawn, once, with its meaning."""
    by_label = {series.label: series for figure in figures for series in figure.series}
    return [(series, MEANINGS.get(series.paint.kind, "")) for series in by_label.values()]
