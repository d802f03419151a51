"""The Adaptive policy: the buffer that the demand arriving during one start-up calls for.

Each request takes a spare and orders a replacement, which comes one start-up later. So the spares behave as the
lines of a telephone exchange, and Erlang's loss formula gives the share of requests that find none.
Slots that players free are used again, which `policies.demand.slots` allows for.

The less certain the rate, the more is added. The estimated misses feed back: the aim is stricter while they are above
the share of the target that is planned for, and looser while they are below it.

With `maxWait`, and reports of who waits, the buffer covers only the part of a start-up that requests can't wait out.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from math import ceil, exp, log, sqrt

from crds.fields.adaptive import AdaptivePolicy
from crds.fields.policy import Node
from policies.decision import Answer, Need, PolicyError
from policies.demand import Demand
from policies.demand.patience import overrun
from policies.demand.slots import slots_needed
from policies.rules.arithmetic import clamp
from policies.rules.capacity import servers_for_free
from policies.rules.rule import PolicyInputs, PolicyRule
from policies.servers import ABSENT, Key, Usage

# Of the misses that the target allows, the share that is planned for. The rest is the margin for bad luck.
_SPENT = 0.85
# The aim changes by a factor of e for so many misses saved or owed.
_MISSES_PER_FACTOR = 20.0
# Savings loosen it by at most so many factors.
_MAX_FACTORS = 1
# A lobby misses hardly anyone while it shrinks, so it can aim looser.
_MAX_FACTORS_FOR_SLOTS = 3
_LOOSER_FOR_SLOTS = 1.75
# How far the true rate may stray from the measured one: more, the further ahead we have to look.
_DRIFT = 0.01
_DRIFT_PER_SECOND = 0.01 / 60
_MAX_DRIFT_SECONDS = 900
# Most servers wait for no node, and the others for long and together. So the mean wait counts double.
_WAIT_WEIGHT = 2
# With no spare server, slow starts may use up this share of the allowed misses. The rest is for waits for a node.
_SLOW_START_SHARE = 0.5
_MIN_LINE_SHARE = 0.1
_MIN_OVERRUN_SECONDS = 0.01
# With fewer requests than this in a start-up, one spare server is enough to test reports that are in doubt.
_QUIET_LOAD = 0.1


@lru_cache(maxsize=2**16)
def _erlang_lines(load_step: int, aim_step: int) -> float:
    """Returns the lines, to a fraction, at which the loss is the aim. Both come in steps, so answers can be kept."""
    load = (load_step / 40) ** 2
    aim = exp(aim_step / 10)
    # The recurrence forgets where it started, so a large load need not count up from nothing.
    lines = max(0, int(min(load * (1 - 2 * aim), load) - 10 * sqrt(load)))
    loss = 1 - lines / load
    while True:
        next_loss = load * loss / (lines + 1 + load * loss)
        if next_loss <= aim:
            return lines + log(loss / aim) / log(loss / next_loss)
        lines += 1
        loss = next_loss


def _aim(allowed_misses: float, requests: float, missed: float, batch_size: float, max_factors: int) -> float:
    """Returns the share of misses to plan for.

    It is stricter than the target until misses have been saved up, and after a surge has cost more than its share.
    """
    allowance = allowed_misses * requests
    # While the allowance is a handful of batches, one unlucky moment would overspend it.
    caution = (allowance + 2 * batch_size) / (allowance + 16 * batch_size)
    saved = _SPENT * allowance - missed
    factors = max(-10, min(max_factors, saved / _MISSES_PER_FACTOR))
    return min(0.5, allowed_misses * _SPENT * caution * exp(factors))


def _drift(startup: float) -> float:
    return _DRIFT + _DRIFT_PER_SECOND * min(startup, _MAX_DRIFT_SECONDS)


def spare_needed(policy: AdaptivePolicy, demand: Demand) -> int:
    """Returns how many spare servers, or slots, this demand needs to meet the policy's target.

    While nothing is free it is one more, unless reports tell of the refused requests, which can't be seen.
    """
    promise = demand.promise
    if promise is None:
        return demand.exhausted + _spare_for(policy, demand, policy.allowed_misses, demand.startup, demand.missed)
    late = overrun(promise, policy.max_wait_seconds) if policy.max_wait_seconds else None
    if promise.is_in_doubt and (policy.key or demand.rate * demand.startup > _QUIET_LOAD):
        late = None
    if late and late.share <= _SLOW_START_SHARE * policy.allowed_misses:
        return 1 if promise.is_in_doubt else 0
    spare = _spare_for(policy, demand, policy.allowed_misses, demand.startup, demand.missed)
    return min(spare, _spare_with_patience(policy, demand, max(_MIN_OVERRUN_SECONDS, late.seconds))) if late else spare


def _spare_with_patience(policy: AdaptivePolicy, demand: Demand, seconds: float) -> int:
    """The misses feed back through the promise here, so the aim is planned as if none were saved or owed."""
    allowed = policy.allowed_misses
    spare = _spare_for(policy, demand, allowed, seconds, _SPENT * allowed * demand.requests)
    # A request that finds nothing free stays, and makes those behind it late too: the more, the busier the spares are.
    allowed *= max(_MIN_LINE_SHARE, 1 - demand.rate * seconds / max(1, spare))
    return max(1, _spare_for(policy, demand, allowed, seconds, _SPENT * allowed * demand.requests))


def _spare_for(policy: AdaptivePolicy, demand: Demand, allowed_misses: float, startup: float, missed: float) -> int:
    if policy.key and demand.reuses_slots:
        return _free_slots_needed(allowed_misses, demand, startup, missed)
    return _spare_needed(
        allowed_misses,
        demand.rate,
        startup + _WAIT_WEIGHT * round(demand.node_wait, 1),
        demand.evidence,
        demand.requests,
        missed,
        demand.batches.size,
        demand.batches.variance,
    )


@lru_cache(maxsize=8)  # Most events are not requests, and change none of these.
def _spare_needed(
    allowed_misses: float,
    rate: float,
    startup: float,
    evidence: float,
    requests: float,
    missed: float,
    batch_size: float,
    batch_variance: float,
) -> int:
    # A start-up may span one round more than its share.
    load = rate * startup + (batch_size - batch_variance)
    # Doubt about the rate acts as burstier demand, which Hayward's approximation scales the formula for.
    burstiness = batch_variance * (1 + load / (2 * evidence)) + load * _drift(startup) ** 2
    aim = _aim(allowed_misses, requests, missed, batch_size, _MAX_FACTORS)
    load_step = max(1, ceil(40 * sqrt(load / burstiness)))
    aim_step = round(10 * log(aim))
    return ceil(burstiness * _erlang_lines(load_step, aim_step))


def _free_slots_needed(allowed_misses: float, demand: Demand, startup: float, missed: float) -> int:
    batches = demand.batches
    startup += _WAIT_WEIGHT * demand.node_wait
    joins = demand.rate * startup
    # A fall in the number of players can end at any moment, so it is not counted on.
    freed = min(demand.rate, demand.freed_rate) * startup
    doubt = joins**2 / (2 * demand.evidence) + freed**2 / (2 * demand.freed_evidence)
    variance = batches.variance * (joins + freed + doubt) + (joins * _drift(startup)) ** 2
    if batches.size > 1:  # A party can be refused unseen while slots are free, so savings are less sure.
        aim = _aim(allowed_misses, demand.requests, missed, batches.size, _MAX_FACTORS)
    else:
        aim = _LOOSER_FOR_SLOTS * _aim(allowed_misses, demand.requests, missed, 1, _MAX_FACTORS_FOR_SLOTS)
    return slots_needed(joins, joins - freed, variance, demand.slots, aim) + round(batches.size) - 1


def key_in(policy: AdaptivePolicy, template: Mapping[Key, Usage]) -> Key | None:
    """Returns the counter that the policy names, or else the list. None stands for whole servers."""
    if policy.key is None:
        return None
    counter = Key("Counter", policy.key)
    if counter not in template and Key("List", policy.key) in template:
        return Key("List", policy.key)
    return counter


def answer(node: Node, inputs: PolicyInputs) -> Answer:
    policy: AdaptivePolicy = node.policy.block
    view = inputs.view
    key = key_in(policy, view.template)
    if key and view.template.get(key, ABSENT).free <= 0:
        raise PolicyError(f'the server template has no counter or list "{key.name}" with room in it')
    demand = inputs.demands.get(policy.key or "")
    if demand is None:
        demand = Demand.guessed(view.total(key).used if key else view.allocated)

    spare = spare_needed(policy, demand)
    if key:
        wish, explanation = servers_for_free(view, key, spare)
    else:
        # Unlike a fixed buffer, this one is exactly what requests need, so servers that can't take one are extra.
        busy = max(view.allocated, view.pinned - view.unranked)
        wish = busy + spare
        explanation = f"{busy} in use + a buffer of {spare} = {wish}."
    fewest = policy.min_replicas or 0
    if demand.only_guessed:
        fewest = view.size
        if wish < view.size:
            wish = view.size
            explanation += f" It does not shrink from {view.size} on a guess."

    replicas, limits = clamp(wish, policy.min_replicas, policy.max_replicas)
    reasons = (*_explain_spare(policy, demand, spare), explanation, *limits)
    need = Need(key, spare, fewest, policy.max_replicas)
    return Answer(replicas, wish, "Adaptive", reasons, needs=(need,), most=policy.max_replicas)


def _explain_spare(policy: AdaptivePolicy, demand: Demand, spare: int) -> Iterator[str]:
    rate_caveat = "" if demand.requests else " (a guess so far)"
    startup_caveat = "" if demand.startups else " (a guess so far)"
    yield (
        f"Requests come at {60 * demand.rate:.1f} a minute{rate_caveat}, and a server starts in "
        f"{demand.startup:.0f} s{startup_caveat}: {demand.rate * demand.startup:.1f} arrive meanwhile."
    )
    if demand.reuses_slots:
        yield f"Players who leave free {demand.freed_rate * demand.startup:.1f} slots in that time."
    if demand.node_wait >= 1:
        yield f"Some first wait for a node, which comes to {demand.node_wait:.0f} s for the mean server."
    if demand.batches.size > 1:
        yield f"Requests come in batches of about {demand.batches.size:.0f}."
    promise = demand.promise
    if policy.max_wait_seconds and promise and promise.is_in_doubt:
        yield f"Requests may be going round the reporter, so it keeps {spare} spare to find out."
        return
    if policy.max_wait_seconds and promise:
        start = f"{promise.startup:.0f} s, give or take {promise.spread:.0f}{startup_caveat}"
        yield f"Those who wait are reported, and a server for them takes {start}."
        if promise.share_of_wait < 1:
            planned = promise.share_of_wait * policy.max_wait_seconds
            yield f"Too many have waited longer than maxWait lately, so it plans for {planned:.0f} s."
        yield f"Serving {policy.target_success} of them within {policy.max_wait} takes {spare} spare."
        return
    ending = ", as none is free." if demand.exhausted and not promise else "."
    yield f"Serving {policy.target_success} of them takes {spare} spare{ending}"


def _keys(node: Node, template: Mapping[Key, Usage] | None) -> list[Key]:
    key = key_in(node.policy.block, template or {})
    if key is None:
        return []
    return [key, Key("List", key.name)] if template is None else [key]


def _learned_buffer(policy: AdaptivePolicy, demands: Mapping[str, Demand], current: int) -> int | None:
    """On a guess the answer keeps the size, which counts idle servers too. So it can't be reused then."""
    demand = demands[policy.key or ""]
    if not demand.startups and demand.only_guessed:
        return None
    return spare_needed(policy, demand)


RULE = PolicyRule(answer, _keys, grows_by_totals=True, reusable=True, depends_on=_learned_buffer)
