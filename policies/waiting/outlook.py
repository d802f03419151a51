"""Defines the sum of an autoscaler's reports at one moment."""

import msgspec

from policies.servers import Key
from policies.waiting.report import Party


class Outlook(msgspec.Struct, frozen=True, gc=False):
    # Those who wait now: the reports' sum, less those who have been served since.
    waiting: int = 0
    # Those who are due before a server that is ordered now could be Ready, and have not come yet.
    expected: int = 0
    # Whether any report that says who waits is fresh, even if it says that nobody does.
    is_reported: bool = False
    # What the numbers count. None stands for whole servers.
    unit: Key | None = None
    parties: tuple[Party, ...] = ()
    # No fewer than `waiting` and `expected` together. It adds those who may still wait, such as by a lapsed report.
    at_most: int = 0
    # Slots on servers in use that have stayed free although players wait, and so are of no use to those players.
    passed_over: int = 0
    # The spare servers that its callouts keep while nobody waits.
    callout_spare: int = 0
    # The servers, by name, whose start is so far overdue that they count for none of those who wait.
    overdue: tuple[str, ...] = ()


NO_OUTLOOK = Outlook()
