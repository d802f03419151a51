"""Gives codes to what release 024d518 said only in words. No other code reads a sentence of the record or its routes.

The sentences here are that release's and never change, so the ones that we write may be reworded freely.

The file keeps format 1, since that release sets aside a file with a higher number, and can't write to a table with
another column. It may therefore write to the file again after a rollback, so the file is migrated at every opening.
"""

import re
import sqlite3

from autoscaler.history.answers import ENDED, RETARGETED, UNKNOWN_AUTOSCALER, UNREADABLE, History, RecordAnswer
from autoscaler.history.entries import SPEC_MARK, TARGET_MARK, ChangeMark
from autoscaler.kube.resources import ApiError

_RETARGETED_TEXT = "The autoscaler was given another target."
_PROBLEM_NOTES = {
    "This controller no longer acts on the autoscaler": ENDED,
    "The record can't be read": UNREADABLE,
}
_UNKNOWN_MESSAGE = "this controller knows no autoscaler"
_GATE_FAULT = re.compile(r"(from the Prometheus gate|the Prometheus gate has a full answer): .*", re.DOTALL)


def migrate_database(db: sqlite3.Connection) -> None:
    """Gives each change of target its own kind of mark. It writes nothing to a file that has none left to convert."""
    with db:
        db.execute("UPDATE marks SET kind = ? WHERE kind = ? AND text = ?", (TARGET_MARK, SPEC_MARK, _RETARGETED_TEXT))


def migrate_mark(mark: ChangeMark) -> ChangeMark:
    """Does the same for a mark that is copied from another pod."""
    if (mark.kind, mark.text) == (SPEC_MARK, _RETARGETED_TEXT):
        return mark._replace(kind=TARGET_MARK)
    return mark


def migrate_answer(answer: RecordAnswer) -> None:
    """Adds the codes that an answer of that release lacks."""
    for opening, problem in _PROBLEM_NOTES.items():
        if not answer.problem and any(note.startswith(opening) for note in answer.notes):
            answer.problem = problem
    if isinstance(answer, History):
        for mark in answer.marks:
            if mark.text == _RETARGETED_TEXT:
                mark.kind = SPEC_MARK
                mark.reason = RETARGETED


def without_gate_fault(message: str) -> str:
    """Cuts the gate's fault, which may quote an address or a reply, from that release's `status.release.message`."""
    return _GATE_FAULT.sub(r"\1.", message)


def refusal_reason(error: ApiError) -> str | None:
    """Returns the code of a controller's refusal, or None if the answer was not one of its routes'."""
    if not error.reason and str(error).startswith(_UNKNOWN_MESSAGE):
        return UNKNOWN_AUTOSCALER
    return error.reason
