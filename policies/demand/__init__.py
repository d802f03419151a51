"""What the Adaptive policy learns about requests and start-up times."""

from policies.demand.estimate import Demand

__all__ = ["Demand"]
