"""Whole-number arithmetic that policies, stages and pools share."""


def divide_up(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def clamp(replicas: int, low: int | None, high: int | None, *, prefix: str = "") -> tuple[int, list[str]]:
    """Returns a size within minReplicas and maxReplicas, and any reason. `prefix` says whose limits they are."""
    if high is not None and replicas > high:
        return high, [f"{prefix}maxReplicas cuts {replicas} to {high}."]
    if low is not None and replicas < low:
        return low, [f"{prefix}minReplicas raises {replicas} to {low}."]
    return replicas, []
