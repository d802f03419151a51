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


def check_answers(answers: Mapping[str, Assumed], policies: list[Policy]) -> None:
    names = {node.name for policy in policies for node in callouts_in(policy)}
    for name, value in answers.items():
        if not (value in ("keep", "fail") or (isinstance(value, int | float) and isfinite(value) and value >= 0)):
            raise InputError(f"an answer is a number that is not negative, keep or fail, not {value!r}")
        if name not in names and (name != EVERY_CALLOUT or not names):
            known = f"the ids are {', '.join(sorted(filter(None, names)))}" if any(names) else "none has an id"
            raise InputError(f"no callout takes the answer for {name!r}; {known if names else 'there are none'}")


def assumed_replies(policy: Policy, answers: Mapping[str, Assumed]) -> tuple[dict[FieldPath, Reply], list[str]]:
    replies: dict[FieldPath, Reply] = {}
    notes = []
    for node in callouts_in(policy):
        value = answers.get(node.name, answers.get(EVERY_CALLOUT))
        if value is not None:
            words = {"keep": None, "fail": Failure("as assumed")}
            replies[node.path] = words[value] if isinstance(value, str) else Fraction(repr(value))
            notes.append(f"Assumed the answer {value} from {node.label}.")
    return replies, notes
