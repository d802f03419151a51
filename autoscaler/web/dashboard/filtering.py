"""Lists what the filter of the list of fleets finds a row by. The script does the matching, as one types."""

import re

from autoscaler.history.answers import AutoscalerNow

_PART_OF_CODE = re.compile(r"[A-Z][a-z]+")
# As in the counts above the list. Any trouble is found by that word, as it is in that column of `fleetscale status`.
_HEALTH_WORDS = {"bad": "in trouble", "warn": "to watch trouble", "unseen": "not seen", "fine": "fine"}


def filter_names(row: AutoscalerNow) -> str:
    """Returns the names of which any part matches: its own, its target's, and those of its leaving nodes."""
    return " ".join([f"{row.namespace}/{row.name}", row.target.partition("/")[2], *row.leaving_node_names]).lower()


def filter_words(row: AutoscalerNow, health: str) -> str:
    """Returns the words of which only the start matches, so that `us` finds a region, and not Paused."""
    codes = [code for trouble in row.troubles for code in (trouble.reason, *trouble.causes)]
    if row.release and row.release.phase not in ("", "Complete"):
        codes += ["Release", row.release.phase]
    tags = {
        "status not seen": not row.live,
        "advises": row.mode == "Advise",
        "hold": row.hold,
        "nodes leaving": row.leaving_nodes,
    }
    parts = _PART_OF_CODE.findall(" ".join(codes))
    words = [_HEALTH_WORDS[health], *codes, *parts, *(tag for tag, applies in tags.items() if applies)]
    return " ".join(dict.fromkeys(" ".join(words).lower().split()))
