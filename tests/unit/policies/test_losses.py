"""The lower bound on the requests that were turned away, against seeded arrivals whose true losses are known."""

from random import Random

import pytest

from policies.shortages.losses import Tally
from policies.shortages.requests import RequestLog

START = 203.0


def outage(seed, rate, seconds, *, retry=None, batch=1):
    """Returns the bound and the true losses. `rate` gives the batches a second at each time."""
    random = Random(seed)
    end = START + seconds
    served_at = []
    lost = 0
    at = 0.0
    while (at := at + random.expovariate(rate(at))) < end + 200:
        if not START <= at < end:
            served_at.append(at)
        elif retry:
            served_at.append(end + (at - end) % retry)
        else:
            lost += batch
    requests = RequestLog(0)
    served_at.sort()
    before = [at for at in served_at if at < START]
    for at in before:
        requests.add(at, batch)
    tally = Tally.begin(requests, batch * len(before), START)
    tally.end, tally.seconds = end, seconds
    for at in served_at[len(before) :]:
        requests.add(at, batch)
    return tally.turned_away(requests, batch * len(served_at), end + 200), lost


@pytest.mark.parametrize(
    ("rate", "settings"),
    [
        pytest.param(lambda _: 0.05, {"retry": 2}, id="rare"),
        pytest.param(lambda _: 0.5, {"retry": 30}, id="slow retries"),
        pytest.param(lambda _: 0.1, {"retry": 2, "batch": 20}, id="batches"),
        pytest.param(lambda at: 1 if at < START else 0.1, {"retry": 2}, id="a surge that ends"),
        pytest.param(lambda at: 0.1 if at < START + 300 else 1, {"retry": 2}, id="a surge that follows"),
    ],
)
def test_requests_that_retry_pass_for_lost_in_at_most_one_outage_in_a_hundred(rate, settings):
    assert sum(outage(seed, rate, 300, **settings)[0] >= 1 for seed in range(200)) <= 2


@pytest.mark.parametrize(("a_second", "seconds", "share"), [(0.2, 600, 0.2), (1, 120, 0.35), (30, 60, 0.75)])
def test_the_bound_is_below_the_true_losses_and_closer_the_more_requests_there_are(a_second, seconds, share):
    found = [outage(seed, lambda _: a_second, seconds) for seed in range(10)]
    assert all(0 < bound <= lost for bound, lost in found)
    assert sum(bound for bound, _ in found) > share * sum(lost for _, lost in found)
