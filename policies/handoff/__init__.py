"""How far another controller's workload can shrink safely, and when it has finished."""
