"""Adds up the progress of a simulation's runs, and of its search for the best buffer."""

from collections.abc import Callable

from autoscaler.simulation import best_buffer


class Meter:
    """Calls `progress` with the share that is done, from 0 to 1."""

    def __init__(
        self, progress: Callable[[float], object], steps_per_run: int, runs: int, workers: int, *, searches: bool
    ) -> None:
        self._progress = progress
        self._search_steps = steps_per_run * (best_buffer.RUNS // workers) if searches else 0
        self._all_steps = steps_per_run * runs + self._search_steps
        self._steps = self._search_runs = 0

    def step_done(self) -> None:
        self._steps += 1
        self._tell()

    def search_run_done(self) -> None:
        self._search_runs += 1
        self._tell()

    def _tell(self) -> None:
        searched = min(1.0, self._search_runs / best_buffer.RUNS)
        self._progress((self._steps + searched * self._search_steps) / self._all_steps)
