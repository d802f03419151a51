"""Reads Kubernetes's quantities, such as 500m and 1Gi."""

from decimal import Decimal


def quantity(written: object) -> Decimal | None:
    """Returns the amount, or None if this is not a quantity."""
    from kubernetes.utils.quantity import parse_quantity  # Slow to import, and seldom needed.

    try:
        return Decimal(parse_quantity(str(written)))
    except ValueError:
        return None
