"""Says what each mark in a fleet's charts means, for the key below them."""

from collections.abc import Iterable

from autoscaler.web.charts.figures import ChartSeries, Figure

# By the kind of a series' paint.
MEANINGS = {
    "demand": "Servers that had a match or a player.",
    "asked": "The number of servers that the target was set to have.",
    "size": "The servers that existed: in use, spare or starting.",
    "cordoned": "Servers that kept their players, and took no new ones.",
    "maximum": "The limit in today's spec. An earlier one is not drawn, nor one far above the rest.",
    "spare": "What a request could get, at each interval's worst moment. Even a second with nothing free reaches 0.",
    "waiting": "The longest line in each interval, as the matchmaker reported it.",
    "wait": "How long the first in that line had waited.",
    "affected": "Requests that found no room, whether they then waited or left. Without reports, it goes by the rate.",
    "served": "Requests that got a server or a slot.",
    "missed": "Requests that never got one. Without reports, only what is proven some minutes later.",
}
# A fleet of slots draws these with the same paint as its servers in use.
_BY_LABEL = {"Demand": "The slots that players had taken."}
# The kind of each band, with its name and its meaning.
BANDS = (
    ("shortage", "Shortage", "A time with nothing free, or with waits that were too long. The tab above it zooms in."),
    ("release", "Release", "A new template, or a step of its release. Point at the line to read which."),
    ("change", "Change or fault", "A hold began or ended, the spec was changed, or a fault ended."),
    ("unobserved", "Not observed", "No controller's record covers this time, so it may not have been calm."),
)


def explained_series(figures: Iterable[Figure]) -> list[tuple[ChartSeries, str]]:
    """Returns each series that is drawn, once, with its meaning."""
    by_label = {series.label: series for figure in figures for series in figure.series}
    return [(series, _BY_LABEL.get(label) or MEANINGS.get(series.paint.kind, "")) for label, series in by_label.items()]
