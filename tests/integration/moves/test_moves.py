"""Adoptions and hand-backs that run their course."""

from tests.support.move_scenarios import *  # noqa: F403
