"""Reports and servings come on two watches, in either order, and by two clocks."""

from random import Random

import pytest

from policies.waiting.ledger import Ledger
from policies.waiting.report import Party, Report

T = 1000.37


def ledger_with(**counts):
    ledger = Ledger()
    ledger.linger_seconds = 25
    for name, waiting in counts.items():
        ledger.report(name, Report(waiting, T), T)
    return ledger


def test_reports_add_up_and_a_serving_comes_off_only_one():
    ledger = ledger_with(a=30, b=20)
    ledger.served(10, T + 1)
    assert ledger.balance(T + 1)[:2] == (40, 50)


@pytest.mark.parametrize("report_first", [False, True])
def test_a_request_comes_off_once_whichever_watch_tells_first(report_first):
    ledger = ledger_with(a=30)
    events = [lambda now: ledger.served(10, now), lambda now: ledger.report("a", Report(20, T + 2), now)]
    for now, event in zip((T + 2.1, T + 2.4), reversed(events) if report_first else events, strict=True):
        event(now)
    assert ledger.balance(T + 4).waiting == 20


def test_one_reporters_servings_do_not_stay_off_anothers_line():
    ledger = ledger_with(a=40, b=40)
    ledger.served(40, T + 1)
    ledger.report("b", Report(0, T + 2), T + 2)
    assert ledger.balance(T + 2).waiting == 40


def test_those_served_before_a_count_are_not_in_it():
    ledger = Ledger()
    ledger.served(10, T - 0.01)
    ledger.report("a", Report(70, T), T + 0.1)
    assert ledger.balance(T + 0.1).waiting == 70


def test_a_count_may_include_answers_that_were_on_their_way_but_stands_if_it_is_not_corrected():
    ledger = ledger_with(a=30)
    ledger.served(8, T + 1.9)
    ledger.report("a", Report(30, T + 2), T + 2)
    balance = ledger.balance(T + 2)
    assert balance.waiting == 22
    assert ledger.balance(balance.changes_at).waiting == 30


def test_a_time_cut_to_the_second_takes_off_nobody_who_was_served_within_it():
    ledger = Ledger()
    ledger.served(5, 1000.3)
    ledger.report("a", Report(20, 1000.0), 1000.6)
    assert ledger.balance(1000.6).waiting == 20


@pytest.mark.parametrize("error", [-10, 0, 20])
def test_a_reporters_clock_may_be_off(error):
    ledger = Ledger()
    for now in (T - 10, T - 5):
        ledger.report("a", Report(0, now + error), now)
    ledger.served(10, T - 2)
    ledger.report("a", Report(70, T + error), T)
    ledger.served(5, T + 1)
    assert ledger.balance(T + 1).waiting == 65


def test_a_report_from_the_future_lapses_on_time_however_often_it_is_read():
    ledger = Ledger()
    for now in (T, T + 14):
        ledger.report("near", Report(5, T + 20), now, late=now > T)
        ledger.report("far", Report(500, T + 3600), now)
    assert [ledger.balance(T + after).waiting for after in (14, 15, 3601)] == [5, 0, 0]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_report_that_ends_lingers_but_orders_nothing(is_deleted):
    ledger = ledger_with(a=30)
    ledger.served(10, T + 1)
    if is_deleted:
        ledger.report("a", None, T + 15)
    assert ledger.balance(T + 16)[:3] == (0, 20, False)
    assert ledger.balance(T + 40).at_most == 0
    assert ledger.is_empty == is_deleted


def test_parties_never_outnumber_those_who_wait():
    ledger = Ledger()
    ledger.report("a", Report(10, T, parties=(Party(2, 1000), Party(4, 2))), T)
    assert ledger.balance(T).parties == (Party(4, 2), Party(2, 1))


@pytest.mark.parametrize("seed", range(20))
def test_under_any_delays_it_neither_overshoots_nor_stays_short(seed):
    """Two lines fill and drain. Those who were served, and those said to wait, never outnumber all who came."""
    chance = Random(seed)
    server_lag, report_lag = chance.uniform(0, 2), chance.uniform(0, 1)
    lines, came, events = {"a": 0, "b": 0}, 0, []
    for step in range(400):
        now, name = T + step / 20, chance.choice("ab")
        if step < 300 and chance.random() < 0.6:
            lines[name] += 1
            came += 1
        elif step < 300 and lines[name]:
            lines[name] -= 1
            events.append((now + server_lag, None, None, came))
        if step % 10 == 0:
            events += [(now + report_lag, name, Report(waiting, now), came) for name, waiting in lines.items()]

    ledger, served, came_so_far = Ledger(), 0, 0
    for now, name, report, came_by_then in sorted(events, key=lambda event: event[0]):
        came_so_far = max(came_so_far, came_by_then)
        if report:
            ledger.report(name, report, now)
        else:
            served += 1
            ledger.served(1, now)
        assert served + ledger.balance(now).waiting <= came_so_far
    assert served + ledger.balance(now).waiting == came
