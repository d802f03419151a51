"""Checks and applies the replies that the user asks a dry run to assume, in place of making the callouts."""

from collections.abc import Mapping
from fractions import Fraction
from math import isfinite
from typing import Literal

from autoscaler.dryrun.inputs.inventory import InputError
from crds.base import FieldPath
from crds.fields.policy import Policy
from policies.rules.evaluation import callouts_in
from policies.rules.replies import Failure, Reply

# A number is a size or, for Prometheus, the query's result.
Assumed = int | float | Literal["keep", "fail"]
EVERY_CALLOUT = "*"
_WORDS = {"keep": None, "fail": Failure("as assumed")}


def check_answers(answers: Mapping[str, Assumed], policies: list[Policy]) -> None:
    """Raises InputError if an answer is not valid, or is for no callout of these policies."""
    names = {node.name for policy in policies for node in callouts_in(policy)}
    for name, value in answers.items():
        is_number = isinstance(value, int | float) and isfinite(value) and value >= 0
        if not (is_number or value in ("keep", "fail")):
            raise InputError(f"an answer is a number that is not negative, keep or fail, not {value!r}")
        is_taken = name in names or (name == EVERY_CALLOUT and names)
        if not is_taken:
            raise InputError(f"no callout takes the answer for {name!r}; {_known_ids(names)}")


def _known_ids(names: set[str]) -> str:
    if not names:
        return "there are none"
    if not any(names):
        return "none has an id"
    return f"the ids are {', '.join(sorted(filter(None, names)))}"


def assumed_replies(policy: Policy, answers: Mapping[str, Assumed]) -> tuple[dict[FieldPath, Reply], list[str]]:
    """Returns the replies that the answers stand for, and a note on each."""
    replies: dict[FieldPath, Reply] = {}
    notes = []
    for node in callouts_in(policy):
        value = answers.get(node.name, answers.get(EVERY_CALLOUT))
        if value is not None:
            replies[node.path] = _WORDS[value] if isinstance(value, str) else Fraction(repr(value))
            notes.append(f"Assumed the answer {value} from {node.label}.")
    return replies, notes
