"""The chaos run's ledger excuses a second server, or a broken call, only on evidence."""

import pytest

from tests.chaos.tickets.calls import Call, Outcome
from tests.chaos.tickets.ledger import Cause, Down, Outage, Ticket, TicketLedger

SERVED = Call(20, 21, Outcome.SERVED, "second")


def ledger_of(first_call, outage=None, failed_updates=()):
    """One ticket, for which a server was allocated at 10 s, and another in a call from 20 s on."""
    ledger = TicketLedger()
    calls = [Call(*first_call, ""), SERVED]
    ledger.tickets["ticket"] = Ticket(calls, {"first": 10, "second": 20.5}, list(failed_updates))
    ledger.outages = [Outage(*outage)] if outage else []
    return ledger


@pytest.mark.parametrize(
    ("first_call", "outage", "failed_updates", "cause"),
    [
        ((9, 12, Outcome.REFUSED), (Down.API_SERVER, 10.01, 15), [10.02], Cause.ALLOCATOR),
        ((9, 12, Outcome.REFUSED), (Down.API_SERVER, 10.01, 15), [], Cause.GATEWAY),
        ((9, 12, Outcome.REFUSED), None, [10.02], Cause.GATEWAY),
        ((9, 10.1, Outcome.BROKEN), (Down.GATEWAY_KILLED, 10.05, 12), [], Cause.BROKEN_CALL),
        ((9, 10.1, Outcome.BROKEN), (Down.GATEWAY_STOPPED, 9.5, 12), [], Cause.GATEWAY),
        ((9, 12, Outcome.REFUSED), (Down.ALLOCATOR_KILLED, 10.05, 12), [], Cause.GATEWAY),
        ((9, 10.01, Outcome.HUNG_UP), None, [], Cause.CROSSED),
        ((9, 9.6, Outcome.HUNG_UP), None, [], Cause.GATEWAY),
        ((9, 9.6, Outcome.HUNG_UP), (Down.GATEWAY_STOPPED, 11, 13), [], Cause.NOT_KEPT),
        ((9, 9.6, Outcome.HUNG_UP), (Down.GATEWAY_KILLED, 30, 32), [], Cause.GATEWAY),
    ],
)
def test_a_second_server_is_the_gateways_fault_unless_something_else_explains_it(
    first_call, outage, failed_updates, cause
):
    ledger = ledger_of(first_call, outage, failed_updates)
    assert ledger.untold() == [("ticket", "first", cause)]
    assert bool(ledger.problems()) == (cause is Cause.GATEWAY)


def test_a_server_whose_answer_came_long_after_the_client_had_hung_up_had_to_be_kept():
    ledger = ledger_of((9, 10.01, Outcome.HUNG_UP))
    ledger.tickets["ticket"].answers["first"] = 11
    assert ledger.untold() == [("ticket", "first", Cause.GATEWAY)]


def test_an_answer_that_crossed_a_hang_up_had_to_be_given_again_if_there_was_a_key():
    ledger = ledger_of((9, 10.01, Outcome.HUNG_UP))
    ledger.tickets["ticket"].has_key = True
    assert ledger.untold() == [("ticket", "first", Cause.GATEWAY)]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (Call(1, 76, Outcome.SILENT, ""), "got no answer"),
        (Call(1, 2, Outcome.BROKEN, ""), "broke while nothing was killed"),
        (SERVED, "was not allocated for it"),
    ],
)
def test_a_call_that_is_not_answered_rightly_fails_the_run(call, words):
    ledger = TicketLedger()
    ledger.tickets["ticket"].calls.append(call)
    ledger.outages.append(Outage(Down.GATEWAY_STOPPED, 0, 100))
    (problem,) = ledger.problems()
    assert words in problem
