"""Computes how long to wait before trying again."""

import random

from autoscaler.kube.resources import ApiError


def backoff(failures: int, error: BaseException | None = None, *, first: float, most: float) -> float:
    """Return a delay that doubles with each failure, with jitter, and is never less than the server asked for."""
    delay: float = min(most, first * 2 ** min(failures - 1, 30)) * random.uniform(0.8, 1)
    return max(delay, error.retry_after) if isinstance(error, ApiError) else delay
