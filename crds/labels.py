"""Names the labels and annotations that we read and write, and checks those that users give us."""

import re
from typing import Annotated

from pydantic import Field

from crds.base import Model, Rule

FLEET_LABEL = "agones.dev/fleet"
AGONES_SET_LABEL = "agones.dev/gameserverset"
OUR_SET_LABEL = "fleetscale.dev/gameserverset"
REVISION_LABEL = "fleetscale.dev/revision"
RELEASE_LABEL = "fleetscale.dev/release"
BATCH_LABEL = "fleetscale.dev/batch"
CREDENTIALS_LABEL = "fleetscale.dev/credentials"
DRAINING_LABEL = "fleetscale.dev/draining"
STATE_LABEL = "fleetscale.dev/state"
# On a pod that is in use in a way that its state label does not show. A disruption budget selects it.
IN_USE_LABEL = "fleetscale.dev/in-use"
# On those disruption budgets.
BUDGET_LABEL = "fleetscale.dev/protects"
# On a pool's placeholders and CapacityBuffers: the pool's name, and a digest of their size and placement.
POOL_LABEL = "fleetscale.dev/pool"
POOL_SHAPE_LABEL = "fleetscale.dev/pool-shape"
# On a server that takes no new players. Its value is the reason.
CORDONED_LABEL = "fleetscale.dev/cordoned"
# On a server whose node an operator is draining. It is replaced, and then cordoned.
DRAIN_REQUESTED_LABEL = "fleetscale.dev/drain-requested"
# On a Fleet's server that we have made Reserved, so that a roll-back spares its players.
RESERVED_LABEL = "fleetscale.dev/reserved"

DRAINING_SINCE = "fleetscale.dev/draining-since"
ERRORED_AT = "agones.dev/errored-at"
LAST_ALLOCATED = "agones.dev/last-allocated"
# On a cordoned server: since when, "controller" unless an operator did it, and the labels taken off it, as JSON.
CORDONED_SINCE = "fleetscale.dev/cordoned-since"
CORDONED_BY = "fleetscale.dev/cordoned-by"
REMOVED_LABELS = "fleetscale.dev/removed-labels"
APPROVED = "fleetscale.dev/approved"
PAUSED = "fleetscale.dev/paused"
HOLD = "fleetscale.dev/hold"
WAKE = "fleetscale.dev/wake"
UNDO = "fleetscale.dev/undo"
# On a set: requests that each name one release. The last has "pause" or "resume" at its end.
ABORT = "fleetscale.dev/abort"
RETRY = "fleetscale.dev/retry"
PROMOTE = "fleetscale.dev/promote"
PAUSE_RELEASE = "fleetscale.dev/pause-release"
# On a server that is being handed over: what we overwrote, as JSON.
RESTORE = "fleetscale.dev/restore"
# On an OpenKruiseGame set: which of its reserved ids are ours.
RESERVED_IDS = "fleetscale.dev/reserved-ids"
# On a pod of our set: a hash of its spec apart from the images, and the containers that an update has to replace.
SHAPE = "fleetscale.dev/shape"
REPLACING = "fleetscale.dev/replacing"
# On a pod of our set: its template's counters and lists, as JSON.
START = "fleetscale.dev/start"
# On a pod: the name of the container that runs the game.
GAME_CONTAINER = "fleetscale.dev/game-container"
COUNTER_PREFIX = "counters.fleetscale.dev/"
LIST_PREFIX = "lists.fleetscale.dev/"
# The prefixes of the annotations by which a server asks to be removed or kept. The Agones SDK gives game code only the
# second. If both are set, the first wins.
STEERING_PREFIXES = ("fleetscale.dev/", "agones.dev/sdk-")

_SEGMENT = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_HOST_PART = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
LABEL_KEY_PATTERN = f"^({_HOST_PART}([.]{_HOST_PART})*/)?{_SEGMENT}$"
LABEL_VALUE_PATTERN = f"^({_SEGMENT})?$"


def _key_rule(field: str, *, any_case: bool = False) -> Rule:
    pattern = f"(?i){LABEL_KEY_PATTERN}" if any_case else LABEL_KEY_PATTERN
    return Rule(
        field,
        f"each key of {field} must be [prefix/]name, with a name of at most 63 letters, digits and inner - _ .",
        f"!has(self.{field}) || self.{field}.all(key, size(key) <= 317 && key.matches('{pattern}'))",
        lambda marks: all(len(key) <= 317 and re.fullmatch(pattern, key) for key in getattr(marks, field) or ()),
    )


class Marks(Model):
    labels: dict[str, Annotated[str, Field(max_length=63, pattern=LABEL_VALUE_PATTERN)]] | None = Field(
        None, max_length=200, description="Labels to put on the server."
    )
    annotations: dict[str, str] | None = Field(None, max_length=200, description="Annotations to put on the server.")

    rules = (_key_rule("labels"), _key_rule("annotations", any_case=True))
